//! Casts single values as Java does when it reads a file of an older schema (`CastExecutors`).
//!
//! A cast is left out if the result of its `CastRule` depends on the JVM's time zone or version.

use std::borrow::Cow;

use arrow_array::{Array, ArrayRef};

use crate::base::error::{Error, Result};
use crate::model::datum::{Cells, Datum, column};
use crate::model::types::{MAX_LENGTH, TypeKind};
use crate::rows::convert::{parse_value, to_text};

const NANOS_IN_MILLI: i128 = 1_000_000;
const NANOS_IN_SECOND: i128 = 1000 * NANOS_IN_MILLI;
const NANOS_IN_DAY: i128 = 86_400 * NANOS_IN_SECOND;

/// Gives nothing for a value that Java's `CastExecutor` fails on, or that we cannot be sure to read as it does.
type Rule<'a> = Box<dyn for<'v> Fn(Datum<'v>) -> Option<Datum<'v>> + 'a>;

/// `stored` has the Arrow type of `from`.
pub fn cast(stored: &ArrayRef, from: &TypeKind, to: &TypeKind) -> Result<ArrayRef> {
    if (from, to) == (&TypeKind::Date, &TypeKind::VarChar(MAX_LENGTH)) {
        return Ok(std::sync::Arc::new(to_text(stored, from)?));
    }
    let rule = rule(from, to).ok_or_else(|| {
        Error::unsupported(format!("this build does not read a column that changed from {from} to {to}"))
    })?;
    let cells = Cells::new(stored)?;
    let value = |row| Some(cells.get(row)).and_then(|value| if value.is_null() { Some(value) } else { rule(value) });
    let values: Option<Vec<_>> = (0..stored.len()).map(value).collect();
    values
        .and_then(|values| column(to, &values).ok())
        .ok_or_else(|| Error::unsupported(format!("a value does not survive the change from {from} to {to}")))
}

fn rule<'a>(from: &'a TypeKind, to: &'a TypeKind) -> Option<Rule<'a>> {
    use TypeKind::{
        BigInt, Binary, Boolean, Char, Date, Decimal, Double, Float, Int, Time, Timestamp, VarBinary, VarChar,
    };
    let scale = if *from == Boolean { Some(0) } else { from.digits().map(|(_, scale)| u32::from(scale)) };
    Some(match (from, to, scale) {
        (Boolean, Char(_) | VarChar(_), _) => of_int(|value| text((value != 0).to_string(), to)),
        (_, Char(_) | VarChar(_), Some(scale)) => of_int(move |value| text(plain_decimal(value, scale), to)),
        (_, Boolean, _) if from.is_integer() => of_int(|value| Datum::Int((value != 0).into())),
        (_, _, Some(scale)) if to.is_integer() => of_int(move |value| wrapped(value / 10_i128.pow(scale), to)),
        (_, Decimal { .. }, Some(scale)) => of_int(move |value| rescaled(value, scale, to)),
        (Decimal { precision: ..=18, .. }, Float | Double, Some(scale)) => {
            of_int(move |value| Datum::Float(value as f64 / 10_u64.pow(scale) as f64))
        }
        (Decimal { .. }, Float | Double, Some(scale)) => {
            of_int(move |value| plain_decimal(value, scale).parse().map_or(Datum::Null, Datum::Float))
        }
        (_, Float, Some(_)) => of_int(|value| Datum::Float((value as f32).into())),
        (_, Double, Some(_)) => of_int(|value| Datum::Float(value as f64)),
        (Float | Double, Float | Double, _) => Box::new(|value| Some(value)),
        (Time(was), Time(is), _) if was <= is => Box::new(|value| Some(value)),
        (Float | Double, _, _) if to.is_integer() => Box::new(move |value| match value {
            Datum::Float(value) if *to == BigInt => Some(Datum::Int((value as i64).into())),
            Datum::Float(value) => Some(wrapped((value as i32).into(), to)),
            _ => None,
        }),
        (Char(_) | VarChar(_), Char(_) | VarChar(_), _) => of_bytes(|bytes| Some(text(utf8(bytes)?, to))),
        (Char(_) | VarChar(_) | Binary(_) | VarBinary(_), Binary(length) | VarBinary(length), _) => {
            of_bytes(move |bytes| {
                let (mut bytes, length) = (bytes.to_vec(), *length as usize);
                bytes.resize(if matches!(to, Binary(_)) { length } else { length.min(bytes.len()) }, 0);
                Some(Datum::Bytes(bytes.into()))
            })
        }
        (Binary(_) | VarBinary(_), VarChar(MAX_LENGTH), _) => of_bytes(|bytes| Some(text(utf8(bytes)?, to))),
        (Char(_) | VarChar(_), _, _) if matches!(to, Boolean | Date | Float | Double) || to.digits().is_some() => {
            of_bytes(|bytes| parsed(&utf8(bytes)?, to))
        }
        (Date, Timestamp { instant: false, .. }, _) => of_int(|days| Datum::Int(days * NANOS_IN_DAY)),
        (Time(_), Timestamp { instant: false, .. }, _) => of_int(|millis| Datum::Int(millis * NANOS_IN_MILLI)),
        (Int | BigInt, Timestamp { instant: false, .. }, _) => of_int(|seconds| Datum::Int(seconds * NANOS_IN_SECOND)),
        (Timestamp { instant: false, .. }, Date, _) => of_int(|nanos| Datum::Int(nanos.div_euclid(NANOS_IN_DAY))),
        (Timestamp { instant: false, .. }, Time(_), _) => {
            of_int(|nanos| Datum::Int(nanos.rem_euclid(NANOS_IN_DAY) / NANOS_IN_MILLI))
        }
        (Timestamp { .. }, Int | BigInt, _) => of_int(|nanos| wrapped(nanos.div_euclid(NANOS_IN_SECOND), to)),
        (Timestamp { instant: a, .. }, Timestamp { precision, instant: b }, _) if a == b => {
            of_int(|nanos| Datum::Int(nanos - nanos.rem_euclid(10_i128.pow(9 - u32::from(*precision)))))
        }
        _ => return None,
    })
}

fn of_int<'a>(cast: impl Fn(i128) -> Datum<'static> + 'a) -> Rule<'a> {
    Box::new(move |value| if let Datum::Int(value) = value { Some(cast(value)) } else { None })
}

fn of_bytes<'a>(cast: impl Fn(&[u8]) -> Option<Datum<'static>> + 'a) -> Rule<'a> {
    Box::new(move |value| if let Datum::Bytes(bytes) = value { cast(&bytes) } else { None })
}

fn utf8(bytes: &[u8]) -> Option<String> {
    String::from_utf8(bytes.to_vec()).ok()
}

/// Cut or padded to the type's length.
fn text(mut text: String, to: &TypeKind) -> Datum<'static> {
    if let TypeKind::Char(length) | TypeKind::VarChar(length) = *to {
        match text.char_indices().nth(length as usize) {
            Some((end, _)) => text.truncate(end),
            None if *to == TypeKind::Char(length) => text += &" ".repeat(length as usize - text.chars().count()),
            None => {}
        }
    }
    Datum::Bytes(Cow::Owned(text.into_bytes()))
}

