//! Makes a table from a restore point.

use lakelet_contract::{RestoreReport, RestoreSettings, Settings};

use super::nesting::check_apart;
use super::points::{Point, Points, read_checked};
use super::records::{Contents, RESTORING, Restoring};
use super::target::{RequiredFile, Target};
use crate::base::env::{Id, Storage};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::names::{self, Kind};
use crate::format::snapshot::{EARLIEST_HINT, LATEST_HINT, Snapshot};
use crate::model::schema::Schema;
use crate::table::transaction::note::{Ledger, Note};
use crate::table::transaction::records::{from_json, to_json};
use crate::table::{self, Head, Scope, Table};
use crate::write::Workspace;

fn exists_already() -> Error {
    Error::new(ErrorKind::AlreadyExists, "the target holds a table already, and a restore never overwrites one")
}

pub fn restore(backup: &Table, target: Storage, settings: Settings) -> Result<RestoreReport> {
    let RestoreSettings { point, memory } = settings.parse()?;
    let memory = Workspace::new(memory, None, None)?.memory;
    let point = choose(backup, table::Point::from_settings(point)?)?;
    let contents = point.contents(&backup.storage)?;
    let (schemas, manifests): (Vec<_>, Vec<_>) =
        contents.metadata.iter().cloned().partition(|file| file.path.starts_with("schema/"));
    let schemas = read_checked(&backup.storage, &schemas)?;
    manifests.chunks(4).try_for_each(|group| read_checked(&backup.storage, group).map(drop))?;

    let mut target = Target::open(target, memory)?;
    claim(backup, &target, &point)?;
    // Sequence numbers can be snapshot ids, and the ledger holds some, so the table goes on from the source's id.
    let id = point.mark.source_snapshot.max(1);
    let finished = (|| {
        if !target.has(&Snapshot::path(id)) {
            build(backup, (&point, &contents), &mut target, id)?;
        }
        target.write_hints(id, true);
        target.publish_schemas(&schemas)
    })();
    if let Err(error) = finished {
        return Err(withdraw(&target, &contents, (id, &schemas), error));
    }
    target.storage.discard(&[RESTORING.to_owned()]);
    let _ = target.remove_litter();
    Ok(RestoreReport {
        snapshot: id,
        point: point.snapshot.id,
        copied: super::copied(&target, &point, &contents.files),
    })
}

fn choose(backup: &Table, choice: table::Point) -> Result<Point> {
    let Points { mut sound, damaged } = Points::of(&backup.storage)?;
    let mut ids: Vec<_> = sound.keys().copied().chain(damaged.iter().map(|(id, _)| *id)).collect();
    ids.sort_unstable();
    let (Some(first), Some(last)) = (ids.first(), ids.last()) else {
        return Err(Error::invalid("this table is not a backup: it has no restore point"));
    };
    let id = match choice {
        table::Point::Newest => *last,
        table::Point::Snapshot(id) => id,
        table::Point::Tag(name) => backup.tag(&name)?.0.snapshot.id,
        table::Point::AsOf(millis) => {
            let id = sound.values().rfind(|point| point.snapshot.time_millis <= millis).map(|point| point.snapshot.id);
            let next = ids.iter().copied().find(|&later| Some(later) > id);
            // A point whose time cannot be read may be the one that is meant.
            next.filter(|next| !sound.contains_key(next)).or(id).ok_or_else(|| {
                Error::new(
                    ErrorKind::NotFound,
                    "every restore point is later than that time; the backup's `log` has their times",
                )
            })?
        }
    };
    sound.remove(&id).ok_or_else(|| match damaged.into_iter().find(|(damaged, _)| *damaged == id) {
        Some((_, error)) => error,
        None => {
            Error::new(ErrorKind::NotFound, format!("there is no restore point {id}; the backup has {first} to {last}"))
        }
    })
}

