//! Makes, lists and deletes branches. A branch exists while its first schema does.

use lakelet_contract::{BranchInfo, BranchSettings, Branches, DeleteReport, NewBranch, Settings};

use crate::base::env::{Id, Storage, branch_folder};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::names::{self, Kind};
use crate::format::snapshot::{EARLIEST_HINT, LATEST_HINT, Snapshot};
use crate::format::tag;
use crate::model::schema::Schema;
use crate::table::garbage::{Candidates, Entries};
use crate::table::transaction::records::{self, Origin};
use crate::table::transaction::references::holds_snapshot;
use crate::table::{MAIN_BRANCH, ORIGIN, Table, branch_files, no_such_branch, publish_own};

const SNAPSHOTS_AT_ONCE: usize = 64;

/// Without a tag the branch is empty, as in Java's `FileSystemBranchManager`.
pub fn create_branch(table: &Table, name: &str, settings: Settings) -> Result<NewBranch> {
    let BranchSettings { tag: tag_name } = settings.parse()?;
    check_name(name)?;
    tag::check_new_name("branch", name)?;
    if name.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Error::invalid("a branch's name cannot be a number"));
    }
    if table.branch() != MAIN_BRANCH {
        return Err(Error::unsupported("branches are made from the main branch only"));
    }
    table.head()?;
    table.writable_layout()?;
    let source = tag_name.as_deref().map(|name| Ok::<_, Error>((tag::path(name)?, table.tag(name)?))).transpose()?;
    let snapshot = source.as_ref().map(|(_, (tag, _))| &tag.snapshot);
    let schema_id = snapshot.map_or(table.schema().id, |snapshot| snapshot.schema_id);
    let schema_paths: Vec<_> = (0..=schema_id.min(table.schema().id)).rev().map(Schema::path).collect();
    let schemas = table.storage.read_all(&schema_paths)?;

    let storage = table.storage.on_branch(Some(name));
    // Java would end such a tag on time, and then delete files that the branch needs.
    let needs_own_tag = source.as_ref().is_some_and(|(_, (tag, _))| tag.has_lifetime());
    let own_tag = own_tag_path(name)?;
    let held = if needs_own_tag { tag::name_of(&own_tag).map(str::to_owned) } else { tag_name };
    let origin = records::to_json(&Origin { id: Id::random(&**table.platform()), tag: held })?.into_bytes();
    if !files_of(table, name)?.is_empty() || !publish_own(&storage, ORIGIN, &origin)? {
        let exists = format!("the branch `{name}` exists already");
        let is_whole = table.open_branch(name)?.is_some();
        let message = if is_whole { exists } else { format!("{exists} in part; delete it if nobody is making it") };
        return Err(Error::new(ErrorKind::AlreadyExists, message));
    }
    let deleted =
        |what: &str| Error::conflict(format!("the {what} was deleted while the branch `{name}` was being made"));
    let publish = |path: &str, bytes: &[u8]| publish_own(&storage, path, bytes)?.then_some(()).ok_or(deleted("branch"));
    let is_ours = || Ok::<_, Error>(storage.read_one(ORIGIN)?.as_ref() == Some(&origin));
    let fill = || {
        if let Some((path, (tag, bytes))) = &source {
            publish(&Snapshot::path(tag.snapshot.id), &tag::first_snapshot(bytes)?)?;
            // Whoever deletes the tag after this look finds the branch's snapshot.
            if table.storage.read_one(path)?.as_ref() != Some(bytes) {
                return Err(deleted("tag"));
            }
            if needs_own_tag {
                // Another engine may have dropped an earlier branch of this name, and left its tag.
                if table.storage.read_one(&own_tag)?.is_some() {
                    table.storage.delete(std::slice::from_ref(&own_tag))?;
                }
                publish_own(&table.storage, &own_tag, &tag::first_snapshot(bytes)?)?
                    .then_some(())
                    .ok_or(deleted("branch"))?;
            }
            publish(path, bytes)?;
            for hint in [EARLIEST_HINT, LATEST_HINT] {
                storage.replace(hint, tag.snapshot.id.to_string().as_bytes())?;
            }
        }
        for (path, bytes) in schema_paths.iter().zip(&schemas) {
            is_ours()?.then_some(()).ok_or(deleted("branch"))?;
            publish(path, bytes)?;
        }
        is_ours()?.then_some(()).ok_or(deleted("branch"))
    };
    fill().inspect_err(|error| {
        // Once it is whole, others may be writing to it.
        if error.kind != ErrorKind::UnknownOutcome
            && is_ours() == Ok(true)
            && storage.read_one(&Schema::path(0)) == Ok(None)
        {
            let _ = files_of(table, name).and_then(|files| remove(&storage, name, files));
        }
    })?;
    Ok(NewBranch { name: name.to_owned(), snapshot: snapshot.map(|snapshot| snapshot.id), schema_id })
}

