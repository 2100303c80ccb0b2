//! A store as `wit/storage.wit` describes it.

use std::rc::Rc;

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::fmt::rfc2822::DateTimeParser;
use rusty_s3::Method;
use rusty_s3::actions::{ListObjectsV2, ListObjectsV2Response};

use crate::client::{Call, Client, Setback};
use crate::config::Config;
use crate::storage::{self, ByteRange, CatalogAnswer, ObjectInfo, Page, PublishOutcome, ReadRequest};
use crate::tasks::block_on;
use crate::upload::Upload;
use crate::writes::Writes;
use crate::{Failure, Settings, failed};

const REQUESTS_AT_ONCE: usize = 32;

pub struct S3Store(Rc<Writes>);

impl S3Store {
    pub fn new(config: Config) -> Self {
        Self(Writes::new(Client(config)))
    }

    pub fn folders(&self, folder: &str) -> Result<Vec<String>, Failure> {
        let (prefix, mut names, mut next) = (self.prefix_of(folder), Vec::new(), None);
        loop {
            let page = self.listing(folder, next, true)?;
            let name = |path: &str| Some(path.strip_prefix(&prefix)?.strip_suffix('/')?.to_owned());
            names.extend(page.common_prefixes.iter().filter_map(|found| name(&found.prefix)));
            next = page.next_continuation_token;
            if next.is_none() {
                return Ok(names);
            }
        }
    }

    fn prefix_of(&self, folder: &str) -> String {
        format!("{}{folder}{}", self.0.client.0.prefix, if folder.is_empty() { "" } else { "/" })
    }

    fn listing(&self, folder: &str, next: Option<String>, is_flat: bool) -> Result<ListObjectsV2Response, Failure> {
        let (client, prefix) = (&self.0.client, self.prefix_of(folder));
        let optional =
            [next.as_deref().map(|token| ("continuation-token", token)), is_flat.then_some(("delimiter", "/"))];
        let query =
            optional.into_iter().flatten().chain([("encoding-type", "url"), ("list-type", "2"), ("prefix", &prefix)]);
        let call = Call { query: &query.collect::<Vec<_>>(), ..Call::new(Method::Get, "") };
        block_on(client.retrying(("list", folder), async || {
            let page = ListObjectsV2::parse_response(&String::from_utf8_lossy(&client.succeed(&call).await?.body));
            page.map_err(|_| Setback::Doubt("the store's listing is malformed".into()))
        }))
    }

    async fn inspect_one(&self, path: String) -> Result<ObjectInfo, Failure> {
        let answer = self.0.client.run("read", Call::new(Method::Head, &path)).await?;
        let size = answer.header("content-length").and_then(|text| text.parse().ok());
        let time = answer.header("last-modified").and_then(|text| DateTimeParser::new().parse_timestamp(text).ok());
        let (size, time) =
            size.zip(time).ok_or_else(|| failed(format!("the store gave no size or time for {path}")))?;
        Ok(ObjectInfo { path, size, modified: time.as_millisecond() })
    }

    async fn read_one(&self, ReadRequest { path, range }: ReadRequest) -> Result<Vec<u8>, Failure> {
        let (client, whole) = (&self.0.client, Call::new(Method::Get, &path));
        let Some(ByteRange { offset, length }) = range else { return Ok(client.run("read", whole).await?.body) };
        let too_short = || failed(format!("cannot read {}/{path}: the range goes past its end", client.0.url));
        // HTTP has no empty range.
        if length == 0 {
            return if self.inspect_one(path.clone()).await?.size < offset { Err(too_short()) } else { Ok(Vec::new()) };
        }
        let last = offset.checked_add(length - 1).ok_or_else(too_short)?;
        let mut answer =
            client.run("read", Call { header: Some(("range", &format!("bytes={offset}-{last}"))), ..whole }).await?;
        if answer.status != 206 {
            let within = |place: u64| place.min(answer.body.len() as u64) as usize;
            answer.body = answer.body[within(offset)..within(last.saturating_add(1))].to_vec();
        }
        if answer.body.len() as u64 == length { Ok(answer.body) } else { Err(too_short()) }
    }

    fn delete_all(&self, paths: &[String]) -> Result<(), Failure> {
        let deletions = stream::iter(paths).map(|path| self.0.client.delete(path)).buffer_unordered(REQUESTS_AT_ONCE);
        block_on(deletions.try_collect())
    }

