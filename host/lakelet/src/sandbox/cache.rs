//! Compiled components in the user's cache folder. A cache that fails costs time, never a result.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use wasmtime::Engine;
use wasmtime::component::Component;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::{CancelToken, Error, ErrorKind, Result};

const EXTENSION: &str = "cwasm";
const ENTRIES_KEPT: usize = 16;
/// Each entry ends with a checksum of the rest, since wasmtime runs whatever it is given.
const CHECKSUM_BYTES: u64 = 8;

pub(super) struct Cache {
    folder: Option<PathBuf>,
}

impl Cache {
    pub fn of_user() -> Self {
        let given = std::env::var_os("LAKELET_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
        Self::at(given.or_else(|| Some(dirs::cache_dir()?.join("lakelet"))).map(|root| root.join("compiled")))
    }

    fn at(folder: Option<PathBuf>) -> Self {
        Self { folder: folder.filter(|folder| make_private(folder)) }
    }

    /// Of processes that miss at the same time, one compiles and the others wait for it.
    pub fn get(
        &self,
        engine: &Engine,
        key: &str,
        cancel: &CancelToken,
        compile: impl FnOnce() -> Result<Component>,
    ) -> Result<Component> {
        let Some(folder) = &self.folder else {
            tracing::info!("there is no private cache folder, so each process compiles the component");
            return compile();
        };
        let entry = folder.join(format!("{key}.{EXTENSION}"));
        if let Some(component) = load(engine, &entry) {
            return Ok(component);
        }
        let turn = take_turn(&entry, cancel)?;
        if let Some(component) = load(engine, &entry) {
            return Ok(component);
        }
        let component = compile()?;
        if store(folder, &entry, &component).is_ok() {
            let _ = prune(folder);
        }
        drop(turn);
        Ok(component)
    }
}

/// The entries are machine code, so a folder that other users can write to is not used.
#[cfg(unix)]
fn make_private(folder: &Path) -> bool {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    // SAFETY: this call has no precondition.
    let user = unsafe { libc::geteuid() };
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).is_ok()
        && fs::metadata(folder).is_ok_and(|found| found.mode() & 0o022 == 0 && found.uid() == user)
}

/// What lies in the user's profile is the user's alone.
#[cfg(not(unix))]
fn make_private(folder: &Path) -> bool {
    dirs::home_dir().is_some_and(|home| folder.starts_with(home)) && fs::create_dir_all(folder).is_ok()
}

fn load(engine: &Engine, entry: &Path) -> Option<Component> {
    let is_whole = is_whole(entry).ok()?;
    tracing::info!(path = ?entry, is_whole, "found the compiled component");
    if !is_whole {
        return None;
    }
    // SAFETY: the file is what `store` wrote: only its owner can write to the folder, and the
    // checksum holds. Entries are replaced by renaming, so a mapped one never changes.
    unsafe { Component::deserialize_file(engine, entry) }.ok()
}

fn is_whole(entry: &Path) -> io::Result<bool> {
    let file = File::open(entry)?;
    let mut code = (&file).take(file.metadata()?.len().saturating_sub(CHECKSUM_BYTES));
    let mut hasher = Xxh3::new();
    let mut buffer = vec![0; 128 << 10];
    while let count @ 1.. = code.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
    }
    let mut checksum = [0; CHECKSUM_BYTES as usize];
    (&file).read_exact(&mut checksum)?;
    Ok(checksum == hasher.digest().to_le_bytes())
}

/// Waits for the entry's lock. Goes on without it where locks fail, or if its holder seems to be stopped.
fn take_turn(entry: &Path, cancel: &CancelToken) -> Result<Option<File>> {
    const PAUSE: Duration = Duration::from_millis(25);
    const PATIENCE: Duration = Duration::from_secs(300);
    let Ok(lock) = File::create(entry.with_extension("lock")) else { return Ok(None) };
    for _ in 0..PATIENCE.as_millis() / PAUSE.as_millis() {
        match lock.try_lock() {
            Ok(()) => return Ok(Some(lock)),
            Err(TryLockError::Error(_)) => break,
            Err(TryLockError::WouldBlock) if cancel.is_cancelled() => {
                return Err(Error::new(ErrorKind::Cancelled, "cancelled"));
            }
            Err(TryLockError::WouldBlock) => cancel.sleep(PAUSE),
        }
    }
    Ok(None)
}

