//! Table options, read as Java's `CoreOptions` reads them.

use std::collections::BTreeMap;

use lakelet_contract::{Millis, Size, Spelled};
use serde::{Deserialize, Serialize};

use super::{Codec, FileFormat, FileIndex};
use crate::base::error::{Error, Result};
use crate::model::types::Field;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Options(pub BTreeMap<String, String>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatsMode {
    None,
    Counts,
    Truncate(usize),
    Full,
}

/// How new data files are written.
#[derive(Clone, Debug)]
pub struct FileOptions {
    pub prefix: String,
    pub format: FileFormat,
    pub extension: String,
    pub codec: Codec,
    pub dictionary: bool,
    pub target_bytes: u64,
    pub target_rows: u64,
    /// Of a Parquet row group, an ORC stripe or a block of a `row` file.
    pub block_bytes: u64,
    /// One for each column.
    pub stats: Vec<StatsMode>,
    pub dense_stats: bool,
    pub indexes: Vec<FileIndex>,
    pub parquet_blooms: Vec<super::ParquetBloom>,
    /// The most bytes of a file's indexes that its manifest entry holds.
    pub embedded_index_bytes: u64,
}

impl FileOptions {
    /// For files that no query filters.
    pub fn unindexed(self) -> Self {
        Self { indexes: Vec::new(), parquet_blooms: Vec::new(), ..self }
    }
}

#[derive(Clone, Debug)]
pub struct ManifestOptions {
    pub codec: Codec,
    pub target_bytes: u64,
    pub merge_min_count: usize,
    pub full_merge_bytes: u64,
}

impl Options {
    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn set_default(&mut self, key: &str, value: &str) {
        self.0.entry(key.to_owned()).or_insert_with(|| value.to_owned());
    }

    pub fn get<T: Spelled>(&self, key: &str) -> Result<Option<T>> {
        self.text(key).map(|text| parse(key, text)).transpose()
    }

    pub fn flag(&self, key: &str, default: bool) -> Result<bool> {
        Ok(self.get(key)?.unwrap_or(default))
    }

    pub fn duration(&self, key: &str) -> Result<Option<i64>> {
        // To Java's `TimeUtils`, a bare number is milliseconds.
        match self.text(key).map(|text| text.trim().parse::<u32>()) {
            Some(Ok(millis)) => Ok(Some(millis.into())),
            _ => Ok(self.get(key)?.map(|Millis(millis)| millis)),
        }
    }

    pub fn positive_size(&self, key: &str, default: u64) -> Result<u64> {
        positive(key, self.get(key)?.map_or(default, |Size(bytes)| bytes))
    }

    pub fn ignore_delete(&self) -> Result<bool> {
        let older = ["first-row.ignore-delete", "deduplicate.ignore-delete", "partial-update.ignore-delete"];
        let key = ["ignore-delete"].into_iter().chain(older).find(|key| self.text(key).is_some());
        key.map_or(Ok(false), |key| self.flag(key, false))
    }

    pub fn write_only(&self) -> Result<bool> {
        self.flag("write-only", self.flag("write.compaction-skip", false)?)
    }

    /// The key and the value that hold at a level, which only a key table's files have.
    pub fn at_level(&self, key: &str, level: Option<i32>) -> Option<(String, &str)> {
        let per_level = format!("{key}.per.level");
        let levels = self.text(&per_level).into_iter().flat_map(|text| text.split(','));
        match levels
            .filter_map(|pair| pair.split_once(':'))
            .find(|(named, _)| named.trim().parse().ok().is_some_and(|named| Some(named) == level))
        {
            Some((_, value)) => Some((per_level, value.trim())),
            None => self.text(key).map(|value| (key.to_owned(), value)),
        }
    }

    pub fn for_files(&self, fields: &[Field], level: Option<i32>) -> Result<FileOptions> {
        let format = self.file_format(level)?;
        let codec = self.codec(format, level)?;
        // No ORC file would give these values to readers in every time zone. A table may mix formats.
        let shifts = format == FileFormat::Orc && self.shifts_any_of(fields);
        let format = if shifts { FileFormat::Parquet } else { format };
        let named_in_files = self.flag("file.suffix.include.compression", false)?;
        let prefix = self.text("data-file.prefix").unwrap_or("data-");
        if prefix.contains(|c: char| c == '/' || c == '\\' || c.is_control()) || prefix.len() > 100 {
            let message = "`data-file.prefix` must be the start of a file's name, in at most 100 bytes";
            return Err(Error::invalid(message).for_option("data-file.prefix"));
        }
        let block_bytes = match format {
            FileFormat::Parquet => self.positive_size("parquet.block.size", 128 << 20)?,
            FileFormat::Orc => self.positive_size("orc.stripe.size", 64 << 20)?,
            FileFormat::Avro => 64 << 20,
            FileFormat::Row => 64 << 10,
            FileFormat::Vortex => 8 << 20,
        };
        Ok(FileOptions {
            prefix: prefix.to_owned(),
            format,
            extension: format!("{}{}", if named_in_files { codec.in_file_names() } else { "" }, format.extension()),
            codec,
            dictionary: self.flag("parquet.enable.dictionary", true)?,
            target_bytes: self
                .positive_size("target-file-size", if level.is_some() { 128 << 20 } else { 256 << 20 })?,
            target_rows: positive("target-file-row-num", self.get("target-file-row-num")?.unwrap_or(u64::MAX))?,
            block_bytes: self.positive_size("file.block-size", block_bytes)?,
            stats: self.stats_modes(fields, level)?,
            dense_stats: self.flag("metadata.stats-dense-store", true)?,
            indexes: self.file_indexes(fields)?,
            parquet_blooms: self.parquet_blooms(fields)?,
            embedded_index_bytes: self.get("file-index.in-manifest-threshold")?.map_or(500, |Size(bytes)| bytes),
        })
    }

    fn stats_modes(&self, fields: &[Field], level: Option<i32>) -> Result<Vec<StatsMode>> {
        let usual = match self.at_level("metadata.stats-mode", level) {
            Some((key, text)) => parse(&key, text)?,
            None => StatsMode::Truncate(16),
        };
        let kept: i32 = self.get("metadata.stats-keep-first-n-columns")?.unwrap_or(-1);
        let modes = fields.iter().enumerate().map(|(place, field)| {
            let by_place = if usize::try_from(kept).is_ok_and(|kept| place >= kept) { StatsMode::None } else { usual };
            Ok(self.get(&format!("fields.{}.stats-mode", field.name))?.unwrap_or(by_place))
        });
        modes.collect()
    }

    pub fn for_manifests(&self) -> Result<ManifestOptions> {
        const CODEC: &str = "manifest.compression";
        let codec = match self.text(CODEC).map(|name| name.trim().to_ascii_lowercase()).as_deref() {
            None | Some("zstd" | "zstandard") => Codec::Zstd(1),
            Some("null" | "none") => Codec::None,
            Some("snappy") => Codec::Snappy,
            Some("deflate") => Codec::Gzip,
            Some(other) => {
                let message = format!("`{CODEC}` must be zstd, snappy, deflate or null, not `{other}`");
                return Err(Error::unsupported(message).for_option(CODEC));
            }
        };
        Ok(ManifestOptions {
            codec,
            target_bytes: self.positive_size("manifest.target-file-size", 8 << 20)?,
            // Java's `CoreOptions` has 30, but an edge function reads only six at a time.
            merge_min_count: self.get::<u32>("manifest.merge-min-count")?.unwrap_or(12) as usize,
            full_merge_bytes: self.get("manifest.full-compaction-threshold-size")?.map_or(16 << 20, |Size(size)| size),
        })
    }
}

fn parse<T: Spelled>(key: &str, text: &str) -> Result<T> {
    T::parse_for(key, text).map_err(|refusal| Error::invalid(refusal.to_string()).for_option(key))
}

fn positive(key: &str, value: u64) -> Result<u64> {
    if value == 0 { Err(Error::invalid(format!("`{key}` must be more than 0")).for_option(key)) } else { Ok(value) }
}

impl Spelled for StatsMode {
    const EXPECTED: &'static str = "none, counts, truncate(n) or full";

    fn parse(text: &str) -> Option<Self> {
        match text {
            "none" => Some(Self::None),
            "counts" => Some(Self::Counts),
            "full" => Some(Self::Full),
            _ => {
                let length: i32 = text.strip_prefix("truncate(")?.strip_suffix(')')?.parse().ok()?;
                (length > 0).then_some(Self::Truncate(length as usize))
            }
        }
    }
}
