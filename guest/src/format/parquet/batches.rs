//! Decodes a Parquet file's rows, batch by batch.
//!
//! Each column's decoder has buffers of its own. Where those would outweigh a row group's values, as in wide tables
//! and small files, a row group is decoded whole, a few columns at a time, and no decoder outlives that. A row
//! group that is too large to hold, as Java's are, is fetched as it is decoded.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::arrow::push_decoder::{ParquetPushDecoder, ParquetPushDecoderBuilder};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};

use super::keys::{as_keys, spelled_out};
use super::windows::Windows;
use super::words::longest_words;
use crate::base::error::{Result, while_decoding};
use crate::format::ranged::RangedFile;

/// Most of it is zstd's context.
const DECODER_BYTES: u64 = 96 << 10;
const COLUMNS_AT_ONCE: usize = 64;
/// With less of each column, a batch would cost more for its columns than for its rows.
const LEAST_COLUMN_BYTES: u64 = 1 << 10;
/// What a batch may take if every row has the longest words, which is seldom so.
const LEAST_WORD_ROOM: u64 = 4 << 20;
/// With less of a row group at a time, its requests would take longer than its bytes.
const LEAST_HELD_BYTES: u64 = 2 << 20;

enum Decoder {
    Held(ParquetPushDecoder),
    Fetching(ParquetRecordBatchReader, Windows),
}

pub struct Batches {
    source: RangedFile,
    metadata: ArrowReaderMetadata,
    /// The places of the wanted columns.
    roots: Vec<usize>,
    /// Of the row groups that are yet to be opened.
    groups: Range<usize>,
    selection: Option<RowSelection>,
    /// Whether each leaf is wanted.
    mask: ProjectionMask,
    batch_bytes: u64,
    /// Of the open row group, unless that was decoded whole.
    decoder: Option<Decoder>,
    decoded: VecDeque<RecordBatch>,
}

/// About the bytes of some of its leaves, once they are decoded.
fn decoded_bytes(group: &RowGroupMetaData, counts: &dyn Fn(usize) -> bool) -> u64 {
    let bytes = |chunk: &ColumnChunkMetaData| {
        // A dictionary or a run makes numbers look smaller than they are.
        let slots = chunk.num_values().max(group.num_rows()).saturating_mul(8);
        chunk.unencoded_byte_array_data_bytes().unwrap_or(chunk.uncompressed_size()).max(slots) as u64
    };
    let chunks = group.columns().iter().enumerate().filter(|(leaf, _)| counts(*leaf));
    chunks.map(|(_, chunk)| bytes(chunk)).fold(0, u64::saturating_add)
}

