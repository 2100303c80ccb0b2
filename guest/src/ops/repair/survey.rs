//! Finds the keys of a group of buckets that are there twice, or that the hash index has lost, and decides their fate.

use std::collections::{BTreeMap, BTreeSet};

use super::buckets::{Bucket, Key};
use crate::base::error::{Error, Result};
use crate::format::manifest::{Entry, SOURCE_COMPACT};
use crate::format::paths;
use crate::model::schema::{BucketMode, EngineKind, EngineOptions, Layout};
use crate::rows::sort_merge::retracts;
use crate::table::{Deletions, Table};
use crate::write::assign::Keys;
use crate::write::assign::hashes::{self, HASH_BYTES, Run};

/// Buckets are named by their places in the group.
#[derive(Default)]
pub struct Damage {
    /// How many keys of each bucket are live twice under its deletion vectors.
    pub doubled: BTreeMap<usize, u64>,
    /// How many keys of each bucket have an older row in another.
    pub split: BTreeMap<usize, u64>,
    /// Those keys, and the others that share their hashes.
    pub moves: BTreeMap<Key, Move>,
    /// The buckets whose rows must be written anew.
    pub rewritten: BTreeSet<usize>,
    /// The hashes that each bucket's index must gain and lose.
    pub missing: BTreeMap<usize, Vec<i32>>,
    pub surplus: BTreeMap<usize, BTreeSet<i32>>,
    /// The buckets whose index file is gone or cut short.
    pub unreadable: BTreeSet<usize>,
}

#[derive(Clone, Copy)]
pub struct Move {
    pub home: usize,
    /// The bucket whose row is merged last.
    pub newest: usize,
    /// Whether nothing showed which row is the newest.
    pub is_guess: bool,
}

/// A sign of a hash in a bucket.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Sighting {
    hash: i32,
    kind: Sign,
    fingerprint: u64,
    bucket: u32,
    level: i32,
    sequence: i64,
    is_live: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    InIndex,
    /// In a file with a deletion vector, and perhaps masked.
    InFile,
    Row,
}

struct Survey<'a> {
    table: &'a Table,
    layout: &'a Layout,
    rules: EngineOptions,
    group: &'a [Bucket],
    /// The hashes of the keys that are in two buckets, each with the place of a file of level 0 that has it.
    on_level_zero: BTreeSet<(i32, usize)>,
    damage: Damage,
}

/// The hashes are taken in as many slices as `memory` calls for, and each slice reads the keys again.
pub fn survey(table: &Table, layout: &Layout, group: &[Bucket], memory: u64) -> Result<Damage> {
    let mut survey = Survey {
        table,
        layout,
        rules: EngineOptions::new(&layout.schema)?,
        group,
        on_level_zero: BTreeSet::new(),
        damage: Damage::default(),
    };
    let rows = group.iter().flat_map(|bucket| &bucket.files).map(|entry| entry.file.rows);
    let listed = survey.check_index_files()?;
    let count = if survey.is_assigned() { rows.fold(listed, u64::saturating_add) } else { 0 };
    // A list that grows takes up to twice its size, and the findings get half of the memory.
    let slices = count.saturating_mul(4 * size_of::<Sighting>() as u64).div_ceil(memory).clamp(1, 1 << 16) as u32;
    for slice in 0..slices {
        let mut sightings = survey.sightings(&|hash| hash as u32 % slices == slice)?;
        sightings.sort_unstable();
        survey.locate(&sightings)?;
        sightings.chunk_by(|a, b| a.hash == b.hash).for_each(|same| survey.judge(same));
        if survey.damage.bytes() > memory / 2 {
            let folder = paths::bucket_folder(layout, &group[0].id.0, group[0].id.1)?;
            let error = Error::corrupt(&folder, "it has more misplaced keys than `repair` can hold in its `memory`");
            return Err(error.for_setting("memory"));
        }
    }
    Ok(survey.damage)
}

impl Damage {
    /// The buckets whose hash index changes.
    pub fn reindexed(&self) -> BTreeSet<usize> {
        self.missing.keys().chain(self.surplus.keys()).chain(&self.unreadable).copied().collect()
    }

    fn bytes(&self) -> u64 {
        let (missing, surplus) = (self.missing.values().map(Vec::len), self.surplus.values().map(BTreeSet::len));
        (64 * self.moves.len() + 8 * missing.chain(surplus).sum::<usize>()) as u64
    }
}

