//! Refuses rows that were made from a snapshot, if their keys may have changed since.

use std::collections::BTreeMap;

use super::publisher::Attempt;
use crate::base::error::{Error, Result};
use crate::format::manifest::Entry;
use crate::model::schema::{BucketMode, EngineOptions};
use crate::table::{Head, KeyBounds, Scope, Table};

/// A conflict if a reader of the snapshot `read`, which is 0 for an empty table, missed a change to our keys.
pub fn check_unchanged(table: &Table, attempt: &Attempt, read: Option<u64>, ours: &[&Entry]) -> Result<()> {
    let Some(read) = read.filter(|_| !ours.is_empty()) else { return Ok(()) };
    let (layout, newest) = (attempt.layout, attempt.head.id());
    let partition = |entry: &Entry| (layout.mode != BucketMode::CrossPartition).then(|| entry.partition.clone());
    let mut by_partition = BTreeMap::<_, Vec<_>>::new();
    for entry in ours {
        by_partition.entry(partition(entry)).or_default().push(KeyBounds::of(layout, entry)?);
    }
    let check = |entry: &Entry, cause: &str| {
        let Some(near) = by_partition.get(&partition(entry)) else { return Ok(()) };
        let theirs = KeyBounds::of(layout, entry)?;
        if near.iter().any(|bounds| bounds.overlaps(&theirs)) { Err(Error::conflict(cause)) } else { Ok(()) }
    };
    let gone = || Error::conflict(format!("snapshot {read}, from which these rows were made, is no longer there"));

    if read > newest {
        return Err(gone());
    }
    let expired = table.walk_back(read + 1..=newest, |snapshot| {
        if snapshot.commit_kind != "COMPACT" {
            let cause = format!("snapshot {} may have changed these rows after they were read", snapshot.id);
            let delta = table.read_lists(std::slice::from_ref(&snapshot.delta_manifest_list))?.concat();
            table.visit_entries(&delta, |_, entries| entries.iter().try_for_each(|entry| check(entry, &cause)))?;
        }
        Ok(true)
    })?;
    if expired.is_some() {
        return Err(gone());
    }

    let rules = EngineOptions::new(&layout.schema)?;
    if read == 0 || !rules.hides_level_zero && layout.mode != BucketMode::Postponed {
        return Ok(());
    }
    let seen = Head(Some(table.snapshots(read..=read)?.pop().flatten().ok_or_else(gone)?));
    let cause = "changes that readers see only after a compaction may concern these rows; compact the table";
    table.visit_live(
        layout,
        &seen,
        &Scope::Table,
        |entry| {
            if entry.is_hidden(&rules) { check(entry, cause) } else { Ok(()) }
        },
    )
}
