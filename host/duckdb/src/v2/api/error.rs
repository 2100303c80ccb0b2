//! Errors, from DuckDB and back to it.

use lakelet_plugin::guard;

use super::ffi::DUCKDB_V2_ERROR as Code;
use super::{Error, ErrorInfo, Owned, Result, Str, error_info_get_raw_text, error_info_set_code, error_info_set_text};

impl Error {
    /// Takes what a call into DuckDB returned.
    pub(super) fn check(code: Code, info: Option<Owned<ErrorInfo>>) -> Result<()> {
        if code == Code::DUCKDB_V2_ERROR_NONE {
            return Ok(());
        }
        let mut text = Str::default();
        if let Some(info) = &info {
            error_info_get_raw_text(info, &mut text);
        }
        Err(Self { code, text: text.to_string() })
    }
}

/// Where a callback leaves its error. Only DuckDB makes one, as a callback's argument.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct ErrorSlot<'a>(Option<&'a Option<&'a ErrorInfo>>);

impl ErrorSlot<'_> {
    /// Runs the body of a callback.
    pub fn respond(self, work: impl FnOnce() -> Result<()>) {
        if let (Err(error), Some(Some(info))) = (guard(work), self.0) {
            error_info_set_code(info, error.code);
            error_info_set_text(info, &error.text.as_str().into());
        }
    }
}
