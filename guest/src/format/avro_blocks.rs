//! Writes Avro data files.
//!
//! Rows are encoded here, since neither library fits. `apache-avro` 0.23 needs every value boxed, and takes 17.9 ms
//! for 50,000 rows of four columns where this takes 1.5 ms. `arrow-avro` 60.2 refuses a MAP or a MULTISET whose keys
//! are not text.

use arrow_array::ArrayRef;
use serde_json::{Value, json};

use super::avro::{self, library_codec, put_bytes};
use super::tree::{Tree, inner_types, shortest_big_endian};
use super::varint::put_signed;
use crate::base::error::{Error, Result};
use crate::model::datum::Datum;
use crate::model::schema::Codec;
use crate::model::types::{DataType, Field, TypeKind};

const BLOCK_BYTES: usize = 256 << 10;
const ROOT: &str = "org.apache.paimon.avro.generated.record";
/// The same in every file, so that any instance can encode a block. Paimon never searches for it.
const MARKER: &[u8; 16] = b"\xd3\x1a\x8clakelet\x00\x97\x5e\xf1\x24\xb6";

pub fn header(fields: &[Field], codec: Codec) -> Result<Vec<u8>> {
    let schema = record(ROOT, fields.iter().map(|field| (field.name.as_str(), &field.data_type)))?.to_string();
    Ok(avro::header(&schema, codec, &[], MARKER))
}

pub fn encode(fields: &[Field], columns: &[ArrayRef], codec: Codec) -> Result<Vec<u8>> {
    let (trees, rows) = (Tree::all(fields, columns)?, columns[0].len());
    let (mut out, mut block, mut count) = (Vec::new(), Vec::new(), 0);
    for row in 0..rows {
        trees.iter().for_each(|tree| put_value(&mut block, tree, row));
        count += 1;
        if block.len() >= BLOCK_BYTES || row + 1 == rows {
            library_codec(codec).compress(&mut block).map_err(Error::internal)?;
            put_signed(&mut out, std::mem::take(&mut count));
            put_bytes(&mut out, &block);
            out.extend(MARKER);
            block.clear();
        }
    }
    Ok(out)
}

fn put_value(out: &mut Vec<u8>, tree: &Tree, row: usize) {
    if tree.data_type.nullable {
        put_signed(out, (!tree.is_null(row)).into());
        if tree.is_null(row) {
            return;
        }
    }
    match (tree.kind(), tree.get(row)) {
        (TypeKind::Row(_), _) => tree.children.iter().for_each(|member| put_value(out, member, row)),
        (TypeKind::Array(_) | TypeKind::Map(..) | TypeKind::Multiset(_), _) => {
            let items = tree.items(row);
            if !items.is_empty() {
                put_signed(out, items.len() as i128);
            }
            items.for_each(|item| tree.children.iter().for_each(|part| put_value(out, part, item)));
            out.push(0);
        }
        (TypeKind::Boolean, Datum::Int(value)) => out.push(value as u8),
        (TypeKind::Decimal { .. }, Datum::Int(value)) => put_bytes(out, &shortest_big_endian(value)),
        (TypeKind::Timestamp { precision: ..=3, .. }, Datum::Int(nanos)) => put_signed(out, nanos / 1_000_000),
        (TypeKind::Timestamp { .. }, Datum::Int(nanos)) => put_signed(out, nanos / 1000),
        (_, Datum::Int(value)) => put_signed(out, value),
        (TypeKind::Float, Datum::Float(value)) => out.extend((value as f32).to_le_bytes()),
        (_, Datum::Float(value)) => out.extend(value.to_le_bytes()),
        (_, Datum::Bytes(bytes)) => put_bytes(out, &bytes),
        (_, Datum::Null) => out.push(0),
    }
}

fn record<'a>(name: &str, members: impl Iterator<Item = (&'a str, &'a DataType)>) -> Result<Value> {
    let field = |(member, data_type): (&str, &DataType)| {
        let is_name = !member.starts_with(|c: char| c.is_ascii_digit())
            && member.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let kind = match is_name {
            true => schema(&format!("{name}_{member}"), data_type),
            false => Err(Error::unsupported("a name in Avro has only ASCII letters, digits and _, and no digit first")),
        };
        let mut field = json!({"name": member, "type": kind.map_err(|error| error.in_column(member))?});
        if data_type.nullable {
            field["default"] = Value::Null;
        }
        Ok(field)
    };
    Ok(json!({"type": "record", "name": name, "fields": members.map(field).collect::<Result<Vec<_>>>()?}))
}

fn schema(name: &str, data_type: &DataType) -> Result<Value> {
    let logical = |stored: &str, meaning: &str| json!({"type": stored, "logicalType": meaning});
    let inner = inner_types(&data_type.kind);
    let bare = match &data_type.kind {
        TypeKind::Boolean => json!("boolean"),
        TypeKind::TinyInt | TypeKind::SmallInt | TypeKind::Int => json!("int"),
        TypeKind::BigInt => json!("long"),
        TypeKind::Float => json!("float"),
        TypeKind::Double => json!("double"),
        TypeKind::Char(_) | TypeKind::VarChar(_) => json!("string"),
        TypeKind::Binary(_) | TypeKind::VarBinary(_) => json!("bytes"),
        TypeKind::Decimal { precision, scale } => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
        }
        TypeKind::Date => logical("int", "date"),
        TypeKind::Time(..=3) => logical("int", "time-millis"),
        // Paimon has these two the other way round from Avro's specification.
        TypeKind::Timestamp { precision: precision @ ..=6, instant } => {
            let unit = if *precision <= 3 { "millis" } else { "micros" };
            logical("long", &format!("{}timestamp-{unit}", if *instant { "local-" } else { "" }))
        }
        TypeKind::Row(fields) => record(name, fields.iter().map(|field| (field.name.as_str(), &field.data_type)))?,
        TypeKind::Array(element) => json!({"type": "array", "items": schema(name, element)?}),
        TypeKind::Map(..) | TypeKind::Multiset(_) if inner[0].kind.is_text() => {
            json!({"type": "map", "values": schema(name, &inner[1])?})
        }
        TypeKind::Map(..) | TypeKind::Multiset(_) => {
            json!({"type": "array", "logicalType": "map", "items": record(name, ["key", "value"].into_iter().zip(&inner))?})
        }
        other => return Err(Error::unsupported(format!("Paimon's Avro files cannot hold {other}"))),
    };
    Ok(if data_type.nullable { json!(["null", bare]) } else { bare })
}
