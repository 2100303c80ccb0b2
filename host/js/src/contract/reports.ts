// `make contract` writes this file from guest/contract/src/calls. Do not edit it.

/** A table's definition and its newest snapshot. */
export interface Description {
  /** The version of the definition, which counts from 0. */
  schema_id: number;
  /** The columns, in the table's order. */
  columns: Column[];
  /** The columns that identify a row. An append table has none. */
  primary_key: string[];
  /** The columns that divide the table into partitions. */
  partition_by: string[];
  /** Paimon's table options, as they are stored. */
  options: Record<string, string>;
  /** What the table is for. */
  comment: string | null;
  /** The newest snapshot, or null before the first commit. */
  snapshot: SnapshotInfo | null;
  /** What the table's owner should know, such as a misspelt option. */
  warnings: string[];
  /** What SQL's statements mean on the table. It is absent if the table's options of merging are faulty. */
  row_rules?: RowRules;
}

/** What INSERT, UPDATE and DELETE mean on a table, which follows from its key and its merge engine. */
export interface RowRules {
  /**
   * What a written row does to the stored row with its key. `patch` sets only the values that are not null,
   * `ignore` keeps the stored row, and `append` is for a table without a key.
   */
  insert: "append" | "replace" | "ignore" | "patch" | "aggregate";
  /** Why writing a changed copy of a stored row would not update it, or null if it would. */
  update_obstacle: string | null;
  /** Why writing a delete would not remove the row, or null if it would. */
  delete_obstacle: string | null;
  /** Why a writer could not `retract` rows, or null if it could. */
  retract_obstacle: string | null;
  /**
   * The columns that tell rows apart: the primary key, and the partition columns unless keys move between
   * partitions.
   */
  key_columns: string[];
  /** The columns that order the rows of one key. Without any, the order of writing does. */
  sequence_columns: string[];
  /** The table's own column that holds each row's kind, such as `-D` for a delete. */
  row_kind_column: string | null;
  /** The columns that stored rules compute, each after those that it reads. */
  computed_columns: ComputedColumn[];
}

/** A column that a stored rule computes. */
export interface ComputedColumn {
  /** The column's name. */
  name: string;
  /** The columns that its rule reads. */
  reads: string[];
}

/** A column of a table. */
export interface Column {
  /** The column's name. */
  name: string;
  /** The SQL type, without the column's own `NOT NULL`. */
  type: string;
  /** Whether the column can hold null. */
  nullable: boolean;
  /** The value that a row gets when it gives none. */
  default: string | null;
  /** What the column is for. */
  comment: string | null;
}

/** What this build can do with a table. */
export interface Support {
  /** Whether it can read the table. */
  read: boolean;
  /** Whether it can write to the table. */
  write: boolean;
  /** The parts that this build has, such as `orc` and `merge`. */
  features: string[];
  /** What keeps it from reading or writing. */
  obstacles: Obstacle[];
}

/** Something that a table needs and this build lacks. */
export interface Obstacle {
  /** The table option that asks for it, if one does. */
  option: string | null;
  /** The obstacle in words. */
  message: string;
  /** What it prevents. */
  blocks: "write" | "read-and-write";
}

/** What became of a change to a table's definition. */
export interface AlterReport {
  /** The version of the definition afterwards. */
  schema_id: number;
  /** Each change in words. There is none if the table was so already. */
  changes: string[];
  /** What the table's owner should know, such as a misspelt option. */
  warnings: string[];
  /** After a merge that gave lists their first nested type, the rewriting of the stored files. */
  compaction?: CompactReport | { error: string };
  /** After a deferred merge, the paths of the columns and members whose type waits for a first value. */
  untyped?: string[][];
}

/** A transaction that is durable and not yet visible. */
export interface PrepareReport {
  /** The transaction's id, which is also in the names of its files. */
  transaction: string;
  /** How many rows the writer took. */
  rows: number;
  /** How many data files it wrote. */
  files: number;
  /** The size of those files. */
  bytes: number;
  /** When the transaction expires, in milliseconds since 1970. */
  expires_millis: number;
  /** Where the time went. */
  profile: Profile;
}

