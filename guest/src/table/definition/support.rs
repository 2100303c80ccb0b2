//! What this build cannot do with a table, by the name of the option at fault.

use super::computed::check_stored_rules;
use super::option_names::unknown_warning;
use crate::base::error::{Error, Result};
use crate::format::{data, iceberg};
use crate::model::schema::{
    BucketMode, EngineKind, EngineOptions, IN_METASTORE, LEGACY_ORC_INSTANTS, Layout, Schema, TagSchedule,
    merging_warnings,
};
use crate::model::types::TypeKind;
use crate::rows::engine::Aggregator;
use crate::table::read::RowExpiry;

#[derive(Clone, Debug)]
pub struct Obstacle {
    pub error: Error,
    pub blocks_reading: bool,
}

/// An option, its only value that this build honours, and whether others also stop reading.
const LIMITED: &[(&str, &str, bool)] = &[
    ("type", "table", true),
    ("branch", "main", true),
    ("chain-table.enabled", "false", true),
    ("pk-clustering-override", "false", true),
    ("query-auth.enabled", "false", true),
    ("scan.fallback-branch", "", true),
    ("scan.primary-branch", "", true),
    ("blob-as-descriptor", "false", true),
    ("blob-descriptor-field", "", true),
    ("blob.stored-descriptor-fields", "", true),
    ("blob-view-field", "", true),
    ("vector-field", "", true),
    ("manifest.format", "avro", false),
    ("lookup.remote-file.enabled", "false", false),
    ("data-evolution.row-sidecar.enabled", "false", false),
    ("data-file.external-paths.strategy", "none", false),
    ("global-index.external-path", "", false),
    ("partition.timestamp-format.strict", "false", false),
    ("commit.callbacks", "", false),
    ("commit.strict-mode.last-safe-snapshot", "", false),
    ("parquet.crypto.factory.class", "", false),
    ("orc.encrypt", "", false),
    ("pk-btree.index.columns", "", false),
    ("pk-bitmap.index.columns", "", false),
    ("pk-full-text.index.columns", "", false),
    ("pk-multivalue.index.columns", "", false),
    ("pk-vector.index.columns", "", false),
];

/// Options whose work lakelet leaves to Paimon's own jobs, with no effect on the rows written.
const LEFT_TO_OTHERS: &[(&str, &str)] = &[
    ("orc.bloom.filter.", "write ORC's Bloom filters"),
    ("postpone.merge-on-read", "read postponed rows before their compaction"),
    ("cross-partition-upsert.index-ttl", "forget where old keys are"),
];

pub fn obstacles(schema: &Schema) -> Vec<Obstacle> {
    let mut found = Vec::new();
    let mut add = |error: Error, blocks_reading: bool| found.push(Obstacle { error, blocks_reading });
    let options = &schema.options;
    for &(key, honoured, blocks_reading) in LIMITED {
        if let Some(value) = options.text(key).filter(|value| !value.trim().eq_ignore_ascii_case(honoured)) {
            add(lacks(key, value), blocks_reading);
        }
    }
    for (key, value) in &options.0 {
        if key.starts_with("fields.") && key.ends_with(".map.storage-layout") {
            add(lacks(key, value), true);
        }
    }
    for field in &schema.fields {
        if let Some(kind) = field.data_type.kind.find(&|kind| matches!(kind, TypeKind::Unsupported(_))) {
            add(
                Error::unsupported(format!("this build does not support the type {kind}")).in_column(&field.name),
                true,
            );
        }
    }
    match Layout::new(schema.clone()) {
        Ok(layout) => found.extend(layout_obstacles(&layout)),
        Err(error) => add(error, true),
    }
    found
}

