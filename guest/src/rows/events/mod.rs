//! Change events, as Debezium, Canal and Maxwell write them. `docs/reference/events.md` states the rules.
//!
//! Each format's module parses a line into an `Event`. `decoder` makes rows of those for one table, with the values
//! that `encoding` spells out, and `survey` finds the columns that would hold them.

mod canal;
mod debezium;
mod decoder;
mod encoding;
mod maxwell;
mod survey;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use lakelet_contract::EventFormat;
use serde::Deserialize;
use serde_json::value::RawValue;

pub use decoder::{Decoded, Decoder, KIND_COLUMN, Target};
pub use survey::survey;

use self::encoding::Encoding;
use crate::base::error::{Error, Result};
use crate::model::types::TypeKind;
use crate::rows::convert::json::{Members, Name, not_json, split};
use crate::rows::convert::shortened;

/// A row's members, with the JSON of their values.
type Image<'a> = Vec<(Name<'a>, &'a str)>;

#[derive(Default)]
struct Event<'a> {
    table: TableName,
    changes: Vec<Change<'a>>,
    truncates: bool,
    /// Present if the event states its columns' types.
    columns: Option<Rc<[Declared]>>,
    key: Vec<String>,
    /// Its place in PostgreSQL's log, which the two events for a change of key share.
    lsn: Option<&'a str>,
}

enum Change<'a> {
    Insert(Image<'a>),
    /// The row before may be absent, or have only the key.
    Update(Option<Image<'a>>, Image<'a>),
    Delete(Image<'a>),
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct TableName {
    database: Option<String>,
    schema: Option<String>,
    name: Option<String>,
}

/// A column as its source states it.
struct Declared {
    name: String,
    kind: TypeKind,
    encoding: Encoding,
    /// As JSON.
    default: Option<String>,
}

struct Parser {
    format: EventFormat,
    /// By their JSON, which most events repeat.
    schemas: BTreeMap<String, Rc<[Declared]>>,
}

impl Parser {
    const MOST_SCHEMAS: usize = 256;

    fn new(format: EventFormat) -> Self {
        Self { format, schemas: BTreeMap::new() }
    }

    /// Gives nothing for an event that changes no row, such as a tombstone or a heartbeat.
    fn parse<'a>(&mut self, line: &'a [u8]) -> Result<Option<Event<'a>>> {
        let line = str::from_utf8(line)
            .map_err(|error| Error::invalid(format!("the line is not UTF-8 at byte {}", error.valid_up_to() + 1)))?;
        match self.format {
            _ if line == "null" => Ok(None),
            EventFormat::Debezium => debezium::parse(line, self),
            EventFormat::Canal => canal::parse(line, self),
            EventFormat::Maxwell => maxwell::parse(line),
        }
    }

    fn columns(&mut self, json: &str, read: fn(&str) -> Result<Vec<Declared>>) -> Result<Rc<[Declared]>> {
        if let Some(known) = self.schemas.get(json) {
            return Ok(known.clone());
        }
        if self.schemas.len() == Self::MOST_SCHEMAS {
            self.schemas.clear();
        }
        Ok(self.schemas.entry(json.to_owned()).or_insert(read(json)?.into()).clone())
    }
}

impl Event<'_> {
    /// `place` is where the column most likely is.
    fn declared(&self, place: usize, name: &str) -> Option<&Declared> {
        let columns = self.columns.as_deref()?;
        columns.get(place).into_iter().chain(columns).find(|column| column.name == name)
    }
}

impl TableName {
    /// Whether `wanted` is its name, with or without those of its schema and its database.
    fn is(&self, wanted: &str) -> bool {
        let Some(qualifier) = self.name.as_deref().and_then(|name| wanted.trim().strip_suffix(name)) else {
            return false;
        };
        let qualifies = |part: &Option<String>| part.is_some() && qualifier.strip_suffix('.') == part.as_deref();
        qualifier.is_empty() || qualifies(&self.database) || qualifies(&self.schema) || self.to_string() == wanted
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [&self.database, &self.schema, &self.name].into_iter().flatten().map(String::as_str);
        f.write_str(&parts.collect::<Vec<_>>().join("."))
    }
}

fn object<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    if !json.starts_with('{') {
        return Err(Error::invalid(format!("expected a JSON object but found {}", shortened(json))));
    }
    serde_json::from_str(json).map_err(|error| not_json(json, &error))
}

fn members(json: &str) -> Result<Image<'_>> {
    let mut members = Vec::new();
    split(json, Members(&mut members)).map(|()| members)
}

/// The row in the event's member `name`, which it must have.
fn image<'a>(json: Option<&'a RawValue>, name: &str) -> Result<Image<'a>> {
    members(json.ok_or_else(|| Error::invalid(format!("the event lacks its row `{name}`")))?.get())
}

/// The row before an update, of which Canal and Maxwell give only the values that changed.
fn with_old_values<'a>(after: &Image<'a>, old: &Image<'a>) -> Image<'a> {
    let before = |member: &(Name<'a>, &'a str)| old.iter().find(|old| old.0.0 == member.0.0).unwrap_or(member).clone();
    after.iter().map(before).collect()
}

fn not_an_event(whose: &str, member: &str) -> Error {
    Error::invalid(format!("this is no change event of {whose}, since it has no `{member}`; check the format"))
}
