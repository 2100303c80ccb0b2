//! Does what `--epoch-unit` and `--truncate-fractions` ask, for input of any format.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, RecordBatch, StringArray};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Schema};
use chrono::{DateTime, Datelike};

use super::number::split_digits;
use super::{Convention, Conventions, Mark, Number, with_columns};
use crate::input::error::Result;
use crate::input::target::{Target, fraction_digits};
use crate::input::{EpochUnit, InputOptions, Origin, Rows};
use crate::{Error, Reason};

const NANOS_PER_SECOND: i128 = 1_000_000_000;

pub(in crate::input) struct Clocks {
    rows: Box<dyn Rows>,
    target: Target,
    epoch_unit: Option<EpochUnit>,
    truncates: bool,
}

impl Clocks {
    pub fn around(rows: Box<dyn Rows>, table: &Schema, flags: &InputOptions) -> Box<dyn Rows> {
        let (epoch_unit, truncates) = (flags.epoch_unit, flags.truncate_fractions);
        if epoch_unit.is_none() && !truncates {
            return rows;
        }
        Box::new(Self { rows, target: Target::new(table.fields()), epoch_unit, truncates })
    }

    fn convert(&self, field: &Field, column: &ArrayRef) -> Result<ArrayRef> {
        // The integers of an extension, such as pandas' periods, are no plain counts.
        if field.extension_type_name().is_some() {
            return Ok(column.clone());
        }
        let name = field.name();
        let is_timestamp = matches!(self.target.type_of(name), Some(DataType::Timestamp(..)));
        let unit = self.epoch_unit.filter(|_| is_timestamp);
        let precision = self.target.precision_of(name).filter(|_| self.truncates);
        let source = match column.data_type() {
            DataType::Dictionary(_, values) => values.as_ref(),
            other => other,
        };
        Ok(match (source, precision) {
            (DataType::Timestamp(from, _) | DataType::Time64(from) | DataType::Time32(from), Some(precision)) => {
                let step = 10_i64.pow(fraction_digits(*from).saturating_sub(precision));
                let integer = if source.primitive_width() == Some(4) { DataType::Int32 } else { DataType::Int64 };
                let ticks = cast(&cast(&cast(column, source)?, &integer)?, &DataType::Int64)?;
                let floor = |ticks: i64| ticks.checked_sub(ticks.rem_euclid(step)).unwrap_or(ticks);
                cast(&cast(&ticks.as_primitive::<Int64Type>().unary::<_, Int64Type>(floor), &integer)?, source)?
            }
            _ if source.is_string() && precision.is_some()
                || unit.is_some() && (source.is_string() || source.is_numeric()) =>
            {
                let texts = cast(column, &DataType::Utf8)?;
                let respelled = texts.as_string::<i32>().iter().map(|text| Some(respell(text?, unit, precision)));
                Arc::new(respelled.collect::<StringArray>())
            }
            _ => column.clone(),
        })
    }
}

impl Rows for Clocks {
    fn next_rows(&mut self) -> Result<Option<(RecordBatch, Origin)>> {
        let Some((batch, origin)) = self.rows.next_rows()? else { return Ok(None) };
        if batch.num_columns() == 0 {
            return Ok(Some((batch, origin)));
        }
        let fields = batch.schema_ref().fields();
        let columns = fields.iter().zip(batch.columns()).map(|(field, column)| self.convert(field, column));
        Ok(Some((with_columns(&batch, columns.collect::<Result<_>>()?)?, origin)))
    }

    fn settle(&mut self, conventions: Conventions) {
        self.rows.settle(conventions);
    }
}

/// Text that is neither a count nor a time stays as it is, for the component to judge.
fn respell(text: &str, unit: Option<EpochUnit>, precision: Option<u32>) -> Cow<'_, str> {
    let text = unit.and_then(|unit| since_1970(text.trim(), unit)).map_or(Cow::Borrowed(text), Cow::Owned);
    precision.and_then(|digits| truncated(&text, digits as usize)).map_or(text, Cow::Owned)
}

/// Digits below a nanosecond are kept, so that they too are refused or cut.
fn since_1970(text: &str, unit: EpochUnit) -> Option<String> {
    let plain = |mark: &Mark| Number::parse(text, *mark).filter(|number| number.thousands_mark.is_none());
    let number = Mark::BOTH.iter().find_map(plain)?;
    let unit_digits = match unit {
        EpochUnit::Second => 0,
        EpochUnit::Millisecond => 3,
        EpochUnit::Microsecond => 6,
        EpochUnit::Nanosecond => 9,
    };
    let exponent = number.exponent.map_or(Some(0), |exponent| exponent.parse::<i32>().ok())?;
    let scale = i32::try_from(number.fraction.len()).ok()? - exponent + unit_digits;
    let digits = number.digits().try_fold(0_i128, |sum, it| sum.checked_mul(10)?.checked_add((it - b'0').into()))?;
    let width = scale.max(9).unsigned_abs();
    let ticks = digits.checked_mul(10_i128.checked_pow(width.checked_add_signed(-scale)?)?)?;
    let ticks = if number.negative { -ticks } else { ticks };
    let per_second = NANOS_PER_SECOND.checked_mul(10_i128.checked_pow(width - 9)?)?;
    let moment = DateTime::from_timestamp(ticks.div_euclid(per_second).try_into().ok()?, 0)?.naive_utc();
    let (fraction, width) = (ticks.rem_euclid(per_second), width as usize);
    let fraction = format!(".{fraction:0width$}");
    (1..=9999)
        .contains(&moment.year())
        .then(|| format!("{moment}{}", fraction.trim_end_matches('0').trim_end_matches('.')))
}

/// Nothing if the text has no more digits after its seconds.
fn truncated(text: &str, digits: usize) -> Option<String> {
    let mark =
        text.as_bytes().windows(4).position(|it| matches!(it, [b':', b'0'..=b'9', b'0'..=b'9', b'.' | b',']))? + 3;
    let (fraction, rest) = split_digits(&text[mark + 1..]);
    let end = if digits == 0 { mark } else { mark + 1 + digits };
    (fraction.len() > digits).then(|| [&text[..end], rest].concat())
}

/// The flag that would load a date or time which the component has refused.
pub fn flag_hint(error: &Error) -> Option<String> {
    // The flags do not reach the items of arrays and maps.
    if error.column()?.contains('[') {
        return None;
    }
    match error.reason()? {
        Reason::ZeroDate => Some(format!("--null '{}' reads MySQL's zero date as null", error.value()?)),
        Reason::FractionDigits => Some("--truncate-fractions cuts the digits that the column cannot hold".into()),
        Reason::NumberForTimestamp => {
            Some("for time since 1970, give its unit with --epoch-unit s, ms, us or ns".into())
        }
        Reason::UnknownColumn | Reason::NoStoredRow => None,
    }
}
