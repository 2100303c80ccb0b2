//! Finds the stored rows that the source matches, by sorting both sides together, and inserts the source's other rows.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, UInt32Array, new_null_array};
use arrow_row::{OwnedRow, RowConverter, SortField};
use arrow_select::take::take_arrays;

use super::{AppendMerge, FileChanges};
use crate::base::error::{Error, Result};
use crate::format::bucket;
use crate::format::deletion::Vector;
use crate::model::schema::Layout;
use crate::model::types::TypeKind;
use crate::ops::edit::not_inserted;
use crate::table::Span;
use crate::table::read::{Projection, TableRows};
use crate::write::{Rewriter, Sorter, SpilledBatches, bytes_of, rewrite};

/// A stored row's address is its span's number above so many bits of its position.
const POSITION_BITS: u32 = 40;
/// Added to a source row's number, so that it sorts after every address.
const SOURCE: i64 = 1 << 62;

/// For each span with a match, batches of its rows' positions in order, each followed by the source's values.
pub(super) struct Matches {
    pub batches: SpilledBatches,
    pub by_span: BTreeMap<usize, Vec<usize>>,
}

/// The rows of one key, among which the stored ones come first.
#[derive(Default)]
struct Group {
    key: Option<OwnedRow>,
    addresses: Vector,
    matched_by: Option<i64>,
}

fn addresses(column: &ArrayRef) -> &[i64] {
    column.as_primitive::<Int64Type>().values()
}

fn chosen(columns: &[ArrayRef], rows: Vec<u32>) -> Result<Vec<ArrayRef>> {
    Ok(take_arrays(columns, &UInt32Array::from(rows), None)?)
}

impl AppendMerge<'_> {
    /// Gives `visit` the keys and positions of the span's rows that may match. As in SQL, a null matches nothing.
    pub(super) fn visit_candidates(
        &self,
        span: &Span,
        masked: &Vector,
        visit: &mut dyn FnMut(Vec<ArrayRef>, Vec<i64>) -> Result<()>,
    ) -> Result<()> {
        let fields = &self.source.fields()[..self.source.keys];
        let (types, places): (Vec<_>, Vec<_>) =
            fields.iter().map(|field| field.data_type.kind.clone()).zip(0..).unzip();
        let projection = Rc::new(Projection::new(self.table, &self.source.layout, fields, Default::default())?);
        let (mut rows, mut first) = (TableRows::new(&projection, span.files.clone())?, 0);
        while let Some(keys) = rows.next_columns()? {
            self.table.platform().check_cancelled()?;
            let hashes = bucket::hashes(&types, &keys, &places)?;
            let may_match = |&row: &usize| {
                self.source.may_have(hashes[row])
                    && !masked.contains(first + row as u64)
                    && keys.iter().all(|key| key.is_valid(row))
            };
            let kept: Vec<_> = (0..hashes.len()).filter(may_match).map(|row| row as u32).collect();
            if !kept.is_empty() {
                let positions = kept.iter().map(|&row| first as i64 + i64::from(row)).collect();
                visit(chosen(&keys, kept)?, positions)?;
            }
            first += hashes.len() as u64;
        }
        Ok(())
    }

    pub(super) fn join(&self, changes: &mut FileChanges) -> Result<Matches> {
        let (source, scratch) = (self.source, self.workspace.scratch_or_memory(self.table));
        let kinds: Vec<_> = source.fields().iter().map(|field| field.data_type.kind.clone()).collect();
        let sorter = |kinds: &[TypeKind], order: Vec<usize>| {
            let layout = Layout::plain([TypeKind::BigInt].into_iter().chain(kinds.iter().cloned()))?;
            Sorter::new(&layout, &order, &scratch, self.workspace.own_memory() / 2, u64::MAX)
        };
        let mut both = sorter(&kinds, (1..=source.keys).chain([0]).collect())?;
        let mut by_address = sorter(&kinds[source.keys..], vec![0])?;
        let mut add = |numbers: Vec<i64>, columns: Vec<ArrayRef>| {
            let absent = kinds[columns.len()..].iter().map(|kind| new_null_array(&kind.arrow_type(), numbers.len()));
            let absent: Vec<_> = absent.collect();
            both.add([vec![Arc::new(Int64Array::from(numbers)) as ArrayRef], columns, absent].concat())
        };
        for (number, span) in (0_i64..).zip(&self.stored.spans) {
            self.table.platform().progress("match", number as u64, self.stored.spans.len() as u64);
            self.visit_candidates(span, &self.stored.masked(self.table, span)?, &mut |keys, positions| {
                add(positions.into_iter().map(|position| number << POSITION_BITS | position).collect(), keys)
            })?;
        }
        let mut next = SOURCE;
        for batch in 0..source.batches.count() {
            let columns = source.batches.get(batch)?;
            let numbers = next..next + columns[0].len() as i64;
            next = numbers.end;
            add(numbers.collect(), columns)?;
        }

        let keys =
            RowConverter::new(kinds[..source.keys].iter().map(|kind| SortField::new(kind.arrow_type())).collect())?;
        let (mut group, mut both, counts) = (Group::default(), Some(both), &mut changes.counts);
        let inserted = rewrite(self.table, &source.layout, (self.owner, self.head), self.workspace, &mut |rewriter| {
            both.take().map_or(Ok(()), |both| {
                both.finish(&mut |sorted| {
                    let Some(sorted) = sorted else { return Ok(()) };
                    let values = &sorted[source.keys + 1..];
                    let given = addresses(&sorted[0]).iter().filter(|&&number| number >= SOURCE).count() as u64;
                    let most = (self.workspace.own_memory() / 16 * given / bytes_of(values).max(1)).clamp(1, 1 << 16);
                    let keys = keys.convert_columns(&sorted[1..=source.keys])?;
                    let unmatched = group.pair(&keys, &sorted[0], most as usize, &mut |matched| {
                        let (targets, sources): (Vec<_>, Vec<_>) = matched.into_iter().unzip();
                        let count = if source.deletes { &mut counts.deleted } else { &mut counts.updated };
                        *count += targets.len() as u64;
                        let targets = Arc::new(Int64Array::from(targets)) as ArrayRef;
                        by_address.add([vec![targets], chosen(values, sources)?].concat())
                    })?;
                    if !source.deletes && !unmatched.is_empty() {
                        counts.inserted += unmatched.len() as u64;
                        self.insert(rewriter, chosen(&sorted, unmatched)?)?;
                    }
                    Ok(())
                })
            })
        })?;
        changes.added.extend(inserted.entries);
        changes.paths.extend(inserted.paths);
        spill_by_span(by_address, SpilledBatches::new(&scratch))
    }

    fn insert(&self, rewriter: &mut Rewriter, numbered: Vec<ArrayRef>) -> Result<()> {
        let inserted = self.source.to_insert(numbered[1..].to_vec()).and_then(|rows| rewriter.write(rows, None));
        inserted.map_err(|error| not_inserted(error, &|row| addresses(&numbered[0])[row] - SOURCE))
    }
}

