//! The jobs that give a slice's rows their new values, and encode them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use arrow_array::{ArrayRef, new_null_array};

use super::Context;
use super::bins::{Bins, chosen};
use super::decide::Sources;
use super::job::{Done, Slice, Step};
use super::rows::{BATCH_ROWS, Batch, SpanFiles, vector_of};
use crate::base::error::{Error, Result};
use crate::format::data::StoredFile;
use crate::format::deletion::Vector;
use crate::format::parquet::RowGroup;
use crate::model::datum::Cells;
use crate::model::schema::{DATA_EVOLUTION, FileFormat, FileOptions, Layout};
use crate::rows::convert::without_row;
use crate::rows::sort_merge::gather;
use crate::table::read::BATCH_BYTES;
use crate::write::{Rows, Segment, Spliced, bytes_of};

/// The rows of a batch, until it is known how large the new values are.
const FIRST_ROWS: usize = 64;

struct Change<'a> {
    context: &'a Context<'a>,
    slice: &'a Slice,
    files: SpanFiles<'a>,
    sources: Sources,
    /// The slice's, in rising order.
    updated: Vec<u64>,
    batch_rows: usize,
    /// How many bytes of rows are encoded at once.
    room: u64,
    segments: Vec<Segment>,
    moved: Bins,
}

/// Gives the columns to encode, of a batch that is updated.
type Keep<'k, 'a> = dyn FnMut(&mut Change<'a>, Batch, Effect) -> Result<Vec<ArrayRef>> + 'k;

/// What an update did to a batch.
#[derive(Default)]
struct Effect {
    /// The places of the columns that have other values now.
    differing: Vec<usize>,
    /// The rows that may now belong in another partition or bucket, and a column that says so.
    leaving: BTreeMap<u32, usize>,
}

impl Context<'_> {
    pub fn change(&self, slice: &Slice) -> Result<Done> {
        let mut change = Change {
            context: self,
            slice,
            files: SpanFiles::new(self.table, &self.written, &slice.span),
            sources: if slice.updated.is_empty() { Sources::default() } else { Sources::of(self, slice)? },
            updated: slice.updated.iter().collect(),
            batch_rows: if slice.updated.is_empty() { BATCH_ROWS } else { FIRST_ROWS },
            room: (self.memory / 6).min(96 << 20),
            segments: Vec::new(),
            moved: Bins::new(&self.scratch, 1, BATCH_BYTES.min(self.memory / 8)),
        };
        match slice.step {
            Step::Move => change.move_updated(),
            Step::Overlay => change.overlay(),
            _ => change.copy(),
        }?;
        change.moved.flush()?;
        Ok(Done { segments: change.segments, moved: change.moved.batches.release(), ..Done::default() })
    }

    /// The places of the columns that an update gives new values.
    pub fn changed(&self) -> Vec<usize> {
        match &self.clauses.merge {
            Some(merge) => merge.changed.clone(),
            None => self.assignments().iter().map(|set| set.place).collect(),
        }
    }

    /// The places of the columns from which the new values are made.
    fn inputs(&self) -> Vec<usize> {
        match &self.clauses.merge {
            Some(merge) => merge.value_columns(),
            None => self.assignments().iter().flat_map(|set| set.expression.columns()).copied().collect(),
        }
    }

    /// The places and the layout of the columns that a file holds which lies over a span.
    pub fn overlaid(&self) -> Result<(Vec<usize>, Layout)> {
        let places: BTreeSet<_> = self.changed().into_iter().filter(|it| !self.layout.partition.contains(it)).collect();
        if let Some(&blob) = self.layout.blob_places().iter().find(|place| places.contains(place)) {
            let message = "this build cannot update a BLOB; delete the row and write it again";
            return Err(Error::unsupported(message).in_column(&self.layout.fields()[blob].name));
        }
        let places = Vec::from_iter(places);
        let layout = self.layout.with_only(&places);
        Ok((places, layout))
    }
}

impl<'a> Change<'a> {
    fn move_updated(&mut self) -> Result<()> {
        let (all, changed) = (Vec::from_iter(0..self.context.written.fields().len()), self.context.changed());
        let read = all.iter().copied().filter(|place| !changed.contains(place)).chain(self.context.inputs());
        let mut rows = self.files.read(&read.collect::<Vec<_>>(), &self.slice.updated)?;
        while let Some(mut batch) = rows.next(self.batch_rows)? {
            self.update(&mut batch)?;
            self.moved.add(0, batch.columns_at(&all))?;
        }
        Ok(())
    }

