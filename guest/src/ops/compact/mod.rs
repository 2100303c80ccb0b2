//! Compacts buckets and commits the results. A result that another compactor has overtaken is dropped whole.

mod picker;
pub mod postponed;
mod retyped;
mod round;

use std::collections::BTreeSet;
use std::rc::Rc;

use lakelet_contract::{CompactReport, CompactSettings, Millis, Settings, Size, SortStrategy};

pub use picker::Due;
pub use retyped::rewrite_retyped;

use super::after_commit::follow;
use crate::base::env::{Id, Pool, Storage};
use crate::base::error::{Error, Result};
use crate::commit::publisher::{Draft, Kind, Outcome, Publisher, Step};
use crate::commit::{global_index, retry_policy};
use crate::format::manifest::{BucketId, Identity};
use crate::model::schema::{BucketMode, Curve, DATA_EVOLUTION};
use crate::table::transaction::claims::{self, Claim};
use crate::table::transaction::records;
use crate::table::{Head, Scope, Table};
use crate::write::compact::{Dropped, Urgency};
use crate::write::{Workspace, sort_columns};

/// How often to pick again after losing to another compactor, unless readers are waiting for the result.
const ROUNDS: usize = 3;

/// Between the rounds of a full compaction, whose claim holds up writers' compactions.
const LONGEST_PAUSE_MILLIS: u64 = 1000;

/// A claim lasts for this and three times the round that was lost.
const CLAIM_SPARE_MILLIS: u64 = 10_000;

/// What a compaction may spend.
#[derive(Clone)]
pub struct Resources {
    pub workspace: Workspace,
    pub max_bytes: u64,
    /// Whether the first step may read more than that.
    pub must_step: bool,
    pub timeout: Option<i64>,
}

impl Resources {
    pub fn unbounded(workspace: Workspace, timeout: Option<i64>) -> Self {
        Self { workspace, max_bytes: u64::MAX, must_step: false, timeout }
    }

    fn spend(&mut self, bytes: u64) {
        (self.max_bytes, self.must_step) = (self.max_bytes.saturating_sub(bytes), false);
    }
}

pub struct Compaction<'a> {
    table: &'a Table,
    scope: Scope,
    urgency: Urgency,
    resources: Resources,
    /// By their ids, the columns by which all of an append table's files are rewritten.
    sort_by: Vec<i32>,
    curve: Option<Curve>,
    /// Whether a full compaction takes every file, needed or not.
    rewrites: bool,
    /// Whether rows that are long expired are reason enough for a full compaction.
    expires_rows: bool,
    /// Gives the id that names the files of a round, if that is not to be a random one.
    new_owner: Option<&'a mut dyn FnMut() -> Result<Id>>,
    /// The files that were on level 0 at the first look, and that batch readers or a changelog wait for.
    awaited: Option<BTreeSet<Identity>>,
    /// Whether a compaction that readers wait for still leaves claimed buckets alone.
    has_patience: bool,
    /// The error of a bucket whose rows cannot be merged. It is given at the end, so that it holds up no other bucket.
    bucket_error: Option<Error>,
    /// The path of its claim, once it has made one.
    claim: Option<String>,
    pub report: CompactReport,
}

pub fn compact(
    table: &Table,
    settings: Settings,
    scratch: Option<Storage>,
    pool: Option<Rc<dyn Pool>>,
) -> Result<CompactReport> {
    follow(table, compact_with(table, settings.parse()?, scratch, pool))
}

