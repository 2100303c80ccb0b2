//! Pairs each of our types with its C type in libduckdb-sys, so that the compiler checks every call's signature.

use std::ffi::{c_char, c_void};
use std::mem::{ManuallyDrop, transmute_copy};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};

use super::handles::{Destroy, Handle, Owned};
use super::{BindCallback, Callback, NodeId, Opaque, OpaqueRef, Str, TextCallback, TypeId, ffi};

/// # Safety
/// The type has the layout of `C`, and its values that are passed to DuckDB are valid as `C`.
pub unsafe trait Abi: Sized {
    type C;

    fn into_c(self) -> Self::C {
        const { assert!(size_of::<Self>() == size_of::<Self::C>()) };
        // SAFETY: the implementation promises the layout.
        unsafe { transmute_copy(&ManuallyDrop::new(self)) }
    }
}

macro_rules! abi {
    ($([$($generics:tt)*] $ours:ty => $c:ty;)*) => {$(
        // SAFETY: the comment above each group gives the reason.
        unsafe impl<$($generics)*> Abi for $ours {
            type C = $c;
        }
    )*};
}

type ErrorPointer = *mut ffi::duckdb_v2_error_info_handle;

abi! {
    // The same type.
    [] bool => Self;
    [] i32 => Self;
    [] i64 => Self;
    [] u64 => Self;
    [] f64 => Self;
    [] *mut c_char => Self;
    [] *mut c_void => Self;
    [] ffi::DUCKDB_V2_CAST_MODE => Self;
    [] ffi::DUCKDB_V2_ERROR => Self;
    [] ffi::DUCKDB_V2_FUNCTION_PARAMETER_KIND => Self;
    [] ffi::DUCKDB_V2_LOG_LEVEL => Self;
    [] ffi::DUCKDB_V2_SETTING_SCOPE => Self;

    // A reference is a pointer, and `None` is null.
    [T: Handle] &T => *mut T::C;
    [T: Handle] Option<&T> => *mut T::C;
    [T: Destroy] Owned<T> => *mut T::C;
    [T: Destroy] Option<Owned<T>> => *mut T::C;
    [T: Abi] &mut T => *mut T::C;
    [T: Abi] *const T => *const T::C;
    [] &Str<'_> => *const ffi::duckdb_v2_str;
    [] OpaqueRef<'_> => *mut c_void;

    // `repr(C)` structs with the same members.
    [] Str<'_> => ffi::duckdb_v2_str;
    [] Opaque => ffi::duckdb_v2_opaque;
    [] FFI_ArrowArray => ffi::ArrowArray;
    [] FFI_ArrowSchema => ffi::ArrowSchema;

    // A number as wide as the enum. Only the enum's own values are passed to DuckDB.
    [] TypeId => ffi::DUCKDB_V2_LOGICAL_TYPE_ID;
    [] NodeId => ffi::DUCKDB_V2_EXPRESSION_TYPE;

    // Functions that take references where C passes pointers. DuckDB passes no null handle or text.
    [Info: Handle] Callback<Info> => Option<unsafe extern "C" fn(*mut Info::C, ffi::duckdb_v2_context_handle, ErrorPointer)>;
    [] BindCallback => ffi::duckdb_v2_table_function_bind_callback_fn;
    [] TextCallback => ffi::duckdb_v2_text_sink_fn;
}
