//! `COPY … TO 'paimon:table' (FORMAT paimon)`.
//!
//! DuckDB flushes the batches one at a time, in the query's order. It finalizes only a query that has
//! succeeded; otherwise it drops the load, whose writer then aborts.

use std::sync::{Arc, Mutex};

use lakelet_plugin::{Arguments, Failure};

use super::api::{self, Collection, Context, ErrorSlot, Extension, Factory, Opaque, Owned, Result};
use super::api::{CopyBatch, CopyBatchSize, CopyBind, CopyFinalize, CopyFlush, CopyInit};
use super::export::{Columns, Export};
use super::values;
use crate::copy::{FILE_OPTIONS, Load, Plan};
use crate::location::PREFIX;
use crate::scan::CHUNK_ROWS;
use crate::session::Session;

struct Bound {
    plan: Arc<Plan>,
    columns: Arc<Columns>,
}

struct Running {
    load: Load,
    /// The query's columns as this table takes them.
    columns: Arc<Columns>,
    export: Export,
}

pub fn register(extension: &Extension, factory: &Factory) -> Result<()> {
    let function = api::copy_function_create(factory)?;
    api::copy_function_set_name(&function, &"paimon".into())?;
    api::copy_to_set_bind_callback(&function, bind)?;
    api::copy_to_set_batch_size_callback(&function, batch_size)?;
    api::copy_to_set_init_callback(&function, init)?;
    api::copy_to_set_batch_callback(&function, batch)?;
    api::copy_to_set_flush_callback(&function, flush)?;
    api::copy_to_set_finalize_callback(&function, finalize)?;
    api::extension_register_copy_function(extension, &function)
}

extern "C" fn bind(info: &CopyBind, context: &Context, error: ErrorSlot) {
    error.respond(|| {
        let target = api::copy_to_bind_get_file_path(info)?.to_string();
        // Once we have bound the statement, DuckDB acts on its own options before it calls on us again.
        if !target.starts_with(PREFIX) {
            return Err(Failure::invalid(format!(
                "the target must begin with `{PREFIX}`, as in TO '{PREFIX}warehouse/shop.db/orders'; \
                 without that, DuckDB's own options can delete the table's files"
            ))
            .into());
        }
        let factory = api::context_get_factory(context)?;
        let mut columns = Columns::default();
        for index in 0..api::copy_to_bind_get_column_count(info)? {
            let name = api::copy_to_bind_get_column_name(info, index)?.to_string();
            columns.add(factory, name, api::copy_to_bind_get_column_type(info, index)?)?;
        }
        let mut arguments = Arguments::default();
        for index in 0..api::copy_to_bind_get_option_count(info)? {
            let value = values::to_json(factory, &*api::copy_to_bind_get_option_value(info, index)?)?;
            arguments.add_json(&api::copy_to_bind_get_option_name(info, index)?.to_string(), &value)?;
        }
        let plan = Arc::new(Plan::bind(context, &target, &columns.names, arguments)?);
        api::copy_to_bind_set_bind_data(info, &mut Opaque::new(Bound { plan, columns: Arc::new(columns) }))
    });
}

/// Asks for the smallest batches. Rows may be of any width, so `Load` groups them by bytes and not by count.
extern "C" fn batch_size(info: &CopyBatchSize, _: &Context, error: ErrorSlot) {
    error.respond(|| api::copy_to_batch_size_set_target(info, CHUNK_ROWS));
}

extern "C" fn init(info: &CopyInit, context: &Context, error: ErrorSlot) {
    error.respond(|| {
        let Bound { plan, columns } = api::copy_to_init_get_bind_data(info)?.get()?;
        if api::copy_to_init_get_file_path(info)?.to_string() != plan.location.expanded {
            return Err(Failure::invalid(format!("the target must be a table's folder, and {FILE_OPTIONS}")).into());
        }
        let (mut export, mut columns) = (Export::new(context, columns)?, Arc::clone(columns));
        // Under this setting a BOOLEAN looks like a TINYINT.
        let shows_types = context.setting("arrow_lossless_conversion")? != "true";
        let mut load = Load::begin(context, plan, &export.schema, shows_types)?;
        if columns.has_variant()? {
            columns = Arc::new(columns.for_table(api::context_get_factory(context)?, &*load.stored_schema(context)?)?);
            export = Export::new(context, &columns)?;
        }
        load.declare(context, &export.schema)?;
        api::copy_to_init_set_init_data(info, &mut Opaque::new(Mutex::new(Running { load, columns, export })))
    });
}

extern "C" fn batch(info: &CopyBatch, _: &Context, error: ErrorSlot) {
    error.respond(|| {
        let rows = Mutex::new(api::copy_to_batch_take_input(info)?);
        api::copy_to_batch_set_batch_data(info, &mut Opaque::new(rows))
    });
}

extern "C" fn flush(info: &CopyFlush, context: &Context, error: ErrorSlot) {
    error.respond(|| {
        let rows = api::copy_to_flush_get_batch_data(info)?.lock::<Owned<Collection>>()?;
        let Running { load, columns, export } = &mut *api::copy_to_flush_get_init_data(info)?.lock()?;
        load.add(context, export.convert(api::context_get_factory(context)?, columns, &rows)?)
    });
}

extern "C" fn finalize(info: &CopyFinalize, context: &Context, error: ErrorSlot) {
    error.respond(|| api::copy_to_finalize_get_init_data(info)?.lock::<Running>()?.load.commit(context));
}
