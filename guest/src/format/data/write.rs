//! Encodes segments, and joins them into a file.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use arrow_select::concat::concat;
use serde::{Deserialize, Serialize};

use super::file_columns;
use crate::base::env::ObjectWriter;
use crate::base::error::{Error, Result};
use crate::format::parquet::{self, ParquetFile, RowGroup, SegmentWriter};
use crate::format::ranged::RangedFile;
use crate::format::stats::ColumnStats;
use crate::format::tree::batch_of;
#[cfg(feature = "vortex")]
use crate::format::vortex::VortexWriter;
use crate::format::{avro_blocks, orc, row_file};
use crate::model::schema::{FileFormat, FileOptions, Layout};
use crate::model::types::{Field, TypeKind};
use crate::rows::convert::{read_ipc, write_ipc};

/// A segment's bytes.
#[derive(Serialize, Deserialize)]
pub struct Payload {
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    shape: Shape,
}

#[derive(Serialize, Deserialize)]
enum Shape {
    Parquet,
    /// Outside Parquet, rows cannot be encoded until their sequence number is known. Vortex's writer encodes all rows
    /// itself.
    Arrow,
    Orc(orc::Stripe),
    Avro,
    Row(Vec<row_file::Block>),
}

/// Whether files of this format can hold the table's columns.
pub fn check_writable(layout: &Layout, options: &FileOptions) -> Result<()> {
    let fields = layout.fields();
    let fits = match options.format {
        FileFormat::Orc => orc::check_fields(fields),
        // Java still writes ORC there.
        FileFormat::Parquet if layout.schema.has_shifted_instants() => orc::check_fields(fields),
        FileFormat::Avro => avro_blocks::header(fields, options.codec).map(drop),
        FileFormat::Row if layout.has_key() => {
            Err(Error::unsupported("Java reads wrong values from the `row` files of a table with a primary key"))
        }
        FileFormat::Vortex => {
            let is_foreign =
                |kind: &TypeKind| matches!(kind, TypeKind::Map(..) | TypeKind::Multiset(_) | TypeKind::Variant);
            let foreign = fields.iter().find(|field| field.data_type.kind.find(&is_foreign).is_some());
            foreign.map_or(Ok(()), |field| {
                Err(Error::unsupported("Paimon's Vortex files hold no MAP, MULTISET or VARIANT").in_column(&field.name))
            })
        }
        _ => Ok(()),
    };
    fits.map_err(|error| error.for_option("file.format"))
}

