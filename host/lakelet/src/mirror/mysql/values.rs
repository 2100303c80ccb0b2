//! MySQL's values as text, spelled alike whether they come from a query or from the log.

use std::io::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr};

use chrono::DateTime;
use encoding_rs::Encoding;
use mysql::Value;
use mysql::binlog::jsonb::{JsonContainer, JsonDom, JsonNumber, JsonScalar};
use mysql::binlog::value::BinlogValue;
use mysql::consts::ColumnType;
use mysql_common::io::ParseBuf;
use mysql_common::proto::MyDeserialize;

use super::statements::tokens;
use crate::mirror::database::Column;

/// How a column's values are read.
pub enum Reader {
    Number {
        is_unsigned: bool,
    },
    Float,
    Bit,
    Year,
    Date,
    /// Each with its digits of a second.
    Time(usize),
    DateTime(usize),
    Timestamp(usize),
    Enum(Vec<String>),
    Set(Vec<String>),
    Text(&'static Encoding),
    /// The log leaves out the zeros with which a value of this length ends.
    Bytes(usize),
    Json,
    /// MariaDB's.
    Uuid,
    Inet(usize),
}

impl Reader {
    /// Gives the cause if its values cannot be read from the log.
    pub fn of(column: &Column) -> Result<Self, String> {
        let tokens = tokens(&column.declared);
        let labels = || tokens.iter().filter(|it| it.quote.is_some()).map(|it| it.text.clone()).collect::<Vec<_>>();
        let argument = tokens.get(2).and_then(|it| it.text.parse().ok()).unwrap_or(0);
        let (family, last) =
            tokens.first().zip(tokens.last()).map(|(a, b)| (a.text.as_str(), b.text.as_str())).unwrap_or_default();
        let unknown =
            || format!("the type of its column {} cannot be read from the log: {}", column.name, column.declared);
        Ok(match family {
            // MariaDB marks its compressed columns and its oldest times so.
            _ if column.declared.contains("/*") && labels().is_empty() => return Err(unknown()),
            "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "decimal" => {
                Self::Number { is_unsigned: tokens.iter().any(|token| token.is("unsigned")) }
            }
            "float" | "double" => Self::Float,
            "bit" => Self::Bit,
            "year" => Self::Year,
            "date" => Self::Date,
            "time" => Self::Time(argument),
            "datetime" => Self::DateTime(argument),
            "timestamp" => Self::Timestamp(argument),
            // The catalog shows an emoji in a label as a question mark.
            "enum" | "set" if last == "utf8mb4" && labels().iter().any(|label| label == "?") => return Err(unknown()),
            "enum" => Self::Enum(labels()),
            "set" => Self::Set(labels()),
            "json" => Self::Json,
            "uuid" => Self::Uuid,
            "inet4" => Self::Inet(4),
            "inet6" => Self::Inet(16),
            "binary" => Self::Bytes(argument),
            _ if column.kind == "BYTES" => Self::Bytes(0),
            _ => Self::Text(encoding_of(last).ok_or_else(unknown)?),
        })
    }

    /// What a query selects for a column, whose name is quoted.
    pub fn selected(&self, name: &str) -> String {
        match self {
            // The server would print a FLOAT with six digits.
            Self::Float => format!("{name} + 0e0"),
            Self::Bit => format!("{name} + 0"),
            _ => name.to_owned(),
        }
    }

    pub fn of_query(&self, text: Vec<u8>) -> Vec<u8> {
        if matches!(self, Self::Bytes(_)) { hex(&text, 0) } else { text }
    }

    /// Takes the next value of a row in the log.
    pub fn of_log(&self, (kind, details): (ColumnType, &[u8]), row: &mut &[u8]) -> io::Result<Vec<u8>> {
        if let (Self::Time(digits), ColumnType::MYSQL_TYPE_TIME2) = (self, kind) {
            return read_time(row, *digits);
        }
        let mut buffer = ParseBuf(row);
        let value = BinlogValue::deserialize(
            (kind, details, matches!(self, Self::Number { is_unsigned: true }), false),
            &mut buffer,
        )?;
        let (read, text) = (row.len() - buffer.len(), self.spell(kind, value)?);
        *row = &row[read..];
        Ok(text)
    }

