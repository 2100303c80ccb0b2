//! Jobs on a pool. Both ends are the same build, so their bytes need no version.

use std::rc::Rc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::env::Pool;
use crate::base::error::{Error, Result};

/// A job's first byte, which says which module runs it.
#[derive(Clone, Copy, Serialize, serde::Deserialize)]
pub enum JobKind {
    Write,
    Compact,
    EditFiles,
    Scan,
    Find,
}

pub enum Ticket {
    Done(Result<Vec<u8>>),
    Queued(Rc<dyn Pool>, u64),
}

/// Gives a job's kind and the rest of it.
pub fn open_job(job: &[u8]) -> Result<(JobKind, &[u8])> {
    postcard::take_from_bytes(job).map_err(Error::internal)
}

impl Ticket {
    pub fn submit(pool: &Rc<dyn Pool>, kind: JobKind, job: &impl Serialize, payload: &[u8]) -> Self {
        match postcard::to_stdvec(&(kind, job)) {
            Ok(job) => Self::Queued(pool.clone(), pool.submit(&job, payload)),
            Err(cause) => Self::Done(Err(Error::internal(cause))),
        }
    }

    pub fn ready(&self) -> bool {
        match self {
            Self::Done(_) => true,
            Self::Queued(pool, ticket) => pool.ready(*ticket),
        }
    }

    pub fn wait<T: DeserializeOwned>(self) -> Result<T> {
        postcard::from_bytes(&self.wait_for_bytes()?).map_err(Error::internal)
    }

    pub fn wait_for_bytes(self) -> Result<Vec<u8>> {
        match self {
            Self::Done(answer) => answer,
            Self::Queued(pool, ticket) => pool.wait(ticket),
        }
    }
}
