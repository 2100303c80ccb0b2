//! The extension on version 1 of the C API, which is stable: one file loads in DuckDB 1.5.6 and every later release.
//!
//! That is the first release whose stable functions include copy functions, and the settings of the calling connection.

mod api;
mod arrow;
mod call;
mod copy;
mod scan;
mod session;
mod table_function;
mod types;
mod values;

use self::api::{Connection, Extension, Type, c_text, ffi};
use crate::error::Result;
use crate::settings;

/// The entry point. DuckDB derives its name from that of the file, up to the first dot.
///
/// # Safety
/// Only DuckDB may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lakelet_init_c_api(extension: &Extension, access: &ffi::duckdb_extension_access) -> bool {
    // SAFETY: both arguments are DuckDB's.
    unsafe { api::load(extension, access, register) }
}

fn register(connection: &Connection) -> Result<()> {
    let text = api::create_logical_type(types::VARCHAR);
    let map = api::made(api::create_map_type(&text, &text))?;
    for (name, description) in settings::ALL {
        register_setting(connection, name, description, &map)?;
    }
    copy::register(connection)?;
    scan::FUNCTION.register(connection)?;
    call::FUNCTION.register(connection)
}

fn register_setting(connection: &Connection, name: &str, description: &str, of: &Type) -> Result<()> {
    let option = api::create_config_option();
    api::config_option_set_name(&option, (&c_text(name)?).into());
    api::config_option_set_description(&option, (&c_text(description)?).into());
    api::config_option_set_type(&option, of);
    api::register_config_option(connection, &option).check(&format!("register {name}"))
}
