//! Cross-partition upserts: replays the staged rows in order, against where their keys live in the parent snapshot.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, Int8Array, UInt32Array};
use arrow_select::take::take_arrays;
use parquet::bloom_filter::Sbbf;

use super::locations::{FullKey, KeyHash, KeyLocations, Location};
use super::{Placed, Work, appended_since};
use crate::base::error::{Error, ErrorKind, Result};
use crate::commit::publisher::Attempt;
use crate::format::index::IndexFile;
use crate::format::manifest::Entry;
use crate::format::paths::{bucket_folder, partition_values};
use crate::model::datum;
use crate::model::schema::{EngineKind, EngineOptions, Growth, Layout};
use crate::rows::sort_merge::{DELETE, retracts};
use crate::table::read::{BATCH_BYTES, FileRows, Projection, visit_columns};
use crate::table::{Head, Scope};
use crate::write::assign::BucketSizes;
use crate::write::{Partitions, Rewriter, Workspace, rewrite};

const BYTES_PER_KEY: u64 = 256;
const BYTES_PER_OPEN_FILE: u64 = 1 << 20;

/// Files that are right for any snapshot in which our keys live where they do in `head`.
pub(super) struct Replayed {
    head: Head,
    keys: Sbbf,
    rows: u64,
    files: Placed,
}

pub(super) fn place(
    work: &Work,
    attempt: &mut Attempt,
    staged: &[Entry],
    kept: &mut Option<Replayed>,
) -> Result<Placed> {
    let holds = match kept.as_ref().map(|replayed| replayed.holds_on(work, attempt.layout, attempt.head)) {
        None | Some(Err(Error { kind: ErrorKind::Corrupt, .. })) => false,
        Some(holds) => holds?,
    };
    let replayed = kept.take().filter(|_| holds).map_or_else(|| replay(work, attempt, staged), Ok)?;
    Ok(kept.insert(Replayed { head: attempt.head.clone(), ..replayed }).files.clone())
}

fn replay(work: &Work, attempt: &mut Attempt, staged: &[Entry]) -> Result<Replayed> {
    let (table, layout, memory) = (work.table, attempt.layout, work.workspace.own_memory());
    // In one phase, the files may still be on their way.
    table.storage.flush()?;
    let rows = staged.iter().map(|entry| entry.file.rows).fold(0, u64::saturating_add);
    let mut keys = Sbbf::new_with_num_of_bytes(rows.saturating_mul(4).min(memory / 16) as usize);
    let (landed, index) = remaining(work, layout, attempt.head)?;
    let (key, mut router) = (FullKey::of(layout), Router::new(layout, work.replaced, &landed)?);
    let key_fields: Vec<_> = key.places.iter().map(|&place| layout.fields()[place].clone()).collect();
    let keys_only = Projection::new(table, layout, &key_fields, Default::default())?;
    let whole_rows = Projection::new(table, layout, layout.fields(), Default::default())?;

    let mut feed = |rewriter: &mut Rewriter| {
        for group in groups(staged, memory) {
            let files = keys_only.open(group.iter().map(|(entry, _)| Entry::clone(entry)).collect())?;
            let read = |projection: &Projection, visit: &mut dyn FnMut(Vec<ArrayRef>) -> Result<()>| {
                for (file, (_, rows)) in files.iter().zip(&group) {
                    let mut reader =
                        FileRows::new(projection, file.clone(), Some(std::slice::from_ref(rows)), BATCH_BYTES)?;
                    while let Some(columns) = reader.next_columns(projection)? {
                        visit(columns)?;
                    }
                }
                Ok::<_, Error>(())
            };
            let mut locations = KeyLocations::new(table, layout, &key);
            read(&keys_only, &mut |columns| locations.seek(&columns, &mut |_| true))?;
            locations.of.keys().for_each(|key| keys.insert(&key.0));
            locations.find(&landed, &index, &mut router.partitions)?;
            locations.find_in_own(&rewriter.flush()?, &mut router.partitions)?;
            read(&whole_rows, &mut |mut columns| {
                columns.drain(layout.fields().len()..columns.len() - 1);
                let hashes = key.hashes(&key.places.iter().map(|&place| columns[place].clone()).collect::<Vec<_>>())?;
                let routes = router.route(&columns, &hashes, &mut locations)?;
                router.write(&columns, &routes, rewriter)
            })?;
        }
        Ok(())
    };
    let workspace = Workspace { memory: memory / 2, ..work.workspace.clone() };
    let rewritten = rewrite(table, layout, (work.owner, attempt.head), &workspace, &mut feed)?;
    attempt.written.extend(rewritten.paths);
    let files = Placed { entries: rewritten.entries, changelog: rewritten.changelog, hashes: Vec::new() };
    Ok(Replayed { head: attempt.head.clone(), keys, rows, files })
}

