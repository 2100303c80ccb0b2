//! Reads chosen columns of a span at chosen positions.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use arrow_array::{ArrayRef, BooleanArray, NullArray};
use arrow_select::filter::FilterBuilder;

use crate::base::error::{Error, Result};
use crate::format::data::StoredFile;
use crate::format::deletion::Vector;
use crate::format::manifest::Entry;
use crate::model::schema::{Layout, row_id_field};
use crate::model::types::Field;
use crate::table::read::{BATCH_BYTES, FileRows, Filter, Opened, Projection, newest_blobs};
use crate::table::{Span, Table};

/// Reading on costs less than skipping fewer rows.
const LEAST_GAP: u64 = 16;
/// A file with no more rows has too few pages to skip any.
const FEW_ROWS: u64 = 100_000;
pub const BATCH_ROWS: usize = 16_384;

pub fn vector_of(range: Range<u64>) -> Vector {
    let mut vector = Vector::new();
    vector.insert_range(range);
    vector
}

/// A span whose files are opened once, when they are first needed.
pub struct SpanFiles<'a> {
    table: &'a Table,
    /// With the lineage, if that is to be read.
    layout: &'a Layout,
    span: &'a Span,
    opened: BTreeMap<String, Opened>,
}

#[derive(Default)]
pub struct Batch {
    pub positions: Vec<u64>,
    /// By their places.
    pub columns: BTreeMap<usize, ArrayRef>,
}

pub struct SpanRows {
    name: String,
    parts: Vec<Part>,
    /// The positions that the parts have yet to give, and those among them that are wanted.
    unread: VecDeque<Range<u64>>,
    wanted: VecDeque<Range<u64>>,
}

/// The columns that one file has, or one column of blobs.
struct Part {
    places: Vec<usize>,
    projection: Projection,
    files: VecDeque<FileRows>,
    held: Option<Vec<ArrayRef>>,
}

impl<'a> SpanFiles<'a> {
    pub fn new(table: &'a Table, layout: &'a Layout, span: &'a Span) -> Self {
        Self { table, layout, span, opened: BTreeMap::new() }
    }

    fn projection(&self, fields: &[Field]) -> Result<Projection> {
        Projection::new(self.table, self.layout, fields, Default::default())
    }

    pub fn open(&mut self, entry: &Entry) -> Result<&mut Opened> {
        let name = &entry.file.name;
        if !self.opened.contains_key(name) {
            let opened = self.projection(&[])?.open(vec![entry.clone()])?;
            self.opened.extend(opened.into_iter().map(|opened| (name.clone(), opened)));
        }
        self.opened.get_mut(name).ok_or_else(|| Error::internal("a file was not opened"))
    }

    /// Leaves out those of `rows` that the statistics of pages and the indexes rule out.
    pub fn narrow(&mut self, rows: Vector, filter: &Filter) -> Result<Vector> {
        if self.layout.evolves() {
            return Ok(rows);
        }
        Ok(match filter.rows_in(self.open(self.span.anchor())?, true)? {
            Some(ranges) => {
                let mut passing = Vector::new();
                ranges.into_iter().for_each(|range| _ = passing.insert_range(range.start as u64..range.end as u64));
                rows & passing
            }
            None => rows,
        })
    }

    /// `places` may be none, and may repeat.
    pub fn read(&mut self, places: &[usize], positions: &Vector) -> Result<SpanRows> {
        let (fields, span) = (self.layout.fields(), self.span);
        let wanted = match positions.min().zip(positions.max()) {
            Some((first, last)) if last - first + 1 == positions.len() => std::iter::once(first..last + 1).collect(),
            _ => runs(positions.iter().map(|position| position..position + 1), 1),
        };
        // Lineage is counted from a row's position.
        let has_lineage = places.iter().any(|&place| fields[place].id >= row_id_field().id);
        let unread = runs(wanted.iter().cloned(), if has_lineage { u64::MAX } else { LEAST_GAP });
        let (mut by_file, mut sources) = (BTreeMap::<usize, Vec<usize>>::new(), Vec::new());
        for place in (0..fields.len()).filter(|place| !wanted.is_empty() && places.contains(place)) {
            let mut blobs = Vec::new();
            if !span.blobs.is_empty() {
                blobs = newest_blobs(&self.projection(&[])?, span, fields[place].id)?;
            }
            if blobs.is_empty() {
                let has_it = span.files.iter().map(|entry| self.table.has_column(&entry.file, fields[place].id));
                // The newest file also gives nulls for a column that none has.
                let newest = has_it.collect::<Result<Vec<_>>>()?.into_iter().position(|has| has).unwrap_or(0);
                by_file.entry(newest).or_default().push(place);
            } else {
                sources.push((blobs, vec![place]));
            }
        }
        sources.extend(by_file.into_iter().map(|(file, places)| (vec![span.files[file].clone()], places)));
        let parts = sources.into_iter().map(|(files, places)| self.part(&files, places, &unread));
        Ok(SpanRows { name: span.anchor().file.name.clone(), parts: parts.collect::<Result<_>>()?, unread, wanted })
    }

