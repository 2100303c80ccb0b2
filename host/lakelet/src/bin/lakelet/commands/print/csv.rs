//! CSV that `write` reads back unchanged. The csv crate cannot tell null from empty text, so this quotes for itself.

use arrow_array::Array;

use super::{Output, Printer, Query, texts};
use crate::context::Context;
use crate::failure::{Failure, Result};

#[derive(Default)]
pub struct Csv {
    output: Output,
    has_header: bool,
}

impl Printer for Csv {
    fn print(&mut self, query: &Query, context: &Context) -> Result<()> {
        let reader = query.clone().spelled().reader()?;
        let (types, names) = (query.table.arrow_schema()?, reader.schema());
        let is_text = |name| types.field_with_name(name).is_ok_and(|field| field.data_type().is_string());
        let first_typed = names.fields().iter().position(|field| !is_text(field.name()));
        let mut lines = String::new();
        if !std::mem::replace(&mut self.has_header, true) {
            push_record(&mut lines, names.fields().iter().map(|field| Some(field.name().as_str())), None);
            self.output.lines(lines.as_bytes())?;
        }
        query.each_batch(reader, context, |batch| {
            let columns = texts(batch)?;
            lines.clear();
            for row in 0..batch.num_rows() {
                let values = || columns.iter().map(|column| column.is_valid(row).then(|| column.value(row)));
                // Readers skip a row of nothing but commas. In a column that is not text, `\N` says null as well.
                let blank = values().all(|value| value.is_none());
                if blank && first_typed.is_none() && !self.output.is_terminal {
                    return Err(Failure::invalid("a row has only nulls, which CSV cannot tell from a blank line")
                        .hint("use --format jsonl, or print another column too"));
                }
                push_record(&mut lines, values(), first_typed.filter(|_| blank));
            }
            self.output.lines(lines.as_bytes())
        })?;

        self.output.send()
    }
}

/// A null is an empty field, but at the place that is `marked`.
fn push_record<'a>(lines: &mut String, values: impl Iterator<Item = Option<&'a str>>, marked: Option<usize>) {
    for (index, value) in values.enumerate() {
        if index > 0 {
            lines.push(',');
        }
        match value {
            None if marked == Some(index) => lines.push_str("\\N"),
            None => {}
            Some(text) if needs_quotes(text) || (index == 0 && may_label_totals(text)) => {
                lines.extend(["\"", &text.replace('"', "\"\""), "\""])
            }
            Some(text) => lines.push_str(text),
        }
    }
    lines.push('\n');
}

/// Beyond what CSV demands, this covers what a reader might take for null, padding or another delimiter.
fn needs_quotes(text: &str) -> bool {
    text.is_empty()
        || text.bytes().any(|byte| matches!(byte, b',' | b'"' | b';' | b'|' | b'\\' | ..b' '))
        || text.starts_with(|c: char| c.is_whitespace() || c == '\u{feff}')
        || text.ends_with(char::is_whitespace)
}

/// `write` refuses a last row that looks like a spreadsheet's totals, unless its first field is in quotes.
fn may_label_totals(text: &str) -> bool {
    ["tota", "sum", "grand ", "gesamt"]
        .iter()
        .any(|start| text.get(..start.len()).is_some_and(|text| text.eq_ignore_ascii_case(start)))
}
