//! Finds where some keys live in a cross-partition table, by reading the keys of the files that may hold them.

use std::collections::BTreeMap;

use arrow_array::ArrayRef;

use crate::base::error::Result;
use crate::format::binary_row;
use crate::format::index::IndexFile;
use crate::format::manifest::{BucketId, Entry};
use crate::model::datum::{Cells, Datum};
use crate::model::schema::{EngineKind, EngineOptions, Layout};
use crate::model::types::TypeKind;
use crate::table::read::{Scan, visit_columns};
use crate::table::{Deletions, Table};
use crate::write::Partitions;
use crate::write::assign::ByHash;

/// Wide enough to stand for the key.
pub(super) type KeyHash = (u64, u64);

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Location {
    /// A place in `Partitions`.
    pub partition: u32,
    pub bucket: i32,
    /// False once the commit itself has deleted the key there.
    pub is_live: bool,
}

/// The whole primary key, with any partition columns in it.
#[derive(Clone)]
pub(super) struct FullKey {
    pub places: Vec<usize>,
    types: Vec<TypeKind>,
}

impl FullKey {
    pub fn of(layout: &Layout) -> Self {
        let in_key = |place: &&usize| layout.schema.primary_keys.contains(&layout.fields()[**place].name);
        let places: Vec<_> = layout.key.iter().chain(layout.partition.iter().filter(in_key)).copied().collect();
        Self { types: places.iter().map(|&place| layout.fields()[place].data_type.kind.clone()).collect(), places }
    }

    /// The key's columns come first in `columns`.
    pub fn hashes(&self, columns: &[ArrayRef]) -> Result<Vec<KeyHash>> {
        let cells = columns[..self.types.len()].iter().map(|column| Cells::new(column)).collect::<Result<Vec<_>>>()?;
        let mut bytes = Vec::new();
        let hash = |row| {
            binary_row::encode_into(&mut bytes, &self.types, |place| cells[place].get(row));
            mur3::murmurhash3_x64_128(&bytes, 0)
        };
        Ok((0..columns[0].len()).map(hash).collect())
    }
}

#[derive(Clone)]
pub(super) struct KeyLocations<'a> {
    table: &'a Table,
    layout: &'a Layout,
    key: &'a FullKey,
    /// Of the first column of the keys sought.
    range: Option<(Datum<'static>, Datum<'static>)>,
    pub of: ByHash<KeyHash, Option<Location>>,
}

/// Whether a retraction leaves its key in the table.
fn keeps_every_key(layout: &Layout) -> Result<bool> {
    let removes = layout.schema.options.flag("aggregation.remove-record-on-delete", false)?;
    Ok(EngineOptions::new(&layout.schema)?.engine == EngineKind::Aggregation && !removes)
}

impl<'a> KeyLocations<'a> {
    pub fn new(table: &'a Table, layout: &'a Layout, key: &'a FullKey) -> Self {
        Self { table, layout, key, range: None, of: ByHash::default() }
    }

    /// Adds the keys that `is_wanted` picks to those sought. The key's columns come first in `columns`.
    pub fn seek(&mut self, columns: &[ArrayRef], is_wanted: &mut dyn FnMut(KeyHash) -> bool) -> Result<()> {
        self.of.extend(self.key.hashes(columns)?.into_iter().filter(|&key| is_wanted(key)).map(|key| (key, None)));
        self.widen(columns)
    }

    /// Has `visit` take in these keys too.
    pub fn widen(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let null = (columns[0].null_count() > 0).then_some((Datum::Null, Datum::Null));
        let ranges = [self.range.take(), Cells::new(&columns[0])?.bounds(), null].into_iter().flatten();
        self.range = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        Ok(())
    }

    /// Notes the keys that live in these files.
    pub fn find(&mut self, files: &[Entry], index: &[IndexFile], partitions: &mut Partitions) -> Result<()> {
        let mut of = std::mem::take(&mut self.of);
        self.visit(files, index, partitions, &mut |key, location| {
            of.get_mut(&key).into_iter().for_each(|known| *known = Some(location));
            Ok(())
        })?;
        self.of = of;
        Ok(())
    }

    /// Gives `visit` the live keys of those files that may hold a key that is sought.
    pub fn visit(
        &self,
        files: &[Entry],
        index: &[IndexFile],
        partitions: &mut Partitions,
        visit: &mut dyn FnMut(KeyHash, Location) -> Result<()>,
    ) -> Result<()> {
        let (table, layout, keeps_every_key) = (self.table, self.layout, keeps_every_key(self.layout)?);
        let mut vectors = BTreeMap::<_, Vec<_>>::new();
        index.iter().for_each(|file| vectors.entry(&file.bucket).or_default().push(file.clone()));
        for (bucket, files) in self.candidates(files)? {
            let location = Location { partition: partitions.place_of(&bucket.0), bucket: bucket.1, is_live: true };
            let deletions = Deletions::new(layout, vectors.get(&bucket).map_or(&[], |files| files))?;
            let mut note = |columns: Vec<ArrayRef>| {
                self.key.hashes(&columns)?.into_iter().try_for_each(|key| visit(key, location))
            };
            if keeps_every_key || !has_deletes(&files) {
                visit_columns(table, layout, (files, deletions), &self.key.places, &mut note)?;
                continue;
            }
            let mut scan = Scan::new(table, layout, &self.key.places, files, deletions)?;
            while let Some(columns) = scan.next_columns()? {
                table.platform().check_cancelled()?;
                note(columns)?;
            }
        }
        Ok(())
    }

    fn candidates(&self, files: &[Entry]) -> Result<BTreeMap<BucketId, Vec<Entry>>> {
        let mut buckets = BTreeMap::<_, Vec<_>>::new();
        let Some((least, greatest)) = &self.range else { return Ok(buckets) };
        for entry in files {
            let (first, last) = entry.key_range(self.layout)?;
            if first[0] <= *greatest && *least <= last[0] {
                buckets.entry(entry.bucket_id()).or_default().push(entry.clone());
            }
        }
        Ok(buckets)
    }
}

fn has_deletes(files: &[Entry]) -> bool {
    files.iter().any(|entry| entry.file.deleted_rows != Some(0))
}
