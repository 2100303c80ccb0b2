//! Safe wrappers for the part of SQLite's C API that the extension uses.
//!
//! The declarations are those of libsqlite3-sys. Its own initialiser and functions are not used,
//! because they refuse a SQLite before 3.45, which stable distributions still ship.

/// Calls a member of `sqlite3_api_routines`.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::api::FUNCTIONS.get(stringify!($name), |functions| functions.$name)($($argument),*)
    };
}

mod database;
mod index;
mod message;
mod value;

use std::ffi::{CString, c_int};
use std::mem::offset_of;

use lakelet::ErrorKind;
use lakelet_plugin::{Failure, FunctionTable, Result};
pub use libsqlite3_sys as ffi;

pub use self::database::Database;
pub use self::index::{Constraint, IndexInfo};
pub use self::message::{ErrorMessage, refuse_to_load, warn};
pub use self::value::{Context, Value};

/// The first version with `SQLITE_VTAB_DIRECTONLY`.
const VERSION_3_31: c_int = 3_031_000;
/// The first version with `sqlite3_vtab_in`.
const VERSION_3_38: c_int = 3_038_000;
/// The first version with `sqlite3_is_interrupted`.
const VERSION_3_41: c_int = 3_041_000;

static FUNCTIONS: FunctionTable<ffi::sqlite3_api_routines> = FunctionTable::empty();

/// Copies the functions that this version of SQLite has. Their struct only ever grows at its end.
///
/// # Safety
/// `functions` is the struct that SQLite passed to the entry point.
pub unsafe fn install(functions: *const ffi::sqlite3_api_routines) -> Result<()> {
    // SAFETY: every version's struct has this member, and no other is read.
    let version = unsafe { (*functions).libversion_number.map_or(0, |version| version()) };
    let last_used = match version {
        ..VERSION_3_31 => return Err(Failure::new(ErrorKind::Unsupported, "it needs SQLite 3.31 or later")),
        VERSION_3_31..VERSION_3_38 => offset_of!(ffi::sqlite3_api_routines, vtab_collation),
        VERSION_3_38..VERSION_3_41 => offset_of!(ffi::sqlite3_api_routines, vtab_in_next),
        _ => offset_of!(ffi::sqlite3_api_routines, is_interrupted),
    };
    // SAFETY: the struct holds only function pointers, and this version has those up to the last one used.
    unsafe { FUNCTIONS.install(functions, last_used + size_of::<usize>()) }
}

fn c_string(text: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(text).map_err(|_| Failure::invalid("a name has a zero byte"))
}

/// The values that SQLite passes as a pointer and a count. The pointer may be null if there are none.
///
/// # Safety
/// If `count` is positive, `first` points to that many values, which stay unchanged for `'a`.
pub unsafe fn slice<'a, T>(first: *const T, count: c_int) -> &'a [T] {
    match usize::try_from(count) {
        // SAFETY: the count is positive, so the caller promises the values.
        Ok(count @ 1..) => unsafe { std::slice::from_raw_parts(first, count) },
        _ => &[],
    }
}
