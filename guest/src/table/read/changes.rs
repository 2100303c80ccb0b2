//! The records that a streaming reader sees in a range of snapshots, and consumers' places in that stream.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, Int64Array, StringArray};
use arrow_buffer::BooleanBuffer;
use lakelet_contract::ReadReport;

use super::chain::Chain;
use super::difference::{Difference, Side, changed_files};
use super::file::Projection;
use super::filter::{Filter, Matches, only};
use super::scan::Scan;
use super::tally::{count_chosen, count_skipped};
use super::visible_files;
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::manifest::Entry;
use crate::format::snapshot::Snapshot;
use crate::model::schema::{Layout, Producer};
use crate::model::types::{Field, MAX_LENGTH, TypeKind};
use crate::rows::sort_merge::{DELETE, INSERT, retracts};
use crate::table::transaction::note::Note;
use crate::table::{Deletions, Head, Scope, Table};

pub struct Changes {
    projection: Rc<Projection>,
    columns: Vec<usize>,
    /// How many of the columns are given out. Only the filter needs the others.
    wanted: usize,
    filter: Option<Rc<Filter>>,
    /// Whether the filter reads values that a stored delete may lack, and so cannot judge one.
    keeps_deletes: bool,
    scope: Scope,
    unread: RangeInclusive<u64>,
    /// Whether the range begins wherever the table's history does.
    is_from_earliest: bool,
    snapshot: u64,
    /// The snapshot whose expiry would take files of the parts.
    needed: u64,
    parts: VecDeque<Part>,
    /// Without the rows that were given out.
    pub report: ReadReport,
}

enum Part {
    /// Rows with the kinds that they are stored with.
    Stored(Box<Chain>),
    Merged(Scan, i8),
    Differing(Box<Difference>, i8),
}

pub fn added_fields() -> [Field; 2] {
    [
        Field::new(-1, "_snapshot", TypeKind::BigInt.not_null()),
        Field::new(-2, "_kind", TypeKind::VarChar(MAX_LENGTH).not_null()),
    ]
}

impl Changes {
    pub fn new(
        table: &Table,
        layout: &Layout,
        head: &Head,
        columns: Vec<usize>,
        (scope, filter): (Scope, Option<Rc<Filter>>),
        (from, to): (Option<u64>, Option<u64>),
    ) -> Result<Self> {
        let (to, is_from_earliest) = (to.unwrap_or(head.id()), from.is_none());
        let from = match from {
            Some(0) => {
                return Err(Error::invalid("`from` must be a snapshot, and those count from 1").for_setting("from"));
            }
            Some(from) => from,
            None => table.earliest_snapshot_id()?.unwrap_or(1),
        };
        if to > head.id() {
            table.chosen(Some(to))?;
        }
        if from > to.saturating_add(1) {
            return Err(Error::invalid(format!("`from` is {from}, which is past the end of the range, {to}"))
                .for_setting("from"));
        }
        let wanted = columns.len();
        let columns = filter.as_ref().map_or(columns.clone(), |filter| filter.with_its_columns(&columns));
        let fields: Vec<_> = columns.iter().map(|&place| layout.fields()[place].clone()).collect();
        if let Some(field) =
            fields[..wanted].iter().find(|field| added_fields().iter().any(|added| added.name == field.name))
        {
            return Err(Error::invalid("changes have a column of this name already; choose other columns")
                .in_column(&field.name));
        }
        let mut projection = Projection::new(table, layout, &fields, Deletions::default())?;
        projection.filter = filter.clone();
        let is_value = |place: &usize| !layout.key.contains(place) && !layout.partition.contains(place);
        let keeps_deletes = layout.has_key()
            && projection.merger.rules.producer == Producer::None
            && filter.as_ref().is_some_and(|filter| filter.condition.columns().iter().any(is_value));
        projection.alone = keeps_deletes.then(Default::default);
        Ok(Self {
            projection: projection.into(),
            columns,
            wanted,
            filter,
            keeps_deletes,
            scope,
            unread: from..=to,
            is_from_earliest,
            snapshot: 0,
            needed: 0,
            parts: VecDeque::new(),
            report: ReadReport::default(),
        })
    }

    pub fn next_columns(&mut self) -> Result<Option<Vec<ArrayRef>>> {
        self.advance().map_err(|error| {
            let table = &self.projection.table;
            let is_kept = table.storage.read_one(&changelog_path(self.needed)).is_ok_and(|found| found.is_some());
            if is_kept { error } else { table.unless_overtaken(self.needed, None, error) }
        })
    }