/// Does not sync: the checksum catches what a power cut leaves.
fn store(folder: &Path, entry: &Path, component: &Component) -> io::Result<()> {
    let code = component.serialize().map_err(|error| io::Error::other(error.to_string()))?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&code)?;
    file.write_all(&xxh3_64(&code).to_le_bytes())?;
    file.persist(entry)?;
    Ok(())
}

/// Keeps the newest entries. Locks and half-written files go once they are a day old.
fn prune(folder: &Path) -> io::Result<()> {
    let mut entries = Vec::new();
    for file in fs::read_dir(folder)? {
        let path = file?.path();
        let age = fs::metadata(&path)?.modified()?.elapsed().unwrap_or_default();
        if path.extension().is_some_and(|extension| extension == EXTENSION) {
            entries.push((age, path));
        } else if age > Duration::from_hours(24) {
            fs::remove_file(path)?;
        }
    }
    entries.sort();
    entries.iter().skip(ENTRIES_KEPT).try_for_each(|(_, path)| fs::remove_file(path))
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    const EMPTY_COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0";

    #[derive(Default)]
    struct Compiler {
        engine: Engine,
        runs: AtomicUsize,
    }

    impl Compiler {
        /// Gets a component, and says how many were compiled so far.
        fn get(&self, folder: &Path, key: &str) -> usize {
            let compile = || {
                self.runs.fetch_add(1, Ordering::SeqCst);
                Ok(Component::new(&self.engine, EMPTY_COMPONENT).unwrap())
            };
            Cache::at(Some(folder.join("compiled"))).get(&self.engine, key, &CancelToken::new(), compile).unwrap();
            self.runs.load(Ordering::SeqCst)
        }
    }

    #[test]
    fn of_sixteen_that_start_at_once_one_compiles() {
        let (folder, compiler) = (tempfile::tempdir().unwrap(), Compiler::default());
        std::thread::scope(|scope| {
            for _ in 0..16 {
                scope.spawn(|| compiler.get(folder.path(), "a"));
            }
        });
        assert_eq!(compiler.get(folder.path(), "a"), 1);
        assert_eq!(compiler.get(folder.path(), "b"), 2);
    }

    #[test]
    fn a_damaged_entry_is_replaced() {
        let (folder, compiler) = (tempfile::tempdir().unwrap(), Compiler::default());
        compiler.get(folder.path(), "a");
        let entry = folder.path().join("compiled/a.cwasm");
        let whole = fs::read(&entry).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        for (earlier, damaged) in [&flipped, &whole[..whole.len() / 2], &[]].into_iter().enumerate() {
            fs::write(&entry, damaged).unwrap();
            assert_eq!(compiler.get(folder.path(), "a"), earlier + 2);
            assert_eq!(compiler.get(folder.path(), "a"), earlier + 2);
        }
    }

    #[test]
    fn a_folder_that_is_unwritable_or_open_to_others_is_done_without() {
        let (folder, compiler) = (tempfile::tempdir().unwrap(), Compiler::default());
        fs::write(folder.path().join("file"), "").unwrap();
        assert_eq!(compiler.get(&folder.path().join("file"), "a"), 1);
        assert_eq!(compiler.get(folder.path(), "a"), 2);
        fs::set_permissions(folder.path().join("compiled"), fs::Permissions::from_mode(0o777)).unwrap();
        assert_eq!(compiler.get(folder.path(), "a"), 3);
    }

    #[test]
    fn the_cache_does_not_grow_for_ever() {
        let (folder, compiler) = (tempfile::tempdir().unwrap(), Compiler::default());
        for key in 0..ENTRIES_KEPT + 3 {
            compiler.get(folder.path(), &key.to_string());
        }
        let files = fs::read_dir(folder.path().join("compiled")).unwrap().map(|file| file.unwrap().path());
        assert_eq!(files.filter(|path| path.extension().unwrap() == EXTENSION).count(), ENTRIES_KEPT);
    }
}
