//! The kinds of DuckDB's objects.

use std::ffi::c_char;

use super::{Callee, Text, ffi};
use crate::foreign::{Destroy, handle};

/// Each kind with the function that destroys it.
macro_rules! owned {
    ($($name:ident = $c:ident by $destroy:ident,)*) => {$(
        pastey::paste!(handle!($name = ffi::[<_duckdb_ $c>]););

        impl Destroy for $name {
            unsafe fn destroy(mut handle: *mut Self::C) {
                let destroy = function!($destroy);
                // SAFETY: the caller gives up the handle.
                unsafe { destroy(&raw mut handle) };
            }
        }
    )*};
}

/// The arguments of callbacks, each with the prefix of its functions.
macro_rules! callees {
    ($($name:ident = $c:ident,)*) => {pastey::paste! {$(
        handle!($name = ffi::[<_duckdb_ $c _info>]);

        impl Callee for $name {
            const SET_ERROR: fn(&Self, Text) = super::[<$c _set_error>];
        }
    )*}};
}

handle!(Extension = ffi::_duckdb_extension_info);

callees! {
    Bind = bind,
    Init = init,
    Exec = function,
    CopyBind = copy_function_bind,
    CopyInit = copy_function_global_init,
    CopySink = copy_function_sink,
    CopyFinalize = copy_function_finalize,
}

owned! {
    Database = database by close,
    Connection = connection by disconnect,
    Config = config by destroy_config,
    Context = client_context by destroy_client_context,
    ErrorData = error_data by destroy_error_data,
    Value = value by destroy_value,
    Type = logical_type by destroy_logical_type,
    Chunk = data_chunk by destroy_data_chunk,
    Vector = vector by destroy_vector,
    ArrowOptions = arrow_options by destroy_arrow_options,
    ConvertedSchema = arrow_converted_schema by destroy_arrow_converted_schema,
    FileSystem = file_system by destroy_file_system,
    FileOptions = file_open_options by destroy_file_open_options,
    File = file_handle by destroy_file_handle,
    ConfigOption = config_option by destroy_config_option,
    CopyFunction = copy_function by destroy_copy_function,
    TableFunction = table_function by destroy_table_function,
}

// A C string that DuckDB has allocated.
handle!(Chars = c_char);

impl Destroy for Chars {
    unsafe fn destroy(handle: *mut c_char) {
        let free = function!(free);
        // SAFETY: the caller gives up the string.
        unsafe { free(handle.cast()) };
    }
}
