//! JSON and JSON lines: objects one after another, bare or in arrays.

mod chunk;
mod column;
mod constants;
mod keys;
mod pandas;
mod pieces;
mod scan;

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Fields};
use lakelet_contract::{SPARSE_KEY, is_variant};
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

pub(super) use self::chunk::{Outline, Walker};
pub(super) use self::keys::Keys;
pub(super) use self::pieces::{Loader, Piece};
pub(super) use self::scan::{Number, Scanner};
use super::error::{InputError, Result};
use super::target::Target;
use super::text::{Text, first_line};
use super::text_rows::TextRows;
use super::{InputOptions, MAX_COLUMNS, Origin, Rows, excerpt, loose_name};

/// The most that a message quotes.
const QUOTED_BYTES: usize = 256;

/// How values are put into the batch. Numbers keep their digits either way.
enum Values {
    /// Strings lose their quotes and escapes, but for those of VARIANT columns, which are given by their loose names.
    Text { variants: Vec<String> },
    /// Every value is JSON, so that its kind shows.
    Raw,
}

impl Values {
    fn for_table(table: &Fields) -> Self {
        let variants = table.iter().filter(|field| matches!(field.data_type(), DataType::Struct(it) if is_variant(it)));
        Self::Text { variants: variants.map(|field| loose_name(field.name())).collect() }
    }

    fn unquotes(&self, key: &str) -> bool {
        matches!(self, Self::Text { variants } if variants.is_empty() || !variants.contains(&loose_name(key)))
    }
}

/// What came last.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    Outside,
    Bracket,
    Element,
    Comma,
}

impl Position {
    const ALL: [Self; 4] = [Self::Outside, Self::Bracket, Self::Element, Self::Comma];

    /// After a mark, or the whole object that a brace begins. Nothing if that may not come here.
    fn after(self, next: u8) -> Option<Self> {
        Some(match (self, next) {
            (Self::Outside, b'{') | (Self::Element | Self::Bracket | Self::Comma, b']') => Self::Outside,
            (Self::Outside, b'[') => Self::Bracket,
            (Self::Bracket | Self::Comma, b'{') => Self::Element,
            (Self::Element, b',') => Self::Comma,
            _ => return None,
        })
    }
}

enum Next {
    Object,
    /// Another thread may have read it.
    Chunk,
    End,
}

pub(super) struct Reader {
    text: Text,
    values: Values,
    position: Position,
    rows: TextRows,
    columns: HashMap<String, usize>,
    rows_before: u64,
    seen_array: bool,
    /// Whether every object must have the same members, since one that is absent would pass for a null.
    must_be_even: bool,
    nulls: Vec<String>,
    /// Absent while types are inferred.
    target: Option<Target>,
}

impl Reader {
    /// Without the table's columns, every value is given as JSON, so that its kind shows.
    pub fn new(text: Text, flags: &InputOptions, table: Option<&Fields>) -> Self {
        let values = table.map_or(Values::Raw, Values::for_table);
        let rows = TextRows::new(text.lines().clone());
        Self {
            text,
            values,
            position: Position::Outside,
            rows,
            columns: HashMap::new(),
            rows_before: 0,
            seen_array: false,
            must_be_even: flags.same_columns && table.is_some(),
            nulls: flags.nulls.clone(),
            target: table.map(Target::new),
        }
    }

    /// Moves past white space and the marks of arrays.
    fn find_next(&mut self) -> Result<Next> {
        loop {
            let rest = self.text.rest();
            // Files joined end to end may each begin with a byte-order mark.
            self.text.consume(rest.len() - rest.trim_start_matches([' ', '\t', '\r', '\n', '\u{FEFF}']).len());
            let Some(next) = self.text.rest().bytes().next() else {
                if self.text.is_at_chunk() {
                    return Ok(Next::Chunk);
                }
                match (self.text.fill()?, self.position) {
                    (true, _) => continue,
                    (false, Position::Outside) => return Ok(Next::End),
                    (false, _) => {
                        return Err(self.text.error_at(0, "the file is truncated: its array is never closed"));
                    }
                }
            };
            self.position = match self.position.after(next) {
                Some(_) if next == b'{' => return Ok(Next::Object),
                Some(position) => position,
                None if self.position == Position::Element => return Err(self.unexpected("a comma or ]")),
                None => return Err(self.unexpected("a JSON object, one for each row,")),
            };
            self.seen_array = true;
            self.text.consume_counted(1, 0);
        }
    }

