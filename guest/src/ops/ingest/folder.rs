//! A stage folder: which files wait in it, and whether they are still the same.

use lakelet_contract::Millis;

use super::contents::described;
use super::records::{BINDING, Binding, Staged, is_same_time, timed_name};
use crate::base::env::{FailureKind, Id, ObjectInfo, Retry, Storage};
use crate::base::error::{Error, Result};
use crate::table::transaction::records::{self, from_json, to_json};
use crate::table::{Table, Winner, publish_settled};

const MARKER: &str = ".success";
pub const SET_ASIDE: &str = "_failed";

pub fn marker_of(name: &str) -> String {
    format!("{name}{MARKER}")
}

/// The folder's objects, by path.
pub struct Listing {
    pub objects: Vec<ObjectInfo>,
    now: i64,
}

impl Listing {
    pub fn of(stage: &Storage) -> Result<Self> {
        Ok(Self { objects: stage.list("")?, now: stage.platform().now() })
    }

    pub fn find(&self, path: &str) -> Option<&ObjectInfo> {
        self.objects.binary_search_by(|object| object.path.as_str().cmp(path)).ok().map(|place| &self.objects[place])
    }

    fn of_producers(&self) -> impl Iterator<Item = &ObjectInfo> {
        let is_ours =
            |path: &str| path.split_once('/').is_some_and(|(top, _)| [records::FOLDER, SET_ASIDE].contains(&top));
        self.objects.iter().filter(move |object| !is_ours(&object.path))
    }

    fn files(&self) -> impl Iterator<Item = &ObjectInfo> {
        self.of_producers().filter(|object| !object.path.ends_with(MARKER))
    }

    /// The file's marker, unless that was left by an earlier file of this name.
    fn marker_for(&self, file: &ObjectInfo) -> Option<&ObjectInfo> {
        self.find(&marker_of(&file.path)).filter(|marker| vouches(marker, file, self.now))
    }

    /// Oldest first, and not yet described.
    pub fn marked(&self) -> Vec<Staged> {
        let staged = |file: &ObjectInfo| {
            let (name, marked) = (file.path.clone(), self.marker_for(file)?.modified);
            Some(Staged { name, size: file.size, modified: file.modified, marked, ..Staged::default() })
        };
        let mut marked: Vec<_> = self.files().filter_map(staged).collect();
        marked.sort_by_cached_key(Staged::order);
        // `cp -r` writes files and markers in any order, but the names that `stage` gave still tell theirs.
        if marked.iter().any(|file| timed_name(&file.name).is_some() && file.modified > file.marked) {
            marked.sort_by_cached_key(|file| timed_name(&file.name).map(str::to_owned));
        }
        marked
    }

    pub fn unmarked(&self) -> usize {
        self.files().filter(|file| self.find(&marker_of(&file.path)).is_none()).count()
    }

    /// Markers that vouch for no file.
    pub fn strays(&self) -> impl Iterator<Item = &String> {
        let is_stray = |name| self.find(name).and_then(|file| self.marker_for(file)).is_none();
        let markers = self.of_producers().map(|object| &object.path);
        markers.filter(move |path| path.strip_suffix(MARKER).is_some_and(is_stray))
    }

    pub fn still_holds(&self, file: &Staged) -> bool {
        self.find(&file.name).is_some_and(|found| file.looks_like(found)) && self.find(&marker_of(&file.name)).is_some()
    }
}

/// A file that is newer than its marker may be half written. There are two exceptions: a time far in the future comes
/// from a wrong clock, and a file that `stage` named is never rewritten, so it was only copied.
fn vouches(marker: &ObjectInfo, file: &ObjectInfo, now: i64) -> bool {
    let is_from_future = file.modified > now.max(marker.modified).saturating_add(15 * Millis::MINUTE);
    file.modified <= marker.modified
        || is_same_time(file.modified, marker.modified)
        || is_from_future
        || timed_name(&file.path).is_some()
}

/// Those of the markers that a second listing also finds stray, since one can see a marker and just miss its file.
pub fn still_stray(stage: &Storage, mut markers: Vec<String>) -> Result<Vec<String>> {
    if !markers.is_empty() {
        let listing = Listing::of(stage)?;
        let again: Vec<_> = listing.strays().collect();
        markers.retain(|marker| again.binary_search(&marker).is_ok());
    }
    Ok(markers)
}

/// How much one round takes. It always takes one file, however large.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub files: u64,
    pub bytes: u64,
}

#[derive(Default)]
pub struct Choice {
    pub files: Vec<Staged>,
    /// Those that we may not read, each with the reason. They can be neither loaded nor moved.
    pub forbidden: Vec<Staged>,
    pub waiting: usize,
}

/// Takes the oldest of the marked files. Gives nothing if one of them has just gone.
pub fn choose(stage: &Storage, mut marked: &[Staged], mut left: Bounds) -> Result<Option<Choice>> {
    let mut choice = Choice::default();
    loop {
        let (mut count, mut bytes) = (0, 0_u64);
        for file in marked.iter().take(usize::try_from(left.files).unwrap_or(usize::MAX)) {
            bytes = bytes.saturating_add(file.size);
            if bytes > left.bytes && count + choice.files.len() > 0 {
                break;
            }
            count += 1;
        }
        if count == 0 {
            return Ok(Some(Choice { waiting: marked.len(), ..choice }));
        }
        let taken;
        (taken, marked) = marked.split_at(count);
        for (file, sample) in taken.iter().zip(described(stage, taken)) {
            match sample {
                Ok(file) => {
                    left = Bounds { files: left.files - 1, bytes: left.bytes.saturating_sub(file.size) };
                    choice.files.push(file);
                }
                Err(failure) if failure.kind == FailureKind::Denied => {
                    choice.forbidden.push(Staged { error: Some(failure.message), ..file.clone() });
                }
                Err(failure) if failure.kind == FailureKind::NotFound => return Ok(None),
                Err(_) if !Listing::of(stage)?.still_holds(file) => return Ok(None),
                Err(failure) => return Err(failure.into_error("read", &file.name)),
            }
        }
    }
}

pub fn read_binding(stage: &Storage, table: &Table) -> Result<Option<Binding>> {
    let Some(bytes) = stage.read_one(BINDING)? else { return Ok(None) };
    checked(&bytes, table).map(Some)
}

pub fn bind(stage: &Storage, table: &Table) -> Result<Binding> {
    table.store()?;
    let ours = Binding { id: Id::random(&**table.platform()), table: table.fingerprint() };
    let mut retry = Retry::new(table.platform().clone(), Millis::MINUTE);
    match publish_settled(stage, BINDING, to_json(&ours)?.as_bytes(), &[], &mut retry)? {
        Winner::We => Ok(ours),
        Winner::Rival(theirs) => checked(&theirs, table),
    }
}

fn checked(bytes: &[u8], table: &Table) -> Result<Binding> {
    let binding: Binding = from_json(BINDING, bytes)?;
    if binding.table != table.fingerprint() {
        return Err(Error::invalid(
            "this stage folder feeds another table; use a new folder, or remove its `_lakelet` once that table is done with it",
        ));
    }
    Ok(binding)
}
