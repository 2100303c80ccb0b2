//! Arrow IPC streams. Every size that a stream claims is checked here first,
//! since Arrow's reader trusts some and cuts others to 32 bits.

use std::collections::HashMap;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, ListArray, RecordBatch, StructArray};
use arrow_buffer::Buffer;
use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::reader::{read_dictionary, read_record_batch};
use arrow_ipc::writer::StreamWriter;
use arrow_ipc::{Endianness, Message, RecordBatch as BatchHeader, root_as_message_with_opts};
use arrow_schema::{ArrowError, DataType as Arrow, FieldRef, Schema, SchemaRef};
use bytes::Bytes;
use flatbuffers::VerifierOptions;
use lakelet_kernels::text;

use super::ipc_schema::{
    MAX_ARROW_FIELDS, MAX_ARROW_NESTING, check_schema, children, has_wide_positions, with_nulls_allowed,
};
use super::size::ensure_input_fits;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_BATCH_BYTES;

const CONTINUATION: [u8; 4] = [0xff; 4];

/// Reads a whole stream from outside. Arrays share `bytes` where those are aligned.
pub fn read_ipc(bytes: Bytes) -> Result<Vec<RecordBatch>> {
    let buffer = Buffer::from(bytes);
    let stream = Stream::parse(&buffer)?;
    if let Some(batches) = stream.decode_quickly(&buffer) {
        return Ok(batches);
    }
    // pyarrow lets a non-nullable field hold nulls. The converter judges those, and can name their row.
    (stream.decode(&buffer, &stream.schema))
        .or_else(|_| stream.decode(&buffer, &Arc::new(with_nulls_allowed(&stream.schema))))
        .map_err(damaged)
}

/// The schema and the number of rows, without decoding any.
pub fn peek_ipc(bytes: &[u8]) -> Result<(SchemaRef, usize)> {
    Stream::parse(bytes).map(|stream| (stream.schema, stream.rows))
}

/// What the stream's buffers take once they are decompressed.
pub fn unpacked_ipc_bytes(bytes: &[u8]) -> Result<u64> {
    Stream::parse(bytes).map(|stream| stream.unpacked)
}

pub fn write_ipc(schema: &SchemaRef, batches: &[RecordBatch]) -> Result<Vec<u8>> {
    // Room for the headers and each buffer's padding, so that the stream is seldom moved.
    const OVERHEAD_PER_COLUMN: usize = 512;
    let columns = batches.iter().flat_map(RecordBatch::columns);
    let sizes = columns.map(|column| column.to_data().get_slice_memory_size().unwrap_or(0) + column.len() / 8);
    let room = sizes.fold(OVERHEAD_PER_COLUMN, |room, size| room.saturating_add(size + OVERHEAD_PER_COLUMN));
    let mut writer = StreamWriter::try_new(Vec::with_capacity(room.min(MAX_BATCH_BYTES)), schema)?;
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    Ok(writer.into_inner()?)
}

fn damaged(cause: impl Display) -> Error {
    const LONGEST_CAUSE: usize = 200;
    let cause: String = cause.to_string().lines().next().unwrap_or_default().chars().take(LONGEST_CAUSE).collect();
    Error::invalid(format!("the rows are not a valid Arrow IPC stream: {cause}"))
}

/// A stream whose headers are sound.
struct Stream<'a> {
    schema: SchemaRef,
    rows: usize,
    unpacked: u64,
    /// The dictionaries and batches, each with the place of its body.
    messages: Vec<(Message<'a>, Range<usize>)>,
}

