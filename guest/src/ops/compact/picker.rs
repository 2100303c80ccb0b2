//! What is due in a bucket: by the table's policy, and for files with rows or columns that are to go.

use std::collections::BTreeSet;
use std::rc::Rc;

use lakelet_contract::Millis;

use super::Compaction;
use super::round::buckets_at;
use crate::base::error::Result;
use crate::commit::live_writers::{LiveWriters, is_refusal};
use crate::format::manifest::Entry;
use crate::model::schema::{EngineOptions, Layout, POSTPONED, Schema};
use crate::table::read::{Filter, Matches, RowExpiry};
use crate::table::{Deletions, Head, Scope, Span, Table};
use crate::write::compact::{Dropped, Pick, Policy, Urgency};

pub(super) struct Picker<'a> {
    table: &'a Table,
    layout: &'a Layout,
    urgency: Urgency,
    pub now: i64,
    /// Whether a full compaction takes every file, needed or not.
    pub rewrites: bool,
    policy: Policy,
    dropped: Dropped<'a>,
    expired: Option<Rc<Filter>>,
    /// Rows that had expired by this time are worth a full compaction, unless there has been one since.
    overdue: Option<(i64, Rc<Filter>)>,
    /// A partition with no file since this time is clustered in full.
    idle_since: Option<i64>,
}

/// What upkeep would compact.
#[derive(Clone, Copy, Default)]
pub struct Due {
    pub files: u64,
    pub bytes: u64,
    /// Those of the files that batch readers skip.
    pub hidden_files: u64,
    /// Whether more is due, which a streaming job of another engine does itself.
    pub is_left_to_others: bool,
}

impl<'a> Picker<'a> {
    pub fn new(table: &'a Table, layout: &'a Layout, urgency: Urgency, expires_rows: bool) -> Result<Self> {
        let (now, mut expired, mut overdue) = (table.platform().now(), None, None);
        if let Some(expiry) = RowExpiry::of(layout)? {
            expired = expiry.at(table, layout, now)?;
            // So a row is rewritten about eight times in its life, however often upkeep runs.
            let then = now.saturating_sub((expiry.millis / 8).max(Millis::MINUTE));
            overdue = expiry.at(table, layout, then)?.filter(|_| expires_rows).map(|filter| (then, filter));
        }
        let (policy, dropped) = (Policy::new(layout, urgency, now)?, Dropped::new(table, &layout.schema));
        let idle = layout.schema.options.duration("clustering.history-partition.idle-to-full-sort")?;
        let idle_since = idle.filter(|_| policy.is_clustered && expires_rows).map(|millis| now.saturating_sub(millis));
        Ok(Self { table, layout, urgency, now, rewrites: false, policy, dropped, expired, overdue, idle_since })
    }

    /// `files` are all of one bucket.
    pub fn pick(&mut self, files: &[Entry], deletions: &Deletions) -> Result<Option<Pick>> {
        let mut due = BTreeSet::new();
        let mut is_overdue =
            self.idle_since.is_some() && files.iter().all(|it| it.file.creation_time < self.idle_since);
        let on_top = files.iter().filter(|entry| entry.file.level >= self.policy.top_level);
        let last_full = on_top.filter_map(|entry| entry.file.creation_time).max();
        for entry in files {
            let has_any = |rows: &Filter| rows.of_file(entry).map(|matches| matches != Matches::None);
            let is_due = self.urgency == Urgency::Full
                && (self.rewrites || self.dropped.are_in(&entry.file)? || self.is_clustered_otherwise(entry)?);
            if is_due || self.expired.as_deref().map_or(Ok(false), has_any)? {
                due.insert(entry.file.name.clone());
            }
            if let Some((then, rows)) = &self.overdue {
                is_overdue |= (last_full < Some(*then) || rows.of_file(entry)? == Matches::All) && has_any(rows)?;
            }
        }
        if self.layout.evolves() {
            self.policy.pick_spans(self.table, self.layout, &Span::all(self.layout, files.to_vec())?, &due)
        } else if is_overdue {
            Ok(Policy::new(self.layout, Urgency::Full, self.now)?.pick(files, deletions, due))
        } else {
            Ok(self.policy.pick(files, deletions, due))
        }
    }

    fn is_clustered_otherwise(&self, entry: &Entry) -> Result<bool> {
        let columns = |schema: &Schema| schema.options.clustering_columns().map(|(_, names)| names);
        Ok(self.policy.is_clustered
            && columns(&*self.table.schema_at(entry.file.schema_id)?) != columns(&self.layout.schema))
    }
}

impl Compaction<'_> {
    /// It reads only metadata.
    pub fn due(table: &Table, layout: &Layout, head: &Head) -> Result<Due> {
        let (rules, live) = (EngineOptions::new(&layout.schema)?, LiveWriters::at(table, layout, head)?);
        let (mut picker, mut due) = (Picker::new(table, layout, Urgency::AfterWrite, true)?, Due::default());
        let add = |due: &mut Due, entry: &Entry| {
            (due.files, due.bytes) = (due.files + 1, due.bytes.saturating_add(entry.file.size));
            due.hidden_files += u64::from(entry.is_hidden(&rules));
        };
        for ((partition, _), bucket) in buckets_at(table, layout, head, &Scope::Table)? {
            let Some(pick) = picker.pick(&bucket.files, &Deletions::new(layout, &bucket.index)?)? else { continue };
            match live.check_compaction(&partition) {
                Err(error) if !is_refusal(&error) => return Err(error),
                Ok(()) if !live.compact_every_partition() => {
                    pick.groups.iter().flatten().for_each(|it| add(&mut due, it))
                }
                _ => due.is_left_to_others = true,
            }
        }
        if layout.total_buckets() == POSTPONED {
            let files = table.live_files(layout, head, &Scope::Table)?;
            files.iter().filter(|entry| entry.bucket == POSTPONED).for_each(|entry| add(&mut due, entry));
        }
        Ok(due)
    }
}
