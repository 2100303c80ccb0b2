//! Compacts a commit's own files in each bucket into one sorted run, before they are committed.

use std::collections::BTreeMap;

use super::publisher::Attempt;
use crate::base::env::Id;
use crate::base::error::Result;
use crate::format::manifest::{Entry, SOURCE_APPEND};
use crate::table::Table;
use crate::table::read::sorted_runs;
use crate::write::compact::{self, Pick, Task};

const MEMORY: u64 = 128 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// Under `sequence.snapshot-ordering` a snapshot's rows have no order, so each key may come only once.
    Stamp,
    /// An overwrite's rows must reach the top level at once, or they would be hidden, or logged as new.
    Overwrite,
}

/// Keeps each result for later attempts, by the names of the files that it merges.
#[derive(Default)]
pub struct Precompaction(BTreeMap<(Purpose, Vec<String>), Vec<Entry>>);

impl Precompaction {
    pub fn one_run_each(
        &mut self,
        table: &Table,
        attempt: &mut Attempt,
        ours: &[&Entry],
        purpose: Purpose,
    ) -> Result<Vec<Entry>> {
        let mut buckets = BTreeMap::<_, Vec<Entry>>::new();
        ours.iter().for_each(|entry| buckets.entry(entry.bucket_id()).or_default().push(Entry::clone(entry)));
        let mut all = Vec::new();
        for files in buckets.into_values() {
            let key = (purpose, files.iter().map(|entry| entry.file.name.clone()).collect());
            let has_deletes =
                purpose == Purpose::Overwrite && files.iter().any(|entry| entry.file.deleted_rows != Some(0));
            if let Some(owner) = Id::within(&files[0].file.name)
                && !self.0.contains_key(&key)
                && (has_deletes || sorted_runs(attempt.layout, files.clone())?.len() > 1)
            {
                self.0.insert(key.clone(), compact_bucket(table, attempt, owner, files.clone(), purpose)?);
            }
            all.extend(self.0.get(&key).cloned().unwrap_or(files));
        }
        Ok(all)
    }
}

fn compact_bucket(
    table: &Table,
    attempt: &mut Attempt,
    owner: Id,
    mut files: Vec<Entry>,
    purpose: Purpose,
) -> Result<Vec<Entry>> {
    if purpose == Purpose::Stamp {
        let first = files[0].file.min_sequence - files.len() as i64 + 1;
        for (stamp, entry) in (first..).zip(&mut files) {
            (entry.file.min_sequence, entry.file.max_sequence) = (stamp, stamp);
        }
    }
    let bucket = files[0].bucket_id();
    // Every file is rewritten, so that the result is all that there is.
    let pick = Pick {
        groups: vec![files],
        small_bytes: u64::MAX,
        drops_deletes: purpose == Purpose::Overwrite,
        ..Pick::default()
    };
    let (number, schema_id) = (table.platform().random(), attempt.layout.schema.id);
    table.storage.flush()?;
    let mut merged = compact::run(
        table,
        &Task {
            branch: table.branch().to_owned(),
            owner,
            number,
            schema_id,
            memory: MEMORY,
            bucket,
            pick,
            index: Vec::new(),
            sort_by: None,
        },
        None,
    )?;
    attempt.written.extend(merged.paths);
    for entry in merged.added.iter_mut().filter(|_| purpose == Purpose::Stamp) {
        (entry.file.source, entry.file.max_sequence) = (Some(SOURCE_APPEND), entry.file.min_sequence);
    }
    Ok(merged.added)
}
