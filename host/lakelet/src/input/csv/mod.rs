//! CSV, TSV and their kin.

mod doubts;
mod empty_rows;
mod escapes;
mod layout;
mod record;

use std::ops::RangeInclusive;

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use self::doubts::Doubts;
use self::empty_rows::EmptyLines;
use self::layout::Layout;
use self::record::{Extent, Fault, Field, Syntax};
use super::error::{InputError, Result};
use super::heading::Heading;
use super::target::Target;
use super::text::{Text, first_line};
use super::text_rows::TextRows;
use super::{Dialect, EmptyRows, Format, InputOptions, Listener, MAX_COLUMNS, Origin, Rows, excerpt};

/// Null, as databases write it.
const NULL_MARK: &str = "\\N";

pub(super) fn can_delimit(byte: u8) -> bool {
    byte.is_ascii() && !b"\"\r\n".contains(&byte)
}

pub(super) struct Reader {
    text: Text,
    syntax: Syntax,
    heading: Heading,
    doubts: Doubts,
    fields: Vec<Field>,
    scratch: String,
    rows: TextRows,
    /// The column of each field. Any other field must be empty.
    columns: Vec<Option<usize>>,
    /// How many fields a row may have.
    widths: RangeInclusive<usize>,
    /// Whether the file quotes every field, even numbers, and so can write null only as `""`.
    quotes_all: bool,
    /// Whether null is written `\N`, which leaves the empty field for empty text.
    marks_null: bool,
    /// The other values of `--null`.
    nulls: Vec<String>,
    /// Whether a row of only empty fields is data.
    keeps_empty_rows: bool,
    /// Only where nothing says what an empty line is.
    empty_lines: Option<EmptyLines>,
    listener: Option<Listener>,
    after_blank_row: bool,
    /// The line of the latest row and what it looks like, if that is not data.
    footer: Option<(u64, &'static str)>,
    gave_batch: bool,
    /// Tells the user which lines were skipped as titles.
    pub title_note: Option<String>,
}

impl Reader {
    pub fn open(mut text: Text, format: Format, flags: &InputOptions, table: Option<&Schema>) -> Result<Self> {
        skip_lines(&mut text, flags.skip_rows.unwrap_or(0))?;
        let Layout { delimiter, sample, spellings } = Layout::find(&mut text, format, flags)?;
        let mut heading = Heading::find(&sample, text.lines().clone(), flags, table)?;
        let mut rows = TextRows::new(text.lines().clone());
        let columns: Vec<_> = heading.names.iter().map(|name| name.as_deref().map(|it| rows.add_column(it))).collect();
        // Empty fields past the header are padding only if all rows have them. In one row, they mean a stray delimiter.
        let padded = sample.data(flags).iter().map(|row| row.cells.len()).min().unwrap_or(0);
        let needed = columns.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let (width, first) = (sample.rows[0].cells.len(), &spellings[0]);
        let syntax = Syntax::new(delimiter, flags.dialect, first.spaced);
        let marks_null = syntax.escapes || flags.nulls.iter().any(|null| null == NULL_MARK);
        let keeps_empty_rows = flags.empty_rows == Some(EmptyRows::Null);
        let is_in_doubt = width == 1 && flags.empty_rows.is_none() && !marks_null;
        // Without a header, empty lines at the top may be rows too.
        if !(flags.no_header && sample.titles.is_empty() && (keeps_empty_rows || is_in_doubt)) {
            text.consume(first.offset);
        }
        let mut reader = Self {
            text,
            syntax,
            doubts: Doubts::new(syntax, marks_null),
            fields: Vec::new(),
            scratch: String::new(),
            rows,
            columns,
            widths: needed..=padded.max(width),
            quotes_all: width > 1 && heading.has_typed_cells && spellings.iter().all(|row| row.all_quoted),
            marks_null,
            nulls: flags.nulls.iter().filter(|null| *null != NULL_MARK).cloned().collect(),
            keeps_empty_rows,
            empty_lines: is_in_doubt.then(EmptyLines::default),
            listener: None,
            after_blank_row: false,
            footer: None,
            gave_batch: false,
            title_note: heading.title_note.take(),
            heading,
        };
        if !flags.no_header
            && let Some(header) = reader.next_record()?
        {
            reader.watch_empty_lines(&header)?;
            reader.text.consume_counted(header.bytes, header.line_ends);
        }
        Ok(reader)
    }

