//! Lists the files under a folder, with one folder open at a time.

use std::fs::{self, DirEntry, ReadDir};
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::root::{Root, link_refused};
use super::{failure, is_absent, object_info};
use crate::storage::{ObjectInfo, Outcome};

/// What vanishes during the walk is left out. Any other trouble is a failure, a link too:
/// a listing that silently lacked a tag would let `clean` delete that tag's files.
pub(super) struct Walk {
    root: Arc<Root>,
    unvisited: Vec<String>,
    open: Option<(String, ReadDir)>,
}

impl Walk {
    pub fn new(root: &Arc<Root>, folder: &str) -> Self {
        Self { root: Arc::clone(root), unvisited: vec![folder.to_owned()], open: None }
    }

    fn advance(&mut self) -> Outcome<Option<ObjectInfo>> {
        loop {
            let Some((folder, entries)) = &mut self.open else {
                let Some(folder) = self.unvisited.pop() else { return Ok(None) };
                let full = self.root.resolve(&folder)?;
                let entries = unless_absent(self.root.look_up(&full, fs::read_dir));
                let entries = entries.map_err(|error| failure("list", &full, &error))?;
                self.open = entries.map(|entries| (folder, entries));
                continue;
            };
            let entry = unless_absent(entries.next().transpose());
            let Some(entry) = entry.map_err(|error| failure("list", folder.as_ref(), &error))?.flatten() else {
                self.open = None;
                continue;
            };
            // Paimon cannot refer to a name that is not UTF-8.
            let Ok(name) = entry.file_name().into_string() else { continue };
            let path = if folder.is_empty() { name } else { format!("{folder}/{name}") };
            if let Some(object) = self.visit(path, &entry)? {
                return Ok(Some(object));
            }
        }
    }

    fn visit(&mut self, path: String, entry: &DirEntry) -> Outcome<Option<ObjectInfo>> {
        let failed = |error| failure("list", &entry.path(), &error);
        match unless_absent(entry.metadata()).map_err(failed)? {
            Some(metadata) if metadata.is_file() => return object_info(path, &metadata).map(Some).map_err(failed),
            Some(metadata) if metadata.is_symlink() && !self.root.is_shared => return Err(link_refused(&entry.path())),
            Some(metadata) if metadata.is_dir() => self.unvisited.push(path),
            _ => {}
        }
        Ok(None)
    }
}

/// Links to folders count too.
pub(super) fn folders_in(folder: &Path) -> io::Result<Vec<String>> {
    let entries = unless_absent(fs::read_dir(folder))?.into_iter().flatten().collect::<io::Result<Vec<_>>>()?;
    let folders = entries.iter().filter(|entry| entry.path().is_dir());
    Ok(folders.filter_map(|entry| entry.file_name().into_string().ok()).collect())
}

pub(super) fn remove_empty_folders(folder: &Path) -> io::Result<()> {
    if folder.is_symlink() {
        return Ok(());
    }
    folders_in(folder)?.iter().try_for_each(|name| remove_empty_folders(&folder.join(name)))?;
    match unless_absent(fs::remove_dir(folder)) {
        Err(error) if error.kind() != io::ErrorKind::DirectoryNotEmpty => Err(error),
        _ => Ok(()),
    }
}

fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if is_absent(&error) => Ok(None),
        other => other.map(Some),
    }
}

impl Iterator for Walk {
    type Item = Outcome<ObjectInfo>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().transpose()
    }
}
