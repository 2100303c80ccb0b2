//! Describes snapshots to Iceberg's readers. Each version is complete in itself, so any commit makes up
//! for one that a crash left out.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::base::env::{Id, Published};
use crate::base::error::{Error, Result};
use crate::format::iceberg::manifests::{self, Listed};
use crate::format::iceberg::schema::{FIRST_PARTITION_ID, check_change, describe, is_wanted, partition_fields};
use crate::format::iceberg::{FOLDER, STORAGE};
use crate::format::manifest::Entry;
use crate::format::paths::file_name;
use crate::format::snapshot::Snapshot;
use crate::model::schema::{Layout, Schema};
use crate::table::{Head, Scope, Table};
use crate::write::compact::{Dropped, Policy, Urgency};

const HINT: &str = "metadata/version-hint.text";
/// By this property Java's `IcebergCommitCallback` knows a version that a rollback has outdated.
const IDENTITY: &str = "paimon-commit-identity";
/// Readers that have just opened the table still need the last few.
const VERSIONS_KEPT: usize = 10;
/// About how many files a manifest lists.
const MANIFEST_FILES: u32 = 256;
const TRIES: usize = 8;

/// The table's URL, if its commits must be described.
pub fn location(table: &Table, layout: &Layout) -> Result<Option<String>> {
    if !is_wanted(&layout.schema) || table.storage.branch().is_some() {
        return Ok(None);
    }
    let unknown = || Error::unsupported("Iceberg metadata needs the table's `location`, and the host gave none");
    table.location().map(Some).ok_or_else(|| unknown().for_option(STORAGE))
}

/// Describes the handle's new snapshots and the table's newest. Gives the version of that, if the table has such
/// metadata.
pub fn sync(table: &Table) -> Result<Option<u64>> {
    let made = table.take_new_snapshots();
    if !is_wanted(&table.schema()) {
        return Ok(None);
    }
    let layout = table.writable_layout()?;
    let Some(location) = location(table, &layout)? else { return Ok(None) };
    let mut newest = table.head()?;
    for id in made.into_iter().filter(|&id| id < newest.id()) {
        let head = Head(table.snapshots(id..=id)?.pop().flatten());
        if let Some(snapshot) = &head.0 {
            // Readers need only the newest version, so this one's failure must not hold that up.
            drop(Mirror { table, layout: &layout, location: &location, snapshot }.add_version(&head));
        }
    }
    let mut described = None;
    // A slow writer may have set the hint back, so each looks again afterwards.
    for _ in 0..TRIES {
        let Some(snapshot) = newest.0.as_ref().filter(|snapshot| Some(snapshot.id) != described) else { break };
        Mirror { table, layout: &layout, location: &location, snapshot }.describe(&newest)?;
        described = Some(snapshot.id);
        newest = table.head()?;
    }
    Ok(described)
}

/// The bounds in old versions hold values of dropped columns, so there those versions go with their snapshots.
pub fn remove_expired(table: &Table) -> Result<()> {
    let layout = table.writable_layout()?;
    let Ok(Some(location)) = location(table, &layout) else { return Ok(()) };
    let Some(snapshot) = &table.head()?.0 else { return Ok(()) };
    if !Dropped::new(table, &layout.schema).exist()? {
        return Ok(());
    }
    let mirror = Mirror { table, layout: &layout, location: &location, snapshot };
    let (versions, earliest) = (Vec::from_iter(mirror.versions()?), table.earliest_snapshot_id()?.unwrap_or(0));
    let expired = versions.partition_point(|&version| version < earliest);
    mirror.remove(versions.split_at(expired.min(versions.len().saturating_sub(1))))
}

/// Refuses a schema under which Iceberg would misread the stored files.
pub fn check_alteration(table: &Table, head: &Head, old: &Schema, new: &Schema) -> Result<()> {
    if !is_wanted(new) {
        return Ok(());
    }
    if is_wanted(old) {
        return check_change(old, new);
    }
    check_files(table, &table.live_files(&Layout::new(old.clone())?, head, &Scope::Table)?, new)
}

