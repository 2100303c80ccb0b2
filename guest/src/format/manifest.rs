//! Manifests, which add and delete data files, and the lists that name them.

use std::ops::Range;
use std::sync::LazyLock;

use apache_avro::types::Value;
use serde::{Deserialize, Serialize};

use super::avro::{self, FromAvro, LazySchema, Parsed, Record, ToAvro, parse_schema, record};
use super::binary_row;
use super::paths::partition_values;
use super::sections::{self, Section, Sections};
use super::stats::{ColumnStats, Stats};
use crate::base::env::Id;
use crate::base::error::{Error, Result};
use crate::model::datum::Row;
use crate::model::schema::{Codec, EngineOptions, Layout, ManifestOptions, POSTPONED};

const VERSION: i32 = 2;

/// How a file came to be: `_FILE_SOURCE`.
pub const SOURCE_APPEND: i32 = 0;
pub const SOURCE_COMPACT: i32 = 1;

static MANIFEST: LazySchema = LazyLock::new(|| parse_schema(include_str!("manifest.avsc")));
static LIST: LazySchema = LazyLock::new(|| parse_schema(include_str!("manifest_list.avsc")));

/// Commit messages hold entries as serde lays them out, so a change here needs a new message version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Whether the entry removes the file from the table, or else adds it.
    pub deletes: bool,
    #[serde(with = "serde_bytes")]
    pub partition: Vec<u8>,
    pub bucket: i32,
    pub total_buckets: i32,
    pub file: DataFile,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataFile {
    pub name: String,
    pub size: u64,
    pub rows: u64,
    #[serde(with = "serde_bytes")]
    pub min_key: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub max_key: Vec<u8>,
    pub key_stats: Stats,
    pub value_stats: Stats,
    pub min_sequence: i64,
    pub max_sequence: i64,
    pub schema_id: u64,
    pub level: i32,
    pub extra_files: Vec<String>,
    pub creation_time: Option<i64>,
    pub deleted_rows: Option<u64>,
    pub embedded_index: Option<Vec<u8>>,
    pub source: Option<i32>,
    pub value_stats_columns: Option<Vec<String>>,
    pub external_path: Option<String>,
    pub first_row_id: Option<i64>,
    pub write_columns: Option<Vec<String>>,
    pub write_column_sequences: Option<Vec<i64>>,
}

/// A partition's bytes and a bucket in it.
pub type BucketId = (Vec<u8>, i32);

/// All that must agree for one entry to cancel another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity(String, i32, BucketId, Vec<String>, Option<Vec<u8>>, Option<String>);

impl DataFile {
    pub fn holds_blobs(&self) -> bool {
        self.name.ends_with(super::blob::EXTENSION)
    }

    /// Absent unless rows are tracked, and for a file that stores its rows' ids.
    pub fn row_ids(&self) -> Option<Range<i64>> {
        self.first_row_id.map(|first| first..first.saturating_add_unsigned(self.rows))
    }

    /// `name` is that of a column in the file's schema.
    pub fn has_column(&self, name: &String) -> bool {
        self.write_columns.as_ref().is_none_or(|names| names.contains(name))
    }

    /// For a file that was written with other columns than its schema's.
    pub fn name_columns(&mut self, written: &Layout) {
        self.write_columns = Some(written.column_names());
        self.value_stats_columns.get_or_insert_with(|| written.column_names());
    }

    /// Its own name, and those of the files beside it.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        [&self.name].into_iter().chain(&self.extra_files)
    }
}

impl Entry {
    /// Whether batch readers skip the file until it is compacted.
    pub fn is_hidden(&self, rules: &EngineOptions) -> bool {
        self.bucket == POSTPONED || rules.hides_level_zero && self.file.level == 0
    }

    pub fn bucket_id(&self) -> BucketId {
        (self.partition.clone(), self.bucket)
    }

    pub fn identity(&self) -> Identity {
        let DataFile { name, level, extra_files, embedded_index, external_path, .. } = &self.file;
        Identity(
            name.clone(),
            *level,
            self.bucket_id(),
            extra_files.clone(),
            embedded_index.clone(),
            external_path.clone(),
        )
    }

    /// The file's first and last key.
    pub fn key_range(&self, layout: &Layout) -> Result<(Row, Row)> {
        let key = |bytes| binary_row::decode(&layout.key_types, bytes);
        let range = key(&self.file.min_key).zip(key(&self.file.max_key));
        range.ok_or_else(|| Error::corrupt(&self.file.name, "its manifest entry holds no valid key"))
    }

