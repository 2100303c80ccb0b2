//! Describes snapshots to Iceberg's readers. Each version is complete in itself, so any commit makes up
//! for one that a crash left out.

mod version;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::base::env::ObjectInfo;
use crate::base::error::{Error, Result};
use crate::format::foreign::ADOPTED;
use crate::format::iceberg::STORAGE;
use crate::format::iceberg::manifests::{self, Listed};
use crate::format::iceberg::place::{Place, REGISTRATION};
use crate::format::iceberg::schema::{check_change, is_wanted};
use crate::format::manifest::Entry;
use crate::format::paths::file_name;
use crate::format::snapshot::Snapshot;
use crate::model::schema::{Layout, Schema};
use crate::table::{Head, Scope, Table};
use crate::write::compact::Dropped;

/// By this property Java's `IcebergCommitCallback` knows a version that a rollback has outdated.
const IDENTITY: &str = "paimon-commit-identity";
/// Readers that have just opened the table still need the last few.
const VERSIONS_KEPT: usize = 10;
const TRIES: usize = 8;

/// Where a table and its Iceberg metadata are.
pub struct Location {
    table: String,
    place: Place,
    metadata: String,
}

/// Gives nothing unless the table's commits must be described.
pub fn location(table: &Table, layout: &Layout) -> Result<Option<Location>> {
    if !is_wanted(&layout.schema) || table.storage.branch().is_some() {
        return Ok(None);
    }
    let refusal = |message| Error::unsupported(message).for_option(STORAGE);
    let place = Place::of(&layout.schema)?;
    if (place.is_outside() || place.catalog.is_some()) && !table.reaches_iceberg_catalogs {
        return Err(refusal(
            "this host reaches no Iceberg catalog; write the table with the command or a native library",
        ));
    }
    let url = table
        .location()
        .ok_or_else(|| refusal("Iceberg metadata needs the table's `location`, and the host gave none"))?;
    Ok(Some(Location { metadata: place.url(&url)?, table: url, place }))
}

/// The table's metadata files in the folder of Iceberg's catalogs, which no listing of the table shows.
pub fn files_outside(table: &Table, layout: &Layout) -> Result<Vec<ObjectInfo>> {
    match location(table, layout) {
        Ok(Some(Location { place, .. })) if place.is_outside() => table.storage.list(place.folder),
        _ => Ok(Vec::new()),
    }
}

/// The version that describes the newest snapshot.
#[derive(Clone, Copy)]
pub struct Synced {
    pub version: u64,
    /// Whether batch readers of Paimon see rows that Iceberg's do not.
    pub lacks_rows: bool,
}

/// Describes the handle's new snapshots and the table's newest. Gives nothing if the table has no such metadata.
pub fn sync(table: &Table) -> Result<Option<Synced>> {
    let made = table.take_new_snapshots();
    if !is_wanted(&table.schema()) {
        return Ok(None);
    }
    let layout = table.writable_layout()?;
    let Some(location) = location(table, &layout)? else { return Ok(None) };
    let mut newest = table.head()?;
    let last_made = made.last().copied();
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
    // Another writer's later rows are for that writer to compact.
    let own = newest.0.as_ref().filter(|snapshot| Some(snapshot.id) == last_made);
    let lacks_rows = own.map_or(Ok(false), |snapshot| {
        Mirror { table, layout: &layout, location: &location, snapshot }.lacks_rows(&newest)
    })?;
    Ok(described.map(|version| Synced { version, lacks_rows }))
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
    let is_readable = |entry: &Entry| entry.file.name.strip_suffix(".parquet").is_some_and(|it| !it.ends_with(ADOPTED));
    if let Some(entry) = files.iter().find(|entry| !is_readable(entry)) {
        let message = format!("Iceberg cannot read {}; first write it again with `compact --rewrite`", entry.file.name);
        return Err(Error::unsupported(message).for_option(STORAGE));
    }
    let written: BTreeSet<_> = files.iter().map(|entry| entry.file.schema_id).collect();
    written.into_iter().try_for_each(|id| check_change(&*table.schema_at(id)?, schema))
}

#[derive(Clone, Copy)]
struct Mirror<'a> {
    table: &'a Table,
    layout: &'a Layout,
    location: &'a Location,
    snapshot: &'a Snapshot,
}

/// A manifest of vectors has them in a file of its own name.
pub fn puffin_of(manifest: &str) -> String {
    format!("{}.puffin", manifest.trim_end_matches(".avro"))
}

