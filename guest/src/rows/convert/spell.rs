//! Values as text and as JSON, spelled so that they convert back unchanged.

use std::fmt::{Debug, Display};
use std::io::{self, Write};

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, Float16Type, Float32Type, Float64Type,
};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, StringArray, downcast_integer_array};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType as Arrow, TimeUnit};
use chrono::{Datelike, NaiveDate};

use super::fault::{quoted, shortened};
use super::size::ensure_fits;
use super::spell_variant::write_variant;
use super::times::{NANOS_PER_SECOND, SECONDS_PER_DAY, durations, ticks};
use crate::base::error::{Error, Result};
use crate::model::types::{Field, TypeKind, is_variant};
use crate::model::variant::stored_value;

/// Appends the value at an index.
type Speller<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> io::Result<()> + 'a>;

/// Nulls stay null, and nested values become JSON.
pub fn to_text(column: &ArrayRef, kind: &TypeKind) -> Result<StringArray> {
    match column.as_string_opt::<i32>() {
        Some(texts) if kind.is_text() => Ok(texts.clone()),
        _ => spell_all(column, column.logical_nulls()),
    }
}

/// One object on each line, with every column.
pub fn to_json_lines(fields: &[Field], columns: &[ArrayRef]) -> Result<Vec<u8>> {
    let rows = columns.first().map_or(0, |column| column.len());
    if fields.len() != columns.len() || columns.iter().any(|column| column.len() != rows) {
        return Err(Error::internal("the columns to spell do not match their fields"));
    }
    let spell = object(fields.iter().map(|field| field.name.as_str()), columns)?;
    let mut lines = Vec::new();
    for index in 0..rows {
        spell(index, &mut lines).map_err(|error| Error::invalid(error.to_string()))?;
        lines.push(b'\n');
        ensure_fits(lines.len() as u64)?;
    }
    Ok(lines)
}

pub fn spell_all(array: &dyn Array, nulls: Option<NullBuffer>) -> Result<StringArray> {
    let spell = text(array)?;
    let mut bytes = Vec::new();
    let mut offsets = Vec::with_capacity(array.len() + 1);
    offsets.push(0);
    for index in 0..array.len() {
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(index)) {
            spell(index, &mut bytes).map_err(|error| Error::invalid(error.to_string()))?;
            ensure_fits(bytes.len() as u64)?;
        }
        offsets.push(bytes.len() as i32);
    }
    Ok(StringArray::try_new(OffsetBuffer::new(offsets.into()), bytes.into(), nulls)?)
}

/// A value for a message.
pub fn shown(array: &dyn Array, index: usize) -> String {
    match spell_all(&array.slice(index, 1), None) {
        Ok(spelled) if *array.data_type() == Arrow::Utf8 => quoted(spelled.value(0)),
        Ok(spelled) => shortened(spelled.value(0)),
        Err(_) => "a value".to_owned(),
    }
}

