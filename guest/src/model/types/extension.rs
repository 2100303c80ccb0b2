//! Arrow's extension types, whose stored values may not be what they mean.

use arrow_schema::{DataType as Arrow, Field as ArrowField, TimeUnit};

use super::{MAX_LENGTH, TypeKind};
use crate::base::error::{Error, Result};

const MONTHS: [&str; 12] = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];

#[derive(Clone, Debug)]
pub enum Extension {
    Uuid,
    /// A byte that is true unless it is zero.
    Bool8,
    Period(Period),
    /// Bytes in a public encoding, such as a geometry's WKB.
    Encoded(String),
    UnknownBytes(String),
    UnknownIntegers(String),
}

/// What the numbers of a pandas period count, from 1970.
#[derive(Clone, Copy, Debug)]
pub enum Period {
    /// A fiscal year ends so many months before December, and has the number of the year in which it ends.
    Years(i64),
    Quarters(i64),
    Months,
    /// A week ends so many days after Sunday.
    Weeks(i64),
    Days,
    BusinessDays,
    /// So many of a unit.
    Ticks(i64, TimeUnit),
}

impl Extension {
    /// Gives nothing if the stored values need no interpretation, as with text, dates and named members.
    pub fn of(field: &ArrowField) -> Option<Self> {
        let (name, stored) = (field.extension_type_name()?, stored_type(field.data_type()));
        let period = || Period::parse(field.extension_type_metadata()?);
        Some(match (name, stored) {
            ("arrow.uuid" | "uuid", Arrow::FixedSizeBinary(16)) => Self::Uuid,
            ("arrow.bool8", Arrow::Int8) => Self::Bool8,
            ("pandas.period", Arrow::Int64) if let Some(period) = period() => Self::Period(period),
            ("geoarrow.wkb" | "ogc.wkb" | "parquet.bson", _) if stored.is_binary() => Self::Encoded(name.to_owned()),
            _ if stored.is_binary() => Self::UnknownBytes(name.to_owned()),
            _ if stored.is_integer() => Self::UnknownIntegers(name.to_owned()),
            _ => return None,
        })
    }

    /// The type of a new column.
    pub fn kind(&self) -> Result<TypeKind> {
        Ok(match self {
            Self::Bool8 => TypeKind::Boolean,
            Self::Period(Period::Days | Period::BusinessDays) => TypeKind::Date,
            Self::Period(Period::Ticks(_, unit)) => {
                TypeKind::Timestamp { precision: if *unit == TimeUnit::Nanosecond { 9 } else { 6 }, instant: false }
            }
            Self::Uuid | Self::Period(_) => TypeKind::VarChar(MAX_LENGTH),
            Self::Encoded(_) => TypeKind::VarBinary(MAX_LENGTH),
            Self::UnknownBytes(name) => return Err(only_bytes(name)),
            Self::UnknownIntegers(name) => return Err(unknown_integers(name)),
        })
    }
}

pub fn only_bytes(name: &str) -> Error {
    Error::invalid(format!(
        "lakelet does not decode the type `{name:.60}`; declare the column as BYTES to keep its stored bytes, \
         or convert it to a plain type first"
    ))
}

pub fn unknown_integers(name: &str) -> Error {
    Error::invalid(format!(
        "lakelet does not know what the stored integers of the type `{name:.60}` stand for; \
         convert the column to a plain type first"
    ))
}

fn stored_type(arrow: &Arrow) -> &Arrow {
    match arrow {
        Arrow::Dictionary(_, values) => stored_type(values),
        Arrow::RunEndEncoded(_, values) => stored_type(values.data_type()),
        other => other,
    }
}

impl Period {
    /// Takes such as `{"freq": "Q-DEC"}`. A multiple, as in `2M`, does not change what the numbers count.
    fn parse(metadata: &str) -> Option<Self> {
        let metadata: serde_json::Value = serde_json::from_str(metadata).ok()?;
        let frequency = metadata.get("freq")?.as_str()?.trim_start_matches(|c: char| c.is_ascii_digit());
        let (unit, end) = frequency.split_once('-').unwrap_or((frequency, ""));
        let place = |names: &[&str]| names.iter().position(|name| *name == end).map(|place| place as i64);
        Some(match unit {
            "Y" | "A" => Self::Years(11 - place(&MONTHS)?),
            "Q" => Self::Quarters(11 - place(&MONTHS)?),
            "M" => Self::Months,
            "W" => Self::Weeks(place(&WEEKDAYS)?),
            "D" => Self::Days,
            "B" => Self::BusinessDays,
            "h" | "H" => Self::Ticks(3600, TimeUnit::Second),
            "min" | "T" => Self::Ticks(60, TimeUnit::Second),
            "s" | "S" => Self::Ticks(1, TimeUnit::Second),
            "ms" | "L" => Self::Ticks(1, TimeUnit::Millisecond),
            "us" | "U" => Self::Ticks(1, TimeUnit::Microsecond),
            "ns" | "N" => Self::Ticks(1, TimeUnit::Nanosecond),
            _ => return None,
        })
    }
}
