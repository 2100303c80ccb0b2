//! Copies a table as it stood at one point, and brings it back. `docs/guides/backup.md` has the protocol.

mod destination;
mod nesting;
mod pin;
mod points;
mod records;
mod restore;
mod rewrite;
mod target;

use std::collections::BTreeMap;
use std::rc::Rc;

use lakelet_contract::{BackupReport, BackupSettings, Copied, Settings};
use serde_json::Value;

pub use points::check_sums;
pub use restore::restore;

use self::destination::{Destination, LastPoint};
use self::pin::Pin;
use self::points::Point;
use self::records::{FileChecksum, TAG};
use self::target::{RequiredFile, Target};
use crate::base::env::{MemoryStore, Storage};
use crate::base::error::{Error, Result};
use crate::commit::{find_ledger, last_commits};
use crate::format::index::IndexFile;
use crate::format::manifest::Entry;
use crate::format::paths;
use crate::model::schema::{BucketMode, Layout, Schema};
use crate::table::definition::check_readable;
use crate::table::read::View;
use crate::table::transaction::note::CommitInfo;
use crate::table::transaction::positions::Positions;
use crate::table::{self, Scope, Table};
use crate::write::Workspace;

/// A snapshot's files, as they are in the destination.
#[derive(Default)]
struct Image {
    entries: Vec<Entry>,
    index_manifest: Option<String>,
    files: Vec<FileChecksum>,
    users: BTreeMap<String, CommitInfo>,
    positions: Positions,
}

pub fn backup(
    source: &Table,
    destination: Storage,
    settings: Settings,
    scratch: Option<Storage>,
) -> Result<BackupReport> {
    let BackupSettings { point, rewrite: rewrites, memory } = settings.parse()?;
    let (workspace, choice) = (Workspace::new(memory, scratch, None)?, table::Point::from_settings(point)?);
    source.store()?;
    // What can be refused now leaves the destination untouched.
    let view = View::chosen(source, &choice)?;
    check_readable(&view.layout.schema)?;
    if rewrites && view.layout.mode == BucketMode::Postponed {
        source.at_head(Some(view.head.clone()), |head| {
            rewrite::placed_files(source, &View { head: head.clone(), layout: view.layout.clone() })
        })?;
    }

    let mut destination = Destination::claim(source, Target::open(destination, workspace.memory)?, rewrites)?;
    if let Some(last) = destination.last.as_ref().filter(|_| rewrites) {
        let made = last.point.mark.source_snapshot;
        if choice != table::Point::Newest && view.head.id() != made {
            let message =
                format!("the destination held an interrupted rewrite of snapshot {made}, which is now finished");
            return Err(Error::invalid(message));
        }
        Pin::remove_all(source, destination.origin.id, made);
        destination.tidy(made);
        return Ok(report(&destination.target, &last.point, &last.contents.files, None, false));
    }
    let (view, pin) = Pin::take(source, destination.origin.id, &choice)?;
    let made = copy(source, &view, &mut destination, &workspace);
    let made = made.map_err(|error| pin.explain(source, error));
    pin.release(source, made.is_ok());
    let (point, files, is_new) = made?;
    destination.tidy(view.head.id());
    Ok(report(&destination.target, &point, &files, pin.refusal.as_deref(), !is_new))
}

/// Gives the restore point, its files, and whether it is new.
fn copy(
    source: &Table,
    view: &View,
    destination: &mut Destination,
    workspace: &Workspace,
) -> Result<(Point, Vec<FileChecksum>, bool)> {
    let schemas = schema_files(source, view.layout.schema.id)?;
    destination.begin(view, &schemas)?;
    let (users, positions) = (last_commits(source, &view.head)?, find_ledger(source, &view.head)?.positions);
    let image = if destination.origin.rewritten {
        let in_memory = || Storage::new(Rc::new(MemoryStore::default()), source.platform().clone());
        let scratch = workspace.scratch.clone().unwrap_or_else(in_memory);
        rewrite::rewrite(source, view, &mut destination.target, &scratch, workspace.memory)?
    } else {
        copy_files(source, view, &mut destination.target, destination.last.as_ref())?
    };
    let files = image.files.clone();
    if let Some(last) = destination.last.as_ref().filter(|last| is_same_point(last, view, &image)) {
        // Files that were missing or damaged are back.
        destination.target.storage.flush()?;
        destination.target.publish_schemas(&schemas)?;
        return Ok((last.point.clone(), files, last.was_unfinished));
    }
    Ok((destination.add_point(source, view, &schemas, Image { users, positions, ..image })?, files, true))
}

