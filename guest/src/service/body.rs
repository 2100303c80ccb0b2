//! Unpacks a request's body, and finds its rows.

use std::io::Read;

use arrow_array::RecordBatch;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use lakelet_contract::{PANDAS_ADVICE, is_pandas_frame};
use serde_json::value::RawValue;

use super::Head;
use super::call::Action;
use super::response::{Failure, Outcome};
use crate::base::error::Error;
use crate::model::types::fields_from_arrow;
use crate::rows::convert::json::{Elements, Members, Name, filled_lines, split};
use crate::rows::convert::{RowConverter, RowRules, quoted, read_ipc, to_json_lines, unpacked_ipc_bytes};
use crate::write::bytes_of;

pub const MOST_BYTES: usize = 16 << 20;
/// So much is converted at once.
pub const SLICE_BYTES: usize = 1 << 20;
const MOST_DEFINITION_BYTES: usize = 1 << 20;
/// Encoding a row takes about ten times its size.
const LONGEST_ROW: usize = 2 << 20;
/// 8 MiB, the most that RFC 9659 lets a sender use.
const ZSTD_WINDOW_LOG: u32 = 23;
/// `curl -d` strips line breaks, also from binary files.
const CURL_ADVICE: &str = "with curl, send a file as `--data-binary @file`";
const ARROW_FILE: &[u8] = b"ARROW1\0\0";

pub enum Rows {
    Lines(Vec<u8>),
    /// In parts of about `SLICE_BYTES`.
    Arrow(Vec<RecordBatch>),
}

/// It holds both before and after unpacking.
pub fn limit(action: Action) -> usize {
    if action == Action::Write { MOST_BYTES } else { MOST_DEFINITION_BYTES }
}

fn too_large(limit: usize) -> Failure {
    Failure::invalid(413, format!("the body may have at most {} MiB, also once it is unpacked", limit >> 20))
}

pub fn unpacked(head: &Head, body: Vec<u8>, limit: usize) -> Outcome<Vec<u8>> {
    let encoding = head.header("content-encoding").unwrap_or_default().to_lowercase();
    let damaged =
        |cause| Failure::invalid(400, format!("cannot unpack the body as {encoding}: {cause}; {CURL_ADVICE}"));
    let mut decoder: Box<dyn Read> = match (encoding.as_str(), &body[..]) {
        ("" | "identity", [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..]) => {
            return Err(Failure::invalid(400, "the body is compressed; send `Content-Encoding: gzip` or `zstd`"));
        }
        ("" | "identity", _) => return if body.len() > limit { Err(too_large(limit)) } else { Ok(body) },
        ("gzip" | "x-gzip", packed) => Box::new(MultiGzDecoder::new(packed)),
        ("deflate", packed) => Box::new(ZlibDecoder::new(packed)),
        ("zstd", packed) => {
            let mut decoder = zstd::Decoder::with_buffer(packed).map_err(damaged)?;
            decoder.window_log_max(ZSTD_WINDOW_LOG).map_err(damaged)?;
            Box::new(decoder)
        }
        _ => {
            let message = format!("send the body plain or as gzip, deflate or zstd, not as {}", quoted(&encoding));
            return Err(Failure::invalid(415, message).with("accept-encoding", "gzip, deflate, zstd"));
        }
    };
    // Left to grow by itself, the vector would take twice the limit.
    let mut bytes = Vec::new();
    for room in [limit >> 8, limit >> 5, limit >> 2, limit + 1] {
        let more = room - bytes.len();
        bytes.reserve_exact(more);
        if decoder.by_ref().take(more as u64).read_to_end(&mut bytes).map_err(damaged)? < more {
            bytes.shrink_to_fit();
            return Ok(bytes);
        }
    }
    Err(too_large(limit))
}

impl Rows {
    /// Senders often state no type or a wrong one, so the bytes decide.
    pub fn of(mut body: Vec<u8>) -> Outcome<Self> {
        if body.starts_with(ARROW_FILE) {
            let cut_short = || with_advice(Error::invalid("the Arrow file is cut short"));
            body.truncate(end_of_stream(&body).ok_or_else(cut_short)?);
            body.drain(..ARROW_FILE.len());
        } else if !body.starts_with(&[0xff; 4]) {
            refuse_frame(&body)?;
            return Self::of_lines(as_lines(body)?);
        }
        let bytes = unpacked_ipc_bytes(&body).map_err(with_advice)? as usize;
        if bytes > MOST_BYTES {
            return Err(too_large(MOST_BYTES));
        }
        let batches = read_ipc(body.into()).map_err(with_advice)?;
        let step =
            (batches.iter().map(RecordBatch::num_rows).sum::<usize>() / bytes.div_ceil(SLICE_BYTES).max(1)).max(1);
        let parts = |batch: RecordBatch| {
            (0..batch.num_rows()).step_by(step).map(move |start| batch.slice(start, step.min(batch.num_rows() - start)))
        };
        Ok(Self::Arrow(batches.into_iter().flat_map(parts).collect()))
    }

