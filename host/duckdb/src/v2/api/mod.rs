//! Safe wrappers for the part of version 2 of DuckDB's C API that the extension uses.
//!
//! The declarations are those of libduckdb-sys. Its own initialiser is not used, because a second copy
//! of DuckDB in the process would silently replace the functions of the first.

/// The member `duckdb_v2_<name>` of DuckDB's struct of functions.
macro_rules! function {
    ($name:ident) => {
        $crate::v2::api::FUNCTIONS.get(stringify!($name), |functions| pastey::paste!(functions.[<duckdb_v2_ $name>]))
    };
}

mod abi;
mod error;
mod functions;
mod handles;
mod structs;
mod wrappers;

use std::ffi::c_char;

use lakelet_plugin::FunctionTable;
pub use libduckdb_sys::v2 as ffi;

pub use self::error::ErrorSlot;
pub use self::functions::unchecked::vector_reference;
pub use self::functions::*;
pub use self::handles::*;
pub use self::structs::{NodeId, Opaque, Str, TypeId};
pub use self::wrappers::*;
pub use crate::error::{Error, Result};
pub(crate) use crate::foreign::{OpaqueRef, Owned};

type Functions = ffi::duckdb_ext_api_v2;

static FUNCTIONS: FunctionTable<Functions> = FunctionTable::empty();

/// `duckdb_v2_extension_input`: what DuckDB passes to the entry point.
#[repr(C)]
pub struct Input<'a> {
    get_api: Option<unsafe extern "C" fn(&Extension, *const c_char) -> *const Functions>,
    extension: &'a Extension,
    context: &'a Context,
    error: ErrorSlot<'a>,
}

/// Installs DuckDB's functions, and then runs `register`.
///
/// # Safety
/// `input` comes from the release of DuckDB that these declarations describe.
pub unsafe fn load(input: &Input, register: impl FnOnce(&Extension, &Context) -> Result<()>) {
    // SAFETY: `get_api` takes this extension's handle and a C string.
    let table = input.get_api.map(|get_api| unsafe { get_api(input.extension, c"v2.0.0".as_ptr()) });
    // If DuckDB refuses, it has already recorded why.
    let Some(table) = table.filter(|table| !table.is_null()) else { return };
    // SAFETY: in this release, the table is the whole struct of function pointers.
    let installed = unsafe { FUNCTIONS.install(table, size_of::<Functions>()) };
    input.error.respond(|| {
        installed?;
        register(input.extension, input.context)
    });
}
