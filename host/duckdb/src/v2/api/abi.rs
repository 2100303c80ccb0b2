//! The C types of what only this version of the API passes.

use super::{BindCallback, Callback, NodeId, Opaque, Str, TextCallback, TypeId, ffi};
use crate::foreign::{Handle, abi};

type ErrorPointer = *mut ffi::duckdb_v2_error_info_handle;

abi! {
    // The same type.
    [] ffi::DUCKDB_V2_CAST_MODE => Self;
    [] ffi::DUCKDB_V2_ERROR => Self;
    [] ffi::DUCKDB_V2_FUNCTION_PARAMETER_KIND => Self;
    [] ffi::DUCKDB_V2_LOG_LEVEL => Self;
    [] ffi::DUCKDB_V2_SETTING_SCOPE => Self;

    // A reference is a pointer.
    [] &Str<'_> => *const ffi::duckdb_v2_str;

    // `repr(C)` structs with the same members.
    [] Str<'_> => ffi::duckdb_v2_str;
    [] Opaque => ffi::duckdb_v2_opaque;

    // A number as wide as the enum. Only the enum's own values are passed to DuckDB.
    [] TypeId => ffi::DUCKDB_V2_LOGICAL_TYPE_ID;
    [] NodeId => ffi::DUCKDB_V2_EXPRESSION_TYPE;

    // Functions that take references where C passes pointers. DuckDB passes no null handle or text.
    [Info: Handle] Callback<Info> => Option<unsafe extern "C" fn(*mut Info::C, ffi::duckdb_v2_context_handle, ErrorPointer)>;
    [] BindCallback => ffi::duckdb_v2_table_function_bind_callback_fn;
    [] TextCallback => ffi::duckdb_v2_text_sink_fn;
}