    fn advance(&mut self) -> Result<Option<Vec<ArrayRef>>> {
        loop {
            let (columns, kind) = match self.parts.front_mut() {
                Some(Part::Stored(chain)) => {
                    (chain.next_columns()?, (!self.projection.layout.has_key()).then_some(INSERT))
                }
                Some(Part::Merged(scan, kind)) => (scan.next_columns()?, Some(*kind)),
                Some(Part::Differing(rows, kind)) => (rows.next_columns()?, Some(*kind)),
                _ => {
                    let Some(id) = self.unread.next() else { return Ok(None) };
                    self.projection.table.platform().check_cancelled()?;
                    (self.snapshot, self.needed) = (id, id);
                    let mut report = ReadReport { snapshot: Some(id), ..self.report.clone() };
                    self.parts = self.parts_of(id, &mut report)?.into();
                    self.report = report;
                    self.is_from_earliest = false;
                    // The rows that an overwrite removed are those of the snapshot before it.
                    if matches!(self.parts.front(), Some(Part::Merged(_, DELETE) | Part::Differing(..))) {
                        self.needed = id - 1;
                    }
                    continue;
                }
            };
            let Some(mut columns) = columns else {
                self.parts.pop_front();
                continue;
            };
            self.report.rows_read += columns[0].len() as u64;
            if let Some(filter) = self.filter.as_ref() {
                let mut kept = filter.matches(&columns, &self.columns)?;
                if self.keeps_deletes && kind.is_none() {
                    let kinds = columns[columns.len() - 1].as_primitive::<Int8Type>();
                    kept |= &BooleanBuffer::collect_bool(kinds.len(), |row| retracts(kinds.value(row)));
                }
                columns = only(&columns, kept)?;
            }
            let rows = columns[0].len();
            let kinds = kind.map_or_else(
                || columns[columns.len() - 1].as_primitive::<Int8Type>().values().to_vec(),
                |kind| vec![kind; rows],
            );
            let kinds = StringArray::from_iter_values(
                kinds.into_iter().map(|kind| ["+I", "-U", "+U", "-D"][kind as usize % 4]),
            );
            columns.truncate(self.wanted);
            columns.extend([Arc::new(Int64Array::from_value(self.snapshot as i64, rows)) as ArrayRef, Arc::new(kinds)]);
            return Ok(Some(columns));
        }
    }

    fn parts_of(&self, id: u64, report: &mut ReadReport) -> Result<Vec<Part>> {
        let Projection { table, layout, merger, .. } = &*self.projection;
        let snapshot = self.snapshot_or_changelog(id)?;
        let mut stored = |list: &String| {
            let added = self.entries(list)?.into_iter().filter(|entry| !entry.deletes);
            if layout.evolves() {
                // A file over older rows only changes some of their columns.
                let parent = if id > 1 { table.snapshots(id - 1..=id - 1)?.pop().flatten() } else { None };
                let first_new = match parent {
                    Some(parent) => parent.next_row_id,
                    None => {
                        let older = self.entries(&snapshot.base_manifest_list)?;
                        older.iter().filter_map(|entry| Some(entry.file.row_ids()?.end)).max()
                    }
                };
                let new: Vec<_> = added.filter(|entry| entry.file.first_row_id >= first_new).collect();
                count_chosen(report, &new);
                return Ok(vec![Part::Merged(
                    Scan::new(table, layout, &self.columns, new, Deletions::default())?,
                    INSERT,
                )]);
            }
            let mut files = Vec::new();
            for entry in added {
                let by_keys = self.keeps_deletes && entry.file.deleted_rows != Some(0);
                let judge = |filter: &Rc<Filter>| if by_keys { filter.of_keys(&entry) } else { filter.of_file(&entry) };
                match self.filter.as_ref().map(judge).transpose()? {
                    Some(Matches::None) => count_skipped(&mut report.skipped, &entry),
                    _ => files.push(entry),
                }
            }
            count_chosen(report, &files);
            Ok(vec![Part::Stored(Chain::new(&self.projection, files).into())])
        };
        let option = if layout.has_key() { "streaming-read-overwrite" } else { "streaming-read-append-overwrite" };
        let shows_overwrites = layout.schema.options.flag(option, false)?;
        let may_change_rows = snapshot.commit_kind == "OVERWRITE" || layout.evolves();
        let is_statement = may_change_rows && Note::of(&snapshot)?.is_some_and(|note| note.changes_rows);
        if is_statement {
            match table.snapshots(id - 1..=id - 1)?.pop().flatten() {
                // It has dropped whole partitions, as any overwrite does.
                Some(_) if layout.has_key() => {}
                Some(parent) => {
                    return self.differences(&[Head(Some(parent)), Head(Some(snapshot))]);
                }
                // Only under data evolution can the new rows be told from copies without it.
                None if id == 1 || layout.evolves() && shows_overwrites => {}
                None if self.is_from_earliest => return Ok(Vec::new()),
                None => {
                    let message =
                        format!("snapshot {} has expired, and with it the rows that the next changed", id - 1);
                    return Err(Error::new(ErrorKind::NotFound, message));
                }
            }
        }
        match (snapshot.commit_kind.as_str(), merger.rules.producer) {
            ("OVERWRITE", _) if shows_overwrites || is_statement => {
                if !layout.has_key() {
                    return stored(&snapshot.delta_manifest_list);
                }
                let (removed, added): (Vec<_>, Vec<_>) =
                    self.entries(&snapshot.delta_manifest_list)?.into_iter().partition(|entry| entry.deletes);
                let before = if id > 1 { table.chosen(Some(id - 1))? } else { Head(None) };
                let (removed, deletions) = visible_files(table, layout, &before, removed)?;
                count_chosen(report, &removed);
                count_chosen(report, &added);
                let scan = |files, deletions| Scan::new(table, layout, &self.columns, files, deletions);
                Ok(vec![
                    Part::Merged(scan(removed, deletions)?, DELETE),
                    Part::Merged(scan(added, Deletions::default())?, INSERT),
                ])
            }
            ("APPEND", Producer::None) => stored(&snapshot.delta_manifest_list),
            (_, Producer::None) => Ok(Vec::new()),
            _ => snapshot.changelog_manifest_list.as_ref().map_or(Ok(Vec::new()), stored),
        }
    }

