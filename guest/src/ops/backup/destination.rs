//! A backup's destination: which table it belongs to, its last restore point, and how to add another.

use lakelet_contract::Settings;

use super::nesting::check_apart;
use super::points::{Point, read_checked, tag_path};
use super::records::{BEGUN, CONTENTS, Contents, FileChecksum, Mark, ORIGIN, Origin, PROPERTY};
use super::target::Target;
use super::{Image, schema_files};
use crate::base::env::Id;
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::manifest::Entry;
use crate::format::names::{Kind, Names};
use crate::format::snapshot::{Snapshot, numbered};
use crate::model::schema::Schema;
use crate::table::read::View;
use crate::table::transaction::note::Note;
use crate::table::transaction::records::{self, from_json, to_json};
use crate::table::{Head, Scope, Table};

pub struct Destination {
    pub target: Target,
    pub origin: Origin,
    /// Its newest snapshot, which is the last point or a barrier after it.
    newest: u64,
    pub last: Option<LastPoint>,
}

pub struct LastPoint {
    pub point: Point,
    pub contents: Contents,
    pub entries: Vec<Entry>,
    /// Whether it became visible only now, since its own run was interrupted.
    pub was_unfinished: bool,
}

fn taken(cause: &str) -> Error {
    Error::new(ErrorKind::AlreadyExists, format!("the destination {cause}"))
}

/// A point is stored twice, so the newest snapshots, if they are lost, come back from their tags.
fn newest_snapshot(target: &Target) -> Result<u64> {
    let mut newest = target.found.keys().filter_map(|path| numbered(path, "snapshot/snapshot-")).max().unwrap_or(0);
    while target.has(&tag_path(newest + 1))
        && let Some(bytes) = target.storage.read_one(&tag_path(newest + 1))?
        && Snapshot::parse(&tag_path(newest + 1), &bytes)?.id == newest + 1
    {
        newest += 1;
        target.publish(&Snapshot::path(newest), &bytes)?;
    }
    Ok(newest)
}

/// The next point builds on these, and only the backup has them, so the source cannot heal them.
fn checked_contents(target: &Target, point: &Point) -> Result<Contents> {
    let read = || {
        let contents = point.contents(&target.storage)?;
        for file in contents.metadata.iter().filter(|file| !file.path.starts_with("schema/")) {
            read_checked(&target.storage, std::slice::from_ref(file))?;
        }
        Ok(contents)
    };
    read().map_err(|error: Error| match error.kind {
        ErrorKind::Corrupt => {
            let (id, cause) = (point.snapshot.id, &error.message);
            Error { message: format!("in the backup's restore point {id}, {cause}; back up to a new folder"), ..error }
        }
        _ => error,
    })
}

impl Destination {
    /// Takes an empty place or the source's own backup, and finishes what an earlier run left half published.
    pub fn claim(source: &Table, target: Target, rewritten: bool) -> Result<Self> {
        let ours = Origin { id: Id::random(&**source.platform()), table: source.fingerprint(), rewritten };
        let theirs = match target.found.keys().next() {
            None => target.publish(ORIGIN, to_json(&ours)?.as_bytes())?,
            Some(_) if target.has(ORIGIN) => target.storage.read_all(&[ORIGIN.to_owned()])?.pop(),
            Some(_) if target.has_any("schema/") => {
                return Err(taken("holds a table that is not a backup of this one"));
            }
            Some(path) => return Err(taken(&format!("is neither empty nor a backup: it holds {path}"))),
        };
        let origin = match &theirs {
            Some(_) if source.storage.read_one(ORIGIN)? == theirs => return Err(taken("is the source itself")),
            Some(bytes) => from_json(ORIGIN, bytes)?,
            None => ours,
        };
        if origin.table != source.fingerprint() {
            return Err(taken("holds the backup of another table"));
        }
        check_apart(
            &source.storage,
            &target,
            ORIGIN,
            &theirs.map_or_else(|| to_json(&origin).map(String::into_bytes), Ok)?,
        )?;
        let is_visible = target.has(&Schema::path(0));
        if rewritten && (is_visible || !origin.rewritten) {
            return Err(taken("is not empty, as it must be for a rewrite"));
        }
        if origin.rewritten && !rewritten {
            return Err(taken("holds a rewritten backup, which takes no further points"));
        }
        let newest = newest_snapshot(&target)?;
        let mut destination = Self { target, origin, newest, last: None };
        if newest > 0 {
            let point = destination.last_point()?;
            let contents = checked_contents(&destination.target, &point)?;
            destination.finish(source, &point.snapshot, &contents)?;
            let backup = Table::open(destination.target.storage.clone(), Settings::default())?;
            let layout = backup.layout_at(point.snapshot.schema_id)?;
            let entries = backup.live_files(&layout, &Head(Some(point.snapshot.clone())), &Scope::Table)?;
            destination.last = Some(LastPoint { point, contents, entries, was_unfinished: !is_visible });
        }
        Ok(destination)
    }

