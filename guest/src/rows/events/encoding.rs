//! How events spell their values, and the JSON that a write takes for each.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lakelet_contract::{DecimalSpelling, EventFormat};
use num_bigint::BigInt;
use serde::Deserialize;

use super::{members, object};
use crate::base::error::{Error, Result};
use crate::model::types::TypeKind;
use crate::rows::convert::json::{Elements, split, unquoted};
use crate::rows::convert::shortened;
use crate::rows::convert::spell::{write_date, write_decimal, write_hex, write_time};

pub const MILLIS_IN_DAY: i64 = 86_400_000;
pub const MICROS_IN_DAY: i64 = MILLIS_IN_DAY * 1000;
pub const NANOS_IN_DAY: i64 = MICROS_IN_DAY * 1000;

/// PostgreSQL's longest number has 147,455 digits. Spelling one out takes more than linear time.
const MOST_DECIMAL_BYTES: usize = 64 << 10;
const MOST_SCALE: u32 = 1 << 14;

/// A value of another JSON type than its encoding expects is passed on as it is, for the write to judge.
pub enum Encoding {
    Plain,
    Days,
    /// Since midnight, with so many in a day.
    Time(i64),
    /// Since 1970, with so many in a day.
    Epoch(i64),
    /// A local date or time that claims to be in UTC.
    EndsInZ,
    /// Unscaled, in base64.
    Decimal(i32),
    /// An object with `scale` and `value`.
    VariableDecimal,
    Base64,
    /// One character for each byte.
    Latin1,
    /// A label's number, from 1.
    Enum(Vec<String>),
    /// A bit for each label.
    Set(Vec<String>),
    Array(Box<Self>),
    Map(Box<Self>),
    Row(Vec<(String, Self)>),
    /// These three have no schema, so the column's precision or scale stands for the source's.
    UnstatedTime(u8),
    UnstatedEpoch(u8),
    UnstatedDecimal(u8, Option<DecimalSpelling>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct VariableDecimal {
    scale: i32,
    value: String,
}

impl Encoding {
    /// That of an event which states no types, for a column of this type.
    pub fn usual(format: EventFormat, kind: &TypeKind, decimals: Option<DecimalSpelling>) -> Self {
        let within = |kind| Self::usual(format, kind, decimals);
        match (format, kind) {
            (EventFormat::Canal, TypeKind::Binary(_) | TypeKind::VarBinary(_)) => Self::Latin1,
            (_, TypeKind::Binary(_) | TypeKind::VarBinary(_)) => Self::Base64,
            (EventFormat::Canal | EventFormat::Maxwell, _) => Self::Plain,
            (_, TypeKind::Date) => Self::Days,
            (_, TypeKind::Time(precision)) => Self::UnstatedTime(*precision),
            (_, TypeKind::Timestamp { precision, .. }) => Self::UnstatedEpoch(*precision),
            (_, TypeKind::Decimal { scale, .. }) => Self::UnstatedDecimal(*scale, decimals),
            (_, TypeKind::Array(element)) => Self::Array(within(&element.kind).into()),
            (_, TypeKind::Map(_, value)) => Self::Map(within(&value.kind).into()),
            (_, TypeKind::Row(fields)) => {
                Self::Row(fields.iter().map(|field| (field.name.clone(), within(&field.data_type.kind))).collect())
            }
            _ => Self::VariableDecimal,
        }
    }

    pub fn write(&self, json: &str, out: &mut Vec<u8>) -> Result<()> {
        let (first, number) = (json.bytes().next().unwrap_or_default(), || json.parse::<i64>().ok());
        match (self, first) {
            (Self::Days, _) if let Some(days) = number() => in_quotes(out, |out| write_date(days, out)),
            (Self::Time(per_day), _) if let Some(ticks) = number() => in_quotes(out, |out| {
                out.extend(ticks.is_negative().then_some(b'-'));
                write_time(ticks.saturating_abs(), *per_day, out)
            }),
            (Self::Epoch(per_day), _) if let Some(ticks) = number() => in_quotes(out, |out| {
                write_date(ticks.div_euclid(*per_day), out)?;
                out.push(b'T');
                write_time(ticks.rem_euclid(*per_day), *per_day, out)
            }),
            (Self::UnstatedTime(precision), _) if let Some(ticks) = number() => {
                Self::Time(time_unit(ticks, *precision)?).write(json, out)
            }
            (Self::UnstatedEpoch(precision), _) if let Some(ticks) = number() => {
                Self::Epoch(epoch_unit(ticks, *precision)?).write(json, out)
            }
            (Self::EndsInZ, b'"') if let Some(local) = json.strip_suffix("Z\"") => {
                write!(out, "{local}\"").map_err(Error::internal)
            }
            (Self::Decimal(scale), b'"') => write_unscaled(&unquoted(json)?, *scale, out),
            (Self::UnstatedDecimal(scale, told), b'"') if is_unscaled(&unquoted(json)?, *scale, *told)? => {
                Self::Decimal((*scale).into()).write(json, out)
            }
            (Self::VariableDecimal | Self::UnstatedDecimal(..), b'{')
                if let Ok(VariableDecimal { scale, value }) = object(json) =>
            {
                write_unscaled(&value, scale, out)
            }
            (Self::Base64, b'"') => {
                let bytes = from_base64(&unquoted(json)?)?;
                in_quotes(out, |out| write_hex(&bytes, out))
            }
            (Self::Latin1, b'"') => {
                let bytes = unquoted(json)?.chars().map(u8::try_from).collect::<std::result::Result<Vec<_>, _>>();
                let bytes = bytes.map_err(|_| expected("bytes as the characters of ISO 8859-1", json))?;
                in_quotes(out, |out| write_hex(&bytes, out))
            }
            (Self::Enum(labels), _) if let Ok(number) = unquoted(json)?.parse::<usize>() => {
                let label = number.checked_sub(1).map_or(Some(""), |place| labels.get(place).map(String::as_str));
                write_text(label.ok_or_else(|| expected("the number of one of the ENUM's labels", json))?, out)
            }
            (Self::Set(labels), _) if let Ok(bits) = unquoted(json)?.parse::<i128>() => {
                let chosen = labels.iter().zip(0..64).filter(|(_, bit)| bits >> bit & 1 == 1);
                write_text(&chosen.map(|(label, _)| label.as_str()).collect::<Vec<_>>().join(","), out)
            }
            (Self::Array(element), b'[') if !matches!(**element, Self::Plain) => {
                let mut elements = Vec::new();
                split(json, Elements(&mut |json| elements.push(json)))?;
                write_list(out, b"[]", elements, |json, out| element.write(json, out))
            }
            (Self::Map(_) | Self::Row(_), b'{') => write_list(out, b"{}", members(json)?, |(name, json), out| {
                write_text(&name.0, out)?;
                out.push(b':');
                self.of_member(&name.0).write(json, out)
            }),
            _ => out.write_all(json.as_bytes()).map_err(Error::internal),
        }
    }

    fn of_member(&self, name: &str) -> &Self {
        match self {
            Self::Map(value) => value,
            Self::Row(members) => members.iter().find(|member| member.0 == name).map_or(&Self::Plain, |it| &it.1),
            other => other,
        }
    }
}

pub fn write_text(text: &str, out: &mut Vec<u8>) -> Result<()> {
    serde_json::to_writer(out, text).map_err(Error::internal)
}

fn write_list<T>(
    out: &mut Vec<u8>,
    [open, close]: &[u8; 2],
    items: Vec<T>,
    write: impl Fn(T, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    out.push(*open);
    for (place, item) in items.into_iter().enumerate() {
        out.extend((place > 0).then_some(b','));
        write(item, out)?;
    }
    out.push(*close);
    Ok(())
}

fn in_quotes(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> Result<()> {
    out.push(b'"');
    write(out).map(|()| out.push(b'"')).map_err(Error::internal)
}

fn expected(what: &str, found: &str) -> Error {
    Error::invalid(format!("expected {what} but found {}", shortened(found)))
}

fn from_base64(text: &str) -> Result<Vec<u8>> {
    STANDARD.decode(text).map_err(|_| expected("base64", text))
}

fn write_unscaled(base64: &str, scale: i32, out: &mut Vec<u8>) -> Result<()> {
    let bytes = from_base64(base64)?;
    if !(1..=MOST_DECIMAL_BYTES).contains(&bytes.len()) || scale.unsigned_abs() > MOST_SCALE {
        return Err(expected(&format!("a decimal of the scale {scale} in base64"), base64));
    }
    in_quotes(out, |out| write_decimal(&BigInt::from_signed_bytes_be(&bytes), scale as i16, out))
}

/// Whether it is base64, as under Debezium's default `decimal.handling.mode`, and not the number's own digits.
fn is_unscaled(text: &str, scale: u8, told: Option<DecimalSpelling>) -> Result<bool> {
    match told {
        Some(spelling) => Ok(spelling == DecimalSpelling::Base64),
        None if text.contains(['.', '-']) || !text.len().is_multiple_of(4) => Ok(false),
        // As digits, a number with a scale would have its point.
        None if scale > 0 || !text.bytes().all(|byte| byte.is_ascii_digit()) => Ok(true),
        None => {
            let message = format!("\"{text}\" may be a number's digits or its base64; say which with `decimals`");
            Err(Error::invalid(message).for_setting("decimals"))
        }
    }
}

/// Debezium counts microseconds, but milliseconds for a PostgreSQL time of a precision up to 3.
fn time_unit(ticks: i64, precision: u8) -> Result<i64> {
    match ticks {
        1..MILLIS_IN_DAY if precision <= 3 => Err(unstated_unit(ticks, "TIME(6) if the source counts microseconds")),
        _ => Ok(MICROS_IN_DAY),
    }
}

/// Debezium's unit follows from the precision. If the column's is higher than the source's, today would become 1970.
fn epoch_unit(ticks: i64, precision: u8) -> Result<i64> {
    /// The years to 2100, counted in a unit a thousand times too small.
    const SUSPECT_DAYS: u64 = 48;
    let per_day = [MILLIS_IN_DAY, MICROS_IN_DAY, NANOS_IN_DAY][usize::from(precision.clamp(1, 9) - 1) / 3];
    // The first day is left out, since its values are common stand-ins for none.
    if precision > 3 && (1..SUSPECT_DAYS).contains(&(ticks / per_day).unsigned_abs()) {
        return Err(unstated_unit(ticks, "a TIMESTAMP with the source's precision"));
    }
    Ok(per_day)
}

fn unstated_unit(ticks: i64, remedy: &str) -> Error {
    Error::invalid(format!(
        "the event has no schema, so the unit of {ticks} is in doubt; \
        have Debezium write schemas, or make the column {remedy}"
    ))
}
