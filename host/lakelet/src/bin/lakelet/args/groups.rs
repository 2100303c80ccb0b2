//! Flags that several commands share, and the settings that they stand for.

use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueEnum, ValueHint};
use lakelet::contract::{
    self, CommitIdentity, CommitSettings, CommitterSettings, DefinitionSettings, Millis, PublishSettings, Size,
};

use super::values::{self, Pair};

#[derive(Args)]
#[command(next_help_heading = "Every command", next_display_order = 900)]
pub struct Global {
    /// Print the report, or the error, as one JSON object
    #[arg(long, global = true)]
    pub json: bool,
    /// Log each storage call, retry and decision on standard error, as LAKELET_LOG=debug does
    #[arg(short, long, global = true)]
    pub verbose: bool,
    /// Name tables as database.table in this catalog: a warehouse, https://rest-server or thrift://hive-metastore
    #[arg(long, global = true, value_name = "ADDRESS", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub catalog: Option<String>,
    /// A setting of the catalog, under Paimon's name, such as warehouse=lake
    // Split later, since clap would repeat a token that lacks its name.
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    pub catalog_option: Vec<String>,
    /// Work on this branch of the table [default: main]
    #[arg(long, global = true, value_name = "NAME")]
    pub branch: Option<String>,
    /// A setting of the object store, such as region=eu-west-1; beats the environment
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    pub storage_option: Vec<String>,
    /// Run this build of the WebAssembly component in place of the embedded one
    #[arg(long, global = true, value_name = "FILE")]
    pub component: Option<PathBuf>,
}

#[derive(Args)]
pub struct Target {
    /// A path or URL, such as warehouse/shop.db/orders or s3://lake/shop.db/orders; with --catalog, shop.orders
    #[arg(value_hint = ValueHint::DirPath, value_parser = values::table)]
    pub table: String,
}

#[derive(Args)]
#[command(next_help_heading = "A new table")]
pub struct Definition {
    /// The columns, such as 'id BIGINT NOT NULL, tags ARRAY<STRING>'
    #[arg(long, value_name = "SQL", conflicts_with = "like")]
    pub schema: Option<String>,
    /// Take the columns from this file
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub like: Option<String>,
    /// The columns that identify a row; writes then upsert
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = values::column)]
    pub primary_key: Vec<String>,
    /// The columns that divide the table into partitions
    #[arg(long, value_name = "C,D", value_delimiter = ',', value_parser = values::column)]
    pub partition_by: Vec<String>,
    /// A Paimon table option, such as bucket=4; repeat for more
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = values::pair)]
    pub option: Vec<Pair>,
    /// What the table is for
    #[arg(long, value_name = "TEXT")]
    pub comment: Option<String>,
}

impl Definition {
    pub fn settings(&self) -> DefinitionSettings {
        DefinitionSettings {
            primary_key: values::given(&self.primary_key),
            partition_by: values::given(&self.partition_by),
            options: self.option.clone(),
            comment: self.comment.clone(),
        }
    }
}

#[derive(Args)]
pub struct Resources {
    /// How many threads work on rows [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Memory for rows, over all threads; the rest waits on disk [default: 512MiB]
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    pub memory: Option<Size>,
}

#[derive(Args)]
pub struct Partitions {
    /// Only the partitions with this value; repeat for more columns or more values
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = values::pair)]
    partition: Vec<Pair>,
}

impl Partitions {
    pub fn settings(&self) -> contract::Partitions {
        self.partition.clone()
    }
}

#[derive(Args)]
pub struct Where {
    /// Only the rows for which this SQL condition is true, such as "total > 100 AND day = '2026-03-01'"
    #[arg(long = "where", value_name = "EXPR", value_hint = ValueHint::Other, allow_hyphen_values = true)]
    pub condition: Option<String>,
    /// The value of the placeholder $NAME in an expression, which needs no quotes; repeat for more
    #[arg(long, value_name = "NAME=VALUE", value_parser = values::pair)]
    parameter: Vec<Pair>,
}

impl Where {
    /// Text is read as the type that it is compared with.
    pub fn settings(&self) -> contract::Filter {
        let parameters = self.parameter.iter().map(|(name, text)| (name.clone(), text.as_str().into())).collect();
        contract::Filter { r#where: self.condition.clone(), parameters }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Replacing rows")]
#[command(group = ArgGroup::new("replacing").arg("partition").requires("overwrite"))]
pub struct Overwrite {
    /// Replace the partitions that get rows, or all of an unpartitioned table
    #[arg(long)]
    overwrite: bool,
    /// Overwrite this much, whatever the table's dynamic-partition-overwrite option says
    #[arg(long, value_name = "SCOPE", conflicts_with = "partition")]
    overwrite_scope: Option<Scope>,
    #[command(flatten)]
    partitions: Partitions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Scope {
    Table,
    Dynamic,
}

impl Overwrite {
    pub fn settings(&self, committing: &Committing) -> CommitSettings {
        let overwrite = match self.overwrite_scope {
            Some(Scope::Table) => Some(contract::Overwrite::Table),
            Some(Scope::Dynamic) => Some(contract::Overwrite::Dynamic),
            None => self.overwrite.then_some(contract::Overwrite::True),
        };
        let (identity, partition) = (committing.identity(), self.partitions.settings());
        CommitSettings { identity, overwrite, partition, ..Default::default() }
    }
}

#[derive(Args)]
pub struct Retrying {
    /// When to stop retrying against other writers [default: the table's commit.timeout, or 10min]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    pub commit_timeout: Option<Millis>,
}

#[derive(Args)]
pub struct LiveWriter {
    /// Go ahead although a streaming job of another engine could spoil the change, or fail because of it
    #[arg(long, help_heading = "Committing")]
    pub beside_live_writer: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Committing")]
pub struct Committing {
    /// The name of a job whose commits each take effect exactly once
    #[arg(long, value_name = "USER", requires = "commit_id")]
    pub commit_user: Option<String>,
    /// This commit's number among that user's, which must rise; repeating one has no second effect
    #[arg(long, value_name = "N", requires = "commit_user", allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(i64).range(0..i64::MAX))]
    commit_id: Option<i64>,
    #[command(flatten)]
    retrying: Retrying,
    #[command(flatten)]
    pub live_writer: LiveWriter,
}

impl Committing {
    /// `publish` has the settings of the other flags.
    pub fn settings(&self, publish: PublishSettings) -> CommitterSettings {
        let LiveWriter { beside_live_writer } = self.live_writer;
        let publish = PublishSettings { timeout: self.retrying.commit_timeout, beside_live_writer, ..publish };
        CommitterSettings { user: self.commit_user.clone(), publish }
    }

    pub fn identity(&self) -> CommitIdentity {
        CommitIdentity { identifier: self.commit_id, ..Default::default() }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Compacting after the commit")]
pub struct Compacting {
    /// Leave compaction for later, as the table option write-only does
    #[arg(long, conflicts_with = "compact_max_bytes")]
    no_compact: bool,
    /// Compact at most this much of data files; buckets that do not fit are left for later
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    compact_max_bytes: Option<Size>,
}

impl Compacting {
    pub fn settings(&self) -> PublishSettings {
        let compact = self.no_compact.then_some(false);
        PublishSettings { compact, compact_max_bytes: self.compact_max_bytes, ..Default::default() }
    }
}
