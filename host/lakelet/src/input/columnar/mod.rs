//! Parquet, Arrow, Avro and ORC. Their values pass through, in batches of an even size.

mod arrow;
mod avro;
mod calendar;
mod leaves;
mod orc;
mod pandas;
mod parquet;
mod timestamps;

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use anyhow::{Result, anyhow};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, SchemaRef};
use arrow_select::concat::concat_batches;
use arrow_select::dictionary::garbage_collect_any_dictionary;

pub(super) use self::arrow::CONTINUATION;
pub(super) use self::avro::Blocks;
use self::pandas::PandasIndex;
use super::ranges::Ranges;
use super::source::{Source, Stream};
use super::{BATCH_BYTES, InputError, Origin, Rows};

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

pub(super) enum Data {
    Parquet(Ranges),
    ArrowFile(Ranges),
    ArrowStream { stream: Stream, no_end_marker: bool },
    Avro(Stream),
    Orc(Ranges),
}

impl Data {
    pub fn format(&self) -> &'static str {
        match self {
            Self::Parquet(_) => "Parquet",
            Self::ArrowFile(_) | Self::ArrowStream { .. } => "Arrow",
            Self::Avro(_) => "Avro",
            Self::Orc(_) => "ORC",
        }
    }
}

/// A file's batches, of whatever sizes its format gives.
struct Decoder {
    schema: SchemaRef,
    /// Their count, if the file states it.
    rows: Option<u64>,
    batches: Batches,
}

pub(super) struct Reader {
    file: Arc<str>,
    format: &'static str,
    batches: Batches,
    index: PandasIndex,
    /// Slices of a batch that was too large.
    slices: VecDeque<RecordBatch>,
    /// Read while small batches were gathered, but large enough to go alone.
    large: Option<RecordBatch>,
    rows_before: u64,
    gave_batch: bool,
}

impl Reader {
    pub fn open(source: &Source, data: Data) -> Result<Self, InputError> {
        let file = source.name().clone();
        let format = data.format();
        let Decoder { schema, rows, batches } = guarded(&file, format, || match data {
            Data::Parquet(ranges) => parquet::open(ranges, source.threads()),
            Data::ArrowFile(ranges) => arrow::open_file(&ranges),
            Data::ArrowStream { stream, no_end_marker } => arrow::open_stream(stream, no_end_marker),
            Data::Avro(stream) => avro::open(stream),
            Data::Orc(ranges) => orc::open(ranges),
        })?;
        Ok(Self {
            file,
            format,
            // Arrow's stream reader would take each further look at the end for a new end.
            batches: Box::new(batches.fuse()),
            index: PandasIndex::new(&schema, rows),
            slices: VecDeque::new(),
            large: None,
            rows_before: 0,
            gave_batch: false,
        })
    }

    pub fn schema(&self) -> SchemaRef {
        self.index.schema()
    }

    fn decode(&mut self) -> Result<Option<RecordBatch>> {
        Ok(match self.batches.next().transpose()? {
            Some(batch) => Some(self.index.apply(batch)?),
            None => self.index.finish().map(|()| None)?,
        })
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if let Some(slice) = self.slices.pop_front() {
            return compact(&slice).map(Some);
        }
        let (mut small, mut small_bytes) = (Vec::new(), 0);
        while small_bytes < BATCH_BYTES / 2 {
            let Some(batch) = self.large.take().map_or_else(|| self.decode(), |large| Ok(Some(large)))? else { break };
            let (rows, bytes) = (batch.num_rows(), bytes_of(&batch));
            if rows == 0 {
                continue;
            }
            // Joining dictionaries can overflow their keys.
            if bytes < BATCH_BYTES / 8
                && !batch.schema().flattened_fields().iter().any(|it| is_dictionary(it.data_type()))
            {
                small_bytes += bytes + 256 * batch.num_columns();
                small.push(batch);
            } else if !small.is_empty() {
                self.large = Some(batch);
                break;
            } else if bytes <= 2 * BATCH_BYTES {
                return Ok(Some(batch));
            } else {
                let step = rows.div_ceil(bytes / BATCH_BYTES);
                self.slices = (0..rows).step_by(step).map(|start| batch.slice(start, step.min(rows - start))).collect();
                return self.next_batch();
            }
        }
        // A file with no rows gives an empty batch, so that its columns are checked too.
        if small.is_empty() && self.gave_batch {
            return Ok(None);
        }
        Ok(Some(concat_batches(&small.first().map_or(self.schema(), RecordBatch::schema), &small)?))
    }
}

impl Rows for Reader {
    fn next_rows(&mut self) -> Result<Option<(RecordBatch, Origin)>, InputError> {
        let (file, format) = (self.file.clone(), self.format);
        let rows_before = self.rows_before;
        let placed = |error| match rows_before {
            0 => error,
            _ => anyhow!("{error}, somewhere after row {rows_before}"),
        };
        let Some(batch) = guarded(&file, format, || self.next_batch().map_err(placed))? else { return Ok(None) };
        self.rows_before += batch.num_rows() as u64;
        self.gave_batch = true;
        let origin = Origin::of_rows(file, rows_before, batch.num_rows());
        Ok(Some((batch, origin)))
    }
}

fn is_dictionary(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Dictionary(..))
}

/// The bytes that a batch refers to. Arrow's own figure counts a shared buffer once for each column.
fn bytes_of(batch: &RecordBatch) -> usize {
    let mut pending: Vec<_> = batch.columns().iter().map(Array::to_data).collect();
    let mut bytes = 0;
    while let Some(data) = pending.pop() {
        bytes += data.buffers().iter().map(|buffer| buffer.len()).sum::<usize>();
        pending.extend_from_slice(data.child_data());
    }
    bytes
}

/// A slice of views or of a dictionary would carry all of its parent's values to the component.
fn compact(slice: &RecordBatch) -> Result<RecordBatch> {
    let columns = slice.columns().iter().map(|column| {
        Ok(match column.data_type() {
            DataType::Utf8View => Arc::new(column.as_string_view().gc()) as ArrayRef,
            DataType::BinaryView => Arc::new(column.as_binary_view().gc()),
            DataType::Dictionary(..) => garbage_collect_any_dictionary(column.as_any_dictionary())?,
            _ => column.clone(),
        })
    });
    let options = RecordBatchOptions::new().with_row_count(Some(slice.num_rows()));
    Ok(RecordBatch::try_new_with_options(slice.schema(), columns.collect::<Result<_>>()?, &options)?)
}

thread_local! {
    static PANIC_IS_EXPECTED: Cell<bool> = const { Cell::new(false) };
}

/// Names the file in a decoder's error.
pub(super) fn guarded<T>(
    file: &str,
    format: &'static str,
    decode: impl FnOnce() -> Result<T>,
) -> Result<T, InputError> {
    caught(decode).map_err(|error| {
        let cause = (error.to_string().replace("failed to fill whole buffer", "it is truncated"))
            .replace("Parquet argument error: Parquet error: Page CRC", "Page CRC")
            .replace("Parquet argument error: Parquet error: ", "a page may be damaged: ")
            .replace("Page CRC checksum mismatch", "it is damaged: a page does not match its checksum");
        InputError::unreadable(file, Some(format), cause)
    })
}

/// The decoders panic on some damage, which becomes an error too.
fn caught<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !PANIC_IS_EXPECTED.get() {
                report(panic);
            }
        }));
    });
    PANIC_IS_EXPECTED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    PANIC_IS_EXPECTED.set(false);
    outcome.unwrap_or_else(|_| Err(anyhow!("it is damaged")))
}