    fn overlay(&mut self) -> Result<()> {
        let (places, layout) = self.context.overlaid()?;
        let read = [self.context.changed(), self.context.inputs()].concat();
        self.encode(&layout, &read, &vector_of(self.slice.rows.clone()), &mut |change, batch, effect| {
            if let Some(&place) = effect.leaving.values().next() {
                let message = format!("with `{DATA_EVOLUTION}` a row cannot change its partition");
                let column = &change.context.layout.fields()[place].name;
                return Err(Error::unsupported(message).in_column(column).for_option(DATA_EVOLUTION));
            }
            Ok(batch.columns_at(&places))
        })
    }

    /// Row groups that lose no row keep the columns that do not change.
    fn copy(&mut self) -> Result<()> {
        let Slice { span, rows, masked, deleted, .. } = self.slice;
        let (options, gone, mut start) = (self.context.written.file_options(0)?, masked | deleted, rows.start);
        if let StoredFile::Parquet(file) = self.files.open(span.anchor())?.file.clone()
            && options.format == FileFormat::Parquet
        {
            for group in file.row_groups() {
                let its = group.rows.start as u64..group.rows.end as u64;
                let is_whole = rows.start <= its.start && its.end <= rows.end && !its.is_empty();
                if is_whole
                    && its.end - its.start <= options.target_rows
                    && gone.is_disjoint(&vector_of(its.clone()))
                    && let Some(segment) = self.splice(&group, &options)?
                {
                    self.copy_rows(std::mem::replace(&mut start, its.end)..its.start, &gone)?;
                    self.segments.push(segment);
                }
            }
        }
        self.copy_rows(start..rows.end, &gone)
    }

    fn copy_rows(&mut self, rows: Range<u64>, gone: &Vector) -> Result<()> {
        let (layout, all) = (&self.context.written, Vec::from_iter(0..self.context.written.fields().len()));
        self.encode(layout, &all, &(vector_of(rows) - gone), &mut |change, batch, Effect { leaving, .. }| {
            let columns = batch.columns_at(&all);
            if leaving.is_empty() {
                return Ok(columns);
            }
            change.moved.add(0, chosen(&columns, leaving.keys().copied().collect())?)?;
            chosen(&columns, (0..batch.positions.len() as u32).filter(|row| !leaving.contains_key(row)).collect())
        })
    }

    fn encode(&mut self, layout: &Layout, read: &[usize], positions: &Vector, keep: &mut Keep<'_, 'a>) -> Result<()> {
        let (mut rows, mut parts, mut bytes) = (self.files.read(read, positions)?, Vec::new(), 0);
        loop {
            let batch = rows.next(self.batch_rows)?;
            let is_last = batch.is_none();
            if let Some(mut batch) = batch {
                let effect = self.update(&mut batch)?;
                let part = keep(self, batch, effect)?;
                bytes += bytes_of(&part);
                parts.extend(part.first().is_some_and(|column| !column.is_empty()).then_some(part));
            }
            if !parts.is_empty() && (is_last || bytes >= self.room) {
                self.segments.extend(Rows::all(std::mem::take(&mut parts)).encode(layout, &layout.file_options(0)?)?);
                bytes = 0;
            }
            if is_last {
                return Ok(());
            }
        }
    }

