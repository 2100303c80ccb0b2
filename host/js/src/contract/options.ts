// `make contract` writes this file from guest/contract/src/calls. Do not edit it.

import type { Duration, Parameters, Partitions, Size } from "../options.js";
import type { Store } from "../stores/store.js";

/** What a table is, besides its columns. */
export interface DefinitionOptions {
  /** The columns that identify a row. With them, a write replaces the stored row that has the same key. */
  primaryKey?: readonly string[];
  /** The columns that divide the table into partitions. */
  partitionBy?: readonly string[];
  /** Paimon's table options, such as `bucket`. */
  options?: Record<string, string | number | boolean>;
  /** What the table is for. */
  comment?: string;
}

/** The settings of a new table. */
export interface CreateOptions extends DefinitionOptions {
  /**
   * Rules such as `day = CAST(ts AS DATE)`, which the table stores and every write applies. A new column gets the
   * type of its expression.
   */
  compute?: string | readonly string[];
  /** The `compute` of the write that follows. Its new columns count as given, with the types of their expressions. */
  writeCompute?: string | readonly string[];
  /** Stores the table only with its first commit or prepared write, so that bad rows leave nothing behind. */
  deferred?: boolean;
  /** Opens the table if it exists. It must then agree with the definition, as for `table.check-definition`. */
  ifNotExists?: boolean;
  /**
   * How the columns must match those of a table that exists. With `types` they need the same order, names and
   * types. With `exact`, the default, they also need the same `NOT NULL` and defaults. With `any` they may differ.
   */
  matchColumns?: "exact" | "types" | "any";
  /** The branch that `if-not-exists` opens, which must exist. The default is `main`. */
  branch?: string;
  /** The table's URL for other engines, which Iceberg metadata needs. The host gives it. */
  location?: string;
  /**
   * Says that the store publishes under a lock which Java's writers take too, so that on an object store no commit
   * need wait out their renames. The host gives it.
   */
  locked?: boolean;
  /** Says that the store reaches Iceberg's catalogs through its folder `_iceberg`. The host gives it. */
  icebergCatalogs?: boolean;
}

/** What a table that exists is expected to be. */
export interface CheckDefinitionOptions extends DefinitionOptions {
  /** The `compute` of the write that follows. Its new columns count as given, with the types of their expressions. */
  writeCompute?: string | readonly string[];
  /**
   * How the columns must match those of a table that exists. With `types` they need the same order, names and
   * types. With `exact`, the default, they also need the same `NOT NULL` and defaults. With `any` they may differ.
   */
  matchColumns?: "exact" | "types" | "any";
}

/** The settings with which a table is opened. */
export interface OpenOptions {
  /** The branch on which every call works. A message commits only on its own branch. The default is `main`. */
  branch?: string;
  /** The table's URL for other engines, which Iceberg metadata needs. The host gives it. */
  location?: string;
  /**
   * Says that the store publishes under a lock which Java's writers take too, so that on an object store no commit
   * need wait out their renames. The host gives it.
   */
  locked?: boolean;
  /** Says that the store reaches Iceberg's catalogs through its folder `_iceberg`. The host gives it. */
  icebergCatalogs?: boolean;
  /**
   * For so long, one look at the table serves `describe`, `arrow-schema` and the start of a write. A commit never
   * rests on it. The default is 0.
   */
  maxAge?: Duration;
  /**
   * For a handle that serves one write: that look believes the `LATEST` hint, and is the commit's look at the
   * schema too.
   */
  trustHint?: boolean;
}

/** What may stand among the changes to a table's definition. */
export interface AlterOptions {
  /** Goes ahead although a streaming job of another engine could spoil the change, or fail because of it. */
  besideLiveWriter?: boolean;
}

/** The settings for merging columns into a table. */
export interface MergeSchemaOptions {
  /** The `compute` of the write that follows. Its new columns count as given, with the types of their expressions. */
  writeCompute?: string | readonly string[];
  /**
   * Stores the change only when a writer of this handle next commits or prepares, so that bad rows leave nothing
   * behind. Such calls add up. If another process changes the schema during the transaction, that is a conflict,
   * and the next transaction has both changes.
   */
  deferred?: boolean;
  /** Goes ahead although a streaming job of another engine could spoil the change, or fail because of it. */
  besideLiveWriter?: boolean;
}

