//! A file's types: a tree, listed with each node before its children.

use super::proto::{Attribute, Type, kind};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_NESTING;
use crate::format::tree::inner_types;
use crate::model::types::{Field, MAX_LENGTH, TypeKind};

pub fn check_fields(fields: &[Field]) -> Result<()> {
    types_of(fields).map(drop)
}

pub(super) fn types_of(fields: &[Field]) -> Result<Vec<Type>> {
    let mut types = Vec::new();
    add(&mut types, &TypeKind::Row(fields.to_vec()), None).map(|_| types)
}

fn add(types: &mut Vec<Type>, paimon: &TypeKind, id: Option<i32>) -> Result<u32> {
    let lacking = || Error::unsupported(format!("Paimon's ORC files cannot hold {paimon}"));
    let mut node = Type { kind: kind_of(paimon).ok_or_else(lacking)?, ..Type::default() };
    node.attributes.extend(id.map(|id| Attribute { key: "paimon.id".into(), value: id.to_string() }));
    let place = types.len();
    types.push(Type::default());
    match paimon {
        TypeKind::Char(length) | TypeKind::VarChar(length) if node.kind != kind::STRING => {
            node.maximum_length = Some(*length);
        }
        TypeKind::Decimal { precision, scale } => {
            (node.precision, node.scale) = (Some((*precision).into()), Some((*scale).into()));
        }
        TypeKind::Row(fields) => {
            for Field { id, name, data_type, .. } in fields {
                node.subtypes.push(add(types, &data_type.kind, Some(*id)).map_err(|error| error.in_column(name))?);
                node.field_names.push(name.clone());
            }
        }
        _ => node.subtypes = inner_types(paimon).iter().map(|it| add(types, &it.kind, None)).collect::<Result<_>>()?,
    }
    types[place] = node;
    Ok(place as u32)
}

fn kind_of(paimon: &TypeKind) -> Option<u32> {
    Some(match paimon {
        TypeKind::Boolean => kind::BOOLEAN,
        TypeKind::TinyInt => kind::BYTE,
        TypeKind::SmallInt => kind::SHORT,
        TypeKind::Int | TypeKind::Time(_) => kind::INT,
        TypeKind::BigInt => kind::LONG,
        TypeKind::Float => kind::FLOAT,
        TypeKind::Double => kind::DOUBLE,
        TypeKind::Decimal { .. } => kind::DECIMAL,
        TypeKind::Char(_) => kind::CHAR,
        TypeKind::VarChar(MAX_LENGTH) => kind::STRING,
        TypeKind::VarChar(_) => kind::VARCHAR,
        TypeKind::Binary(_) | TypeKind::VarBinary(_) => kind::BINARY,
        TypeKind::Date => kind::DATE,
        TypeKind::Timestamp { instant: false, .. } => kind::TIMESTAMP,
        TypeKind::Timestamp { instant: true, .. } => kind::INSTANT,
        TypeKind::Array(_) => kind::LIST,
        TypeKind::Map(..) | TypeKind::Multiset(_) => kind::MAP,
        TypeKind::Row(_) => kind::STRUCT,
        _ => return None,
    })
}

/// Whether values of the stored kind are read as the table's type. Writers differ within these families.
pub(super) fn fits(stored: u32, paimon: &TypeKind) -> bool {
    let family = |kind: u32| match kind {
        kind::BYTE | kind::SHORT | kind::INT | kind::DATE => kind::LONG,
        kind::VARCHAR | kind::CHAR | kind::BINARY => kind::STRING,
        kind::INSTANT => kind::TIMESTAMP,
        other => other,
    };
    kind_of(paimon).map(family) == Some(family(stored))
}

/// Children follow their parent, which rules out a cycle.
pub(super) fn is_tree(types: &[Type]) -> bool {
    let mut children: Vec<_> = types.iter().flat_map(|node| &node.subtypes).map(|&child| child as usize).collect();
    children.sort_unstable();
    children.into_iter().eq(1..types.len())
        && types.first().is_some_and(|root| root.kind == kind::STRUCT)
        && types.iter().zip(0..).all(|(node, place)| node.subtypes.iter().all(|&child| child > place))
}

/// The type of a manifest's member, which comes from the file since no table schema describes it.
pub(super) fn manifest_type(types: &[Type], place: u32, depth: usize) -> Option<TypeKind> {
    let node = types.get(place as usize).filter(|_| depth <= MAX_NESTING)?;
    let child = |&place: &u32| manifest_type(types, place, depth + 1).map(TypeKind::nullable);
    Some(match node.kind {
        kind::BYTE | kind::SHORT | kind::INT => TypeKind::Int,
        kind::LONG => TypeKind::BigInt,
        kind::STRING | kind::VARCHAR | kind::CHAR => TypeKind::VarChar(MAX_LENGTH),
        kind::BINARY => TypeKind::VarBinary(MAX_LENGTH),
        kind::TIMESTAMP | kind::INSTANT => TypeKind::Timestamp { precision: 3, instant: false },
        kind::LIST => TypeKind::Array(child(node.subtypes.first()?)?.into()),
        kind::STRUCT => {
            let member = |(name, place)| Some(Field::new(0, String::clone(name), child(place)?));
            TypeKind::Row(node.field_names.iter().zip(&node.subtypes).map(member).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}
