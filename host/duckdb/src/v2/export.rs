//! From a query's chunks to Arrow batches.

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use lakelet::contract::{find_name, holds_variant};
use lakelet_plugin::Failure;

use super::api::ffi::DUCKDB_V2_CAST_MODE::DUCKDB_V2_CAST_MODE_NORMAL;
use super::api::{self, Chunk, Collection, Context, Exporter, Factory, Owned, Result, Type};
use super::types;
use crate::copy::exported_batch;

/// A query's columns.
#[derive(Default)]
pub struct Columns {
    pub names: Vec<String>,
    types: Vec<Owned<Type>>,
    /// The types to cast to before the export. Most are the query's own.
    exported: Vec<Owned<Type>>,
    needs_cast: bool,
}

impl Columns {
    /// The same columns for a table that has these. A VARIANT stays one where the table has one too.
    pub fn for_table(&self, factory: &Factory, table: &Schema) -> Result<Self> {
        let (mut columns, stored) = (Self::default(), table.fields());
        for (name, of) in self.names.iter().zip(&self.types) {
            let place = find_name(name, stored.iter().map(|field| field.name().as_str()));
            let keeps_variants = place.is_some_and(|place| holds_variant(&stored[place]));
            columns.add_as(factory, name.clone(), api::logical_type_copy(of)?, keeps_variants)?;
        }
        Ok(columns)
    }

    pub fn has_variant(&self) -> Result<bool> {
        let differs = |of: &Owned<Type>| Ok(types::export_type(of, true)? != types::export_type(of, false)?);
        Ok(self.types.iter().map(differs).collect::<Result<Vec<_>>>()?.contains(&true))
    }

    pub fn add(&mut self, factory: &Factory, name: String, of: Owned<Type>) -> Result<()> {
        self.add_as(factory, name, of, false)
    }

    fn add_as(&mut self, factory: &Factory, name: String, of: Owned<Type>, keeps_variants: bool) -> Result<()> {
        let export_type = types::export_type(&of, keeps_variants)?;
        self.needs_cast |= export_type.is_some();
        let exported = export_type.map_or_else(|| api::logical_type_copy(&of), |sql| types::parse(factory, &sql));
        self.exported.push(exported.map_err(|error| Failure::invalid(error.text).in_column(&name))?);
        self.types.push(of);
        self.names.push(name);
        Ok(())
    }

    fn cast(&self, factory: &Factory, chunk: &Chunk) -> Result<Owned<Chunk>> {
        let cast = api::create_chunk(factory, &self.exported)?;
        for (index, name) in (0..).zip(&self.names) {
            let (from, to) = (api::data_chunk_get_vector(chunk, index)?, api::data_chunk_get_vector(&cast, index)?);
            api::vector_cast(factory, from, to, DUCKDB_V2_CAST_MODE_NORMAL, &mut false).map_err(|error| {
                Failure::invalid(format!("{}; cast the column to VARCHAR to keep it", error.text)).in_column(name)
            })?;
        }
        Ok(cast)
    }
}

pub struct Export {
    exporter: Owned<Exporter>,
    pub schema: SchemaRef,
}

impl Export {
    pub fn new(context: &Context, columns: &Columns) -> Result<Self> {
        let exporter = api::create_exporter(context, &columns.names, &columns.exported)?;
        let schema = Schema::try_from(&api::arrow_exporter_get_schema(&exporter)?).map_err(Failure::from)?;
        Ok(Self { exporter, schema: schema.into() })
    }

    /// One batch for each chunk.
    pub fn convert(&self, factory: &Factory, columns: &Columns, rows: &Collection) -> Result<Vec<RecordBatch>> {
        let shared = api::column_data_collection_shared_scan_state_create(rows)?;
        let own = api::column_data_collection_worker_scan_state_create(rows)?;
        let (chunk, mut batches) = (api::create_chunk(factory, &columns.types)?, Vec::new());
        while api::column_data_collection_scan(rows, &shared, &own, &chunk)? {
            let cast = columns.needs_cast.then(|| columns.cast(factory, &chunk)).transpose()?;
            api::export_chunk(&self.exporter, cast.as_deref().unwrap_or(&chunk))?;
            let array = api::arrow_exporter_next_array(&self.exporter)?;
            if !array.is_released() {
                // SAFETY: the exporter made this array, and `self.schema` is the schema that it reported.
                batches.push(unsafe { exported_batch(array, &self.schema) }?);
            }
        }
        Ok(batches)
    }
}
