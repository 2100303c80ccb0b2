//! The calls on a connection.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::iter::{from_fn, successors};
use std::ptr;
use std::rc::Rc;

use lakelet::ErrorKind;
use lakelet_plugin::{Failure, Result, drop_guarded};

use super::{FUNCTIONS, c_string, ffi, slice};

pub type Function = unsafe extern "C" fn(*mut ffi::sqlite3_context, c_int, *mut *mut ffi::sqlite3_value);
pub type Collation = unsafe extern "C" fn(*mut c_void, c_int, *const c_void, c_int, *const c_void) -> c_int;

/// An open connection of SQLite's.
pub struct Database(*mut ffi::sqlite3);

impl Database {
    /// # Safety
    /// The result is used only within SQLite's calls into the extension for this connection.
    /// The connection is open then, and no other thread uses it.
    pub unsafe fn new(raw: *mut ffi::sqlite3) -> Self {
        Self(raw)
    }

    /// Turns a result code into the connection's error.
    fn check(&self, code: c_int) -> Result<()> {
        if code == ffi::SQLITE_OK {
            return Ok(());
        }
        // SAFETY: the message is never null, and is copied before the next call on the connection.
        Err(Failure::invalid(unsafe { CStr::from_ptr(call!(errmsg(self.0))) }.to_string_lossy()))
    }

    pub fn is_autocommit(&self) -> bool {
        // SAFETY: the connection is open.
        unsafe { call!(get_autocommit(self.0)) != 0 }
    }

    pub fn total_changes(&self) -> c_int {
        // SAFETY: the connection is open.
        unsafe { call!(total_changes(self.0)) }
    }

    /// Fails if the statement has been interrupted, which SQLite tells only from 3.41 on.
    pub fn check_interrupt(&self) -> Result<()> {
        let is_interrupted = FUNCTIONS.find(|functions| functions.is_interrupted);
        // SAFETY: the connection is open.
        match is_interrupted.is_some_and(|is_interrupted| unsafe { is_interrupted(self.0) } != 0) {
            true => Err(Failure::new(ErrorKind::Cancelled, "interrupted")),
            false => Ok(()),
        }
    }

    /// The file of the database that is attached under this name, if there is one. It is empty for one in memory.
    pub fn file_name(&self, database: &str) -> Result<Option<CString>> {
        let database = c_string(database)?;
        // SAFETY: the connection is open. The answer is null or a C string, which is copied at once.
        unsafe {
            let file = call!(db_filename(self.0, database.as_ptr()));
            Ok((!file.is_null()).then(|| CStr::from_ptr(file).to_owned()))
        }
    }

    /// Runs a statement, and returns the values in one of its columns that are not NULL.
    pub fn select(&self, sql: &str, column: usize) -> Result<Vec<String>> {
        type Texts = *mut *mut c_char;
        /// # Safety
        /// Only `sqlite3_exec` calls it, with the data that `select` passes.
        unsafe extern "C" fn add_row(data: *mut c_void, count: c_int, row: Texts, _: Texts) -> c_int {
            // Under `PRAGMA empty_result_callbacks`, a result without rows gives one call with a null row.
            if row.is_null() {
                return ffi::SQLITE_OK;
            }
            // SAFETY: `data` is `found` below, and the row has `count` values, each null or a C string.
            unsafe {
                let (column, texts) = &mut *data.cast::<(usize, Vec<String>)>();
                if let Some(text) = slice(row, count).get(*column).filter(|text| !text.is_null()) {
                    texts.push(CStr::from_ptr(*text).to_string_lossy().into_owned());
                }
            }
            ffi::SQLITE_OK
        }
        let (sql, mut found) = (c_string(sql)?, (column, Vec::<String>::new()));
        let data = (&raw mut found).cast();
        // SAFETY: `add_row` runs only during this call, while nothing else uses `found`.
        self.check(unsafe { call!(exec(self.0, sql.as_ptr(), Some(add_row), data, ptr::null_mut())) })?;
        Ok(found.1)
    }

