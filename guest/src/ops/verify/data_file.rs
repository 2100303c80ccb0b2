//! Checks a manifest entry against every row of its data file.

use std::rc::Rc;

use arrow_array::ArrayRef;
use arrow_row::OwnedRow;

use super::Problems;
use crate::base::error::Result;
use crate::format::blob::BlobReader;
use crate::format::manifest::Entry;
use crate::format::ranged::RangedFile;
use crate::format::stats::{ColumnStats, Stats};
use crate::format::{bucket, paths};
use crate::model::datum::{Cells, Datum, Row};
use crate::model::schema::{BucketMode, Layout, POSTPONED};
use crate::rows::sort_merge::retracts;
use crate::table::Table;
use crate::table::read::{BATCH_BYTES, Chain, Projection};

/// What the rows of a file turn out to be.
#[derive(Default)]
struct Facts {
    rows: u64,
    deleted_rows: u64,
    stats: Vec<ColumnStats>,
    sequences: ColumnStats,
    first_key: Option<Row>,
    last_key: Row,
    last_sort_key: Option<OwnedRow>,
    out_of_order: bool,
    misplaced_rows: usize,
}

pub(super) fn check_file(table: &Table, entry: &Entry, problems: &mut Problems) -> Result<()> {
    let mut layout = table.layout_at(entry.file.schema_id)?;
    // A partition keeps its own count, whatever the schema of its files says.
    if matches!(layout.mode, BucketMode::Fixed | BucketMode::Postponed) && entry.total_buckets > 0 && entry.bucket >= 0
    {
        layout = layout.with_bucket_count(entry.total_buckets)?;
    }
    if let Some(names) = entry.file.write_columns.as_ref().filter(|_| layout.evolves()) {
        let places = names.iter().filter_map(|name| layout.schema.position(name, "").ok());
        layout = layout.with_only(&places.collect::<Vec<_>>());
    }
    let path = &paths::data_file(&layout, entry)?;
    let mut readable = entry.clone();
    if entry.file.external_path.is_none() {
        let Some(object) = table.storage.inspect(std::slice::from_ref(path))?.pop().flatten() else {
            problems.add(path, "it is missing");
            return Ok(());
        };
        problems.compare(path, "size", Some(entry.file.size), object.size);
        readable.file.size = object.size;
    }
    if entry.file.holds_blobs() {
        for file in RangedFile::open_all(&table.storage, vec![(path.clone(), readable.file.size)])? {
            problems.compare(
                path,
                "row count",
                Some(entry.file.rows),
                BlobReader::open(file, "", BATCH_BYTES)?.check()?,
            );
        }
        return Ok(());
    }
    let layout = layout.assuming_utc();
    let projection = Rc::new(Projection::new(table, &layout, layout.fields(), Default::default())?);
    let mut chain = Chain::new(&projection, vec![readable]);
    let mut facts = Facts { stats: vec![ColumnStats::default(); layout.fields().len()], ..Facts::default() };
    while let Some(columns) = chain.next_columns()? {
        table.platform().check_cancelled()?;
        facts.add(&projection, entry, columns)?;
    }

    problems.compare(path, "row count", Some(entry.file.rows), facts.rows);
    problems.compare(path, "count of deleted rows", Some(entry.file.deleted_rows.unwrap_or(0)), facts.deleted_rows);
    if facts.misplaced_rows > 0 {
        problems.add(path, format!("{} of its rows do not belong in bucket {}", facts.misplaced_rows, entry.bucket));
    }
    for (&place, value) in layout.partition.iter().zip(paths::partition_values(&layout, &entry.partition)?) {
        let expected = ColumnStats::of_value(value);
        if facts.rows > 0
            && (facts.stats[place].bounds != expected.bounds || facts.stats[place].nulls != expected.nulls * facts.rows)
        {
            problems.add(path, format!("it has rows of another partition in `{}`", layout.fields()[place].name));
        }
    }
    if entry.file.min_sequence > entry.file.max_sequence {
        problems.add(path, "its recorded sequence range is empty");
    }
    // Postponed rows are in no order.
    if layout.has_key() && entry.bucket != POSTPONED {
        check_keys(&layout, entry, &facts, path, problems)?;
        check_stats(&layout, &entry.file.key_stats, Some(layout.key.clone()), &facts, (path, "key"), problems);
    }
    let columns = match &entry.file.value_stats_columns {
        Some(names) => layout.schema.positions(names, "").ok(),
        None => Some((0..layout.fields().len()).collect()),
    };
    check_stats(&layout, &entry.file.value_stats, columns, &facts, (path, "value"), problems);
    Ok(())
}

