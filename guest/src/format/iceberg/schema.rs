//! A table's columns and partitions as Iceberg spells them, and the tables that it cannot describe.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::STORAGE;
use super::place::Place;
use crate::base::error::{Error, Result};
use crate::format::parquet::unnamed_child_ids;
use crate::model::schema::{DATA_EVOLUTION, FileFormat, Layout, Options, Schema};
use crate::model::types::{Field, TypeKind};

pub const FIRST_PARTITION_ID: i32 = 1000;

/// Options, each with the only value that goes with Iceberg metadata here.
const NEEDED: [(&str, &str); 2] = [("metadata.iceberg.manifest-legacy-version", "false"), (DATA_EVOLUTION, "false")];
const VERSION: &str = "metadata.iceberg.format-version";
const VECTORS: &str = "deletion-vectors.enabled";

pub fn is_wanted(schema: &Schema) -> bool {
    schema.options.text(STORAGE).is_some_and(|storage| !storage.trim().eq_ignore_ascii_case("disabled"))
}

pub fn version(schema: &Schema) -> u8 {
    if schema.options.text(VERSION).is_some_and(|version| version.trim() == "3") { 3 } else { 2 }
}

/// Iceberg's readers merge no rows. Unless vectors mask the old ones, they can be shown only the top level.
pub fn needs_full_compaction(schema: &Schema) -> bool {
    is_wanted(schema) && schema.has_key() && schema.options.flag(VECTORS, false) != Ok(true)
}

pub fn check(layout: &Layout) -> Result<()> {
    if !is_wanted(&layout.schema) {
        return Ok(());
    }
    Place::of(&layout.schema)?;
    let refuse = |key: &str, needed: &str| {
        Err(Error::unsupported(format!("this build writes Iceberg metadata only with `{key}={needed}`"))
            .for_option(key))
    };
    let options = &layout.schema.options;
    if !matches!(options.get::<u32>(VERSION)?, None | Some(2 | 3)) {
        return Err(Options::fault(VERSION, "must be 2 or 3"));
    }
    // With any others, Java's `IcebergCommitCallback` would leave the vectors out.
    if options.flag(VECTORS, false)?
        && !(version(&layout.schema) == 3 && options.flag("deletion-vectors.bitmap64", false)?)
    {
        let needs = format!("needs `{VERSION}=3` and `deletion-vectors.bitmap64=true` beside Iceberg metadata");
        return Err(Error::unsupported(format!("`{VECTORS}` {needs}")).for_option(VECTORS));
    }
    for (key, needed) in NEEDED {
        if layout
            .schema
            .options
            .text(key)
            .is_some_and(|value| !value.trim().replace('_', "-").eq_ignore_ascii_case(needed))
        {
            return refuse(key, needed);
        }
    }
    if layout.file_options(0)?.format != FileFormat::Parquet
        || layout.schema.options.text("file.format.per.level").is_some()
    {
        return refuse("file.format", "parquet");
    }
    let is_float = |field: &&Field| matches!(field.data_type.kind, TypeKind::Float | TypeKind::Double);
    if let Some(field) = layout.partition.iter().map(|&place| &layout.fields()[place]).find(is_float) {
        return Err(unfit(&field.data_type.kind, "partition by").in_column(&field.name));
    }
    describe(&layout.schema).map(drop)
}

/// Iceberg reads older files only through a few widenings.
pub fn check_change(old: &Schema, new: &Schema) -> Result<()> {
    if !is_wanted(new) {
        return Ok(());
    }
    let (Ok((_, were)), Ok((_, are))) = (describe(old), describe(new)) else { return Ok(()) };
    for (was, is) in were.iter().filter_map(|(id, was)| Some((was.as_str(), are.get(id)?.as_str()))) {
        let scales = was.split_once(',').zip(is.split_once(','));
        let is_known = matches!((was, is), ("int", "long") | ("float", "double"));
        if was != is && !is_known && scales.is_none_or(|(was, is)| was.1 != is.1) {
            return Err(
                Error::unsupported(format!("Iceberg cannot read stored {was} values as {is}")).for_option(STORAGE)
            );
        }
    }
    Ok(())
}

fn unfit(kind: &TypeKind, verb: &str) -> Error {
    Error::unsupported(format!("a table with Iceberg metadata cannot {verb} {kind}")).for_option(STORAGE)
}

/// Also gives every field's id, with the name of its type or an empty one.
pub fn describe(schema: &Schema) -> Result<(Value, BTreeMap<i32, String>)> {
    let mut names = BTreeMap::new();
    let fields = members(&schema.fields, &mut names)?;
    Ok((json!({"type": "struct", "schema-id": schema.id, "fields": fields}), names))
}

pub fn partition_fields(layout: &Layout) -> Value {
    let field = |(&place, id): (&usize, i32)| {
        let Field { name, id: source, .. } = &layout.fields()[place];
        json!({"name": name, "transform": "identity", "source-id": source, "field-id": id})
    };
    layout.partition.iter().zip(FIRST_PARTITION_ID..).map(field).collect()
}

fn members(fields: &[Field], names: &mut BTreeMap<i32, String>) -> Result<Vec<Value>> {
    let member = |Field { id, name, data_type, .. }: &Field| {
        let kind = spell(&data_type.kind, *id, (*id, 0), names).map_err(|error| error.in_column(name))?;
        Ok(json!({"id": id, "name": name, "required": !data_type.nullable, "type": kind}))
    };
    fields.iter().map(member).collect()
}

/// `owner` is the nearest named field, and the depth below it.
fn spell(kind: &TypeKind, id: i32, owner: (i32, i32), names: &mut BTreeMap<i32, String>) -> Result<Value> {
    let within = (owner.0, owner.1 + 1);
    let (key_id, value_id) = unnamed_child_ids(within.0, within.1);
    let mut map = |key: &TypeKind, value: &TypeKind, nullable: bool| {
        let (key, value) = (spell(key, key_id, within, names)?, spell(value, value_id, within, names)?);
        Ok::<_, Error>(
            json!({"type": "map", "key-id": key_id, "key": key, "value-id": value_id, "value": value, "value-required": !nullable}),
        )
    };
    let spelled = match kind {
        TypeKind::Map(key, value) => map(&key.kind, &value.kind, value.nullable)?,
        TypeKind::Multiset(key) => map(&key.kind, &TypeKind::Int, false)?,
        TypeKind::Array(element) => {
            let inner = spell(&element.kind, value_id, within, names)?;
            json!({"type": "list", "element-id": value_id, "element": inner, "element-required": !element.nullable})
        }
        TypeKind::Row(fields) => json!({"type": "struct", "fields": members(fields, names)?}),
        TypeKind::Decimal { precision, scale } => format!("decimal({precision}, {scale})").into(),
        TypeKind::Boolean => "boolean".into(),
        TypeKind::TinyInt | TypeKind::SmallInt | TypeKind::Int => "int".into(),
        TypeKind::BigInt => "long".into(),
        TypeKind::Float => "float".into(),
        TypeKind::Double => "double".into(),
        TypeKind::Date => "date".into(),
        TypeKind::Time(..=3) => "time".into(),
        TypeKind::Char(_) | TypeKind::VarChar(_) => "string".into(),
        TypeKind::Binary(_) | TypeKind::VarBinary(_) => "binary".into(),
        TypeKind::Timestamp { precision: 3..=6, instant } => if *instant { "timestamptz" } else { "timestamp" }.into(),
        other => return Err(unfit(other, "hold")),
    };
    names.insert(id, spelled.as_str().unwrap_or_default().to_owned());
    Ok(spelled)
}