/** What a commit did. */
export interface CommitReport {
  /** The commit's snapshot, or null if there was nothing to commit. */
  snapshot: number | null;
  /** How many rows it took. */
  rows: number;
  /** How many data files it added. */
  files: number;
  /** The size of those files. */
  bytes: number;
  /** How many data files it took out of the table. */
  files_removed: number;
  /** It is false while batch readers skip the new rows, which lasts until a compaction. */
  visible: boolean;
  /** The compaction of the buckets that the commit touched, or null if they needed none. */
  compaction: CompactReport | { error: string } | null;
  /** Whether this is the result of an earlier commit, so that nothing was written again. */
  duplicate: boolean;
  /**
   * It is null unless that earlier commit had another count of rows or was another statement, so that this may be a
   * new change under an old identifier or key.
   */
  mismatch: Mismatch | null;
  /** Where the time went. */
  profile: Profile;
  /** What became of the rows of a merge, an update, or a delete or overwrite by a condition. A duplicate lacks it. */
  merge?: MergeCounts;
  /** The update of the table's Iceberg metadata, if it has any. */
  iceberg?: IcebergReport | { error: string };
  /** The tags that the table's schedule asked for, if it did. */
  tagging?: TaggingReport | { error: string };
  /** The expiry of what the table's options say is due, or null if nothing was. */
  expiry: ExpireReport | { error: string } | null;
}

/** How a repeated commit differs from the first. */
export interface Mismatch {
  /** How many rows the first commit had. */
  rows_committed: number;
  /** How many rows this one has. They were not written. */
  rows_offered: number;
  /** It is present, and true, if this is a statement and the first commit was not the same one. It was not run. */
  other_statement?: boolean;
}

/** What became of the rows of a merge, an update, or a delete or overwrite by a condition. */
export interface MergeCounts {
  /** How many stored rows got new values. */
  updated: number;
  /** How many rows were added. */
  inserted: number;
  /** How many stored rows were removed. */
  deleted: number;
}

/** The state of a table's Iceberg metadata. */
export interface IcebergReport {
  /** The number of its newest version. */
  version: number;
}

/** Where a transaction's time went. */
export interface Profile {
  /** How often the commit was tried again. */
  retries: number;
  /** How many files were written again to follow another writer's commit. */
  files_rebased: number;
  /** The milliseconds spent on converting rows. */
  convert_ms: number;
  /** The milliseconds spent on encoding files. */
  encode_ms: number;
  /** The milliseconds spent on waiting for storage. */
  storage_ms: number;
  /** The milliseconds spent on the commit. */
  commit_ms: number;
}

/** What became of the transactions that were to be aborted. */
export interface AbortReport {
  /** How many are void now. */
  aborted: number;
  /** How many were committed already, and are left alone. */
  committed: number;
  /** How many files were removed. */
  files: number;
  /** The size of those files. */
  bytes: number;
  /** The barrier, which is the snapshot that voids them, or null if none was needed. */
  snapshot: number | null;
}

/** What a round of an ingester did. */
export interface IngestReport extends CommitReport {
  /** How many staged files are in the commit. */
  loaded: number;
  /** Why the committed files are still in the stage, if they are. The next round removes them. */
  removal_error: string | null;
  /** How many files of an earlier commit this round removed from the stage. */
  recovered: number;
  /** The files that could not be loaded. */
  set_aside: BadFile[];
  /** How many marked files are left for the next round. */
  waiting: number;
  /** How many files have no marker. */
  unmarked: number;
  /** The paths of markers that stand beside no file, or beside a newer one. */
  stray_markers: string[];
}

/** A staged file that could not be loaded. */
export interface BadFile {
  /** The path that it had in the stage. */
  name: string;
  /** The path that it has now. */
  path: string;
  /** What is wrong with it. */
  error: string;
}

/** What some change events hold. */
export interface Survey {
  /** The tables, in the order of their first events. */
  tables: SourceTable[];
  /** For each event, the index of its table. It is null for an event that changes no row or cannot be read. */
  events: number | null[];
  /** The events that cannot be read. */
  faults: EventFault[];
}

/** A table as its events show it. */
export interface SourceTable {
  /** The name of its database, if the events give one. */
  database: string | null;
  /** The name of its schema, in a database that has those. */
  schema: string | null;
  /** Its own name, if the events give one. */
  name: string | null;
  /** Columns that hold every value. One that the source has added has its `default`, as text that a write takes. */
  columns: Column[];
  /** Those columns in SQL, without defaults, as `table.create` and `table.merge-schema` take them. */
  sql: string;
  /** The columns of its key, if the events name them. */
  primary_key: string[];
  /** Whether the events state the types. Otherwise those are inferred from the values. */
  is_typed: boolean;
  /** Whether an event removes all its rows. */
  truncates: boolean;
}

