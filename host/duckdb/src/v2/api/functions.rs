//! DuckDB's functions with Rust's types, under their C names without the prefix `duckdb_v2_`.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};

use super::ffi::{
    DUCKDB_V2_CAST_MODE as CastMode, DUCKDB_V2_ERROR as Code, DUCKDB_V2_FUNCTION_PARAMETER_KIND as ParameterKind,
    DUCKDB_V2_LOG_LEVEL as LogLevel, DUCKDB_V2_SETTING_SCOPE as Scope,
};
use super::handles::*;
use super::{Error, ErrorSlot, NodeId, Opaque, OpaqueRef, Owned, Result, Str, TypeId};
use crate::foreign::Abi;

pub type Callback<Info> = extern "C" fn(&Info, &Context, ErrorSlot);
pub type BindCallback = extern "C" fn(&FunctionBind, &ResultColumns, &Context, ErrorSlot);
pub type TextCallback = unsafe extern "C" fn(&Str, *mut c_void, ErrorSlot);

/// Functions that have no error to report.
macro_rules! plain {
    ($(fn $name:ident $(<$life:lifetime>)? ($($argument:ident: $type:ty),*);)*) => {$(
        pub fn $name<$($life)?>($($argument: $type),*) {
            let call = function!($name);
            // SAFETY: every argument is an enum or a reference, so it is valid for the call.
            unsafe { call($(Abi::into_c($argument)),*) };
        }
    )*};
}

