//! The command line. Doc comments here are the help text.

pub mod alter;
mod backup;
pub mod catalog;
mod compact;
mod convert;
pub mod edit;
pub mod erase;
mod examples;
mod groups;
pub mod history;
mod ingest;
mod input;
pub mod maintain;
pub mod repair;
mod rows;
mod sync;
mod values;

use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum, ValueHint};
use lakelet::contract::{Millis, Size};

pub use backup::{Backup, Restore};
pub use compact::{Compact, Rescale};
pub use convert::Convert;
pub use groups::{
    Committing, Compacting, Definition, Global, LiveWriter, Overwrite, Partitions, Resources, Retrying, Target, Where,
};
pub use ingest::{Ingest, Stage};
pub use input::{EventFlags, InputFlags};
pub use rows::{MissingColumns, Rows};
pub use sync::Sync;
pub use values::pair;

/// Write Apache Paimon tables, without a JVM
#[derive(Parser)]
#[command(name = "lakelet", version, max_term_width = 110, after_help = examples::OVERVIEW)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make an empty table
    #[command(after_help = examples::CREATE)]
    Create(Create),
    /// Append, upsert, delete or overwrite rows, in one atomic commit
    #[command(after_help = examples::WRITE)]
    Write(Box<Write>),
    /// Update or delete the rows that match, and insert the rest; absent columns keep their values
    #[command(after_help = edit::MERGE_EXAMPLES)]
    Merge(Box<edit::Merge>),
    /// Give new values to the rows for which a condition is true
    #[command(after_help = edit::UPDATE_EXAMPLES)]
    Update(edit::Update),
    /// Remove the rows for which a condition is true
    #[command(after_help = edit::DELETE_EXAMPLES)]
    Delete(edit::Edit),
    /// Write rows without making them visible, and save a commit message
    #[command(after_help = examples::PREPARE)]
    Prepare(Prepare),
    /// Make prepared writes visible, in one atomic commit
    #[command(after_help = examples::COMMIT)]
    Commit(Commit),
    /// Discard prepared writes and remove their files
    #[command(after_help = examples::ABORT)]
    Abort(Messages),
    /// Copy files into a stage folder, and mark them for `ingest`
    #[command(after_help = ingest::STAGE_EXAMPLES)]
    Stage(Stage),
    /// Load the marked files of a stage folder, each exactly once
    #[command(after_help = ingest::INGEST_EXAMPLES)]
    Ingest(Box<Ingest>),
    /// Make a table of existing Parquet or ORC files, without encoding them again
    #[command(after_help = convert::EXAMPLES)]
    Convert(Convert),
    /// Keep a warehouse in step with PostgreSQL, MySQL or Kafka
    #[command(after_help = sync::EXAMPLES)]
    Sync(Box<Sync>),
    /// Remove all rows, or those of some partitions
    #[command(after_help = examples::TRUNCATE)]
    Truncate(Truncate),
    /// Add, drop, rename or widen columns, or set options
    #[command(after_help = alter::help())]
    Alter(Alter),
    /// Merge small and overlapping data files
    #[command(after_help = examples::COMPACT)]
    Compact(Compact),
    /// Compact, expire and clean every table of a warehouse that needs it
    #[command(after_help = maintain::MAINTAIN_EXAMPLES)]
    Maintain(maintain::Maintain),
    /// Say why a table is big, slow or stale, and what mends it
    #[command(after_help = maintain::HEALTH_EXAMPLES)]
    Health(Target),
    /// Change the count of buckets, and move the rows to match
    #[command(after_help = examples::RESCALE)]
    Rescale(Rescale),
    /// Print a table's rows
    #[command(after_help = examples::SCAN)]
    Scan(Scan),
    /// Print the changes of a range of snapshots, or follow the table
    #[command(after_help = examples::CHANGES)]
    Changes(Changes),
    /// Describe a table: columns, keys, options and newest snapshot
    #[command(after_help = examples::SHOW)]
    Show(Show),
    /// List snapshots, newest first
    #[command(after_help = examples::LOG)]
    Log(Log),
    /// List a snapshot's data files
    #[command(after_help = examples::FILES)]
    Files(Files),
    /// Check a snapshot's metadata against its data files
    #[command(after_help = examples::VERIFY)]
    Verify(AtSnapshot),
    /// Mend keys that are there twice, and a hash index that has lost keys
    #[command(after_help = repair::EXAMPLES)]
    Repair(repair::Repair),
    /// Remove rows from storage for good, history included
    #[command(after_help = erase::EXAMPLES)]
    Erase(erase::Erase),
    /// Remove old snapshots, and the files that only they need
    #[command(after_help = examples::EXPIRE)]
    Expire(history::Expire),
    /// Make an earlier state the newest, as a new snapshot
    #[command(after_help = examples::ROLLBACK)]
    Rollback(history::Rollback),
    /// Make, delete and list tags, which name snapshots and keep their files
    #[command(subcommand, after_help = examples::TAG)]
    Tag(history::Tag),
    /// Make, delete, list and fast-forward branches, which take writes of their own
    #[command(subcommand, after_help = examples::BRANCH)]
    Branch(history::Branch),
    /// List and delete consumers, which hold the snapshots that they have yet to read
    #[command(subcommand, after_help = maintain::CONSUMER_EXAMPLES)]
    Consumer(maintain::Consumer),
    /// Remove expired transactions, and old files that nothing refers to
    #[command(after_help = examples::CLEAN)]
    Clean(Clean),
    /// Copy a table as it stood at one point, as a restore point of a backup
    #[command(after_help = backup::BACKUP_EXAMPLES)]
    Backup(Backup),
    /// Make a table from a restore point of a backup
    #[command(after_help = backup::RESTORE_EXAMPLES)]
    Restore(Restore),
    /// Make, list and drop the databases of a catalog
    #[command(subcommand, after_help = catalog::DATABASE_EXAMPLES)]
    Database(catalog::Database),
    /// Make, list, rename and drop the tables of a catalog
    #[command(subcommand, after_help = catalog::TABLE_EXAMPLES)]
    Table(catalog::Table),
    /// Print a completion script for a shell
    #[command(after_help = examples::COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
