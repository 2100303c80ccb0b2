//! Deletes a whole table, once each file in its folder is shown to be its own.

use lakelet_contract::{PurgeReport, PurgeSettings, Settings};

use crate::base::env::ObjectInfo;
use crate::base::error::{Error, ErrorKind, Result};
use crate::commit::iceberg::files_outside;
use crate::format::names::{Kind, Names, is_harmless_to_new_table};
use crate::format::snapshot::numbered;
use crate::model::schema::{Layout, Schema};
use crate::table::Table;
use crate::table::transaction::references::References;

/// The order of deletion, which lets a purge that failed be repeated.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// Only the snapshots show that these are the table's.
    Adopted,
    OlderSnapshots,
    /// After the others, so that no reader meets an older state as the present one.
    NewestSnapshot,
    Rest,
    LaterSchemas,
    FirstSchema,
}

pub fn purge(table: &Table, settings: Settings) -> Result<PurgeReport> {
    let PurgeSettings { dry_run } = settings.parse()?;
    if table.storage.branch().is_some() {
        return Err(Error::invalid("a table is dropped with all its branches, so open it without one"));
    }
    let layout = table.layout_at(table.schema().id)?;
    let files = own_files(table, &layout)?;
    if !dry_run {
        table.platform().check_cancelled()?;
        table.storage.delete(&Vec::from_iter(files_outside(table, &layout)?.into_iter().map(|file| file.path)))?;
        delete(table, &files)?;
        // A writer may have committed meanwhile. What it left then keeps others from making a new table here.
        let left = own_files(table, &layout)?;
        let paths = || left.iter().map(|(_, file)| &file.path);
        if !paths().all(|path| is_harmless_to_new_table(path)) && !paths().any(|path| *path == Schema::path(0)) {
            delete(table, &left)?;
        }
    }
    Ok(PurgeReport { files: files.len() as u64, bytes: files.iter().map(|(_, file)| file.size).sum::<u64>(), dry_run })
}

/// Every file in the folder, in the order of deletion. One that is not the table's is an error.
fn own_files(table: &Table, layout: &Layout) -> Result<Vec<(Stage, ObjectInfo)>> {
    let objects = table.storage.list("")?;
    let names = Names::read(&table.storage, layout, &objects)?;
    let refusal = |path: &str, what: &str| {
        let message = format!("the table's folder holds {path}, which is {what}; move that away, and drop it again");
        Err(Error::invalid(message).at_path(path))
    };
    if let Some(folder) = names.nested.first() {
        return refusal(folder, "another table or a backup");
    }
    let mut references = References::default();
    if objects.iter().any(|object| names.kind_of(&object.path) == Kind::Unproven) {
        match references.gather(table) {
            // A damaged table can be dropped, but vouches for no strange name.
            Err(error) if error.kind == ErrorKind::Corrupt => {}
            result => result?,
        }
    }
    let snapshot_id = |path: &str| numbered(path, "snapshot/snapshot-");
    let newest = objects.iter().filter_map(|object| snapshot_id(&object.path)).max();
    let mut files = Vec::new();
    for object in objects {
        let stage = match (names.kind_of(&object.path), snapshot_id(&object.path)) {
            (Kind::Unproven, _) if references.contains(&object.path) => Stage::Adopted,
            (Kind::Unproven | Kind::Foreign, _) => return refusal(&object.path, "no file of the table"),
            (_, id @ Some(_)) if id == newest => Stage::NewestSnapshot,
            (_, Some(_)) => Stage::OlderSnapshots,
            _ if object.path == Schema::path(0) => Stage::FirstSchema,
            _ if object.path.starts_with("schema/") => Stage::LaterSchemas,
            _ => Stage::Rest,
        };
        files.push((stage, object));
    }
    files.sort_by_key(|(stage, _)| *stage);
    Ok(files)
}

fn delete(table: &Table, files: &[(Stage, ObjectInfo)]) -> Result<()> {
    files.chunk_by(|a, b| a.0 == b.0).try_for_each(|stage| {
        table.storage.delete(&stage.iter().map(|(_, file)| file.path.clone()).collect::<Vec<_>>())
    })
}
