//! Column defaults, and the placeholders of retractions.
//!
//! Java casts a default from text by rules of its own (`DefaultValueUtils`). A
//! default is respelled here as JSON, and refused unless both would read it alike.

use arrow_array::{
    Array, ArrayRef, Date32Array, Time32MillisecondArray, TimestampMicrosecondArray, TimestampMillisecondArray,
    TimestampNanosecondArray, TimestampSecondArray,
};
use serde_json::{Map, Value};

use super::column::Source;
use super::fault::{Flaw, quoted, within, without_row};
use super::nested::entry_types;
use super::parse::is_null_marker;
use super::spell::{spell_all, write_hex};
use crate::base::error::{Error, Result};
use crate::model::types::{Field, TypeKind};

/// Refuses a default that does not fit its column, or that Java's `DefaultValueUtils` could not read.
pub fn check_default(field: &Field) -> Result<()> {
    default_value(field).transpose().map(drop).map_err(|error| within(error, &field.name))
}

/// One row, which is not null.
pub fn default_value(field: &Field) -> Option<Result<ArrayRef>> {
    let (literal, kind) = (field.default_value.as_deref()?, &field.data_type.kind);
    let text = literal.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).unwrap_or(literal);
    // Only for a map does Java (`StringToMapCastRule`) take this to mean no default.
    if matches!(kind, TypeKind::Map(..)) && text.eq_ignore_ascii_case("NULL") {
        return None;
    }
    Some(respell(text, kind).and_then(|json| one_row(&json, kind)).map_err(|mut error| {
        error.message = format!("in the default, {}", error.message);
        error
    }))
}

/// The value that a retraction stores in a NOT NULL column which it leaves out.
pub fn placeholder(kind: &TypeKind) -> Result<ArrayRef> {
    fn least(kind: &TypeKind) -> Value {
        match kind {
            TypeKind::Char(_) | TypeKind::VarChar(_) => "".into(),
            TypeKind::Binary(_) | TypeKind::VarBinary(_) => "0x".into(),
            TypeKind::Date | TypeKind::Timestamp { .. } => "1970-01-01".into(),
            TypeKind::Time(_) => "00:00".into(),
            TypeKind::Array(_) => Value::Array(Vec::new()),
            TypeKind::Map(..) | TypeKind::Multiset(_) => Map::new().into(),
            TypeKind::Row(members) => {
                let required = members.iter().filter(|member| !member.data_type.nullable);
                required.map(|member| (member.name.clone(), least(&member.data_type.kind))).collect()
            }
            _ => 0.into(),
        }
    }
    one_row(&least(kind), kind)
}

fn one_row(json: &Value, kind: &TypeKind) -> Result<ArrayRef> {
    Source::Json(vec![&json.to_string()]).convert(kind, None).map_err(without_row)
}

fn respell(text: &str, kind: &TypeKind) -> Result<Value> {
    let unreadable = |hint: &str| Error::invalid(format!("expected {kind} but found {}; {hint}", quoted(text)));
    let part = |text: &str, kind: &TypeKind| if text == "null" { Ok(Value::Null) } else { respell(text, kind) };
    match kind {
        TypeKind::Array(element) => {
            let items = items(text, "[", "]").or_else(|| items(text, "ARRAY(", ")"));
            let items = items.ok_or_else(|| unreadable("write it like [a, b], with no quotes around text"))?;
            items.into_iter().map(|item| part(item, &element.kind)).collect()
        }
        TypeKind::Row(members) => {
            let items = items(text, "{", "}").or_else(|| items(text, "STRUCT(", ")"));
            let items = items.filter(|items| items.is_empty() || items.len() == members.len());
            let items = items.ok_or_else(|| unreadable("write every member's value, like {a, b}"))?;
            let member =
                |(member, item): (&Field, &str)| Ok((member.name.clone(), part(item, &member.data_type.kind)?));
            members.iter().zip(items).map(member).collect()
        }
        TypeKind::Map(..) => {
            let entries = entry_types(kind).zip(entries(text));
            let ((key, value), entries) = entries.ok_or_else(|| unreadable("write it like {a -> 1, b -> 2}"))?;
            let entry = |(key_text, value_text)| match part(key_text, &key.kind)? {
                Value::Null => Err(unreadable("a key cannot be null")),
                Value::String(key) => Ok((key, part(value_text, &value.kind)?)),
                nested => Ok((nested.to_string(), part(value_text, &value.kind)?)),
            };
            entries.into_iter().map(entry).collect()
        }
        TypeKind::Multiset(_) | TypeKind::Variant | TypeKind::Unsupported(_) => {
            Err(unreadable("this type takes no default"))
        }
        _ => respell_scalar(text, kind).map(Value::String).ok_or_else(|| Flaw::Spelling.error(kind, &quoted(text))),
    }
}

