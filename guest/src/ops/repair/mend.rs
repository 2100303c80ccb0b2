//! Writes the files that replace a group's damaged ones.

use std::collections::BTreeSet;

use arrow_array::{ArrayRef, UInt32Array};
use arrow_select::take::take_arrays;

use super::buckets::{Bucket, Merged};
use super::survey::Damage;
use crate::base::env::Id;
use crate::base::error::Result;
use crate::format::index::IndexFile;
use crate::format::paths;
use crate::model::schema::{BucketMode, EngineOptions, Layout, Producer};
use crate::rows::convert::to_json_lines;
use crate::rows::sort_merge::retracts;
use crate::table::{Head, Table};
use crate::write::assign::hashes::{self, HASH_BYTES, Run};
use crate::write::{Rewriter, Rewritten, Workspace, rewrite};

pub struct Mender<'a> {
    pub table: &'a Table,
    pub layout: &'a Layout,
    pub group: &'a [Bucket],
    pub damage: &'a Damage,
    pub owner: Id,
}

impl Mender<'_> {
    /// A key's rows are written again with the newest last, so that the table's merge engine makes one of them.
    pub fn rows(&self, head: &Head, workspace: &Workspace) -> Result<Rewritten> {
        let Self { table, layout, group, damage, owner } = *self;
        let Some(first) = damage.rewritten.first().and_then(|&place| group[place].files.first()) else {
            return Ok(Rewritten::default());
        };
        let is_counted = matches!(layout.mode, BucketMode::Fixed | BucketMode::Postponed);
        let mut written = if is_counted { layout.with_bucket_count(first.total_buckets)? } else { layout.clone() };
        if EngineOptions::new(&layout.schema)?.producer == Producer::Input {
            written.schema.options.0.remove("changelog-producer");
        }
        let newest: BTreeSet<_> = damage.moves.values().map(|it| it.newest).collect();
        rewrite(table, &written, (owner, head), workspace, &mut |rewriter| {
            for (places, wants_newest) in [(&damage.rewritten, false), (&newest, true)] {
                for &place in places {
                    group[place].visit((table, layout), true, &mut |merged| {
                        self.write(rewriter, place, &merged, wants_newest)
                    })?;
                }
            }
            Ok(())
        })
    }

    fn write(&self, rewriter: &mut Rewriter, place: usize, merged: &Merged, wants_newest: bool) -> Result<()> {
        let (columns, partition) = (merged.records.with_kinds(), &self.group[place].id.0);
        let (mut rows, mut buckets) = (Vec::new(), Vec::new());
        for (row, key) in merged.keys.iter().enumerate() {
            let moved = self.damage.moves.get(key);
            // A delete still has work to do only if it meets its key's row from another bucket.
            let is_spent = retracts(merged.records.kinds.value(row))
                && (moved.is_none() || self.layout.mode != BucketMode::Dynamic);
            if is_spent || moved.is_some_and(|it| it.newest == place) != wants_newest {
                continue;
            }
            let (home_partition, bucket) = &self.group[moved.map_or(place, |it| it.home)].id;
            if home_partition == partition {
                rows.push(row as u32);
                buckets.push(*bucket);
            } else {
                rewriter.write(self.in_partition(&columns, row, home_partition)?, Some(vec![*bucket]))?;
            }
        }
        if rows.is_empty() {
            return Ok(());
        }
        rewriter.write(take_arrays(&columns, &UInt32Array::from(rows), None)?, Some(buckets))
    }

    fn in_partition(&self, columns: &[ArrayRef], row: usize, partition: &[u8]) -> Result<Vec<ArrayRef>> {
        let mut columns = take_arrays(columns, &UInt32Array::from(vec![row as u32]), None)?;
        for (&place, value) in self.layout.partition.iter().zip(paths::partition_values(self.layout, partition)?) {
            columns[place] = value.repeat(&self.layout.fields()[place].data_type.kind, 1)?;
        }
        Ok(columns)
    }

    /// A bucket's new hash index, unless that is empty. Its path joins `written`.
    pub fn hash_index(&self, place: usize, written: &mut Vec<String>) -> Result<Option<IndexFile>> {
        let (storage, bucket) = (&self.table.storage, &self.group[place]);
        let mut file = IndexFile::of_hashes(bucket.id.clone(), self.owner, self.table.platform().random());
        let path = paths::index_file(self.layout, &file)?;
        let added: Vec<_> =
            self.damage.missing.get(&place).into_iter().flatten().flat_map(|it| it.to_be_bytes()).collect();
        let mut runs = vec![Run::Held(&added)];
        if let Some(old) = bucket.hash_index().filter(|_| !self.damage.unreadable.contains(&place)) {
            runs.push(Run::Stored(paths::index_file(self.layout, old)?, 0..old.size));
        }
        let is_kept = |hash: &i32| self.damage.surplus.get(&place).is_none_or(|surplus| !surplus.contains(hash));
        let mut object = storage.create(&path);
        written.push(path);
        hashes::visit(storage, &runs, &mut |_, bytes| {
            let kept: Vec<_> = hashes::decode(bytes).filter(is_kept).flat_map(i32::to_be_bytes).collect();
            file.size += kept.len() as u64;
            object.write(&kept)
        })?;
        file.rows = file.size / HASH_BYTES;
        if file.size == 0 { Ok(None) } else { object.finish().map(|()| Some(file)) }
    }

    /// Adds the keys whose newest row was guessed to `names`, as JSON objects, until it has `most`.
    pub fn name_guesses(&self, names: &mut Vec<String>, most: usize) -> Result<()> {
        let schema = &self.layout.schema;
        let places = schema.positions(&schema.primary_keys, "the primary key")?;
        let fields: Vec<_> = places.into_iter().map(|place| schema.fields[place].clone()).collect();
        let guesses = self.damage.moves.values().filter(|it| it.is_guess).take(most - names.len());
        for place in guesses.map(|it| it.newest).collect::<BTreeSet<_>>() {
            self.group[place].visit((self.table, self.layout), false, &mut |merged| {
                let is_guess = |key| self.damage.moves.get(key).is_some_and(|it| it.is_guess && it.newest == place);
                let rows = (0..).zip(&merged.keys).filter(|(_, key)| is_guess(*key)).map(|(row, _)| row);
                let rows = UInt32Array::from_iter_values(rows.take(most - names.len()));
                let lines = to_json_lines(&fields, &take_arrays(&merged.key_columns, &rows, None)?)?;
                names.extend(String::from_utf8_lossy(&lines).lines().map(str::to_owned));
                Ok(())
            })?;
        }
        Ok(())
    }
}
