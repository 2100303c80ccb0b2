//! The flags of `stage` and `ingest`.

use std::time::Duration;

use clap::{ArgGroup, Args, ValueHint};
use lakelet::contract::Size;
use lakelet::input::Format;

use super::{Compacting, Definition, InputFlags, LiveWriter, MissingColumns, Resources, Retrying, Target, values};

pub const STAGE_EXAMPLES: &str = "\
Examples:
  lakelet stage inbox monday.csv tuesday.parquet

  # The same by hand
  cp monday.csv inbox/ && touch inbox/monday.csv.success

  # From a pipe
  cat new.jsonl | lakelet stage s3://lake/inbox - --format jsonl";

pub const INGEST_EXAMPLES: &str = "\
Examples:
  # Load what is marked now, as one commit
  lakelet ingest warehouse/shop.db/orders inbox

  # Go on until Ctrl-C, with at most 500 files in a commit
  lakelet ingest s3://lake/shop.db/orders s3://lake/inbox --watch --max-files 500

A bad file is moved to DIR/_failed with its error, and makes the exit status 5.";

#[derive(Args)]
pub struct Stage {
    /// The stage folder: a path or URL
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath, value_parser = folder)]
    pub folder: String,
    /// Any input of `write`, or a message of `prepare`: paths, URLs, or - for standard input
    #[arg(value_name = "FILE", required = true, value_hint = ValueHint::FilePath)]
    pub files: Vec<String>,
    /// Ends each name with this format's extension; give it for standard input
    #[arg(long, ignore_case = true)]
    pub format: Option<Format>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("defining")
    .args(["schema", "like", "primary_key", "partition_by", "option", "comment"])
    .multiple(true)
    .requires("create"))]
pub struct Ingest {
    #[command(flatten)]
    pub target: Target,
    /// The stage folder: a path or URL
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath, value_parser = folder)]
    pub folder: String,
    /// Make the table if it is missing, by default with the columns of the marked files
    #[arg(long, conflicts_with = "delete")]
    pub create: bool,
    /// Add and widen columns until the table holds each file
    #[arg(long, conflicts_with = "delete")]
    pub merge_schema: bool,
    /// Go on with round after round, until Ctrl-C
    #[arg(long)]
    pub watch: bool,
    /// How long to wait when no file does
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = values::interval, requires = "watch")]
    pub interval: Duration,
    /// Take at most this many files in a round
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub max_files: Option<u64>,
    /// Take at most this much in a round, but always one file
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    pub max_bytes: Option<Size>,
    /// Delete the rows that have the files' keys
    #[arg(long, conflicts_with = "row_kind_column")]
    pub delete: bool,
    /// An input column that marks each row as +I, -U, +U or -D
    #[arg(long, value_name = "NAME")]
    pub row_kind_column: Option<String>,
    #[command(flatten)]
    pub missing_columns: MissingColumns,
    /// Compute a column from others, as in 'day = CAST(ts AS DATE)'; repeat for more
    #[arg(long, value_name = "RULE", value_hint = ValueHint::Other)]
    pub compute: Vec<String>,
    /// Sort an append table's rows by these columns within each partition, so that filters skip files
    #[arg(long, value_name = "A,B", value_hint = ValueHint::Other)]
    pub sort_by: Option<String>,
    #[command(flatten)]
    pub retrying: Retrying,
    #[command(flatten)]
    pub resources: Resources,
    #[command(flatten)]
    pub definition: Definition,
    #[command(flatten)]
    pub input: InputFlags,
    #[command(flatten)]
    pub compacting: Compacting,
    #[command(flatten)]
    pub live_writer: LiveWriter,
}

fn folder(text: &str) -> Result<String, &'static str> {
    match text {
        "" => Err("give a path or URL"),
        _ if std::path::Path::new(text).is_file() => Err("this is a file, and a stage is a folder"),
        _ => Ok(text.to_owned()),
    }
}
