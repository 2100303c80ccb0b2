//! Canal's flat messages. Each has the rows of one statement, with every value as text.

use lakelet_contract::type_for_mysql;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::encoding::Encoding;
use super::{Change, Declared, Event, Parser, TableName, members, not_an_event, object, with_old_values};
use crate::base::error::{Error, Result};
use crate::model::types::{TypeKind, parse_type};
use crate::rows::convert::json::unquoted;
use crate::rows::convert::quoted;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message<'a> {
    database: Option<String>,
    table: Option<String>,
    r#type: Option<String>,
    is_ddl: Option<bool>,
    pk_names: Option<Vec<String>>,
    #[serde(borrow)]
    mysql_type: Option<&'a RawValue>,
    data: Option<Vec<&'a RawValue>>,
    old: Option<Vec<Option<&'a RawValue>>>,
}

pub fn parse<'a>(json: &'a str, parser: &mut Parser) -> Result<Option<Event<'a>>> {
    let Message { database, table, r#type, is_ddl, pk_names, mysql_type, data, old } = object(json)?;
    let action = r#type.ok_or_else(|| not_an_event("Canal", "type"))?;
    let event = Event { table: TableName { database, schema: None, name: table }, ..Event::default() };
    match action.as_str() {
        "TRUNCATE" => return Ok(Some(Event { truncates: true, ..event })),
        "INSERT" | "INIT" | "UPDATE" | "DELETE" => {}
        "QUERY" | "TIDB_WATERMARK" => return Ok(None),
        _ if is_ddl == Some(true) => return Ok(None),
        other => return Err(Error::invalid(format!("Canal has no `type` {}", quoted(other)))),
    }
    let change = |(place, row): (usize, &'a RawValue)| {
        let row = members(row.get())?;
        Ok(match (action.as_str(), old.as_ref().and_then(|old| *old.get(place)?)) {
            ("UPDATE", Some(old)) => Change::Update(Some(with_old_values(&row, &members(old.get())?)), row),
            ("UPDATE", None) => Change::Update(None, row),
            ("DELETE", _) => Change::Delete(row),
            _ => Change::Insert(row),
        })
    };
    let rows = data.ok_or_else(|| not_an_event("Canal", "data"))?;
    Ok(Some(Event {
        changes: rows.into_iter().enumerate().map(change).collect::<Result<_>>()?,
        columns: mysql_type.map(|types| parser.columns(types.get(), columns)).transpose()?,
        key: pk_names.unwrap_or_default(),
        ..event
    }))
}

fn columns(json: &str) -> Result<Vec<Declared>> {
    let mut columns = Vec::new();
    for (name, declared) in members(json)? {
        let declared = unquoted(declared)?;
        let (family, choices) = declared.split_once('(').unwrap_or((&declared, ""));
        let (kind, encoding) = match parse_type(&type_for_mysql(&declared))?.kind {
            // Canal spells an instant by its own machine's clock, and names no zone.
            TypeKind::Timestamp { precision, .. } => {
                (TypeKind::Timestamp { precision, instant: false }, Encoding::Plain)
            }
            kind @ TypeKind::VarBinary(_) => (kind, Encoding::Latin1),
            kind if family.eq_ignore_ascii_case("enum") => (kind, Encoding::Enum(labels(choices))),
            kind if family.eq_ignore_ascii_case("set") => (kind, Encoding::Set(labels(choices))),
            kind => (kind, Encoding::Plain),
        };
        columns.push(Declared { name: name.0.into_owned(), kind, encoding, default: None });
    }
    Ok(columns)
}

/// The texts in `'a','it''s')`.
fn labels(list: &str) -> Vec<String> {
    let (mut labels, mut joins) = (Vec::<String>::new(), false);
    for (place, piece) in list.split('\'').enumerate() {
        match labels.last_mut() {
            _ if place % 2 == 0 => joins = piece.is_empty(),
            Some(label) if joins => label.extend(["'", piece]),
            _ => labels.push(piece.to_owned()),
        }
    }
    labels
}
