//! One round of a compaction: picks files, rewrites them, and commits the results that no rival has overtaken.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::Compaction;
use super::picker::Picker;
use crate::base::env::Id;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::limits::MAX_INSTANCE_BUDGET;
use crate::base::worker::{JobKind, Ticket};
use crate::commit::live_writers::{LiveWriters, is_refusal};
use crate::commit::publisher::{Attempt, Draft, FRESH_NANOS, Kind, Outcome, Publisher, Step};
use crate::commit::validate;
use crate::format::index::{DELETION_VECTORS, IndexFile};
use crate::format::manifest::{BucketId, Entry};
use crate::model::schema::{Layout, RowOrder};
use crate::table::transaction::claims::Claim;
use crate::table::transaction::note::Note;
use crate::table::transaction::{Header, Transaction};
use crate::table::{Deletions, Head, Scope, Table, overlap};
use crate::write::compact::{self, Allowance, Compacted, Pick, Policy, Task, Urgency};
use crate::write::rebucket::identities;

/// Tasks that read less than this together run without the pool.
const SMALL_BYTES: u64 = 256 << 10;

/// The most that a compaction reads within a writer's turn.
const TURN_BYTES: u64 = 4 << 20;

/// A slow compaction's pace.
const BYTES_PER_MILLI: u64 = 4 << 10;

/// While others wait for their turns, fewer files are left alone. It is Paimon's default `num-sorted-run.stop-trigger`.
const QUEUED_FILES: usize = 8;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Bucket {
    pub files: Vec<Entry>,
    pub index: Vec<IndexFile>,
}

