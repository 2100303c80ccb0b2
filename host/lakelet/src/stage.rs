use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::io::Read;
use std::sync::Arc;

use crate::storage::{self, Store, Writes, storage_error};
use crate::{CancelToken, Error, ErrorKind, Options, Result};

const MARKER: &str = ".success";
const CHUNK_BYTES: u64 = 8 << 20;
/// With the rest of a name, this fits what file systems allow.
const KEPT_NAME_BYTES: usize = 120;

/// A stage folder, as a producer sees it. An [`Ingester`](crate::Ingester) takes the files once they are marked.
///
/// Dropping it removes the files that it has added and not marked.
pub struct Stage {
    store: Arc<dyn Store>,
    writes: Arc<Writes>,
    cancel: CancelToken,
    unmarked: Vec<String>,
    /// Names rise, which orders the files of one moment.
    last_micros: i64,
}

impl Stage {
    /// Takes a path or URL. The folder is made with its first file.
    pub fn open(location: &str, options: &Options) -> Result<Self> {
        let (store, cancel) = (storage::open_shared(location, options)?, options.cancel.clone());
        Ok(Self { store, writes: Writes::new(None), cancel, unmarked: Vec::new(), last_micros: 0 })
    }

    /// Copies contents in, under a unique name that ends in `name` and so keeps its extension. Gives that name.
    ///
    /// Of the folders in `name`, those of the form `key=value` are kept, since they give columns.
    pub fn add(&mut self, name: &str, mut contents: impl Read) -> Result<String> {
        let path = self.unique(name);
        let mut upload = self.store.upload(&path).map_err(storage_error)?;
        loop {
            let mut chunk = Vec::new();
            let read = contents.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk);
            // Ctrl-C also ends whatever feeds a pipe, so the end of input proves nothing until this is checked.
            if self.cancel.is_cancelled() {
                return Err(Error::new(ErrorKind::Cancelled, "cancelled"));
            }
            if read.map_err(|error| Error::new(ErrorKind::Storage, format!("cannot read {name}: {error}")))? == 0 {
                break;
            }
            upload.write(chunk).map_err(storage_error)?;
        }
        upload.finish(&self.writes).and_then(|()| self.writes.flush(&*self.store)).map_err(storage_error)?;
        self.unmarked.push(path.clone());
        Ok(path)
    }

    /// Writes the markers of the files added so far, in their order.
    ///
    /// After a failure some may be marked, so it is an [`UnknownOutcome`](ErrorKind::UnknownOutcome).
    /// Its message names the file in doubt. Those before it are staged, and those after it are still to be marked.
    pub fn mark(&mut self) -> Result<()> {
        while !self.unmarked.is_empty() {
            let path = self.unmarked.remove(0);
            let marked = self.store.put(&format!("{path}{MARKER}"), Vec::new(), &self.writes);
            marked.and_then(|()| self.writes.flush(&*self.store)).map_err(|failure| {
                let message =
                    format!("cannot tell whether {path} is marked, as any before it are: {}", failure.message);
                Error::new(ErrorKind::UnknownOutcome, message)
            })?;
        }
        Ok(())
    }

    /// Fails unless the folder can feed a new table at this path or URL.
    pub fn check_free_for(&self, table: &str, options: &Options) -> Result<()> {
        let table = options.catalog.is_none().then(|| storage::open(table, options)).transpose()?;
        let urls = table.and_then(|table| table.url()).zip(self.store.url());
        if urls
            .is_some_and(|(table, stage)| format!("{table}/").starts_with(&format!("{}/", stage.trim_end_matches('/'))))
        {
            return Err(Error::invalid("the table would lie within the stage folder; give it a place outside"));
        }
        match self.store.list("_lakelet").next().transpose().map_err(storage_error)? {
            Some(_) => {
                Err(Error::invalid("this stage folder feeds another table, so no new one is made; check the name"))
            }
            None => Ok(()),
        }
    }

    /// The names of the files that are marked, sorted.
    pub fn marked(&self) -> Result<Vec<String>> {
        let paths = self.store.list("").map(|object| object.map(|object| object.path).map_err(storage_error));
        let paths = paths.collect::<Result<std::collections::BTreeSet<_>>>()?;
        let files = paths.iter().filter_map(|path| path.strip_suffix(MARKER));
        Ok(files.filter(|name| paths.contains(*name) && !name.starts_with(['_', '.'])).map(str::to_owned).collect())
    }

    fn unique(&mut self, name: &str) -> String {
        let now = chrono::DateTime::<chrono::Utc>::from(std::time::SystemTime::now());
        self.last_micros = now.timestamp_micros().max(self.last_micros + 1);
        let name = name.replace(char::is_control, "_");
        let (folders, name) = name.rsplit_once('/').unwrap_or(("", &name));
        let folders = folders.split('/').filter(|folder| folder.contains('='));
        let folders: String = folders.flat_map(|folder| [folder, "/"]).collect();
        let name = &name[name.ceil_char_boundary(name.len().saturating_sub(KEPT_NAME_BYTES))..];
        let ending = if name.ends_with(MARKER) { "_" } else { "" };
        let random = RandomState::new().hash_one(std::process::id());
        format!("{folders}{}-{random:016x}-{name}{ending}", self.last_micros)
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if !self.unmarked.is_empty() {
            // What stays is unmarked, and so is never loaded.
            let _ = self.store.delete(&self.unmarked);
        }
    }
}

impl fmt::Debug for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stage").field("unmarked", &self.unmarked).finish_non_exhaustive()
    }
}