#[command(group = ArgGroup::new("source").args(["schema", "like"]).required(true))]
pub struct Create {
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    pub definition: Definition,
    /// Store a rule that every write applies, as in 'day = CAST(ts AS DATE)'; repeat for more
    #[arg(long, value_name = "RULE", value_hint = clap::ValueHint::Other)]
    pub compute: Vec<String>,
    #[command(flatten)]
    pub input: InputFlags,
}

#[derive(Args)]
#[command(group = ArgGroup::new("defining")
    .args(["schema", "like", "primary_key", "partition_by", "option", "comment"])
    .multiple(true)
    .requires("create"))]
#[command(mut_arg("condition", |flag| flag
    .requires("overwrite")
    .conflicts_with_all(["partition", "overwrite_scope", "delete"])
    .help("With --overwrite, replace the rows for which this SQL condition is true; the input may have no others")))]
pub struct Write {
    #[command(flatten)]
    pub target: Target,
    /// Make the table if it is missing, by default with the columns of the input
    #[arg(long)]
    pub create: bool,
    #[command(flatten)]
    pub rows: Rows,
    #[command(flatten)]
    pub definition: Definition,
    #[command(flatten)]
    pub overwrite: Overwrite,
    #[command(flatten)]
    pub filter: Where,
    #[command(flatten)]
    pub committing: Committing,
    #[command(flatten)]
    pub compacting: Compacting,
}

#[derive(Args)]
pub struct Prepare {
    #[command(flatten)]
    pub target: Target,
    /// The local file that gets the commit message
    #[arg(long, value_name = "MESSAGE")]
    pub out: PathBuf,
    /// Replace that file if it exists
    #[arg(long)]
    pub force: bool,
    /// How long the write may wait for its commit
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = values::duration)]
    pub ttl: Millis,
    /// The place, from 0, that this message will have in the commit; saves work when writers share keys
    #[arg(long, value_name = "N")]
    pub worker: Option<u32>,
    #[command(flatten)]
    pub rows: Rows,
}

