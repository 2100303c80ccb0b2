//! A store that logs each call, with its outcome and its time.

use std::sync::Arc;
use std::time::Instant;

use tracing::{Level, debug};

use super::{
    Allowance, CatalogAnswer, Context, Failure, Listing, ObjectInfo, Outcome, PublishOutcome, ReadRequest, Store,
    Upload, Version, Writes,
};
use crate::catalog::Branches;

pub(super) struct Logged {
    store: Arc<dyn Store>,
    location: String,
}

impl Logged {
    /// Gives the store itself while nobody listens, so that its calls then cost no more.
    pub fn around(store: Arc<dyn Store>, location: impl FnOnce() -> String) -> Arc<dyn Store> {
        if !tracing::enabled!(Level::DEBUG) {
            return store;
        }
        Arc::new(Self { location: location().trim_end_matches('/').to_owned(), store })
    }

    fn begin(&self, name: &'static str, path: &str) -> Call {
        Call { name, path: format!("{}/{path}", self.location), began: Instant::now() }
    }
}

struct Call {
    name: &'static str,
    path: String,
    began: Instant,
}

impl Call {
    fn end(&self, failure: Option<&Failure>, details: Details) {
        debug!(
            path = self.path,
            offset = details.offset,
            bytes = details.bytes,
            objects = details.objects,
            outcome = details.outcome.map(PublishOutcome::name),
            failure = failure.map(|failure| failure.message.as_str()),
            ms = self.began.elapsed().as_millis(),
            "{}",
            self.name
        );
    }

    fn pass<T>(&self, outcome: Outcome<T>, details: Details) -> Outcome<T> {
        self.end(outcome.as_ref().err(), details);
        outcome
    }

    fn pass_publish(&self, outcome: Outcome<PublishOutcome>, bytes: usize) -> Outcome<PublishOutcome> {
        let details = Details { outcome: outcome.as_ref().ok().copied(), ..Details::bytes(bytes) };
        self.pass(outcome, details)
    }
}

#[derive(Default)]
struct Details {
    offset: Option<u64>,
    bytes: Option<usize>,
    objects: Option<usize>,
    outcome: Option<PublishOutcome>,
}

impl Details {
    fn bytes(bytes: usize) -> Self {
        Self { bytes: Some(bytes), ..Self::default() }
    }

    fn objects(objects: usize) -> Self {
        Self { objects: Some(objects), ..Self::default() }
    }
}

// A default method here would bypass the store's own.
#[warn(clippy::missing_trait_methods)]
impl Store for Logged {
    fn url(&self) -> Option<String> {
        self.store.url()
    }

    fn read(&self, requests: Vec<ReadRequest>, allowance: &Allowance) -> Vec<Outcome<Vec<u8>>> {
        let calls: Vec<_> = requests.iter().map(|it| (self.begin("read", &it.path), it.range)).collect();
        let answers = self.store.read(requests, allowance);
        for ((call, range), answer) in calls.iter().zip(&answers) {
            let (offset, bytes) = (range.map(|range| range.offset), answer.as_ref().ok().map(Vec::len));
            call.end(answer.as_ref().err(), Details { offset, bytes, ..Details::default() });
        }
        answers
    }

    fn inspect(&self, paths: Vec<String>) -> Vec<Outcome<ObjectInfo>> {
        let calls: Vec<_> = paths.iter().map(|path| self.begin("inspect", path)).collect();
        let answers = self.store.inspect(paths);
        calls.iter().zip(&answers).for_each(|(call, answer)| call.end(answer.as_ref().err(), Details::default()));
        answers
    }

    fn list(&self, folder: &str) -> Listing {
        let call = self.begin("list", folder);
        Box::new(LoggedListing { call, listing: self.store.list(folder), objects: 0, failure: None })
    }

    fn read_versioned(&self, request: ReadRequest) -> Outcome<Option<(Vec<u8>, Version)>> {
        let (call, offset) = (self.begin("read", &request.path), request.range.map(|range| range.offset));
        let answer = self.store.read_versioned(request);
        let bytes = answer.iter().flatten().next().map(|(bytes, _)| bytes.len());
        call.pass(answer, Details { offset, bytes, ..Details::default() })
    }

