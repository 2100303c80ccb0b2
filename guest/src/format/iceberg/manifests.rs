//! Iceberg's manifests and their lists. Its readers need the ids in these Avro schemas exactly as they stand.

use apache_avro::types::Value as Avro;
use serde_json::{Value, json};

use super::puffin::Blob;
use super::schema::{FIRST_PARTITION_ID, describe, partition_fields, version};
use crate::base::env::Id;
use crate::base::error::Result;
use crate::format::avro::{self, ToAvro, nullable};
use crate::format::manifest::Entry;
use crate::format::paths;
use crate::format::stats::{Claim, ColumnStats};
use crate::format::tree::shortest_big_endian;
use crate::model::datum::Datum;
use crate::model::schema::{Layout, Schema};
use crate::model::types::TypeKind;

/// A manifest, as far as a later list needs to know it.
#[derive(Clone)]
pub struct Listed {
    pub url: String,
    pub size: u64,
    pub snapshot: u64,
    /// Whether it lists deletion vectors.
    pub masks: bool,
    /// From version 3 on, for a manifest of data files.
    pub first_row_id: Option<u64>,
}

/// What a manifest lists for one data file.
pub enum Content<'a> {
    /// The file, with the schema that it was written in.
    Data(&'a Schema),
    /// Its vector, in the Puffin file of this URL and size.
    Vector(&'a Blob, &'a str, u64),
}

pub fn data_url(layout: &Layout, location: &str, entry: &Entry) -> Result<String> {
    Ok(format!("{location}/{}", paths::data_file(layout, entry)?))
}

fn partition_value(kind: &TypeKind, value: &Datum) -> Option<Avro> {
    let bytes = bound(kind, value)?;
    Some(match (kind, value) {
        (TypeKind::Boolean, Datum::Int(value)) => Avro::Boolean(*value != 0),
        (TypeKind::Decimal { precision, .. }, Datum::Int(value)) => {
            let size = decimal_bytes(*precision);
            Avro::Fixed(size, value.to_be_bytes()[16 - size..].into())
        }
        (TypeKind::TinyInt | TypeKind::SmallInt | TypeKind::Int | TypeKind::Date, Datum::Int(value)) => {
            Avro::Int(*value as i32)
        }
        (_, Datum::Int(value)) => Avro::Long(in_iceberg_units(kind, *value) as i64),
        _ if kind.is_text() => Avro::String(String::from_utf8_lossy(&bytes).into()),
        _ => Avro::Bytes(bytes),
    })
}

fn in_iceberg_units(kind: &TypeKind, value: i128) -> i128 {
    match kind {
        TypeKind::Time(_) => value * 1000,
        TypeKind::Timestamp { .. } => value.div_euclid(1000),
        _ => value,
    }
}

fn decimal_bytes(precision: u8) -> usize {
    (10_u128.pow(precision.into()).ilog2() + 2).div_ceil(8) as usize
}

/// Floats get none, since Paimon's bounds may be NaN.
fn bound(kind: &TypeKind, value: &Datum) -> Option<Vec<u8>> {
    let width = match kind {
        TypeKind::Boolean => 1,
        TypeKind::TinyInt | TypeKind::SmallInt | TypeKind::Int | TypeKind::Date => 4,
        _ => 8,
    };
    match (kind, value) {
        (TypeKind::Decimal { .. }, Datum::Int(value)) => Some(shortest_big_endian(*value)),
        (_, Datum::Int(value)) => Some(in_iceberg_units(kind, *value).to_le_bytes()[..width].into()),
        (_, Datum::Bytes(bytes)) => Some(bytes.to_vec()),
        _ => None,
    }
}

fn field(id: i32, name: &str, kind: impl Into<Value>) -> Value {
    json!({"name": name, "type": kind.into(), "field-id": id})
}

fn optional(id: i32, name: &str, kind: impl Into<Value>) -> Value {
    json!({"name": name, "type": ["null", kind.into()], "default": null, "field-id": id})
}

fn record(name: &str, fields: Vec<Value>) -> Value {
    json!({"type": "record", "name": name, "fields": fields})
}

fn by_column(id: i32, name: &str, key_id: i32, kind: &str) -> Value {
    let pair = record(
        &format!("k{key_id}_v{}", key_id + 1),
        vec![field(key_id, "key", "int"), field(key_id + 1, "value", kind)],
    );
    optional(id, name, json!({"type": "array", "logicalType": "map", "items": pair}))
}

fn partition_type(kind: &TypeKind, id: i32) -> Value {
    match *kind {
        TypeKind::Boolean => "boolean".into(),
        TypeKind::TinyInt | TypeKind::SmallInt | TypeKind::Int => "int".into(),
        TypeKind::BigInt => "long".into(),
        TypeKind::Date => json!({"type": "int", "logicalType": "date"}),
        TypeKind::Time(_) => json!({"type": "long", "logicalType": "time-micros"}),
        TypeKind::Timestamp { instant, .. } => {
            json!({"type": "long", "logicalType": "timestamp-micros", "adjust-to-utc": instant})
        }
        TypeKind::Decimal { precision, scale } => {
            let (name, size) = (format!("decimal{id}"), decimal_bytes(precision));
            json!({"type": "fixed", "name": name, "size": size, "logicalType": "decimal", "precision": precision, "scale": scale})
        }
        _ => if kind.is_text() { "string" } else { "bytes" }.into(),
    }
}

