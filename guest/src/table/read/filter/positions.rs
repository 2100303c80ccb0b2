//! The rows of one file that may match, by the bounds of its row groups and pages, and by its bitmap indexes.

use std::ops::Range;

use super::Filter;
use super::claims::reads_alike;
use crate::base::error::Result;
use crate::base::ranges::joined;
use crate::format::data::StoredFile;
use crate::format::parquet::ParquetFile;
use crate::model::datum::Cells;
use crate::model::types::Field;
use crate::rows::expression::{Clause, Subject, Test};
use crate::table::read::{BATCH_BYTES, Opened};

/// A smaller file has about one page for each column.
const LEAST_ROWS: u64 = 1024;
/// Reading on costs less than skipping fewer rows.
const LEAST_GAP: usize = 64;
/// A condition is a lookup if it allows so few values of a column, and their pages have so few rows.
const MOST_SOUGHT: usize = 1000;
const MOST_PROBED_ROWS: usize = 200_000;

/// In order, and with a gap between any two.
type Ranges = Vec<Range<usize>>;

impl Filter {
    /// Masked rows are among them. Without `by_values`, only the key decides. Gives nothing if any row may match.
    pub fn rows_in(&self, opened: &mut Opened, by_values: bool) -> Result<Option<Ranges>> {
        let Opened { entry, file: StoredFile::Parquet(file), .. } = opened else { return Ok(None) };
        if file.rows() < LEAST_ROWS || self.layout.evolves() {
            return Ok(None);
        }
        let schema = self.table.schema_at(entry.file.schema_id)?;
        let written = |clause: &Clause| {
            let (place, field) = (clause.subject.place, &self.layout.fields()[clause.subject.place]);
            let is_usable = !self.layout.partition.contains(&place) && (by_values || self.layout.key.contains(&place));
            let is_same = |was: &&Field| was.id == field.id && reads_alike(&was.data_type.kind, &field.data_type.kind);
            schema.fields.iter().find(is_same).filter(|_| is_usable && !clause.null)
        };
        // To leave out one version of a key would bring an older one to light.
        let indexes = if by_values { self.indexes_of(&[entry])?.pop().flatten() } else { None };
        let mut may_help = indexes.is_some();
        self.tests[0].visit_clauses(&mut |clause| may_help |= written(clause).is_some());
        if !may_help {
            return Ok(None);
        }
        file.load_page_index()?;
        let total = file.rows() as usize;
        let pages = |field: &Field, clause: &Clause| {
            joined(file.rows_within(field, &|least, most| clause.values.meets(least, most)))
        };
        let mut found = passing(&self.tests[0], total, &|clause| {
            let listed = indexes.as_ref().map_or(Ok(None), |indexes| self.rows_by_index(indexes, entry, clause))?;
            Ok(match (listed, written(clause)) {
                (Some(rows), _) => around(&mut rows.iter().map(|row| row as usize).take_while(|&row| row < total)),
                (_, Some(field)) => pages(field, clause),
                _ => gaps(Vec::new(), total),
            })
        })?;
        // A lookup reads one column of its pages first, so that the others are decoded only for the rows that it finds.
        if (1..=MOST_PROBED_ROWS).contains(&count(&found)) {
            let sought = self.condition.columns().iter().filter_map(|&place| {
                let (values, null) = self.tests[0].values_of(place);
                let clause = Clause { subject: Subject { place, map_key: None }, values, null };
                Some((written(&clause).filter(|_| clause.values.members(MOST_SOUGHT).is_some())?, clause))
            });
            let sharpest = sought.map(|it| (count(&pages(it.0, &it.1)), it)).min_by_key(|(rows, _)| *rows);
            if let Some((_, (field, clause))) = sharpest.filter(|(rows, _)| *rows < total) {
                found = rows_with(file, field, &clause, found)?;
            }
        }
        Ok(Some(found).filter(|found| found.first() != Some(&(0..total))))
    }
}

/// Those among some rows whose values pass a clause.
fn rows_with(file: &ParquetFile, field: &Field, clause: &Clause, among: Ranges) -> Result<Ranges> {
    let mut batches = file.clone().batches(&[&field.name], Some(&among), BATCH_BYTES)?;
    let (mut positions, mut found) = (among.clone().into_iter().flatten(), Vec::new());
    while let Some(batch) = batches.next_batch()? {
        let column = batch.column_by_name(&field.name);
        let Some(column) = column.filter(|it| *it.data_type() == field.data_type.kind.arrow_type()) else {
            return Ok(among);
        };
        let cells = Cells::new(column)?;
        let passes = |(row, _): &(usize, usize)| clause.values.contains(&cells.get(*row));
        found.extend((0..column.len()).zip(&mut positions).filter(passes).map(|(_, position)| position));
    }
    Ok(around(&mut found.into_iter()))
}

/// Ranges that hold these rising positions.
fn around(rows: &mut dyn Iterator<Item = usize>) -> Ranges {
    let mut ranges = Ranges::new();
    for row in rows {
        match ranges.last_mut().filter(|last| row - last.end < LEAST_GAP) {
            Some(last) => last.end = row + 1,
            None => ranges.push(row..row + 1),
        }
    }
    ranges
}

fn count(ranges: &Ranges) -> usize {
    ranges.iter().map(Range::len).sum()
}

pub fn overlap(all: Vec<Ranges>, total: usize) -> Ranges {
    gaps(joined(all.into_iter().flat_map(|it| gaps(it, total)).collect()), total)
}

fn passing(test: &Test, total: usize, rows: &dyn Fn(&Clause) -> Result<Ranges>) -> Result<Ranges> {
    let each = |tests: &[Test]| tests.iter().map(|test| passing(test, total, rows)).collect::<Result<Vec<_>>>();
    Ok(match test {
        Test::Any(tests) => joined(each(tests)?.concat()),
        Test::All(tests) => overlap(each(tests)?, total),
        Test::Clause(clause) => rows(clause)?,
        Test::Other(_) => gaps(Vec::new(), total),
    })
}

fn gaps(ranges: Ranges, total: usize) -> Ranges {
    let edges = ranges.into_iter().flat_map(|range| [range.start, range.end]);
    let edges: Vec<_> = [0].into_iter().chain(edges).chain([total]).collect();
    edges.chunks(2).map(|ends| ends[0]..ends[1]).filter(|gap| !gap.is_empty()).collect()
}
