//! A backup's restore points, and checking their files.

use std::collections::{BTreeMap, BTreeSet};

use super::records::{Contents, FileChecksum, Mark, ORIGIN, PROPERTY, TAG};
use crate::base::env::{Storage, Transfer, transfer};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::snapshot::{FOLDER, Snapshot, numbered};
use crate::table::transaction::records::from_json;

const CHECK_WINDOW: u64 = 16 << 20;

#[derive(Clone, PartialEq)]
pub struct Point {
    pub snapshot: Snapshot,
    pub mark: Mark,
}

pub fn tag_path(point: u64) -> String {
    format!("tag/tag-{TAG}{point}")
}

impl Point {
    /// Nothing, if the snapshot is not a restore point.
    pub fn parse(path: &str, bytes: &[u8]) -> Result<Option<Self>> {
        let snapshot = Snapshot::parse(path, bytes)?;
        let json = snapshot.properties.as_ref().and_then(|properties| properties.get(PROPERTY));
        let mark = json.map(|json| from_json(path, json.as_bytes())).transpose()?;
        Ok(mark.map(|mark| Self { snapshot, mark }))
    }

    pub fn contents(&self, backup: &Storage) -> Result<Contents> {
        let file = &self.mark.contents;
        from_json(&file.path, &read_checked(backup, std::slice::from_ref(file))?[0])
    }
}

/// For small files.
pub fn read_checked(backup: &Storage, files: &[FileChecksum]) -> Result<Vec<Vec<u8>>> {
    let read = backup.read_all(&files.iter().map(|file| file.path.clone()).collect::<Vec<_>>())?;
    match files.iter().zip(&read).find(|(file, bytes)| FileChecksum::of(&file.path, bytes) != **file) {
        Some((file, _)) => Err(Error::corrupt(&file.path, "its checksum is not the recorded one")),
        None => Ok(read),
    }
}

/// Each point is stored twice, as a snapshot and as a tag. Either will do.
#[derive(Default)]
pub struct Points {
    pub sound: BTreeMap<u64, Point>,
    pub damaged: Vec<(u64, Error)>,
}

impl Points {
    /// A table that is not a backup has none.
    pub fn of(backup: &Storage) -> Result<Self> {
        let mut points = Self::default();
        if backup.read_one(ORIGIN)?.is_none() {
            return Ok(points);
        }
        let (mut ids, mut paths) = (Vec::new(), Vec::new());
        for (folder, prefix) in [(FOLDER, "snapshot/snapshot-"), ("tag", &format!("tag/tag-{TAG}"))] {
            for object in backup.list(folder)? {
                if let Some(id) = numbered(&object.path, prefix) {
                    ids.push(id);
                    paths.push(object.path);
                }
            }
        }
        for ((id, path), bytes) in ids.into_iter().zip(&paths).zip(backup.read_optional(&paths)?) {
            match bytes.map_or(Ok(None), |bytes| Point::parse(path, &bytes)) {
                Ok(None) => {}
                Ok(Some(point)) if points.sound.get(&id).is_some_and(|twin| *twin != point) => {
                    points.sound.remove(&id);
                    points.damaged.push((id, Error::corrupt(path, format!("it differs from {}", Snapshot::path(id)))));
                }
                Ok(Some(point)) => drop(points.sound.insert(id, point)),
                Err(error) if error.kind == ErrorKind::Corrupt => points.damaged.push((id, error)),
                Err(error) => return Err(error),
            }
        }
        Ok(points)
    }
}

/// Checks every file of one restore point, or of all, against its checksum. Gives the count of files, and the damage.
pub fn check_sums(backup: &Storage, only: Option<u64>) -> Result<(usize, Vec<Error>)> {
    let Points { sound, damaged } = Points::of(backup)?;
    let is_meant = |id: u64| only.is_none_or(|only| only == id);
    let mut damage: Vec<_> = damaged.into_iter().filter(|(id, _)| is_meant(*id)).map(|(_, error)| error).collect();
    let mut note = |result: Result<()>| match result {
        Err(error) if error.kind == ErrorKind::Corrupt => {
            damage.push(error);
            Ok(())
        }
        result => result,
    };
    let mut files = BTreeSet::new();
    for point in sound.values().filter(|point| is_meant(point.snapshot.id)) {
        note(point.contents(backup).map(|contents| files.extend(contents.metadata.into_iter().chain(contents.files))))?;
    }
    let paths: Vec<_> = files.iter().map(|file| file.path.clone()).collect();
    let (mut whole, mut sums) = (Vec::new(), Vec::new());
    for (file, found) in files.iter().zip(backup.inspect(&paths)?) {
        note(check_size(&file.path, Some(file.size), found.map(|object| object.size)).map(|size| {
            whole.push(Transfer { from: file.path.clone(), to: None, size, expected: None });
            sums.push(file.crc32);
        }))?;
    }
    let total = whole.iter().map(|file| file.size).sum();
    let found =
        transfer(backup, backup, &whole, CHECK_WINDOW, &|done| backup.platform().progress("checksum", done, total))?;
    for (file, _) in whole.iter().zip(sums.into_iter().zip(found)).filter(|(_, (recorded, found))| recorded != found) {
        note(Err(Error::corrupt(&file.from, "its checksum is not the recorded one")))?;
    }
    Ok((files.len(), damage))
}

/// Gives the size that was found.
pub fn check_size(path: &str, recorded: Option<u64>, found: Option<u64>) -> Result<u64> {
    match (recorded, found) {
        (_, None) => Err(Error::new(ErrorKind::Corrupt, format!("{path} is missing")).at_path(path)),
        (Some(recorded), Some(found)) if recorded != found => {
            Err(Error::corrupt(path, format!("its size is {found}, but is recorded as {recorded}")))
        }
        (_, Some(found)) => Ok(found),
    }
}
