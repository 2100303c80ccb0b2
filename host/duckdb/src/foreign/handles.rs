//! DuckDB's objects. A reference is a handle that DuckDB lends, and [`Owned`] is one that we must destroy.

use std::ops::Deref;
use std::ptr::NonNull;

/// A kind of object, with the struct that its C handle points to.
pub trait Handle {
    type C;
}

/// A kind of object that its receiver must destroy.
pub trait Destroy: Handle {
    /// # Safety
    /// The handle is owned by the caller, and not used again.
    unsafe fn destroy(handle: *mut Self::C);
}

macro_rules! handle {
    ($name:ident = $c:ty) => {
        /// It has no size, so a reference claims nothing about DuckDB's memory. It stays on its thread.
        #[repr(C)]
        pub struct $name([u8; 0], std::marker::PhantomData<*mut ()>);

        impl $crate::foreign::Handle for $name {
            type C = $c;
        }
    };
}
pub(crate) use handle;

#[repr(transparent)]
pub struct Owned<T: Destroy>(NonNull<T>);

// SAFETY: DuckDB ties none of these objects to a thread, and moves them between its own.
unsafe impl<T: Destroy> Send for Owned<T> {}

impl<T: Destroy> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the handle is not null, and lives until `drop`.
        unsafe { self.0.as_ref() }
    }
}

impl<T: Destroy> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and this is its last use.
        unsafe { T::destroy(self.0.as_ptr().cast()) }
    }
}
