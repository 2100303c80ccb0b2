//! A merge into a key table: sorts the source together with the stored rows of its keys, and writes whole rows.

mod read_set;

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int8Array, Int64Array, UInt32Array, new_null_array};
use arrow_select::concat::concat;
use arrow_select::take::{take, take_arrays};
use lakelet_contract::{MergeCounts, Size, WriterSettings};

pub use read_set::ReadSet;

use super::{MergeSource, not_inserted};
use crate::base::error::{Error, Result};
use crate::model::datum::Cells;
use crate::model::schema::{EngineKind, EngineOptions, Layout, POSTPONED};
use crate::model::types::TypeKind;
use crate::rows::engine::{Aggregator, ReplacedBy};
use crate::rows::sort_merge::{DELETE, INSERT, UPDATE_AFTER, retracts};
use crate::table::read::{Projection, sort_merge_of};
use crate::table::{Deletions, Head, Table};
use crate::write::{Finished, Sorter, TableWriter, Workspace};

/// A source row is numbered by its index in the input. These sort the stored ones before it.
const DELETED: i64 = -2;
const LIVE: i64 = -1;

pub struct KeyedMerge<'a> {
    table: &'a Table,
    source: &'a MergeSource,
    workspace: &'a Workspace,
    rules: EngineOptions,
    aggregator: Option<Aggregator>,
}

/// Rows of one sorted batch, by their places in it.
#[derive(Default)]
struct Matches {
    /// Source rows, each just after the stored row that it changes.
    matched: Vec<u32>,
    new: Vec<u32>,
}

impl<'a> KeyedMerge<'a> {
    pub fn new(table: &'a Table, source: &'a MergeSource, workspace: &'a Workspace) -> Result<Self> {
        let rules = EngineOptions::new(&source.layout.schema)?;
        Ok(Self { table, source, workspace, aggregator: Aggregator::new(&source.layout.schema, &rules)?, rules })
    }

    /// Gives a transaction that is right while the read set is unchanged. A failure leaves no file.
    pub fn run(&self, read_set: &ReadSet, head: &Head) -> Result<(Finished, MergeCounts)> {
        let (source, Workspace { scratch, pool, .. }) = (self.source, self.workspace.clone());
        let kinds = source.layout.fields().iter().map(|field| field.data_type.kind.clone());
        let numbered = Layout::plain(kinds.chain([TypeKind::BigInt]))?;
        let order = [&source.places[..source.keys], &[source.layout.fields().len()]].concat();
        let (half, space) = (self.workspace.own_memory() / 2, self.workspace.scratch_or_memory(self.table));
        let mut both = Sorter::new(&numbered, &order, &space, half, u64::MAX)?;
        self.add_stored(read_set, head, &mut both)?;
        let mut next = 0;
        for batch in 0..source.batches.count() {
            let mut columns = source.in_table_order(batch)?;
            let numbers = next..next + columns[0].len() as i64;
            next = numbers.end;
            columns.push(Arc::new(Int64Array::from_iter_values(numbers)));
            both.add(columns)?;
        }

        let mut settings = WriterSettings::default();
        settings.rows.memory = Some(Size(half.max(1 << 20)));
        let (mut writer, mut counts) = (TableWriter::new(self.table, settings, scratch, pool)?, MergeCounts::default());
        // The last row of one batch may be the stored one for the first of the next.
        let mut last: Option<Vec<ArrayRef>> = None;
        let mut join = |sorted: Option<Vec<ArrayRef>>| {
            let Some(mut columns) = sorted else { return writer.keep_alive() };
            let first = usize::from(last.is_some());
            if let Some(last) = last.take() {
                columns =
                    last.iter().zip(&columns).map(|(one, rest)| Ok(concat(&[one, rest])?)).collect::<Result<_>>()?;
            }
            last = Some(columns.iter().map(|column| column.slice(column.len() - 1, 1)).collect());
            self.write(&columns, self.matches(&columns, first)?, &mut writer, &mut counts)
        };
        let written = both.finish(&mut join);
        let mut finished = written.and_then(|()| writer.finish()).inspect_err(|_| writer.abort())?;
        if let Err(error) = self.check_schema(&writer) {
            self.table.storage.discard(&finished.paths);
            return Err(error);
        }
        finished.transaction.gaps.fields = if counts.updated > 0 { source.gaps.fields.clone() } else { Vec::new() };
        Ok((finished, counts))
    }

