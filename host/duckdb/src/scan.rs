//! What `lakelet_scan` does, as far as Arrow batches.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::ffi::FFI_ArrowSchema;
use arrow_schema::{DataType, FieldRef, Schema, SchemaRef};
use lakelet::ErrorKind;
use lakelet::contract::is_variant;
use lakelet_plugin::{Arguments, Failure, Predicate, Projection};

use crate::error::Result;
use crate::location::Location;
use crate::session::Session;
use crate::statement::Execution;

/// The rows in one of DuckDB's chunks.
pub const CHUNK_ROWS: u64 = 2048;

pub struct Plan {
    pub location: Location,
    arguments: Arguments,
    pub schema: SchemaRef,
}

pub struct Rows {
    execution: Execution,
    rows: Projection,
    pub schema: Schema,
}

impl Plan {
    pub fn new(session: &dyn Session, location: &str, arguments: Arguments) -> Result<Self> {
        let (location, mut settings) = (Location::resolve(session, location)?, arguments.clone());
        let execution = Execution::start(session, &location, &mut settings)?;
        let schema = execution.run(session, || {
            let table = execution.open()?;
            // An older snapshot may have other columns, and only its reader knows them.
            Ok(if settings.is_empty() { table.arrow_schema()? } else { table.scan(&settings.settings())?.schema() })
        })?;
        Ok(Self { location, arguments, schema })
    }

    /// It may leave out rows for which one of the `terms` does not hold.
    pub fn start(&self, session: &dyn Session, indices: &[usize], terms: &[Predicate]) -> Result<Rows> {
        let mut settings = self.arguments.clone();
        let execution = Execution::start(session, &self.location, &mut settings)?;
        let planned = self.schema.project(indices).map_err(Failure::from)?;
        let names: Vec<_> = planned.fields().iter().map(|field| field.name().as_str()).collect();
        let rows =
            execution.run(session, || Projection::open(&execution.open()?, &settings.settings(), &names, terms))?;
        let found = rows.schema()?;
        if let Some((field, _)) =
            planned.fields().iter().zip(found.fields()).find(|(a, b)| a.data_type() != b.data_type())
        {
            let changed = Failure::new(ErrorKind::Conflict, "its type has changed since the statement was prepared");
            return Err(changed.in_column(field.name()).into());
        }
        Ok(Rows { execution, rows, schema: found })
    }
}

impl Rows {
    pub fn next_batch(&mut self, session: &dyn Session) -> Result<Option<RecordBatch>> {
        self.execution.run(session, || self.rows.next_batch())
    }
}

/// The schema as DuckDB takes it.
pub fn c_schema(schema: &Schema) -> Result<FFI_ArrowSchema> {
    let schema = Schema::new(schema.fields().iter().map(with_variants_named).collect::<Vec<_>>());
    Ok(FFI_ArrowSchema::try_from(&schema).map_err(Failure::from)?)
}

/// The field with Arrow's extension name on each VARIANT within it, by which DuckDB reads it as its own VARIANT.
fn with_variants_named(field: &FieldRef) -> FieldRef {
    let field = field.as_ref().clone();
    Arc::new(match field.data_type().clone() {
        DataType::Struct(members) if is_variant(&members) => field
            .with_metadata(HashMap::from([("ARROW:extension:name".to_owned(), "arrow.parquet.variant".to_owned())])),
        DataType::Struct(members) => {
            field.with_data_type(DataType::Struct(members.iter().map(with_variants_named).collect()))
        }
        DataType::List(element) => field.with_data_type(DataType::List(with_variants_named(&element))),
        DataType::Map(entry, is_sorted) => field.with_data_type(DataType::Map(with_variants_named(&entry), is_sorted)),
        _ => field,
    })
}
