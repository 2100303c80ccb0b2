//! Finds the header among the first rows of a CSV file or a sheet, and tells data from what stands around it.

mod names;
mod oddities;
mod sample;

use arrow_schema::Schema;

use self::names::Repeat;
pub(super) use self::sample::{Row, SAMPLE_ROWS, Sample};
use super::error::{InputError, Result};
use super::text_rows::Lines;
use super::{InputOptions, excerpt, loose_name};

pub(super) struct Heading {
    /// A name for each field. A field without one must be empty.
    pub names: Vec<Option<String>>,
    /// Tells the user which lines were skipped as titles.
    pub title_note: Option<String>,
    /// Whether the first rows of data have numbers or dates, so that a row equal to the header cannot be data.
    pub has_typed_cells: bool,
    lines: Lines,
    header: Option<Row>,
    repeats: Vec<Repeat>,
    first_row: Vec<String>,
}

impl Heading {
    pub fn find(sample: &Sample, lines: Lines, flags: &InputOptions, table: Option<&Schema>) -> Result<Self> {
        let title_note = describe_titles(sample, &lines, table)?;
        let Some(first) = sample.rows.first() else {
            return Err(InputError::about(&lines.file, "has no header and no rows"));
        };
        let data = sample.data(flags);
        let is_known = || table.is_some_and(|table| names::names_columns_of(first, table));
        if !flags.no_header && flags.skip_rows.is_none() && oddities::looks_like_data(first, data) && !is_known() {
            let remedy = format!("use --no-header, or --skip-rows {} if it is one", first.line - 1);
            return Err(lines.error(first.line, format!("this looks like data, not a header; {remedy}")));
        }
        if !flags.no_header && flags.skip_rows.is_none() && oddities::looks_like_title(first, data) {
            return Err(title_or_header(first, first.line, &lines));
        }
        if !flags.no_header && oddities::starts_with_units(data, &flags.nulls) {
            return Err(lines.error(data[0].line, "this looks like a row of units, not data; remove it, or if these are empty values, name them with --null"));
        }
        let is_null = |row: &Row| row.cells.iter().any(|cell| flags.nulls.contains(cell));
        if !flags.no_header
            && flags.skip_rows.is_none()
            && oddities::stands_above_header(first, data)
            && !is_null(&data[0])
            && !is_known()
        {
            return Err(title_or_header(first, data[0].line - 1, &lines));
        }
        if !flags.no_header && oddities::continues_header(first, data) {
            let remedy = format!("save the file with one, or use --skip-rows {}", data[0].line - 1);
            return Err(lines.error(data[0].line, format!("this looks like a second row of names; {remedy}")));
        }
        let names = match flags.no_header {
            true => names::without_header(first, table).map(|names| (names, Vec::new())),
            false => names::of_header(first, data),
        };
        let (names, repeats) = names.map_err(|cause| lines.error(first.line, cause))?;
        Ok(Self {
            names,
            title_note,
            has_typed_cells: data.iter().any(Row::has_typed_cell),
            lines,
            header: (!flags.no_header).then(|| first.clone()),
            repeats,
            first_row: data.first().map(|row| row.cells.clone()).unwrap_or_default(),
        })
    }

    /// The writer would refuse a numbered name too, but the user has never seen it.
    pub fn check_repeats(&self, table: &Schema) -> Result<()> {
        let is_column = |name: &str| table.fields().iter().any(|field| loose_name(field.name()) == loose_name(name));
        match (self.repeats.iter().find(|repeat| !is_column(&repeat.numbered)), &self.header) {
            (Some(Repeat { name, numbered }), Some(header)) => Err(self.lines.error(
                header.line,
                format!(
                    "the header has the column {} twice, and the table has no {}; rename one, or use --merge-schema",
                    excerpt(name),
                    excerpt(numbered)
                ),
            )),
            _ => Ok(()),
        }
    }

    /// Each of several files that were joined may bring a byte-order mark.
    #[inline]
    pub fn is_repeated_by<'a>(&self, cells: impl Iterator<Item = &'a str>) -> bool {
        let is_name =
            |(cell, name): (&str, &String)| cell.trim_matches([' ', '"', '\u{FEFF}']).eq_ignore_ascii_case(name);
        self.has_typed_cells && self.header.as_ref().is_some_and(|header| cells.zip(&header.cells).all(is_name))
    }

    #[inline]
    pub fn is_totals<'a>(&self, cells: impl Iterator<Item = &'a str>) -> bool {
        let mut cells = cells.peekable();
        cells.peek().is_some_and(|first| oddities::is_total_label(first))
            && oddities::looks_like_totals(&cells.map(str::trim).collect::<Vec<_>>(), &self.first_row)
    }

    /// Whether a row that a blank row sets apart is a note, such as the source of the figures.
    pub fn is_note<'a>(&self, cells: impl Iterator<Item = &'a str>) -> bool {
        oddities::looks_like_note(&cells.map(str::trim).collect::<Vec<_>>(), &self.first_row)
    }
}

/// Refuses to skip a line that may as well be the header.
fn describe_titles(sample: &Sample, lines: &Lines, table: Option<&Schema>) -> Result<Option<String>> {
    let (Some(first), Some(header)) = (sample.titles.first(), sample.rows.first()) else { return Ok(None) };
    let skipped = header.line - 1;
    if let Some(title) = sample.doubtful_title()
        && !table.is_some_and(|table| names::names_columns_of(header, table))
    {
        return Err(title_or_header(title, skipped, lines));
    }
    let Lines { file, noun } = lines;
    let span = match first.line {
        line if line == skipped => format!("{noun} {line}"),
        line => format!("{noun}s {line} to {skipped}"),
    };
    let remedy = format!("--skip-rows N takes the header from after {noun} N instead");
    Ok(Some(format!("{file}: skipped {span} as a title, {}; {remedy}", first.excerpt())))
}

/// `skipped` lines stand above the header if the row is a title.
fn title_or_header(row: &Row, skipped: u64, lines: &Lines) -> InputError {
    let (text, above) = (row.excerpt(), row.line - 1);
    let remedy = format!("use --skip-rows {skipped} if it is a title, or --skip-rows {above} if it is the header");
    lines.error(row.line, format!("{text} may be a title or the header; {remedy}"))
}
