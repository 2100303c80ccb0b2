//! Dates, times and timestamps as input, and how the table's types count time.

pub mod durations;
pub mod periods;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Date64Type, Time32MillisecondType, Time32SecondType, Time64MicrosecondType, Time64NanosecondType,
    TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType, TimestampSecondType,
};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType};
use arrow_buffer::ScalarBuffer;
use arrow_schema::{DataType as Arrow, TimeUnit};

use super::fault::{Flaw, shortened};
use super::numbers::{divide, multiply};
use super::parse;
use super::scalars::{Scalars, cast, from_integers};
use crate::base::error::Result;
use crate::model::types::{TypeKind, timestamp_unit};

pub const SECONDS_PER_DAY: i64 = 86_400;
pub const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// 0000-01-01 and 9999-12-31, in days since 1970.
const FIRST_DAY: i32 = -719_528;
const LAST_DAY: i32 = 2_932_896;

/// How a column stores its values: as a count of ticks.
#[derive(Clone, Copy)]
pub struct Clock {
    pub ticks_per_day: i64,
    /// Every value is a multiple of this.
    pub step: i64,
    pub range: (i64, i64),
}

impl Clock {
    pub fn of(kind: &TypeKind) -> Option<Self> {
        let (per_second, precision) = match *kind {
            TypeKind::Date => {
                return Some(Self { ticks_per_day: 1, step: 1, range: (FIRST_DAY.into(), LAST_DAY.into()) });
            }
            // Flink 1.x declares every TIME as TIME(0), and stores milliseconds there.
            TypeKind::Time(0) => (ticks_per_second(TimeUnit::Millisecond), 3),
            TypeKind::Time(precision) => (ticks_per_second(TimeUnit::Millisecond), precision),
            TypeKind::Timestamp { precision, .. } => (ticks_per_second(timestamp_unit(precision)), precision),
            _ => return None,
        };
        let ticks_per_day = per_second * SECONDS_PER_DAY;
        let range = match kind {
            TypeKind::Time(_) => (0, ticks_per_day - 1),
            _ if per_second == NANOS_PER_SECOND => (i64::MIN, i64::MAX),
            _ => (i64::from(FIRST_DAY) * ticks_per_day, i64::from(LAST_DAY + 1) * ticks_per_day - 1),
        };
        Some(Self { ticks_per_day, step: (per_second / 10_i64.saturating_pow(precision.into())).max(1), range })
    }
}

pub fn ticks_per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => NANOS_PER_SECOND,
    }
}

/// An array of dates, times or timestamps as ticks, and how many make a day.
pub fn ticks(array: &dyn Array) -> Option<(ScalarBuffer<i64>, i64)> {
    fn wide<T: ArrowPrimitiveType<Native = i64>>(array: &dyn Array) -> ScalarBuffer<i64> {
        array.as_primitive::<T>().values().clone()
    }
    fn narrow<T: ArrowPrimitiveType<Native = i32>>(array: &dyn Array) -> ScalarBuffer<i64> {
        cast(array.as_primitive::<T>().values(), i64::from)
    }
    let (values, unit) = match *array.data_type() {
        Arrow::Date32 => return Some((narrow::<Date32Type>(array), 1)),
        Arrow::Date64 => (wide::<Date64Type>(array), TimeUnit::Millisecond),
        Arrow::Time32(unit @ TimeUnit::Second) => (narrow::<Time32SecondType>(array), unit),
        Arrow::Time32(unit @ TimeUnit::Millisecond) => (narrow::<Time32MillisecondType>(array), unit),
        Arrow::Time64(unit @ TimeUnit::Microsecond) => (wide::<Time64MicrosecondType>(array), unit),
        Arrow::Time64(unit @ TimeUnit::Nanosecond) => (wide::<Time64NanosecondType>(array), unit),
        Arrow::Timestamp(unit @ TimeUnit::Second, _) => (wide::<TimestampSecondType>(array), unit),
        Arrow::Timestamp(unit @ TimeUnit::Millisecond, _) => (wide::<TimestampMillisecondType>(array), unit),
        Arrow::Timestamp(unit @ TimeUnit::Microsecond, _) => (wide::<TimestampMicrosecondType>(array), unit),
        Arrow::Timestamp(unit @ TimeUnit::Nanosecond, _) => (wide::<TimestampNanosecondType>(array), unit),
        _ => return None,
    };
    Some((values, ticks_per_second(unit) * SECONDS_PER_DAY))
}

pub fn convert(input: &Scalars) -> Result<ArrayRef> {
    let clock = Clock::of(input.kind).ok_or_else(|| input.incompatible())?;
    match (input.source.data_type(), input.kind) {
        (Arrow::Date32, TypeKind::Date) => return pass::<Date32Type>(input, clock),
        (Arrow::Time32(TimeUnit::Millisecond), TypeKind::Time(_)) => {
            return pass::<Time32MillisecondType>(input, clock);
        }
        (Arrow::Time32(_) | Arrow::Time64(_), TypeKind::Time(_)) => {}
        (Arrow::Time32(_) | Arrow::Time64(_), _) | (_, TypeKind::Time(_)) => return Err(input.incompatible()),
        (_, TypeKind::Timestamp { instant: true, .. }) => {}
        (Arrow::Timestamp(_, Some(zone)), _) if !is_utc(zone) => {
            return Err(Flaw::Zoned.error(input.kind, &format!("a timestamp of the zone {}", shortened(zone))));
        }
        _ => {}
    }
    let (values, ticks_per_day) = ticks(input.source).ok_or_else(|| input.incompatible())?;
    let values = if ticks_per_day > clock.ticks_per_day {
        let flaw = if *input.kind == TypeKind::Date { Flaw::TimeOfDay } else { Flaw::Fraction };
        multiply(input, divide(input, &values, ticks_per_day / clock.ticks_per_day, flaw)?, 1, clock.range)?
    } else {
        multiply(input, values, clock.ticks_per_day / ticks_per_day, clock.range)?
    };
    check_step(input, &values, clock)?;
    Ok(from_integers(values, input.nulls.clone(), input.kind))
}

fn pass<T: ArrowPrimitiveType<Native = i32>>(input: &Scalars, clock: Clock) -> Result<ArrayRef> {
    let values = multiply(input, input.values::<T>().clone(), 1, (clock.range.0 as i32, clock.range.1 as i32))?;
    check_step(input, &values, clock)?;
    Ok(input.finish::<T>(values))
}

fn check_step<N: Copy + Into<i64>>(input: &Scalars, values: &[N], clock: Clock) -> Result<()> {
    // A constant divisor compiles to a multiplication.
    match clock.step {
        1 => Ok(()),
        1000 => input.check(values, Flaw::Fraction, |value| value.into() % 1000 != 0),
        step => input.check(values, Flaw::Fraction, |value| value.into() % step != 0),
    }
}

fn is_utc(zone: &str) -> bool {
    let name = zone.strip_prefix("Etc/").unwrap_or(zone);
    ["", "UCT", "GMT", "Zulu", "Universal"].iter().any(|utc| name.eq_ignore_ascii_case(utc))
        || parse::offset_seconds(name.as_bytes()) == Ok(0)
}
