# `make contract` writes this file from guest/contract/src/calls. Do not edit it.
"""The keyword arguments that each call takes, and the members of its report."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Literal, NotRequired, TypeAlias, TypedDict

Names: TypeAlias = str | Sequence[str]
Size: TypeAlias = str | int
Duration: TypeAlias = str | timedelta
Partitions: TypeAlias = Mapping[str, object]
"""For each column a value, or a list of any of several."""
Parameters: TypeAlias = Mapping[str, object] | Sequence[object]
"""Values by the names of their placeholders, or in the order of `$1`, `$2` and so on."""


class FailedStep(TypedDict):
    """A step after a commit that failed. The rows have landed all the same."""

    error: str


class DefinitionSettings(TypedDict, total=False):
    """What a table is, besides its columns."""

    primary_key: Names | None
    """The columns that identify a row. With them, a write replaces the stored row that has the
    same key."""
    partition_by: Names | None
    """The columns that divide the table into partitions."""
    options: Mapping[str, object] | None
    """Paimon's table options, such as `bucket`."""
    comment: str | None
    """What the table is for."""


class CreateSettings(DefinitionSettings, total=False):
    """The settings of a new table."""

    compute: str | Sequence[str] | None
    """Rules such as `day = CAST(ts AS DATE)`, which the table stores and every write applies. A
    new column gets the type of its expression."""
    write_compute: str | Sequence[str] | None
    """The `compute` of the write that follows. Its new columns count as given, with the types of
    their expressions."""
    deferred: bool | None
    """Stores the table only with its first commit or prepared write, so that bad rows leave
    nothing behind."""
    if_not_exists: bool | None
    """Opens the table if it exists. It must then agree with the definition, as for
    `table.check-definition`."""
    match_columns: Literal["exact", "types", "any"] | None
    """How the columns must match those of a table that exists. With `types` they need the same
    order, names and types. With `exact`, the default, they also need the same `NOT NULL` and
    defaults. With `any` they may differ."""
    branch: str | None
    """The branch that `if-not-exists` opens, which must exist. The default is `main`."""
    location: str | None
    """The table's URL for other engines, which Iceberg metadata needs. The host gives it."""
    locked: bool | None
    """Says that the store publishes under a lock which Java's writers take too, so that on an
    object store no commit need wait out their renames. The host gives it."""
    iceberg_catalogs: bool | None
    """Says that the store reaches Iceberg's catalogs through its folder `_iceberg`. The host
    gives it."""


class CheckDefinitionSettings(DefinitionSettings, total=False):
    """What a table that exists is expected to be."""

    write_compute: str | Sequence[str] | None
    """The `compute` of the write that follows. Its new columns count as given, with the types of
    their expressions."""
    match_columns: Literal["exact", "types", "any"] | None
    """How the columns must match those of a table that exists. With `types` they need the same
    order, names and types. With `exact`, the default, they also need the same `NOT NULL` and
    defaults. With `any` they may differ."""


class OpenSettings(TypedDict, total=False):
    """The settings with which a table is opened."""

    branch: str | None
    """The branch on which every call works. A message commits only on its own branch. The
    default is `main`."""
    location: str | None
    """The table's URL for other engines, which Iceberg metadata needs. The host gives it."""
    locked: bool | None
    """Says that the store publishes under a lock which Java's writers take too, so that on an
    object store no commit need wait out their renames. The host gives it."""
    iceberg_catalogs: bool | None
    """Says that the store reaches Iceberg's catalogs through its folder `_iceberg`. The host
    gives it."""
    max_age: Duration | None
    """For so long, one look at the table serves `describe`, `arrow-schema` and the start of a
    write. A commit never rests on it. The default is 0."""
    trust_hint: bool | None
    """For a handle that serves one write: that look believes the `LATEST` hint, and is the
    commit's look at the schema too."""


class AlterSettings(TypedDict, total=False):
    """What may stand among the changes to a table's definition."""

    beside_live_writer: bool | None
    """Goes ahead although a streaming job of another engine could spoil the change, or fail
    because of it."""


class MergeSchemaSettings(TypedDict, total=False):
    """The settings for merging columns into a table."""

    write_compute: str | Sequence[str] | None
    """The `compute` of the write that follows. Its new columns count as given, with the types of
    their expressions."""
    deferred: bool | None
    """Stores the change only when a writer of this handle next commits or prepares, so that bad
    rows leave nothing behind. Such calls add up. If another process changes the schema during
    the transaction, that is a conflict, and the next transaction has both changes."""
    beside_live_writer: bool | None
    """Goes ahead although a streaming job of another engine could spoil the change, or fail
    because of it."""


class EventSettings(TypedDict, total=False):
    """How JSON lines are read as change events."""

    format: Literal["debezium-json", "canal-json", "maxwell-json"] | None
    """Makes each JSON line a change event of this format, which inserts, updates or deletes
    rows."""
    source_table: str | None
    """Takes only the events of this table, such as `orders` or `shop.orders`. Without it, a
    writer refuses events of more than one table."""
    decimals: Literal["base64", "digits"] | None
    """How Debezium's events without a schema spell a decimal that could be either, such as
    `"1234"`."""


