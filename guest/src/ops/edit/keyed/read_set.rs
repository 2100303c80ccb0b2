//! The part of a key table that a merge reads, and whether later commits have left it alone.

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use arrow_array::ArrayRef;
use roaring::RoaringBitmap;

use crate::base::error::{Error, Result};
use crate::commit::request::Precondition;
use crate::format::bucket;
use crate::format::manifest::Entry;
use crate::model::datum::{Cells, Row};
use crate::model::schema::{BucketMode, Layout, POSTPONED};
use crate::ops::edit::MergeSource;
use crate::table::read::visit_columns;
use crate::table::{Head, Scope, Table};
use crate::write::Partitions;

pub struct ReadSet {
    layout: Layout,
    on: Vec<usize>,
    /// Of the source's keys, unless they are too many to hold.
    hashes: Option<RoaringBitmap>,
    /// By partition. Where keys move there is one, for no partition in particular.
    by_partition: BTreeMap<Vec<u8>, KeyBounds>,
    /// The newest snapshot that is known to have the rows that were read.
    holds_at: RefCell<Head>,
    is_stale: Cell<bool>,
}

/// Where in a partition the source's keys can be.
struct KeyBounds {
    least: Row,
    greatest: Row,
    /// Empty unless their count is fixed.
    buckets: BTreeSet<i32>,
}

impl ReadSet {
    pub fn new(source: &MergeSource, head: &Head) -> Result<Self> {
        let (layout, keys_move) = (&source.layout, source.layout.mode == BucketMode::CrossPartition);
        let (mut partitions, mut by_partition, mut earlier) = (Partitions::default(), BTreeMap::new(), 0);
        for batch in 0..source.batches.count() {
            let columns = source.in_table_order(batch)?;
            let (rows, keys) = (columns[0].len(), Cells::of(&columns, &layout.key)?);
            let numbers = if keys_move { Ok(vec![0; rows]) } else { partitions.of(layout, &columns) };
            let numbers = numbers.map_err(|error| error.after_rows(earlier))?;
            let buckets = layout.buckets.as_ref().map(|buckets| bucket::assign(buckets, &columns)).transpose()?;
            for (row, number) in numbers.into_iter().enumerate() {
                let key = || Cells::row(&keys, row);
                let beside = |bound: &Row| {
                    keys.iter().zip(bound).map(|(cells, value)| cells.get(row).cmp(value)).find(|order| order.is_ne())
                };
                let bounds = by_partition.entry(number).or_insert_with(|| KeyBounds {
                    least: key(),
                    greatest: key(),
                    buckets: [].into(),
                });
                if beside(&bounds.least) == Some(Ordering::Less) {
                    bounds.least = key();
                } else if beside(&bounds.greatest) == Some(Ordering::Greater) {
                    bounds.greatest = key();
                }
                bounds.buckets.extend(buckets.as_ref().map(|buckets| buckets[row]));
            }
            earlier += rows as u64;
        }
        let partition = |number: u32| partitions.rows.get(number as usize).cloned().unwrap_or_default();
        Ok(Self {
            layout: layout.clone(),
            on: source.places[..source.keys].to_vec(),
            hashes: source.hashes.clone(),
            by_partition: by_partition.into_iter().map(|(number, bounds)| (partition(number), bounds)).collect(),
            holds_at: head.clone().into(),
            is_stale: false.into(),
        })
    }

    /// The live files that may have one of the keys.
    pub(super) fn files(&self, table: &Table, head: &Head) -> Result<Vec<Entry>> {
        let scope = match self.layout.mode {
            BucketMode::CrossPartition => Scope::Table,
            _ => Scope::partitions(&self.layout, self.by_partition.keys().collect())?,
        };
        let mut files = Vec::new();
        table.visit_live(&self.layout, head, &scope, |entry| {
            files.extend(self.overlaps(entry)?.then(|| entry.clone()));
            Ok(())
        })?;
        Ok(files)
    }

    fn overlaps(&self, entry: &Entry) -> Result<bool> {
        let partition = if self.layout.mode == BucketMode::CrossPartition { &[] } else { &entry.partition[..] };
        let Some(bounds) = self.by_partition.get(partition) else { return Ok(false) };
        // Its rows are in no order.
        if entry.bucket == POSTPONED {
            return Ok(true);
        }
        let knows_bucket = self.layout.buckets.is_some() && entry.total_buckets == self.layout.total_buckets();
        let (first, last) = entry.key_range(&self.layout)?;
        Ok((!knows_bucket || bounds.buckets.contains(&entry.bucket))
            && first <= bounds.greatest
            && bounds.least <= last)
    }

    /// For each row, whether the source may have its key. `keys` are the columns that are matched.
    pub(super) fn may_have(&self, keys: &[ArrayRef]) -> Result<Vec<bool>> {
        let kinds = self.on.iter().map(|&place| self.layout.fields()[place].data_type.kind.clone());
        let (types, places): (Vec<_>, Vec<_>) = kinds.zip(0..).unzip();
        let is_known = |hash: i32| self.hashes.as_ref().is_none_or(|hashes| hashes.contains(hash as u32));
        Ok(bucket::hashes(&types, keys, &places)?.into_iter().map(is_known).collect())
    }

    pub fn is_stale(&self) -> bool {
        self.is_stale.get()
    }

    /// It reads only what is new, so that writers of other keys cannot starve a large merge.
    fn is_unchanged_at(&self, table: &Table, head: &Head) -> Result<bool> {
        let since = self.holds_at.borrow();
        if since.0 == head.0 {
            return Ok(true);
        }
        let (mut lists, mut is_unchanged) = (Vec::new(), since.id() < head.id());
        let expired = table.walk_back(since.id()..=head.id(), |snapshot| {
            match snapshot.commit_kind.as_str() {
                _ if snapshot.id == since.id() => is_unchanged &= since.0.as_ref() == Some(&snapshot),
                "APPEND" => lists.push(snapshot.delta_manifest_list),
                "COMPACT" | "ANALYZE" => {}
                _ => is_unchanged = false,
            }
            Ok(is_unchanged)
        })?;
        if !is_unchanged || expired.is_some() {
            return Ok(false);
        }
        let mut rivals = Vec::new();
        table.visit_entries(&table.read_lists(&lists)?.concat(), |_, entries| {
            for entry in entries {
                rivals.extend(self.overlaps(entry)?.then(|| entry.clone()));
            }
            Ok(())
        })?;
        visit_columns(table, &self.layout, (rivals, Default::default()), &self.on, &mut |keys| {
            is_unchanged &= !self.may_have(&keys)?.contains(&true);
            Ok(())
        })?;
        Ok(is_unchanged)
    }
}

impl Precondition for ReadSet {
    /// After a failure, `is_stale` says whether to merge again.
    fn check(&self, table: &Table, (layout, head): (&Layout, &Head)) -> Result<()> {
        if layout.schema.id != self.layout.schema.id {
            return Err(Error::conflict("the table was altered during the merge"));
        }
        if !self.is_unchanged_at(table, head)? {
            self.is_stale.set(true);
            return Err(Error::conflict("another commit changed the rows of this merge"));
        }
        self.holds_at.replace(head.clone());
        Ok(())
    }
}