/** An event that cannot be read. */
export interface EventFault {
  /** Its place among the events, counted from 1. */
  row: number;
  /** What is wrong with it. */
  error: string;
}

/** A table's positions. */
export interface Positions {
  /** In the order of their names. */
  positions: Position[];
}

/** How far a table has got in one source. */
export interface Position {
  /** The name under which it was stored. */
  name: string;
  /** What the last commit stored, if one did. */
  committed: string | null;
  /** Where `table.advance` has moved it since. */
  advanced: string | null;
}

/** What `table.advance` did. */
export interface Advanced {
  /** How many positions it stored. */
  positions: number;
}

/** A table's snapshots. */
export interface Log {
  /** The snapshots, with the newest first. */
  snapshots: SnapshotInfo[];
}

/** One snapshot. */
export interface SnapshotInfo {
  /** The snapshot's id. */
  id: number;
  /** Paimon's kind of commit, such as `APPEND`, `COMPACT` or `OVERWRITE`. */
  kind: string;
  /** When it was made, in milliseconds since 1970. */
  time_millis: number;
  /** The commit user. That of a batch is a random name. */
  user: string;
  /** The commit's number among that user's, or null for a batch. */
  identifier: number | string | null;
  /** The version of the table's definition at that time. */
  schema_id: number;
  /** By how much the commit changed `total_rows`. */
  delta_rows: number;
  /** How many rows are stored, old versions included. */
  total_rows: number;
  /** Whether it only voids transactions. */
  barrier: boolean;
}

/** The data files of a snapshot. */
export interface Files {
  /** The snapshot, or null if the table has none. */
  snapshot: number | null;
  /** The files, by partition and bucket. */
  files: FileInfo[];
  /** With `where`, what a scan would leave unread. */
  skipped?: Skipped;
}

/** What a reader has read and skipped. */
export interface ReadReport {
  /** The snapshot of a scan, or the last one whose changes were looked at. Null if there is none. */
  snapshot: number | null;
  /** How many rows it has given. */
  rows: number;
  /** How many data files were chosen for reading. */
  files: number;
  /** How many rows those files store. */
  stored_rows: number;
  /** How many of those were read. The others lie in skipped pages, are masked, or have not been reached. */
  rows_read: number;
  /** What `where` ruled out. */
  skipped: Skipped;
}

/** What a condition rules out before any data file is opened. */
export interface Skipped {
  /** How many manifests are not read. Their files are not among the other counts. */
  manifests: number;
  /** How many data files are not read. */
  files: number;
  /** How many rows those files store. */
  rows: number;
  /** Their size. */
  bytes: number;
}

/** One data file. */
export interface FileInfo {
  /** Its path within the table, or its URL if it is stored elsewhere. */
  path: string;
  /** The value of each partition column, as text. */
  partition: Record<string, string | null>;
  /** The bucket that holds it. */
  bucket: number;
  /** Its level in that bucket. New files are on level 0. */
  level: number;
  /** How many rows it stores. */
  rows: number;
  /** Its size. */
  bytes: number;
  /** How many of its rows are deletes, or null if its writer did not say. */
  deleted_rows: number | null;
  /** The lowest sequence number of its rows. */
  min_sequence: number | string;
  /** The highest sequence number of its rows. */
  max_sequence: number | string;
  /** The version of the table's definition with which it was written. */
  schema_id: number;
}

/** What a check of a snapshot found. */
export interface Verification {
  /** In a backup, how many files were checked against their checksums. */
  checksums: number;
  /** Whether it found no problem. */
  ok: boolean;
  /** The snapshot, or null if the table has none. */
  snapshot: number | null;
  /** How many manifests were checked. */
  manifests: number;
  /** How many data files were checked. */
  files: number;
  /** How many rows those files store. */
  rows: number;
  /** What is wrong. */
  problems: Problem[];
}

/** Something that is wrong with a table. */
export interface Problem {
  /** The file in which it was found. */
  path: string;
  /** The problem in words. */
  message: string;
}

