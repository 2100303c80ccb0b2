//! The structs that cross the C API by value.

use std::any::Any;
use std::ffi::{c_char, c_void};
use std::fmt;
use std::marker::PhantomData;

use super::ffi::{DUCKDB_V2_EXPRESSION_TYPE, DUCKDB_V2_LOGICAL_TYPE_ID};
use crate::foreign::{State, destroy_state};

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

/// `duckdb_v2_opaque`: a value of ours that DuckDB keeps, and drops when it is done with it.
#[repr(C)]
pub struct Opaque {
    data: State,
    destroy: unsafe extern "C" fn(*mut c_void),
    equals: *const c_void,
}

impl Opaque {
    pub fn new(value: impl Any + Send + Sync) -> Self {
        Self { data: State::new(value), destroy: destroy_state, equals: std::ptr::null() }
    }
}
