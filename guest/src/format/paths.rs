//! Where files lie. Readers compute a data file's folder from its partition's values, so we must spell it as Java's
//! `PartitionPathUtils` does.

use std::fmt::Write;

use chrono::{DateTime, NaiveDateTime, Timelike};

use super::index::IndexFile;
use super::manifest::Entry;
use super::{binary_row, floats};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::limits::MAX_FOLDER_NAME_BYTES;
use crate::model::datum::{Datum, Row};
use crate::model::schema::{Layout, POSTPONED, STAGED};
use crate::model::types::TypeKind;
use crate::rows::convert::to_text;

pub const STAGED_FOLDER: &str = "_lakelet/staged";
const NANOS_IN_SECOND: i128 = 1_000_000_000;

pub fn manifest(name: &str) -> String {
    format!("manifest/{name}")
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn data_file(layout: &Layout, entry: &Entry) -> Result<String> {
    Ok(format!("{}/{}", bucket_folder(layout, &entry.partition, entry.bucket)?, entry.file.name))
}

/// The data file, and then the files beside it.
pub fn entry_files(layout: &Layout, entry: &Entry) -> Result<Vec<String>> {
    let folder = bucket_folder(layout, &entry.partition, entry.bucket)?;
    Ok(entry.file.names().map(|name| format!("{folder}/{name}")).collect())
}

pub fn index_file(layout: &Layout, file: &IndexFile) -> Result<String> {
    if file.external_path.is_some() {
        let message = format!(
            "{} lies outside the table, which this build does not read (`data-file.external-paths`)",
            file.name
        );
        return Err(Error::unsupported(message).for_option("data-file.external-paths"));
    }
    let beside_data = file.covered.is_none() && layout.schema.options.flag("index-file-in-data-file-dir", false)?;
    let folder = if beside_data { &bucket_folder(layout, &file.bucket.0, file.bucket.1)? } else { "index" };
    Ok(format!("{folder}/{}", file.name))
}

pub fn bucket_folder(layout: &Layout, partition: &[u8], bucket: i32) -> Result<String> {
    if bucket == STAGED {
        return Ok(STAGED_FOLDER.to_owned());
    }
    let folders = partition_folders(layout, &partition_values(layout, partition)?)?;
    let name = if bucket == POSTPONED { "postpone" } else { &bucket.to_string() };
    Ok(format!("{}{folders}bucket-{name}", layout.data_folder))
}

pub fn partition_values(layout: &Layout, partition: &[u8]) -> Result<Row> {
    binary_row::decode(&layout.partition_types, partition)
        .ok_or_else(|| Error::new(ErrorKind::Corrupt, "a manifest holds a partition that does not fit the schema"))
}

/// Each partition column with its value as users spell it, which a folder's name does not.
pub fn partition_texts<'a>(layout: &'a Layout, partition: &[u8]) -> Result<Vec<(&'a str, Option<String>)>> {
    let columns = layout.schema.partition_keys.iter().zip(&layout.partition_types);
    let texts = columns.zip(partition_values(layout, partition)?).map(|((name, kind), value)| {
        Ok((name.as_str(), to_text(&value.repeat(kind, 1)?, kind)?.iter().next().flatten().map(str::to_owned)))
    });
    texts.collect()
}

/// The same as Java's `PartitionTimeExtractor` gets them. To it a DATE or a TIME is a count, which spells no time.
pub fn java_partition_texts<'a>(layout: &'a Layout, partition: &[u8]) -> Result<Vec<(&'a str, Option<String>)>> {
    let columns = layout.schema.partition_keys.iter().zip(&layout.partition_types);
    let texts = columns.zip(partition_values(layout, partition)?).map(|((name, kind), value)| {
        let is_spelled = match value {
            Datum::Null => false,
            Datum::Bytes(_) => kind.is_text(),
            _ => !matches!(kind, TypeKind::Date | TypeKind::Time(_)),
        };
        (name.as_str(), spell(kind, &value, true).filter(|_| is_spelled))
    });
    Ok(texts.collect())
}

/// A partition's value as Java's `InternalRowPartitionComputer` spells it, in a folder's name and to a catalog.
pub fn partition_name(layout: &Layout, kind: &TypeKind, value: &Datum) -> Option<String> {
    let text = spell(kind, value, layout.legacy_partition_names)?;
    Some(if text.chars().all(is_java_whitespace) { layout.null_partition_name.clone() } else { text })
}

/// One `name=value/` for each partition column.
pub fn partition_folders(layout: &Layout, values: &[Datum]) -> Result<String> {
    let mut folders = String::new();
    for ((name, kind), value) in layout.schema.partition_keys.iter().zip(&layout.partition_types).zip(values) {
        let invalid = |message: String| Error::invalid(message).in_column(name);
        let text = partition_name(layout, kind, value)
            .ok_or_else(|| invalid("this value has no spelling as a folder's name".into()))?;
        let folder = format!("{}={}", escape(name), escape(&text));
        if folder.len() > MAX_FOLDER_NAME_BYTES {
            let length = folder.len();
            let limit = format!("a partition's folder name is at most {MAX_FOLDER_NAME_BYTES} bytes");
            return Err(invalid(format!("{limit}, and this value makes it {length}")));
        }
        folders = folders + &folder + "/";
    }
    Ok(folders)
}