class RowSettings(EventSettings, total=False):
    """How rows are written, by a writer or by an ingester."""

    memory: Size | None
    """The memory for rows, over all threads. The default is 512 MiB, and 32 MiB in workerd."""
    row_kind: Literal["insert", "delete"] | None
    """With `delete`, every row removes the stored row that has its key."""
    row_kind_column: str | None
    """An input column that marks each row as `+I`, `-U`, `+U` or `-D`."""
    sort_by: Names | None
    """The columns that order each transaction's rows within a partition of an append table.
    Without a scratch store, the rows must fit in `memory`."""
    missing_columns: Literal["null"] | None
    """With `null`, input that lacks a column or a ROW member erases the values that a key table
    has there. Without it, preparing or committing such input fails. An overwrite needs it
    only to prepare."""
    compute: str | Sequence[str] | None
    """Rules such as `day = CAST(ts AS DATE)`, which compute columns from others. They may read
    input columns that the table does not keep. A value that the input gives must equal the
    computed one."""


class MergeClauses(TypedDict, total=False):
    """What a merge does to each row. In its expressions, `source.c` is a column of the input and
    `target.c` one of the stored row."""

    delete_if: str | None
    """Removes the stored rows that match and for which this condition is true."""
    update_if: str | None
    """Of the other stored rows that match, updates only those for which this condition is true."""
    insert_if: str | None
    """Of the input's rows that match none, inserts only those for which this condition is true."""
    set: str | Sequence[str] | None
    """What an update does in place of taking the input's columns, such as `n = target.n +
    source.n`."""
    delete_missing: bool | None
    """Removes the stored rows that the input lacks, or with `where` those of them for which it
    is true."""
    match_nulls: bool | None
    """Lets a null match a null in the columns of `on`."""


class Filter(TypedDict, total=False):
    """Chooses rows by a condition."""

    where: str | None
    """A condition in SQL, such as `day >= $first AND total > 100`. Only the rows for which it is
    true are meant."""
    parameters: Parameters | None
    """The values of the placeholders, such as `$first` or `$1`, in the call's expressions."""


class WriterSettings(RowSettings, MergeClauses, Filter, total=False):
    """The settings of a writer. With `where` and no merge, each transaction replaces the stored
    rows for which the condition is true: it takes only rows for which it is true too, and is
    committed with `overwrite=true`."""

    ttl: Duration | None
    """How long a transaction outlives the last sign of life from its writer. The default is
    `1h`. Give it if you will call `prepare`."""
    prepared_ttl: Duration | None
    """How long a transaction lives once it is prepared. The default is `ttl`."""
    worker: int | None
    """The place, from 0, that this writer's messages will have in a commit. It saves work when
    writers share keys."""
    unchanged_column: str | None
    """A text column of Arrow input that lists, as in `["body"]`, the columns whose stored values
    a row keeps. A `+U` row just after a `-U` or `-D` row in its batch takes them from that
    row's key."""
    retract: bool | None
    """In an append table, makes each row remove one row that equals it in every column: one that
    the same commit adds, or else a stored one. If there is none, a commit with
    `read-snapshot` is a conflict."""
    adopt_as_is: bool | None
    """Lets `adopt` have a file copied although it lacks the partition columns. Java fills those
    in, while some other readers give nulls."""
    previous_prefix: str | None
    """With this before its name, the input has each column of `sequence.field` of the stored row
    that a row is to replace. A row that would lose to that one is an error."""


class PublishSettings(TypedDict, total=False):
    """How long a commit tries, and what follows it."""

    timeout: Duration | None
    """When to stop retrying. The default is the table's `commit.timeout`, or `10min`."""
    expire: bool | None
    """With `false`, expiry and scheduled tags are left for later, as under the table option
    `write-only`."""
    compact: bool | None
    """With `false`, compaction is left for later, as under the table option `write-only`."""
    compact_max_bytes: Size | None
    """The most bytes of data files that the compaction after a commit reads."""
    compact_memory: Size | None
    """The memory for that compaction, and for placing the keys of messages. After a writer's
    commit, the default is the writer's `memory`. Otherwise it is 512 MiB, and 32 MiB in
    workerd."""
    beside_live_writer: bool | None
    """Goes ahead although a streaming job of another engine could spoil the change, or fail
    because of it."""


class CommitterSettings(PublishSettings, total=False):
    """The settings of a committer."""

    user: str | None
    """Names a series of commits with rising identifiers."""


class CommitIdentity(TypedDict, total=False):
    """What makes a commit safe to repeat."""

    identifier: int | None
    """The commit's number among those of the committer's `user`. It is needed with a user and
    refused without. A repeated one has no second effect, and an unknown one below the highest
    is a conflict."""
    key: str | Sequence[str] | None
    """Idempotency keys of up to 256 bytes, which are remembered for a day and have no order. If
    all are known the commit is a duplicate, and if only some are, it is a conflict."""


class PositionSettings(TypedDict, total=False):
    """How far the table has got in a source. A position is any text, such as an offset."""

    position: Mapping[str, str] | None
    """The new positions. A commit stores them with its rows, and makes a snapshot even if it has
    none."""
    previous_position: Mapping[str, str] | None
    """The committed position that each of those follows, if there is one. A commit that finds
    another is a conflict, so only one of two rivals gets on."""


class CommitSettings(CommitIdentity, PositionSettings, total=False):
    """The settings of one commit."""

    partition: Partitions | None
    """The partitions that an overwrite replaces."""
    read_snapshot: int | None
    """The snapshot from which the rows were made, or 0 if there was none. If its readers may
    have missed a change to their keys, the commit is a conflict."""


class TruncateSettings(CommitIdentity, total=False):
    """The settings for removing rows."""


class EditSettings(Filter, CommitterSettings, CommitIdentity, total=False):
    """The settings for changing the rows that a condition chooses."""

    memory: Size | None
    """The memory for rows, over all threads. The default is 512 MiB."""


