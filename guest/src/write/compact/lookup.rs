//! Finds keys on the levels above a compaction's output, reading only the files and pages that may hold them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use arrow_row::Row as SortKey;

use super::Work;
use crate::base::error::Result;
use crate::format::data::StoredFile;
use crate::format::deletion::Vector;
use crate::format::manifest::Entry;
use crate::model::datum::{Cells, Row};
use crate::rows::sort_merge::{Batch, RowAt, Window};
use crate::table::read::{BATCH_BYTES, FileRows, Opened, Projection, by_keys};
use crate::write::bytes_of;

pub(super) struct Lookup {
    whole_rows: Rc<Projection>,
    keys_only: Projection,
    /// Newest first.
    levels: Vec<Level>,
    masked: BTreeMap<String, Vector>,
    /// Bytes of the widest older rows so far.
    widest: u64,
}

struct Level {
    files: Vec<((Row, Row), Entry)>,
    /// Keys rise from call to call, so the last file is the likeliest to serve again.
    /// With it is the first of its rows whose key may yet be sought.
    open: Option<(Opened, usize)>,
}

struct Probe<'a> {
    /// Among those asked for.
    place: usize,
    key: Row,
    sort_key: SortKey<'a>,
    needs_row: bool,
}

impl Lookup {
    pub fn new(work: &Work) -> Result<Self> {
        Self::among(&work.projection, &work.task.pick.older)
    }

    /// No two files of one level may overlap. The projection has all columns.
    pub fn among(whole_rows: &Rc<Projection>, files: &[Entry]) -> Result<Self> {
        let mut levels = BTreeMap::<_, Vec<_>>::new();
        files.iter().for_each(|entry| levels.entry(entry.file.level).or_default().push(entry.clone()));
        let level = |files| Ok(Level { files: by_keys(&whole_rows.layout, files)?, open: None });
        Ok(Self {
            whole_rows: whole_rows.clone(),
            keys_only: Projection::new(&whole_rows.table, &whole_rows.layout, &[], Default::default())?,
            levels: levels.into_values().map(level).collect::<Result<_>>()?,
            masked: BTreeMap::new(),
            widest: 1,
        })
    }

    /// `keys` includes its end.
    pub fn overlaps(&self, keys: &Range<Row>) -> bool {
        self.levels
            .iter()
            .flat_map(|level| &level.files)
            .any(|((first, last), _)| *first <= keys.end && keys.start <= *last)
    }

    /// How many keys' older rows fit in so many bytes, judging by those found so far.
    pub fn keys_within(&self, bytes: u64) -> usize {
        (bytes / self.widest).max(1) as usize
    }

    pub fn into_masked(self) -> BTreeMap<String, Vector> {
        self.masked
    }

    /// Takes rows in rising order of keys, each with whether its older row is needed. Gives
    /// whether each key was found, and those older rows. With `masks`, they are masked too.
    pub fn find(&mut self, window: &Window, rows: &[(RowAt, bool)], masks: bool) -> Result<(Vec<bool>, Vec<Batch>)> {
        let (mut hits, mut older) = (vec![false; rows.len()], Vec::new());
        if self.levels.is_empty() {
            return Ok((hits, older));
        }
        let key = &self.whole_rows.layout.key;
        let cells =
            window.iter().map(|(batch, _)| Cells::of(&batch.records.values, key)).collect::<Result<Vec<_>>>()?;
        let sought = rows.iter().enumerate().map(|(place, &((batch, row), needs_row))| Probe {
            place,
            key: Cells::row(&cells[batch], row),
            sort_key: window[batch].0.keys.row(row),
            needs_row,
        });
        let mut sought: Vec<_> = sought.collect();
        for Level { files, open } in &mut self.levels {
            for ((first, last), entry) in files.iter() {
                let within = &sought
                    [sought.partition_point(|one| one.key < *first)..sought.partition_point(|one| one.key <= *last)];
                if within.is_empty() {
                    continue;
                }
                let (file, next_row) = match open.take().filter(|(file, _)| file.entry.file.name == entry.file.name) {
                    Some(file) => open.insert(file),
                    None => open.insert((with_page_index(&self.whole_rows, entry)?, 0)),
                };
                let found = positions(&self.keys_only, file, next_row, within)?;
                found.iter().for_each(|(one, _)| hits[one.place] = true);
                if masks && !found.is_empty() {
                    self.masked
                        .entry(entry.file.name.clone())
                        .or_default()
                        .extend(found.iter().map(|(_, row)| *row as u64));
                }
                let needed: Vec<_> =
                    found.iter().filter(|(one, _)| one.needs_row).map(|&(_, row)| row..row + 1).collect();
                read(&self.whole_rows, file, &needed, |batch| older.push(batch))?;
            }
            sought.retain(|one| !hits[one.place]);
        }
        let widths = older.iter().map(|batch: &Batch| bytes_of(&batch.records.values) / batch.keys.num_rows() as u64);
        self.widest = widths.fold(self.widest, u64::max);
        Ok((hits, older))
    }
}

fn with_page_index(projection: &Projection, entry: &Entry) -> Result<Opened> {
    let mut file = projection.open(vec![entry.clone()])?.remove(0);
    if let StoredFile::Parquet(parquet) = &mut file.file {
        parquet.load_page_index()?;
    }
    Ok(file)
}

/// The keys that the file holds unmasked, each with its row there.
fn positions<'a, 'b>(
    keys_only: &Projection,
    file: &Opened,
    next_row: &mut usize,
    sought: &'a [Probe<'b>],
) -> Result<Vec<(&'a Probe<'b>, usize)>> {
    let (layout, written) = (&keys_only.layout, keys_only.table.schema_at(file.entry.file.schema_id)?);
    let column = |(place, &column): (usize, &usize)| {
        let name = &written.fields.iter().find(|field| field.id == layout.fields()[column].id)?.name;
        let mut values: Vec<_> = sought.iter().map(|one| one.key[place].clone()).collect();
        values.sort_unstable();
        Some((name.as_str(), values))
    };
    let ranges = match &file.file {
        StoredFile::Parquet(file) => {
            file.rows_that_may_hold(&layout.key.iter().enumerate().filter_map(column).collect::<Vec<_>>())
        }
        _ => std::iter::once(*next_row..file.entry.file.rows as usize).collect(),
    };
    let (mut rows, mut sought, mut found) = (ranges.iter().cloned().flatten(), sought.iter().peekable(), Vec::new());
    if ranges.is_empty() {
        return Ok(found);
    }
    let mut reader = FileRows::new(keys_only, file.clone(), Some(&ranges), BATCH_BYTES)?;
    while sought.peek().is_some()
        && let Some(columns) = reader.next_columns(keys_only)?
    {
        for (key, row) in keys_only.batch(columns, reader.level)?.keys.iter().zip(&mut rows) {
            if sought.peek().is_some() {
                *next_row = row;
            }
            while sought.next_if(|one| one.sort_key.data() < key.data()).is_some() {}
            let hit = sought.next_if(|one| one.sort_key.data() == key.data());
            found.extend(hit.filter(|_| !file.masked.contains(row as u64)).map(|one| (one, row)));
        }
    }
    Ok(found)
}

fn read(projection: &Projection, file: &Opened, rows: &[Range<usize>], mut take: impl FnMut(Batch)) -> Result<()> {
    if !rows.is_empty() {
        let mut reader = FileRows::new(projection, file.clone(), Some(rows), BATCH_BYTES)?;
        while let Some(columns) = reader.next_columns(projection)? {
            take(projection.batch(columns, reader.level)?);
        }
    }
    Ok(())
}