fn is_same_point(last: &LastPoint, view: &View, image: &Image) -> bool {
    let identities = |entries: &[Entry]| entries.iter().map(Entry::identity).collect::<std::collections::BTreeSet<_>>();
    last.point.mark.source_snapshot == view.head.id()
        && last.point.snapshot.schema_id == view.layout.schema.id
        && last.point.snapshot.index_manifest == image.index_manifest
        && identities(&last.entries) == identities(&image.entries)
}

fn copy_files(
    source: &Table,
    View { head, layout }: &View,
    target: &mut Target,
    last: Option<&LastPoint>,
) -> Result<Image> {
    let entries = source.live_files(layout, head, &Scope::Table)?;
    let index_manifest = head.0.as_ref().and_then(|snapshot| snapshot.index_manifest.clone());
    let unsized_file = |path| RequiredFile { path, size: None, crc32: None };
    let mut wanted = Vec::from_iter(index_manifest.as_deref().map(paths::manifest).map(unsized_file));
    for entry in &entries {
        let folder = paths::bucket_folder(layout, &entry.partition, entry.bucket)?;
        let path = format!("{folder}/{}", entry.file.name);
        if entry.file.external_path.is_some() {
            let message = format!("{path} lies outside the table, so a backup would depend on it");
            return Err(Error::unsupported(message).for_option("data-file.external-paths").at_path(path));
        }
        wanted.push(RequiredFile { size: Some(entry.file.size), ..unsized_file(path) });
        wanted.extend(entry.file.extra_files.iter().map(|name| unsized_file(format!("{folder}/{name}"))));
    }
    for file in source.index_files(head)? {
        wanted.push(wanted_index_file(layout, &file)?);
    }
    let mut wanted: BTreeMap<_, _> = wanted.into_iter().map(|file| (file.path.clone(), file)).collect();
    for FileChecksum { path, size, crc32 } in last.iter().flat_map(|last| &last.contents.files) {
        if let Some(file) = wanted.get_mut(path) {
            (file.size, file.crc32) = (Some(*size), Some(*crc32));
        }
    }
    let files = target.fill(&source.storage, &wanted.into_values().collect::<Vec<_>>())?;
    Ok(Image { entries, index_manifest, files, ..Image::default() })
}

fn wanted_index_file(layout: &Layout, file: &IndexFile) -> Result<RequiredFile> {
    Ok(RequiredFile { path: paths::index_file(layout, file)?, size: Some(file.size), crc32: None })
}

/// The source's schemas up to `newest`, without the location that some catalogs store among the options.
fn schema_files(source: &Table, newest: u64) -> Result<Vec<Vec<u8>>> {
    let paths: Vec<_> = (0..=newest).map(Schema::path).collect();
    let without_location = |(path, bytes): (&String, Vec<u8>)| {
        let mut schema: Value = serde_json::from_slice(&bytes).map_err(|cause| Error::corrupt(path, cause))?;
        match schema.get_mut("options").and_then(Value::as_object_mut).and_then(|options| options.remove("path")) {
            Some(_) => Ok(format!("{schema:#}").into_bytes()),
            None => Ok(bytes),
        }
    };
    paths.iter().zip(source.storage.read_all(&paths)?).map(without_location).collect()
}

fn report(
    target: &Target,
    point: &Point,
    files: &[FileChecksum],
    unpinned: Option<&str>,
    duplicate: bool,
) -> BackupReport {
    BackupReport {
        snapshot: point.snapshot.id,
        tag: format!("{TAG}{}", point.snapshot.id),
        source_snapshot: Some(point.mark.source_snapshot).filter(|&id| id > 0),
        copied: copied(target, point, files),
        duplicate,
        pin_error: unpinned.map(str::to_owned),
    }
}

fn copied(target: &Target, point: &Point, files: &[FileChecksum]) -> Copied {
    Copied {
        time_millis: point.snapshot.time_millis,
        rows: point.snapshot.total_record_count,
        files: files.len() as u64,
        bytes: files.iter().map(|file| file.size).sum(),
        files_copied: target.files_copied as u64,
        bytes_copied: target.bytes_copied,
    }
}
