//! The Arrow IPC stream and Parquet formats. Each begins with the first query, which gives the columns.

use arrow_ipc::writer::StreamWriter;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;

use super::{Output, Printer, Query, unwritable};
use crate::context::Context;
use crate::failure::Result;

/// Where a Parquet row group ends, which bounds the memory that it takes.
const ROW_GROUP_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Arrow(Option<StreamWriter<Output>>);

impl Printer for Arrow {
    fn print(&mut self, query: &Query, context: &Context) -> Result<()> {
        let reader = query.reader()?;
        let writer = match &mut self.0 {
            Some(writer) => writer,
            slot => slot.insert(StreamWriter::try_new(Output::default(), &reader.schema()).map_err(unwritable)?),
        };
        query.each_batch(reader, context, |batch| writer.write(batch).map_err(unwritable))?;
        writer.get_mut().send()
    }

    fn finish(&mut self, _: &Context) -> Result<()> {
        self.0.take().map_or(Ok(()), |writer| writer.into_inner().map_err(unwritable)?.send())
    }
}

#[derive(Default)]
pub struct Parquet(Option<ArrowWriter<Output>>);

impl Printer for Parquet {
    fn print(&mut self, query: &Query, context: &Context) -> Result<()> {
        let reader = query.reader()?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_max_row_group_bytes(Some(ROW_GROUP_BYTES));
        let writer = match &mut self.0 {
            Some(writer) => writer,
            slot => slot.insert(
                ArrowWriter::try_new(Output::default(), reader.schema(), Some(properties.build()))
                    .map_err(unwritable)?,
            ),
        };
        query.each_batch(reader, context, |batch| writer.write(batch).map_err(unwritable))
    }

    fn finish(&mut self, _: &Context) -> Result<()> {
        self.0.take().map_or(Ok(()), |writer| writer.into_inner().map_err(unwritable)?.send())
    }
}
