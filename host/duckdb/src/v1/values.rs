//! The values of options, parameters and settings.

use lakelet_plugin::Failure;
use serde_json::Value as Json;

use super::api::{self, Value, made};
use super::types::{self, ARRAY, LIST, MAP, STRUCT, VARCHAR};
use crate::error::Result;
use crate::foreign::Owned;
use crate::statement::struct_to_json;

/// Structs and maps become objects, lists and tuples arrays, and all else text.
pub fn to_json(value: &Value) -> Result<Json> {
    if api::is_null_value(value) {
        return Ok(Json::Null);
    }
    let child = |child: Option<Owned<Value>>| to_json(&*made(child)?);
    let of = api::get_value_type(value);
    match api::get_type_id(of) {
        LIST => (0..api::get_list_size(value)).map(|index| child(api::get_list_child(value, index))).collect(),
        MAP => (0..api::get_map_size(value))
            .map(|index| Ok((text(&*made(api::get_map_key(value, index))?)?, child(api::get_map_value(value, index))?)))
            .collect(),
        STRUCT => {
            let members = (0..).zip(types::members(of)?);
            let members = members.map(|(index, (name, _))| Ok((name, child(api::get_struct_child(value, index))?)));
            members.collect::<Result<_>>().map(struct_to_json)
        }
        ARRAY => Err(Failure::invalid("a setting takes a LIST, and no ARRAY of a fixed size").into()),
        _ => text(value).map(Json::String),
    }
}

/// The value is not NULL.
fn text(value: &Value) -> Result<String> {
    let of = api::get_value_type(value);
    if api::get_type_id(of) != VARCHAR {
        return Ok(made(api::get_varchar(value))?.to_string());
    }
    // `get_varchar` would end the text at a zero byte, and a condition would then mean other rows.
    let vector = made(api::create_vector(of, 1))?;
    api::vector_reference_value(&vector, value);
    // SAFETY: the vector now holds the value.
    Ok(String::from_utf8_lossy(made(unsafe { api::unchecked::first_string(&vector) })?).into_owned())
}
