//! Failures as PostgreSQL's errors.

use lakelet::ErrorKind;
use lakelet_plugin::{Failure, Result};
pub use pgrx::PgSqlErrorCode as Code;
use pgrx::pg_sys::panic::ErrorReport;
use pgrx::{PgLogLevel, check_for_interrupts};

pub fn raise(code: Code, message: impl Into<String>) -> ! {
    ErrorReport::new(code, message.into(), "lakelet").report(PgLogLevel::ERROR);
    unreachable!("an error does not return")
}

pub fn refuse(message: impl Into<String>) -> ! {
    raise(Code::ERRCODE_FEATURE_NOT_SUPPORTED, message)
}

pub fn warn(message: &str) {
    pgrx::warning!("lakelet: {}", message.replace('\0', " "));
}

pub trait OrRaise<T> {
    /// The error names the table.
    fn or_raise(self, table: &str) -> T;
}

impl<T> OrRaise<T> for Result<T> {
    fn or_raise(self, table: &str) -> T {
        self.unwrap_or_else(|failure| {
            // A cancelled call is told as what cancelled it.
            check_for_interrupts!();
            let advice =
                "in PostgreSQL, use UPDATE, or name the column, or give the table the option missing_columns 'null'";
            let failure = failure.advise_on_missing_columns(advice);
            let causes = "another writer or a trigger has changed them, or else a declared type alters a value; `text` alters none";
            let is_lost = failure.setting.as_deref() == Some("retract");
            let failure = if is_lost { failure.advise(ErrorKind::Conflict, causes) } else { failure };
            let failure = failure
                .advise(
                    ErrorKind::NotFound,
                    "check the options `warehouse` and `table`; lakelet.call(…, 'create') makes a table",
                )
                .advise(ErrorKind::AlreadyExists, "IMPORT FOREIGN SCHEMA declares an existing table");
            let report = ErrorReport::new(code_of(&failure), failure.for_sql(), "lakelet");
            report.set_detail(format!("The Paimon table is {table}.")).report(PgLogLevel::ERROR);
            unreachable!("an error does not return")
        })
    }
}

fn code_of(failure: &Failure) -> Code {
    let says = |words: &str| failure.message.contains(words);
    match failure.kind {
        ErrorKind::InvalidInput if failure.column.is_none() => Code::ERRCODE_INVALID_PARAMETER_VALUE,
        ErrorKind::InvalidInput if says("NOT NULL") => Code::ERRCODE_NOT_NULL_VIOLATION,
        ErrorKind::InvalidInput if says("too long") => Code::ERRCODE_STRING_DATA_RIGHT_TRUNCATION,
        ErrorKind::InvalidInput if says("expected TIME") || says("expected DATE") => {
            Code::ERRCODE_DATETIME_FIELD_OVERFLOW
        }
        ErrorKind::InvalidInput if says("out of range") => Code::ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
        ErrorKind::InvalidInput => Code::ERRCODE_DATA_EXCEPTION,
        ErrorKind::Unsupported => Code::ERRCODE_FEATURE_NOT_SUPPORTED,
        ErrorKind::NotFound => Code::ERRCODE_FDW_TABLE_NOT_FOUND,
        ErrorKind::AlreadyExists => Code::ERRCODE_DUPLICATE_TABLE,
        ErrorKind::Conflict => Code::ERRCODE_T_R_SERIALIZATION_FAILURE,
        ErrorKind::UnknownOutcome => Code::ERRCODE_T_R_STATEMENT_COMPLETION_UNKNOWN,
        ErrorKind::Storage => Code::ERRCODE_IO_ERROR,
        ErrorKind::Corrupt => Code::ERRCODE_DATA_CORRUPTED,
        ErrorKind::Cancelled => Code::ERRCODE_QUERY_CANCELED,
        ErrorKind::Sandbox => Code::ERRCODE_PROGRAM_LIMIT_EXCEEDED,
        _ => Code::ERRCODE_INTERNAL_ERROR,
    }
}
