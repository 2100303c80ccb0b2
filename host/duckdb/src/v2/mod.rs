//! The extension on version 2 of the C API, which loads in one release of DuckDB.

mod api;
mod call;
mod copy;
mod export;
mod filters;
mod pushed;
mod scan;
mod session;
mod settings;
mod table_function;
mod types;
mod values;

/// The entry point. DuckDB derives its name from that of the file.
///
/// # Safety
/// Only the version of DuckDB that the file's footer names may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lakelet_init_c_api_v2(input: &api::Input) {
    // SAFETY: DuckDB loads the file only if its footer names this very release.
    unsafe { api::load(input, register) }
}

fn register(extension: &api::Extension, context: &api::Context) -> api::Result<()> {
    let factory = api::context_get_factory(context)?;
    settings::register(extension, factory)?;
    copy::register(extension, factory)?;
    scan::FUNCTION.register(extension, factory)?;
    call::FUNCTION.register(extension, factory)
}
