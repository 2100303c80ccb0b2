//! The place where a backup or a restore builds a table: files first, then the snapshot, and the first schema last.

use std::collections::{BTreeMap, BTreeSet};

use lakelet_contract::Millis;

use super::points::check_size;
use super::records::FileChecksum;
use crate::base::env::{Id, Retry, Storage, Transfer, transfer};
use crate::base::error::{Error, Result};
use crate::format::manifest::{self, Entry, Manifest};
use crate::format::snapshot::{BATCH_IDENTIFIER, EARLIEST_HINT, LATEST_HINT, Snapshot};
use crate::format::{names, paths};
use crate::model::schema::{Layout, Schema};
use crate::table::{Winner, publish_settled};

pub struct Target {
    pub storage: Storage,
    /// The size of each object that was there at the start.
    pub found: BTreeMap<String, u64>,
    /// Temporary files of a process that died.
    litter: Vec<String>,
    /// It names our own files.
    pub owner: Id,
    window: u64,
    pub files_copied: usize,
    pub bytes_copied: u64,
}

/// A file that the target needs, with as much as is known of it.
pub struct RequiredFile {
    pub path: String,
    pub size: Option<u64>,
    pub crc32: Option<u32>,
}

impl Target {
    pub fn open(storage: Storage, memory: u64) -> Result<Self> {
        let (mut found, mut litter) = (BTreeMap::new(), Vec::new());
        for object in storage.list("")? {
            if paths::file_name(&object.path).starts_with('.') && names::is_temporary(&object.path) {
                litter.push(object.path);
            } else {
                found.insert(object.path, object.size);
            }
        }
        let (owner, window) = (Id::random(&**storage.platform()), (memory / 8).min(64 << 20));
        Ok(Self { storage, found, litter, owner, window, files_copied: 0, bytes_copied: 0 })
    }

    pub fn has(&self, path: &str) -> bool {
        self.found.contains_key(path)
    }

    pub fn has_any(&self, prefix: &str) -> bool {
        self.found.keys().any(|path| path.starts_with(prefix))
    }

    /// Creates an object. If a different one is there already, gives that one's bytes.
    pub fn publish(&self, path: &str, bytes: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut retry = Retry::new(self.storage.platform().clone(), Millis::MINUTE);
        Ok(match publish_settled(&self.storage, path, bytes, &[], &mut retry)? {
            Winner::We => None,
            Winner::Rival(theirs) => Some(theirs),
        })
    }

    /// Copies the files that are missing or wrong here. Those that are here are read, since damage need not change a size.
    pub fn fill(&mut self, source: &Storage, wanted: &[RequiredFile]) -> Result<Vec<FileChecksum>> {
        let (present, mut lacking): (Vec<_>, Vec<_>) = wanted.iter().partition(|file| self.has(&file.path));
        let read = |file: &&RequiredFile| {
            let size = self.found.get(&file.path).copied().unwrap_or(0);
            Transfer { from: file.path.clone(), to: None, size, expected: None }
        };
        let found = self.run(&self.storage, &present.iter().map(read).collect::<Vec<_>>(), "checksum")?;
        let is_as_recorded = |(file, found): &(&RequiredFile, FileChecksum)| {
            (file.size, file.crc32) == (Some(found.size), Some(found.crc32))
        };
        let (sound, doubtful): (Vec<_>, Vec<_>) = present.into_iter().zip(found).partition(is_as_recorded);
        let mut summed: Vec<_> = sound.into_iter().map(|(_, found)| found).collect();

        // An interrupted run recorded no checksums, so they come from the source. That also proves an original sound
        // before its damaged copy is deleted.
        let files: Vec<_> = doubtful.iter().map(|(file, _)| *file).collect();
        let originals = self.run(source, &transfers(source, &files, false)?, "checksum")?;
        let mut damaged = Vec::new();
        for ((file, found), original) in doubtful.into_iter().zip(originals) {
            if found == original {
                summed.push(found);
            } else {
                damaged.push(found.path);
                lacking.push(file);
            }
        }
        let copies = transfers(source, &lacking, true)?;
        self.storage.delete(&damaged)?;
        summed.extend(self.run(source, &copies, "copy")?);
        self.files_copied += copies.len();
        self.bytes_copied += copies.iter().map(|copy| copy.size).sum::<u64>();
        Ok(summed)
    }

    fn run(&self, source: &Storage, files: &[Transfer], stage: &str) -> Result<Vec<FileChecksum>> {
        let total = files.iter().map(|file| file.size).sum();
        let progress = |done| source.platform().progress(stage, done, total);
        let sums = transfer(source, &self.storage, files, self.window, &progress)?;
        Ok(files
            .iter()
            .zip(sums)
            .map(|(file, crc32)| FileChecksum { path: file.from.clone(), size: file.size, crc32 })
            .collect())
    }

