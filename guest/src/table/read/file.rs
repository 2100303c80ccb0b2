//! Reads data files of any schema as the columns that are wanted now.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int64Type};
use arrow_array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, new_null_array};
use arrow_select::filter::filter;
use lakelet_kernels::order;

use super::chain::repeats_keys;
use super::evolve::evolve_field;
use super::filter::{Filter, overlap};
use super::pieces::Slice;
use super::untyped::forerunner;
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::data::{Batches, Instants, Request, StoredFile, file_columns, kind_field, sequence_field};
use crate::format::deletion::Vector;
use crate::format::manifest::{DataFile, Entry, SOURCE_COMPACT};
use crate::format::paths;
use crate::model::datum::Row;
use crate::model::schema::{Layout, Schema, row_id_field};
use crate::model::types::Field;
use crate::rows::sort_merge::{Batch, INSERT, Merger, Records, retracts};
use crate::table::{Deletions, Table};

/// What to read from files. A key table's wanted columns are followed by its key,
/// its sequence fields, the sequence number and the row kind.
pub struct Projection {
    pub table: Table,
    pub layout: Layout,
    pub merger: Merger,
    pub(super) deletions: Deletions,
    pub(super) fields: Vec<Field>,
    wanted: usize,
    /// Lets chains skip rows that cannot match.
    pub(super) filter: Option<Rc<Filter>>,
    /// Where rows are merged, the only files in which a value column may rule rows out.
    pub(super) alone: Option<BTreeSet<String>>,
    /// The part of the files that is read.
    pub(super) slice: Option<Slice>,
    /// True of the rows to leave out, for a reader of all columns.
    pub expired: Option<Rc<Filter>>,
}

/// How much to decode at once, when few files are open.
pub const BATCH_BYTES: u64 = 4 << 20;

/// A data file whose footer and deletion vector are read.
#[derive(Clone)]
pub struct Opened {
    pub entry: Entry,
    pub file: StoredFile,
    pub masked: Vector,
}

impl Projection {
    pub fn new(table: &Table, layout: &Layout, wanted: &[Field], deletions: Deletions) -> Result<Self> {
        let merger = Merger::new(layout)?;
        let mut fields = wanted.to_vec();
        if layout.has_key() {
            fields.extend(
                layout.key.iter().chain(&merger.rules.sequence_fields).map(|&place| layout.fields()[place].clone()),
            );
            fields.extend([sequence_field(), kind_field()]);
        }
        Ok(Self {
            table: table.clone(),
            layout: layout.clone(),
            merger,
            deletions,
            fields,
            wanted: wanted.len(),
            filter: None,
            alone: None,
            slice: None,
            expired: None,
        })
    }

    /// Orders the columns that were read from a key table's file.
    pub fn batch(&self, mut values: Vec<ArrayRef>, level: i32) -> Result<Batch> {
        let system = values.split_off(values.len() - 2);
        let ordering = values.split_off(self.wanted);
        let (key, rank) = ordering.split_at(self.layout.key.len());
        let records =
            Records { values, sequences: system[0].as_primitive().clone(), kinds: system[1].as_primitive().clone() };
        self.merger.batch(records, key, rank, level)
    }

    /// Whether some columns that were read from a key table's file are known to hold each key once.
    pub(super) fn keys_rise(&self, columns: &[ArrayRef]) -> bool {
        let key: Vec<_> = columns[self.wanted..].iter().take(self.layout.key.len()).collect();
        order::rises(&key, columns[0].len())
    }

    /// The live rows among those that were read from a key table's file, as the wanted columns.
    pub(super) fn live(&self, mut columns: Vec<ArrayRef>) -> Result<Vec<ArrayRef>> {
        let kinds = columns[columns.len() - 1].as_primitive::<Int8Type>().values().clone();
        columns.truncate(self.wanted);
        if kinds.iter().fold(0, |all, kind| all | kind) == INSERT {
            return Ok(columns);
        }
        let kept = BooleanArray::from(kinds.iter().map(|&kind| !retracts(kind)).collect::<Vec<_>>());
        columns.iter().map(|column| Ok(filter(column, &kept)?)).collect()
    }

    /// The unmasked rows of a file that may match the filter and lie in the slice, unless that is all of them.
    pub(super) fn selection(&self, opened: &mut Opened) -> Result<Option<Vec<Range<usize>>>> {
        let file = &opened.entry.file;
        // Lineage is counted from a row's position, and a chain must see where a file with repeated keys ends.
        let needs_all = self.layout.tracks_rows() && self.fields.iter().any(|field| field.id >= row_id_field().id)
            || self.layout.has_key() && repeats_keys(&opened.entry);
        if needs_all {
            return Ok(None);
        }
        let by_values = self.alone.as_ref().is_none_or(|alone| alone.contains(&file.name));
        let matching = self.filter.as_ref().map_or(Ok(None), |filter| filter.rows_in(opened, by_values))?;
        let sliced = self.slice.as_ref().map_or(Ok(None), |slice| slice.rows_in(self, opened))?;
        let bounds: Vec<_> = matching.into_iter().chain(sliced).collect();
        let (StoredFile::Parquet(file), false) = (&opened.file, bounds.is_empty()) else { return Ok(None) };
        let ranges = overlap(bounds, file.rows() as usize);
        let (mut kept, mut masked) = (Vec::new(), opened.masked.iter().peekable());
        for Range { mut start, end } in ranges {
            while let Some(row) = masked.next_if(|&row| row < end as u64) {
                kept.extend((start < row as usize).then_some(start..row as usize));
                start = start.max(row as usize + 1);
            }
            kept.extend((start < end).then_some(start..end));
        }
        Ok(Some(kept))
    }

