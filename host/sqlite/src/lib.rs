//! lakelet's SQLite extension: the virtual table `lakelet`, and the functions `lakelet_storage`,
//! `lakelet_catalog`, `lakelet_trust` and `lakelet_call`.

mod api;
mod columns;
mod commit;
mod connection;
mod cursor;
mod decimals;
mod declaration;
mod edits;
mod functions;
mod instance;
mod journal;
mod locks;
mod module;
mod planner;
mod pushdown;
mod statements;
mod table;
mod tokens;
mod transaction;
mod trust;

use std::ffi::{c_char, c_int};
use std::rc::Rc;

use api::{Database, ffi};
use connection::Connection;

/// The entry point. SQLite derives its name from that of the file.
///
/// # Safety
/// Only SQLite may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sqlite3_lakeletsqlite_init(
    database: *mut ffi::sqlite3,
    message: *mut *mut c_char,
    functions: *const ffi::sqlite3_api_routines,
) -> c_int {
    let loaded = lakelet_plugin::guard(|| {
        // SAFETY: this is the struct that SQLite passed.
        unsafe { api::install(functions) }?;
        // SAFETY: only the module and the functions keep the connection, and only SQLite calls those.
        let connection = Rc::new(Connection::new(unsafe { Database::new(database) }));
        module::register(&connection)?;
        functions::register(&connection)
    });
    match loaded {
        // lakelet's threads outlive any connection, so SQLite must never unload the file.
        Ok(()) => ffi::SQLITE_OK_LOAD_PERMANENTLY,
        // SAFETY: these are the entry point's arguments.
        Err(failure) => unsafe { api::refuse_to_load(functions, message, &failure) },
    }
}