impl Facts {
    fn add(&mut self, projection: &Projection, entry: &Entry, columns: Vec<ArrayRef>) -> Result<()> {
        let (layout, rows) = (&projection.layout, columns[0].len());
        self.rows += rows as u64;
        for (stats, column) in self.stats.iter_mut().zip(&columns) {
            stats.merge(ColumnStats::of(column)?);
        }
        if let Some(buckets) = &layout.buckets {
            let assigned = bucket::assign(buckets, &columns)?;
            self.misplaced_rows += assigned.into_iter().filter(|&bucket| bucket != entry.bucket).count();
        }
        if layout.has_key() {
            let key = Cells::of(&columns, &layout.key)?;
            self.first_key.get_or_insert_with(|| Cells::row(&key, 0));
            self.last_key = Cells::row(&key, rows - 1);
            let batch = projection.batch(columns, entry.file.level)?;
            self.deleted_rows += batch.records.kinds.values().iter().filter(|&&kind| retracts(kind)).count() as u64;
            self.sequences.merge(ColumnStats::of(&batch.records.sequences)?);
            let keys = self.last_sort_key.iter().map(OwnedRow::row).chain(&batch.keys);
            self.out_of_order |= !keys.is_sorted_by(|a, b| a < b);
            self.last_sort_key = Some(batch.keys.row(rows - 1).owned());
        }
        Ok(())
    }
}

fn check_keys(layout: &Layout, entry: &Entry, facts: &Facts, path: &str, problems: &mut Problems) -> Result<()> {
    if facts.out_of_order {
        problems.add(path, "its keys are out of order, or one is there twice");
    }
    let (least, greatest) = entry.key_range(layout)?;
    if facts.first_key.as_ref().is_some_and(|first| *first != least || facts.last_key != greatest) {
        problems.add(path, "its first and last key are not the recorded minimum and maximum key");
    }
    let (low, high) = (entry.file.min_sequence, entry.file.max_sequence);
    if let Some((Datum::Int(least), Datum::Int(greatest))) = facts.sequences.bounds
        && (least < low.into() || greatest > high.into())
    {
        problems
            .add(path, format!("its sequence numbers are {least} to {greatest}, but are recorded as {low} to {high}"));
    }
    Ok(())
}

fn check_stats(
    layout: &Layout,
    stats: &Stats,
    columns: Option<Vec<usize>>,
    facts: &Facts,
    (path, which): (&str, &str),
    problems: &mut Problems,
) {
    let types = |columns: &[usize]| {
        columns.iter().map(|&place| layout.fields()[place].data_type.kind.clone()).collect::<Vec<_>>()
    };
    let Some((claims, columns)) = columns.and_then(|columns| Some((stats.claims(&types(&columns))?, columns))) else {
        return problems.add(path, format!("its {which} statistics do not fit the schema"));
    };
    for (claim, place) in claims.iter().zip(columns) {
        let (field, actual) = (&layout.fields()[place], &facts.stats[place]);
        if actual.bounds.as_ref().is_some_and(|(least, greatest)| !claim.allows(least) || !claim.allows(greatest)) {
            problems
                .add(path, format!("it has values of `{}` outside the bounds in its {which} statistics", field.name));
        }
        // Java's `ParquetSimpleStatsExtractor` counts a nested column's nulls in one of its leaves.
        if !field.data_type.kind.is_nested() {
            let what = format!("count of nulls of `{}` ({which} statistics)", field.name);
            problems.compare(path, &what, claim.nulls, actual.nulls as i64);
        }
    }
}
