//! Writes a Vortex file in which each column is a run of compressed chunks.

use std::future::ready;
use std::io;
use std::sync::Arc;
use std::task::Poll;

use arrow_array::cast::AsArray;
use arrow_array::types::{TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType};
use arrow_array::{Array, ArrayRef};
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures::{FutureExt, StreamExt, stream};
use older_arrow_array::RecordBatch;
use older_arrow_ipc::reader::StreamReader;
use older_arrow_schema::{DataType as Arrow, Field as ArrowField, Fields, Schema, SchemaRef, TimeUnit};
use vortex::array::stream::ArrayStreamAdapter;
use vortex::arrow::ArrowSessionExt;
use vortex::compressor::BtrBlocksCompressorBuilder;
use vortex::dtype::DType;
use vortex::editions::{CORE_2025_10_0, EditionSessionExt};
use vortex::error::VortexResult;
use vortex::file::{WriteOptionsSessionExt, Writer};
use vortex::io::runtime::BlockingRuntime;
use vortex::io::runtime::single::SingleThreadRuntime;
use vortex::io::{IoBuf, VortexWrite};
use vortex::layout::LayoutStrategy;
use vortex::layout::layouts::chunked::writer::ChunkedLayoutStrategy;
use vortex::layout::layouts::compressed::CompressingStrategy;
use vortex::layout::layouts::flat::writer::FlatLayoutStrategy;
use vortex::layout::layouts::table::TableStrategy;
use vortex::session::VortexSession;

use super::session_on;
use crate::base::env::ObjectWriter;
use crate::base::error::{Error, Result};
use crate::format::tree::batch_of;
use crate::model::types::{DataType, Field, TypeKind, arrow_schema};
use crate::rows::convert::write_ipc;

/// After so many turns of the runtime with no output, and one for each column, the writer counts as idle.
const IDLE_TURNS: usize = 64;

pub struct VortexWriter {
    writer: Writer<'static>,
    encoded: UnboundedReceiver<Vec<u8>>,
    object: ObjectWriter,
    fields: Vec<Field>,
    schema: SchemaRef,
    session: VortexSession,
    runtime: SingleThreadRuntime,
}

impl VortexWriter {
    pub fn new(fields: Vec<Field>, object: ObjectWriter) -> Result<Self> {
        let runtime = SingleThreadRuntime::default();
        let session = session_on(&runtime);
        // Paimon's readers are built on Vortex 0.70 and 0.73, which know no later edition.
        session.enable_edition(CORE_2025_10_0).map_err(Error::internal)?;
        let usual = older_stream(write_ipc(&arrow_schema(&fields), &[])?)?.schema();
        let schema = Arc::new(Schema::new(as_java_stores(usual.fields(), &fields)));
        let dtype = session.arrow().from_arrow_schema(&schema).map_err(Error::internal)?;

        let chunks = ChunkedLayoutStrategy::new(FlatLayoutStrategy::default());
        let compressor = BtrBlocksCompressorBuilder::from_session(&session).build();
        let column: Arc<dyn LayoutStrategy> = Arc::new(CompressingStrategy::new(chunks, compressor));
        let (outlet, encoded) = unbounded();
        let writer = session
            .write_options()
            .with_strategy(Arc::new(TableStrategy::new(column.clone(), column)))
            // The manifest has these.
            .with_file_statistics(Vec::new())
            .writer(ChannelSink(outlet), dtype);
        Ok(Self { writer, encoded, object, fields, schema, session, runtime })
    }

    pub fn bytes_written(&self) -> u64 {
        self.writer.bytes_written()
    }

    pub fn append(&mut self, columns: Vec<ArrayRef>) -> Result<()> {
        for (field, column) in self.fields.iter().zip(&columns) {
            if has_extreme_timestamp(column) {
                let message = "Vortex files hold no timestamp after 9999-12-30 22:00:00, nor the earliest TIMESTAMP(9)";
                return Err(Error::invalid(message).in_column(&field.name).for_option("file.format"));
            }
        }
        let rows = columns[0].len();
        let batch = batch_of(self.fields.iter().map(|field| field.name.clone()).zip(columns).collect(), rows)?;
        for batch in older_stream(write_ipc(&batch.schema(), &[batch])?)? {
            self.push(&batch.map_err(Error::internal)?).map_err(Error::internal)?;
        }
        drain(&mut self.encoded, &mut self.object)
    }

