//! Writers and committers.

use crate::declare::{Topic, calls, reports, settings};
use crate::{
    CompactReport, EventSettings, ExpireReport, Filter, Millis, MissingColumns, Names, Overwrite, Partitions,
    PositionSettings, Repeated, RowKind, Size, SnapshotId, Step, TaggingReport,
};

pub(super) const TOPIC: Topic =
    Topic { title: "Writing and committing", calls: CALLS, settings: SETTINGS, reports: REPORTS };

calls! {
    /// Makes a writer, which takes the rows of one transaction after another.
    "table.writer" takes WriterSettings;
    /// Makes a transaction's rows durable but not visible, and gives the messages that commit it.
    "writer.prepare", reports PrepareReport;
    /// Makes a committer, whose settings hold for each of its commits.
    "table.committer" takes CommitterSettings;
    /// Commits a writer's rows in one phase.
    "committer.commit-writer" takes CommitSettings, reports CommitReport;
    /// Commits prepared transactions as one.
    "committer.commit" takes CommitSettings, reports CommitReport;
    /// Removes all rows, or those of some partitions.
    "committer.truncate" takes TruncateSettings, reports CommitReport;
    /// Voids prepared transactions and removes their files.
    "committer.abort", reports AbortReport;
    /// Removes the rows for which `where` is true, in one commit.
    "table.delete-where" takes EditSettings, reports CommitReport, operation with Workspace;
    /// Gives new values to the rows for which `where` is true, or to all rows, in one commit.
    "table.update" takes UpdateSettings, reports CommitReport, operation with Workspace;
}

