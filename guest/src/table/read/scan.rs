//! The rows that a batch reader sees in some files.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use arrow_array::ArrayRef;

use super::chain::{Chain, Merge, repeats_keys, sort_merge_of_runs, sorted_runs};
use super::file::Projection;
use super::filter::{Filter, only};
use super::pieces::Piece;
use super::spans::TableRows;
use super::spill::{sort_merge_within, total_bytes};
use crate::base::env::Storage;
use crate::base::error::Result;
use crate::format::manifest::Entry;
use crate::format::paths::partition_values;
use crate::model::schema::{Layout, POSTPONED};
use crate::model::types::TypeKind;
use crate::rows::sort_merge::{Merger, Window, whole};
use crate::table::{Deletions, Table};

/// For the batches of all files that are merged.
const MERGE_BYTES: u64 = 16 << 20;
/// For the sorted runs that are open at once.
const OPEN_BYTES: u64 = 64 << 20;
/// So many are opened whatever their size. Compaction keeps a bucket below it.
const FEW_RUNS: usize = 8;

pub struct Scan {
    pub(super) projection: Rc<Projection>,
    /// The wanted columns among those read.
    places: Vec<usize>,
    /// The places in the table of those columns and of the filter's others, and how many of them are wanted.
    filtered: (Vec<usize>, usize),
    /// Files that are read together: a bucket's, or all of an append table's.
    pub(super) groups: VecDeque<Vec<Entry>>,
    current: Option<Group>,
    /// How many stored rows have been read.
    pub(super) rows_read: u64,
    /// Without it, all of a bucket's sorted runs are open at once.
    pub scratch: Option<Storage>,
}

enum Group {
    Plain(Box<TableRows>),
    /// A key table's only sorted run, whose rows mostly need no merge.
    Alone(Box<Chain>),
    Merged(Merge),
}

impl Scan {
    pub fn new(
        table: &Table,
        layout: &Layout,
        columns: &[usize],
        files: Vec<Entry>,
        deletions: Deletions,
    ) -> Result<Self> {
        Self::of(table, layout, columns, (Piece { files, slice: None }, deletions), None)
    }

    /// Only the rows that match. The files are those of the filter's plan, or some whole buckets of them.
    pub fn filtered(filter: &Rc<Filter>, columns: &[usize], files: Vec<Entry>, deletions: Deletions) -> Result<Self> {
        let piece = Piece { files, slice: None };
        Self::of(&filter.table, &filter.layout, columns, (piece, deletions), Some(filter.clone()))
    }

    pub(super) fn of(
        table: &Table,
        layout: &Layout,
        columns: &[usize],
        (Piece { files, slice }, deletions): (Piece, Deletions),
        filter: Option<Rc<Filter>>,
    ) -> Result<Self> {
        let with_filter = filter.as_ref().map(|filter| filter.with_its_columns(columns));
        let filtered = (with_filter.unwrap_or_else(|| columns.to_vec()), columns.len());
        let columns = &filtered.0[..];
        let (read, places) = if Merger::new(layout)?.folds() {
            (layout.fields().to_vec(), columns.to_vec())
        } else {
            (columns.iter().map(|&place| layout.fields()[place].clone()).collect(), (0..columns.len()).collect())
        };
        let mut projection = Projection::new(table, layout, &read, deletions)?;
        // An engine that folds reads every column, but one that is neither given out nor decides may be shifted.
        if layout.orc_zone.is_none() && !depends_on_instants(&projection, columns) {
            projection.layout.orc_zone = Some("UTC".into());
        }
        if let Some(filter) = filter.as_ref().filter(|_| layout.has_key()) {
            projection.alone = Some(filter.files_alone(&files)?);
        }
        (projection.filter, projection.slice) = (filter, slice);
        let projection = projection.into();
        let groups = groups(layout, files)?;
        Ok(Self { projection, places, filtered, groups, current: None, rows_read: 0, scratch: None })
    }

