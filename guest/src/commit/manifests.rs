//! Writes a snapshot's manifests and lists, and compacts the small manifests that it inherits.

use std::collections::{BTreeSet, HashMap};

use super::publisher::Kind;
use crate::base::env::Id;
use crate::base::error::Result;
use crate::format::index::{self, IndexFile};
use crate::format::manifest::{self, Entry, Manifest};
use crate::format::paths;
use crate::model::schema::{Layout, ManifestOptions};
use crate::table::Table;

/// Entries held before those of a compaction are written out.
const MERGE_ENTRIES: usize = 100_000;

/// A compaction also joins so many manifests below this size. Each would cost every new writer a request.
const FEWEST_TINY: usize = 4;
const TINY_BYTES: u64 = 16 << 10;

pub struct ManifestWriter<'a> {
    pub table: &'a Table,
    pub layout: &'a Layout,
    pub options: ManifestOptions,
    /// Whose files these are to `clean`.
    pub owner: Id,
    /// Every path written, in this attempt or an earlier one.
    pub written: &'a mut Vec<String>,
}

/// The manifests of a commit's own entries. An attempt writes only what the last one lacked,
/// or else small writes would starve a large overwrite, whose deletions they keep adding to.
#[derive(Default)]
pub struct Delta {
    written: Vec<(Manifest, Vec<Entry>)>,
    is_retry: bool,
}

impl Delta {
    /// The deletions must come first, and they stay so.
    pub fn update(&mut self, writer: &mut ManifestWriter, entries: &[Entry]) -> Result<Vec<Manifest>> {
        const MOST_TOGETHER: usize = 256;
        if entries.len() <= MOST_TOGETHER {
            return writer.write_entries(entries);
        }
        let key = |entry: &'_ Entry| (entry.deletes, entry.file.name.clone());
        let places: HashMap<_, _> = entries.iter().enumerate().map(|(place, entry)| (key(entry), place)).collect();
        let place_of = |entry: &Entry| places.get(&key(entry)).copied().filter(|&place| entries[place] == *entry);
        let mut is_written = vec![false; entries.len()];
        self.written.retain(|(_, held)| {
            let places: Option<Vec<_>> = held.iter().map(place_of).collect();
            places.inspect(|places| places.iter().for_each(|&place| is_written[place] = true)).is_some()
        });
        // After a loss, a change to one entry should cost one small manifest.
        let most_together = if std::mem::replace(&mut self.is_retry, true) { MOST_TOGETHER } else { usize::MAX };
        let rest: Vec<_> = entries
            .iter()
            .zip(is_written)
            .filter(|(_, is_written)| !is_written)
            .map(|(entry, _)| entry.clone())
            .collect();
        for mut group in rest.chunk_by(|a, b| a.deletes == b.deletes).flat_map(|group| group.chunks(most_together)) {
            for manifest in writer.write_entries(group)? {
                let held;
                (held, group) = group.split_at((manifest.added + manifest.deleted) as usize);
                self.written.push((manifest, held.to_vec()));
            }
        }
        self.written.sort_by_key(|(_, held)| place_of(&held[0]));
        Ok(self.written.iter().map(|(manifest, _)| manifest.clone()).collect())
    }
}

