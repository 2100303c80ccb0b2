//! Refuses a change that another engine's running job could spoil, or that could spoil the job.
//!
//! Java's writers load a bucket's state once, and never look at the table again while they keep it.
//! `docs/guides/other-engines.md` has the rules for users.

use std::collections::BTreeMap;

use lakelet_contract::Millis;

use super::history::find_ledger;
use super::publisher::{Draft, Kind};
use crate::base::error::{Error, Result};
use crate::format::index::HASH;
use crate::format::paths;
use crate::model::schema::{BucketMode, EngineOptions, Layout, Schema};
use crate::model::types::Field;
use crate::table::transaction::jobs::{Job, STOPPED_WRITERS};
use crate::table::{Head, Table};

/// The setting that turns these checks off.
pub const OVERRIDE: &str = "beside-live-writer";

/// What a change does to one partition.
#[derive(Clone, Copy, Default)]
struct Effect {
    adds_rows: bool,
    /// It removes files or changes deletion vectors, other than by a compaction.
    removes_rows: bool,
    compacts: bool,
    changes_hashes: bool,
}

/// Why a change and a job do not go together.
#[derive(Clone, Copy)]
enum Hazard {
    BucketState,
    Order,
    Hashes,
    KeyPlaces,
    Compaction,
    Columns,
    Definition,
}

impl Hazard {
    /// The danger, and the way on that leaves the job running.
    fn words(self) -> (&'static str, &'static str) {
        const ELSEWHERE: &str = "send the change through the job, keep to partitions that it is not writing";
        match self {
            Self::BucketState => {
                ("would not see this change, so it could undo it or fail at its next compaction", ELSEWHERE)
            }
            Self::Order => (
                "numbers its rows without regard to these, so older values could win",
                "order the rows by `sequence.field` or `sequence.snapshot-ordering`",
            ),
            Self::Hashes => ("keeps its own index of the keys in each bucket, so keys could double", ELSEWHERE),
            Self::KeyPlaces => (
                "keeps its own index of the partition of each key, so keys could double",
                "send the change through the job",
            ),
            Self::Compaction => {
                ("compacts these files itself, and would fail if they were gone", "leave them to the job")
            }
            Self::Columns => (
                "has the table's earlier columns, so its compactions would lose values of the new ones",
                "make the change to the columns with `alter`, then restart the job and let it commit",
            ),
            Self::Definition => {
                ("would go on writing by the table's present definition", "leave the definition as it is")
            }
        }
    }
}

pub struct LiveWriters<'a> {
    table: &'a Table,
    layout: &'a Layout,
    jobs: Vec<Job>,
}

impl<'a> LiveWriters<'a> {
    pub fn new(table: &'a Table, layout: &'a Layout, jobs: &[Job]) -> Self {
        // `PostponeBucketFileStoreWrite` loads nothing, and only batch jobs give its rows their buckets.
        let are_harmless = table.ignores_live_writers() || layout.mode == BucketMode::Postponed;
        Self { table, layout, jobs: if are_harmless { Vec::new() } else { jobs.to_vec() } }
    }

    /// For a check before the work is done. It asks nothing of the store if the head is ours.
    pub fn at(table: &'a Table, layout: &'a Layout, head: &Head) -> Result<Self> {
        Ok(Self::new(table, layout, &find_ledger(table, head)?.jobs))
    }

    /// Whether any job is live, even one that is harmless or that the caller ignores.
    pub fn exist(table: &Table, head: &Head) -> Result<bool> {
        Ok(!find_ledger(table, head)?.jobs.is_empty())
    }

    pub fn check(&self, head: &Head, draft: &Draft) -> Result<()> {
        if self.jobs.is_empty() {
            return Ok(());
        }
        if draft.next_schema.is_some() {
            return self.check_definition();
        }
        let compacts = matches!(draft.kind, Kind::Compact);
        let mut effects = BTreeMap::<&[u8], Effect>::new();
        for entry in &draft.entries {
            let effect = effects.entry(&entry.partition).or_default();
            effect.compacts = compacts;
            effect.adds_rows |= !compacts && !entry.deletes;
            effect.removes_rows |= !compacts && entry.deletes;
        }
        let before = if draft.index.is_some() { self.table.index_files(head)? } else { Vec::new() };
        // Each index file that only one side has, or that differs.
        let mut changed = BTreeMap::new();
        for file in before.iter().chain(draft.index.iter().flatten()) {
            if changed.insert(&file.name, file) == Some(file) {
                changed.remove(&file.name);
            }
        }
        for file in changed.into_values() {
            let effect = effects.entry(&file.bucket.0).or_default();
            effect.changes_hashes |= file.kind == HASH;
            effect.compacts = compacts;
            effect.removes_rows |= !compacts && file.kind != HASH;
        }
        for file in &draft.hashes {
            effects.entry(&file.bucket.0).or_default().changes_hashes = true;
        }
        effects.into_iter().try_for_each(|(partition, effect)| self.check_effect(partition, effect))
    }

