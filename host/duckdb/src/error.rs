//! An error for DuckDB. Version 1 of the C API takes only its text.

use lakelet::ErrorKind;
use lakelet_plugin::Failure;
use libduckdb_sys::v2::DUCKDB_V2_ERROR as Code;

pub type Result<T> = std::result::Result<T, Error>;

/// An error as DuckDB knows it.
pub struct Error {
    pub code: Code,
    pub text: String,
}

impl Error {
    pub const PERMISSION: Code = Code::DUCKDB_V2_ERROR_CONFIGURATION_PERMISSION;
    pub const INTERRUPT: Code = Code::DUCKDB_V2_ERROR_RUNTIME_INTERRUPT;
}

impl From<Failure> for Error {
    /// Never DuckDB's "internal" or "fatal", after which the whole database refuses to work.
    fn from(failure: Failure) -> Self {
        let code = match failure.kind {
            ErrorKind::InvalidInput | ErrorKind::AlreadyExists => Code::DUCKDB_V2_ERROR_INPUT_INVALID,
            ErrorKind::NotFound | ErrorKind::Storage | ErrorKind::Corrupt => Code::DUCKDB_V2_ERROR_IO_GENERAL,
            ErrorKind::Conflict | ErrorKind::UnknownOutcome => Code::DUCKDB_V2_ERROR_DATABASE_TRANSACTION,
            ErrorKind::Unsupported => Code::DUCKDB_V2_ERROR_QUERY_NOT_IMPLEMENTED,
            ErrorKind::Cancelled => Self::INTERRUPT,
            _ => Code::DUCKDB_V2_ERROR_QUERY_EXECUTOR,
        };
        Self { code, text: failure.for_sql() }
    }
}