impl ManifestWriter<'_> {
    pub fn write_entries(&mut self, mut entries: &[Entry]) -> Result<Vec<Manifest>> {
        let mut manifests = Vec::new();
        while !entries.is_empty() {
            let (bytes, count) = manifest::encode_entries(entries, &self.options, self.marker())?;
            let (name, size) = self.put("manifest", bytes)?;
            let (written, rest) = entries.split_at(count);
            self.table.remember(&name, written.into());
            manifests.push(Manifest::describe(self.layout, name, size, written)?);
            entries = rest;
        }
        Ok(manifests)
    }

    /// Gives the list's name and size.
    pub fn write_list(&mut self, manifests: &[Manifest]) -> Result<(String, u64)> {
        self.put("manifest-list", manifest::encode_list(manifests, self.options.codec, self.marker())?)
    }

    /// Like `write_list`, with copies of those of the snapshot's `other_files` that are small and at hand.
    pub fn write_delta_list(&mut self, manifests: &[Manifest], other_files: &[String]) -> Result<(String, u64)> {
        let (name, mut bytes) =
            (self.name("manifest-list"), manifest::encode_list(manifests, self.options.codec, self.marker())?);
        if self.table.encloses() {
            bytes = self.table.enclose((&paths::manifest(&name), &bytes), other_files)?;
        }
        self.put_as(name, bytes)
    }

    /// The index manifest of this name with new hash index files. Gives the new one's name.
    pub fn renew_hashes(&mut self, name: Option<&str>, hashes: &[IndexFile]) -> Result<Option<String>> {
        let Some(name) = name else { return self.write_index(hashes) };
        if let Some(bytes) =
            index::with_hashes(&paths::manifest(name), &self.table.index_manifest(name)?, hashes, self.options.codec)?
        {
            return self.put_index(bytes, None);
        }
        let mut all = self.table.index_files_named(name)?;
        index::renew_hashes(&mut all, hashes);
        self.write_index(&all)
    }

    /// Gives the index manifest's name, unless there is nothing to list.
    pub fn write_index(&mut self, files: &[IndexFile]) -> Result<Option<String>> {
        if files.is_empty() {
            return Ok(None);
        }
        self.put_index(index::encode(files, self.options.codec, self.marker())?, Some(files.to_vec()))
    }

    fn put_index(&mut self, bytes: Vec<u8>, files: Option<Vec<IndexFile>>) -> Result<Option<String>> {
        let kept = bytes[..].into();
        let (name, _) = self.put("index-manifest", bytes)?;
        self.table.remember_index(&name, kept, files);
        Ok(Some(name))
    }

    fn marker(&self) -> Id {
        Id::random(&**self.table.platform())
    }

    /// Two committers may hold the same message, so the owner alone is not unique.
    fn name(&self, prefix: &str) -> String {
        format!("{prefix}-{}-{:016x}", self.owner, self.table.platform().random())
    }

    fn put(&mut self, prefix: &str, bytes: Vec<u8>) -> Result<(String, u64)> {
        let name = self.name(prefix);
        self.table.hold(&paths::manifest(&name), &bytes);
        self.put_as(name, bytes)
    }

    fn put_as(&mut self, name: String, bytes: Vec<u8>) -> Result<(String, u64)> {
        let (path, size) = (paths::manifest(&name), bytes.len() as u64);
        self.written.push(path.clone());
        self.table.storage.put(&path, bytes)?;
        Ok((name, size))
    }

    /// Manifests with the same live files, and fewer of them if that is due by the options of Java's
    /// `ManifestFileMerger`.
    pub fn compact(&mut self, manifests: &[Manifest], kind: Kind) -> Result<Vec<Manifest>> {
        let is_small = |manifest: &&Manifest| manifest.size < self.options.target_bytes;
        let untidy = manifests.iter().filter(|manifest| manifest.deleted > 0 || is_small(manifest));
        let untidy_bytes = untidy.clone().fold(0_u64, |bytes, manifest| bytes.saturating_add(manifest.size));
        let start = if untidy_bytes >= self.options.full_merge_bytes && untidy.count() > 1 {
            0
        } else {
            let tail = &manifests[manifests.len() - manifests.iter().rev().take_while(is_small).count()..];
            let tiny = tail.iter().rev().take_while(|manifest| manifest.size < TINY_BYTES).count();
            let is_unset = self.layout.schema.options.text("manifest.merge-min-count").is_none();
            if tail.len() >= self.options.merge_min_count.max(2) {
                manifests.len() - tail.len() + self.worth_keeping(tail)
            } else if matches!(kind, Kind::Compact) && is_unset && tiny >= FEWEST_TINY {
                manifests.len() - tiny
            } else {
                return Ok(manifests.to_vec());
            }
        };
        Ok([&manifests[..start], &self.rewrite(&manifests[start..], start == 0)?].concat())
    }

    /// How many at the start each outweigh all after them. Leaving those keeps a commit's cost flat as the table grows.
    fn worth_keeping(&self, small: &[Manifest]) -> usize {
        let entries = |manifest: &Manifest| manifest.added.saturating_add(manifest.deleted);
        let outweighs =
            |place: usize| entries(&small[place]) > small[place + 1..].iter().map(entries).fold(0, u64::saturating_add);
        (0..small.len() / 4).take_while(|&place| outweighs(place)).count()
    }

    /// Drops each ADD together with its DELETE. A DELETE stays if its ADD may be in an earlier manifest.
    pub fn rewrite(&mut self, manifests: &[Manifest], is_whole_table: bool) -> Result<Vec<Manifest>> {
        let table = self.table;
        let mut deleted = BTreeSet::new();
        table.visit_entries(manifests.iter().filter(|manifest| manifest.deleted > 0), |_, entries| {
            deleted.extend(entries.iter().filter(|entry| entry.deletes).map(Entry::identity));
            Ok(())
        })?;
        let (mut merged, mut kept, mut cancelled) = (Vec::new(), Vec::new(), BTreeSet::new());
        table.visit_entries(manifests, |manifest, entries| {
            let before = kept.len();
            for entry in entries {
                let identity = entry.identity();
                match entry.deletes {
                    true if is_whole_table || cancelled.contains(&identity) => {}
                    false if deleted.contains(&identity) => cancelled.extend([identity]),
                    _ => kept.push(entry.clone()),
                }
            }
            if manifest.size >= self.options.target_bytes && kept.len() - before == entries.len() {
                kept.truncate(before);
                merged.extend(self.write_entries(&std::mem::take(&mut kept))?);
                merged.push(manifest.clone());
            } else if kept.len() >= MERGE_ENTRIES {
                merged.extend(self.write_entries(&std::mem::take(&mut kept))?);
            }
            Ok(())
        })?;
        merged.extend(self.write_entries(&kept)?);
        Ok(merged)
    }
}
