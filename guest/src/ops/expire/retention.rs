//! Which snapshots to keep: by the table's options, by a call's settings, and for consumers.

use lakelet_contract::{ExpireSettings, Millis};

use crate::base::error::{Error, Result};
use crate::model::schema::Options;
use crate::table::Table;
use crate::table::consumers::{self, Consumer};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Retention {
    pub fewest: u64,
    pub most: u64,
    /// How long a snapshot stays after its successor was made.
    pub millis: i64,
    /// The most snapshots to expire in one run.
    pub limit: u64,
    /// A snapshot that stays in any case, with all after it.
    pub kept_from: u64,
    /// An option that keeps changelogs for longer than snapshots, as we do by keeping their snapshots.
    pub longer_changelog: Option<&'static str>,
}

impl Retention {
    pub fn of(options: &Options) -> Result<Self> {
        let mut longer_changelog = None;
        let mut longest = |own: Option<i64>, default: i64, key: &'static str, of_changelog: Option<i64>| {
            let own = own.unwrap_or(default);
            longer_changelog = longer_changelog.or((of_changelog > Some(own)).then_some(key));
            of_changelog.unwrap_or(own).max(own)
        };
        let mut count = |own: &str, default: i64, key: &'static str| -> Result<u64> {
            Ok(longest(options.get(own)?, default, key, options.get(key)?).max(1) as u64)
        };
        let fewest = count("snapshot.num-retained.min", 10, "changelog.num-retained.min")?;
        let most = count("snapshot.num-retained.max", i32::MAX.into(), "changelog.num-retained.max")?;
        let key = "changelog.time-retained";
        let millis = longest(options.duration("snapshot.time-retained")?, Millis::HOUR, key, options.duration(key)?);
        if fewest > most {
            let key = "snapshot.num-retained.max";
            return Err(
                Error::invalid(format!("`{key}` is below `snapshot.num-retained.min`, {fewest}")).for_option(key)
            );
        }
        let limit = options.get("snapshot.expire.limit")?.unwrap_or(50_u64).max(1);
        Ok(Self { fewest, most, millis, limit, kept_from: u64::MAX, longer_changelog })
    }

    /// The earliest snapshot, and the first that this keeps. Consumers aside, those between are due.
    pub fn overdue(&self, table: &Table, newest: u64) -> Result<(u64, u64)> {
        let (earliest, cutoff) = (table.earliest_snapshot_id()?.unwrap_or(newest).min(newest), table.platform().now());
        let keeping = |count: u64| (newest + 1).saturating_sub(count).max(earliest);
        let (mut kept, mut highest) = (keeping(self.most), keeping(self.fewest));
        // Mostly few are due, so the search begins at that end.
        let mut step = 1_u64;
        while kept < highest {
            let probe = kept + step.min((highest - kept).div_ceil(2));
            match table.time_of(probe)?.is_none_or(|made| made <= cutoff.saturating_sub(self.millis)) {
                true => (kept, step) = (probe, step.saturating_mul(4)),
                false => highest = probe - 1,
            }
        }
        Ok((earliest, kept))
    }

    /// When the earliest snapshot comes due, unless it stays for good.
    pub fn next_due(&self, table: &Table, newest: u64) -> Result<Option<i64>> {
        let earliest =
            table.earliest_snapshot_id()?.filter(|earliest| newest + 1 > earliest.saturating_add(self.fewest));
        let Some(earliest) = earliest else { return Ok(None) };
        let superseded = table.time_of(earliest + 1)?.filter(|_| newest + 1 - earliest <= self.most);
        Ok(Some(superseded.map_or(i64::MIN, |time| time.saturating_add(self.millis))))
    }

    /// The settings `keep` and `older-than` replace the table's options.
    pub fn asked(options: &Options, settings: &ExpireSettings) -> Result<Self> {
        let own = Self { limit: settings.limit.unwrap_or(u64::MAX), ..Self::of(options)? };
        let (keep, age) = (settings.keep, settings.older_than.map(|Millis(millis)| millis));
        if settings.enforce_retention && age.is_some_and(|millis| millis < own.millis) {
            let key = "snapshot.time-retained";
            return Err(Error::invalid(format!("`{key}` keeps snapshots for longer than that")).for_option(key));
        }
        match (keep, age, own.longer_changelog) {
            (None, None, _) => Ok(own),
            (Some(0), ..) => Err(Error::invalid("`keep` must be at least 1, since the newest snapshot is the table")),
            (.., Some(key)) => Err(Error::unsupported(format!(
                "`{key}` keeps changelogs for longer than snapshots, and this build cannot expire a snapshot \
                 without its changelog; expire by the table's options, or unset that one"
            ))
            .for_option(key)),
            (Some(keep), None, _) => Ok(Self { fewest: keep, most: keep, ..own }),
            (keep, Some(millis), _) => Ok(Self { fewest: keep.unwrap_or(1), most: u64::MAX, millis, ..own }),
        }
    }
}

#[derive(Default)]
pub struct Consumers {
    /// The lowest snapshot that one will read next, and its id.
    pub slowest: Option<(u64, String)>,
    pub expired: Vec<String>,
}

impl Consumers {
    /// Deletes those that have been silent for `consumer.expiration-time`.
    pub fn read(table: &Table) -> Result<Self> {
        let all = Self::list(table)?;
        table.storage.delete(&all.expired.iter().map(|id| consumers::path(id)).collect::<Vec<_>>()).map(|()| all)
    }

    pub fn list(table: &Table) -> Result<Self> {
        let silence = table.schema().options.duration("consumer.expiration-time")?;
        let cutoff = silence.map_or(i64::MIN, |silence| table.platform().now().saturating_sub(silence));
        let (mut expired, mut slowest) = (Vec::new(), None);
        for Consumer { id, next, modified } in consumers::list(table)? {
            if modified >= cutoff {
                slowest = slowest.into_iter().chain([(next?, id)]).min();
            } else if next.is_ok() {
                expired.push(id);
            }
        }
        Ok(Self { slowest, expired })
    }
}