/// In C, each of these also takes a pointer to its result if it has one, and then one to its error.
macro_rules! fallible {
    (@one [$($keyword:tt)*] $name:ident [$($life:lifetime)?] ($($argument:ident: $type:ty),*)) => {
        $($keyword)* $name<$($life)?>($($argument: $type),*) -> Result<()> {
            let (call, mut error) = (function!($name), None::<Owned<ErrorInfo>>);
            // SAFETY: each argument is valid by its type or, for an unsafe function, by the caller's promise.
            let code = unsafe { call($(Abi::into_c($argument),)* Abi::into_c(&mut error)) };
            Error::check(code, error)
        }
    };
    (@one [$($keyword:tt)*] $name:ident [$($life:lifetime)?] ($($argument:ident: $type:ty),*) $result:ty) => {
        $($keyword)* $name<$($life)?>($($argument: $type),*) -> Result<$result> {
            let (call, mut error) = (function!($name), None::<Owned<ErrorInfo>>);
            let mut result = MaybeUninit::<$result>::zeroed();
            let out = result.as_mut_ptr().cast::<<$result as Abi>::C>();
            // SAFETY: each argument is valid by its type or, for an unsafe function, by the caller's promise.
            let code = unsafe { call($(Abi::into_c($argument),)* out, Abi::into_c(&mut error)) };
            Error::check(code, error)?;
            // SAFETY: a call that succeeds has written its result. One that may be absent is zero, which is `None`.
            Ok(unsafe { result.assume_init() })
        }
    };
    ($keywords:tt $(fn $name:ident $(<$life:lifetime>)? ($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        $(fallible!(@one $keywords $name [$($life)?] ($($argument: $type),*) $($result)?);)*
    };
}

plain! {
    fn error_info_get_raw_text<'a>(info: &'a ErrorInfo, text: &mut Str<'a>);
    fn error_info_set_code(info: &ErrorInfo, code: Code);
    fn error_info_set_text(info: &ErrorInfo, text: &Str);
}

fallible! {
    [pub fn]
    fn context_get_factory(context: &Context) -> &Factory;
    fn context_get_config(context: &Context) -> &Config;
    fn context_log(context: &Context, level: LogLevel, log_type: &Str, message: &Str);
    fn context_get_file_system(context: &Context) -> &FileSystem;
    fn config_get_option_value(config: &Config, name: &Str, value: &mut Option<Owned<Value>>) -> Scope;
    fn file_system_path_exists(files: &FileSystem, path: &Str) -> bool;

    fn factory_create_type_from_text(factory: &Factory, text: &Str) -> Owned<Type>;
    fn logical_type_get_id(of: &Type) -> TypeId;
    fn logical_type_copy(of: &Type) -> Owned<Type>;
    fn logical_type_get_param_count(of: &Type) -> u64;
    fn logical_type_get_param<'a>(of: &'a Type, index: u64, name: &mut Str<'a>) -> Owned<Value>;

    fn value_create_varchar(factory: &Factory, text: &Str) -> Owned<Value>;
    fn value_cast(factory: &Factory, value: &Value, to: &Type) -> Owned<Value>;
    fn value_is_null(value: &Value) -> bool;
    fn value_get_varchar(value: &Value) -> Str<'_>;
    fn value_get_blob(value: &Value) -> Str<'_>;
    fn value_get_double(value: &Value) -> f64;
    fn value_get_date(value: &Value) -> i32;
    fn value_get_timestamp_sec(value: &Value) -> i64;
    fn value_get_timestamp_ms(value: &Value) -> i64;
    fn value_get_timestamp(value: &Value) -> i64;
    fn value_get_timestamp_ns(value: &Value) -> i64;
    fn value_get_timestamp_tz(value: &Value) -> i64;
    fn value_get_timestamp_tz_ns(value: &Value) -> i64;
    fn value_get_type(value: &Value) -> Owned<Type>;
    fn value_get_logical_type(value: &Value) -> Owned<Type>;
    fn value_get_child_count(value: &Value) -> u64;
    fn value_get_child(value: &Value, index: u64) -> Owned<Value>;

    fn expression_get_type(node: &Expression) -> NodeId;
    fn expression_get_return_type(node: &Expression) -> Owned<Type>;
    fn expression_get_child_count(node: &Expression) -> u64;
    fn expression_get_child(node: &Expression, index: u64) -> &Expression;
    fn expression_constant_get_value(node: &Expression) -> Owned<Value>;
    fn expression_column_ref_get_index(node: &Expression) -> u64;
    fn expression_cast_get_mode(node: &Expression) -> CastMode;
    fn expression_function_get_name(node: &Expression) -> Str<'_>;

    fn data_chunk_get_vector(chunk: &Chunk, index: u64) -> &Vector;
    fn vector_set_size(vector: &Vector, size: u64);
    fn vector_set_value(vector: &Vector, row: u64, value: &Value);
    fn vector_cast(
        factory: &Factory, source: &Vector, target: &Vector, mode: CastMode, converted: &mut bool
    ) -> Option<Owned<ErrorInfo>>;
    fn column_data_collection_shared_scan_state_create(rows: &Collection) -> Owned<SharedScan>;
    fn column_data_collection_worker_scan_state_create(rows: &Collection) -> Owned<WorkerScan>;
    fn column_data_collection_scan(rows: &Collection, shared: &SharedScan, own: &WorkerScan, into: &Chunk) -> bool;

    fn arrow_exporter_get_schema(exporter: &Exporter) -> FFI_ArrowSchema;
    fn arrow_exporter_next_array(exporter: &Exporter) -> FFI_ArrowArray;
    fn arrow_importer_create(context: &Context, schema: &mut FFI_ArrowSchema, batch_size: u64) -> Owned<Importer>;
    fn arrow_importer_get_schema(importer: &Importer) -> Owned<Schema>;
    fn arrow_importer_append(importer: &Importer, array: &mut FFI_ArrowArray, consume: bool, flush: bool);
    fn arrow_importer_next_chunk(importer: &Importer) -> Option<Owned<Chunk>>;
    fn schema_get_field<'a>(schema: &'a Schema, index: u64, name: &mut Str<'a>) -> &'a Type;

    fn copy_function_create(factory: &Factory) -> Owned<CopyFunction>;
    fn copy_function_set_name(function: &CopyFunction, name: &Str);
    fn copy_to_set_bind_callback(function: &CopyFunction, callback: Callback<CopyBind>);
    fn copy_to_set_batch_size_callback(function: &CopyFunction, callback: Callback<CopyBatchSize>);
    fn copy_to_set_init_callback(function: &CopyFunction, callback: Callback<CopyInit>);
    fn copy_to_set_batch_callback(function: &CopyFunction, callback: Callback<CopyBatch>);
    fn copy_to_set_flush_callback(function: &CopyFunction, callback: Callback<CopyFlush>);
    fn copy_to_set_finalize_callback(function: &CopyFunction, callback: Callback<CopyFinalize>);
    fn extension_register_copy_function(extension: &Extension, function: &CopyFunction);
    fn copy_to_bind_get_file_path(info: &CopyBind) -> Str<'_>;
    fn copy_to_bind_get_column_count(info: &CopyBind) -> u64;
    fn copy_to_bind_get_column_name(info: &CopyBind, index: u64) -> Str<'_>;
    fn copy_to_bind_get_column_type(info: &CopyBind, index: u64) -> Owned<Type>;
    fn copy_to_bind_get_option_count(info: &CopyBind) -> u64;
    fn copy_to_bind_get_option_name(info: &CopyBind, index: u64) -> Str<'_>;
    fn copy_to_bind_get_option_value(info: &CopyBind, index: u64) -> Owned<Value>;
    fn copy_to_bind_set_bind_data(info: &CopyBind, data: &mut Opaque);
    fn copy_to_batch_size_set_target(info: &CopyBatchSize, rows: u64);
    fn copy_to_init_get_bind_data(info: &CopyInit) -> OpaqueRef<'_>;
    fn copy_to_init_get_file_path(info: &CopyInit) -> Str<'_>;
    fn copy_to_init_set_init_data(info: &CopyInit, data: &mut Opaque);
    fn copy_to_batch_take_input(info: &CopyBatch) -> Owned<Collection>;
    fn copy_to_batch_set_batch_data(info: &CopyBatch, data: &mut Opaque);
    fn copy_to_flush_get_init_data(info: &CopyFlush) -> OpaqueRef<'_>;
    fn copy_to_flush_get_batch_data(info: &CopyFlush) -> OpaqueRef<'_>;
    fn copy_to_finalize_get_init_data(info: &CopyFinalize) -> OpaqueRef<'_>;

    fn table_function_create(factory: &Factory) -> Owned<TableFunction>;
    fn table_function_set_name(function: &TableFunction, name: &Str);
    fn table_function_get_docs(function: &TableFunction) -> &Docs;
    fn table_function_get_signature(function: &TableFunction) -> &Signature;
    fn table_function_set_projection_pushdown(function: &TableFunction, enable: bool);
    fn table_function_set_bind_callback(function: &TableFunction, callback: BindCallback);
    fn table_function_set_init_global_callback(function: &TableFunction, callback: Callback<ScanInit>);
    fn table_function_set_exec_callback(function: &TableFunction, callback: Callback<ScanExec>);
    fn table_function_set_filter_pushdown_callback(function: &TableFunction, callback: Callback<ScanFilters>);
    fn extension_register_table_function(extension: &Extension, function: &TableFunction);
    fn function_docs_set_description(docs: &Docs, text: &Str);
    fn function_signature_add_parameter(to: &Signature, name: &Str, of: &Type, default: Option<&Value>, kind: ParameterKind);
    fn function_bind_get_arg_count(call: &FunctionBind, fixed: &mut u64, variadic: &mut u64, named: &mut u64) -> u64;
    fn function_bind_get_arg_name(call: &FunctionBind, index: u64) -> Str<'_>;
    fn function_bind_get_arg_value(call: &FunctionBind, index: u64) -> Owned<Value>;
    fn function_bind_set_bind_data(call: &FunctionBind, data: &mut Opaque);
    fn table_function_bind_add_result_column(columns: &ResultColumns, name: &Str, of: &Type);
    fn table_function_filter_pushdown_get_bind_data(info: &ScanFilters) -> OpaqueRef<'_>;
    fn table_function_filter_pushdown_get_filter_count(info: &ScanFilters) -> u64;
    fn table_function_filter_pushdown_get_filter(info: &ScanFilters, index: u64) -> &Expression;
    fn table_function_filter_pushdown_get_column_index(info: &ScanFilters, index: u64) -> u64;
    fn table_function_init_global_get_bind_data(info: &ScanInit) -> OpaqueRef<'_>;
    fn table_function_init_global_get_column_count(info: &ScanInit) -> u64;
    fn table_function_init_global_get_column_index(info: &ScanInit, index: u64) -> u64;
    fn table_function_init_global_set_global_state(info: &ScanInit, data: &mut Opaque);
    fn table_function_exec_get_bind_data(info: &ScanExec) -> OpaqueRef<'_>;
    fn table_function_exec_get_global_state(info: &ScanExec) -> OpaqueRef<'_>;
    fn table_function_exec_get_output_chunk(info: &ScanExec) -> &Chunk;

    fn custom_option_create(factory: &Factory) -> Owned<CustomOption>;
    fn custom_option_set_name(option: &CustomOption, name: &Str);
    fn custom_option_set_type(option: &CustomOption, of: &Type);
    fn custom_option_set_description(option: &CustomOption, text: &Str);
    fn custom_option_set_update_callback(option: &CustomOption, callback: Callback<OptionUpdate>);
    fn extension_register_custom_option(extension: &Extension, option: &CustomOption);
    fn custom_option_update_get_value(info: &OptionUpdate) -> Owned<Value>;
    fn custom_option_update_set_value(info: &OptionUpdate, value: &Value);
}

/// The functions whose types cannot state all that they ask.
///
/// # Safety
/// An array or buffer has as many elements as its count says, and a callback gets the data that it expects.
/// `arrow_exporter_append` consumes no borrowed chunk. The source of `vector_reference` outlives all reads of the vector.
pub(super) mod unchecked {
    use super::*;

    fallible! {
        [pub unsafe fn]
        fn file_system_path_expand(files: &FileSystem, path: &Str, take: TextCallback, data: *mut c_void);
        fn file_system_path_glob(files: &FileSystem, pattern: &Str, take: TextCallback, data: *mut c_void);
        fn factory_create_type_from_id(
            factory: &Factory, id: TypeId, names: *const Str, values: *const Owned<Value>, count: u64
        ) -> Owned<Type>;
        fn logical_type_to_text(of: &Type, text: *mut c_char, capacity: u64) -> u64;
        fn value_create_map(
            factory: &Factory, key: &Type, value: &Type, keys: *const Owned<Value>, values: *const Owned<Value>, count: u64
        ) -> Owned<Value>;
        fn data_chunk_create(factory: &Factory, types: *const Owned<Type>, count: u64) -> Owned<Chunk>;
        fn arrow_exporter_create(
            context: &Context, types: *const Owned<Type>, names: *const Str, count: u64, batch_size: u64
        ) -> Owned<Exporter>;
        fn arrow_exporter_append(exporter: &Exporter, chunk: &mut &Chunk, consume: bool, flush: bool);
        fn vector_reference(vector: &Vector, source: &Vector);
    }
}
