//! Safe wrappers for the part of version 1 of DuckDB's C API that the extension uses.

/// The member `duckdb_<name>` of DuckDB's struct of functions.
macro_rules! function {
    ($name:ident) => {
        $crate::v1::api::FUNCTIONS.get(stringify!($name), |functions| pastey::paste!(functions.[<duckdb_ $name>]))
    };
}

mod error;
mod functions;
mod handles;
mod text;

use std::ffi::CStr;
use std::mem::offset_of;

use lakelet_plugin::{FunctionTable, guard};
pub use libduckdb_sys::v1 as ffi;

pub use self::error::{Callee, Status, check, made};
pub use self::functions::*;
pub use self::handles::*;
pub use self::text::{Text, c_text};
use crate::error::Result;
use crate::foreign::Abi;

type Functions = ffi::duckdb_ext_api_v1;

static FUNCTIONS: FunctionTable<Functions> = FunctionTable::empty();

/// The version that scripts/package-plugins names in the footer.
const VERSION: &CStr = c"v1.5.6";
/// Where that version's functions end.
const SIZE: usize = offset_of!(Functions, duckdb_create_timestamp_tz_ns);

/// Installs DuckDB's functions, and then runs `register`.
///
/// # Safety
/// DuckDB passed `extension` and `access` to the entry point, which is still running.
pub unsafe fn load(
    extension: &Extension,
    access: &ffi::duckdb_extension_access,
    register: impl FnOnce(&Connection) -> Result<()>,
) -> bool {
    let (Some(get_api), Some(get_database), Some(set_error)) = (access.get_api, access.get_database, access.set_error)
    else {
        return false;
    };
    // SAFETY: both take this extension's handle.
    let (table, database) =
        unsafe { (get_api(extension.into_c(), VERSION.as_ptr()), get_database(extension.into_c())) };
    // If DuckDB refuses, it has already recorded why.
    if table.is_null() || database.is_null() {
        return false;
    }
    let outcome = guard(|| {
        // SAFETY: DuckDB has agreed to the version, so its table begins with that version's functions.
        unsafe { FUNCTIONS.install(table.cast(), SIZE) }?;
        // SAFETY: DuckDB keeps the database's handle until the entry point returns.
        register(&*connect_to(unsafe { Abi::from_c(*database) })?)
    });
    let Err(error) = outcome else { return true };
    // SAFETY: it takes this extension's handle, and copies the text.
    unsafe { set_error(extension.into_c(), error::message(&error).as_ptr()) };
    false
}

pub fn connect_to(database: &Database) -> Result<crate::foreign::Owned<Connection>> {
    let mut connection = None;
    connect(database, &mut connection).check("connect")?;
    made(connection)
}
