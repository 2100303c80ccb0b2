//! Rows of a source as text, which the component converts.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, BinaryBuilder};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, StringArray};

use super::Shape;
use crate::contract::{MissingColumns, RowSettings, Size, WriterSettings};
use crate::{Error, Result};

const KIND: &str = "_lakelet_kind";
const UNCHANGED: &str = "_lakelet_unchanged";

/// The size that batches aim for. The component is fastest with it.
const BATCH_BYTES: usize = 4 << 20;

#[derive(Clone, PartialEq)]
pub enum Cell<'a> {
    Null,
    /// The source has not sent it, since an update has left it as it was.
    Unchanged,
    /// As a CSV file would have it.
    Text(Cow<'a, [u8]>),
}

/// Builds batches whose columns are named by their ids, so that they stay true when a column is renamed.
pub struct Rows {
    ids: Vec<u32>,
    columns: Vec<BinaryBuilder>,
    kinds: BinaryBuilder,
    /// For each row, the ids of the cells that are unchanged.
    unchanged: BinaryBuilder,
    bytes: usize,
}

impl Rows {
    pub fn new(shape: &Shape) -> Self {
        let empty = || BinaryBuilder::with_capacity(0, 0);
        let (ids, columns) = shape.columns.iter().map(|column| (column.id, empty())).unzip();
        Self { ids, columns, kinds: empty(), unchanged: empty(), bytes: 0 }
    }

    /// There is a cell for each column.
    pub fn add(&mut self, cells: &[Cell]) {
        for (column, cell) in self.columns.iter_mut().zip(cells) {
            let text = if let Cell::Text(text) = cell { Some(&**text) } else { None };
            self.bytes += text.map_or(0, <[u8]>::len) + size_of::<i32>();
            column.append_option(text);
        }
    }

    /// Either all rows of a batch have a kind, or none has.
    pub fn add_change(&mut self, kind: &str, cells: &[Cell]) {
        self.add(cells);
        self.kinds.append_value(kind);
        let unchanged = self.ids.iter().zip(cells).filter(|(_, cell)| matches!(cell, Cell::Unchanged));
        let ids: Vec<_> = unchanged.map(|(id, _)| id.to_string()).collect();
        self.unchanged.append_option((!ids.is_empty()).then(|| ids.join(",")));
    }

    pub fn ends_in_delete(&self) -> bool {
        self.kinds.values_slice().ends_with(b"-D")
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= BATCH_BYTES
    }

    /// Gives the rows so far, if there are any.
    pub fn take(&mut self) -> Result<Option<RecordBatch>> {
        if std::mem::take(&mut self.bytes) == 0 {
            return Ok(None);
        }
        let mut named: Vec<_> = self.ids.iter().map(u32::to_string).zip(&mut self.columns).collect();
        if !self.kinds.is_empty() {
            named.extend([(KIND.to_owned(), &mut self.kinds), (UNCHANGED.to_owned(), &mut self.unchanged)]);
        }
        let text = |(name, column): (String, &mut BinaryBuilder)| {
            let text = StringArray::try_from_binary(column.finish());
            Ok((
                name,
                Arc::new(text.map_err(|_| Error::invalid("the source has sent text that is not UTF-8"))?) as ArrayRef,
            ))
        };
        batch(named.into_iter().map(text).collect::<Result<_>>()?).map(Some)
    }
}

/// A batch of `Rows` under the names that its columns have in this shape. One that was added since is null.
pub fn named(rows: &RecordBatch, shape: &Shape) -> Result<RecordBatch> {
    let values = |id: u32| rows.column_by_name(&id.to_string()).cloned();
    let nulls = || Arc::new(StringArray::new_null(rows.num_rows())) as ArrayRef;
    let mut columns: Vec<_> =
        shape.columns.iter().map(|it| (it.name.clone(), values(it.id).unwrap_or_else(nulls))).collect();
    columns.extend(rows.column_by_name(KIND).map(|kinds| (KIND.to_owned(), kinds.clone())));
    if let Some(unchanged) = rows.column_by_name(UNCHANGED).filter(|ids| ids.null_count() < ids.len()) {
        let names = |ids: &str| {
            let names: Vec<_> =
                ids.split(',').filter_map(|id| Some(shape.column(id.parse().ok()?)?.name.as_str())).collect();
            (!names.is_empty()).then(|| serde_json::Value::from(names).to_string())
        };
        let lists: StringArray = unchanged.as_string::<i32>().iter().map(|ids| names(ids?)).collect();
        columns.push((UNCHANGED.to_owned(), Arc::new(lists)));
    }
    batch(columns)
}

/// For batches from `named`, which have kinds if they are changes.
pub fn writer_settings(memory: u64, are_changes: bool) -> WriterSettings {
    // A column that the source lacks is one that the user has added.
    let (memory, missing_columns) = (Some(Size(memory)), Some(MissingColumns::Null));
    let rows = RowSettings {
        memory,
        missing_columns,
        row_kind_column: are_changes.then(|| KIND.into()),
        ..Default::default()
    };
    WriterSettings { rows, unchanged_column: Some(UNCHANGED.into()), ..Default::default() }
}

fn batch(columns: Vec<(String, ArrayRef)>) -> Result<RecordBatch> {
    let nullable = columns.into_iter().map(|(name, values)| (name, values, true));
    RecordBatch::try_from_iter_with_nullable(nullable).map_err(Error::invalid_because)
}
