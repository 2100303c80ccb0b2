//! Runs the component, and trusts it with nothing.

mod cache;
mod cpu;
mod engine;
mod grant;
mod instance;
mod pool;
mod precompiled;
mod program;
mod state;
mod stores;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytesize::ByteSize;

pub(crate) use self::grant::Grant;
pub(crate) use self::instance::{Answer, Call, Instance, WasmStore};
pub use self::pool::Pool;
use self::program::Program;
pub use self::stores::{StoreHandle, UploadHandle};
use crate::{Options, Result, storage};

/// What all instances of one `Table` have in common.
pub(crate) struct Sandbox {
    program: Arc<Program>,
    pub options: Options,
    pub table: Arc<Grant>,
    pub url: Option<String>,
    bytes_written: AtomicU64,
}

impl Sandbox {
    pub fn new(mut store: Arc<dyn storage::Store>, options: &Options) -> Result<Arc<Self>> {
        let url = store.url();
        if options.draft {
            store = Arc::new(storage::Overlay::new(store, options.scratch_folder()));
        }
        let table = Arc::new(Grant::table(store, options.access));
        let program = Program::load(options)?;
        Ok(Arc::new(Self { program, options: options.clone(), table, url, bytes_written: AtomicU64::new(0) }))
    }

    fn count_written(&self, bytes: usize) -> wasmtime::Result<()> {
        let total = self.bytes_written.fetch_add(bytes as u64, Ordering::Relaxed) + bytes as u64;
        match self.options.limits.bytes_written {
            Some(limit) if total > limit => Err(Stop::limit("bytes written", ByteSize(limit))),
            _ => Ok(()),
        }
    }
}

/// Why the host made the component trap.
#[derive(Debug)]
struct Stop(String);

impl Stop {
    fn because(cause: impl Into<String>) -> wasmtime::Error {
        wasmtime::Error::new(Self(cause.into()))
    }

    fn limit(name: &str, limit: impl std::fmt::Display) -> wasmtime::Error {
        Self::because(past_limit(name, limit))
    }
}

impl std::fmt::Display for Stop {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Stop {}

fn past_limit(name: &str, limit: impl std::fmt::Display) -> String {
    format!("it passed the limit on {name}, which is {limit}")
}