/// The tag that a branch holds in place of one that has a retention.
fn own_tag_path(name: &str) -> Result<String> {
    tag::path(&format!("lakelet-branch-{name}"))
}

/// A branch that holds this tag. Java's `ExpireSnapshotsImpl` spares the files of tags, but not of branches.
pub(super) fn branch_from(table: &Table, tag_name: &str, snapshot: &Snapshot) -> Result<Option<String>> {
    if table.branch() != MAIN_BRANCH {
        return Ok(None);
    }
    // A branch without an origin that names its tag is known by its copy of the tag.
    let signs = [ORIGIN.to_owned(), tag::path(tag_name)?];
    for name in branch_files(&table.storage)?.into_keys() {
        let found = table.storage.on_branch(Some(&name)).read_optional(&signs)?;
        let origin = found[0].as_ref().and_then(|json| records::from_json::<Origin>(ORIGIN, json).ok());
        let copy = found[1].as_ref().and_then(|json| Snapshot::parse("", json).ok());
        let holds = match origin.and_then(|origin| origin.tag) {
            Some(held) => held == tag_name,
            None => copy.is_some_and(|copy| copy.lists() == snapshot.lists()),
        };
        if holds {
            return Ok(Some(name));
        }
    }
    Ok(None)
}

fn check_name(name: &str) -> Result<()> {
    if name == MAIN_BRANCH {
        return Err(Error::invalid("the branch `main` is the table itself, and can be neither made nor deleted"));
    }
    tag::check_name("branch", name)
}

/// Named as within the branch.
fn files_of(table: &Table, name: &str) -> Result<Vec<String>> {
    let folder = branch_folder(name);
    let objects = table.storage.list(&folder)?;
    Ok(objects.iter().filter_map(|object| Some(object.path.get(folder.len() + 1..)?.to_owned())).collect())
}

fn is_foreign(path: &str) -> bool {
    let (folder, name) = names::split(path);
    names::record_kind(folder, name) == Kind::Foreign
}

/// The origin goes last, so that nobody makes the branch again meanwhile.
fn remove(storage: &Storage, name: &str, mut files: Vec<String>) -> Result<()> {
    files.retain(|path| !is_foreign(path));
    storage.on_branch(None).delete(own_tag_path(name).ok().as_slice())?;
    let whole_path = |path: &String| format!("{}/{path}", branch_folder(name));
    for is_origin in [false, true] {
        storage
            .delete(&files.iter().filter(|path| (*path == ORIGIN) == is_origin).map(whole_path).collect::<Vec<_>>())?;
    }
    // To Java's `FileSystemBranchManager`, a branch exists while its folder does.
    storage.delete(&[branch_folder(name)])
}

/// Also deletes the files that only this branch needs.
pub fn delete_branch(table: &Table, name: &str, settings: Settings) -> Result<DeleteReport> {
    settings.parse::<()>()?;
    check_name(name)?;
    let table = &table.main()?;
    table.head()?;
    let (layout, storage) = (table.writable_layout()?, table.storage.on_branch(Some(name)));
    let found = files_of(table, name)?;
    if found.is_empty() {
        remove(&storage, name, found)?;
        return Err(no_such_branch(&storage, name));
    }
    if let Some(other) = found.iter().find(|path| is_foreign(path)) {
        let path = format!("{}/{other}", branch_folder(name));
        let message = format!("{path} is no file of the branch; move it away, and delete the branch again");
        return Err(Error::invalid(message).at_path(path));
    }
    storage.delete(&[Schema::path(0)])?;
    let files = files_of(table, name)?;
    let mut candidates = Candidates::new(table, &layout);
    let roots = files.iter().filter(|path| holds_snapshot(path)).map(|path| format!("{}/{path}", branch_folder(name)));
    for group in roots.chain(own_tag_path(name)).collect::<Vec<_>>().chunks(SNAPSHOTS_AT_ONCE) {
        let found = table.storage.read_optional(group)?.into_iter().flatten();
        let snapshots: Vec<_> = found.filter_map(|bytes| Snapshot::parse("", &bytes).ok()).collect();
        match candidates.add_snapshots(&snapshots, Entries::Added) {
            Err(error) if error.kind == ErrorKind::Corrupt => {}
            result => result?,
        }
    }
    remove(&storage, name, files)?;
    Ok(candidates.free(name))
}

pub fn branches(table: &Table, settings: Settings) -> Result<Branches> {
    settings.parse::<()>()?;
    let mut branches = Vec::new();
    for name in branch_files(&table.storage)?.keys() {
        let branch = table.open_branch(name)?;
        let newest = branch.as_ref().map(Table::head).transpose()?.and_then(|head| head.0);
        branches.push(BranchInfo {
            name: name.clone(),
            whole: branch.is_some(),
            snapshot: newest.as_ref().map(|snapshot| snapshot.id),
            time_millis: newest.map(|snapshot| snapshot.time_millis),
        });
    }
    Ok(Branches { branches })
}