    /// The text of each statement that is running and writes.
    ///
    /// # Safety
    /// As for [`Self::running`].
    pub unsafe fn running_writes(&self) -> impl Iterator<Item = impl Iterator<Item = u8>> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.running(true) }
    }

    /// The text of each statement that is running. That of a trigger or a view is not among them.
    /// A statement may have megabytes of values, so its bytes are read only on demand.
    ///
    /// # Safety
    /// No SQL runs on the connection while the result is in use, since that could finalize a statement.
    pub unsafe fn running(&self, only_writes: bool) -> impl Iterator<Item = impl Iterator<Item = u8>> {
        // SAFETY: the statement is null or one that this connection has just listed.
        let after = |statement| Some(unsafe { call!(next_stmt(self.0, statement)) }).filter(|next| !next.is_null());
        let bytes = |mut text: *const c_char| {
            from_fn(move || {
                // SAFETY: the text lives as long as its statement, and the pointer stops at its zero byte.
                let byte = Some(unsafe { *text.cast::<u8>() }).filter(|byte| *byte != 0)?;
                text = text.wrapping_add(1);
                Some(byte)
            })
        };
        // SAFETY: the connection has just listed this statement.
        let text_if_wanted = move |statement| unsafe {
            let is_wanted = call!(stmt_busy(statement)) != 0 && (!only_writes || call!(stmt_readonly(statement)) == 0);
            is_wanted.then(|| call!(sql(statement)))
        };
        successors(after(ptr::null_mut()), move |statement| after(*statement))
            .filter_map(text_if_wanted)
            .filter(|text| !text.is_null())
            .map(bytes)
    }

    /// Takes the exclusive lock on a database's file, if its commit will need that. False if the file is busy.
    pub fn try_lock_for_commit(&self, database: &str) -> Result<bool> {
        let database = c_string(database)?;
        let (mut state, mut file): (c_int, *mut ffi::sqlite3_file) = (0, ptr::null_mut());
        // SAFETY: the first operation writes an int, and the second a pointer to the file.
        let is_known = unsafe {
            let control = |operation, out| call!(file_control(self.0, database.as_ptr(), operation, out));
            control(ffi::SQLITE_FCNTL_LOCKSTATE, (&raw mut state).cast()) == ffi::SQLITE_OK
                && control(ffi::SQLITE_FCNTL_FILE_POINTER, (&raw mut file).cast()) == ffi::SQLITE_OK
        };
        // A file is reserved only while it is written with a rollback journal. In WAL mode no commit waits for readers.
        if !is_known || !(ffi::SQLITE_LOCK_RESERVED..ffi::SQLITE_LOCK_EXCLUSIVE).contains(&state) {
            return Ok(true);
        }
        // SAFETY: a file that holds a lock is open, so it has methods.
        match unsafe { (*(*file).pMethods).xLock.map(|lock| lock(file, ffi::SQLITE_LOCK_EXCLUSIVE)) } {
            Some(ffi::SQLITE_OK) | None => Ok(true),
            Some(code) if code & 0xff == ffi::SQLITE_BUSY => Ok(false),
            Some(code) => {
                Err(Failure::new(ErrorKind::Storage, format!("cannot lock SQLite's own file: its error {code}")))
            }
        }
    }

    /// Declares the columns of the virtual table that is connecting.
    pub fn declare_table(&self, sql: &str) -> Result<()> {
        let sql = c_string(sql)?;
        // SAFETY: the connection is open. If no table is connecting, SQLite returns an error.
        self.check(unsafe { call!(declare_vtab(self.0, sql.as_ptr())) })
    }

    /// Keeps the virtual table that is connecting out of stored views and of triggers.
    pub fn allow_only_direct_use(&self) -> Result<()> {
        // SAFETY: this operation takes no further argument. If no table is connecting, SQLite returns an error.
        self.check(unsafe { call!(vtab_config(self.0, ffi::SQLITE_VTAB_DIRECTONLY)) })
    }

    /// The running statement's conflict resolution, such as `SQLITE_REPLACE`.
    ///
    /// # Safety
    /// It is called from `xUpdate`.
    pub unsafe fn on_conflict(&self) -> c_int {
        // SAFETY: the connection is open, and SQLite sets the resolution before it calls `xUpdate`.
        unsafe { call!(vtab_on_conflict(self.0)) }
    }

    /// # Safety
    /// `compare` asks for no more than SQLite gives a collation: two texts with their lengths.
    pub unsafe fn create_collation(&self, name: &CStr, compare: Collation) -> Result<()> {
        // SAFETY: SQLite copies the name, and the collation needs no data.
        self.check(unsafe {
            call!(create_collation(self.0, name.as_ptr(), ffi::SQLITE_UTF8, ptr::null_mut(), Some(compare)))
        })
    }

    /// Registers a function with any number of arguments. Views and triggers cannot use it,
    /// because a database file from elsewhere may bring those.
    ///
    /// # Safety
    /// `function` takes its user data for a pointer from `Rc::<T>::into_raw`.
    pub unsafe fn create_function<T>(&self, name: &CStr, data: Rc<T>, function: Function) -> Result<()> {
        let (name, flags) = (name.as_ptr(), ffi::SQLITE_UTF8 | ffi::SQLITE_DIRECTONLY);
        let data = Rc::into_raw(data).cast_mut().cast();
        // SAFETY: SQLite releases the data once, when the function is gone or cannot be registered.
        self.check(unsafe {
            call!(create_function_v2(self.0, name, -1, flags, data, Some(function), None, None, Some(release::<T>)))
        })
    }

    /// # Safety
    /// The module takes its client data for a pointer from `Rc::<T>::into_raw`.
    pub unsafe fn create_module<T>(
        &self,
        name: &CStr,
        data: Rc<T>,
        module: &'static ffi::sqlite3_module,
    ) -> Result<()> {
        let data = Rc::into_raw(data).cast_mut().cast();
        // SAFETY: the module is static. SQLite releases the data once, when the module is gone or cannot be registered.
        self.check(unsafe { call!(create_module_v2(self.0, name.as_ptr(), module, data, Some(release::<T>))) })
    }
}

/// # Safety
/// `data` comes from `Rc::<T>::into_raw`, and is not used again.
unsafe extern "C" fn release<T>(data: *mut c_void) {
    // SAFETY: this takes back the one reference that SQLite held.
    drop_guarded(unsafe { Rc::from_raw(data.cast::<T>()) });
}
