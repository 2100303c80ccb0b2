//! The values of options, parameters and settings.

use serde_json::Value as Json;

use super::api::{self, Factory, Result, Value};
use super::types::{self, ARRAY, LIST, MAP, STRUCT, TUPLE};
use crate::statement::struct_to_json;

pub fn text(factory: &Factory, value: &Value) -> Result<String> {
    let text = api::value_cast(factory, value, &*types::parse(factory, "VARCHAR")?)?;
    Ok(api::value_get_varchar(&text)?.to_string())
}

/// Structs and maps become objects, lists and tuples arrays, and all else text.
pub fn to_json(factory: &Factory, value: &Value) -> Result<Json> {
    if api::value_is_null(value)? {
        return Ok(Json::Null);
    }
    let of = api::value_get_logical_type(value)?;
    let id = api::logical_type_get_id(&of)?;
    if ![LIST, ARRAY, TUPLE, STRUCT, MAP].contains(&id) {
        return text(factory, value).map(Json::String);
    }
    let indexes = 0..api::value_get_child_count(value)?;
    let child = |index| to_json(factory, &*api::value_get_child(value, index)?);
    let key = |index| text(factory, &*api::value_get_child(value, index)?);
    let members: Vec<(String, Json)> = match id {
        MAP => indexes.step_by(2).map(|index| Ok((key(index)?, child(index + 1)?))).collect::<Result<_>>()?,
        STRUCT => indexes.map(|index| Ok((types::member(&of, index)?.0, child(index)?))).collect::<Result<_>>()?,
        _ => return indexes.map(child).collect(),
    };
    Ok(if id == STRUCT { struct_to_json(members) } else { members.into_iter().collect() })
}
