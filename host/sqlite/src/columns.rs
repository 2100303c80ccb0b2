//! Converts values between SQLite and the component, which takes rows as JSON and returns every value as text.

use std::borrow::Cow;
use std::io::Write;

use arrow_schema::{DataType, Field};
use lakelet::contract::{holds_variant, is_variant};
use lakelet_plugin::{Failure, Result};
use serde_json::value::RawValue;

use crate::api::Value;
use crate::decimals::{COLLATION, FLOAT_DIGITS, fits_float};

/// A whole number with no more digits fits an INTEGER.
const INTEGER_DIGITS: u8 = 18;
/// From here on, several whole numbers round to the same float.
pub const EXACT_INTEGER_LIMIT: f64 = (1_u64 << 53) as f64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Boolean,
    Integer,
    Float,
    /// SQLite has a number for each of its values.
    Decimal,
    /// A value is text if SQLite has no number for it.
    WideDecimal,
    /// Every value is text, as the user has asked.
    TextDecimal,
    Bytes,
    Date,
    Timestamp,
    Text,
    Variant,
    /// Times, and nested values as JSON.
    Other,
}

#[derive(PartialEq)]
pub struct Column {
    pub name: String,
    pub class: Class,
    pub holds_variant: bool,
    /// A FLOAT is read as the double that its shortest text spells, which is not its exact value.
    pub is_single: bool,
    /// The name as a member of a JSON object, with its colon.
    label: String,
}

impl Column {
    pub fn new(name: &str, class: Class) -> Self {
        let label = format!("{}:", serde_json::Value::from(name));
        Self { name: name.to_owned(), class, holds_variant: false, is_single: false, label }
    }

    pub fn of(field: &Field, text_decimals: bool) -> Self {
        let class = match field.data_type() {
            DataType::Boolean => Class::Boolean,
            DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Int64 => Class::Integer,
            DataType::Float32 | DataType::Float64 => Class::Float,
            DataType::Decimal128(..) if text_decimals => Class::TextDecimal,
            DataType::Decimal128(..=INTEGER_DIGITS, 0) => Class::Decimal,
            DataType::Decimal128(digits, _) if usize::from(*digits) <= FLOAT_DIGITS => Class::Decimal,
            DataType::Decimal128(..) => Class::WideDecimal,
            DataType::Binary => Class::Bytes,
            DataType::Date32 => Class::Date,
            DataType::Timestamp(..) => Class::Timestamp,
            DataType::Utf8 => Class::Text,
            DataType::Struct(members) if is_variant(members) => Class::Variant,
            _ => Class::Other,
        };
        let is_single = *field.data_type() == DataType::Float32;
        Self { holds_variant: holds_variant(field), is_single, ..Self::new(field.name(), class) }
    }

    pub fn declaration(&self) -> String {
        let affinity = match self.class {
            Class::Boolean | Class::Integer => "INTEGER",
            Class::Float => "REAL",
            Class::Decimal | Class::WideDecimal => "NUMERIC",
            Class::Bytes => "BLOB",
            Class::Date | Class::Timestamp | Class::Text | Class::TextDecimal | Class::Variant | Class::Other => "TEXT",
        };
        match self.class {
            Class::WideDecimal | Class::TextDecimal => {
                format!("{} {affinity} COLLATE {}", quote(&self.name), COLLATION.to_string_lossy())
            }
            _ => format!("{} {affinity}", quote(&self.name)),
        }
    }

    /// What SQLite has no number for, such as NaN, stays text. Every value that this gives can be written back.
    pub fn read<'a>(&self, text: Option<&'a str>) -> Value<'a> {
        let Some(text) = text else { return Value::Null };
        let real = || text.parse().ok().filter(|number: &f64| !number.is_nan()).map(Value::Real);
        let integer = |digits: &str| digits.parse().ok().map(Value::Integer);
        let value = match self.class {
            Class::Boolean => Some(Value::Integer((text == "true").into())),
            Class::Integer => integer(text),
            Class::Float => real(),
            Class::Decimal | Class::WideDecimal if text.contains('.') && fits_float(text) => real(),
            Class::Decimal | Class::WideDecimal => integer(text),
            Class::Bytes => from_hex(text).map(|bytes| Value::Blob(bytes.into())),
            // The format of SQLite's own date functions, so that the two can be compared.
            Class::Timestamp => Some(Value::Text(text.trim_end_matches('Z').replace('T', " ").into_bytes().into())),
            Class::Date | Class::Text | Class::TextDecimal | Class::Variant | Class::Other => None,
        };
        value.unwrap_or(Value::Text(Cow::Borrowed(text.as_bytes())))
    }

    /// Appends a member to a JSON object, with a comma after it.
    pub fn write(&self, value: &Value, line: &mut Vec<u8>) -> Result<()> {
        let unfit = |cause: &str| Err(Failure::invalid(cause).in_column(&self.name));
        line.extend_from_slice(self.label.as_bytes());
        let written = match value {
            Value::Null => line.write_all(b"null"),
            Value::Integer(_) | Value::Real(_) if self.class == Class::Bytes => {
                return unfit("expected a BLOB but found a number");
            }
            Value::Integer(number) => write!(line, "{number}"),
            Value::Real(number) if !self.takes_float(*number) => {
                return unfit(&format!(
                    "the float {number:?} may have lost digits; give the number as text, in quotes"
                ));
            }
            Value::Real(number) if number.is_finite() => write!(line, "{number:?}"),
            Value::Real(number) => write!(line, "\"{}Infinity\"", if *number < 0. { "-" } else { "" }),
            Value::Text(_) if self.class == Class::Bytes => {
                return unfit("expected a BLOB but found text; use CAST(… AS BLOB) or unhex()");
            }
            Value::Text(_) => match value.as_str() {
                // The JSON is embedded as it is. In quotes, it would be stored as a VARIANT that holds one string.
                Some(text) if self.class == Class::Variant => match serde_json::from_str::<&RawValue>(text) {
                    Ok(json) => line.write_all(json.get().replace(['\n', '\r'], " ").as_bytes()),
                    Err(error) => return unfit(&format!("expected JSON, as json_quote() makes of a text: {error}")),
                },
                Some(text) => serde_json::to_writer(&mut *line, text).map_err(Into::into),
                None => return unfit("the text is not UTF-8"),
            },
            Value::Blob(bytes) if self.class == Class::Bytes => {
                let digit = |half: u8| b"0123456789abcdef"[usize::from(half)];
                line.extend_from_slice(b"\"0x");
                line.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
                line.write_all(b"\"")
            }
            Value::Blob(_) => return unfit("found a BLOB, which fits only a column of bytes"),
        };
        line.push(b',');
        written.or_else(|error| unfit(&error.to_string()))
    }

    fn takes_float(&self, number: f64) -> bool {
        match self.class {
            Class::Integer | Class::Decimal => number.abs() < EXACT_INTEGER_LIMIT,
            Class::WideDecimal => fits_float(&number.to_string()),
            Class::TextDecimal => false,
            _ => true,
        }
    }
}

pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |character: u8| char::from(character).to_digit(16).map(|digit| digit as u8);
    let pairs = text.trim_start_matches("0x").as_bytes().chunks_exact(2);
    pairs.map(|pair| Some(digit(pair[0])? << 4 | digit(pair[1])?)).collect()
}