class UpdateSettings(EditSettings, total=False):
    """The settings of an update."""

    set: str | Sequence[str] | None
    """The new values, such as `total = total * 2`. Each is computed from the row as it was
    before the update."""


class IngesterSettings(RowSettings, PublishSettings, total=False):
    """The settings of an ingester."""

    max_files: int | None
    """The most files in a round."""
    max_bytes: Size | None
    """The most bytes of files in a round, which still takes at least one file."""
    folder: str | None
    """The stage's own path. Its `key=value` folders give columns, as those in a file's name do."""


class SurveySettings(EventSettings, total=False):
    """The settings of a survey."""

    known_columns: str | None
    """The columns that are known so far, in SQL. They grow only as far as the events need."""


class Point(TypedDict, total=False):
    """Chooses a snapshot in one of three ways. The default is the newest."""

    snapshot: int | None
    """Chooses the snapshot with this id."""
    tag: str | None
    """Chooses the snapshot that has this tag."""
    as_of: str | datetime | None
    """Chooses the newest snapshot that is no later than this time."""


class Selection(Filter, total=False):
    """What a reader gives."""

    columns: Names | None
    """The columns to read, in this order. The default is all of them."""
    partition: Partitions | None
    """The partitions to read. The default is all of them."""
    limit: int | None
    """The most rows to read."""
    orc_time_zone: str | None
    """The time zone, such as `Asia/Shanghai`, of the JVMs that wrote instants into ORC files
    without naming it."""


class ScanSettings(Point, Selection, total=False):
    """The settings for reading a snapshot."""


class ChangesSettings(Selection, total=False):
    """The settings for reading changes."""


class LogSettings(TypedDict, total=False):
    """The settings for listing snapshots."""


class FilesSettings(Point, Filter, total=False):
    """The settings for listing data files."""

    partition: Partitions | None
    """The partitions to list. The default is all of them."""
    limit: int | None
    """The most files to list."""


class CompactSettings(TypedDict, total=False):
    """The settings of a compaction."""

    full: bool | None
    """Leaves each bucket as one sorted run."""
    rewrite: bool | None
    """Does as `full`, and writes every file again, needed or not."""
    sort_by: Names | None
    """Rewrites all of an append table's files in the order of these columns."""
    sort_strategy: Literal["order", "zorder", "hilbert"] | None
    """How the columns of `sort-by` order the rows. The default is `order`."""
    max_bytes: Size | None
    """The most bytes of data files to read. Of a bucket that does not fit, a step that does is
    taken, and the rest is left for later."""
    at_least_a_step: bool | None
    """Takes one step even if its few files exceed `max-bytes`, so that repeated calls finish any
    bucket."""
    partition: Partitions | None
    """The partitions to compact. The default is all of them."""
    memory: Size | None
    """The memory for rows, over all threads. The default is 512 MiB, and 32 MiB in workerd."""
    timeout: Duration | None
    """When to stop retrying. The default is the table's `commit.timeout`, or `10min`."""
    beside_live_writer: bool | None
    """Goes ahead although a streaming job of another engine could spoil the change, or fail
    because of it."""


class RescaleSettings(TypedDict, total=False):
    """The settings for changing the count of buckets."""

    partition: Partitions | None
    """The partitions to rescale, which can be chosen only if the table's buckets are postponed."""
    memory: Size | None
    """The memory for rows, over all threads. The default is 512 MiB, and 32 MiB in workerd."""
    timeout: Duration | None
    """When to stop retrying. The default is the table's `commit.timeout`, or `10min`."""
    beside_live_writer: bool | None
    """Goes ahead although a streaming job of another engine could spoil the change, or fail
    because of it."""


class RepairSettings(TypedDict, total=False):
    """The settings for mending keys that are there twice, and a hash index."""

    dry_run: bool | None
    """Reports what would be mended, and changes nothing."""
    memory: Size | None
    """The memory for keys and rows, over all threads. The default is 512 MiB."""
    timeout: Duration | None
    """When to stop retrying. The default is the table's `commit.timeout`, or `10min`."""
    beside_live_writer: bool | None
    """Goes ahead although a streaming job of another engine could spoil the change, or fail
    because of it."""


class CleanSettings(TypedDict, total=False):
    """The settings for removing files that nothing refers to."""

    older_than: Duration | None
    """How old a file must be if it belongs to no open transaction. The default is `1d`."""
    dry_run: bool | None
    """Reports what would go, and removes nothing."""
    timeout: Duration | None
    """When to stop retrying. The default is the table's `commit.timeout`, or `10min`."""


class DropDatabaseSettings(TypedDict, total=False):
    """The settings for dropping a catalog's database, which the host does itself."""

    cascade: bool | None
    """Drops the database's tables too. Without it, a database that has tables is refused."""


class PurgeSettings(TypedDict, total=False):
    """The settings for deleting a table."""

    dry_run: bool | None
    """Reports what would go, and removes nothing."""


class MaintainSettings(TypedDict, total=False):
    """The settings of a round of upkeep."""

    max_bytes: Size | None
    """The most bytes of data files to read, though one step may exceed it. The rest is left for
    later."""
    dry_run: bool | None
    """Reports what would be done, and changes nothing."""
    memory: Size | None
    """The memory for rows, over all threads. The default is 512 MiB, and 32 MiB in workerd."""
    timeout: Duration | None
    """When to stop retrying each commit. The default is the table's `commit.timeout`, or
    `10min`."""


