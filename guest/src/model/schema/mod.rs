//! A table's definition: its schema file, its options, and what follows from them.

mod blobs;
mod buckets;
mod clustering;
mod engine;
mod file_indexes;
mod fluss;
mod formats;
mod intake;
mod layout;
mod options;
mod tag_schedule;
mod tracking;

use serde::{Deserialize, Serialize};

pub use buckets::{BucketFunction, BucketMode, Buckets, Growth, POSTPONED, STAGED};
pub use clustering::{Curve, INCREMENTAL_CLUSTERING, RowOrder};
pub use engine::{EngineKind, EngineOptions, Producer};
pub use file_indexes::{FILE_INDEXES, FileIndex, FileIndexKind, ParquetBloom, can_index, split_indexed_name};
pub use fluss::{merging_warnings, translate_fluss_options};
pub use formats::{Codec, FileFormat, LEGACY_ORC_INSTANTS};
pub use intake::{BAD_ROWS, GATHER_COLUMN, Intake, UNKNOWN_FIELDS, UnknownFields};
pub use layout::Layout;
pub use options::{FileOptions, ManifestOptions, Options, StatsMode};
pub use tag_schedule::{TagClock, TagSchedule};
pub use tracking::{BTREE_COLUMNS, DATA_EVOLUTION, ROW_TRACKING, Tracking, lineage_fields, row_id_field};

use crate::base::error::{Error, Result, suggestion};
use crate::model::types::Field;

/// The option by which a Hive metastore lists a table's partitions.
pub const IN_METASTORE: &str = "metastore.partitioned-table";

/// One `schema/schema-<id>` file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Schema {
    #[serde(default = "oldest_version")]
    pub version: i32,
    pub id: u64,
    pub fields: Vec<Field>,
    pub highest_field_id: i32,
    pub partition_keys: Vec<String>,
    pub primary_keys: Vec<String>,
    pub options: Options,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    #[serde(default)]
    pub time_millis: i64,
}

fn oldest_version() -> i32 {
    1
}

impl Schema {
    pub const VERSION: i32 = 3;

    pub fn path(id: u64) -> String {
        format!("schema/schema-{id}")
    }

    pub fn parse(path: &str, bytes: &[u8]) -> Result<Self> {
        let mut schema: Self = serde_json::from_slice(bytes).map_err(|cause| Error::corrupt(path, cause))?;
        // Older releases of Paimon had other defaults.
        if schema.version <= 1 {
            schema.options.set_default("bucket", "1");
        }
        if schema.version <= 2 {
            schema.options.set_default("file.format", "orc");
        }
        Ok(schema)
    }

    pub fn to_json(&self) -> Result<Vec<u8>> {
        serde_json::to_vec_pretty(self).map_err(Error::internal)
    }

    /// Whether the two are equal apart from their ids, their times and the version of the file's format.
    pub fn defines_the_same_as(&self, other: &Self) -> bool {
        *self == Self { version: self.version, id: self.id, time_millis: self.time_millis, ..other.clone() }
    }

    pub fn has_key(&self) -> bool {
        !self.primary_keys.is_empty()
    }

    /// Whether a key can move from one partition to another.
    pub fn key_spans_partitions(&self) -> bool {
        self.has_key() && !self.partition_keys.iter().all(|name| self.primary_keys.contains(name))
    }

    /// The columns that tell a key table's rows apart. Only dynamic buckets look for a key in other partitions.
    pub fn key_columns(&self) -> Vec<String> {
        let is_per_partition = self.has_key() && matches!(self.options.get::<i32>("bucket"), Ok(Some(..-1 | 1..)));
        let others = self.partition_keys.iter().filter(|name| is_per_partition && !self.primary_keys.contains(name));
        self.primary_keys.iter().chain(others).cloned().collect()
    }

    /// Whether Java stores values of this table in ORC shifted by its own time zone.
    pub fn has_shifted_instants(&self) -> bool {
        self.options.names_orc() && self.options.shifts_any_of(&self.fields)
    }

    /// Where a column is. `role` says in an error what wanted it.
    pub fn position(&self, name: &str, role: &str) -> Result<usize> {
        self.fields.iter().position(|field| field.name == name).ok_or_else(|| {
            let near = suggestion(name, self.fields.iter().map(|field| field.name.as_str()));
            Error::invalid(format!("{role} names `{name}`, which is not a column{near}"))
        })
    }

    pub fn positions(&self, names: &[String], role: &str) -> Result<Vec<usize>> {
        let repeated = names.iter().enumerate().find(|(place, name)| names[..*place].contains(name));
        if let Some((_, name)) = repeated {
            return Err(Error::invalid(format!("{role} names `{name}` twice")));
        }
        names.iter().map(|name| self.position(name, role)).collect()
    }
}