    /// Writes the manifests of a snapshot that changes the live files from `before` to `after`, and makes `like` that
    /// snapshot. It shares none with another, so damage to one point's manifests spares the rest.
    pub fn write_manifests(
        &self,
        layout: &Layout,
        (before, after): (&[Entry], &[Entry]),
        like: &Snapshot,
    ) -> Result<(Snapshot, Vec<FileChecksum>)> {
        let [were, are] = [before, after].map(|entries| entries.iter().map(Entry::identity).collect::<BTreeSet<_>>());
        let (mut base, added): (Vec<_>, Vec<_>) =
            after.iter().cloned().partition(|entry| were.contains(&entry.identity()));
        let removed = before.iter().filter(|entry| !are.contains(&entry.identity()));
        base.extend(removed.clone().cloned());
        let delta: Vec<_> = removed.map(|entry| Entry { deletes: true, ..entry.clone() }).chain(added).collect();

        let (options, platform) = (layout.schema.options.for_manifests()?, &**self.storage.platform());
        let mut written = Vec::new();
        let mut put = |prefix: &str, bytes: Vec<u8>| {
            let (name, size) = (format!("{prefix}-{}-{}", self.owner, written.len()), bytes.len() as u64);
            written.push(FileChecksum::of(&paths::manifest(&name), &bytes));
            self.storage.put(&paths::manifest(&name), bytes).map(|()| (name, size))
        };
        let mut write_list = |mut entries: &[Entry]| {
            let mut manifests = Vec::new();
            while !entries.is_empty() {
                let (bytes, count) = manifest::encode_entries(entries, &options, Id::random(platform))?;
                let (name, size) = put("manifest", bytes)?;
                manifests.push(Manifest::describe(layout, name, size, &entries[..count])?);
                entries = &entries[count..];
            }
            put("manifest-list", manifest::encode_list(&manifests, options.codec, Id::random(platform))?)
        };
        let (base_list, delta_list) = (write_list(&base)?, write_list(&delta)?);
        let rows = |entries: &[Entry]| Some(entries.iter().map(Entry::row_change).fold(0, i64::saturating_add));
        let snapshot = Snapshot {
            version: Snapshot::VERSION,
            uuid: Some(Id::random(platform).to_string()),
            id: like.id,
            schema_id: layout.schema.id,
            base_manifest_list: base_list.0,
            base_manifest_list_size: Some(base_list.1),
            delta_manifest_list: delta_list.0,
            delta_manifest_list_size: Some(delta_list.1),
            index_manifest: like.index_manifest.clone(),
            commit_user: self.owner.to_string(),
            commit_identifier: BATCH_IDENTIFIER,
            writer_version: Some(concat!("lakelet-", env!("CARGO_PKG_VERSION")).to_owned()),
            commit_kind: "OVERWRITE".to_owned(),
            time_millis: like.time_millis,
            total_record_count: rows(after),
            delta_record_count: rows(&delta),
            watermark: like.watermark,
            next_row_id: like.next_row_id,
            ..Snapshot::default()
        };
        Ok((snapshot, written))
    }

    /// Readers find a table by its schemas, so the first of them makes it visible. Takes all, oldest first.
    pub fn publish_schemas(&self, schemas: &[Vec<u8>]) -> Result<()> {
        let mut ids: Vec<_> = (0..schemas.len()).filter(|&id| !self.has(&Schema::path(id as u64))).collect();
        if ids.first() == Some(&0) {
            ids.reverse();
        }
        for id in ids {
            let path = Schema::path(id as u64);
            if self.publish(&path, &schemas[id])?.is_some() {
                return Err(
                    Error::conflict(format!("another process has made {path} in the destination")).at_path(path)
                );
            }
        }
        Ok(())
    }

    pub fn write_hints(&self, newest: u64, is_first: bool) {
        // A reader that finds no hint, or an old one, only takes longer.
        for hint in [LATEST_HINT].into_iter().chain(is_first.then_some(EARLIEST_HINT)) {
            let _ = self.storage.replace(hint, newest.to_string().as_bytes());
        }
    }

    pub fn remove_litter(&self) -> Result<()> {
        self.storage.delete(&self.litter)
    }
}

/// For files that the source must have as they are recorded.
fn transfers(source: &Storage, files: &[&RequiredFile], copies: bool) -> Result<Vec<Transfer>> {
    let found = source.inspect(&files.iter().map(|file| file.path.clone()).collect::<Vec<_>>())?;
    let transfers = files.iter().zip(found).map(|(file, object)| {
        let size = check_size(&file.path, file.size, object.map(|object| object.size))?;
        Ok(Transfer { from: file.path.clone(), to: copies.then(|| file.path.clone()), size, expected: file.crc32 })
    });
    transfers.collect()
}
