//! When a table's options ask for tags, and how those are named.

use chrono::{DateTime, NaiveDateTime};
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use lakelet_contract::Millis;

use super::Options;
use crate::base::error::Result;

#[derive(Clone, Copy, PartialEq)]
pub enum TagClock {
    ProcessTime,
    Watermark,
    /// There are no periods. Each batch commit is tagged.
    Batch,
}

/// Its times are wall clocks' readings, in milliseconds as if they were UTC.
pub struct TagSchedule {
    pub clock: TagClock,
    pub period: i64,
    pub delay: i64,
    /// Whether a period without a snapshot gets its tag from a later one.
    pub completes: bool,
    pub most: Option<usize>,
    format: &'static str,
    zone: TimeZone,
}

impl TagSchedule {
    pub fn of(options: &Options) -> Result<Option<Self>> {
        let word = |key, default: &str| options.text(key).unwrap_or(default).trim().replace('_', "-").to_lowercase();
        let (clock, zone_key) = match &*word("tag.automatic-creation", "none") {
            "process-time" => (TagClock::ProcessTime, "sink.process-time-zone"),
            "batch" => (TagClock::Batch, "sink.process-time-zone"),
            "watermark" => (TagClock::Watermark, "sink.watermark-time-zone"),
            _ => return Ok(None),
        };
        const DURATION: &str = "tag.creation-period-duration";
        let spelling = word("tag.period-formatter", "with-dashes");
        let (period, format) = match (options.duration(DURATION)?, &*word("tag.creation-period", "daily"), &*spelling) {
            (Some(..Millis::MINUTE), ..) => return Err(Options::fault(DURATION, "must be a minute or more")),
            (Some(period), ..) => (period, "%Y%m%d%H%M"),
            (None, "two-hours", _) => (2 * Millis::HOUR, "%Y-%m-%d %H"),
            (None, "hourly", "with-dashes") => (Millis::HOUR, "%Y-%m-%d %H"),
            (None, "hourly", "without-dashes") => (Millis::HOUR, "%Y%m%d %H"),
            (None, "hourly", _) => (Millis::HOUR, "%Y%m%d%H"),
            (None, _, "with-dashes") => (Millis::DAY, "%Y-%m-%d"),
            (None, ..) => (Millis::DAY, "%Y%m%d"),
        };
        let delay = options.duration("tag.creation-delay")?.unwrap_or(0);
        if delay >= period {
            return Err(Options::fault("tag.creation-delay", "must be shorter than the period of the tags"));
        }
        let zone = zone(options.text(zone_key).unwrap_or("UTC").trim());
        Ok(Some(Self {
            clock,
            period,
            delay,
            completes: options.flag("tag.automatic-completion", false)?,
            most: options.get::<u32>("tag.num-retained-max")?.map(|most| most.max(1) as usize),
            format,
            zone: zone.ok_or_else(|| Options::fault(zone_key, "must be a zone such as Europe/Paris or +01:00"))?,
        }))
    }

    pub fn wall_time(&self, instant: i64) -> Option<i64> {
        Some(instant + i64::from(self.zone.to_offset(Timestamp::from_millisecond(instant).ok()?).seconds()) * 1000)
    }

    /// That of the period which begins at this time.
    pub fn name(&self, start: i64) -> Option<String> {
        Some(DateTime::from_timestamp_millis(start)?.naive_utc().format(self.format).to_string())
    }

    /// Gives nothing for a tag that the schedule would not have made.
    pub fn start_of(&self, name: &str) -> Option<i64> {
        let lacking = [("%H", " 00"), ("%M", " 00")].into_iter().filter(|(part, _)| !self.format.contains(part));
        let (text, format) = lacking.fold((name.to_owned(), self.format.to_owned()), |(text, format), (part, zero)| {
            (text + zero, format!("{format} {part}"))
        });
        let start = NaiveDateTime::parse_from_str(&text, &format).ok()?.and_utc().timestamp_millis();
        (self.name(start)? == name).then_some(start)
    }
}

/// Java's `ZoneId` also takes offsets, alone or after `UTC` or `GMT`.
fn zone(name: &str) -> Option<TimeZone> {
    let offset = || {
        let text = name.trim_start_matches("UTC").trim_start_matches("GMT");
        let (sign, digits) = text.split_at_checked(1).filter(|(sign, _)| ["+", "-"].contains(sign))?;
        let (hours, minutes) = digits.split_once(':').or(digits.split_at_checked(2)).unwrap_or((digits, ""));
        let minutes = if minutes.is_empty() { 0 } else { minutes.parse::<u8>().ok()? };
        let seconds = 3600 * i32::from(hours.parse::<u8>().ok()?) + 60 * i32::from(minutes);
        Offset::from_seconds(if sign == "-" { -seconds } else { seconds }).ok().map(TimeZone::fixed)
    };
    offset().or_else(|| TimeZone::get(if name == "Z" { "UTC" } else { name }).ok())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::schema::Schema;

    #[test]
    fn names_read_back_in_any_zone() {
        let noon = 1_772_366_400_000;
        for (options, name) in [
            ("", "2026-03-01"),
            ("sink.process-time-zone=Pacific/Auckland", "2026-03-02"),
            ("tag.creation-period=hourly sink.process-time-zone=GMT+8", "2026-03-01 20"),
            ("tag.creation-period=hourly tag.period-formatter=without_dashes_and_spaces", "2026030112"),
            ("tag.creation-period-duration=10m sink.process-time-zone=-03:30", "202603010830"),
        ] {
            let schema = Schema::sketch("a INT", &format!("tag.automatic-creation=process-time {options}"));
            let schedule = TagSchedule::of(&schema.options).unwrap().unwrap();
            let start = schedule.wall_time(noon).unwrap() / schedule.period * schedule.period;
            assert_eq!((schedule.name(start).as_deref(), schedule.start_of(name)), (Some(name), Some(start)));
            assert_eq!(schedule.start_of("2026-3-1"), None);
        }
    }
}
