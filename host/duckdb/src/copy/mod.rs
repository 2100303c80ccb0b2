//! What `COPY` does, from its options and Arrow batches on.

mod load;
mod plan;

use arrow_array::ffi::{FFI_ArrowArray, from_ffi_and_data_type};
use arrow_array::{RecordBatch, StructArray};
use arrow_schema::{DataType, Schema};
use lakelet_plugin::Failure;

pub use self::load::Load;
pub use self::plan::Plan;
use crate::error::Result;

/// DuckDB does not pass these options on. They show only as a file path that differs from the target.
pub const FILE_OPTIONS: &str = "takes none of PARTITION_BY, ORDER_BY, PER_THREAD_OUTPUT, BATCHES_PER_FILE and \
                                USE_TMP_FILE; a new table's partition columns go in PARTITION_KEYS";

/// # Safety
/// DuckDB made the array, and reported this schema for it.
pub unsafe fn exported_batch(array: FFI_ArrowArray, schema: &Schema) -> Result<RecordBatch> {
    // SAFETY: the caller promises the type.
    let data = unsafe { from_ffi_and_data_type(array, DataType::Struct(schema.fields.clone())) };
    Ok(StructArray::from(data.map_err(Failure::from)?).into())
}
