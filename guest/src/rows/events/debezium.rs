//! Debezium's events, as Kafka Connect's `JsonConverter` writes them with or without their schema.

use std::collections::BTreeMap;

use lakelet_contract::decimal_type;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::encoding::{Encoding, MICROS_IN_DAY, MILLIS_IN_DAY, NANOS_IN_DAY};
use super::{Change, Declared, Event, Parser, TableName, image, members, not_an_event, object};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_NESTING;
use crate::model::types::{Field, MAX_LENGTH, TypeKind, parse_type};
use crate::rows::convert::quoted;

const TEXT: TypeKind = TypeKind::VarChar(MAX_LENGTH);

/// What Debezium puts in place of a value that PostgreSQL has not sent: as text, as bytes, and in arrays and maps.
const UNAVAILABLE: [&str; 7] = [
    r#""__debezium_unavailable_value""#,
    r#""X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==""#,
    r#"["__debezium_unavailable_value"]"#,
    r#"["X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="]"#,
    r#"["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]"#,
    "[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]",
    r#"{"__debezium_unavailable_value":"__debezium_unavailable_value"}"#,
];

/// The same for an hstore that is spelled as JSON.
const UNAVAILABLE_HSTORE: &str = r#""{\"__debezium_unavailable_value\":\"__debezium_unavailable_value\"}""#;

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    schema: Option<&'a RawValue>,
    payload: Option<&'a RawValue>,
    op: Option<String>,
    before: Option<&'a RawValue>,
    after: Option<&'a RawValue>,
    source: Option<Source<'a>>,
}

#[derive(Default, Deserialize)]
struct Source<'a> {
    db: Option<String>,
    schema: Option<String>,
    table: Option<String>,
    #[serde(borrow)]
    lsn: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Schema {
    r#type: String,
    name: Option<String>,
    field: Option<String>,
    default: Option<Box<RawValue>>,
    #[serde(default)]
    parameters: BTreeMap<String, String>,
    #[serde(default)]
    fields: Vec<Schema>,
    items: Option<Box<Schema>>,
    keys: Option<Box<Schema>>,
    values: Option<Box<Schema>>,
}

pub fn is_unavailable(json: &str) -> bool {
    match json.as_bytes() {
        // Whoever passed the event on may have spaced it out.
        [b'[' | b'{', ..] if json.len() < 1024 => {
            UNAVAILABLE.iter().any(|mark| json.bytes().filter(|byte| !byte.is_ascii_whitespace()).eq(mark.bytes()))
        }
        _ => UNAVAILABLE.contains(&json) || json == UNAVAILABLE_HSTORE,
    }
}

pub fn parse<'a>(mut json: &'a str, parser: &mut Parser) -> Result<Option<Event<'a>>> {
    let mut envelope: Envelope = object(json)?;
    let schema = envelope.schema.filter(|schema| envelope.op.is_none() && schema.get().starts_with('{'));
    if let (None, Some(payload)) = (&envelope.op, envelope.payload) {
        json = payload.get();
        envelope = object(json)?;
    }
    let Envelope { op, before, after, source, .. } = envelope;
    let change = match op.as_deref() {
        Some("c" | "r") => Some(Change::Insert(image(after, "after")?)),
        Some("u") => Some(Change::Update(before.map(|it| members(it.get())).transpose()?, image(after, "after")?)),
        Some("d") => Some(Change::Delete(image(before, "before")?)),
        Some("t") => None,
        Some("m") => return Ok(None),
        Some(other) => return Err(Error::invalid(format!("Debezium has no `op` {}", quoted(other)))),
        None if is_notice(json)? => return Ok(None),
        None => return Err(not_an_event("Debezium", "op")),
    };
    let Source { db, schema: namespace, table, lsn } = source.unwrap_or_default();
    Ok(Some(Event {
        table: TableName { database: db, schema: namespace, name: table },
        truncates: change.is_none(),
        changes: change.into_iter().collect(),
        columns: schema.map(|schema| parser.columns(schema.get(), columns)).transpose()?,
        key: Vec::new(),
        lsn: lsn.map(RawValue::get),
    }))
}

/// Whether it is a wrapped tombstone, a heartbeat, a change of a schema, or the edge of a transaction.
fn is_notice(json: &str) -> Result<bool> {
    let members = members(json)?;
    let has = |names: &[&str]| names.iter().all(|name| members.iter().any(|member| member.0.0 == *name));
    Ok(members.len() == 2 && has(&["schema", "payload"])
        || members.len() == 1 && has(&["ts_ms"])
        || has(&["source", "ddl"])
        || has(&["status", "id", "event_count"]))
}

