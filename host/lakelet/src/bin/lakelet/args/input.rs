//! The flags that say how to read input files.

use clap::Args;
use lakelet::contract::DecimalSpelling;
use lakelet::{DateOrder, Dialect, EmptyRows, EpochUnit, Format, InputOptions};

use super::values;

#[derive(Args)]
#[command(next_help_heading = "Reading files (detected unless given)")]
pub struct InputFlags {
    /// The files' format; give it for standard input
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// The character between fields, such as ';' or tab
    #[arg(long, value_name = "CHAR", value_parser = values::delimiter)]
    delimiter: Option<u8>,
    /// How fields hold quotes, line breaks and backslashes
    #[arg(long, value_name = "NAME", ignore_case = true)]
    dialect: Option<Dialect>,
    /// A value that stands for null, such as '\N' or '#N/A'; may be repeated
    #[arg(long = "null", value_name = "TEXT", allow_hyphen_values = true)]
    nulls: Vec<String>,
    /// The sheet to read from a workbook that has several
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The encoding of text that is not UTF-8 and has no byte-order mark, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Whether 03/04/2024 begins with the day or the month
    #[arg(long, value_name = "ORDER", ignore_case = true)]
    date_order: Option<DateOrder>,
    /// The mark before a number's fraction: . or ,
    #[arg(long, value_name = "CHAR", value_parser = values::decimal_mark)]
    decimal_mark: Option<char>,
    /// Read numbers in timestamp columns as time since 1970, in this unit
    #[arg(long, value_name = "UNIT", ignore_case = true)]
    epoch_unit: Option<EpochUnit>,
    /// Cut the digits of a second that a time or timestamp column cannot hold
    #[arg(long)]
    truncate_fractions: bool,
    /// How many lines stand above the header
    #[arg(long, value_name = "N")]
    skip_rows: Option<usize>,
    /// There is no header; fields are in the order of the table's columns
    #[arg(long)]
    no_header: bool,
    /// What a CSV row with only empty fields is [default: skip, but a file of one column must say]
    #[arg(long, value_name = "HOW", ignore_case = true)]
    empty_rows: Option<EmptyRows>,
    /// Take an Arrow stream that has no end marker as whole, for producers that write none
    #[arg(long)]
    no_end_marker: bool,
    /// Of change events, take only those of this table, such as orders or shop.orders
    #[arg(long, value_name = "NAME")]
    source_table: Option<String>,
    #[command(flatten)]
    events: EventFlags,
}

#[derive(Args)]
pub struct EventFlags {
    /// How Debezium's events without a schema spell a decimal that could be either: base64 or digits
    #[arg(long, value_name = "HOW", value_parser = values::decimals)]
    decimals: Option<DecimalSpelling>,
    /// Make columns for Debezium's events without a schema; their dates and decimals stay numbers and base64
    #[arg(long)]
    infer_types: bool,
    /// The schema registry of debezium-avro, as https://user:password@host
    #[arg(long, value_name = "URL", env = "LAKELET_SCHEMA_REGISTRY", hide_env_values = true)]
    schema_registry: Option<String>,
}

impl EventFlags {
    pub fn options(&self) -> InputOptions {
        let schema_registry = self.schema_registry.clone().map(Into::into);
        InputOptions { decimals: self.decimals, infer_types: self.infer_types, schema_registry, ..Default::default() }
    }
}

impl InputFlags {
    pub fn options(&self) -> InputOptions {
        InputOptions {
            format: self.format,
            delimiter: self.delimiter,
            dialect: self.dialect,
            nulls: self.nulls.clone(),
            sheet: self.sheet.clone(),
            epoch_unit: self.epoch_unit,
            truncate_fractions: self.truncate_fractions,
            encoding: self.encoding.clone(),
            date_order: self.date_order,
            decimal_mark: self.decimal_mark,
            skip_rows: self.skip_rows,
            no_header: self.no_header,
            empty_rows: self.empty_rows,
            no_end_marker: self.no_end_marker,
            source_table: self.source_table.clone(),
            ..self.events.options()
        }
    }
}