    /// There may be no row in them.
    pub fn next_columns(&mut self) -> Result<Option<Vec<ArrayRef>>> {
        let merger = &self.projection.merger;
        loop {
            let columns = match &mut self.current {
                Some(Group::Plain(chain)) => {
                    chain.next_columns()?.inspect(|columns| self.rows_read += columns[0].len() as u64)
                }
                Some(Group::Alone(chain)) => match chain.next_columns()? {
                    Some(columns) => {
                        let columns = self.projection.within_slice(columns)?;
                        self.rows_read += columns[0].len() as u64;
                        Some(if self.projection.keys_rise(&columns) {
                            self.projection.live(columns)?
                        } else {
                            merged(merger, &whole(&[self.projection.batch(columns, 0)?]))?
                        })
                    }
                    None => None,
                },
                Some(Group::Merged(merge)) => merge.step(usize::MAX, |window| {
                    self.rows_read += window.iter().map(|(_, rows)| rows.len() as u64).sum::<u64>();
                    merged(merger, window)
                })?,
                None => None,
            };
            if let Some(columns) = columns {
                let mut columns: Vec<_> = self.places.iter().map(|&place| columns[place].clone()).collect();
                if let Some(filter) = self.projection.filter.as_ref() {
                    columns = only(&columns, filter.matches(&columns, &self.filtered.0)?)?;
                    columns.truncate(self.filtered.1);
                }
                return Ok(Some(columns));
            }
            self.current = None;
            let Some(files) = self.groups.pop_front() else { return Ok(None) };
            self.current = Some(self.open(files)?);
        }
    }

    fn open(&self, files: Vec<Entry>) -> Result<Group> {
        let Self { projection, scratch, .. } = self;
        if !projection.layout.has_key() {
            return Ok(Group::Plain(TableRows::new(projection, files)?.into()));
        }
        let mut runs = sorted_runs(&projection.layout, files.clone())?;
        if runs.len() == 1 && !files.iter().any(repeats_keys) {
            return Ok(Group::Alone(Chain::new(projection, runs.remove(0)).into()));
        }
        let scratch = scratch.as_ref().filter(|_| runs.len() > FEW_RUNS);
        let within = sort_merge_within(projection, &files, (MERGE_BYTES, OPEN_BYTES), scratch)?;
        within.map_or_else(|| sort_merge_of_runs(projection, runs, MERGE_BYTES), Ok).map(Group::Merged)
    }
}

fn merged(merger: &Merger, window: &Window) -> Result<Vec<ArrayRef>> {
    let reduced = merger.reduce(window, &merger.group(window), &|_| false)?;
    let live = reduced.winners.iter().flatten().copied().filter(|&row| reduced.is_live(row));
    Ok(reduced.take(&live.collect::<Vec<_>>())?.values)
}

/// Whether a bucket among these files has sorted runs that are merged through scratch space.
pub(super) fn is_crowded(layout: &Layout, files: &[Entry]) -> Result<bool> {
    if !layout.has_key() || files.len() <= FEW_RUNS {
        return Ok(false);
    }
    groups(layout, files.to_vec())?.into_iter().try_fold(false, |found, files| {
        let runs = sorted_runs(layout, files)?;
        Ok(found || runs.len() > FEW_RUNS && total_bytes(&runs) > OPEN_BYTES)
    })
}

fn depends_on_instants(Projection { layout, merger, .. }: &Projection, columns: &[usize]) -> bool {
    let is_instant = |kind: &TypeKind| matches!(kind, TypeKind::Timestamp { instant: true, .. });
    let orders_group =
        |name: &str| layout.schema.options.0.keys().any(|key| key.ends_with(".sequence-group") && key.contains(name));
    layout.fields().iter().enumerate().any(|(place, field)| {
        let is_used = [columns, &layout.key, &merger.rules.sequence_fields].iter().any(|used| used.contains(&place));
        field.data_type.kind.find(&is_instant).is_some() && (is_used || orders_group(&field.name))
    })
}

fn groups(layout: &Layout, files: Vec<Entry>) -> Result<VecDeque<Vec<Entry>>> {
    let mut buckets = BTreeMap::<_, Vec<Entry>>::new();
    // As in Java's `AbstractBatchTableScan`, postponed rows wait for their compaction.
    for entry in files.into_iter().filter(|entry| entry.bucket != POSTPONED) {
        buckets.entry((partition_values(layout, &entry.partition)?, entry.bucket_id())).or_default().push(entry);
    }
    if layout.has_key() {
        return Ok(buckets.into_values().collect());
    }
    // Without buckets the numbers mean nothing, and the manifests' order is the best there is.
    if layout.buckets.is_some() {
        buckets.values_mut().for_each(|files| files.sort_by_key(|entry| entry.file.min_sequence));
    }
    Ok([buckets.into_values().flatten().collect()].into())
}
