//! A table's files, with a catalog behind their publishing.

use std::sync::Arc;

use serde_json::Value;

use super::Branches;
use crate::storage::{
    Allowance, CatalogAnswer, Context, Failure, FailureKind, Listing, ObjectInfo, Outcome, PublishOutcome, ReadRequest,
    Store, Upload, Writes,
};

/// What a catalog does for one table.
pub(super) trait CatalogTable: Send + Sync {
    /// Asked before every call, since credentials may have changed.
    fn files(&self) -> Outcome<Arc<dyn Store>>;

    fn publish_snapshot(&self, entry: &Entry, bytes: Vec<u8>, context: &Context) -> Outcome<PublishOutcome>;

    fn publish_schema(&self, entry: &Entry, bytes: Vec<u8>, context: &Context) -> Outcome<PublishOutcome>;

    fn latest_snapshot(&self, _branch: Option<&str>) -> Outcome<CatalogAnswer> {
        Ok(CatalogAnswer::Unmanaged)
    }

    /// Whether a snapshot's file is no proof yet that it was committed.
    fn withholds(&self, _snapshot: &Entry) -> Outcome<bool> {
        Ok(false)
    }

    fn branches(&self) -> Option<&dyn Branches> {
        None
    }
}

/// A snapshot's or a schema's file.
pub(super) struct Entry<'a> {
    pub path: &'a str,
    pub branch: Option<&'a str>,
    pub id: u64,
}

impl<'a> Entry<'a> {
    /// `folder` is `snapshot` or `schema`.
    pub fn parse(folder: &str, path: &'a str) -> Option<Self> {
        let in_branch = path.strip_prefix("branch/branch-").and_then(|rest| rest.split_once('/'));
        let (branch, within) = in_branch.map_or((None, path), |(branch, within)| (Some(branch), within));
        let id = within.strip_prefix(folder)?.strip_prefix('/')?.strip_prefix(folder)?.strip_prefix('-')?;
        Some(Self { path, branch, id: id.parse().ok()? })
    }

    /// The path of the one before it.
    pub fn previous(&self) -> Option<String> {
        Some(format!("{}-{}", self.path.rsplit_once('-')?.0, self.id.checked_sub(1)?))
    }
}

/// A whole object, if it is there.
pub(super) fn read_optional(files: &dyn Store, path: &str) -> Outcome<Option<Vec<u8>>> {
    const LARGEST: u64 = 64 << 20;
    let request = ReadRequest { path: path.to_owned(), range: None };
    match files.read(vec![request], &Allowance::new(LARGEST)).pop() {
        Some(Err(failure)) if failure.kind == FailureKind::NotFound => Ok(None),
        Some(answer) => answer.map(Some),
        None => Err(Failure::failed("the store gave no answer")),
    }
}

pub(super) fn json_object(path: &str, bytes: &[u8]) -> Outcome<Value> {
    let json = serde_json::from_slice(bytes).ok().filter(Value::is_object);
    json.ok_or_else(|| Failure::denied(format!("{path} is no JSON object")))
}

pub(super) fn fact<'a>(context: &'a Context, name: &str) -> Option<&'a str> {
    context.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
}

pub(super) struct CatalogStore<K>(pub K);

impl<K: CatalogTable> CatalogStore<K> {
    fn each<R, T>(&self, requests: Vec<R>, ask: impl FnOnce(&dyn Store, Vec<R>) -> Vec<Outcome<T>>) -> Vec<Outcome<T>> {
        match self.0.files() {
            Ok(files) => ask(&*files, requests),
            Err(failure) => requests.iter().map(|_| Err(failure.clone())).collect(),
        }
    }

    fn unless_withheld(&self, path: &str, bytes: Vec<u8>) -> Outcome<Vec<u8>> {
        match Entry::parse("snapshot", path) {
            Some(entry) if self.0.withholds(&entry)? => Err(Failure::failed("the catalog does not show it")),
            _ => Ok(bytes),
        }
    }
}

impl<K: CatalogTable> Store for CatalogStore<K> {
    fn url(&self) -> Option<String> {
        self.0.files().ok()?.url()
    }

    fn read(&self, requests: Vec<ReadRequest>, allowance: &Allowance) -> Vec<Outcome<Vec<u8>>> {
        // A publish is settled by reading that one object.
        let alone = if let [only] = &requests[..] { Some(only.path.clone()) } else { None };
        let answers = self.each(requests, |files, requests| files.read(requests, allowance));
        let Some(path) = alone else { return answers };
        answers.into_iter().map(|answer| self.unless_withheld(&path, answer?)).collect()
    }

    fn inspect(&self, paths: Vec<String>) -> Vec<Outcome<ObjectInfo>> {
        self.each(paths, |files, paths| files.inspect(paths))
    }

    fn list(&self, folder: &str) -> Listing {
        match self.0.files() {
            Ok(files) => files.list(folder),
            Err(failure) => Box::new(std::iter::once(Err(failure))),
        }
    }

    fn put(&self, path: &str, bytes: Vec<u8>, writes: &Arc<Writes>) -> Outcome<()> {
        self.0.files()?.put(path, bytes, writes)
    }

    fn upload(&self, path: &str) -> Outcome<Box<dyn Upload>> {
        self.0.files()?.upload(path)
    }

    fn copy(&self, source_url: &str, path: &str) -> Outcome<bool> {
        self.0.files()?.copy(source_url, path)
    }

    fn sync(&self, paths: &[String]) -> Outcome<()> {
        self.0.files()?.sync(paths)
    }

    fn publish(&self, path: &str, bytes: Vec<u8>) -> Outcome<PublishOutcome> {
        self.publish_in_context(path, bytes, &[])
    }

    fn publish_in_context(&self, path: &str, bytes: Vec<u8>, context: &Context) -> Outcome<PublishOutcome> {
        if let Some(entry) = Entry::parse("snapshot", path) {
            self.0.publish_snapshot(&entry, bytes, context)
        } else if let Some(entry) = Entry::parse("schema", path) {
            self.0.publish_schema(&entry, bytes, context)
        } else {
            self.0.files()?.publish(path, bytes)
        }
    }

    fn replace(&self, path: &str, bytes: Vec<u8>) -> Outcome<()> {
        self.0.files()?.replace(path, bytes)
    }

    fn delete(&self, paths: &[String]) -> Outcome<()> {
        self.0.files()?.delete(paths)
    }

    fn remove_empty_folders(&self, top: &str) -> Outcome<()> {
        self.0.files()?.remove_empty_folders(top)
    }

    fn latest_snapshot(&self, branch: &str) -> Outcome<CatalogAnswer> {
        self.0.latest_snapshot(Some(branch).filter(|branch| *branch != "main"))
    }

    fn branches(&self) -> Option<&dyn Branches> {
        self.0.branches()
    }
}
