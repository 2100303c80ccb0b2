//! Removes expired transactions and other files that nothing refers to.
//!
//! Clocks only choose what to remove. A barrier is what makes removing it safe.

use std::collections::{BTreeMap, BTreeSet};

use lakelet_contract::{CleanReport, CleanSettings, Millis, Settings};

use super::expire::finish_expiry;
use crate::base::env::{Id, ObjectInfo, branch_folder};
use crate::base::error::Result;
use crate::commit::barrier::publish_barrier;
use crate::format::names::{self, Names};
use crate::format::paths;
use crate::table::transaction::note::Note;
use crate::table::transaction::records::{self, Kind, Lease, Sweep};
use crate::table::transaction::references::References;
use crate::table::transaction::{copies, keys};
use crate::table::{Table, check_lists_are_explained};

pub fn clean(table: &Table, settings: Settings) -> Result<CleanReport> {
    clean_with(table, settings.parse()?, &BTreeSet::new())
}

/// The `stale` files count as old, whatever their times.
pub(super) fn clean_with(table: &Table, settings: CleanSettings, stale: &BTreeSet<String>) -> Result<CleanReport> {
    let CleanSettings { older_than, dry_run, timeout } = settings;
    let age = older_than.map_or(Millis::DAY, |Millis(millis)| millis);
    let timeout = timeout.map(|Millis(millis)| millis);
    table.head()?;
    let layout = table.writable_layout()?;
    table.main()?.check_no_snapshot_is_lost()?;
    let now = table.platform().now();

    // Another `clean`'s sweep record may go only once all the files that it found are gone. So the records are read
    // before the files are listed.
    let mut records = Records::default();
    for branch in table.all_branches()? {
        records.read(&branch)?;
        if !dry_run {
            finish_expiry(&branch)?;
        }
    }
    let mut orphans = table.storage.list("")?;
    orphans.iter_mut().filter(|object| stale.contains(&object.path)).for_each(|object| object.modified = i64::MIN);
    if !dry_run {
        // A stalled `create_tag` that resumes after this finds its pin gone.
        table.storage.on_branch(None).delete(&records.pins_before(now.saturating_sub(age)))?;
    }
    let names = Names::read(&table.storage, &layout, &orphans)?;
    orphans.retain(|object| names.kind_of(&object.path) == names::Kind::Content);
    let mut references = References::default();
    references.gather(table)?;
    orphans.retain(|object| !references.contains(&object.path));

    let committed = references.owners();
    let doomed = doomed(table, &records, &orphans, &committed, (now, now.saturating_sub(age)))?;
    orphans.retain(|object| {
        owner(&object.path).map_or(object.modified <= now.saturating_sub(age), |id| doomed.contains(&id))
    });
    if !orphans.is_empty() {
        check_lists_are_explained(table)?;
    }
    // One that is committed and left nothing behind needs no barrier.
    let littering: BTreeSet<_> = orphans.iter().filter_map(|object| owner(&object.path)).collect();
    let void: Vec<_> = doomed.iter().copied().filter(|id| littering.contains(id) || !committed.contains(id)).collect();

    let mut barrier = None;
    if !dry_run {
        // Nothing says on which branch a transaction without a lease will commit.
        for branch in table.all_branches()? {
            let is_here = |id: &&Id| records.leases.get(id).is_none_or(|lease| lease.branch == branch.branch());
            let (snapshot, sweeps) = publish_barrier(&branch, void.iter().filter(is_here).copied().collect(), timeout)?;
            super::after_commit::follow(&branch, ());
            records.sweeps.extend(sweeps.iter().map(|path| whole_path(&branch, path)));
            barrier = barrier.or(snapshot.filter(|_| branch.is_same_handle(table)));
        }
        references.gather(table)?;
        orphans.retain(|object| !references.contains(&object.path));
        table.all_branches()?.iter().try_for_each(|branch| copies::clean(branch, &orphans))?;
        let storage = table.storage.on_branch(None);
        storage.delete(&orphans.iter().map(|object| object.path.clone()).collect::<Vec<_>>())?;
        records.paths_of(&doomed).iter().try_for_each(|paths| storage.delete(paths))?;
        storage.delete(&records.sweeps)?;
    }
    let committed = references.owners();
    let wrote_rows: BTreeSet<_> = orphans
        .iter()
        .filter(|object| paths::is_in_bucket(&layout, &object.path))
        .filter_map(|object| owner(&object.path))
        .collect();
    let recycled = doomed
        .iter()
        .filter(|id| !committed.contains(id) && (records.leases.contains_key(id) || wrote_rows.contains(id)));
    Ok(CleanReport {
        transactions: recycled.count() as u64,
        files: orphans.len() as u64,
        bytes: orphans.iter().map(|object| object.size).sum::<u64>(),
        paths: orphans.iter().map(|object| object.path.clone()).collect(),
        dry_run,
        snapshot: barrier,
    })
}

