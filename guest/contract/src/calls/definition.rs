//! Making, opening, describing and changing a table.

use std::collections::BTreeMap;

use crate::declare::{Topic, calls, reports, settings};
use crate::{
    Blocks, CompactReport, InsertEffect, MatchColumns, Millis, Names, Repeated, SnapshotInfo, Step, TableOptions,
};

pub(super) const TOPIC: Topic = Topic { title: "Defining a table", calls: CALLS, settings: SETTINGS, reports: REPORTS };

calls! {
    /// Makes a table in an empty store, or with `if-not-exists` opens the one that is there.
    "table.create" takes CreateSettings;
    /// Opens a table, also one that this build cannot write.
    "table.open" takes OpenSettings;
    /// Fails with `already-exists` unless the table has the given columns, keys, options and comment. What is left out
    /// always agrees. An option that the table does not set differs, even from its default value.
    "table.check-definition" takes CheckDefinitionSettings;
    /// Gives the table's columns, keys and options, and its newest snapshot.
    "table.describe", reports Description;
    /// Says what this build can do with the table.
    "table.support", reports Support;
    /// Changes the table's definition. In place of settings it takes a list of changes, which apply in order and make
    /// one schema or none. A column is named by its path, such as `address.zip`, `items.element.price` or
    /// `prices.value`. The setting `beside-live-writer` may stand among the changes.
    "table.alter", reports AlterReport;
    /// Adds and widens columns until the table can hold those that it is given.
    "table.merge-schema" takes MergeSchemaSettings, reports AlterReport;
}

settings! {
    /// What a table is, besides its columns.
    pub struct DefinitionSettings {
        /// The columns that identify a row. With them, a write replaces the stored row that has the same key.
        pub primary_key: Option<Names> = "primary-key",
        /// The columns that divide the table into partitions.
        pub partition_by: Option<Names> = "partition-by",
        /// Paimon's table options, such as `bucket`.
        pub options: TableOptions = "option.",
        /// What the table is for.
        pub comment: Option<String> = "comment",
    }

    /// The settings of a new table.
    pub struct CreateSettings {
        pub definition: DefinitionSettings,
        /// Rules such as `day = CAST(ts AS DATE)`, which the table stores and every write applies. A new column gets
        /// the type of its expression.
        pub compute: Repeated = "compute",
        /// The `compute` of the write that follows. Its new columns count as given, with the types of their expressions.
        pub write_compute: Repeated = "write-compute",
        /// Stores the table only with its first commit or prepared write, so that bad rows leave nothing behind.
        pub deferred: bool = "deferred",
        /// Opens the table if it exists. It must then agree with the definition, as for `table.check-definition`.
        pub if_not_exists: bool = "if-not-exists",
        /// How the columns must match those of a table that exists. With `types` they need the same order, names and
        /// types. With `exact`, the default, they also need the same `NOT NULL` and defaults. With `any` they may
        /// differ.
        pub match_columns: Option<MatchColumns> = "match-columns",
        /// The branch that `if-not-exists` opens, which must exist. The default is `main`.
        pub branch: Option<String> = "branch",
        /// The table's URL for other engines, which Iceberg metadata needs. The host gives it.
        pub location: Option<String> = "location",
        /// Says that the store publishes under a lock which Java's writers take too, so that on an object store no
        /// commit need wait out their renames. The host gives it.
        pub locked: bool = "locked",
        /// Says that the store reaches Iceberg's catalogs through its folder `_iceberg`. The host gives it.
        pub iceberg_catalogs: bool = "iceberg-catalogs",
    }

    /// What a table that exists is expected to be.
    pub struct CheckDefinitionSettings {
        pub definition: DefinitionSettings,
        /// The `compute` of the write that follows. Its new columns count as given, with the types of their expressions.
        pub write_compute: Repeated = "write-compute",
        /// How the columns must match those of a table that exists. With `types` they need the same order, names and
        /// types. With `exact`, the default, they also need the same `NOT NULL` and defaults. With `any` they may
        /// differ.
        pub match_columns: Option<MatchColumns> = "match-columns",
    }

    /// The settings with which a table is opened.
    pub struct OpenSettings {
        /// The branch on which every call works. A message commits only on its own branch. The default is `main`.
        pub branch: Option<String> = "branch",
        /// The table's URL for other engines, which Iceberg metadata needs. The host gives it.
        pub location: Option<String> = "location",
        /// Says that the store publishes under a lock which Java's writers take too, so that on an object store no
        /// commit need wait out their renames. The host gives it.
        pub locked: bool = "locked",
        /// Says that the store reaches Iceberg's catalogs through its folder `_iceberg`. The host gives it.
        pub iceberg_catalogs: bool = "iceberg-catalogs",
        /// For so long, one look at the table serves `describe`, `arrow-schema` and the start of a write. A commit
        /// never rests on it. The default is 0.
        pub max_age: Option<Millis> = "max-age",
        /// For a handle that serves one write: that look believes the `LATEST` hint, and is the commit's look at the
        /// schema too.
        pub trust_hint: bool = "trust-hint",
    }

    /// What may stand among the changes to a table's definition.
    pub struct AlterSettings {
        /// Goes ahead although a streaming job of another engine could spoil the change, or fail because of it.
        pub beside_live_writer: bool = "beside-live-writer",
    }

    /// The settings for merging columns into a table.
    pub struct MergeSchemaSettings {
        /// The `compute` of the write that follows. Its new columns count as given, with the types of their expressions.
        pub write_compute: Repeated = "write-compute",
        /// Stores the change only when a writer of this handle next commits or prepares, so that bad rows leave
        /// nothing behind. Such calls add up. If another process changes the schema during the transaction, that is a
        /// conflict, and the next transaction has both changes.
        pub deferred: bool = "deferred",
        /// Goes ahead although a streaming job of another engine could spoil the change, or fail because of it.
        pub beside_live_writer: bool = "beside-live-writer",
    }
}