fn layout_obstacles(layout: &Layout) -> Vec<Obstacle> {
    let schema = &layout.schema;
    let mut errors = Vec::from_iter(check_buckets(layout).err().map(|error| (error, false)));
    for (name, kind) in schema.partition_keys.iter().zip(&layout.partition_types) {
        let reason = match (kind, layout.legacy_partition_names) {
            (TypeKind::Binary(_) | TypeKind::VarBinary(_), true) => "true, Java gives its folders no stable name",
            (TypeKind::Timestamp { instant: true, .. }, false) => "false, its folders' names depend on each JVM's zone",
            _ => continue,
        };
        let message = format!("{kind} cannot partition this table: with `partition.legacy-name` {reason}");
        errors.push((Error::unsupported(message).in_column(name).for_option("partition.legacy-name"), true));
    }
    errors.extend(layout.check_blobs().err().map(|error| (error, true)));
    let engine = EngineOptions::new(schema).and_then(|rules| Aggregator::new(schema, &rules));
    errors.extend(engine.err().map(|error| (error, true)));
    let unparsed = [
        layout.all_file_options().err(),
        schema.options.flag(IN_METASTORE, false).err(),
        schema.options.for_manifests().err(),
        schema.btree_columns().err(),
        check_stored_rules(schema).err(),
        iceberg::schema::check(layout).err(),
        RowExpiry::of(layout).err(),
        layout.clustering().err(),
        TagSchedule::of(&schema.options).err(),
    ];
    errors.extend(unparsed.into_iter().flatten().map(|error| (error, false)));
    let unfit = layout
        .all_file_options()
        .into_iter()
        .flatten()
        .find_map(|options| data::check_writable(layout, &options).err());
    errors.extend(unfit.map(|error| (error, false)));
    errors.into_iter().map(|(error, blocks_reading)| Obstacle { error, blocks_reading }).collect()
}

fn check_buckets(layout: &Layout) -> Result<()> {
    let options = &layout.schema.options;
    let dedups = || EngineOptions::new(&layout.schema).is_ok_and(|rules| rules.engine == EngineKind::Deduplicate);
    if layout.schema.key_spans_partitions() {
        let aggregator = EngineOptions::new(&layout.schema).and_then(|rules| Aggregator::new(&layout.schema, &rules));
        aggregator.iter().flatten().try_for_each(Aggregator::check_partitions_stay)?;
    }
    match layout.mode {
        BucketMode::CrossPartition if options.ignore_delete()? && dedups() => {
            let message = "with `ignore-delete` a key cannot leave its partition; \
                the primary key must include every partition column";
            Err(Error::unsupported(message).for_option("ignore-delete"))
        }
        BucketMode::Dynamic | BucketMode::CrossPartition => options.growth().map(drop),
        BucketMode::Postponed => options.first_bucket_count(0, 0).map(drop),
        BucketMode::Unaware | BucketMode::Fixed => Ok(()),
    }
}

fn lacks(key: &str, value: &str) -> Error {
    let reason = match key {
        "chain-table.enabled" => ", under which a partition's rows are merged from several branches",
        "pk-clustering-override" => ", under which files are not sorted by the primary key",
        _ => "",
    };
    Error::unsupported(format!("this build does not support the table option `{key}={value}`{reason}")).for_option(key)
}

pub fn check_writable(schema: &Schema) -> Result<()> {
    first_of(obstacles(schema))
}

pub fn check_readable(schema: &Schema) -> Result<()> {
    first_of(obstacles(schema).into_iter().filter(|obstacle| obstacle.blocks_reading).collect())
}

/// The first obstacle, whose message also names the other options at fault.
fn first_of(obstacles: Vec<Obstacle>) -> Result<()> {
    let mut errors = obstacles.into_iter().map(|obstacle| obstacle.error);
    let Some(mut first) = errors.next() else { return Ok(()) };
    for other in errors {
        first.message = format!("{}; also, {other}", first.message);
    }
    Err(first)
}

pub fn warnings(schema: &Schema) -> Vec<String> {
    let warning = |key: &String| {
        if let Some((_, work)) = LEFT_TO_OTHERS.iter().find(|(prefix, _)| key.starts_with(prefix)) {
            return Some(format!("the option `{key}` is kept for other engines; this build does not {work}"));
        }
        if key.starts_with("fields.") && key.ends_with(".default-value") {
            return Some(format!(
                "the option `{key}` is kept for other engines; like Paimon 2, this build stores and reads nulls as \
                they are; to replace them, give the column a default with `alter set-default`"
            ));
        }
        unknown_warning(key)
    };
    let mut warnings: Vec<_> = schema.options.0.keys().filter_map(warning).chain(merging_warnings(schema)).collect();
    if schema.key_columns().len() > schema.primary_keys.len() {
        warnings.push(
            "the primary key lacks a partition column, and with this `bucket` no writer looks for a key in other \
            partitions; to move a row, also delete it from its old partition"
                .to_owned(),
        );
    }
    if !schema.has_key() && schema.options.text("record-level.expire-time").is_some() {
        warnings.push(
            "`record-level.expire-time` has no effect without a primary key; see `partition.expiration-time`"
                .to_owned(),
        );
    }
    if schema.has_shifted_instants() {
        warnings.push(format!(
            "new files are Parquet, since each JVM shifts the instants in ORC files by its own time zone; \
            if all run in UTC, set `{LEGACY_ORC_INSTANTS}=false`"
        ));
    }
    warnings
}
