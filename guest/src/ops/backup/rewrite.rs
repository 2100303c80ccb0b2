//! Stores a snapshot's live rows alone. Each bucket is merged in scratch space, so no other value reaches the target.

use std::collections::BTreeMap;

use lakelet_contract::Settings;

use super::Image;
use super::records::FileChecksum;
use super::target::{RequiredFile, Target};
use crate::base::env::{Id, Storage};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_INSTANCE_BUDGET;
use crate::format::index::{self, DELETION_VECTORS, IndexFile};
use crate::format::manifest::{BucketId, Entry};
use crate::format::paths;
use crate::model::schema::{BucketMode, Layout};
use crate::table::read::View;
use crate::table::{Scope, Table};
use crate::write::assign::Keys;
use crate::write::compact::{self, Pick, Policy, Task, Urgency};

pub fn rewrite(source: &Table, view: &View, target: &mut Target, scratch: &Storage, memory: u64) -> Result<Image> {
    let View { head, layout } = view;
    if layout.evolves() {
        let message =
            "a table with data evolution cannot be rewritten for a backup; compact it, and back it up as it is";
        return Err(Error::unsupported(message).for_option(crate::model::schema::DATA_EVOLUTION));
    }
    let live = placed_files(source, view)?;
    let (mut vectors, mut hashes) = (source.index_files(head)?, Vec::new());
    vectors.retain(|file| file.kind == DELETION_VECTORS);
    let overlaid = Table::open(source.storage.under(scratch, target.owner), Settings::default())?;
    let top_level = Policy::new(layout, Urgency::Full, 0)?.top_level;
    let (total, mut done) = (live.iter().map(|entry| entry.file.size).sum(), 0);
    let mut image = Image::default();
    for (number, files) in (0..).zip(batches(view, live)?) {
        source.platform().progress("rewrite", done, total);
        done += files.iter().map(|entry| entry.file.size).sum::<u64>();
        let bucket = files[0].bucket_id();
        let task = Task {
            branch: overlaid.branch().to_owned(),
            sort_by: None,
            owner: target.owner,
            number,
            schema_id: layout.schema.id,
            memory: (memory / 2).min(MAX_INSTANCE_BUDGET),
            index: vectors.iter().filter(|file| file.bucket == bucket).cloned().collect(),
            bucket,
            pick: Pick::to_copy(files, top_level),
        };
        let merged = compact::run(&overlaid, &task, None)?;
        let mut wanted = Vec::new();
        for entry in &merged.added {
            for path in paths::entry_files(layout, entry)? {
                let size = (paths::file_name(&path) == entry.file.name).then_some(entry.file.size);
                wanted.push(RequiredFile { path, size, crc32: None });
            }
        }
        let copied = target.fill(scratch, &wanted).and_then(|mut copied| {
            if layout.mode == BucketMode::Dynamic && !merged.added.is_empty() {
                let (file, checksum) = store_hashes((&overlaid, layout), &merged.added, target)?;
                hashes.push(file);
                copied.push(checksum);
            }
            Ok(copied)
        });
        scratch.discard(&merged.paths);
        image.files.extend(copied?);
        image.entries.extend(merged.added);
    }
    if !hashes.is_empty() {
        let (name, marker) = (format!("index-manifest-{}-0", target.owner), Id::random(&**source.platform()));
        let bytes = index::encode(&hashes, layout.schema.options.for_manifests()?.codec, marker)?;
        image.files.push(FileChecksum::of(&paths::manifest(&name), &bytes));
        target.storage.put(&paths::manifest(&name), bytes)?;
        image.index_manifest = Some(name);
    }
    Ok(image)
}

/// Makes the index of a dynamic bucket from its files. The source's also has the hashes of deleted keys.
fn store_hashes(
    (table, layout): (&Table, &Layout),
    files: &[Entry],
    target: &Target,
) -> Result<(IndexFile, FileChecksum)> {
    let mut hashes: Vec<_> = Keys::of_files(table, layout, files)?.into_iter().flat_map(|keys| keys.hashes).collect();
    hashes.sort_unstable();
    hashes.dedup();
    let bytes: Vec<_> = hashes.iter().flat_map(|hash| hash.to_be_bytes()).collect();
    let empty = IndexFile::of_hashes(files[0].bucket_id(), target.owner, table.platform().random());
    let file = IndexFile { size: bytes.len() as u64, rows: hashes.len() as u64, ..empty };
    let path = paths::index_file(layout, &file)?;
    let checksum = FileChecksum::of(&path, &bytes);
    target.storage.put(&path, bytes).map(|()| (file, checksum))
}

/// The live files, of which none may hold postponed rows.
pub fn placed_files(source: &Table, View { head, layout }: &View) -> Result<Vec<Entry>> {
    let live = source.live_files(layout, head, &Scope::Table)?;
    if live.iter().any(|entry| entry.bucket < 0) {
        let message = "some rows are postponed and have no bucket yet; compact the table first, or do not rewrite";
        return Err(Error::invalid(message).for_option("bucket"));
    }
    Ok(live)
}

/// The files that are merged together: a key table's by bucket, and an append table's a few targets' worth at a time.
fn batches(View { layout, .. }: &View, live: Vec<Entry>) -> Result<Vec<Vec<Entry>>> {
    let most_bytes = if layout.has_key() { u64::MAX } else { layout.file_options(0)?.target_bytes.saturating_mul(4) };
    let mut buckets = BTreeMap::<BucketId, Vec<Entry>>::new();
    live.into_iter().for_each(|entry| buckets.entry(entry.bucket_id()).or_default().push(entry));
    let mut batches = Vec::<Vec<Entry>>::new();
    for mut files in buckets.into_values() {
        if layout.buckets.is_some() {
            files.sort_by_key(|entry| entry.file.min_sequence);
        }
        let mut bytes = u64::MAX;
        for entry in files {
            let size = entry.file.size;
            match batches.last_mut().filter(|_| bytes < most_bytes) {
                Some(batch) => batch.push(entry),
                None => {
                    batches.push(vec![entry]);
                    bytes = 0;
                }
            }
            bytes = bytes.saturating_add(size);
        }
    }
    Ok(batches)
}
