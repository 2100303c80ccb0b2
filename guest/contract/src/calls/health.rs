//! How a table is doing, and the upkeep that it needs.

use crate::declare::{Topic, calls, reports, settings};
use crate::{CleanReport, CompactReport, ExpireReport, Millis, Partition, Size, Step};

pub(super) const TOPIC: Topic =
    Topic { title: "Health and upkeep", calls: CALLS, settings: SETTINGS, reports: REPORTS };

calls! {
    /// Says from metadata why the table is big, slow or stale. It lists all of the table's objects.
    "table.health", reports Health, operation;
    /// Says what `table.maintain` has to do. If nothing has changed since that last finished, it takes a few requests.
    "table.needs", reports Needs, operation;
    /// Compacts, makes scheduled tags, expires and cleans, as far as the table needs it. It works under `write-only`
    /// too, and leaves to a streaming job of another engine what that job does itself.
    "table.maintain" takes MaintainSettings, reports MaintainReport, operation with Workspace;
}

settings! {
    /// The settings of a round of upkeep.
    pub struct MaintainSettings {
        /// The most bytes of data files to read, though one step may exceed it. The rest is left for later.
        pub max_bytes: Option<Size> = "max-bytes",
        /// Reports what would be done, and changes nothing.
        pub dry_run: bool = "dry-run",
        /// The memory for rows, over all threads. The default is 512 MiB, and 32 MiB in workerd.
        pub memory: Option<Size> = "memory",
        /// When to stop retrying each commit. The default is the table's `commit.timeout`, or `10min`.
        pub timeout: Option<Millis> = "timeout",
    }
}

