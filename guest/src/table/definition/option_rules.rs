//! What Java's `SchemaValidation` demands of a table's options together, and of the columns that they name.

use lakelet_contract::{Size, split_list};

use crate::base::error::{Error, Result};
use crate::model::schema::{FILE_INDEXES, Intake, Schema, can_index, split_indexed_name};
use crate::model::types::TypeKind;

/// These choose a point in a table's history, which is a matter for each query.
const FOR_QUERIES: &[&str] = &[
    "incremental-between",
    "incremental-between-scan-mode",
    "incremental-between-tag-to-snapshot",
    "incremental-between-timestamp",
    "incremental-to-auto-tag",
    "log.scan.timestamp-millis",
    "scan.creation-time-millis",
    "scan.file-creation-time-millis",
    "scan.snapshot-id",
    "scan.tag-name",
    "scan.timestamp",
    "scan.timestamp-millis",
    "scan.version",
    "scan.watermark",
];

/// Paimon sets these for single scans of its own. Stored in a table, they hide rows or break reading.
const INTERNAL: [&str; 4] = ["batch-scan-mode", "key-value.sequence_number.enabled", "scan.bucket", "stream-scan-mode"];

/// Each value must have passed `option_types::for_java`.
pub(super) fn check(schema: &Schema) -> Result<()> {
    check_scans(schema)?;
    check_kind_of_table(schema)?;
    check_bounds(schema)?;
    check_named_columns(schema)?;
    Intake::of(schema)?;
    check_file_indexes(schema)
}

/// Paimon ignores these under another engine, so the table would replace rows that were meant to be combined.
///
/// Only a new table is held to it. An existing one cannot change its engine.
pub(super) fn check_engine_is_named(schema: &Schema) -> Result<()> {
    let engine = schema.options.text("merge-engine").filter(|_| schema.has_key()).unwrap_or_default().to_lowercase();
    let keys = schema.options.0.keys().filter(|key| key.starts_with("fields."));
    for key in keys {
        if key.ends_with("aggregate-function") {
            let otherwise = "needs a primary key, and `merge-engine` set to `aggregation` or `partial-update`";
            require(matches!(engine.as_str(), "aggregation" | "partial-update"), key, otherwise)?;
        } else if key.ends_with(".sequence-group") {
            require(engine == "partial-update", key, "needs a primary key and `merge-engine=partial-update`")?;
        }
    }
    Ok(())
}

fn require(holds: bool, key: &str, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(format!("`{key}` {otherwise}")).for_option(key)) }
}

fn column<'a>(schema: &'a Schema, key: &str, name: &str) -> Result<&'a TypeKind> {
    let place = schema.position(name, &format!("`{key}`")).map_err(|error| error.for_option(key))?;
    Ok(&schema.fields[place].data_type.kind)
}

fn check_scans(schema: &Schema) -> Result<()> {
    let options = &schema.options;
    let reason = "chooses a point in the table's history; set it in the query that reads the table";
    for key in FOR_QUERIES {
        require(options.text(key).is_none(), key, reason)?;
    }
    for key in INTERNAL {
        require(options.text(key).is_none(), key, "is for a single scan, and cannot be stored in a table")?;
    }
    for key in ["scan.mode", "log.scan"] {
        if let Some(mode) = options.text(key) {
            require(!mode.starts_with("from-") && mode != "incremental", key, &format!("with `{mode}` {reason}"))?;
        }
    }
    require(options.text("branch").is_none_or(|name| name == "main"), "branch", "must be `main`, in lower case")
}

fn check_kind_of_table(schema: &Schema) -> Result<()> {
    let options = &schema.options;
    let bucketed = options.get("bucket")?.unwrap_or(-1) != -1;
    let partitioned = !schema.partition_keys.is_empty();
    let unordered = !bucketed || !options.flag("bucket-append-ordered", true)?;
    let has = |key| options.text(key).is_some();
    for (key, holds, otherwise) in [
        ("clustering.incremental", !schema.has_key(), "needs a table without a primary key"),
        ("clustering.incremental", unordered, "needs `bucket-append-ordered=false` in a table with buckets"),
        ("table-read.sequence-number.enabled", schema.has_key(), "needs a primary key"),
        ("manifest-sort.enabled", partitioned, "needs a partitioned table"),
    ] {
        require(holds || !options.flag(key, false)?, key, otherwise)?;
    }
    for (key, holds, otherwise) in [
        ("full-compaction.delta-commits", bucketed || schema.has_key(), "needs a primary key or a `bucket` count"),
        ("record-level.expire-time", has("record-level.time-field"), "needs `record-level.time-field`"),
    ] {
        require(holds || !has(key), key, otherwise)?;
    }
    Ok(())
}

