//! Finds the stored rows of one section that have a sought key or meet a condition.
//!
//! It first reads only the columns that decide, and then fetches the others for the rows that it found.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int64Type};
use arrow_array::{ArrayRef, Int8Array, Int32Array, UInt32Array};
use arrow_row::Rows;
use arrow_select::take::take_arrays;

use super::cursor::{Cursor, POSITION_BITS};
use super::sections::Section;
use super::sought::Span;
use super::spool::Spool;
use crate::base::error::{Error, Result};
use crate::base::ranges::joined;
use crate::format::data::{StoredFile, kind_field};
use crate::format::manifest::Entry;
use crate::model::datum::Cells;
use crate::model::schema::Layout;
use crate::model::types::{Field, TypeKind};
use crate::rows::convert::without_row;
use crate::rows::sort_merge::{INSERT, Merger, SortMerge, gather, retracts};
use crate::table::read::{BATCH_BYTES, FileRows, Filter, Opened, Projection, sorted_runs};
use crate::table::{Deletions, Table};
use crate::write::bytes_of;

/// So few sought keys are worth looking for in the bounds of pages.
const FEW_KEYS: u32 = 4096;

/// Receives rows as `found_kinds` says, with the batch of sought rows that they match, if any.
pub type Emit<'a> = &'a mut dyn FnMut(Option<u32>, Vec<ArrayRef>) -> Result<()>;

/// The wanted columns, the row kind, the bucket, and the sought row within its batch.
pub fn found_kinds(layout: &Layout, wanted: &[usize]) -> Vec<TypeKind> {
    let kinds = wanted.iter().map(|&place| layout.fields()[place].data_type.kind.clone());
    kinds.chain([TypeKind::TinyInt, TypeKind::Int, TypeKind::Int]).collect()
}

pub struct Finder<'a> {
    pub table: &'a Table,
    pub layout: &'a Layout,
    /// Without it, every live row of a tested section is found.
    pub filter: Option<Rc<Filter>>,
    pub wanted: &'a [usize],
    pub keys: &'a Spool,
    pub deletions: Deletions,
    pub memory: u64,
}

#[derive(Clone, Copy)]
struct Hit {
    /// Among the rows at hand.
    row: u32,
    kind: i8,
    /// The sought row, by its batch and its place there.
    sought: Option<(u32, u32)>,
}

/// One row for each of some keys, in rising order.
struct Candidates<'a> {
    /// Those of `Search::read`.
    values: &'a [ArrayRef],
    kinds: &'a [i8],
    origins: &'a [i64],
    key: &'a dyn Fn(usize) -> &'a [u8],
}

struct Search<'a> {
    finder: &'a Finder<'a>,
    section: &'a Section,
    merger: &'a Merger,
    /// The places of the columns of the first reading.
    read: Vec<usize>,
    /// The wanted columns that are among those, and the others.
    carried: Vec<usize>,
    fetched: Vec<usize>,
    /// The spans that are yet to be loaded, and the one at hand with its next key.
    unsought: &'a [Span],
    seeking: Option<(Span, Rows, usize)>,
    unfetched: Unfetched,
}

#[derive(Default)]
struct Unfetched {
    /// Each with its origin, and the part in which its row is.
    hits: Vec<(i64, usize, Hit)>,
    /// Of the carried columns.
    parts: Vec<Vec<ArrayRef>>,
    bytes: u64,
}