fn check_files(table: &Table, files: &[Entry], schema: &Schema) -> Result<()> {
    if let Some(entry) = files.iter().find(|entry| !entry.file.name.ends_with(".parquet")) {
        let message = format!("Iceberg cannot read {}; overwrite the table with its own rows", entry.file.name);
        return Err(Error::unsupported(message).for_option(STORAGE));
    }
    let written: BTreeSet<_> = files.iter().map(|entry| entry.file.schema_id).collect();
    written.into_iter().try_for_each(|id| check_change(&*table.schema_at(id)?, schema))
}

#[derive(Clone, Copy)]
struct Mirror<'a> {
    table: &'a Table,
    layout: &'a Layout,
    location: &'a str,
    snapshot: &'a Snapshot,
}

fn version_path(version: u64) -> String {
    format!("{FOLDER}/v{version}.metadata.json")
}

fn path_of(url: &str) -> String {
    format!("{FOLDER}/{}", file_name(url))
}

impl Mirror<'_> {
    fn versions(&self) -> Result<BTreeSet<u64>> {
        let version = |path: &str| file_name(path).strip_prefix('v')?.strip_suffix(".metadata.json")?.parse().ok();
        Ok(self.table.storage.list(FOLDER)?.iter().filter_map(|it| version(&it.path)).collect())
    }

    /// Gives all versions.
    fn add_version(&self, head: &Head) -> Result<BTreeSet<u64>> {
        let (storage, id, mut versions) = (&self.table.storage, self.snapshot.id, self.versions()?);
        let newest = versions.range(..=id).last().map(|&version| self.read(version)).transpose()?.unwrap_or_default();
        let is_ours = |snapshot: &Value| snapshot["summary"][IDENTITY] == self.identity();
        if !newest["snapshots"].as_array().is_some_and(|all| all.iter().any(is_ours)) {
            // Java's `RollbackHelper` frees snapshot ids. Versions past the head then describe snapshots that are gone.
            let is_head = self.table.head()?.id() == id;
            let outdated =
                versions.split_off(&id).into_iter().filter(|_| is_head).map(version_path).collect::<Vec<_>>();
            storage.delete(&outdated)?;
            self.write(head, &newest)?;
            versions.insert(id);
        }
        Ok(versions)
    }

    fn describe(&self, head: &Head) -> Result<()> {
        let (storage, id, versions) = (&self.table.storage, self.snapshot.id, self.add_version(head)?);
        if storage.read_one(HINT)?.as_deref() != Some(id.to_string().as_bytes()) {
            storage.replace(HINT, id.to_string().as_bytes())?;
        }
        self.remove_old(&versions.into_iter().collect::<Vec<_>>())
    }

    fn identity(&self) -> String {
        let Snapshot { uuid, commit_user, commit_identifier, time_millis, .. } = self.snapshot;
        uuid.clone().unwrap_or_else(|| format!("{commit_user}:{commit_identifier}:{time_millis}"))
    }

    /// Null if it is gone or damaged.
    fn read(&self, version: u64) -> Result<Value> {
        let json = self.table.storage.read_one(&version_path(version))?.unwrap_or_default();
        Ok(serde_json::from_slice(&json).unwrap_or_default())
    }

    /// Each list of a version that is still there, with its manifests.
    fn lists(&self, version: &Value) -> Result<Vec<(String, Vec<Listed>)>> {
        let snapshots = version["snapshots"].as_array().into_iter().flatten();
        let paths: Vec<_> = snapshots.filter_map(|snapshot| snapshot["manifest-list"].as_str().map(path_of)).collect();
        let found = paths.iter().zip(self.table.storage.read_optional(&paths)?);
        found
            .filter_map(|(path, bytes)| Some(manifests::decode_list(path, &bytes?).map(|list| (path.clone(), list))))
            .collect()
    }

    /// As in Java's `IcebergCommitCallback`, a key table shows only its top level, where no rows need merging.
    fn files(&self, head: &Head) -> Result<Vec<Entry>> {
        let top_level = Policy::new(self.layout, Urgency::Full, 0)?.top_level;
        let mut files = self.table.live_files(self.layout, head, &Scope::Table)?;
        let top_level = files.iter().map(|entry| entry.file.level).fold(top_level, i32::max);
        files.retain(|entry| !self.layout.has_key() || entry.file.level == top_level);
        check_files(self.table, &files, &self.layout.schema).map(|()| files)
    }

    fn write(&self, head: &Head, previous: &Value) -> Result<()> {
        let (Self { table, layout, location, snapshot }, files) = (*self, self.files(head)?);
        let (random, failed_flushes) = (|| Id::random(&**table.platform()), table.storage.failed_flushes());
        let is_alone = previous["snapshots"].as_array().is_some_and(|all| all.len() == 1);
        let known = if is_alone { self.lists(previous)?.pop().unwrap_or_default().1 } else { Vec::new() };
        let (mut listed, mut written) = (Vec::new(), Vec::new());
        // The names decide where a manifest ends, so most manifests stay as they were.
        for files in
            files.split_inclusive(|entry| crc32fast::hash(entry.file.name.as_bytes()).is_multiple_of(MANIFEST_FILES))
        {
            let names: String = files.iter().map(|entry| entry.file.name.as_str()).collect();
            let (high, low) = mur3::murmurhash3_x64_128(names.as_bytes(), 0);
            let stem = format!("{location}/{FOLDER}/{high:016x}{low:016x}");
            if let Some(manifest) = known.iter().find(|manifest| manifest.url.starts_with(&stem)) {
                listed.push((manifest.clone(), files));
                continue;
            }
            let schemas =
                files.iter().map(|entry| table.schema_at(entry.file.schema_id)).collect::<Result<Vec<_>>>()?;
            let described: Vec<_> = files.iter().zip(schemas.iter().map(AsRef::as_ref)).collect();
            let bytes = manifests::encode(layout, location, snapshot.id, &described, random())?;
            let url = format!("{stem}-{:016x}.avro", table.platform().random());
            written.push(path_of(&url));
            listed.push((Listed { url: url.clone(), size: bytes.len() as u64, snapshot: snapshot.id }, files));
            table.storage.put(&path_of(&url), bytes)?;
        }
        let list = format!("{FOLDER}/snap-{}-{}.avro", snapshot.id, random());
        table.storage.put(&list, manifests::encode_list(layout, &listed, random())?)?;
        table.storage.flush_since(failed_flushes)?;
        let (path, json) = (version_path(snapshot.id), self.metadata(&files, &list, previous)?.to_string());
        match table.storage.publish(&path, json.as_bytes(), &[]).map_err(|fault| fault.into_error("write", &path))? {
            Published::Exists if table.storage.read_one(&path)?.is_some_and(|found| found != json.as_bytes()) => {
                table.storage.discard(&[written, vec![list]].concat());
            }
            _ => {}
        }
        Ok(())
    }

    fn metadata(&self, files: &[Entry], list: &str, previous: &Value) -> Result<Value> {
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
        Ok(json!({
            "format-version": 2,
            "table-uuid": previous["table-uuid"].as_str().unwrap_or(&uuid),
            "location": location,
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
                "manifest-list": format!("{location}/{list}"),
                "schema-id": layout.schema.id,
            }],
            "current-snapshot-id": id,
            "properties": {},
            "refs": {},
        }))
    }

    /// Many at once, since it reads all that stay.
    fn remove_old(&self, versions: &[u64]) -> Result<()> {
        let asked = self.layout.schema.options.get::<u32>("metadata.iceberg.previous-versions-max")?.unwrap_or(0);
        let count = VERSIONS_KEPT.max((asked as usize).saturating_add(1));
        let removes = self.layout.schema.options.flag("metadata.iceberg.delete-after-commit.enabled", true)?;
        if !removes || versions.len() < count.saturating_add(VERSIONS_KEPT) {
            return Ok(());
        }
        self.remove(versions.split_at(versions.len() - count))
    }

    fn remove(&self, (old, kept): (&[u64], &[u64])) -> Result<()> {
        let files_of = |versions: &[u64]| {
            let mut files = BTreeSet::new();
            for &version in versions {
                for (list, manifests) in self.lists(&self.read(version)?)? {
                    files.extend(manifests.iter().map(|manifest| path_of(&manifest.url)).chain([list]));
                }
            }
            Ok::<_, Error>(files)
        };
        self.table.storage.delete(&Vec::from_iter(&files_of(old)? - &files_of(kept)?))?;
        self.table.storage.delete(&old.iter().copied().map(version_path).collect::<Vec<_>>())
    }
}