/// The live files that the commit does not overwrite, and their deletion vectors.
fn remaining(work: &Work, layout: &Layout, head: &Head) -> Result<(Vec<Entry>, Vec<IndexFile>)> {
    let mut files = Vec::new();
    work.table.visit_live(layout, head, &Scope::Table, |entry| {
        files.extend((!work.replaces(layout, entry)?).then(|| entry.clone()));
        Ok(())
    })?;
    let has_vectors = EngineOptions::new(&layout.schema)?.deletion_vectors;
    Ok((files, if has_vectors { work.table.index_files(head)? } else { Vec::new() }))
}

/// The staged rows in order, in groups whose keys fit in memory.
fn groups(staged: &[Entry], memory: u64) -> Vec<Vec<(&Entry, Range<usize>)>> {
    let (most_rows, most_files) = (memory / BYTES_PER_KEY, (memory / BYTES_PER_OPEN_FILE).max(4) as usize);
    let (mut groups, mut room) = (Vec::<Vec<_>>::new(), 0);
    for entry in staged {
        let mut start = 0;
        while start < entry.file.rows {
            let mut group = groups.pop_if(|group| room > 0 && group.len() < most_files).unwrap_or_default();
            room = if group.is_empty() { most_rows } else { room };
            let end = entry.file.rows.min(start + room);
            group.push((entry, start as usize..end as usize));
            groups.push(group);
            (room, start) = (room - (end - start), end);
        }
    }
    groups
}

impl Replayed {
    /// Whether the commits since have left our keys where they were. It gives up where a replay is cheaper.
    fn holds_on(&self, work: &Work, layout: &Layout, head: &Head) -> Result<bool> {
        let (table, key) = (work.table, FullKey::of(layout));
        let Some(theirs) = appended_since(table, &self.head, head)? else { return Ok(false) };
        let rows = theirs.iter().map(|entry| entry.file.rows).fold(0, u64::saturating_add);
        if rows >= self.rows.min(work.workspace.own_memory() / BYTES_PER_KEY / 2) {
            return Ok(false);
        }
        let mut before = KeyLocations::new(table, layout, &key);
        visit_columns(table, layout, (theirs, Default::default()), &key.places, &mut |columns| {
            before.seek(&columns, &mut |key| self.keys.check(&key.0))
        })?;
        let (mut after, mut partitions) = (before.clone(), Partitions::default());
        for (locations, head) in [(&mut before, &self.head), (&mut after, head)] {
            if !locations.of.is_empty() {
                let (files, index) = remaining(work, layout, head)?;
                locations.find(&files, &index, &mut partitions)?;
            }
        }
        Ok(before.of == after.of)
    }
}

/// Decides where each row goes, as Java's `GlobalIndexAssigner` and its `ExistingProcessor`s do.
struct Router<'a> {
    layout: &'a Layout,
    engine: EngineKind,
    replaced: Option<&'a Scope>,
    growth: Growth,
    partitions: Partitions,
    bucket_sizes: BTreeMap<u32, BucketSizes>,
}

/// A row to write, with the kind that it is to have.
struct Route {
    row: u32,
    kind: i8,
    to: Location,
    /// Whether the row names another partition.
    is_moved: bool,
}

