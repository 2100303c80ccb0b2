//! HDFS, through hdfs-native. Every file is written under a temporary name and then renamed.

mod address;
mod cluster;
mod draft;
mod settings;

use std::sync::Arc;

use futures::stream::{self, StreamExt, TryStreamExt};

pub(super) use self::address::Address;
use self::cluster::{Cluster, Renamed};
use self::draft::{Draft, HdfsUpload};
pub(super) use self::settings::is_option;
use super::network::{block_on, blocking, each};
use super::writes::Throttle;
use super::{Allowance, Listing, ObjectInfo, Outcome, PublishOutcome, ReadRequest, Store, Upload, storage_error};
use crate::{Options, Result};

pub(super) struct HdfsStore {
    cluster: Arc<Cluster>,
    throttle: Throttle,
    url: String,
}

impl HdfsStore {
    pub fn new(address: &Address, options: &Options) -> Result<Self> {
        Ok(Self {
            cluster: Arc::new(Cluster::connect(address, options)?),
            throttle: Throttle::default(),
            url: address.url(),
        })
    }

    fn draft_of(&self, path: &str, bytes: Vec<u8>) -> Outcome<Draft> {
        let draft = Draft::new(&self.cluster, path);
        block_on(draft.close_with(bytes))
    }
}

impl Store for HdfsStore {
    fn url(&self) -> Option<String> {
        Some(self.url.clone())
    }

    fn read(&self, requests: Vec<ReadRequest>, allowance: &Allowance) -> Vec<Outcome<Vec<u8>>> {
        let shared = (Arc::clone(&self.cluster), allowance.clone());
        each(&shared, requests, |(cluster, allowance), request| async move { cluster.read(&request, &allowance).await })
    }

    fn inspect(&self, paths: Vec<String>) -> Vec<Outcome<ObjectInfo>> {
        each(&self.cluster, paths, |cluster, path| async move { cluster.inspect(&path).await })
    }

    fn children(&self, folder: &str) -> Outcome<(Vec<ObjectInfo>, Vec<String>)> {
        let (cluster, folder) = (Arc::clone(&self.cluster), folder.to_owned());
        block_on(async move { cluster.children(&folder).await })
    }

    fn list(&self, folder: &str) -> Listing {
        let start = (Arc::clone(&self.cluster), vec![folder.to_owned()]);
        let by_folder = stream::try_unfold(start, |(cluster, mut waiting)| async move {
            let Some(folder) = waiting.pop() else { return Outcome::Ok(None) };
            let (files, folders) = cluster.children(&folder).await?;
            waiting.extend(folders);
            Ok(Some((stream::iter(files).map(Ok), (cluster, waiting))))
        });
        blocking(by_folder.try_flatten().boxed())
    }

    fn folders(&self) -> Outcome<Vec<String>> {
        let cluster = Arc::clone(&self.cluster);
        block_on(async move { Ok(cluster.children("").await?.1) })
    }

    fn remove_empty_folders(&self, top: &str) -> Outcome<()> {
        let (cluster, top) = (Arc::clone(&self.cluster), top.to_owned());
        block_on(async move {
            let (mut folders, mut next) = (vec![top], 0);
            while let Some(folder) = folders.get(next) {
                let within = cluster.children(folder).await?.1;
                folders.extend(within);
                next += 1;
            }
            for folder in folders.iter().rev() {
                cluster.delete(folder).await?;
            }
            Ok(())
        })
    }

    fn upload(&self, path: &str) -> Outcome<Box<dyn Upload>> {
        Ok(Box::new(HdfsUpload::new(Draft::new(&self.cluster, path), &self.throttle)))
    }

    fn publish(&self, path: &str, bytes: Vec<u8>) -> Outcome<PublishOutcome> {
        let draft = self.draft_of(path, bytes)?;
        match block_on(async { Ok(draft.rename(false).await) }) {
            Ok(Renamed::Done) => Ok(PublishOutcome::Created),
            Ok(Renamed::Taken) => Ok(PublishOutcome::Exists),
            Ok(Renamed::Refused(failure)) => Err(failure),
            Ok(Renamed::InDoubt(_)) | Err(_) => Ok(PublishOutcome::Unknown),
        }
    }

    fn rename_folder(&self, from: &str, to: &str) -> crate::Result<()> {
        let (cluster, [old, new]) = (self.cluster.clone(), [from, to].map(str::to_owned));
        match block_on(async move { Ok(cluster.rename(&old, &new, false).await) }).map_err(storage_error)? {
            Renamed::Done => Ok(()),
            Renamed::Taken => Err(storage_error(super::Failure::taken(to))),
            Renamed::Refused(failure) => Err(storage_error(failure)),
            Renamed::InDoubt(failure) => Err(crate::Error::new(crate::ErrorKind::UnknownOutcome, failure.message)),
        }
    }

    fn replace(&self, path: &str, bytes: Vec<u8>) -> Outcome<()> {
        let (draft, url) = (self.draft_of(path, bytes)?, self.cluster.url(path));
        block_on(async move { draft.rename(true).await.into_outcome(&url) })
    }

    fn delete(&self, paths: &[String]) -> Outcome<()> {
        each(&self.cluster, paths.to_vec(), |cluster, path| async move { cluster.delete(&path).await })
            .into_iter()
            .collect()
    }
}