    /// What a statement did to an append table: the rows that are gone, and then the new ones.
    fn differences(&self, [before, after]: &[Head; 2]) -> Result<Vec<Part>> {
        let Projection { table, layout, .. } = &*self.projection;
        let side = |head: &Head| {
            let mut files = Vec::new();
            for entry in table.live_files(layout, head, &self.scope)? {
                let verdict = self.filter.as_ref().map(|it| it.of_partition(&entry.partition)).transpose()?;
                files.extend((verdict != Some(Matches::None)).then_some(entry));
            }
            visible_files(table, layout, head, files).map(|(files, deletions)| Side { files, deletions })
        };
        let (before, after) = (side(before)?, side(after)?);
        let groups = changed_files(table, layout, [&before, &after])?;
        let projection = |side: Side| Projection::new(table, layout, layout.fields(), side.deletions).map(Rc::new);
        let (projections, mut parts) = ([projection(before)?, projection(after)?], Vec::new());
        for (sides, kind) in [([0, 1], DELETE), ([1, 0], INSERT)] {
            for files in groups.iter().filter(|files| !files[sides[0]].is_empty()) {
                let (projections, files) = (sides.map(|it| projections[it].clone()), sides.map(|it| files[it].clone()));
                parts.push(Part::Differing(Difference::new(projections, files, &self.columns).into(), kind));
            }
        }
        Ok(parts)
    }

    /// Java's `ExpireSnapshotsImpl` can keep a changelog for longer than its snapshot.
    fn snapshot_or_changelog(&self, id: u64) -> Result<Snapshot> {
        let table = &self.projection.table;
        if let Some(snapshot) = table.snapshots(id..=id)?.pop().flatten() {
            return Ok(snapshot);
        }
        let path = changelog_path(id);
        let expired = || Error::new(ErrorKind::NotFound, format!("snapshot {id} has expired, and its changes with it"));
        Snapshot::parse(&path, &table.storage.read_one(&path)?.ok_or_else(expired)?)
    }

    fn entries(&self, list: &String) -> Result<Vec<Entry>> {
        let Projection { table, layout, .. } = &*self.projection;
        let mut found = Vec::new();
        table.visit_entries(&table.read_lists(std::slice::from_ref(list))?.concat(), |_, entries| {
            for entry in entries {
                found.extend(self.scope.holds(layout, &entry.partition, entry.bucket)?.then(|| entry.clone()));
            }
            Ok(())
        })?;
        Ok(found)
    }
}

fn changelog_path(id: u64) -> String {
    format!("changelog/changelog-{id}")
}
