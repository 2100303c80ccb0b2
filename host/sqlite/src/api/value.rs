//! The arguments and results of callbacks.

use std::borrow::Cow;
use std::ffi::{c_int, c_void};
use std::ptr;

use lakelet::ErrorKind;
use lakelet_plugin::{Failure, Result};

use super::{ffi, slice};

/// One of SQLite's five kinds of value. Its text need not be UTF-8.
pub enum Value<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(Cow<'a, [u8]>),
    Blob(Cow<'a, [u8]>),
}

impl<'a> Value<'a> {
    pub fn text(text: &'a str) -> Self {
        Self::Text(text.as_bytes().into())
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(bytes) = self { str::from_utf8(bytes).ok() } else { None }
    }

    /// # Safety
    /// `count` and `values` are the arguments of the running callback, which the result does not outlive.
    pub unsafe fn arguments(count: c_int, values: *mut *mut ffi::sqlite3_value) -> Vec<Self> {
        // SAFETY: SQLite passes `count` values, each valid until the callback returns.
        unsafe { slice(values, count).iter().map(|value| Self::read(*value)).collect() }
    }

    /// The members of an IN, or nothing if it has more than `most`.
    ///
    /// # Safety
    /// `list` is an argument of the running `xFilter`, for which `xBestIndex` called `use_list`.
    pub unsafe fn members(list: *mut ffi::sqlite3_value, most: usize) -> Result<Option<Vec<Value<'static>>>> {
        let (mut members, mut member) = (Vec::new(), ptr::null_mut());
        // SAFETY: the caller promises the list.
        let mut code = unsafe { call!(vtab_in_first(list, &raw mut member)) };
        while code == ffi::SQLITE_OK && !member.is_null() {
            if members.len() == most {
                return Ok(None);
            }
            // SAFETY: a member is valid until the next is asked for, and is copied before that.
            unsafe {
                members.push(Value::read(member).into_owned());
                code = call!(vtab_in_next(list, &raw mut member));
            }
        }
        match code {
            ffi::SQLITE_OK | ffi::SQLITE_DONE => Ok(Some(members)),
            _ => Err(Failure::new(ErrorKind::Internal, format!("cannot read the values of IN: SQLite's error {code}"))),
        }
    }

    fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Integer(number) => Value::Integer(number),
            Self::Real(number) => Value::Real(number),
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::Blob(bytes) => Value::Blob(bytes.into_owned().into()),
        }
    }

    /// # Safety
    /// The value stays valid and unchanged for `'a`.
    unsafe fn read(value: *mut ffi::sqlite3_value) -> Self {
        // SAFETY: each accessor fits the value's type. The length is asked for after the pointer, as SQLite requires.
        unsafe {
            // An empty blob has no address.
            let bytes = |start: *const u8| slice(start, if start.is_null() { 0 } else { call!(value_bytes(value)) });
            match call!(value_type(value)) {
                ffi::SQLITE_INTEGER => Self::Integer(call!(value_int64(value))),
                ffi::SQLITE_FLOAT => Self::Real(call!(value_double(value))),
                ffi::SQLITE_TEXT => Self::Text(bytes(call!(value_text(value))).into()),
                ffi::SQLITE_BLOB => Self::Blob(bytes(call!(value_blob(value)).cast()).into()),
                _ => Self::Null,
            }
        }
    }
}

/// Where a SQL function or `xColumn` leaves its result.
pub struct Context(*mut ffi::sqlite3_context);

impl Context {
    /// # Safety
    /// `raw` is the argument of the running callback, which the result does not outlive.
    pub unsafe fn new(raw: *mut ffi::sqlite3_context) -> Self {
        Self(raw)
    }

    /// Whether `xColumn` is asked for a column that an UPDATE leaves as it is.
    pub fn is_unchanged(&self) -> bool {
        // SAFETY: the context is that of the running callback.
        unsafe { call!(vtab_nochange(self.0)) != 0 }
    }

    /// # Safety
    /// The callback is a SQL function, and not `xColumn`.
    pub unsafe fn user_data(&self) -> *mut c_void {
        // SAFETY: a function's context refers to its registration.
        unsafe { call!(user_data(self.0)) }
    }

    pub fn set_result(&self, value: &Value) {
        let (copy, utf8) = (ffi::SQLITE_TRANSIENT(), ffi::SQLITE_UTF8 as u8);
        // SAFETY: the context is that of the running callback, and SQLite copies a text or blob before it returns.
        unsafe {
            match value {
                Value::Null => call!(result_null(self.0)),
                Value::Integer(number) => call!(result_int64(self.0, *number)),
                Value::Real(number) => call!(result_double(self.0, *number)),
                Value::Text(text) => call!(result_text64(self.0, text.as_ptr().cast(), text.len() as u64, copy, utf8)),
                Value::Blob(bytes) => call!(result_blob64(self.0, bytes.as_ptr().cast(), bytes.len() as u64, copy)),
            }
        }
    }

    pub fn set_error(&self, failure: &Failure) {
        let message = failure.for_sql();
        let length = message.len().try_into().unwrap_or(c_int::MAX);
        // SAFETY: the context is that of the running callback, and SQLite copies at most the message's length.
        unsafe { call!(result_error(self.0, message.as_ptr().cast(), length)) };
    }
}
