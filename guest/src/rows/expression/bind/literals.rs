//! Values that are written in the text, or bound to its placeholders.

use percent_encoding::percent_decode_str;
use sqlparser::ast::Value;

use super::Binder;
use crate::base::error::{Error, Result, suggestion};
use crate::model::datum::Datum;
use crate::model::types::{MAX_LENGTH, TypeKind};
use crate::rows::convert::shortened;
use crate::rows::expression::functions::cast::{number_constant, parsed};
use crate::rows::expression::functions::times::Unit;
use crate::rows::expression::parse::unsupported;
use crate::rows::expression::tree::{Node, STRING, Tree};

const BYTES: TypeKind = TypeKind::VarBinary(MAX_LENGTH);

impl Binder<'_> {
    pub(super) fn literal(&self, value: &Value) -> Result<Tree> {
        match value {
            Value::Null => Ok(Node::untyped()),
            Value::Boolean(truth) => Node::of_value(Datum::Int((*truth).into()), TypeKind::Boolean),
            Value::Number(text, _) => number_constant(text),
            Value::SingleQuotedString(text) => typed(text, &STRING),
            Value::HexStringLiteral(digits) => typed(digits, &BYTES),
            Value::Placeholder(name) => parameter(self.spelling(name)?).map_err(|error| about(name, error)),
            _ => Err(unsupported()),
        }
    }

    /// The members of a list, or else the one value.
    pub(super) fn parameters(&self, name: &str) -> Result<Vec<Tree>> {
        let spelling = self.spelling(name)?;
        let member = |encoded| {
            parameter(&percent_decode_str(encoded).decode_utf8().map_err(|_| Error::invalid("it is not UTF-8"))?)
        };
        let members = match spelling.strip_prefix("list:") {
            Some(members) => members.split_terminator(',').map(member).collect(),
            None => parameter(spelling).map(|only| vec![only]),
        };
        members.map_err(|error| about(name, error))
    }

    fn spelling(&self, placeholder: &str) -> Result<&str> {
        let Some(name) = placeholder.strip_prefix('$').filter(|name| !name.is_empty()) else {
            return Err(Error::invalid("write a placeholder like $name or $1"));
        };
        let given = &self.statement.parameters;
        given.iter().rfind(|(known, _)| known == name).map(|(_, value)| value.as_str()).ok_or_else(|| {
            let near = suggestion(name, given.iter().map(|(known, _)| known.as_str()));
            Error::invalid(format!("no parameter `{}` was given{near}", shortened(name)))
        })
    }
}

fn about(placeholder: &str, mut error: Error) -> Error {
    error.message = format!("the parameter {}: {}", shortened(placeholder), error.message);
    error
}

fn parameter(spelling: &str) -> Result<Tree> {
    let (kind, text) = match spelling.split_once(':') {
        None if spelling == "null" => return Ok(Node::untyped()),
        Some(("integer" | "decimal", text)) => return number_constant(text),
        Some(("text", text)) => (STRING, text),
        Some(("boolean", text)) => (TypeKind::Boolean, text),
        Some(("double", text)) => (TypeKind::Double, text),
        Some(("bytes", text)) => (BYTES, text),
        Some(("date", text)) => (TypeKind::Date, text),
        Some(("time", text)) => (TypeKind::Time(3), text),
        Some(("timestamp", text)) => (TypeKind::Timestamp { precision: 6, instant: false }, text),
        Some(("instant", text)) => (TypeKind::Timestamp { precision: 6, instant: true }, text),
        Some(("list", _)) => return Err(Error::invalid("a list can stand only among the members of IN")),
        _ => return Err(Error::invalid("expected null, or a type and a value such as text:abc or integer:5")),
    };
    typed(text, &kind)
}

/// Such as `DATE '2024-05-14'`. A time keeps all its digits.
pub fn typed(text: &str, kind: &TypeKind) -> Result<Tree> {
    match kind {
        TypeKind::VarChar(_) => Node::of_value(Datum::Bytes(text.as_bytes().into()), STRING),
        TypeKind::VarBinary(_) if text.is_empty() => Node::of_value(Datum::Bytes(b"".into()), BYTES),
        _ => parsed(text, kind),
    }
}

/// Such as `1 day 12 hours`. Months come first, as in DuckDB.
pub fn interval(text: &str) -> Result<Vec<(Unit, Tree)>> {
    let words: Vec<_> = text.split_whitespace().collect();
    let (pairs @ [_, ..], []) = words.as_chunks() else { return Err(bad_interval()) };
    let (mut months, mut micros) = (0, 0);
    for [count, unit] in pairs {
        let count = i128::from(count.parse::<i64>().map_err(|_| bad_interval())?);
        match Unit::named(unit)? {
            Unit::Months(each) => months += count * each,
            Unit::Nanos(each) => micros += count * (each / 1000),
        }
    }
    let steps = [(Unit::Months(1), months), (Unit::Nanos(1000), micros)].into_iter();
    steps.map(|(unit, count)| Ok((unit, Node::of_value(Datum::Int(count), TypeKind::BigInt)?))).collect()
}

pub fn bad_interval() -> Error {
    Error::invalid("write an interval like INTERVAL 7 DAY or INTERVAL '1 day 12 hours'")
}
