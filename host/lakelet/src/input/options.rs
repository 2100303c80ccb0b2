//! What the user says about input files.

use serde::{Deserialize, Deserializer, de};

use super::error::{InputError, Result};
use super::spelling::{Conventions, Mark};
use super::{RegistryAddress, csv, encoding};
use crate::contract::{DecimalSpelling, EventFormat, EventSettings};

/// The format of an input file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Format {
    Csv,
    Tsv,
    Json,
    #[cfg_attr(feature = "cli", value(alias = "ndjson"))]
    #[serde(alias = "ndjson")]
    Jsonl,
    Parquet,
    Arrow,
    Avro,
    Orc,
    #[cfg_attr(feature = "cli", value(aliases = ["xlsx", "xlsm", "xlsb", "xls", "ods"]))]
    #[serde(alias = "xlsx", alias = "xlsm", alias = "xlsb", alias = "xls", alias = "ods")]
    Excel,
    #[serde(rename = "debezium-json")]
    DebeziumJson,
    #[serde(rename = "debezium-avro")]
    DebeziumAvro,
    #[serde(rename = "canal-json")]
    CanalJson,
    #[serde(rename = "maxwell-json")]
    MaxwellJson,
}

impl Format {
    /// The format in which the component gets its change events, if it holds any.
    pub(crate) fn events(self) -> Option<EventFormat> {
        match self {
            Self::DebeziumJson | Self::DebeziumAvro => Some(EventFormat::Debezium),
            Self::CanalJson => Some(EventFormat::Canal),
            Self::MaxwellJson => Some(EventFormat::Maxwell),
            _ => None,
        }
    }
}

/// How a delimited file writes quotes, line breaks and null within its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Dialect {
    /// Fields may be in quotes, with a quote within written twice
    Csv,
    /// Quotes and backslashes are text like any other
    Unquoted,
    /// Fields may be in quotes, with a backslash before a quote within
    Spark,
    /// The text format of PostgreSQL's COPY, with backslash escapes
    #[cfg_attr(feature = "cli", value(alias = "postgresql"))]
    #[serde(alias = "postgresql")]
    Postgres,
    /// The backslash escapes of MySQL's exports
    Mysql,
}

/// What a number counts that stands for the time since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum EpochUnit {
    #[cfg_attr(feature = "cli", value(name = "s", alias = "seconds"))]
    #[serde(rename = "s", alias = "seconds")]
    Second,
    #[cfg_attr(feature = "cli", value(name = "ms", alias = "milliseconds"))]
    #[serde(rename = "ms", alias = "milliseconds")]
    Millisecond,
    #[cfg_attr(feature = "cli", value(name = "us", alias = "microseconds"))]
    #[serde(rename = "us", alias = "microseconds")]
    Microsecond,
    #[cfg_attr(feature = "cli", value(name = "ns", alias = "nanoseconds"))]
    #[serde(rename = "ns", alias = "nanoseconds")]
    Nanosecond,
}

/// Whether the day or the month comes first in a date such as 03/04/2024.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum DateOrder {
    Dmy,
    Mdy,
}

/// What a row of CSV is whose fields are all empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EmptyRows {
    /// A gap, which is left out
    Skip,
    /// A row of nulls, as DuckDB and Polars write it
    Null,
}

/// How to read input files. Whatever is unset is worked out for each file, or else the file is refused.
///
/// Errors name an option as the command's flag, so `--date-order` stands for `date_order`. Later versions add fields,
/// so end a literal with `..Default::default()`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct InputOptions {
    /// The files' format, which by default follows from their extension or content.
    pub format: Option<Format>,
    /// The ASCII character between fields.
    #[serde(deserialize_with = "ascii")]
    pub delimiter: Option<u8>,
    /// How fields hold quotes, line breaks and backslashes.
    pub dialect: Option<Dialect>,
    /// Further spellings of null.
    #[serde(rename = "null")]
    pub nulls: Vec<String>,
    /// The sheet to read from a workbook that has several.
    pub sheet: Option<String>,
    /// Reads numbers in timestamp columns as time since 1970.
    pub epoch_unit: Option<EpochUnit>,
    /// Cuts the digits of a second that a column cannot hold.
    pub truncate_fractions: bool,
    /// The encoding of text that is not UTF-8 and has no byte-order mark, such as `windows-1252`.
    pub encoding: Option<String>,
    /// Whether 03/04/2024 begins with the day or the month.
    pub date_order: Option<DateOrder>,
    /// The mark before a number's fraction: `.` or `,`.
    pub decimal_mark: Option<char>,
    /// How many lines stand above the header.
    pub skip_rows: Option<usize>,
    /// Takes the fields in the order of the table's columns.
    pub no_header: bool,
    /// What a row of only empty fields is. By default it is skipped, but refused amid the rows of a single column.
    pub empty_rows: Option<EmptyRows>,
    /// Takes an Arrow stream without its end marker as whole.
    pub no_end_marker: bool,
    /// Of change events, takes only those of this table, such as `orders` or `shop.orders`.
    pub source_table: Option<String>,
    /// How Debezium's events without a schema spell a decimal that could be either.
    pub decimals: Option<DecimalSpelling>,
    /// Makes columns for Debezium's events without a schema, whose dates and decimals then stay numbers and base64.
    pub infer_types: bool,
    /// The schema registry that Avro messages name their schemas in.
    pub schema_registry: Option<RegistryAddress>,
    /// Refuses JSON objects whose members differ. A `Load` sets it for a merge.
    #[doc(hidden)]
    #[serde(skip)]
    pub same_columns: bool,
}

fn ascii<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u8>, D::Error> {
    match String::deserialize(from)?.as_bytes() {
        [byte] => Ok(Some(*byte)),
        _ => Err(de::Error::custom("expected one ASCII character")),
    }
}

impl InputOptions {
    /// The settings with which a writer takes these files, if they hold change events.
    pub fn events(&self) -> EventSettings {
        let format = self.format.and_then(Format::events);
        EventSettings { format, source_table: self.source_table.clone(), decimals: self.decimals }
    }

    pub(super) fn check(&self) -> Result<()> {
        if let Some(label) = &self.encoding {
            encoding::by_label(label)?;
        }
        if let Some(delimiter) = self.delimiter.filter(|delimiter| !csv::can_delimit(*delimiter)) {
            return Err(InputError::new(format!("--delimiter cannot be {:?}", char::from(delimiter))));
        }
        if let Some(other) = self.decimal_mark.filter(|mark| !['.', ','].contains(mark)) {
            return Err(InputError::new(format!("--decimal-mark must be '.' or ',', not {other:?}")));
        }
        Ok(())
    }

    pub(super) fn conventions(&self) -> Conventions {
        let mark = self.decimal_mark.map(|mark| if mark == ',' { Mark::Comma } else { Mark::Point });
        Conventions { mark, order: self.date_order }
    }
}