fn respell_scalar(text: &str, kind: &TypeKind) -> Option<String> {
    let is_shared = match (kind, text.parse::<i64>()) {
        (TypeKind::Char(_) | TypeKind::VarChar(_), _) => true,
        (TypeKind::Binary(_) | TypeKind::VarBinary(_), _) => {
            let mut hex = Vec::new();
            write_hex(text.as_bytes(), &mut hex).ok()?;
            return String::from_utf8(hex).ok();
        }
        _ if is_null_marker(text) || text.trim() != text => false,
        (TypeKind::Date | TypeKind::Time(_) | TypeKind::Timestamp { .. }, Ok(count)) => {
            return since_epoch(count, kind);
        }
        (TypeKind::Date, _) => text.len() == "2024-05-14".len(),
        (TypeKind::Time(_), _) => !text.contains(','),
        (TypeKind::Timestamp { .. }, _) => match text.as_bytes().get("2024-05-14".len()..)? {
            [] => true,
            [b' ', time @ ..] if time.len() < "10:15:00".len() => false,
            [b' ' | b'T', time @ ..] => time.iter().all(|byte| b"0123456789:.".contains(byte)),
            _ => false,
        },
        (TypeKind::Float | TypeKind::Double, _) => {
            text.contains(|c: char| c.is_ascii_digit()) || ["NaN", "Infinity", "-Infinity"].contains(&text)
        }
        (TypeKind::Boolean | TypeKind::Decimal { .. }, _) => true,
        _ => !text.contains(['e', 'E']),
    };
    is_shared.then(|| text.to_owned())
}

/// Java's `BinaryStringUtils` reads a bare integer as a count of the type's unit.
fn since_epoch(count: i64, kind: &TypeKind) -> Option<String> {
    let array: &dyn Array = match kind {
        TypeKind::Date => &Date32Array::from_value(count.try_into().ok()?, 1),
        TypeKind::Time(_) => &Time32MillisecondArray::from_value(count.try_into().ok()?, 1),
        TypeKind::Timestamp { precision: 0, instant: false } => &TimestampSecondArray::from_value(count, 1),
        TypeKind::Timestamp { precision: 3, instant: false } => &TimestampMillisecondArray::from_value(count, 1),
        TypeKind::Timestamp { precision: 6, instant: false } => &TimestampMicrosecondArray::from_value(count, 1),
        TypeKind::Timestamp { precision: 9, instant: false } => &TimestampNanosecondArray::from_value(count, 1),
        _ => return None,
    };
    Some(spell_all(array, None).ok()?.value(0).to_owned())
}

/// The items between two brackets. Java's `StringToArrayCastRule`, `StringToMapCastRule` and `StringToRowCastRule` keep
/// double quotes and backslashes in some literals and drop them in others, so text with either is refused.
fn items<'a>(text: &'a str, open: &str, close: &str) -> Option<Vec<&'a str>> {
    let (start, rest) = text.trim().split_at_checked(open.len())?;
    let inner = rest.strip_suffix(close)?.trim();
    if !start.eq_ignore_ascii_case(open) || inner.contains(['"', '\\', '\n', '\r']) {
        return None;
    }
    let mut depth = 0_usize;
    let is_separator = |c: char| {
        depth = (depth + usize::from("[{(".contains(c))).saturating_sub(usize::from(")}]".contains(c)));
        c == ',' && depth == 0
    };
    Some(inner.split(is_separator).filter(|item| !item.is_empty()).map(str::trim).collect())
}

fn entries(text: &str) -> Option<Vec<(&str, &str)>> {
    if let Some(entries) = items(text, "{", "}") {
        let halves =
            entries.into_iter().map(|entry| entry.split_once("->").filter(|(k, v)| !k.is_empty() && !v.is_empty()));
        return halves.map(|halves| halves.map(|(key, value)| (key.trim(), value.trim()))).collect();
    }
    let items = items(text, "MAP(", ")")?;
    let (pairs, []) = items.as_chunks() else { return None };
    Some(pairs.iter().map(|&[key, value]| (key, value)).collect())
}
