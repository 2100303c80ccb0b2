//! Reads a value from bytes that may be anything.

use super::{MAX_DECIMAL_DIGITS, VERSION, Value, basic, tag};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_JSON_NESTING;

pub fn decode<'a>(metadata: &'a [u8], value: &'a [u8]) -> Result<Value<'a>> {
    let decoded = Names::of(metadata).and_then(|names| Decoder { names, unspent: value.len() }.value(value, 0));
    decoded.ok_or_else(|| {
        Error::invalid(format!("the bytes are not a valid VARIANT, or it nests more than {MAX_JSON_NESTING} deep"))
    })
}

/// Unsigned numbers of one width.
#[derive(Clone, Copy)]
struct Numbers<'a> {
    bytes: &'a [u8],
    width: usize,
}

impl<'a> Numbers<'a> {
    fn take(rest: &mut &'a [u8], count: usize, width: u8) -> Option<Self> {
        let width = usize::from(width);
        Some(Self { bytes: rest.split_off(..count.checked_mul(width)?)?, width })
    }

    fn get(self, place: usize) -> Option<usize> {
        let bytes = self.bytes.chunks_exact(self.width).nth(place)?;
        Some(bytes.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }
}

fn length(rest: &mut &[u8], width: u8) -> Option<usize> {
    Numbers::take(rest, 1, width)?.get(0)
}

fn signed(rest: &mut &[u8], width: usize) -> Option<i128> {
    let (last, lower) = rest.split_off(..width)?.split_last()?;
    Some(lower.iter().rev().fold(last.cast_signed().into(), |number, &byte| number << 8 | i128::from(byte)))
}

struct Names<'a> {
    offsets: Numbers<'a>,
    texts: &'a [u8],
}

impl<'a> Names<'a> {
    fn of(mut rest: &'a [u8]) -> Option<Self> {
        let header = rest.split_off_first().filter(|&header| header & 0xf == VERSION)?;
        let width = (header >> 6) + 1;
        let count = length(&mut rest, width)?;
        Some(Self { offsets: Numbers::take(&mut rest, count.checked_add(1)?, width)?, texts: rest })
    }

    fn get(&self, id: usize) -> Option<&'a str> {
        str::from_utf8(self.texts.get(self.offsets.get(id)?..self.offsets.get(id + 1)?)?).ok()
    }
}

struct Decoder<'a> {
    names: Names<'a>,
    /// How many bytes no value has used yet. Without this bound, offsets that share bytes could describe a tree of
    /// exponential size.
    unspent: usize,
}

impl<'a> Decoder<'a> {
    fn value(&mut self, bytes: &'a [u8], depth: usize) -> Option<Value<'a>> {
        let mut rest = bytes;
        let first = *rest.split_off_first()?;
        let (kind, header) = (first & 3, first >> 2);
        if matches!(kind, basic::PRIMITIVE | basic::SHORT_TEXT) {
            let value =
                if kind == basic::PRIMITIVE { primitive(header, &mut rest) } else { text(&mut rest, header.into()) };
            self.unspent = self.unspent.checked_sub(bytes.len() - rest.len())?;
            return value;
        }
        if depth >= MAX_JSON_NESTING {
            return None;
        }
        let is_object = kind == basic::OBJECT;
        let is_large = header & if is_object { 16 } else { 4 } != 0;
        let count = length(&mut rest, if is_large { 4 } else { 1 })?;
        let ids = Numbers::take(&mut rest, if is_object { count } else { 0 }, (header >> 2 & 3) + 1)?;
        let offsets = Numbers::take(&mut rest, count.checked_add(1)?, (header & 3) + 1)?;
        self.unspent = self.unspent.checked_sub(bytes.len() - rest.len())?;
        let items = (0..count).map(|place| self.value(rest.get(offsets.get(place)?..)?, depth + 1));
        let items = items.collect::<Option<Vec<_>>>()?;
        if !is_object {
            return Some(Value::Array(items));
        }
        let member = |(place, item)| Some((self.names.get(ids.get(place)?)?.into(), item));
        items.into_iter().enumerate().map(member).collect::<Option<_>>().map(Value::Object)
    }
}

fn text<'a>(rest: &mut &'a [u8], length: usize) -> Option<Value<'a>> {
    Some(Value::Text(str::from_utf8(rest.split_off(..length)?).ok()?.into()))
}

fn primitive<'a>(header: u8, rest: &mut &'a [u8]) -> Option<Value<'a>> {
    Some(match header {
        tag::NULL => Value::Null,
        tag::TRUE | tag::FALSE => Value::Boolean(header == tag::TRUE),
        tag::INT8..=tag::INT64 => Value::Integer(signed(rest, 1 << (header - tag::INT8))? as i64),
        tag::FLOAT => Value::Float(f32::from_bits(signed(rest, 4)? as u32)),
        tag::DOUBLE => Value::Double(f64::from_bits(signed(rest, 8)? as u64)),
        tag::DECIMAL4..=tag::DECIMAL16 => {
            let scale = *rest.split_off_first().filter(|&&scale| scale <= MAX_DECIMAL_DIGITS)?;
            Value::Decimal { scale, unscaled: signed(rest, 4 << (header - tag::DECIMAL4))? }
        }
        tag::DATE => Value::Date(signed(rest, 4)? as i32),
        tag::TIME => Value::Time { micros: signed(rest, 8)? as i64 },
        tag::INSTANT_MICROS | tag::TIMESTAMP_MICROS | tag::INSTANT_NANOS | tag::TIMESTAMP_NANOS => Value::Timestamp {
            ticks: signed(rest, 8)? as i64,
            in_nanos: header >= tag::INSTANT_NANOS,
            instant: matches!(header, tag::INSTANT_MICROS | tag::INSTANT_NANOS),
        },
        tag::UUID => Value::Uuid(signed(rest, 16)?.cast_unsigned().swap_bytes()),
        tag::BYTES => {
            let length = length(rest, 4)?;
            Value::Bytes(rest.split_off(..length)?)
        }
        tag::TEXT => {
            let length = length(rest, 4)?;
            text(rest, length)?
        }
        _ => return None,
    })
}