reports! {
    /// A table's definition and its newest snapshot.
    pub struct Description {
        /// The version of the definition, which counts from 0.
        pub schema_id: u64,
        /// The columns, in the table's order.
        pub columns: Vec<Column>,
        /// The columns that identify a row. An append table has none.
        pub primary_key: Vec<String>,
        /// The columns that divide the table into partitions.
        pub partition_by: Vec<String>,
        /// Paimon's table options, as they are stored.
        pub options: BTreeMap<String, String>,
        /// What the table is for.
        pub comment: Option<String>,
        /// The newest snapshot, or null before the first commit.
        pub snapshot: Option<SnapshotInfo>,
        /// What the table's owner should know, such as a misspelt option.
        pub warnings: Vec<String>,
        /// What SQL's statements mean on the table. It is absent if the table's options of merging are faulty.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub row_rules: Option<RowRules>,
    }

    /// What INSERT, UPDATE and DELETE mean on a table, which follows from its key and its merge engine.
    pub struct RowRules {
        /// What a written row does to the stored row with its key. `patch` sets only the values that are not null,
        /// `ignore` keeps the stored row, and `append` is for a table without a key.
        pub insert: InsertEffect,
        /// Why writing a changed copy of a stored row would not update it, or null if it would.
        pub update_obstacle: Option<String>,
        /// Why writing a delete would not remove the row, or null if it would.
        pub delete_obstacle: Option<String>,
        /// Why a writer could not `retract` rows, or null if it could.
        pub retract_obstacle: Option<String>,
        /// The columns that tell rows apart: the primary key, and the partition columns unless keys move between
        /// partitions.
        pub key_columns: Vec<String>,
        /// The columns that order the rows of one key. Without any, the order of writing does.
        pub sequence_columns: Vec<String>,
        /// The table's own column that holds each row's kind, such as `-D` for a delete.
        pub row_kind_column: Option<String>,
        /// The columns that stored rules compute, each after those that it reads.
        pub computed_columns: Vec<ComputedColumn>,
    }

    /// A column that a stored rule computes.
    pub struct ComputedColumn {
        /// The column's name.
        pub name: String,
        /// The columns that its rule reads.
        pub reads: Vec<String>,
    }

    /// A column of a table.
    pub struct Column {
        /// The column's name.
        pub name: String,
        /// The SQL type, without the column's own `NOT NULL`.
        pub r#type: String,
        /// Whether the column can hold null.
        pub nullable: bool,
        /// The value that a row gets when it gives none.
        pub default: Option<String>,
        /// What the column is for.
        pub comment: Option<String>,
    }

    /// What this build can do with a table.
    pub struct Support {
        /// Whether it can read the table.
        pub read: bool,
        /// Whether it can write to the table.
        pub write: bool,
        /// The parts that this build has, such as `orc` and `merge`.
        pub features: Vec<String>,
        /// What keeps it from reading or writing.
        pub obstacles: Vec<Obstacle>,
    }

    /// Something that a table needs and this build lacks.
    pub struct Obstacle {
        /// The table option that asks for it, if one does.
        pub option: Option<String>,
        /// The obstacle in words.
        pub message: String,
        /// What it prevents.
        pub blocks: Blocks,
    }

    /// What became of a change to a table's definition.
    pub struct AlterReport {
        /// The version of the definition afterwards.
        pub schema_id: u64,
        /// Each change in words. There is none if the table was so already.
        pub changes: Vec<String>,
        /// What the table's owner should know, such as a misspelt option.
        pub warnings: Vec<String>,
        /// After a merge that gave lists their first nested type, the rewriting of the stored files.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub compaction: Option<Step<CompactReport>>,
        /// After a deferred merge, the paths of the columns and members whose type waits for a first value.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub untyped: Option<Vec<Vec<String>>>,
    }
}