fn compact_with(
    table: &Table,
    settings: CompactSettings,
    scratch: Option<Storage>,
    pool: Option<Rc<dyn Pool>>,
) -> Result<CompactReport> {
    let CompactSettings {
        full,
        rewrite: rewrites,
        sort_by,
        sort_strategy,
        max_bytes,
        at_least_a_step: must_step,
        partition,
        memory,
        timeout,
        beside_live_writer,
    } = settings;
    let table = &table.beside_live_writer(beside_live_writer);
    let mut head = Some(table.head()?);
    let layout = table.writable_layout()?;
    let scope = Scope::from_settings(&layout, partition)?;
    let urgency = if full || rewrites { Urgency::Full } else { Urgency::Asked };
    let resources = Resources {
        workspace: Workspace::new(memory, scratch, pool)?,
        max_bytes: max_bytes.map_or(u64::MAX, |Size(bytes)| bytes),
        must_step,
        timeout: timeout.map(|Millis(millis)| millis),
    };
    let sort_by = sort_columns(&layout, sort_by)?;
    if layout.evolves() && !sort_by.is_empty() {
        let message = "`sort-by` would give rows other ids, which data evolution forbids";
        return Err(Error::unsupported(message).for_option(DATA_EVOLUTION).for_setting("sort-by"));
    }
    if sort_strategy.is_some() && sort_by.is_empty() {
        return Err(Error::invalid("`sort-strategy` needs `sort-by`").for_setting("sort-strategy"));
    }
    let curve = layout.schema.options.curve(sort_strategy.unwrap_or(SortStrategy::Order), sort_by.len())?;
    let urgency = if sort_by.is_empty() { urgency } else { Urgency::Full };
    let sort_by: Vec<_> = sort_by.into_iter().map(|place| layout.fields()[place].id).collect();
    if must_step && (rewrites || !sort_by.is_empty()) {
        let message = "`rewrite` and `sort-by` take a bucket's files all at once, so they have no steps";
        return Err(Error::invalid(message).for_setting("at-least-a-step"));
    }
    let mut compaction = Compaction { sort_by, curve, rewrites, ..Compaction::new(table, scope, urgency, resources) };
    if layout.mode == BucketMode::Postponed {
        let placed = postponed::place(table, (&compaction.scope, None), &mut compaction.resources)?;
        if placed.lost > 0 {
            return Err(overtaken(placed.lost, "partition"));
        }
        compaction.report = placed.report;
        head = None;
    }
    compaction.run(head)?;
    if layout.evolves() {
        compaction.fill_indexes()?;
    }
    if urgency == Urgency::Full {
        compaction.purge_manifests()?;
    }
    Ok(compaction.report)
}

fn overtaken(count: u64, noun: &str) -> Error {
    Error::conflict(format!(
        "other commits changed {count} {noun}{} in each try to compact, and the commit's limit is reached; \
        what was compacted stays so, and another run or a longer limit does the rest",
        if count == 1 { "" } else { "s" }
    ))
}

impl<'a> Compaction<'a> {
    pub fn new(table: &'a Table, scope: Scope, urgency: Urgency, resources: Resources) -> Self {
        Self {
            table,
            scope,
            urgency,
            resources,
            sort_by: Vec::new(),
            curve: None,
            rewrites: false,
            expires_rows: urgency > Urgency::AfterWrite,
            new_owner: None,
            awaited: None,
            has_patience: true,
            bucket_error: None,
            claim: None,
            report: CompactReport::default(),
        }
    }

    /// Makes a full compaction take every file, for a caller that answers for what a crash leaves.
    pub fn rewriting(self, new_owner: &'a mut dyn FnMut() -> Result<Id>) -> Self {
        Self { rewrites: true, new_owner: Some(new_owner), ..self }
    }

    pub fn expiring_rows(self) -> Self {
        Self { expires_rows: true, ..self }
    }

    /// Of those that it may read.
    pub fn bytes_left(&self) -> u64 {
        self.resources.max_bytes
    }

    /// Whether no file that was on level 0 at the start is still there.
    pub fn has_emptied_level_zero(&self) -> bool {
        self.awaited.as_ref().is_some_and(BTreeSet::is_empty)
    }

    pub fn found_work(&self) -> bool {
        self.report.snapshot.is_some() || self.report.pending > 0
    }

    /// Unless it follows a write, it is a conflict if rivals keep a bucket from it until the time limit.
    pub fn run(&mut self, known: Option<Head>) -> Result<()> {
        let left = self.run_rounds(known);
        // A claim that stays behind lapses.
        let _ = self.table.storage.delete(self.claim.take().as_slice());
        let left = left?;
        self.report.pending += left;
        self.bucket_error.take().map_or(Ok(()), Err)?;
        if left > 0 && self.urgency > Urgency::AfterWrite { Err(overtaken(left, "bucket")) } else { Ok(()) }
    }

