//! Cross-partition upserts: replays the staged rows in order, against where their keys live in the parent snapshot.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, Int8Array, UInt32Array};
use arrow_select::take::take_arrays;
use parquet::bloom_filter::Sbbf;

use super::locations::{FullKey, KeyHash, KeyLocations, Location};
use super::spill::{Record, Spill};
use super::{Placed, Work, appended_since};
use crate::base::error::{Error, ErrorKind, Result};
use crate::commit::publisher::Attempt;
use crate::format::index::IndexFile;
use crate::format::manifest::Entry;
use crate::format::paths::{bucket_folder, partition_values};
use crate::model::datum;
use crate::model::schema::{EngineKind, EngineOptions, Growth, Layout};
use crate::rows::sort_merge::{DELETE, retracts};
use crate::table::read::visit_columns;
use crate::table::{Head, Scope};
use crate::write::assign::{BucketSizes, ByHash};
use crate::write::{Partitions, Rewriter, Rewritten, Workspace, rewrite};

const BYTES_PER_KEY: u64 = 256;
/// Bounds what a false count of rows can make us allocate.
const MOST_SLOTS: u64 = 1 << 16;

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
    let memory = work.workspace.own_memory();
    // In one phase, the files may still be on their way.
    work.table.storage.flush()?;
    let rows = staged.iter().map(|entry| entry.file.rows).fold(0, u64::saturating_add);
    let slots = rows.div_ceil(memory / BYTES_PER_KEY).clamp(1, MOST_SLOTS);
    let mut replay = Replay {
        work,
        layout: attempt.layout,
        staged,
        slots,
        rows_per_slot: rows.div_ceil(slots).max(1),
        keys: Sbbf::new_with_num_of_bytes(rows.saturating_mul(4).min(memory / 16) as usize),
        rows: Spill::new(work, slots),
        homes: Spill::new(work, slots),
        routes: Spill::new(work, slots),
    };
    let rewritten = replay.run(attempt.head);
    replay.drop_keys();
    replay.routes.discard();
    let Rewritten { entries, changelog, paths } = rewritten?;
    attempt.written.extend(paths);
    let files = Placed { entries, changelog, hashes: Vec::new() };
    Ok(Replayed { head: attempt.head.clone(), keys: replay.keys, rows, files })
}

/// A row's fate depends only on its key. So the keys are dealt into slots that each fit in memory, and every file is
/// read a fixed number of times, however many rows there are.
struct Replay<'a> {
    work: &'a Work<'a>,
    layout: &'a Layout,
    staged: &'a [Entry],
    slots: u64,
    rows_per_slot: u64,
    keys: Sbbf,
    /// By key: each staged row's key, number, partition and kind.
    rows: Spill,
    /// By key: where the table has the keys that may be ours.
    homes: Spill,
    /// By the row's number.
    routes: Spill,
}

