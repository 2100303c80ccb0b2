//! Rewriting and removing files.

use crate::declare::{Topic, calls, reports, settings};
use crate::{Millis, Names, Partitions, Size, SortStrategy};

pub(super) const TOPIC: Topic =
    Topic { title: "Compacting and cleaning", calls: CALLS, settings: SETTINGS, reports: REPORTS };

calls! {
    /// Places postponed rows and compacts the buckets that need it, also under the table option `write-only`.
    "table.compact" takes CompactSettings, reports CompactReport, operation with Workspace;
    /// Changes the count of buckets, and rewrites the rows to match in one snapshot.
    "table.rescale" takes RescaleSettings, reports RescaleReport, operation with Workspace;
    /// Mends keys that are live twice or in two buckets, and a hash index, from the rows and in one snapshot.
    "table.repair" takes RepairSettings, reports RepairReport, operation with Workspace;
    /// Removes expired transactions, and other files with Paimon's names that nothing refers to.
    "table.clean" takes CleanSettings, reports CleanReport, operation;
    /// Deletes the table with all its branches, as a catalog's drop does.
    "table.purge" takes PurgeSettings, reports PurgeReport;
}

settings! {
    /// The settings of a compaction.
    pub struct CompactSettings {
        /// Leaves each bucket as one sorted run.
        pub full: bool = "full",
        /// Does as `full`, and writes every file again, needed or not.
        pub rewrite: bool = "rewrite",
        /// Rewrites all of an append table's files in the order of these columns.
        pub sort_by: Option<Names> = "sort-by",
        /// How the columns of `sort-by` order the rows. The default is `order`.
        pub sort_strategy: Option<SortStrategy> = "sort-strategy",
        /// The most bytes of data files to read. Of a bucket that does not fit, a step that does is taken, and the rest
        /// is left for later.
        pub max_bytes: Option<Size> = "max-bytes",
        /// Takes one step even if its few files exceed `max-bytes`, so that repeated calls finish any bucket.
        pub at_least_a_step: bool = "at-least-a-step",
        /// The partitions to compact. The default is all of them.
        pub partition: Partitions = "partition.",
        /// The memory for rows, over all threads. The default is 512 MiB, and 32 MiB in workerd.
        pub memory: Option<Size> = "memory",
        /// When to stop retrying. The default is the table's `commit.timeout`, or `10min`.
        pub timeout: Option<Millis> = "timeout",
        /// Goes ahead although a streaming job of another engine could spoil the change, or fail because of it.
        pub beside_live_writer: bool = "beside-live-writer",
    }

    /// The settings for changing the count of buckets.
    pub struct RescaleSettings {
        /// The new count of buckets in each partition. It must be given.
        pub buckets: i32 = "buckets",
        /// The partitions to rescale, which can be chosen only if the table's buckets are postponed.
        pub partition: Partitions = "partition.",
        /// The memory for rows, over all threads. The default is 512 MiB, and 32 MiB in workerd.
        pub memory: Option<Size> = "memory",
        /// When to stop retrying. The default is the table's `commit.timeout`, or `10min`.
        pub timeout: Option<Millis> = "timeout",
        /// Goes ahead although a streaming job of another engine could spoil the change, or fail because of it.
        pub beside_live_writer: bool = "beside-live-writer",
    }

    /// The settings for mending keys that are there twice, and a hash index.
    pub struct RepairSettings {
        /// Reports what would be mended, and changes nothing.
        pub dry_run: bool = "dry-run",
        /// The memory for keys and rows, over all threads. The default is 512 MiB.
        pub memory: Option<Size> = "memory",
        /// When to stop retrying. The default is the table's `commit.timeout`, or `10min`.
        pub timeout: Option<Millis> = "timeout",
        /// Goes ahead although a streaming job of another engine could spoil the change, or fail because of it.
        pub beside_live_writer: bool = "beside-live-writer",
    }

    /// The settings for removing files that nothing refers to.
    pub struct CleanSettings {
        /// How old a file must be if it belongs to no open transaction. The default is `1d`.
        pub older_than: Option<Millis> = "older-than",
        /// Reports what would go, and removes nothing.
        pub dry_run: bool = "dry-run",
        /// When to stop retrying. The default is the table's `commit.timeout`, or `10min`.
        pub timeout: Option<Millis> = "timeout",
    }

    /// The settings for dropping a catalog's database, which the host does itself.
    pub struct DropDatabaseSettings {
        /// Drops the database's tables too. Without it, a database that has tables is refused.
        pub cascade: bool = "cascade",
    }

    /// The settings for deleting a table.
    pub struct PurgeSettings {
        /// Reports what would go, and removes nothing.
        pub dry_run: bool = "dry-run",
    }
}

reports! {
    /// What a compaction did.
    pub struct CompactReport {
        /// The last snapshot that it made, or null if it made none.
        pub snapshot: Option<u64>,
        /// How many buckets it compacted.
        pub buckets: u64,
        /// How many data files it added.
        pub files: u64,
        /// The size of those files.
        pub bytes: u64,
        /// How many data files they replace.
        pub files_removed: u64,
        /// How many buckets are left for later.
        pub pending: u64,
    }

    /// What a change of the count of buckets did.
    pub struct RescaleReport {
        /// Its snapshot, or null if no row had to move.
        pub snapshot: Option<u64>,
        /// The new count of buckets.
        pub buckets: i32,
        /// How many rows it rewrote.
        pub rows: u64,
        /// How many data files it added.
        pub files: u64,
        /// The size of those files.
        pub bytes: u64,
        /// How many data files they replace.
        pub files_removed: u64,
    }

    /// What a repair mended, or would mend.
    pub struct RepairReport {
        /// Its snapshot, or null if it made none.
        pub snapshot: Option<u64>,
        /// How many keys had two rows that no deletion vector masked.
        pub keys_live_twice: u64,
        /// How many keys were in more than one bucket.
        pub keys_in_two_buckets: u64,
        /// For how many of those nothing showed the newest row, so that the higher sequence number decided.
        pub keys_guessed: u64,
        /// Up to 100 of the guessed keys, each as the text of a JSON object.
        pub guesses: Vec<String>,
        /// How many hashes a bucket's hash index gains.
        pub hashes_added: u64,
        /// How many hashes a bucket's hash index loses, since they belong in another's.
        pub hashes_removed: u64,
        /// How many buckets have their rows written again.
        pub buckets: u64,
        /// How many buckets get a new hash index.
        pub indexes: u64,
        /// How many data files it added.
        pub files: u64,
        /// The size of those files.
        pub bytes: u64,
        /// How many data files they replace.
        pub files_removed: u64,
        /// Whether the table was left as it was.
        pub dry_run: bool,
    }

    /// What cleaning removed, or would remove.
    pub struct CleanReport {
        /// How many transactions had expired.
        pub transactions: u64,
        /// How many files nothing refers to.
        pub files: u64,
        /// The size of those files.
        pub bytes: u64,
        /// The paths of those files.
        pub paths: Vec<String>,
        /// Whether they were left in place.
        pub dry_run: bool,
        /// The barrier, which is the snapshot that voids the transactions, or null if none was needed.
        pub snapshot: Option<u64>,
    }

    /// What deleting a table removed, or would remove.
    pub struct PurgeReport {
        /// How many files the table had.
        pub files: u64,
        /// The size of those files.
        pub bytes: u64,
        /// Whether they were left in place.
        pub dry_run: bool,
    }
}