    /// Counts the buckets that it gave up on.
    fn run_rounds(&mut self, mut known: Option<Head>) -> Result<u64> {
        let (table, platform) = (self.table, self.table.platform());
        let (mut retry, began) = (retry_policy(table, self.resources.timeout)?, platform.ticks());
        let millis_since = |tick| platform.nanos_since(tick) / 1_000_000;
        let (mut losers, mut round) = (None, 0);
        loop {
            round += 1;
            let round_began = platform.ticks();
            self.has_patience =
                (millis_since(began) as i64) < retry.limit_millis / 2 && retry.retries < retry.most_tries / 2;
            let lost = table.at_head(known.take(), |head| self.round(head, losers.as_ref()))?;
            let is_full = self.urgency == Urgency::Full;
            // After a write, it is enough that another compactor has compacted the bucket.
            let is_worth_it =
                is_full || !self.has_emptied_level_zero() || self.urgency == Urgency::Asked && round < ROUNDS;
            if lost.is_empty() || !is_worth_it {
                return Ok(0);
            }
            let took = millis_since(round_began);
            if is_full && round == 1 {
                // The first round can outlast the limit, which is meant for the tries after it.
                retry = retry_policy(table, self.resources.timeout)?;
                retry.longest_millis = retry.longest_millis.min(LONGEST_PAUSE_MILLIS as i64);
            }
            table.end_turn();
            if !retry.wait() {
                return Ok(lost.len() as u64);
            }
            if is_full {
                // A writer's small compactions would overtake a large one every time.
                self.claim(&lost, 3 * took)?;
                // Those that are under way land meanwhile.
                platform.pause(took.min(LONGEST_PAUSE_MILLIS) as u32);
            }
            losers = Some(lost);
        }
    }

    /// Asks writers to leave these buckets alone, for somewhat longer than this.
    fn claim(&mut self, buckets: &BTreeSet<BucketId>, millis: u64) -> Result<()> {
        let platform = self.table.platform();
        let path = self.claim.get_or_insert_with(|| claims::path(Id::random(&**platform)));
        records::write(
            &self.table.storage,
            path,
            &Claim::new(buckets.iter(), platform.now(), millis + CLAIM_SPARE_MILLIS),
        )
    }

    /// Builds the global indexes that are missing: for an index that was just asked for,
    /// and for rows that other engines wrote.
    fn fill_indexes(&mut self) -> Result<()> {
        let mut publisher = Publisher::new(self.table, &[], self.resources.timeout)?;
        publisher.indexes.workspace = self.resources.workspace.clone();
        let outcome = publisher.run(|attempt| {
            let draft = Draft { kind: Kind::Compact, ..Draft::default() };
            let is_done = global_index::gaps(self.table, attempt.layout, attempt.head, &draft)?.are_none;
            Ok(if is_done { Step::Finish(()) } else { Step::Publish(draft.into()) })
        })?;
        self.table.storage.discard(&publisher.take_unused());
        if let Outcome::Published(snapshot, _) = outcome {
            self.report.snapshot = Some(snapshot.id);
        }
        Ok(())
    }

    /// The entries of a removed file outlast it, and their statistics and indexes hold some of its values.
    /// A snapshot must name the files that it removes, so it takes a further one to be rid of them.
    fn purge_manifests(&mut self) -> Result<()> {
        if !self.rewrites && self.table.schema().id == 0 {
            return Ok(());
        }
        let mut publisher = Publisher::new(self.table, &[], self.resources.timeout)?;
        let outcome = publisher.run(|attempt| {
            let (mut dropped, mut is_due) = (Dropped::new(self.table, &attempt.layout.schema), false);
            let manifests = self.table.manifests(attempt.head)?;
            self.table.visit_entries(manifests.iter().filter(|manifest| manifest.deleted > 0), |_, entries| {
                for entry in entries.iter().filter(|entry| entry.deletes) {
                    is_due = is_due || self.rewrites || dropped.are_in(&entry.file)?;
                }
                Ok(())
            })?;
            let draft = Draft { kind: Kind::Compact, purges_manifests: true, ..Draft::default() };
            Ok(if is_due { Step::Publish(draft.into()) } else { Step::Finish(()) })
        })?;
        self.table.storage.discard(&publisher.take_unused());
        if let Outcome::Published(snapshot, _) = outcome {
            self.report.snapshot = Some(snapshot.id);
        }
        Ok(())
    }
}
