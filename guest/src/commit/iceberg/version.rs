//! Writes one version of a table's Iceberg metadata, with the manifests that the version before it lacks.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::{Value, json};

use super::{IDENTITY, Mirror, check_files, puffin_of};
use crate::base::env::{Id, Published};
use crate::base::error::Result;
use crate::format::iceberg::manifests::{self, Content, Listed};
use crate::format::iceberg::puffin;
use crate::format::iceberg::schema::{FIRST_PARTITION_ID, describe, needs_full_compaction, partition_fields, version};
use crate::format::manifest::Entry;
use crate::model::schema::EngineOptions;
use crate::table::{Deletions, Head, Scope};
use crate::write::compact::{Policy, Urgency};

/// About how many files a manifest lists.
const MANIFEST_FILES: u32 = 256;

/// The names decide where a manifest ends, so most manifests stay as they were.
fn by_manifest(files: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    files.split_inclusive(|entry| crc32fast::hash(entry.file.name.as_bytes()).is_multiple_of(MANIFEST_FILES))
}

/// A version's manifests, as they are gathered.
struct Manifests<'a> {
    mirror: Mirror<'a>,
    /// Those of the version before.
    known: Vec<Listed>,
    written: Vec<String>,
}

impl Mirror<'_> {
    /// The files that Iceberg's readers are shown, and the others that Paimon's batch readers see.
    fn files(&self, head: &Head) -> Result<(Vec<Entry>, Vec<Entry>)> {
        let (mut files, rules) =
            (self.table.live_files(self.layout, head, &Scope::Table)?, EngineOptions::new(&self.layout.schema)?);
        files.retain(|entry| !entry.is_hidden(&rules));
        let top_level = Policy::new(self.layout, Urgency::Full, 0)?.top_level;
        let top_level = files.iter().map(|entry| entry.file.level).fold(top_level, i32::max);
        let shows_all = !needs_full_compaction(&self.layout.schema);
        Ok(files.into_iter().partition(|entry| shows_all || entry.file.level == top_level))
    }

    pub(super) fn lacks_rows(&self, head: &Head) -> Result<bool> {
        Ok(needs_full_compaction(&self.layout.schema) && !self.files(head)?.1.is_empty())
    }

    pub(super) fn write(&self, head: &Head, previous: &Value) -> Result<()> {
        let (Self { table, layout, snapshot, .. }, (files, _)) = (*self, self.files(head)?);
        check_files(table, &files, &layout.schema)?;
        let (failed_flushes, deletions) =
            (table.storage.failed_flushes(), Deletions::new(layout, &table.index_files(head)?)?);
        let is_alone = previous["snapshots"].as_array().is_some_and(|all| all.len() == 1);
        let known = if is_alone { self.lists(previous)?.pop().unwrap_or_default().1 } else { Vec::new() };
        let (mut manifests, mut listed) = (Manifests { mirror: *self, known, written: Vec::new() }, Vec::new());
        let first_row_id = previous["next-row-id"].as_u64().unwrap_or(0);
        let mut row_ids = first_row_id..first_row_id;
        for files in by_manifest(&files) {
            let (mut manifest, rows) = (manifests.of_data(files)?, files.iter().map(|entry| entry.file.rows).sum());
            if version(&layout.schema) == 3 && manifest.first_row_id.is_none() {
                (manifest.first_row_id, row_ids.end) = (Some(row_ids.end), row_ids.end.saturating_add(rows));
            }
            listed.push((manifest, files, rows));
        }
        let masked = Vec::from_iter(files.iter().filter(|entry| deletions.masks(&entry.file.name)).cloned());
        let numbered =
            listed.iter().flat_map(|(it, files, _)| files.iter().map(|entry| (&entry.file.name, it.snapshot)));
        let numbers = BTreeMap::from_iter(numbered.filter(|(name, _)| deletions.masks(name)));
        for files in by_manifest(&masked) {
            let newest = files.iter().map(|entry| numbers[&entry.file.name]).fold(0, u64::max);
            let (manifest, rows) = manifests.of_vectors(files, &deletions, newest)?;
            listed.push((manifest, files, rows));
        }
        let list = self.url_of(&format!("snap-{}-{}.avro", snapshot.id, Id::random(&**table.platform())));
        manifests.put(&list, manifests::encode_list(layout, &listed, Id::random(&**table.platform()))?)?;
        table.storage.flush_since(failed_flushes)?;
        let (path, json) =
            (self.version_path(snapshot.id), self.metadata(&files, &list, previous, row_ids)?.to_string());
        match table.storage.publish(&path, json.as_bytes(), &[]).map_err(|fault| fault.into_error("write", &path))? {
            Published::Exists if table.storage.read_one(&path)?.is_some_and(|found| found != json.as_bytes()) => {
                table.storage.discard(&manifests.written);
            }
            _ => {}
        }
        Ok(())
    }

    fn metadata(&self, files: &[Entry], list: &str, previous: &Value, row_ids: Range<u64>) -> Result<Value> {
        let (Self { table, layout, location, snapshot }, id) = (*self, self.snapshot.id);
        let (schema, ids) = describe(&layout.schema)?;
        let total = |of: fn(&Entry) -> u64| files.iter().map(of).sum::<u64>().to_string();
        let last_column = ids.keys().copied().fold(layout.schema.highest_field_id, i32::max);
        // Java's `IcebergCommitCallback` expects the list to have every schema up to the current one, in order.
        let older = (0..layout.schema.id).map(|id| {
            let described = describe(&*table.schema_at(id)?).map(|(schema, _)| schema);
            Ok(described.unwrap_or_else(|_| json!({"type": "struct", "schema-id": id, "fields": []})))
        });
        let (high, low) = table.fingerprint();
        let uuid = format!(
            "{:08x}-{:04x}-{:04x}-{:04x}-{:012x}",
            high >> 32,
            (high >> 16) as u16,
            high as u16,
            low >> 48,
            low << 16 >> 16
        );
        let mut metadata = json!({
            "format-version": version(&layout.schema),
            "table-uuid": previous["table-uuid"].as_str().unwrap_or(&uuid),
            "location": location.table,
            "last-sequence-number": id,
            "last-updated-ms": snapshot.time_millis,
            "last-column-id": last_column,
            "schemas": older.chain([Ok(schema)]).collect::<Result<Vec<_>>>()?,
            "current-schema-id": layout.schema.id,
            "partition-specs": [{"spec-id": 0, "fields": partition_fields(layout)}],
            "default-spec-id": 0,
            "last-partition-id": FIRST_PARTITION_ID + layout.partition.len() as i32 - 1,
            "sort-orders": [{"order-id": 0, "fields": []}],
            "default-sort-order-id": 0,
            "snapshots": [{
                "sequence-number": id,
                "snapshot-id": id,
                "timestamp-ms": snapshot.time_millis,
                "summary": {
                    "operation": "overwrite",
                    "total-records": total(|entry| entry.file.rows),
                    "total-data-files": total(|_| 1),
                    "total-files-size": total(|entry| entry.file.size),
                    IDENTITY: self.identity(),
                },
                "manifest-list": list,
                "schema-id": layout.schema.id,
            }],
            "current-snapshot-id": id,
            "properties": {},
            "refs": {},
        });
        if version(&layout.schema) == 3 {
            metadata["next-row-id"] = row_ids.end.into();
            metadata["snapshots"][0]["first-row-id"] = row_ids.start.into();
            metadata["snapshots"][0]["added-rows"] = (row_ids.end - row_ids.start).into();
        }
        Ok(metadata)
    }
}

