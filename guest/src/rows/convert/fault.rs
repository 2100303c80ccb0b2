//! What is wrong with a value, and where the value is.

use arrow_schema::DataType as Arrow;

use crate::base::error::{Error, Result};
use crate::model::types::TypeKind;

/// Why one value does not fit. It is cheap, so that inner loops can return it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Spelling,
    Range,
    Fraction,
    Inexact,
    OwnPrecision,
    NoSuchDate,
    NoSuchTime,
    TimeOfDay,
    Zoned,
    TooLong,
    NotUtf8,
}

impl Flaw {
    /// `found` is the value as it should appear in the message.
    pub fn error(self, kind: &TypeKind, found: &str) -> Error {
        let reason = match self {
            Self::Spelling => spelling_hint(kind),
            Self::Range => range_hint(kind),
            Self::Fraction if matches!(kind, TypeKind::Time(0 | 3..)) => {
                ", which only a STRING column holds, since Paimon keeps times to the millisecond"
            }
            Self::Fraction => ", which would lose fraction digits",
            Self::Inexact => ", which would lose digits",
            Self::OwnPrecision => ", which has more digits than its own Arrow type allows",
            Self::NoSuchDate => ", which is no date of the calendar",
            Self::NoSuchTime => ", which is no time of day",
            Self::TimeOfDay => ", which would lose its time of day",
            Self::Zoned => ", which is not in UTC; remove the zone, or use TIMESTAMP WITH LOCAL TIME ZONE",
            Self::TooLong => ", which is too long",
            Self::NotUtf8 => ", which is not UTF-8",
        };
        let error = Error::invalid(format!("expected {kind} but found {found}{reason}"));
        match (self, kind) {
            (Self::Fraction, TypeKind::Time(_) | TypeKind::Timestamp { .. }) => {
                error.with_detail("reason", "fraction-digits")
            }
            _ => error,
        }
    }

    /// For a value that was given as text.
    pub fn error_in_text(self, kind: &TypeKind, text: &str) -> Error {
        let error = self.error(kind, &quoted(text));
        let is_number = || text.trim().replace(',', ".").parse().is_ok_and(f64::is_finite);
        match kind {
            TypeKind::Date | TypeKind::Timestamp { .. } if text.starts_with("0000-00-00") => {
                error.with_detail("reason", "zero-date").with_detail("value", &shortened(text))
            }
            TypeKind::Timestamp { .. } if is_number() => error.with_detail("reason", "number-for-timestamp"),
            _ => error,
        }
    }
}

fn spelling_hint(kind: &TypeKind) -> &'static str {
    match kind {
        TypeKind::Boolean => "; write true or false",
        TypeKind::Binary(_) | TypeKind::VarBinary(_) => "; write bytes in hex, like 0xcafe",
        TypeKind::Date => "; write it like 2024-05-14",
        TypeKind::Time(_) => "; write it like 10:15:00",
        TypeKind::Timestamp { .. } => "; write it like 2024-05-14 10:15:00",
        TypeKind::Array(_) => "; write a JSON array",
        _ if kind.is_nested() => "; write a JSON object",
        _ => "",
    }
}

fn range_hint(kind: &TypeKind) -> &'static str {
    match kind {
        TypeKind::Timestamp { precision: 7.., .. } => {
            ", which is out of range; a precision above 6 holds only 1677-09-21 to 2262-04-11"
        }
        TypeKind::Date | TypeKind::Timestamp { .. } => ", which is out of range; years go from 0000 to 9999",
        _ => ", which is out of range",
    }
}

/// No value of this Arrow type converts.
pub fn incompatible(kind: &TypeKind, found: &Arrow) -> Error {
    let way = match found {
        Arrow::Duration(_) | Arrow::Interval(_) => "; use a STRING column, or first make it a number of some unit",
        _ => "",
    };
    let error = Error::invalid(format!("expected {kind} but found Arrow's {}{way}", shortened(&found.to_string())));
    match kind {
        TypeKind::Timestamp { .. } if found.is_numeric() => error.with_detail("reason", "number-for-timestamp"),
        _ => error,
    }
}

/// Outside text, cut to fit a message and with no control character.
pub fn shortened(text: &str) -> String {
    const LONGEST_SHOWN: usize = 60;
    let mut rest = text.chars();
    let mut shown = String::new();
    for c in rest.by_ref().take(LONGEST_SHOWN) {
        if c.is_control() { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    if rest.next().is_some() {
        shown.push_str("...");
    }
    shown
}

pub fn quoted(text: &str) -> String {
    format!("\"{}\"", shortened(text))
}

/// The index that `Error::at_index` was given.
pub fn index_of(error: &Error) -> Option<usize> {
    error.place.row.map(|row| row.saturating_sub(1) as usize)
}

pub fn without_row(mut error: Error) -> Error {
    error.place.row = None;
    error
}

/// Puts a step in front of the error's path.
pub fn within(mut error: Error, step: &str) -> Error {
    let below = error.place.column.take().unwrap_or_default();
    error.in_column(format!("{step}{below}"))
}

/// Runs `attempt` on all rows. Work goes column by column, so the fault that it
/// meets first may not be in the first bad row; shorter attempts find that one.
pub fn with_first_bad_row<T>(rows: usize, attempt: impl Fn(usize) -> Result<T>) -> Result<T> {
    let mut fault = match attempt(rows) {
        Ok(done) => return Ok(done),
        Err(fault) => fault,
    };
    let (mut good, mut suspect, mut halving) = (0, rows, false);
    while let Some(index) = index_of(&fault).filter(|&index| good < index && index < suspect) {
        let probe = if halving { good + (index - good).div_ceil(2) } else { index };
        match attempt(probe) {
            Ok(_) => good = probe,
            Err(earlier) => (fault, suspect, halving) = (earlier, probe, true),
        }
    }
    Err(fault)
}