    /// Without buckets, Flink's `AppendCompactCoordinator` looks after all partitions, whichever its job writes.
    pub fn compact_every_partition(&self) -> bool {
        let is_write_only = self.layout.schema.options.write_only() == Ok(true);
        self.layout.mode == BucketMode::Unaware && self.jobs.iter().any(|job| job.compacts || !is_write_only)
    }

    pub fn check_compaction(&self, partition: &[u8]) -> Result<()> {
        self.check_effect(partition, Effect { compacts: true, ..Effect::default() })
    }

    /// For a change after which files of the present definition would be wrong.
    pub fn check_definition(&self) -> Result<()> {
        self.jobs.first().map_or(Ok(()), |job| Err(self.refusal(job, Hazard::Definition, "the table")))
    }

    fn check_effect(&self, partition: &[u8], effect: Effect) -> Result<()> {
        for job in &self.jobs {
            let is_held = job.holds(self.table, partition);
            let Some(hazard) = self.hazard(job, is_held, effect)? else { continue };
            let folders = paths::partition_folders(self.layout, &paths::partition_values(self.layout, partition)?)?;
            return Err(match folders.trim_end_matches('/') {
                folders if is_held && !folders.is_empty() => self.refusal(job, hazard, folders),
                _ => self.refusal(job, hazard, "the table"),
            });
        }
        Ok(())
    }

    fn hazard(&self, job: &Job, is_held: bool, effect: Effect) -> Result<Option<Hazard>> {
        let Effect { adds_rows, removes_rows, compacts, changes_hashes } = effect;
        let Layout { schema, mode, .. } = self.layout;
        let is_write_only = schema.options.write_only()?;
        let theirs = self.table.schema_at(job.schema.unwrap_or(self.table.schema().id))?;
        // Flink's `CompactRefresher` gives the compactor of a table without buckets the newest columns.
        let loses_columns = adds_rows && *mode != BucketMode::Unaware && lacks_columns(&theirs, schema);
        // A dedicated compactor is told of new files in any partition, and of nothing else.
        if is_write_only && job.compacts && job.last_rows == 0 {
            let hazard = (compacts || removes_rows && is_held).then_some(Hazard::Compaction);
            return Ok(hazard.or(loses_columns.then_some(Hazard::Columns)));
        }
        let only_writes = is_write_only && theirs.options.write_only()? && !job.compacts;
        let hazard = if *mode == BucketMode::CrossPartition && !compacts {
            Hazard::KeyPlaces
        } else if loses_columns && !only_writes {
            Hazard::Columns
        } else if !is_held {
            return Ok(None);
        } else if *mode == BucketMode::Dynamic && (adds_rows || changes_hashes) {
            Hazard::Hashes
        } else if only_writes {
            let is_safe = !adds_rows || !self.layout.has_key() || is_ordered(&theirs)? && is_ordered(schema)?;
            return Ok((!is_safe).then_some(Hazard::Order));
        } else if compacts {
            Hazard::Compaction
        } else if removes_rows || self.layout.has_key() {
            Hazard::BucketState
        } else {
            return Ok(None);
        };
        Ok(Some(hazard))
    }

    fn refusal(&self, job: &Job, hazard: Hazard, place: &str) -> Error {
        let (Job { user, snapshot, millis, .. }, (danger, way)) = (job, hazard.words());
        let minutes = self.table.platform().now().saturating_sub(*millis).max(0) / Millis::MINUTE;
        let stopped = self.layout.schema.options.text(STOPPED_WRITERS).map(|ids| format!("{ids},")).unwrap_or_default();
        let message = format!(
            "the streaming job with the commit user `{user}` may still be writing {place} \
            (its last snapshot is {snapshot}, from {minutes} min ago). It {danger}. \
            Either {way}, or stop the job and then set the table option `{STOPPED_WRITERS}={stopped}{snapshot}`; \
            `{OVERRIDE}` takes the risk"
        );
        Error::conflict(message).for_option(STOPPED_WRITERS).for_setting(OVERRIDE)
    }
}

/// Whether this is the conflict that a live writer causes, which trying again at once will not end.
pub fn is_refusal(error: &Error) -> bool {
    error.place.others.iter().any(|(_, value)| value == OVERRIDE)
}

/// Whether the rows of a key have an order that needs no shared counter.
fn is_ordered(schema: &Schema) -> Result<bool> {
    EngineOptions::new(schema).map(|rules| rules.snapshot_ordering || !rules.sequence_fields.is_empty())
}

fn lacks_columns(theirs: &Schema, ours: &Schema) -> bool {
    let has = |it: &Field| theirs.fields.iter().any(|old| old.id == it.id && old.data_type.kind == it.data_type.kind);
    !ours.fields.iter().all(has)
}
