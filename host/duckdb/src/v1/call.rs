//! `lakelet_call('table', 'expire', settings := {dry_run: true})`: one row, with the call's report.

use std::sync::atomic::{AtomicBool, Ordering};

use lakelet_plugin::{Arguments, Failure};

use super::api::{self, Bind, Callee, Chunk, DROP, Exec, Init, c_text, made};
use super::table_function::{self, Bound, TableFunction};
use super::types;
use crate::call::Plan;
use crate::foreign::State;

pub const FUNCTION: TableFunction<2> = TableFunction {
    name: "lakelet_call",
    parameters: ["location", "call"],
    // One struct, because the order of `alter`'s settings has a meaning.
    named: || vec!["settings".into()],
    bind,
    init,
    exec,
};

extern "C" fn bind(info: &Bind) {
    info.respond(|| {
        let (context, [location, name]) = (table_function::context(info)?, FUNCTION.texts(info)?);
        let mut arguments = Arguments::default();
        for (_, settings) in FUNCTION.given(info)? {
            let unfit = || Failure::invalid("`settings` takes a struct, such as {dry_run: true}");
            let members = settings.as_object().ok_or_else(unfit)?;
            members.iter().try_for_each(|(name, value)| arguments.add_json(name, value))?;
        }
        let plan = Plan::new(&*context, &location, name, arguments)?;
        api::bind_add_result_column(info, c"report".into(), &api::create_logical_type(types::VARCHAR));
        api::bind_set_bind_data(info, State::new(Bound { plan, context }), DROP);
        Ok(())
    });
}

extern "C" fn init(info: &Init) {
    api::init_set_init_data(info, State::new(AtomicBool::new(false)), DROP);
}

extern "C" fn exec(info: &Exec, output: &Chunk) {
    info.respond(|| {
        let Bound::<Plan> { plan, context } = api::function_get_bind_data(info).get()?;
        if !api::function_get_init_data(info).get::<AtomicBool>()?.swap(true, Ordering::Relaxed) {
            let report = c_text(&plan.run(&**context)?)?;
            api::vector_assign_string_element(made(api::data_chunk_get_vector(output, 0))?, 0, (&report).into());
            api::data_chunk_set_size(output, 1);
        }
        Ok(())
    });
}
