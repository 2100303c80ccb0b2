//! What the wrappers of both versions of the C API are made of.

mod abi;
mod handles;
mod state;

pub(crate) use self::abi::{Abi, abi};
pub(crate) use self::handles::{Destroy, Handle, Owned, handle};
pub(crate) use self::state::{OpaqueRef, State, destroy_state};
