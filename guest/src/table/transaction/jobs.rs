//! The streaming jobs of other engines, as far as their snapshots show them. `commit/live_writers.rs` acts on this.
//!
//! Our notes carry the list on, so a job is remembered when its snapshots are buried or have expired.

use std::collections::{BTreeMap, BTreeSet};

use lakelet_contract::Millis;
use serde::{Deserialize, Serialize};

use crate::base::error::{ErrorKind, Result};
use crate::format::snapshot::{BATCH_IDENTIFIER, Snapshot};
use crate::format::tag::{self, Tag};
use crate::model::schema::Schema;
use crate::table::Table;

/// The table option that lists the last snapshot of each job that has stopped.
pub const STOPPED_WRITERS: &str = "lakelet.stopped-writers";

/// `AbstractFileStoreWrite` closes a bucket's writer at an idle checkpoint, once an earlier idle one is committed.
const CHECKPOINTS_TO_CLOSE: u64 = 2;

/// How long a job is expected back in a partition. No snapshot shows the rows that it has taken since its last one.
const LINGER_MILLIS: i64 = Millis::HOUR;

/// Flink commits at every checkpoint while a bucket's writer is open, so a job that is silent for so long has none.
const SILENCE_MILLIS: i64 = 7 * Millis::DAY;

const MOST_JOBS: usize = 32;
const MOST_VISITS: usize = 1024;

/// The most commits of one job that are looked at in one go.
const MOST_COMMITS: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub user: String,
    /// A branch inherits the note of the snapshot at which it begins, but not the jobs.
    pub branch: String,
    /// This and the next two are those of its last snapshot.
    pub snapshot: u64,
    pub identifier: i64,
    pub millis: i64,
    /// Counts its identifiers, which may rise in leaps.
    pub checkpoints: u64,
    /// The last of those checkpoints that had new rows, or 0.
    pub last_rows: u64,
    /// The schema of those rows, or of a dedicated compactor's files. A job keeps the schema with which it was started.
    pub schema: Option<u64>,
    pub compacts: bool,
    /// The oldest comes first.
    pub visits: Vec<Visit>,
}

/// The last time that a job committed files to a partition.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Visit {
    /// A checksum of the partition. Without one it could be any.
    pub partition: Option<u32>,
    pub checkpoint: u64,
    pub millis: i64,
    /// Whether the job has come back to it after a checkpoint without rows for it.
    pub is_return: bool,
}

impl Job {
    /// Whether it may have the partition's files, sequence numbers or indexes in memory.
    pub fn holds(&self, table: &Table, partition: &[u8]) -> bool {
        let key = if table.schema().partition_keys.is_empty() { 0 } else { crc32fast::hash(partition) };
        let now = table.platform().now();
        self.visits.iter().filter(|visit| visit.partition.is_none_or(|it| it == key)).any(|visit| {
            let has_moved_on = self.last_rows > visit.checkpoint && !visit.is_return;
            visit.is_open(self.checkpoints) || visit.lingers(now) && !has_moved_on
        })
    }

    fn apply(&mut self, commit: &Commit) {
        self.checkpoints += u64::from(self.checkpoints == 0 || self.identifier != commit.identifier);
        (self.snapshot, self.identifier, self.millis) = (commit.snapshot, commit.identifier, commit.millis);
        self.compacts |= commit.compacts;
        if commit.has_rows {
            (self.last_rows, self.schema) = (self.checkpoints, commit.schema.or(self.schema));
        } else if commit.compacts && self.last_rows == 0 {
            self.schema = self.schema.max(commit.schema);
        }
        match &commit.partitions {
            Some(partitions) => partitions.iter().for_each(|&key| self.visit(Some(key), commit.has_rows)),
            None => self.visit(None, false),
        }
    }

    fn visit(&mut self, partition: Option<u32>, has_rows: bool) {
        let earlier = self.visits.iter().position(|it| it.partition == partition).map(|at| self.visits.remove(at));
        let is_return = earlier.is_some_and(|it| {
            it.lingers(self.millis) && (it.is_return || has_rows && it.checkpoint + 1 < self.checkpoints)
        });
        self.visits.push(Visit { partition, checkpoint: self.checkpoints, millis: self.millis, is_return });
        if self.visits.len() > MOST_VISITS {
            self.visits.remove(0);
            self.visits[0].partition = None;
        }
    }
}

impl Visit {
    fn is_open(&self, checkpoints: u64) -> bool {
        checkpoints.saturating_sub(self.checkpoint) < CHECKPOINTS_TO_CLOSE
    }

