//! Reading rows, and looking at snapshots and files.

use crate::declare::{Topic, calls, reports, settings};
use crate::{Format, Long, Names, Parameters, Partition, Partitions, RecordCount, SnapshotId, Time};

pub(super) const TOPIC: Topic =
    Topic { title: "Reading and inspecting", calls: CALLS, settings: SETTINGS, reports: REPORTS };

calls! {
    /// Reads the rows of a snapshot.
    "table.scan" takes ScanSettings;
    /// Reads what a streaming reader sees of a range of snapshots, with the further columns `_snapshot` and `_kind`.
    "table.changes" takes ChangesSettings;
    /// Says how much a reader has read and skipped so far.
    "reader.report", reports ReadReport;
    /// Lists the snapshots, newest first.
    "table.log" takes LogSettings, reports Log, operation;
    /// Lists the data files of a snapshot.
    "table.files" takes FilesSettings, reports Files, operation;
    /// Checks a snapshot's claims against its files. In a backup it also checks the files of that restore point, or of
    /// all if none is chosen.
    "table.verify" takes Point, reports Verification, operation;
}

settings! {
    /// Chooses a snapshot in one of three ways. The default is the newest.
    pub struct Point {
        /// Chooses the snapshot with this id.
        pub snapshot: Option<SnapshotId> = "snapshot",
        /// Chooses the snapshot that has this tag.
        pub tag: Option<String> = "tag",
        /// Chooses the newest snapshot that is no later than this time.
        pub as_of: Option<Time> = "as-of",
    }

    /// Chooses rows by a condition.
    pub struct Filter {
        /// A condition in SQL, such as `day >= $first AND total > 100`. Only the rows for which it is true are meant.
        pub r#where: Option<String> = "where",
        /// The values of the placeholders, such as `$first` or `$1`, in the call's expressions.
        pub parameters: Parameters = "parameter.",
    }

    /// What a reader gives.
    pub struct Selection {
        /// The columns to read, in this order. The default is all of them.
        pub columns: Option<Names> = "columns",
        /// The partitions to read. The default is all of them.
        pub partition: Partitions = "partition.",
        pub filter: Filter,
        /// The most rows to read.
        pub limit: Option<u64> = "limit",
        /// The default is `arrow`. `text` is Arrow with every value spelled as a string.
        pub format: Option<Format> = "format",
        /// The time zone, such as `Asia/Shanghai`, of the JVMs that wrote instants into ORC files without naming it.
        pub orc_time_zone: Option<String> = "orc-time-zone",
    }

    /// The settings for reading a snapshot.
    pub struct ScanSettings {
        pub point: Point,
        pub selection: Selection,
    }

    /// The settings for reading changes.
    pub struct ChangesSettings {
        /// The first snapshot to read. The default is the earliest.
        pub from: Option<SnapshotId> = "from",
        /// The last snapshot to read. The default is the newest.
        pub to: Option<SnapshotId> = "to",
        pub selection: Selection,
    }

    /// The settings for listing snapshots.
    pub struct LogSettings {
        /// The most snapshots to list.
        pub limit: Option<u64> = "limit",
    }

    /// The settings for listing data files.
    pub struct FilesSettings {
        pub point: Point,
        /// The partitions to list. The default is all of them.
        pub partition: Partitions = "partition.",
        pub filter: Filter,
        /// The most files to list.
        pub limit: Option<u64> = "limit",
    }
}

reports! {
    /// A table's snapshots.
    pub struct Log {
        /// The snapshots, with the newest first.
        pub snapshots: Vec<SnapshotInfo>,
    }

    /// One snapshot.
    pub struct SnapshotInfo {
        /// The snapshot's id.
        pub id: u64,
        /// Paimon's kind of commit, such as `APPEND`, `COMPACT` or `OVERWRITE`.
        pub kind: String,
        /// When it was made, in milliseconds since 1970.
        pub time_millis: i64,
        /// The commit user. That of a batch is a random name.
        pub user: String,
        /// The commit's number among that user's, or null for a batch.
        pub identifier: Option<Long>,
        /// The version of the table's definition at that time.
        pub schema_id: u64,
        /// By how much the commit changed `total_rows`.
        pub delta_rows: RecordCount,
        /// How many rows are stored, old versions included.
        pub total_rows: RecordCount,
        /// Whether it only voids transactions.
        pub barrier: bool,
    }

    /// The data files of a snapshot.
    pub struct Files {
        /// The snapshot, or null if the table has none.
        pub snapshot: Option<u64>,
        /// The files, by partition and bucket.
        pub files: Vec<FileInfo>,
        /// With `where`, what a scan would leave unread.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub skipped: Option<Skipped>,
    }

    /// What a reader has read and skipped.
    pub struct ReadReport {
        /// The snapshot of a scan, or the last one whose changes were looked at. Null if there is none.
        pub snapshot: Option<u64>,
        /// How many rows it has given.
        pub rows: u64,
        /// How many data files were chosen for reading.
        pub files: u64,
        /// How many rows those files store.
        pub stored_rows: u64,
        /// How many of those were read. The others lie in skipped pages, are masked, or have not been reached.
        pub rows_read: u64,
        /// What `where` ruled out.
        pub skipped: Skipped,
    }

    /// What a condition rules out before any data file is opened.
    pub struct Skipped {
        /// How many manifests are not read. Their files are not among the other counts.
        pub manifests: u64,
        /// How many data files are not read.
        pub files: u64,
        /// How many rows those files store.
        pub rows: u64,
        /// Their size.
        pub bytes: u64,
    }

    /// One data file.
    pub struct FileInfo {
        /// Its path within the table, or its URL if it is stored elsewhere.
        pub path: String,
        /// The value of each partition column, as text.
        pub partition: Partition,
        /// The bucket that holds it.
        pub bucket: i32,
        /// Its level in that bucket. New files are on level 0.
        pub level: i32,
        /// How many rows it stores.
        pub rows: u64,
        /// Its size.
        pub bytes: u64,
        /// How many of its rows are deletes, or null if its writer did not say.
        pub deleted_rows: Option<u64>,
        /// The lowest sequence number of its rows.
        pub min_sequence: Long,
        /// The highest sequence number of its rows.
        pub max_sequence: Long,
        /// The version of the table's definition with which it was written.
        pub schema_id: u64,
    }

    /// What a check of a snapshot found.
    pub struct Verification {
        /// In a backup, how many files were checked against their checksums.
        pub checksums: u64,
        /// Whether it found no problem.
        pub ok: bool,
        /// The snapshot, or null if the table has none.
        pub snapshot: Option<u64>,
        /// How many manifests were checked.
        pub manifests: u64,
        /// How many data files were checked.
        pub files: u64,
        /// How many rows those files store.
        pub rows: u64,
        /// What is wrong.
        pub problems: Vec<Problem>,
    }

    /// Something that is wrong with a table.
    pub struct Problem {
        /// The file in which it was found.
        pub path: String,
        /// The problem in words.
        pub message: String,
    }
}