impl Mirror<'_> {
    fn version_path(&self, version: u64) -> String {
        self.path_of(&format!("v{version}.metadata.json"))
    }

    /// Takes a file's URL, path or name.
    fn path_of(&self, file: &str) -> String {
        format!("{}/{}", self.location.place.folder, file_name(file))
    }

    fn url_of(&self, file: &str) -> String {
        format!("{}/{}", self.location.metadata, file_name(file))
    }

    fn versions(&self) -> Result<BTreeSet<u64>> {
        let version = |path: &str| file_name(path).strip_prefix('v')?.strip_suffix(".metadata.json")?.parse().ok();
        Ok(self.table.storage.list(self.location.place.folder)?.iter().filter_map(|it| version(&it.path)).collect())
    }

    /// Gives all versions.
    fn add_version(&self, head: &Head) -> Result<BTreeSet<u64>> {
        let (storage, id, mut versions) = (&self.table.storage, self.snapshot.id, self.versions()?);
        let newest = versions.range(..=id).last().map(|&version| self.read(version)).transpose()?.unwrap_or_default();
        let is_ours = |snapshot: &Value| snapshot["summary"][IDENTITY] == self.identity();
        // A renamed table's URLs are all wrong. Other engines may spell the scheme otherwise.
        let last_folders = |url: &str| url.rsplit('/').take(2).collect::<String>();
        let has_moved =
            newest["location"].as_str().is_some_and(|url| last_folders(url) != last_folders(&self.location.table));
        if has_moved || !newest["snapshots"].as_array().is_some_and(|all| all.iter().any(is_ours)) {
            // Java's `RollbackHelper` frees snapshot ids. Versions past the head then describe snapshots that are gone.
            let is_head = self.table.head()?.id() == id;
            let outdated = versions
                .split_off(&id)
                .into_iter()
                .filter(|_| is_head)
                .map(|it| self.version_path(it))
                .collect::<Vec<_>>();
            storage.delete(&outdated)?;
            self.write(head, &newest)?;
            versions.insert(id);
        }
        Ok(versions)
    }

    fn describe(&self, head: &Head) -> Result<()> {
        let (storage, id, versions) = (&self.table.storage, self.snapshot.id, self.add_version(head)?);
        let hint = self.path_of("version-hint.text");
        if storage.read_one(&hint)?.as_deref() != Some(id.to_string().as_bytes()) {
            storage.replace(&hint, id.to_string().as_bytes())?;
        }
        // A failure keeps the old versions, one of which the catalog still names.
        self.register()?;
        self.remove_old(&versions.into_iter().collect::<Vec<_>>())
    }

    /// `docs/internals/hosts.md` has the record's members.
    fn register(&self) -> Result<()> {
        let Some(catalog) = self.location.place.catalog else { return Ok(()) };
        let registration = json!({
            "catalog": catalog,
            "metadata-location": self.url_of(&self.version_path(self.snapshot.id)),
            "metadata": self.read(self.snapshot.id)?,
            "schema": serde_json::from_slice::<Value>(&self.layout.schema.to_json()?).map_err(Error::internal)?,
        });
        self.table.storage.replace(REGISTRATION, registration.to_string().as_bytes())
    }

    fn identity(&self) -> String {
        let Snapshot { uuid, commit_user, commit_identifier, time_millis, .. } = self.snapshot;
        uuid.clone().unwrap_or_else(|| format!("{commit_user}:{commit_identifier}:{time_millis}"))
    }

    /// Null if it is gone or damaged.
    fn read(&self, version: u64) -> Result<Value> {
        let json = self.table.storage.read_one(&self.version_path(version))?.unwrap_or_default();
        Ok(serde_json::from_slice(&json).unwrap_or_default())
    }

    /// Each list of a version that is still there, with its manifests.
    fn lists(&self, version: &Value) -> Result<Vec<(String, Vec<Listed>)>> {
        let snapshots = version["snapshots"].as_array().into_iter().flatten();
        let paths: Vec<_> =
            snapshots.filter_map(|snapshot| snapshot["manifest-list"].as_str().map(|url| self.path_of(url))).collect();
        let found = paths.iter().zip(self.table.storage.read_optional(&paths)?);
        found
            .filter_map(|(path, bytes)| Some(manifests::decode_list(path, &bytes?).map(|list| (path.clone(), list))))
            .collect()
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
                    files.extend(manifests.iter().filter(|it| it.masks).map(|it| puffin_of(&self.path_of(&it.url))));
                    files.extend(manifests.iter().map(|manifest| self.path_of(&manifest.url)).chain([list]));
                }
            }
            Ok::<_, Error>(files)
        };
        self.table.storage.delete(&Vec::from_iter(&files_of(old)? - &files_of(kept)?))?;
        self.table.storage.delete(&old.iter().copied().map(|it| self.version_path(it)).collect::<Vec<_>>())
    }
}
