//! The rows of a snapshot, and the changes of several.

mod cast;
mod chain;
mod changes;
mod columns;
mod difference;
mod evolve;
mod file;
mod filter;
mod needs;
mod output;
mod overlap;
mod pieces;
mod pooled;
mod row_expiry;
mod scan;
mod spans;
mod spill;
mod tally;
mod untyped;
mod widening;

#[cfg(test)]
mod tests;

use std::mem::take;
use std::rc::Rc;

use arrow_array::ArrayRef;
use lakelet_contract::{ChangesSettings, ReadReport, ScanSettings, Selection, Settings};

pub use chain::{Chain, by_keys, sort_merge_of, sort_merge_of_runs, sorted_runs};
pub use columns::visit_columns;
pub use difference::copy_mark;
pub use file::{BATCH_BYTES, FileRows, Opened, Projection};
pub use filter::{Filter, Matches, Plan};
pub use needs::unmet_need;
pub use overlap::overlapping;
pub use pooled::work;
pub use row_expiry::RowExpiry;
pub use scan::Scan;
pub use spans::{TableRows, newest_blobs};
pub use spill::{open_bytes, sort_merge_within};
pub use untyped::{keep_stored_text, needs_rewrite, untyped_paths};
pub use widening::{check_values, check_values_in};

use self::changes::Changes;
use self::output::{Output, bytes_of};
use self::pooled::{Counts, Pooled, Query, Step};
use crate::base::env::{Pool, Storage};
use crate::base::error::{Error, Result};
use crate::format::data::known_zone;
use crate::format::manifest::Entry;
use crate::model::schema::{EngineOptions, Layout};
use crate::model::types::Field;
use crate::rows::convert::{respelled, write_ipc};
use crate::rows::expression::Statement;
use crate::table::definition::check_readable;
use crate::table::{Deletions, Head, Point, Scope, Table};

/// About how much one call of `next` gives.
const CHUNK_BYTES: usize = 2 << 20;

pub struct Reader {
    output: Output,
    rows_left: u64,
    table: Table,
    source: Source,
    failure: Option<Error>,
    /// Without what the source counts as it goes.
    report: ReadReport,
    /// Present as long as a pool could take the scan over.
    query: Option<Query>,
    /// With it, the source is the piece that is read here.
    pooled: Option<Pooled>,
    source_bytes: u64,
}

enum Source {
    /// With its snapshot's id, and the tag that chose it.
    Scan(Scan, u64, Option<String>),
    Changes(Changes),
}

/// A snapshot, with the schema that its rows are shown in.
#[derive(Clone)]
pub struct View {
    pub head: Head,
    pub layout: Layout,
}

impl View {
    /// An older snapshot keeps its own schema, as in Java's
    /// `AbstractFileStoreTable`.
    pub fn chosen(table: &Table, point: &Point) -> Result<Self> {
        let head = table.at(point)?;
        let schema_id = head
            .0
            .as_ref()
            .filter(|_| *point != Point::Newest)
            .map_or(table.schema().id, |snapshot| snapshot.schema_id);
        Ok(Self { head, layout: table.layout_at(schema_id)? })
    }
}

impl Reader {
    pub fn new(table: &Table, settings: Settings) -> Result<Self> {
        let ScanSettings { point, selection } = settings.parse()?;
        check_readable(&table.schema())?;
        let point = Point::from_settings(point)?;
        Self::of_view(table, (View::chosen(table, &point)?, &point), selection, table.platform().now())
    }

