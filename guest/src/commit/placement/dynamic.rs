//! Dynamic buckets: unites our hashes with the landed index, and moves the keys that others gave another bucket.

use std::collections::BTreeSet;

use super::moves::move_rows;
use super::{Placed, Work};
use crate::base::error::{Error, Result};
use crate::commit::publisher::Attempt;
use crate::format::index::{HASH, IndexFile};
use crate::format::manifest::Entry;
use crate::format::paths;
use crate::table::Scope;
use crate::write::assign::{HashIndex, Keys, in_groups};

/// Files whose keys are all where `index` says.
pub(super) struct Reconciled {
    pub index: HashIndex,
    pub files: Placed,
}

pub(super) fn place(
    work: &Work,
    attempt: &mut Attempt,
    written: Placed,
    landed: &[IndexFile],
    kept: &mut Option<Reconciled>,
) -> Result<Placed> {
    check_indexed(work, attempt, &written.entries, landed)?;
    if let Some(placed) = kept.as_mut().map(|kept| kept.unite(attempt, landed)).transpose()?.flatten() {
        return Ok(placed);
    }
    let mut index = HashIndex::new(work.table, attempt.layout, work.owner, work.workspace.own_memory(), landed);
    let files = reconcile(work, attempt, &mut index, written);
    attempt.written.append(&mut index.written);
    let placed = kept.insert(Reconciled { index, files: files? }).unite(attempt, landed)?;
    placed.ok_or_else(|| Error::internal("the index changed within one snapshot"))
}

impl Reconciled {
    fn unite(&mut self, attempt: &mut Attempt, landed: &[IndexFile]) -> Result<Option<Placed>> {
        let hashes = self.index.unite(landed);
        attempt.written.append(&mut self.index.written);
        Ok(hashes?.map(|hashes| Placed { hashes, ..self.files.clone() }))
    }
}

/// Without its hashes, a bucket's keys would be taken for new ones.
fn check_indexed(work: &Work, attempt: &Attempt, ours: &[Entry], landed: &[IndexFile]) -> Result<()> {
    let layout = attempt.layout;
    let indexed: BTreeSet<_> = landed.iter().filter(|file| file.kind == HASH).map(|file| &file.bucket).collect();
    work.table.visit_live(layout, attempt.head, &Scope::partitions_of(layout, ours)?, |entry| {
        if indexed.contains(&entry.bucket_id()) || work.replaces(layout, entry)? {
            return Ok(());
        }
        let folder = paths::bucket_folder(layout, &entry.partition, entry.bucket)?;
        Err(Error::corrupt(
            &folder,
            "it has rows but no hash index, so its keys could be doubled; run `lakelet repair`",
        ))
    })
}

fn reconcile(work: &Work, attempt: &mut Attempt, index: &mut HashIndex, written: Placed) -> Result<Placed> {
    // In one phase, the files may still be on their way.
    work.table.storage.flush()?;
    let entries = reconcile_files(work, attempt, index, &written.entries)?;
    if entries == written.entries {
        return Ok(written);
    }
    // A streaming reader must find each key's changes in one bucket too.
    Ok(Placed { entries, changelog: reconcile_files(work, attempt, index, &written.changelog)?, hashes: Vec::new() })
}

fn reconcile_files(work: &Work, attempt: &mut Attempt, index: &mut HashIndex, files: &[Entry]) -> Result<Vec<Entry>> {
    let mut placed = Vec::new();
    for group in in_groups(files, work.workspace.own_memory()) {
        for (entry, buckets) in group.iter().zip(index.assign(&Keys::of_files(work.table, attempt.layout, group)?)?) {
            if buckets.iter().all(|&bucket| bucket == entry.bucket) {
                placed.push(entry.clone());
            } else {
                placed.extend(move_rows(work, attempt, entry, &buckets)?);
            }
        }
    }
    Ok(placed)
}
