//! The size that a dictionary hides: a few bytes of a page can stand for thousands of repeats of a long word.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Type as Physical;
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;

/// A column chunk that is no larger once it is decoded may come in one batch.
const HARMLESS_BYTES: i64 = 16 << 20;

/// The bytes of a row that takes the longest word of each dictionary that may hide much. `parts` are those `ranges`
/// of the file, in the order of its columns.
pub fn longest_words(group: &RowGroupMetaData, ranges: &[Range<u64>], parts: &[Bytes]) -> u64 {
    let (mut total, mut next) = (0_u64, 0);
    for chunk in group.columns().iter().filter(|chunk| may_hide_much(chunk)) {
        let Some(skipped) = ranges[next..].iter().position(|range| range.start == chunk.byte_range().0) else {
            continue;
        };
        next += skipped;
        let in_a_row = (chunk.num_values() as u64).div_ceil(group.num_rows() as u64);
        total = total.saturating_add(longest_word(chunk, &parts[next]).unwrap_or(0).saturating_mul(in_a_row));
    }
    total
}

fn may_hide_much(chunk: &ColumnChunkMetaData) -> bool {
    let stored = chunk.uncompressed_size();
    // Older writers do not state the size.
    let most = chunk.unencoded_byte_array_data_bytes().unwrap_or(stored.saturating_mul(chunk.num_values()));
    chunk.column_type() == Physical::BYTE_ARRAY && most > HARMLESS_BYTES && most / 4 > stored
}

/// Nothing unless the bytes begin with a dictionary. A damaged page is left for the decoder to refuse.
fn longest_word(chunk: &ColumnChunkMetaData, bytes: &Bytes) -> Option<u64> {
    let moved = ColumnChunkMetaData::builder(chunk.column_descr_ptr())
        .set_compression_codec(chunk.compression_codec())
        .set_total_compressed_size(bytes.len() as i64);
    let mut pages = SerializedPageReader::new(Arc::new(bytes.clone()), &moved.build().ok()?, 0, None).ok()?;
    pages.peek_next_page().ok()?.filter(|page| page.is_dict)?;
    let Page::DictionaryPage { buf, .. } = pages.get_next_page().ok()?? else { return None };
    let (mut rest, mut longest) = (&buf[..], 0);
    while let Some((length, words)) = rest.split_first_chunk() {
        let length = u32::from_le_bytes(*length);
        (rest, longest) = (words.get(length as usize..)?, longest.max(length));
    }
    Some(longest.into())
}
