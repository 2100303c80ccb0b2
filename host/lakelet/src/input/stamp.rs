//! Notices that a local file has changed since it was named.

use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::path::PathBuf;

use crate::file_version::FileVersion;

#[derive(Clone)]
pub(super) struct Stamp {
    path: PathBuf,
    version: FileVersion,
}

impl Stamp {
    /// Nothing for a pipe or a device.
    pub fn of(path: impl Into<PathBuf>, metadata: &Metadata) -> Option<Self> {
        metadata.is_file().then(|| Self { path: path.into(), version: FileVersion::of(metadata) })
    }

    pub fn check(&self) -> io::Result<()> {
        match fs::metadata(&self.path) {
            Ok(now) if FileVersion::of(&now) == self.version => Ok(()),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Err(io::Error::other("it changed while it was being read; run this again once it is complete")),
        }
    }
}

/// No bytes, or an error if the file has changed. It follows the file's own bytes.
impl Read for Stamp {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.check().map(|()| 0)
    }
}
