//! Text, which this version of the API ends with a zero byte.

use std::ffi::{CStr, CString, c_char};
use std::fmt;
use std::marker::PhantomData;

use lakelet_plugin::Failure;

use super::Chars;
use crate::error::Result;
use crate::foreign::{Abi, abi};

/// Borrowed text. Null is empty.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text<'a>(*const c_char, PhantomData<&'a CStr>);

abi! {
    // It is that pointer.
    [] Text<'_> => *const c_char;
}

impl<'a> From<&'a CStr> for Text<'a> {
    fn from(text: &'a CStr) -> Self {
        Self(text.as_ptr(), PhantomData)
    }
}

impl<'a> From<&'a CString> for Text<'a> {
    fn from(text: &'a CString) -> Self {
        text.as_c_str().into()
    }
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_null() {
            return Ok(());
        }
        // SAFETY: it is a C string of ours or of DuckDB's, and the lifetime borrows its owner.
        f.write_str(&unsafe { CStr::from_ptr(self.0) }.to_string_lossy())
    }
}

impl fmt::Display for Chars {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Text(self.into_c(), PhantomData).fmt(f)
    }
}

pub fn c_text(text: &str) -> Result<CString> {
    Ok(CString::new(text).map_err(|_| Failure::invalid("DuckDB takes no name or path with a zero byte in it"))?)
}