    fn unexpected(&self, expected: &str) -> InputError {
        let rest = self.text.rest();
        self.text.error_at(0, format!("expected {expected} but found {}{}", excerpt(first_line(rest).0), hint(rest)))
    }

    /// Adds the object that comes next, unless it belongs in the next batch.
    fn add_object(&mut self) -> Result<bool> {
        let mut mended: Option<(String, usize)> = None;
        loop {
            let json = mended.as_ref().map_or(self.text.rest(), |(json, _)| json);
            let mut objects = serde_json::Deserializer::from_str(json).into_iter();
            match objects.next().transpose() {
                Ok(members) => {
                    let Members(members) = members.unwrap_or_default();
                    if self.rows.is_full(members.len().saturating_sub(self.rows.width())) {
                        return Ok(false);
                    }
                    let length = mended.as_ref().map_or(objects.byte_offset(), |(_, length)| *length);
                    let is_first = self.rows_before == 0 && self.rows.len() == 0 && !self.seen_array;
                    let is_last = || self.text.ended() && self.text.rest()[length..].trim_start().is_empty();
                    if is_first && (pandas::is_whole_frame(&members) || is_last() && pandas::is_grid(&members)) {
                        return Err(self.text.error_at(0, lakelet_contract::PANDAS_ADVICE.to_owned()));
                    }
                    let mut keys = members.iter().map(|(key, _)| key.as_ref());
                    let differs =
                        members.len() != self.columns.len() || keys.any(|key| !self.columns.contains_key(key));
                    if self.must_be_even && differs && !self.columns.is_empty() {
                        let cause = "this object has other members than the first; all rows of a merge need the same";
                        return Err(self.text.error_at(0, cause.to_owned()));
                    }
                    add_members(&members, (&self.values, &self.nulls), &mut self.rows, &mut self.columns)
                        .map_err(|cause| self.text.error_at(0, cause))?;
                    self.rows.end_row(self.text.line());
                    self.text.consume(length);
                    self.position = self.position.after(b'{').unwrap_or(self.position);
                    return Ok(true);
                }
                Err(error) if mended.is_some() => {
                    return Err(self.text.error_at(0, format!("invalid JSON: {}", without_position(&error))));
                }
                Err(error) => {
                    let offset = offset_of(&error, json);
                    let is_constant = json.get(offset..).is_some_and(|rest| constants::leading(rest).is_some());
                    // A number that the window cuts short is reported as invalid, not as unfinished.
                    let is_cut = |rest: &[u8]| rest.len() <= QUOTED_BYTES && !rest.contains(&b'\n');
                    let at_window_end = error.is_eof() || json.as_bytes().get(offset..).is_none_or(is_cut);
                    if is_constant {
                        mended = constants::mend(json, self.target.as_ref(), &self.nulls)
                            .map_err(|(offset, cause)| self.text.error_at(offset, cause))?;
                    }
                    if mended.is_none() && !((is_constant || at_window_end) && self.text.fill()?) {
                        return Err(match is_constant {
                            true => self.truncated(),
                            false => self.invalid(&error, offset),
                        });
                    }
                }
            }
        }
    }

    fn finish_batch(&mut self) -> Result<Option<(RecordBatch, Origin)>> {
        if self.rows.len() == 0 {
            return Ok(None);
        }
        let (batch, origin) = self.rows.finish()?;
        Ok(Some((sparse(batch), self.count(origin))))
    }

    fn count(&mut self, origin: Origin) -> Origin {
        let before = self.rows_before;
        self.rows_before += origin.rows() as u64;
        if self.seen_array { origin.counting_rows_after(before) } else { origin }
    }

    fn truncated(&self) -> InputError {
        self.text.error_at(0, "the file is truncated: this object is never closed")
    }