settings! {
    /// How rows are written, by a writer or by an ingester.
    pub struct RowSettings {
        /// The memory for rows, over all threads. The default is 512 MiB, and 32 MiB in workerd.
        pub memory: Option<Size> = "memory",
        /// With `delete`, every row removes the stored row that has its key.
        pub row_kind: Option<RowKind> = "row-kind",
        /// An input column that marks each row as `+I`, `-U`, `+U` or `-D`.
        pub row_kind_column: Option<String> = "row-kind-column",
        /// The columns that order each transaction's rows within a partition of an append table. Without a scratch
        /// store, the rows must fit in `memory`.
        pub sort_by: Option<Names> = "sort-by",
        /// With `null`, input that lacks a column or a ROW member erases the values that a key table has there.
        /// Without it, preparing or committing such input fails. An overwrite needs it only to prepare.
        pub missing_columns: Option<MissingColumns> = "missing-columns",
        /// Rules such as `day = CAST(ts AS DATE)`, which compute columns from others. They may read input columns that
        /// the table does not keep. A value that the input gives must equal the computed one.
        pub compute: Repeated = "compute",
        pub events: EventSettings,
    }

    /// What a merge does to each row. In its expressions, `source.c` is a column of the input and `target.c` one of the
    /// stored row.
    pub struct MergeClauses {
        /// Removes the stored rows that match and for which this condition is true.
        pub delete_if: Option<String> = "delete-if",
        /// Of the other stored rows that match, updates only those for which this condition is true.
        pub update_if: Option<String> = "update-if",
        /// Of the input's rows that match none, inserts only those for which this condition is true.
        pub insert_if: Option<String> = "insert-if",
        /// What an update does in place of taking the input's columns, such as `n = target.n + source.n`.
        pub set: Repeated = "set",
        /// Removes the stored rows that the input lacks, or with `where` those of them for which it is true.
        pub delete_missing: bool = "delete-missing",
        /// Lets a null match a null in the columns of `on`.
        pub match_nulls: bool = "match-nulls",
    }

    /// The settings of a writer. With `where` and no merge, each transaction replaces the stored rows for which the
    /// condition is true: it takes only rows for which it is true too, and is committed with `overwrite=true`.
    pub struct WriterSettings {
        pub rows: RowSettings,
        /// Makes each transaction a merge on these columns: it updates the rows that match, or with `row-kind=delete`
        /// removes them, and inserts the rest. Columns that the rows lack keep their values. A merge is committed in
        /// one phase, and not as an overwrite.
        pub on: Option<Names> = "on",
        /// Makes each transaction a merge on the primary key. If a table has one, `on` can name only that.
        pub merge: Option<bool> = "merge",
        pub clauses: MergeClauses,
        pub filter: Filter,
        /// How long a transaction outlives the last sign of life from its writer. The default is `1h`. Give it if you
        /// will call `prepare`.
        pub ttl: Option<Millis> = "ttl",
        /// How long a transaction lives once it is prepared. The default is `ttl`.
        pub prepared_ttl: Option<Millis> = "prepared-ttl",
        /// The place, from 0, that this writer's messages will have in a commit. It saves work when writers share keys.
        pub worker: Option<u32> = "worker",
        /// A text column of Arrow input that lists, as in `["body"]`, the columns whose stored values a row keeps. A
        /// `+U` row just after a `-U` or `-D` row in its batch takes them from that row's key.
        pub unchanged_column: Option<String> = "unchanged-column",
        /// In an append table, makes each row remove one row that equals it in every column: one that the same commit
        /// adds, or else a stored one. If there is none, a commit with `read-snapshot` is a conflict.
        pub retract: bool = "retract",
        /// Lets `adopt` have a file copied although it lacks the partition columns. Java fills those in, while some
        /// other readers give nulls.
        pub adopt_as_is: bool = "adopt-as-is",
        /// With this before its name, the input has each column of `sequence.field` of the stored row that a row is to
        /// replace. A row that would lose to that one is an error.
        pub previous_prefix: Option<String> = "previous-prefix",
    }

    /// How long a commit tries, and what follows it.
    pub struct PublishSettings {
        /// When to stop retrying. The default is the table's `commit.timeout`, or `10min`.
        pub timeout: Option<Millis> = "timeout",
        /// With `false`, expiry and scheduled tags are left for later, as under the table option `write-only`.
        pub expire: Option<bool> = "expire",
        /// With `false`, compaction is left for later, as under the table option `write-only`.
        pub compact: Option<bool> = "compact",
        /// The most bytes of data files that the compaction after a commit reads.
        pub compact_max_bytes: Option<Size> = "compact.max-bytes",
        /// The memory for that compaction, and for placing the keys of messages. After a writer's commit, the default
        /// is the writer's `memory`. Otherwise it is 512 MiB, and 32 MiB in workerd.
        pub compact_memory: Option<Size> = "compact.memory",
        /// Goes ahead although a streaming job of another engine could spoil the change, or fail because of it.
        pub beside_live_writer: bool = "beside-live-writer",
    }

    /// The settings of a committer.
    pub struct CommitterSettings {
        /// Names a series of commits with rising identifiers.
        pub user: Option<String> = "user",
        pub publish: PublishSettings,
    }

    /// What makes a commit safe to repeat.
    pub struct CommitIdentity {
        /// The commit's number among those of the committer's `user`. It is needed with a user and refused without. A
        /// repeated one has no second effect, and an unknown one below the highest is a conflict.
        pub identifier: Option<i64> = "identifier",
        /// Idempotency keys of up to 256 bytes, which are remembered for a day and have no order. If all are known the
        /// commit is a duplicate, and if only some are, it is a conflict.
        pub key: Repeated = "key",
    }

    /// The settings of one commit.
    pub struct CommitSettings {
        pub identity: CommitIdentity,
        /// With `table` the commit replaces all rows, and with `dynamic` the partitions that get rows. With `true` it
        /// replaces those of `partition`, or else follows the table option `dynamic-partition-overwrite`. It is refused
        /// unless a writer got a row, or an Arrow stream with a column.
        pub overwrite: Option<Overwrite> = "overwrite",
        /// The partitions that an overwrite replaces.
        pub partition: Partitions = "partition.",
        /// The snapshot from which the rows were made, or 0 if there was none. If its readers may have missed a change
        /// to their keys, the commit is a conflict.
        pub read_snapshot: Option<SnapshotId> = "read-snapshot",
        pub positions: PositionSettings,
    }

    /// The settings for removing rows.
    pub struct TruncateSettings {
        pub identity: CommitIdentity,
        /// The partitions to empty. The default is all of them.
        pub partition: Partitions = "partition.",
    }

    /// The settings for changing the rows that a condition chooses.
    pub struct EditSettings {
        pub filter: Filter,
        /// The memory for rows, over all threads. The default is 512 MiB.
        pub memory: Option<Size> = "memory",
        pub committer: CommitterSettings,
        pub identity: CommitIdentity,
    }

    /// The settings of an update.
    pub struct UpdateSettings {
        /// The new values, such as `total = total * 2`. Each is computed from the row as it was before the update.
        pub set: Repeated = "set",
        pub edit: EditSettings,
    }
}

