//! Between DuckDB's chunks and Arrow.
//!
//! DuckDB's converters need a connection, and a callback gets none. One that we kept to the user's database would keep
//! that open and locked for ever. So they run on an empty database of ours, which the user's settings do not reach.

use std::sync::{Mutex, PoisonError};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::{Array, ArrayRef, RecordBatch, StructArray};
use arrow_schema::{FieldRef, Schema};
use lakelet_plugin::Failure;

use super::api::{self, ArrowOptions, Chunk, Connection, ConvertedSchema, Database, Type, made, unchecked};
use crate::copy::exported_batch;
use crate::error::Result;
use crate::foreign::Owned;
use crate::scan::c_schema;

static DATABASE: Mutex<Option<Owned<Database>>> = Mutex::new(None);

fn open() -> Result<Owned<Database>> {
    let (mut config, mut database) = (None, None);
    api::create_config(&mut config).check("make a configuration")?;
    let config = made(config)?;
    for (name, value) in [(c"threads", c"1"), (c"enable_external_access", c"false")] {
        api::set_config(&config, name.into(), value.into()).check("take a setting")?;
    }
    api::open_ext(c":memory:".into(), &mut database, &config, &mut None).check("open a database in memory")?;
    made(database)
}

fn connect() -> Result<Owned<Connection>> {
    let mut kept = DATABASE.lock().unwrap_or_else(PoisonError::into_inner);
    let database = kept.take().map_or_else(open, Ok)?;
    api::connect_to(kept.insert(database))
}

/// Converts chunks of one column.
pub struct Export {
    pub schema: Schema,
    options: Owned<ArrowOptions>,
    /// The options refer to it, so it is dropped after them.
    _connection: Owned<Connection>,
}

impl Export {
    pub fn new(mut of: &Type) -> Result<Self> {
        let (connection, mut options, mut schema) = (connect()?, None, FFI_ArrowSchema::empty());
        api::connection_get_arrow_options(&connection, &mut options);
        let options = made(options)?;
        // SAFETY: there is one type and one name.
        api::check(unsafe { unchecked::to_arrow_schema(&options, &mut of, &mut c"row".into(), 1, &mut schema) })?;
        Ok(Self { schema: Schema::try_from(&schema).map_err(Failure::from)?, options, _connection: connection })
    }

    /// # Safety
    /// The chunk's only column has the type that `new` got.
    pub unsafe fn convert(&self, chunk: &Chunk) -> Result<RecordBatch> {
        let mut array = FFI_ArrowArray::empty();
        api::check(api::data_chunk_to_arrow(&self.options, chunk, &mut array))?;
        // SAFETY: the same options gave the schema of that type.
        unsafe { exported_batch(array, &self.schema) }
    }
}

/// Converts a column at a time, because DuckDB 1.5.6 may free an array of several once it has read the first.
pub struct Import {
    columns: Vec<(FieldRef, Owned<ConvertedSchema>)>,
    connection: Owned<Connection>,
}

impl Import {
    pub fn new(schema: &Schema) -> Result<Self> {
        let connection = connect()?;
        let column = |field: &FieldRef| {
            let field = FieldRef::new(field.as_ref().clone().with_nullable(true));
            let (mut schema, mut converted) = (c_schema(&Schema::new([field.clone()]))?, None);
            let outcome = api::check(api::schema_from_arrow(&connection, &mut schema, &mut converted));
            outcome.map_err(|error| error.in_column(field.name()))?;
            Ok((field, made(converted)?))
        };
        Ok(Self { columns: schema.fields().iter().map(column).collect::<Result<_>>()?, connection })
    }

    /// A chunk for each column.
    pub fn convert(&self, arrays: &[ArrayRef]) -> Result<Vec<Owned<Chunk>>> {
        let column = |((field, schema), array): (&(FieldRef, Owned<ConvertedSchema>), &ArrayRef)| {
            let row = StructArray::try_new([field.clone()].into(), vec![array.clone()], None).map_err(Failure::from)?;
            let (mut array, mut chunk) = (FFI_ArrowArray::new(&row.into_data()), None);
            // SAFETY: `try_new` has checked that the array is of the field's type.
            let error = unsafe { unchecked::data_chunk_from_arrow(&self.connection, &mut array, schema, &mut chunk) };
            api::check(error).map_err(|error| error.in_column(field.name()))?;
            made(chunk)
        };
        self.columns.iter().zip(arrays).map(column).collect()
    }
}
