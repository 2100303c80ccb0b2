//! Tells the formats that carry their own types by their first bytes. The `infer` crate knows none of them.

use super::{Claim, looks_binary};
use crate::input::Format;
use crate::input::columnar::{CONTINUATION, Data};
use crate::input::error::Result;
use crate::input::ranges::Ranges;
use crate::input::source::Stream;

/// `head` is the file's first 4 KiB.
pub(super) fn format(head: &[u8]) -> Option<Format> {
    match head {
        [b'P', b'A', b'R', b'1', ..] if looks_binary(head) => Some(Format::Parquet),
        [b'O', b'R', b'C', ..] if looks_binary(head) => Some(Format::Orc),
        [b'O', b'b', b'j', 1, ..] => Some(Format::Avro),
        // Before Arrow 0.15 a stream began with a length, and then the offset of its first table. Both are aligned.
        [length, _, _, 0, offset @ 8..32, 0, 0, 0, ..] if length % 4 == 0 && offset % 4 == 0 => Some(Format::Arrow),
        _ => (head.starts_with(b"ARROW1\0\0") || head.starts_with(&CONTINUATION)).then_some(Format::Arrow),
    }
}

/// `ranges` turns the stream into a file that can be read at any offset.
pub(super) fn data(
    format: Format,
    claim: &Claim,
    head: &[u8],
    stream: Stream,
    ranges: impl FnOnce(Stream) -> Result<Ranges>,
) -> Result<Data> {
    claim.check(format)?;
    Ok(match format {
        Format::Parquet => Data::Parquet(ranges(stream)?),
        Format::Orc => Data::Orc(ranges(stream)?),
        Format::Avro => Data::Avro(stream),
        _ if head.starts_with(b"ARROW1") => Data::ArrowFile(ranges(stream)?),
        _ => Data::ArrowStream { stream, no_end_marker: claim.no_end_marker },
    })
}