    /// The same arguments give the same rows. `point` chose the view.
    pub fn of_view(table: &Table, (view, point): (View, &Point), selection: Selection, now: i64) -> Result<Self> {
        let View { head, layout } = view;
        let (scope, layout, columns) = select(layout, &selection)?;
        let statement = Statement::new(selection.filter.parameters.clone(), now);
        let filter = Filter::from_text(table, &layout, &statement, selection.filter.r#where.as_deref())?;
        let mut report = ReadReport { snapshot: head.0.as_ref().map(|snapshot| snapshot.id), ..Default::default() };
        let mut plan = || {
            if let Some(filter) = filter.as_ref() {
                let Plan { files, deletions, skipped } = filter.plan(&head, &scope)?;
                report.skipped = skipped;
                tally::count_chosen(&mut report, &files);
                return Scan::filtered(filter, &columns, files, deletions);
            }
            let (files, deletions) = visible_files(table, &layout, &head, table.live_files(&layout, &head, &scope)?)?;
            tally::count_chosen(&mut report, &files);
            Scan::new(table, &layout, &columns, files, deletions)
        };
        let scan = plan().map_err(|error| table.unless_overtaken(head.id(), point.tag(), error))?;
        let fields = columns.iter().map(|&place| layout.fields()[place].clone()).collect();
        let source = Source::Scan(scan, head.id(), point.tag().map(str::to_owned));
        // Under data evolution, several files hold one row.
        let may_pool = selection.limit.is_none() && !layout.evolves();
        let query = may_pool.then(|| Query {
            branch: table.branch().to_owned(),
            schema_id: layout.schema.id,
            orc_zone: layout.orc_zone.clone(),
            columns,
            statement,
            condition: selection.filter.r#where.clone(),
            format: selection.format.unwrap_or_default() as usize,
        });
        Ok(Self { report, query, ..Self::of(table, fields, source, &selection) })
    }

    pub fn changes(table: &Table, settings: Settings) -> Result<Self> {
        let ChangesSettings { from, to, selection } = settings.parse()?;
        let head = table.head()?;
        let layout = table.layout_at(table.schema().id)?;
        let (scope, layout, columns) = select(layout, &selection)?;
        let fields =
            columns.iter().map(|&place| layout.fields()[place].clone()).chain(changes::added_fields()).collect();
        let filter = Filter::from_settings(table, &layout, selection.filter.clone())?;
        let changes = Changes::new(table, &layout, &head, columns, (scope, filter), (from, to))?;
        Ok(Self::of(table, fields, Source::Changes(changes), &selection))
    }

    fn of(table: &Table, fields: Vec<Field>, source: Source, selection: &Selection) -> Self {
        Self {
            output: Output { fields, format: selection.format.unwrap_or_default() },
            rows_left: selection.limit.unwrap_or(u64::MAX),
            table: table.clone(),
            source,
            failure: None,
            report: ReadReport::default(),
            query: None,
            pooled: None,
            source_bytes: 0,
        }
    }

    /// It has no effect on changes, on a scan with a limit, or once rows have been read.
    pub fn use_pool(&mut self, pool: Rc<dyn Pool>) {
        if let (Some(query), Source::Scan(scan, ..)) = (self.query.take(), &mut self.source) {
            self.pooled = Pooled::new(pool, query, scan).ok();
        }
    }

    /// Lets a scan merge many sorted runs in bounded memory.
    pub fn use_scratch(&mut self, scratch: Storage) {
        if let Source::Scan(scan, ..) = &mut self.source {
            scan.scratch = Some(scratch);
        }
    }

    pub fn report(&self) -> ReadReport {
        match &self.source {
            Source::Scan(scan, ..) => {
                ReadReport { rows_read: self.report.rows_read + scan.rows_read, ..self.report.clone() }
            }
            Source::Changes(changes) => ReadReport { rows: self.report.rows, ..changes.report.clone() },
        }
    }

    pub fn arrow_schema(&self) -> Result<Vec<u8>> {
        write_ipc(&self.output.schema(), &[])
    }

    pub fn next_chunk(&mut self) -> Result<Option<Vec<u8>>> {
        // Going on after a failure would skip rows in silence.
        self.failure.clone().map_or(Ok(()), Err)?;
        self.query = None;
        self.read_chunk().inspect_err(|error| self.failure = Some(error.clone()))
    }

    fn read_chunk(&mut self) -> Result<Option<Vec<u8>>> {
        loop {
            let (mut batches, mut bytes) = (Vec::new(), 0);
            while bytes < CHUNK_BYTES
                && let Some(columns) = self.next_columns()?
            {
                bytes += bytes_of(&columns);
                batches.push(columns);
            }
            self.source_bytes += bytes as u64;
            if !batches.is_empty() {
                return self.output.encode(batches).map(Some);
            }
            let pooled = self.pooled.as_mut();
            let (Some(pooled), Source::Scan(scan, id, tag)) = (pooled, &mut self.source) else { return Ok(None) };
            let (rows_read, bytes) = (take(&mut scan.rows_read), take(&mut self.source_bytes));
            self.report.rows_read += rows_read;
            pooled.learn(Counts { rows_read, bytes, ..Counts::default() });
            match pooled.next().map_err(|error| self.table.unless_overtaken(*id, tag.as_deref(), error))? {
                Step::Read(mut piece) => {
                    piece.scratch = scan.scratch.take();
                    *scan = piece;
                }
                Step::Chunk(chunk, counts) => {
                    self.report.rows_read += counts.rows_read;
                    self.report.rows += counts.rows;
                    if counts.rows > 0 {
                        return Ok(Some(chunk));
                    }
                }
                // That ends the pool's threads.
                Step::End => self.pooled = None,
            }
        }
    }

    /// At least one row.
    fn next_columns(&mut self) -> Result<Option<Vec<ArrayRef>>> {
        while self.rows_left > 0 {
            self.table.platform().check_cancelled()?;
            let columns = match &mut self.source {
                Source::Scan(scan, id, tag) => {
                    scan.next_columns().map_err(|error| self.table.unless_overtaken(*id, tag.as_deref(), error))?
                }
                Source::Changes(changes) => changes.next_columns()?,
            };
            let Some(columns) = columns else { break };
            let rows = (columns[0].len() as u64).min(self.rows_left);
            if rows > 0 {
                self.rows_left -= rows;
                self.report.rows += rows;
                return Ok(Some(columns.iter().map(|column| column.slice(0, rows as usize)).collect()));
            }
        }
        Ok(None)
    }
}

/// The columns may include the lineage of tracked rows.
fn select(mut layout: Layout, selection: &Selection) -> Result<(Scope, Layout, Vec<usize>)> {
    check_readable(&layout.schema)?;
    layout.orc_zone = selection.orc_time_zone.as_deref().map(known_zone).transpose()?;
    let own = layout.fields().len();
    let layout = if layout.tracks_rows() { layout.with_lineage() } else { layout };
    let columns = match selection.columns.clone() {
        None => (0..own).collect(),
        Some(names) if names.is_empty() => {
            return Err(Error::invalid("`columns` names no column").for_setting("columns"));
        }
        Some(names) => {
            let names = respelled(names, layout.fields().iter().map(|field| field.name.as_str()));
            layout.schema.positions(&names, "`columns`").map_err(|error| error.for_setting("columns"))?
        }
    };
    Ok((Scope::from_settings(&layout, selection.partition.clone())?, layout, columns))
}

/// Those of a snapshot's files that batch readers see, and what masks their rows.
fn visible_files(
    table: &Table,
    layout: &Layout,
    head: &Head,
    mut files: Vec<Entry>,
) -> Result<(Vec<Entry>, Deletions)> {
    let rules = EngineOptions::new(&layout.schema)?;
    files.retain(|entry| !rules.hides_level_zero || entry.file.level > 0);
    let index = if rules.deletion_vectors { table.index_files(head)? } else { Vec::new() };
    Ok((files, Deletions::new(layout, &index)?))
}
