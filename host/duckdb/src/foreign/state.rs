//! Values of ours that DuckDB keeps between its callbacks.

use std::any::Any;
use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard};

use lakelet::ErrorKind;
use lakelet_plugin::{Failure, drop_guarded};

use crate::error::Result;

/// DuckDB shares bind data and state between its threads, and drops them on any.
type Data = Box<dyn Any + Send + Sync>;

/// A value to hand over, together with [`destroy_state`].
#[repr(transparent)]
pub struct State(*mut Data);

impl State {
    pub fn new(value: impl Any + Send + Sync) -> Self {
        Self(Box::into_raw(Box::new(Box::new(value))))
    }
}

/// # Safety
/// `data` is that of a [`State`], and is not used again.
pub unsafe extern "C" fn destroy_state(data: *mut c_void) {
    // SAFETY: `State::new` boxed it, and DuckDB destroys it once.
    drop_guarded(unsafe { Box::from_raw(data.cast::<Data>()) });
}

/// What a [`State`] holds, when DuckDB hands it to a later callback.
#[repr(transparent)]
pub struct OpaqueRef<'a>(Option<&'a Data>);

impl<'a> OpaqueRef<'a> {
    pub fn get<T: Any>(self) -> Result<&'a T> {
        let lost = || Failure::new(ErrorKind::Internal, "DuckDB has lost the statement's state").into();
        self.0.and_then(|data| data.downcast_ref()).ok_or_else(lost)
    }

    pub fn lock<T: Any>(self) -> Result<MutexGuard<'a, T>> {
        let poisoned = |_| Failure::new(ErrorKind::Internal, "an earlier batch was lost").into();
        self.get::<Mutex<T>>()?.lock().map_err(poisoned)
    }
}
