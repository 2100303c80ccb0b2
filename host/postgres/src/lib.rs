//! Apache Paimon tables as PostgreSQL's foreign tables. `docs/internals/postgres.md` explains its commits.
//!
//! An `unsafe fn` here takes pointers that PostgreSQL has given to the running callback, on the backend's thread.

#![cfg(feature = "server")]
#![allow(unsafe_op_in_unsafe_fn)]

mod commit;
mod errors;
mod fdw;
mod functions;
mod options;
mod pg;
mod remote;
mod settings;
mod threads;
mod values;

use pgrx::{pg_guard, pg_sys};

pgrx::pg_module_magic!();

/// It runs before the postmaster forks, so it must start no thread.
#[pg_guard]
pub unsafe extern "C-unwind" fn _PG_init() {
    settings::define();
    if pg_sys::process_shared_preload_libraries_in_progress {
        commit::worker::register();
    }
}
