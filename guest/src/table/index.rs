//! From a snapshot to its index files.

use std::rc::Rc;

use super::{Head, Table};
use crate::base::error::Result;
use crate::format::index::{self, IndexFile};
use crate::format::paths;
use crate::format::sections::Sections;

/// The index manifest that was last used.
pub(super) struct LastIndex {
    name: String,
    bytes: Rc<[u8]>,
    /// Present once all of it has been decoded.
    files: Option<Vec<IndexFile>>,
}

fn name_at(head: &Head) -> Option<&str> {
    head.0.as_ref()?.index_manifest.as_deref()
}

impl Table {
    pub fn index_files(&self, head: &Head) -> Result<Vec<IndexFile>> {
        name_at(head).map_or(Ok(Vec::new()), |name| self.index_files_named(name))
    }

    pub fn index_files_named(&self, name: &str) -> Result<Vec<IndexFile>> {
        let known =
            self.cache.borrow().last_index.as_ref().filter(|it| it.name == name).and_then(|it| it.files.clone());
        if let Some(files) = known {
            return Ok(files);
        }
        let bytes = self.index_manifest(name)?;
        let files = index::decode(&paths::manifest(name), &bytes)?;
        self.remember_index(name, bytes, Some(files.clone()));
        Ok(files)
    }

    /// All index files of these partitions, and perhaps others.
    pub fn index_files_of(&self, head: &Head, partitions: &[&Vec<u8>]) -> Result<Vec<IndexFile>> {
        let Some(name) = name_at(head) else { return self.index_files(head) };
        match Sections::parse(&self.index_manifest(name)?).and_then(|sections| sections.narrowed(partitions)) {
            Some(part) => index::decode(&paths::manifest(name), &part),
            None => self.index_files(head),
        }
    }

    /// As it is stored.
    pub fn index_manifest(&self, name: &str) -> Result<Rc<[u8]>> {
        if let Some(last) = self.cache.borrow().last_index.as_ref().filter(|last| last.name == name) {
            return Ok(last.bytes.clone());
        }
        let bytes: Rc<[u8]> = self.read_manifests(&[paths::manifest(name)])?.concat().into();
        self.hold(&paths::manifest(name), &bytes);
        self.remember_index(name, bytes.clone(), None);
        Ok(bytes)
    }

    pub fn remember_index(&self, name: &str, bytes: Rc<[u8]>, files: Option<Vec<IndexFile>>) {
        self.cache.borrow_mut().last_index = Some(LastIndex { name: name.to_owned(), bytes, files });
    }
}
