//! Expiry, rollback, tags and branches.

use crate::declare::{Topic, calls, reports, settings};
use crate::{Millis, Partition, Point, RecordCount};

pub(super) const TOPIC: Topic = Topic { title: "History", calls: CALLS, settings: SETTINGS, reports: REPORTS };

calls! {
    /// Expires partitions, consumers and tags by the table's options, and then old snapshots with the files that only
    /// they need. Without `keep` and `older-than`, the table's options also decide which snapshots go. It works under
    /// `write-only` too, and finishes an expiry that crashed.
    "table.expire" takes ExpireSettings, reports ExpireReport, operation;
    /// Makes an earlier state the newest, as a new snapshot that copies back the files that have left the table. The
    /// schema stays. One of `snapshot`, `tag` and `as-of` must be given.
    "table.rollback" takes RollbackSettings, reports RollbackReport, operation;
    /// Names a snapshot, by default the newest, and keeps its files. If the snapshot expires first, that is a conflict.
    "table.create-tag" takes TagSettings, reports TagInfo, operation with Name;
    /// Deletes a tag, and the files that only it needs.
    "table.delete-tag", reports DeleteTagReport, operation with Name;
    /// Lists the tags.
    "table.tags", reports Tags, operation;
    /// Makes a branch that begins at a tag of the main branch, or is empty.
    "table.create-branch" takes BranchSettings, reports NewBranch, operation with Name;
    /// Deletes a branch, and the files that only it needs.
    "table.delete-branch", reports DeleteReport, operation with Name;
    /// Lists the branches, without `main`.
    "table.branches", reports Branches, operation;
    /// Gives the main branch the rows of this branch, as a new snapshot with copies of the files that it lacks. It also
    /// gets the columns that the branch has added.
    "table.fast-forward" takes FastForwardSettings, reports RollbackReport, operation with Name;
    /// Lists the consumers.
    "table.consumers", reports Consumers, operation;
    /// Deletes a consumer, so that it holds no snapshot back.
    "table.delete-consumer", reports ConsumerInfo, operation with Name;
}

settings! {
    /// The settings of an expiry. Without `keep` and `older-than`, the table's options decide which snapshots go.
    pub struct ExpireSettings {
        /// The fewest snapshots to leave. Alone, it leaves exactly so many.
        pub keep: Option<u64> = "keep",
        /// Takes the snapshots whose successor is so old.
        pub older_than: Option<Millis> = "older-than",
        /// The most snapshots to take.
        pub limit: Option<u64> = "limit",
        /// Refuses an `older-than` that is shorter than the table's `snapshot.time-retained`.
        pub enforce_retention: bool = "enforce-retention",
        /// Reports what would go, and removes nothing. It leaves out the files that only the expiring tags hold.
        pub dry_run: bool = "dry-run",
        /// When to stop retrying the commit that drops partitions.
        pub timeout: Option<Millis> = "timeout",
        /// Goes ahead although a streaming job of another engine could spoil the change, or fail because of it.
        pub beside_live_writer: bool = "beside-live-writer",
    }

    /// The settings of a rollback.
    pub struct RollbackSettings {
        pub point: Point,
        /// When to stop retrying. The default is the table's `commit.timeout`, or `10min`.
        pub timeout: Option<Millis> = "timeout",
        /// Goes ahead although a streaming job of another engine could spoil the change, or fail because of it.
        pub beside_live_writer: bool = "beside-live-writer",
    }

    /// The settings of a fast-forward.
    pub struct FastForwardSettings {
        /// Goes ahead although that undoes what was written to the main branch since the other began.
        pub force: bool = "force",
        /// When to stop retrying. The default is the table's `commit.timeout`, or `10min`.
        pub timeout: Option<Millis> = "timeout",
        /// Goes ahead although a streaming job of another engine could spoil the change, or fail because of it.
        pub beside_live_writer: bool = "beside-live-writer",
    }

    /// The settings of a new tag.
    pub struct TagSettings {
        pub point: Point,
        /// How long the tag lasts. The default is the table's `tag.default-time-retained`, or for good.
        pub retain: Option<Millis> = "retain",
    }

    /// The settings of a new branch.
    pub struct BranchSettings {
        /// The main branch's tag at which it begins. Without one, it is empty.
        pub tag: Option<String> = "tag",
    }
}