    fn lingers(&self, now: i64) -> bool {
        self.partition.is_some() && now.saturating_sub(self.millis) < LINGER_MILLIS
    }
}

/// What one of a job's snapshots did.
struct Commit {
    snapshot: u64,
    identifier: i64,
    millis: i64,
    has_rows: bool,
    compacts: bool,
    delta_list: String,
    /// That of its new rows, if it is known.
    schema: Option<u64>,
    /// The checksums of the partitions whose files it changed, if they are known.
    partitions: Option<Vec<u32>>,
}

impl Commit {
    fn is_empty(&self) -> bool {
        self.partitions.as_ref().is_some_and(Vec::is_empty)
    }
}

#[derive(Default)]
struct Series {
    /// The newest comes first.
    commits: Vec<Commit>,
    /// Whether a job of this user ended before these commits.
    follows_end: bool,
}

/// Other engines' snapshots that no note of ours has taken into account yet.
#[derive(Default)]
pub struct Sightings {
    by_user: BTreeMap<String, Series>,
    oldest: u64,
}

impl Sightings {
    /// Snapshots must come newest first.
    pub fn add(&mut self, table: &Table, snapshot: &Snapshot) {
        self.oldest = snapshot.id;
        let Series { commits, follows_end } = self.by_user.entry(snapshot.commit_user.clone()).or_default();
        // Flink's `CommitterOperator` gives the last commit of a bounded job the identifier of a batch.
        *follows_end |= snapshot.commit_identifier == BATCH_IDENTIFIER
            || is_declared_stopped(&table.schema(), snapshot.id)
            || commits.is_empty() && has_lapsed(table, snapshot.time_millis);
        let appends = snapshot.commit_kind == "APPEND";
        let is_empty = appends && snapshot.delta_record_count == Some(0);
        let is_long_idle = commits.iter().rev().take_while(|it| it.is_empty()).count() > CHECKPOINTS_TO_CLOSE as usize;
        if *follows_end || commits.len() == MOST_COMMITS || is_empty && is_long_idle {
            return;
        }
        commits.push(Commit {
            snapshot: snapshot.id,
            identifier: snapshot.commit_identifier,
            millis: snapshot.time_millis,
            has_rows: appends && !is_empty,
            compacts: snapshot.commit_kind == "COMPACT",
            delta_list: snapshot.delta_manifest_list.clone(),
            schema: (snapshot.schema_id == 0).then_some(0),
            partitions: if is_empty {
                Some(Vec::new())
            } else {
                table.schema().partition_keys.is_empty().then(|| vec![0])
            },
        });
    }

    /// Brings `jobs` up to date. With `starts_log`, any snapshots just before these have expired unseen.
    pub fn update(self, table: &Table, jobs: &mut Vec<Job>, starts_log: bool) -> Result<()> {
        let schema = table.schema();
        jobs.retain(|job| job.branch == table.branch() && !is_declared_stopped(&schema, job.snapshot));
        let mut has_gap = starts_log && self.oldest > 1;
        let mut first = 0;
        if starts_log
            && self.by_user.values().any(|series| !series.commits.is_empty())
            && begins_branch(table, self.oldest)?
        {
            (has_gap, first) = (false, self.oldest + 1);
        }
        for (user, Series { mut commits, follows_end }) in self.by_user {
            let known = jobs.iter().position(|job| job.user == user).map(|at| jobs.remove(at));
            let new = || Job { user, branch: table.branch().to_owned(), ..Job::default() };
            let mut job = known.filter(|_| !follows_end).unwrap_or_else(new);
            commits.retain(|commit| commit.snapshot > job.snapshot && commit.snapshot >= first);
            look_into(table, &mut commits)?;
            for (at, commit) in commits.iter().rev().enumerate() {
                job.apply(commit);
                if at == 0 && has_gap && !follows_end {
                    job.visit(None, false);
                }
            }
            if job.checkpoints > 0 {
                jobs.insert(jobs.partition_point(|other| other.snapshot > job.snapshot), job);
            }
        }
        jobs.retain(|job| !has_lapsed(table, job.millis));
        jobs.truncate(MOST_JOBS);
        for Job { visits, checkpoints, .. } in jobs {
            visits.retain(|visit| visit.is_open(*checkpoints) || visit.lingers(table.platform().now()));
        }
        Ok(())
    }
}

