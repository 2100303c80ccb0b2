//! Encodes columns as a segment: a Parquet file of one row group.

use std::slice;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::DataType as Arrow;
use lakelet_kernels::chunk::{Bound, Bounds, Chunk, Encoder};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;

use super::{RowGroup, assemble, bloom, compression, schema};
use crate::base::error::{Error, Result};
use crate::format::stats::ColumnStats;
use crate::model::datum::{Datum, nanos_in};
use crate::model::schema::{FileOptions, ParquetBloom};
use crate::model::types::Field;

/// Takes one column after another, so that only one is ever held unencoded.
pub struct SegmentWriter<'a> {
    encoder: Encoder,
    blooms: Vec<ParquetBloom>,
    fields: Vec<Field>,
    leaves: Vec<Leaf<'a>>,
}

enum Leaf<'a> {
    Encoded(Chunk),
    Stored(assemble::Chunk<'a>, ColumnCloseResult),
}

impl<'a> SegmentWriter<'a> {
    pub fn new(options: &FileOptions) -> Result<Self> {
        let encoder = Encoder::new(compression(options.codec)?, options.dictionary)?;
        Ok(Self { encoder, blooms: options.parquet_blooms.clone(), fields: Vec::new(), leaves: Vec::new() })
    }

    pub fn add_column(&mut self, field: &Field, parts: &[ArrayRef]) -> Result<ColumnStats> {
        self.fields.push(field.clone());
        let schema = SchemaDescriptor::new(schema::message(slice::from_ref(field))?);
        let (mut chunks, mut stats) = (self.encoder.encode(&schema, parts)?, None);
        if let Some(chunk) = chunks.first_mut().filter(|_| schema.get_column_root(0).is_primitive()) {
            stats = stats_of(chunk, &field.data_type.kind.arrow_type());
            if let Some(wanted) = self.blooms.iter().find(|wanted| wanted.column == field.name) {
                chunk.description.bloom_filter = bloom::filter(wanted, &schema.column(0), parts)?;
            }
        }
        self.leaves.extend(chunks.into_iter().map(Leaf::Encoded));
        stats.map_or_else(|| ColumnStats::of_parts(parts), Ok)
    }

    /// Takes the column as a stored row group has it, without decoding it. The group must be able to `splice` it.
    pub fn add_stored(&mut self, field: &Field, group: &RowGroup<'a>) -> Result<()> {
        self.fields.push(field.clone());
        let damaged = |cause: &dyn std::fmt::Display| Error::corrupt(group.file.path(), cause);
        let mut chunks = assemble::Chunk::read_all(group.file, group.leaves_of(field))?;
        for leaf in SchemaDescriptor::new(schema::message(slice::from_ref(field))?).columns() {
            let chunk = chunks.remove(leaf.path().parts()).ok_or_else(|| damaged(&"it lacks a column"))?;
            let described = chunk.described_as(leaf, group.rows.len() as u64).map_err(|cause| damaged(&cause))?;
            self.leaves.push(Leaf::Stored(chunk, described));
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        let bytes = |leaf: &Leaf| match leaf {
            Leaf::Encoded(chunk) => chunk.description.bytes_written,
            Leaf::Stored(_, described) => described.bytes_written,
        };
        let size: u64 = self.leaves.iter().map(|leaf| bytes(leaf) + 2048).sum();
        let message = schema::message(&self.fields)?;
        let mut file = SerializedFileWriter::new(Vec::with_capacity(size as usize), message, Arc::default())?;
        let mut row_group = file.next_row_group()?;
        for leaf in self.leaves {
            match leaf {
                Leaf::Encoded(chunk) => row_group.append_column(&chunk.pages, chunk.description)?,
                Leaf::Stored(chunk, described) => row_group.append_column(&chunk, described)?,
            }
        }
        row_group.close()?;
        Ok(file.into_inner()?)
    }
}

/// Gives nothing for a column with a NaN, which has another place in Paimon's order.
fn stats_of(chunk: &Chunk, data_type: &Arrow) -> Option<ColumnStats> {
    let datum = |bound: &Bound| match (bound, data_type) {
        (Bound::Int(ticks), Arrow::Timestamp(unit, _)) => Datum::Int(ticks * i128::from(nanos_in(*unit))),
        (Bound::Int(value), _) => Datum::Int(*value),
        (Bound::Float(value), _) => Datum::Float(*value),
        (Bound::Bytes(bytes), _) => Datum::Bytes(bytes.clone().into()),
    };
    let bounds = chunk.bounds.as_ref().map(|bounds| (datum(&bounds.least), datum(&bounds.greatest)));
    (!chunk.bounds.as_ref().is_some_and(Bounds::has_nan)).then_some(ColumnStats { bounds, nulls: chunk.nulls })
}
