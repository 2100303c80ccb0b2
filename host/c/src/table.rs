use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::sync::Mutex;

use arrow_array::ffi::FFI_ArrowSchema;
use arrow_schema::Schema;
use lakelet::{CancelToken, Columns, Options};
use lakelet_plugin::{Arguments, LatestReport, Result, drop_guarded, upkeep};

use crate::error::{Error, attempt};
use crate::pointers::{arguments, required, return_handle, return_report, text};
use crate::warning::warn;

/// An open table, with one instance of the component. Open it again for work that should run at the same time.
pub struct Table {
    table: lakelet::Table,
    cancel: CancelToken,
    /// That of the stream which was opened last.
    pub(crate) read: Mutex<LatestReport>,
}

/// The header lets many threads use a table at once.
///
/// cbindgen:ignore
const _: fn(&Table) -> &(dyn Send + Sync) = |table| table;

pub fn inner(table: Option<&Table>) -> Result<&lakelet::Table> {
    Ok(&required(table, "table")?.table)
}

/// # Safety
/// As for [`text`] and [`arguments`].
unsafe fn new_handle(
    location: *const c_char,
    settings: *const *const c_char,
    open: impl FnOnce(&str, Arguments, &Options) -> Result<lakelet::Table>,
) -> Result<Table> {
    // SAFETY: the caller promises a C string, and settings that end with NULL.
    let (location, mut arguments) = unsafe { (text(location, "location")?, arguments(settings)?) };
    let cancel = CancelToken::new();
    let options = arguments.take_all_options(location, &cancel)?;
    Ok(Table { table: open(location, arguments, &options)?, cancel, read: Mutex::default() })
}

/// # Safety
/// As for [`new_handle`].
unsafe fn create(location: *const c_char, columns: Columns, settings: *const *const c_char) -> Result<Table> {
    let create = |location: &str, rest: Arguments, options: &Options| {
        let table = lakelet::Table::create(location, columns, &rest.settings(), options)?;
        // The table is made, so the call has succeeded even if the store now fails.
        table.describe().iter().for_each(|description| warn(&description.warnings));
        Ok(table)
    };
    // SAFETY: the caller promises a C string, and settings that end with NULL.
    unsafe { new_handle(location, settings, create) }
}

/// Opens the table at a path or URL, or `database.table` in a catalog.
///
/// Settings: `storage.<name>`, `catalog.<name>`, `branch`, `threads`, `scratch-dir`, `memory-limit`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lakelet_open(
    location: *const c_char,
    settings: *const *const c_char,
    out: Option<&mut MaybeUninit<*mut Table>>,
) -> *mut Error {
    let open = |location: &str, rest: Arguments, options: &Options| {
        rest.finish("opening takes storage.<name>, catalog.<name>, branch, threads, scratch-dir and memory-limit")?;
        lakelet_plugin::open(location, options)
    };
    // SAFETY: the header asks that text ends in a zero byte, and settings with NULL.
    attempt(|| return_handle(out, || unsafe { new_handle(location, settings, open) }))
}

/// Makes a table with columns such as "id BIGINT NOT NULL, tags ARRAY<STRING>", and opens it.
///
/// Settings: those of lakelet_open, and `primary-key`, `partition-by`, `comment`, `option.<name>`, `deferred`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lakelet_create(
    location: *const c_char,
    columns: *const c_char,
    settings: *const *const c_char,
    out: Option<&mut MaybeUninit<*mut Table>>,
) -> *mut Error {
    // SAFETY: the header asks that text ends in a zero byte, and settings with NULL.
    attempt(|| unsafe {
        return_handle(out, || create(location, Columns::Sql(text(columns, "columns")?.into()), settings))
    })
}

/// Like lakelet_create, with the members of an Arrow struct as the columns. The schema stays the caller's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lakelet_create_from_arrow(
    location: *const c_char,
    schema: Option<&FFI_ArrowSchema>,
    settings: *const *const c_char,
    out: Option<&mut MaybeUninit<*mut Table>>,
) -> *mut Error {
    // SAFETY: the header asks that text ends in a zero byte, and settings with NULL.
    attempt(|| unsafe {
        return_handle(out, || create(location, Columns::Arrow(import_schema(schema)?.into()), settings))
    })
}

pub fn import_schema(schema: Option<&FFI_ArrowSchema>) -> Result<Schema> {
    let schema = required(schema, "schema")?;
    required(schema.release(), "schema->release")?;
    Ok(Schema::try_from(schema)?)
}

/// Gives the table's columns as an Arrow struct, for the caller to release.
#[unsafe(no_mangle)]
pub extern "C" fn lakelet_arrow_schema(
    table: Option<&Table>,
    out: Option<&mut MaybeUninit<FFI_ArrowSchema>>,
) -> *mut Error {
    attempt(|| {
        let out = required(out, "out")?.write(FFI_ArrowSchema::empty());
        *out = FFI_ArrowSchema::try_from(&*inner(table)?.arrow_schema()?)?;
        Ok(())
    })
}

/// Inspects or maintains the table. `name` is a call such as "describe", "compact" or "clean", and
/// `json` is its settings as a JSON object, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lakelet_call(
    table: Option<&Table>,
    name: *const c_char,
    json: *const c_char,
    report: Option<&mut MaybeUninit<*mut c_char>>,
) -> *mut Error {
    // SAFETY: the header asks that `name` and `json` end in a zero byte.
    attempt(|| unsafe {
        return_report(report, || {
            let arguments = if json.is_null() { Arguments::default() } else { Arguments::parse(text(json, "json")?)? };
            let (report, warnings) = upkeep::call_with_warnings(inner(table)?, text(name, "name")?, arguments)?;
            warn(&warnings);
            Ok(report)
        })
    })
}

/// Stops the running and future calls of this handle, its writers and its streams. Aborts still work.
///
/// Call it from any thread, but not from a signal handler.
#[unsafe(no_mangle)]
pub extern "C" fn lakelet_cancel(table: Option<&Table>) {
    if let Some(table) = table {
        table.cancel.cancel();
    }
}

/// Frees the handle. Its writers and streams go on working.
#[unsafe(no_mangle)]
pub extern "C" fn lakelet_table_free(table: Option<Box<Table>>) {
    drop_guarded(table);
}
