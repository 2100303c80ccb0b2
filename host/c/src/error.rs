use std::ffi::{CStr, CString, c_char};
use std::ptr;

use lakelet::ErrorKind;
use lakelet_plugin::{Failure, Result, guard};

use crate::pointers::c_string;

/// What went wrong, sorted by what the caller does next. Later versions may add kinds.
#[repr(C)]
#[derive(Clone, Copy)]
#[allow(clippy::enum_variant_names)]
pub enum Kind {
    /// The kind of a NULL error.
    LakeletOk = 0,
    /// Fix the rows, the definition, the settings or the message.
    LakeletInvalidInput = 1,
    /// The table or its location needs a feature that this build lacks.
    LakeletUnsupported = 2,
    /// The table or snapshot does not exist.
    LakeletNotFound = 3,
    /// The table exists already.
    LakeletAlreadyExists = 4,
    /// Other work came first. Start the transaction again.
    LakeletConflict = 5,
    /// The commit may have landed. Repeat it with the same user and identifier, or the same messages.
    LakeletUnknownOutcome = 6,
    /// A store failed or refused.
    LakeletStorage = 7,
    /// A file of the table is damaged or missing.
    LakeletCorrupt = 8,
    /// lakelet_cancel was called.
    LakeletCancelled = 9,
    /// A bug.
    LakeletInternal = 10,
    /// The component trapped or passed a limit. The table's handle still works.
    LakeletSandbox = 11,
}

/// A failed call. Its texts live until it is freed, and hold no credential.
pub struct Error {
    kind: Kind,
    message: CString,
    row: u64,
    column: Option<CString>,
    option: Option<CString>,
    path: Option<CString>,
    setting: Option<CString>,
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let kind = match failure.kind {
            ErrorKind::InvalidInput => Kind::LakeletInvalidInput,
            ErrorKind::Unsupported => Kind::LakeletUnsupported,
            ErrorKind::NotFound => Kind::LakeletNotFound,
            ErrorKind::AlreadyExists => Kind::LakeletAlreadyExists,
            ErrorKind::Conflict => Kind::LakeletConflict,
            ErrorKind::UnknownOutcome => Kind::LakeletUnknownOutcome,
            ErrorKind::Storage => Kind::LakeletStorage,
            ErrorKind::Corrupt => Kind::LakeletCorrupt,
            ErrorKind::Cancelled => Kind::LakeletCancelled,
            ErrorKind::Sandbox => Kind::LakeletSandbox,
            _ => Kind::LakeletInternal,
        };
        Self {
            kind,
            message: c_string(&failure),
            row: failure.row.unwrap_or(0),
            column: failure.column.map(c_string),
            option: failure.option.map(c_string),
            path: failure.path.map(c_string),
            setting: failure.setting.map(c_string),
        }
    }
}

/// Runs the body of a function that can fail, and returns NULL or its error.
pub fn attempt(work: impl FnOnce() -> Result<()>) -> *mut Error {
    guard(work).map_or_else(|failure| Box::into_raw(Box::new(failure.into())), |()| ptr::null_mut())
}

fn text_or_null(text: Option<&CStr>) -> *const c_char {
    text.map_or(ptr::null(), CStr::as_ptr)
}

/// What the caller does next.
#[unsafe(no_mangle)]
pub extern "C" fn lakelet_error_get_kind(error: Option<&Error>) -> Kind {
    error.map_or(Kind::LakeletOk, |error| error.kind)
}

/// The cause for people, with its row and column.
#[unsafe(no_mangle)]
pub extern "C" fn lakelet_error_get_message(error: Option<&Error>) -> *const c_char {
    error.map_or(c"", |error| &error.message).as_ptr()
}

/// The row at fault, counted from 1 over the whole transaction, or 0.
#[unsafe(no_mangle)]
pub extern "C" fn lakelet_error_get_row(error: Option<&Error>) -> u64 {
    error.map_or(0, |error| error.row)
}

/// The column at fault, such as "address.zip", or NULL.
#[unsafe(no_mangle)]
pub extern "C" fn lakelet_error_get_column(error: Option<&Error>) -> *const c_char {
    text_or_null(error.and_then(|error| error.column.as_deref()))
}

/// The table option at fault, or NULL.
#[unsafe(no_mangle)]
pub extern "C" fn lakelet_error_get_option(error: Option<&Error>) -> *const c_char {
    text_or_null(error.and_then(|error| error.option.as_deref()))
}

/// The table's file at fault, or NULL.
#[unsafe(no_mangle)]
pub extern "C" fn lakelet_error_get_path(error: Option<&Error>) -> *const c_char {
    text_or_null(error.and_then(|error| error.path.as_deref()))
}

/// The setting at fault, or the one that would allow the call, or NULL.
#[unsafe(no_mangle)]
pub extern "C" fn lakelet_error_get_setting(error: Option<&Error>) -> *const c_char {
    text_or_null(error.and_then(|error| error.setting.as_deref()))
}

/// Frees an error and its texts.
#[unsafe(no_mangle)]
pub extern "C" fn lakelet_error_free(error: Option<Box<Error>>) {
    drop(error);
}
