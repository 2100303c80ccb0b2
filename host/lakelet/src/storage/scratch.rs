//! Where a writer's rows wait: in memory up to a budget, then in files that have no name,
//! so that even a killed process leaves nothing behind.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::SystemTime;

use positioned_io::{RandomAccessFile, ReadAt, WriteAt};

use super::{Allowance, Failure, Listing, ObjectInfo, Outcome, PublishOutcome, ReadRequest, Store, Upload, Writes};
use crate::sync::lock;

/// Objects share files of about this size, to keep few open. A file goes with its last object.
const SEGMENT_BYTES: u64 = 256 << 20;
/// Smaller writes to an upload are joined.
const SMALLEST_PIECE: usize = 64 << 10;

#[derive(Clone)]
pub(crate) struct ScratchStore(Arc<Space>);

struct Space {
    objects: Mutex<BTreeMap<String, Arc<Object>>>,
    memory: u64,
    /// The bytes of memory still free.
    room: Arc<AtomicU64>,
    folder: PathBuf,
    /// The file that is being filled, and its end.
    segment: Mutex<(Weak<File>, u64)>,
}

#[derive(Default)]
struct Object {
    /// Each with the part of the object that it holds.
    pieces: Vec<(Range<u64>, Piece)>,
    size: u64,
    modified: i64,
}

enum Piece {
    Memory {
        bytes: Vec<u8>,
        room: Arc<AtomicU64>,
    },
    Disk {
        file: Arc<File>,
        offset: u64,
        length: u64,
    },
    /// Input, which the writer's queue bounds.
    #[cfg(feature = "input")]
    Input(arrow_buffer::Buffer),
}

impl Drop for Piece {
    fn drop(&mut self) {
        match self {
            Self::Memory { bytes, room } => _ = room.fetch_add(bytes.len() as u64, Relaxed),
            Self::Disk { file, offset, length } => give_back(file, *offset, *length),
            #[cfg(feature = "input")]
            Self::Input(_) => {}
        }
    }
}

/// Frees a part of a file that other objects keep alive. Where that fails, it goes with the file.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn give_back(file: &File, offset: u64, length: u64) {
    let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
    // SAFETY: the call takes an open descriptor and no memory.
    unsafe { libc::fallocate(std::os::fd::AsRawFd::as_raw_fd(file), mode, offset as i64, length as i64) };
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
fn give_back(_file: &File, _offset: u64, _length: u64) {}

impl Object {
    fn read(&self, wanted: Range<u64>) -> io::Result<Vec<u8>> {
        let mut result = Vec::with_capacity((wanted.end - wanted.start) as usize);
        let first = self.pieces.partition_point(|(span, _)| span.end <= wanted.start);
        for (span, piece) in self.pieces[first..].iter().take_while(|(span, _)| span.start < wanted.end) {
            let (from, to) = (wanted.start.max(span.start) - span.start, wanted.end.min(span.end) - span.start);
            match piece {
                Piece::Memory { bytes, .. } => result.extend_from_slice(&bytes[from as usize..to as usize]),
                #[cfg(feature = "input")]
                Piece::Input(bytes) => result.extend_from_slice(&bytes[from as usize..to as usize]),
                Piece::Disk { file, offset, .. } => {
                    let filled = result.len();
                    result.resize(filled + (to - from) as usize, 0);
                    file.read_exact_at(offset + from, &mut result[filled..])?;
                }
            }
        }
        Ok(result)
    }

    fn info(&self, path: &str) -> ObjectInfo {
        ObjectInfo { path: path.to_owned(), size: self.size, modified: self.modified }
    }
}

impl ScratchStore {
    pub fn new(memory: u64, folder: PathBuf) -> Self {
        let room = Arc::new(AtomicU64::new(memory));
        Self(Arc::new(Space { objects: Mutex::default(), memory, room, folder, segment: Mutex::default() }))
    }

    /// The most that it keeps in memory.
    pub fn memory(&self) -> u64 {
        self.0.memory
    }

    /// Makes these parts an object, without copying them. Gives its path and its size.
    #[cfg(feature = "input")]
    pub fn spool(&self, parts: Vec<arrow_buffer::Buffer>) -> (String, u64) {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let (path, mut object) = (format!("input-{}", NEXT.fetch_add(1, Relaxed)), Object::default());
        for part in parts {
            let start = object.size;
            object.size += part.len() as u64;
            object.pieces.push((start..object.size, Piece::Input(part)));
        }
        let size = object.size;
        self.create(&path, object);
        (path, size)
    }

    fn find(&self, path: &str) -> Outcome<Arc<Object>> {
        lock(&self.0.objects).get(path).cloned().ok_or_else(|| Failure::not_found(format_args!("scratch {path}")))
    }

    fn append(&self, object: &mut Object, mut bytes: Vec<u8>) -> Outcome<()> {
        let length = bytes.len() as u64;
        if length == 0 {
            return Ok(());
        }
        let piece = if self.0.room.try_update(Relaxed, Relaxed, |room| room.checked_sub(length)).is_ok() {
            bytes.shrink_to_fit();
            Piece::Memory { bytes, room: Arc::clone(&self.0.room) }
        } else {
            self.spill(&bytes).map_err(|error| self.failure(&error))?
        };
        object.pieces.push((object.size..object.size + length, piece));
        object.size += length;
        Ok(())
    }

