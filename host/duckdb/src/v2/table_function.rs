//! What `lakelet_scan` and `lakelet_call` have in common: positional text arguments, then any named settings.

use lakelet_plugin::Arguments;

use super::api::ffi::DUCKDB_V2_FUNCTION_PARAMETER_KIND::{
    DUCKDB_V2_FUNCTION_PARAMETER_KIND_NAMED_VARIADIC as NAMED_VARIADIC,
    DUCKDB_V2_FUNCTION_PARAMETER_KIND_POSITIONAL_ONLY as POSITIONAL_ONLY,
};
use super::api::{
    self, BindCallback, Callback, Context, Extension, Factory, FunctionBind, Result, ScanExec, ScanFilters, ScanInit,
};
use super::{types, values};
use crate::statement::required_text;

pub struct TableFunction<const TEXTS: usize> {
    pub name: &'static str,
    pub description: &'static str,
    pub parameters: [&'static str; TEXTS],
    pub bind: BindCallback,
    pub filter: Option<Callback<ScanFilters>>,
    pub init: Callback<ScanInit>,
    pub exec: Callback<ScanExec>,
}

impl<const TEXTS: usize> TableFunction<TEXTS> {
    pub fn register(&self, extension: &Extension, factory: &Factory) -> Result<()> {
        let function = api::table_function_create(factory)?;
        api::table_function_set_name(&function, &self.name.into())?;
        api::function_docs_set_description(api::table_function_get_docs(&function)?, &self.description.into())?;
        let signature = api::table_function_get_signature(&function)?;
        let (text, any) = (types::parse(factory, "VARCHAR")?, types::any(factory)?);
        for name in self.parameters {
            api::function_signature_add_parameter(signature, &name.into(), &text, None, POSITIONAL_ONLY)?;
        }
        api::function_signature_add_parameter(signature, &"settings".into(), &any, None, NAMED_VARIADIC)?;
        api::table_function_set_projection_pushdown(&function, true)?;
        api::table_function_set_bind_callback(&function, self.bind)?;
        if let Some(filter) = self.filter {
            api::table_function_set_filter_pushdown_callback(&function, filter)?;
        }
        api::table_function_set_init_global_callback(&function, self.init)?;
        api::table_function_set_exec_callback(&function, self.exec)?;
        api::extension_register_table_function(extension, &function)
    }

    pub fn arguments(&self, call: &FunctionBind, context: &Context) -> Result<([String; TEXTS], Arguments)> {
        let factory = api::context_get_factory(context)?;
        let value = |index: usize| values::to_json(factory, &*api::function_bind_get_arg_value(call, index as u64)?);
        let mut texts = self.parameters.map(String::from);
        for (index, text) in texts.iter_mut().enumerate() {
            *text = required_text(text, &value(index)?)?;
        }
        let mut arguments = Arguments::default();
        let named = api::function_bind_get_arg_count(call, &mut 0, &mut 0, &mut 0)? as usize;
        for index in TEXTS..TEXTS + named {
            arguments.add_json(&api::function_bind_get_arg_name(call, index as u64)?.to_string(), &value(index)?)?;
        }
        Ok((texts, arguments))
    }
}