fn is_declared_stopped(schema: &Schema, snapshot: u64) -> bool {
    schema.options.text(STOPPED_WRITERS).is_some_and(|ids| ids.split(',').any(|id| id.trim().parse() == Ok(snapshot)))
}

/// `GlobalIndexAssigner` keeps the place of every key for as long as its job runs, however idle that is.
fn has_lapsed(table: &Table, millis: i64) -> bool {
    table.platform().now().saturating_sub(millis) > SILENCE_MILLIS && !table.schema().key_spans_partitions()
}

/// Whether this is the copy of a snapshot of the main branch, which comes with a copy of its tag.
fn begins_branch(table: &Table, oldest: u64) -> Result<bool> {
    if table.storage.branch().is_none() {
        return Ok(false);
    }
    let paths: Vec<_> = table.storage.list(tag::FOLDER)?.into_iter().map(|file| file.path).collect();
    let names_it = |(path, bytes): (&String, Option<Vec<u8>>)| {
        bytes.is_some_and(|bytes| Tag::parse(path, &bytes).is_ok_and(|tag| tag.snapshot.id == oldest))
    };
    Ok(paths.iter().zip(table.storage.read_optional(&paths)?).any(names_it))
}

/// Finds the partitions of these commits, and the schema of their newest rows, where the snapshots do not tell.
fn look_into(table: &Table, commits: &mut [Commit]) -> Result<()> {
    let newest_rows = commits.iter().position(|it| it.has_rows).or_else(|| commits.iter().position(|it| it.compacts));
    let is_wanted = |at: usize, it: &Commit| it.partitions.is_none() || Some(at) == newest_rows && it.schema.is_none();
    let mut wanted: Vec<_> =
        commits.iter_mut().enumerate().filter_map(|(at, commit)| is_wanted(at, commit).then_some(commit)).collect();
    while !wanted.is_empty() {
        match read_deltas(table, &mut wanted) {
            // The job may be expiring the oldest just now. Their partitions stay unknown.
            Err(error) if error.kind == ErrorKind::Corrupt => wanted.truncate(wanted.len() / 2),
            result => return result,
        }
    }
    Ok(())
}

fn read_deltas(table: &Table, commits: &mut [&mut Commit]) -> Result<()> {
    let lists = table.read_lists(&commits.iter().map(|commit| commit.delta_list.clone()).collect::<Vec<_>>())?;
    let mut found = Vec::new();
    table.visit_entries(&lists.concat(), |_, entries| {
        let partitions: BTreeSet<_> = entries.iter().map(|entry| &entry.partition).collect();
        let keys: Vec<_> = partitions.into_iter().map(|partition| crc32fast::hash(partition)).collect();
        found.push((keys, entries.iter().map(|entry| entry.file.schema_id).max()));
        Ok(())
    })?;
    let mut found = found.into_iter();
    for (commit, list) in commits.iter_mut().zip(lists) {
        let mut partitions = Vec::new();
        for (keys, schema) in found.by_ref().take(list.len()) {
            partitions.extend(keys);
            commit.schema = commit.schema.max(schema);
        }
        commit.partitions = commit.partitions.take().or((partitions.len() < MOST_VISITS).then_some(partitions));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::transaction::note::Ledger;
    use crate::table::transaction::records::{from_json, to_json};

    fn commit(identifier: i64, partitions: Vec<u32>) -> Commit {
        Commit {
            snapshot: 10 + identifier as u64,
            identifier,
            millis: 100 + identifier,
            has_rows: true,
            compacts: false,
            delta_list: String::new(),
            schema: Some(2),
            partitions: Some(partitions),
        }
    }

    #[test]
    fn version_1_stays_readable() {
        let mut job = Job { user: "flink".into(), branch: "main".into(), ..Job::default() };
        [commit(3, vec![7]), commit(5, vec![8]), commit(9, vec![7])].iter().for_each(|commit| job.apply(commit));
        let ledger = Ledger { jobs: vec![job], ..Ledger::default() };
        let golden = include_str!("../../../golden/jobs-1.json").trim_end();
        assert_eq!(to_json(&ledger).unwrap(), golden);
        assert_eq!(from_json::<Ledger>("golden", golden.as_bytes()).unwrap(), ledger);
    }

    #[test]
    fn partitions_that_do_not_fit_could_be_any() {
        let mut job = Job::default();
        job.apply(&commit(1, (0..2 * MOST_VISITS as u32).collect()));
        assert_eq!((job.visits.len(), job.visits[0].partition), (MOST_VISITS, None));
    }
}
