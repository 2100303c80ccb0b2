//! The type that holds all values of a type of the other side.

use arrow_schema::{DataType, Field, TimeUnit};
use lakelet::contract::quoted_name;
use pgrx::pg_sys::{self, FormData_pg_attribute, Oid};

use super::{Element, numeric_shape};
use crate::pg;

pub fn for_postgres(field: &Field) -> String {
    match field.data_type() {
        DataType::Boolean => "boolean".into(),
        DataType::Int8 | DataType::Int16 => "smallint".into(),
        DataType::Int32 => "integer".into(),
        DataType::Int64 => "bigint".into(),
        DataType::Float32 => "real".into(),
        DataType::Float64 => "double precision".into(),
        DataType::Decimal128(precision, scale) => format!("numeric({precision}, {scale})"),
        DataType::Binary => "bytea".into(),
        DataType::Date32 => "date".into(),
        DataType::Time32(_) => "time".into(),
        DataType::Timestamp(unit, zone) if *unit != TimeUnit::Nanosecond => {
            if zone.is_some() { "timestamptz" } else { "timestamp" }.into()
        }
        DataType::List(item) if !item.data_type().is_nested() => for_postgres(item) + "[]",
        nested if nested.is_nested() => "jsonb".into(),
        _ => "text".into(),
    }
}

/// As a list of columns, or of a ROW's members.
pub unsafe fn for_paimon(
    descriptor: pg_sys::TupleDesc,
    name_of: unsafe fn(&FormData_pg_attribute) -> String,
) -> String {
    let column = |(_, it): (usize, FormData_pg_attribute)| {
        let ending = if it.attnotnull { " NOT NULL" } else { "" };
        format!("{} {}{ending}", quoted_name(&name_of(&it)), paimon_type(it.atttypid, it.atttypmod))
    };
    Vec::from_iter(pg::attributes(descriptor).into_iter().map(column)).join(", ")
}

unsafe fn paimon_type(declared: Oid, modifier: i32) -> String {
    pg_sys::check_stack_depth();
    let (kind, modifier) = pg::base_type(declared, modifier);
    let digits = if modifier < 0 { 6 } else { modifier };
    match kind {
        pg_sys::BOOLOID => "BOOLEAN".into(),
        pg_sys::INT2OID => "SMALLINT".into(),
        pg_sys::INT4OID => "INT".into(),
        pg_sys::INT8OID => "BIGINT".into(),
        pg_sys::FLOAT4OID => "FLOAT".into(),
        pg_sys::FLOAT8OID => "DOUBLE".into(),
        pg_sys::NUMERICOID
            if let Some((precision @ ..=38, scale @ 0..)) = numeric_shape(modifier)
                && scale <= precision =>
        {
            format!("DECIMAL({precision}, {scale})")
        }
        pg_sys::BYTEAOID => "BYTES".into(),
        pg_sys::DATEOID => "DATE".into(),
        pg_sys::TIMEOID if digits <= 3 => format!("TIME({digits})"),
        pg_sys::TIMESTAMPOID => format!("TIMESTAMP({digits})"),
        pg_sys::TIMESTAMPTZOID => format!("TIMESTAMP({digits}) WITH LOCAL TIME ZONE"),
        _ if let Some(element) = Element::of(kind) => format!("ARRAY<{}>", paimon_type(element.kind, modifier)),
        _ if pg_sys::type_is_rowtype(kind) => {
            format!("ROW<{}>", for_paimon(pg_sys::lookup_rowtype_tupdesc_copy(kind, -1), pg::name_of))
        }
        _ => "STRING".into(),
    }
}