reports! {
    /// A transaction that is durable and not yet visible.
    pub struct PrepareReport {
        /// The transaction's id, which is also in the names of its files.
        pub transaction: String,
        /// How many rows the writer took.
        pub rows: u64,
        /// How many data files it wrote.
        pub files: u64,
        /// The size of those files.
        pub bytes: u64,
        /// When the transaction expires, in milliseconds since 1970.
        pub expires_millis: i64,
        /// Where the time went.
        pub profile: Profile,
    }

    /// What a commit did.
    pub struct CommitReport {
        /// The commit's snapshot, or null if there was nothing to commit.
        pub snapshot: Option<u64>,
        /// How many rows it took.
        pub rows: u64,
        /// How many data files it added.
        pub files: u64,
        /// The size of those files.
        pub bytes: u64,
        /// How many data files it took out of the table.
        pub files_removed: u64,
        /// It is false while batch readers skip the new rows, which lasts until a compaction.
        pub visible: bool,
        /// The compaction of the buckets that the commit touched, or null if they needed none.
        pub compaction: Option<Step<CompactReport>>,
        /// Whether this is the result of an earlier commit, so that nothing was written again.
        pub duplicate: bool,
        /// It is null unless that earlier commit had another count of rows or was another statement, so that this may
        /// be a new change under an old identifier or key.
        pub mismatch: Option<Mismatch>,
        /// Where the time went.
        pub profile: Profile,
        /// What became of the rows of a merge, an update, or a delete or overwrite by a condition. A duplicate lacks it.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub merge: Option<MergeCounts>,
        /// The update of the table's Iceberg metadata, if it has any.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub iceberg: Option<Step<IcebergReport>>,
        /// The tags that the table's schedule asked for, if it did.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub tagging: Option<Step<TaggingReport>>,
        /// The expiry of what the table's options say is due, or null if nothing was.
        pub expiry: Option<Step<ExpireReport>>,
    }

    /// How a repeated commit differs from the first.
    pub struct Mismatch {
        /// How many rows the first commit had.
        pub rows_committed: u64,
        /// How many rows this one has. They were not written.
        pub rows_offered: u64,
        /// It is present, and true, if this is a statement and the first commit was not the same one. It was not run.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub other_statement: Option<bool>,
    }

    /// What became of the rows of a merge, an update, or a delete or overwrite by a condition.
    pub struct MergeCounts {
        /// How many stored rows got new values.
        pub updated: u64,
        /// How many rows were added.
        pub inserted: u64,
        /// How many stored rows were removed.
        pub deleted: u64,
    }

    /// The state of a table's Iceberg metadata.
    pub struct IcebergReport {
        /// The number of its newest version.
        pub version: u64,
    }

    /// Where a transaction's time went.
    pub struct Profile {
        /// How often the commit was tried again.
        pub retries: u64,
        /// How many files were written again to follow another writer's commit.
        pub files_rebased: u64,
        /// The milliseconds spent on converting rows.
        pub convert_ms: f64,
        /// The milliseconds spent on encoding files.
        pub encode_ms: f64,
        /// The milliseconds spent on waiting for storage.
        pub storage_ms: f64,
        /// The milliseconds spent on the commit.
        pub commit_ms: f64,
    }

    /// What became of the transactions that were to be aborted.
    pub struct AbortReport {
        /// How many are void now.
        pub aborted: u64,
        /// How many were committed already, and are left alone.
        pub committed: u64,
        /// How many files were removed.
        pub files: u64,
        /// The size of those files.
        pub bytes: u64,
        /// The barrier, which is the snapshot that voids them, or null if none was needed.
        pub snapshot: Option<u64>,
    }
}

impl Copy for MergeCounts {}

impl CommitReport {
    /// The failures of the steps that followed the commit, in words for a user.
    pub fn warnings(&self) -> Vec<String> {
        let steps = [
            ("compaction", self.compaction.as_ref().and_then(Step::error)),
            ("tagging", self.tagging.as_ref().and_then(Step::error)),
            ("expiry", self.expiry.as_ref().and_then(Step::error)),
            ("update of Iceberg metadata", self.iceberg.as_ref().and_then(Step::error)),
        ];
        let failed = steps.into_iter().filter_map(|(step, error)| Some((step, error?)));
        failed.map(|(step, error)| format!("the commit landed, but the {step} after it failed: {error}")).collect()
    }
}
