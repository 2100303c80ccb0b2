//! The rows that a commit retracts. Each takes away one row that equals it, in whichever file that is by now.

use std::rc::Rc;

use arrow_array::ArrayRef;

use super::bounds::KeyValues;
use super::rows::{BATCH_ROWS, SpanFiles};
use super::{Context, Work, digest};
use crate::base::error::Result;
use crate::format::deletion::Vector;
use crate::format::manifest::Entry;
use crate::model::types::Field;
use crate::table::read::{Filter, visit_columns};

pub struct Wanted {
    /// In rising order. A row's number is its place here.
    digests: Vec<u128>,
    /// What every row passes that equals one of them.
    pub filter: Option<Rc<Filter>>,
    /// The numbers of those that have taken one of the commit's own rows.
    pub cancelled: Vector,
}

impl Wanted {
    pub fn read(Context { table, layout, .. }: &Context, files: Vec<Entry>) -> Result<Self> {
        let (fields, all) = (layout.fields(), Vec::from_iter(0..layout.fields().len()));
        let flat = Vec::from_iter(all.iter().copied().filter(|&place| !fields[place].data_type.kind.is_nested()));
        let mut digests = Vec::with_capacity(files.iter().map(|entry| entry.file.rows as usize).sum());
        let mut values = KeyValues::new(flat.len());
        visit_columns(table, layout, (files, Default::default()), &all, &mut |columns| {
            digests.extend(digest::of_rows(fields, &columns)?);
            values.add(&flat.iter().map(|&place| columns[place].clone()).collect::<Vec<_>>())
        })?;
        digests.sort_unstable();
        Ok(Self { digests, filter: values.filter(table, layout, &flat), cancelled: Vector::new() })
    }

    pub fn count(&self) -> u64 {
        self.digests.len() as u64
    }

    /// Gives the rows that are to go, each with the number that it has added to `taken`.
    pub fn take(&self, fields: &[Field], columns: &[ArrayRef], taken: &mut Vector) -> Result<Vec<(usize, u64)>> {
        let mut found = Vec::new();
        for (row, digest) in digest::of_rows(fields, columns)?.into_iter().enumerate() {
            let first = self.digests.partition_point(|other| *other < digest);
            let equal = first as u64..(first + self.digests[first..].partition_point(|other| *other == digest)) as u64;
            if let Some(number) = first_free(taken, equal) {
                taken.insert(number);
                found.push((row, number));
            }
        }
        Ok(found)
    }

    /// Notes in the works and their slices which rows go.
    pub fn mark(&self, context: &Context, works: &mut [Work], mut taken: Vector) -> Result<()> {
        let (fields, all) = (context.layout.fields(), Vec::from_iter(0..context.layout.fields().len()));
        for Work { outcome, slices, .. } in works {
            if taken.len() == self.count() {
                break;
            }
            let (mut files, mut live) = (SpanFiles::new(context.table, context.layout, &outcome.span), outcome.live());
            if let Some(filter) = &self.filter {
                live = files.narrow(live, filter)?;
            }
            for slice in slices {
                let mut rows = files.read(&all, &slice.part_of(&live))?;
                while let Some(batch) = rows.next(BATCH_ROWS)? {
                    for (row, number) in self.take(fields, &batch.columns_at(&all), &mut taken)? {
                        slice.deleted.insert(batch.positions[row]);
                        outcome.sources.insert(number);
                    }
                }
            }
        }
        Ok(())
    }
}

/// By halving, since millions of rows may be equal.
fn first_free(taken: &Vector, mut numbers: std::ops::Range<u64>) -> Option<u64> {
    let count_below = |end: u64| end.checked_sub(1).map_or(0, |last| taken.rank(last));
    let is_full = |start: u64, end: u64| count_below(end) - count_below(start) == end - start;
    while numbers.end - numbers.start > 1 {
        let middle = numbers.start.midpoint(numbers.end);
        *(if is_full(numbers.start, middle) { &mut numbers.start } else { &mut numbers.end }) = middle;
    }
    numbers.find(|&number| !taken.contains(number))
}
