//! What tells one content of a local file from another, without reading it.

use std::fs::Metadata;
use std::time::SystemTime;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileVersion {
    #[cfg(unix)]
    inode: u64,
    #[cfg(not(unix))]
    created: Option<SystemTime>,
    size: u64,
    modified: Option<SystemTime>,
}

impl FileVersion {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            #[cfg(unix)]
            inode: std::os::unix::fs::MetadataExt::ino(metadata),
            #[cfg(not(unix))]
            created: metadata.created().ok(),
            size: metadata.len(),
            modified: metadata.modified().ok(),
        }
    }
}