/** How rows are written, by a writer or by an ingester. */
export interface RowOptions extends EventOptions {
  /** The memory for rows, over all threads. The default is 512 MiB, and 32 MiB in workerd. */
  memory?: Size;
  /** With `delete`, every row removes the stored row that has its key. */
  rowKind?: "insert" | "delete";
  /** An input column that marks each row as `+I`, `-U`, `+U` or `-D`. */
  rowKindColumn?: string;
  /**
   * The columns that order each transaction's rows within a partition of an append table. Without a scratch store,
   * the rows must fit in `memory`.
   */
  sortBy?: readonly string[];
  /**
   * With `null`, input that lacks a column or a ROW member erases the values that a key table has there. Without
   * it, preparing or committing such input fails. An overwrite needs it only to prepare.
   */
  missingColumns?: "null";
  /**
   * Rules such as `day = CAST(ts AS DATE)`, which compute columns from others. They may read input columns that the
   * table does not keep. A value that the input gives must equal the computed one.
   */
  compute?: string | readonly string[];
}

/**
 * What a merge does to each row. In its expressions, `source.c` is a column of the input and `target.c` one of
 * the stored row.
 */
export interface MergeClauses {
  /** Removes the stored rows that match and for which this condition is true. */
  deleteIf?: string;
  /** Of the other stored rows that match, updates only those for which this condition is true. */
  updateIf?: string;
  /** Of the input's rows that match none, inserts only those for which this condition is true. */
  insertIf?: string;
  /** What an update does in place of taking the input's columns, such as `n = target.n + source.n`. */
  set?: string | readonly string[];
  /** Removes the stored rows that the input lacks, or with `where` those of them for which it is true. */
  deleteMissing?: boolean;
  /** Lets a null match a null in the columns of `on`. */
  matchNulls?: boolean;
}

/**
 * The settings of a writer. With `where` and no merge, each transaction replaces the stored rows for which the
 * condition is true: it takes only rows for which it is true too, and is committed with `overwrite=true`.
 */
export interface WriterOptions extends RowOptions, MergeClauses, Filter {
  /**
   * Makes each transaction a merge on these columns: it updates the rows that match, or with `row-kind=delete`
   * removes them, and inserts the rest. Columns that the rows lack keep their values. A merge is committed in one
   * phase, and not as an overwrite.
   */
  on?: readonly string[];
  /** Makes each transaction a merge on the primary key. If a table has one, `on` can name only that. */
  merge?: boolean;
  /**
   * How long a transaction outlives the last sign of life from its writer. The default is `1h`. Give it if you will
   * call `prepare`.
   */
  ttl?: Duration;
  /** How long a transaction lives once it is prepared. The default is `ttl`. */
  preparedTtl?: Duration;
  /** The place, from 0, that this writer's messages will have in a commit. It saves work when writers share keys. */
  worker?: number;
  /**
   * A text column of Arrow input that lists, as in `["body"]`, the columns whose stored values a row keeps. A `+U`
   * row just after a `-U` or `-D` row in its batch takes them from that row's key.
   */
  unchangedColumn?: string;
  /**
   * In an append table, makes each row remove one row that equals it in every column: one that the same commit
   * adds, or else a stored one. If there is none, a commit with `read-snapshot` is a conflict.
   */
  retract?: boolean;
  /**
   * Lets `adopt` have a file copied although it lacks the partition columns. Java fills those in, while some other
   * readers give nulls.
   */
  adoptAsIs?: boolean;
  /**
   * With this before its name, the input has each column of `sequence.field` of the stored row that a row is to
   * replace. A row that would lose to that one is an error.
   */
  previousPrefix?: string;
}

/** How long a commit tries, and what follows it. */
export interface PublishOptions {
  /** When to stop retrying. The default is the table's `commit.timeout`, or `10min`. */
  timeout?: Duration;
  /** With `false`, expiry and scheduled tags are left for later, as under the table option `write-only`. */
  expire?: boolean;
  /** With `false`, compaction is left for later, as under the table option `write-only`. */
  compact?: boolean;
  /** The most bytes of data files that the compaction after a commit reads. */
  compactMaxBytes?: Size;
  /**
   * The memory for that compaction, and for placing the keys of messages. After a writer's commit, the default is
   * the writer's `memory`. Otherwise it is 512 MiB, and 32 MiB in workerd.
   */
  compactMemory?: Size;
  /** Goes ahead although a streaming job of another engine could spoil the change, or fail because of it. */
  besideLiveWriter?: boolean;
}

/** The settings of a committer. */
export interface CommitterOptions extends PublishOptions {
  /** Names a series of commits with rising identifiers. */
  user?: string;
}

/** What makes a commit safe to repeat. */
export interface CommitIdentity {
  /**
   * The commit's number among those of the committer's `user`. It is needed with a user and refused without. A
   * repeated one has no second effect, and an unknown one below the highest is a conflict.
   */
  identifier?: number | bigint;
  /**
   * Idempotency keys of up to 256 bytes, which are remembered for a day and have no order. If all are known the
   * commit is a duplicate, and if only some are, it is a conflict.
   */
  key?: string | readonly string[];
}

