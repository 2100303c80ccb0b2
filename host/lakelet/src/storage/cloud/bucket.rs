//! The requests for objects under one prefix of a bucket.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, future};
use object_store::path::Path;
use object_store::{Error, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutOptions, PutPayload};
use tokio::sync::OnceCell;
use tracing::info;

use super::attempts::Attempts;
use super::credentials::Secrets;
use super::{Address, explain, unless_missing};
use crate::storage::{Allowance, Failure, ObjectInfo, Outcome, PublishOutcome, ReadRequest, Version, temporary_name};
use crate::sync::lock;

const PUT_TRIES: u32 = 4;
const LOOKS_AT_ONCE: usize = 32;

pub(super) struct Bucket {
    pub objects: Arc<dyn ObjectStore>,
    condition: Condition,
    address: Address,
    secrets: Secrets,
    /// Set once the store is known to honour conditional puts.
    honours_conditions: OnceCell<()>,
}

/// How a put is told not to overwrite.
pub(super) enum Condition {
    /// `If-None-Match`, or what the client has in its place.
    Standard,
    /// By going through this client, which adds OSS's header.
    ForbidOverwrite(Arc<dyn ObjectStore>),
}

/// How one conditional put ended, with all its tries.
enum Creation {
    Created,
    Exists { may_be_ours: bool },
    InDoubt(Failure),
    Refused(Failure),
}

impl Bucket {
    pub fn new(objects: Arc<dyn ObjectStore>, address: &Address, secrets: Secrets, needs_probe: bool) -> Self {
        let honours_conditions = OnceCell::new_with((!needs_probe).then_some(()));
        Self { objects, condition: Condition::Standard, address: address.clone(), secrets, honours_conditions }
    }

    pub fn with_condition(self, condition: Condition) -> Self {
        Self { condition, ..self }
    }

    /// Parsed, since `Path::from` would escape Paimon's `%` a second time.
    pub fn key(&self, path: &str) -> Outcome<Path> {
        Path::parse(format!("{}/{path}", self.address.prefix)).map_err(|error| Failure::denied(error.to_string()))
    }

    pub fn url(&self, path: &str) -> String {
        let parts = [self.address.bucket_url.as_str(), self.address.prefix.as_ref(), path];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/")
    }

    pub fn failure(&self, verb: &str, path: &str, error: &Error) -> Failure {
        let (kind, cause) = explain::cause(error, &lock(&self.secrets));
        Failure { kind, message: format!("cannot {verb} {}: {cause}", self.url(path)) }
    }

    fn read_failure(&self, path: &str, error: &Error) -> Failure {
        if explain::is_missing_object(error) {
            Failure::not_found(self.url(path))
        } else {
            self.failure("read", path, error)
        }
    }

    pub async fn read(&self, request: &ReadRequest, allowance: &Allowance) -> Outcome<Vec<u8>> {
        Ok(self.read_versioned(request, allowance).await?.0)
    }

    pub async fn read_versioned(&self, request: &ReadRequest, allowance: &Allowance) -> Outcome<(Vec<u8>, Version)> {
        let path = &request.path;
        let range = request.range.map(|range| range.offset..range.offset.saturating_add(range.length));
        let failed = |error| self.read_failure(path, &error);
        // HTTP has no empty range.
        if range.as_ref().is_some_and(|range| range.is_empty()) {
            let found = self.objects.head(&self.key(path)?).await.map_err(failed)?;
            return allowance.admit(request, found.size).map(|_| (Vec::new(), version(&found)));
        }
        let object =
            self.objects.get_opts(&self.key(path)?, GetOptions::new().with_range(range)).await.map_err(failed)?;
        let range = allowance.admit(request, object.meta.size)?;
        let (length, version) = ((range.end - range.start) as usize, version(&object.meta));
        let mut bytes = Vec::with_capacity(length);
        let mut chunks = object.into_stream();
        while let Some(chunk) = chunks.try_next().await.map_err(failed)? {
            bytes.extend_from_slice(&chunk);
        }
        if bytes.len() != length {
            return Err(Failure::failed(format!("{} gave {} bytes, not {length}", self.url(path), bytes.len())));
        }
        Ok((bytes, version))
    }