    fn spell(&self, kind: ColumnType, value: BinlogValue) -> io::Result<Vec<u8>> {
        let value = match (self, value) {
            (Self::Json, BinlogValue::Jsonb(json)) => {
                let mut text = Vec::new();
                return write_json(&json.parse()?, &mut text).map(|()| text);
            }
            (_, BinlogValue::Value(value)) => value,
            _ => return Err(other_type()),
        };
        let text = match (self, value) {
            // The library does not extend the sign of three bytes.
            (Self::Number { is_unsigned: false }, Value::Int(number)) if kind == ColumnType::MYSQL_TYPE_INT24 => {
                (number << 40 >> 40).to_string()
            }
            (Self::Number { .. }, Value::Int(number)) => number.to_string(),
            (Self::Number { .. }, Value::UInt(number)) => number.to_string(),
            (Self::Number { .. }, Value::Bytes(digits)) if kind == ColumnType::MYSQL_TYPE_NEWDECIMAL => {
                return Ok(digits);
            }
            (Self::Float, Value::Float(number)) => format!("{:e}", f64::from(number)),
            (Self::Float, Value::Double(number)) => format!("{number:e}"),
            (Self::Bit, Value::Bytes(bytes)) => big_endian(&bytes).to_string(),
            // The library adds 1900 to the year 0 too.
            (Self::Year, Value::Bytes(digits)) => return Ok(if digits == b"1900" { b"0".into() } else { digits }),
            (Self::Date, Value::Date(year, month, day, ..)) => format!("{year:04}-{month:02}-{day:02}"),
            (Self::DateTime(digits), Value::Date(year, month, day, hour, minute, second, micros)) => {
                format!(
                    "{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}{}",
                    fraction(micros.into(), *digits)
                )
            }
            (Self::Timestamp(digits), Value::Bytes(seconds)) => timestamp(&seconds, *digits).ok_or_else(other_type)?,
            (Self::Enum(_), Value::Int(0)) => String::new(),
            (Self::Enum(labels), Value::Int(number)) => labels.get(number as usize - 1).ok_or_else(other_type)?.clone(),
            (Self::Set(labels), Value::Bytes(bits)) => {
                let chosen = labels
                    .iter()
                    .enumerate()
                    .filter(|(at, _)| bits.get(at / 8).is_some_and(|it| it >> (at % 8) & 1 == 1));
                chosen.map(|(_, label)| label.as_str()).collect::<Vec<_>>().join(",")
            }
            (Self::Text(encoding), Value::Bytes(bytes)) => encoding
                .decode_without_bom_handling_and_without_replacement(&bytes)
                .ok_or_else(other_type)?
                .into_owned(),
            (Self::Bytes(length), Value::Bytes(bytes)) => return Ok(hex(&bytes, *length)),
            (Self::Uuid, Value::Bytes(bytes)) => uuid(padded(bytes, 16)),
            (Self::Inet(4), Value::Bytes(bytes)) => Ipv4Addr::from(padded(bytes, 4) as u32).to_string(),
            (Self::Inet(_), Value::Bytes(bytes)) => Ipv6Addr::from(padded(bytes, 16)).to_string(),
            _ => return Err(other_type()),
        };
        Ok(text.into_bytes())
    }
}

pub fn uuid(bits: u128) -> String {
    let digits = format!("{bits:032x}");
    [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &digits[part]).join("-")
}

fn encoding_of(character_set: &str) -> Option<&'static Encoding> {
    let label = match character_set {
        "utf8" | "utf8mb3" | "utf8mb4" | "ascii" => "utf-8",
        "utf16" | "ucs2" => "utf-16be",
        "cp932" => "shift_jis",
        "euckr" => "euc-kr",
        "koi8r" => "koi8-r",
        "utf16le" => "utf-16le",
        // Under these names MySQL means what the web does. Its others differ in some characters.
        "latin1" | "latin2" | "cp1250" | "cp1251" | "cp1256" | "cp1257" | "gbk" | "gb18030" => character_set,
        _ => return None,
    };
    Encoding::for_label(label.as_bytes())
}

