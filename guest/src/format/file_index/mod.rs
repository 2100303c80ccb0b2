//! A data file's indexes. Each segment of the file brings its share, and they are joined when the file ends.

mod bitmap;
mod bloom;
mod read;
mod sliced;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use serde::{Deserialize, Serialize};

pub use read::StoredIndexes;

use self::bitmap::Bitmap;
use self::bloom::Bloom;
use crate::base::error::{Error, Result};
use crate::model::datum::{Cells, Datum};
use crate::model::schema::{FileIndex, FileIndexKind};
use crate::model::types::TypeKind;

const MAGIC: i64 = 1_493_475_289_347_502;
const VERSION: i32 = 1;

/// One for each `FileIndex`, or none if some rows came without.
#[derive(Default, Serialize, Deserialize)]
pub struct Indexes(Vec<Index>);

#[derive(Serialize, Deserialize)]
enum Index {
    Bloom(Bloom),
    Bitmap(Bitmap),
}

impl Indexes {
    /// Takes a segment's columns in their order, each in parts.
    pub fn add_column(&mut self, wanted: &[FileIndex], place: usize, parts: &[ArrayRef]) -> Result<()> {
        for wanted in wanted.iter().filter(|wanted| wanted.place == place) {
            let mut index = match wanted.kind {
                FileIndexKind::Bloom { bytes, probes } => Index::Bloom(Bloom::new(bytes, probes)),
                _ => Index::Bitmap(Bitmap::default()),
            };
            for part in parts {
                let column = Column::new(wanted, part)?;
                let mut values = (0..part.len()).map(|row| column.get(row));
                match &mut index {
                    Index::Bloom(bloom) => values.for_each(|value| bloom.add(&wanted.values, &value)),
                    Index::Bitmap(bitmap) => bitmap.add(&mut values)?,
                }
            }
            self.0.push(index);
        }
        Ok(())
    }

    pub fn append(&mut self, later: Self) {
        // An index that misses rows would hide them.
        if self.0.len() != later.0.len() {
            self.0.clear();
        }
        for pair in self.0.iter_mut().zip(later.0) {
            match pair {
                (Index::Bloom(ours), Index::Bloom(later)) => ours.append(later),
                (Index::Bitmap(ours), Index::Bitmap(later)) => ours.append(later),
                _ => {}
            }
        }
    }

    pub fn memory(&self) -> u64 {
        let bytes = self.0.iter().map(|index| match index {
            Index::Bloom(bloom) => bloom.memory(),
            Index::Bitmap(bitmap) => bitmap.memory(),
        });
        bytes.sum::<usize>() as u64
    }

    /// All of a file's indexes as Java's `FileIndexFormat` holds them, in parts to be joined. There are none if there
    /// is no index.
    pub fn encode(self, wanted: &[FileIndex]) -> Result<Vec<Vec<u8>>> {
        if self.0.len() != wanted.len() {
            return Ok(Vec::new());
        }
        let (mut parts, mut listed) = (vec![Vec::new()], Vec::new());
        for (index, wanted) in self.0.into_iter().zip(wanted) {
            let (kind, body) = match (index, wanted.kind) {
                (Index::Bloom(bloom), _) => ("bloom-filter", bloom.encode()),
                (Index::Bitmap(bitmap), FileIndexKind::Bitmap { block_bytes }) => {
                    ("bitmap", bitmap.encode(&wanted.values, block_bytes)?)
                }
                (Index::Bitmap(values), FileIndexKind::BitSliced) => {
                    let Some(body) = sliced::encode_bsi(&values)? else { continue };
                    ("bsi", body)
                }
                (Index::Bitmap(values), FileIndexKind::RangeBitmap { chunk_bytes }) => {
                    ("range-bitmap", sliced::encode_range_bitmap(&values, &wanted.values, chunk_bytes)?)
                }
                _ => return Err(Error::internal("a file's indexes are not those of its options")),
            };
            listed.push(Listed { column: &wanted.name, kind, bytes: body.iter().map(Vec::len).sum() });
            parts.extend(body);
        }
        if listed.is_empty() {
            return Ok(Vec::new());
        }
        parts[0] = head(&listed, head(&listed, 0)?.len())?;
        Ok(parts)
    }
}

struct Listed<'a> {
    column: &'a str,
    kind: &'a str,
    bytes: usize,
}

/// The bodies follow the head, so it needs its own length.
fn head(listed: &[Listed], length: usize) -> Result<Vec<u8>> {
    let columns: Vec<_> = listed.chunk_by(|a, b| a.column == b.column).collect();
    let mut head = [&MAGIC.to_be_bytes()[..], &VERSION.to_be_bytes(), &int(length)?, &int(columns.len())?].concat();
    let mut start = length;
    for indexes in columns {
        head.extend(java_text(indexes[0].column)?);
        head.extend(int(indexes.len())?);
        for index in indexes {
            head.extend(java_text(index.kind)?);
            head.extend([int(start)?, int(index.bytes)?].concat());
            start += index.bytes;
        }
    }
    // The length of a part that is kept for later versions.
    head.extend(int(0)?);
    Ok(head)
}