impl Finder<'_> {
    pub fn find(&self, section: &Section, emit: Emit) -> Result<()> {
        let (layout, merger, merges) = (self.layout, &Merger::new(self.layout)?, section.files.len() > 1);
        let tested = self.filter.as_ref().filter(|_| section.is_tested);
        let deciding = tested.map_or(&[][..], |filter| filter.condition.columns());
        let (folds, seeks) = (merger.folds() && merges, !section.spans.is_empty());
        let is_needed =
            |place: &usize| folds || deciding.contains(place) || !merges && seeks && layout.key.contains(place);
        let is_cheap = |place: &usize| {
            section.is_tested && tested.is_none()
                || layout.partition.contains(place)
                || merges && (layout.key.contains(place) || merger.rules.sequence_fields.contains(place))
        };
        let is_read = |place: &usize| is_needed(place) || self.wanted.contains(place) && is_cheap(place);
        let read: Vec<_> = (0..layout.fields().len()).filter(is_read).collect();
        let (carried, fetched): (_, Vec<_>) = self.wanted.iter().partition(|place| read.contains(place));
        let has_kinds = read.is_empty() || section.files[0].file.deleted_rows != Some(0);
        let projection = &match merges {
            true => Projection::new(self.table, layout, &self.fields(&read), self.deletions.clone())?,
            false => self.unordered(&read, has_kinds, self.deletions.clone())?,
        };
        let few_keys = self.few_keys(section)?;
        let choose = &|file: &mut Opened| self.rows_to_read(section, few_keys.as_deref(), file);
        let keeps_origins = !fetched.is_empty();
        let cursor =
            |files, batch_bytes| Cursor { projection, choose, files, batch_bytes, keeps_origins, reading: None };
        let (unsought, count, unfetched) = (&section.spans[..], read.len(), Unfetched::default());
        let mut search =
            Search { finder: self, section, merger, read, carried, fetched, unsought, seeking: None, unfetched };

        if let [only] = &section.files[..] {
            let (mut cursor, mut inserts) =
                (cursor([(0, only.clone())].into(), BATCH_BYTES.min(self.memory / 4)), Vec::new());
            while !search.is_over()
                && let Some((columns, origins, _)) = cursor.next_rows()?
            {
                inserts.resize(origins.len(), INSERT);
                let kinds = columns.get(count).map_or(&inserts[..], |it| it.as_primitive::<Int8Type>().values());
                let keys =
                    search.is_seeking().then(|| merger.keys(&search.columns(&columns, &layout.key))).transpose()?;
                let key = &|row| keys.as_ref().map_or(&[][..], |keys| keys.row(row).data());
                search
                    .look_at(&Candidates { values: &columns[..count], kinds, origins: origins.values(), key }, emit)?;
            }
            return search.fetch(emit);
        }
        let numbers: BTreeMap<_, _> = section.files.iter().map(|entry| &entry.file.name).zip(0..).collect();
        let runs = sorted_runs(layout, section.files.clone())?;
        let batch_bytes = ((self.memory / 4).min(16 << 20) / runs.len() as u64).clamp(BATCH_BYTES / 64, BATCH_BYTES);
        let numbered = |run: Vec<_>| run.into_iter().map(|entry: Entry| (numbers[&entry.file.name], entry)).collect();
        let mut merge = SortMerge::new(runs.into_iter().map(|run| cursor(numbered(run), batch_bytes)).collect())?;
        while !search.is_over() {
            let stepped = merge.step(usize::MAX, |window| {
                let groups = merger.group(window);
                let reduced = merger.reduce(window, &groups, &|_| false)?;
                let won =
                    groups.iter().zip(&reduced.winners).filter_map(|(group, winner)| Some((group[0], (*winner)?)));
                let (firsts, winners): (Vec<_>, Vec<_>) = won.unzip();
                let records = reduced.take(&winners)?;
                let origins = records.values.get(count).map_or(&[][..], |it| it.as_primitive::<Int64Type>().values());
                let key = &|row: usize| window[firsts[row].0].0.keys.row(firsts[row].1).data();
                search.look_at(
                    &Candidates { values: &records.values[..count], kinds: records.kinds.values(), origins, key },
                    emit,
                )
            })?;
            if stepped.is_none() {
                break;
            }
        }
        search.fetch(emit)
    }

    fn fields(&self, places: &[usize]) -> Vec<Field> {
        places.iter().map(|&place| self.layout.fields()[place].clone()).collect()
    }

    /// Reads these columns alone, without those that order a key's versions.
    fn unordered(&self, places: &[usize], has_kinds: bool, deletions: Deletions) -> Result<Projection> {
        let mut fields = self.fields(places);
        fields.extend(has_kinds.then(kind_field));
        let keyless = Layout { key: Vec::new(), ..self.layout.clone() };
        let mut projection = Projection::new(self.table, &keyless, &fields, deletions)?;
        // Only in a key table may a delete have nulls in NOT NULL columns.
        projection.layout.key.clone_from(&self.layout.key);
        Ok(projection)
    }

    /// The key's columns, if only a few keys are sought and no other row.
    fn few_keys(&self, section: &Section) -> Result<Option<Vec<Vec<ArrayRef>>>> {
        let pieces: Vec<_> = section.spans.iter().map(|span| span.keys).collect();
        if section.is_tested || pieces.iter().map(|piece| u64::from(piece.rows)).sum::<u64>() > FEW_KEYS.into() {
            return Ok(None);
        }
        pieces.into_iter().map(|piece| self.keys.get(piece)).collect::<Result<_>>().map(Some)
    }

    fn rows_to_read(
        &self,
        section: &Section,
        keys: Option<&[Vec<ArrayRef>]>,
        opened: &mut Opened,
    ) -> Result<Vec<Range<usize>>> {
        let total = if let StoredFile::Parquet(file) = &opened.file { file.rows() } else { opened.entry.file.rows };
        let mut found = None;
        if let Some(filter) = self.filter.as_ref().filter(|_| section.spans.is_empty()) {
            // To leave out one version of a key by its values would bring an older one to light.
            found = filter.rows_in(opened, section.files.len() == 1)?;
        } else if let (Some(keys), StoredFile::Parquet(file)) = (keys, &mut opened.file)
            && total > FEW_KEYS.into()
        {
            let (written, mut columns) = (self.table.schema_at(opened.entry.file.schema_id)?, Vec::new());
            for (slot, &place) in self.layout.key.iter().enumerate() {
                let mut values = Vec::new();
                for part in keys {
                    let cells = Cells::new(&part[slot])?;
                    values.extend((0..part[slot].len()).map(|row| cells.get(row).into_owned()));
                }
                values.sort_unstable();
                let field = written.fields.iter().find(|field| field.id == self.layout.fields()[place].id);
                columns.extend(field.map(|field| (field.name.as_str(), values)));
            }
            file.load_page_index()?;
            found = Some(file.rows_that_may_hold(&columns));
        }
        let Range { start, end } = section.rows.clone().unwrap_or(0..total as usize);
        let all = || std::iter::once(0..total as usize).collect();
        Ok(found.unwrap_or_else(all).into_iter().map(|rows| rows.start.max(start)..rows.end.min(end)).collect())
    }
}

