//! A VARIANT as JSON. Values that JSON has no type for are strings, spelled as columns of their type are.

use std::io::{self, Write};

use super::size::ensure_fits;
use super::spell::{write_date, write_decimal, write_hex, write_time};
use super::times::{NANOS_PER_SECOND, SECONDS_PER_DAY};
use crate::model::variant::Value;

const NANOS_PER_DAY: i64 = NANOS_PER_SECOND * SECONDS_PER_DAY;

pub fn write_variant(value: &Value, out: &mut Vec<u8>) -> io::Result<()> {
    match *value {
        Value::Null => out.write_all(b"null"),
        Value::Boolean(truth) => write!(out, "{truth}"),
        Value::Integer(number) => write!(out, "{number}"),
        Value::Float(number) if number.is_finite() => write!(out, "{number:?}"),
        Value::Double(number) if number.is_finite() => write!(out, "{number:?}"),
        Value::Decimal { unscaled, scale } => write_decimal(&unscaled, scale.into(), out),
        Value::Text(ref text) => Ok(serde_json::to_writer(out, &**text)?),
        Value::Array(ref items) => {
            out.push(b'[');
            for (place, item) in items.iter().enumerate() {
                out.extend((place > 0).then_some(b','));
                write_variant(item, out)?;
            }
            out.write_all(b"]")
        }
        Value::Object(ref members) => {
            out.push(b'{');
            for (place, (name, item)) in members.iter().enumerate() {
                // A long key is stored once, however often it is used.
                ensure_fits(out.len() as u64).map_err(|error| io::Error::other(error.message))?;
                out.extend((place > 0).then_some(b','));
                serde_json::to_writer(&mut *out, &**name)?;
                out.push(b':');
                write_variant(item, out)?;
            }
            out.write_all(b"}")
        }
        _ => {
            out.push(b'"');
            write_unquoted(value, out)?;
            out.write_all(b"\"")
        }
    }
}

fn write_unquoted(value: &Value, out: &mut Vec<u8>) -> io::Result<()> {
    match *value {
        Value::Float(number) => write_unquoted(&Value::Double(number.into()), out),
        Value::Double(f64::INFINITY) => out.write_all(b"Infinity"),
        Value::Double(f64::NEG_INFINITY) => out.write_all(b"-Infinity"),
        Value::Date(days) => write_date(days.into(), out),
        Value::Time { micros } => write_time(micros, NANOS_PER_DAY / 1000, out),
        Value::Timestamp { ticks, in_nanos, instant } => {
            let per_day = if in_nanos { NANOS_PER_DAY } else { NANOS_PER_DAY / 1000 };
            write_date(ticks.div_euclid(per_day), out)?;
            out.push(b'T');
            write_time(ticks.rem_euclid(per_day), per_day, out)?;
            out.write_all(if instant { b"Z" } else { b"" })
        }
        Value::Uuid(bits) => {
            let hex = format!("{bits:032x}");
            write!(out, "{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
        }
        Value::Bytes(bytes) => write_hex(bytes, out),
        _ => out.write_all(b"NaN"),
    }
}