    fn spill(&self, bytes: &[u8]) -> io::Result<Piece> {
        let mut segment = lock(&self.0.segment);
        let (file, offset) = match segment.0.upgrade().filter(|_| segment.1 < SEGMENT_BYTES) {
            Some(file) => (file, segment.1),
            None => (Arc::new(tempfile::tempfile_in(&self.0.folder)?), 0),
        };
        *segment = (Arc::downgrade(&file), offset + bytes.len() as u64);
        drop(segment);
        RandomAccessFile::try_new(file.try_clone()?)?.write_all_at(offset, bytes)?;
        Ok(Piece::Disk { file, offset, length: bytes.len() as u64 })
    }

    fn whole(&self, bytes: Vec<u8>) -> Outcome<Object> {
        let mut object = Object::default();
        self.append(&mut object, bytes)?;
        Ok(object)
    }

    /// Says whether the name was free.
    fn create(&self, path: &str, object: Object) -> bool {
        let mut objects = lock(&self.0.objects);
        !objects.contains_key(path) && objects.insert(path.to_owned(), stamped(object)).is_none()
    }

    fn failure(&self, error: &io::Error) -> Failure {
        Failure::failed(format!("cannot use the scratch folder {}: {error}", self.0.folder.display()))
    }
}

fn stamped(object: Object) -> Arc<Object> {
    Arc::new(Object { modified: super::millis_since_1970(SystemTime::now()), ..object })
}

impl Store for ScratchStore {
    fn read(&self, requests: Vec<ReadRequest>, allowance: &Allowance) -> Vec<Outcome<Vec<u8>>> {
        let read = |request: &ReadRequest| {
            let object = self.find(&request.path)?;
            object.read(allowance.admit(request, object.size)?).map_err(|error| self.failure(&error))
        };
        requests.iter().map(read).collect()
    }

    fn inspect(&self, paths: Vec<String>) -> Vec<Outcome<ObjectInfo>> {
        paths.iter().map(|path| Ok(self.find(path)?.info(path))).collect()
    }

    fn list(&self, folder: &str) -> Listing {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let objects = lock(&self.0.objects);
        let inside = objects.range(prefix.clone()..).take_while(|(path, _)| path.starts_with(&prefix));
        Box::new(inside.map(|(path, object)| Ok(object.info(path))).collect::<Vec<_>>().into_iter())
    }

    fn upload(&self, path: &str) -> Outcome<Box<dyn Upload>> {
        let (store, path) = (self.clone(), path.to_owned());
        Ok(Box::new(ScratchUpload { store, path, object: Object::default(), tail: Vec::new() }))
    }

    fn publish(&self, path: &str, bytes: Vec<u8>) -> Outcome<PublishOutcome> {
        Ok(if self.create(path, self.whole(bytes)?) { PublishOutcome::Created } else { PublishOutcome::Exists })
    }

    fn replace(&self, path: &str, bytes: Vec<u8>) -> Outcome<()> {
        let object = stamped(self.whole(bytes)?);
        lock(&self.0.objects).insert(path.to_owned(), object);
        Ok(())
    }

    fn delete(&self, paths: &[String]) -> Outcome<()> {
        for path in paths {
            // Freed outside the lock, which readers are waiting for.
            let removed = lock(&self.0.objects).remove(path);
            drop(removed);
        }
        Ok(())
    }
}

struct ScratchUpload {
    store: ScratchStore,
    path: String,
    object: Object,
    tail: Vec<u8>,
}

impl ScratchUpload {
    fn append_tail(&mut self) -> Outcome<()> {
        self.store.append(&mut self.object, std::mem::take(&mut self.tail))
    }
}

impl Upload for ScratchUpload {
    fn write(&mut self, bytes: Vec<u8>) -> Outcome<()> {
        if self.tail.is_empty() || bytes.len() >= SMALLEST_PIECE {
            self.append_tail()?;
            self.tail = bytes;
        } else {
            self.tail.extend_from_slice(&bytes);
        }
        if self.tail.len() >= SMALLEST_PIECE { self.append_tail() } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>, _writes: &Arc<Writes>) -> Outcome<()> {
        self.append_tail()?;
        if self.store.create(&self.path, self.object) { Ok(()) } else { Err(Failure::taken(&self.path)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_passes_the_budget_needs_the_folder_and_deleting_makes_room() {
        let folder = tempfile::tempdir().unwrap();
        let (store, writes) = (ScratchStore::new(100, folder.path().join("missing")), Writes::new(None));
        store.put("a", vec![1; 100], &writes).unwrap();
        let failure = store.put("b", vec![2; 1], &writes).unwrap_err();
        assert!(failure.message.contains("scratch folder"), "{}", failure.message);
        store.delete(&["a".into()]).unwrap();
        store.put("b", vec![2; 100], &writes).unwrap();
    }

    #[test]
    fn spilled_objects_have_no_name_and_their_file_goes_with_the_last() {
        let folder = tempfile::tempdir().unwrap();
        let store = ScratchStore::new(0, folder.path().to_owned());
        store.put("a", vec![1; 100], &Writes::new(None)).unwrap();
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
        assert_eq!(lock(&store.0.segment).0.strong_count(), 1);
        store.delete(&["a".into()]).unwrap();
        assert_eq!(lock(&store.0.segment).0.strong_count(), 0);
    }
}
