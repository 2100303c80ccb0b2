//! S3, OSS, GCS and Azure, through object_store.

mod address;
mod attempts;
mod aws;
mod azure;
mod bucket;
mod configuration;
mod connect;
mod credentials;
mod explain;
mod folders;
mod gcs;
mod hadoop;
mod oss;
#[cfg(test)]
mod tests;
mod upload;

use std::sync::Arc;

use futures::{StreamExt, stream};
use object_store::ObjectStoreExt;

pub(super) use self::address::Address;
use self::bucket::Bucket;
pub(super) use self::connect::{connect, is_option};
use super::network::{block_on, blocking, each, runtime};
use super::writes::Throttle;
use super::{
    Allowance, FailureKind, Listing, ObjectInfo, Outcome, PublishOutcome, ReadRequest, Store, Upload, Version,
};

pub(super) struct CloudStore {
    bucket: Arc<Bucket>,
    throttle: Throttle,
    url: Option<String>,
}

impl CloudStore {
    fn new(bucket: Bucket) -> Self {
        Self { bucket: Arc::new(bucket), throttle: Throttle::default(), url: None }
    }

    #[cfg(test)]
    pub fn in_memory() -> Self {
        let address = Address::parse("s3", "lake/shop.db/100%25 #1").unwrap();
        Self::new(Bucket::new(Arc::new(object_store::memory::InMemory::new()), &address, Arc::default(), true))
    }
}

impl Store for CloudStore {
    fn url(&self) -> Option<String> {
        self.url.clone()
    }

    fn read(&self, requests: Vec<ReadRequest>, allowance: &Allowance) -> Vec<Outcome<Vec<u8>>> {
        let shared = (Arc::clone(&self.bucket), allowance.clone());
        each(&shared, requests, |(bucket, allowance), request| async move { bucket.read(&request, &allowance).await })
    }

    fn inspect(&self, paths: Vec<String>) -> Vec<Outcome<ObjectInfo>> {
        each(&self.bucket, paths, |bucket, path| async move { bucket.inspect(&path).await })
    }

    fn list(&self, folder: &str) -> Listing {
        match self.bucket.list(folder) {
            Ok(objects) => blocking(objects),
            Err(failure) => Box::new(std::iter::once(Err(failure))),
        }
    }

    fn read_versioned(&self, request: ReadRequest) -> Outcome<Option<(Vec<u8>, Version)>> {
        let bucket = Arc::clone(&self.bucket);
        block_on(async move { bucket.read_versioned(&request, &Allowance::new(u64::MAX)).await.map(Some) })
    }

    fn children(&self, folder: &str) -> Outcome<(Vec<ObjectInfo>, Vec<String>)> {
        let (bucket, folder) = (Arc::clone(&self.bucket), folder.to_owned());
        block_on(async move { bucket.children(&folder).await })
    }

    fn folders(&self) -> Outcome<Vec<String>> {
        Ok(self.children("")?.1)
    }

    fn remove_empty_folders(&self, top: &str) -> Outcome<()> {
        let (bucket, top) = (Arc::clone(&self.bucket), top.to_owned());
        block_on(async move { bucket.remove_empty_folders(&top).await.map(drop) })
    }

    fn upload(&self, path: &str) -> Outcome<Box<dyn Upload>> {
        Ok(Box::new(upload::CloudUpload::new(&self.bucket, &self.throttle, path)?))
    }

    fn copy(&self, source_url: &str, path: &str) -> Outcome<bool> {
        let (bucket, source_url, path) = (Arc::clone(&self.bucket), source_url.to_owned(), path.to_owned());
        block_on(async move { bucket.copy(&source_url, &path).await })
    }

    fn publish(&self, path: &str, bytes: Vec<u8>) -> Outcome<PublishOutcome> {
        let (bucket, path) = (Arc::clone(&self.bucket), path.to_owned());
        runtime()?;
        // If the task dies, nobody knows how far it came.
        block_on(async move { Ok(bucket.publish(&path, bytes.into()).await) }).unwrap_or(Ok(PublishOutcome::Unknown))
    }

    fn replace(&self, path: &str, bytes: Vec<u8>) -> Outcome<()> {
        let (bucket, path) = (Arc::clone(&self.bucket), path.to_owned());
        block_on(async move {
            let put = bucket.objects.put(&bucket.key(&path)?, bytes.into()).await;
            put.map(drop).map_err(|error| bucket.failure("write", &path, &error))
        })
    }

    fn delete(&self, paths: &[String]) -> Outcome<()> {
        let bucket = Arc::clone(&self.bucket);
        let keys = paths.iter().map(|path| bucket.key(path).map(Ok)).collect::<Outcome<Vec<_>>>()?;
        block_on(async move {
            let mut deleted = bucket.objects.delete_stream(stream::iter(keys).boxed());
            while let Some(result) = deleted.next().await {
                match result {
                    Err(error) if !explain::is_missing_object(&error) => {
                        return Err(bucket.failure("delete from", "", &error));
                    }
                    _ => {}
                }
            }
            Ok(())
        })
    }
}

/// Turns the answer "no such object" into `None`.
fn unless_missing<T>(outcome: Outcome<T>) -> Outcome<Option<T>> {
    match outcome {
        Err(failure) if failure.kind == FailureKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
