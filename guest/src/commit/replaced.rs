//! Tells whether a commit outlived its snapshot, which a rename has replaced.
//!
//! With two Java committers, one can build on our snapshot while the other replaces it. Our files are then in the
//! table though our snapshot is gone, and to commit them again would double them.

use std::collections::BTreeMap;

use super::publisher::Draft;
use crate::base::env::Id;
use crate::base::error::{Error, Result};
use crate::format::snapshot::Snapshot;
use crate::table::{Head, Table};

/// Whether the snapshot of this id was built on one that had the draft's changes.
pub fn is_inherited(table: &Table, id: u64, draft: &Draft, owner: Id) -> Result<bool> {
    let path = Snapshot::path(id);
    let bytes = table.wait_out_renames(&path)?.ok_or_else(|| Error::conflict("snapshots expired meanwhile"))?;
    let next = Snapshot::parse(&path, &bytes)?;
    // Another of our committers may hold the same message. It waited, so it has not built on our snapshot.
    if !crate::table::is_foreign(&next) {
        return Ok(false);
    }
    if draft.entries.is_empty() {
        let index = if draft.index.is_some() { table.index_files(&Head(Some(next)))? } else { Vec::new() };
        return Ok(index.iter().any(|file| Id::within(&file.name) == Some(owner)));
    }
    // Each file's count starts at what the draft leaves of it, and the base list must cancel that.
    let mut counts: BTreeMap<_, _> = draft.entries.iter().map(|it| (it.identity(), -i32::from(!it.deletes))).collect();
    table.visit_entries(&table.read_lists(&[next.base_manifest_list])?.concat(), |_, entries| {
        for entry in entries {
            counts.entry(entry.identity()).and_modify(|count| *count += if entry.deletes { -1 } else { 1 });
        }
        Ok(())
    })?;
    Ok(counts.values().all(|&count| count == 0))
}
