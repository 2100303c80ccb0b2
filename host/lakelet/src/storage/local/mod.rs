//! A folder on a local or mounted file system.
//!
//! Every object is written under a temporary name, synced, and renamed into place.

mod draft;
mod removal;
mod root;
mod walk;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, LazyLock};

use positioned_io::ReadAt;
use tokio::runtime::{Builder, Runtime};

use self::draft::{Draft, LARGE_WRITE};
use self::removal::Seen;
use self::root::Root;
use super::writes::Throttle;
use super::{Allowance, Failure, Listing, ObjectInfo, Outcome, PublishOutcome, ReadRequest, Store, Upload, Writes};

/// Only its pool of threads for blocking work is used, which starts them as needed.
static THREADS: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_current_thread().thread_name("lakelet-disk").build());

fn in_background(work: impl FnOnce() + Send + 'static) {
    match &*THREADS {
        Ok(threads) => drop(threads.spawn_blocking(work)),
        Err(_) => work(),
    }
}

/// Never `not-found`: a folder that is missing under a write says nothing about the object.
fn failure(verb: &str, path: &Path, error: &io::Error) -> Failure {
    let message = format!("cannot {verb} {}: {error}", path.display());
    match error.kind() {
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => Failure::denied(message),
        _ => Failure::failed(message),
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn read_failure(path: &Path, error: &io::Error) -> Failure {
    if is_absent(error) { Failure::not_found(path.display()) } else { failure("read", path, error) }
}

/// Java rewrites a hint in place, so a whole file may be shorter by now than it was found to be.
fn read_part(file: &File, range: Range<u64>, is_whole: bool) -> io::Result<Vec<u8>> {
    let length = range.end - range.start;
    if is_whole {
        let mut bytes = Vec::with_capacity(length as usize);
        return file.take(length).read_to_end(&mut bytes).map(|_| bytes);
    }
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(range.start, &mut bytes).map(|()| bytes)
}

fn object_info(path: String, metadata: &fs::Metadata) -> io::Result<ObjectInfo> {
    Ok(ObjectInfo { path, size: metadata.len(), modified: super::millis_since_1970(metadata.modified()?) })
}

#[derive(Clone)]
pub(super) struct LocalStore {
    root: Arc<Root>,
    throttle: Throttle,
    seen: Arc<Seen>,
}

impl LocalStore {
    pub fn new(folder: &Path) -> Outcome<Self> {
        Self::of(folder, false)
    }

    /// Other programs fill this one, so its empty folders stay, and a link is passed over in listings.
    pub fn shared(folder: &Path) -> Outcome<Self> {
        Self::of(folder, true)
    }

    fn of(folder: &Path, is_shared: bool) -> Outcome<Self> {
        let root = Root::new(folder, is_shared).map_err(|error| failure("use", folder, &error))?;
        Ok(Self { root: Arc::new(root), throttle: Throttle::default(), seen: Arc::default() })
    }

    fn read_one(&self, request: &ReadRequest, allowance: &Allowance) -> Outcome<Vec<u8>> {
        let (full, _) = self.root.find_file(&request.path)?;
        let failed = |error| read_failure(&full, &error);
        let file = File::open(&full).map_err(failed)?;
        // The size of what was opened, since a hint may have been replaced meanwhile.
        let metadata = file.metadata().map_err(failed)?;
        if self.root.is_shared {
            self.seen.note(&full, &metadata);
        }
        let range = allowance.admit(request, metadata.len())?;
        read_part(&file, range, request.range.is_none()).map_err(failed)
    }

    /// Syncs run side by side, which lets the file system commit them as a group.
    fn create_later(
        &self,
        path: &str,
        bytes: usize,
        writes: &Arc<Writes>,
        draft: impl FnOnce() -> Outcome<Draft> + Send + 'static,
    ) {
        let permit = self.throttle.admit(bytes);
        let write = writes.begin(path);
        in_background(move || {
            write.end(draft().and_then(Draft::create));
            drop(permit);
        });
    }
}

impl Store for LocalStore {
    fn url(&self) -> Option<String> {
        self.root.absolute_path()
    }

    fn read(&self, requests: Vec<ReadRequest>, allowance: &Allowance) -> Vec<Outcome<Vec<u8>>> {
        requests.iter().map(|request| self.read_one(request, allowance)).collect()
    }

    fn inspect(&self, paths: Vec<String>) -> Vec<Outcome<ObjectInfo>> {
        let inspect = |path: String| {
            let (full, metadata) = self.root.find_file(&path)?;
            object_info(path, &metadata).map_err(|error| failure("inspect", &full, &error))
        };
        paths.into_iter().map(inspect).collect()
    }

    fn list(&self, folder: &str) -> Listing {
        self.seen.forget();
        Box::new(walk::Walk::new(&self.root, folder))
    }

    fn folders(&self) -> Outcome<Vec<String>> {
        let root = self.root.resolve("")?;
        walk::folders_in(&root).map_err(|error| failure("list", &root, &error))
    }

    fn remove_empty_folders(&self, top: &str) -> Outcome<()> {
        let top = self.root.resolve(top)?;
        walk::remove_empty_folders(&top).map_err(|error| failure("remove", &top, &error))
    }

    fn put(&self, path: &str, bytes: Vec<u8>, writes: &Arc<Writes>) -> Outcome<()> {
        let (root, target) = (Arc::clone(&self.root), self.root.resolve(path)?);
        self.create_later(path, bytes.len(), writes, move || Draft::holding(&root, target, &bytes));
        Ok(())
    }

    fn upload(&self, path: &str) -> Outcome<Box<dyn Upload>> {
        let draft = Draft::new(&self.root, self.root.resolve(path)?)?;
        Ok(Box::new(LocalUpload { store: self.clone(), path: path.to_owned(), draft: Some(draft), writing: None }))
    }

    fn sync(&self, paths: &[String]) -> Outcome<()> {
        self.root.sync_folders(paths)
    }

    fn publish(&self, path: &str, bytes: Vec<u8>) -> Outcome<PublishOutcome> {
        let outcome = Draft::holding(&self.root, self.root.resolve(path)?, &bytes)?.publish()?;
        // It is visible by now, so a failure to sync can no longer be a plain failure.
        if outcome == PublishOutcome::Created && self.root.sync_folders(&[path]).is_err() {
            return Ok(PublishOutcome::Unknown);
        }
        Ok(outcome)
    }

    fn rename_folder(&self, from: &str, to: &str) -> crate::Result<()> {
        let rename = || {
            let (old, new) = (self.root.resolve(from)?, self.root.resolve(to)?);
            fs::rename(&old, &new).map_err(|error| failure("rename", &old, &error))?;
            self.root.sync_folders(&[from, to])
        };
        rename().map_err(super::storage_error)
    }

    fn replace(&self, path: &str, bytes: Vec<u8>) -> Outcome<()> {
        Draft::holding(&self.root, self.root.resolve(path)?, &bytes)?.replace()?;
        self.root.sync_folders(&[path])
    }

    fn delete(&self, paths: &[String]) -> Outcome<()> {
        let mut removed = Vec::new();
        let outcome = paths.iter().try_for_each(|path| {
            let full = self.root.resolve(path)?;
            match self.seen.remove(&full) {
                Ok(()) => removed.push(path),
                Err(error) if is_absent(&error) || full.is_dir() => return Ok(()),
                Err(error) => return Err(failure("delete", &full, &error)),
            }
            self.root.remove_empty_folders(&full);
            Ok(())
        });
        outcome.and(self.root.sync_folders(&removed))
    }
}

struct LocalUpload {
    store: LocalStore,
    path: String,
    /// Absent after a failure, and while another thread writes to it.
    draft: Option<Draft>,
    /// Gives it back.
    writing: Option<Receiver<Outcome<Draft>>>,
}

impl LocalUpload {
    fn take_draft(&mut self) -> Outcome<Draft> {
        let draft = self.draft.take().map(Ok).or_else(|| self.writing.take()?.recv().ok());
        draft.unwrap_or_else(|| Err(Failure::failed(format!("{} was not written", self.path))))
    }
}

impl Upload for LocalUpload {
    fn write(&mut self, bytes: Vec<u8>) -> Outcome<()> {
        let mut draft = self.take_draft()?;
        if bytes.len() < LARGE_WRITE {
            return draft.write(&bytes).map(|()| self.draft = Some(draft));
        }
        let (permit, (sender, receiver)) = (self.store.throttle.admit(bytes.len()), mpsc::channel());
        self.writing = Some(receiver);
        in_background(move || {
            let written = draft.write(&bytes).map(|()| draft);
            drop((bytes, permit));
            let _ = sender.send(written);
        });
        Ok(())
    }

    fn finish(mut self: Box<Self>, writes: &Arc<Writes>) -> Outcome<()> {
        let draft = self.take_draft()?;
        self.store.create_later(&self.path, 0, writes, move || Ok(draft));
        Ok(())
    }
}

/// Waits for a write under way, so that the draft is gone with the upload.
impl Drop for LocalUpload {
    fn drop(&mut self) {
        drop(self.writing.take().map(|draft| draft.recv()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_come_with_the_first_object_and_go_with_the_last() {
        let folder = tempfile::tempdir().unwrap();
        let is_empty = || fs::read_dir(folder.path()).unwrap().next().is_none();
        let (store, writes) = (LocalStore::new(&folder.path().join("shop.db/orders")).unwrap(), Writes::new(None));
        assert!(store.list("").next().is_none() && is_empty());

        let upload = store.upload("day=1/bucket-0/a").unwrap();
        let listed = store.list("").next().unwrap().unwrap().path;
        assert!(listed.starts_with("day=1/bucket-0/.a.") && listed.ends_with(".tmp"), "{listed}");
        drop(upload);
        assert!(is_empty());

        store.put("day=1/bucket-0/a", vec![1], &writes).unwrap();
        writes.flush(&store).unwrap();
        store.delete(&["day=1/bucket-0/a".into()]).unwrap();
        assert!(is_empty());
    }

    #[test]
    fn removing_empty_folders_fails_no_other_writer() {
        let folder = tempfile::tempdir().unwrap();
        std::thread::scope(|scope| {
            for writer in 0..4 {
                let store = LocalStore::new(&folder.path().join("t")).unwrap();
                scope.spawn(move || {
                    for _ in 0..500 {
                        store.upload(&format!("a/b/c/{writer}")).unwrap().write(vec![1]).unwrap();
                        assert!(store.list("").all(|object| object.is_ok()));
                    }
                });
            }
        });
    }

    #[test]
    fn a_file_that_has_shrunk_is_read_whole_but_not_by_range() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "1").unwrap();
        assert_eq!(read_part(file.as_file(), 0..2, true).unwrap(), b"1");
        assert!(read_part(file.as_file(), 0..2, false).is_err());
    }

    #[test]
    fn a_file_in_the_way_is_a_failure_and_not_an_absence() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("t"), "").unwrap();
        let store = LocalStore::new(&folder.path().join("t")).unwrap();
        assert_eq!(store.publish("schema/schema-0", vec![1]).unwrap_err().kind, super::super::FailureKind::Failed);
    }
}
