//! From a path or URL to its store.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;

#[cfg(feature = "cloud")]
use super::cloud::{self, Address};
#[cfg(feature = "hdfs")]
use super::hdfs::{self, HdfsStore};
use super::local::LocalStore;
use super::logged::Logged;
use super::{ByteRange, Failure, FailureKind, ReadRequest, Store, Version, only};
use crate::{Error, ErrorKind, Options, Result};

enum Location {
    Local(PathBuf),
    #[cfg(feature = "cloud")]
    Cloud(Address),
    #[cfg(feature = "hdfs")]
    Hdfs(hdfs::Address),
}

impl Location {
    fn parse(text: &str) -> Result<Self> {
        match split_scheme(text) {
            None if text.is_empty() => Err(Error::invalid("the location is empty")),
            None => Ok(Self::Local(text.into())),
            Some((scheme, _)) if scheme == "file" => file_path(text).map(Self::Local),
            #[cfg(feature = "hdfs")]
            Some((scheme, rest)) if matches!(&*scheme, "hdfs" | "viewfs") => {
                hdfs::Address::parse(&scheme, rest).map(Self::Hdfs)
            }
            #[cfg(not(feature = "hdfs"))]
            Some((scheme, _)) if matches!(&*scheme, "hdfs" | "viewfs") => Err(Error::left_out("HDFS", "hdfs")),
            #[cfg(feature = "cloud")]
            Some((scheme, rest)) => Address::parse(&scheme, rest).map(Self::Cloud),
            #[cfg(not(feature = "cloud"))]
            Some(_) => Err(Error::left_out("object stores", "cloud")),
        }
    }

    fn open(self, options: &Options) -> Result<Arc<dyn Store>> {
        check_option_names(options)?;
        Ok(self.logged(match &self {
            Self::Local(path) => Arc::new(LocalStore::new(path).map_err(storage_error)?),
            #[cfg(feature = "cloud")]
            Self::Cloud(address) => Arc::new(cloud::connect(address, options)?),
            #[cfg(feature = "hdfs")]
            Self::Hdfs(address) => Arc::new(HdfsStore::new(address, options)?),
        }))
    }

    fn logged(&self, store: Arc<dyn Store>) -> Arc<dyn Store> {
        crate::start_log(false);
        let path = || Some(self.local()?.display().to_string());
        Logged::around(Arc::clone(&store), || path().or_else(|| store.url()).unwrap_or_default())
    }

    fn local(&self) -> Option<&Path> {
        match self {
            Self::Local(path) => Some(path),
            #[cfg(any(feature = "cloud", feature = "hdfs"))]
            _ => None,
        }
    }
}

/// One set of options may serve a table on one store and input from another, so any store's names pass.
fn check_option_names(options: &Options) -> Result<()> {
    options.storage.iter().try_for_each(|(name, _)| super::check_name_form(name))?;
    match options.storage.iter().find(|(name, _)| !is_option(name)) {
        Some((name, _)) => Err(Error::invalid(format!(
            "unknown storage option `{name}`; they are named like the environment variables, \
             as in aws_endpoint_url and aws_region, or as in Paimon, as in s3.endpoint"
        ))),
        None => Ok(()),
    }
}

fn is_option(name: &str) -> bool {
    #[cfg(feature = "hdfs")]
    if hdfs::is_option(name) {
        return true;
    }
    #[cfg(feature = "cloud")]
    if cloud::is_option(name) || super::is_paimon_option(name) {
        return true;
    }
    // Only the clouds' clients know their names.
    !cfg!(feature = "cloud")
}

/// The scheme in lower case, and what follows `://`. Hadoop spells a local file `file:/path`.
fn split_scheme(text: &str) -> Option<(String, &str)> {
    let (scheme, rest) = text.split_once(":/")?;
    let is_scheme = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    let scheme = is_scheme.then(|| scheme.to_ascii_lowercase())?;
    let rest = rest.strip_prefix('/').or((scheme == "file").then_some(rest))?;
    Some((scheme, rest))
}

fn file_path(text: &str) -> Result<PathBuf> {
    // A file has no query or fragment, so these are part of its name.
    let escaped = text.replace('?', "%3F").replace('#', "%23").replace('\\', "%5C").replace(' ', "%20");
    let path = url::Url::parse(&escaped).ok().and_then(|url| url.to_file_path().ok());
    path.ok_or_else(|| Error::invalid(format!("{text} is not a local path; write file:///folder/name")))
}

pub(crate) fn storage_error(failure: Failure) -> Error {
    let kind = if failure.kind == FailureKind::NotFound { ErrorKind::NotFound } else { ErrorKind::Storage };
    Error::new(kind, failure.message)
}

pub(crate) fn is_url(text: &str) -> bool {
    split_scheme(text).is_some()
}

/// The path that a path or a `file:` URL stands for. Nothing for any other URL.
pub(crate) fn local_path(text: &str) -> Result<Option<PathBuf>> {
    Ok(Location::parse(text)?.local().map(Path::to_owned))
}

/// The store for everything under a path or URL. Nothing is created or contacted yet.
pub(crate) fn open(location: &str, options: &Options) -> Result<Arc<dyn Store>> {
    Location::parse(location)?.open(options)
}

/// Like `open`, for a folder that other programs fill.
pub(crate) fn open_shared(location: &str, options: &Options) -> Result<Arc<dyn Store>> {
    check_option_names(options)?;
    let location = Location::parse(location)?;
    match location.local() {
        Some(path) => Ok(location.logged(Arc::new(LocalStore::shared(path).map_err(storage_error)?))),
        None => location.open(options),
    }
}

