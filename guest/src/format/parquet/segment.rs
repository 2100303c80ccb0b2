//! Encodes columns as a segment: a Parquet file of one row group.

use std::slice;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{DataType as Arrow, Field as ArrowField, Schema as ArrowSchema};
use lakelet_kernels::chunk::{Bound, Bounds, Chunk, Encoder, repeats};
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Type as Physical;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{SchemaDescriptor, TypePtr};

use super::assemble;
use super::int96::{stand_in_schema, stand_in_type, stand_in_values};
use super::{RowGroup, compression, schema};
use crate::base::error::{Error, Result};
use crate::format::stats::ColumnStats;
use crate::model::datum::{Cells, Datum, nanos_in};
use crate::model::schema::FileOptions;
use crate::model::types::Field;

/// Takes one column after another, so that only one is ever held unencoded.
pub struct SegmentWriter<'a> {
    options: &'a FileOptions,
    encoder: Encoder,
    fields: Vec<Field>,
    leaves: Vec<Leaf<'a>>,
}

enum Leaf<'a> {
    OfKernel(Chunk),
    OfLibrary(ArrowColumnChunk),
    Stored(assemble::Chunk<'a>, ColumnCloseResult),
}

impl<'a> SegmentWriter<'a> {
    pub fn new(options: &'a FileOptions) -> Result<Self> {
        let encoder = Encoder::new(compression(options.codec)?, options.dictionary)?;
        Ok(Self { options, encoder, fields: Vec::new(), leaves: Vec::new() })
    }

    pub fn add_column(&mut self, field: &Field, parts: &[ArrayRef]) -> Result<ColumnStats> {
        self.fields.push(field.clone());
        let message = schema::message(slice::from_ref(field))?;
        let Some(chunk) = self.encoder.encode(&SchemaDescriptor::new(message.clone()).column(0), parts)? else {
            self.add_with_library(field, &message, parts)?;
            return ColumnStats::of_parts(parts);
        };
        let stats = stats_of(&chunk, &field.data_type.kind.arrow_type());
        self.leaves.push(Leaf::OfKernel(chunk));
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

    /// For nested types, booleans, wide decimals and INT96.
    fn add_with_library(&mut self, field: &Field, message: &TypePtr, parts: &[ArrayRef]) -> Result<()> {
        let mut properties = WriterProperties::builder()
            .set_compression(compression(self.options.codec)?)
            .set_write_batch_size(4096)
            .set_dictionary_enabled(
                self.options.dictionary && (field.data_type.kind.is_nested() || numbers_repeat(parts)?),
            );
        // INT96 has no order.
        for leaf in SchemaDescriptor::new(message.clone()).columns() {
            if leaf.physical_type() == Physical::INT96 {
                properties = properties.set_column_statistics_enabled(leaf.path().clone(), EnabledStatistics::None);
            }
        }

        let arrow_type = stand_in_type(&field.data_type.kind.arrow_type());
        let arrow_field = ArrowField::new(&field.name, arrow_type, field.data_type.nullable);
        let unused = SerializedFileWriter::new(std::io::sink(), stand_in_schema(message)?, properties.build().into())?;
        let factory =
            ArrowRowGroupWriterFactory::try_new(&unused, Arc::new(ArrowSchema::new(vec![arrow_field.clone()])))?;
        let mut writers = factory.create_column_writers(0)?;
        for part in parts {
            for (writer, leaf) in writers.iter_mut().zip(compute_leaves(&arrow_field, &stand_in_values(part)?)?) {
                writer.write(&leaf)?;
            }
        }
        for writer in writers {
            self.leaves.push(Leaf::OfLibrary(writer.close()?));
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        let bytes = |leaf: &Leaf| match leaf {
            Leaf::OfKernel(chunk) => chunk.description.bytes_written,
            Leaf::OfLibrary(chunk) => chunk.close().bytes_written,
            Leaf::Stored(_, described) => described.bytes_written,
        };
        let size: u64 = self.leaves.iter().map(|leaf| bytes(leaf) + 2048).sum();
        let message = stand_in_schema(&schema::message(&self.fields)?)?;
        let mut file = SerializedFileWriter::new(Vec::with_capacity(size as usize), message, Arc::default())?;
        let mut row_group = file.next_row_group()?;
        for leaf in self.leaves {
            match leaf {
                Leaf::OfKernel(chunk) => row_group.append_column(&chunk.pages, chunk.description)?,
                Leaf::OfLibrary(chunk) => chunk.append_to_row_group(&mut row_group)?,
                Leaf::Stored(chunk, described) => row_group.append_column(&chunk, described)?,
            }
        }
        row_group.close()?;
        Ok(file.into_inner()?)
    }
}

fn numbers_repeat(parts: &[ArrayRef]) -> Result<bool> {
    let cells = parts.iter().map(|part| Cells::new(part)).collect::<Result<Vec<_>>>()?;
    Ok(repeats(parts, &|part, row| match cells[part].get(row) {
        Datum::Int(value) => value as u64,
        _ => 0,
    }))
}

/// Gives nothing for a column with a NaN, which has another place in Paimon's order.
fn stats_of(chunk: &Chunk, data_type: &Arrow) -> Option<ColumnStats> {
    let datum = |bound: &Bound| match (bound, data_type) {
        (Bound::Int(ticks), Arrow::Timestamp(unit, _)) => Datum::Int(i128::from(*ticks) * i128::from(nanos_in(*unit))),
        (Bound::Int(value), _) => Datum::Int((*value).into()),
        (Bound::Float(value), _) => Datum::Float(*value),
        (Bound::Bytes(bytes), _) => Datum::Bytes(bytes.clone().into()),
    };
    let bounds = chunk.bounds.as_ref().map(|bounds| (datum(&bounds.least), datum(&bounds.greatest)));
    (!chunk.bounds.as_ref().is_some_and(Bounds::has_nan)).then_some(ColumnStats { bounds, nulls: chunk.nulls })
}
