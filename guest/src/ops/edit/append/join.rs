//! Finds the stored rows that the source matches, by a hash join of the keys alone.
//!
//! If the source's keys do not fit in memory, both sides are first split by their hashes.

use std::rc::Rc;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef};
use arrow_row::{RowConverter, Rows, SortField};
use arrow_schema::DataType as Arrow;

use super::bins::{Bins, chosen, joined, number_column, numbers};
use super::bounds::KeyValues;
use super::rows::{BATCH_ROWS, SpanFiles};
use super::{Context, Work};
use crate::base::error::{Error, Result};
use crate::format::bucket;
use crate::format::deletion::Vector;
use crate::model::types::TypeKind;
use crate::ops::edit::MergeSource;
use crate::ops::edit::clauses::{MergeClauses, When};
use crate::table::read::Filter;
use crate::write::bytes_of;

/// A stored row's address is its slice's number above so many bits of its place in the slice.
const PLACE_BITS: u32 = 32;
/// What the hash table takes for each row, beside its key.
const ROW_BYTES: u64 = 48;
const NONE: u32 = u32::MAX;

/// The source's keys, which serve every head.
pub struct Join<'a> {
    source: &'a MergeSource,
    merge: &'a MergeClauses,
    kinds: Vec<TypeKind>,
    /// Each row's number and its key, split by hash. Rows that can match nothing are left out.
    keys: Bins,
    pub is_empty: bool,
    /// What every stored row passes that the source matches.
    pub filter: Option<Rc<Filter>>,
    /// Of all the source's columns.
    pub bytes: u64,
}

struct HashTable {
    converter: RowConverter,
    keys: Rows,
    numbers: ArrayRef,
    /// Each a hash and the first row with its key.
    slots: Vec<(i32, u32)>,
    /// For each row, the next with the same key.
    twins: Vec<u32>,
}

impl<'a> Join<'a> {
    pub fn new(context: &Context, source: &'a MergeSource, merge: &'a MergeClauses) -> Result<Self> {
        let fields = &source.fields()[..source.keys];
        let kinds: Vec<_> = fields.iter().map(|field| field.data_type.kind.clone()).collect();
        let keys = Bins::new(&context.scratch, 0, 0);
        let mut join = Self { source, merge, kinds, keys, is_empty: true, filter: None, bytes: 0 };
        let (mut values, mut first) = (KeyValues::new(source.keys), 0);
        for batch in 0..source.batches.count() {
            context.table.platform().check_cancelled()?;
            let columns = source.batches.get(batch)?;
            let (keys, rows) = (&columns[..source.keys], columns[0].len());
            if join.keys.count() == 0 {
                let row_bytes = 2 * bytes_of(keys) / rows.max(1) as u64 + ROW_BYTES;
                let count = (source.rows * row_bytes).div_ceil(context.memory / 2).max(1);
                join.keys = Bins::new(&context.scratch, count as usize, context.memory / 8);
            }
            let can_match = |row: &u32| merge.match_nulls || keys.iter().all(|key| key.is_valid(*row as usize));
            let kept: Vec<_> = (0..rows as u32).filter(can_match).collect();
            let numbers = kept.iter().map(|&row| first + u64::from(row)).collect();
            join.is_empty &= kept.is_empty();
            let keys = chosen(keys, kept)?;
            values.add(&keys)?;
            split(&join.kinds, numbered(numbers, &keys), &mut join.keys)?;
            (first, join.bytes) = (first + rows as u64, join.bytes + bytes_of(&columns));
        }
        join.keys.flush()?;
        join.filter = values.filter(context.table, context.layout, &source.places[..source.keys]);
        Ok(join)
    }

