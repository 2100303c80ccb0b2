//! Timestamps: seconds since 2015 began in the writer's zone, and nanoseconds without their last zeros.

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use crate::base::error::{Error, Result};
use crate::model::schema::{Layout, Schema};

const SECONDS_BEFORE_2015: i64 = 1_420_070_400;
const NANOS_IN_SECOND: i128 = 1_000_000_000;
/// Java's `TimeZone` has no history before it, and takes today's standard offset.
const START_OF_1900: i64 = -2_208_988_800;

/// How to read a TIMESTAMP WITH LOCAL TIME ZONE.
#[derive(Clone)]
pub enum Instants {
    AsStored,
    /// Java's legacy writer shifted it by its own zone, which a file names only if it also has a plain TIMESTAMP.
    /// This is the zone for the other files, if it is known.
    Shifted(Option<String>),
}

impl Instants {
    /// The newest options hold for older snapshots too, as in Java's `AbstractFileStoreTable`.
    pub fn of(newest: &Schema, layout: &Layout) -> Result<Self> {
        Ok(if newest.options.shifts_orc_instants()? { Self::Shifted(layout.orc_zone.clone()) } else { Self::AsStored })
    }
}

/// Checks the setting `orc-time-zone`.
pub fn known_zone(name: &str) -> Result<String> {
    let unknown = || Error::invalid("`orc-time-zone` must be a zone such as UTC, Asia/Shanghai or GMT+08:00");
    let clock = Clock::of_writer(name, true).filter(|_| !name.is_empty());
    clock.map(|_| name.to_owned()).ok_or_else(|| unknown().for_setting("orc-time-zone"))
}

/// For a writer in UTC. Before 1970 the seconds count towards zero, so most of the last one has no spelling.
pub(super) fn encode(nanos: i128) -> Option<(i64, i64)> {
    let (mut seconds, mut fraction) =
        (nanos.div_euclid(NANOS_IN_SECOND) as i64, nanos.rem_euclid(NANOS_IN_SECOND) as i64);
    if seconds < 0 && fraction > 999_999 {
        seconds = Some(seconds + 1).filter(|&seconds| seconds < 0)?;
    }
    let mut zeros = 0;
    if fraction != 0 && fraction % 100 == 0 {
        (fraction, zeros) = (fraction / 100, 1);
        while fraction % 10 == 0 && zeros < 7 {
            (fraction, zeros) = (fraction / 10, zeros + 1);
        }
    }
    Some((seconds - SECONDS_BEFORE_2015, fraction << 3 | zeros))
}

pub(super) struct Clock {
    /// The moment from which the seconds count.
    start: i64,
    /// Present if a value is the time on that zone's clocks.
    zone: Option<TimeZone>,
}

impl Clock {
    pub const UTC: Self = Self { start: SECONDS_BEFORE_2015, zone: None };

    /// An instant counts from UTC, but Paimon's legacy writer shifts it as if it were a local time.
    pub fn of_writer(name: &str, counts_from_utc: bool) -> Option<Self> {
        if ["", "UTC", "GMT", "Etc/UTC"].contains(&name) {
            return Some(Self::UTC);
        }
        let zone = TimeZone::get(name).ok().or_else(|| fixed_zone(name))?;
        let shift = if counts_from_utc { 0 } else { offset(&zone, SECONDS_BEFORE_2015) };
        Some(Self { start: SECONDS_BEFORE_2015 - shift, zone: Some(zone) })
    }

    /// Nanoseconds since 1970.
    pub fn decode(&self, seconds: i64, fraction: i64) -> i128 {
        let zeros = if fraction & 7 == 0 { 0 } else { (fraction & 7) as u32 + 1 };
        let (mut seconds, fraction) =
            (seconds.saturating_add(self.start), i128::from(fraction >> 3) * 10_i128.pow(zeros));
        if seconds < 0 && fraction > 999_999 {
            seconds = seconds.saturating_sub(1);
        }
        (i128::from(seconds) + i128::from(self.zone.as_ref().map_or(0, |zone| offset(zone, seconds)))) * NANOS_IN_SECOND
            + fraction
    }
}

fn offset(zone: &TimeZone, seconds: i64) -> i64 {
    let at = |seconds: i64| zone.to_offset(Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX)).seconds().into();
    const HALF_YEAR: i64 = 182 * 86_400;
    const START_OF_2037: i64 = 2_114_380_800;
    if seconds < START_OF_1900 { i64::min(at(START_OF_2037), at(START_OF_2037 + HALF_YEAR)) } else { at(seconds) }
}

/// Such as `GMT+08:00`.
fn fixed_zone(name: &str) -> Option<TimeZone> {
    let (hours, minutes) = name.strip_prefix("GMT")?.split_once(':')?;
    let minutes = i32::from(minutes.parse::<u8>().ok()?) * if hours.starts_with('-') { -1 } else { 1 };
    Offset::from_seconds(i32::from(hours.parse::<i8>().ok()?) * 3600 + minutes * 60).ok().map(TimeZone::fixed)
}
