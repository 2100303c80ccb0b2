//! The flags of `convert`.

use clap::{Args, ValueHint};

use super::values::{self, Pair};
use super::{Resources, Target};

pub const EXAMPLES: &str = "\
Examples:
  # Folders such as day=2026-03-01 become partitions
  lakelet convert exports/events warehouse/shop.db/events

  # Within one bucket, the server makes the copies
  lakelet convert s3://lake/hive/events s3://lake/shop.db/events

The source stays as it is.";

#[derive(Args)]
pub struct Convert {
    /// A folder of Parquet or ORC files: a path or URL
    #[arg(value_hint = ValueHint::DirPath)]
    pub folder: String,
    #[command(flatten)]
    pub target: Target,
    /// The columns that divide the table into partitions [default: those of the key=value folders]
    #[arg(long, value_name = "C,D", value_delimiter = ',', value_parser = values::column)]
    pub partition_by: Vec<String>,
    /// Copy files even if they lack the partition columns; Java fills those in, but Paimon's Rust reader gives nulls
    #[arg(long)]
    pub as_is: bool,
    /// A Paimon table option; repeat for more
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = values::pair)]
    pub option: Vec<Pair>,
    /// What the table is for
    #[arg(long, value_name = "TEXT")]
    pub comment: Option<String>,
    #[command(flatten)]
    pub resources: Resources,
}
