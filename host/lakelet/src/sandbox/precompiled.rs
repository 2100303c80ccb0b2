//! The embedded component's machine code, which runs where it lies in this program. A first run so compiles nothing.

use std::ptr::NonNull;
use std::sync::Arc;

use wasmtime::component::Component;
use wasmtime::{Config, CustomCodeMemory, Engine, Result, ensure};

/// At the start of a page, whatever the size of pages.
#[repr(C, align(65536))]
struct Aligned<Bytes: ?Sized>(Bytes);

static CODE: &Aligned<[u8]> = &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/lakelet.cwasm")));

/// Fails if the build had no machine code, or if this processor or system cannot run it.
pub(super) fn load(mut config: Config) -> Result<Component> {
    ensure!(!CODE.0.is_empty(), "this build has none");
    let engine = Engine::new(config.with_custom_code_memory(Some(Arc::new(InPlace))))?;
    // SAFETY: the bytes are what wasmtime made of the embedded component, and a static never changes.
    unsafe { Component::deserialize_raw(&engine, NonNull::from(&CODE.0)) }
}

struct InPlace;

impl CustomCodeMemory for InPlace {
    /// `mprotect` checks the alignment itself, and fails where wasmtime would panic.
    fn required_alignment(&self) -> usize {
        1
    }

    #[cfg(not(unix))]
    fn publish_executable(&self, _: *const u8, _: usize) -> Result<()> {
        wasmtime::bail!("this system runs no code from a program's data")
    }

    #[cfg(unix)]
    fn publish_executable(&self, start: *const u8, length: usize) -> Result<()> {
        // SAFETY: these pages lie within `CODE`, and stay readable.
        let status = unsafe { libc::mprotect(start.cast_mut().cast(), length, libc::PROT_READ | libc::PROT_EXEC) };
        if status == 0 { Ok(()) } else { Err(std::io::Error::last_os_error().into()) }
    }

    fn unpublish_executable(&self, _: *const u8, _: usize) -> Result<()> {
        Ok(())
    }
}