impl Survey<'_> {
    fn is_assigned(&self) -> bool {
        matches!(self.layout.mode, BucketMode::Dynamic | BucketMode::CrossPartition)
    }

    fn has_hash_index(&self) -> bool {
        self.layout.mode == BucketMode::Dynamic
    }

    /// Gives the count of hashes in those that can be read.
    fn check_index_files(&mut self) -> Result<u64> {
        let files: Vec<_> = (0..).zip(self.group).filter_map(|(place, it)| Some((place, it.hash_index()?))).collect();
        let paths = files.iter().map(|(_, file)| paths::index_file(self.layout, file)).collect::<Result<Vec<_>>>()?;
        let mut count = 0;
        for ((place, file), found) in files.into_iter().zip(self.table.storage.inspect(&paths)?) {
            if found.is_some_and(|found| found.size == file.size && file.size.is_multiple_of(HASH_BYTES)) {
                count += file.size / HASH_BYTES;
            } else {
                self.damage.unreadable.insert(place);
            }
        }
        Ok(count)
    }

    fn sightings(&mut self, is_wanted: &dyn Fn(i32) -> bool) -> Result<Vec<Sighting>> {
        let (table, layout, mut all) = (self.table, self.layout, Vec::new());
        let (is_assigned, has_hash_index) = (self.is_assigned(), self.has_hash_index());
        for (place, bucket) in self.group.iter().enumerate() {
            let sign = |kind, hash| Sighting {
                hash,
                kind,
                fingerprint: 0,
                bucket: place as u32,
                level: 0,
                sequence: 0,
                is_live: false,
            };
            let levels: BTreeSet<_> = bucket.files.iter().map(|it| it.file.level).filter(|&level| level > 0).collect();
            if !is_assigned && levels.len() < 2 {
                continue;
            }
            let mut doubled = 0;
            bucket.visit((table, layout), false, &mut |merged| {
                doubled += merged.doubled;
                let rows = merged.keys.into_iter().zip(merged.origins).zip(merged.records.kinds.values());
                for (((hash, fingerprint), (level, sequence)), &kind) in rows {
                    // A key that has moved to another partition rightly leaves a delete behind.
                    if is_assigned && is_wanted(hash) && (has_hash_index || !retracts(kind)) {
                        all.push(Sighting {
                            fingerprint,
                            level,
                            sequence,
                            is_live: !retracts(kind),
                            ..sign(Sign::Row, hash)
                        });
                    }
                }
                Ok(())
            })?;
            if doubled > 0 {
                self.damage.doubled.insert(place, doubled);
                self.damage.rewritten.insert(place);
            }
            if !has_hash_index {
                continue;
            }
            let deletions = Deletions::new(layout, &bucket.index)?;
            for entry in bucket.files.iter().filter(|entry| deletions.masks(&entry.file.name)) {
                let hashes = self.hashes_in(entry)?.into_iter();
                all.extend(hashes.filter(|&hash| is_wanted(hash)).map(|hash| sign(Sign::InFile, hash)));
            }
            if let Some(file) = bucket.hash_index().filter(|_| !self.damage.unreadable.contains(&place)) {
                let run = Run::Stored(paths::index_file(layout, file)?, 0..file.size);
                hashes::visit(&table.storage, &[run], &mut |_, bytes| {
                    all.extend(
                        hashes::decode(bytes).filter(|&hash| is_wanted(hash)).map(|hash| sign(Sign::InIndex, hash)),
                    );
                    Ok(())
                })?;
            }
        }
        Ok(all)
    }

    /// Sequence numbers alone do not tell a row's file, since a stale writer uses again those of others.
    fn locate(&mut self, sorted: &[Sighting]) -> Result<()> {
        let same_keys = sorted.chunk_by(|a, b| (a.hash, a.kind, a.fingerprint) == (b.hash, b.kind, b.fingerprint));
        let copies = same_keys.filter(|same| same.len() > 1 && same[0].kind == Sign::Row).flatten();
        let (hashes, buckets): (BTreeSet<_>, BTreeSet<_>) = copies.map(|it| (it.hash, it.bucket as usize)).unzip();
        self.on_level_zero.clear();
        for Bucket { files, places, .. } in buckets.into_iter().map(|bucket| &self.group[bucket]) {
            for (entry, &place) in files.iter().zip(places).filter(|(entry, _)| entry.file.level == 0) {
                let held = self.hashes_in(entry)?.into_iter().filter(|hash| hashes.contains(hash));
                self.on_level_zero.extend(held.map(|hash| (hash, place)));
            }
        }
        Ok(())
    }

    /// Of masked rows too.
    fn hashes_in(&self, entry: &Entry) -> Result<Vec<i32>> {
        let keys = Keys::of_files(self.table, self.layout, std::slice::from_ref(entry))?;
        Ok(keys.into_iter().flat_map(|keys| keys.hashes).collect())
    }

    /// Takes all sightings of one hash, in their order.
    fn judge(&mut self, same: &[Sighting]) {
        let (hash, first) = (same[0].hash, same[0].bucket);
        let (listed, stored) = same.split_at(same.partition_point(|it| it.kind == Sign::InIndex));
        if same.iter().all(|it| it.bucket == first) && !(self.has_hash_index() && listed.is_empty()) {
            return;
        }
        let buckets = |all: &[Sighting]| all.iter().map(|it| it.bucket as usize).collect::<BTreeSet<_>>();
        let (listing, holding) = (buckets(listed), buckets(stored));
        let rows = &stored[stored.partition_point(|it| it.kind == Sign::InFile)..];
        // All keys of one hash share a bucket, where there is a hash index.
        let mut shared_home = listing.intersection(&holding).chain(&holding).next().copied().unwrap_or(first as usize);
        let keys = rows.chunk_by(|a, b| a.fingerprint == b.fingerprint).filter(|_| holding.len() > 1);
        for (place, copies) in keys.enumerate() {
            let (newest, is_guess) = self.newest(copies, &listing);
            shared_home = if place == 0 { newest } else { shared_home };
            let home = match self.layout.mode {
                BucketMode::Dynamic => shared_home,
                _ if copies.len() == 1 => continue,
                _ if self.rules.engine == EngineKind::Deduplicate => newest,
                // As in Java's `ExistingProcessor`, the other engines keep a key in its first partition.
                _ => buckets(copies).into_iter().find(|&bucket| bucket != newest).unwrap_or(newest),
            };
            let is_split = copies.len() > 1 && copies.iter().any(|it| it.is_live);
            if is_split {
                *self.damage.split.entry(newest).or_default() += 1;
            }
            self.damage
                .moves
                .insert((hash, copies[0].fingerprint), Move { home, newest, is_guess: is_guess && is_split });
            self.damage.rewritten.extend(buckets(copies));
        }
        if !self.has_hash_index() {
            return;
        }
        if holding.len() > 1 {
            self.damage.rewritten.extend(holding);
        }
        if !listing.contains(&shared_home) {
            self.damage.missing.entry(shared_home).or_default().push(hash);
        }
        for bucket in listing.into_iter().filter(|&bucket| bucket != shared_home) {
            self.damage.surplus.entry(bucket).or_default().insert(hash);
        }
    }

    /// The bucket with a key's newest row, and whether that is a guess. Each bucket counts its own sequence numbers,
    /// so those are the last resort.
    fn newest(&self, copies: &[Sighting], listing: &BTreeSet<usize>) -> (usize, bool) {
        let by_sequence = copies.iter().max_by_key(|it| it.sequence).map_or(0, |it| it.bucket as usize);
        if self.rules.snapshot_ordering {
            return (by_sequence, false);
        }
        let is_last = |copy: &&Sighting| {
            let mut others = copies.iter().filter(|other| other.bucket != copy.bucket);
            self.written_at(copy).0.is_some_and(|place| others.all(|other| self.written_at(other).1 < place))
        };
        // Writes go where the index says, so a bucket that it has forgotten has got none since.
        let listed: Vec<_> = copies.iter().filter(|it| listing.contains(&(it.bucket as usize))).collect();
        match (copies.iter().find(is_last), &listed[..]) {
            (Some(known), _) | (None, &[known]) => (known.bucket as usize, false),
            // The merge goes by `sequence.field` before it goes by this order.
            _ => (by_sequence, self.rules.sequence_fields.is_empty()),
        }
    }

    /// The earliest and the latest place in the manifests at which a row can have been committed. The first is known
    /// only until a compaction touches its file.
    fn written_at(&self, copy: &Sighting) -> (Option<usize>, usize) {
        let Bucket { files, places, .. } = &self.group[copy.bucket as usize];
        let candidates = files.iter().map(|entry| &entry.file).zip(places.iter().copied()).filter(|(file, place)| {
            file.level == copy.level
                && (file.level > 0 || self.on_level_zero.contains(&(copy.hash, *place)))
                && (file.min_sequence..=file.max_sequence).contains(&copy.sequence)
        });
        let is_in_order = !self.layout.schema.options.flag("manifest-sort.enabled", false).unwrap_or(true);
        let earliest = candidates.clone().map(|(file, place)| {
            (is_in_order && file.level == 0 && file.source != Some(SOURCE_COMPACT)).then_some(place)
        });
        (earliest.min().flatten(), candidates.map(|(_, place)| place).max().unwrap_or(usize::MAX))
    }
}
