//! From SQLite's constraints to predicates. SQLite compares the values that [`Column::read`] gives it, by its own rules
//! of affinity and collation, so a predicate is made only where it holds for every row that SQLite would keep.

use std::ffi::c_int;

use lakelet::contract::Parameter;
use lakelet_plugin::{Operator, Predicate};

use crate::api::{Constraint, Value, ffi};
use crate::columns::{Class, Column, EXACT_INTEGER_LIMIT};
use crate::connection::Connection;
use crate::statements::names_collation;

/// A longer list after IN skips little.
pub const MOST_MEMBERS: usize = 50_000;

/// A constraint's column, its operator, and whether its value is written in the statement.
pub type Term = (usize, c_int, bool);

fn operator(code: c_int) -> Option<Operator> {
    Some(match code {
        ffi::SQLITE_INDEX_CONSTRAINT_EQ | ffi::SQLITE_INDEX_CONSTRAINT_IS => Operator::Equal,
        ffi::SQLITE_INDEX_CONSTRAINT_LT => Operator::Less,
        ffi::SQLITE_INDEX_CONSTRAINT_LE => Operator::AtMost,
        ffi::SQLITE_INDEX_CONSTRAINT_GT => Operator::Greater,
        ffi::SQLITE_INDEX_CONSTRAINT_GE => Operator::AtLeast,
        _ => return None,
    })
}

/// Whether some value would make a predicate of it.
pub fn may_take(column: &Column, constraint: &Constraint) -> bool {
    let is_comparable = match column.class {
        Class::Boolean | Class::Integer | Class::Decimal | Class::Bytes => true,
        Class::Float => !column.is_single,
        Class::Date | Class::Timestamp | Class::Text => constraint.is_binary,
        Class::WideDecimal | Class::TextDecimal | Class::Variant | Class::Other => return false,
    };
    matches!(constraint.operator, ffi::SQLITE_INDEX_CONSTRAINT_ISNULL | ffi::SQLITE_INDEX_CONSTRAINT_ISNOTNULL)
        || is_comparable && operator(constraint.operator).is_some()
}

pub fn of_term(
    column: &Column,
    (_, code, is_literal): Term,
    value: &Value,
    connection: &Connection,
) -> Option<Predicate> {
    let name = column.name.clone();
    let operator = match (code, value) {
        (ffi::SQLITE_INDEX_CONSTRAINT_ISNULL, _) | (ffi::SQLITE_INDEX_CONSTRAINT_IS, Value::Null) => {
            return Some(Predicate::IsNull(name));
        }
        (ffi::SQLITE_INDEX_CONSTRAINT_ISNOTNULL, _) => return Some(Predicate::IsNotNull(name)),
        (_, Value::Null) => return Some(Predicate::In(name, Vec::new())),
        _ => operator(code)?,
    };
    let is_order = operator != Operator::Equal;
    // In a database in UTF-16, BINARY orders text by those bytes.
    let is_utf8 = || connection.database.select("SELECT length(CAST('a' AS BLOB))", 0).is_ok_and(|it| it == ["1"]);
    match column.class {
        Class::Text | Class::Date | Class::Timestamp if is_order && !is_utf8() => None,
        // Beside a column of numeric affinity, text that spells a number becomes one, and so less than any text.
        Class::Text if matches!(operator, Operator::Less | Operator::AtMost) && !is_literal => {
            Some(Predicate::Compare(name, operator, value.as_str()?.max(":").into()))
        }
        Class::Date | Class::Timestamp => of_moment(column, operator, value.as_str()?),
        _ => Some(Predicate::Compare(name, operator, parameter(column, value)?)),
    }
}

pub fn of_list(column: &Column, members: &[Value], connection: &Connection) -> Option<Predicate> {
    if matches!(column.class, Class::Text | Class::Date | Class::Timestamp) && names_collation(connection) {
        return None;
    }
    let members = members.iter().filter(|member| !matches!(member, Value::Null));
    if column.class == Class::Timestamp {
        let terms = members.map(|member| of_moment(column, Operator::Equal, member.as_str()?));
        return terms.collect::<Option<_>>().map(Predicate::Any);
    }
    Some(Predicate::In(column.name.clone(), members.map(|it| parameter(column, it)).collect::<Option<_>>()?))
}

/// The value, if SQLite compares it with the column as the component does.
fn parameter(column: &Column, value: &Value) -> Option<Parameter> {
    let is_number = matches!(column.class, Class::Integer | Class::Decimal | Class::Float);
    match (column.class, value) {
        (Class::Boolean, Value::Integer(number @ (0 | 1))) => Some((*number == 1).into()),
        (_, Value::Integer(number)) if is_number => Some((*number).into()),
        (_, Value::Real(number)) if is_number && number.abs() < EXACT_INTEGER_LIMIT => {
            Some(Parameter::typed("double", format_args!("{number:?}")))
        }
        (_, Value::Text(_)) if is_number => value.as_str()?.parse::<i64>().ok().map(Parameter::from),
        (Class::Bytes, Value::Blob(bytes)) => Some(Parameter::bytes(bytes)),
        (Class::Text, _) => value.as_str().map(Parameter::from),
        (Class::Date, _) => value.as_str().filter(|text| spelled_start(text) == Some(text)).map(moment),
        _ => None,
    }
}

/// SQLite compares dates and timestamps as text, with any text. The day or the second with which that begins decides
/// for all values outside that day or second.
fn of_moment(column: &Column, operator: Operator, text: &str) -> Option<Predicate> {
    let compare = |operator, value| Predicate::Compare(column.name.clone(), operator, value);
    let start = spelled_start(text)?;
    let (from, to) = if column.class == Class::Date {
        let day = moment(&start[..DATE_LENGTH]);
        (compare(Operator::AtLeast, day.clone()), compare(Operator::AtMost, day))
    } else {
        let end = if start.len() == DATE_LENGTH { " 23:59:59.999999999" } else { ".999999999" };
        (compare(Operator::AtLeast, moment(start)), compare(Operator::AtMost, moment(&[start, end].concat())))
    };
    Some(match operator {
        Operator::Greater | Operator::AtLeast => from,
        // A later year is spelled with a sign, which comes before every digit.
        Operator::Less | Operator::AtMost => {
            Predicate::Any(vec![to, compare(Operator::Greater, moment("9999-12-31 23:59:59"))])
        }
        _ => Predicate::All(vec![from, to]),
    })
}

const DATE_LENGTH: usize = "2024-05-14".len();

/// The start of the text that has the form `2024-05-14 10:15:00`, or else `2024-05-14`.
fn spelled_start(text: &str) -> Option<&str> {
    const FORM: &str = "0000-00-00 00:00:00";
    let fits = |(byte, form): &(u8, u8)| if *form == b'0' { byte.is_ascii_digit() } else { byte == form };
    let fitting = text.bytes().zip(FORM.bytes()).take_while(fits).count();
    [FORM.len(), DATE_LENGTH].into_iter().find(|length| *length <= fitting).map(|length| &text[..length])
}

fn moment(text: &str) -> Parameter {
    Parameter::typed(if text.len() == DATE_LENGTH { "date" } else { "timestamp" }, text)
}