    /// Hadoop marks folders with objects whose keys end in a slash.
    fn remove_empty_folders(&self, folder: &str) -> Result<(), Failure> {
        let (page, prefix) = (self.listing(folder, None, false)?, &self.0.client.0.prefix);
        let paths = page.contents.iter().filter_map(|object| object.key.strip_prefix(prefix));
        let (markers, objects): (Vec<_>, Vec<_>) = paths.partition(|path| path.ends_with('/'));
        let empty = markers.into_iter().filter(|marker| !objects.iter().any(|path| path.starts_with(marker)));
        self.delete_all(&empty.map(str::to_owned).collect::<Vec<_>>())
    }
}

impl storage::GuestStore for S3Store {
    fn read(&self, requests: Vec<ReadRequest>) -> Vec<Result<Vec<u8>, Failure>> {
        block_on(stream::iter(requests).map(|request| self.read_one(request)).buffered(REQUESTS_AT_ONCE).collect())
    }

    fn inspect(&self, paths: Vec<String>) -> Vec<Result<ObjectInfo, Failure>> {
        block_on(stream::iter(paths).map(|path| self.inspect_one(path)).buffered(REQUESTS_AT_ONCE).collect())
    }

    fn list(&self, folder: String, next: Option<String>) -> Result<Page, Failure> {
        let (page, mut objects) = (self.listing(&folder, next, false)?, Vec::new());
        for object in page.contents.into_iter().filter(|object| !object.key.ends_with('/')) {
            let time = object.last_modified.and_then(|text| text.parse::<jiff::Timestamp>().ok());
            let found = object.key.strip_prefix(&self.0.client.0.prefix).zip(object.size).zip(time);
            let ((path, size), time) = found.ok_or_else(|| failed(format!("the listing of {folder} is malformed")))?;
            objects.push(ObjectInfo { path: path.to_owned(), size, modified: time.as_millisecond() });
        }
        Ok(Page { objects, next: page.next_continuation_token })
    }

    fn put(&self, path: String, bytes: Vec<u8>) -> Result<(), Failure> {
        self.0.start(bytes.len(), async move |client| client.put(&path, &bytes).await);
        Ok(())
    }

    fn upload(&self, path: String) -> Result<storage::Upload, Failure> {
        Ok(storage::Upload::new(Upload::new(self.0.clone(), path)))
    }

    fn flush(&self) -> Result<(), Failure> {
        self.0.flush()
    }

    /// Fails only if every try was refused. The component settles the first doubt by reading back.
    fn publish(&self, path: String, bytes: Vec<u8>, _: Settings) -> Result<PublishOutcome, Failure> {
        self.0.check_conditions()?;
        let client = &self.0.client;
        block_on(client.retrying(("write", &path), async || match client.create(&path, &bytes).await {
            Ok(true) => Ok(PublishOutcome::Created),
            Ok(false) => Ok(PublishOutcome::Exists),
            Err(Setback::Doubt(_)) => Ok(PublishOutcome::Unknown),
            Err(refusal) => Err(refusal),
        }))
    }

    fn replace(&self, path: String, bytes: Vec<u8>) -> Result<(), Failure> {
        if path == "snapshot/LATEST" {
            self.0.hint(path, bytes);
            return Ok(());
        }
        let (may_wait, size) = (path.starts_with("_lakelet/ledgers/"), bytes.len());
        let write = async move |client: &Client| {
            client.run("write", Call { body: &bytes, ..Call::new(Method::Put, &path) }).await.map(drop)
        };
        if !may_wait {
            return block_on(write(&self.0.client));
        }
        // Its loss must not fail the next flush.
        self.0.start(size, async move |client| write(client).await.or(Ok(())));
        Ok(())
    }

    fn delete(&self, paths: Vec<String>) -> Result<(), Failure> {
        // A put under way must not land after its own deletion.
        self.0.settle();
        self.delete_all(&paths)?;
        let is_branch = |path: &&String| path.strip_prefix("branch/branch-").is_some_and(|name| !name.contains('/'));
        paths.iter().filter(is_branch).try_for_each(|folder| self.remove_empty_folders(folder))
    }

    fn latest_snapshot(&self, _: String) -> Result<CatalogAnswer, Failure> {
        Ok(CatalogAnswer::Unmanaged)
    }
}

impl Drop for S3Store {
    fn drop(&mut self) {
        self.0.finish_all();
    }
}