impl Manifests<'_> {
    fn put(&mut self, url: &str, bytes: Vec<u8>) -> Result<()> {
        self.written.push(self.mirror.path_of(url));
        self.mirror.table.storage.put(&self.mirror.path_of(url), bytes)
    }

    /// Gives the known manifest of these contents, from this snapshot on, or else the URL for a new one.
    fn find(&self, contents: &[u8], oldest: u64) -> std::result::Result<Listed, String> {
        let (high, low) = mur3::murmurhash3_x64_128(contents, 0);
        let stem = self.mirror.url_of(&format!("{high:016x}{low:016x}"));
        let known = self.known.iter().find(|manifest| manifest.url.starts_with(&stem) && manifest.snapshot >= oldest);
        known.cloned().ok_or_else(|| format!("{stem}-{:016x}.avro", self.mirror.table.platform().random()))
    }

    fn add(&mut self, url: String, contents: &[(&Entry, Content)], masks: bool) -> Result<Listed> {
        let Mirror { table, layout, location, snapshot } = self.mirror;
        let bytes = manifests::encode(layout, &location.table, snapshot.id, contents, Id::random(&**table.platform()))?;
        let manifest = Listed { size: bytes.len() as u64, url, snapshot: snapshot.id, masks, first_row_id: None };
        self.put(&manifest.url, bytes).map(|()| manifest)
    }

    fn of_data(&mut self, files: &[Entry]) -> Result<Listed> {
        let names: String = files.iter().map(|entry| entry.file.name.as_str()).collect();
        self.find(names.as_bytes(), 0).or_else(|url| {
            let schemas = files.iter().map(|entry| self.mirror.table.schema_at(entry.file.schema_id));
            let schemas = schemas.collect::<Result<Vec<_>>>()?;
            self.add(url, &Vec::from_iter(files.iter().zip(schemas.iter().map(|it| Content::Data(it)))), false)
        })
    }

    /// Also counts the masked rows. A vector masks nothing if it is older than `newest`, its file's manifest.
    fn of_vectors(&mut self, files: &[Entry], deletions: &Deletions, newest: u64) -> Result<(Listed, u64)> {
        let Mirror { table, layout, location, .. } = self.mirror;
        let urls = files
            .iter()
            .map(|entry| manifests::data_url(layout, &location.table, entry))
            .collect::<Result<Vec<_>>>()?;
        let vectors = deletions.read(&table.storage, &Vec::from_iter(files.iter().map(|it| it.file.name.as_str())))?;
        let (bytes, blobs) = puffin::encode(&BTreeMap::from_iter(urls.iter().cloned().zip(vectors)))?;
        let manifest = self.find(&bytes, newest).or_else(|url| {
            let (puffin, size) = (puffin_of(&url), bytes.len() as u64);
            self.put(&puffin, bytes)?;
            let contents = urls.iter().map(|url| Content::Vector(&blobs[url], &puffin, size));
            self.add(url, &Vec::from_iter(files.iter().zip(contents)), true)
        })?;
        Ok((manifest, blobs.values().map(|blob| blob.rows).sum()))
    }
}