impl Group {
    /// Gives the source rows that match nothing. `emit` gets addresses with the row that matches each, `most` at a
    /// time, since one row may match any number.
    fn pair(
        &mut self,
        keys: &arrow_row::Rows,
        numbers: &ArrayRef,
        most: usize,
        emit: &mut dyn FnMut(Vec<(i64, u32)>) -> Result<()>,
    ) -> Result<Vec<u32>> {
        let (mut matched, mut unmatched) = (Vec::new(), Vec::new());
        for ((row, key), &number) in (0..).zip(keys).zip(addresses(numbers)) {
            if self.key.as_ref().is_none_or(|known| known.row() != key) {
                *self = Self { key: Some(key.owned()), ..Self::default() };
            }
            if number < SOURCE {
                self.addresses.insert(number as u64);
            } else if self.addresses.is_empty() {
                unmatched.push(row);
            } else if let Some(earlier) = self.matched_by.replace(number) {
                let message = format!("input row {} matches the same stored row as this one", earlier - SOURCE + 1);
                return Err(Error::invalid(message).at_index((number - SOURCE) as usize));
            } else {
                for address in &self.addresses {
                    matched.push((address as i64, row));
                    if matched.len() >= most {
                        emit(std::mem::take(&mut matched))?;
                    }
                }
            }
        }
        if !matched.is_empty() {
            emit(matched)?;
        }
        Ok(unmatched)
    }
}

fn spill_by_span(by_address: Sorter, batches: SpilledBatches) -> Result<Matches> {
    let mut matches = Matches { batches, by_span: BTreeMap::new() };
    by_address.finish(&mut |sorted| {
        let Some(sorted) = sorted else { return Ok(()) };
        let mut start = 0;
        for run in addresses(&sorted[0]).chunk_by(|a, b| a >> POSITION_BITS == b >> POSITION_BITS) {
            let mut columns: Vec<_> = sorted.iter().map(|column| column.slice(start, run.len())).collect();
            columns[0] =
                Arc::new(Int64Array::from_iter_values(run.iter().map(|address| address % (1 << POSITION_BITS))));
            matches.by_span.entry((run[0] >> POSITION_BITS) as usize).or_default().push(matches.batches.put(columns)?);
            start += run.len();
        }
        Ok(())
    })?;
    Ok(matches)
}
