use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::sync::PoisonError;

use arrow_array::RecordBatchIterator;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_schema::ArrowError;
use lakelet::{Reader, Settings};
use lakelet_plugin::{Failure, LatestReport, guard};

use crate::error::{Error, attempt};
use crate::pointers::{arguments, required, return_report};
use crate::table::{self, Table};

/// # Safety
/// As for [`arguments`].
unsafe fn export(
    table: Option<&Table>,
    open: fn(&lakelet::Table, &Settings) -> lakelet::Result<Reader>,
    settings: *const *const c_char,
    out: Option<&mut MaybeUninit<FFI_ArrowArrayStream>>,
) -> *mut Error {
    attempt(|| {
        let out = required(out, "out")?.write(FFI_ArrowArrayStream::empty());
        let (latest, table) = (&required(table, "table")?.read, table::inner(table)?);
        // SAFETY: the caller promises that the settings end with NULL.
        let reader = open(table, &unsafe { arguments(settings) }?.settings())?;
        let schema = reader.schema();
        let (mut batches, report) = LatestReport::follow(reader)?;
        *latest.lock().unwrap_or_else(PoisonError::into_inner) = report;
        // C reads the stream after this call has returned, so each read needs a guard of its own.
        let next = move || guard::<_, Failure>(|| batches.next().transpose()).transpose();
        let batches =
            std::iter::from_fn(next).map(|batch| batch.map_err(|cause| ArrowError::ExternalError(cause.into())));
        *out = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches, schema)));
        Ok(())
    })
}

/// Reads a snapshot as an Arrow stream, for the caller to release.
///
/// Settings: `snapshot`, `tag` or `as-of`; `columns`, `partition.<column>`, `limit`, `orc-time-zone`; and `where`,
/// a condition in SQL, with `parameter.<name>` for each `$name` in it, such as `text:Ada` or `integer:5`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lakelet_scan(
    table: Option<&Table>,
    settings: *const *const c_char,
    out: Option<&mut MaybeUninit<FFI_ArrowArrayStream>>,
) -> *mut Error {
    // SAFETY: the header asks that settings end with NULL.
    unsafe { export(table, lakelet::Table::scan, settings, out) }
}

/// Reads the changes of the snapshots `from` to `to`, with the further columns `_snapshot` and `_kind`.
///
/// Further settings: `columns`, `partition.<column>`, `limit`, `orc-time-zone`, `where`, `parameter.<name>`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lakelet_changes(
    table: Option<&Table>,
    settings: *const *const c_char,
    out: Option<&mut MaybeUninit<FFI_ArrowArrayStream>>,
) -> *mut Error {
    // SAFETY: the header asks that settings end with NULL.
    unsafe { export(table, lakelet::Table::changes, settings, out) }
}

/// Reports how much the stream that this handle opened last has read and skipped so far, also after its release.
#[unsafe(no_mangle)]
pub extern "C" fn lakelet_read_report(
    table: Option<&Table>,
    report: Option<&mut MaybeUninit<*mut c_char>>,
) -> *mut Error {
    let json = || required(table, "table")?.read.lock().unwrap_or_else(PoisonError::into_inner).json();
    attempt(|| return_report(report, json))
}