class ExpireSettings(TypedDict, total=False):
    """The settings of an expiry. Without `keep` and `older-than`, the table's options decide
    which snapshots go."""

    keep: int | None
    """The fewest snapshots to leave. Alone, it leaves exactly so many."""
    older_than: Duration | None
    """Takes the snapshots whose successor is so old."""
    limit: int | None
    """The most snapshots to take."""
    enforce_retention: bool | None
    """Refuses an `older-than` that is shorter than the table's `snapshot.time-retained`."""
    dry_run: bool | None
    """Reports what would go, and removes nothing. It leaves out the files that only the expiring
    tags hold."""
    timeout: Duration | None
    """When to stop retrying the commit that drops partitions."""
    beside_live_writer: bool | None
    """Goes ahead although a streaming job of another engine could spoil the change, or fail
    because of it."""


class RollbackSettings(Point, total=False):
    """The settings of a rollback."""

    timeout: Duration | None
    """When to stop retrying. The default is the table's `commit.timeout`, or `10min`."""
    beside_live_writer: bool | None
    """Goes ahead although a streaming job of another engine could spoil the change, or fail
    because of it."""


class FastForwardSettings(TypedDict, total=False):
    """The settings of a fast-forward."""

    force: bool | None
    """Goes ahead although that undoes what was written to the main branch since the other began."""
    timeout: Duration | None
    """When to stop retrying. The default is the table's `commit.timeout`, or `10min`."""
    beside_live_writer: bool | None
    """Goes ahead although a streaming job of another engine could spoil the change, or fail
    because of it."""


class TagSettings(Point, total=False):
    """The settings of a new tag."""

    retain: Duration | None
    """How long the tag lasts. The default is the table's `tag.default-time-retained`, or for
    good."""


class BranchSettings(TypedDict, total=False):
    """The settings of a new branch."""

    tag: str | None
    """The main branch's tag at which it begins. Without one, it is empty."""


class EraseSettings(Filter, total=False):
    """The settings for erasing rows. `where` must be given."""

    dry_run: bool | None
    """Reports what would go and what stands in the way, and changes nothing."""
    matching_only: bool | None
    """Leaves what only may be of the rows: superseded records that no key or row id links to
    them, and the bounds and hashes of expired data."""
    older_than: Duration | None
    """How old an uncommitted file that may hold the rows must be before it is removed. The
    default is `1d`."""
    wait: Duration | None
    """How long to wait, at each step, for running writers and consumers to move on. The default
    is `30s`."""
    memory: Size | None
    """The memory for keys and rows. The default is 512 MiB."""
    timeout: Duration | None
    """When to stop retrying. The default is the table's `commit.timeout`, or `10min`."""
    beside_live_writer: bool | None
    """Goes ahead although a streaming job of another engine could spoil the change, or fail
    because of it."""


class BackupSettings(Point, total=False):
    """The settings of a backup."""

    rewrite: bool | None
    """Stores only the live rows. The destination must be empty."""
    memory: Size | None
    """The memory for files on their way. The default is 512 MiB, and 32 MiB in workerd."""


class RestoreSettings(Point, total=False):
    """The settings of a restore."""

    memory: Size | None
    """The memory for files on their way. The default is 512 MiB, and 32 MiB in workerd."""


class Column(TypedDict):
    """A column of a table."""

    name: str
    """The column's name."""
    type: str
    """The SQL type, without the column's own `NOT NULL`."""
    nullable: bool
    """Whether the column can hold null."""
    default: str | None
    """The value that a row gets when it gives none."""
    comment: str | None
    """What the column is for."""


class SnapshotInfo(TypedDict):
    """One snapshot."""

    id: int
    """The snapshot's id."""
    kind: str
    """Paimon's kind of commit, such as `APPEND`, `COMPACT` or `OVERWRITE`."""
    time_millis: int
    """When it was made, in milliseconds since 1970."""
    user: str
    """The commit user. That of a batch is a random name."""
    identifier: int | None
    """The commit's number among that user's, or null for a batch."""
    schema_id: int
    """The version of the table's definition at that time."""
    delta_rows: int
    """By how much the commit changed `total_rows`."""
    total_rows: int
    """How many rows are stored, old versions included."""
    barrier: bool
    """Whether it only voids transactions."""


class ComputedColumn(TypedDict):
    """A column that a stored rule computes."""

    name: str
    """The column's name."""
    reads: list[str]
    """The columns that its rule reads."""


class RowRules(TypedDict):
    """What INSERT, UPDATE and DELETE mean on a table, which follows from its key and its merge
    engine."""

    insert: Literal["append", "replace", "ignore", "patch", "aggregate"]
    """What a written row does to the stored row with its key. `patch` sets only the values that
    are not null, `ignore` keeps the stored row, and `append` is for a table without a key."""
    update_obstacle: str | None
    """Why writing a changed copy of a stored row would not update it, or null if it would."""
    delete_obstacle: str | None
    """Why writing a delete would not remove the row, or null if it would."""
    retract_obstacle: str | None
    """Why a writer could not `retract` rows, or null if it could."""
    key_columns: list[str]
    """The columns that tell rows apart: the primary key, and the partition columns unless keys
    move between partitions."""
    sequence_columns: list[str]
    """The columns that order the rows of one key. Without any, the order of writing does."""
    row_kind_column: str | None
    """The table's own column that holds each row's kind, such as `-D` for a delete."""
    computed_columns: list[ComputedColumn]
    """The columns that stored rules compute, each after those that it reads."""