/// Takes an empty place, or one that holds an interrupted restore of the same point.
fn claim(backup: &Table, target: &Target, point: &Point) -> Result<()> {
    let ours = Restoring { point: point.snapshot.id, contents: point.mark.contents.path.clone() };
    let taken = |cause: String| Err(Error::new(ErrorKind::AlreadyExists, format!("the target {cause}")));
    let theirs = match target.found.keys().next() {
        None => target.publish(RESTORING, to_json(&ours)?.as_bytes())?,
        Some(_) if target.has(&Schema::path(0)) => return Err(exists_already()),
        Some(_) if target.has(RESTORING) => target.storage.read_all(&[RESTORING.to_owned()])?.pop(),
        Some(path) => return taken(format!("is not empty: it holds {path}")),
    };
    match theirs.map(|bytes| from_json::<Restoring>(RESTORING, &bytes)).transpose()? {
        Some(theirs) if theirs != ours => taken(format!(
            "holds an unfinished restore of another point, which is {} in its backup; finish that, or empty the target",
            theirs.point
        )),
        _ => check_apart(&backup.storage, target, RESTORING, to_json(&ours)?.as_bytes()),
    }
}

fn build(backup: &Table, (point, contents): (&Point, &Contents), target: &mut Target, id: u64) -> Result<()> {
    backup.forget_manifests();
    let layout = backup.layout_at(point.snapshot.schema_id)?;
    let entries = backup.live_files(&layout, &Head(Some(point.snapshot.clone())), &Scope::Table)?;
    let wanted = contents.files.iter().map(|file| RequiredFile {
        path: file.path.clone(),
        size: Some(file.size),
        crc32: Some(file.crc32),
    });
    target.fill(&backup.storage, &wanted.collect::<Vec<_>>())?;
    let (mut snapshot, _) =
        target.write_manifests(&layout, (&[], &entries), &Snapshot { id, ..point.snapshot.clone() })?;
    let ledger = Ledger { users: contents.users.clone(), positions: contents.positions.clone(), ..Ledger::default() };
    snapshot.properties = Some(Note { ledger, ..Note::default() }.properties()?);
    target.storage.flush()?;
    backup.platform().check_cancelled()?;
    if !target.storage.list("schema")?.is_empty() {
        return Err(exists_already());
    }
    // The claim says that a rival's snapshot is of the same point.
    target.publish(&Snapshot::path(id), &snapshot.to_json()?).map(drop)
}

/// Takes back what cannot be finished. After any other failure, the same restore resumes.
fn withdraw(target: &Target, contents: &Contents, (id, schemas): (u64, &[Vec<u8>]), error: Error) -> Error {
    let storage = &target.storage;
    let paths: Vec<_> = (0..schemas.len() as u64).map(Schema::path).collect();
    let Ok(found) = storage.read_optional(&paths) else { return error };
    let is_foreign = found[0].as_ref().is_some_and(|first| *first != schemas[0]);
    if !is_foreign && (found[0].is_some() || error.kind != ErrorKind::Corrupt) {
        return error;
    }
    // Either the backup is damaged, or someone has made a table here meanwhile, which must lose nothing of its own.
    let mut ours: Vec<_> = paths
        .into_iter()
        .zip(found)
        .zip(schemas)
        .filter(|((_, found), ours)| found.as_ref() == Some(ours))
        .map(|((path, _), _)| path)
        .collect();
    let snapshot = storage.read_one(&Snapshot::path(id)).ok().flatten();
    if snapshot
        .and_then(|bytes| Snapshot::parse("", &bytes).ok())
        .is_some_and(|found| found.commit_user == target.owner.to_string())
    {
        ours.extend([Snapshot::path(id), LATEST_HINT.to_owned(), EARLIEST_HINT.to_owned()]);
    }
    if !is_foreign {
        let of_earlier_runs = target.found.keys().filter(|path| {
            let (folder, name) = names::split(path);
            folder == "manifest" && Id::within(name).is_some()
                || matches!(folder, "snapshot" | "schema") && names::record_kind(folder, name) == Kind::Record
        });
        ours.extend(contents.files.iter().map(|file| &file.path).chain(of_earlier_runs).cloned());
    }
    let _ = storage.flush();
    // The record of the restore is deleted last, since only it shows that the other files are ours.
    if storage.delete(&ours).is_ok() {
        storage.discard(&[RESTORING.to_owned()]);
    }
    if is_foreign { exists_already() } else { error }
}