    /// Adds the checks that need the table as it will be written.
    pub fn for_table(mut self, table: &Schema, listener: Option<Listener>) -> Result<Self> {
        self.listener = listener;
        self.heading.check_repeats(table)?;
        let target = Target::new(table.fields());
        let is_text = |name: &Option<String>| {
            name.as_deref().and_then(|name| target.type_of(name)).is_some_and(|it| it.is_string())
        };
        self.doubts.text_fields = self.heading.names.iter().map(is_text).collect();
        Ok(self)
    }

    pub fn delimiter(&self) -> u8 {
        self.syntax.delimiter
    }

    /// Splits the next record into `fields`, and leaves it to be consumed.
    fn next_record(&mut self) -> Result<Option<Extent>> {
        loop {
            let (rest, ended) = (self.text.rest(), self.text.ended());
            if ended && rest.is_empty() {
                return Ok(None);
            }
            let (offset, cause) = match record::split(rest, ended, self.syntax, &mut self.fields) {
                Ok(extent) => return Ok(Some(extent)),
                Err(Fault::Incomplete) => {
                    self.text.fill()?;
                    continue;
                }
                Err(Fault::TooManyFields) => (0, format!("this row is over the limit of {MAX_COLUMNS} columns")),
                Err(Fault::UnreadEscape(at)) => {
                    (at, format!("{} is no escape that a database's export has", line_from(rest, at)))
                }
                Err(Fault::UnclosedQuote(at)) => {
                    let remedy = doubts::other_dialect(self.syntax, &rest[at..]).unwrap_or_default();
                    (at, format!("the quote at {} is never closed{remedy}", line_from(rest, at)))
                }
                Err(Fault::TextAfterQuote(at)) => {
                    let remedy = doubts::other_dialect(self.syntax, &rest[at..]).unwrap_or_default();
                    (at, format!("the quote at {} is not closed where its field ends{remedy}", line_from(rest, at)))
                }
            };
            return Err(self.text.error_at(offset, cause));
        }
    }

    fn watch_empty_lines(&mut self, extent: &Extent) -> Result<()> {
        let Some(empty_lines) = &mut self.empty_lines else { return Ok(()) };
        let watched = empty_lines.watch(&self.text.rest()[..extent.bytes], self.text.line());
        watched.map_err(|(line, cause)| self.text.error_on(line, cause))
    }

