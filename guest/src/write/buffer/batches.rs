//! Batches of rows that wait in scratch space, and can be read any number of times.

use arrow_array::ArrayRef;

use super::pieces::object_path;
use crate::base::env::{Id, Storage};
use crate::base::error::{Error, Result};
use crate::format::tree::batch_of;
use crate::rows::convert::{read_ipc, write_ipc};

/// Dropping it removes them.
pub struct SpilledBatches {
    scratch: Storage,
    id: Id,
    paths: Vec<String>,
}

impl SpilledBatches {
    pub fn new(scratch: &Storage) -> Self {
        Self { scratch: scratch.clone(), id: Id::random(&**scratch.platform()), paths: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.paths.len()
    }

    /// Gives the batch's number.
    pub fn put(&mut self, columns: Vec<ArrayRef>) -> Result<usize> {
        let (rows, number) = (columns[0].len(), self.count());
        let batch = batch_of(columns.into_iter().map(|column| (String::new(), column)).collect(), rows)?;
        self.paths.push(object_path(self.id, number as u32));
        self.scratch.put(&self.paths[number], write_ipc(&batch.schema(), &[batch])?)?;
        self.scratch.flush().map(|()| number)
    }

    pub fn get(&self, number: usize) -> Result<Vec<ArrayRef>> {
        Self::read(&self.scratch, self.path(number))
    }

    /// For `read`, in another instance.
    pub fn path(&self, number: usize) -> &str {
        &self.paths[number]
    }

    /// Gives the paths, whose removal is then up to the caller.
    pub fn release(mut self) -> Vec<String> {
        std::mem::take(&mut self.paths)
    }

    pub fn read(scratch: &Storage, path: &str) -> Result<Vec<ArrayRef>> {
        let bytes = scratch.read_all(&[path.to_owned()])?.pop().unwrap_or_default();
        let batch = read_ipc(bytes.into())?.pop().ok_or_else(|| Error::internal("a batch left scratch space"))?;
        Ok(batch.columns().to_vec())
    }
}

impl Drop for SpilledBatches {
    fn drop(&mut self) {
        self.scratch.discard(&self.paths);
    }
}
