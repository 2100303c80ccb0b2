//! The Parquet schema that Java's `ParquetSchemaConverter` makes for a table's columns.

use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::schema::types::{Type, TypePtr};

use crate::base::error::{Error, Result};
use crate::model::types::{DataType, Field, MAX_LENGTH, TypeKind};

const UNNAMED_CHILD_BASE_ID: i32 = i32::MAX / 4;

pub(super) fn message(fields: &[Field]) -> Result<TypePtr> {
    Ok(Arc::new(Type::group_type_builder("paimon_schema").with_fields(members(fields)?).build()?))
}

/// For a file whose other columns may have no ids, since readers take a file's columns all by id or all by name.
pub(super) fn lone_leaf(field: &Field, has_id: bool) -> Result<TypePtr> {
    leaf(&field.name, &field.data_type.kind, Repetition::OPTIONAL, has_id.then_some(field.id))
}

fn members(fields: &[Field]) -> Result<Vec<TypePtr>> {
    fields.iter().map(|field| node(&field.name, &field.data_type, field.id, Owner { id: field.id, depth: 0 })).collect()
}

/// The nearest named field, from which elements, keys and values take their ids.
#[derive(Clone, Copy)]
struct Owner {
    id: i32,
    depth: i32,
}

/// The ids of a map's key, and of its value or a list's element, so deep below a named field.
pub fn unnamed_child_ids(owner: i32, depth: i32) -> (i32, i32) {
    let distance = owner.wrapping_mul(1024).wrapping_add(depth);
    (UNNAMED_CHILD_BASE_ID.wrapping_sub(distance), UNNAMED_CHILD_BASE_ID.wrapping_add(distance))
}

fn node(name: &str, data_type: &DataType, id: i32, owner: Owner) -> Result<TypePtr> {
    let repetition = if data_type.nullable { Repetition::OPTIONAL } else { Repetition::REQUIRED };
    let within = Owner { depth: owner.depth + 1, ..owner };
    let (key_id, value_id) = unnamed_child_ids(within.id, within.depth);
    let value = |name, data_type| node(name, data_type, value_id, within);
    let key = |key: &DataType| node("key", &key.kind.clone().not_null(), key_id, within);
    let repeated = |name, fields| -> Result<Vec<TypePtr>> {
        Ok(vec![
            Type::group_type_builder(name).with_repetition(Repetition::REPEATED).with_fields(fields).build()?.into(),
        ])
    };
    let count = TypeKind::Int.not_null();
    let (logical, fields) = match &data_type.kind {
        TypeKind::Array(element) => (Some(LogicalType::List), repeated("list", vec![value("element", element)?])?),
        TypeKind::Map(k, v) => (Some(LogicalType::Map), repeated("key_value", vec![key(k)?, value("value", v)?])?),
        TypeKind::Multiset(k) => {
            (Some(LogicalType::Map), repeated("key_value", vec![key(k)?, value("value", &count)?])?)
        }
        TypeKind::Row(fields) => (None, members(fields)?),
        TypeKind::Variant => {
            let member = |name, id| leaf(name, &TypeKind::VarBinary(MAX_LENGTH), Repetition::REQUIRED, Some(id));
            (None, vec![member("value", 0)?, member("metadata", 1)?])
        }
        scalar => return leaf(name, scalar, repetition, Some(id)),
    };
    let group = Type::group_type_builder(name).with_repetition(repetition).with_logical_type(logical);
    Ok(group.with_id(Some(id)).with_fields(fields).build()?.into())
}

fn leaf(name: &str, kind: &TypeKind, repetition: Repetition, id: Option<i32>) -> Result<TypePtr> {
    let of = |physical, logical| Type::primitive_type_builder(name, physical).with_logical_type(logical);
    let builder = match *kind {
        TypeKind::Boolean => of(Physical::BOOLEAN, None),
        TypeKind::TinyInt => of(Physical::INT32, Some(LogicalType::integer(8, true))),
        TypeKind::SmallInt => of(Physical::INT32, Some(LogicalType::integer(16, true))),
        TypeKind::Int => of(Physical::INT32, None),
        TypeKind::BigInt => of(Physical::INT64, None),
        TypeKind::Float => of(Physical::FLOAT, None),
        TypeKind::Double => of(Physical::DOUBLE, None),
        TypeKind::Char(_) | TypeKind::VarChar(_) => of(Physical::BYTE_ARRAY, Some(LogicalType::String)),
        TypeKind::Binary(_) | TypeKind::VarBinary(_) => of(Physical::BYTE_ARRAY, None),
        TypeKind::Date => of(Physical::INT32, Some(LogicalType::Date)),
        TypeKind::Time(_) => of(Physical::INT32, Some(LogicalType::time(true, TimeUnit::MILLIS))),
        TypeKind::Timestamp { precision: 7.., .. } => of(Physical::INT96, None),
        TypeKind::Timestamp { precision, instant } => {
            let unit = if precision <= 3 { TimeUnit::MILLIS } else { TimeUnit::MICROS };
            of(Physical::INT64, Some(LogicalType::timestamp(instant, unit)))
        }
        TypeKind::Decimal { precision, scale } => {
            let logical = Some(LogicalType::decimal(scale.into(), precision.into()));
            let signed_bits = 10_u128.pow(precision.into()).ilog2() + 2;
            let builder = match precision {
                ..=9 => of(Physical::INT32, logical),
                10..=18 => of(Physical::INT64, logical),
                _ => of(Physical::FIXED_LEN_BYTE_ARRAY, logical).with_length(signed_bits.div_ceil(8) as i32),
            };
            builder.with_precision(precision.into()).with_scale(scale.into())
        }
        _ => return Err(Error::unsupported(format!("this build does not support the type {kind}")).in_column(name)),
    };
    Ok(builder.with_repetition(repetition).with_id(id).build()?.into())
}
