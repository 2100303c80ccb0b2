//! The functions of dates and times. An instant is seen in UTC.

use std::fmt::Write;

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, Timelike};
use jiff::tz::TimeZone;

use super::cast::{adapted, cast};
use super::numbers::number;
use super::text::owned;
use super::{Function, constant_text, integer_of, mismatch, rising, strict};
use crate::base::error::{Error, Result};
use crate::model::datum::Datum;
use crate::model::types::TypeKind;
use crate::rows::convert::quoted;
use crate::rows::expression::exact::{Exact, Parts, Rounding};
use crate::rows::expression::tree::{Family, Node, STRING, Tree, scale_of};

const SECOND: i128 = 1_000_000_000;
pub const NANOS_IN_DAY: i128 = 86_400 * SECOND;
const WEEK: i128 = 7 * NANOS_IN_DAY;
const TIMESTAMP: TypeKind = TypeKind::Timestamp { precision: 6, instant: false };
const INSTANT: TypeKind = TypeKind::Timestamp { precision: 6, instant: true };

pub const FUNCTIONS: &[Function] = &[
    (
        &[
            "year",
            "quarter",
            "month",
            "week",
            "day",
            "dayofmonth",
            "dayofyear",
            "isodow",
            "isoyear",
            "hour",
            "minute",
            "second",
            "epoch",
        ],
        1..=1,
        |name, operands| part(name, operands[0].clone()),
    ),
    (&["date_part", "datepart"], 2..=2, |_, operands| {
        part(&constant_text(&operands[0], "the part")?, operands[1].clone())
    }),
    (&["date_trunc", "datetrunc"], 2..=2, |_, operands| truncated(Unit::of(&operands[0])?, moment(&operands[1])?)),
    (&["date_diff", "datediff"], 3..=3, |_, operands| difference(Unit::of(&operands[0])?, &operands[1..])),
    (&["date"], 1..=1, |_, operands| cast(operands[0].clone(), &TypeKind::Date)),
    (&["make_date"], 3..=3, |_, operands| {
        Ok(strict(operands.iter().map(integer_of).collect::<Result<_>>()?, TypeKind::Date, |values| {
            let [year, month, day] = [0, 1, 2].map(|place| values[place].int());
            let date = || NaiveDate::from_ymd_opt(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?);
            date().map(days).ok_or_else(|| Error::invalid(format!("{year}-{month}-{day} is no date of the calendar")))
        }))
    }),
    (&["last_day"], 1..=1, |_, operands| {
        Ok(rising(vec![cast(moment(&operands[0])?, &TypeKind::Date)?], TypeKind::Date, |values| {
            let date = calendar(values[0].int() * NANOS_IN_DAY)?.date();
            Ok(Datum::Int(values[0].int() + i128::from(date.num_days_in_month()) - i128::from(date.day())))
        }))
    }),
    (&["epoch_ms"], 1..=1, |_, operands| epoch(&operands[0], 1_000_000)),
    (&["epoch_us"], 1..=1, |_, operands| Ok(counted(moment(&operands[0])?, 1000))),
    (&["to_timestamp"], 1..=1, |_, operands| from_seconds(number(operands[0].clone())?)),
    (&["strftime"], 2..=2, |_, operands| formatted(moment(&operands[0])?, constant_text(&operands[1], "the format")?)),
];

