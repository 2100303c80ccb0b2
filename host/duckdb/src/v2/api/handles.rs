//! The kinds of DuckDB's objects.

use super::ffi;
use crate::foreign::{Destroy, Owned, handle};

macro_rules! lent {
    ($($name:ident = $c:ident,)*) => {
        pastey::paste! { $(handle!($name = ffi::[<_duckdb_v2_ $c>]);)* }
    };
}

macro_rules! owned {
    ($($name:ident = $c:ident,)*) => {$(
        lent!($name = $c,);

        impl Destroy for $name {
            unsafe fn destroy(mut handle: *mut Self::C) {
                let destroy = pastey::paste!(function!([<$c _destroy>]));
                // SAFETY: the caller gives up the handle.
                unsafe { destroy(&raw mut handle) };
            }
        }
    )*};
}

// This one is shared with version 1 of the API.
handle!(Extension = ffi::_duckdb_extension_info);

lent! {
    Context = context,
    Factory = factory,
    Config = config,
    FileSystem = file_system,
    Vector = vector,
    Signature = function_signature,
    Docs = function_docs,
    FunctionBind = function_bind_info,
    ResultColumns = table_function_bind_info,
    ScanInit = table_function_init_global_info,
    ScanFilters = table_function_filter_pushdown_info,
    Expression = expression,
    ScanExec = table_function_exec_info,
    OptionUpdate = custom_option_update_info,
    CopyBind = copy_to_bind_info,
    CopyBatchSize = copy_to_batch_size_info,
    CopyInit = copy_to_init_info,
    CopyBatch = copy_to_batch_info,
    CopyFlush = copy_to_flush_info,
    CopyFinalize = copy_to_finalize_info,
}

owned! {
    ErrorInfo = error_info,
    Value = value,
    Type = logical_type,
    Schema = schema,
    Chunk = data_chunk,
    Collection = column_data_collection,
    SharedScan = column_data_collection_shared_scan_state,
    WorkerScan = column_data_collection_worker_scan_state,
    Importer = arrow_importer,
    Exporter = arrow_exporter,
    CopyFunction = copy_function,
    TableFunction = table_function,
    CustomOption = custom_option,
}

// SAFETY: a type never changes once it is made.
unsafe impl Sync for Owned<Type> {}
