//! Fills in the values that updates leave unchanged, from earlier rows of their batch or else from the table.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_select::interleave::interleave;
use arrow_select::take::take;

use super::Unchanged;
use super::stored::{Stored, key_of};
use crate::base::error::{Error, Result};
use crate::model::datum::{Cells, Row};
use crate::model::schema::Producer;
use crate::rows::convert::{Converted, bytes_in};
use crate::rows::sort_merge::{UPDATE_AFTER, retracts};
use crate::write::Setup;

/// Finds the columns at some places for some keys. Gives nothing if they take more bytes than it is told.
pub type Find<'a> = &'a mut dyn FnMut(&BTreeSet<Row>, &[usize], u64) -> Result<Option<Stored>>;

/// Some rows, whole.
pub struct Filled {
    pub columns: Vec<ArrayRef>,
    /// Their indexes among the given rows. One that a later row replaces may be left out.
    pub rows: Vec<usize>,
    /// How many given rows they stand for.
    pub covers: usize,
}

/// Goes through a batch in steps, each of which must be written before the next.
pub struct Patches<'a> {
    setup: &'a Setup,
    given: &'a Converted,
    keys: Vec<Row>,
    unchanged: BTreeMap<usize, &'a [usize]>,
    /// The places of all columns that some row leaves unchanged.
    places: Vec<usize>,
    next: usize,
    /// How many rows fitted in memory last time.
    step: usize,
}

/// Where a value is: in a given row, or under a stored key.
#[derive(Clone, Copy)]
enum Origin<'a> {
    Given(usize),
    Stored(&'a Row),
}

impl<'a> Patches<'a> {
    pub fn new(setup: &'a Setup, given: &'a Converted, unchanged: &'a Unchanged) -> Result<Self> {
        let key = key_of(&setup.layout)?;
        let places = BTreeSet::from_iter(unchanged.iter().flat_map(|(_, places)| places.iter().copied()));
        if key.is_empty() || key.iter().any(|place| places.contains(place)) {
            let message = "the row leaves stored values unchanged, so it needs all of a primary key to find them by";
            return Err(Error::invalid(message).at_index(unchanged[0].0));
        }
        let cells = Cells::of(&given.columns, &key)?;
        Ok(Self {
            setup,
            given,
            keys: (0..given.input_rows).map(|row| Cells::row(&cells, row)).collect(),
            unchanged: unchanged.iter().map(|(row, places)| (*row, &places[..])).collect(),
            places: places.into_iter().collect(),
            next: 0,
            step: given.input_rows,
        })
    }

    pub fn next(&mut self, find: Find) -> Result<Option<Filled>> {
        while self.next < self.keys.len() {
            let mut end = self.keys.len().min(self.next + self.step);
            end += usize::from(self.follows_retraction(end));
            let room = if self.step == 1 { u64::MAX } else { (self.setup.memory / 8).min(64 << 20) };
            if let Some(filled) = self.fill(self.next..end, room, find)? {
                self.next = end;
                return Ok(Some(filled));
            }
            self.step = self.step.div_ceil(2);
        }
        Ok(None)
    }

    fn kind(&self, row: usize) -> i8 {
        self.given.kinds.as_ref().map_or(0, |kinds| kinds.value(row))
    }

    /// Whether the row before it is the old half of the same update, and so has the key that holds its values.
    fn follows_retraction(&self, row: usize) -> bool {
        (1..self.keys.len()).contains(&row) && self.kind(row) == UPDATE_AFTER && retracts(self.kind(row - 1))
    }

    /// Gives nothing if the values take more than `room`.
    fn fill(&self, range: Range<usize>, room: u64, find: Find) -> Result<Option<Filled>> {
        let (origins, rows) = (self.origins(range.clone()), self.needed(range.clone()));
        let origins_at = |row: &usize| &origins[(row - range.start) * self.places.len()..][..self.places.len()];
        let sought = rows.iter().flat_map(origins_at).filter_map(|origin| match origin {
            Origin::Stored(key) => Some(Row::clone(key)),
            Origin::Given(_) => None,
        });
        let Some(stored) = find(&sought.collect(), &self.places, room)? else { return Ok(None) };
        let (mut columns, mut bytes) = (Vec::new(), 0);
        let taken = UInt32Array::from_iter_values(rows.iter().map(|&row| row as u32));
        for (place, column) in self.given.columns.iter().enumerate() {
            let Ok(slot) = self.places.binary_search(&place) else {
                columns.push(take(column, &taken, None)?);
                continue;
            };
            let found = stored.batches.iter().map(|batch| batch[slot].as_ref());
            let arrays: Vec<&dyn Array> = [column.as_ref()].into_iter().chain(found).collect();
            let index = |row: &usize| match origins_at(row)[slot] {
                Origin::Given(row) => Ok((0, row)),
                Origin::Stored(key) => {
                    stored.rows.get(key).map(|&(batch, at)| (batch + 1, at)).ok_or_else(|| self.missing(*row, place))
                }
            };
            let indexes = rows.iter().map(index).collect::<Result<Vec<_>>>()?;
            bytes += indexes.iter().map(|&(array, at)| bytes_in(arrays[array], at..at + 1)).sum::<u64>();
            if bytes > room {
                return Ok(None);
            }
            columns.push(interleave(&arrays, &indexes)?);
        }
        Ok(Some(Filled { columns, rows, covers: range.len() }))
    }

    /// For each row in turn, that of each column in `places`.
    fn origins(&self, range: Range<usize>) -> Vec<Origin<'_>> {
        let (mut origins, mut latest) = (Vec::<Origin>::new(), BTreeMap::<&Row, usize>::new());
        for row in range {
            let (start, key) = (origins.len(), &self.keys[row - usize::from(self.follows_retraction(row))]);
            let unchanged = self.unchanged.get(&row).filter(|_| !retracts(self.kind(row))).copied().unwrap_or_default();
            for (slot, place) in self.places.iter().enumerate() {
                origins.push(match latest.get(key) {
                    _ if !unchanged.contains(place) => Origin::Given(row),
                    Some(earlier) => origins[earlier + slot],
                    None => Origin::Stored(key),
                });
            }
            if !retracts(self.kind(row)) {
                latest.insert(&self.keys[row], start);
            }
        }
        origins
    }

    /// The rows that count. A key that is updated often would otherwise repeat its large values.
    fn needed(&self, range: Range<usize>) -> Vec<usize> {
        let rules = &self.setup.plan.rules;
        if self.setup.rules.producer == Producer::Input || rules.ignore_delete || rules.ignore_update_before {
            return range.collect();
        }
        let mut later = BTreeSet::new();
        let mut rows: Vec<_> = range.rev().filter(|&row| later.insert(&self.keys[row])).collect();
        rows.reverse();
        rows
    }

    fn missing(&self, row: usize, place: usize) -> Error {
        let message = "the change leaves this value as it was, but the table has no earlier row to take it from; \
            load the source's rows first, or give the source table REPLICA IDENTITY FULL";
        Error::invalid(message)
            .in_column(&self.setup.layout.fields()[place].name)
            .at_index(row)
            .with_detail("reason", "no-stored-row")
    }
}
