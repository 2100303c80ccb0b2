//! DuckDB's types, and the casts for those that Paimon lacks.

use super::api::{self, Factory, Owned, Result, Str, Type, TypeId};

macro_rules! type_ids {
    ($($name:ident),*) => {pastey::paste! {$(
        pub const $name: TypeId = TypeId::new(api::ffi::DUCKDB_V2_LOGICAL_TYPE_ID::[<DUCKDB_V2_LOGICAL_TYPE_ID_ $name>]);
    )*}};
}

type_ids!(
    ANY, ARRAY, BIGNUM, BIT, ENUM, GEOMETRY, HUGEINT, INTERVAL, LIST, MAP, STRUCT, TIME_TZ, TUPLE, UHUGEINT, UNION,
    UUID, VARIANT
);
type_ids!(BIGINT, BLOB, BOOLEAN, DATE, DECIMAL, DOUBLE, FLOAT, INTEGER, SMALLINT, TINYINT, VARCHAR);
type_ids!(TIMESTAMP, TIMESTAMP_MS, TIMESTAMP_NS, TIMESTAMP_SEC, TIMESTAMP_TZ, TIMESTAMP_TZ_NS);

pub fn parse(factory: &Factory, sql: &str) -> Result<Owned<Type>> {
    api::factory_create_type_from_text(factory, &sql.into())
}

pub fn any(factory: &Factory) -> Result<Owned<Type>> {
    api::type_from_id(factory, ANY)
}

/// A member of a STRUCT, the element of a LIST, or the key or value of a MAP.
pub fn member(of: &Type, index: u64) -> Result<(String, Owned<Type>)> {
    let mut name = Str::default();
    let parameter = api::logical_type_get_param(of, index, &mut name)?;
    Ok((name.to_string(), api::value_get_type(&parameter)?))
}

/// The type to cast to before DuckDB makes Arrow of a column, if that would
/// otherwise lose a part of each value, or give DuckDB's private bytes.
/// With `keeps_variants` a VARIANT stays one, and otherwise it becomes JSON.
pub fn export_type(of: &Type, keeps_variants: bool) -> Result<Option<String>> {
    let id = api::logical_type_get_id(of)?;
    let count = match id {
        HUGEINT | UHUGEINT => return Ok(Some("DECIMAL(38, 0)".into())),
        INTERVAL | TIME_TZ | BIT | BIGNUM | UUID | GEOMETRY | ENUM => return Ok(Some("VARCHAR".into())),
        VARIANT if keeps_variants => return Ok(None),
        UNION | VARIANT => return Ok(Some("JSON".into())),
        LIST | ARRAY => 1,
        MAP | STRUCT | TUPLE => api::logical_type_get_param_count(of)?,
        _ => return Ok(None),
    };
    let (mut members, mut differs) = (Vec::new(), id == TUPLE || count == 0);
    for index in 0..count {
        let (name, member) = member(of, index)?;
        let other = export_type(&member, keeps_variants)?;
        differs |= other.is_some();
        let sql = other.map_or_else(|| api::type_to_text(&member), Ok)?;
        members.push(match id {
            STRUCT => format!("\"{}\" {sql}", name.replace('"', "\"\"")),
            TUPLE => format!("f{index} {sql}"),
            _ => sql,
        });
    }
    let members = members.join(", ");
    Ok(differs.then(|| match id {
        LIST | ARRAY => format!("{members}[]"),
        MAP => format!("MAP({members})"),
        _ if count == 0 => "JSON".into(),
        _ => format!("STRUCT({members})"),
    }))
}