impl<'a> Stream<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self> {
        ensure_input_fits(bytes.len() as u64)?;
        if bytes.starts_with(b"ARROW1") {
            return Err(damaged("they are in Arrow's file format"));
        }
        let mut frames = Frames { bytes, position: 0 };
        let header = frames.next()?.and_then(|(message, _)| message.header_as_schema());
        let header = header.ok_or_else(|| damaged("it does not begin with a schema"))?;
        if header.endianness() != Endianness::Little {
            return Err(damaged("it is big-endian; read and write it again with pyarrow"));
        }
        let schema = Arc::new(try_fb_to_schema(header).map_err(damaged)?);
        check_schema(&schema)?;
        let has_wide = schema.fields().iter().any(|field| has_wide_positions(field.data_type()));

        let (mut messages, mut rows, mut unpacked) = (Vec::new(), 0, 0);
        let mut dictionary_bytes = HashMap::new();
        while let Some((message, place)) = frames.next()? {
            let body = &bytes[place.clone()];
            if let Some(batch) = message.header_as_record_batch() {
                unpacked += unpacked_bytes(batch, body)?;
                rows += checked_count(batch.length())?;
                if has_wide {
                    check_wide_positions(schema.fields(), batch, body)?;
                }
            } else if let Some(dictionary) = message.header_as_dictionary_batch() {
                let batch = dictionary.data().ok_or_else(|| damaged("a dictionary has no values"))?;
                // Each delta makes a new copy of the whole dictionary.
                let size = dictionary_bytes.entry(dictionary.id()).or_insert(0);
                let added = unpacked_bytes(batch, body)?.max(checked_count(batch.length())?);
                *size = if dictionary.isDelta() { *size + added } else { added };
                unpacked += *size;
            } else {
                return Err(damaged("a message after the schema holds no rows"));
            }
            ensure_input_fits(unpacked.max(rows))?;
            messages.push((message, place));
        }
        Ok(Self { schema, rows: rows as usize, unpacked, messages })
    }

    /// Reads text as bytes, for a kernel to check. On any doubt it gives nothing, and Arrow judges.
    fn decode_quickly(&self, buffer: &Buffer) -> Option<Vec<RecordBatch>> {
        let fields = self.schema.fields();
        let checked = |batch: &RecordBatch| {
            let columns = batch.columns().iter().zip(fields).map(as_given).collect::<Option<_>>()?;
            RecordBatch::try_new(self.schema.clone(), columns).ok()
        };
        let schema = Arc::new(Schema::new(fields.iter().map(as_bytes).collect::<Vec<_>>()));
        self.decode(buffer, &schema).ok()?.iter().map(checked).collect()
    }

    fn decode(&self, buffer: &Buffer, schema: &SchemaRef) -> std::result::Result<Vec<RecordBatch>, ArrowError> {
        let mut dictionaries = HashMap::new();
        let mut batches = Vec::new();
        for (message, place) in &self.messages {
            let (body, version) = (buffer.slice_with_length(place.start, place.len()), message.version());
            if let Some(batch) = message.header_as_record_batch() {
                batches.push(read_record_batch(&body, batch, schema.clone(), &dictionaries, None, &version)?);
            } else if let Some(dictionary) = message.header_as_dictionary_batch() {
                read_dictionary(&body, dictionary, schema, &mut dictionaries, &version)?;
            }
        }
        Ok(batches)
    }
}

fn as_bytes(field: &FieldRef) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(match field.data_type() {
        Arrow::Utf8 => Arrow::Binary,
        Arrow::List(element) => Arrow::List(as_bytes(element)),
        Arrow::Struct(members) => Arrow::Struct(members.iter().map(as_bytes).collect()),
        _ => return field.clone(),
    }))
}

/// Undoes `as_bytes`, unless the bytes are no text.
fn as_given((column, field): (&ArrayRef, &FieldRef)) -> Option<ArrayRef> {
    let nulls = column.nulls().cloned();
    Some(match field.data_type() {
        given if given == column.data_type() => column.clone(),
        Arrow::List(element) => {
            let lists = column.as_list_opt()?;
            let elements = as_given((lists.values(), element))?;
            Arc::new(ListArray::try_new(element.clone(), lists.offsets().clone(), elements, nulls).ok()?)
        }
        Arrow::Struct(members) => {
            let columns = column.as_struct_opt()?.columns().iter().zip(members).map(as_given).collect::<Option<_>>()?;
            Arc::new(StructArray::try_new(members.clone(), columns, nulls).ok()?)
        }
        _ => Arc::new(text::from_binary(column.as_binary_opt()?)?),
    })
}