    fn of_lines(lines: Vec<u8>) -> Outcome<Self> {
        let too_long = filled_lines(&lines).position(|line| line.len() > LONGEST_ROW);
        match too_long {
            Some(index) => {
                Err(Failure::invalid(413, format!("row {} has more than {} MiB", index + 1, LONGEST_ROW >> 20)))
            }
            None => Ok(Self::Lines(lines)),
        }
    }

    /// Arrow's rows as JSON lines, for what must be done to single rows.
    pub fn spelled_out(batches: &[RecordBatch]) -> Outcome<Self> {
        let (mut lines, mut earlier) = (Vec::new(), 0);
        for batch in batches {
            let mut fields = fields_from_arrow(batch.schema_ref().fields())?;
            fields.iter_mut().for_each(|field| field.data_type.nullable = true);
            let converted = RowConverter::new(&fields, RowRules::default())?.convert(batch);
            lines.extend(to_json_lines(&fields, &converted.map_err(|error| error.after_rows(earlier))?.columns)?);
            earlier += batch.num_rows() as u64;
            if lines.len() > MOST_BYTES {
                let message = "these rows must be read as JSON, as which they are too large; send fewer at a time";
                return Err(Failure::invalid(413, message));
            }
        }
        Self::of_lines(lines)
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Lines(_) => self.lines().count(),
            Self::Arrow(batches) => batches.iter().map(RecordBatch::num_rows).sum(),
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Lines(lines) => lines.len(),
            Self::Arrow(batches) => batches.iter().map(|batch| bytes_of(batch.columns()) as usize).sum(),
        }
    }

    /// Arrow has none.
    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        filled_lines(if let Self::Lines(lines) = self { lines } else { &[] })
    }
}

fn with_advice(error: Error) -> Error {
    Error { message: format!("{}; {CURL_ADVICE}", error.message), ..error }
}

fn refuse_frame(body: &[u8]) -> Outcome<()> {
    let mut members = Vec::<(Name, _)>::new();
    if str::from_utf8(body).is_ok_and(|text| split(text, Members(&mut members)).is_ok())
        && is_pandas_frame(&Vec::from_iter(members.iter().map(|(Name(key), json)| (key.as_ref(), *json))))
    {
        return Err(Failure::invalid(400, PANDAS_ADVICE));
    }
    Ok(())
}

/// An Arrow file is a stream between its magic and its footer.
fn end_of_stream(file: &[u8]) -> Option<usize> {
    let (rest, footer_bytes) = file.strip_suffix(b"ARROW1")?.split_last_chunk()?;
    rest.len().checked_sub(u32::from_le_bytes(*footer_bytes) as usize).filter(|&end| end >= ARROW_FILE.len())
}

/// Puts each JSON value on a line of its own, and so each element of an array.
fn as_lines(body: Vec<u8>) -> Outcome<Vec<u8>> {
    let is_one_value = |line: &[u8]| serde_json::from_slice::<&RawValue>(line).is_ok();
    if filled_lines(&body).all(|line| line.starts_with(b"{") && line.ends_with(b"}"))
        && filled_lines(&body).next().is_none_or(is_one_value)
    {
        return Ok(body);
    }
    let mut lines = Vec::with_capacity(body.len() + 1);
    // Within valid JSON, a line break can only be space.
    let mut add = |json: &str| lines.extend(json.bytes().map(|it| if it == b'\n' { b' ' } else { it }).chain([b'\n']));
    let text = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
    let is_one_line = || filled_lines(text).nth(1).is_none();
    let is_row = |line: &[u8]| line.starts_with(b"{") && is_one_value(line);
    for (index, value) in serde_json::Deserializer::from_slice(text).into_iter::<&RawValue>().enumerate() {
        match value.map(RawValue::get) {
            Ok(array) if array.starts_with('[') => split(array, Elements(&mut add))?,
            Ok(json) => add(json),
            // A line within a broken document could pass for a row.
            Err(error) if spans_lines(text) => {
                return Err(Failure::invalid(400, format!("the body is not JSON: {error}")));
            }
            // Or a file of another format would pass for so many bad rows.
            Err(_) if !text.trim_ascii_start().starts_with(b"{") && !filled_lines(text).any(is_row) => {
                let message = "the body is neither JSON objects in UTF-8 nor Arrow; \
                    for CSV, Parquet and other files, use the command `lakelet write`";
                return Err(Failure::invalid(400, message));
            }
            Err(error) if index > 0 && is_one_line() => {
                let cause = format!("it is not JSON: {error}; no line break shows where it ends");
                return Err(with_advice(Error::invalid(cause)).at_index(index).into());
            }
            Err(_) => return Ok(body),
        }
    }
    Ok(lines)
}

/// Whether it begins as an array of objects does, or as a pretty-printed object.
fn spans_lines(text: &[u8]) -> bool {
    let (first, rest) = text.trim_ascii_start().split_at_checked(1).unwrap_or_default();
    let next = |text: &[u8]| text.trim_ascii_start().first().copied();
    match first {
        b"[" => matches!(next(rest), Some(b'{') | None),
        b"{" => memchr::memchr(b'\n', rest).is_some_and(|end| next(&rest[end..]) == Some(b'"')),
        _ => false,
    }
}
