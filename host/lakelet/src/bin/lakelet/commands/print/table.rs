//! Rows as a table for people, printed a page at a time.

use std::io::Write;

use arrow_array::{Array, StringArray};
use comfy_table::{Attribute, Cell};

use super::{Output, Printer, Query, texts, unwritable};
use crate::context::Context;
use crate::failure::Result;
use crate::terminal::grid::{Heading, grid};
use crate::terminal::text::{count, printable};

/// Where a terminal stops without `--limit`.
const TERMINAL_ROWS: u64 = 100;

/// Rows under one header. They are held in memory, to find the widths of their columns.
const PAGE_ROWS: usize = 1000;

const CELL_CHARACTERS: usize = 80;

pub struct Grid {
    output: Output,
    /// Where to stop, though there are more rows.
    cap: Option<u64>,
    fit: bool,
    pages: Option<Pages>,
    columns: usize,
    rows: u64,
    more: bool,
}

impl Grid {
    /// With `abridge`, a terminal gets only the first rows; with `fit`, only the columns that it has room for.
    pub fn new(abridge: bool, fit: bool) -> Self {
        let output = Output::default();
        let (cap, fit) = ((output.is_terminal && abridge).then_some(TERMINAL_ROWS), output.is_terminal && fit);
        Self { output, cap, fit, pages: None, columns: 0, rows: 0, more: false }
    }
}

impl Printer for Grid {
    fn print(&mut self, query: &Query, _: &Context) -> Result<()> {
        let mut query = query.clone().spelled();
        if let Some(rows) = self.cap {
            // One row past the cap tells whether there are more.
            query = query.limit(Some(rows + 1));
        }
        let mut reader = query.reader()?;
        let (types, names) = (query.table.arrow_schema()?, reader.schema());
        let headings = names.fields().iter().map(|field| {
            let numeric = types.field_with_name(field.name()).is_ok_and(|field| field.data_type().is_numeric());
            if numeric { Heading::Number(shortened(field.name())) } else { Heading::Text(shortened(field.name())) }
        });
        self.columns = names.fields().len();
        let pages = self.pages.insert(Pages { headings: headings.collect(), rows: Vec::new(), fit: self.fit });
        for batch in &mut reader {
            let batch = batch?;
            let columns = texts(&batch)?;
            for row in 0..batch.num_rows() {
                if Some(self.rows) == self.cap {
                    self.more = true;
                    break;
                }
                if pages.rows.len() == PAGE_ROWS {
                    pages.print(&mut self.output)?;
                }
                pages.rows.push(columns.iter().map(|column| cell(column, row)).collect());
                self.rows += 1;
            }
        }
        query.count(|| reader.report())?;
        if !pages.rows.is_empty() {
            pages.print(&mut self.output)?;
        }
        self.output.send()
    }

    fn finish(&mut self, _: &Context) -> Result<()> {
        let Some(pages) = &mut self.pages else { return Ok(()) };
        if self.rows == 0 {
            pages.print(&mut self.output)?;
        }
        let mut footer = count(self.rows, "row");
        if self.more {
            footer = format!("The first {footer}; see more with --limit or --format csv");
        }
        let (shown, all) = (pages.headings.len(), self.columns);
        if shown < all {
            footer += &format!("\n{shown} of {all} columns fit; choose others with --columns");
        }
        writeln!(self.output, "{footer}").map_err(unwritable)?;
        self.output.send()
    }
}

struct Pages {
    headings: Vec<Heading<String>>,
    rows: Vec<Vec<Cell>>,
    /// Whether the next page settles how many columns the terminal has room for.
    fit: bool,
}

impl Pages {
    fn print(&mut self, output: &mut Output) -> Result<()> {
        if std::mem::take(&mut self.fit) {
            self.headings.truncate(columns_that_fit(&self.page()));
        }
        writeln!(output, "{}", self.page()).map_err(unwritable)?;
        self.rows.clear();
        Ok(())
    }

    fn page(&self) -> comfy_table::Table {
        let mut page = grid(&self.headings);
        page.add_rows(self.rows.iter().map(|row| row.iter().take(self.headings.len()).cloned()));
        page
    }
}

fn columns_that_fit(page: &comfy_table::Table) -> usize {
    const PADDING_AND_RULE: usize = 3;
    let room = page.width().filter(|width| *width > 0).map_or(usize::MAX, usize::from);
    let mut used = 1;
    let fitting = page.column_max_content_widths().into_iter().take_while(|width| {
        used += usize::from(*width) + PADDING_AND_RULE;
        used <= room
    });
    fitting.count().max(1)
}

fn cell(column: &StringArray, row: usize) -> Cell {
    if column.is_null(row) {
        Cell::new("NULL").add_attribute(Attribute::Dim)
    } else {
        Cell::new(shortened(column.value(row)))
    }
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(CELL_CHARACTERS) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text).into_owned(),
    }
}