/** What a compaction did. */
export interface CompactReport {
  /** The last snapshot that it made, or null if it made none. */
  snapshot: number | null;
  /** How many buckets it compacted. */
  buckets: number;
  /** How many data files it added. */
  files: number;
  /** The size of those files. */
  bytes: number;
  /** How many data files they replace. */
  files_removed: number;
  /** How many buckets are left for later. */
  pending: number;
}

/** What a change of the count of buckets did. */
export interface RescaleReport {
  /** Its snapshot, or null if no row had to move. */
  snapshot: number | null;
  /** The new count of buckets. */
  buckets: number;
  /** How many rows it rewrote. */
  rows: number;
  /** How many data files it added. */
  files: number;
  /** The size of those files. */
  bytes: number;
  /** How many data files they replace. */
  files_removed: number;
}

/** What a repair mended, or would mend. */
export interface RepairReport {
  /** Its snapshot, or null if it made none. */
  snapshot: number | null;
  /** How many keys had two rows that no deletion vector masked. */
  keys_live_twice: number;
  /** How many keys were in more than one bucket. */
  keys_in_two_buckets: number;
  /** For how many of those nothing showed the newest row, so that the higher sequence number decided. */
  keys_guessed: number;
  /** Up to 100 of the guessed keys, each as the text of a JSON object. */
  guesses: string[];
  /** How many hashes a bucket's hash index gains. */
  hashes_added: number;
  /** How many hashes a bucket's hash index loses, since they belong in another's. */
  hashes_removed: number;
  /** How many buckets have their rows written again. */
  buckets: number;
  /** How many buckets get a new hash index. */
  indexes: number;
  /** How many data files it added. */
  files: number;
  /** The size of those files. */
  bytes: number;
  /** How many data files they replace. */
  files_removed: number;
  /** Whether the table was left as it was. */
  dry_run: boolean;
}

/** What cleaning removed, or would remove. */
export interface CleanReport {
  /** How many transactions had expired. */
  transactions: number;
  /** How many files nothing refers to. */
  files: number;
  /** The size of those files. */
  bytes: number;
  /** The paths of those files. */
  paths: string[];
  /** Whether they were left in place. */
  dry_run: boolean;
  /** The barrier, which is the snapshot that voids the transactions, or null if none was needed. */
  snapshot: number | null;
}

/** What deleting a table removed, or would remove. */
export interface PurgeReport {
  /** How many files the table had. */
  files: number;
  /** The size of those files. */
  bytes: number;
  /** Whether they were left in place. */
  dry_run: boolean;
}

/** The upkeep that a table is due for. */
export interface Needs {
  /** How urgent it is, for a comparison with other tables. It is 0 if there is nothing to do. */
  urgency: number;
  /** How many data files a compaction would replace. */
  files: number;
  /** The size of those files. */
  bytes: number;
  /** How many snapshots are past their retention. */
  snapshots: number;
  /** Whether it is time to look for files that nothing refers to. */
  cleaning: boolean;
}

/** What a round of upkeep did, or would do. A step is null if it found nothing to do. */
export interface MaintainReport {
  /** What was due at the start. */
  needs: Needs;
  /** The compaction, which a dry run leaves out. */
  compaction: CompactReport | { error: string } | null;
  /** How many bytes of data files it read. */
  bytes_read: number;
  /** The tags that the table's schedule asked for, which a dry run leaves out. */
  tagging: TaggingReport | { error: string } | null;
  /** The expiry of partitions, consumers, tags and snapshots. */
  expiry: ExpireReport | { error: string } | null;
  /** The removal of files that nothing refers to. */
  cleaning: CleanReport | { error: string } | null;
  /** Whether another call is at work on the table, so that this one did nothing. */
  busy: boolean;
}

/** What a table's schedule did to its tags. */
export interface TaggingReport {
  /** The new tags. */
  created: string[];
  /** The tags that went, under `tag.num-retained-max`. */
  deleted: string[];
}

