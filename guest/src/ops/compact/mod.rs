//! Compacts buckets and commits the results. A result that another compactor has overtaken is dropped whole.

pub mod postponed;
mod retyped;
mod round;

use std::collections::BTreeSet;
use std::rc::Rc;

use lakelet_contract::{CompactReport, CompactSettings, Millis, Settings, Size};

pub use retyped::rewrite_retyped;

use super::after_commit::follow;
use crate::base::env::{Pool, Storage};
use crate::base::error::{Error, Result};
use crate::commit::publisher::{Draft, Kind, Outcome, Publisher, Step};
use crate::commit::{global_index, retry_policy};
use crate::format::manifest::Identity;
use crate::model::schema::{BucketMode, DATA_EVOLUTION};
use crate::table::{Head, Scope, Table};
use crate::write::compact::{Dropped, Urgency};
use crate::write::{Workspace, sort_columns};

/// How often to pick again after losing to another compactor, unless readers are waiting for the result.
const ROUNDS: usize = 3;

/// What a compaction may spend.
#[derive(Clone)]
pub struct Resources {
    pub workspace: Workspace,
    pub max_bytes: u64,
    pub timeout: Option<i64>,
}

pub struct Compaction<'a> {
    table: &'a Table,
    scope: Scope,
    urgency: Urgency,
    resources: Resources,
    /// By their ids, the columns by which all of an append table's files are rewritten.
    sort_by: Vec<i32>,
    /// Whether a full compaction takes every file, needed or not.
    rewrites: bool,
    /// The files that were on level 0 at the first look, and that batch readers or a changelog wait for.
    awaited: Option<BTreeSet<Identity>>,
    /// The error of a bucket whose rows cannot be merged. It is given at the end, so that it holds up no other bucket.
    bucket_error: Option<Error>,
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
    let CompactSettings { full, rewrite: rewrites, sort_by, max_bytes, partition, memory, timeout, beside_live_writer } =
        settings;
    let table = &table.beside_live_writer(beside_live_writer);
    let mut head = Some(table.head()?);
    let layout = table.writable_layout()?;
    let scope = Scope::from_settings(&layout, partition)?;
    let urgency = if full || rewrites { Urgency::Full } else { Urgency::Asked };
    let resources = Resources {
        workspace: Workspace::new(memory, scratch, pool)?,
        max_bytes: max_bytes.map_or(u64::MAX, |Size(bytes)| bytes),
        timeout: timeout.map(|Millis(millis)| millis),
    };
    let sort_by = sort_columns(&layout, sort_by)?;
    if layout.evolves() && !sort_by.is_empty() {
        let message = "`sort-by` would give rows other ids, which data evolution forbids";
        return Err(Error::unsupported(message).for_option(DATA_EVOLUTION).for_setting("sort-by"));
    }
    let urgency = if sort_by.is_empty() { urgency } else { Urgency::Full };
    let sort_by = sort_by.into_iter().map(|place| layout.fields()[place].id).collect();
    let mut compaction = Compaction { sort_by, rewrites, ..Compaction::new(table, scope, urgency, resources) };
    if layout.mode == BucketMode::Postponed {
        compaction.report = postponed::place(table, (&compaction.scope, None), &mut compaction.resources)?.report;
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

impl<'a> Compaction<'a> {
    pub fn new(table: &'a Table, scope: Scope, urgency: Urgency, resources: Resources) -> Self {
        Self {
            table,
            scope,
            urgency,
            resources,
            sort_by: Vec::new(),
            rewrites: false,
            awaited: None,
            bucket_error: None,
            report: CompactReport::default(),
        }
    }

    /// Whether no file that was on level 0 at the start is still there.
    pub fn has_emptied_level_zero(&self) -> bool {
        self.awaited.as_ref().is_some_and(BTreeSet::is_empty)
    }

    pub fn found_work(&self) -> bool {
        self.report.snapshot.is_some() || self.report.pending > 0
    }

    pub fn run(&mut self, mut known: Option<Head>) -> Result<()> {
        let mut retry = retry_policy(self.table, self.resources.timeout)?;
        let mut losers = None;
        for round in 1.. {
            let table = self.table;
            let lost = table.at_head(known.take(), |head| self.round(head, losers.as_ref()))?;
            let is_awaited = !self.has_emptied_level_zero() || self.urgency == Urgency::Full;
            // After a write, it is enough that another compactor has compacted the bucket.
            let is_worth_it = is_awaited || self.urgency == Urgency::Asked && round < ROUNDS;
            if lost.is_empty() || !is_worth_it || !retry.wait() {
                self.report.pending += if is_worth_it { lost.len() as u64 } else { 0 };
                break;
            }
            losers = Some(lost);
        }
        self.bucket_error.take().map_or(Ok(()), Err)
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