/** The settings of one commit. */
export interface CommitOptions extends CommitIdentity, PositionOptions {
  /**
   * With `table` the commit replaces all rows, and with `dynamic` the partitions that get rows. With `true` it
   * replaces those of `partition`, or else follows the table option `dynamic-partition-overwrite`. It is refused
   * unless a writer got a row, or an Arrow stream with a column.
   */
  overwrite?: boolean | "table" | "dynamic";
  /** The partitions that an overwrite replaces. */
  partition?: Partitions;
  /**
   * The snapshot from which the rows were made, or 0 if there was none. If its readers may have missed a change to
   * their keys, the commit is a conflict.
   */
  readSnapshot?: number | bigint;
}

/** The settings for removing rows. */
export interface TruncateOptions extends CommitIdentity {
  /** The partitions to empty. The default is all of them. */
  partition?: Partitions;
}

/** The settings for changing the rows that a condition chooses. */
export interface EditOptions extends Filter, CommitterOptions, CommitIdentity {
  /** The memory for rows, over all threads. The default is 512 MiB. */
  memory?: Size;
  /** An empty store for temporary data. Without one, that data waits in memory. */
  scratch?: Store;
}

/** The settings of an update. */
export interface UpdateOptions extends EditOptions {
  /** The new values, such as `total = total * 2`. Each is computed from the row as it was before the update. */
  set?: string | readonly string[];
  /** An empty store for temporary data. Without one, that data waits in memory. */
  scratch?: Store;
}

/** The settings of an ingester. */
export interface IngesterOptions extends RowOptions, PublishOptions {
  /** The most files in a round. */
  maxFiles?: number;
  /** The most bytes of files in a round, which still takes at least one file. */
  maxBytes?: Size;
  /** The stage's own path. Its `key=value` folders give columns, as those in a file's name do. */
  folder?: string;
}

/** How JSON lines are read as change events. */
export interface EventOptions {
  /** Makes each JSON line a change event of this format, which inserts, updates or deletes rows. */
  format?: "debezium-json" | "canal-json" | "maxwell-json";
  /**
   * Takes only the events of this table, such as `orders` or `shop.orders`. Without it, a writer refuses events of
   * more than one table.
   */
  sourceTable?: string;
  /** How Debezium's events without a schema spell a decimal that could be either, such as `"1234"`. */
  decimals?: "base64" | "digits";
}

/** The settings of a survey. */
export interface SurveyOptions extends EventOptions {
  /** The columns that are known so far, in SQL. They grow only as far as the events need. */
  knownColumns?: string;
}

/** How far the table has got in a source. A position is any text, such as an offset. */
export interface PositionOptions {
  /** The new positions. A commit stores them with its rows, and makes a snapshot even if it has none. */
  position?: Record<string, string>;
  /**
   * The committed position that each of those follows, if there is one. A commit that finds another is a conflict,
   * so only one of two rivals gets on.
   */
  previousPosition?: Record<string, string>;
}

/** Chooses a snapshot in one of three ways. The default is the newest. */
export interface Point {
  /** Chooses the snapshot with this id. */
  snapshot?: number | bigint;
  /** Chooses the snapshot that has this tag. */
  tag?: string;
  /** Chooses the newest snapshot that is no later than this time. */
  asOf?: Date | number | string;
}

/** Chooses rows by a condition. */
export interface Filter {
  /** A condition in SQL, such as `day >= $first AND total > 100`. Only the rows for which it is true are meant. */
  where?: string;
  /** The values of the placeholders, such as `$first` or `$1`, in the call's expressions. */
  parameters?: Parameters;
}

/** What a reader gives. */
export interface Selection extends Filter {
  /** The columns to read, in this order. The default is all of them. */
  columns?: readonly string[];
  /** The partitions to read. The default is all of them. */
  partition?: Partitions;
  /** The most rows to read. */
  limit?: number;
  /** The default is `arrow`. `text` is Arrow with every value spelled as a string. */
  format?: "arrow" | "text" | "json-lines";
  /** The time zone, such as `Asia/Shanghai`, of the JVMs that wrote instants into ORC files without naming it. */
  orcTimeZone?: string;
}

/** The settings for reading a snapshot. */
export interface ScanOptions extends Point, Selection {}

/** The settings for reading changes. */
export interface ChangesOptions extends Selection {
  /** The first snapshot to read. The default is the earliest. */
  from?: number | bigint;
  /** The last snapshot to read. The default is the newest. */
  to?: number | bigint;
}

