//! The store's folder and those under it.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::thread;

use super::{failure, is_absent, read_failure};
use crate::storage::{Failure, Outcome};

/// Syncs that run side by side share the disk's flushes, which pays for a write to many partitions.
const SYNC_THREADS: usize = 16;
const FOLDERS_FOR_A_THREAD: usize = 16;

pub(super) struct Root {
    path: PathBuf,
    /// The nearest folder that existed at first: the root or one above it. Those below are ours to sync and remove.
    base: PathBuf,
    pub is_shared: bool,
}

pub(super) fn link_refused(link: &Path) -> Failure {
    Failure::denied(format!("{} is a symbolic link, and none is followed inside a table", link.display()))
}

impl Root {
    pub fn absolute_path(&self) -> Option<String> {
        std::path::absolute(&self.path).ok()?.to_str().map(|path| path.replace(std::path::MAIN_SEPARATOR, "/"))
    }

    pub fn new(folder: &Path, is_shared: bool) -> io::Result<Self> {
        let mut path = PathBuf::new();
        for part in std::path::absolute(folder)?.components() {
            // Else `missing/..` would look empty until the first write makes `missing`.
            if part == Component::ParentDir && !path.exists() {
                path.pop();
            } else {
                path.push(part);
            }
        }
        let base = path.ancestors().find(|folder| folder.exists()).unwrap_or(&path).to_owned();
        Ok(Self { path, base, is_shared })
    }

    /// The full path, unless a link is on the way. The component cannot make links, so none appears by its doing.
    pub fn resolve(&self, path: &str) -> Outcome<PathBuf> {
        let mut full = self.path.clone();
        for part in path.split('/').filter(|part| !part.is_empty()) {
            // They would begin a folder, a drive or a stream, and Paimon escapes both.
            if cfg!(windows) && part.contains(['\\', ':']) {
                return Err(Failure::denied(format!("Windows has no file named {part:?}")));
            }
            full.push(part);
            if full.is_symlink() {
                return Err(link_refused(&full));
            }
        }
        Ok(full)
    }

    /// Only regular files are objects. Opening a pipe would wait for ever.
    pub fn find_file(&self, path: &str) -> Outcome<(PathBuf, Metadata)> {
        let full = self.resolve(path)?;
        let metadata = self.look_up(&full, fs::metadata).map_err(|error| read_failure(&full, &error))?;
        if metadata.is_file() { Ok((full, metadata)) } else { Err(Failure::not_found(full.display())) }
    }

    /// An NFS client remembers for up to a minute that a name was missing, which could hide a new tag from expiry.
    /// Opening a folder makes it ask the server whether the folder has changed, so an absence is checked again then.
    pub fn look_up<'a, T>(&self, full: &'a Path, look: impl Fn(&'a Path) -> io::Result<T>) -> io::Result<T> {
        look(full).or_else(|error| {
            if error.kind() != ErrorKind::NotFound {
                return Err(error);
            }
            let folders: Vec<_> = self.folders_above(full).collect();
            folders.into_iter().rev().for_each(|folder| drop(fs::read_dir(folder)));
            look(full)
        })
    }

    fn folders_above<'a>(&'a self, file: &'a Path) -> impl Iterator<Item = &'a Path> {
        file.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.base))
    }

    /// Removal fails on a folder that holds anything, and a writer whose empty folder vanishes makes it again.
    pub fn remove_empty_folders(&self, file: &Path) {
        let _ = self
            .folders_above(file)
            .filter(|folder| *folder != self.base && !self.keeps(folder))
            .try_for_each(fs::remove_dir);
    }

    fn keeps(&self, folder: &Path) -> bool {
        self.is_shared && !["_lakelet", "_failed"].iter().any(|ours| folder.starts_with(self.path.join(ours)))
    }

    /// Makes the names of these objects durable, or their removal. That takes every folder
    /// on the way, since the process that made one may not have synced its parent yet.
    pub fn sync_folders(&self, paths: &[impl AsRef<str>]) -> Outcome<()> {
        // It cannot open a folder as a file, and NTFS journals the names by itself.
        if cfg!(windows) {
            return Ok(());
        }
        let files: Vec<_> = paths.iter().map(|path| self.path.join(path.as_ref())).collect();
        let folders: BTreeSet<_> = files.iter().flat_map(|file| self.folders_above(file)).collect();
        let folders = Vec::from_iter(folders);
        let mut shares = folders.chunks(folders.len().div_ceil(SYNC_THREADS).max(FOLDERS_FOR_A_THREAD));
        let own_share = shares.next().unwrap_or_default();
        thread::scope(|scope| {
            let start = |share| (share, thread::Builder::new().spawn_scoped(scope, move || self.sync_each(share)));
            let others: Vec<_> = shares.map(start).collect();
            self.sync_each(own_share)?;
            others.into_iter().try_for_each(|(share, thread)| {
                thread.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(|| self.sync_each(share))
            })
        })
    }

    fn sync_each(&self, folders: &[&Path]) -> Outcome<()> {
        folders.iter().try_for_each(|folder| match File::open(folder).and_then(|open| open.sync_all()) {
            Err(error) if !self.needs_no_sync(folder, &error) => Err(failure("sync", folder, &error)),
            _ => Ok(()),
        })
    }

    fn needs_no_sync(&self, folder: &Path, error: &io::Error) -> bool {
        match error.kind() {
            // Some network file systems cannot sync a folder, and have made its changes durable already.
            ErrorKind::InvalidInput | ErrorKind::Unsupported => true,
            ErrorKind::PermissionDenied => !folder.starts_with(&self.path),
            _ => is_absent(error),
        }
    }
}