    fn last_point(&self) -> Result<Point> {
        for id in (1..=self.newest).rev() {
            let (path, storage) = (Snapshot::path(id), &self.target.storage);
            let Some(bytes) =
                storage.read_one(&path)?.map_or_else(|| storage.read_one(&tag_path(id)), |found| Ok(Some(found)))?
            else {
                continue;
            };
            if let Some(point) = Point::parse(&path, &bytes)? {
                return Ok(point);
            }
            if Note::of(&Snapshot::parse(&path, &bytes)?)?.is_none_or(|note| note.void.is_none()) {
                return Err(taken(&format!("was written to in its snapshot {id}, and so takes no further points")));
            }
        }
        Err(taken("has no restore point left"))
    }

    /// Records that a backup of this snapshot has begun. It is refused if the last restore point, or an interrupted
    /// run, is of a later snapshot.
    pub fn begin(&self, view: &View, schemas: &[Vec<u8>]) -> Result<()> {
        let (id, found) = (view.head.id(), self.target.found.keys());
        let last = self.last.as_ref().map_or(0, |last| last.point.mark.source_snapshot);
        let begun =
            found.filter_map(|path| numbered(path, BEGUN)).max().filter(|_| !self.origin.rewritten).unwrap_or(0);
        let later = match () {
            () if last > id => format!("its last restore point is of snapshot {last}"),
            () if begun > id => format!("it holds part of a backup of snapshot {begun}"),
            () if self.target.has(&Schema::path(schemas.len() as u64)) => {
                format!("it has schema {}, and that snapshot an earlier one", schemas.len())
            }
            () => String::new(),
        };
        if !later.is_empty() {
            return Err(Error::invalid(format!("snapshot {id} is older than what the destination holds: {later}")));
        }
        let paths: Vec<_> = (0..schemas.len() as u64).map(Schema::path).collect();
        for ((path, ours), theirs) in paths.iter().zip(schemas).zip(self.target.storage.read_optional(&paths)?) {
            if theirs.is_some_and(|theirs| theirs != *ours) {
                return Err(taken(&format!(
                    "has another {path} than the source, so it is damaged or of another table"
                )));
            }
        }
        records::write(&self.target.storage, &format!("{BEGUN}{id}"), &records::Rebased {})
    }

