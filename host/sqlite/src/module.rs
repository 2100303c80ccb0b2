//! The callbacks of the virtual table module.
//!
//! # Safety
//! Only SQLite may call them, as it documents for `sqlite3_module`. So each `sqlite3_vtab` is a live `RawTable` from
//! `open_table`, each `sqlite3_vtab_cursor` is a live `RawCursor` from `open`, and one thread makes the calls.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::rc::Rc;

use lakelet_plugin::{Failure, Result, drop_guarded};

use crate::api::ffi::{self, sqlite3_vtab, sqlite3_vtab_cursor};
use crate::api::{self, Context, ErrorMessage, IndexInfo, Value};
use crate::connection::Connection;
use crate::cursor::Cursor;
use crate::instance::Instance;
use crate::planner::{self, Plan};
use crate::pushdown::MOST_MEMBERS;

#[repr(C)]
struct RawTable {
    base: sqlite3_vtab,
    instance: Instance,
}

#[repr(C)]
struct RawCursor {
    base: sqlite3_vtab_cursor,
    cursor: Cursor,
}

type Values = *mut *mut ffi::sqlite3_value;

static MODULE: ffi::sqlite3_module = ffi::sqlite3_module {
    iVersion: 2,
    xCreate: Some(open_table::<true>),
    xConnect: Some(open_table::<false>),
    xBestIndex: Some(best_index),
    xDisconnect: Some(disconnect),
    xDestroy: Some(destroy),
    xOpen: Some(open),
    xClose: Some(close),
    xFilter: Some(filter),
    xNext: Some(next),
    xEof: Some(eof),
    xColumn: Some(column),
    xRowid: None,
    xUpdate: Some(update),
    xBegin: Some(begin),
    // SQLite drops the errors of `xCommit`, so the commit is made here.
    xSync: Some(sync),
    xCommit: Some(end),
    xRollback: Some(end),
    xFindFunction: None,
    xRename: None,
    xSavepoint: Some(savepoint),
    // A released level is set anew before it is used again.
    xRelease: None,
    xRollbackTo: Some(rollback_to),
    xShadowName: None,
    xIntegrity: None,
};

pub fn register(connection: &Rc<Connection>) -> Result<()> {
    // SAFETY: `open_table` takes the client data for a `Connection`.
    unsafe { connection.database.create_module(c"lakelet", Rc::clone(connection), &MODULE) }
}

/// A table for the length of one callback.
struct TableRef<'a> {
    instance: &'a Instance,
    message: ErrorMessage,
}

impl TableRef<'_> {
    /// # Safety
    /// `raw` is a `RawTable` that outlives the result.
    unsafe fn new(raw: *mut sqlite3_vtab) -> Self {
        // SAFETY: the instance is only ever shared, also by nested callbacks, and the message lies outside it.
        // SQLite and `ErrorMessage` put only text from SQLite's allocator there.
        unsafe {
            Self { instance: &(*raw.cast::<RawTable>()).instance, message: ErrorMessage::new(&raw mut (*raw).zErrMsg) }
        }
    }

    fn respond(self, work: impl FnOnce(&Instance) -> Result<()>) -> c_int {
        self.message.respond(|| work(self.instance))
    }
}

/// # Safety
/// `raw` is a `RawCursor` that outlives the result, and no other callback is running on it.
unsafe fn borrow_cursor<'a>(raw: *mut sqlite3_vtab_cursor) -> (&'a mut Cursor, TableRef<'a>) {
    // SAFETY: the caller promises sole use of the cursor, and SQLite closes a cursor before its table.
    unsafe { (&mut (*raw.cast::<RawCursor>()).cursor, TableRef::new((*raw).pVtab)) }
}

unsafe extern "C" fn open_table<const IS_NEW: bool>(
    _: *mut ffi::sqlite3,
    client_data: *mut c_void,
    count: c_int,
    arguments: *const *const c_char,
    out: *mut *mut sqlite3_vtab,
    message: *mut *mut c_char,
) -> c_int {
    // SAFETY: `register` gave SQLite this reference from `Rc::into_raw`. SQLite keeps it, so the count rises.
    let connection = unsafe {
        Rc::increment_strong_count(client_data.cast::<Connection>());
        Rc::from_raw(client_data.cast::<Connection>())
    };
    // SAFETY: SQLite passes `count` C strings, which last for this call.
    let arguments = unsafe { api::slice(arguments, count).iter().map(|argument| CStr::from_ptr(*argument).to_str()) };
    // SAFETY: SQLite passes a place for the message, which holds null.
    unsafe { ErrorMessage::new(message) }.respond(|| {
        let arguments: std::result::Result<Vec<_>, _> = arguments.collect();
        let arguments = arguments.map_err(|_| Failure::invalid("a name is not UTF-8"))?;
        let base = sqlite3_vtab { pModule: ptr::null(), nRef: 0, zErrMsg: ptr::null_mut() };
        let table = Box::new(RawTable { base, instance: Instance::open(connection, &arguments, IS_NEW)? });
        // SAFETY: SQLite passes a place for the table, and a `RawTable` starts with SQLite's struct.
        unsafe { out.write(Box::into_raw(table).cast()) };
        Ok(())
    })
}

/// `DROP TABLE`, which keeps the Paimon table. It is refused while rows wait for a commit,
/// because SQLite would forget them. SQLite shows no message from here.
unsafe extern "C" fn destroy(raw: *mut sqlite3_vtab) -> c_int {
    // SAFETY: the table is live, and the borrow ends with this statement.
    let is_idle = unsafe { TableRef::new(raw) }.instance.table().is_ok_and(|table| !table.has_changes());
    // SAFETY: SQLite does not use a table again once `xDestroy` has succeeded.
    if is_idle { unsafe { disconnect(raw) } } else { ffi::SQLITE_LOCKED }
}

