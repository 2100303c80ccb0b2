//! Reads a Parquet file, by ranges unless it is small.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use bytes::Bytes;
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, RowSelection};
use parquet::arrow::push_decoder::{ParquetPushDecoder, ParquetPushDecoderBuilder};
use parquet::basic::Type as Physical;
use parquet::file::metadata::{
    ColumnChunkMetaData, PageIndexPolicy, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataPushDecoder,
    ParquetMetaDataReader,
};
use parquet::schema::types::SchemaDescriptor;

use super::int96::stand_in_schema;
use crate::base::error::{Result, while_decoding};
use crate::format::ranged::RangedFile;

/// The footer's length and the magic.
pub(super) const TRAILER_BYTES: usize = 8;

#[derive(Clone)]
pub struct ParquetFile {
    source: RangedFile,
    /// With INT96 columns under their stand-in type.
    pub(super) metadata: Arc<ParquetMetaData>,
    has_page_index: bool,
}

fn footer(file: &RangedFile) -> Result<Bytes> {
    let Some(&[a, b, c, d, b'P', b'A', b'R', b'1']) = file.tail.last_chunk::<TRAILER_BYTES>() else {
        return Err(file.damaged("it does not end as a Parquet file does"));
    };
    file.read_before(file.size - TRAILER_BYTES as u64, u32::from_le_bytes([a, b, c, d]).into())
}

impl ParquetFile {
    pub(in crate::format) fn new(source: RangedFile) -> Result<Self> {
        while_decoding(&source.path.clone(), || Self::from_footer(source))
    }

    fn from_footer(source: RangedFile) -> Result<Self> {
        let footer = footer(&source)?;
        let mut metadata = ParquetMetaDataReader::decode_metadata(&footer).map_err(|cause| source.damaged(cause))?;
        let schema = metadata.file_metadata().schema_descr();
        if schema.columns().iter().any(|leaf| leaf.physical_type() == Physical::INT96) {
            let stand_in = SchemaDescriptor::new(stand_in_schema(&schema.root_schema_ptr())?);
            let options = ParquetMetaDataOptions::new().with_schema(stand_in.into());
            metadata = ParquetMetaDataReader::decode_metadata_with_options(&footer, Some(&options))
                .map_err(|cause| source.damaged(cause))?;
        }
        // The library panics on a chunk at a negative place.
        let negative = |chunk: &ColumnChunkMetaData| {
            chunk.compressed_size().min(chunk.data_page_offset()).min(chunk.dictionary_page_offset().unwrap_or(0)) < 0
        };
        if metadata.row_groups().iter().any(|group| group.num_rows() < 0 || group.columns().iter().any(negative)) {
            return Err(source.damaged("its footer holds a negative size"));
        }
        Ok(Self { source, metadata: metadata.into(), has_page_index: false })
    }

    pub fn path(&self) -> &str {
        &self.source.path
    }

    pub fn rows(&self) -> u64 {
        self.metadata.row_groups().iter().map(|group| group.num_rows() as u64).fold(0, u64::saturating_add)
    }

    pub(super) fn read(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.source.read(ranges)
    }

    /// Lets `batches` skip pages, and `rows_that_may_hold` name them.
    pub fn load_page_index(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_page_index, true) {
            return Ok(());
        }
        let source = &self.source;
        let decoder =
            ParquetMetaDataPushDecoder::try_new_with_metadata(source.size, ParquetMetaData::clone(&self.metadata));
        let mut decoder =
            decoder.map_err(|cause| source.damaged(cause))?.with_page_index_policy(PageIndexPolicy::Optional);
        loop {
            match while_decoding(&source.path, || decoder.try_decode()).map_err(|cause| source.damaged(cause))? {
                DecodeResult::Data(metadata) => self.metadata = metadata.into(),
                DecodeResult::Finished => return Ok(()),
                DecodeResult::NeedsData(ranges) => {
                    let parts = source.read(&ranges)?;
                    decoder.push_ranges(ranges, parts).map_err(|cause| source.damaged(cause))?;
                }
            }
        }
    }

    /// All rows or the chosen ones, with those of the named columns that the file has.
    pub fn batches(self, columns: &[&str], rows: Option<&[Range<usize>]>, batch_bytes: u64) -> Result<Batches> {
        let schema = self.metadata.file_metadata().schema_descr();
        let roots = schema.root_schema().get_fields().iter().enumerate();
        let mask =
            ProjectionMask::roots(schema, roots.filter(|(_, root)| columns.contains(&root.name())).map(|(at, _)| at));
        let row_bytes = self.metadata.row_groups().iter().map(|group| {
            let decoded = |chunk: &ColumnChunkMetaData| {
                chunk.unencoded_byte_array_data_bytes().unwrap_or(chunk.uncompressed_size())
            };
            group.columns().iter().map(decoded).fold(0, i64::saturating_add) / group.num_rows().max(1)
        });
        let batch_rows = (batch_bytes as i64 / row_bytes.max().unwrap_or(1).max(1)).clamp(1, 16_384);
        let selection =
            rows.map(|rows| RowSelection::from_consecutive_ranges(rows.iter().cloned(), self.rows() as usize));
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let decoder = ParquetPushDecoderBuilder::try_new_decoder_with_options(self.metadata, options)
            .map(|builder| selection.into_iter().fold(builder, ParquetPushDecoderBuilder::with_row_selection))
            .and_then(|builder| builder.with_projection(mask).with_batch_size(batch_rows as usize).build());
        Ok(Batches { decoder: decoder.map_err(|cause| self.source.damaged(cause))?, source: self.source })
    }
}

pub struct Batches {
    source: RangedFile,
    decoder: ParquetPushDecoder,
}

impl Batches {
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let decoded = while_decoding(&self.source.path, || self.decoder.try_decode());
            match decoded.map_err(|cause| self.source.damaged(cause))? {
                DecodeResult::Data(batch) => return Ok(Some(batch)),
                DecodeResult::Finished => return Ok(None),
                DecodeResult::NeedsData(ranges) => {
                    let parts = self.source.read(&ranges)?;
                    self.decoder.push_ranges(ranges, parts).map_err(|cause| self.source.damaged(cause))?;
                }
            }
        }
    }
}