    fn children(&self, folder: &str) -> Outcome<(Vec<ObjectInfo>, Vec<String>)> {
        self.begin("list", folder).pass(self.store.children(folder), Details::default())
    }

    fn put(&self, path: &str, bytes: Vec<u8>, writes: &Arc<Writes>) -> Outcome<()> {
        let details = Details::bytes(bytes.len());
        self.begin("put", path).pass(self.store.put(path, bytes, writes), details)
    }

    fn upload(&self, path: &str) -> Outcome<Box<dyn Upload>> {
        let call = self.begin("upload", path);
        let upload = self.store.upload(path).inspect_err(|failure| call.end(Some(failure), Details::default()))?;
        Ok(Box::new(LoggedUpload { call, upload, bytes: 0 }))
    }

    fn copy(&self, source_url: &str, path: &str) -> Outcome<bool> {
        self.begin("copy", path).pass(self.store.copy(source_url, path), Details::default())
    }

    fn sync(&self, paths: &[String]) -> Outcome<()> {
        self.begin("sync", "").pass(self.store.sync(paths), Details::objects(paths.len()))
    }

    fn publish(&self, path: &str, bytes: Vec<u8>) -> Outcome<PublishOutcome> {
        let length = bytes.len();
        self.begin("publish", path).pass_publish(self.store.publish(path, bytes), length)
    }

    fn replace(&self, path: &str, bytes: Vec<u8>) -> Outcome<()> {
        let details = Details::bytes(bytes.len());
        self.begin("replace", path).pass(self.store.replace(path, bytes), details)
    }

    fn delete(&self, paths: &[String]) -> Outcome<()> {
        let calls: Vec<_> = paths.iter().map(|path| self.begin("delete", path)).collect();
        let outcome = self.store.delete(paths);
        calls.iter().for_each(|call| call.end(outcome.as_ref().err(), Details::default()));
        outcome
    }

    fn folders(&self) -> Outcome<Vec<String>> {
        self.begin("list", "").pass(self.store.folders(), Details::default())
    }

    fn remove_empty_folders(&self, top: &str) -> Outcome<()> {
        self.begin("remove empty folders", top).pass(self.store.remove_empty_folders(top), Details::default())
    }

    fn rename_folder(&self, from: &str, to: &str) -> crate::Result<()> {
        self.store.rename_folder(from, to)
    }

    fn publish_in_context(&self, path: &str, bytes: Vec<u8>, context: &Context) -> Outcome<PublishOutcome> {
        let length = bytes.len();
        self.begin("publish", path).pass_publish(self.store.publish_in_context(path, bytes, context), length)
    }

    fn latest_snapshot(&self, branch: &str) -> Outcome<CatalogAnswer> {
        self.store.latest_snapshot(branch)
    }

    fn branches(&self) -> Option<&dyn Branches> {
        self.store.branches()
    }
}

/// Logged when it is dropped, since a caller may stop at any object.
struct LoggedListing {
    call: Call,
    listing: Listing,
    objects: usize,
    failure: Option<Failure>,
}

impl Iterator for LoggedListing {
    type Item = Outcome<ObjectInfo>;

    fn next(&mut self) -> Option<Self::Item> {
        self.listing.next().inspect(|object| match object {
            Ok(_) => self.objects += 1,
            Err(failure) => self.failure = Some(failure.clone()),
        })
    }
}

impl Drop for LoggedListing {
    fn drop(&mut self) {
        self.call.end(self.failure.as_ref(), Details::objects(self.objects));
    }
}

struct LoggedUpload {
    call: Call,
    upload: Box<dyn Upload>,
    bytes: usize,
}

impl Upload for LoggedUpload {
    fn write(&mut self, bytes: Vec<u8>) -> Outcome<()> {
        self.bytes += bytes.len();
        self.upload.write(bytes).inspect_err(|failure| self.call.end(Some(failure), Details::bytes(self.bytes)))
    }

    fn finish(self: Box<Self>, writes: &Arc<Writes>) -> Outcome<()> {
        self.call.pass(self.upload.finish(writes), Details::bytes(self.bytes))
    }
}
