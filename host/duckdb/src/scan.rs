//! `lakelet_scan('table')`.

use std::sync::{Mutex, PoisonError};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::{Array, StructArray};
use arrow_schema::{Schema, SchemaRef};
use lakelet::ErrorKind;
use lakelet_plugin::{Arguments, Failure, Projection};

use crate::api::{self, Chunk, Context, ErrorSlot, FunctionBind, Importer, Opaque, Owned, Result, ResultColumns, Str};
use crate::api::{ScanExec, ScanFilters, ScanInit};
use crate::filters::Filters;
use crate::location::Location;
use crate::pushed::Pushed;
use crate::statement::Execution;
use crate::table_function::TableFunction;
use crate::types::with_variants_named;

pub const FUNCTION: TableFunction<1> = TableFunction {
    name: "lakelet_scan",
    description: "Reads an Apache Paimon table",
    parameters: ["location"],
    bind,
    filter: Some(filter),
    init,
    exec,
};

/// The rows in one of DuckDB's chunks.
pub const CHUNK_ROWS: u64 = 2048;

struct Plan {
    location: Location,
    arguments: Arguments,
    schema: SchemaRef,
    pushed: Pushed,
}

struct Scan {
    execution: Execution,
    rows: Projection,
    importer: Owned<Importer>,
    columns: u64,
    /// The last chunk, whose buffers the output refers to.
    chunk: Option<Owned<Chunk>>,
}

fn importer(context: &Context, schema: &Schema) -> Result<Owned<Importer>> {
    let schema = Schema::new(schema.fields().iter().map(with_variants_named).collect::<Vec<_>>());
    api::arrow_importer_create(context, &mut FFI_ArrowSchema::try_from(&schema).map_err(Failure::from)?, CHUNK_ROWS)
}

impl Plan {
    fn new(context: &Context, location: &str, arguments: Arguments) -> Result<Self> {
        let (location, mut settings) = (Location::resolve(context, location)?, arguments.clone());
        let execution = Execution::start(context, &location, &mut settings)?;
        settings
            .take_all(&["columns", "format", "limit", "where", "parameter."])
            .finish("SQL has its own way to say that")?;
        let schema = execution.run(context, || {
            let table = execution.open()?;
            // An older snapshot may have other columns, and only its reader knows them.
            Ok(if settings.is_empty() { table.arrow_schema()? } else { table.scan(&settings.settings())?.schema() })
        })?;
        Ok(Self { pushed: Pushed::new(&location.resolved), location, arguments, schema })
    }

    fn start(&self, context: &Context, indices: &[usize]) -> Result<Scan> {
        let mut settings = self.arguments.clone();
        let execution = Execution::start(context, &self.location, &mut settings)?;
        let planned = self.schema.project(indices).map_err(Failure::from)?;
        let names: Vec<_> = planned.fields().iter().map(|field| field.name().as_str()).collect();
        let terms = self.pushed.start();
        let rows =
            execution.run(context, || Projection::open(&execution.open()?, &settings.settings(), &names, &terms))?;
        let found = rows.schema()?;
        if let Some((field, _)) =
            planned.fields().iter().zip(found.fields()).find(|(a, b)| a.data_type() != b.data_type())
        {
            let changed = Failure::new(ErrorKind::Conflict, "its type has changed since the statement was prepared");
            return Err(changed.in_column(field.name()).into());
        }
        Ok(Scan { execution, rows, importer: importer(context, &found)?, columns: indices.len() as u64, chunk: None })
    }
}

impl Scan {
    fn next_chunk(&mut self, context: &Context) -> Result<Option<Owned<Chunk>>> {
        loop {
            if let Some(chunk) = api::arrow_importer_next_chunk(&self.importer)? {
                return Ok(Some(chunk));
            }
            let Some(batch) = self.execution.run(context, || self.rows.next_batch())? else { return Ok(None) };
            let mut array = FFI_ArrowArray::new(&StructArray::from(batch).into_data());
            api::arrow_importer_append(&self.importer, &mut array, true, true)?;
        }
    }

    fn fill(&mut self, context: &Context, output: &Chunk) -> Result<()> {
        self.chunk = self.next_chunk(context)?;
        let Some(chunk) = &self.chunk else { return Ok(()) };
        (0..self.columns).try_for_each(|index| {
            let (to, from) = (api::data_chunk_get_vector(output, index)?, api::data_chunk_get_vector(chunk, index)?);
            // SAFETY: `self.chunk` keeps the source until the next call, and DuckDB is done with the output by then.
            unsafe { api::vector_reference(to, from) }
        })
    }
}

extern "C" fn bind(call: &FunctionBind, columns: &ResultColumns, context: &Context, error: ErrorSlot) {
    error.respond(|| {
        let ([location], arguments) = FUNCTION.arguments(call, context)?;
        let plan = Plan::new(context, &location, arguments)?;
        let types = api::arrow_importer_get_schema(&*importer(context, &plan.schema)?)?;
        for index in 0..plan.schema.fields().len() as u64 {
            let mut name = Str::default();
            let of = api::schema_get_field(&types, index, &mut name)?;
            api::table_function_bind_add_result_column(columns, &name, of)?;
        }
        api::function_bind_set_bind_data(call, &mut Opaque::new(plan))
    });
}

/// No filter is accepted, so DuckDB still tests each row. It may copy a plan by binding it again, which would lose one.
extern "C" fn filter(info: &ScanFilters, context: &Context, error: ErrorSlot) {
    error.respond(|| {
        let plan: &Plan = api::table_function_filter_pushdown_get_bind_data(info)?.get()?;
        let filters = Filters { info, factory: api::context_get_factory(context)?, columns: &plan.schema };
        plan.pushed.add(filters.predicates()?);
        Ok(())
    });
}

extern "C" fn init(info: &ScanInit, context: &Context, error: ErrorSlot) {
    error.respond(|| {
        let plan: &Plan = api::table_function_init_global_get_bind_data(info)?.get()?;
        let column_index = |index| Ok(api::table_function_init_global_get_column_index(info, index)? as usize);
        let indices = (0..api::table_function_init_global_get_column_count(info)?).map(column_index);
        let scan = plan.start(context, &indices.collect::<Result<Vec<_>>>()?)?;
        api::table_function_init_global_set_global_state(info, &mut Opaque::new(Mutex::new(scan)))
    });
}

extern "C" fn exec(info: &ScanExec, context: &Context, error: ErrorSlot) {
    error.respond(|| {
        let scan: &Mutex<Scan> = api::table_function_exec_get_global_state(info)?.get()?;
        let output = api::table_function_exec_get_output_chunk(info)?;
        scan.lock().unwrap_or_else(PoisonError::into_inner).fill(context, output)
    });
}