fn text(array: &dyn Array) -> Result<Speller<'_>> {
    Ok(match *array.data_type() {
        Arrow::Null => Box::new(|_, out| out.write_all(b"null")),
        Arrow::Boolean => {
            let values = array.as_boolean();
            Box::new(move |index, out| out.write_all(if values.value(index) { b"true" } else { b"false" }))
        }
        Arrow::Float16 => floats::<Float16Type, _>(array, f32::from),
        Arrow::Float32 => floats::<Float32Type, _>(array, f32::from),
        Arrow::Float64 => floats::<Float64Type, _>(array, f64::from),
        Arrow::Decimal32(_, scale) => decimals::<Decimal32Type>(array, scale),
        Arrow::Decimal64(_, scale) => decimals::<Decimal64Type>(array, scale),
        Arrow::Decimal128(_, scale) => decimals::<Decimal128Type>(array, scale),
        Arrow::Decimal256(_, scale) => decimals::<Decimal256Type>(array, scale),
        Arrow::Utf8 => {
            let values = array.as_string::<i32>();
            Box::new(move |index, out| out.write_all(values.value(index).as_bytes()))
        }
        Arrow::Binary => {
            let values = array.as_binary::<i32>();
            Box::new(move |index, out| write_hex(values.value(index), out))
        }
        Arrow::Duration(_) | Arrow::Interval(_) => Box::new(move |index, out| durations::write(array, index, out)),
        Arrow::List(_) => {
            let lists = array.as_list::<i32>();
            sequence(*b"[]", lists.value_offsets(), json(lists.values())?)
        }
        Arrow::Map(..) => {
            let maps = array.as_map();
            let (key, value) = (json_key(maps.keys())?, json(maps.values())?);
            let entry = move |index, out: &mut Vec<u8>| {
                key(index, out)?;
                out.push(b':');
                value(index, out)
            };
            sequence(*b"{}", maps.value_offsets(), Box::new(entry))
        }
        Arrow::Struct(ref members) if is_variant(members) => Box::new(move |index, out| {
            write_variant(
                &stored_value(array.as_struct(), index).map_err(|error| io::Error::other(error.message))?,
                out,
            )
        }),
        Arrow::Struct(ref members) => {
            object(members.iter().map(|member| member.name().as_str()), array.as_struct().columns())?
        }
        _ => downcast_integer_array!(
            array => Box::new(move |index, out| Ok(serde_json::to_writer(out, &array.value(index))?)),
            _ => moments(array)?,
        ),
    })
}

fn json(array: &dyn Array) -> Result<Speller<'_>> {
    let spell = match array.data_type() {
        Arrow::Utf8 => json_key(array)?,
        Arrow::Float32 | Arrow::Float64 => {
            let spell = text(array)?;
            Box::new(move |index, out: &mut Vec<u8>| {
                let start = out.len();
                spell(index, out)?;
                if !out.last().is_some_and(u8::is_ascii_digit) {
                    out.insert(start, b'"');
                    out.push(b'"');
                }
                Ok(())
            })
        }
        other if other.is_temporal() || *other == Arrow::Binary => json_key(array)?,
        _ => text(array)?,
    };
    Ok(match array.nulls() {
        Some(nulls) => {
            Box::new(move |index, out| if nulls.is_null(index) { out.write_all(b"null") } else { spell(index, out) })
        }
        None => spell,
    })
}

/// The value's text as a JSON string.
fn json_key(array: &dyn Array) -> Result<Speller<'_>> {
    if let Some(texts) = array.as_string_opt::<i32>() {
        return Ok(Box::new(move |index, out| Ok(serde_json::to_writer(out, texts.value(index))?)));
    }
    let spell = text(array)?;
    if array.data_type().is_nested() {
        return Ok(Box::new(move |index, out| {
            let mut inner = Vec::new();
            spell(index, &mut inner)?;
            Ok(serde_json::to_writer(out, &String::from_utf8_lossy(&inner))?)
        }));
    }
    Ok(Box::new(move |index, out| {
        out.push(b'"');
        spell(index, out)?;
        out.write_all(b"\"")
    }))
}

fn sequence<'a>([open, close]: [u8; 2], offsets: &'a [i32], item: Speller<'a>) -> Speller<'a> {
    Box::new(move |index, out| {
        out.push(open);
        for place in offsets[index]..offsets[index + 1] {
            if place > offsets[index] {
                out.push(b',');
            }
            item(place as usize, out)?;
        }
        out.write_all(&[close])
    })
}

fn object<'a, 'n>(names: impl Iterator<Item = &'n str>, columns: &'a [ArrayRef]) -> Result<Speller<'a>> {
    let mut members = Vec::with_capacity(columns.len());
    for (name, column) in names.zip(columns) {
        let separator = if members.is_empty() { "" } else { "," };
        members.push((format!("{separator}{}:", serde_json::Value::from(name)), json(column)?));
    }
    Ok(Box::new(move |index, out| {
        out.push(b'{');
        for (label, spell) in &members {
            out.extend_from_slice(label.as_bytes());
            spell(index, out)?;
        }
        out.write_all(b"}")
    }))
}

