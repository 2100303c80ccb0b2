//! How many bytes a page's values can add to one batch, told without decoding them.

use parquet::basic::{Encoding, Type};
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescPtr;

/// For the pages of one column chunk, in their order.
pub(super) struct Scale {
    column: ColumnDescPtr,
    batch_rows: usize,
    longest_in_dictionary: usize,
}

impl Scale {
    pub fn new(column: ColumnDescPtr, batch_rows: usize) -> Self {
        Self { column, batch_rows, longest_in_dictionary: 0 }
    }

    /// A damaged page weighs little, and is left for the decoder to refuse.
    pub fn weigh(&mut self, page: &Page) -> usize {
        let (count, is_text) = (page.num_values() as usize, self.column.physical_type() == Type::BYTE_ARRAY);
        if page.is_dictionary_page() {
            self.longest_in_dictionary = if is_text { longest_plain(page.buffer()) } else { 0 };
            return 0;
        }
        let (repetitions, values) = self.parts(page).unwrap_or_default();
        let width = match page.encoding() {
            _ if !is_text => usize::try_from(self.column.type_length()).unwrap_or(0),
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => self.longest_in_dictionary,
            // A value is a part of the one before, and then its own bytes.
            Encoding::DELTA_BYTE_ARRAY => {
                greatest_delta(values).unwrap_or(0).min(values.len()) + values.len() / count.max(1)
            }
            _ => values.len() / count.max(1),
        };
        let rows = match self.column.max_rep_level() {
            0 => count,
            most => rows_begun(repetitions, most),
        };
        let taken = count.min(count.saturating_mul(self.batch_rows) / rows.max(1));
        taken.saturating_mul(width + size_of::<u64>())
    }

    /// A data page's repetition levels, and its values.
    fn parts<'a>(&self, page: &'a Page) -> Option<(&'a [u8], &'a [u8])> {
        let bytes = &page.buffer()[..];
        if let Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } = page {
            let (repetitions, rest) = bytes.split_at_checked(*rep_levels_byte_len as usize)?;
            return Some((repetitions, rest.get(*def_levels_byte_len as usize..)?));
        }
        let levels = |bytes: &'a [u8], most: i16| if most == 0 { Some((&[][..], bytes)) } else { with_length(bytes) };
        let (repetitions, rest) = levels(bytes, self.column.max_rep_level())?;
        Some((repetitions, levels(rest, self.column.max_def_level())?.1))
    }
}

/// The bytes that follow their length, and the rest.
fn with_length(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
}

fn longest_plain(mut bytes: &[u8]) -> usize {
    let mut longest = 0;
    while let Some((value, rest)) = with_length(bytes) {
        (longest, bytes) = (value.len().max(longest), rest);
    }
    longest
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    prost::encoding::decode_varint(bytes).ok()
}

fn zigzag(bytes: &mut &[u8]) -> Option<i64> {
    varint(bytes).map(|number| (number >> 1) as i64 ^ -((number & 1) as i64))
}

/// The numbers of `width` bits, which is from 1 to 32.
fn unpacked(bytes: &[u8], width: usize) -> impl Iterator<Item = u64> {
    (0..bytes.len() * 8 / width).map(move |index| {
        let (start, shift) = (index * width / 8, index * width % 8);
        let word =
            bytes[start..].iter().take((shift + width).div_ceil(8)).rfold(0, |all, &it| all << 8 | u64::from(it));
        word >> shift & ((1 << width) - 1)
    })
}

/// Counts the zeros among levels in Parquet's hybrid of runs and packed bits. Padding adds up to seven.
fn rows_begun(mut levels: &[u8], most: i16) -> usize {
    let (width, mut rows) = ((i16::BITS - most.leading_zeros()) as usize, 0_usize);
    while let Some(header) = varint(&mut levels) {
        let (is_packed, count) = (header & 1 == 1, (header >> 1) as usize);
        let length = if is_packed { count.saturating_mul(width) } else { width.div_ceil(8) };
        let Some(run) = levels.split_off(..length.min(levels.len())) else { break };
        rows = rows.saturating_add(match is_packed {
            true if width == 1 => run.iter().map(|byte| byte.count_zeros() as usize).sum(),
            true => unpacked(run, width).filter(|&level| level == 0).count(),
            false => count * usize::from(run.iter().all(|&byte| byte == 0)),
        });
    }
    rows
}

/// The greatest of the lengths that begin `bytes` in DELTA_BINARY_PACKED.
fn greatest_delta(mut bytes: &[u8]) -> Option<usize> {
    let bytes = &mut bytes;
    let (block, miniblocks, count) = (varint(bytes)? as usize, varint(bytes)? as usize, varint(bytes)? as usize);
    let (step, mut left) = (block.checked_div(miniblocks).filter(|&step| step > 0)?, count.checked_sub(1)?);
    let mut value = zigzag(bytes)? as i32;
    let mut greatest = value;
    while left > 0 {
        let least = zigzag(bytes)? as i32;
        for &width in bytes.split_off(..miniblocks)? {
            let (width, taken) = (usize::from(width), step.min(left));
            left -= taken;
            if width == 0 || taken == 0 {
                value = value.wrapping_add(least.wrapping_mul(taken as i32));
                greatest = greatest.max(value);
                continue;
            }
            let packed = bytes.split_off(..step.checked_mul(width).filter(|_| width <= 32)? / 8)?;
            for delta in unpacked(packed, width).take(taken) {
                value = value.wrapping_add(least).wrapping_add(delta as i32);
                greatest = greatest.max(value);
            }
        }
    }
    usize::try_from(greatest).ok()
}