    fn check_schema(&self, writer: &TableWriter) -> Result<()> {
        let (theirs, ours) = (writer.schema(), &self.source.layout.schema);
        if theirs.id == ours.id && theirs.defines_the_same_as(ours) {
            return Ok(());
        }
        Err(Error::conflict("the table was altered during the merge"))
    }

    /// Unlike a scan it reads level 0 too, where rows may wait that are committed and not yet visible.
    fn add_stored(&self, read_set: &ReadSet, head: &Head, both: &mut Sorter) -> Result<()> {
        let (table, layout) = (self.table, &self.source.layout);
        let mut buckets = BTreeMap::<_, Vec<_>>::new();
        for entry in read_set.files(table, head)? {
            if entry.bucket == POSTPONED {
                let message = "some rows that this merge may match still wait for their buckets; run `compact` first";
                return Err(Error::invalid(message).for_option("bucket"));
            }
            buckets.entry(entry.bucket_id()).or_default().push(entry);
        }
        let index = if self.rules.deletion_vectors { table.index_files(head)? } else { Vec::new() };
        let projection = Rc::new(Projection::new(table, layout, layout.fields(), Deletions::new(layout, &index)?)?);
        let (merger, count) = (&projection.merger, buckets.len() as u64);
        // Under `sequence.field` a delete still outranks older rows.
        let deletes_count = !self.rules.sequence_fields.is_empty();
        for (done, files) in (0..).zip(buckets.into_values()) {
            table.platform().progress("match", done, count);
            let mut merge = sort_merge_of(&projection, files, (self.workspace.own_memory() / 8).min(16 << 20))?;
            while let Some(records) = merge.step(usize::MAX, |window| {
                let reduced = merger.reduce(window, &merger.group(window), &|_| false)?;
                let winners = reduced.winners.iter().flatten().copied();
                reduced.take(&winners.filter(|&row| deletes_count || reduced.is_live(row)).collect::<Vec<_>>())
            })? {
                table.platform().check_cancelled()?;
                let on = self.source.places[..self.source.keys].iter();
                let wanted = read_set.may_have(&on.map(|&place| records.values[place].clone()).collect::<Vec<_>>())?;
                let rows = UInt32Array::from_iter_values((0..).zip(wanted).filter(|row| row.1).map(|row| row.0));
                if !rows.is_empty() {
                    let number = |&row: &u32| if retracts(records.kinds.value(row as usize)) { DELETED } else { LIVE };
                    let mut columns = take_arrays(&records.values, &rows, None)?;
                    columns.push(Arc::new(Int64Array::from_iter_values(rows.values().iter().map(number))));
                    both.add(columns)?;
                }
            }
        }
        Ok(())
    }

    /// Of the source rows from `first` on.
    fn matches(&self, columns: &[ArrayRef], first: usize) -> Result<Matches> {
        let (source, numbers) = (self.source, numbers(columns));
        let keys = Cells::of(columns, &source.places[..source.keys])?;
        let sequences = Cells::of(columns, &self.rules.sequence_fields)?;
        let mut matches = Matches::default();
        for row in (first..numbers.len()).filter(|&row| numbers[row] >= 0) {
            let in_input = |error: Error| error.at_index(numbers[row] as usize);
            let has_company = row > 0 && keys.iter().all(|cells| cells.get(row) == cells.get(row - 1));
            match has_company.then(|| numbers[row - 1]) {
                None | Some(DELETED) if source.deletes => {}
                None => matches.new.push(row as u32),
                Some(stored @ (DELETED | LIVE)) => {
                    // An engine that folds rows takes a late one too.
                    let is_late = self.is_late(&sequences, row, stored == LIVE).map_err(in_input)?;
                    if is_late && (self.aggregator.is_none() || source.deletes)
                        || self.rules.engine == EngineKind::FirstRow
                    {
                        continue;
                    }
                    if stored == LIVE { &mut matches.matched } else { &mut matches.new }.push(row as u32);
                }
                Some(_) if source.deletes && source.places.len() == source.keys => {}
                Some(earlier) => {
                    let message = format!("input row {} has the same key as this one", earlier + 1);
                    return Err(in_input(Error::invalid(message)));
                }
            }
        }
        Ok(matches)
    }

