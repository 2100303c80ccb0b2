//! The job that finds a slice's rows to delete and to update, by reading only the columns that conditions name.

use arrow_array::{ArrayRef, UInt32Array};
use arrow_select::take::take_arrays;

use super::Context;
use super::bins::{numbers, read_joined};
use super::job::{Done, Slice};
use super::rows::{BATCH_ROWS, SpanFiles};
use crate::base::error::{Error, Result};
use crate::rows::convert::without_row;

/// The source rows that match a slice.
#[derive(Default)]
pub struct Sources {
    /// Positions in rising order, each with its row in `columns`.
    pairs: Vec<(u64, u32)>,
    /// The rows' numbers in the input, and then the source's columns.
    columns: Vec<ArrayRef>,
}

/// The source rows of some positions.
pub struct Paired(Vec<ArrayRef>);

impl Sources {
    pub fn of(context: &Context, slice: &Slice) -> Result<Self> {
        if slice.values.is_empty() {
            return Ok(Self::default());
        }
        let (pairs, columns) =
            (read_joined(&context.scratch, &slice.pairs)?, read_joined(&context.scratch, &slice.values)?);
        let row = |number: &u64| numbers(&columns[0]).partition_point(|other| other < number) as u32;
        let mut pairs: Vec<_> = numbers(&pairs[0]).iter().copied().zip(numbers(&pairs[1]).iter().map(row)).collect();
        pairs.sort_unstable();
        Ok(Self { pairs, columns })
    }

    /// `positions` rise, and are all matched.
    pub fn at(&self, positions: &[u64]) -> Result<Paired> {
        let mut pairs = self.pairs[self.pairs.partition_point(|pair| Some(&pair.0) < positions.first())..].iter();
        let rows = positions.iter().map(|position| Some(pairs.find(|pair| pair.0 == *position)?.1));
        let rows: Vec<_> = rows.collect::<Option<_>>().ok_or_else(|| Error::internal("a matched row has no source"))?;
        Ok(Paired(take_arrays(&self.columns, &UInt32Array::from(rows), None)?))
    }
}

impl Paired {
    pub fn column(&self, slot: usize) -> ArrayRef {
        self.0[slot + 1].clone()
    }

    /// Names the row of the input, in place of the pair.
    pub fn in_input(&self, error: Error) -> Error {
        match error.place.row.and_then(|row| numbers(&self.0[0]).get(row as usize - 1)) {
            Some(&number) => error.at_index(number as usize),
            None => without_row(error),
        }
    }
}

impl Context<'_> {
    pub fn decide(&self, slice: &Slice, with_rest: bool) -> Result<Done> {
        let (mut files, mut done) = (SpanFiles::new(self.table, self.layout, &slice.span), Done::default());
        if let Some(merge) = self.clauses.merge.as_ref().filter(|merge| merge.has_conditions()) {
            let (sources, mut rows) =
                (Sources::of(self, slice)?, files.read(&merge.deciding_columns(), &slice.joined)?);
            while let Some(batch) = rows.next(BATCH_ROWS)? {
                let paired = sources.at(&batch.positions)?;
                let decision =
                    merge.decide(batch.positions.len(), &|place| batch.column(place), &|slot| paired.column(slot));
                let decision = decision.map_err(|error| paired.in_input(error))?;
                done.deleted.extend(decision.deletes.set_indices().map(|row| batch.positions[row]));
                done.updated.extend(decision.updates.set_indices().map(|row| batch.positions[row]));
            }
        }
        if let Some(filter) = self.filter.as_ref().filter(|_| with_rest) {
            let positions = files.narrow(slice.live() - &slice.joined, filter)?;
            let mut rows = files.read(filter.condition.columns(), &positions)?;
            let found = if self.rest_deletes() { &mut done.deleted } else { &mut done.updated };
            while let Some(batch) = rows.next(BATCH_ROWS)? {
                let matches = filter.condition.matches(batch.positions.len(), &|place| batch.column(place));
                found.extend(matches.map_err(without_row)?.set_indices().map(|row| batch.positions[row]));
            }
        }
        Ok(done)
    }
}
