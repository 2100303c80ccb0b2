//! The one Arrow type that holds each Paimon type, and the way back.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType as Arrow, Field as ArrowField, Fields, Schema, SchemaRef, TimeUnit};
use lakelet_contract::{VARIANT_KEY, is_variant};

use super::{DataType, Extension, Field, MAX_LENGTH, TypeKind, UNTYPED};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_NESTING;

/// The zone on Arrow timestamps that hold instants.
pub const UTC: &str = "UTC";

pub fn timestamp_unit(precision: u8) -> TimeUnit {
    match precision {
        0..=3 => TimeUnit::Millisecond,
        4..=6 => TimeUnit::Microsecond,
        _ => TimeUnit::Nanosecond,
    }
}

pub fn arrow_schema(fields: &[Field]) -> SchemaRef {
    Arc::new(Schema::new(arrow_fields(fields)))
}

fn arrow_fields(fields: &[Field]) -> Fields {
    fields.iter().map(|field| field.data_type.arrow_field(&field.name)).collect()
}

impl DataType {
    pub fn arrow_field(&self, name: &str) -> ArrowField {
        ArrowField::new(name, self.kind.arrow_type(), self.nullable)
    }
}

impl TypeKind {
    pub fn arrow_type(&self) -> Arrow {
        match self {
            Self::Boolean => Arrow::Boolean,
            Self::TinyInt => Arrow::Int8,
            Self::SmallInt => Arrow::Int16,
            Self::Int => Arrow::Int32,
            Self::BigInt => Arrow::Int64,
            Self::Float => Arrow::Float32,
            Self::Double => Arrow::Float64,
            Self::Decimal { precision, scale } => Arrow::Decimal128(*precision, *scale as i8),
            Self::Char(_) | Self::VarChar(_) => Arrow::Utf8,
            Self::Binary(_) | Self::VarBinary(_) => Arrow::Binary,
            Self::Date => Arrow::Date32,
            // Paimon keeps milliseconds at every precision.
            Self::Time(_) => Arrow::Time32(TimeUnit::Millisecond),
            Self::Timestamp { precision, instant } => {
                Arrow::Timestamp(timestamp_unit(*precision), instant.then(|| UTC.into()))
            }
            Self::Array(element) => Arrow::List(Arc::new(element.arrow_field("element"))),
            Self::Map(key, value) => map_type(key, value),
            Self::Multiset(element) => map_type(element, &Self::Int.not_null()),
            Self::Row(fields) => Arrow::Struct(arrow_fields(fields)),
            Self::Variant => Arrow::Struct(variant_members()),
            Self::Unsupported(_) => Arrow::Null,
        }
    }
}

/// Spark's mark on `metadata` tells a VARIANT from a ROW with the same members.
pub fn variant_members() -> Fields {
    let member = |name| ArrowField::new(name, Arrow::Binary, false);
    let mark = HashMap::from([(VARIANT_KEY.to_owned(), "true".to_owned())]);
    vec![member("value"), member("metadata").with_metadata(mark)].into()
}

fn map_type(key: &DataType, value: &DataType) -> Arrow {
    let entry = vec![key.arrow_field("key").with_nullable(false), value.arrow_field("value")];
    Arrow::Map(Arc::new(ArrowField::new("key_value", Arrow::Struct(entry.into()), false)), false)
}

/// The narrowest columns that hold every value of an Arrow schema. Their ids are unset.
pub fn fields_from_arrow(fields: &Fields) -> Result<Vec<Field>> {
    fields.iter().map(|field| field_from_arrow(field, 0).map_err(|error| error.in_column(field.name()))).collect()
}

fn field_from_arrow(field: &ArrowField, depth: usize) -> Result<Field> {
    let kind = match field.extension_type_name() {
        Some("arrow.parquet.variant") => TypeKind::Variant,
        _ if let Some(extension) = Extension::of(field) => extension.kind()?,
        _ => kind_from_arrow(field.data_type(), depth)?,
    };
    let description = holds_only_nulls(field.data_type()).then(|| UNTYPED.to_owned());
    Ok(Field { description, ..Field::new(0, field.name(), DataType { kind, nullable: field.is_nullable() }) })
}