    fn add_record(&mut self, extent: &Extent) -> Result<()> {
        self.watch_empty_lines(extent)?;
        let (text, line) = (&self.text.rest()[..extent.bytes], self.text.line());
        // Old Windows programs end a file with Ctrl-Z.
        let is_empty = |field: &Field| matches!(field.raw(text).trim_start(), "" | "\x1A");
        let is_blank = self.fields.iter().all(|field| is_empty(field) && (self.quotes_all || !field.is_quoted()));
        let fits = self.widths.contains(&self.fields.len());
        let after_blank_row = std::mem::replace(&mut self.after_blank_row, is_blank);
        let is_kept =
            || self.marks_null || self.keeps_empty_rows && self.fields.iter().all(|it| it.raw(text).is_empty());
        if is_blank && !(fits && is_kept()) || escapes::is_end_marker(text, self.syntax) {
            return Ok(());
        }
        if !fits {
            return Err(self.ragged(text));
        }
        let cells = || self.fields.iter().map(|field| field.raw(text));
        if self.heading.is_repeated_by(cells()) {
            return Err(self.text.error_at(0, "this row repeats the header; pass joined files one by one"));
        }
        self.footer = match () {
            // Other dialects come from programs, and may have no quotes to offer.
            _ if self.fields[0].is_quoted() || self.syntax.dialect.is_some_and(|it| it != Dialect::Csv) => None,
            _ if self.heading.is_totals(cells()) => Some((line, "totals")),
            _ if (after_blank_row || self.footer.is_some()) && self.heading.is_note(cells()) => Some((line, "a note")),
            _ => None,
        };
        self.doubts.watch(text, line, extent, &self.fields).map_err(|(line, cause)| self.text.error_on(line, cause))?;
        for (index, field) in self.fields.iter().enumerate() {
            match self.columns.get(index) {
                Some(Some(column)) => {
                    let null = if self.marks_null { NULL_MARK } else { "" };
                    let is_null = (self.quotes_all || !field.is_quoted()) && field.raw(text) == null;
                    let value = field.value(text, self.syntax, &mut self.scratch);
                    let is_null = is_null || self.nulls.iter().any(|null| null == value);
                    self.rows.push(*column, (!is_null).then_some(value));
                }
                _ if is_empty(field) => {}
                _ if index >= self.columns.len() => return Err(self.ragged(text)),
                _ => {
                    let (number, value) = (index + 1, excerpt(field.raw(text)));
                    return Err(self
                        .text
                        .error_at(0, format!("field {number} holds {value}, but has no name in the header")));
                }
            }
        }
        self.rows.end_row(self.text.line());
        Ok(())
    }

    fn ragged(&self, record: &str) -> InputError {
        let (found, expected, row) = (self.fields.len(), self.columns.len(), line_from(record, 0));
        let delimiter = char::from(self.syntax.delimiter);
        let hint = doubts::other_split(self.syntax, record).unwrap_or(match self.rows.len() == 0 && !self.gave_batch {
            true => "; if the header or delimiter is another, use --skip-rows or --delimiter",
            false if found > expected => "; a value that holds the delimiter needs quotes",
            false => "",
        });
        let cause = format!("expected {expected} fields separated by {delimiter:?} but found {found} in {row}{hint}");
        self.text.error_at(0, cause)
    }

    fn check_end(&mut self) -> Result<()> {
        if let Some(listener) = self.listener.take()
            && let Some(note) = self.empty_lines.as_ref().and_then(|lines| lines.note(&self.text.lines().file))
        {
            listener(&note);
        }
        if let Some((line, what)) = self.footer {
            let remedy = "remove it, or put its first field in quotes to load it";
            return Err(self.text.error_on(line, format!("the last row looks like {what}; {remedy}")));
        }
        self.doubts.settle().map_err(|(line, cause)| self.text.error_on(line, cause))
    }
}

impl Rows for Reader {
    /// A file with only a header gives an empty batch, so that its names are checked too.
    fn next_rows(&mut self) -> Result<Option<(RecordBatch, Origin)>> {
        while !self.rows.is_full(0) {
            let Some(record) = self.next_record()? else {
                self.check_end()?;
                break;
            };
            self.add_record(&record)?;
            self.text.consume_counted(record.bytes, record.line_ends);
        }
        if self.rows.len() == 0 && self.gave_batch {
            return Ok(None);
        }
        self.gave_batch = true;
        self.rows.finish().map(Some)
    }
}

fn line_from(text: &str, offset: usize) -> String {
    excerpt(first_line(&text[offset..]).0)
}

fn skip_lines(text: &mut Text, lines: usize) -> Result<()> {
    for _ in 0..lines {
        while !text.rest().contains(['\n', '\r']) && text.fill()? {}
        match first_line(text.rest()).1 {
            0 => break,
            length => text.consume(length),
        }
    }
    Ok(())
}