    /// What the entry adds to the table's count of stored rows.
    pub fn row_change(&self) -> i64 {
        if self.deletes { -(self.file.rows as i64) } else { self.file.rows as i64 }
    }
}

/// A manifest, as a list describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manifest {
    pub name: String,
    pub size: u64,
    pub added: u64,
    pub deleted: u64,
    pub partition_stats: Stats,
    pub schema_id: u64,
    pub buckets: (Option<i32>, Option<i32>),
    pub levels: (Option<i32>, Option<i32>),
    pub row_ids: (Option<i64>, Option<i64>),
}

impl Manifest {
    pub fn describe(layout: &Layout, name: String, size: u64, entries: &[Entry]) -> Result<Self> {
        let mut partitions = vec![ColumnStats::default(); layout.partition.len()];
        for entry in entries {
            for (stats, value) in partitions.iter_mut().zip(partition_values(layout, &entry.partition)?) {
                stats.merge(ColumnStats::of_value(value));
            }
        }
        let range = |of: fn(&Entry) -> i32| (entries.iter().map(of).min(), entries.iter().map(of).max());
        let deleted = entries.iter().filter(|entry| entry.deletes).count() as u64;
        Ok(Self {
            name,
            size,
            added: entries.len() as u64 - deleted,
            deleted,
            partition_stats: Stats::exact(&layout.partition_types, partitions),
            schema_id: entries.iter().map(|entry| entry.file.schema_id).max().unwrap_or_default(),
            buckets: range(|entry| entry.bucket),
            levels: range(|entry| entry.file.level),
            row_ids: (None, None),
        })
    }
}

/// Encodes as many of the entries as make one manifest, and says how many those are.
pub fn encode_entries(entries: &[Entry], options: &ManifestOptions, marker: Id) -> Result<(Vec<u8>, usize)> {
    let schema = MANIFEST.as_ref().map_err(Error::clone)?;
    let write =
        |entries: &[Entry], room| avro::write(schema, options.codec, marker, room, entries.iter().map(ToAvro::avro));
    if !sections::are_worth_it(entries.len()) || entries.iter().all(|entry| entry.partition == entries[0].partition) {
        return write(entries, options.target_bytes);
    }
    let (header, mut count, mut room) = (write(&entries[..1], u64::MAX)?.0, 0, options.target_bytes);
    let mut sections = Sections::like(&header)?;
    while count < entries.len() && (count == 0 || room > header.len() as u64) {
        let (file, taken) = write(&entries[count..entries.len().min(count + sections::RECORDS)], room)?;
        let partitions: Vec<_> = entries[count..count + taken].iter().map(|entry| &entry.partition).collect();
        let section = Section::of(&file, &partitions)?;
        (count, room) = (count + taken, room.saturating_sub(section.blocks.len() as u64));
        sections.all.push(section);
    }
    Ok((sections.to_file(), count))
}

pub fn encode_list(manifests: &[Manifest], codec: Codec, marker: Id) -> Result<Vec<u8>> {
    let schema = LIST.as_ref().map_err(Error::clone)?;
    Ok(avro::write(schema, codec, marker, u64::MAX, manifests.iter().map(ToAvro::avro))?.0)
}

pub fn decode_entries(path: &str, bytes: &[u8]) -> Result<Vec<Entry>> {
    avro::read(path, bytes, |mut entry| {
        check_version(&mut entry)?;
        Ok(Entry {
            deletes: match entry.take::<i32>("_KIND")? {
                0 => false,
                1 => true,
                other => return Err(format!("_KIND is {other}")),
            },
            partition: entry.take("_PARTITION")?,
            bucket: entry.take("_BUCKET")?,
            total_buckets: entry.take("_TOTAL_BUCKETS")?,
            file: entry.take("_FILE")?,
        })
    })
}

