//! `lakelet_scan('table')`.

use std::sync::{Mutex, PoisonError};

use arrow_array::ffi::FFI_ArrowArray;
use arrow_array::{Array, StructArray};
use arrow_schema::Schema;

use super::api::{self, Chunk, Context, ErrorSlot, FunctionBind, Importer, Opaque, Owned, Result, ResultColumns, Str};
use super::api::{ScanExec, ScanFilters, ScanInit};
use super::filters::Filters;
use super::pushed::Pushed;
use super::table_function::TableFunction;
use crate::scan::{CHUNK_ROWS, Plan, Rows, c_schema};

pub const FUNCTION: TableFunction<1> = TableFunction {
    name: "lakelet_scan",
    description: "Reads an Apache Paimon table",
    parameters: ["location"],
    bind,
    filter: Some(filter),
    init,
    exec,
};

struct Bound {
    plan: Plan,
    pushed: Pushed,
}

struct Scan {
    rows: Rows,
    importer: Owned<Importer>,
    columns: u64,
    /// The last chunk, whose buffers the output refers to.
    chunk: Option<Owned<Chunk>>,
}

fn importer(context: &Context, schema: &Schema) -> Result<Owned<Importer>> {
    api::arrow_importer_create(context, &mut c_schema(schema)?, CHUNK_ROWS)
}

impl Scan {
    fn next_chunk(&mut self, context: &Context) -> Result<Option<Owned<Chunk>>> {
        loop {
            if let Some(chunk) = api::arrow_importer_next_chunk(&self.importer)? {
                return Ok(Some(chunk));
            }
            let Some(batch) = self.rows.next_batch(context)? else { return Ok(None) };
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
        let in_sql = arguments.clone().take_all(&["columns", "format", "limit", "where", "parameter."]);
        in_sql.finish("SQL has its own way to say that")?;
        let plan = Plan::new(context, &location, arguments)?;
        let types = api::arrow_importer_get_schema(&*importer(context, &plan.schema)?)?;
        for index in 0..plan.schema.fields().len() as u64 {
            let mut name = Str::default();
            let of = api::schema_get_field(&types, index, &mut name)?;
            api::table_function_bind_add_result_column(columns, &name, of)?;
        }
        api::function_bind_set_bind_data(
            call,
            &mut Opaque::new(Bound { pushed: Pushed::new(&plan.location.resolved), plan }),
        )
    });
}

/// No filter is accepted, so DuckDB still tests each row. It may copy a plan by binding it again, which would lose one.
extern "C" fn filter(info: &ScanFilters, context: &Context, error: ErrorSlot) {
    error.respond(|| {
        let Bound { plan, pushed } = api::table_function_filter_pushdown_get_bind_data(info)?.get()?;
        let filters = Filters { info, factory: api::context_get_factory(context)?, columns: &plan.schema };
        pushed.add(filters.predicates()?);
        Ok(())
    });
}

extern "C" fn init(info: &ScanInit, context: &Context, error: ErrorSlot) {
    error.respond(|| {
        let Bound { plan, pushed } = api::table_function_init_global_get_bind_data(info)?.get()?;
        let column_index = |index| Ok(api::table_function_init_global_get_column_index(info, index)? as usize);
        let indices = (0..api::table_function_init_global_get_column_count(info)?).map(column_index);
        let indices = indices.collect::<Result<Vec<_>>>()?;
        let rows = plan.start(context, &indices, &pushed.start())?;
        let scan =
            Scan { importer: importer(context, &rows.schema)?, rows, columns: indices.len() as u64, chunk: None };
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