/// Avro allows few characters in a name. Iceberg spells the others by their codes.
fn avro_name(name: &str) -> String {
    let spell = |(place, letter): (usize, char)| match letter {
        '0'..='9' if place == 0 => format!("_{letter}"),
        _ if letter.is_ascii_alphanumeric() || letter == '_' => letter.to_string(),
        _ => format!("_x{:X}", u32::from(letter)),
    };
    name.chars().enumerate().map(spell).collect()
}

/// The contents are all of one kind.
pub fn encode(
    layout: &Layout,
    location: &str,
    snapshot: u64,
    files: &[(&Entry, Content)],
    marker: Id,
) -> Result<Vec<u8>> {
    let columns = layout.schema.partition_keys.iter().zip(&layout.partition_types).zip(FIRST_PARTITION_ID..);
    let partition = columns.map(|((name, kind), id)| optional(id, &avro_name(name), partition_type(kind, id)));
    let file = vec![
        field(134, "content", "int"),
        field(100, "file_path", "string"),
        field(101, "file_format", "string"),
        field(102, "partition", record("r102", partition.collect())),
        field(103, "record_count", "long"),
        field(104, "file_size_in_bytes", "long"),
        by_column(110, "null_value_counts", 121, "long"),
        by_column(125, "lower_bounds", 126, "bytes"),
        by_column(128, "upper_bounds", 129, "bytes"),
        optional(143, "referenced_data_file", "string"),
        optional(144, "content_offset", "long"),
        optional(145, "content_size_in_bytes", "long"),
    ];
    let entry = vec![
        field(0, "status", "int"),
        optional(1, "snapshot_id", "long"),
        optional(3, "sequence_number", "long"),
        optional(4, "file_sequence_number", "long"),
        field(2, "data_file", record("r2", file)),
    ];
    let (schema, spec) = (describe(&layout.schema)?.0.to_string(), partition_fields(layout).to_string());
    let (version, masks) = (version(&layout.schema).to_string(), matches!(files, [(_, Content::Vector(..)), ..]));
    let metadata = [
        ("format-version", version.as_str()),
        ("schema", &schema),
        ("partition-spec", &spec),
        ("partition-spec-id", "0"),
        ("content", if masks { "deletes" } else { "data" }),
    ];
    let mut records = files.iter().map(|(entry, content)| {
        const ADDED: i32 = 1;
        let snapshot = || Some(snapshot).avro();
        Ok(avro::record([
            ("status", ADDED.avro()),
            ("snapshot_id", snapshot()),
            ("sequence_number", snapshot()),
            ("file_sequence_number", snapshot()),
            ("data_file", data_file(layout, location, entry, content)?),
        ]))
    });
    avro::write_with_metadata(&record("manifest_entry", entry).to_string(), &metadata, marker, &mut records)
}

fn data_file(layout: &Layout, location: &str, entry: &Entry, content: &Content) -> Result<Avro> {
    let values = paths::partition_values(layout, &entry.partition)?;
    let columns = layout.schema.partition_keys.iter().zip(&layout.partition_types).zip(&values);
    let partition = columns.map(|((name, kind), value)| (avro_name(name), nullable(partition_value(kind, value))));
    let url = data_url(layout, location, entry)?;
    let (path, format, rows, size, [nulls, lower, upper], blob) = match *content {
        Content::Data(schema) => {
            (url.as_str(), "PARQUET", entry.file.rows, entry.file.size, statistics(entry, schema), None)
        }
        Content::Vector(blob, path, size) => {
            (path, "PUFFIN", blob.rows, size, [(); 3].map(|()| nullable(None)), Some(blob))
        }
    };
    Ok(avro::record([
        ("content", i32::from(blob.is_some()).avro()),
        ("file_path", path.to_owned().avro()),
        ("file_format", format.to_owned().avro()),
        ("partition", Avro::Record(partition.collect())),
        ("record_count", rows.avro()),
        ("file_size_in_bytes", size.avro()),
        ("null_value_counts", nulls),
        ("lower_bounds", lower),
        ("upper_bounds", upper),
        ("referenced_data_file", blob.map(|_| url.clone()).avro()),
        ("content_offset", blob.map(|blob| blob.bytes.start).avro()),
        ("content_size_in_bytes", blob.map(|blob| blob.bytes.end - blob.bytes.start).avro()),
    ]))
}