/// What one of a value's counts stands for.
pub fn nanos_in_unit_of(kind: &TypeKind) -> i128 {
    match kind {
        TypeKind::Date => NANOS_IN_DAY,
        TypeKind::Time(_) => 1_000_000,
        _ => 1,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Months(i128),
    Nanos(i128),
}

impl Unit {
    pub fn named(name: &str) -> Result<Self> {
        let lower = name.to_lowercase();
        Ok(match lower.strip_suffix('s').unwrap_or(&lower) {
            "year" => Self::Months(12),
            "quarter" => Self::Months(3),
            "month" => Self::Months(1),
            "week" => Self::Nanos(WEEK),
            "day" => Self::Nanos(NANOS_IN_DAY),
            "hour" => Self::Nanos(3600 * SECOND),
            "minute" => Self::Nanos(60 * SECOND),
            "second" => Self::Nanos(SECOND),
            "millisecond" => Self::Nanos(1_000_000),
            "microsecond" => Self::Nanos(1000),
            _ => return Err(Error::invalid(format!("expected a unit such as day or hour but found {}", quoted(name)))),
        })
    }

    fn of(name: &Node) -> Result<Self> {
        Self::named(&constant_text(name, "the unit")?)
    }
}

fn moment(tree: &Tree) -> Result<Tree> {
    let tree = if tree.is_untyped() { Node::null(&TIMESTAMP) } else { adapted(tree.clone(), &TIMESTAMP)? };
    if Family::of(&tree.kind) == Family::Moment { Ok(tree) } else { Err(mismatch("a date or a timestamp", &tree)) }
}

/// The type of a timestamp that is computed from this date or timestamp.
fn widened(kind: &TypeKind) -> TypeKind {
    match *kind {
        TypeKind::Timestamp { precision, instant } => TypeKind::Timestamp { precision: precision.max(6), instant },
        _ => TIMESTAMP,
    }
}

fn beyond() -> Error {
    Error::invalid("the time lies beyond the calendar")
}

fn calendar(nanos: i128) -> Result<NaiveDateTime> {
    let seconds = nanos.div_euclid(SECOND).try_into().map_err(|_| beyond())?;
    Ok(DateTime::from_timestamp(seconds, nanos.rem_euclid(SECOND) as u32).ok_or_else(beyond)?.naive_utc())
}

fn nanos_of(time: NaiveDateTime) -> i128 {
    i128::from(time.and_utc().timestamp()) * SECOND + i128::from(time.nanosecond())
}

fn days(date: NaiveDate) -> Datum<'static> {
    Datum::Int(date.to_epoch_days().into())
}

fn months_since_zero(nanos: i128) -> Result<i128> {
    calendar(nanos).map(|time| i128::from(time.year()) * 12 + i128::from(time.month0()))
}

pub fn part(name: &str, tree: Tree) -> Result<Tree> {
    let name = name.to_lowercase();
    let is_of_day = matches!(name.as_str(), "hour" | "minute" | "second");
    let tree = if is_of_day && Family::of(&tree.kind) == Family::Time { tree } else { moment(&tree)? };
    let unit = nanos_in_unit_of(&tree.kind);
    let read: fn(NaiveDateTime) -> i64 = match name.as_str() {
        "year" => |time| time.year().into(),
        "isoyear" => |time| time.iso_week().year().into(),
        "quarter" => |time| time.quarter().into(),
        "month" => |time| time.month().into(),
        "week" => |time| time.iso_week().week().into(),
        "day" | "dayofmonth" => |time| time.day().into(),
        "doy" | "dayofyear" => |time| time.ordinal().into(),
        "isodow" => |time| time.weekday().number_from_monday().into(),
        "hour" => |time| time.hour().into(),
        "minute" => |time| time.minute().into(),
        "second" => |time| time.second().into(),
        "epoch" => {
            let seconds =
                move |values: &[Datum]| Ok(Datum::Float((values[0].int() * unit).div_euclid(1000) as f64 / 1e6));
            return Ok(strict(vec![tree], TypeKind::Double, seconds));
        }
        _ => {
            let parts = "year, isoyear, quarter, month, week, day, doy, isodow, hour, minute, second or epoch";
            return Err(Error::invalid(format!("expected {parts} but found {}", quoted(&name))));
        }
    };
    let compute = move |values: &[Datum]| Ok(Datum::Int(read(calendar(values[0].int() * unit)?).into()));
    Ok(if name == "year" {
        rising(vec![tree], TypeKind::BigInt, compute)
    } else {
        strict(vec![tree], TypeKind::BigInt, compute)
    })
}