    fn invalid(&self, error: &serde_json::Error, offset: usize) -> InputError {
        if error.is_eof() {
            return self.truncated();
        }
        let (before, rest) = self.text.rest().split_at(self.text.rest().floor_char_boundary(offset));
        let cause = without_position(error);
        if cause.starts_with("control character") && rest.chars().take(2).any(|it| matches!(it, '\n' | '\r')) {
            return self
                .text
                .error_at(offset, "invalid JSON: this line ends within a string; write a line break as \\n");
        }
        // In JSON lines, the parser gets past a line that was cut short and fails on a good one.
        let start = match before.contains('\n') {
            true => format!(", in the object that begins on line {}", self.text.line()),
            false => String::new(),
        };
        self.text
            .error_at(offset, format!("invalid JSON at {}{start}: {cause}{}", excerpt(first_line(rest).0), hint(rest)))
    }
}

impl Rows for Reader {
    fn next_rows(&mut self) -> Result<Option<(RecordBatch, Origin)>> {
        while matches!(self.find_next()?, Next::Object) && self.add_object()? {}
        self.finish_batch()
    }
}

/// The component then knows that a column which all objects lack may only be null in them.
fn sparse(mut batch: RecordBatch) -> RecordBatch {
    batch.schema_metadata_mut().insert(SPARSE_KEY, "true");
    batch
}

/// Whether `--null` names this value.
fn is_null(nulls: &[String], json: &str) -> bool {
    let text = || json.starts_with('"').then(|| unquote(json).ok()).flatten().unwrap_or(json.into());
    nulls.iter().any(|null| *null == text())
}

fn add_members(
    members: &[(Cow<str>, &RawValue)],
    (values, nulls): (&Values, &[String]),
    rows: &mut TextRows,
    columns: &mut HashMap<String, usize>,
) -> Result<(), String> {
    let mut column = 0;
    for (key, value) in members {
        // Keys mostly come in the order of the first object.
        if rows.name(column) != Some(key) {
            column = match columns.get(key.as_ref()) {
                Some(known) => *known,
                None if rows.width() < MAX_COLUMNS => *columns.entry(key.to_string()).or_insert(rows.add_column(key)),
                None => return Err(format!("the file's keys are over the limit of {MAX_COLUMNS} columns")),
            };
        }
        if rows.is_set(column) {
            return Err(format!("this object has the key {} twice", excerpt(key)));
        }
        match value.get() {
            "null" => rows.push(column, None),
            json if is_null(nulls, json) => rows.push(column, None),
            string if string.starts_with('"') && values.unquotes(key) => {
                let text = unquote(string).map_err(|error| format!("column {key}: {}", without_position(&error)))?;
                rows.push(column, Some(&text));
            }
            other => rows.push(column, Some(other)),
        }
        column += 1;
    }
    if members.len() < rows.width() {
        for column in 0..rows.width() {
            if !rows.is_set(column) {
                rows.push(column, None);
            }
        }
    }
    Ok(())
}

/// The text of a JSON string.
pub(super) fn unquote(string: &str) -> serde_json::Result<Cow<'_, str>> {
    match string.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(text) if !text.contains('\\') => Ok(text.into()),
        _ => serde_json::from_str(string).map(Cow::Owned),
    }
}

fn offset_of(error: &serde_json::Error, text: &str) -> usize {
    let line_start: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    (line_start + error.column()).saturating_sub(1)
}

/// serde_json counts lines from the start of the object.
fn without_position(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.split(" at line ").next().unwrap_or_default().to_owned()
}

fn hint(rest: &str) -> &'static str {
    match rest {
        _ if rest.starts_with(['/', '#']) => "; JSON has no comments",
        _ if rest.starts_with('\'') => "; JSON needs double quotes",
        _ if rest.starts_with(',') => "; remove the extra comma",
        _ => "",
    }
}

/// An object's members in order, with their values unparsed.
#[derive(Default)]
pub(super) struct Members<'a>(pub Vec<(Cow<'a, str>, &'a RawValue)>);

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::with_capacity(24)))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Key(key), value)) = map.next_entry()? {
            self.0.push((key, value));
        }
        Ok(self)
    }
}