/** The settings for listing snapshots. */
export interface LogOptions {
  /** The most snapshots to list. */
  limit?: number;
}

/** The settings for listing data files. */
export interface FilesOptions extends Point, Filter {
  /** The partitions to list. The default is all of them. */
  partition?: Partitions;
  /** The most files to list. */
  limit?: number;
}

/** The settings of a compaction. */
export interface CompactOptions {
  /** Leaves each bucket as one sorted run. */
  full?: boolean;
  /** Does as `full`, and writes every file again, needed or not. */
  rewrite?: boolean;
  /** Rewrites all of an append table's files in the order of these columns. */
  sortBy?: readonly string[];
  /** How the columns of `sort-by` order the rows. The default is `order`. */
  sortStrategy?: "order" | "zorder" | "hilbert";
  /**
   * The most bytes of data files to read. Of a bucket that does not fit, a step that does is taken, and the rest is
   * left for later.
   */
  maxBytes?: Size;
  /** Takes one step even if its few files exceed `max-bytes`, so that repeated calls finish any bucket. */
  atLeastAStep?: boolean;
  /** The partitions to compact. The default is all of them. */
  partition?: Partitions;
  /** The memory for rows, over all threads. The default is 512 MiB, and 32 MiB in workerd. */
  memory?: Size;
  /** When to stop retrying. The default is the table's `commit.timeout`, or `10min`. */
  timeout?: Duration;
  /** Goes ahead although a streaming job of another engine could spoil the change, or fail because of it. */
  besideLiveWriter?: boolean;
  /** An empty store for temporary data. Without one, that data waits in memory. */
  scratch?: Store;
}

/** The settings for changing the count of buckets. */
export interface RescaleOptions {
  /** The new count of buckets in each partition. It must be given. */
  buckets: number;
  /** The partitions to rescale, which can be chosen only if the table's buckets are postponed. */
  partition?: Partitions;
  /** The memory for rows, over all threads. The default is 512 MiB, and 32 MiB in workerd. */
  memory?: Size;
  /** When to stop retrying. The default is the table's `commit.timeout`, or `10min`. */
  timeout?: Duration;
  /** Goes ahead although a streaming job of another engine could spoil the change, or fail because of it. */
  besideLiveWriter?: boolean;
  /** An empty store for temporary data. Without one, that data waits in memory. */
  scratch?: Store;
}

/** The settings for mending keys that are there twice, and a hash index. */
export interface RepairOptions {
  /** Reports what would be mended, and changes nothing. */
  dryRun?: boolean;
  /** The memory for keys and rows, over all threads. The default is 512 MiB. */
  memory?: Size;
  /** When to stop retrying. The default is the table's `commit.timeout`, or `10min`. */
  timeout?: Duration;
  /** Goes ahead although a streaming job of another engine could spoil the change, or fail because of it. */
  besideLiveWriter?: boolean;
  /** An empty store for temporary data. Without one, that data waits in memory. */
  scratch?: Store;
}

/** The settings for removing files that nothing refers to. */
export interface CleanOptions {
  /** How old a file must be if it belongs to no open transaction. The default is `1d`. */
  olderThan?: Duration;
  /** Reports what would go, and removes nothing. */
  dryRun?: boolean;
  /** When to stop retrying. The default is the table's `commit.timeout`, or `10min`. */
  timeout?: Duration;
}

/** The settings for dropping a catalog's database, which the host does itself. */
export interface DropDatabaseOptions {
  /** Drops the database's tables too. Without it, a database that has tables is refused. */
  cascade?: boolean;
}

/** The settings for deleting a table. */
export interface PurgeOptions {
  /** Reports what would go, and removes nothing. */
  dryRun?: boolean;
}

/** The settings of a round of upkeep. */
export interface MaintainOptions {
  /** The most bytes of data files to read, though one step may exceed it. The rest is left for later. */
  maxBytes?: Size;
  /** Reports what would be done, and changes nothing. */
  dryRun?: boolean;
  /** The memory for rows, over all threads. The default is 512 MiB, and 32 MiB in workerd. */
  memory?: Size;
  /** When to stop retrying each commit. The default is the table's `commit.timeout`, or `10min`. */
  timeout?: Duration;
  /** An empty store for temporary data. Without one, that data waits in memory. */
  scratch?: Store;
}

