//! Errors, from DuckDB and back to it.

use std::ffi::CString;

use lakelet::ErrorKind;
use lakelet_plugin::{Failure, guard};

use super::{ErrorData, Text, error_data_message, ffi};
use crate::error::{Error, Result};
use crate::foreign::{Owned, abi};

/// Whether a call succeeded. It gives no reason.
#[must_use]
#[repr(transparent)]
pub struct Status(ffi::duckdb_state);

abi! {
    // It is that number.
    [] Status => ffi::duckdb_state;
}

impl Status {
    pub fn is_ok(&self) -> bool {
        self.0 == ffi::DuckDBSuccess
    }

    pub fn check(self, action: &str) -> Result<()> {
        if self.is_ok() {
            return Ok(());
        }
        Err(Failure::new(ErrorKind::Internal, format!("DuckDB could not {action}")).into())
    }
}

/// The result of a call that gives null if it fails.
pub fn made<T>(result: Option<T>) -> Result<T> {
    result.ok_or_else(|| Failure::new(ErrorKind::Internal, "DuckDB gave nothing where a value was due").into())
}

/// The result of a call that gives null if it succeeds.
pub fn check(error: Option<Owned<ErrorData>>) -> lakelet_plugin::Result<()> {
    error.map_or(Ok(()), |error| Err(Failure::invalid(error_data_message(&error).to_string())))
}

pub(super) fn message(error: &Error) -> CString {
    CString::new(error.text.replace('\0', "\\0")).unwrap_or_default()
}

/// What a callback gets, and leaves its error in.
pub trait Callee {
    const SET_ERROR: fn(&Self, Text);

    /// Runs the body of a callback.
    fn respond(&self, work: impl FnOnce() -> Result<()>) {
        if let Err(error) = guard(work) {
            Self::SET_ERROR(self, (&message(&error)).into());
        }
    }
}