struct Frames<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Frames<'a> {
    /// The next message, and the place of its body.
    fn next(&mut self) -> Result<Option<(Message<'a>, Range<usize>)>> {
        // The format makes the end marker optional, but nothing else tells a whole stream from a cut one.
        if self.position == self.bytes.len() && self.position > 0 {
            return Err(damaged(
                "it has no end marker, so it may be cut short; close its writer, or append ff ff ff ff 00 00 00 00",
            ));
        }
        let length = match self.word()? {
            CONTINUATION => self.word()?,
            length => length,
        };
        if length == [0; 4] {
            return if self.position == self.bytes.len() { Ok(None) } else { Err(damaged("bytes follow its end")) };
        }
        let options = VerifierOptions {
            max_depth: MAX_ARROW_NESTING + 8,
            max_tables: 8 * MAX_ARROW_FIELDS,
            max_apparent_size: MAX_BATCH_BYTES / 4,
            ..VerifierOptions::default()
        };
        let header = &self.bytes[self.take(i32::from_le_bytes(length).into())?];
        let message = root_as_message_with_opts(&options, header).map_err(damaged)?;
        Ok(Some((message, self.take(message.bodyLength())?)))
    }

    fn word(&mut self) -> Result<[u8; 4]> {
        self.bytes[self.take(4)?].try_into().map_err(damaged)
    }

    fn take(&mut self, length: i64) -> Result<Range<usize>> {
        let place = place_in(self.bytes, self.position as i64, length)?;
        self.position = place.end;
        Ok(place)
    }
}

fn place_in(bytes: &[u8], offset: i64, length: i64) -> Result<Range<usize>> {
    match offset.checked_add(length) {
        Some(end) if offset >= 0 && length >= 0 && end <= bytes.len() as i64 => Ok(offset as usize..end as usize),
        _ => Err(damaged("it is cut short")),
    }
}

/// Nulls and runs take no bytes, so counts need a limit of their own.
fn checked_count(count: i64) -> Result<u64> {
    let count = u64::try_from(count).map_err(|_| damaged("a count is negative"))?;
    ensure_input_fits(count).map(|()| count)
}

/// What a batch's buffers will take, once its counts and places are checked.
fn unpacked_bytes(batch: BatchHeader, body: &[u8]) -> Result<u64> {
    for node in batch.nodes().into_iter().flatten() {
        if checked_count(node.null_count())? > checked_count(node.length())? {
            return Err(damaged("a column has more nulls than values"));
        }
    }
    let mut total = 0;
    for buffer in batch.buffers().into_iter().flatten() {
        let bytes = &body[place_in(body, buffer.offset(), buffer.length())?];
        let claimed = bytes.first_chunk().filter(|_| batch.compression().is_some()).copied().map(i64::from_le_bytes);
        total += match claimed {
            // A length of -1 marks a buffer that was left uncompressed.
            None | Some(-1) => bytes.len() as u64,
            Some(length) => checked_count(length)?,
        };
    }
    Ok(total)
}

/// Where `usize` has 32 bits, Arrow panics on a list view's span or a run's end that is past them.
fn check_wide_positions(fields: &[FieldRef], batch: BatchHeader, body: &[u8]) -> Result<()> {
    if batch.compression().is_some() {
        return Err(Error::invalid("send a stream with LargeListView or 64-bit run ends uncompressed"));
    }
    let mut buffers = batch.buffers().into_iter().flatten();
    let mut variadic_counts = batch.variadicBufferCounts().into_iter().flatten();
    let mut pending: Vec<&FieldRef> = fields.iter().rev().collect();
    while let Some(field) = pending.pop() {
        let arrow = field.data_type();
        let count = match arrow {
            Arrow::Null => 0,
            Arrow::Struct(_) | Arrow::FixedSizeList(..) => 1,
            Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Binary | Arrow::LargeBinary => 3,
            Arrow::ListView(_) | Arrow::LargeListView(_) => 3,
            Arrow::Utf8View | Arrow::BinaryView => 2 + checked_count(variadic_counts.next().unwrap_or(0))? as usize,
            // The two of a RunEndEncoded are those of its run ends.
            _ => 2,
        };
        let is_wide = match arrow {
            Arrow::RunEndEncoded(ends, _) => *ends.data_type() == Arrow::Int64,
            _ => matches!(arrow, Arrow::LargeListView(_)),
        };
        for (place, buffer) in buffers.by_ref().take(count).enumerate() {
            if place > 0 && is_wide {
                let (numbers, _) = body[place_in(body, buffer.offset(), buffer.length())?].as_chunks();
                numbers.iter().try_for_each(|&number| checked_count(i64::from_le_bytes(number)).map(drop))?;
            }
        }
        if !matches!(arrow, Arrow::Dictionary(..)) {
            pending.extend(children(arrow).iter().rev());
        }
    }
    Ok(())
}