impl Search<'_> {
    fn is_seeking(&self) -> bool {
        self.seeking.is_some() || !self.unsought.is_empty()
    }

    fn is_over(&self) -> bool {
        !self.section.is_tested && !self.is_seeking()
    }

    fn look_at(&mut self, rows: &Candidates, emit: Emit) -> Result<()> {
        let mut hits = self.seek(rows)?;
        if self.section.is_tested {
            let others = self.test(rows, &hits)?;
            hits.extend(others.into_iter().map(|row| Hit { row, kind: rows.kinds[row as usize], sought: None }));
        }
        // A delete matters to a later row only if it can outrank it, or be folded with it.
        let keeps_deletes = self.merger.folds() || !self.merger.rules.sequence_fields.is_empty();
        hits.retain(|hit| keeps_deletes || !retracts(hit.kind));
        let carried = self.columns(rows.values, &self.carried);
        if self.fetched.is_empty() || hits.is_empty() {
            return self.emit(&carried, &hits, emit);
        }
        let part = take_arrays(&carried, &hits.iter().map(|hit| hit.row).collect::<UInt32Array>(), None)?;
        let Unfetched { hits: waiting, parts, bytes } = &mut self.unfetched;
        *bytes += bytes_of(&part) + (hits.len() * size_of::<(i64, usize, Hit)>()) as u64;
        waiting.extend(
            hits.into_iter()
                .zip(0..)
                .map(|(hit, row)| (rows.origins[hit.row as usize], parts.len(), Hit { row, ..hit })),
        );
        parts.push(part);
        if *bytes > self.finder.memory / 4 { self.fetch(emit) } else { Ok(()) }
    }

    /// Takes the columns of the first reading.
    fn columns(&self, values: &[ArrayRef], places: &[usize]) -> Vec<ArrayRef> {
        places.iter().map(|&place| values[self.read.partition_point(|&read| read < place)].clone()).collect()
    }

    /// The rows whose keys are sought.
    fn seek(&mut self, rows: &Candidates) -> Result<Vec<Hit>> {
        let (count, mut row, mut hits) = (rows.kinds.len(), 0, Vec::new());
        while row < count {
            let Some((span, keys, next)) = &mut self.seeking else {
                let Some(&span) = self.unsought.split_off_first() else { break };
                self.seeking = Some((span, self.merger.keys(&self.finder.keys.get(span.keys)?)?, 0));
                continue;
            };
            let stored = (rows.key)(row);
            *next = gallop(*next..keys.num_rows(), |sought| keys.row(sought).data() < stored);
            if *next == keys.num_rows() {
                self.seeking = None;
                continue;
            }
            let sought = keys.row(*next).data();
            row = gallop(row..count, |row| (rows.key)(row) < sought);
            if row < count && (rows.key)(row) == sought {
                let sought = Some((span.batch, span.first_row + *next as u32));
                hits.push(Hit { row: row as u32, kind: rows.kinds[row], sought });
                (row, *next) = (row + 1, *next + 1);
            }
        }
        Ok(hits)
    }

    /// The other live rows that meet the condition. It must not see the rest, which could make it fail.
    fn test(&self, rows: &Candidates, hits: &[Hit]) -> Result<Vec<u32>> {
        let (count, mut hits) = (rows.kinds.len(), hits.iter().peekable());
        let is_whole = hits.len() == 0 && !rows.kinds.iter().fold(false, |any, &kind| any | retracts(kind));
        let is_open = |&row: &u32| hits.next_if(|hit| hit.row == row).is_none() && !retracts(rows.kinds[row as usize]);
        let open = (!is_whole).then(|| (0..count as u32).filter(is_open).collect::<Vec<_>>());
        let count = open.as_ref().map_or(count, Vec::len);
        let Some(Filter { condition, .. }) = self.finder.filter.as_deref().filter(|_| count > 0) else {
            return Ok(open.unwrap_or_else(|| (0..count as u32).collect()));
        };
        let (places, open) = (condition.columns(), open.map(UInt32Array::from));
        let mut columns = self.columns(rows.values, places);
        if let Some(open) = &open {
            columns = take_arrays(&columns, open, None)?;
        }
        let column = |place| columns[places.partition_point(|&it| it < place)].clone();
        let matching = condition.matches(count, &column).map_err(without_row)?;
        Ok(matching.set_indices().map(|index| open.as_ref().map_or(index as u32, |open| open.value(index))).collect())
    }

    fn fetch(&mut self, emit: Emit) -> Result<()> {
        let Unfetched { hits: mut all, parts, .. } = std::mem::take(&mut self.unfetched);
        if all.is_empty() {
            return Ok(());
        }
        all.sort_unstable_by_key(|hit| hit.0);
        let projection = self.finder.unordered(&self.fetched, false, Deletions::default())?;
        for mut hits in all.chunk_by(|one, next| one.0 >> POSITION_BITS == next.0 >> POSITION_BITS) {
            let entry = &self.section.files[(hits[0].0 >> POSITION_BITS) as usize];
            let mut opened = projection.open(vec![entry.clone()])?.remove(0);
            let positions = hits.iter().map(|hit| (hit.0 & ((1 << POSITION_BITS) - 1)) as usize);
            let ranges = joined(positions.map(|position| position..position + 1).collect());
            if let StoredFile::Parquet(file) = &mut opened.file
                && file.rows() / u64::from(FEW_KEYS) > ranges.len() as u64
            {
                file.load_page_index()?;
            }
            let mut rows = FileRows::new(&projection, opened, Some(&ranges), BATCH_BYTES.min(self.finder.memory / 4))?;
            while let Some(columns) = rows.next_columns(&projection)? {
                self.finder.table.platform().check_cancelled()?;
                let Some(these) = hits.split_off(..columns[0].len()) else { break };
                // Only the parts that these rows are in are looked at.
                let parts = &parts[these[0].1..=these[these.len() - 1].1];
                let rows: Vec<_> = these.iter().map(|(_, part, hit)| (part - these[0].1, hit.row as usize)).collect();
                let column = |place: &usize| match self.fetched.binary_search(place) {
                    Ok(slot) => Ok(columns[slot].clone()),
                    Err(_) => {
                        let slot = self.carried.partition_point(|carried| carried < place);
                        gather(parts.iter().map(|part| &part[slot]), &rows)
                    }
                };
                let wanted = self.finder.wanted.iter().map(column).collect::<Result<Vec<_>>>()?;
                let these: Vec<_> = these.iter().zip(0..).map(|((_, _, hit), row)| Hit { row, ..*hit }).collect();
                self.emit(&wanted, &these, emit)?;
            }
            if !hits.is_empty() {
                return Err(Error::corrupt(&entry.file.name, "it has fewer rows than the table says"));
            }
        }
        Ok(())
    }

    fn emit(&self, wanted: &[ArrayRef], hits: &[Hit], emit: Emit) -> Result<()> {
        let batch = |hit: &Hit| hit.sought.map(|sought| sought.0);
        let mut batches = BTreeMap::<_, Vec<Hit>>::new();
        for same in hits.chunk_by(|one, next| batch(one) == batch(next)) {
            batches.entry(batch(&same[0])).or_default().extend_from_slice(same);
        }
        for (batch, hits) in batches {
            let mut columns = match wanted.first().is_none_or(|column| column.len() == hits.len()) {
                true => wanted.to_vec(),
                false => take_arrays(wanted, &hits.iter().map(|hit| hit.row).collect::<UInt32Array>(), None)?,
            };
            let sought = hits.iter().map(|hit| hit.sought.map_or(0, |sought| sought.1 as i32));
            columns.extend([
                Arc::new(Int8Array::from_iter_values(hits.iter().map(|hit| hit.kind))) as ArrayRef,
                Arc::new(Int32Array::from_value(self.section.files[0].bucket, hits.len())),
                Arc::new(Int32Array::from_iter_values(sought)),
            ]);
            emit(batch, columns)?;
        }
        Ok(())
    }
}

/// The first place that is not before the one sought, which is likely to be near the start.
fn gallop(Range { mut start, mut end }: Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    let mut step = 1;
    while start + step <= end {
        if !is_before(start + step - 1) {
            end = start + step - 1;
            break;
        }
        (start, step) = (start + step, step * 2);
    }
    while start < end {
        let middle = start.midpoint(end);
        if is_before(middle) { start = middle + 1 } else { end = middle }
    }
    start
}
