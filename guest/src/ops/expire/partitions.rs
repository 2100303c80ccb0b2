//! Which partitions have outlived `partition.expiration-time`.

use std::collections::BTreeMap;

use lakelet_contract::Millis;

use super::time_pattern::TimePattern;
use crate::base::error::{Error, Result};
use crate::format::{paths, wall_clock};
use crate::model::schema::Layout;
use crate::table::{Head, Scope, Table};

#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    /// Values are read as `scan` prints them, and in UTC.
    Asked,
    /// Only what Java would drop too is due, in whatever zone it runs.
    InPassing,
}

pub struct PartitionExpiry {
    occasion: Occasion,
    millis: i64,
    pub check_interval: i64,
    most: usize,
    /// How a partition's values spell its time. Without these, its newest file gives the time.
    formats: Option<Vec<TimePattern>>,
}

impl PartitionExpiry {
    /// Gives nothing for a table whose partitions never expire.
    pub fn of(layout: &Layout, occasion: Occasion) -> Result<Option<Self>> {
        let options = &layout.schema.options;
        let Some(millis) = options.duration("partition.expiration-time")?.filter(|_| !layout.partition.is_empty())
        else {
            return Ok(None);
        };
        let lacks = |key: &str, value: &str| {
            Error::unsupported(format!("this build cannot expire partitions under `{key}={value}`")).for_option(key)
        };
        let (strategy, formatter) = ("partition.expiration-strategy", "partition.timestamp-formatter");
        let formats = match (options.text(strategy).unwrap_or("values-time"), options.text(formatter)) {
            ("update-time", _) => None,
            ("values-time", None) => Some(TimePattern::usual()),
            ("values-time", Some(text)) => Some(vec![TimePattern::new(text).ok_or_else(|| lacks(formatter, text))?]),
            (other, _) => return Err(lacks(strategy, other)),
        };
        Ok(Some(Self {
            occasion,
            millis,
            check_interval: options.duration("partition.expiration-check-interval")?.unwrap_or(Millis::HOUR),
            most: options.get("partition.expiration-max-num")?.unwrap_or(100_i32).max(0) as usize,
            formats,
        }))
    }

    /// Those that are due at this head, the oldest first.
    pub fn due(&self, table: &Table, layout: &Layout, head: &Head) -> Result<Vec<Vec<u8>>> {
        let cutoff = table.platform().now().saturating_sub(self.millis);
        // For each partition its newest stamp, and the files that only in some zones are old enough.
        let mut written = BTreeMap::<Vec<u8>, (i64, Vec<(String, i64)>)>::new();
        table.visit_live(layout, head, &Scope::Table, |entry| {
            let (newest, unclear) = written.entry(entry.partition.clone()).or_insert((i64::MIN, Vec::new()));
            let stamp = entry.file.creation_time.unwrap_or(i64::MAX);
            *newest = stamp.max(*newest);
            if self.formats.is_none() && stamp.saturating_add(wall_clock::MOST_BEHIND) >= cutoff {
                unclear.push((paths::data_file(layout, entry)?, stamp));
            }
            Ok(())
        })?;
        let mut due = Vec::new();
        for (partition, (newest, unclear)) in written {
            let time = match (&self.formats, self.occasion) {
                (None, _) if newest.saturating_sub(wall_clock::MOST_AHEAD) >= cutoff => None,
                (None, _) => are_older(table, unclear, cutoff)?.then_some(newest),
                (Some(formats), occasion) => {
                    let read = |values| {
                        let text = spelled_time(layout, values)?;
                        formats.iter().find_map(|format| format.read(&text))
                    };
                    let of_java = read(paths::java_partition_texts(layout, &partition)?);
                    let time = match occasion {
                        Occasion::Asked => read(paths::partition_texts(layout, &partition)?).or(of_java),
                        Occasion::InPassing => of_java.map(|time| time + wall_clock::MOST_BEHIND),
                    };
                    time.filter(|&time| time < cutoff)
                }
            };
            due.extend(time.map(|time| (time, partition)));
        }
        due.sort_unstable();
        Ok(due.into_iter().take(self.most).map(|(_, partition)| partition).collect())
    }
}

/// The first column's value, or `partition.timestamp-pattern` with each `$column` filled in. A null has no time.
fn spelled_time(layout: &Layout, values: Vec<(&str, Option<String>)>) -> Option<String> {
    let Some(mut pattern) = layout.schema.options.text("partition.timestamp-pattern") else {
        return values.into_iter().next()?.1;
    };
    let mut text = String::new();
    while let Some((before, after)) = pattern.split_once('$') {
        let (name, value) =
            values.iter().filter(|(name, _)| after.starts_with(name)).max_by_key(|(name, _)| name.len())?;
        (text, pattern) = (text + before + value.as_ref()?, &after[name.len()..]);
    }
    Some(text + pattern)
}

/// Whether all of these files, each with its stamp, were made before the cutoff.
fn are_older(table: &Table, files: Vec<(String, i64)>, cutoff: i64) -> Result<bool> {
    let (paths, stamps): (Vec<_>, Vec<_>) = files.into_iter().unzip();
    let mut found = table.storage.inspect(&paths)?.into_iter().zip(stamps);
    Ok(found.all(|(file, stamp)| file.is_some_and(|file| wall_clock::instant(stamp, file.modified) < cutoff)))
}
