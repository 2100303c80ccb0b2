//! The flags of `sync`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};
use lakelet::Format;
use lakelet::contract::Size;

use super::values::{self, Pair};
use super::{EventFlags, Resources};

pub const EXAMPLES: &str = "\
Examples:
  # Copy every table, and then follow their changes until Ctrl-C
  lakelet sync postgres://app@db.example.com/shop warehouse

  # Catch up two tables, and end
  lakelet sync mysql://app@db.example.com/shop s3://lake --tables orders,customers --once

  # Debezium's topics
  lakelet sync 'kafka://broker:9092/shop.public.*' warehouse --kafka-config client.properties

Passwords come from PGPASSWORD or ~/.pgpass, MYSQL_PWD or ~/.my.cnf, and the file of --kafka-config.";

#[derive(Args)]
pub struct Sync {
    /// postgres://user@host/database, mysql://user@host/database or kafka://broker,broker/topic
    #[arg(value_hint = ValueHint::Other)]
    pub source: String,
    /// The warehouse's path or URL; leave it out with --catalog
    #[arg(value_hint = ValueHint::DirPath, required_unless_present_any = ["catalog", "catalog_option"])]
    pub warehouse: Option<String>,
    /// Only these tables, in which * stands for any text [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub tables: Vec<String>,
    /// Leave these tables out
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub exclude: Vec<String>,
    /// The warehouse's database for the tables [default: named as in the source]
    #[arg(long, value_name = "NAME")]
    pub database: Option<String>,
    /// End when the tables have all that the source had at the start
    #[arg(long)]
    pub once: bool,
    /// A Paimon option for new tables, such as bucket=4; repeat for more
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = values::pair)]
    pub option: Vec<Pair>,
    /// The longest that a change waits for its commit [default: 10s]
    #[arg(long, value_name = "DURATION", value_parser = values::interval, alias = "interval")]
    pub commit_interval: Option<Duration>,
    /// Commit sooner when so much waits [default: 64MiB]
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    pub commit_size: Option<Size>,
    /// Take only one of several shares of the tables, such as 2/3
    #[arg(long, value_name = "I/N", value_parser = share)]
    pub share: Option<(u32, u32)>,
    /// Serve Prometheus metrics at this address, such as 127.0.0.1:9464
    #[arg(long, value_name = "HOST:PORT")]
    pub metrics: Option<String>,
    #[command(flatten)]
    pub resources: Resources,
    #[command(flatten)]
    pub databases: Databases,
    #[command(flatten)]
    pub kafka: Kafka,
}

#[derive(Args)]
#[command(next_help_heading = "PostgreSQL and MySQL")]
pub struct Databases {
    /// The name of this mirror's slot, publication and lock [default: one made up, which the tables remember]
    #[arg(long, value_name = "NAME")]
    pub slot: Option<String>,
    /// Replace the rows of these tables, or of all, with a new copy
    #[arg(long, value_name = "A,B", value_delimiter = ',', num_args = 0..=1, default_missing_value = "*")]
    pub copy_again: Vec<String>,
    /// Only drop the slot and the publication, so that PostgreSQL keeps no more log for this mirror
    #[arg(long, conflicts_with_all = ["once", "copy_again"])]
    pub drop_slot: bool,
    /// Leave out the generated columns that PostgreSQL does not log, which otherwise stop their tables
    #[arg(long)]
    pub skip_generated: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Kafka")]
pub struct Kafka {
    /// debezium-json, debezium-avro, canal-json, maxwell-json, or json for plain rows [default: detected]
    #[arg(long, ignore_case = true, hide_possible_values = true)]
    pub format: Option<Format>,
    /// The key of new tables whose records name none
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = values::column)]
    pub primary_key: Vec<String>,
    /// Keep bad records in this table, as database.table, and go on
    #[arg(long, value_name = "TABLE")]
    pub rejects: Option<String>,
    /// Divide the partitions among the processes of this consumer group
    #[arg(long, value_name = "NAME", conflicts_with = "once")]
    pub group: Option<String>,
    /// A file of librdkafka's settings, such as those for TLS and SASL
    #[arg(long, value_name = "FILE", env = "LAKELET_KAFKA_CONFIG")]
    pub kafka_config: Option<PathBuf>,
    /// One such setting, such as security.protocol=SSL; repeat for more
    // Split later, since clap would repeat a password that lacks its name.
    #[arg(long, value_name = "KEY=VALUE")]
    pub kafka_option: Vec<String>,
    #[command(flatten)]
    pub events: EventFlags,
}

fn share(text: &str) -> Result<(u32, u32), &'static str> {
    let numbers =
        text.split_once('/').and_then(|(own, all)| Some((own.trim().parse().ok()?, all.trim().parse().ok()?)));
    numbers.filter(|(own, all)| (1..=*all).contains(own)).ok_or("write 1/3, 2/3 or 3/3 for one of three shares")
}