impl<'a> Router<'a> {
    fn new(layout: &'a Layout, replaced: Option<&'a Scope>, landed: &[Entry]) -> Result<Self> {
        let mut router = Self {
            layout,
            engine: EngineOptions::new(&layout.schema)?.engine,
            replaced,
            growth: layout.schema.options.growth()?,
            partitions: Partitions::default(),
            bucket_sizes: BTreeMap::new(),
        };
        for Entry { partition, bucket, file, .. } in landed {
            let partition = router.partitions.place_of(partition);
            router.sizes(partition).count(*bucket, file.rows.saturating_sub(file.deleted_rows.unwrap_or(0)));
        }
        Ok(router)
    }

    fn sizes(&mut self, partition: u32) -> &mut BucketSizes {
        self.bucket_sizes.entry(partition).or_insert_with(|| BucketSizes::new(self.growth))
    }

    fn route(&mut self, columns: &[ArrayRef], keys: &[KeyHash], locations: &mut KeyLocations) -> Result<Vec<Route>> {
        let kinds = columns[columns.len() - 1].as_primitive::<Int8Type>().values();
        let named = self.partitions.of(self.layout, columns)?;
        let mut routes = Vec::with_capacity(keys.len());
        for (row, ((key, &kind), partition)) in (0..).zip(keys.iter().zip(kinds).zip(named)) {
            let location = locations.of.entry(*key).or_default();
            let mut send =
                |kind, to: Location| routes.push(Route { row, kind, to, is_moved: to.partition != partition });
            let to = match (*location, self.engine) {
                (None, _) if retracts(kind) => continue,
                (Some(old), _) if old.partition == partition => old,
                (Some(old), EngineKind::PartialUpdate | EngineKind::Aggregation) => self.may_keep(old)?,
                (Some(old), EngineKind::FirstRow) => {
                    self.may_keep(old)?;
                    continue;
                }
                (Some(old), EngineKind::Deduplicate) if retracts(kind) => old,
                (left, _) => {
                    left.filter(|old| old.is_live).into_iter().for_each(|old| send(DELETE, old));
                    Location { partition, bucket: self.sizes(partition).choose(key.0 as i32), is_live: true }
                }
            };
            send(kind, to);
            *location = Some(Location { is_live: !retracts(kind), ..to });
        }
        Ok(routes)
    }

    /// Whether a row may go to, or yield to, its key's older partition. An overwrite must not reach outside its scope.
    fn may_keep(&self, location: Location) -> Result<Location> {
        let partition = &self.partitions.rows[location.partition as usize];
        if self.replaced.map_or(Ok(true), |scope| scope.holds(self.layout, partition, location.bucket))? {
            return Ok(location);
        }
        let folder = bucket_folder(self.layout, partition, location.bucket)?;
        let message =
            format!("a key of these rows is in {folder}, outside the overwrite, and this engine moves no key");
        Err(Error::invalid(message).for_option("merge-engine"))
    }

    fn write(&self, columns: &[ArrayRef], routes: &[Route], rewriter: &mut Rewriter) -> Result<()> {
        if routes.is_empty() {
            return Ok(());
        }
        let rows = UInt32Array::from_iter_values(routes.iter().map(|route| route.row));
        let mut columns = take_arrays(&columns[..columns.len() - 1], &rows, None)?;
        if routes.iter().any(|route| route.is_moved) {
            let mut values = BTreeMap::new();
            for partition in routes.iter().map(|route| route.to.partition) {
                if let std::collections::btree_map::Entry::Vacant(unknown) = values.entry(partition) {
                    unknown.insert(partition_values(self.layout, &self.partitions.rows[partition as usize])?);
                }
            }
            for (place, (&column, kind)) in self.layout.partition.iter().zip(&self.layout.partition_types).enumerate() {
                let values: Vec<_> = routes.iter().map(|route| values[&route.to.partition][place].clone()).collect();
                columns[column] = datum::column(kind, &values)?;
            }
        }
        columns.push(Arc::new(Int8Array::from_iter_values(routes.iter().map(|route| route.kind))));
        rewriter.write(columns, Some(routes.iter().map(|route| route.to.bucket).collect()))
    }
}
