//! DuckDB's functions with Rust's types, under their C names without the prefix `duckdb_`.
//!
//! A result is an `Option` if it can be null for arguments that are not.

use std::ffi::c_void;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};

use super::handles::*;
use super::{Status, Text, ffi};
use crate::foreign::{Abi, Handle, OpaqueRef, Owned, State, abi, destroy_state};

pub type Callback<Info> = extern "C" fn(&Info);
pub type ChunkCallback<Info> = extern "C" fn(&Info, &Chunk);

/// What drops a [`State`].
#[repr(transparent)]
pub struct Destructor(unsafe extern "C" fn(*mut c_void));

pub const DROP: Destructor = Destructor(destroy_state);

abi! {
    // Functions that take references where C passes pointers. DuckDB passes no null handle.
    [Info: Handle] Callback<Info> => Option<unsafe extern "C" fn(*mut Info::C)>;
    [Info: Handle] ChunkCallback<Info> => Option<unsafe extern "C" fn(*mut Info::C, ffi::duckdb_data_chunk)>;
    [] Destructor => ffi::duckdb_delete_callback_t;
}

macro_rules! functions {
    (@one [$($keyword:tt)*] $name:ident ($($argument:ident: $type:ty),*) $($result:ty)?) => {
        $($keyword)* $name($($argument: $type),*) $(-> $result)? {
            let call = function!($name);
            // SAFETY: each argument is valid by its type or, for an unsafe function, by the caller's promise.
            // The declaration says who owns the result, and whether it can be null.
            unsafe { Abi::from_c(call($(Abi::into_c($argument)),*)) }
        }
    };
    ($keywords:tt $(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        $(functions!(@one $keywords $name ($($argument: $type),*) $($result)?);)*
    };
}

functions! {
    [pub fn]
    fn library_version() -> Text<'static>;
    fn create_config(config: &mut Option<Owned<Config>>) -> Status;
    fn set_config(config: &Config, name: Text, value: Text) -> Status;
    fn open_ext(
        path: Text, database: &mut Option<Owned<Database>>, config: &Config, error: &mut Option<Owned<Chars>>
    ) -> Status;
    fn connect(database: &Database, connection: &mut Option<Owned<Connection>>) -> Status;
    fn error_data_error_type(error: &ErrorData) -> u32;
    fn error_data_message(error: &ErrorData) -> Text<'_>;

    fn client_context_get_config_option(context: &Context, name: Text, scope: &mut u32) -> Option<Owned<Value>>;
    fn client_context_get_file_system(context: &Context) -> Owned<FileSystem>;
    fn create_file_open_options() -> Owned<FileOptions>;
    fn file_open_options_set_flag(options: &FileOptions, flag: u32, value: bool) -> Status;
    fn file_system_open(
        files: &FileSystem, path: Text, options: &FileOptions, file: &mut Option<Owned<File>>
    ) -> Status;
    fn file_system_error_data(files: &FileSystem) -> Owned<ErrorData>;

    fn create_logical_type(id: u32) -> Owned<Type>;
    fn create_map_type(key: &Type, value: &Type) -> Option<Owned<Type>>;
    fn get_type_id(of: &Type) -> u32;
    fn list_type_child_type(of: &Type) -> Option<Owned<Type>>;
    fn array_type_child_type(of: &Type) -> Option<Owned<Type>>;
    fn struct_type_child_count(of: &Type) -> u64;
    fn struct_type_child_name(of: &Type, index: u64) -> Option<Owned<Chars>>;
    fn struct_type_child_type(of: &Type, index: u64) -> Option<Owned<Type>>;

    fn is_null_value(value: &Value) -> bool;
    fn get_value_type(value: &Value) -> &Type;
    fn get_varchar(value: &Value) -> Option<Owned<Chars>>;
    fn get_list_size(value: &Value) -> u64;
    fn get_list_child(value: &Value, index: u64) -> Option<Owned<Value>>;
    fn get_map_size(value: &Value) -> u64;
    fn get_map_key(value: &Value, index: u64) -> Option<Owned<Value>>;
    fn get_map_value(value: &Value, index: u64) -> Option<Owned<Value>>;
    fn get_struct_child(value: &Value, index: u64) -> Option<Owned<Value>>;

    fn data_chunk_get_vector(chunk: &Chunk, index: u64) -> Option<&Vector>;
    fn data_chunk_set_size(chunk: &Chunk, size: u64);
    fn create_vector(of: &Type, capacity: u64) -> Option<Owned<Vector>>;
    fn vector_get_column_type(vector: &Vector) -> Owned<Type>;
    fn vector_get_data(vector: &Vector) -> *mut c_void;
    fn vector_reference_value(vector: &Vector, value: &Value);
    fn vector_assign_string_element(vector: &Vector, row: u64, text: Text);

    fn connection_get_arrow_options(connection: &Connection, options: &mut Option<Owned<ArrowOptions>>);
    fn data_chunk_to_arrow(
        options: &ArrowOptions, chunk: &Chunk, array: &mut FFI_ArrowArray
    ) -> Option<Owned<ErrorData>>;
    fn schema_from_arrow(
        connection: &Connection, schema: &mut FFI_ArrowSchema, converted: &mut Option<Owned<ConvertedSchema>>
    ) -> Option<Owned<ErrorData>>;

    fn create_config_option() -> Owned<ConfigOption>;
    fn config_option_set_name(option: &ConfigOption, name: Text);
    fn config_option_set_description(option: &ConfigOption, text: Text);
    fn config_option_set_type(option: &ConfigOption, of: &Type);
    fn register_config_option(connection: &Connection, option: &ConfigOption) -> Status;

    fn create_copy_function() -> Owned<CopyFunction>;
    fn copy_function_set_name(function: &CopyFunction, name: Text);
    fn copy_function_set_bind(function: &CopyFunction, callback: Callback<CopyBind>);
    fn copy_function_set_global_init(function: &CopyFunction, callback: Callback<CopyInit>);
    fn copy_function_set_sink(function: &CopyFunction, callback: ChunkCallback<CopySink>);
    fn copy_function_set_finalize(function: &CopyFunction, callback: Callback<CopyFinalize>);
    fn register_copy_function(connection: &Connection, function: &CopyFunction) -> Status;
    fn copy_function_bind_get_client_context(info: &CopyBind) -> Owned<Context>;
    fn copy_function_bind_get_column_count(info: &CopyBind) -> u64;
    fn copy_function_bind_get_column_type(info: &CopyBind, index: u64) -> Option<Owned<Type>>;
    fn copy_function_bind_get_options(info: &CopyBind) -> Owned<Value>;
    fn copy_function_bind_set_bind_data(info: &CopyBind, data: State, destroy: Destructor);
    fn copy_function_bind_set_error(info: &CopyBind, text: Text);
    fn copy_function_global_init_get_client_context(info: &CopyInit) -> Owned<Context>;
    fn copy_function_global_init_get_bind_data(info: &CopyInit) -> OpaqueRef<'_>;
    fn copy_function_global_init_get_file_path(info: &CopyInit) -> Text<'_>;
    fn copy_function_global_init_set_global_state(info: &CopyInit, data: State, destroy: Destructor);
    fn copy_function_global_init_set_error(info: &CopyInit, text: Text);
    fn copy_function_sink_get_client_context(info: &CopySink) -> Owned<Context>;
    fn copy_function_sink_get_global_state(info: &CopySink) -> OpaqueRef<'_>;
    fn copy_function_sink_set_error(info: &CopySink, text: Text);
    fn copy_function_finalize_get_client_context(info: &CopyFinalize) -> Owned<Context>;
    fn copy_function_finalize_get_global_state(info: &CopyFinalize) -> OpaqueRef<'_>;
    fn copy_function_finalize_set_error(info: &CopyFinalize, text: Text);

    fn create_table_function() -> Owned<TableFunction>;
    fn table_function_set_name(function: &TableFunction, name: Text);
    fn table_function_add_parameter(function: &TableFunction, of: &Type);
    fn table_function_add_named_parameter(function: &TableFunction, name: Text, of: &Type);
    fn table_function_supports_projection_pushdown(function: &TableFunction, enable: bool);
    fn table_function_set_bind(function: &TableFunction, callback: Callback<Bind>);
    fn table_function_set_init(function: &TableFunction, callback: Callback<Init>);
    fn table_function_set_function(function: &TableFunction, callback: ChunkCallback<Exec>);
    fn register_table_function(connection: &Connection, function: &TableFunction) -> Status;
    fn table_function_get_client_context(info: &Bind, context: &mut Option<Owned<Context>>);
    fn bind_get_parameter(info: &Bind, index: u64) -> Option<Owned<Value>>;
    fn bind_get_named_parameter(info: &Bind, name: Text) -> Option<Owned<Value>>;
    fn bind_add_result_column(info: &Bind, name: Text, of: &Type);
    fn bind_set_bind_data(info: &Bind, data: State, destroy: Destructor);
    fn bind_set_error(info: &Bind, text: Text);
    fn init_get_bind_data(info: &Init) -> OpaqueRef<'_>;
    fn init_get_column_count(info: &Init) -> u64;
    fn init_get_column_index(info: &Init, index: u64) -> u64;
    fn init_set_init_data(info: &Init, data: State, destroy: Destructor);
    fn init_set_error(info: &Init, text: Text);
    fn function_get_bind_data(info: &Exec) -> OpaqueRef<'_>;
    fn function_get_init_data(info: &Exec) -> OpaqueRef<'_>;
    fn function_set_error(info: &Exec, text: Text);
}

/// The functions whose types cannot state all that they ask.
///
/// # Safety
/// `types` and `names` have `count` elements. An array has the schema that was converted. A vector refers only to
/// another of its own type.
pub mod unchecked {
    use super::*;

    functions! {
        [pub unsafe fn]
        fn to_arrow_schema(
            options: &ArrowOptions, types: &mut &Type, names: &mut Text, count: u64, schema: &mut FFI_ArrowSchema
        ) -> Option<Owned<ErrorData>>;
        fn data_chunk_from_arrow(
            on: &Connection, array: &mut FFI_ArrowArray, schema: &ConvertedSchema, chunk: &mut Option<Owned<Chunk>>
        ) -> Option<Owned<ErrorData>>;
        fn vector_reference_vector(vector: &Vector, source: &Vector);
    }

    /// The bytes of the first value in a vector.
    ///
    /// # Safety
    /// The vector holds a VARCHAR that is not NULL.
    pub unsafe fn first_string(vector: &Vector) -> Option<&[u8]> {
        let (length, data) = (function!(string_t_length), function!(string_t_data));
        // SAFETY: the data of such a vector are DuckDB's strings, which last as long as it does.
        unsafe {
            let string = vector_get_data(vector).cast::<ffi::duckdb_string_t>();
            (!string.is_null()).then(|| std::slice::from_raw_parts(data(string).cast(), length(*string) as usize))
        }
    }
}
