//! Splices encoded column chunks into a data file.
//!
//! A newly written file of a key table holds each key once, so one sequence number serves all its
//! rows. That column is made here, which also lets a commit renumber a file cheaply.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use bytes::{Buf, Bytes};
use lakelet_kernels::chunk;
use parquet::bloom_filter::Sbbf;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::index_reader::{decode_column_index, decode_offset_index};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, TypePtr};

use super::file::TRAILER_BYTES;
use super::{ParquetFile, compression, schema};
use crate::base::env::ObjectWriter;
use crate::base::error::{Error, Result};
use crate::format::data::{KEY_PREFIX, SEQUENCE_COLUMN, file_columns, sequence_field};
use crate::model::schema::{Codec, Layout};

pub struct Assembler {
    file: SerializedFileWriter<Vec<u8>>,
    object: ObjectWriter,
    codec: Codec,
    /// The sequence number of all rows, unless the sources hold their own.
    sequence: Option<i64>,
}

impl Assembler {
    pub fn new(layout: &Layout, codec: Codec, sequence: Option<i64>, object: ObjectWriter) -> Result<Self> {
        let message = schema::message(&file_columns(layout)?.0)?;
        // A table without a key has this column only where rows store their lineage.
        let sequence = sequence.filter(|_| layout.has_key());
        Ok(Self { file: SerializedFileWriter::new(Vec::new(), message, Arc::default())?, object, codec, sequence })
    }

    pub fn bytes_written(&self) -> u64 {
        self.file.bytes_written() as u64
    }

    /// Adds every row group of a segment, or of a data file of the same schema.
    pub fn append(&mut self, source: &ParquetFile) -> Result<()> {
        let leaves = self.file.schema_descr().columns().to_vec();
        for group in source.metadata.row_groups() {
            let chunks = Chunk::read_all(source, group.columns())?;
            let longest = chunks.values().map(|chunk| chunk.pages.len()).max().unwrap_or(0);
            // A key's column is stored twice.
            let bytes = chunks.values().map(|chunk| chunk.pages.len()).sum::<usize>() + longest;
            self.file.inner_mut().reserve(bytes);
            let mut target = self.file.next_row_group()?;
            for leaf in &leaves {
                let mut path = leaf.path().parts().to_vec();
                if let Some(sequence) = self.sequence.filter(|_| path[0] == SEQUENCE_COLUMN) {
                    let chunk = sequence_chunk(self.codec, sequence, group.num_rows() as usize)?;
                    target.append_column(&chunk.pages, chunk.description)?;
                    continue;
                }
                // A key's column repeats the value's.
                path[0] = path[0].strip_prefix(KEY_PREFIX).unwrap_or(&path[0]).to_owned();
                let lacking = || Error::corrupt(source.path(), format!("it lacks the column {}", path.join(".")));
                let chunk = chunks.get(&path[..]).ok_or_else(lacking)?;
                let described = chunk.described_as(leaf, group.num_rows() as u64);
                target.append_column(chunk, described.map_err(|cause| Error::corrupt(source.path(), cause))?)?;
            }
            target.close()?;
            self.file.flush().map_err(Error::internal)?;
            self.object.write(&std::mem::take(self.file.inner_mut()))?;
        }
        Ok(())
    }

    /// Gives the file's size.
    pub fn finish(mut self) -> Result<u64> {
        self.file.finish()?;
        let (size, leaves) = (self.bytes_written(), self.file.schema_descr().num_columns());
        declare_type_defined_orders(self.file.inner_mut(), leaves)?;
        self.object.write(self.file.inner_mut())?;
        self.object.finish()?;
        Ok(size)
    }
}

fn sequence_chunk(codec: Codec, value: i64, rows: usize) -> Result<chunk::Chunk> {
    let repeat = |rows| Ok(Arc::new(Int64Array::from_value(value, rows)) as ArrayRef);
    constant_chunk(codec, schema::message(&[sequence_field()])?, &repeat, rows)
}

/// `message` has one scalar column, and `repeat` gives so many rows of its value.
pub(super) fn constant_chunk(
    codec: Codec,
    message: TypePtr,
    repeat: &dyn Fn(usize) -> Result<ArrayRef>,
    rows: usize,
) -> Result<chunk::Chunk> {
    const STEP: usize = 8192;
    let values = repeat(rows.min(STEP))?;
    let parts: Vec<_> = (0..rows).step_by(STEP).map(|start| values.slice(0, STEP.min(rows - start))).collect();
    let chunk = chunk::Encoder::new(compression(codec)?, true)?.encode(&SchemaDescriptor::new(message), &parts)?.pop();
    chunk.ok_or_else(|| Error::internal("a constant column has no leaf"))
}

