//! What `lakelet_scan` and `lakelet_call` have in common: positional text arguments, then named ones of any type.

use serde_json::Value as Json;

use super::api::{self, Bind, Callback, ChunkCallback, Connection, Context, Exec, Init, c_text, made};
use super::{types, values};
use crate::error::Result;
use crate::foreign::Owned;
use crate::statement::required_text;

pub struct TableFunction<const TEXTS: usize> {
    pub name: &'static str,
    pub parameters: [&'static str; TEXTS],
    /// DuckDB takes only the names that are declared, and forgets their order.
    pub named: fn() -> Vec<String>,
    pub bind: Callback<Bind>,
    pub init: Callback<Init>,
    pub exec: ChunkCallback<Exec>,
}

/// Only the first callback gets the connection, so a plan keeps it for the others.
pub struct Bound<Plan> {
    pub plan: Plan,
    pub context: Owned<Context>,
}

// SAFETY: the handle only points to the connection, which outlives its plans and serves all of a query's threads.
unsafe impl Sync for Owned<Context> {}

pub fn context(info: &Bind) -> Result<Owned<Context>> {
    let mut context = None;
    api::table_function_get_client_context(info, &mut context);
    made(context)
}

impl<const TEXTS: usize> TableFunction<TEXTS> {
    pub fn register(&self, connection: &Connection) -> Result<()> {
        let function = api::create_table_function();
        api::table_function_set_name(&function, (&c_text(self.name)?).into());
        let (text, any) = (api::create_logical_type(types::VARCHAR), api::create_logical_type(types::ANY));
        for _ in self.parameters {
            api::table_function_add_parameter(&function, &text);
        }
        for name in (self.named)() {
            api::table_function_add_named_parameter(&function, (&c_text(&name)?).into(), &any);
        }
        api::table_function_supports_projection_pushdown(&function, true);
        api::table_function_set_bind(&function, self.bind);
        api::table_function_set_init(&function, self.init);
        api::table_function_set_function(&function, self.exec);
        api::register_table_function(connection, &function).check(&format!("register {}", self.name))
    }

    pub fn texts(&self, info: &Bind) -> Result<[String; TEXTS]> {
        let mut texts = self.parameters.map(String::from);
        for (index, text) in (0..).zip(&mut texts) {
            *text = required_text(text, &values::to_json(&*made(api::bind_get_parameter(info, index))?)?)?;
        }
        Ok(texts)
    }

    /// The named arguments that the call has.
    pub fn given(&self, info: &Bind) -> Result<Vec<(String, Json)>> {
        let mut given = Vec::new();
        for name in (self.named)() {
            if let Some(value) = api::bind_get_named_parameter(info, (&c_text(&name)?).into()) {
                given.push((name, values::to_json(&value)?));
            }
        }
        Ok(given)
    }
}
