//! A tag's file: a snapshot's JSON, and perhaps how long to keep it.

use chrono::{DateTime, Datelike, NaiveDate, Timelike};
use serde_json::{Value, json};

use super::snapshot::Snapshot;
use super::wall_clock;
use crate::base::error::{Error, Result};
use crate::base::limits::{MAX_FOLDER_NAME_BYTES, MAX_NAME_BYTES};

pub const FOLDER: &str = "tag";
const PREFIX: &str = "tag/tag-";
const CREATED: &str = "tagCreateTime";
const RETAINED: &str = "tagTimeRetained";

#[derive(Clone, Debug, PartialEq)]
pub struct Tag {
    pub snapshot: Snapshot,
    /// When it was made, by the wall clock of its maker's zone, and how long it is kept.
    lifetime: Option<(i64, i64)>,
}

/// `what` is a tag or a branch, whose name becomes part of a path. Any that another engine could give must pass.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    if name.is_empty() || name.len() > MAX_FOLDER_NAME_BYTES || name.contains(['/', '\0']) {
        return Err(unfit_name(what));
    }
    Ok(())
}

/// Hadoop's paths take no colon, Windows no backslash, and a URL takes `.` and `..` for steps.
pub fn check_new_name(what: &str, name: &str) -> Result<()> {
    if name.trim_matches('.').is_empty()
        || name.len() > MAX_NAME_BYTES
        || name != name.trim()
        || name.contains(|c: char| c.is_control() || "/\\:".contains(c))
    {
        return Err(unfit_name(what));
    }
    Ok(())
}

fn unfit_name(what: &str) -> Error {
    Error::invalid(format!(
        "a {what}'s name has 1 to {MAX_NAME_BYTES} bytes and is more than dots, with no slash, backslash, colon or \
         control character, and no space at either end"
    ))
}

pub fn path(name: &str) -> Result<String> {
    check_name("tag", name).map(|()| format!("{PREFIX}{name}"))
}

pub fn name_of(path: &str) -> Option<&str> {
    path.strip_prefix(PREFIX).filter(|name| !name.contains('/'))
}

impl Tag {
    pub fn parse(path: &str, bytes: &[u8]) -> Result<Self> {
        let json = members(path, bytes)?;
        let retained = json[RETAINED].as_f64().map(|seconds| (seconds * 1000.0).round() as i64);
        Ok(Self { snapshot: Snapshot::parse(path, bytes)?, lifetime: wall_time(&json[CREATED]).zip(retained) })
    }

    pub fn has_lifetime(&self) -> bool {
        self.lifetime.is_some()
    }

    /// `modified` is the time of its file.
    pub fn expires_millis(&self, modified: i64) -> Option<i64> {
        let (created, retained) = self.lifetime?;
        Some(wall_clock::instant(created, modified).saturating_add(retained))
    }
}

/// A tag of the snapshot with this file. Members that we do not know stay.
///
/// Java's `TagTimeExpire` compares the stamp with its own wall clock. We give that of the zone furthest ahead, so that
/// no JVM ends the tag early.
pub fn encode(snapshot: &[u8], now: i64, retained: Option<i64>) -> Result<Vec<u8>> {
    let stamp = DateTime::from_timestamp_millis(now.saturating_add(wall_clock::MOST_AHEAD));
    let Some((retained, time)) = retained.zip(stamp) else { return Ok(snapshot.into()) };
    let mut json = members("the snapshot", snapshot)?;
    json[CREATED] =
        json!([time.year(), time.month(), time.day(), time.hour(), time.minute(), time.second(), time.nanosecond()]);
    json[RETAINED] = json!(retained as f64 / 1000.0);
    Ok(json.to_string().into_bytes())
}

/// The snapshot with which a branch of this tag begins. It has no changelog, since a tag keeps none.
pub fn first_snapshot(tag: &[u8]) -> Result<Vec<u8>> {
    let mut json = members("the tag", tag)?;
    if let Some(members) = json.as_object_mut() {
        members.retain(|name, _| !name.starts_with("changelog") && name != CREATED && name != RETAINED);
    }
    Ok(json.to_string().into_bytes())
}

fn members(path: &str, bytes: &[u8]) -> Result<Value> {
    let json: Value = serde_json::from_slice(bytes).map_err(|cause| Error::corrupt(path, cause))?;
    if json.is_object() { Ok(json) } else { Err(Error::corrupt(path, "it is no JSON object")) }
}

/// Jackson leaves out the seconds and nanoseconds where they are zero.
fn wall_time(parts: &Value) -> Option<i64> {
    let part = |place: usize| u32::try_from(parts[place].as_u64().unwrap_or(0)).ok();
    let date = NaiveDate::from_ymd_opt(part(0)?.try_into().ok()?, part(1)?, part(2)?)?;
    Some(date.and_hms_nano_opt(part(3)?, part(4)?, part(5)?, part(6)?)?.and_utc().timestamp_millis())
}

#[cfg(test)]
mod tests {
    use lakelet_contract::Millis;

    use super::*;

    #[test]
    fn a_tag_is_kept_for_its_time_in_any_zone() {
        let (snapshot, noon) = (Snapshot { id: 1, ..Snapshot::default() }.to_json().unwrap(), 1_772_366_400_000);
        let tag = Tag::parse("tag", &encode(&snapshot, noon, Some(1500)).unwrap()).unwrap();
        assert_eq!(tag.expires_millis(noon), Some(noon + 1500));
        assert_eq!(tag.expires_millis(noon + 8 * Millis::HOUR), Some(noon + 8 * Millis::HOUR + 1500));
        assert_eq!(tag.expires_millis(i64::MAX), Some(noon + 26 * Millis::HOUR + 1500));
        assert_eq!(tag.expires_millis(0), Some(noon + 1500));
        assert_eq!(Tag::parse("tag", &snapshot).unwrap().expires_millis(noon), None);
        assert_eq!(wall_time(&json!([2026, 3, 1, 12, 0])), Some(noon));
    }
}
