//! Reads a Parquet file, by ranges unless it is small.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::DecodeResult;
use parquet::arrow::arrow_reader::RowSelection;
use parquet::basic::Type as Physical;
use parquet::file::metadata::{
    ColumnChunkMetaData, PageIndexPolicy, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataPushDecoder,
    ParquetMetaDataReader,
};
use parquet::schema::types::SchemaDescriptor;

use super::Batches;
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
        let selection =
            rows.map(|rows| RowSelection::from_consecutive_ranges(rows.iter().cloned(), self.rows() as usize));
        Batches::new((self.source, self.metadata), columns, selection, batch_bytes)
    }
}
