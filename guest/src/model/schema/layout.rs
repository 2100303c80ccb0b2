//! Which columns place a row, and order it, within the table.

use super::buckets::buckets;
use super::{BucketMode, Buckets, FileOptions, POSTPONED, Schema, Tracking};
use crate::base::error::{Error, Result};
use crate::model::types::{Field, TypeKind};

/// A schema, with the names in its keys and options looked up.
#[derive(Clone, Debug)]
pub struct Layout {
    pub schema: Schema,
    /// Places of the partition columns.
    pub partition: Vec<usize>,
    /// Places of the primary key's columns, without the partition columns.
    pub key: Vec<usize>,
    pub mode: BucketMode,
    pub tracking: Tracking,
    /// Present if the count of buckets is fixed.
    pub buckets: Option<Buckets>,
    pub partition_types: Vec<TypeKind>,
    pub key_types: Vec<TypeKind>,
    pub null_partition_name: String,
    pub legacy_partition_names: bool,
    /// Empty, or a folder with its closing slash.
    pub data_folder: String,
    /// The time zone of the writers of ORC files that name none. A guess at it must never be stored or shown.
    pub orc_zone: Option<String>,
}

impl Layout {
    pub fn new(schema: Schema) -> Result<Self> {
        let partition = schema.positions(&schema.partition_keys, "the partition key")?;
        let mut key = schema.positions(&schema.primary_keys, "the primary key")?;
        if let Some(field) = key.iter().chain(&partition).map(|&place| &schema.fields[place]).find(|f| is_nested(f)) {
            let message = format!("a key or partition column cannot be of type {}", field.data_type.kind);
            return Err(Error::invalid(message).in_column(&field.name));
        }
        key.retain(|place| !partition.contains(place));
        if schema.has_key() && key.is_empty() {
            return Err(Error::invalid("the primary key needs a column that is not a partition column"));
        }
        let options = &schema.options;
        let (mode, buckets) = buckets(&schema, &partition, &key)?;
        Ok(Self {
            mode,
            tracking: Tracking::of(&schema, mode)?,
            buckets,
            partition_types: types_at(&schema, &partition),
            key_types: types_at(&schema, &key),
            null_partition_name: options.text("partition.default-name").unwrap_or("__DEFAULT_PARTITION__").to_owned(),
            legacy_partition_names: options.flag("partition.legacy-name", true)?,
            data_folder: data_folder(&schema)?,
            orc_zone: None,
            partition,
            key,
            schema,
        })
    }

    /// The same columns, for files of another count of buckets.
    pub fn with_bucket_count(&self, count: i32) -> Result<Self> {
        let mut schema = self.schema.clone();
        schema.options.0.insert("bucket".to_owned(), count.to_string());
        Self::new(schema)
    }

    /// For rows that are only checked.
    pub fn assuming_utc(self) -> Self {
        Self { orc_zone: Some("UTC".to_owned()), ..self }
    }

    pub fn fields(&self) -> &[Field] {
        &self.schema.fields
    }

    pub fn has_key(&self) -> bool {
        !self.key.is_empty()
    }

    pub fn file_options(&self, level: i32) -> Result<FileOptions> {
        self.schema.options.for_files(self.fields(), self.has_key().then_some(level))
    }

    pub fn changelog_options(&self) -> Result<FileOptions> {
        let mut options = self.schema.options.clone();
        for (own, general) in
            [("format", "file.format"), ("compression", "file.compression"), ("stats-mode", "metadata.stats-mode")]
        {
            if let Some(value) = options.0.remove(&format!("changelog-file.{own}")) {
                options.0.remove(&format!("{general}.per.level"));
                options.0.insert(general.to_owned(), value);
            }
        }
        let prefix = options.text("changelog-file.prefix").unwrap_or("changelog-").to_owned();
        options.0.insert("data-file.prefix".to_owned(), prefix);
        options.for_files(self.fields(), Some(0)).map(FileOptions::unindexed)
    }

    /// Those of level 0, of each level that has a format of its own, and of changelogs.
    pub fn all_file_options(&self) -> Result<Vec<FileOptions>> {
        let pairs = self.schema.options.text("file.format.per.level").into_iter().flat_map(|text| text.split(','));
        let levels = pairs.filter_map(|pair| pair.split_once(':')?.0.trim().parse().ok());
        [0].into_iter().chain(levels).map(|level| self.file_options(level)).chain([self.changelog_options()]).collect()
    }

    /// What manifests record as `_TOTAL_BUCKETS`.
    pub fn total_buckets(&self) -> i32 {
        let uncounted = if self.mode == BucketMode::Postponed { POSTPONED } else { -1 };
        self.buckets.as_ref().map_or(uncounted, |buckets| buckets.count)
    }
}

fn is_nested(field: &Field) -> bool {
    field.data_type.kind.is_nested()
}

pub(super) fn types_at(schema: &Schema, places: &[usize]) -> Vec<TypeKind> {
    places.iter().map(|&place| schema.fields[place].data_type.kind.clone()).collect()
}

fn data_folder(schema: &Schema) -> Result<String> {
    const KEY: &str = "data-file.path-directory";
    let Some(folder) = schema.options.text(KEY) else { return Ok(String::new()) };
    let folder = folder.trim_end_matches('/');
    let odd = |part: &str| matches!(part, "" | "." | "..") || part.contains([':', '\\']);
    let ours = ["snapshot", "schema", "tag", "branch", "changelog", "consumer", "_lakelet"];
    if folder.split('/').any(odd) || folder.split('/').next().is_some_and(|first| ours.contains(&first)) {
        return Err(Error::unsupported(format!("`{KEY}` must be a folder of its own within the table")).for_option(KEY));
    }
    Ok(format!("{folder}/"))
}