/// One object, to be read by ranges.
#[derive(Clone)]
pub(crate) struct RemoteFile {
    store: Arc<dyn Store>,
    name: String,
    len: u64,
    /// As the first read found it, by this or a clone.
    version: Arc<OnceLock<Version>>,
    failure: Arc<OnceLock<Error>>,
}

pub(crate) fn remote_file(url: &str, options: &Options) -> Result<RemoteFile> {
    let split = match Location::parse(url)? {
        #[cfg(feature = "cloud")]
        Location::Cloud(address) => address.split_last().map(|(folder, name)| (Location::Cloud(folder), name)),
        #[cfg(feature = "hdfs")]
        Location::Hdfs(address) => address.split_last().map(|(folder, name)| (Location::Hdfs(folder), name)),
        Location::Local(path) => {
            // The user named this file, so it may be a link.
            let path = path.canonicalize().unwrap_or(path);
            let name = path.file_name().and_then(|name| name.to_str()).map(str::to_owned);
            path.parent().map(|folder| Location::Local(folder.to_owned())).zip(name)
        }
    };
    let (folder, name) = split.ok_or_else(|| Error::invalid(format!("{url} names no file")))?;
    let store = folder.open(options)?;
    let len = only(store.inspect(vec![name.clone()])).map_err(storage_error)?.size;
    Ok(RemoteFile::new(&store, &name, len))
}

impl RemoteFile {
    pub fn new(store: &Arc<dyn Store>, name: &str, len: u64) -> Self {
        Self { store: Arc::clone(store), name: name.to_owned(), len, version: Arc::default(), failure: Arc::default() }
    }

    /// Notes a failure that is no fault of the file's contents.
    pub fn fail(&self, error: Error) {
        let _ = self.failure.set(error);
    }

    /// The first such failure, of it or its clones.
    pub fn failure(&self) -> Option<Error> {
        self.failure.get().cloned()
    }

    #[cfg(feature = "input")]
    pub fn place(&self) -> (&Arc<dyn Store>, &str) {
        (&self.store, &self.name)
    }

    /// On the server if that can be done. It fails if the object changes.
    #[cfg(feature = "input")]
    pub fn copy_to(&self, target: &dyn Store, path: &str, cancel: &crate::CancelToken) -> Result<()> {
        const PART_BYTES: u64 = 8 << 20;
        let url = self.store.url().map(|folder| format!("{}/{}", folder.trim_end_matches('/'), self.name));
        if url.map_or(Ok(false), |url| target.copy(&url, path)).map_err(storage_error)? {
            return self.read(0..0).map(drop);
        }
        let (mut upload, writes) = (target.upload(path).map_err(storage_error)?, super::Writes::new(None));
        for start in (0..self.len).step_by(PART_BYTES as usize) {
            if cancel.is_cancelled() {
                return Err(Error::new(ErrorKind::Cancelled, "cancelled; nothing was committed"));
            }
            upload.write(self.read(start..self.len.min(start + PART_BYTES))?.into()).map_err(storage_error)?;
        }
        upload.finish(&writes).and_then(|()| writes.flush(target)).map_err(storage_error)
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// A range past the end is an error, and so is an object that is no longer the one that earlier reads found.
    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let range = Some(ByteRange { offset: range.start, length: range.end.saturating_sub(range.start) });
        let request = ReadRequest { path: self.name.clone(), range };
        let read = self.store.read_versioned(request).map_err(storage_error).and_then(|found| {
            let is_same = |version: Version| {
                version.size == self.len
                    && self.version.set(version).err().is_none_or(|it| self.version.get() == Some(&it))
            };
            found.and_then(|(bytes, version)| is_same(version).then_some(bytes)).ok_or_else(|| {
                Error::new(ErrorKind::Storage, "it changed while it was being read; run this again once it is complete")
            })
        });
        read.map(Bytes::from).inspect_err(|error| self.fail(error.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_and_file_urls_name_local_folders() {
        for (text, path) in [
            ("a/b:/c", "a/b:/c"),
            ("100%25 #?", "100%25 #?"),
            ("file:///a/b%20c", "/a/b c"),
            ("FILE://localhost/a", "/a"),
            ("file:/a/b#c?d ", "/a/b#c?d "),
        ] {
            assert!(matches!(Location::parse(text), Ok(Location::Local(found)) if found.as_os_str() == path), "{text}");
        }
    }

    #[test]
    fn other_locations_are_refused_with_the_cause_and_no_credential() {
        for (text, cause) in [
            ("", "empty"),
            ("file://warehouse/t", "file:///"),
            ("ftp://name/t", "`ftp`"),
            ("hdfs://name:8020/a/../b", ".."),
            ("hdfs://user:hunter2@name/t", "credentials"),
            ("s3:///t", "bucket"),
            ("s3://lake/a/../b", ".."),
            ("s3://key:hunter2@lake/t", "credentials"),
            ("s3://key:hunter2/more@lake/t", "credentials"),
        ] {
            let message = Location::parse(text).err().unwrap().to_string();
            assert!(message.contains(cause) && !message.contains("hunter2"), "{text}: {message}");
        }
    }

    #[test]
    fn a_file_is_read_by_ranges_through_its_url() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a b"), "0123456789").unwrap();
        let open = |name| remote_file(&format!("file://{}/{name}", folder.path().display()), &Options::new());
        let file = open("a%20b").unwrap();
        assert_eq!((file.len(), &file.read(2..5).unwrap()[..]), (10, &b"234"[..]));
        assert_eq!(file.read(8..11).unwrap_err().kind(), ErrorKind::Storage);
        assert_eq!(open("missing").err().unwrap().kind(), ErrorKind::NotFound);
    }
}