fn floats<T: ArrowPrimitiveType, F: Copy + Debug + Into<f64> + 'static>(
    array: &dyn Array,
    widen: fn(T::Native) -> F,
) -> Speller<'_> {
    let values = array.as_primitive::<T>();
    Box::new(move |index, out| {
        let value = widen(values.value(index));
        match value.into() {
            f64::INFINITY => out.write_all(b"Infinity"),
            f64::NEG_INFINITY => out.write_all(b"-Infinity"),
            _ => write!(out, "{value:?}"),
        }
    })
}

fn decimals<T: ArrowPrimitiveType<Native: Display>>(array: &dyn Array, scale: i8) -> Speller<'_> {
    let values = array.as_primitive::<T>();
    Box::new(move |index, out| write_decimal(&values.value(index), scale.into(), out))
}

pub fn write_decimal(unscaled: &dyn Display, scale: i16, out: &mut Vec<u8>) -> io::Result<()> {
    let (start, places) = (out.len(), usize::from(scale.unsigned_abs()));
    write!(out, "{unscaled}")?;
    let start = start + usize::from(out[start] == b'-');
    if scale > 0 {
        let zeros = (places + 1).saturating_sub(out.len() - start);
        out.resize(out.len() + zeros, b'0');
        out[start..].rotate_right(zeros);
        out.insert(out.len() - places, b'.');
    } else if out[start] != b'0' {
        out.resize(out.len() + places, b'0');
    }
    Ok(())
}

/// Empty text would come back as null, so no bytes are `0x`.
pub fn write_hex(bytes: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    out.extend(bytes.iter().flat_map(|&byte| [DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]]));
    if bytes.is_empty() { out.write_all(b"0x") } else { Ok(()) }
}

fn moments(array: &dyn Array) -> Result<Speller<'static>> {
    let arrow = array.data_type();
    let (values, per_day) = ticks(array).ok_or_else(|| Error::internal(format!("{arrow} has no spelling")))?;
    let is_time = matches!(arrow, Arrow::Time32(_) | Arrow::Time64(_));
    let is_date = matches!(arrow, Arrow::Date32 | Arrow::Date64);
    let zone: &[u8] = if matches!(arrow, Arrow::Timestamp(_, Some(_))) { b"Z" } else { b"" };
    // DuckDB and PostgreSQL keep infinity as the largest number. In nanoseconds, that is a day of 2262.
    let infinity = match arrow {
        Arrow::Date32 => Some(i32::MAX.into()),
        Arrow::Timestamp(unit, _) if *unit != TimeUnit::Nanosecond => Some(i64::MAX),
        _ => None,
    };
    Ok(Box::new(move |index, out| {
        let value = values[index];
        if infinity.is_some_and(|infinity| value.saturating_abs() >= infinity) {
            return out.write_all(if value < 0 { b"-infinity" } else { b"infinity" });
        }
        if is_time {
            out.extend(value.is_negative().then_some(b'-'));
            return write_time(value.saturating_abs(), per_day, out);
        }
        write_date(value.div_euclid(per_day), out)?;
        let time = value.rem_euclid(per_day);
        if !is_date || time != 0 {
            out.push(b'T');
            write_time(time, per_day, out)?;
        }
        out.write_all(zone)
    }))
}

pub fn write_date(days: i64, out: &mut Vec<u8>) -> io::Result<()> {
    match days.try_into().ok().and_then(NaiveDate::from_epoch_days) {
        Some(date) if date.year() >= 0 => write!(out, "{:04}-{:02}-{:02}", date.year(), date.month(), date.day()),
        Some(date) => write!(out, "{date}"),
        None => write!(out, "1970-01-01{days:+}d"),
    }
}

pub fn write_time(ticks: i64, per_day: i64, out: &mut Vec<u8>) -> io::Result<()> {
    let per_second = per_day / SECONDS_PER_DAY;
    let (seconds, nanos) = (ticks / per_second, ticks % per_second * (NANOS_PER_SECOND / per_second));
    write!(out, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    match nanos {
        0 => Ok(()),
        _ if nanos % 1_000_000 == 0 => write!(out, ".{:03}", nanos / 1_000_000),
        _ if nanos % 1_000 == 0 => write!(out, ".{:06}", nanos / 1_000),
        _ => write!(out, ".{nanos:09}"),
    }
}