    /// Of sorted columns that were read from a key table's file.
    pub(super) fn within_slice(&self, columns: Vec<ArrayRef>) -> Result<Vec<ArrayRef>> {
        match self.slice.as_ref() {
            Some(slice) => slice.cut(columns, self.wanted),
            None => Ok(columns),
        }
    }

    pub fn open(&self, entries: Vec<Entry>) -> Result<Vec<Opened>> {
        let locate = |entry: &Entry| Ok((paths::data_file(&self.layout, entry)?, entry.file.size));
        if let Some(entry) = entries.iter().find(|entry| entry.file.external_path.is_some()) {
            const OPTION: &str = "data-file.external-paths";
            let path = locate(entry)?.0;
            let message = format!("{path} lies outside the table, which this build does not read (`{OPTION}`)");
            return Err(Error::unsupported(message).for_option(OPTION).at_path(&path));
        }
        let storage = &self.table.storage;
        let files = StoredFile::open_all(storage, entries.iter().map(locate).collect::<Result<_>>()?)?;
        let vectors =
            self.deletions.read(storage, &entries.iter().map(|entry| entry.file.name.as_str()).collect::<Vec<_>>())?;
        Ok(entries
            .into_iter()
            .zip(files)
            .zip(vectors)
            .map(|((entry, file), masked)| Opened { entry, file, masked })
            .collect())
    }
}

pub struct FileRows {
    pub level: i32,
    /// True of a compaction's temporary files, which keep every version of a key.
    pub repeats_keys: bool,
    path: String,
    source: Batches,
    /// The rows that are yet to come, if all are read.
    unread: Range<u64>,
    masked: Vector,
    /// Each wanted column as the file's schema had it.
    written: Vec<Option<Field>>,
    /// The ids of the columns that the file must have.
    promised: Vec<i32>,
    partition: Row,
    /// Under `sequence.snapshot-ordering`, the number that stands for all in the file.
    stamp: Option<i64>,
    /// The first row's id and every row's sequence number, where the file has none of its own.
    lineage: (Option<i64>, i64),
}

impl FileRows {
    /// All rows that are not masked, or else exactly those of `selection`.
    pub fn new(
        projection: &Projection,
        Opened { entry, file, masked }: Opened,
        selection: Option<&[Range<usize>]>,
        batch_bytes: u64,
    ) -> Result<Self> {
        let schema = projection.table.schema_at(entry.file.schema_id)?;
        let system = [sequence_field(), kind_field(), row_id_field()];
        let as_written = |wanted: &Field| {
            // A search would take long for thousands of columns, whose ids are mostly their places.
            let in_place = schema.fields.get(wanted.id as usize).filter(|field| field.id == wanted.id);
            let column = in_place.or_else(|| forerunner(wanted, &schema.fields, projection.layout.fields()));
            column.or_else(|| system.iter().find(|field| field.id == wanted.id)).cloned()
        };
        let written: Vec<_> = projection.fields.iter().map(as_written).collect();
        let is_stamped = projection.merger.rules.snapshot_ordering && entry.file.source != Some(SOURCE_COMPACT);
        let path = paths::data_file(&projection.layout, &entry)?;
        let rows = if let StoredFile::Parquet(file) = &file { file.rows() } else { entry.file.rows };
        let source = file.batches(&Request {
            wanted: &written.iter().flatten().cloned().collect::<Vec<_>>(),
            stored: &|| match &entry.file.write_columns {
                Some(names) => {
                    let named =
                        |name: &String| schema.fields.iter().chain(&system).find(|field| field.name == *name).cloned();
                    Ok(names.iter().filter_map(named).collect())
                }
                None => Ok(file_columns(&projection.table.layout_at(schema.id)?)?.0),
            },
            rows,
            selection,
            orc_instants: Instants::of(&projection.table.schema(), &projection.layout)?,
            batch_bytes,
        })?;
        Ok(Self {
            level: entry.file.level,
            repeats_keys: repeats_keys(&entry),
            path,
            unread: 0..rows,
            source,
            masked: if selection.is_some() { Vector::new() } else { masked },
            written,
            promised: promised_columns(&schema, &entry.file),
            partition: paths::partition_values(&projection.layout, &entry.partition)?,
            lineage: (entry.file.first_row_id, entry.file.max_sequence),
            stamp: is_stamped.then_some(entry.file.min_sequence),
        })
    }