    /// `entries` have the span's rows one after another.
    fn part(&mut self, entries: &[Entry], places: Vec<usize>, ranges: &VecDeque<Range<u64>>) -> Result<Part> {
        let fields: Vec<_> = places.iter().map(|&place| self.layout.fields()[place].clone()).collect();
        let (projection, mut files, mut start) = (self.projection(&fields)?, VecDeque::new(), 0);
        for entry in entries {
            let within = |position: u64| position.saturating_sub(start).min(entry.file.rows) as usize;
            let selection = ranges.iter().map(|range| within(range.start)..within(range.end));
            let selection: Vec<_> = selection.filter(|range| !range.is_empty()).collect();
            start += entry.file.rows;
            let Some(first) = selection.first() else { continue };
            let mut opened = self.open(entry)?.clone();
            if let StoredFile::Parquet(file) = &mut opened.file {
                if file.rows() != entry.file.rows {
                    return Err(Error::corrupt(file.path(), "it has another count of rows than the table says"));
                }
                let is_edge = |row| row == 0 || file.row_groups().iter().any(|group| group.rows.end == row);
                if entry.file.rows > FEW_ROWS && !(is_edge(first.start) && is_edge(first.end)) {
                    file.load_page_index()?;
                }
            }
            opened.entry.file.first_row_id.iter_mut().for_each(|id| *id = id.saturating_add(first.start as i64));
            files.push_back(FileRows::new(&projection, opened, Some(&selection), BATCH_BYTES)?);
        }
        Ok(Part { places, projection, files, held: None })
    }
}

/// Joins rising ranges that lie less than `gap` apart.
fn runs(ranges: impl Iterator<Item = Range<u64>>, gap: u64) -> VecDeque<Range<u64>> {
    let mut runs = Vec::<Range<u64>>::new();
    for range in ranges {
        match runs.last_mut() {
            Some(last) if range.start - last.end < gap => last.end = range.end,
            _ => runs.push(range),
        }
    }
    runs.into()
}

impl SpanRows {
    /// From one to `most` rows.
    pub fn next(&mut self, most: usize) -> Result<Option<Batch>> {
        while !self.wanted.is_empty() {
            let mut count = most;
            for part in &mut self.parts {
                let held = part.fill()?.ok_or_else(|| Error::corrupt(&self.name, "it has too few rows"))?;
                count = count.min(held);
            }
            let (positions, kept) = self.advance(count);
            let columns = self.parts.iter_mut().flat_map(|part| part.take(kept.len())).collect();
            let mut batch = Batch { positions, columns };
            if batch.positions.len() < kept.len() {
                batch.filter_columns(kept)?;
            }
            if !batch.positions.is_empty() {
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }

    /// Passes up to `count` rows. Gives the positions of the wanted ones, and for each row whether it is one.
    fn advance(&mut self, count: usize) -> (Vec<u64>, Vec<bool>) {
        let (mut positions, mut kept) = (Vec::with_capacity(count), Vec::with_capacity(count));
        while kept.len() < count
            && let (Some(unread), Some(wanted)) = (self.unread.front_mut(), self.wanted.front_mut())
        {
            let is_wanted = unread.start == wanted.start;
            let end = if is_wanted { wanted.end } else { wanted.start };
            let end = end.min(unread.start + (count - kept.len()) as u64);
            kept.resize(kept.len() + (end - unread.start) as usize, is_wanted);
            if is_wanted {
                positions.extend(wanted.start..end);
                wanted.start = end;
            }
            unread.start = end;
            self.unread.pop_front_if(|range| range.is_empty());
            self.wanted.pop_front_if(|range| range.is_empty());
        }
        (positions, kept)
    }
}

impl Part {
    /// Gives the count of rows at hand.
    fn fill(&mut self) -> Result<Option<usize>> {
        self.projection.table.platform().check_cancelled()?;
        while self.held.is_none()
            && let Some(file) = self.files.front_mut()
        {
            self.held = file.next_columns(&self.projection)?;
            self.files.pop_front_if(|_| self.held.is_none());
        }
        Ok(self.held.as_ref().map(|columns| columns[0].len()))
    }

    fn take(&mut self, rows: usize) -> Vec<(usize, ArrayRef)> {
        let columns = self.held.take().unwrap_or_default();
        let left = columns[0].len() - rows;
        self.held = (left > 0).then(|| columns.iter().map(|column| column.slice(rows, left)).collect());
        self.places.iter().copied().zip(columns.iter().map(|column| column.slice(0, rows))).collect()
    }
}

impl Batch {
    /// One that was not read has no type, so that whatever uses it fails.
    pub fn column(&self, place: usize) -> ArrayRef {
        self.columns.get(&place).cloned().unwrap_or_else(|| std::sync::Arc::new(NullArray::new(self.positions.len())))
    }

    pub fn columns_at(&self, places: &[usize]) -> Vec<ArrayRef> {
        places.iter().map(|&place| self.column(place)).collect()
    }

    fn filter_columns(&mut self, kept: Vec<bool>) -> Result<()> {
        let filter = FilterBuilder::new(&BooleanArray::from(kept)).optimize().build();
        for column in self.columns.values_mut() {
            *column = filter.filter(column)?;
        }
        Ok(())
    }
}
