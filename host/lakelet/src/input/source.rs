//! The bytes of an input: a local file, a pipe or an object on a store.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::BATCH_BYTES;
use super::error::{InputError, Result};
use super::ranges::{Ranges, Store};
use super::stamp::Stamp;
use crate::storage::RemoteFile;
use crate::{Error, ErrorKind, Options};

const STANDARD_INPUT: &str = "standard input";

pub(super) type Stream = Box<dyn Read + Send>;

#[derive(Clone)]
pub(super) struct Source {
    name: Arc<str>,
    place: Place,
    /// Of a local file. An object is checked by each read.
    stamp: Option<Stamp>,
    scratch: Scratch,
    options: Options,
    /// Tests make it tiny.
    pub batch_bytes: usize,
    bytes_read: Arc<AtomicU64>,
}

#[derive(Clone)]
enum Place {
    /// Opened only when read, since a write may have more files than a process can hold open.
    Path(PathBuf, u64),
    Held(Store, u64),
    Pipe(PathBuf),
    StandardInput,
}

impl Source {
    pub fn standard_input(options: &Options) -> Self {
        const PATH: &str = "/dev/stdin";
        let stamp = fs::metadata(PATH).ok().and_then(|metadata| Stamp::of(PATH, &metadata));
        Self { stamp, ..Self::at(STANDARD_INPUT, Place::StandardInput, options) }
    }

    /// A file or a pipe.
    pub fn local(name: &str, options: &Options) -> Result<Self> {
        let metadata = fs::metadata(name).map_err(|error| unreadable(name, &error))?;
        let place =
            if metadata.is_file() { Place::Path(name.into(), metadata.len()) } else { Place::Pipe(name.into()) };
        Ok(Self { stamp: Stamp::of(name, &metadata), ..Self::at(name, place, options) })
    }

    pub fn remote(name: &str, file: RemoteFile, options: &Options) -> Self {
        let size = file.len();
        Self::at(name, Place::Held(Store::Remote(file), size), options)
    }

    pub fn of_object(name: &str, file: RemoteFile, options: &Options) -> Self {
        let mut source = Self::remote(name, file.clone(), options);
        source.scratch.serves = Some(file);
        source
    }

    fn at(name: &str, place: Place, options: &Options) -> Self {
        let scratch =
            Scratch { folder: options.scratch_dir.clone().unwrap_or_else(std::env::temp_dir).into(), serves: None };
        let (name, options, bytes_read) = (name.into(), options.clone(), Arc::default());
        Self { name, place, stamp: None, scratch, options, batch_bytes: BATCH_BYTES, bytes_read }
    }

    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// The name as a command line has it.
    pub fn argument(&self) -> &str {
        if *self.name == *STANDARD_INPUT { "-" } else { &self.name }
    }

    /// Nothing for a pipe.
    pub fn object(&self) -> crate::Result<Option<RemoteFile>> {
        match &self.place {
            Place::Held(Store::Remote(file), _) => Ok(Some(file.clone())),
            Place::Path(..) => crate::storage::remote_file(&self.name, &self.options).map(Some),
            _ => Ok(None),
        }
    }

    pub fn scratch(&self) -> Scratch {
        self.scratch.clone()
    }

    /// How many threads may parse it.
    pub fn threads(&self) -> usize {
        self.options.thread_count()
    }

    pub fn size(&self) -> Option<u64> {
        match self.place {
            Place::Path(_, size) | Place::Held(_, size) => Some(size),
            Place::Pipe(_) | Place::StandardInput => None,
        }
    }

    /// Gives what reading led to, unless the file has changed. Then neither its rows nor its faults count.
    pub fn unless_changed<T>(&self, read: Result<T>) -> Result<T> {
        self.stamp.iter().try_for_each(Stamp::check).map_err(|error| unreadable(&self.name, &error))?;
        read
    }

    /// Since the last call of `stream`.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed).min(self.size().unwrap_or(u64::MAX))
    }

    /// All bytes from the start. A pipe gives them once, unless it was made repeatable.
    pub fn stream(&self) -> Result<Stream> {
        self.bytes_read.store(0, Ordering::Relaxed);
        let inner: Stream = match &self.place {
            Place::Held(store, size) => return Ok(Box::new(self.ranges_of(store.clone(), *size).cursor(0))),
            Place::Path(path, _) | Place::Pipe(path) => Box::new(self.open_path(path)?),
            Place::StandardInput => Box::new(io::stdin()),
        };
        let inner = match self.stamp.clone() {
            Some(stamp) => Box::new(inner.chain(stamp)),
            None => inner,
        };
        Ok(Box::new(Counted { inner, bytes_read: self.bytes_read.clone() }))
    }

    /// Nothing for a pipe.
    pub fn ranges(&self) -> Result<Option<Ranges>> {
        Ok(match &self.place {
            Place::Path(path, size) => Some(self.ranges_of(Store::local(self.open_path(path)?), *size)),
            Place::Held(store, size) => Some(self.ranges_of(store.clone(), *size)),
            Place::Pipe(_) | Place::StandardInput => None,
        })
    }

    pub fn make_repeatable(&mut self) -> Result<()> {
        if self.size().is_none() {
            let copy = self.spool(self.stream()?)?;
            (self.place, self.stamp) = (Place::Held(copy.store.clone(), copy.size()), None);
        }
        Ok(())
    }

    /// Copies a stream of this source to a scratch file.
    pub fn spool(&self, stream: Stream) -> Result<Ranges> {
        let mut file = self.scratch.file()?;
        let (mut stream, mut size) = (BufReader::with_capacity(1 << 20, stream), 0);
        let failed = |error| format!("cannot copy {} to {}: {error}", self.name, self.scratch.folder.display());
        loop {
            let chunk = match stream.fill_buf() {
                Ok([]) => break,
                Ok(chunk) => chunk,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(InputError::new(failed(error))),
            };
            file.write_all(chunk).map_err(|error| self.scratch.failure(failed(error)))?;
            let length = chunk.len();
            stream.consume(length);
            size += length as u64;
        }
        Ok(Ranges::new(Store::local(file), size, Arc::default()))
    }

    fn ranges_of(&self, store: Store, size: u64) -> Ranges {
        Ranges::new(store, size, self.bytes_read.clone())
    }

    fn open_path(&self, path: &Path) -> Result<File> {
        File::open(path).map_err(|error| unreadable(&self.name, &error))
    }
}

pub(super) fn unreadable(name: &str, error: &io::Error) -> InputError {
    match error.kind() {
        io::ErrorKind::NotFound => InputError::in_file(name, "no such file"),
        _ => InputError::unreadable(name, None, error),
    }
}

/// The folder for temporary files.
#[derive(Clone)]
pub(super) struct Scratch {
    folder: Arc<Path>,
    /// A staged file, which must not be set aside for the folder's failure.
    serves: Option<RemoteFile>,
}

impl Scratch {
    /// A file with no name, which even a killed process does not leave behind.
    pub fn file(&self) -> Result<File> {
        fs::create_dir_all(&self.folder).and_then(|()| tempfile::tempfile_in(&self.folder)).map_err(|error| {
            self.failure(format!("cannot make a temporary file in {}: {error}", self.folder.display()))
        })
    }

    pub fn failure(&self, message: String) -> InputError {
        self.serves.iter().for_each(|file| file.fail(Error::new(ErrorKind::Storage, &message)));
        InputError::new(message)
    }
}

struct Counted {
    inner: Stream,
    bytes_read: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.bytes_read.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}
