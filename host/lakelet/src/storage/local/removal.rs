//! Removes a file from a shared folder only if it is still the one that was read.
//!
//! Another program may use the name again at any moment. A rename takes whatever has the name, in one step,
//! and what it took can then be checked in peace.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::TempPath;

use crate::file_version::FileVersion;
use crate::storage::temporary_name;
use crate::sync::lock;

/// The files that were read since the last listing.
#[derive(Default)]
pub(super) struct Seen(Mutex<HashMap<PathBuf, FileVersion>>);

impl Seen {
    pub fn note(&self, path: &Path, metadata: &Metadata) {
        lock(&self.0).insert(path.to_owned(), FileVersion::of(metadata));
    }

    pub fn forget(&self) {
        lock(&self.0).clear();
    }

    pub fn remove(&self, path: &Path) -> io::Result<()> {
        let Some(seen) = lock(&self.0).remove(path) else { return fs::remove_file(path) };
        if FileVersion::of(&fs::metadata(path)?) != seen {
            return Ok(());
        }
        let taken = path.with_file_name(temporary_name(&path.file_name().unwrap_or_default().to_string_lossy()));
        fs::rename(path, &taken)?;
        if FileVersion::of(&fs::metadata(&taken)?) == seen {
            return fs::remove_file(&taken);
        }
        let mut newer = TempPath::try_from_path(taken)?;
        // If it cannot have its name back, it must at least stay.
        newer.disable_cleanup(true);
        newer.persist_noclobber(path).map_err(|refused| refused.error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_was_written_after_it_was_read_stays() {
        let folder = tempfile::tempdir().unwrap();
        let (seen, path) = (Seen::default(), folder.path().join("a.csv"));
        for (later, stays) in [(None, false), (Some("newer"), true)] {
            fs::write(&path, "old").unwrap();
            seen.note(&path, &fs::metadata(&path).unwrap());
            later.into_iter().for_each(|text| fs::write(&path, text).unwrap());
            seen.remove(&path).unwrap();
            assert_eq!((path.exists(), fs::read_dir(folder.path()).unwrap().count()), (stays, usize::from(stays)));
        }
    }
}