    /// Notes in the works and their slices what is matched. The slices' paths are good while the bins last.
    pub fn run(&self, context: &Context, works: &mut [Work]) -> Result<[Bins; 2]> {
        let count = works.iter().map(|work| work.slices.len()).sum();
        let bins = |count| Bins::new(&context.scratch, count, context.memory / 8);
        let (mut pairs, mut found) = (bins(count), vec![(Vector::new(), Vector::new()); count]);
        let starts: Vec<_> = works.iter().flat_map(|work| &work.slices).map(|slice| slice.rows.start).collect();
        let mut probe = |table: &HashTable, stored: Vec<ArrayRef>| {
            let matches = table.probe(&self.kinds, &stored)?;
            for run in matches.chunk_by(|a, b| a.0 >> PLACE_BITS == b.0 >> PLACE_BITS) {
                let slice = (run[0].0 >> PLACE_BITS) as usize;
                let positions: Vec<_> = run.iter().map(|pair| starts[slice] + pair.0 % (1 << PLACE_BITS)).collect();
                let sources = run.iter().map(|pair| self.note(table, pair.1, &mut found[slice].1));
                let sources = number_column(sources.collect::<Result<_>>()?);
                found[slice].0.extend(&positions);
                pairs.add(slice, vec![number_column(positions), sources])?;
            }
            Ok(())
        };
        if self.keys.count() == 1 {
            let table = self.table(0)?;
            self.visit_stored(context, works, &mut |stored| probe(&table, stored))?;
        } else {
            let mut stored = bins(self.keys.count());
            self.visit_stored(context, works, &mut |columns| split(&self.kinds, columns, &mut stored))?;
            stored.flush()?;
            for bin in (0..stored.count()).filter(|&bin| !self.keys.paths(bin).is_empty()) {
                let table = self.table(bin)?;
                stored.read(bin).try_for_each(|columns| probe(&table, columns?))?;
            }
        }
        pairs.flush()?;

        let mut values = bins(count);
        if self.merge.needs_values() && found.iter().any(|(positions, _)| !positions.is_empty()) {
            self.distribute(context, &found, &mut values)?;
        }
        let mut found = found.into_iter().enumerate();
        for Work { slices, outcome, .. } in works {
            for (slice, (number, (positions, sources))) in slices.iter_mut().zip(&mut found) {
                (slice.pairs, slice.values, slice.joined) = (pairs.paths(number), values.paths(number), positions);
                outcome.sources |= sources;
            }
        }
        Ok([pairs, values])
    }

    /// Gives the number of the source row that matches, and adds to `sources` all that have its key.
    fn note(&self, table: &HashTable, row: u32, sources: &mut Vector) -> Result<u64> {
        let number = |row: u32| numbers(&table.numbers)[row as usize];
        let mut twin = if sources.insert(number(row)) { table.twins[row as usize] } else { NONE };
        while twin != NONE {
            if !matches!((&self.merge.delete_if, &self.merge.update_if), (When::Never, When::Never)) {
                let message = format!("input row {} matches the same stored row as this one", number(row) + 1);
                return Err(Error::invalid(message).at_index(number(twin) as usize));
            }
            sources.insert(number(twin));
            twin = table.twins[twin as usize];
        }
        Ok(number(row))
    }

    /// Gives `visit` the addresses and keys of the rows that may match.
    fn visit_stored(
        &self,
        context: &Context,
        works: &[Work],
        visit: &mut dyn FnMut(Vec<ArrayRef>) -> Result<()>,
    ) -> Result<()> {
        let (places, mut next) = (&self.source.places[..self.source.keys], 0);
        for (done, work) in (0..).zip(works) {
            context.table.platform().progress("match", done, works.len() as u64);
            let first = next;
            next += work.slices.len() as u64;
            if !work.candidate.joins {
                continue;
            }
            let mut files = SpanFiles::new(context.table, context.layout, &work.outcome.span);
            let mut live = work.outcome.live();
            if let Some(filter) = &self.filter {
                live = files.narrow(live, filter)?;
            }
            for (number, slice) in (first..).zip(&work.slices) {
                let mut rows = files.read(places, &slice.part_of(&live))?;
                while let Some(batch) = rows.next(BATCH_ROWS)? {
                    let address = |position: &u64| number << PLACE_BITS | (position - slice.rows.start);
                    visit(numbered(batch.positions.iter().map(address).collect(), &batch.columns_at(places)))?;
                }
            }
        }
        Ok(())
    }

    fn table(&self, bin: usize) -> Result<HashTable> {
        let mut columns = joined(self.keys.read(bin).collect::<Result<_>>()?)?;
        let converter = RowConverter::new(self.kinds.iter().map(|kind| SortField::new(kind.arrow_type())).collect())?;
        let (hashes, keys) = (hashes(&self.kinds, &columns)?, converter.convert_columns(&columns[1..])?);
        let (slots, twins) = (vec![(0, NONE); (2 * hashes.len()).next_power_of_two()], vec![NONE; hashes.len()]);
        let mut table = HashTable { converter, keys, numbers: columns.swap_remove(0), slots, twins };
        for (row, &hash) in hashes.iter().enumerate().rev() {
            let slot = table.slot(hash, |other| table.keys.row(other as usize) == table.keys.row(row));
            table.twins[row] = std::mem::replace(&mut table.slots[slot], (hash, row as u32)).1;
        }
        Ok(table)
    }

