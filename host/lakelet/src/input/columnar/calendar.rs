//! Dates of the hybrid calendar, which is Julian before 15 October 1582. Java's `GregorianCalendar` counts in it.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int64Type};
use arrow_array::{Array, ArrayRef, make_array};
use arrow_schema::{DataType, TimeUnit};
use chrono::NaiveDate;

/// 1582-10-15 and 1900-01-01, in days since 1970.
const FIRST_GREGORIAN_DAY: i64 = -141_427;
const FIRST_DAY_OF_SURE_ZONES: i64 = -25_567;

const WAY_ON: &str = "have its engine write it as Parquet in the proleptic Gregorian calendar \
                      (in Spark, with the rebase modes CORRECTED)";

#[derive(Clone, Copy)]
pub(super) struct Hybrid {
    /// Otherwise the file may be of either calendar.
    pub is_certain: bool,
    /// Before 1900, Java's `TimeZone` gives zones other than UTC offsets that differ from those of the IANA database.
    pub in_utc: bool,
}

impl Hybrid {
    /// What Spark's marks on a Parquet or Avro file say. INT96 changed its calendar one release later.
    pub fn of_spark<'a>(mark: impl Fn(&str) -> Option<&'a str>, is_int96: bool) -> Option<Self> {
        let (legacy, first_gregorian) = if is_int96 { ("legacyINT96", "3.1") } else { ("legacyDateTime", "3.0") };
        let mark = |name: &str| mark(&format!("org.apache.spark.{name}"));
        let is_old = match mark("version") {
            Some(version) => version < first_gregorian,
            None => mark("sql.parquet.row.metadata").is_some(),
        };
        (is_old || mark(legacy).is_some())
            .then(|| Self { is_certain: true, in_utc: mark("timeZone").is_some_and(is_utc) })
    }

    /// Each date keeps its year, month and day.
    pub fn to_gregorian(self, leaf: &ArrayRef) -> Result<ArrayRef> {
        let DataType::Timestamp(unit, _) = leaf.data_type() else {
            let dates = leaf.as_primitive::<Date32Type>();
            return Ok(Arc::new(
                dates.try_unary::<_, Date32Type, _>(|day| self.day(day.into()).map(|day| day as i32))?,
            ));
        };
        let per_day = match unit {
            TimeUnit::Second => 86_400,
            TimeUnit::Millisecond => 86_400_000,
            TimeUnit::Microsecond => 86_400_000_000,
            TimeUnit::Nanosecond => 86_400_000_000_000,
        };
        let ticks = arrow_cast::cast(leaf, &DataType::Int64)?;
        let ticks = ticks.as_primitive::<Int64Type>().try_unary::<_, Int64Type, _>(|ticks| {
            let day = ticks.div_euclid(per_day);
            ensure!(
                self.in_utc || day >= FIRST_DAY_OF_SURE_ZONES,
                "a timestamp before 1900 is in Java's legacy calendar, where it depends on the writer's zone; {WAY_ON}"
            );
            Ok(ticks.saturating_add((self.day(day)? - day).saturating_mul(per_day)))
        })?;
        Ok(make_array(ticks.into_data().into_builder().data_type(leaf.data_type().clone()).build()?))
    }

    fn day(self, day: i64) -> Result<i64> {
        if day >= FIRST_GREGORIAN_DAY {
            return Ok(day);
        }
        ensure!(self.is_certain, "a date before 1582-10-15 may be of the Julian or the Gregorian calendar; {WAY_ON}");
        // Counted from 1 March of the Julian year 0, so that a leap day ends its year.
        let days = day + 719_470;
        let year = (4 * days + 3).div_euclid(1461);
        let day_of_year = days - (1461 * year).div_euclid(4);
        let month = (5 * day_of_year + 2) / 153;
        let day = day_of_year - (153 * month + 2) / 5 + 1;
        let (year, month) = (year + (month + 2) / 12, (month + 2) % 12 + 1);
        let date = i32::try_from(year).ok().and_then(|year| NaiveDate::from_ymd_opt(year, month as u32, day as u32));
        let missing =
            || format!("the Gregorian calendar lacks the Julian date {year:04}-{month:02}-{day:02}; {WAY_ON}");
        Ok(date.with_context(missing)?.to_epoch_days().into())
    }
}

pub(super) fn is_utc(zone: &str) -> bool {
    ["UTC", "GMT", "Z", "UCT", "Universal", "Zulu", "+00:00"].contains(&zone.strip_prefix("Etc/").unwrap_or(zone))
}
