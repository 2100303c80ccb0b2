//! The flags of `maintain`, `health` and `consumer`.

use clap::{Args, Subcommand, ValueHint};
use lakelet::contract::{Millis, Size};

use super::{Resources, Retrying, Target, values};

pub const MAINTAIN_EXAMPLES: &str = "\
It follows each table's own options, and several may run at once. The exit status is 5 if a table failed.

Examples:
  lakelet maintain warehouse --dry-run
  lakelet maintain s3://lake --max-time 30min --max-bytes 200GiB
  lakelet maintain s3://lake --watch --metrics 127.0.0.1:9464";

pub const HEALTH_EXAMPLES: &str = "\
It reads only metadata, and changes nothing. The exit status is 6 if a finding is a warning.

Examples:
  lakelet health warehouse/shop.db/orders
  lakelet health warehouse/shop.db/orders --json";

pub const CONSUMER_EXAMPLES: &str = "\
Examples:
  lakelet consumer list warehouse/shop.db/orders
  lakelet consumer delete warehouse/shop.db/orders old-dashboard";

#[derive(Args)]
pub struct Maintain {
    /// The folder that holds shop.db and its like, or a catalog's address [default: that of --catalog]
    #[arg(value_hint = ValueHint::DirPath, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub warehouse: Option<String>,
    /// Only these tables, such as shop.orders or 'shop.*'
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_hint = ValueHint::Other)]
    pub tables: Vec<String>,
    /// Leave these tables alone
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_hint = ValueHint::Other)]
    pub exclude: Vec<String>,
    /// Say what would be done, and change nothing
    #[arg(long, conflicts_with = "watch")]
    pub dry_run: bool,
    /// Begin no more work in a pass after this long
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    pub max_time: Option<Millis>,
    /// Begin no more work in a pass after compacting this much
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    pub max_bytes: Option<Size>,
    /// Go on until Ctrl-C
    #[arg(long)]
    pub watch: bool,
    /// With --watch, begin a pass this often
    #[arg(long, value_name = "DURATION", value_parser = values::duration, default_value = "1min", requires = "watch")]
    pub interval: Millis,
    /// With --watch, serve Prometheus metrics at this address
    #[arg(long, value_name = "HOST:PORT", requires = "watch", value_hint = ValueHint::Other)]
    pub metrics: Option<String>,
    #[command(flatten)]
    pub resources: Resources,
    #[command(flatten)]
    pub retrying: Retrying,
}

#[derive(Subcommand)]
pub enum Consumer {
    /// List the consumers, the slowest first
    List(Target),
    /// Delete a consumer, so that the snapshots which it has not read can expire
    Delete {
        #[command(flatten)]
        target: Target,
        /// Its id
        name: String,
    },
}
