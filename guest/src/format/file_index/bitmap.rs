//! For each distinct value of a column, the rows that have it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use super::{float_bits, int, narrow};
use crate::base::error::{Error, Result};
use crate::model::datum::Datum;
use crate::model::types::TypeKind;

/// Rows are grouped in a map only this many at a time, since a map takes many times the room of a run.
const RUN_ROWS: usize = 1 << 16;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Bitmap {
    runs: Vec<Run>,
    memory: usize,
}

/// Consecutive rows.
#[derive(Serialize, Deserialize)]
struct Run {
    rows: usize,
    /// `Group`s end to end, by rising value.
    #[serde(with = "serde_bytes")]
    groups: Vec<u8>,
}

/// A value, and the steps from the run's start to each of its rows in turn.
type Group<'a> = (Datum<'a>, Vec<u16>);

impl Bitmap {
    pub fn add(&mut self, values: &mut dyn Iterator<Item = Datum>) -> Result<()> {
        loop {
            let (mut rows_of, mut run) = (BTreeMap::<Datum, Vec<u16>>::new(), Run { rows: 0, groups: Vec::new() });
            for value in (&mut *values).take(RUN_ROWS) {
                rows_of.entry(value).or_default().push(run.rows as u16);
                run.rows += 1;
            }
            if run.rows == 0 {
                return Ok(());
            }
            for (value, mut steps) in rows_of {
                (1..steps.len()).rev().for_each(|place| steps[place] -= steps[place - 1]);
                run.groups = postcard::to_extend::<Group, _>(&(value, steps), run.groups).map_err(Error::internal)?;
            }
            run.groups.shrink_to_fit();
            self.memory += size_of::<Run>() + run.groups.len();
            self.runs.push(run);
        }
    }

    pub fn append(&mut self, later: Self) {
        self.runs.extend(later.runs);
        self.memory += later.memory;
    }

    pub fn memory(&self) -> usize {
        self.memory
    }

    pub fn rows(&self) -> usize {
        self.runs.iter().map(|run| run.rows).sum()
    }

    /// The head, the entries of the values, and the bitmaps. With `block_bytes` the layout is the second version.
    pub fn encode(self, kind: &TypeKind, block_bytes: Option<u64>) -> Result<Vec<Vec<u8>>> {
        let rows = int(self.rows())?;
        let (mut entries, mut bitmaps, mut nulls) = (Entries::default(), Vec::new(), None);
        self.visit_values(&mut |value, mut rows| {
            let start = bitmaps.len();
            let (offset, length) = match rows.min().filter(|_| rows.len() == 1) {
                // A lone row stands in place of an offset.
                Some(row) => (!(row as i32), -1),
                None => {
                    rows.optimize();
                    rows.serialize_into(&mut bitmaps).map_err(Error::internal)?;
                    (narrow(start)?, narrow(bitmaps.len() - start)?)
                }
            };
            let mut place = offset.to_be_bytes().to_vec();
            place.extend(block_bytes.iter().flat_map(|_| length.to_be_bytes()));
            match spell(kind, &value)? {
                Some(value) => entries.add(&value, &place, block_bytes)?,
                None => nulls = Some(place),
            }
            Ok(())
        })?;
        let version = if block_bytes.is_some() { 2 } else { 1 };
        let mut head = [&[version][..], &rows, &int(entries.count)?, &[nulls.is_some().into()]].concat();
        head.extend(nulls.unwrap_or_default());
        if block_bytes.is_some() {
            head.extend([&int(entries.blocks)?[..], &entries.directory, &int(entries.bytes.len())?].concat());
        }
        Ok(vec![head, entries.bytes, bitmaps])
    }

    /// Merges the runs. Null comes first.
    pub fn visit_values(&self, visit: &mut dyn FnMut(Datum, RoaringBitmap) -> Result<()>) -> Result<()> {
        let (mut next, mut start) = (BinaryHeap::new(), 0);
        let first_of = |groups, start: u32| {
            let ((value, steps), rest) = postcard::take_from_bytes::<Group>(groups).map_err(Error::internal)?;
            Ok::<_, Error>(Reverse((value, start, steps, rest)))
        };
        for run in &self.runs {
            next.push(first_of(&run.groups, start)?);
            start += run.rows as u32;
        }
        let mut rows = RoaringBitmap::new();
        while let Some(Reverse((value, start, steps, rest))) = next.pop() {
            let places = steps.into_iter().scan(start, |row, step| {
                *row += u32::from(step);
                Some(*row)
            });
            rows.append(places).map_err(Error::internal)?;
            if !rest.is_empty() {
                next.push(first_of(rest, start)?);
            }
            if next.peek().is_none_or(|Reverse((following, ..))| *following != value) {
                visit(value, std::mem::take(&mut rows))?;
            }
        }
        Ok(())
    }
}

/// Each value with the place of its bitmap. A block begins with its count of them.
#[derive(Default)]
struct Entries {
    bytes: Vec<u8>,
    count: usize,
    blocks: usize,
    /// Each block's first value and offset.
    directory: Vec<u8>,
    block_start: usize,
    in_block: usize,
}

impl Entries {
    fn add(&mut self, value: &[u8], place: &[u8], block_bytes: Option<u64>) -> Result<()> {
        if let Some(most) = block_bytes {
            if self.blocks == 0 || (self.bytes.len() - self.block_start + value.len() + place.len()) as u64 > most {
                (self.block_start, self.in_block) = (self.bytes.len(), 0);
                self.blocks += 1;
                self.directory.extend([value, &int(self.block_start)?].concat());
                self.bytes.extend(int(0)?);
            }
            self.in_block += 1;
            self.bytes[self.block_start..][..4].copy_from_slice(&int(self.in_block)?);
        }
        self.count += 1;
        self.bytes.extend(value.iter().chain(place));
        Ok(())
    }
}

/// Big-endian, in the type's own width. Null has no spelling.
pub(super) fn spell(kind: &TypeKind, value: &Datum) -> Result<Option<Vec<u8>>> {
    let number = match value {
        Datum::Null => return Ok(None),
        Datum::Bytes(bytes) => return Ok(Some([&int(bytes.len())?[..], bytes].concat())),
        Datum::Int(value) => *value as i64,
        Datum::Float(value) => float_bits(kind, *value),
    };
    let width = match kind {
        TypeKind::Boolean | TypeKind::TinyInt => 1,
        TypeKind::SmallInt => 2,
        TypeKind::Int | TypeKind::Date | TypeKind::Time(_) | TypeKind::Float => 4,
        _ => 8,
    };
    Ok(Some(number.to_be_bytes()[8 - width..].to_vec()))
}
