//! `COPY (SELECT struct_pack(*COLUMNS(*)) FROM (…)) TO 'paimon:' (FORMAT paimon, LOCATION 'table')`.
//!
//! This API gives a copy function no column names, so the rows come as one struct. It shows the target only after
//! DuckDB has acted on its own OVERWRITE, which would empty a table's folder, so the table is named by an option.
//!
//! One thread sinks the chunks, in the query's order. DuckDB finalizes only a query that has succeeded; otherwise it
//! drops the load, whose writer then aborts.

use std::sync::{Arc, Mutex};

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use lakelet_plugin::{Arguments, Failure};
use serde_json::Value as Json;

use super::api::{self, Callee, Chunk, Connection, CopyBind, CopyFinalize, CopyInit, CopySink, DROP, Type, made};
use super::arrow::Export;
use super::{types, values};
use crate::copy::{FILE_OPTIONS, Load, Plan};
use crate::error::Result;
use crate::foreign::{Owned, State};
use crate::location::PREFIX;

const FORM: &str = "write COPY (SELECT struct_pack(*COLUMNS(*)) FROM (…)) TO 'paimon:' (FORMAT paimon, LOCATION 'lake/shop.db/orders')";

/// The options that may stand alone. DuckDB gives such a one as NULL, and `WHERE NULL` must not come to mean true.
const FLAGS: [&str; 7] =
    ["CREATE", "MERGE_SCHEMA", "DELETE_MISSING", "MATCH_NULLS", "COMPACT", "EXPIRE", "BESIDE_LIVE_WRITER"];

struct Bound {
    plan: Arc<Plan>,
    row: Owned<Type>,
}

// SAFETY: a type never changes once it is made.
unsafe impl Sync for Owned<Type> {}

struct Running {
    load: Load,
    export: Export,
}

pub fn register(connection: &Connection) -> Result<()> {
    let function = api::create_copy_function();
    api::copy_function_set_name(&function, c"paimon".into());
    api::copy_function_set_bind(&function, bind);
    api::copy_function_set_global_init(&function, init);
    api::copy_function_set_sink(&function, sink);
    api::copy_function_set_finalize(&function, finalize);
    api::register_copy_function(connection, &function).check("register the format paimon")
}

fn options(info: &CopyBind) -> Result<Arguments> {
    let mut arguments = Arguments::default();
    for (name, value) in values::to_json(&api::copy_function_bind_get_options(info))?.as_object().into_iter().flatten()
    {
        let is_set = value.is_null() && FLAGS.contains(&name.as_str());
        arguments.add_json(name, if is_set { &Json::Bool(true) } else { value })?;
    }
    Ok(arguments)
}

/// The names in the query's one struct.
fn column_names(info: &CopyBind, row: &Type) -> Result<Vec<String>> {
    let is_struct = api::copy_function_bind_get_column_count(info) == 1 && api::get_type_id(row) == types::STRUCT;
    let members = if is_struct { types::members(row)? } else { Vec::new() };
    if members.first().is_none_or(|(name, _)| name.is_empty()) {
        return Err(Failure::invalid(format!("the query must give each row as one struct with names; {FORM}")).into());
    }
    let name = |(name, of): (String, Owned<Type>)| match types::needed_cast(&of)? {
        Some(cast) => {
            let cause = format!("DuckDB's stable API cannot pass this type on, or one within it; cast that to {cast}");
            Err(Failure::invalid(cause).in_column(&name).into())
        }
        None => Ok(name),
    };
    members.into_iter().map(name).collect()
}

/// The members of a batch's one column.
fn unpacked(batch: &RecordBatch) -> Result<RecordBatch> {
    let rows = made(batch.columns().first().and_then(|column| column.as_struct_opt()))?;
    if rows.null_count() > 0 {
        return Err(Failure::invalid("the struct of a row is NULL").into());
    }
    Ok(rows.into())
}

extern "C" fn bind(info: &CopyBind) {
    info.respond(|| {
        let mut arguments = options(info)?;
        let location = arguments.take("location");
        let location = location.ok_or_else(|| Failure::invalid(format!("LOCATION must name the table; {FORM}")))?;
        let row = made(api::copy_function_bind_get_column_type(info, 0))?;
        let context = api::copy_function_bind_get_client_context(info);
        let plan = Arc::new(Plan::bind(&*context, &location, &column_names(info, &row)?, arguments)?);
        api::copy_function_bind_set_bind_data(info, State::new(Bound { plan, row }), DROP);
        Ok(())
    });
}

extern "C" fn init(info: &CopyInit) {
    info.respond(|| {
        let Bound { plan, row } = api::copy_function_global_init_get_bind_data(info).get()?;
        if api::copy_function_global_init_get_file_path(info).to_string() != PREFIX {
            return Err(Failure::invalid(format!("the target must be '{PREFIX}' alone, and {FILE_OPTIONS}")).into());
        }
        let (context, export) = (api::copy_function_global_init_get_client_context(info), Export::new(row)?);
        let schema = unpacked(&RecordBatch::new_empty(export.schema.clone().into()))?.schema();
        let mut load = Load::begin(&*context, plan, &schema, true)?;
        load.declare(&*context, &schema)?;
        api::copy_function_global_init_set_global_state(info, State::new(Mutex::new(Running { load, export })), DROP);
        Ok(())
    });
}

extern "C" fn sink(info: &CopySink, chunk: &Chunk) {
    info.respond(|| {
        let Running { load, export } = &mut *api::copy_function_sink_get_global_state(info).lock()?;
        // SAFETY: a chunk has the types that were bound.
        let batch = unpacked(&unsafe { export.convert(chunk) }?)?;
        load.add(&*api::copy_function_sink_get_client_context(info), [batch])
    });
}

extern "C" fn finalize(info: &CopyFinalize) {
    info.respond(|| {
        let context = api::copy_function_finalize_get_client_context(info);
        api::copy_function_finalize_get_global_state(info).lock::<Running>()?.load.commit(&*context)
    });
}
