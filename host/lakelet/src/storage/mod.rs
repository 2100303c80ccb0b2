//! Stores: local disk, the clouds, HDFS, and a writer's scratch space.
//!
//! `wit/storage.wit` is their contract. Paths arrive here already checked for form.

#[cfg(feature = "cloud")]
mod cloud;
#[cfg(test)]
#[cfg(feature = "cloud")]
mod conformance;
#[cfg(feature = "hdfs")]
mod hdfs;
mod local;
mod location;
mod logged;
#[cfg(any(feature = "cloud", feature = "hdfs"))]
mod network;
mod overlay;
mod paimon_names;
mod redact;
mod scratch;
mod writes;

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use self::location::{RemoteFile, is_url, local_path, open, open_shared, remote_file, storage_error};
#[cfg(any(feature = "rest", feature = "registry"))]
pub(crate) use self::network::block_on;
pub(crate) use self::overlay::Overlay;
pub(crate) use self::paimon_names::{check_name_form, is_paimon_option};
pub(crate) use self::redact::redact;
pub(crate) use self::scratch::ScratchStore;
pub(crate) use self::writes::{OwnObjects, Writes};
pub(crate) use crate::bindings::storage::{
    ByteRange, CatalogAnswer, Failure, FailureKind, ObjectInfo, PublishOutcome, ReadRequest,
};

pub(crate) type Outcome<T> = Result<T, Failure>;

pub(crate) type Listing = Box<dyn Iterator<Item = Outcome<ObjectInfo>> + Send>;

/// Facts about a publish, for a catalog.
pub(crate) type Context = [(String, String)];

/// Whole objects under one location.
pub(crate) trait Store: Send + Sync {
    /// The location as other engines spell it, if they can reach it.
    fn url(&self) -> Option<String> {
        None
    }

    fn read(&self, requests: Vec<ReadRequest>, allowance: &Allowance) -> Vec<Outcome<Vec<u8>>>;

    fn inspect(&self, paths: Vec<String>) -> Vec<Outcome<ObjectInfo>>;

    fn list(&self, folder: &str) -> Listing;

    /// Reads from an object that others may replace. Gives nothing if they did so during the call.
    fn read_versioned(&self, request: ReadRequest) -> Outcome<Option<(Vec<u8>, Version)>> {
        let path = request.path.clone();
        let version = || {
            let object = only(self.inspect(vec![path.clone()]))?;
            Outcome::Ok(Version { size: object.size, tag: object.modified.to_string() })
        };
        let before = version()?;
        let bytes = only(self.read(vec![request], &Allowance::new(u64::MAX)));
        if version()? == before { Ok(Some((bytes?, before))) } else { Ok(None) }
    }

    /// The objects and the paths of the folders directly in a folder. A store that has a call for this should use it.
    fn children(&self, folder: &str) -> Outcome<(Vec<ObjectInfo>, Vec<String>)> {
        let (mut objects, mut folders) = (Vec::new(), std::collections::BTreeSet::new());
        for object in self.list(folder) {
            let object = object?;
            match object.path.match_indices('/').find(|(at, _)| *at > folder.len()) {
                Some((end, _)) => drop(folders.insert(object.path[..end].to_owned())),
                None => objects.push(object),
            }
        }
        Ok((objects, Vec::from_iter(folders)))
    }

    /// Never overwrites. What goes on after the call is entered in `writes`.
    fn put(&self, path: &str, bytes: Vec<u8>, writes: &Arc<Writes>) -> Outcome<()> {
        let mut upload = self.upload(path)?;
        upload.write(bytes)?;
        upload.finish(writes)
    }

    fn upload(&self, path: &str) -> Outcome<Box<dyn Upload>>;

    /// Has the server copy an object to a new path, if it can. The copy is then durable.
    #[cfg_attr(not(feature = "input"), allow(dead_code))]
    fn copy(&self, _source_url: &str, _path: &str) -> Outcome<bool> {
        Ok(false)
    }

    /// Does for a group of ended writes whatever they still need to be durable.
    fn sync(&self, _paths: &[String]) -> Outcome<()> {
        Ok(())
    }

    fn publish(&self, path: &str, bytes: Vec<u8>) -> Outcome<PublishOutcome>;

    fn replace(&self, path: &str, bytes: Vec<u8>) -> Outcome<()>;

    fn delete(&self, paths: &[String]) -> Outcome<()>;