reports! {
    /// The upkeep that a table is due for.
    pub struct Needs {
        /// How urgent it is, for a comparison with other tables. It is 0 if there is nothing to do.
        pub urgency: u64,
        /// How many data files a compaction would replace.
        pub files: u64,
        /// The size of those files.
        pub bytes: u64,
        /// How many snapshots are past their retention.
        pub snapshots: u64,
        /// Whether it is time to look for files that nothing refers to.
        pub cleaning: bool,
    }

    /// What a round of upkeep did, or would do. A step is null if it found nothing to do.
    pub struct MaintainReport {
        /// What was due at the start.
        pub needs: Needs,
        /// The compaction, which a dry run leaves out.
        pub compaction: Option<Step<CompactReport>>,
        /// How many bytes of data files it read.
        pub bytes_read: u64,
        /// The tags that the table's schedule asked for, which a dry run leaves out.
        pub tagging: Option<Step<TaggingReport>>,
        /// The expiry of partitions, consumers, tags and snapshots.
        pub expiry: Option<Step<ExpireReport>>,
        /// The removal of files that nothing refers to.
        pub cleaning: Option<Step<CleanReport>>,
        /// Whether another call is at work on the table, so that this one did nothing.
        pub busy: bool,
    }

    /// What a table's schedule did to its tags.
    pub struct TaggingReport {
        /// The new tags.
        pub created: Vec<String>,
        /// The tags that went, under `tag.num-retained-max`.
        pub deleted: Vec<String>,
    }

    /// Why a table is big, slow or stale.
    pub struct Health {
        /// Whether no finding is a warning.
        pub healthy: bool,
        /// The newest snapshot, or null if there is none.
        pub snapshot: Option<u64>,
        /// When it was made, in milliseconds since 1970.
        pub time_millis: Option<i64>,
        /// All of the table's objects, each in the first share that needs it.
        pub storage: Vec<Share>,
        /// What each tag, branch, consumer and prepared write holds beyond the live data and its history.
        pub holders: Vec<Holder>,
        /// The live data files by their size, from the smallest.
        pub sizes: Vec<SizeClass>,
        /// How many buckets have files, over all partitions.
        pub buckets: u64,
        /// The most sorted runs that a reader must merge in one bucket. It is 0 for a table without a key.
        pub most_sorted_runs: u64,
        /// The partition whose buckets differ the most in size, or null if none has several.
        pub skew: Option<Skew>,
        /// How many stored rows batch readers do not see yet.
        pub hidden_rows: u64,
        /// The consumers, the slowest first.
        pub consumers: Vec<ConsumerInfo>,
        /// The streaming jobs of other engines that may still be running.
        pub writers: Vec<OtherWriter>,
        /// What is worth knowing, with the warnings first.
        pub findings: Vec<Finding>,
    }

    /// A part of a table's stored bytes.
    pub struct Share {
        /// One of `live`, `history`, `consumers`, `tags`, `branches`, `expirable`, `prepared`, `unfinished`, `orphans`,
        /// `records` and `foreign`.
        pub name: String,
        /// How many objects it has.
        pub files: u64,
        /// Their size.
        pub bytes: u64,
    }

    /// Something that keeps files from being removed.
    pub struct Holder {
        /// One of `consumer`, `tag`, `branch` and `prepared`.
        pub kind: String,
        /// Its name, or a prepared transaction's id.
        pub name: String,
        /// The size of the files that it holds.
        pub bytes: u64,
        /// The size of those that nothing else holds.
        pub own_bytes: u64,
        /// When it ends by itself, or null if it never does.
        pub expires_millis: Option<i64>,
    }

    /// The data files of about one size.
    pub struct SizeClass {
        /// They are smaller than this. It is null for the last class.
        pub below: Option<u64>,
        /// How many there are.
        pub files: u64,
        /// Their size.
        pub bytes: u64,
    }

    /// How unevenly a partition's rows lie in its buckets.
    pub struct Skew {
        /// The partition.
        pub partition: Partition,
        /// How many buckets it has.
        pub buckets: u64,
        /// The size of the largest.
        pub largest_bytes: u64,
        /// The mean size of the others.
        pub mean_bytes: u64,
    }

    /// A streaming job of another engine.
    pub struct OtherWriter {
        /// Its commit user.
        pub user: String,
        /// Its last snapshot.
        pub snapshot: u64,
        /// When that was made, in milliseconds since 1970.
        pub time_millis: i64,
        /// Whether it has been seen to compact.
        pub compacts: bool,
    }

    /// One thing that makes a table big, slow or stale.
    pub struct Finding {
        /// A fixed word for programs, such as `small-files`.
        pub kind: String,
        /// Whether it calls for action. Otherwise it may well be meant.
        pub warning: bool,
        /// What was found.
        pub message: String,
        /// The words of the `lakelet` command that mends it, which come before the table.
        pub command: Vec<String>,
        /// Those that come after the table.
        pub arguments: Vec<String>,
    }

    /// A table's consumers.
    pub struct Consumers {
        /// The slowest comes first.
        pub consumers: Vec<ConsumerInfo>,
    }

    /// A streaming reader that keeps its place in the table.
    pub struct ConsumerInfo {
        /// Its id.
        pub name: String,
        /// The next snapshot that it will read, or null if its file is damaged.
        pub next_snapshot: Option<u64>,
        /// How many snapshots it has yet to read.
        pub lag_snapshots: u64,
        /// The age of the oldest of those, in milliseconds. It is null if that snapshot is gone.
        pub lag_millis: Option<i64>,
        /// When it last stored its place, in milliseconds since 1970.
        pub time_millis: i64,
    }
}

impl MaintainReport {
    /// The failures of its steps, in words for a user.
    pub fn errors(&self) -> Vec<String> {
        let steps = [
            ("compaction", self.compaction.as_ref().and_then(Step::error)),
            ("tagging", self.tagging.as_ref().and_then(Step::error)),
            ("expiry", self.expiry.as_ref().and_then(Step::error)),
            ("cleaning", self.cleaning.as_ref().and_then(Step::error)),
        ];
        steps.into_iter().filter_map(|(step, error)| Some(format!("the {step} failed: {}", error?))).collect()
    }
}