fn holds_only_nulls(arrow: &Arrow) -> bool {
    match arrow {
        Arrow::Null => true,
        Arrow::List(element)
        | Arrow::LargeList(element)
        | Arrow::ListView(element)
        | Arrow::LargeListView(element)
        | Arrow::FixedSizeList(element, _) => holds_only_nulls(element.data_type()),
        Arrow::Map(entries, _) => {
            matches!(entries.data_type(), Arrow::Struct(pair) if pair.len() == 2 && holds_only_nulls(pair[1].data_type()))
        }
        Arrow::Dictionary(_, values) => holds_only_nulls(values),
        _ => false,
    }
}

pub fn kind_from_arrow(arrow: &Arrow, depth: usize) -> Result<TypeKind> {
    if depth > MAX_NESTING {
        return Err(Error::invalid(format!("types nest at most {MAX_NESTING} deep")));
    }
    let child = |field: &ArrowField| field_from_arrow(field, depth + 1).map(|field| Box::new(field.data_type));
    let no_such_type = || Error::invalid(format!("Paimon has no type for Arrow's {arrow}"));
    Ok(match arrow {
        Arrow::Boolean => TypeKind::Boolean,
        Arrow::Int8 => TypeKind::TinyInt,
        Arrow::Int16 | Arrow::UInt8 => TypeKind::SmallInt,
        Arrow::Int32 | Arrow::UInt16 => TypeKind::Int,
        Arrow::Int64 | Arrow::UInt32 => TypeKind::BigInt,
        Arrow::UInt64 => TypeKind::Decimal { precision: 20, scale: 0 },
        Arrow::Float16 | Arrow::Float32 => TypeKind::Float,
        Arrow::Float64 => TypeKind::Double,
        Arrow::Decimal32(precision, scale)
        | Arrow::Decimal64(precision, scale)
        | Arrow::Decimal128(precision, scale)
        | Arrow::Decimal256(precision, scale) => {
            let (precision, scale) = (i32::from(*precision), i32::from(*scale));
            let precision = (precision - scale.min(0)).max(scale);
            match precision {
                ..=0 => return Err(no_such_type()),
                1..=38 => TypeKind::Decimal { precision: precision as u8, scale: scale.max(0) as u8 },
                _ => TypeKind::VarChar(MAX_LENGTH),
            }
        }
        Arrow::Duration(_) | Arrow::Interval(_) => TypeKind::VarChar(MAX_LENGTH),
        Arrow::Null | Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => TypeKind::VarChar(MAX_LENGTH),
        Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView => TypeKind::VarBinary(MAX_LENGTH),
        Arrow::FixedSizeBinary(length) if *length > 0 => TypeKind::Binary(length.unsigned_abs()),
        Arrow::Date32 | Arrow::Date64 => TypeKind::Date,
        Arrow::Time32(unit) | Arrow::Time64(unit) => TypeKind::Time(fraction_digits(*unit).min(3)),
        Arrow::Timestamp(unit, zone) => {
            TypeKind::Timestamp { precision: fraction_digits(*unit), instant: zone.is_some() }
        }
        Arrow::List(element)
        | Arrow::LargeList(element)
        | Arrow::ListView(element)
        | Arrow::LargeListView(element)
        | Arrow::FixedSizeList(element, _) => TypeKind::Array(child(element)?),
        Arrow::Map(entries, _) => match entries.data_type() {
            Arrow::Struct(pair) if pair.len() == 2 => TypeKind::Map(child(&pair[0])?, child(&pair[1])?),
            _ => return Err(no_such_type()),
        },
        Arrow::Struct(members) if is_variant(members) => TypeKind::Variant,
        Arrow::Struct(members) => {
            TypeKind::Row(members.iter().map(|member| field_from_arrow(member, depth + 1)).collect::<Result<_>>()?)
        }
        Arrow::Dictionary(_, values) => kind_from_arrow(values, depth + 1)?,
        Arrow::RunEndEncoded(_, values) => kind_from_arrow(values.data_type(), depth + 1)?,
        _ => return Err(no_such_type()),
    })
}

fn fraction_digits(unit: TimeUnit) -> u8 {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}