/// The library declares newer sort orders for floats and INT96, which older readers
/// refuse or take as a reason to ignore statistics. Ours hold under the classic order
/// too. The orders end the footer, as one Thrift union of three bytes for each leaf.
pub(super) fn declare_type_defined_orders(end_of_file: &mut [u8], leaves: usize) -> Result<()> {
    const TYPE_DEFINED: u8 = 0x1c;
    let end = end_of_file.len().saturating_sub(TRAILER_BYTES + 1);
    let start = end.saturating_sub(3 * leaves);
    for order in end_of_file[start..end].chunks_mut(3) {
        match order {
            [member @ (TYPE_DEFINED | 0x2c | 0x3c), 0, 0] => *member = TYPE_DEFINED,
            _ => return Err(Error::internal("the Parquet footer does not end with its column orders")),
        }
    }
    Ok(())
}

/// One column of a row group, with its page indexes still encoded.
pub(super) struct Chunk<'a> {
    metadata: &'a ColumnChunkMetaData,
    pages: Bytes,
    column_index: Bytes,
    offset_index: Bytes,
    bloom_filter: Bytes,
}

impl<'a> Chunk<'a> {
    pub fn read_all(source: &ParquetFile, columns: &'a [ColumnChunkMetaData]) -> Result<HashMap<&'a [String], Self>> {
        let pages = |column: &ColumnChunkMetaData| {
            let (start, length) = column.byte_range();
            Some(start..start + length)
        };
        let pages = read_together(source, columns.iter().map(pages).collect())?;
        let column_indexes = read_together(source, columns.iter().map(|column| column.column_index_range()).collect())?;
        let offset_indexes = read_together(source, columns.iter().map(|column| column.offset_index_range()).collect())?;
        let filter = |column: &ColumnChunkMetaData| {
            let start = u64::try_from(column.bloom_filter_offset()?).ok()?;
            Some(start..start + u64::try_from(column.bloom_filter_length()?).ok()?)
        };
        let filters = read_together(source, columns.iter().map(filter).collect())?;
        let parts = columns.iter().zip(pages).zip(column_indexes.into_iter().zip(offset_indexes)).zip(filters);
        let chunks = parts.map(|(((metadata, pages), (column_index, offset_index)), bloom_filter)| {
            (metadata.column_path().parts(), Self { metadata, pages, column_index, offset_index, bloom_filter })
        });
        Ok(chunks.collect())
    }

    pub fn described_as(&self, leaf: &ColumnDescPtr, rows: u64) -> parquet::errors::Result<ColumnCloseResult> {
        let old = self.metadata;
        let mut metadata = ColumnChunkMetaData::builder(leaf.clone())
            .set_compression_codec(old.compression_codec())
            .set_encodings_mask(*old.encodings_mask())
            .set_total_compressed_size(old.compressed_size())
            .set_total_uncompressed_size(old.uncompressed_size())
            .set_num_values(old.num_values())
            .set_data_page_offset(old.data_page_offset())
            .set_dictionary_page_offset(old.dictionary_page_offset())
            .set_unencoded_byte_array_data_bytes(old.unencoded_byte_array_data_bytes());
        if let Some(statistics) = old.statistics() {
            metadata = metadata.set_statistics(statistics.clone());
        }
        let column_index =
            (!self.column_index.is_empty()).then(|| decode_column_index(&self.column_index, old.column_type()));
        let offset_index = (!self.offset_index.is_empty()).then(|| decode_offset_index(&self.offset_index));
        Ok(ColumnCloseResult {
            bytes_written: self.pages.len() as u64,
            rows_written: rows,
            metadata: metadata.build()?,
            bloom_filter: (!self.bloom_filter.is_empty()).then(|| Sbbf::from_bytes(&self.bloom_filter)).transpose()?,
            column_index: column_index.transpose()?,
            offset_index: offset_index.transpose()?,
        })
    }
}

/// Reads neighbouring ranges as one. An absent range gives no bytes.
fn read_together(source: &ParquetFile, ranges: Vec<Option<Range<u64>>>) -> Result<Vec<Bytes>> {
    let present = || ranges.iter().flatten();
    let (Some(start), Some(end)) = (present().map(|range| range.start).min(), present().map(|range| range.end).max())
    else {
        return Ok(vec![Bytes::new(); ranges.len()]);
    };
    let whole = source.read(std::slice::from_ref(&(start..end)))?.pop().unwrap_or_default();
    let part = |range: &Range<u64>| whole.slice((range.start - start) as usize..(range.end - start) as usize);
    Ok(ranges.iter().map(|range| range.as_ref().map(part).unwrap_or_default()).collect())
}

impl Length for Chunk<'_> {
    fn len(&self) -> u64 {
        self.metadata.byte_range().0 + self.pages.len() as u64
    }
}

/// The library asks for a chunk at its place in the file that it came from.
impl ChunkReader for Chunk<'_> {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(self.get_bytes(start, self.pages.len())?.reader())
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        let whole = start == self.metadata.byte_range().0 && length == self.pages.len();
        whole.then(|| self.pages.clone()).ok_or_else(|| ParquetError::General("a chunk is spliced whole".into()))
    }
}