fn columns(json: &str) -> Result<Vec<Declared>> {
    let envelope: Schema = object(json)?;
    let row = envelope.fields.iter().find(|it| matches!(it.field.as_deref(), Some("after" | "before")));
    let column = |schema: &Schema| {
        let name = schema.field.clone().unwrap_or_default();
        let (kind, encoding) = schema.declared(0).map_err(|error| error.in_column(&name))?;
        Ok(Declared { name, kind, encoding, default: schema.default.as_ref().map(|json| json.get().to_owned()) })
    };
    row.iter().flat_map(|row| &row.fields).map(column).collect()
}

impl Schema {
    fn declared(&self, depth: usize) -> Result<(TypeKind, Encoding)> {
        let timestamp = |precision, instant| TypeKind::Timestamp { precision, instant };
        let parameter = |name: &str| self.parameters.get(name).and_then(|text| text.parse::<i32>().ok());
        let name = self.name.as_deref().unwrap_or_default();
        let prefixes = ["io.debezium.time.", "io.debezium.data.", "org.apache.kafka.connect.data."];
        Ok(match prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or_default() {
            "Date" => (TypeKind::Date, Encoding::Days),
            "Time" => (TypeKind::Time(3), Encoding::Time(MILLIS_IN_DAY)),
            // Paimon keeps a time only to the millisecond.
            "MicroTime" => (TEXT, Encoding::Time(MICROS_IN_DAY)),
            "NanoTime" => (TEXT, Encoding::Time(NANOS_IN_DAY)),
            "Timestamp" => (timestamp(3, false), Encoding::Epoch(MILLIS_IN_DAY)),
            "MicroTimestamp" => (timestamp(6, false), Encoding::Epoch(MICROS_IN_DAY)),
            "NanoTimestamp" => (timestamp(9, false), Encoding::Epoch(NANOS_IN_DAY)),
            "ZonedTimestamp" => (timestamp(6, true), Encoding::Plain),
            "IsoDate" => (TypeKind::Date, Encoding::EndsInZ),
            "IsoTime" => (TEXT, Encoding::EndsInZ),
            "IsoTimestamp" => (timestamp(6, false), Encoding::EndsInZ),
            "VariableScaleDecimal" => (TEXT, Encoding::VariableDecimal),
            "Decimal" => {
                let scale =
                    parameter("scale").ok_or_else(|| Error::invalid("the schema gives the decimal no scale"))?;
                let precision = parameter("connect.decimal.precision").unwrap_or(38);
                (parse_type(&decimal_type(precision, scale))?.kind, Encoding::Decimal(scale))
            }
            _ => return self.physical(depth),
        })
    }

    fn physical(&self, depth: usize) -> Result<(TypeKind, Encoding)> {
        if depth > MAX_NESTING {
            return Err(Error::invalid(format!("a type nests at most {MAX_NESTING} deep")));
        }
        let kind = match (self.r#type.as_str(), &self.items, &self.keys, &self.values) {
            ("boolean", ..) => TypeKind::Boolean,
            ("int8", ..) => TypeKind::TinyInt,
            ("int16", ..) => TypeKind::SmallInt,
            ("int32", ..) => TypeKind::Int,
            ("int64", ..) => TypeKind::BigInt,
            ("float" | "float32", ..) => TypeKind::Float,
            ("double" | "float64", ..) => TypeKind::Double,
            ("bytes", ..) => return Ok((TypeKind::VarBinary(MAX_LENGTH), Encoding::Base64)),
            ("array", Some(items), ..) => {
                let (kind, encoding) = items.declared(depth + 1)?;
                return Ok((TypeKind::Array(kind.nullable().into()), Encoding::Array(encoding.into())));
            }
            ("map", _, Some(keys), Some(values)) if keys.r#type == "string" => {
                let (kind, encoding) = values.declared(depth + 1)?;
                let kind = TypeKind::Map(TEXT.nullable().into(), kind.nullable().into());
                return Ok((kind, Encoding::Map(encoding.into())));
            }
            ("struct", ..) if !self.fields.is_empty() => {
                let (mut fields, mut encodings) = (Vec::new(), Vec::new());
                for member in &self.fields {
                    let (name, (kind, encoding)) =
                        (member.field.clone().unwrap_or_default(), member.declared(depth + 1)?);
                    fields.push(Field::new(0, &name, kind.nullable()));
                    encodings.push((name, encoding));
                }
                return Ok((TypeKind::Row(fields), Encoding::Row(encodings)));
            }
            _ => TEXT,
        };
        Ok((kind, Encoding::Plain))
    }
}