    pub fn is_done(&self) -> bool {
        self.unread.is_empty()
    }

    /// At least one row.
    pub fn next_columns(&mut self, projection: &Projection) -> Result<Option<Vec<ArrayRef>>> {
        while let Some(batch) = self.source.next_batch()? {
            let rows = self.unread.start..self.unread.start + batch.num_rows() as u64;
            self.unread.start = rows.end;
            let mut next = 0;
            let column = |(wanted, written): (&Field, &Option<Field>)| {
                let stored = written.as_ref().and_then(|field| Some((column_from(&batch, &mut next, field)?, field)));
                self.column(&projection.layout, (&batch, rows.start), wanted, stored).map_err(|error| {
                    let error = match error.kind {
                        ErrorKind::Unsupported => Error::unsupported(format!("{}: {}", self.path, error.message)),
                        _ => Error::corrupt(&self.path, error.message),
                    };
                    error.in_column(&wanted.name).at_path(&self.path)
                })
            };
            let columns = projection.fields.iter().zip(&self.written).map(column).collect::<Result<_>>()?;
            let mut columns = unmasked(columns, &self.masked, rows)?;
            if let Some(expired) = &projection.expired {
                columns = super::row_expiry::unexpired(expired, &columns)?;
            }
            if !columns[0].is_empty() {
                return Ok(Some(columns));
            }
        }
        Ok(None)
    }

    fn column(
        &self,
        layout: &Layout,
        (batch, position): (&RecordBatch, u64),
        wanted: &Field,
        stored: Option<(&ArrayRef, &Field)>,
    ) -> Result<ArrayRef> {
        let kind = &wanted.data_type.kind;
        if let Some(stamp) = self.stamp.filter(|_| wanted.id == sequence_field().id) {
            return Ok(std::sync::Arc::new(Int64Array::from_value(stamp, batch.num_rows())));
        }
        let column = match stored {
            Some((stored, field)) => evolve_field(stored, field, wanted)?,
            // Files taken over from Hive lack the partition columns.
            None => match layout.partition.iter().position(|&place| layout.fields()[place].id == wanted.id) {
                Some(place) => self.partition[place].repeat(kind, batch.num_rows())?,
                None if self.promised.contains(&wanted.id) => {
                    return Err(Error::invalid("it lacks a column that its schema has"));
                }
                None => new_null_array(&kind.arrow_type(), batch.num_rows()),
            },
        };
        if layout.tracks_rows() && wanted.id >= row_id_field().id {
            let usual = |row: i64| match self.lineage {
                (first, _) if wanted.id == row_id_field().id => first.map(|first| first.saturating_add(row)),
                (_, sequence) => Some(sequence),
            };
            let values = column.as_primitive::<Int64Type>().iter().zip(position as i64..);
            return Ok(std::sync::Arc::new(values.map(|(own, row)| own.or(usual(row))).collect::<Int64Array>()));
        }
        // Some writers leave a delete's other columns null, which the merge then drops.
        let must_be_filled = !layout.has_key() || wanted.id >= kind_field().id;
        if must_be_filled && !wanted.data_type.nullable && column.null_count() > 0 {
            return Err(Error::invalid("a NOT NULL column holds nulls"));
        }
        Ok(column)
    }
}

/// Looks at `next` first. Columns are mostly wanted in the file's order, and a table may have thousands.
fn column_from<'a>(batch: &'a RecordBatch, next: &mut usize, field: &Field) -> Option<&'a ArrayRef> {
    let fields = batch.schema_ref().fields();
    let place = (*next..fields.len()).chain(0..*next).find(|&place| *fields[place].name() == field.name)?;
    *next = place + 1;
    Some(batch.column(place))
}

/// A file taken over from Hive or Iceberg keeps its name, and may be older than some of its schema's columns.
fn promised_columns(schema: &Schema, file: &DataFile) -> Vec<i32> {
    let prefixes = [("data-file.prefix", "data-"), ("changelog-file.prefix", "changelog-")];
    let is_own = prefixes.iter().any(|(key, usual)| file.name.starts_with(schema.options.text(key).unwrap_or(usual)));
    schema.fields.iter().filter(|field| is_own && file.has_column(&field.name)).map(|field| field.id).collect()
}

/// `rows` are the positions of the columns' rows.
pub(super) fn unmasked(columns: Vec<ArrayRef>, masked: &Vector, rows: Range<u64>) -> Result<Vec<ArrayRef>> {
    if masked.is_empty() {
        return Ok(columns);
    }
    let kept = BooleanArray::from(rows.map(|row| !masked.contains(row)).collect::<Vec<_>>());
    columns.iter().map(|column| Ok(filter(column, &kept)?)).collect()
}