fn check_bounds(schema: &Schema) -> Result<()> {
    let options = &schema.options;
    // The changelog's bounds default to the snapshots'.
    let retained = |end: &str, default: i32| -> Result<i32> {
        let own = options.get(&format!("changelog.num-retained.{end}"))?;
        Ok(own.or(options.get(&format!("snapshot.num-retained.{end}"))?).unwrap_or(default))
    };
    let (fewest, most) = (retained("min", 10)?, retained("max", i32::MAX)?);
    let (key, otherwise) = match options.text("changelog.num-retained.max") {
        Some(_) => ("changelog.num-retained.max", format!("must be at least `changelog.num-retained.min`, {fewest}")),
        None => ("changelog.num-retained.min", format!("must be at most `snapshot.num-retained.max`, {most}")),
    };
    require(fewest <= most, key, &otherwise)?;

    let size = |key, default| Ok::<_, Error>(options.get(key)?.map_or(default, |Size(bytes)| bytes));
    let page = size("page-size", 64 << 10)?;
    require(page.is_power_of_two() && (64..=1 << 30).contains(&page), "page-size", "must be a power of 2, 64b to 1gb")?;
    for key in ["write-buffer-size", "local-merge-buffer-size"] {
        let otherwise = format!("must hold three pages of `page-size`, which is {} bytes", 3 * page);
        require(
            size(key, if key == "write-buffer-size" { 256 << 20 } else { u64::MAX })? >= 3 * page,
            key,
            &otherwise,
        )?;
    }

    let ratio = |key, default| options.text(key).and_then(|text| text.parse::<f64>().ok()).unwrap_or(default);
    let (kept, admitted) = ("variant.shredding.adaptive.retentionRatio", "variant.shredding.minFieldCardinalityRatio");
    let adaptive = options.text("variant.shredding.inferenceMode") == Some("adaptive");
    require(!adaptive || ratio(kept, 0.05) <= ratio(admitted, 0.1), kept, &format!("must be at most `{admitted}`"))
}

fn check_named_columns(schema: &Schema) -> Result<()> {
    let options = &schema.options;
    let key = "record-level.time-field";
    if let Some(name) = options.text(key) {
        let is_time =
            matches!(column(schema, key, name)?, TypeKind::Int | TypeKind::BigInt | TypeKind::Timestamp { .. });
        require(is_time, key, "must name an INT, BIGINT or TIMESTAMP column")?;
    }
    let key = "manifest-sort.partition-field";
    if let Some(name) = options.text(key).filter(|name| !name.is_empty()) {
        require(schema.partition_keys.iter().any(|known| known == name), key, "must name a partition column")?;
    }
    for key in ["clustering.columns", "sink.clustering.by-columns"] {
        for name in options.text(key).map(split_list).unwrap_or_default() {
            column(schema, key, &name)?;
        }
    }
    Ok(())
}

fn check_file_indexes(schema: &Schema) -> Result<()> {
    for (key, value) in &schema.options.0 {
        let Some(rest) = key.strip_prefix("file-index.") else { continue };
        if let Some(index) = rest.strip_suffix(".columns") {
            require(FILE_INDEXES.contains(&index), key, &format!("must name one of {}", FILE_INDEXES.join(", ")))?;
            for name in value.split(',').map(str::trim) {
                let kind = indexed_type(schema, key, name)?;
                require(can_index(index, kind), key, &format!("cannot index `{name}`, which is {kind}"))?;
            }
        } else if let [index, name, _] = rest.split('.').collect::<Vec<_>>()[..] {
            let list = format!("file-index.{index}.columns");
            let listed = schema.options.text(&list).map(split_list).unwrap_or_default();
            let is_listed = listed.iter().any(|entry| entry == name || entry.split('[').next() == Some(name));
            require(is_listed, key, &format!("needs `{name}` in `{list}`"))?;
        }
    }
    Ok(())
}

/// `name` is a column, or a map's entry as `column[key]`.
fn indexed_type<'a>(schema: &'a Schema, key: &str, name: &str) -> Result<&'a TypeKind> {
    let (map, Some(_)) = split_indexed_name(name) else {
        return column(schema, key, name);
    };
    match column(schema, key, map)? {
        TypeKind::Map(keys, values) if keys.kind.is_text() => Ok(&values.kind),
        _ => Err(Error::invalid(format!("`{key}` needs `{map}` to be a MAP with text keys")).for_option(key)),
    }
}
