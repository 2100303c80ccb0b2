//! Saves a new writer on an object store from reading a snapshot's small files one by one.
//!
//! The delta manifest list encloses copies of them. None of these files ever changes, so a path is key enough.

use std::collections::HashMap;
use std::rc::Rc;

use super::{Table, is_foreign};
use crate::base::error::Result;
use crate::format::snapshot::Snapshot;
use crate::format::{enclosure, paths};

/// The largest file to enclose, and the most in one list.
pub const SMALL_BYTES: usize = 16 << 10;
const ENCLOSED_BYTES: usize = 64 << 10;

const HELD_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(super) struct Held {
    files: HashMap<String, Rc<[u8]>>,
    bytes: usize,
}

impl Held {
    fn add(&mut self, path: String, bytes: Rc<[u8]>) {
        if self.bytes + bytes.len() > HELD_BYTES {
            *self = Self::default();
        }
        self.bytes += bytes.len();
        self.files.insert(path, bytes);
    }
}

impl Table {
    /// On a disk a read costs less than the copies would.
    pub fn encloses(&self) -> bool {
        !self.renames.is_on_disk
    }

    /// Reads the snapshots' delta lists, and holds them and what they enclose. A missing one is left to its reader.
    pub fn read_enclosed(&self, snapshots: &[Snapshot]) -> Result<()> {
        if !self.encloses() {
            return Ok(());
        }
        let ours = snapshots.iter().filter(|snapshot| !is_foreign(snapshot));
        let mut lists: Vec<_> = ours.map(|snapshot| paths::manifest(&snapshot.delta_manifest_list)).collect();
        lists.retain(|path| self.held(path).is_none());
        for (path, list) in lists.iter().zip(self.storage.read_optional(&lists)?) {
            let (Some(list), held) = (list, &mut self.cache.borrow_mut().held) else { continue };
            enclosure::take(&list).into_iter().flatten().for_each(|(path, bytes)| held.add(path, bytes.into()));
            held.add(path.clone(), list.into());
        }
        Ok(())
    }

    pub fn held(&self, path: &str) -> Option<Rc<[u8]>> {
        self.cache.borrow().held.files.get(path).cloned()
    }

    /// Keeps a file that a later list may enclose.
    pub fn hold(&self, path: &str, bytes: &[u8]) {
        if self.encloses() && bytes.len() <= SMALL_BYTES {
            self.cache.borrow_mut().held.add(path.to_owned(), bytes.into());
        }
    }

    /// Like `Storage::read_optional`, for manifests and their lists.
    pub fn read_unless_held(&self, paths: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        let held: Vec<_> = paths.iter().map(|path| self.held(path)).collect();
        let unread = paths.iter().zip(&held).filter(|(_, held)| held.is_none()).map(|(path, _)| path.clone());
        let mut read = self.storage.read_optional(&unread.collect::<Vec<_>>())?.into_iter();
        Ok(held.into_iter().map(|held| held.map_or_else(|| read.next().flatten(), |it| Some(it.to_vec()))).collect())
    }

    /// Adds to a new delta list those of these files that are held, from the first and as far as there is room.
    /// Nothing else is held afterwards.
    pub fn enclose(&self, (path, list): (&str, &[u8]), wanted: &[String]) -> Result<Vec<u8>> {
        let mut kept = Held::default();
        let found: Vec<_> = wanted.iter().filter_map(|path| Some((path, self.held(path)?))).collect();
        let mut files = Vec::new();
        for (path, bytes) in &found {
            if kept.bytes + bytes.len() <= ENCLOSED_BYTES {
                kept.add((*path).clone(), bytes.clone());
                files.push((path.as_str(), &**bytes));
            }
        }
        let list = enclosure::add(list, &files)?;
        kept.add(path.to_owned(), list[..].into());
        self.cache.borrow_mut().held = kept;
        Ok(list)
    }
}