class Description(TypedDict):
    """A table's definition and its newest snapshot."""

    schema_id: int
    """The version of the definition, which counts from 0."""
    columns: list[Column]
    """The columns, in the table's order."""
    primary_key: list[str]
    """The columns that identify a row. An append table has none."""
    partition_by: list[str]
    """The columns that divide the table into partitions."""
    options: dict[str, str]
    """Paimon's table options, as they are stored."""
    comment: str | None
    """What the table is for."""
    snapshot: SnapshotInfo | None
    """The newest snapshot, or null before the first commit."""
    warnings: list[str]
    """What the table's owner should know, such as a misspelt option."""
    row_rules: NotRequired[RowRules]
    """What SQL's statements mean on the table. It is absent if the table's options of merging
    are faulty."""


class Obstacle(TypedDict):
    """Something that a table needs and this build lacks."""

    option: str | None
    """The table option that asks for it, if one does."""
    message: str
    """The obstacle in words."""
    blocks: Literal["write", "read-and-write"]
    """What it prevents."""


class Support(TypedDict):
    """What this build can do with a table."""

    read: bool
    """Whether it can read the table."""
    write: bool
    """Whether it can write to the table."""
    features: list[str]
    """The parts that this build has, such as `orc` and `merge`."""
    obstacles: list[Obstacle]
    """What keeps it from reading or writing."""


class CompactReport(TypedDict):
    """What a compaction did."""

    snapshot: int | None
    """The last snapshot that it made, or null if it made none."""
    buckets: int
    """How many buckets it compacted."""
    files: int
    """How many data files it added."""
    bytes: int
    """The size of those files."""
    files_removed: int
    """How many data files they replace."""
    pending: int
    """How many buckets are left for later."""


class AlterReport(TypedDict):
    """What became of a change to a table's definition."""

    schema_id: int
    """The version of the definition afterwards."""
    changes: list[str]
    """Each change in words. There is none if the table was so already."""
    warnings: list[str]
    """What the table's owner should know, such as a misspelt option."""
    compaction: NotRequired[CompactReport | FailedStep]
    """After a merge that gave lists their first nested type, the rewriting of the stored files."""
    untyped: NotRequired[list[list[str]]]
    """After a deferred merge, the paths of the columns and members whose type waits for a first
    value."""


class Profile(TypedDict):
    """Where a transaction's time went."""

    retries: int
    """How often the commit was tried again."""
    files_rebased: int
    """How many files were written again to follow another writer's commit."""
    convert_ms: float
    """The milliseconds spent on converting rows."""
    encode_ms: float
    """The milliseconds spent on encoding files."""
    storage_ms: float
    """The milliseconds spent on waiting for storage."""
    commit_ms: float
    """The milliseconds spent on the commit."""


class PrepareReport(TypedDict):
    """A transaction that is durable and not yet visible."""

    transaction: str
    """The transaction's id, which is also in the names of its files."""
    rows: int
    """How many rows the writer took."""
    files: int
    """How many data files it wrote."""
    bytes: int
    """The size of those files."""
    expires_millis: int
    """When the transaction expires, in milliseconds since 1970."""
    profile: Profile
    """Where the time went."""


class Mismatch(TypedDict):
    """How a repeated commit differs from the first."""

    rows_committed: int
    """How many rows the first commit had."""
    rows_offered: int
    """How many rows this one has. They were not written."""
    other_statement: NotRequired[bool]
    """It is present, and true, if this is a statement and the first commit was not the same one.
    It was not run."""


class MergeCounts(TypedDict):
    """What became of the rows of a merge, an update, or a delete or overwrite by a condition."""

    updated: int
    """How many stored rows got new values."""
    inserted: int
    """How many rows were added."""
    deleted: int
    """How many stored rows were removed."""


class IcebergReport(TypedDict):
    """The state of a table's Iceberg metadata."""

    version: int
    """The number of its newest version."""


class TaggingReport(TypedDict):
    """What a table's schedule did to its tags."""

    created: list[str]
    """The new tags."""
    deleted: list[str]
    """The tags that went, under `tag.num-retained-max`."""


class ExpireReport(TypedDict):
    """What an expiry removed."""

    snapshots: int
    """How many snapshots went."""
    earliest: int | None
    """The earliest snapshot that is left."""
    files: int
    """How many files were removed."""
    bytes: int
    """The size of those files."""
    tags: list[str]
    """The tags that expired."""
    consumers: list[str]
    """The consumers that expired."""
    held_by: str | None
    """The consumer that kept further snapshots from expiring, if one did."""
    snapshot: int | None
    """The snapshot that dropped the partitions, or null if none expired."""
    partitions: list[dict[str, str | None]]
    """The partitions that expired."""
    paths: NotRequired[list[str]]
    """After a dry run, the paths of the files."""


class CommitReport(TypedDict):
    """What a commit did."""

    snapshot: int | None
    """The commit's snapshot, or null if there was nothing to commit."""
    rows: int
    """How many rows it took."""
    files: int
    """How many data files it added."""
    bytes: int
    """The size of those files."""
    files_removed: int
    """How many data files it took out of the table."""
    visible: bool
    """It is false while batch readers skip the new rows, which lasts until a compaction."""
    compaction: CompactReport | FailedStep | None
    """The compaction of the buckets that the commit touched, or null if they needed none."""
    duplicate: bool
    """Whether this is the result of an earlier commit, so that nothing was written again."""
    mismatch: Mismatch | None
    """It is null unless that earlier commit had another count of rows or was another statement,
    so that this may be a new change under an old identifier or key."""
    profile: Profile
    """Where the time went."""
    merge: NotRequired[MergeCounts]
    """What became of the rows of a merge, an update, or a delete or overwrite by a condition. A
    duplicate lacks it."""
    iceberg: NotRequired[IcebergReport | FailedStep]
    """The update of the table's Iceberg metadata, if it has any."""
    tagging: NotRequired[TaggingReport | FailedStep]
    """The tags that the table's schedule asked for, if it did."""
    expiry: ExpireReport | FailedStep | None
    """The expiry of what the table's options say is due, or null if nothing was."""