fn plain_decimal(unscaled: i128, scale: u32) -> String {
    let digits = format!("{:0>1$}", unscaled.unsigned_abs(), scale as usize + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale as usize);
    [if unscaled < 0 { "-" } else { "" }, whole, if scale > 0 { "." } else { "" }, fraction].concat()
}

fn wrapped(value: i128, to: &TypeKind) -> Datum<'static> {
    Datum::Int(match to {
        TypeKind::TinyInt => (value as i8).into(),
        TypeKind::SmallInt => (value as i16).into(),
        TypeKind::Int => (value as i32).into(),
        _ => (value as i64).into(),
    })
}

/// Halves round away from zero, and what overflows is null.
fn rescaled(unscaled: i128, scale: u32, to: &TypeKind) -> Datum<'static> {
    let (whole, wanted) = to.digits().map_or((0, 0), |(whole, scale)| (u32::from(whole), u32::from(scale)));
    let factor = 10_i128.pow(scale.abs_diff(wanted));
    let value = match scale > wanted {
        true => Some(unscaled / factor + unscaled % factor / (factor / 2)),
        false => unscaled.checked_mul(factor),
    };
    value.filter(|value| value.unsigned_abs() < 10_u128.pow(whole + wanted)).map_or(Datum::Null, Datum::Int)
}

/// Takes only plain spellings, which Java's `BinaryStringUtils` reads as we do.
fn parsed(text: &str, to: &TypeKind) -> Option<Datum<'static>> {
    let is_plain = match to {
        TypeKind::Boolean => text.bytes().all(|byte| byte.is_ascii_alphanumeric()),
        TypeKind::Date => text.len() == "2024-05-14".len(),
        _ => text.bytes().all(|byte| b"0123456789-.".contains(&byte)),
    };
    let array = parse_value(text, &to.clone().nullable()).ok().filter(|array| is_plain && array.is_valid(0))?;
    Some(Cells::new(&array).ok()?.get(0).into_owned())
}