/// Those of all branches, with paths as the main branch sees them.
#[derive(Default)]
struct Records {
    leases: BTreeMap<Id, FoundLease>,
    rebase_marks: Vec<(Id, String)>,
    sweeps: Vec<String>,
    /// The transactions of sweeps that were left unfinished.
    swept: BTreeSet<Id>,
    /// And claims, with the time of each.
    pins: Vec<(String, i64)>,
}

struct FoundLease {
    branch: String,
    path: String,
    expires_millis: i64,
}

fn whole_path(branch: &Table, path: &str) -> String {
    branch.storage.branch().map_or(path.to_owned(), |name| format!("{}/{path}", branch_folder(name)))
}

impl Records {
    fn read(&mut self, branch: &Table) -> Result<()> {
        let (mut leases, mut sweeps) = (Vec::new(), Vec::new());
        for ObjectInfo { path, modified, .. } in branch.storage.list(records::FOLDER)? {
            match records::kind_of(&path) {
                Some(Kind::Lease(_)) => leases.push(path),
                Some(Kind::Rebased(id)) => self.rebase_marks.push((id, whole_path(branch, &path))),
                Some(Kind::Sweep) => sweeps.push(path),
                Some(Kind::Pin | Kind::Claim) => self.pins.push((whole_path(branch, &path), modified)),
                None => {}
            }
        }
        for (path, Lease { expires_millis }) in records::read(&branch.storage, &leases)? {
            let lease = FoundLease { branch: branch.branch().into(), path: whole_path(branch, path), expires_millis };
            self.leases.extend(Id::within(path).map(|id| (id, lease)));
        }
        for (path, Sweep { transactions }) in records::read(&branch.storage, &sweeps)? {
            self.sweeps.push(whole_path(branch, path));
            self.swept.extend(transactions);
        }
        Ok(())
    }

    fn pins_before(&self, cutoff: i64) -> Vec<String> {
        self.pins.iter().filter(|(_, modified)| *modified <= cutoff).map(|(path, _)| path.clone()).collect()
    }

    /// Leases first: a mark must outlast its lease.
    fn paths_of(&self, doomed: &BTreeSet<Id>) -> [Vec<String>; 2] {
        let leases = self.leases.iter().filter(|(id, _)| doomed.contains(id)).map(|(_, lease)| lease.path.clone());
        let marks = self.rebase_marks.iter().filter(|(id, _)| doomed.contains(id)).map(|(_, path)| path.clone());
        [leases.collect(), marks.collect()]
    }
}

/// The transactions and commits whose unreferenced files are to go.
fn doomed(
    table: &Table,
    records: &Records,
    orphans: &[ObjectInfo],
    committed: &BTreeSet<Id>,
    (now, cutoff): (i64, i64),
) -> Result<BTreeSet<Id>> {
    let mut last_written = BTreeMap::<Id, i64>::new();
    for object in orphans {
        if let Some(id) = owner(&object.path) {
            last_written.entry(id).and_modify(|time| *time = object.modified.max(*time)).or_insert(object.modified);
        }
    }
    // A mark is written after its lease, so one that stands alone is of a transaction that has ended.
    for (id, _) in &records.rebase_marks {
        last_written.entry(*id).or_insert(i64::MIN);
    }
    let mut doomed = records.swept.clone();
    doomed.extend(
        records
            .leases
            .iter()
            .filter(|(id, lease)| lease.expires_millis < now || committed.contains(id))
            .map(|(id, _)| id),
    );
    doomed.extend(
        last_written.iter().filter(|(id, time)| !records.leases.contains_key(id) && **time <= cutoff).map(|(id, _)| id),
    );
    if last_written.keys().any(|id| !doomed.contains(id)) {
        table.walk_back(1..=table.head()?.id(), |snapshot| {
            let void = Note::of(&snapshot)?.and_then(|note| note.void).unwrap_or_default();
            doomed.extend(void.into_iter().filter(|id| last_written.contains_key(id)));
            Ok(true)
        })?;
    }
    Ok(doomed)
}

fn owner(path: &str) -> Option<Id> {
    Id::within(paths::file_name(path)).filter(|_| {
        !path.starts_with(records::FOLDER) && !path.starts_with("branch/") || holds_keys(path) || paths::is_staged(path)
    })
}

fn holds_keys(path: &str) -> bool {
    path.starts_with(&keys::path(""))
}