    /// The folders at the top. A store that can find them without listing every object should.
    fn folders(&self) -> Outcome<Vec<String>> {
        let mut folders = std::collections::BTreeSet::new();
        for object in self.list("") {
            folders.extend(object?.path.split_once('/').map(|(folder, _)| folder.to_owned()));
        }
        Ok(Vec::from_iter(folders))
    }

    /// Where folders are real or marked, removes those at and under `top` that hold no object.
    fn remove_empty_folders(&self, _top: &str) -> Outcome<()> {
        Ok(())
    }

    /// Moves a folder in one step, to a name that is free.
    fn rename_folder(&self, _from: &str, _to: &str) -> crate::Result<()> {
        let message = "an object store cannot rename a folder; copy the table with `backup` and `restore`";
        Err(crate::Error::new(crate::ErrorKind::Unsupported, message))
    }

    fn publish_in_context(&self, path: &str, bytes: Vec<u8>, _context: &Context) -> Outcome<PublishOutcome> {
        self.publish(path, bytes)
    }

    fn latest_snapshot(&self, _branch: &str) -> Outcome<CatalogAnswer> {
        Ok(CatalogAnswer::Unmanaged)
    }

    /// The catalog that makes and deletes the table's branches, if one does.
    fn branches(&self) -> Option<&dyn crate::catalog::Branches> {
        None
    }
}

/// What tells one content of an object from another.
#[derive(PartialEq, Eq)]
pub(crate) struct Version {
    size: u64,
    tag: String,
}

fn only<T>(mut answers: Vec<Outcome<T>>) -> Outcome<T> {
    answers.pop().unwrap_or_else(|| Err(Failure::failed("the store gave no answer")))
}

/// An object on its way up. Dropping it discards it.
pub(crate) trait Upload: Send {
    fn write(&mut self, bytes: Vec<u8>) -> Outcome<()>;

    fn finish(self: Box<Self>, writes: &Arc<Writes>) -> Outcome<()>;
}

impl Failure {
    pub(crate) fn failed(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Failed, message: message.into() }
    }

    pub(crate) fn denied(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Denied, message: message.into() }
    }

    fn not_found(name: impl std::fmt::Display) -> Self {
        Self { kind: FailureKind::NotFound, message: format!("{name} does not exist") }
    }

    fn taken(name: impl std::fmt::Display) -> Self {
        Self::denied(format!("{name} exists already, and may not be overwritten"))
    }
}

impl PublishOutcome {
    /// As `wit/storage.wit` spells it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Exists => "exists",
            Self::Unknown => "unknown",
        }
    }
}

/// The bytes that one group of reads may bring into memory. Clones share them.
#[derive(Clone)]
pub(crate) struct Allowance {
    limit: u64,
    taken: Arc<AtomicU64>,
}

impl Allowance {
    pub fn new(limit: u64) -> Self {
        Self { limit, taken: Arc::default() }
    }

    pub fn is_exceeded(&self) -> bool {
        self.taken.load(Ordering::Relaxed) > self.limit
    }

    /// Gives the part of an object of `size` bytes that a request means, if it may be read.
    fn admit(&self, request: &ReadRequest, size: u64) -> Outcome<Range<u64>> {
        let ByteRange { offset, length } = request.range.unwrap_or(ByteRange { offset: 0, length: size });
        let Some(end) = offset.checked_add(length).filter(|end| *end <= size) else {
            let path = &request.path;
            return Err(Failure::failed(format!("{path} has {size} bytes, too few to read {length} from {offset}")));
        };
        self.taken.fetch_add(length, Ordering::Relaxed);
        if self.is_exceeded() { Err(Failure::denied("too much was asked for at once")) } else { Ok(offset..end) }
    }
}

/// `.<name>.<uuid>.tmp`, which Paimon's readers pass over and `clean` removes.
fn temporary_name(name: &str) -> String {
    // With the rest, this fits the 255 bytes that file systems allow.
    let name = &name[..name.floor_char_boundary(200)];
    let [high, low] = [(); 2].map(|()| RandomState::new().hash_one(std::process::id()));
    let hex = format!("{high:016x}{low:016x}");
    format!(".{name}.{}-{}-4{}-8{}-{}.tmp", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}

fn millis_since_1970(time: std::time::SystemTime) -> i64 {
    chrono::DateTime::<chrono::Utc>::from(time).timestamp_millis()
}
