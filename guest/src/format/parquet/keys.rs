//! Text of few values is decoded as keys into its dictionary, and then spelled out by a kernel. The library would leave
//! the sandbox for the copy of each value.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType as Arrow, FieldRef, Schema};
use arrow_select::take::take;
use lakelet_kernels::picked;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::file::metadata::ColumnChunkMetaData;

use crate::base::error::Result;

const FEWEST_ROWS: i64 = 1 << 13;
const DICTIONARY_BYTES: i64 = 8 << 10;

/// Gives nothing if no column gains by it.
pub(super) fn as_keys(plain: &ArrowReaderMetadata) -> Option<ArrowReaderMetadata> {
    let (metadata, schema) = (plain.metadata(), plain.parquet_schema());
    if metadata.file_metadata().num_rows() < FEWEST_ROWS {
        return None;
    }
    let is_keys = |chunk: &ColumnChunkMetaData| {
        let dictionary = chunk.dictionary_page_offset().map(|start| chunk.data_page_offset().saturating_sub(start));
        // A plain value takes at least four bytes.
        let is_dense = chunk.uncompressed_size() / 2 <= chunk.num_values().max(DICTIONARY_BYTES);
        is_dense && dictionary.is_some_and(|bytes| (1..=DICTIONARY_BYTES).contains(&bytes))
    };
    let (mut fields, mut has_keys) = (plain.schema().fields().to_vec(), false);
    for leaf in 0..schema.num_columns() {
        let field = fields.get_mut(schema.get_column_root_idx(leaf))?;
        if *field.data_type() == Arrow::Utf8
            && metadata.row_groups().iter().all(|group| group.columns().get(leaf).is_some_and(is_keys))
        {
            Arc::make_mut(field).set_data_type(Arrow::Dictionary(Arrow::Int32.into(), Arrow::Utf8.into()));
            has_keys = true;
        }
    }
    let options = has_keys.then(|| ArrowReaderOptions::new().with_schema(Schema::new(fields).into()))?;
    ArrowReaderMetadata::try_new(metadata.clone(), options).ok()
}

pub(super) fn spelled_out(batch: RecordBatch) -> Result<RecordBatch> {
    if batch.columns().iter().all(|column| column.as_any_dictionary_opt().is_none()) {
        return Ok(batch);
    }
    let plain = |(field, column): (&FieldRef, &ArrayRef)| {
        let Some(keys) = column.as_any_dictionary_opt() else { return Ok((field.clone(), column.clone())) };
        let column = picked::plain(column).map_or_else(|| take(keys.values(), keys.keys(), None), Ok)?;
        Ok((field.as_ref().clone().with_data_type(Arrow::Utf8).into(), column))
    };
    let (fields, columns): (Vec<FieldRef>, _) =
        batch.schema_ref().fields().iter().zip(batch.columns()).map(plain).collect::<Result<_>>()?;
    Ok(RecordBatch::try_new(Schema::new(fields).into(), columns)?)
}
