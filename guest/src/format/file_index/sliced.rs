//! The two indexes that keep a bitmap of rows for each bit of a number: `bsi` slices the values themselves, and
//! `range-bitmap` their places in a sorted dictionary.

use roaring::RoaringBitmap;

use super::bitmap::{Bitmap, spell};
use super::int;
use crate::base::error::{Error, Result};
use crate::model::datum::Datum;
use crate::model::types::TypeKind;

const VERSION: u8 = 1;

/// A number for each of some rows.
#[derive(Default)]
pub(super) struct Slices {
    pub present: RoaringBitmap,
    /// The lowest first.
    pub bits: Vec<RoaringBitmap>,
}

impl Slices {
    fn add(&mut self, number: u64, rows: &RoaringBitmap) {
        let width = (u64::BITS - number.leading_zeros()) as usize;
        self.bits.resize(self.bits.len().max(width), RoaringBitmap::new());
        let set = self.bits.iter_mut().enumerate().filter(|(bit, _)| number >> bit & 1 == 1).map(|(_, slice)| slice);
        for slice in set.chain([&mut self.present]) {
            slice.extend(rows);
        }
    }

    /// The rows whose number is at least `start`, and less than `end`.
    pub fn within(&self, start: i128, end: i128) -> RoaringBitmap {
        self.at_least(start) - self.at_least(end)
    }

    fn at_least(&self, number: i128) -> RoaringBitmap {
        if number >> self.bits.len() > 0 {
            return RoaringBitmap::new();
        }
        let step = |rows, (bit, slice)| if number.max(0) >> bit & 1 == 1 { rows & slice } else { rows | slice };
        self.bits.iter().enumerate().fold(self.present.clone(), step) & &self.present
    }

    /// The present rows come first.
    fn serialized(self) -> Result<Vec<Vec<u8>>> {
        let serialize = |mut rows: RoaringBitmap| {
            let mut bytes = Vec::new();
            rows.optimize();
            rows.serialize_into(&mut bytes).map(|()| bytes).map_err(Error::internal)
        };
        [self.present].into_iter().chain(self.bits).map(serialize).collect()
    }
}

/// Gives nothing if a value's magnitude has more than the 63 bits that the layout holds.
pub(super) fn encode_bsi(values: &Bitmap) -> Result<Option<Vec<Vec<u8>>>> {
    // Those from 0 up, and the negative ones, each with their greatest magnitude.
    let mut signs: [(Slices, u128); 2] = Default::default();
    values.visit_values(&mut |value, rows| {
        if let Datum::Int(value) = value {
            let (slices, greatest) = &mut signs[usize::from(value < 0)];
            *greatest = value.unsigned_abs().max(*greatest);
            slices.add(value.unsigned_abs() as u64, &rows);
        }
        Ok(())
    })?;
    let mut parts = vec![[&[VERSION][..], &int(values.rows())?].concat()];
    for (slices, greatest) in signs {
        let Ok(greatest) = i64::try_from(greatest) else { return Ok(None) };
        parts.push(vec![u8::from(!slices.present.is_empty())]);
        if !slices.present.is_empty() {
            parts.push([&[VERSION][..], &0_i64.to_be_bytes(), &greatest.to_be_bytes()].concat());
            let mut bitmaps = slices.serialized()?;
            bitmaps.insert(1, int(bitmaps.len() - 1)?.into());
            parts.extend(bitmaps);
        }
    }
    Ok(Some(parts))
}

pub(super) fn encode_range_bitmap(values: &Bitmap, kind: &TypeKind, chunk_bytes: u64) -> Result<Vec<Vec<u8>>> {
    let mut dictionary = Dictionary { is_text: kind.is_text(), chunk_bytes, ..Dictionary::default() };
    let mut slices = Slices { bits: vec![RoaringBitmap::new()], ..Slices::default() };
    let (mut least, mut greatest) = (None, Vec::new());
    values.visit_values(&mut |value, rows| {
        let Some(key) = spell(kind, &value)? else { return Ok(()) };
        slices.add(dictionary.count as u64, &rows);
        least.get_or_insert_with(|| key.clone());
        greatest.clone_from(&key);
        dictionary.add(key)
    })?;
    let count = int(dictionary.count)?;
    let dictionary = dictionary.finish()?;
    let length = int(dictionary.iter().map(Vec::len).sum())?;
    let head = headed(&[&int(values.rows())?, &count, &least.unwrap_or_default(), &greatest, &length])?;

    let (bitmaps, mut places, mut start) = (slices.serialized()?, Vec::new(), 0);
    for slice in &bitmaps[1..] {
        places.extend([int(start)?, int(slice.len())?].concat());
        start += slice.len();
    }
    let of_slices = headed(&[&[bitmaps.len() as u8 - 1], &int(bitmaps[0].len())?, &int(places.len())?, &places])?;
    Ok([head].into_iter().chain(dictionary).chain([of_slices]).chain(bitmaps).collect())
}

/// A header with its length and its version before it.
fn headed(fields: &[&[u8]]) -> Result<Vec<u8>> {
    let fields = fields.concat();
    Ok([&int(1 + fields.len())?[..], &[VERSION], &fields].concat())
}

/// Rising keys in chunks. A chunk's first key stands in its header, and the others in `keys`.
#[derive(Default)]
struct Dictionary {
    is_text: bool,
    chunk_bytes: u64,
    count: usize,
    header_starts: Vec<u8>,
    headers: Vec<u8>,
    keys: Vec<u8>,
    open: Option<Chunk>,
}

#[derive(Default)]
struct Chunk {
    first: Vec<u8>,
    code: usize,
    /// Only texts have them.
    offsets: Vec<u8>,
    others: Vec<u8>,
}

impl Dictionary {
    fn add(&mut self, key: Vec<u8>) -> Result<()> {
        match &mut self.open {
            Some(chunk) if (chunk.others.len() + key.len()) as u64 <= self.chunk_bytes => {
                chunk.offsets.extend(self.is_text.then_some(int(chunk.others.len())?).into_iter().flatten());
                chunk.others.extend(key);
            }
            _ => {
                self.close()?;
                self.open = Some(Chunk { first: key, code: self.count, ..Chunk::default() });
            }
        }
        self.count += 1;
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        let Some(Chunk { first, code, offsets, others }) = self.open.take() else { return Ok(()) };
        let lengths = if self.is_text { [offsets.len(), others.len()] } else { [others.len(), first.len()] };
        self.header_starts.extend(int(self.headers.len())?);
        self.headers.extend([VERSION].into_iter().chain(first));
        for number in [code, self.keys.len(), self.count - code - 1].into_iter().chain(lengths) {
            self.headers.extend(int(number)?);
        }
        self.keys.extend(offsets.into_iter().chain(others));
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<Vec<u8>>> {
        self.close()?;
        let starts = self.header_starts.len();
        let head = headed(&[&int(starts / size_of::<i32>())?, &int(starts)?, &int(self.headers.len())?])?;
        Ok(vec![head, self.header_starts, self.headers, self.keys])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_range_finds_its_rows() {
        let (numbers, mut slices) = ([0, 5, 12, 5, 15, 8, 1], Slices::default());
        (0..).zip(numbers).for_each(|(row, number)| slices.add(number, &[2 * row].into()));
        for (start, end) in (-2..19).flat_map(|start| (start..19).map(move |end| (start, end))) {
            let rows = (0..).zip(numbers).filter(|(_, number)| (start..end).contains(&i128::from(*number)));
            assert_eq!(slices.within(start, end), rows.map(|(row, _)| 2 * row).collect(), "{start}..{end}");
        }
    }
}