fn truncated(to: Unit, tree: Tree) -> Result<Tree> {
    let (unit, kind) = (nanos_in_unit_of(&tree.kind), widened(&tree.kind));
    Ok(rising(vec![tree], kind, move |values| {
        let nanos = values[0].int() * unit;
        Ok(Datum::Int(match to {
            // 1970 began on a Thursday, and weeks begin on Monday.
            Unit::Nanos(WEEK) => nanos - (nanos + 3 * NANOS_IN_DAY).rem_euclid(WEEK),
            Unit::Nanos(step) => nanos - nanos.rem_euclid(step),
            Unit::Months(step) => {
                let date = calendar(nanos)?.date();
                let first = NaiveDate::from_ymd_opt(date.year(), date.month() - date.month0() % step as u32, 1);
                days(first.ok_or_else(beyond)?).int() * NANOS_IN_DAY
            }
        }))
    }))
}

/// How many starts of the unit lie between two times. Weeks are whole sevens of days, as in DuckDB.
fn difference(of: Unit, ends: &[Tree]) -> Result<Tree> {
    let ends = ends.iter().map(moment).collect::<Result<Vec<_>>>()?;
    let units = [0, 1].map(|end| nanos_in_unit_of(&ends[end].kind));
    Ok(strict(ends, TypeKind::BigInt, move |values| {
        let [from, to] = [0, 1].map(|end| values[end].int() * units[end]);
        Ok(Datum::Int(match of {
            Unit::Nanos(WEEK) => (to.div_euclid(NANOS_IN_DAY) - from.div_euclid(NANOS_IN_DAY)) / 7,
            Unit::Nanos(step) => to.div_euclid(step) - from.div_euclid(step),
            Unit::Months(step) => months_since_zero(to)?.div_euclid(step) - months_since_zero(from)?.div_euclid(step),
        }))
    }))
}

/// Adds an interval. A month later than the 31st may be the 30th.
pub fn shifted(time: Tree, by: Unit, count: Tree) -> Result<Tree> {
    let count = integer_of(&count)?;
    if Family::of(&time.kind) == Family::Time {
        return Ok(strict(vec![time, count], TypeKind::Time(3), move |values| match by {
            Unit::Nanos(step) if step * values[1].int() % 1_000_000 != 0 => {
                Err(Error::invalid("a TIME holds only milliseconds"))
            }
            Unit::Nanos(step) => {
                Ok(Datum::Int((values[0].int() + step * values[1].int() / 1_000_000).rem_euclid(86_400_000)))
            }
            Unit::Months(_) => Ok(Datum::Int(values[0].int())),
        }));
    }
    let time = moment(&time)?;
    let (unit, kind) = (nanos_in_unit_of(&time.kind), widened(&time.kind));
    Ok(match by {
        Unit::Nanos(step) => rising(vec![time, count], kind, move |values| {
            Ok(Datum::Int(values[0].int() * unit + values[1].int() * step))
        }),
        Unit::Months(step) => strict(vec![time, count], kind, move |values| {
            let (time, count) = (calendar(values[0].int() * unit)?, values[1].int() * step);
            let months = Months::new(count.unsigned_abs().try_into().map_err(|_| beyond())?);
            let time = if count < 0 { time.checked_sub_months(months) } else { time.checked_add_months(months) };
            Ok(Datum::Int(nanos_of(time.ok_or_else(beyond)?)))
        }),
    })
}

/// From a count since 1970 to a timestamp, or back.
fn epoch(tree: &Tree, step: i128) -> Result<Tree> {
    if Family::of(&tree.kind) != Family::Number {
        return Ok(counted(moment(tree)?, step));
    }
    Ok(strict(vec![integer_of(tree)?], TIMESTAMP, move |values| Ok(Datum::Int(values[0].int() * step))))
}

fn counted(tree: Tree, step: i128) -> Tree {
    let unit = nanos_in_unit_of(&tree.kind);
    rising(vec![tree], TypeKind::BigInt, move |values| Ok(Datum::Int((values[0].int() * unit).div_euclid(step))))
}

fn from_seconds(tree: Tree) -> Result<Tree> {
    let scale = scale_of(&tree.kind);
    Ok(strict(vec![tree], INSTANT, move |values| {
        let seconds =
            scale.map_or_else(|| Exact::of_float(values[0].float()), |scale| Some(Exact::new(values[0].int(), scale)));
        let nanos = seconds.and_then(|seconds| seconds.at_scale(6, Rounding::Nearest)?.checked_mul(1000));
        nanos.map(Datum::Int).ok_or_else(beyond)
    }))
}

