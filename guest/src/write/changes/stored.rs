//! Finds some values of some keys, in the transaction's own files and then in the table.

use std::collections::{BTreeMap, BTreeSet};

use arrow_array::{ArrayRef, UInt32Array};
use arrow_select::take::take_arrays;

use crate::base::error::{Error, Result};
use crate::format::manifest::Entry;
use crate::model::datum::{Cells, Row};
use crate::model::schema::{BucketMode, Layout};
use crate::rows::expression::Condition;
use crate::table::read::{Filter, Matches, Scan};
use crate::table::{Deletions, Scope};
use crate::write::pipeline::Pipeline;
use crate::write::{Basis, Setup, bytes_of};

#[derive(Default)]
pub struct Stored {
    /// Each has the wanted columns.
    pub batches: Vec<Vec<ArrayRef>>,
    /// For each key that was found, its batch and its row there.
    pub rows: BTreeMap<Row, (usize, usize)>,
    bytes: u64,
}

/// The places of the columns that tell rows apart.
pub fn key_of(layout: &Layout) -> Result<Vec<usize>> {
    layout.schema.positions(&layout.schema.key_columns(), "the primary key")
}

impl Pipeline {
    /// Gives nothing if the values take more than `room`.
    pub(super) fn stored_values(
        &mut self,
        keys: &BTreeSet<Row>,
        places: &[usize],
        room: u64,
    ) -> Result<Option<Stored>> {
        let (setup, mut stored) = (self.setup.clone(), Stored::default());
        let Setup { table, layout, .. } = &*setup;
        if keys.is_empty() {
            return Ok(Some(stored));
        }
        if matches!(layout.mode, BucketMode::CrossPartition | BucketMode::Postponed) {
            let message = "a change leaves stored values unchanged, which needs a table whose key decides each \
                row's partition and bucket; give the source table REPLICA IDENTITY FULL";
            return Err(Error::unsupported(message).for_option("bucket"));
        }
        stored.add(&setup, (self.files_so_far()?, Deletions::default()), keys, (places, room))?;
        let rest: BTreeSet<_> = keys.iter().filter(|key| !stored.rows.contains_key(*key)).cloned().collect();
        if !rest.is_empty() && self.basis != Basis::Empty && stored.bytes <= room {
            let head = table.head()?;
            if self.basis == Basis::Any {
                self.basis = Basis::Snapshot(head.id());
            }
            // Unlike a reader's plan, this has the rows that still wait for a compaction.
            let files = table.live_files(layout, &head, &Scope::Table)?;
            let index = if setup.rules.deletion_vectors { table.index_files(&head)? } else { Vec::new() };
            stored.add(&setup, (files, Deletions::new(layout, &index)?), &rest, (places, room))?;
        }
        Ok(Some(stored).filter(|stored| stored.bytes <= room))
    }
}

impl Stored {
    fn add(
        &mut self,
        Setup { table, layout, runner, .. }: &Setup,
        (mut files, deletions): (Vec<Entry>, Deletions),
        keys: &BTreeSet<Row>,
        (places, room): (&[usize], u64),
    ) -> Result<()> {
        let (table, key) = (&table.knowing(&layout.schema), key_of(layout)?);
        let columns = [places, &key].concat();
        let filter = Filter::new(table, layout, Condition::among(layout.fields(), &key, keys)?);
        let matches = files.iter().map(|entry| filter.of_keys(entry)).collect::<Result<Vec<_>>>()?;
        let mut matches = matches.into_iter();
        files.retain(|_| matches.next() != Some(Matches::None));
        let mut scan = Scan::filtered(&filter, &columns, files, deletions)?;
        scan.scratch = Some(runner.scratch.clone());
        while self.bytes <= room
            && let Some(read) = scan.next_columns()?
        {
            table.platform().check_cancelled()?;
            let cells = Cells::of(&read, &Vec::from_iter(places.len()..columns.len()))?;
            let all = (0..read[0].len()).map(|row| (Cells::row(&cells, row), row as u32));
            let (found, rows): (Vec<_>, Vec<_>) = all.filter(|(key, _)| keys.contains(key)).unzip();
            if !rows.is_empty() {
                let batch = take_arrays(&read[..places.len()], &UInt32Array::from(rows), None)?;
                self.rows.extend(found.into_iter().enumerate().map(|(row, key)| (key, (self.batches.len(), row))));
                self.bytes += bytes_of(&batch);
                self.batches.push(batch);
            }
        }
        Ok(())
    }
}