unsafe extern "C" fn disconnect(raw: *mut sqlite3_vtab) -> c_int {
    // SAFETY: `open_table` boxed the table, and this is SQLite's last call on it.
    unsafe {
        TableRef::new(raw).message.clear();
        drop_guarded(Box::from_raw(raw.cast::<RawTable>()));
    }
    ffi::SQLITE_OK
}

unsafe extern "C" fn best_index(raw: *mut sqlite3_vtab, info: *mut ffi::sqlite3_index_info) -> c_int {
    // SAFETY: these are the arguments of `xBestIndex`, and neither outlives it.
    let (table, mut info) = unsafe { (TableRef::new(raw), IndexInfo::new(info)) };
    table.respond(|instance| planner::choose(&*instance.table()?, &mut info))
}

unsafe extern "C" fn open(table: *mut sqlite3_vtab, out: *mut *mut sqlite3_vtab_cursor) -> c_int {
    let cursor = Box::new(RawCursor { base: sqlite3_vtab_cursor { pVtab: table }, cursor: Cursor::default() });
    // SAFETY: SQLite passes a place for the cursor, and a `RawCursor` starts with SQLite's struct.
    unsafe { out.write(Box::into_raw(cursor).cast()) };
    ffi::SQLITE_OK
}

unsafe extern "C" fn close(raw: *mut sqlite3_vtab_cursor) -> c_int {
    // SAFETY: `open` boxed the cursor, and this is SQLite's last call on it.
    drop_guarded(unsafe { Box::from_raw(raw.cast::<RawCursor>()) });
    ffi::SQLITE_OK
}

unsafe extern "C" fn filter(
    raw: *mut sqlite3_vtab_cursor,
    _: c_int,
    plan: *const c_char,
    count: c_int,
    values: Values,
) -> c_int {
    // SAFETY: these are the arguments of `xFilter`, and none outlives it.
    let ((cursor, table), lists, values) =
        unsafe { (borrow_cursor(raw), api::slice(values, count), Value::arguments(count, values)) };
    // SAFETY: a plan that is not null is the C string from `best_index`.
    let plan = if plan.is_null() { c"" } else { unsafe { CStr::from_ptr(plan) } };
    table.respond(|instance| {
        let plan = Plan::decode(plan.to_bytes())?;
        let lists = lists.iter().skip(plan.first_list()).take(plan.lists.len());
        // SAFETY: the plan has asked for these arguments as lists.
        let lists = lists.map(|list| unsafe { Value::members(*list, MOST_MEMBERS) }).collect::<Result<Vec<_>>>()?;
        cursor.start(&mut *instance.table()?, &plan, &values, &lists)
    })
}

unsafe extern "C" fn next(raw: *mut sqlite3_vtab_cursor) -> c_int {
    // SAFETY: the cursor is live, and its statement makes one call on it at a time.
    let (cursor, table) = unsafe { borrow_cursor(raw) };
    table.respond(|_| cursor.advance())
}

unsafe extern "C" fn eof(raw: *mut sqlite3_vtab_cursor) -> c_int {
    // SAFETY: the cursor is live, and its statement makes one call on it at a time.
    unsafe { borrow_cursor(raw) }.0.has_ended().into()
}

unsafe extern "C" fn column(raw: *mut sqlite3_vtab_cursor, context: *mut ffi::sqlite3_context, index: c_int) -> c_int {
    // SAFETY: these are the arguments of `xColumn`, and neither outlives it.
    let ((cursor, table), context) = unsafe { (borrow_cursor(raw), Context::new(context)) };
    table.respond(|instance| {
        cursor.check_use(index as usize, context.is_unchanged(), instance.connection())?;
        cursor.value(index as usize).map(|value| context.set_result(&value))
    })
}

unsafe extern "C" fn update(raw: *mut sqlite3_vtab, count: c_int, values: Values, _rowid: *mut i64) -> c_int {
    // SAFETY: these are the arguments of `xUpdate`, and none outlives it.
    let (table, values) = unsafe { (TableRef::new(raw), Value::arguments(count, values)) };
    // SAFETY: this is `xUpdate`.
    table.respond(|instance| instance.change(&values, unsafe { instance.connection().database.on_conflict() }))
}

unsafe extern "C" fn begin(raw: *mut sqlite3_vtab) -> c_int {
    // SAFETY: SQLite keeps the table until this call returns.
    unsafe { TableRef::new(raw) }.respond(Instance::begin)
}

unsafe extern "C" fn sync(raw: *mut sqlite3_vtab) -> c_int {
    let mut is_busy = false;
    // SAFETY: SQLite keeps the table until this call returns.
    let table = unsafe { TableRef::new(raw) };
    let code = table.respond(|instance| instance.sync().map(|is_published| is_busy = !is_published));
    if is_busy { ffi::SQLITE_BUSY } else { code }
}

unsafe extern "C" fn end(raw: *mut sqlite3_vtab) -> c_int {
    // SAFETY: SQLite keeps the table until this call returns.
    unsafe { TableRef::new(raw) }.respond(Instance::end)
}

unsafe extern "C" fn savepoint(raw: *mut sqlite3_vtab, level: c_int) -> c_int {
    // SAFETY: SQLite keeps the table until this call returns.
    let table = unsafe { TableRef::new(raw) };
    table.respond(|instance| instance.if_owner(|table| table.savepoint(level as usize)))
}

unsafe extern "C" fn rollback_to(raw: *mut sqlite3_vtab, level: c_int) -> c_int {
    // SAFETY: SQLite keeps the table until this call returns.
    let table = unsafe { TableRef::new(raw) };
    table.respond(|instance| instance.if_owner(|table| table.roll_back_to(level.try_into().ok())))
}
