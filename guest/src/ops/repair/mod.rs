//! Mends what a writer with stale state leaves: keys that are live twice, and a hash index that has lost keys.
//!
//! `docs/guides/repair.md` has the rules.

mod buckets;
mod mend;
mod survey;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use lakelet_contract::{Millis, RepairReport, RepairSettings, Settings};

pub use buckets::groups;
pub use survey::survey;

use self::buckets::{Bucket, Groups};
use self::mend::Mender;
use super::after_commit::follow_rows;
use super::rescale::awaits_changelog;
use crate::base::env::{Id, Pool, Storage};
use crate::base::error::{Error, ErrorKind, Result};
use crate::commit::publisher::{Attempt, Draft, Kind, Outcome, Publisher, Step};
use crate::commit::rebase::Rebase;
use crate::commit::{overwrite, retry_policy, validate};
use crate::format::index::{DELETION_VECTORS, HASH, IndexFile};
use crate::format::manifest::Entry;
use crate::model::schema::Layout;
use crate::table::transaction::note::{Note, Tally};
use crate::table::transaction::{Header, Transaction};
use crate::table::{Head, Scope, Table};
use crate::write::Workspace;

/// How many guessed keys a report names.
const MOST_NAMED: usize = 100;

/// A repair of one snapshot, with its files written.
#[derive(Default)]
struct Repair {
    report: RepairReport,
    /// The groups that change, as they were.
    damaged: Groups,
    removed: Vec<Entry>,
    added: Vec<Entry>,
    removed_index: Vec<IndexFile>,
    added_index: Vec<IndexFile>,
    paths: Vec<String>,
}

pub fn repair(
    table: &Table,
    settings: Settings,
    scratch: Option<Storage>,
    pool: Option<Rc<dyn Pool>>,
) -> Result<RepairReport> {
    let RepairSettings { dry_run, memory, timeout, beside_live_writer } = settings.parse()?;
    let table = &table.beside_live_writer(beside_live_writer);
    let (workspace, timeout) = (Workspace::new(memory, scratch, pool)?, timeout.map(|Millis(millis)| millis));
    let mut retry = retry_policy(table, timeout)?;
    loop {
        let (header, mut repair) = table.at_head(None, |head| {
            let header = Header::begin(Id::random(&**table.platform()), head);
            let mut repair =
                Repair { report: RepairReport { dry_run, ..RepairReport::default() }, ..Repair::default() };
            let prepared = repair.prepare(table, (header.id, head), &workspace);
            prepared.inspect_err(|_| table.storage.discard(&repair.paths))?;
            Ok((header, repair))
        })?;
        if repair.damaged.is_empty() {
            return Ok(repair.report);
        }
        match follow_rows(table, repair.commit(table, header, timeout)) {
            Ok(true) => return Ok(repair.report),
            Err(error) if error.kind == ErrorKind::UnknownOutcome => return Err(error),
            overtaken => {
                table.storage.discard(&repair.paths);
                overtaken?;
            }
        }
        if !retry.wait() {
            return Err(Error::conflict(
                "other writers kept changing the damaged buckets, and the time limit is reached",
            ));
        }
    }
}

