//! The structs that cross the C API by value.

use std::any::Any;
use std::ffi::{c_char, c_void};
use std::fmt;
use std::marker::PhantomData;

use lakelet::ErrorKind;
use lakelet_plugin::{Failure, drop_guarded};

use super::Result;
use super::ffi::{DUCKDB_V2_EXPRESSION_TYPE, DUCKDB_V2_LOGICAL_TYPE_ID};

/// `duckdb_v2_str`: borrowed text, which need not end in a zero byte.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Str<'a> {
    start: *const c_char,
    length: u64,
    owner: PhantomData<&'a str>,
}

impl Default for Str<'_> {
    fn default() -> Self {
        "".into()
    }
}

impl<'a> From<&'a str> for Str<'a> {
    fn from(text: &'a str) -> Self {
        Self { start: text.as_ptr().cast(), length: text.len() as u64, owner: PhantomData }
    }
}

impl<'a> Str<'a> {
    pub fn bytes(self) -> &'a [u8] {
        if self.start.is_null() {
            return &[];
        }
        // SAFETY: the bytes are those of a `&str` or of a handle of DuckDB's, and the lifetime borrows their owner.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.length as usize) }
    }
}

impl fmt::Display for Str<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(self.bytes()))
    }
}

/// The kind of a type. It is a number and not libduckdb-sys's enum, for which an unlisted value would be undefined.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TypeId(u32);

impl TypeId {
    pub const fn new(id: DUCKDB_V2_LOGICAL_TYPE_ID) -> Self {
        Self(id as u32)
    }
}

/// The kind of a node in an expression. It is a number for the same reason.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct NodeId(u32);

impl NodeId {
    pub const fn new(id: DUCKDB_V2_EXPRESSION_TYPE) -> Self {
        Self(id as u32)
    }
}

/// DuckDB shares bind data and state between its threads, and drops them on any.
type Data = Box<dyn Any + Send + Sync>;

/// `duckdb_v2_opaque`: a value of ours that DuckDB keeps, and drops when it is done with it.
#[repr(C)]
pub struct Opaque {
    data: *mut Data,
    destroy: unsafe extern "C" fn(*mut Data),
    equals: *const c_void,
}

impl Opaque {
    pub fn new(value: impl Any + Send + Sync) -> Self {
        /// # Safety
        /// `data` is that of an `Opaque`, and is not used again.
        unsafe extern "C" fn destroy(data: *mut Data) {
            // SAFETY: `new` boxed it, and DuckDB destroys it once.
            drop_guarded(unsafe { Box::from_raw(data) });
        }
        Self { data: Box::into_raw(Box::new(Box::new(value))), destroy, equals: std::ptr::null() }
    }
}

/// What an [`Opaque`] holds, when DuckDB hands it to a later callback.
#[repr(transparent)]
pub struct OpaqueRef<'a>(Option<&'a Data>);

impl<'a> OpaqueRef<'a> {
    pub fn get<T: Any>(self) -> Result<&'a T> {
        let lost = || Failure::new(ErrorKind::Internal, "DuckDB has lost the statement's state").into();
        self.0.and_then(|data| data.downcast_ref()).ok_or_else(lost)
    }
}
