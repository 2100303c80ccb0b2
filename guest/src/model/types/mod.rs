//! Paimon's types, and how SQL, schema files and Arrow spell them.

mod arrow;
mod extension;
mod json;
mod sql;
mod widen;

use std::fmt;

pub use arrow::{UTC, arrow_schema, fields_from_arrow, kind_from_arrow, timestamp_unit, variant_members};
pub use extension::{Extension, Period, only_bytes, unknown_integers};
pub use lakelet_contract::is_variant;
pub use sql::{Position, parse_additions, parse_columns, parse_default, parse_path, parse_position, parse_type};
pub use widen::Widening;

/// The length that `STRING` and `BYTES` stand for.
pub const MAX_LENGTH: u32 = i32::MAX as u32;

/// The comment of a column that is STRING only because it has had no value to show its type.
pub const UNTYPED: &str = "type not known yet";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataType {
    pub kind: TypeKind,
    pub nullable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TypeKind {
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Char(u32),
    VarChar(u32),
    Binary(u32),
    VarBinary(u32),
    Date,
    Time(u8),
    /// `instant` is Paimon's WITH LOCAL TIME ZONE.
    Timestamp {
        precision: u8,
        instant: bool,
    },
    Array(Box<DataType>),
    Map(Box<DataType>, Box<DataType>),
    /// Stored as a map from each element to its count.
    Multiset(Box<DataType>),
    Row(Vec<Field>),
    Variant,
    /// A Paimon type that this build neither reads nor writes, by its name.
    Unsupported(String),
}

/// A column, or a member of a ROW.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub id: i32,
    pub name: String,
    pub data_type: DataType,
    pub description: Option<String>,
    /// A SQL literal, as Paimon stores it: text keeps its single quotes.
    pub default_value: Option<String>,
}

impl Field {
    /// Whether it, or the element of its ARRAY or MAP, waits for a first value.
    pub fn is_untyped(&self) -> bool {
        self.description.as_deref() == Some(UNTYPED)
    }

    pub fn new(id: i32, name: impl Into<String>, data_type: DataType) -> Self {
        Self { id, name: name.into(), data_type, description: None, default_value: None }
    }
}

impl TypeKind {
    /// Bytes past any length that SQL can name, which lie in files of their own.
    pub const BLOB: Self = Self::VarBinary(u32::MAX);

    pub fn nullable(self) -> DataType {
        DataType { kind: self, nullable: true }
    }

    pub fn not_null(self) -> DataType {
        DataType { kind: self, nullable: false }
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(..) | Self::Multiset(_) | Self::Row(_) | Self::Variant)
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Char(_) | Self::VarChar(_))
    }

    /// The types directly within this one.
    pub fn children(&self) -> Vec<&DataType> {
        match self {
            Self::Array(element) | Self::Multiset(element) => vec![element],
            Self::Map(key, value) => vec![key, value],
            Self::Row(fields) => fields.iter().map(|field| &field.data_type).collect(),
            _ => Vec::new(),
        }
    }

    pub fn children_mut(&mut self) -> Vec<&mut DataType> {
        match self {
            Self::Array(element) | Self::Multiset(element) => vec![element],
            Self::Map(key, value) => vec![key, value],
            Self::Row(fields) => fields.iter_mut().map(|field| &mut field.data_type).collect(),
            _ => Vec::new(),
        }
    }

    /// The first type at any depth, this one included, that passes the test.
    pub fn find(&self, test: &impl Fn(&Self) -> bool) -> Option<&Self> {
        if test(self) {
            return Some(self);
        }
        self.children().into_iter().find_map(|child| child.kind.find(test))
    }
}

/// Numbers fields from 0, and returns the highest id.
pub fn assign_field_ids(fields: &mut [Field]) -> i32 {
    let mut highest = -1;
    number_fields(fields, &mut highest);
    highest
}

/// Gives fields the ids after `highest`, depth first, as Paimon does.
pub fn number_fields(fields: &mut [Field], highest: &mut i32) {
    fn number_within(kind: &mut TypeKind, highest: &mut i32) {
        match kind {
            TypeKind::Row(fields) => number_fields(fields, highest),
            _ => kind.children_mut().into_iter().for_each(|child| number_within(&mut child.kind, highest)),
        }
    }
    for field in fields {
        *highest += 1;
        field.id = *highest;
        number_within(&mut field.data_type.kind, highest);
    }
}

impl fmt::Display for TypeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean => f.write_str("BOOLEAN"),
            Self::TinyInt => f.write_str("TINYINT"),
            Self::SmallInt => f.write_str("SMALLINT"),
            Self::Int => f.write_str("INT"),
            Self::BigInt => f.write_str("BIGINT"),
            Self::Float => f.write_str("FLOAT"),
            Self::Double => f.write_str("DOUBLE"),
            Self::Decimal { precision, scale } => write!(f, "DECIMAL({precision}, {scale})"),
            Self::Char(length) => write!(f, "CHAR({length})"),
            Self::VarChar(MAX_LENGTH) => f.write_str("STRING"),
            Self::VarChar(length) => write!(f, "VARCHAR({length})"),
            Self::Binary(length) => write!(f, "BINARY({length})"),
            Self::VarBinary(u32::MAX) => f.write_str("BLOB"),
            Self::VarBinary(MAX_LENGTH) => f.write_str("BYTES"),
            Self::VarBinary(length) => write!(f, "VARBINARY({length})"),
            Self::Date => f.write_str("DATE"),
            Self::Time(precision) => write!(f, "TIME({precision})"),
            Self::Timestamp { precision, instant: false } => write!(f, "TIMESTAMP({precision})"),
            Self::Timestamp { precision, instant: true } => write!(f, "TIMESTAMP({precision}) WITH LOCAL TIME ZONE"),
            Self::Array(element) => write!(f, "ARRAY<{element}>"),
            Self::Map(key, value) => write!(f, "MAP<{key}, {value}>"),
            Self::Multiset(element) => write!(f, "MULTISET<{element}>"),
            Self::Row(fields) => {
                let members: Vec<_> = fields
                    .iter()
                    .map(|field| format!("{} {}", sql::quote_name(&field.name), field.data_type))
                    .collect();
                write!(f, "ROW<{}>", members.join(", "))
            }
            Self::Variant => f.write_str("VARIANT"),
            Self::Unsupported(name) => f.write_str(name),
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.kind, if self.nullable { "" } else { " NOT NULL" })
    }
}
