//! Joins segments into one data or changelog file, and describes it for a manifest.

use super::blobs::BlobFiles;
use super::indexes::attach;
use super::segments::{Segment, Summary};
use crate::base::env::Storage;
use crate::base::error::Result;
use crate::format::data::Assembler;
use crate::format::manifest::{BucketId, DataFile, Entry, SOURCE_APPEND};
use crate::format::stats::{ColumnStats, Stats};
use crate::format::{binary_row, paths, wall_clock};
use crate::model::datum::Datum;
use crate::model::schema::{FileOptions, Layout, POSTPONED, StatsMode};

/// As in Java's `StatsCollectorFactories`, whatever the table's mode.
const KEY_STATS: StatsMode = StatsMode::Truncate(128);
/// A footer describes each column of each row group. Its writer and every reader hold all of it in memory.
const MOST_CHUNKS: usize = 20_000;

pub struct DataFileWriter {
    pub bucket: BucketId,
    pub path: String,
    pub summary: Summary,
    storage: Storage,
    sequence: Option<i64>,
    assembler: Assembler,
    /// One for each column of each segment.
    chunks: usize,
    /// A caller that writes rows with blobs must set, fill and finish these.
    pub blobs: Option<BlobFiles>,
}

impl DataFileWriter {
    /// `sequence` is the sequence number of all rows, unless the segments hold their own.
    pub fn new(
        storage: &Storage,
        layout: &Layout,
        options: &FileOptions,
        bucket: &BucketId,
        stem: &str,
        sequence: Option<i64>,
    ) -> Result<Self> {
        let path = format!(
            "{}/{}{stem}.{}",
            paths::bucket_folder(layout, &bucket.0, bucket.1)?,
            options.prefix,
            options.extension
        );
        let assembler = Assembler::new(layout, options, sequence, storage.create(&path))?;
        Ok(Self {
            bucket: bucket.clone(),
            path,
            summary: Summary::default(),
            storage: storage.clone(),
            sequence,
            assembler,
            chunks: 0,
            blobs: None,
        })
    }

    pub fn has_room_for(&self, segment: &Segment, options: &FileOptions) -> bool {
        self.summary.rows + segment.summary.rows <= options.target_rows && !self.is_full(options)
    }

    pub fn is_full(&self, options: &FileOptions) -> bool {
        let has_long_footer = self.chunks >= MOST_CHUNKS && options.target_bytes < u64::MAX;
        has_long_footer
            || self.assembler.bytes_written() >= options.target_bytes
            || self.blobs.as_ref().is_some_and(BlobFiles::are_full)
    }

    pub fn add(&mut self, Segment { payload, summary, .. }: Segment) -> Result<()> {
        self.chunks += summary.stats.len();
        self.summary.append(summary);
        self.assembler.append(payload)
    }

    /// The entry is that of a new write, on level 0. A file of indexes beside this one joins `paths`.
    pub fn finish(self, layout: &Layout, options: &FileOptions, paths: &mut Vec<String>) -> Result<Entry> {
        let Self { bucket: (partition, bucket), path, summary, storage, sequence, assembler, .. } = self;
        let key_stats =
            layout.key.iter().zip(&layout.key_types).map(|(&place, kind)| (kind, &summary.stats[place], KEY_STATS));
        let (min_sequence, max_sequence) = match summary.stats.get(layout.fields().len() + 1).map(|stats| &stats.bounds)
        {
            Some(Some((Datum::Int(least), Datum::Int(greatest)))) => (*least as i64, *greatest as i64),
            _ => (sequence.unwrap_or(0), sequence.unwrap_or(0)),
        };
        let stats = Vec::from_iter(summary.stats.iter().map(Some));
        let mut file = DataFile {
            min_key: binary_row::encode(&layout.key_types, &summary.first_key),
            max_key: binary_row::encode(&layout.key_types, &summary.last_key),
            key_stats: Stats::new(key_stats),
            min_sequence,
            max_sequence,
            creation_time: Some(stamp(layout, bucket, storage.platform().now())),
            deleted_rows: Some(summary.deleted_rows),
            ..describe(layout, options, (&path, assembler.finish()?), summary.rows, &stats)
        };
        attach(&storage, &path, summary.indexes, options, &mut file, paths)?;
        Ok(Entry { deletes: false, partition, bucket, total_buckets: layout.total_buckets(), file })
    }
}

/// A new file of an append table, given with its size. `stats` has those of each column that are known.
pub(super) fn describe(
    layout: &Layout,
    options: &FileOptions,
    (path, size): (&str, u64),
    rows: u64,
    stats: &[Option<&ColumnStats>],
) -> DataFile {
    let (fields, unknown) = (layout.fields(), ColumnStats::default());
    let mode = |place: usize| stats[place].map_or(StatsMode::None, |_| options.stats[place]);
    let kept =
        Vec::from_iter((0..fields.len()).filter(|&place| !options.dense_stats || mode(place) != StatsMode::None));
    let column = |&place: &usize| (&fields[place].data_type.kind, stats[place].unwrap_or(&unknown), mode(place));
    let kept_names = || kept.iter().map(|&place| fields[place].name.clone()).collect();
    DataFile {
        name: paths::file_name(path).to_owned(),
        size,
        rows,
        min_key: binary_row::encode(&[], &[]),
        max_key: binary_row::encode(&[], &[]),
        key_stats: Stats::new([]),
        value_stats: Stats::new(kept.iter().map(column)),
        min_sequence: 0,
        max_sequence: 0,
        schema_id: layout.schema.id,
        level: 0,
        extra_files: Vec::new(),
        creation_time: None,
        deleted_rows: Some(0),
        embedded_index: None,
        source: Some(SOURCE_APPEND),
        value_stats_columns: (kept.len() < fields.len()).then(kept_names),
        external_path: None,
        first_row_id: None,
        write_columns: None,
        write_column_sequences: None,
    }
}

/// Java reads a file's time of creation as that of its own wall clock. Where that matters, we give the time of the zone
/// that does no harm in any other.
pub(super) fn stamp(layout: &Layout, bucket: i32, now: i64) -> i64 {
    let options = &layout.schema.options;
    if options.text("partition.expiration-strategy") == Some("update-time") {
        // No JVM must find the partition older than it is.
        now.saturating_add(wall_clock::MOST_AHEAD)
    } else if bucket == POSTPONED {
        // Whatever a JVM postpones later must be replayed later.
        now.saturating_sub(wall_clock::MOST_BEHIND)
    } else {
        now
    }
}