    /// Whether a source row loses by `sequence.field` to the stored one before it. A sequence column that the
    /// source lacks counts as equal to that of a live row.
    fn is_late(&self, sequences: &[Cells], row: usize, is_live: bool) -> Result<bool> {
        for (cells, place) in sequences.iter().zip(&self.rules.sequence_fields) {
            let (new, old) = (cells.get(row), cells.get(row - 1));
            match new.cmp(&old) {
                Ordering::Equal => {}
                _ if is_live && !self.source.places.contains(place) => {}
                _ if new.is_null() => {
                    let stored = if is_live { "row" } else { "delete" };
                    let message = format!(
                        "this row needs a value in this column of `sequence.field`, since a null loses to \
                        the stored {stored} of its key"
                    );
                    return Err(Error::invalid(message).in_column(&self.source.layout.fields()[*place].name));
                }
                order => return Ok(!old.is_null() && order.is_lt() != self.rules.sequence_descends),
            }
        }
        Ok(false)
    }

    fn write(
        &self,
        columns: &[ArrayRef],
        matches: Matches,
        writer: &mut TableWriter,
        counts: &mut MergeCounts,
    ) -> Result<()> {
        let source = self.source;
        let mut write = |mut columns: Vec<ArrayRef>, kind: i8| {
            columns.push(Arc::new(Int8Array::from_value(kind, columns[0].len())));
            // The writer takes the newest schema when it begins.
            let written = writer.write_checked(columns);
            self.check_schema(writer).and(written)
        };
        if !matches.new.is_empty() {
            counts.inserted += matches.new.len() as u64;
            let given: Vec<_> = source.places.iter().map(|&place| columns[place].clone()).collect();
            let rows = UInt32Array::from(matches.new);
            let inserted = source.to_insert(take_arrays(&given, &rows, None)?).and_then(|rows| write(rows, INSERT));
            inserted.map_err(|error| not_inserted(error, &|row| numbers(columns)[rows.value(row) as usize]))?;
        }
        if matches.matched.is_empty() || !source.deletes && source.places.len() == source.keys {
            return Ok(());
        }
        *(if source.deletes { &mut counts.deleted } else { &mut counts.updated }) += matches.matched.len() as u64;
        let stored = UInt32Array::from_iter_values(matches.matched.iter().map(|row| row - 1));
        let (given, values) = (UInt32Array::from(matches.matched), &columns[..columns.len() - 1]);
        let column = |(place, column): (usize, &ArrayRef)| match source.places.contains(&place) {
            true => Ok(take(column, &given, None)?),
            false if self.repeats_stored(place)? => Ok(take(column, &stored, None)?),
            false => Ok(new_null_array(column.data_type(), given.len())),
        };
        let changed = values.iter().enumerate().map(column).collect::<Result<_>>()?;
        write(changed, if source.deletes { DELETE } else { UPDATE_AFTER }).map_err(|error| match error.place.row {
            Some(row) => error.at_index(numbers(columns)[given.value(row as usize - 1) as usize] as usize),
            None => error,
        })
    }

    /// Whether a column that the source lacks must get its stored value again, or else a null, to stay as it is.
    fn repeats_stored(&self, place: usize) -> Result<bool> {
        let (layout, Some(aggregator)) = (&self.source.layout, &self.aggregator) else { return Ok(true) };
        if layout.partition.contains(&place) || self.rules.sequence_fields.contains(&place) {
            return Ok(true);
        }
        let field = &layout.fields()[place];
        match (aggregator.replaced_by(place), field.data_type.nullable) {
            // A later row may start from the values of a delete.
            (_, nullable) if self.source.deletes => Ok(!nullable),
            (ReplacedBy::ValuesAndNulls, _) | (ReplacedBy::Values, false) => Ok(true),
            (_, true) => Ok(false),
            (ReplacedBy::Nothing, false) => {
                let message =
                    "the input lacks this column, which is NOT NULL, and its function would take any value in";
                Err(Error::invalid(message).in_column(&field.name))
            }
        }
    }
}

fn numbers(columns: &[ArrayRef]) -> &[i64] {
    columns[columns.len() - 1].as_primitive::<Int64Type>().values()
}