#[derive(Args)]
pub struct Messages {
    #[command(flatten)]
    pub target: Target,
    /// Files that `lakelet prepare` wrote
    #[arg(value_name = "MESSAGE", required = true)]
    pub files: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Commit {
    #[command(flatten)]
    pub messages: Messages,
    #[command(flatten)]
    pub overwrite: Overwrite,
    #[command(flatten)]
    pub committing: Committing,
    #[command(flatten)]
    pub compacting: Compacting,
    /// Memory for placing keys in their buckets, and for compacting [default: 512MiB]
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    pub memory: Option<Size>,
}

#[derive(Args)]
pub struct Truncate {
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    pub partitions: Partitions,
    #[command(flatten)]
    pub committing: Committing,
}

#[derive(Args)]
pub struct Alter {
    #[command(flatten)]
    pub target: Target,
    /// One or more changes, which take effect together or not at all
    #[arg(value_name = "CHANGE", required = true, allow_negative_numbers = true, value_hint = ValueHint::Other)]
    pub changes: Vec<String>,
    #[command(flatten)]
    pub live_writer: LiveWriter,
}

#[derive(Args)]
pub struct AtSnapshot {
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    pub point: history::Point,
}

#[derive(Args)]
pub struct Scan {
    #[command(flatten)]
    pub at: AtSnapshot,
    /// Stop after this many rows
    #[arg(long, value_name = "N")]
    pub limit: Option<u64>,
    /// How many threads read ahead [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    #[command(flatten)]
    pub printing: Printing,
}

#[derive(Args)]
pub struct Changes {
    #[command(flatten)]
    pub target: Target,
    /// The first snapshot, unless the consumer has a stored place [default: the earliest]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..1 << 62))]
    pub from: Option<u64>,
    /// The last snapshot [default: the newest, or none with --follow]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..1 << 62))]
    pub to: Option<u64>,
    /// Wait for new snapshots, until Ctrl-C or --to
    #[arg(long)]
    pub follow: bool,
    /// Go on where this name stopped, and keep expiry from removing what it has not read
    #[arg(long, value_name = "ID")]
    pub consumer: Option<String>,
    /// Stop after this many rows
    #[arg(long, value_name = "N", conflicts_with_all = ["follow", "consumer"])]
    pub limit: Option<u64>,
    #[command(flatten)]
    pub printing: Printing,
}

#[derive(Args)]
pub struct Printing {
    /// Only these columns, in this order
    #[arg(long, value_name = "A,B", value_hint = ValueHint::Other)]
    pub columns: Option<String>,
    #[command(flatten)]
    pub partitions: Partitions,
    #[command(flatten)]
    pub filter: Where,
    /// How to print the rows; arrow is the IPC stream format [default: table, or jsonl with --json]
    #[arg(long)]
    pub format: Option<ScanFormat>,
    /// Say on standard error how much was read and skipped
    #[arg(long)]
    pub report: bool,
    /// The time zone of the JVMs that wrote instants into ORC files without naming it
    #[arg(long, value_name = "ZONE", value_hint = ValueHint::Other)]
    pub orc_time_zone: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ScanFormat {
    Table,
    Csv,
    Jsonl,
    Arrow,
    Parquet,
}

#[derive(Args)]
pub struct Show {
    #[command(flatten)]
    pub target: Target,
    /// Also show the highest --commit-id that this user has committed
    #[arg(long, value_name = "USER")]
    pub commit_user: Option<String>,
}

#[derive(Args)]
pub struct Log {
    #[command(flatten)]
    pub target: Target,
    /// Only the newest N snapshots
    #[arg(long, value_name = "N")]
    pub limit: Option<u64>,
}

#[derive(Args)]
pub struct Files {
    #[command(flatten)]
    pub at: AtSnapshot,
    #[command(flatten)]
    pub partitions: Partitions,
    #[command(flatten)]
    pub filter: Where,
    /// Stop after this many files
    #[arg(long, value_name = "N")]
    pub limit: Option<u64>,
}

#[derive(Args)]
pub struct Clean {
    #[command(flatten)]
    pub target: Target,
    /// How old a file of no open transaction must be [default: 1d]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    pub older_than: Option<Millis>,
    /// List what would go, and remove nothing
    #[arg(long)]
    pub dry_run: bool,
    /// When to stop retrying the commit that voids expired transactions
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    pub commit_timeout: Option<Millis>,
}