/// Whether a path is that of a file in one of this table's buckets.
pub fn is_in_bucket(layout: &Layout, path: &str) -> bool {
    if is_staged(path) {
        return true;
    }
    let Some(path) = path.strip_prefix(&layout.data_folder) else { return false };
    let mut parts = path.split('/');
    let mut next_after = |start: &str| parts.next().and_then(|part| part.strip_prefix(start));
    layout.schema.partition_keys.iter().all(|name| next_after(&(escape(name) + "=")).is_some())
        && next_after("bucket-").is_some_and(|bucket| bucket == "postpone" || bucket.parse::<u32>().is_ok())
        && parts.count() == 1
}

pub fn is_staged(path: &str) -> bool {
    path.rsplit_once('/').is_some_and(|(folder, _)| folder == STAGED_FOLDER)
}

fn is_java_whitespace(c: char) -> bool {
    matches!(c, '\x1c'..='\x1f') || c.is_whitespace() && !matches!(c, '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}')
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_ascii_control() || "\"#%'*/:=?\\{}[]^".contains(c) {
            let _ = write!(escaped, "%{:02X}", c as u32);
        } else {
            escaped.push(c);
        }
    }
    escaped
}

fn spell(kind: &TypeKind, value: &Datum, legacy: bool) -> Option<String> {
    Some(match (kind, value) {
        (_, Datum::Null) => String::new(),
        (_, Datum::Bytes(bytes)) => String::from_utf8_lossy(bytes).into_owned(),
        (TypeKind::Float, Datum::Float(value)) => floats::spell(*value as f32),
        (_, Datum::Float(value)) => floats::spell(*value),
        (TypeKind::Boolean, Datum::Int(value)) => (*value != 0).to_string(),
        (TypeKind::Decimal { scale: scale @ 1.., .. }, Datum::Int(value)) => {
            let digits = format!("{:0width$}", value.unsigned_abs(), width = usize::from(*scale) + 1);
            let (whole, fraction) = digits.split_at(digits.len() - usize::from(*scale));
            format!("{}{whole}.{fraction}", if *value < 0 { "-" } else { "" })
        }
        (TypeKind::Timestamp { .. }, Datum::Int(nanos)) if legacy => java_local_date_time(moment(*nanos)?),
        (TypeKind::Timestamp { precision, .. }, Datum::Int(nanos)) => {
            let moment = moment(*nanos)?;
            format!("{}{}", moment.format("%Y-%m-%d %H:%M:%S"), fraction(moment, usize::from(*precision)))
        }
        (TypeKind::Date, Datum::Int(days)) if !legacy => moment(days * 86_400 * NANOS_IN_SECOND)?.date().to_string(),
        (TypeKind::Time(precision), Datum::Int(millis)) if !legacy => {
            let moment = moment(millis * 1_000_000)?;
            let digits = significant_digits(moment).max(1).min(usize::from(*precision));
            format!("{}{}", moment.format("%H:%M:%S"), fraction(moment, digits))
        }
        (_, Datum::Int(value)) => value.to_string(),
    })
}

fn moment(nanos: i128) -> Option<NaiveDateTime> {
    let seconds = i64::try_from(nanos.div_euclid(NANOS_IN_SECOND)).ok()?;
    Some(DateTime::from_timestamp(seconds, nanos.rem_euclid(NANOS_IN_SECOND) as u32)?.naive_utc())
}

fn significant_digits(moment: NaiveDateTime) -> usize {
    format!("{:09}", moment.nanosecond()).trim_end_matches('0').len()
}

fn fraction(moment: NaiveDateTime, digits: usize) -> String {
    if digits == 0 { String::new() } else { format!(".{:.digits$}", format!("{:09}", moment.nanosecond())) }
}

fn java_local_date_time(moment: NaiveDateTime) -> String {
    let whole_minute = moment.second() == 0 && moment.nanosecond() == 0;
    let pattern = if whole_minute { "%Y-%m-%dT%H:%M" } else { "%Y-%m-%dT%H:%M:%S" };
    format!("{}{}", moment.format(pattern), fraction(moment, significant_digits(moment).next_multiple_of(3)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::datum::Cells;
    use crate::model::types::parse_type;
    use crate::rows::convert::parse_value;

    #[test]
    fn values_are_spelled_as_in_java() {
        for (sql, text, legacy, modern) in [
            ("DATE", "1970-01-02", "1", "1970-01-02"),
            ("TIME(3)", "00:00:01.5", "1500", "00:00:01.5"),
            ("TIME(2)", "00:00:01", "1000", "00:00:01.0"),
            ("TIMESTAMP(3)", "2026-01-01 12:00:00.12", "2026-01-01T12:00:00.120", "2026-01-01 12:00:00.120"),
            ("TIMESTAMP(6)", "1969-12-31 23:59:00", "1969-12-31T23:59", "1969-12-31 23:59:00.000000"),
            ("DECIMAL(5, 2)", "-0.5", "-0.50", "-0.50"),
            ("DOUBLE", "1e10", "1.0E10", "1.0E10"),
            ("DOUBLE", "-0.0", "-0.0", "-0.0"),
            ("FLOAT", "0.00012", "1.2E-4", "1.2E-4"),
            ("FLOAT", "0.1", "0.1", "0.1"),
            ("DOUBLE", "5e-324", "4.9E-324", "4.9E-324"),
        ] {
            let data_type = parse_type(sql).unwrap();
            let cells = Cells::new(&parse_value(text, &data_type).unwrap()).unwrap();
            assert_eq!(spell(&data_type.kind, &cells.get(0), true).unwrap(), legacy);
            assert_eq!(spell(&data_type.kind, &cells.get(0), false).unwrap(), modern);
        }
    }

    #[test]
    fn only_javas_characters_are_escaped() {
        assert_eq!(escape("a/b 12:00 100% a~b é\n"), "a%2Fb 12%3A00 100%25 a~b é%0A");
    }
}