/** Why a table is big, slow or stale. */
export interface Health {
  /** Whether no finding is a warning. */
  healthy: boolean;
  /** The newest snapshot, or null if there is none. */
  snapshot: number | null;
  /** When it was made, in milliseconds since 1970. */
  time_millis: number | null;
  /** All of the table's objects, each in the first share that needs it. */
  storage: Share[];
  /** What each tag, branch, consumer and prepared write holds beyond the live data and its history. */
  holders: Holder[];
  /** The live data files by their size, from the smallest. */
  sizes: SizeClass[];
  /** How many buckets have files, over all partitions. */
  buckets: number;
  /** The most sorted runs that a reader must merge in one bucket. It is 0 for a table without a key. */
  most_sorted_runs: number;
  /** The partition whose buckets differ the most in size, or null if none has several. */
  skew: Skew | null;
  /** How many stored rows batch readers do not see yet. */
  hidden_rows: number;
  /** The consumers, the slowest first. */
  consumers: ConsumerInfo[];
  /** The streaming jobs of other engines that may still be running. */
  writers: OtherWriter[];
  /** What is worth knowing, with the warnings first. */
  findings: Finding[];
}

/** A part of a table's stored bytes. */
export interface Share {
  /**
   * One of `live`, `history`, `consumers`, `tags`, `branches`, `expirable`, `prepared`, `unfinished`, `orphans`,
   * `records` and `foreign`.
   */
  name: string;
  /** How many objects it has. */
  files: number;
  /** Their size. */
  bytes: number;
}

/** Something that keeps files from being removed. */
export interface Holder {
  /** One of `consumer`, `tag`, `branch` and `prepared`. */
  kind: string;
  /** Its name, or a prepared transaction's id. */
  name: string;
  /** The size of the files that it holds. */
  bytes: number;
  /** The size of those that nothing else holds. */
  own_bytes: number;
  /** When it ends by itself, or null if it never does. */
  expires_millis: number | null;
}

/** The data files of about one size. */
export interface SizeClass {
  /** They are smaller than this. It is null for the last class. */
  below: number | null;
  /** How many there are. */
  files: number;
  /** Their size. */
  bytes: number;
}

/** How unevenly a partition's rows lie in its buckets. */
export interface Skew {
  /** The partition. */
  partition: Record<string, string | null>;
  /** How many buckets it has. */
  buckets: number;
  /** The size of the largest. */
  largest_bytes: number;
  /** The mean size of the others. */
  mean_bytes: number;
}

/** A streaming job of another engine. */
export interface OtherWriter {
  /** Its commit user. */
  user: string;
  /** Its last snapshot. */
  snapshot: number;
  /** When that was made, in milliseconds since 1970. */
  time_millis: number;
  /** Whether it has been seen to compact. */
  compacts: boolean;
}

/** One thing that makes a table big, slow or stale. */
export interface Finding {
  /** A fixed word for programs, such as `small-files`. */
  kind: string;
  /** Whether it calls for action. Otherwise it may well be meant. */
  warning: boolean;
  /** What was found. */
  message: string;
  /** The words of the `lakelet` command that mends it, which come before the table. */
  command: string[];
  /** Those that come after the table. */
  arguments: string[];
}

/** A table's consumers. */
export interface Consumers {
  /** The slowest comes first. */
  consumers: ConsumerInfo[];
}

/** A streaming reader that keeps its place in the table. */
export interface ConsumerInfo {
  /** Its id. */
  name: string;
  /** The next snapshot that it will read, or null if its file is damaged. */
  next_snapshot: number | null;
  /** How many snapshots it has yet to read. */
  lag_snapshots: number;
  /** The age of the oldest of those, in milliseconds. It is null if that snapshot is gone. */
  lag_millis: number | null;
  /** When it last stored its place, in milliseconds since 1970. */
  time_millis: number;
}

/** What an expiry removed. */
export interface ExpireReport {
  /** How many snapshots went. */
  snapshots: number;
  /** The earliest snapshot that is left. */
  earliest: number | null;
  /** How many files were removed. */
  files: number;
  /** The size of those files. */
  bytes: number;
  /** The tags that expired. */
  tags: string[];
  /** The consumers that expired. */
  consumers: string[];
  /** The consumer that kept further snapshots from expiring, if one did. */
  held_by: string | null;
  /** The snapshot that dropped the partitions, or null if none expired. */
  snapshot: number | null;
  /** The partitions that expired. */
  partitions: Record<string, string | null>[];
  /** After a dry run, the paths of the files. */
  paths?: string[];
}