    /// Gives nothing if a row leaves the group, or if its changed columns do not fit in memory.
    fn splice(&mut self, group: &RowGroup, options: &FileOptions) -> Result<Option<Segment>> {
        let (Context { table, written: layout, .. }, file) = (self.context, &self.slice.span.anchor().file);
        let (schema, positions) =
            (table.schema_at(file.schema_id)?, vector_of(group.rows.start as u64..group.rows.end as u64));
        let mut read = Vec::new();
        if !positions.is_disjoint(&self.slice.updated) {
            read = [self.context.changed(), self.context.inputs()].concat();
        }
        let (mut differs, mut stats) = (Vec::new(), Vec::new());
        for (place, field) in layout.fields().iter().enumerate() {
            let is_same = schema.fields.iter().any(|was| was.id == field.id && was.data_type == field.data_type);
            differs.push(!is_same || !group.can_splice(field));
            let is_indexed = options.indexes.iter().any(|index| index.place == place);
            stats.push(if differs[place] || is_indexed { None } else { group.stats_of(field) });
            read.extend(stats[place].is_none().then_some(place));
        }
        if !differs.contains(&false) {
            return Ok(None);
        }
        let (mut rows, mut parts, mut bytes) = (self.files.read(&read, &positions)?, vec![Vec::new(); stats.len()], 0);
        while !read.is_empty()
            && let Some(mut batch) = rows.next(self.batch_rows)?
        {
            let effect = self.update(&mut batch)?;
            effect.differing.iter().for_each(|&place| differs[place] = true);
            for (place, column) in batch.columns {
                bytes += bytes_of(std::slice::from_ref(&column));
                parts[place].push(column);
            }
            if !effect.leaving.is_empty() || bytes > self.room {
                return Ok(None);
            }
        }
        let columns = parts.into_iter().zip(differs).zip(stats).map(|((parts, differs), stats)| match stats {
            _ if differs => Spliced::Changed(parts),
            Some(stats) => Spliced::Stored(stats),
            None => Spliced::Unchanged(parts),
        });
        Segment::spliced(layout, options, group, columns.collect()).map(Some)
    }

    /// The batch has the columns from which the new values are made. Unless all its rows are updated, it has those
    /// that change too.
    fn update(&mut self, batch: &mut Batch) -> Result<Effect> {
        let Context { layout, written, clauses, .. } = self.context;
        let mut updated = self.updated[self.updated.partition_point(|&it| it < batch.positions[0])..].iter().peekable();
        let is_updated = |row: &u32| updated.next_if_eq(&&batch.positions[*row as usize]).is_some();
        let rows: Vec<_> = (0..batch.positions.len() as u32).filter(is_updated).collect();
        let mut effect = Effect::default();
        if rows.is_empty() {
            self.batch_rows = BATCH_ROWS.min(2 * self.batch_rows);
            return Ok(effect);
        }
        let mut changed = self.context.changed();
        let mut old =
            Batch { positions: rows.iter().map(|&row| batch.positions[row as usize]).collect(), ..Batch::default() };
        for place in [changed.clone(), self.context.inputs()].concat() {
            if let Some(column) = batch.columns.get(&place).filter(|_| !old.columns.contains_key(&place)) {
                old.columns.insert(place, chosen(std::slice::from_ref(column), rows.clone())?.remove(0));
            }
        }
        let mut values = match &clauses.merge {
            Some(merge) => {
                let paired = self.sources.at(&old.positions)?;
                let values = merge.new_values(rows.len(), &|place| old.column(place), &|slot| paired.column(slot));
                values.map_err(|error| paired.in_input(error))?
            }
            None => {
                let values =
                    self.context.assignments().iter().map(|set| set.evaluate(rows.len(), &|it| old.column(it)));
                values.collect::<Result<_>>().map_err(without_row)?
            }
        };
        let fitting = BATCH_BYTES * rows.len() as u64 / bytes_of(&values).max(1);
        self.batch_rows = fitting.clamp(1, BATCH_ROWS as u64) as usize;
        // A null stands for the new snapshot.
        if let Some(sequence) = written.fields()[layout.fields().len()..].last() {
            changed.push(written.fields().len() - 1);
            values.push(new_null_array(&sequence.data_type.kind.arrow_type(), rows.len()));
        }

        let mut picks = Vec::new();
        for (place, new) in changed.into_iter().zip(values) {
            let before = old.columns.get(&place);
            if before.is_some_and(|before| before == &new) {
                continue;
            }
            effect.differing.push(place);
            let places_rows =
                layout.partition.contains(&place) || layout.buckets.iter().any(|it| it.columns.contains(&place));
            if let Some(before) = before.filter(|_| places_rows) {
                let (before, after) = (Cells::new(before)?, Cells::new(&new)?);
                let leaving = rows.iter().enumerate().filter(|(at, _)| before.get(*at) != after.get(*at));
                effect.leaving.extend(leaving.map(|(_, &row)| (row, place)));
            }
            if rows.len() == batch.positions.len() {
                batch.columns.insert(place, new);
                continue;
            }
            if picks.is_empty() {
                picks.extend((0..batch.positions.len()).map(|row| (0, row)));
                rows.iter().enumerate().for_each(|(at, &row)| picks[row as usize] = (1, at));
            }
            batch.columns.insert(place, gather([&batch.column(place), &new].into_iter(), &picks)?);
        }
        Ok(effect)
    }
}