fn narrow(number: usize) -> Result<i32> {
    number.try_into().map_err(|_| Error::unsupported("a file index cannot pass 2^31 rows or bytes"))
}

fn int(number: usize) -> Result<[u8; 4]> {
    narrow(number).map(i32::to_be_bytes)
}

/// As `DataOutput.writeUTF` spells it: each UTF-16 unit by itself, and NUL in two bytes.
fn java_text(text: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for unit in text.encode_utf16() {
        let tail = |shift: u16| 0x80 | (unit >> shift & 0x3f) as u8;
        match unit {
            1..0x80 => bytes.push(unit as u8),
            0 | 0x80..0x800 => bytes.extend([0xc0 | (unit >> 6) as u8, tail(0)]),
            _ => bytes.extend([0xe0 | (unit >> 12) as u8, tail(6), tail(0)]),
        }
    }
    let length = u16::try_from(bytes.len()).map_err(|_| Error::invalid("an indexed column's name is too long"))?;
    Ok([&length.to_be_bytes()[..], &bytes].concat())
}

/// Java's `FastHash` has one NaN, and widens a float's bits with their sign.
fn float_bits(kind: &TypeKind, value: f64) -> i64 {
    match (kind, value.is_nan()) {
        (TypeKind::Float, true) => 0x7fc0_0000,
        (TypeKind::Float, false) => ((value as f32).to_bits() as i32).into(),
        (_, true) => 0x7ff8 << 48,
        (_, false) => value.to_bits() as i64,
    }
}

/// The values that an index sees.
struct Column {
    cells: Cells,
    /// For a map's entry, where each row has it among the cells.
    entries: Option<Vec<Option<usize>>>,
    /// Timestamps count milliseconds, or else microseconds.
    nanos_in_unit: Option<i128>,
}

impl Column {
    fn new(index: &FileIndex, array: &ArrayRef) -> Result<Self> {
        let nanos_in_unit = match index.values {
            TypeKind::Timestamp { precision, .. } => Some(if precision <= 3 { 1_000_000 } else { 1000 }),
            _ => None,
        };
        let Some((key, maps)) = index.map_key.as_ref().zip(array.as_map_opt()) else {
            return Ok(Self { cells: Cells::new(array)?, entries: None, nanos_in_unit });
        };
        let (keys, key) = (Cells::new(maps.keys())?, Datum::Bytes(key.as_bytes().into()));
        let entries = maps.offsets().windows(2).enumerate().map(|(row, ends)| {
            (ends[0] as usize..ends[1] as usize).rfind(|&entry| maps.is_valid(row) && keys.get(entry) == key)
        });
        Ok(Self { cells: Cells::new(maps.values())?, entries: Some(entries.collect()), nanos_in_unit })
    }

    fn get(&self, row: usize) -> Datum<'_> {
        let cell = self.entries.as_ref().map_or(Some(row), |entries| entries[row]);
        match (cell.map_or(Datum::Null, |cell| self.cells.get(cell)), self.nanos_in_unit) {
            (Datum::Int(nanos), Some(unit)) => Datum::Int(nanos.div_euclid(unit)),
            (value, _) => value,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::Int32Array;

    use super::*;

    fn wanted() -> Vec<FileIndex> {
        let index = |kind| FileIndex { name: "n".into(), place: 0, map_key: None, values: TypeKind::Int, kind };
        let bloom = FileIndexKind::Bloom { bytes: 4096, probes: 3 };
        [bloom, FileIndexKind::Bitmap { block_bytes: Some(100) }].map(index).into()
    }

    fn of(wanted: &[FileIndex], rows: std::ops::Range<i32>) -> Indexes {
        let values = Int32Array::from_iter(rows.map(|row| (row % 7 != 0).then_some(row % 1000 - row / 50_000)));
        let mut indexes = Indexes::default();
        indexes.add_column(wanted, 0, &[Arc::new(values)]).unwrap();
        indexes
    }

    #[test]
    fn where_segments_end_changes_no_byte() {
        let (wanted, ends) = (wanted(), [3, 100, 90_000, 90_010, 150_000]);
        let mut joined = of(&wanted, 0..ends[0]);
        ends.windows(2).for_each(|ends| joined.append(of(&wanted, ends[0]..ends[1])));
        assert!(joined.encode(&wanted).unwrap() == of(&wanted, 0..150_000).encode(&wanted).unwrap());
    }

    #[test]
    fn a_segment_without_indexes_leaves_its_file_without() {
        let (wanted, mut indexes) = (wanted(), of(&wanted(), 0..5));
        indexes.append(of(&[], 5..9));
        indexes.append(of(&wanted, 9..12));
        assert!(indexes.encode(&wanted).unwrap().is_empty());
    }
}