class AbortReport(TypedDict):
    """What became of the transactions that were to be aborted."""

    aborted: int
    """How many are void now."""
    committed: int
    """How many were committed already, and are left alone."""
    files: int
    """How many files were removed."""
    bytes: int
    """The size of those files."""
    snapshot: int | None
    """The barrier, which is the snapshot that voids them, or null if none was needed."""


class BadFile(TypedDict):
    """A staged file that could not be loaded."""

    name: str
    """The path that it had in the stage."""
    path: str
    """The path that it has now."""
    error: str
    """What is wrong with it."""


class IngestReport(CommitReport):
    """What a round of an ingester did."""

    loaded: int
    """How many staged files are in the commit."""
    removal_error: str | None
    """Why the committed files are still in the stage, if they are. The next round removes them."""
    recovered: int
    """How many files of an earlier commit this round removed from the stage."""
    set_aside: list[BadFile]
    """The files that could not be loaded."""
    waiting: int
    """How many marked files are left for the next round."""
    unmarked: int
    """How many files have no marker."""
    stray_markers: list[str]
    """The paths of markers that stand beside no file, or beside a newer one."""


class SourceTable(TypedDict):
    """A table as its events show it."""

    database: str | None
    """The name of its database, if the events give one."""
    schema: str | None
    """The name of its schema, in a database that has those."""
    name: str | None
    """Its own name, if the events give one."""
    columns: list[Column]
    """Columns that hold every value. One that the source has added has its `default`, as text
    that a write takes."""
    sql: str
    """Those columns in SQL, without defaults, as `table.create` and `table.merge-schema` take
    them."""
    primary_key: list[str]
    """The columns of its key, if the events name them."""
    is_typed: bool
    """Whether the events state the types. Otherwise those are inferred from the values."""
    truncates: bool
    """Whether an event removes all its rows."""


class EventFault(TypedDict):
    """An event that cannot be read."""

    row: int
    """Its place among the events, counted from 1."""
    error: str
    """What is wrong with it."""


class Survey(TypedDict):
    """What some change events hold."""

    tables: list[SourceTable]
    """The tables, in the order of their first events."""
    events: list[int | None]
    """For each event, the index of its table. It is null for an event that changes no row or
    cannot be read."""
    faults: list[EventFault]
    """The events that cannot be read."""


class Position(TypedDict):
    """How far a table has got in one source."""

    name: str
    """The name under which it was stored."""
    committed: str | None
    """What the last commit stored, if one did."""
    advanced: str | None
    """Where `table.advance` has moved it since."""


class Positions(TypedDict):
    """A table's positions."""

    positions: list[Position]
    """In the order of their names."""


class Advanced(TypedDict):
    """What `table.advance` did."""

    positions: int
    """How many positions it stored."""


class Log(TypedDict):
    """A table's snapshots."""

    snapshots: list[SnapshotInfo]
    """The snapshots, with the newest first."""


class FileInfo(TypedDict):
    """One data file."""

    path: str
    """Its path within the table, or its URL if it is stored elsewhere."""
    partition: dict[str, str | None]
    """The value of each partition column, as text."""
    bucket: int
    """The bucket that holds it."""
    level: int
    """Its level in that bucket. New files are on level 0."""
    rows: int
    """How many rows it stores."""
    bytes: int
    """Its size."""
    deleted_rows: int | None
    """How many of its rows are deletes, or null if its writer did not say."""
    min_sequence: int
    """The lowest sequence number of its rows."""
    max_sequence: int
    """The highest sequence number of its rows."""
    schema_id: int
    """The version of the table's definition with which it was written."""


class Skipped(TypedDict):
    """What a condition rules out before any data file is opened."""

    manifests: int
    """How many manifests are not read. Their files are not among the other counts."""
    files: int
    """How many data files are not read."""
    rows: int
    """How many rows those files store."""
    bytes: int
    """Their size."""


class Files(TypedDict):
    """The data files of a snapshot."""

    snapshot: int | None
    """The snapshot, or null if the table has none."""
    files: list[FileInfo]
    """The files, by partition and bucket."""
    skipped: NotRequired[Skipped]
    """With `where`, what a scan would leave unread."""


class ReadReport(TypedDict):
    """What a reader has read and skipped."""

    snapshot: int | None
    """The snapshot of a scan, or the last one whose changes were looked at. Null if there is
    none."""
    rows: int
    """How many rows it has given."""
    files: int
    """How many data files were chosen for reading."""
    stored_rows: int
    """How many rows those files store."""
    rows_read: int
    """How many of those were read. The others lie in skipped pages, are masked, or have not been
    reached."""
    skipped: Skipped
    """What `where` ruled out."""


class Problem(TypedDict):
    """Something that is wrong with a table."""

    path: str
    """The file in which it was found."""
    message: str
    """The problem in words."""


class Verification(TypedDict):
    """What a check of a snapshot found."""

    checksums: int
    """In a backup, how many files were checked against their checksums."""
    ok: bool
    """Whether it found no problem."""
    snapshot: int | None
    """The snapshot, or null if the table has none."""
    manifests: int
    """How many manifests were checked."""
    files: int
    """How many data files were checked."""
    rows: int
    """How many rows those files store."""
    problems: list[Problem]
    """What is wrong."""