impl Replay<'_> {
    fn run(&mut self, head: &Head) -> Result<Rewritten> {
        let (&Work { table, owner, workspace, replaced }, layout) = (self.work, self.layout);
        let (landed, index) = remaining(self.work, layout, head)?;
        let (key, mut router) = (FullKey::of(layout), Router::new(layout, replaced, &landed)?);
        let mut sought = KeyLocations::new(table, layout, &key);
        self.deal_rows(&key, &mut sought, &mut router.partitions)?;
        sought.visit(&landed, &index, &mut router.partitions, &mut |key, Location { partition, bucket, .. }| {
            if !self.keys.check(&key.0) {
                return Ok(());
            }
            self.homes.push(key.1 % self.slots, [key.0, key.1, partition.into(), bucket as u64])
        })?;
        (0..self.slots).try_for_each(|slot| self.route(slot, &mut router))?;
        self.drop_keys();
        let workspace = Workspace { memory: workspace.own_memory() / 2, ..workspace.clone() };
        rewrite(table, layout, (owner, head), &workspace, &mut |rewriter| self.write(&router, rewriter))
    }

    fn deal_rows(&mut self, key: &FullKey, sought: &mut KeyLocations, partitions: &mut Partitions) -> Result<()> {
        let (layout, mut places, mut number) = (self.layout, key.places.clone(), 0);
        places.extend(layout.partition.iter().filter(|place| !key.places.contains(place)));
        visit_columns(self.work.table, layout, (self.staged.to_vec(), Default::default()), &places, &mut |columns| {
            sought.widen(&columns)?;
            // Only the partition's columns are looked at.
            let mut whole = vec![columns[0].clone(); layout.fields().len()];
            places.iter().zip(&columns).for_each(|(&place, column)| whole[place] = column.clone());
            let kinds = columns[places.len()].as_primitive::<Int8Type>().values();
            for ((key, partition), &kind) in
                key.hashes(&columns)?.into_iter().zip(partitions.of(layout, &whole)?).zip(kinds)
            {
                self.keys.insert(&key.0);
                self.rows.push(
                    key.1 % self.slots,
                    [key.0, key.1, number, u64::from(partition) << 8 | u64::from(kind as u8)],
                )?;
                number += 1;
            }
            Ok(())
        })
    }

    fn route(&mut self, slot: u64, router: &mut Router) -> Result<()> {
        let mut locations = ByHash::<KeyHash, Option<Location>>::default();
        // Which of the table's keys are ours is known only from the rows.
        self.rows.visit(slot, &mut |[high, low, ..]| {
            locations.insert((high, low), None);
            Ok(())
        })?;
        self.homes.visit(slot, &mut |[high, low, partition, bucket]| {
            let home = Location { partition: partition as u32, bucket: bucket as i32, is_live: true };
            locations.get_mut(&(high, low)).into_iter().for_each(|known| *known = Some(home));
            Ok(())
        })?;
        self.rows.visit(slot, &mut |[high, low, row, both]| {
            let partition = (both >> 8) as u32;
            let sent = router.route(high, (both as i8, partition), locations.entry((high, low)).or_default())?;
            sent.into_iter().flatten().try_for_each(|(kind, to)| {
                let kind = u64::from(to.partition != partition) << 8 | u64::from(kind as u8);
                let slot = (row / self.rows_per_slot).min(self.slots - 1);
                self.routes.push(slot, [row, kind, to.partition.into(), to.bucket as u64])
            })
        })
    }

    fn drop_keys(&mut self) {
        for spill in [&mut self.rows, &mut self.homes] {
            std::mem::replace(spill, Spill::new(self.work, 0)).discard();
        }
    }

    fn write(&self, router: &Router, rewriter: &mut Rewriter) -> Result<()> {
        let (places, files): (Vec<_>, _) = ((0..self.layout.fields().len()).collect(), self.staged.to_vec());
        let (mut waiting, mut slots, mut first) = (VecDeque::<Record>::new(), 0..self.slots, 0);
        visit_columns(self.work.table, self.layout, (files, Default::default()), &places, &mut |columns| {
            let (end, mut routes) = (first + columns[0].len() as u64, Vec::new());
            loop {
                while let Some([row, kind, partition, bucket]) = waiting.pop_front_if(|route| route[0] < end) {
                    let to = Location { partition: partition as u32, bucket: bucket as i32, is_live: true };
                    routes.push(Route { row: (row - first) as u32, kind: kind as i8, to, is_moved: kind >> 8 == 1 });
                }
                let Some(slot) = waiting.is_empty().then(|| slots.next()).flatten() else { break };
                self.routes.visit(slot, &mut |route| {
                    waiting.push_back(route);
                    Ok(())
                })?;
                // A stable sort keeps a moved key's delete before its insert.
                waiting.make_contiguous().sort_by_key(|route| route[0]);
            }
            first = end;
            router.write(&columns, &routes, rewriter)
        })
    }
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

    /// The kinds and places in which a row is written. `location` is where its key is, before and after.
    fn route(
        &mut self,
        hash: u64,
        (kind, partition): (i8, u32),
        location: &mut Option<Location>,
    ) -> Result<[Option<(i8, Location)>; 2]> {
        let mut deletion = None;
        let to = match (*location, self.engine) {
            (None, _) if retracts(kind) => return Ok([None; 2]),
            (Some(old), _) if old.partition == partition => old,
            (Some(old), EngineKind::PartialUpdate | EngineKind::Aggregation) => self.may_keep(old)?,
            (Some(old), EngineKind::FirstRow) => return self.may_keep(old).map(|_| [None; 2]),
            (Some(old), EngineKind::Deduplicate) if retracts(kind) => old,
            (left, _) => {
                deletion = left.filter(|old| old.is_live).map(|old| (DELETE, old));
                Location { partition, bucket: self.sizes(partition).choose(hash as i32), is_live: true }
            }
        };
        *location = Some(Location { is_live: !retracts(kind), ..to });
        Ok([deletion, Some((kind, to))])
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