impl Compaction<'_> {
    /// Gives the buckets whose results were dropped and are worth making again, and those left to a claim.
    pub(super) fn round(&mut self, head: &Head, only: Option<&BTreeSet<BucketId>>) -> Result<BTreeSet<BucketId>> {
        let (layout, began) = (self.table.writable_layout()?, self.table.platform().ticks());
        let policy = Policy::new(&layout, self.urgency, self.table.platform().now())?;
        let mut buckets = buckets_at(self.table, &layout, head, &self.scope)?;
        let fresh = buckets
            .values()
            .flat_map(|bucket| &bucket.files)
            .filter(|entry| policy.compacts_every_write() && entry.file.level == 0);
        let fresh: BTreeSet<_> = fresh.map(Entry::identity).collect();
        let awaited = self.awaited.take().map_or(fresh.clone(), |awaited| &awaited & &fresh);
        let awaited = self.awaited.insert(awaited);
        if let Some(only) = only {
            let is_awaited = |bucket: &Bucket| bucket.files.iter().any(|entry| awaited.contains(&entry.identity()));
            buckets
                .retain(|id, bucket| only.contains(id) && (self.urgency > Urgency::AfterWrite || is_awaited(bucket)));
        }

        let owner = self.new_owner.as_mut().map_or_else(|| Ok(Id::random(&**self.table.platform())), |new| new())?;
        let (tasks, claimed) = self.tasks((&layout, head), &policy, owner, &buckets)?;
        let bytes: u64 = tasks.iter().map(|task| task.pick.bytes()).sum();
        // Those behind would wait too long. The claim keeps each of them from doing the same work.
        if self.table.has_turn() && bytes > TURN_BYTES && !policy.compacts_every_write() {
            self.claim(&tasks.iter().map(|task| task.bucket.clone()).collect(), bytes / BYTES_PER_MILLI)?;
            self.table.end_turn();
        }
        let done = self.perform(&layout, tasks)?;
        if done.is_empty() {
            return Ok(claimed);
        }
        let header = Header::begin(owner, head);
        let mut valid = Vec::new();
        let mut publisher = Publisher::new(self.table, &[Transaction::empty(header)], self.resources.timeout)?;
        publisher.indexes.workspace = self.resources.workspace.clone();
        if self.urgency == Urgency::AfterWrite && self.table.platform().nanos_since(began) < FRESH_NANOS {
            publisher.start_on(head, began);
        }
        publisher.set_private(true);
        let (mut engine_check, mut faults) = (publisher.engine_check.take().unwrap_or_default(), BTreeMap::new());
        let outcome = publisher.run(|attempt| {
            valid = self.still_valid(&attempt, &header, &buckets, &done)?;
            // Merging some of a key's rows first can make the merge with its others fail.
            let draft = self.draft(&attempt, owner, &valid)?;
            faults = engine_check.faults(self.table, &attempt, &draft, &self.resources.workspace)?;
            valid.retain(|(bucket, _)| !faults.contains_key(bucket));
            if valid.is_empty() {
                Ok(Step::Finish(()))
            } else if faults.is_empty() {
                Ok(Step::Publish(draft))
            } else {
                self.draft(&attempt, owner, &valid).map(Step::Publish)
            }
        });
        match &outcome {
            Err(error) if error.kind == ErrorKind::UnknownOutcome => return Err(error.clone()),
            Err(_) => valid.clear(),
            Ok(_) => {}
        }
        let lost: Vec<_> =
            done.iter().filter(|(bucket, _)| !valid.iter().any(|(winner, _)| winner == bucket)).collect();
        let unused = lost.iter().flat_map(|(_, compacted)| compacted.paths.clone());
        self.table.storage.discard(&unused.chain(publisher.take_unused()).collect::<Vec<_>>());
        if let Outcome::Published(snapshot, _) = outcome? {
            self.record(snapshot.id, &valid);
        }
        self.bucket_error = self.bucket_error.take().or(faults.values().next().cloned());
        let lost = lost.into_iter().map(|(bucket, _)| bucket.clone()).filter(|bucket| !faults.contains_key(bucket));
        Ok(lost.chain(claimed).collect())
    }

    /// Also gives the buckets that are due, and that a full compaction has claimed.
    fn tasks(
        &mut self,
        (layout, head): (&Layout, &Head),
        policy: &Policy,
        owner: Id,
        buckets: &BTreeMap<BucketId, Bucket>,
    ) -> Result<(Vec<Task>, BTreeSet<BucketId>)> {
        let (mut tasks, mut claimed) = (Vec::new(), BTreeSet::new());
        let heeds_claims = self.urgency == Urgency::AfterWrite && (self.has_patience || !policy.compacts_every_write());
        let mut claims = (!heeds_claims).then(Vec::new);
        let place = |id: &i32| layout.fields().iter().position(|field| field.id == *id);
        let sort_by: Vec<_> = self
            .sort_by
            .iter()
            .map(place)
            .collect::<Option<_>>()
            .ok_or_else(|| Error::conflict("a column of `sort-by` was dropped meanwhile"))?;
        // Without a scratch store, only what must be sorted is.
        let may_sort = self.resources.workspace.scratch.is_some() || policy.is_clustered;
        let order = match sort_by.is_empty() {
            true => layout.clustering()?.filter(|_| may_sort),
            false => Some(RowOrder { columns: sort_by.clone(), curve: self.curve }),
        };
        let mut picker = Picker::new(self.table, layout, self.urgency, self.expires_rows)?;
        picker.rewrites = self.rewrites;
        // One compaction then serves more commits, and the last in the queue compacts as usual.
        let may_wait = self.table.is_turn_awaited()
            && !policy.compacts_every_write()
            && layout.schema.options.text("full-compaction.delta-commits").is_none();
        let live = LiveWriters::at(self.table, layout, head)?;
        if self.urgency == Urgency::AfterWrite && live.compact_every_partition() {
            return Ok((tasks, claimed));
        }
        for (bucket, Bucket { files, index }) in buckets {
            let deletions = Deletions::new(layout, index)?;
            let all = (!sort_by.is_empty()).then(|| Pick { groups: vec![files.clone()], ..Pick::default() });
            let pick = all.map_or_else(|| picker.pick(files, &deletions), |all| Ok(Some(all)))?;
            let is_worth_it =
                |pick: &Pick| !may_wait || pick.groups.iter().map(Vec::len).sum::<usize>() >= QUEUED_FILES;
            let Some(mut pick) = pick.filter(is_worth_it) else { continue };
            match live.check_compaction(&bucket.0) {
                Err(error) if self.urgency == Urgency::AfterWrite && is_refusal(&error) => continue,
                checked => checked?,
            }
            if pick.bytes() > self.resources.max_bytes {
                self.report.pending += 1;
                let allowance = Allowance { bytes: self.resources.max_bytes, may_exceed: self.resources.must_step };
                // These two take every file, so no later call could tell what a step has done.
                let has_steps = !self.rewrites && sort_by.is_empty();
                let step = if has_steps { policy.step(layout, &deletions, pick, allowance)? } else { None };
                let Some(step) = step else { continue };
                pick = step;
            }
            // With only some of a key's rows, an older one could take the place of one that expires.
            pick.expiring_at = pick.is_full.then_some(picker.now);
            let known = claims.take().map_or_else(|| Claim::read_all(&self.table.storage), Ok)?;
            if claims.insert(known).iter().any(|claim| claim.covers(bucket)) {
                claimed.insert(bucket.clone());
                continue;
            }
            self.resources.spend(pick.bytes());
            // A fixed quarter each, so that the files do not depend on the number of threads.
            let (number, memory) = (tasks.len() as u64, (self.resources.workspace.memory / 4).min(MAX_INSTANCE_BUDGET));
            tasks.push(Task {
                branch: self.table.branch().to_owned(),
                owner,
                number,
                schema_id: layout.schema.id,
                memory,
                bucket: bucket.clone(),
                pick,
                index: index.clone(),
                sort_by: order.clone(),
            });
        }
        Ok((tasks, claimed))
    }

    fn perform(&mut self, layout: &Layout, tasks: Vec<Task>) -> Result<Vec<(BucketId, Compacted)>> {
        let total: u64 = tasks.iter().map(|task| task.pick.bytes()).sum();
        let pool = self.resources.workspace.pool.as_ref().filter(|_| tasks.len() > 1 && total > SMALL_BYTES);
        let weight = |task: &Task| task.weight(layout).min(self.resources.workspace.memory);
        let (mut waiting, mut running) = (tasks.iter().peekable(), VecDeque::<(&Task, Ticket)>::new());
        let (mut done, mut failure, mut bytes_done) = (Vec::new(), None, 0);
        loop {
            let used: u64 = running.iter().map(|(task, _)| weight(task)).sum();
            let next =
                waiting.next_if(|task| failure.is_none() && used + weight(task) <= self.resources.workspace.memory);
            let (task, result) = match (next, pool) {
                (Some(task), Some(pool)) => {
                    running.push_back((task, Ticket::submit(pool, JobKind::Compact, task, &[])));
                    continue;
                }
                (Some(task), None) => (task, compact::run(self.table, task, self.resources.workspace.scratch.as_ref())),
                (None, _) => match running.pop_front() {
                    Some((task, ticket)) => (task, ticket.wait()),
                    None => break,
                },
            };
            bytes_done += task.pick.bytes();
            self.table.platform().progress("compact", bytes_done, total);
            match result {
                Ok(compacted) if compacted.removed.is_empty() => {}
                Ok(compacted) => done.push((task.bucket.clone(), compacted)),
                Err(error) if matches!(error.kind, ErrorKind::InvalidInput | ErrorKind::Unsupported) => {
                    self.bucket_error = self.bucket_error.take().or(Some(error))
                }
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        if failure.is_some() {
            self.table
                .storage
                .discard(&done.iter().flat_map(|(_, compacted)| compacted.paths.clone()).collect::<Vec<_>>());
        }
        failure.map_or(Ok(done), Err::<_, Error>)
    }

    /// A result is valid if its bucket has only gained files on level 0, which are newer than all that it merged.
    fn still_valid<'d>(
        &self,
        attempt: &Attempt,
        header: &Header,
        before: &BTreeMap<BucketId, Bucket>,
        done: &'d [(BucketId, Compacted)],
    ) -> Result<Vec<&'d (BucketId, Compacted)>> {
        let paths: Vec<_> = done.iter().flat_map(|(_, compacted)| compacted.paths.clone()).collect();
        if !validate::is_open(self.table, attempt, header, &paths)? {
            return Ok(Vec::new());
        }
        let scope = Scope::buckets(attempt.layout, done.iter().map(|(bucket, _)| bucket.clone()))?;
        let now = buckets_at(self.table, attempt.layout, attempt.head, &scope)?;
        let is_valid = |(bucket, compacted): &&(BucketId, Compacted)| {
            let (Some(before), Some(now)) = (before.get(bucket), now.get(bucket)) else { return false };
            let (were, are) = (identities(&before.files), identities(&now.files));
            let needed = if attempt.layout.has_key() { &were } else { &identities(&compacted.removed) };
            let updates = |entry: &Entry| {
                let mut joined = compacted.added.iter().filter_map(|added| added.file.row_ids());
                entry.file.row_ids().is_some_and(|ids| joined.any(|joined| overlap(&joined, &ids)))
            };
            let is_harmless =
                |entry: &Entry| were.contains(&entry.identity()) || entry.file.level == 0 && !updates(entry);
            before.index == now.index && needed.is_subset(&are) && now.files.iter().all(is_harmless)
        };
        Ok(done.iter().filter(is_valid).collect())
    }

    fn draft(&self, attempt: &Attempt, owner: Id, valid: &[&(BucketId, Compacted)]) -> Result<Box<Draft>> {
        let all =
            |part: fn(&Compacted) -> &Vec<Entry>| valid.iter().flat_map(move |(_, compacted)| part(compacted)).cloned();
        let replaced: BTreeMap<_, _> =
            valid.iter().filter_map(|(bucket, compacted)| Some((bucket, compacted.index.as_ref()?))).collect();
        let mut index = None;
        if !replaced.is_empty() {
            let is_kept = |file: &IndexFile| file.kind != DELETION_VECTORS || !replaced.contains_key(&file.bucket);
            let kept = self.table.index_files(attempt.head)?.into_iter().filter(is_kept);
            index = Some(kept.chain(replaced.values().copied().flatten().cloned()).collect());
        }
        Ok(Box::new(Draft {
            kind: Kind::Compact,
            // Java's `FileDeletionBase` spares a file that moved only if its ADD follows its DELETE.
            entries: all(|one| &one.removed)
                .map(|entry| Entry { deletes: true, ..entry })
                .chain(all(|one| &one.added))
                .collect(),
            changelog: all(|one| &one.changelog).collect(),
            index,
            note: Note { transactions: vec![owner], ..Note::default() },
            ..Draft::default()
        }))
    }

    fn record(&mut self, snapshot: u64, valid: &[&(BucketId, Compacted)]) {
        self.report.snapshot = Some(snapshot);
        for (_, Compacted { removed, added, .. }) in valid {
            self.report.buckets += 1;
            self.report.files += added.len() as u64;
            self.report.bytes += added.iter().map(|entry| entry.file.size).sum::<u64>();
            self.report.files_removed += removed.len() as u64;
            for entry in removed {
                self.awaited.get_or_insert_default().remove(&entry.identity());
            }
        }
    }
}

pub(super) fn buckets_at(
    table: &Table,
    layout: &Layout,
    head: &Head,
    scope: &Scope,
) -> Result<BTreeMap<BucketId, Bucket>> {
    let mut buckets = BTreeMap::<_, Bucket>::new();
    for entry in table.live_files(layout, head, scope)?.into_iter().filter(|entry| entry.bucket >= 0) {
        buckets.entry(entry.bucket_id()).or_default().files.push(entry);
    }
    // Other indexes are of keys or row ids, and so outlast any compaction.
    let index = table.index_files_of(head, &Vec::from_iter(buckets.keys().map(|(partition, _)| partition)))?;
    for file in index.into_iter().filter(|file| file.kind == DELETION_VECTORS) {
        buckets.entry(file.bucket.clone()).and_modify(|bucket| bucket.index.push(file));
    }
    Ok(buckets)
}
