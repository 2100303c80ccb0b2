//! Decodes a Parquet file's rows, batch by batch.
//!
//! Each column's decoder has buffers of its own. Where those would outweigh a row group's values, as in wide tables
//! and small files, a row group is decoded whole, a few columns at a time, and no decoder outlives that.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use arrow_select::concat::concat_batches;
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, RowSelection};
use parquet::arrow::push_decoder::{ParquetPushDecoder, ParquetPushDecoderBuilder};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};

use crate::base::error::{Result, while_decoding};
use crate::format::ranged::RangedFile;

/// Most of it is zstd's context.
const DECODER_BYTES: u64 = 96 << 10;
const COLUMNS_AT_ONCE: usize = 64;
/// With less of each column, a batch would cost more for its columns than for its rows.
const LEAST_COLUMN_BYTES: u64 = 1 << 10;

pub struct Batches {
    source: RangedFile,
    metadata: ArrowReaderMetadata,
    /// The places of the wanted columns.
    roots: Vec<usize>,
    /// Of the row groups that are yet to be opened.
    groups: Range<usize>,
    selection: Option<RowSelection>,
    batch_rows: usize,
    /// Absent if row groups are decoded whole.
    decoder: Option<ParquetPushDecoder>,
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
        let (schema, groups) = (metadata.file_metadata().schema_descr(), metadata.row_groups());
        let mut columns = columns.to_vec();
        columns.sort_unstable();
        let roots = schema.root_schema().get_fields().iter().enumerate();
        let roots: Vec<_> = roots.filter(|(_, it)| columns.binary_search(&it.name()).is_ok()).map(|it| it.0).collect();
        let mask = ProjectionMask::roots(schema, roots.iter().copied());
        let leaves = (0..schema.num_columns()).filter(|&leaf| mask.leaf_included(leaf)).count() as u64;
        let is_light = |group| decoded_bytes(group, &|leaf| mask.leaf_included(leaf)) < leaves * DECODER_BYTES;
        let row_bytes = groups.iter().map(|group| decoded_bytes(group, &|_| true) / group.num_rows().max(1) as u64);
        let batch_rows = batch_bytes.max(leaves * LEAST_COLUMN_BYTES) / row_bytes.max().unwrap_or(1).max(1);
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let mut batches = Self {
            metadata: ArrowReaderMetadata::try_new(metadata.clone(), options).map_err(|cause| source.damaged(cause))?,
            source,
            roots,
            groups: 0..groups.len(),
            selection,
            batch_rows: batch_rows.clamp(1, 16_384) as usize,
            decoder: None,
            decoded: VecDeque::new(),
        };
        if !groups.iter().all(is_light) {
            let (all, selection) = (batches.groups.clone(), batches.selection.take());
            batches.decoder = Some(batches.decoder_of(all, &batches.roots, selection, batches.batch_rows)?);
        }
        Ok(batches)
    }

    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if let Some(decoder) = &mut self.decoder {
            return next_of(decoder, &self.source);
        }
        while self.decoded.is_empty()
            && let Some(group) = self.groups.next()
        {
            let Some(whole) = self.decode_whole(group)? else { continue };
            let (rows, step) = (whole.num_rows(), self.batch_rows);
            self.decoded.extend((0..rows).step_by(step).map(|start| whole.slice(start, step.min(rows - start))));
        }
        Ok(self.decoded.pop_front())
    }

    fn decoder_of(
        &self,
        groups: Range<usize>,
        roots: &[usize],
        selection: Option<RowSelection>,
        batch_rows: usize,
    ) -> Result<ParquetPushDecoder> {
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), roots.iter().copied());
        let builder = ParquetPushDecoderBuilder::new_with_metadata(self.metadata.clone());
        let builder = selection.into_iter().fold(builder, ParquetPushDecoderBuilder::with_row_selection);
        let decoder =
            builder.with_row_groups(groups.collect()).with_projection(mask).with_batch_size(batch_rows).build();
        decoder.map_err(|cause| self.source.damaged(cause))
    }

    /// Gives nothing if it has no chosen row.
    fn decode_whole(&mut self, group: usize) -> Result<Option<RecordBatch>> {
        let rows = self.metadata.metadata().row_group(group).num_rows() as usize;
        let selection = self.selection.as_mut().map(|selection| selection.split_off(rows));
        if rows == 0 || selection.as_ref().is_some_and(|selection| !selection.selects_any()) {
            return Ok(None);
        }
        let source = &self.source;
        // All columns are fetched in one round trip.
        let (mut decoders, mut ranges) = (Vec::new(), Vec::new());
        for roots in self.roots.chunks(COLUMNS_AT_ONCE) {
            let mut decoder = self.decoder_of(group..group + 1, roots, selection.clone(), rows)?;
            let DecodeResult::NeedsData(needed) = decode(&mut decoder, source)? else {
                return Err(source.damaged("a row group has no pages"));
            };
            ranges.extend_from_slice(&needed);
            decoders.push((decoder, needed));
        }
        let (mut parts, mut fields, mut columns) = (source.read(&ranges)?.into_iter(), Vec::new(), Vec::new());
        for (mut decoder, needed) in decoders {
            let parts = parts.by_ref().take(needed.len()).collect();
            decoder.push_ranges(needed, parts).map_err(|cause| source.damaged(cause))?;
            let batches = std::iter::from_fn(|| next_of(&mut decoder, source).transpose());
            let batches = batches.collect::<Result<Vec<_>>>()?;
            let Some(first) = batches.first() else { return Err(source.damaged("a row group lacks its rows")) };
            fields.extend_from_slice(first.schema_ref().fields());
            columns.extend_from_slice(concat_batches(first.schema_ref(), &batches)?.columns());
        }
        RecordBatch::try_new(Schema::new(fields).into(), columns).map(Some).map_err(|cause| source.damaged(cause))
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
