//! The steps that follow a commit. The rows are committed by then, so a step reports its failure and fails no call.

use lakelet_contract::{CommitReport, CompactReport, IcebergReport, Step};

use super::Committer;
use crate::base::error::{Error, Result};
use crate::commit::change::{Added, Committed};
use crate::commit::iceberg::{self, Synced};
use crate::format::iceberg::schema::needs_full_compaction;
use crate::model::schema::{BucketMode, EngineOptions, Layout, Producer, Schema};
use crate::ops::after_commit::follow;
use crate::ops::compact::{Compaction, Resources, postponed, rewrite_retyped};
use crate::ops::expire::expire_if_due;
use crate::ops::scheduled_tags::tag_if_due;
use crate::table::{Scope, Table};
use crate::write::Workspace;
use crate::write::compact::Urgency;

/// In their order. Expiry is last, so that it deletes no file that the newest Iceberg metadata still names.
const STEPS: [fn(&Context, &mut Committed); 5] = [compact, rewrite_retyped_files, sync_iceberg, tag, expire];

/// In a table without buckets, one commit in so many looks for small files. It is prime, so that partitions which
/// take turns all get looked at.
const LOOK_EVERY: u64 = 31;
/// The most that such a commit rewrites.
const JOINED_BYTES: u64 = 64 << 20;

struct Context<'a> {
    committer: &'a Committer,
    table: &'a Table,
    workspace: &'a Workspace,
    /// The table's schema before the commit, if the commit may have changed it.
    schema_before: Option<&'a Schema>,
}

impl Committer {
    /// Runs the steps, and gives the commit's report with theirs.
    pub(super) fn after_commit(
        &self,
        mut committed: Committed,
        workspace: &Workspace,
        schema_before: Option<&Schema>,
    ) -> CommitReport {
        let context = Context { committer: self, table: &self.session.table, workspace, schema_before };
        STEPS.iter().for_each(|step| step(&context, &mut committed));
        committed.report
    }

    /// Does the compaction that readers wait for, in case the last committer died before it.
    pub fn make_visible(&self, workspace: &Workspace) {
        let context = Context { committer: self, table: &self.session.table, workspace, schema_before: None };
        compact(&context, &mut Committed { report: CommitReport::default(), snapshot: None, added: Added::Earlier });
        follow(context.table, ());
    }
}

fn compact(context: &Context, committed: &mut Committed) {
    let mut is_visible = true;
    let report = try_compact(context, &committed.added, &mut is_visible);
    context.table.end_turn();
    committed.report.compaction = Step::of(report);
    committed.report.visible = is_visible;
}

/// Also on a failure, `is_visible` says whether batch readers see the commit's rows.
fn try_compact(context: &Context, added: &Added, is_visible: &mut bool) -> Result<Option<CompactReport>> {
    let Context { committer, table, workspace, .. } = *context;
    if matches!(added, Added::Nothing) {
        return Ok(None);
    }
    let layout = table.writable_layout()?;
    let rules = EngineOptions::new(&layout.schema)?;
    let mut resources = Resources {
        workspace: committer.with_own_memory(workspace),
        max_bytes: committer.compact_max_bytes,
        must_step: false,
        timeout: committer.session.timeout,
    };
    let (mut placed, options) = (CompactReport::default(), &layout.schema.options);
    let (head, scope) = match added {
        _ if layout.mode == BucketMode::Postponed => {
            *is_visible = false;
            // Java's batch writes go straight to real buckets, and would lose to older rows that are placed later.
            if !options.flag("postpone.batch-write-fixed-bucket", true)? {
                return Ok(None);
            }
            let scope = match added {
                Added::To(_, buckets) => Scope::partitions(&layout, buckets.iter().map(|bucket| &bucket.0).collect())?,
                _ => Scope::Table,
            };
            placed = postponed::place(table, (&scope, None), &mut resources)?.report;
            if placed.pending > 0 {
                return Ok(Some(placed));
            }
            (None, scope)
        }
        _ if needs_full_compaction(&layout.schema) => (None, Scope::Table),
        Added::To(head, _) if layout.mode == BucketMode::Unaware && !is_turn_to_look(&layout, head.id())? => {
            return Ok(None);
        }
        Added::To(head, buckets) => (Some((**head).clone()), Scope::buckets(&layout, buckets.iter().cloned())?),
        // The first commit may have died before its rows were visible.
        _ if rules.needs_lookup || rules.producer == Producer::FullCompaction => (None, Scope::Table),
        _ => return Ok(None),
    };
    *is_visible = !rules.hides_level_zero;
    let compacts = committer.compacts && !options.write_only()?;
    if layout.mode == BucketMode::Unaware {
        resources.max_bytes = resources.max_bytes.min(JOINED_BYTES);
    }
    if !compacts && *is_visible {
        return Ok(placed.snapshot.is_some().then_some(placed));
    }
    if !compacts {
        resources.max_bytes = 0;
    }
    // Whoever takes the risk for a write does not mean to fail the job, unless readers wait for this compaction.
    let table = &table.beside_live_writer(table.ignores_live_writers() && rules.needs_lookup);
    let mut compaction = Compaction::new(table, scope, Urgency::AfterWrite, resources);
    compaction.report = placed;
    let ran = compaction.run(head);
    *is_visible |= compaction.has_emptied_level_zero();
    ran.map(|()| compaction.found_work().then_some(compaction.report))
}

/// Its commits read no manifest, and most should not begin to.
fn is_turn_to_look(layout: &Layout, snapshot: u64) -> Result<bool> {
    let files = layout.schema.options.get::<u32>("compaction.min.file-num")?;
    Ok(files.is_some_and(|files| u64::from(files) < LOOK_EVERY) || snapshot.is_multiple_of(LOOK_EVERY))
}

fn rewrite_retyped_files(context: &Context, Committed { report, .. }: &mut Committed) {
    if let Some(step) = context.schema_before.and_then(|it| rewrite_retyped(context.table, it, context.workspace)) {
        report.compaction = Some(step);
    }
}

/// For a duplicate too, whose first try may have crashed before this step.
fn sync_iceberg(context: &Context, Committed { report, .. }: &mut Committed) {
    let synced = iceberg::sync(context.table).and_then(|synced| match synced {
        Some(Synced { lacks_rows: true, .. }) => Err(Error::conflict(
            "Iceberg's readers see a key table's rows only after a full compaction, which was left for later",
        )),
        _ => Ok(synced.map(|Synced { version, .. }| IcebergReport { version })),
    });
    report.iceberg = Step::of(synced);
}

fn tag(Context { committer, table, .. }: &Context, Committed { report, snapshot, .. }: &mut Committed) {
    if snapshot.is_some() && committer.expires && table.schema().options.write_only() == Ok(false) {
        report.tagging = Step::of(tag_if_due(table, committer.user.is_none()));
    }
}

fn expire(context: &Context, Committed { report, snapshot, .. }: &mut Committed) {
    let Context { committer, table, .. } = *context;
    let (is_batch, timeout) = (committer.user.is_none(), committer.session.timeout);
    let table = &table.beside_live_writer(false);
    let made = snapshot.filter(|_| committer.expires);
    report.expiry = made.and_then(|snapshot| Step::of(expire_if_due(table, snapshot, is_batch, timeout)));
}