impl Batches {
    pub(super) fn new(
        (source, metadata): (RangedFile, Arc<ParquetMetaData>),
        columns: &[&str],
        selection: Option<RowSelection>,
        batch_bytes: u64,
    ) -> Result<Self> {
        let schema = metadata.file_metadata().schema_descr();
        let mut columns = columns.to_vec();
        columns.sort_unstable();
        let roots = schema.root_schema().get_fields().iter().enumerate();
        let roots: Vec<_> = roots.filter(|(_, it)| columns.binary_search(&it.name()).is_ok()).map(|it| it.0).collect();
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let plain = ArrowReaderMetadata::try_new(metadata.clone(), options).map_err(|cause| source.damaged(cause))?;
        Ok(Self {
            mask: ProjectionMask::roots(schema, roots.iter().copied()),
            groups: 0..metadata.num_row_groups(),
            metadata: as_keys(&plain).unwrap_or(plain),
            source,
            roots,
            selection,
            batch_bytes,
            decoder: None,
            decoded: VecDeque::new(),
        })
    }

    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let batch = match &mut self.decoder {
                Some(Decoder::Held(decoder)) => next_of(decoder, &self.source)?,
                Some(Decoder::Fetching(reader, windows)) => {
                    while_decoding(&self.source.path, || reader.next()).transpose().map_err(|it| windows.blame(it))?
                }
                None => self.decoded.pop_front(),
            };
            if let Some(batch) = batch {
                return spelled_out(batch).map(Some);
            }
            self.decoder = None;
            let Some(group) = self.groups.next() else { return Ok(None) };
            self.open(group)?;
        }
    }

    fn open(&mut self, place: usize) -> Result<()> {
        let (source, group) = (&self.source, self.metadata.metadata().row_group(place));
        let rows = group.num_rows() as usize;
        let selection = self.selection.as_mut().map(|selection| selection.split_off(rows));
        if rows == 0 || selection.as_ref().is_some_and(|selection| !selection.selects_any()) {
            return Ok(());
        }
        let is_wanted = |leaf| self.mask.leaf_included(leaf);
        let leaves = (0..group.num_columns()).filter(|&leaf| is_wanted(leaf)).count() as u64;
        let batch_bytes = self.batch_bytes.max(leaves * LEAST_COLUMN_BYTES);
        let row_bytes = decoded_bytes(group, &|_| true) / rows as u64;
        let step = (batch_bytes / row_bytes.max(1)).clamp(1, 16_384) as usize;
        let is_light = decoded_bytes(group, &is_wanted) < leaves * DECODER_BYTES;
        let decoder_of = |roots: &[usize], batch_rows| {
            let mask = ProjectionMask::roots(self.metadata.parquet_schema(), roots.iter().copied());
            let builder = ParquetPushDecoderBuilder::new_with_metadata(self.metadata.clone());
            let builder = selection.iter().cloned().fold(builder, ParquetPushDecoderBuilder::with_row_selection);
            let decoder = builder.with_row_groups(vec![place]).with_projection(mask).with_batch_size(batch_rows);
            decoder.build().map_err(|cause| source.damaged(cause))
        };

        // All columns are fetched in one round trip.
        let (shares, at_once) =
            if is_light { (self.roots.chunks(COLUMNS_AT_ONCE).collect(), rows) } else { (vec![&self.roots[..]], step) };
        let (mut decoders, mut ranges) = (Vec::new(), Vec::new());
        for roots in shares {
            let mut decoder = decoder_of(roots, at_once)?;
            if !roots.is_empty() {
                let DecodeResult::NeedsData(needed) = decode(&mut decoder, source)? else {
                    return Err(source.damaged("a row group has no pages"));
                };
                ranges.extend(needed);
            }
            decoders.push((decoder, ranges.len()));
        }
        let room = (4 * batch_bytes).max(if is_light { 4 * leaves * DECODER_BYTES } else { 0 }).max(LEAST_WORD_ROOM);
        let fitting = |ranges: &[Range<u64>], parts: &[Bytes]| {
            while_decoding(&source.path, || room / longest_words(group, ranges, parts).max(1)).max(1)
        };
        let most_held = (4 * batch_bytes).max(LEAST_HELD_BYTES);
        if !is_light && ranges.iter().map(|range| range.end.saturating_sub(range.start)).sum::<u64>() > most_held {
            let chunks = group.columns().iter().enumerate().filter(|(leaf, _)| is_wanted(*leaf)).map(|it| it.1);
            let windows = Windows::open(source, chunks, most_held)?;
            let (ranges, parts) = windows.held();
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(windows.clone(), self.metadata.clone());
            let builder = selection.into_iter().fold(builder, ParquetRecordBatchReaderBuilder::with_row_selection);
            let builder = builder.with_row_groups(vec![place]).with_projection(self.mask.clone());
            let builder = builder.with_batch_size(step.min(fitting(&ranges, &parts) as usize));
            let reader = while_decoding(&source.path, || builder.build()).map_err(|cause| windows.blame(cause))?;
            self.decoder = Some(Decoder::Fetching(reader, windows));
            return Ok(());
        }
        let parts = source.read(&ranges)?;

        let fitting = fitting(&ranges, &parts);
        let is_heavier = fitting < at_once.min(rows) as u64;
        if is_heavier {
            decoders = vec![(decoder_of(&self.roots, step.min(fitting as usize))?, ranges.len())];
        }
        let (mut start, mut fields, mut columns) = (0, Vec::new(), Vec::new());
        for (mut decoder, end) in decoders {
            let pushed = decoder.push_ranges(ranges[start..end].to_vec(), parts[start..end].to_vec());
            pushed.map_err(|cause| source.damaged(cause))?;
            if is_heavier || !is_light {
                self.decoder = Some(Decoder::Held(decoder));
                return Ok(());
            }
            let batches = std::iter::from_fn(|| next_of(&mut decoder, source).transpose());
            let batches = batches.collect::<Result<Vec<_>>>()?;
            let Some(first) = batches.first() else { return Err(source.damaged("a row group lacks its rows")) };
            fields.extend_from_slice(first.schema_ref().fields());
            columns.extend_from_slice(concat_batches(first.schema_ref(), &batches)?.columns());
            start = end;
        }
        let whole = RecordBatch::try_new(Schema::new(fields).into(), columns).map_err(|cause| source.damaged(cause))?;
        let rows = whole.num_rows();
        self.decoded.extend((0..rows).step_by(step).map(|start| whole.slice(start, step.min(rows - start))));
        Ok(())
    }
}

fn decode(decoder: &mut ParquetPushDecoder, source: &RangedFile) -> Result<DecodeResult<RecordBatch>> {
    while_decoding(&source.path, || decoder.try_decode()).map_err(|cause| source.damaged(cause))
}

fn next_of(decoder: &mut ParquetPushDecoder, source: &RangedFile) -> Result<Option<RecordBatch>> {
    loop {
        match decode(decoder, source)? {
            DecodeResult::Data(batch) => return Ok(Some(batch)),
            DecodeResult::Finished => return Ok(None),
            DecodeResult::NeedsData(ranges) => {
                let parts = source.read(&ranges)?;
                decoder.push_ranges(ranges, parts).map_err(|cause| source.damaged(cause))?;
            }
        }
    }
}
