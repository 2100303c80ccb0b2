//! The compaction that moves postponed rows into real buckets, where readers see them.

use std::collections::BTreeSet;

use lakelet_contract::CompactReport;

use super::Resources;
use crate::base::env::Id;
use crate::base::error::Result;
use crate::commit::input_log::CompletedLogs;
use crate::commit::publisher::{Attempt, Draft, Kind, Outcome, Publisher, Step};
use crate::commit::rebase::Rebase;
use crate::commit::{retry_policy, validate};
use crate::format::manifest::Entry;
use crate::table::transaction::note::Note;
use crate::table::transaction::{Header, Transaction};
use crate::table::{Head, Scope, Table};
use crate::write::rebucket::{Partition, Rebucketed, identities, partitions, place_postponed, total};

#[derive(Default)]
pub struct Placed {
    pub report: CompactReport,
    /// The postponed rows that got their buckets.
    pub rows: u64,
    /// The partitions that rivals changed in every try.
    pub lost: u64,
}

/// `count` is for the partitions that have no buckets yet, in place of the table's options.
pub fn place(table: &Table, (scope, count): (&Scope, Option<i32>), resources: &mut Resources) -> Result<Placed> {
    let mut placed = Placed::default();
    let mut retry = retry_policy(table, resources.timeout)?;
    loop {
        let (lost, too_large) = table.at_head(None, |head| {
            let mut unused = Vec::new();
            let result = round(table, head, (scope, count), (resources, &mut placed), &mut unused);
            table.storage.discard(&unused);
            result
        })?;
        if lost == 0 || !retry.wait() {
            placed.report.pending += (lost + too_large) as u64;
            placed.lost = lost as u64;
            return Ok(placed);
        }
    }
}

/// Counts the partitions whose results were dropped, and those that were not begun.
fn round(
    table: &Table,
    head: &Head,
    (scope, count): (&Scope, Option<i32>),
    (resources, Placed { report, rows, .. }): (&mut Resources, &mut Placed),
    unused: &mut Vec<String>,
) -> Result<(usize, usize)> {
    let layout = table.writable_layout()?;
    let header = Header::begin(Id::random(&**table.platform()), head);
    let (mut done, mut too_large) = (Vec::new(), 0);
    for mut partition in partitions(table, &layout, head, scope)?.into_values().filter(|one| !one.postponed.is_empty())
    {
        let (files, size) = (&mut partition.postponed, |files: &[Entry]| total(files, |entry| entry.file.size));
        if size(files) > resources.max_bytes {
            too_large += 1;
            if !resources.must_step {
                continue;
            }
            // The oldest, and all that are as old as the last of them.
            files.sort_by_key(|entry| entry.file.creation_time);
            let fitting = (1..files.len()).take_while(|&count| size(&files[..count]) <= resources.max_bytes).count();
            let newest = files[fitting.saturating_sub(1)].file.creation_time;
            files.retain(|entry| entry.file.creation_time <= newest);
        }
        resources.spend(size(files));
        let rebucketed = place_postponed(table, &layout, (header.id, head), &resources.workspace, (partition, count))?;
        unused.extend_from_slice(&rebucketed.files.paths);
        done.push(rebucketed);
    }
    if done.is_empty() {
        return Ok((0, too_large));
    }
    let (mut rebase, mut logs, mut placed) = (Rebase::default(), CompletedLogs::default(), 0);
    let mut publisher = Publisher::new(table, &[Transaction::empty(header)], resources.timeout)?;
    let outcome = publisher.run(|mut attempt| {
        attempt.written.append(unused);
        let valid = still_valid(table, &attempt, &header, &done)?;
        placed = valid.len();
        if valid.is_empty() {
            return Ok(Step::Finish(()));
        }
        let ours: Vec<_> = valid.iter().flat_map(|one| &one.files.entries).collect();
        let added = rebase.place(table, &mut attempt, &ours, None)?;
        let logged = valid.iter().flat_map(|one| one.files.changelog.clone()).collect();
        let changelog = logs.complete(table, &mut attempt, &resources.workspace, (&added, logged))?;
        Ok(Step::Publish(Box::new(Draft {
            kind: Kind::Compact,
            entries: valid.iter().flat_map(|one| one.removals()).chain(added).collect(),
            changelog,
            note: Note { transactions: vec![header.id], ..Note::default() },
            ..Draft::default()
        })))
    })?;
    unused.extend(publisher.take_unused());
    if let Outcome::Published(snapshot, draft) = outcome {
        let (removed, added): (Vec<_>, Vec<_>) = draft.entries.into_iter().partition(|entry| entry.deletes);
        report.snapshot = Some(snapshot.id);
        report.buckets += added.iter().map(Entry::bucket_id).collect::<BTreeSet<_>>().len() as u64;
        *rows += total(&added, |entry| entry.file.rows);
        report.files += added.len() as u64;
        report.bytes += total(&added, |entry| entry.file.size);
        report.files_removed += removed.len() as u64;
    }
    Ok((done.len() - placed, too_large))
}

/// A result is valid while its rows are still the oldest postponed ones, and its partition has no other count of buckets.
fn still_valid<'a>(
    table: &Table,
    attempt: &Attempt,
    header: &Header,
    done: &'a [Rebucketed],
) -> Result<Vec<&'a Rebucketed>> {
    let paths: Vec<_> = done.iter().flat_map(|one| one.files.paths.clone()).collect();
    if !validate::is_open(table, attempt, header, &paths)? {
        return Ok(Vec::new());
    }
    let scope = Scope::partitions_of(attempt.layout, done.iter().flat_map(|one| &one.removed))?;
    let now = partitions(table, attempt.layout, attempt.head, &scope)?;
    let is_valid = |one: &&Rebucketed| {
        now.get(&one.removed[0].partition).is_some_and(|Partition { placed, postponed }| {
            let mut counts = one.files.entries.iter().chain(placed).map(|entry| entry.total_buckets);
            let first = counts.next();
            // A rollback can bring older postponed files back, and those must be replayed first.
            let newest = one.removed.last().and_then(|entry| entry.file.creation_time);
            let due: Vec<_> = postponed.iter().filter(|entry| entry.file.creation_time <= newest).cloned().collect();
            counts.all(|count| Some(count) == first) && identities(&one.removed) == identities(&due)
        })
    };
    Ok(done.iter().filter(is_valid).collect())
}