/// From an instant to what clocks in a zone show, or back. A time that they show twice or never is the later one.
pub fn at_zone(tree: Tree, zone: &Node) -> Result<Tree> {
    let name = constant_text(zone, "the time zone")?;
    let zone = TimeZone::get(&name).map_err(|_| Error::invalid(format!("there is no time zone {}", quoted(&name))))?;
    let tree = moment(&tree)?;
    let unit = nanos_in_unit_of(&tree.kind);
    let TypeKind::Timestamp { precision, instant: is_instant } = widened(&tree.kind) else { return Err(beyond()) };
    Ok(strict(vec![tree], TypeKind::Timestamp { precision, instant: !is_instant }, move |values| {
        let nanos = values[0].int() * unit;
        let seconds = nanos.div_euclid(SECOND).try_into().map_err(|_| beyond())?;
        let time = jiff::Timestamp::from_second(seconds).map_err(|_| beyond())?;
        let ahead = match is_instant {
            true => zone.to_offset(time).seconds().into(),
            false => {
                let instant = zone.to_ambiguous_timestamp(TimeZone::UTC.to_datetime(time)).later();
                instant.map_err(|_| beyond())?.as_second() - seconds
            }
        };
        Ok(Datum::Int(nanos + i128::from(ahead) * SECOND))
    }))
}

fn formatted(tree: Tree, format: String) -> Result<Tree> {
    write_time(NaiveDateTime::default(), &format)?;
    let unit = nanos_in_unit_of(&tree.kind);
    Ok(strict(vec![tree], STRING, move |values| owned(spelled_time(values[0].int() * unit, &format)?)))
}

/// What `strftime` gives for a time that is so many nanoseconds after 1970 began.
pub fn spelled_time(nanos: i128, format: &str) -> Result<String> {
    write_time(calendar(nanos)?, format)
}

fn write_time(time: NaiveDateTime, format: &str) -> Result<String> {
    let (mut text, mut chars) = (String::new(), format.chars());
    while let Some(c) = chars.next() {
        let (number, width): (i64, usize) = match if c == '%' { chars.next() } else { Some('%') } {
            Some('%') => {
                text.push(c);
                continue;
            }
            Some('Y') => (time.year().into(), 4),
            Some('y') => (time.year().rem_euclid(100).into(), 2),
            Some('G') => (time.iso_week().year().into(), 4),
            Some('V') => (time.iso_week().week().into(), 2),
            Some('m') => (time.month().into(), 2),
            Some('d') => (time.day().into(), 2),
            Some('j') => (time.ordinal().into(), 3),
            Some('H') => (time.hour().into(), 2),
            Some('M') => (time.minute().into(), 2),
            Some('S') => (time.second().into(), 2),
            Some('g') => ((time.nanosecond() / 1_000_000).into(), 3),
            Some('f') => ((time.nanosecond() / 1000).into(), 6),
            Some('n') => (time.nanosecond().into(), 9),
            _ => return Err(Error::invalid("a format may hold %Y %y %G %V %m %d %j %H %M %S %g %f %n and %%")),
        };
        // Writing to a String cannot fail.
        let _ = write!(text, "{number:0width$}");
    }
    Ok(text)
}

/// CAST to text, as DuckDB spells it.
pub fn spelled(tree: Tree) -> Tree {
    let (format, zone) = match tree.kind {
        TypeKind::Date => ("%Y-%m-%d.", ""),
        TypeKind::Time(_) => ("%H:%M:%S.%n", ""),
        TypeKind::Timestamp { instant: true, .. } => ("%Y-%m-%d %H:%M:%S.%n", "+00"),
        _ => ("%Y-%m-%d %H:%M:%S.%n", ""),
    };
    let unit = nanos_in_unit_of(&tree.kind);
    strict(vec![tree], STRING, move |values| {
        let text = write_time(calendar(values[0].int() * unit)?, format)?;
        owned(format!("{}{zone}", text.trim_end_matches('0').trim_end_matches('.')))
    })
}
