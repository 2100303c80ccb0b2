//! DuckDB's types, and which of them reach Arrow whole.

use super::api::{self, Type, made};
use crate::error::Result;
use crate::foreign::Owned;

macro_rules! type_ids {
    ($($name:ident),*) => {pastey::paste! {$(
        pub const $name: u32 = api::ffi::[<DUCKDB_TYPE_DUCKDB_TYPE_ $name>];
    )*}};
}

type_ids!(ANY, ARRAY, LIST, MAP, STRUCT, UNION, VARCHAR, VARIANT);

macro_rules! any_of {
    ($($name:ident),*) => { pastey::paste!([$(api::ffi::[<DUCKDB_TYPE_DUCKDB_TYPE_ $name>]),*]) };
}

/// Arrow's form of another type drops a part of the value, is DuckDB's private bytes, or is not known to us yet.
const WHOLE: &[u32] = &any_of!(
    SQLNULL,
    BOOLEAN,
    TINYINT,
    SMALLINT,
    INTEGER,
    BIGINT,
    HUGEINT,
    UTINYINT,
    USMALLINT,
    UINTEGER,
    UBIGINT,
    FLOAT,
    DOUBLE,
    DECIMAL,
    VARCHAR,
    BLOB,
    UUID,
    ENUM,
    DATE,
    TIME,
    TIME_NS,
    TIMESTAMP_S,
    TIMESTAMP_MS,
    TIMESTAMP,
    TIMESTAMP_NS,
    TIMESTAMP_TZ,
    TIMESTAMP_TZ_NS
);

/// Before 2.0, DuckDB has no Arrow form of a VARIANT, and no instants finer than microseconds.
pub fn is_before_2() -> bool {
    api::library_version().to_string().starts_with("v1.")
}

/// The members of a STRUCT.
pub fn members(of: &Type) -> Result<Vec<(String, Owned<Type>)>> {
    let name = |index| made(api::struct_type_child_name(of, index)).map(|name| name.to_string());
    let member = |index| Ok((name(index)?, made(api::struct_type_child_type(of, index))?));
    (0..api::struct_type_child_count(of)).map(member).collect()
}

/// The type to which the query must cast this one, or a part of it. The API has no casts, so we cannot do it.
pub fn needed_cast(of: &Type) -> Result<Option<&'static str>> {
    Ok(match api::get_type_id(of) {
        // A MAP is a list of structs.
        LIST | MAP => needed_cast(&*made(api::list_type_child_type(of))?)?,
        ARRAY => needed_cast(&*made(api::array_type_child_type(of))?)?,
        STRUCT => {
            let members = members(of)?;
            if members.first().is_none_or(|(name, _)| name.is_empty()) {
                return Ok(Some("a STRUCT whose members have names"));
            }
            members.iter().find_map(|(_, member)| needed_cast(member).transpose()).transpose()?
        }
        VARIANT => is_before_2().then_some("JSON"),
        UNION => Some("JSON"),
        id => (!WHOLE.contains(&id)).then_some("VARCHAR"),
    })
}
