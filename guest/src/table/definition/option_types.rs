//! The type of each option's value, and the spelling that Java's `OptionsUtils` reads.

use lakelet_contract::{Millis, Size, Spelled};

use super::option_names::check_spelling;
use crate::base::error::{Error, Result};
use crate::model::schema::StatsMode;

/// Every option of Paimon 2.1 and its Flink and Spark connectors, each with a type that `spell` knows.
const KNOWN_OPTIONS: &str = include_str!("known_options.txt");

/// A value, or else the words for what was expected.
type Expecting<T> = std::result::Result<T, String>;

fn known() -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
    KNOWN_OPTIONS.lines().filter_map(|line| line.split_once(' '))
}

pub(super) fn known_names() -> impl Iterator<Item = &'static str> + Clone {
    known().map(|(name, _)| name)
}

/// Refuses a misspelt name and a value of the wrong type, and respells one that only we would understand.
pub(super) fn for_java(key: &str, value: &str) -> Result<String> {
    let Some(kind) = type_of(key) else { return check_spelling(key).map(|()| value.to_owned()) };
    spell(kind, value)
        .map_err(|expected| Error::invalid(format!("`{key}` must be {expected}, not `{value}`")).for_option(key))
}

fn type_of(key: &str) -> Option<&'static str> {
    // Parquet takes some options for one column, as `<option>#<column>`.
    let name = key.split_once('#').map_or(key, |(name, _)| name);
    match name.split('.').collect::<Vec<_>>()[..] {
        ["file-index", "bloom-filter", _, "items"] => Some("int>=1"),
        ["file-index", "bloom-filter", _, "fpp"] | ["parquet", "bloom", "filter", "fpp"] => Some("probability"),
        ["parquet", "bloom", "filter", "expected", "ndv"] => Some("long>=1"),
        ["fields", _, "stats-mode"] => Some("stats"),
        ["lakelet", "stopped-writers"] => Some("snapshots"),
        _ => known().find(|(known, _)| *known == name).map(|(_, kind)| kind),
    }
}

fn spell(kind: &str, value: &str) -> Expecting<String> {
    let lower = value.trim().to_ascii_lowercase();
    let stored_if = |valid: bool, stored: &str, expected: &str| match valid {
        true => Ok(stored.to_owned()),
        false => Err(expected.to_owned()),
    };
    let number = lower.parse::<f64>().unwrap_or(f64::NAN);
    if let Some(kind) = kind.strip_prefix("levels:") {
        return levels(kind, &lower);
    }
    let (kind, least) = kind.split_once(">=").map_or((kind, None), |(kind, least)| (kind, least.parse().ok()));
    match kind {
        "text" => Ok(value.to_owned()),
        "name" => stored_if(!lower.is_empty(), value.trim(), "a name"),
        "path" => stored_if(!value.contains(':'), value, "free of `:`, which Java takes for a URL's scheme"),
        "boolean" => parsed::<bool>(&lower).map(|_| lower),
        "stats" => parsed::<StatsMode>(&lower).map(|_| lower),
        "int" => whole(&lower, least.unwrap_or(i32::MIN.into()), i32::MAX.into()),
        "long" => whole(&lower, least.unwrap_or(i64::MIN), i64::MAX),
        "float" => stored_if(number.abs() <= f32::MAX.into(), &lower, "a number"),
        "ratio" => stored_if((0.0..=1.0).contains(&number), &lower, "a number from 0 to 1"),
        "probability" => stored_if(number > 0.0 && number < 1.0, &lower, "a number between 0 and 1"),
        "size" => bytes(&lower, least.unwrap_or(0) as u64, i64::MAX as u64).map(|_| without_binary_unit(lower)),
        "bytes" => bytes(&lower, 1, i64::MAX as u64).map(|bytes| bytes.to_string()),
        "bytes32" => bytes(&lower, 64, i32::MAX as u64).map(|bytes| bytes.to_string()),
        "snapshots" => stored_if(
            lower.split(',').all(|id| whole(id.trim(), 1, i64::MAX).is_ok()),
            &lower,
            "snapshot ids, such as 41,57",
        ),
        "duration" => duration(&lower),
        choices => match choices.split('|').find(|choice| choice.eq_ignore_ascii_case(&lower)) {
            Some(choice) => Ok(choice.to_owned()),
            None => Err(format!("one of {}", choices.replace('|', ", "))),
        },
    }
}