class RescaleReport(TypedDict):
    """What a change of the count of buckets did."""

    snapshot: int | None
    """Its snapshot, or null if no row had to move."""
    buckets: int
    """The new count of buckets."""
    rows: int
    """How many rows it rewrote."""
    files: int
    """How many data files it added."""
    bytes: int
    """The size of those files."""
    files_removed: int
    """How many data files they replace."""


class RepairReport(TypedDict):
    """What a repair mended, or would mend."""

    snapshot: int | None
    """Its snapshot, or null if it made none."""
    keys_live_twice: int
    """How many keys had two rows that no deletion vector masked."""
    keys_in_two_buckets: int
    """How many keys were in more than one bucket."""
    keys_guessed: int
    """For how many of those nothing showed the newest row, so that the higher sequence number
    decided."""
    guesses: list[str]
    """Up to 100 of the guessed keys, each as the text of a JSON object."""
    hashes_added: int
    """How many hashes a bucket's hash index gains."""
    hashes_removed: int
    """How many hashes a bucket's hash index loses, since they belong in another's."""
    buckets: int
    """How many buckets have their rows written again."""
    indexes: int
    """How many buckets get a new hash index."""
    files: int
    """How many data files it added."""
    bytes: int
    """The size of those files."""
    files_removed: int
    """How many data files they replace."""
    dry_run: bool
    """Whether the table was left as it was."""


class CleanReport(TypedDict):
    """What cleaning removed, or would remove."""

    transactions: int
    """How many transactions had expired."""
    files: int
    """How many files nothing refers to."""
    bytes: int
    """The size of those files."""
    paths: list[str]
    """The paths of those files."""
    dry_run: bool
    """Whether they were left in place."""
    snapshot: int | None
    """The barrier, which is the snapshot that voids the transactions, or null if none was
    needed."""


class PurgeReport(TypedDict):
    """What deleting a table removed, or would remove."""

    files: int
    """How many files the table had."""
    bytes: int
    """The size of those files."""
    dry_run: bool
    """Whether they were left in place."""


class Needs(TypedDict):
    """The upkeep that a table is due for."""

    urgency: int
    """How urgent it is, for a comparison with other tables. It is 0 if there is nothing to do."""
    files: int
    """How many data files a compaction would replace."""
    bytes: int
    """The size of those files."""
    snapshots: int
    """How many snapshots are past their retention."""
    cleaning: bool
    """Whether it is time to look for files that nothing refers to."""


class MaintainReport(TypedDict):
    """What a round of upkeep did, or would do. A step is null if it found nothing to do."""

    needs: Needs
    """What was due at the start."""
    compaction: CompactReport | FailedStep | None
    """The compaction, which a dry run leaves out."""
    bytes_read: int
    """How many bytes of data files it read."""
    tagging: TaggingReport | FailedStep | None
    """The tags that the table's schedule asked for, which a dry run leaves out."""
    expiry: ExpireReport | FailedStep | None
    """The expiry of partitions, consumers, tags and snapshots."""
    cleaning: CleanReport | FailedStep | None
    """The removal of files that nothing refers to."""
    busy: bool
    """Whether another call is at work on the table, so that this one did nothing."""


class Share(TypedDict):
    """A part of a table's stored bytes."""

    name: str
    """One of `live`, `history`, `consumers`, `tags`, `branches`, `expirable`, `prepared`,
    `unfinished`, `orphans`, `records` and `foreign`."""
    files: int
    """How many objects it has."""
    bytes: int
    """Their size."""


class Holder(TypedDict):
    """Something that keeps files from being removed."""

    kind: str
    """One of `consumer`, `tag`, `branch` and `prepared`."""
    name: str
    """Its name, or a prepared transaction's id."""
    bytes: int
    """The size of the files that it holds."""
    own_bytes: int
    """The size of those that nothing else holds."""
    expires_millis: int | None
    """When it ends by itself, or null if it never does."""


class SizeClass(TypedDict):
    """The data files of about one size."""

    below: int | None
    """They are smaller than this. It is null for the last class."""
    files: int
    """How many there are."""
    bytes: int
    """Their size."""


class Skew(TypedDict):
    """How unevenly a partition's rows lie in its buckets."""

    partition: dict[str, str | None]
    """The partition."""
    buckets: int
    """How many buckets it has."""
    largest_bytes: int
    """The size of the largest."""
    mean_bytes: int
    """The mean size of the others."""


class ConsumerInfo(TypedDict):
    """A streaming reader that keeps its place in the table."""

    name: str
    """Its id."""
    next_snapshot: int | None
    """The next snapshot that it will read, or null if its file is damaged."""
    lag_snapshots: int
    """How many snapshots it has yet to read."""
    lag_millis: int | None
    """The age of the oldest of those, in milliseconds. It is null if that snapshot is gone."""
    time_millis: int
    """When it last stored its place, in milliseconds since 1970."""


class OtherWriter(TypedDict):
    """A streaming job of another engine."""

    user: str
    """Its commit user."""
    snapshot: int
    """Its last snapshot."""
    time_millis: int
    """When that was made, in milliseconds since 1970."""
    compacts: bool
    """Whether it has been seen to compact."""


class Finding(TypedDict):
    """One thing that makes a table big, slow or stale."""

    kind: str
    """A fixed word for programs, such as `small-files`."""
    warning: bool
    """Whether it calls for action. Otherwise it may well be meant."""
    message: str
    """What was found."""
    command: list[str]
    """The words of the `lakelet` command that mends it, which come before the table."""
    arguments: list[str]
    """Those that come after the table."""


