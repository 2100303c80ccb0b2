//! Pairs each of our types with its C type in libduckdb-sys, so that the compiler checks every call's signature.

use std::ffi::{c_char, c_void};
use std::mem::{ManuallyDrop, transmute_copy};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};

use super::{Destroy, Handle, OpaqueRef, Owned, State};

/// # Safety
/// The type has the layout of `C`, and its values that are passed to DuckDB are valid as `C`.
pub unsafe trait Abi: Sized {
    type C;

    fn into_c(self) -> Self::C {
        const { assert!(size_of::<Self>() == size_of::<Self::C>()) };
        // SAFETY: the implementation promises the layout.
        unsafe { transmute_copy(&ManuallyDrop::new(self)) }
    }

    /// # Safety
    /// The value is valid as `Self`: a reference or an owned handle is not null, and lives as long as its type says.
    unsafe fn from_c(value: Self::C) -> Self {
        const { assert!(size_of::<Self>() == size_of::<Self::C>()) };
        // SAFETY: the implementation promises the layout, and the caller the value.
        unsafe { transmute_copy(&ManuallyDrop::new(value)) }
    }
}

macro_rules! abi {
    ($([$($generics:tt)*] $ours:ty => $c:ty;)*) => {$(
        // SAFETY: the comment above each group gives the reason.
        unsafe impl<$($generics)*> $crate::foreign::Abi for $ours {
            type C = $c;
        }
    )*};
}
pub(crate) use abi;

abi! {
    // The same type.
    [] () => Self;
    [] bool => Self;
    [] i32 => Self;
    [] u32 => Self;
    [] i64 => Self;
    [] u64 => Self;
    [] f64 => Self;
    [] *mut c_char => Self;
    [] *mut c_void => Self;

    // A reference or a box is a pointer, and `None` is null.
    [T: Handle] &T => *mut T::C;
    [T: Handle] Option<&T> => *mut T::C;
    [T: Destroy] Owned<T> => *mut T::C;
    [T: Destroy] Option<Owned<T>> => *mut T::C;
    [T: Abi] &mut T => *mut T::C;
    [T: Abi] *const T => *const T::C;
    [] State => *mut c_void;
    [] OpaqueRef<'_> => *mut c_void;

    // `repr(C)` structs with the same members.
    [] FFI_ArrowArray => libduckdb_sys::ArrowArray;
    [] FFI_ArrowSchema => libduckdb_sys::ArrowSchema;
}