fn parsed<T: Spelled>(text: &str) -> Expecting<T> {
    T::parse(text).ok_or_else(|| T::EXPECTED.to_owned())
}

fn whole(text: &str, least: i64, most: i64) -> Expecting<String> {
    match text.parse::<i64>() {
        Ok(number) if (least..=most).contains(&number) => Ok(number.to_string()),
        Err(_) if least < 0 && text.parse::<i128>().is_err() => Err("a whole number".to_owned()),
        _ => Err(format!("a whole number from {least} to {most}")),
    }
}

fn bytes(text: &str, least: u64, most: u64) -> Expecting<u64> {
    let Size(bytes) = parsed(text)?;
    if (least..=most).contains(&bytes) { Ok(bytes) } else { Err(format!("from {least} to {most} bytes")) }
}

/// To Java's `MemorySize`, `mb` is our `mib`.
fn without_binary_unit(size: String) -> String {
    size.strip_suffix("ib").map(|start| format!("{start}b")).unwrap_or(size)
}

/// Java's `TimeUtils` reads one number and one unit, and a bare number as milliseconds.
fn duration(text: &str) -> Expecting<String> {
    const LONGEST: i64 = 1_000_000 * 365 * Millis::DAY;
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = text[..text.len() - unit.len()].parse::<i64>();
    let unit = unit.trim_start();
    let finer = ["ns", "nano", "nanos", "nanosecond", "nanoseconds", "µs", "micro", "micros", "microsecond"];
    if number.is_ok() && (unit.is_empty() || finer.contains(&unit) || unit == "microseconds") {
        return Ok(text.to_owned());
    }
    let Millis(millis) = parsed(text)?;
    if millis > LONGEST {
        return Err("at most a million years".to_owned());
    }
    if unit != "mins" && unit.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return Ok(text.to_owned());
    }
    let units = [(Millis::DAY, "d"), (Millis::HOUR, "h"), (Millis::MINUTE, "min"), (Millis::SECOND, "s")];
    let (length, unit) = units.into_iter().find(|(length, _)| millis % length == 0).unwrap_or((1, "ms"));
    Ok(format!("{}{unit}", millis / length))
}

fn levels(kind: &str, text: &str) -> Expecting<String> {
    let shape = "pairs of `level:value` between commas, each level once";
    let (mut seen, mut pairs) = (Vec::new(), Vec::new());
    for pair in text.split(',') {
        let (level, value) = pair.split_once(':').ok_or(shape)?;
        let level = level.trim().parse::<u16>().ok().filter(|level| !seen.contains(level)).ok_or(shape)?;
        let value = spell(kind, value).map_err(|expected| format!("{expected} at each level"))?;
        seen.push(level);
        pairs.push(format!("{level}:{value}"));
    }
    Ok(pairs.join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_known_option_has_a_type_that_takes_some_value() {
        assert_eq!(known().count(), KNOWN_OPTIONS.lines().count());
        for (key, kind) in known() {
            let choice = kind.split_once('|').filter(|_| !kind.contains(':')).map(|(first, _)| first);
            let mut samples = ["true", "100", "0.5", "none", "1:none", "1:orc"].into_iter().chain(choice);
            assert!(samples.any(|value| for_java(key, value).is_ok()), "{key} {kind}");
        }
    }

    #[test]
    fn values_are_stored_as_java_spells_them() {
        for (key, given, stored) in [
            ("snapshot.time-retained", "1h30min", "90min"),
            ("snapshot.time-retained", "5 mins", "5min"),
            ("snapshot.time-retained", "1s 1ms", "1001ms"),
            ("snapshot.time-retained", "24 h", "24 h"),
            ("source.split.open-file-cost", "4 MiB", "4 mb"),
            ("parquet.block.size", "128mb", "134217728"),
            ("file.compression.per.level", "00: LZ4, 1:zstd", "0:lz4,1:zstd"),
            ("write-only", " TRUE ", "true"),
            ("parquet.writer.version", "parquet_2_0", "PARQUET_2_0"),
            ("comment", " As Typed ", " As Typed "),
        ] {
            assert_eq!(for_java(key, given).unwrap(), stored);
        }
    }
}