impl Repair {
    fn prepare(&mut self, table: &Table, (owner, head): (Id, &Head), workspace: &Workspace) -> Result<()> {
        let (layout, failed_flushes) = (&table.writable_layout()?, table.storage.failed_flushes());
        let all = groups(table, layout, head)?;
        let total = all.len() as u64;
        for (done, (name, group)) in (0..).zip(all) {
            table.platform().progress("repair", done, total);
            let damage = survey(table, layout, &group, workspace.own_memory())?;
            let (mender, report) = (Mender { table, layout, group: &group, damage: &damage, owner }, &mut self.report);
            let reindexed = damage.reindexed();
            report.keys_live_twice += damage.doubled.values().sum::<u64>();
            report.keys_in_two_buckets += damage.split.values().sum::<u64>();
            report.keys_guessed += damage.moves.values().filter(|it| it.is_guess).count() as u64;
            report.hashes_added += damage.missing.values().map(|hashes| hashes.len() as u64).sum::<u64>();
            report.hashes_removed += damage.surplus.values().map(|hashes| hashes.len() as u64).sum::<u64>();
            report.buckets += damage.rewritten.len() as u64;
            report.indexes += reindexed.len() as u64;
            mender.name_guesses(&mut report.guesses, MOST_NAMED)?;
            if report.dry_run || damage.rewritten.is_empty() && reindexed.is_empty() {
                continue;
            }
            for &place in &damage.rewritten {
                self.remove_rows(layout, &group[place])?;
            }
            let rows = mender.rows(head, workspace)?;
            self.paths.extend(rows.paths);
            self.added.extend(rows.entries);
            for place in reindexed {
                self.removed_index.extend(group[place].index.iter().filter(|file| file.kind == HASH).cloned());
                self.added_index.extend(mender.hash_index(place, &mut self.paths)?);
            }
            self.damaged.insert(name, group);
        }
        if self.damaged.is_empty() { Ok(()) } else { table.storage.flush_since(failed_flushes) }
    }

    fn remove_rows(&mut self, layout: &Layout, bucket: &Bucket) -> Result<()> {
        if awaits_changelog(layout, &bucket.files)? {
            let message = "a damaged bucket has rows that its changelog lacks; run `lakelet compact --full` first";
            return Err(Error::conflict(message).for_option("changelog-producer"));
        }
        self.removed.extend(bucket.files.iter().map(|entry| Entry { deletes: true, ..entry.clone() }));
        self.removed_index.extend(bucket.index.iter().filter(|file| file.kind == DELETION_VECTORS).cloned());
        Ok(())
    }

    /// False if a damaged group has changed meanwhile, or `clean` may have taken the new files.
    fn commit(&mut self, table: &Table, header: Header, timeout: Option<i64>) -> Result<bool> {
        let (mut publisher, mut rebase) =
            (Publisher::new(table, &[Transaction::empty(header)], timeout)?, Rebase::default());
        let mut unowned = self.paths.clone();
        let outcome = publisher.run(|mut attempt| {
            let now = groups(table, attempt.layout, attempt.head)?;
            let is_current = self.damaged.iter().all(|(name, then)| {
                let is_same = |now: &Vec<Bucket>| now.iter().zip(then).all(|(a, b)| a.holds_the_same_as(b));
                now.get(name).is_some_and(|now| now.len() == then.len() && is_same(now))
            });
            if !is_current || !validate::is_open(table, &attempt, &header, &self.paths)? {
                return Ok(Step::Finish(()));
            }
            attempt.written.append(&mut unowned);
            self.draft(table, &mut attempt, &mut rebase, header.id).map(Step::Publish)
        })?;
        table.storage.discard(&publisher.take_unused());
        let Outcome::Published(snapshot, draft) = outcome else { return Ok(false) };
        let Tally { files, bytes, files_removed, .. } = draft.note.result;
        let report = std::mem::take(&mut self.report);
        self.report = RepairReport { snapshot: Some(snapshot.id), files, bytes, files_removed, ..report };
        Ok(true)
    }

    fn draft(&self, table: &Table, attempt: &mut Attempt, rebase: &mut Rebase, owner: Id) -> Result<Box<Draft>> {
        // Each bucket that gets files loses all its old ones.
        let added = rebase.place(table, attempt, &self.added.iter().collect::<Vec<_>>(), Some(&Scope::Table))?;
        let added = overwrite::upgrade_to_top_level(table, attempt, &mut rebase.precompaction, added, &Scope::Table)?;
        let mut index = table.index_files(attempt.head)?;
        index.retain(|file| !self.removed_index.contains(file));
        let result = Tally::of(&added, self.removed.len());
        Ok(Box::new(Draft {
            kind: if self.removed.is_empty() { Kind::Compact } else { Kind::Overwrite },
            entries: [&self.removed[..], &added].concat(),
            index: Some([&index[..], &self.added_index].concat()),
            note: Note { transactions: vec![owner], result, ..Note::default() },
            ..Draft::default()
        }))
    }
}