/** What a rollback or a fast-forward did. */
export interface RollbackReport {
  /** The new snapshot, or null if nothing differed. */
  snapshot: number | null;
  /** The earlier snapshot, or the branch's, whose rows the table now has. */
  restored: number;
  /** How many rows were copied back. */
  rows: number;
  /** How many data files were copied back. */
  files: number;
  /** The size of those files. */
  bytes: number;
  /** How many data files it took out of the table. */
  files_removed: number;
  /** It is false while batch readers skip some of the rows, which lasts until a compaction. */
  visible: boolean;
}

/** A table's tags. */
export interface Tags {
  /** The tags, by snapshot and then by name. */
  tags: TagInfo[];
}

/** One tag. */
export interface TagInfo {
  /** The tag's name. */
  name: string;
  /** The snapshot that it names. */
  snapshot: number;
  /** The version of the table's definition in that snapshot. */
  schema_id: number;
  /** When that snapshot was made, in milliseconds since 1970. */
  time_millis: number;
  /** How many rows it stores, old versions included. */
  total_rows: number;
  /** When the tag expires, or null if it never does. */
  expires_millis: number | null;
}

/** A deleted tag or branch, with the files that only it needed. */
export interface DeleteReport {
  /** The name that it had. */
  name: string;
  /** How many files were removed. */
  files: number;
  /** The size of those files. */
  bytes: number;
  /** Why the files are left for `clean`, if they are. */
  error?: string;
}

/** A deleted tag. */
export interface DeleteTagReport extends DeleteReport {
  /** The snapshot that it named, or null if its file was damaged. */
  snapshot: number | null;
}

/** A branch that was just made. */
export interface NewBranch {
  /** The branch's name. */
  name: string;
  /** The snapshot at which it begins, or null if it is empty. */
  snapshot: number | null;
  /** The version of the table's definition with which it begins. */
  schema_id: number;
}

/** A table's branches. */
export interface Branches {
  /** The branches, without `main`. */
  branches: BranchInfo[];
}

/** One branch. */
export interface BranchInfo {
  /** The branch's name. */
  name: string;
  /** It is false while the branch is being made or deleted, or after a crash in either. */
  whole: boolean;
  /** Its newest snapshot, or null if it has none. */
  snapshot: number | null;
  /** When that snapshot was made, in milliseconds since 1970. */
  time_millis: number | null;
}

/** What was erased, or would be. */
export interface EraseReport {
  /** The last snapshot that it made, or null if it made none. */
  snapshot: number | null;
  /** How many of the table's present rows go. */
  rows: number;
  /** How many of those match only in an earlier version. */
  rows_changed: number;
  /** How many of the table's present data files are replaced. */
  files_rewritten: number;
  /** How many stored files held the rows or something of them, or may have. */
  files: number;
  /** The size of those files. */
  bytes: number;
  /** How many of the table's snapshots are given up. */
  snapshots: number;
  /** The consumers that were moved past snapshots which had no changes for them. */
  consumers: string[];
  /** In a dry run, what would stop the call. */
  obstacles: EraseObstacle[];
  /** Whether the table was left as it was. */
  dry_run: boolean;
}

/** Something that keeps rows from being erased. */
export interface EraseObstacle {
  /** One of `branch`, `tag`, `consumer`, `transaction`, `file`, `index` and `job`. */
  kind: string;
  /** Its name, id or path. */
  name: string;
  /** Why it stands in the way, and how to remove it. */
  message: string;
}

/** What a restore point holds, and how much of it one call copied. */
export interface Copied {
  /** When the restore point's snapshot was made in the source, in milliseconds since 1970. */
  time_millis: number;
  /** How many rows it stores, old versions included. */
  rows: number;
  /** How many data and index files it has. */
  files: number;
  /** The size of those files. */
  bytes: number;
  /** How many of them this call copied. */
  files_copied: number;
  /** The size of the copies. */
  bytes_copied: number;
}

/** What a backup did. */
export interface BackupReport extends Copied {
  /** The restore point, as a snapshot of the backup. */
  snapshot: number;
  /** The restore point, as a tag of the backup. */
  tag: string;
  /** The snapshot that was copied, or null if the table had none. */
  source_snapshot: number | null;
  /** Whether the restore point was there already. */
  duplicate: boolean;
  /** Why the source's snapshot was not kept from expiry meanwhile, if it was not. */
  pin_error: string | null;
}

/** What a restore did. */
export interface RestoreReport extends Copied {
  /** The new table's first snapshot. */
  snapshot: number;
  /** The restore point from which it was made. */
  point: number;
}