pub enum SegmentEncoder<'a> {
    /// It holds only one column unencoded.
    Parquet(Box<SegmentWriter<'a>>),
    Other(&'a FileOptions, Vec<ArrayRef>),
}

impl<'a> SegmentEncoder<'a> {
    pub fn new(options: &'a FileOptions) -> Result<Self> {
        Ok(match options.format {
            FileFormat::Parquet => Self::Parquet(SegmentWriter::new(options)?.into()),
            _ => Self::Other(options, Vec::new()),
        })
    }

    pub fn most_rows(options: &FileOptions) -> u64 {
        options.target_rows.min(if options.format == FileFormat::Orc { orc::MOST_STRIPE_ROWS as u64 } else { u64::MAX })
    }

    pub fn add_column(&mut self, field: &Field, parts: &[ArrayRef]) -> Result<ColumnStats> {
        match self {
            Self::Parquet(writer) => writer.add_column(field, parts),
            Self::Other(_, columns) => {
                columns.push(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?);
                ColumnStats::of(&columns[columns.len() - 1])
            }
        }
    }

    pub fn add_stored(&mut self, field: &Field, group: &RowGroup<'a>) -> Result<()> {
        match self {
            Self::Parquet(writer) => writer.add_stored(field, group),
            Self::Other(..) => Err(Error::internal("only Parquet's columns can be spliced")),
        }
    }

    pub fn finish(self, layout: &Layout) -> Result<Payload> {
        match self {
            Self::Parquet(writer) => Ok(Payload { bytes: writer.finish()?, shape: Shape::Parquet }),
            Self::Other(options, columns)
                if options.format == FileFormat::Vortex
                    || layout.has_key() && columns.len() == layout.fields().len() + 1 =>
            {
                let rows = columns[0].len();
                let batch = batch_of(columns.into_iter().map(|column| (String::new(), column)).collect(), rows)?;
                Ok(Payload { bytes: write_ipc(&batch.schema(), &[batch])?, shape: Shape::Arrow })
            }
            Self::Other(options, columns) => encode(&file_columns(layout)?, &columns, options),
        }
    }
}

fn encode((fields, places): &(Vec<Field>, Vec<usize>), given: &[ArrayRef], options: &FileOptions) -> Result<Payload> {
    let columns = in_file_order(given, places);
    let (bytes, shape) = match options.format {
        FileFormat::Orc => {
            orc::encode(fields, &columns, options.codec).map(|(bytes, stripe)| (bytes, Shape::Orc(stripe)))?
        }
        FileFormat::Avro => (avro_blocks::encode(fields, &columns, options.codec)?, Shape::Avro),
        FileFormat::Row => {
            row_file::encode(fields, &columns, options).map(|(bytes, blocks)| (bytes, Shape::Row(blocks)))?
        }
        _ => return Err(Error::internal("this format has no encoder")),
    };
    Ok(Payload { bytes, shape })
}

fn in_file_order(given: &[ArrayRef], places: &[usize]) -> Vec<ArrayRef> {
    places.iter().map(|&place| given[place].clone()).collect()
}

pub enum Assembler {
    Parquet(Box<parquet::Assembler>),
    Other(Box<Joiner>),
    /// With the place of each of the file's columns among a segment's, and the sequence number of all rows.
    #[cfg(feature = "vortex")]
    Vortex(Box<VortexWriter>, Vec<usize>, Option<i64>),
}

/// For formats whose segments are simply laid end to end.
pub struct Joiner {
    object: ObjectWriter,
    size: u64,
    columns: (Vec<Field>, Vec<usize>),
    options: FileOptions,
    sequence: Option<i64>,
    stripes: Vec<orc::Stripe>,
    blocks: Vec<row_file::Block>,
}

impl Assembler {
    /// `sequence` is the sequence number of all rows, unless the segments hold their own.
    pub fn new(layout: &Layout, options: &FileOptions, sequence: Option<i64>, object: ObjectWriter) -> Result<Self> {
        if options.format == FileFormat::Parquet {
            return Ok(Self::Parquet(parquet::Assembler::new(layout, options.codec, sequence, object)?.into()));
        }
        #[cfg(feature = "vortex")]
        if options.format == FileFormat::Vortex {
            let (fields, places) = file_columns(layout)?;
            return Ok(Self::Vortex(VortexWriter::new(fields, object)?.into(), places, sequence));
        }
        let (columns, stripes, blocks) = (file_columns(layout)?, Vec::new(), Vec::new());
        let mut joiner = Joiner { object, size: 0, columns, options: options.clone(), sequence, stripes, blocks };
        match options.format {
            FileFormat::Orc => joiner.write(orc::MAGIC)?,
            FileFormat::Avro => joiner.write(&avro_blocks::header(&joiner.columns.0, options.codec)?)?,
            _ => {}
        }
        Ok(Self::Other(joiner.into()))
    }

    pub fn bytes_written(&self) -> u64 {
        match self {
            Self::Parquet(assembler) => assembler.bytes_written(),
            Self::Other(joiner) => joiner.size,
            #[cfg(feature = "vortex")]
            Self::Vortex(writer, ..) => writer.bytes_written(),
        }
    }

    pub fn append(&mut self, payload: Payload) -> Result<()> {
        match self {
            Self::Parquet(file) => file.append(&ParquetFile::new(RangedFile::held("a segment", payload.bytes.into()))?),
            Self::Other(joiner) => joiner.append(payload),
            #[cfg(feature = "vortex")]
            Self::Vortex(writer, places, sequence) => {
                numbered(payload.bytes, *sequence)?.try_for_each(|given| writer.append(in_file_order(&given, places)))
            }
        }
    }

    /// Gives the file's size.
    pub fn finish(self) -> Result<u64> {
        let mut joiner = match self {
            Self::Parquet(assembler) => return assembler.finish(),
            Self::Other(joiner) => joiner,
            #[cfg(feature = "vortex")]
            Self::Vortex(writer, ..) => return writer.finish(),
        };
        let ending = match joiner.options.format {
            FileFormat::Orc => orc::ending(&joiner.columns.0, &joiner.stripes, joiner.options.codec)?,
            FileFormat::Row => row_file::ending(&joiner.blocks),
            _ => Vec::new(),
        };
        joiner.write(&ending)?;
        joiner.object.finish().map(|()| joiner.size)
    }
}

/// The columns of each batch in an Arrow segment, and after them one with the file's sequence number.
fn numbered(segment: Vec<u8>, sequence: Option<i64>) -> Result<impl Iterator<Item = Vec<ArrayRef>>> {
    Ok(read_ipc(segment.into())?.into_iter().map(move |batch| {
        let sequences: ArrayRef = Arc::new(Int64Array::from_value(sequence.unwrap_or(0), batch.num_rows()));
        [batch.columns(), &[sequences]].concat()
    }))
}

impl Joiner {
    fn append(&mut self, Payload { bytes, shape }: Payload) -> Result<()> {
        match shape {
            Shape::Arrow => {
                return numbered(bytes, self.sequence)?
                    .try_for_each(|given| self.append(encode(&self.columns, &given, &self.options)?));
            }
            Shape::Orc(stripe) => self.stripes.push(stripe),
            Shape::Row(blocks) => self.blocks.extend(blocks),
            Shape::Avro => {}
            Shape::Parquet => return Err(Error::internal("a segment is not of its file's format")),
        }
        self.write(&bytes)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.size += bytes.len() as u64;
        self.object.write(bytes)
    }
}
