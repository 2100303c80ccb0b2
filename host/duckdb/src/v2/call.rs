//! `lakelet_call('table', 'compact', full := true)`: one row, with the call's report.

use std::sync::atomic::{AtomicBool, Ordering};

use super::api::{self, Context, ErrorSlot, FunctionBind, Opaque, ResultColumns, ScanExec, ScanInit};
use super::table_function::TableFunction;
use super::types;
use crate::call::Plan;

pub const FUNCTION: TableFunction<2> = TableFunction {
    name: "lakelet_call",
    description: "Inspects or maintains an Apache Paimon table, and gives a report in JSON",
    parameters: ["location", "call"],
    bind,
    filter: None,
    init,
    exec,
};

extern "C" fn bind(call: &FunctionBind, columns: &ResultColumns, context: &Context, error: ErrorSlot) {
    error.respond(|| {
        let ([location, name], arguments) = FUNCTION.arguments(call, context)?;
        let text = types::parse(api::context_get_factory(context)?, "VARCHAR")?;
        api::table_function_bind_add_result_column(columns, &"report".into(), &text)?;
        let plan = Plan::new(context, &location, name, arguments)?;
        api::function_bind_set_bind_data(call, &mut Opaque::new(plan))
    });
}

extern "C" fn init(info: &ScanInit, _: &Context, error: ErrorSlot) {
    error.respond(|| api::table_function_init_global_set_global_state(info, &mut Opaque::new(AtomicBool::new(false))));
}

extern "C" fn exec(info: &ScanExec, context: &Context, error: ErrorSlot) {
    error.respond(|| {
        let plan: &Plan = api::table_function_exec_get_bind_data(info)?.get()?;
        let done: &AtomicBool = api::table_function_exec_get_global_state(info)?.get()?;
        if done.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        let report = plan.run(context)?;
        let report = api::value_create_varchar(api::context_get_factory(context)?, &report.as_str().into())?;
        let column = api::data_chunk_get_vector(api::table_function_exec_get_output_chunk(info)?, 0)?;
        api::vector_set_size(column, 1)?;
        api::vector_set_value(column, 0, &report)
    });
}