pub fn decode_list(path: &str, bytes: &[u8]) -> Result<Vec<Manifest>> {
    avro::read(path, bytes, |mut manifest| {
        check_version(&mut manifest)?;
        Ok(Manifest {
            name: manifest.take("_FILE_NAME")?,
            size: manifest.take("_FILE_SIZE")?,
            added: manifest.take("_NUM_ADDED_FILES")?,
            deleted: manifest.take("_NUM_DELETED_FILES")?,
            partition_stats: manifest.take("_PARTITION_STATS")?,
            schema_id: manifest.take("_SCHEMA_ID")?,
            buckets: (manifest.take("_MIN_BUCKET")?, manifest.take("_MAX_BUCKET")?),
            levels: (manifest.take("_MIN_LEVEL")?, manifest.take("_MAX_LEVEL")?),
            row_ids: (manifest.take("_MIN_ROW_ID")?, manifest.take("_MAX_ROW_ID")?),
        })
    })
}

fn check_version(record: &mut Record) -> Parsed<()> {
    match record.take("_VERSION")? {
        VERSION => Ok(()),
        other => Err(format!("_VERSION is {other}, and only {VERSION} is known")),
    }
}

impl ToAvro for Entry {
    fn avro(&self) -> Value {
        record([
            ("_VERSION", VERSION.avro()),
            ("_KIND", i32::from(self.deletes).avro()),
            ("_PARTITION", self.partition.avro()),
            ("_BUCKET", self.bucket.avro()),
            ("_TOTAL_BUCKETS", self.total_buckets.avro()),
            ("_FILE", self.file.avro()),
        ])
    }
}

impl ToAvro for Manifest {
    fn avro(&self) -> Value {
        record([
            ("_VERSION", VERSION.avro()),
            ("_FILE_NAME", self.name.avro()),
            ("_FILE_SIZE", self.size.avro()),
            ("_NUM_ADDED_FILES", self.added.avro()),
            ("_NUM_DELETED_FILES", self.deleted.avro()),
            ("_PARTITION_STATS", self.partition_stats.avro()),
            ("_SCHEMA_ID", self.schema_id.avro()),
            ("_MIN_BUCKET", self.buckets.0.avro()),
            ("_MAX_BUCKET", self.buckets.1.avro()),
            ("_MIN_LEVEL", self.levels.0.avro()),
            ("_MAX_LEVEL", self.levels.1.avro()),
            ("_MIN_ROW_ID", self.row_ids.0.avro()),
            ("_MAX_ROW_ID", self.row_ids.1.avro()),
        ])
    }
}

macro_rules! data_file_fields {
    ($($member:ident: $name:literal),* $(,)?) => {
        impl ToAvro for DataFile {
            fn avro(&self) -> Value {
                record([$(($name, self.$member.avro())),*])
            }
        }

        impl FromAvro for DataFile {
            fn from_avro(value: Value) -> Parsed<Self> {
                let mut file = Record::from_avro(value)?;
                Ok(Self { $($member: file.take($name)?),* })
            }
        }
    };
}

data_file_fields! {
    name: "_FILE_NAME",
    size: "_FILE_SIZE",
    rows: "_ROW_COUNT",
    min_key: "_MIN_KEY",
    max_key: "_MAX_KEY",
    key_stats: "_KEY_STATS",
    value_stats: "_VALUE_STATS",
    min_sequence: "_MIN_SEQUENCE_NUMBER",
    max_sequence: "_MAX_SEQUENCE_NUMBER",
    schema_id: "_SCHEMA_ID",
    level: "_LEVEL",
    extra_files: "_EXTRA_FILES",
    creation_time: "_CREATION_TIME",
    deleted_rows: "_DELETE_ROW_COUNT",
    embedded_index: "_EMBEDDED_FILE_INDEX",
    source: "_FILE_SOURCE",
    value_stats_columns: "_VALUE_STATS_COLS",
    external_path: "_EXTERNAL_PATH",
    first_row_id: "_FIRST_ROW_ID",
    write_columns: "_WRITE_COLS",
    write_column_sequences: "_WRITE_COLS_SEQUENCES",
}

impl ToAvro for Stats {
    fn avro(&self) -> Value {
        record([
            ("_MIN_VALUES", self.min_values.avro()),
            ("_MAX_VALUES", self.max_values.avro()),
            ("_NULL_COUNTS", Some(self.null_counts.clone()).avro()),
        ])
    }
}

impl FromAvro for Stats {
    fn from_avro(value: Value) -> Parsed<Self> {
        let mut stats = Record::from_avro(value)?;
        Ok(Self {
            min_values: stats.take("_MIN_VALUES")?,
            max_values: stats.take("_MAX_VALUES")?,
            null_counts: stats.take::<Option<_>>("_NULL_COUNTS")?.unwrap_or_default(),
        })
    }
}