/// The counts of nulls, the lower bounds and the upper bounds, each by field id.
fn statistics(entry: &Entry, schema: &Schema) -> [Avro; 3] {
    let fields: Vec<_> = match &entry.file.value_stats_columns {
        Some(names) => names.iter().filter_map(|name| schema.fields.iter().find(|field| field.name == *name)).collect(),
        None => schema.fields.iter().collect(),
    };
    let claims = entry.file.value_stats.claims(&fields.iter().map(|it| it.data_type.kind.clone()).collect::<Vec<_>>());
    let claims: Vec<_> =
        fields.into_iter().zip(claims.unwrap_or_default()).filter(|it| !it.0.data_type.kind.is_nested()).collect();
    let by_id = |value: fn(&TypeKind, &Claim) -> Option<Avro>| {
        let pairs = claims.iter().filter_map(|(field, claim)| {
            Some(avro::record([("key", field.id.avro()), ("value", value(&field.data_type.kind, claim)?)]))
        });
        nullable(Some(Avro::Array(pairs.collect())))
    };
    [
        by_id(|_, claim| claim.nulls.map(Avro::Long)),
        by_id(|kind, claim| bound(kind, &claim.least).map(Avro::Bytes)),
        by_id(|kind, claim| bound(kind, &claim.greatest).map(Avro::Bytes)),
    ]
}

fn manifest_file(layout: &Layout, manifest: &Listed, files: &[Entry], rows: u64) -> Result<Avro> {
    let Listed { url, size, snapshot, masks, first_row_id } = manifest;
    let mut partitions = vec![ColumnStats::default(); layout.partition.len()];
    for entry in files {
        let values = paths::partition_values(layout, &entry.partition)?;
        partitions.iter_mut().zip(values).for_each(|(stats, value)| stats.merge(ColumnStats::of_value(value)));
    }
    let summaries = layout.partition_types.iter().zip(partitions).map(|(kind, stats)| {
        let (least, greatest) = stats.bounds.unwrap_or((Datum::Null, Datum::Null));
        avro::record([
            ("contains_null", (stats.nulls > 0).avro()),
            ("contains_nan", Some(false).avro()),
            ("lower_bound", bound(kind, &least).avro()),
            ("upper_bound", bound(kind, &greatest).avro()),
        ])
    });
    Ok(avro::record([
        ("manifest_path", url.avro()),
        ("manifest_length", size.avro()),
        ("partition_spec_id", Avro::Int(0)),
        ("content", i32::from(*masks).avro()),
        ("sequence_number", snapshot.avro()),
        ("min_sequence_number", snapshot.avro()),
        ("added_snapshot_id", snapshot.avro()),
        ("added_files_count", Avro::Int(files.len() as i32)),
        ("existing_files_count", Avro::Int(0)),
        ("deleted_files_count", Avro::Int(0)),
        ("added_rows_count", rows.avro()),
        ("existing_rows_count", Avro::Long(0)),
        ("deleted_rows_count", Avro::Long(0)),
        ("partitions", nullable(Some(Avro::Array(summaries.collect())))),
        ("first_row_id", first_row_id.avro()),
    ]))
}

/// Each manifest comes with its data files, and with the rows that it lists or masks.
pub fn encode_list(layout: &Layout, manifests: &[(Listed, &[Entry], u64)], marker: Id) -> Result<Vec<u8>> {
    let summary = vec![
        field(509, "contains_null", "boolean"),
        optional(518, "contains_nan", "boolean"),
        optional(510, "lower_bound", "bytes"),
        optional(511, "upper_bound", "bytes"),
    ];
    let manifest = vec![
        field(500, "manifest_path", "string"),
        field(501, "manifest_length", "long"),
        field(502, "partition_spec_id", "int"),
        field(517, "content", "int"),
        field(515, "sequence_number", "long"),
        field(516, "min_sequence_number", "long"),
        field(503, "added_snapshot_id", "long"),
        field(504, "added_files_count", "int"),
        field(505, "existing_files_count", "int"),
        field(506, "deleted_files_count", "int"),
        field(512, "added_rows_count", "long"),
        field(513, "existing_rows_count", "long"),
        field(514, "deleted_rows_count", "long"),
        optional(507, "partitions", json!({"type": "array", "items": record("r508", summary), "element-id": 508})),
        optional(520, "first_row_id", "long"),
    ];
    let mut records = manifests.iter().map(|(listed, files, rows)| manifest_file(layout, listed, files, *rows));
    let metadata = [("format-version", &*version(&layout.schema).to_string())];
    avro::write_with_metadata(&record("manifest_file", manifest).to_string(), &metadata, marker, &mut records)
}

/// The URLs of the data files that a manifest lists or masks, removed ones included.
pub fn data_files(path: &str, bytes: &[u8]) -> Result<Vec<String>> {
    avro::read(path, bytes, |mut entry| {
        let mut file = entry.take::<avro::Record>("data_file")?;
        file.take::<Option<String>>("referenced_data_file")?.map_or_else(|| file.take("file_path"), Ok)
    })
}

pub fn decode_list(path: &str, bytes: &[u8]) -> Result<Vec<Listed>> {
    avro::read(path, bytes, |mut manifest| {
        let (url, size) = (manifest.take("manifest_path")?, manifest.take("manifest_length")?);
        let (masks, first_row_id) =
            (manifest.take::<Option<i32>>("content")? == Some(1), manifest.take("first_row_id")?);
        Ok(Listed { url, size, snapshot: manifest.take("sequence_number")?, masks, first_row_id })
    })
}
