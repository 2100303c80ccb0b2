//! Reads some columns of a Vortex file, fetching each segment when the scan comes to it.

use std::sync::Arc;

use arrow_array::RecordBatch;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures::channel::oneshot;
use futures::future::{Either, select};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use older_arrow_ipc::writer::StreamWriter;
use older_arrow_schema::{ArrowError, DataType as Arrow, Field as ArrowField, Fields, Schema};
use vortex::array::buffer::BufferHandle;
use vortex::arrow::ArrowSessionExt;
use vortex::buffer::ByteBuffer;
use vortex::error::{VortexResult, vortex_err};
use vortex::expr;
use vortex::file::{DeserializeStep, Footer, SegmentSpec, VortexFile};
use vortex::io::runtime::BlockingRuntime;
use vortex::io::runtime::single::SingleThreadRuntime;
use vortex::layout::scan::split_by::SplitBy;
use vortex::layout::segments::{SegmentFuture, SegmentId, SegmentSource, SharedSegmentSource};
use vortex::session::VortexSession;

use super::session_on;
use crate::base::error::Result;
use crate::format::data::RowSource;
use crate::format::ranged::RangedFile;
use crate::model::types::Field;
use crate::rows::convert::read_ipc;

/// How much larger than in the file a row is taken to be once decoded.
const INFLATION: u64 = 8;

type Decoded = std::result::Result<older_arrow_array::RecordBatch, ArrowError>;
type SegmentRequest = (SegmentId, oneshot::Sender<ByteBuffer>);

pub struct VortexReader {
    batches: BoxStream<'static, Decoded>,
    requests: UnboundedReceiver<SegmentRequest>,
    /// Keeps `requests` open. Closed, it would always be ready, and the scan's tasks would get no turn.
    _sender: UnboundedSender<SegmentRequest>,
    file: RangedFile,
    segments: Arc<[SegmentSpec]>,
    runtime: SingleThreadRuntime,
}

impl VortexReader {
    pub fn open(file: RangedFile, wanted: &[Field], batch_bytes: u64) -> Result<Self> {
        let runtime = SingleThreadRuntime::default();
        let session = session_on(&runtime);
        let footer = read_footer(&file, &session)?;
        let segments = footer.segment_map().clone();
        let row_bytes = (INFLATION * file.size / footer.row_count().max(1)).max(INFLATION * wanted.len() as u64);
        let batch_rows = (batch_bytes / row_bytes.max(1)).clamp(1, 1 << 16);
        let (sender, requests) = unbounded();
        let opened = VortexFile::new(footer, Arc::new(SharedSegmentSource::new(RequestQueue(sender.clone()))), session);
        let batches = scan(&opened, wanted, batch_rows).map_err(|cause| file.damaged(cause))?;
        Ok(Self { batches, requests, _sender: sender, file, segments, runtime })
    }

    /// Serves this request and all that wait behind it, in one round trip.
    fn serve(&mut self, first: SegmentRequest) -> Result<()> {
        let waiting = std::iter::from_fn(|| self.requests.next().now_or_never().flatten());
        let mut requests: Vec<_> = std::iter::once(first).chain(waiting).collect();
        requests.sort_by_key(|(id, _)| **id);
        let locate = |(id, _): &SegmentRequest| {
            self.segments.get(**id as usize).ok_or_else(|| self.file.damaged("it names a segment that it lacks"))
        };
        let specs = requests.iter().map(locate).collect::<Result<Vec<_>>>()?;
        let range = |spec: &&SegmentSpec| spec.offset..spec.offset.saturating_add(spec.length.into());
        let parts = self.file.read(&specs.iter().map(range).collect::<Vec<_>>())?;
        for (((_, answer), spec), bytes) in requests.into_iter().zip(specs).zip(parts) {
            // The scan may have lost interest.
            drop(answer.send(ByteBuffer::copy_from_aligned(bytes, spec.alignment)));
        }
        Ok(())
    }
}

impl RowSource for VortexReader {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let request = match self.runtime.block_on(select(self.batches.next(), self.requests.next())) {
                Either::Left((None, _)) => return Ok(None),
                Either::Left((Some(batch), _)) => {
                    let stream = as_ipc(batch).map_err(|cause| self.file.damaged(cause))?;
                    return Ok(read_ipc(stream.into()).map_err(|error| self.file.damaged(error.message))?.pop());
                }
                Either::Right((request, _)) => request,
            };
            request.map_or(Ok(()), |request| self.serve(request))?;
        }
    }
}

fn read_footer(file: &RangedFile, session: &VortexSession) -> Result<Footer> {
    let mut footer = Footer::deserializer(ByteBuffer::copy_from(&file.tail), session.clone()).with_size(file.size);
    loop {
        match footer.deserialize().map_err(|cause| file.damaged(cause))? {
            DeserializeStep::Done(footer) => return Ok(footer),
            DeserializeStep::NeedMoreData { offset, len } if len > 0 => {
                footer.prefix_data(ByteBuffer::copy_from(file.read_one(offset..offset.saturating_add(len as u64))?));
            }
            _ => return Err(file.damaged("its footer is damaged")),
        }
    }
}

fn scan(file: &VortexFile, wanted: &[Field], batch_rows: u64) -> VortexResult<BoxStream<'static, Decoded>> {
    let stored = file.session().arrow().to_arrow_schema(file.dtype())?;
    let is_wanted = |name: &str| wanted.iter().any(|field| field.name == name);
    let chosen: Fields =
        stored.fields().iter().filter(|field| is_wanted(field.name())).map(|field| without_views(field)).collect();
    let names: Vec<_> = chosen.iter().map(|field| field.name().as_str()).collect();
    let batches = file
        .scan()?
        .with_projection(expr::select(names, expr::root()).bind(file.dtype())?.optimize_recursive()?)
        .with_split_by(SplitBy::LayoutSubSplitting { max_rows: batch_rows })
        .with_ordered(true)
        .with_concurrency(1)
        .into_record_batch_stream(Schema::new(chosen.clone()).into())?;
    Ok(batches.boxed())
}

fn without_views(field: &ArrowField) -> ArrowField {
    field.clone().with_data_type(match field.data_type() {
        Arrow::Utf8View => Arrow::Utf8,
        Arrow::BinaryView => Arrow::Binary,
        Arrow::List(item) => Arrow::List(without_views(item).into()),
        Arrow::Struct(members) => Arrow::Struct(members.iter().map(|member| without_views(member)).collect()),
        same => same.clone(),
    })
}

fn as_ipc(batch: Decoded) -> std::result::Result<Vec<u8>, ArrowError> {
    let batch = batch?;
    let mut stream = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
    stream.write(&batch)?;
    stream.into_inner()
}

/// Vortex's own source reads a clock, which the guest lacks, and needs storage to be `Send`.
struct RequestQueue(UnboundedSender<SegmentRequest>);

impl SegmentSource for RequestQueue {
    fn request(&self, id: SegmentId) -> SegmentFuture {
        let requests = self.0.clone();
        // A scan requests all segments at its start, so the request waits for the first poll.
        Box::pin(async move {
            let (answer, bytes) = oneshot::channel();
            drop(requests.unbounded_send((id, answer)));
            bytes.await.map(BufferHandle::new_host).map_err(|_| vortex_err!("the read was abandoned"))
        })
    }
}
