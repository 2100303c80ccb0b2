//! A file under its temporary name.

use std::mem;
use std::sync::Arc;

use hdfs_native::HdfsError;
use hdfs_native::file::FileWriter;

use super::cluster::{Cluster, Renamed, timed};
use crate::storage::network::{block_on, runtime};
use crate::storage::writes::Throttle;
use crate::storage::{Failure, Outcome, Upload, Writes, temporary_name};

/// A smaller file is written wholly in the background.
const PIECE_BYTES: usize = 4 << 20;

/// Each step removes the file if it fails.
pub(super) struct Draft {
    cluster: Arc<Cluster>,
    path: String,
    temporary: String,
    file: Option<FileWriter>,
}

impl Draft {
    pub fn new(cluster: &Arc<Cluster>, path: &str) -> Self {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let temporary = format!("{folder}{}", temporary_name(name));
        Self { cluster: Arc::clone(cluster), path: path.to_owned(), temporary, file: None }
    }

    async fn append(mut self, bytes: Vec<u8>) -> Outcome<Self> {
        let written = timed(self.write(bytes)).await.map(drop);
        self.settle(written).await
    }

    pub async fn close_with(mut self, bytes: Vec<u8>) -> Outcome<Self> {
        let close = async {
            let file = self.write(bytes).await?;
            match file.hsync().await {
                // Erasure-coded files have no such call.
                Ok(()) | Err(HdfsError::UnsupportedFeature(_)) => file.close().await,
                failed => failed,
            }
        };
        let closed = timed(close).await;
        self.settle(closed).await
    }

    pub async fn rename(self, overwrite: bool) -> Renamed {
        let renamed = self.cluster.rename(&self.temporary, &self.path, overwrite).await;
        if !matches!(renamed, Renamed::Done) {
            // A rename that is still on its way then finds nothing.
            self.discard().await;
        }
        renamed
    }

    async fn write(&mut self, bytes: Vec<u8>) -> hdfs_native::Result<&mut FileWriter> {
        let file = match self.file.take() {
            Some(file) => file,
            None => {
                self.cluster.client.create(&self.cluster.absolute(&self.temporary), &self.cluster.new_files).await?
            }
        };
        let file = self.file.insert(file);
        file.write_bytes(bytes.into()).await?;
        Ok(file)
    }

    async fn settle(self, step: hdfs_native::Result<()>) -> Outcome<Self> {
        let Err(error) = step else { return Ok(self) };
        let failure = self.cluster.failure("write", &self.path, &error);
        self.discard().await;
        Err(failure)
    }

    /// If the file stays, `clean` removes it.
    async fn discard(self) {
        let Self { cluster, temporary, file, .. } = self;
        drop(file);
        let _ = cluster.delete(&temporary).await;
    }
}

pub(super) struct HdfsUpload {
    /// Gone after a failure.
    draft: Option<Draft>,
    waiting: Vec<u8>,
    throttle: Throttle,
}

impl HdfsUpload {
    pub fn new(draft: Draft, throttle: &Throttle) -> Self {
        Self { draft: Some(draft), waiting: Vec::new(), throttle: throttle.clone() }
    }

    fn take(&mut self) -> Outcome<(Draft, Vec<u8>)> {
        let draft = self.draft.take().ok_or_else(|| Failure::failed("an earlier write to this file failed"))?;
        Ok((draft, mem::take(&mut self.waiting)))
    }
}

impl Upload for HdfsUpload {
    fn write(&mut self, mut bytes: Vec<u8>) -> Outcome<()> {
        if self.waiting.is_empty() {
            self.waiting = bytes
        } else {
            self.waiting.append(&mut bytes)
        }
        if self.waiting.len() >= PIECE_BYTES {
            let (draft, bytes) = self.take()?;
            self.draft = Some(block_on(draft.append(bytes))?);
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, writes: &Arc<Writes>) -> Outcome<()> {
        let runtime = runtime()?;
        let (draft, bytes) = self.take()?;
        let (permit, write) = (self.throttle.admit(bytes.len()), writes.begin(&draft.path));
        let url = draft.cluster.url(&draft.path);
        runtime.spawn(async move {
            let store = async { draft.close_with(bytes).await?.rename(false).await.into_outcome(&url) };
            write.end(store.await);
            drop(permit);
        });
        Ok(())
    }
}

impl Drop for HdfsUpload {
    fn drop(&mut self) {
        if let Some(draft) = self.draft.take().filter(|draft| draft.file.is_some()) {
            let _ = block_on(async {
                draft.discard().await;
                Ok(())
            });
        }
    }
}
