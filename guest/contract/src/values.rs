//! The values that settings and table options hold, and their spellings.

use std::fmt::{self, Display};
use std::time::Duration;

use crate::Refusal;
use crate::declare::choices;

/// The names of columns.
pub type Names = Vec<String>;

/// Texts that each stand in a pair of their own.
pub type Repeated = Vec<String>;

/// Partition columns, each with a value that is meant. A column that is repeated may have any of its values.
pub type Partitions = Vec<(String, String)>;

/// Paimon's table options, each with its value.
pub type TableOptions = Vec<(String, String)>;

/// The names of positions, each with its value.
pub type NamedPositions = Vec<(String, String)>;

/// The id of a snapshot. They count from 1.
pub type SnapshotId = u64;

/// A time such as `2026-03-01 12:00:00` (UTC), `2026-03-01T12:00:00+01:00` or milliseconds since 1970.
pub type Time = String;

choices! {
    /// What every row of a writer does.
    pub enum RowKind: "insert or delete" { Insert = "insert", Delete = "delete" }

    /// What becomes of stored values in the columns that the input lacks.
    pub enum MissingColumns: "null" { Null = "null" }

    /// How several columns order rows: one after the other, or along a curve that keeps near values of each together.
    pub enum SortStrategy: "order, zorder or hilbert" { Order = "order", Zorder = "zorder", Hilbert = "hilbert" }

    /// Whose change events some JSON lines are.
    pub enum EventFormat: "debezium-json, canal-json or maxwell-json" {
        Debezium = "debezium-json", Canal = "canal-json", Maxwell = "maxwell-json"
    }

    /// How a decimal stands in a JSON string: as its unscaled bytes in base64, or as its digits.
    pub enum DecimalSpelling: "base64 or digits" { Base64 = "base64", Digits = "digits" }

    /// Which rows a commit replaces.
    pub enum Overwrite: "true, table or dynamic" { False = "false", True = "true", Table = "table", Dynamic = "dynamic" }

    /// How a reader gives its rows.
    pub enum Format: "arrow, text or json-lines" { Arrow = "arrow", Text = "text", JsonLines = "json-lines" }

    /// How closely given columns must match those of a table that exists.
    pub enum MatchColumns: "exact, types or any" { Exact = "exact", Types = "types", Any = "any" }

    /// What a written row does to the stored row that has its key.
    pub enum InsertEffect: "append, replace, ignore, patch or aggregate" {
        Append = "append", Replace = "replace", Ignore = "ignore", Patch = "patch", Aggregate = "aggregate"
    }

    /// What an obstacle prevents.
    pub enum Blocks: "write or read-and-write" { Write = "write", ReadAndWrite = "read-and-write" }
}

/// The names in a list with commas.
pub fn split_list(text: &str) -> Vec<String> {
    text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

/// A value with a spelling in settings and options.
pub trait Spelled: Sized {
    const EXPECTED: &'static str;

    fn parse(text: &str) -> Option<Self>;

    fn parse_for(key: &str, text: &str) -> Result<Self, Refusal> {
        Self::parse(&text.trim().to_ascii_lowercase()).ok_or_else(|| misspelled(key, text, Self::EXPECTED))
    }
}

fn misspelled(key: &str, text: &str, expected: &'static str) -> Refusal {
    Refusal::Misspelled { key: key.to_owned(), text: text.to_owned(), expected }
}

macro_rules! spelled_as_in_rust {
    ($($type:ty: $expected:literal),*) => {$(
        impl Spelled for $type {
            const EXPECTED: &'static str = $expected;

            fn parse(text: &str) -> Option<Self> {
                text.parse().ok()
            }
        }
    )*};
}

spelled_as_in_rust!(
    bool: "true or false",
    f64: "a number",
    i32: "a whole number of 32 bits",
    i64: "a whole number",
    u32: "a whole number from 0 to 4294967295",
    u64: "a whole number from 0"
);

/// Bytes. As in Paimon, every unit is a power of 1024.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

impl Spelled for Size {
    const EXPECTED: &'static str = "a size such as 256mb";

    fn parse(text: &str) -> Option<Self> {
        let (number, unit) = leading_number(text)?;
        let shift = match unit {
            "" | "b" | "bytes" => 0,
            "k" | "kb" | "kib" | "kibibytes" => 10,
            "m" | "mb" | "mib" | "mebibytes" => 20,
            "g" | "gb" | "gib" | "gibibytes" => 30,
            "t" | "tb" | "tib" | "tebibytes" => 40,
            _ => return None,
        };
        number.checked_mul(1 << shift).map(Self)
    }
}

impl Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A duration in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Millis(pub i64);

impl Millis {
    pub const SECOND: i64 = 1000;
    pub const MINUTE: i64 = 60 * Self::SECOND;
    pub const HOUR: i64 = 60 * Self::MINUTE;
    pub const DAY: i64 = 24 * Self::HOUR;
    /// Small enough to add to any clock's time.
    const LONGEST: i64 = i64::MAX / 4;
}

impl Spelled for Millis {
    const EXPECTED: &'static str = "a duration such as 90s, 10min or 1h";

    fn parse(mut text: &str) -> Option<Self> {
        if text == "0" {
            return Some(Self(0));
        }
        let mut total = 0_i64;
        loop {
            let (number, rest) = leading_number(text)?;
            let (unit, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(rest.len()));
            let unit = match unit {
                "ms" | "milli" | "millis" | "millisecond" | "milliseconds" => 1,
                "s" | "sec" | "secs" | "second" | "seconds" => Self::SECOND,
                "m" | "min" | "mins" | "minute" | "minutes" => Self::MINUTE,
                "h" | "hour" | "hours" => Self::HOUR,
                "d" | "day" | "days" => Self::DAY,
                _ => return None,
            };
            total = total.saturating_add(i64::try_from(number).ok()?.saturating_mul(unit));
            text = rest.trim_start();
            if text.is_empty() {
                return Some(Self(total.min(Self::LONGEST)));
            }
        }
    }
}

impl Display for Millis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}ms", self.0)
    }
}

impl From<Duration> for Millis {
    fn from(duration: Duration) -> Self {
        Self(duration.as_millis().min(Self::LONGEST as u128) as i64)
    }
}

fn leading_number(text: &str) -> Option<(u64, &str)> {
    let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    Some((digits.parse().ok()?, rest.trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_durations_take_the_usual_spellings() {
        assert_eq!(Size::parse_for("k", " 256 MiB").unwrap(), Size(256 << 20));
        assert_eq!(Size::parse_for("k", "1kb").unwrap(), Size(1024));
        assert_eq!(Millis::parse_for("k", "1h 30min").unwrap(), Millis(90 * Millis::MINUTE));
        for bad in ["", "-1s", "1.5h", "60", "99999999999999999999d"] {
            assert!(Millis::parse_for("k", bad).is_err(), "{bad}");
        }
        assert!(Size::parse_for("k", "99999999999tb").is_err());
    }
}
