//! Declares the settings, and hides their credentials as they are set.

use super::api::{self, Context, ErrorSlot, Extension, Factory, OptionUpdate, Result};
use super::{types, values};
use crate::settings::{ALL, entries, redact};

pub fn register(extension: &Extension, factory: &Factory) -> Result<()> {
    ALL.into_iter().try_for_each(|(name, description)| {
        let option = api::custom_option_create(factory)?;
        api::custom_option_set_name(&option, &name.into())?;
        api::custom_option_set_description(&option, &description.into())?;
        api::custom_option_set_type(&option, &*types::parse(factory, "MAP(VARCHAR, VARCHAR)")?)?;
        api::custom_option_set_update_callback(&option, on_update)?;
        api::extension_register_custom_option(extension, &option)
    })
}

extern "C" fn on_update(info: &OptionUpdate, context: &Context, error: ErrorSlot) {
    error.respond(|| {
        let factory = api::context_get_factory(context)?;
        let given = values::to_json(factory, &*api::custom_option_update_get_value(info)?)?;
        let varchar = |text: &str| api::value_create_varchar(factory, &text.into());
        let redacted = entries(&given).map(|(name, value)| Ok((varchar(name)?, varchar(&redact(name, value))?)));
        let text = types::parse(factory, "VARCHAR")?;
        let map = api::create_map(factory, (&text, &text), redacted.collect::<Result<_>>()?)?;
        api::custom_option_update_set_value(info, &map)
    });
}