    fn push(&mut self, batch: &RecordBatch) -> VortexResult<()> {
        let pairs = batch.columns().iter().zip(self.schema.fields());
        let columns = pairs.map(|(column, field)| older_arrow_cast::cast(column, field.data_type()));
        let batch = RecordBatch::try_new(self.schema.clone(), columns.collect::<std::result::Result<_, _>>()?)?;
        let chunk = self.session.arrow().from_arrow_record_batch(batch, &self.schema)?;
        let dtype = chunk.dtype().clone();
        self.runtime.block_on(self.writer.push(chunk))?;
        self.let_it_catch_up(&dtype)
    }

    /// Vortex's tasks run only while a push waits. Without this, chunks would pile up until the file ends.
    fn let_it_catch_up(&mut self, dtype: &DType) -> VortexResult<()> {
        loop {
            let before = self.writer.bytes_written();
            let mut turns = 0..IDLE_TURNS + self.fields.len();
            let pause = stream::poll_fn(move |context| {
                context.waker().wake_by_ref();
                turns.next().map_or(Poll::Ready(None), |_| Poll::Pending)
            });
            self.runtime.block_on(self.writer.push_stream(Box::pin(ArrayStreamAdapter::new(dtype.clone(), pause))))?;
            if self.writer.bytes_written() == before {
                return Ok(());
            }
        }
    }

    /// Gives the file's size.
    pub fn finish(mut self) -> Result<u64> {
        let summary = self.runtime.block_on(self.writer.finish()).map_err(Error::internal)?;
        drain(&mut self.encoded, &mut self.object)?;
        self.object.finish().map(|()| summary.size())
    }
}

/// Vortex panics at these, in its readers too.
fn has_extreme_timestamp(column: &dyn Array) -> bool {
    const LAST_SECOND: i64 = 253_402_207_200;
    if let Some(millis) = column.as_primitive_opt::<TimestampMillisecondType>() {
        millis.iter().flatten().any(|value| value > LAST_SECOND * 1000)
    } else if let Some(micros) = column.as_primitive_opt::<TimestampMicrosecondType>() {
        micros.iter().flatten().any(|value| value > LAST_SECOND * 1_000_000)
    } else if let Some(nanos) = column.as_primitive_opt::<TimestampNanosecondType>() {
        nanos.iter().flatten().any(|value| value == i64::MIN)
    } else if let Some(lists) = column.as_list_opt::<i32>() {
        has_extreme_timestamp(lists.values())
    } else {
        column.as_struct_opt().is_some_and(|rows| rows.columns().iter().any(|member| has_extreme_timestamp(member)))
    }
}

fn older_stream(bytes: Vec<u8>) -> Result<StreamReader<io::Cursor<Vec<u8>>>> {
    StreamReader::try_new(io::Cursor::new(bytes), None).map_err(Error::internal)
}

fn drain(encoded: &mut UnboundedReceiver<Vec<u8>>, object: &mut ObjectWriter) -> Result<()> {
    while let Some(Some(bytes)) = encoded.next().now_or_never() {
        object.write(&bytes)?;
    }
    Ok(())
}

/// Java's `Arrow2PaimonVectorConverter` reads a TIMESTAMP(0) as seconds, whatever the file says.
fn as_java_stores(usual: &Fields, fields: &[Field]) -> Fields {
    usual.iter().zip(fields).map(|(usual, field)| in_javas_units(usual, &field.data_type)).collect()
}

fn in_javas_units(usual: &ArrowField, data_type: &DataType) -> ArrowField {
    usual.clone().with_data_type(match (usual.data_type(), &data_type.kind) {
        (Arrow::Timestamp(_, zone), TypeKind::Timestamp { precision: 0, .. }) => {
            Arrow::Timestamp(TimeUnit::Second, zone.clone())
        }
        (Arrow::List(item), TypeKind::Array(element)) => Arrow::List(in_javas_units(item, element).into()),
        (Arrow::Struct(members), TypeKind::Row(fields)) => Arrow::Struct(as_java_stores(members, fields)),
        (same, _) => same.clone(),
    })
}

/// Vortex's sink must be `Send`, which storage is not.
struct ChannelSink(UnboundedSender<Vec<u8>>);

impl VortexWrite for ChannelSink {
    fn write_all<B: IoBuf>(&mut self, buffer: B) -> impl Future<Output = io::Result<B>> + Send {
        ready(self.0.unbounded_send(buffer.as_slice().to_vec()).map(|()| buffer).map_err(io::Error::other))
    }

    fn flush(&mut self) -> impl Future<Output = io::Result<()>> + Send {
        ready(Ok(()))
    }

    fn shutdown(&mut self) -> impl Future<Output = io::Result<()>> + Send {
        ready(Ok(()))
    }
}
