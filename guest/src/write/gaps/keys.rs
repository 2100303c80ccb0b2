//! The keys that a commit upserts, for finding the stored rows that it replaces.

use std::collections::BTreeSet;

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, BooleanArray};

use crate::base::error::Result;
use crate::format::binary_row;
use crate::format::manifest::Entry;
use crate::model::datum::Cells;
use crate::model::schema::Layout;
use crate::model::types::TypeKind;
use crate::rows::sort_merge::{DELETE, UPDATE_BEFORE};
use crate::table::read::visit_columns;
use crate::table::{KeyBounds, Table};

/// In a commit of more rows than this, a column that no row has counts as missing, and not as a run of nulls.
const MAX_ROWS: u64 = 100_000;

pub struct UpsertedKeys {
    /// Those of the primary key's columns.
    pub places: Vec<usize>,
    types: Vec<TypeKind>,
    bounds: Vec<KeyBounds>,
    files: Vec<Entry>,
    /// Read only once a stored file is in question.
    hashes: BTreeSet<u64>,
}

impl UpsertedKeys {
    /// Gives nothing for a commit that is too large, or whose files cannot be read yet.
    pub fn of(table: &Table, layout: &Layout, mut files: Vec<Entry>) -> Result<Option<Self>> {
        // A schema that grows with this commit is not stored yet. It has the same keys, and Parquet names its columns.
        let stored = table.schema().id;
        for entry in files.iter_mut().filter(|entry| entry.file.schema_id > stored) {
            if !entry.file.name.ends_with(".parquet") {
                return Ok(None);
            }
            entry.file.schema_id = stored;
        }
        if files.iter().map(|entry| entry.file.rows).fold(0, u64::saturating_add) > MAX_ROWS {
            return Ok(None);
        }
        let places = layout.schema.positions(&layout.schema.primary_keys, "the primary key")?;
        let types = places.iter().map(|&place| layout.fields()[place].data_type.kind.clone()).collect();
        let bounds = files.iter().map(|entry| KeyBounds::of(layout, entry)).collect::<Result<_>>()?;
        Ok(Some(Self { places, types, bounds, files, hashes: BTreeSet::new() }))
    }

    pub fn may_be_in(&self, layout: &Layout, stored: &Entry) -> Result<bool> {
        let theirs = KeyBounds::of(layout, stored)?;
        Ok(self.bounds.iter().any(|ours| ours.overlaps(&theirs)))
    }

    pub fn read(&mut self, table: &Table, layout: &Layout) -> Result<()> {
        let files = (std::mem::take(&mut self.files), Default::default());
        visit_columns(table, layout, files, &self.places, &mut |columns| {
            let kinds = columns[self.places.len()].as_primitive::<Int8Type>().values();
            for (hash, kind) in hashes(&self.types, &columns)?.into_iter().zip(kinds) {
                if ![DELETE, UPDATE_BEFORE].contains(kind) {
                    self.hashes.insert(hash);
                }
            }
            Ok(())
        })
    }

    /// For rows whose first columns are the key. Two keys with one hash can only cause a needless refusal.
    pub fn contains(&self, columns: &[ArrayRef]) -> Result<BooleanArray> {
        let found: Vec<_> = hashes(&self.types, columns)?.iter().map(|hash| self.hashes.contains(hash)).collect();
        Ok(found.into())
    }
}

fn hashes(types: &[TypeKind], columns: &[ArrayRef]) -> Result<Vec<u64>> {
    let cells = columns[..types.len()].iter().map(|column| Cells::new(column)).collect::<Result<Vec<_>>>()?;
    let hash = |row| {
        let key: Vec<_> = cells.iter().map(|column| column.get(row)).collect();
        xxhash_rust::xxh64::xxh64(&binary_row::encode(types, &key), 0)
    };
    Ok((0..columns[0].len()).map(hash).collect())
}