    /// Gives each slice its source rows, after their numbers and in the order of those.
    fn distribute(&self, context: &Context, found: &[(Vector, Vector)], values: &mut Bins) -> Result<()> {
        let mut wanted: Vec<_> = found.iter().map(|(_, sources)| sources.iter().peekable()).collect();
        let mut first = 0;
        for batch in 0..self.source.batches.count() {
            context.table.platform().check_cancelled()?;
            let columns = self.source.batches.get(batch)?;
            let end = first + columns[0].len() as u64;
            for (slice, wanted) in wanted.iter_mut().enumerate() {
                let numbers: Vec<_> = std::iter::from_fn(|| wanted.next_if(|&number| number < end)).collect();
                if !numbers.is_empty() {
                    let rows = chosen(&columns, numbers.iter().map(|number| (number - first) as u32).collect())?;
                    values.add(slice, [vec![number_column(numbers)], rows].concat())?;
                }
            }
            first = end;
        }
        values.flush()
    }
}

impl MergeClauses {
    pub(super) fn has_conditions(&self) -> bool {
        [&self.delete_if, &self.update_if].iter().any(|when| matches!(when, When::If(_)))
    }

    /// Whether matched rows need more of the source than its keys.
    fn needs_values(&self) -> bool {
        self.has_conditions() || matches!((&self.delete_if, &self.update_if), (When::Never, When::Always))
    }
}

impl HashTable {
    /// The first that is free, or that has this hash and a row that passes.
    #[inline]
    fn slot(&self, hash: i32, passes: impl Fn(u32) -> bool) -> usize {
        let mask = self.slots.len() - 1;
        let mut slot = hash as usize & mask;
        while self.slots[slot].1 != NONE && !(self.slots[slot].0 == hash && passes(self.slots[slot].1)) {
            slot = (slot + 1) & mask;
        }
        slot
    }

    /// Gives the addresses that are matched, each with its row in this table.
    fn probe(&self, kinds: &[TypeKind], stored: &[ArrayRef]) -> Result<Vec<(u64, u32)>> {
        let hashes = hashes(kinds, stored)?;
        let is_known = |row: &u32| self.slots[self.slot(hashes[*row as usize], |_| true)].1 != NONE;
        let likely: Vec<_> = (0..hashes.len() as u32).filter(is_known).collect();
        let keys = self.converter.convert_columns(&chosen(&stored[1..], likely.clone())?)?;
        let pair = |(key, row): (arrow_row::Row, u32)| {
            let slot = self.slot(hashes[row as usize], |other| self.keys.row(other as usize) == key);
            Some((numbers(&stored[0])[row as usize], self.slots[slot].1)).filter(|pair| pair.1 != NONE)
        };
        Ok(keys.iter().zip(likely).filter_map(pair).collect())
    }
}

/// As in expressions, the two zeros are one key, and so are all NaNs.
fn numbered(numbers: Vec<u64>, keys: &[ArrayRef]) -> Vec<ArrayRef> {
    let canonical = |key: &ArrayRef| -> ArrayRef {
        match key.data_type() {
            Arrow::Float32 => {
                let one = |value: f32| if value.is_nan() { f32::NAN } else { value + 0.0 };
                Arc::new(key.as_primitive::<Float32Type>().unary::<_, Float32Type>(one))
            }
            Arrow::Float64 => {
                let one = |value: f64| if value.is_nan() { f64::NAN } else { value + 0.0 };
                Arc::new(key.as_primitive::<Float64Type>().unary::<_, Float64Type>(one))
            }
            _ => key.clone(),
        }
    };
    [number_column(numbers)].into_iter().chain(keys.iter().map(canonical)).collect()
}

fn hashes(kinds: &[TypeKind], numbered: &[ArrayRef]) -> Result<Vec<i32>> {
    bucket::hashes(kinds, &numbered[1..], &Vec::from_iter(0..kinds.len()))
}

/// By the hashes' high bits, since the low ones choose the slot.
fn split(kinds: &[TypeKind], numbered: Vec<ArrayRef>, bins: &mut Bins) -> Result<()> {
    if bins.count() == 1 {
        return bins.add(0, numbered);
    }
    let mut lists = vec![Vec::new(); bins.count()];
    for (row, hash) in (0..).zip(hashes(kinds, &numbered)?) {
        lists[((u64::from(hash as u32) * bins.count() as u64) >> 32) as usize].push(row);
    }
    let mut lists = lists.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty());
    lists.try_for_each(|(bin, rows)| bins.add(bin, chosen(&numbered, rows)?))
}
