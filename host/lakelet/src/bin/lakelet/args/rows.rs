//! The flags of the commands that take rows from files.

use clap::{Args, ValueHint};
use lakelet::contract::{self, RowKind, RowSettings, WriterSettings, split_list};

use super::{InputFlags, Resources, values};

#[derive(Args)]
pub struct Rows {
    /// CSV, JSON, Excel, Parquet, Arrow, Avro or ORC: files, folders, globs, URLs, or - for standard input
    #[arg(value_name = "FILE", required = true, value_hint = ValueHint::FilePath)]
    pub files: Vec<String>,
    /// Delete the rows that have the input's keys
    #[arg(long, conflicts_with = "row_kind_column")]
    pub delete: bool,
    /// An input column that marks each row as +I, -U, +U or -D
    #[arg(long, value_name = "NAME")]
    pub row_kind_column: Option<String>,
    /// Add the input's new columns to the table, and widen those that are too narrow for it
    #[arg(long, conflicts_with = "delete")]
    pub merge_schema: bool,
    #[command(flatten)]
    pub missing_columns: MissingColumns,
    /// Compute a column from others, as in 'day = CAST(ts AS DATE)'; repeat for more
    #[arg(long, value_name = "RULE", value_hint = ValueHint::Other)]
    pub compute: Vec<String>,
    /// Sort an append table's rows by these columns within each partition, so that filters skip files
    #[arg(long, value_name = "A,B", value_hint = ValueHint::Other)]
    pub sort_by: Option<String>,
    /// These input columns hold paths of files, whose bytes of any size go in BLOB columns
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = values::column)]
    pub blob_paths: Vec<String>,
    #[command(flatten)]
    pub resources: Resources,
    #[command(flatten)]
    pub input: InputFlags,
}

#[derive(Args)]
pub struct MissingColumns {
    /// Let input that lacks a column or a ROW member erase the values that the table has there
    #[arg(long, value_name = "HOW", value_parser = ["null"])]
    missing_columns: Option<String>,
}

impl MissingColumns {
    pub fn setting(&self) -> Option<contract::MissingColumns> {
        self.missing_columns.as_ref().map(|_| contract::MissingColumns::Null)
    }
}

impl Rows {
    pub fn settings(&self) -> WriterSettings {
        let rows = RowSettings {
            memory: self.resources.memory,
            row_kind: self.delete.then_some(RowKind::Delete),
            row_kind_column: self.row_kind_column.clone(),
            sort_by: self.sort_by.as_deref().map(split_list),
            missing_columns: self.missing_columns.setting(),
            compute: self.compute.clone(),
            ..Default::default()
        };
        WriterSettings { rows, ..Default::default() }
    }
}