class Health(TypedDict):
    """Why a table is big, slow or stale."""

    healthy: bool
    """Whether no finding is a warning."""
    snapshot: int | None
    """The newest snapshot, or null if there is none."""
    time_millis: int | None
    """When it was made, in milliseconds since 1970."""
    storage: list[Share]
    """All of the table's objects, each in the first share that needs it."""
    holders: list[Holder]
    """What each tag, branch, consumer and prepared write holds beyond the live data and its
    history."""
    sizes: list[SizeClass]
    """The live data files by their size, from the smallest."""
    buckets: int
    """How many buckets have files, over all partitions."""
    most_sorted_runs: int
    """The most sorted runs that a reader must merge in one bucket. It is 0 for a table without a
    key."""
    skew: Skew | None
    """The partition whose buckets differ the most in size, or null if none has several."""
    hidden_rows: int
    """How many stored rows batch readers do not see yet."""
    consumers: list[ConsumerInfo]
    """The consumers, the slowest first."""
    writers: list[OtherWriter]
    """The streaming jobs of other engines that may still be running."""
    findings: list[Finding]
    """What is worth knowing, with the warnings first."""


class Consumers(TypedDict):
    """A table's consumers."""

    consumers: list[ConsumerInfo]
    """The slowest comes first."""


class RollbackReport(TypedDict):
    """What a rollback or a fast-forward did."""

    snapshot: int | None
    """The new snapshot, or null if nothing differed."""
    restored: int
    """The earlier snapshot, or the branch's, whose rows the table now has."""
    rows: int
    """How many rows were copied back."""
    files: int
    """How many data files were copied back."""
    bytes: int
    """The size of those files."""
    files_removed: int
    """How many data files it took out of the table."""
    visible: bool
    """It is false while batch readers skip some of the rows, which lasts until a compaction."""


class TagInfo(TypedDict):
    """One tag."""

    name: str
    """The tag's name."""
    snapshot: int
    """The snapshot that it names."""
    schema_id: int
    """The version of the table's definition in that snapshot."""
    time_millis: int
    """When that snapshot was made, in milliseconds since 1970."""
    total_rows: int
    """How many rows it stores, old versions included."""
    expires_millis: int | None
    """When the tag expires, or null if it never does."""


class Tags(TypedDict):
    """A table's tags."""

    tags: list[TagInfo]
    """The tags, by snapshot and then by name."""


class DeleteReport(TypedDict):
    """A deleted tag or branch, with the files that only it needed."""

    name: str
    """The name that it had."""
    files: int
    """How many files were removed."""
    bytes: int
    """The size of those files."""
    error: NotRequired[str]
    """Why the files are left for `clean`, if they are."""


class DeleteTagReport(DeleteReport):
    """A deleted tag."""

    snapshot: int | None
    """The snapshot that it named, or null if its file was damaged."""


class NewBranch(TypedDict):
    """A branch that was just made."""

    name: str
    """The branch's name."""
    snapshot: int | None
    """The snapshot at which it begins, or null if it is empty."""
    schema_id: int
    """The version of the table's definition with which it begins."""


class BranchInfo(TypedDict):
    """One branch."""

    name: str
    """The branch's name."""
    whole: bool
    """It is false while the branch is being made or deleted, or after a crash in either."""
    snapshot: int | None
    """Its newest snapshot, or null if it has none."""
    time_millis: int | None
    """When that snapshot was made, in milliseconds since 1970."""


class Branches(TypedDict):
    """A table's branches."""

    branches: list[BranchInfo]
    """The branches, without `main`."""


class EraseObstacle(TypedDict):
    """Something that keeps rows from being erased."""

    kind: str
    """One of `branch`, `tag`, `consumer`, `transaction`, `file`, `index` and `job`."""
    name: str
    """Its name, id or path."""
    message: str
    """Why it stands in the way, and how to remove it."""


class EraseReport(TypedDict):
    """What was erased, or would be."""

    snapshot: int | None
    """The last snapshot that it made, or null if it made none."""
    rows: int
    """How many of the table's present rows go."""
    rows_changed: int
    """How many of those match only in an earlier version."""
    files_rewritten: int
    """How many of the table's present data files are replaced."""
    files: int
    """How many stored files held the rows or something of them, or may have."""
    bytes: int
    """The size of those files."""
    snapshots: int
    """How many of the table's snapshots are given up."""
    consumers: list[str]
    """The consumers that were moved past snapshots which had no changes for them."""
    obstacles: list[EraseObstacle]
    """In a dry run, what would stop the call."""
    dry_run: bool
    """Whether the table was left as it was."""


class Copied(TypedDict):
    """What a restore point holds, and how much of it one call copied."""

    time_millis: int
    """When the restore point's snapshot was made in the source, in milliseconds since 1970."""
    rows: int
    """How many rows it stores, old versions included."""
    files: int
    """How many data and index files it has."""
    bytes: int
    """The size of those files."""
    files_copied: int
    """How many of them this call copied."""
    bytes_copied: int
    """The size of the copies."""


class BackupReport(Copied):
    """What a backup did."""

    snapshot: int
    """The restore point, as a snapshot of the backup."""
    tag: str
    """The restore point, as a tag of the backup."""
    source_snapshot: int | None
    """The snapshot that was copied, or null if the table had none."""
    duplicate: bool
    """Whether the restore point was there already."""
    pin_error: str | None
    """Why the source's snapshot was not kept from expiry meanwhile, if it was not."""


class RestoreReport(Copied):
    """What a restore did."""

    snapshot: int
    """The new table's first snapshot."""
    point: int
    """The restore point from which it was made."""
