//! The flags of `compact` and `rescale`.

use clap::{Args, ValueHint};
use lakelet::contract::Size;

use super::{LiveWriter, Partitions, Resources, Retrying, Target, values};

#[derive(Args)]
pub struct Compact {
    #[command(flatten)]
    pub target: Target,
    /// Leave each bucket as one sorted run, without deleted rows or dropped columns
    #[arg(long)]
    pub full: bool,
    /// As --full, and rewrite every file, needed or not
    #[arg(long)]
    pub rewrite: bool,
    /// Rewrite each partition of an append table in the order of these columns, so that filters skip files
    #[arg(long, value_name = "A,B", value_hint = ValueHint::Other)]
    pub sort_by: Option<String>,
    /// How those columns order the rows; along a curve, a filter on any one of them skips files [default: order]
    #[arg(long, value_name = "NAME", requires = "sort_by", ignore_case = true, value_parser = ["order", "zorder", "hilbert"])]
    pub sort_strategy: Option<String>,
    #[command(flatten)]
    pub partitions: Partitions,
    /// Rewrite at most this much of data files; what does not fit is left for later
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    pub max_bytes: Option<Size>,
    /// Take one step even if its few files exceed --max-bytes, so that repeated runs finish any bucket
    #[arg(long, requires = "max_bytes")]
    pub at_least_a_step: bool,
    #[command(flatten)]
    pub resources: Resources,
    #[command(flatten)]
    pub retrying: Retrying,
    #[command(flatten)]
    pub live_writer: LiveWriter,
}

#[derive(Args)]
pub struct Rescale {
    #[command(flatten)]
    pub target: Target,
    /// The new count of buckets in each partition
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..))]
    pub buckets: i32,
    #[command(flatten)]
    pub partitions: Partitions,
    #[command(flatten)]
    pub resources: Resources,
    #[command(flatten)]
    pub retrying: Retrying,
    #[command(flatten)]
    pub live_writer: LiveWriter,
}