    pub async fn inspect(&self, path: &str) -> Outcome<ObjectInfo> {
        let found = self.objects.head(&self.key(path)?).await.map_err(|error| self.read_failure(path, &error))?;
        Ok(object_info(path, &found))
    }

    pub fn list(self: &Arc<Self>, folder: &str) -> Outcome<BoxStream<'static, Outcome<ObjectInfo>>> {
        let (bucket, folder, key) = (Arc::clone(self), folder.to_owned(), self.key(folder)?);
        let prefix = self.address.prefix.as_ref();
        let prefix = if prefix.is_empty() { String::new() } else { format!("{prefix}/") };
        let objects = self.objects.list(Some(&key)).try_filter_map(move |found| {
            let path = found.location.as_ref().strip_prefix(&prefix).filter(|_| found.location != key);
            future::ok(path.map(|path| object_info(path, &found)))
        });
        let objects = objects.map_err(move |error| bucket.failure("list", &folder, &error));
        let bucket = Arc::clone(self);
        let unless_marker = move |object| {
            let bucket = Arc::clone(&bucket);
            async move { Ok((!bucket.is_folder_marker(&object).await?).then_some(object)) }
        };
        Ok(objects.map_ok(unless_marker).try_buffered(LOOKS_AT_ONCE).try_filter_map(future::ok).boxed())
    }

    pub async fn children(&self, folder: &str) -> Outcome<(Vec<ObjectInfo>, Vec<String>)> {
        let key = self.key(folder)?;
        let listed = self.objects.list_with_delimiter(Some(&key)).await;
        let listed = listed.map_err(|error| self.failure("list", folder, &error))?;
        let path = |child: &Path| {
            let name = child.filename().filter(|_| *child != key)?;
            Some(if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") })
        };
        let (mut objects, mut folders) =
            (Vec::new(), BTreeSet::from_iter(listed.common_prefixes.iter().filter_map(path)));
        for object in listed.objects.iter().filter_map(|found| Some(object_info(&path(&found.location)?, found))) {
            if self.is_folder_marker(&object).await? { _ = folders.insert(object.path) } else { objects.push(object) }
        }
        Ok((objects, Vec::from_iter(folders)))
    }

    async fn create(&self, path: &str, payload: PutPayload) -> Creation {
        let key = match self.key(path) {
            Ok(key) => key,
            Err(failure) => return Creation::Refused(failure),
        };
        let attempts = Arc::new(Attempts::default());
        let (client, mode) = match &self.condition {
            Condition::Standard => (&self.objects, PutMode::Create),
            Condition::ForbidOverwrite(client) => (client, PutMode::Overwrite),
        };
        let mut options = PutOptions::from(mode);
        options.extensions.insert(Arc::clone(&attempts));
        match client.put_opts(&key, payload, options).await {
            Ok(_) => Creation::Created,
            // Both 409 and 412 come as this.
            Err(Error::AlreadyExists { .. }) => Creation::Exists { may_be_ours: attempts.may_have_landed() },
            Err(error) if attempts.may_have_landed() => Creation::InDoubt(self.failure("write", path, &error)),
            Err(error) if attempts.not_implemented() || matches!(error, Error::NotImplemented { .. }) => {
                Creation::Refused(self.unconditional("refuses"))
            }
            Err(error) => Creation::Refused(self.failure("write", path, &error)),
        }
    }

    /// Creates an object under a new name, and settles every doubt by itself.
    pub async fn put(&self, path: &str, payload: PutPayload) -> Outcome<()> {
        let mut in_doubt = false;
        let mut failure =
            Failure::failed(format!("cannot write {}: the store keeps reporting a conflict", self.url(path)));
        for earlier in 0..PUT_TRIES {
            if earlier > 0 {
                let pause_ms: u64 = 50 << earlier;
                info!(path = self.url(path), failure = failure.message, pause_ms, "retrying a put");
                tokio::time::sleep(Duration::from_millis(pause_ms)).await;
            }
            match self.create(path, payload.clone()).await {
                Creation::Created => return Ok(()),
                Creation::Refused(refusal) => return Err(refusal),
                Creation::InDoubt(cause) => (in_doubt, failure) = (true, cause),
                Creation::Exists { may_be_ours } => {
                    in_doubt |= may_be_ours;
                    match unless_missing(self.inspect(path).await)? {
                        // A 409 that kept nothing.
                        None => {}
                        Some(found) if in_doubt && self.holds(&found, &payload).await? => return Ok(()),
                        Some(_) => return Err(Failure::taken(self.url(path))),
                    }
                }
            }
        }
        Err(failure)
    }

    /// A refusal leaves it to the caller, since servers copy only up to some size, and what these credentials may read.
    pub async fn copy(&self, source_url: &str, path: &str) -> Outcome<bool> {
        let within = source_url.strip_prefix(&self.address.bucket_url).filter(|rest| rest.starts_with('/'));
        let Some(source) = within.and_then(|key| Path::parse(key).ok()) else { return Ok(false) };
        let copied = self.objects.copy(&source, &self.key(path)?).await;
        let failure = copied.err().map(|error| self.failure("copy to", path, &error));
        Ok(failure.inspect(|failure| info!(failure = failure.message, "the server did not copy")).is_none())
    }

    async fn holds(&self, object: &ObjectInfo, payload: &PutPayload) -> Outcome<bool> {
        if object.size != payload.content_length() as u64 {
            return Ok(false);
        }
        let request = ReadRequest { path: object.path.clone(), range: None };
        Ok(self.read(&request, &Allowance::new(object.size)).await? == bytes::Bytes::from(payload.clone()))
    }

    pub async fn publish(&self, path: &str, payload: PutPayload) -> Outcome<PublishOutcome> {
        self.honours_conditions.get_or_try_init(|| self.probe()).await?;
        match self.create(path, payload).await {
            Creation::Created => Ok(PublishOutcome::Created),
            Creation::Exists { .. } => Ok(PublishOutcome::Exists),
            Creation::InDoubt(_) => Ok(PublishOutcome::Unknown),
            Creation::Refused(failure) => Err(failure),
        }
    }

    /// Some stores that speak S3 ignore the condition in silence, and would let one commit
    /// overwrite another. So create one object twice, and see the second try refused.
    async fn probe(&self) -> Outcome<()> {
        let path = format!("manifest/{}", temporary_name("probe"));
        self.put(&path, PutPayload::new()).await?;
        let mut verdict = Ok(());
        // More than once, since a cleaner may have removed the object, or a request may fail.
        for _ in 0..3 {
            verdict = match self.create(&path, PutPayload::new()).await {
                Creation::Exists { .. } => Ok(()),
                Creation::Created => Err(self.unconditional("ignores")),
                Creation::InDoubt(failure) | Creation::Refused(failure) => Err(failure),
            };
            if verdict.is_ok() {
                break;
            }
        }
        info!(honoured = verdict.is_ok(), "tested the store's conditional puts");
        // If it stays, `clean` removes it.
        let _ = self.objects.delete(&self.key(&path)?).await;
        verdict
    }

    fn unconditional(&self, verb: &str) -> Failure {
        let how = match self.condition {
            Condition::Standard => "If-None-Match",
            Condition::ForbidOverwrite(_) => "x-oss-forbid-overwrite has no effect once a bucket has versioning",
        };
        Failure::denied(format!(
            "cannot write to {}: the store {verb} conditional puts ({how}), \
             without which one commit could overwrite another",
            self.url("")
        ))
    }
}

fn version(found: &ObjectMeta) -> Version {
    Version { size: found.size, tag: found.e_tag.clone().unwrap_or_else(|| found.last_modified.to_rfc3339()) }
}

fn object_info(path: &str, found: &ObjectMeta) -> ObjectInfo {
    ObjectInfo { path: path.to_owned(), size: found.size, modified: found.last_modified.timestamp_millis() }
}