    pub fn add_point(&self, source: &Table, view: &View, schemas: &[Vec<u8>], image: Image) -> Result<Point> {
        let (target, storage) = (&self.target, &self.target.storage);
        let time_millis = view.head.0.as_ref().map_or(view.layout.schema.time_millis, |snapshot| snapshot.time_millis);
        let like = Snapshot {
            id: self.newest + 1,
            time_millis,
            index_manifest: image.index_manifest,
            ..view.head.0.clone().unwrap_or_default()
        };
        let before = self.last.as_ref().map_or(&[][..], |last| &last.entries);
        let (mut snapshot, mut metadata) = target.write_manifests(&view.layout, (before, &image.entries), &like)?;
        metadata.extend((0..).zip(schemas).map(|(id, bytes)| FileChecksum::of(&Schema::path(id), bytes)));
        let contents = Contents { metadata, files: image.files, users: image.users, positions: image.positions };
        let (path, bytes) = (format!("{CONTENTS}{}-{}", snapshot.id, target.owner), to_json(&contents)?.into_bytes());
        let mark = Mark { source_snapshot: view.head.id(), contents: FileChecksum::of(&path, &bytes) };
        snapshot.properties = Some([(PROPERTY.to_owned(), to_json(&mark)?)].into());
        storage.put(&path, bytes)?;
        storage.flush()?;
        source.platform().check_cancelled()?;

        // A table that is visible already must have a snapshot's schema before the snapshot.
        if self.last.is_some() {
            target.publish_schemas(schemas)?;
        }
        if !self.publish_point(&snapshot)? {
            let all = contents.metadata.iter().chain(&contents.files).map(|file| &file.path).chain([&path]);
            storage.discard(&all.filter(|path| Id::within(path) == Some(target.owner)).cloned().collect::<Vec<_>>());
            return Err(Error::conflict("another backup to this destination came first"));
        }
        self.finish(source, &snapshot, &contents).map_err(|error| {
            let message =
                format!("restore point {} is made in part, and the next backup finishes it: {error}", snapshot.id);
            Error::new(ErrorKind::UnknownOutcome, message)
        })?;
        Ok(Point { snapshot, mark })
    }

    /// Says whether we won the snapshot's id. Another run may have used the id and expiry freed it since, which that
    /// run's tag shows.
    fn publish_point(&self, snapshot: &Snapshot) -> Result<bool> {
        let (path, bytes, storage) = (Snapshot::path(snapshot.id), snapshot.to_json()?, &self.target.storage);
        if self.target.publish(&path, &bytes)?.is_some() {
            return Ok(false);
        }
        let is_rivals = storage.read_one(&tag_path(snapshot.id))?.is_some_and(|tag| {
            Snapshot::parse(&path, &tag).is_ok_and(|theirs| theirs.properties != snapshot.properties)
        });
        if is_rivals {
            storage.delete(&[path])?;
        }
        Ok(!is_rivals)
    }

    /// All that follows a point's snapshot. It may be repeated.
    fn finish(&self, source: &Table, snapshot: &Snapshot, contents: &Contents) -> Result<()> {
        let target = &self.target;
        let (tag, is_first) = (tag_path(snapshot.id), !target.has(&Schema::path(0)) && self.last.is_none());
        if !target.has(&tag) {
            target.write_hints(snapshot.id, snapshot.id == 1);
            target.publish(&tag, &snapshot.to_json()?)?;
        }
        if !is_first {
            return Ok(());
        }
        // An interrupted rewrite may have left values that are deleted by now. It can no longer be published.
        if self.origin.rewritten {
            let mut needed: Vec<_> = contents.metadata.iter().chain(&contents.files).map(|file| &file.path).collect();
            needed.sort_unstable();
            let names = Names::of(&source.layout_at(snapshot.schema_id)?);
            let is_stale = |path: &&String| names.kind_of(path) == Kind::Content && needed.binary_search(path).is_err();
            let stale = target.found.keys().filter(is_stale);
            target.storage.delete(&stale.cloned().collect::<Vec<_>>())?;
            target.remove_litter()?;
        }
        target.publish_schemas(&schema_files(source, snapshot.schema_id)?)
    }

    /// Removes the markers and temporary files that a published point no longer needs. The next run retries any that
    /// fail.
    pub fn tidy(&self, source_snapshot: u64) {
        let earlier =
            self.target.found.keys().filter(|path| numbered(path, BEGUN).is_some_and(|id| id < source_snapshot));
        self.target.storage.discard(&earlier.cloned().chain([format!("{BEGUN}{source_snapshot}")]).collect::<Vec<_>>());
        let _ = self.target.remove_litter();
    }
}
