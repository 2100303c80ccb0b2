//! Rows out, in one of five formats. The component spells the values.

mod binary;
mod csv;
mod cut;
mod output;
mod table;
mod totals;

use std::cell::RefCell;
use std::io::{self, IsTerminal};
use std::rc::Rc;

use arrow_array::cast::AsArray;
use arrow_array::{RecordBatch, StringArray};
use lakelet::contract::{self, ChangesSettings, Format, ReadReport, ScanSettings, Selection, split_list};
use lakelet::{ErrorKind, Reader, Report, Settings, Table};

pub use self::output::Output;
use self::output::unwritable;
use crate::args::history::Point;
use crate::args::{Printing, ScanFormat};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::interrupt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Snapshot,
    Changes,
}

/// What to read.
#[derive(Clone)]
pub struct Query {
    pub table: Table,
    subject: Subject,
    selection: Selection,
    point: contract::Point,
    from: Option<u64>,
    to: Option<u64>,
    /// With `--report`, what has been printed of this query and its clones.
    totals: Option<Rc<RefCell<ReadReport>>>,
}

impl Query {
    pub fn open(location: &str, subject: Subject, flags: &Printing, context: &Context) -> Result<Self> {
        if matches!(format(flags, context), ScanFormat::Arrow | ScanFormat::Parquet) && io::stdout().is_terminal() {
            return Err(Failure::usage("this format is binary, and the output is a terminal")
                .hint("redirect it, as in `> rows.parquet`, or use --format table"));
        }
        let table = context.open(location)?;
        // A bar would garble rows that reach the terminal, whether directly or through a pipe.
        if !std::fs::metadata("/dev/stdout").is_ok_and(|output| output.is_file()) {
            context.progress.clear();
        }
        // A signal must not end the process between two rows.
        if cut::needs_mark(format(flags, context)) {
            interrupt::defer();
        }
        context.progress.activity("scanning");
        let (columns, partition) = (flags.columns.as_deref().map(split_list), flags.partitions.settings());
        let (filter, orc_time_zone) = (flags.filter.settings(), flags.orc_time_zone.clone());
        let selection = Selection { columns, partition, filter, orc_time_zone, ..Default::default() };
        let totals = flags.report.then(Rc::default);
        Ok(Self { table, subject, selection, point: Default::default(), from: None, to: None, totals })
    }

    pub fn at(self, point: &Point) -> Self {
        Self { point: point.settings(), ..self }
    }

    pub fn range(self, from: Option<u64>, to: Option<u64>) -> Self {
        Self { from, to, ..self }
    }

    pub fn limit(self, limit: Option<u64>) -> Self {
        Self { selection: Selection { limit, ..self.selection }, ..self }
    }

    /// With every value as a string.
    fn spelled(self) -> Self {
        Self { selection: Selection { format: Some(Format::Text), ..self.selection }, ..self }
    }

    fn settings(&self) -> Settings {
        let selection = self.selection.clone();
        match self.subject {
            Subject::Snapshot => ScanSettings { point: self.point.clone(), selection }.into(),
            Subject::Changes => ChangesSettings { from: self.from, to: self.to, selection }.into(),
        }
    }

    pub fn reader(&self) -> lakelet::Result<Reader> {
        match self.subject {
            Subject::Snapshot => self.table.scan(&self.settings()),
            Subject::Changes => self.table.changes(&self.settings()),
        }
    }

    fn count(&self, report: impl FnOnce() -> lakelet::Result<Report<ReadReport>>) -> Result<()> {
        if let Some(totals) = &self.totals {
            totals::add(&mut totals.borrow_mut(), &*report()?);
        }
        Ok(())
    }

    fn each_batch(
        &self,
        mut reader: Reader,
        context: &Context,
        mut print: impl FnMut(&RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let mut rows = 0;
        for batch in &mut reader {
            let batch = batch?;
            print(&batch)?;
            rows += batch.num_rows() as u64;
            context.progress.stage("scanning", rows, 0);
        }
        self.count(|| reader.report())
    }

    /// Prints what `--report` asks for.
    pub fn report(&self, context: &Context) {
        if let Some(totals) = self.totals.as_ref().map(|totals| totals.borrow()) {
            let text = if context.json { serde_json::json!(*totals).to_string() } else { totals::text(&totals) };
            context.progress.note(&text);
        }
    }
}

/// Prints the rows of one query after another as one document. They must have the same columns.
pub trait Printer {
    /// When this returns, the rows have left the process. Only Parquet holds some until `finish`.
    fn print(&mut self, query: &Query, context: &Context) -> Result<()>;

    fn finish(&mut self, _context: &Context) -> Result<()> {
        Ok(())
    }
}

/// Marks the output as cut short if the command failed. Its printer must be gone.
pub fn conclude<T>(printed: Result<T>, flags: &Printing, context: &Context) -> Result<T> {
    printed.inspect_err(|_| cut::mark(format(flags, context), context))
}

pub fn format(flags: &Printing, context: &Context) -> ScanFormat {
    flags.format.unwrap_or(if context.json { ScanFormat::Jsonl } else { ScanFormat::Table })
}

/// `limited` says that the query has a limit of its own.
pub fn printer(subject: Subject, limited: bool, flags: &Printing, context: &Context) -> Box<dyn Printer> {
    // Changes are never cut short: a consumer would lose rows, and `_kind` is the last column.
    let may_cut = subject == Subject::Snapshot;
    match format(flags, context) {
        ScanFormat::Table => Box::new(table::Grid::new(may_cut && !limited, may_cut && flags.columns.is_none())),
        ScanFormat::Csv => Box::<csv::Csv>::default(),
        ScanFormat::Jsonl => Box::<JsonLines>::default(),
        ScanFormat::Arrow => Box::<binary::Arrow>::default(),
        ScanFormat::Parquet => Box::<binary::Parquet>::default(),
    }
}

#[derive(Default)]
struct JsonLines(Output);

impl Printer for JsonLines {
    fn print(&mut self, query: &Query, _: &Context) -> Result<()> {
        let mut chunks = match query.subject {
            Subject::Snapshot => query.table.scan_as_json_lines(&query.settings())?,
            Subject::Changes => query.table.changes_as_json_lines(&query.settings())?,
        };
        chunks.try_for_each(|lines| self.0.lines(&lines?))?;
        query.count(|| chunks.report())?;
        self.0.send()
    }
}

/// The columns of a batch that was read in the `text` format.
fn texts(batch: &RecordBatch) -> Result<Vec<&StringArray>> {
    let columns: Option<_> = batch.columns().iter().map(|column| column.as_string_opt()).collect();
    columns.ok_or_else(|| Failure::new(ErrorKind::Internal, "the component gave a column that is not text"))
}