/** The settings of an expiry. Without `keep` and `older-than`, the table's options decide which snapshots go. */
export interface ExpireOptions {
  /** The fewest snapshots to leave. Alone, it leaves exactly so many. */
  keep?: number;
  /** Takes the snapshots whose successor is so old. */
  olderThan?: Duration;
  /** The most snapshots to take. */
  limit?: number;
  /** Refuses an `older-than` that is shorter than the table's `snapshot.time-retained`. */
  enforceRetention?: boolean;
  /** Reports what would go, and removes nothing. It leaves out the files that only the expiring tags hold. */
  dryRun?: boolean;
  /** When to stop retrying the commit that drops partitions. */
  timeout?: Duration;
  /** Goes ahead although a streaming job of another engine could spoil the change, or fail because of it. */
  besideLiveWriter?: boolean;
}

/** The settings of a rollback. */
export interface RollbackOptions extends Point {
  /** When to stop retrying. The default is the table's `commit.timeout`, or `10min`. */
  timeout?: Duration;
  /** Goes ahead although a streaming job of another engine could spoil the change, or fail because of it. */
  besideLiveWriter?: boolean;
}

/** The settings of a fast-forward. */
export interface FastForwardOptions {
  /** Goes ahead although that undoes what was written to the main branch since the other began. */
  force?: boolean;
  /** When to stop retrying. The default is the table's `commit.timeout`, or `10min`. */
  timeout?: Duration;
  /** Goes ahead although a streaming job of another engine could spoil the change, or fail because of it. */
  besideLiveWriter?: boolean;
}

/** The settings of a new tag. */
export interface TagOptions extends Point {
  /** How long the tag lasts. The default is the table's `tag.default-time-retained`, or for good. */
  retain?: Duration;
}

/** The settings of a new branch. */
export interface BranchOptions {
  /** The main branch's tag at which it begins. Without one, it is empty. */
  tag?: string;
}

/** The settings for erasing rows. `where` must be given. */
export interface EraseOptions extends Filter {
  /** Reports what would go and what stands in the way, and changes nothing. */
  dryRun?: boolean;
  /**
   * Leaves what only may be of the rows: superseded records that no key or row id links to them, and the bounds and
   * hashes of expired data.
   */
  matchingOnly?: boolean;
  /** How old an uncommitted file that may hold the rows must be before it is removed. The default is `1d`. */
  olderThan?: Duration;
  /** How long to wait, at each step, for running writers and consumers to move on. The default is `30s`. */
  wait?: Duration;
  /** The memory for keys and rows. The default is 512 MiB. */
  memory?: Size;
  /** When to stop retrying. The default is the table's `commit.timeout`, or `10min`. */
  timeout?: Duration;
  /** Goes ahead although a streaming job of another engine could spoil the change, or fail because of it. */
  besideLiveWriter?: boolean;
  /** An empty store for temporary data. Without one, that data waits in memory. */
  scratch?: Store;
}

/** The settings of a backup. */
export interface BackupOptions extends Point {
  /** Stores only the live rows. The destination must be empty. */
  rewrite?: boolean;
  /** The memory for files on their way. The default is 512 MiB, and 32 MiB in workerd. */
  memory?: Size;
}

/** The settings of a restore. */
export interface RestoreOptions extends Point {
  /** The memory for files on their way. The default is 512 MiB, and 32 MiB in workerd. */
  memory?: Size;
}

/** A column is named by its path, such as `address.zip`, `items.element.price` or `prices.value`. */
export type SchemaChange =
  /** Adds columns, such as `note STRING DEFAULT 'x' COMMENT 'y', address.zip INT AFTER city`. */
  | { addColumn: string }
  /** Drops a column. */
  | { dropColumn: string }
  /** Renames a column. */
  | { renameColumn: string; to: string }
  /** Moves a column to `first`, `last`, `before NAME` or `after NAME`. */
  | { moveColumn: string; to: string }
  /** Gives a column a wider type. */
  | { setType: string; to: string }
  /** Allows nulls in a column. */
  | { dropNotNull: string }
  /** Sets a column's default to a SQL literal, such as `0`, `true` or `'text'`. */
  | { setDefault: string; to: string | number | bigint | boolean }
  /** Removes a column's default. */
  | { dropDefault: string }
  /** Stores a rule for later rows, such as `day = CAST(ts AS DATE)`. A new column gets the type of its expression. */
  | { setCompute: string }
  /** Removes a column's rule. The column stays. */
  | { dropCompute: string }
  /** Sets a column's comment. An empty text removes it. */
  | { setComment: string; to: string }
  /** Sets the table's comment. An empty text removes it. */
  | { setTableComment: string }
  /** Sets a table option. */
  | { set: string; to: string | number | bigint | boolean }
  /** Removes a table option. */
  | { unset: string }
  | Required<AlterOptions>;