reports! {
    /// What an expiry removed.
    pub struct ExpireReport {
        /// How many snapshots went.
        pub snapshots: u64,
        /// The earliest snapshot that is left.
        pub earliest: Option<u64>,
        /// How many files were removed.
        pub files: u64,
        /// The size of those files.
        pub bytes: u64,
        /// The tags that expired.
        pub tags: Vec<String>,
        /// The consumers that expired.
        pub consumers: Vec<String>,
        /// The consumer that kept further snapshots from expiring, if one did.
        pub held_by: Option<String>,
        /// The snapshot that dropped the partitions, or null if none expired.
        pub snapshot: Option<u64>,
        /// The partitions that expired.
        pub partitions: Vec<Partition>,
        /// After a dry run, the paths of the files.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub paths: Option<Vec<String>>,
    }

    /// What a rollback or a fast-forward did.
    pub struct RollbackReport {
        /// The new snapshot, or null if nothing differed.
        pub snapshot: Option<u64>,
        /// The earlier snapshot, or the branch's, whose rows the table now has.
        pub restored: u64,
        /// How many rows were copied back.
        pub rows: u64,
        /// How many data files were copied back.
        pub files: u64,
        /// The size of those files.
        pub bytes: u64,
        /// How many data files it took out of the table.
        pub files_removed: u64,
        /// It is false while batch readers skip some of the rows, which lasts until a compaction.
        pub visible: bool,
    }

    /// A table's tags.
    pub struct Tags {
        /// The tags, by snapshot and then by name.
        pub tags: Vec<TagInfo>,
    }

    /// One tag.
    pub struct TagInfo {
        /// The tag's name.
        pub name: String,
        /// The snapshot that it names.
        pub snapshot: u64,
        /// The version of the table's definition in that snapshot.
        pub schema_id: u64,
        /// When that snapshot was made, in milliseconds since 1970.
        pub time_millis: i64,
        /// How many rows it stores, old versions included.
        pub total_rows: RecordCount,
        /// When the tag expires, or null if it never does.
        pub expires_millis: Option<i64>,
    }

    /// A deleted tag or branch, with the files that only it needed.
    pub struct DeleteReport {
        /// The name that it had.
        pub name: String,
        /// How many files were removed.
        pub files: u64,
        /// The size of those files.
        pub bytes: u64,
        /// Why the files are left for `clean`, if they are.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub error: Option<String>,
    }

    /// A deleted tag.
    pub struct DeleteTagReport {
        #[serde(flatten)]
        pub deleted: DeleteReport,
        /// The snapshot that it named, or null if its file was damaged.
        pub snapshot: Option<u64>,
    }

    /// A branch that was just made.
    pub struct NewBranch {
        /// The branch's name.
        pub name: String,
        /// The snapshot at which it begins, or null if it is empty.
        pub snapshot: Option<u64>,
        /// The version of the table's definition with which it begins.
        pub schema_id: u64,
    }

    /// A table's branches.
    pub struct Branches {
        /// The branches, without `main`.
        pub branches: Vec<BranchInfo>,
    }

    /// One branch.
    pub struct BranchInfo {
        /// The branch's name.
        pub name: String,
        /// It is false while the branch is being made or deleted, or after a crash in either.
        pub whole: bool,
        /// Its newest snapshot, or null if it has none.
        pub snapshot: Option<u64>,
        /// When that snapshot was made, in milliseconds since 1970.
        pub time_millis: Option<i64>,
    }
}