fn other_type() -> io::Error {
    io::Error::other("a value is not of its column's type")
}

fn big_endian(bytes: &[u8]) -> u128 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u128::from(byte))
}

fn padded(mut bytes: Vec<u8>, length: usize) -> u128 {
    bytes.resize(length, 0);
    big_endian(&bytes)
}

fn hex(bytes: &[u8], least: usize) -> Vec<u8> {
    let padded = bytes.iter().copied().chain(std::iter::repeat_n(0, least.saturating_sub(bytes.len())));
    let digits = padded.flat_map(|byte| [byte >> 4, byte & 15]).map(|digit| b"0123456789abcdef"[usize::from(digit)]);
    b"0x".iter().copied().chain(digits).collect()
}

fn fraction(micros: u64, digits: usize) -> String {
    format!(".{micros:06}").chars().take(if digits == 0 { 0 } else { digits + 1 }).collect()
}

/// The library gives seconds since 1970, with a sign, and perhaps a point and six digits.
fn timestamp(text: &[u8], digits: usize) -> Option<String> {
    let text = str::from_utf8(text).ok()?;
    let (seconds, micros) = text.split_once('.').unwrap_or((text, "0"));
    let whole = match seconds.parse::<i64>().ok()? as u32 {
        0 => "0000-00-00 00:00:00".to_owned(),
        seconds => DateTime::from_timestamp(seconds.into(), 0)?.naive_utc().to_string(),
    };
    Some(whole + &fraction(micros.parse().ok()?, digits))
}

/// One big-endian number with an offset, whose last bytes are the fraction. The library misreads some negative ones.
fn read_time(row: &mut &[u8], digits: usize) -> io::Result<Vec<u8>> {
    let fraction_bytes = digits.min(6).div_ceil(2) as u32;
    let bytes = row.split_off(..3 + fraction_bytes as usize).ok_or(io::ErrorKind::UnexpectedEof)?;
    let signed = big_endian(bytes) as i64 - (1 << (23 + 8 * fraction_bytes));
    let (clock, ticks) =
        (signed.unsigned_abs() >> (8 * fraction_bytes), signed.unsigned_abs() % (1 << (8 * fraction_bytes)));
    let (sign, fraction) =
        (if signed < 0 { "-" } else { "" }, fraction(ticks * 100_u64.pow(3 - fraction_bytes), digits));
    Ok(format!("{sign}{:02}:{:02}:{:02}{fraction}", clock >> 12, clock >> 6 & 63, clock & 63).into_bytes())
}

/// As the server prints it.
fn write_json(json: &JsonDom, out: &mut Vec<u8>) -> io::Result<()> {
    let (brackets, members): (_, Vec<_>) = match json {
        JsonDom::Scalar(JsonScalar::Number(JsonNumber::Decimal(number))) => return write!(out, "{number}"),
        JsonDom::Scalar(JsonScalar::Number(JsonNumber::Double(number))) => return write!(out, "{number:?}"),
        JsonDom::Scalar(scalar) => return write!(out, "{}", serde_json::Value::from(scalar.clone())),
        JsonDom::Container(JsonContainer::Array(items)) => (b"[]", items.iter().map(|item| (None, item)).collect()),
        JsonDom::Container(JsonContainer::Object(members)) => {
            let mut members: Vec<_> = members.iter().map(|(key, value)| (Some(key), value)).collect();
            members.sort_by_key(|(key, _)| key.map(String::len));
            (b"{}", members)
        }
    };
    out.push(brackets[0]);
    for (place, (key, value)) in members.into_iter().enumerate() {
        out.extend(if place > 0 { &b", "[..] } else { b"" });
        key.into_iter().try_for_each(|key| write!(out, "{}: ", serde_json::Value::from(key.as_str())))?;
        write_json(value, out)?;
    }
    out.write_all(&brackets[1..])
}
