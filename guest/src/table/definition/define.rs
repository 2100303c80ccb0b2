//! A new table's schema, checked so that Java's `SchemaValidation` accepts it too.

use std::collections::BTreeSet;

use lakelet_contract::{DefinitionSettings, split_list};

use super::{check_writable, option_rules, option_types};
use crate::base::error::{Error, Result};
use crate::base::limits::{MAX_FIELDS, MAX_NESTING};
use crate::model::schema::{LEGACY_ORC_INSTANTS, Options, Schema, translate_fluss_options};
use crate::model::types::{Field, TypeKind, assign_field_ids};
use crate::rows::convert::{check_default, respelled};

const RESERVED_NAMES: [&str; 5] = ["_SEQUENCE_NUMBER", "_VALUE_KIND", "_LEVEL", "rowkind", "_ROW_ID"];

pub fn define(mut fields: Vec<Field>, settings: DefinitionSettings, now: i64) -> Result<Schema> {
    let mut options = Options(settings.options.into_iter().map(normal_option).collect::<Result<_>>()?);
    translate_fluss_options(&mut options)?;
    let primary_keys = key_list(settings.primary_key, &mut options, "primary-key")?;
    let partition_keys = key_list(settings.partition_by, &mut options, "partition")?;
    let highest_field_id = assign_field_ids(&mut fields);
    check_columns(&fields)?;
    let [primary_keys, partition_keys] =
        [primary_keys, partition_keys].map(|names| respelled(names, fields.iter().map(|field| field.name.as_str())));
    apply_key_and_blobs(&mut fields, &primary_keys, &options)?;
    for field in &mut fields {
        // A key's type never changes.
        if field.is_untyped() && (primary_keys.contains(&field.name) || partition_keys.contains(&field.name)) {
            field.description = None;
        }
        check_default(field)?;
    }
    if options.names_orc() {
        options.set_default(LEGACY_ORC_INSTANTS, "false");
    }
    let schema = Schema {
        version: Schema::VERSION,
        id: 0,
        partition_keys,
        primary_keys,
        fields,
        highest_field_id,
        options,
        comment: settings.comment,
        time_millis: now,
    };
    check_whole(&schema)?;
    option_rules::check_engine_is_named(&schema).map(|()| schema)
}

/// Makes the key's columns NOT NULL, and those of `blob-field` BLOBs.
pub(super) fn apply_key_and_blobs(fields: &mut [Field], primary_keys: &[String], options: &Options) -> Result<()> {
    let nullable_keys = options.flag("primary-key.nullable", false)?;
    let blobs = options.text("blob-field").map(split_list).unwrap_or_default();
    for field in fields {
        if blobs.contains(&field.name) && matches!(field.data_type.kind, TypeKind::VarBinary(_)) {
            field.data_type.kind = TypeKind::BLOB;
        }
        field.data_type.nullable &= nullable_keys || !primary_keys.contains(&field.name);
    }
    Ok(())
}

pub(super) fn check_columns(fields: &[Field]) -> Result<()> {
    fn depth(kind: &TypeKind) -> usize {
        kind.children().into_iter().map(|child| 1 + depth(&child.kind)).max().unwrap_or(0)
    }
    if assign_field_ids(&mut fields.to_vec()) >= MAX_FIELDS as i32 {
        return Err(Error::invalid(format!("a table has at most {MAX_FIELDS} columns, nested ones included")));
    }
    check_names(fields)?;
    for field in fields {
        if field.name.starts_with("_KEY_") || RESERVED_NAMES.contains(&field.name.as_str()) {
            return Err(Error::invalid("Paimon reserves this name").in_column(&field.name));
        }
        if depth(&field.data_type.kind) > MAX_NESTING {
            return Err(Error::invalid(format!("types nest at most {MAX_NESTING} deep")).in_column(&field.name));
        }
    }
    Ok(())
}

pub(super) fn check_whole(schema: &Schema) -> Result<()> {
    check_writable(schema)?;
    check_options(schema)?;
    option_rules::check(schema)
}

/// Respells an option that we accept, where Java's `CoreOptions` would not read it as given.
pub(super) fn normal_option((key, value): (String, String)) -> Result<(String, String)> {
    let key = key.trim().to_owned();
    let lower = value.trim().to_ascii_lowercase();
    let value = match key.as_str() {
        "bucket-key" => split_list(&value).join(","),
        "manifest.compression" if lower == "none" => "null".to_owned(),
        "bucket" | "file.format" | "file.compression" | "manifest.compression" | "metadata.stats-mode" => lower,
        _ => value,
    };
    let value = option_types::for_java(&key, &value)?;
    Ok((key, value))
}

/// Paimon also takes keys as options, and then drops those.
fn key_list(given: Option<Vec<String>>, options: &mut Options, option: &str) -> Result<Vec<String>> {
    match (given.filter(|names| !names.is_empty()), options.0.remove(option)) {
        (Some(_), Some(_)) => {
            Err(Error::invalid(format!("the option `{option}` repeats a key that is given")).for_option(option))
        }
        (given, text) => Ok(given.or(text.as_deref().map(split_list)).unwrap_or_default()),
    }
}

fn check_names(fields: &[Field]) -> Result<()> {
    if fields.is_empty() {
        return Err(Error::invalid("a table or ROW needs at least one column"));
    }
    let mut seen = BTreeSet::new();
    for field in fields {
        if field.name.trim().is_empty() {
            return Err(Error::invalid("a column has no name"));
        }
        if !seen.insert(&field.name) {
            return Err(Error::invalid("two columns have this name").in_column(&field.name));
        }
        check_within(&field.data_type.kind).map_err(|error| match &error.place.column {
            Some(member) => error.clone().in_column(format!("{}.{member}", field.name)),
            None => error.in_column(&field.name),
        })?;
    }
    Ok(())
}

fn check_within(kind: &TypeKind) -> Result<()> {
    match kind {
        TypeKind::Row(members) => check_names(members),
        _ => kind.children().into_iter().try_for_each(|child| check_within(&child.kind)),
    }
}

fn check_options(schema: &Schema) -> Result<()> {
    let options = &schema.options;
    let refuse = |key: &str, message: &str| Err(Error::invalid(format!("`{key}` {message}")).for_option(key));
    for key in ["primary-key.nullable", "streaming-read-overwrite"] {
        if options.flag(key, false)? && !schema.has_key() {
            return refuse(key, "needs a primary key");
        }
    }
    if let Some(name) = options.text("rowkind.field") {
        let place = schema.position(name, "`rowkind.field`").map_err(|error| error.for_option("rowkind.field"))?;
        if !schema.fields[place].data_type.kind.is_text() {
            return refuse("rowkind.field", "must name a text column");
        }
    }
    for key in options.0.keys() {
        let names = key.strip_prefix("fields.").and_then(|rest| rest.split_once('.'));
        for name in names.into_iter().flat_map(|(names, _)| names.split(',')) {
            schema.position(name, &format!("`{key}`")).map_err(|error| error.for_option(key))?;
        }
    }
    let fewest: i32 = options.get("snapshot.num-retained.min")?.unwrap_or(10);
    if fewest < 1 || fewest > options.get("snapshot.num-retained.max")?.unwrap_or(i32::MAX) {
        return refuse("snapshot.num-retained.min", "(10 unless set) must be from 1 to `snapshot.num-retained.max`");
    }
    for key in ["commit.timeout", "commit.min-retry-wait", "commit.max-retry-wait", "snapshot.time-retained"] {
        options.duration(key)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::types::parse_columns;

    fn defined(columns: &str, settings: &str) -> Result<Schema> {
        let pairs = settings.split_whitespace().filter_map(|pair| pair.split_once('='));
        let settings =
            pairs.fold(lakelet_contract::Settings::new(), |settings, (key, value)| settings.with(key, value));
        define(parse_columns(columns)?, settings.parse()?, 0)
    }

    #[test]
    fn keys_become_not_null_and_options_take_javas_spelling() {
        let schema =
            defined("Id INT, v STRING", "primary-key=id option.bucket=2 option.target-file-size=1MiB").unwrap();
        assert_eq!(schema.primary_keys, ["Id"]);
        assert_eq!(schema.fields.iter().map(|field| field.data_type.nullable).collect::<Vec<_>>(), [false, true]);
        assert_eq!(schema.options.text("target-file-size"), Some("1mb"));
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_by_name() {
        for (settings, option) in [
            ("primary-key=id option.dynamic-bucket.max-buckets=0", "dynamic-bucket.max-buckets"),
            ("primary-key=id partition-by=v option.ignore-delete=true", "ignore-delete"),
            ("primary-key=id partition-by=v option.bucket=1 option.sequence.field=v", "sequence.field"),
            ("primary-key=id option.bucket=1 option.row-tracking.enabled=true", "row-tracking.enabled"),
            ("primary-key=id option.bucket=1 option.bucket-key=v", "bucket-key"),
            ("primary-key=v option.bucket=1 option.bucket-function.type=mod", "bucket-function.type"),
            ("option.bucket=4", "bucket-key"),
            ("option.bucket=0", "bucket"),
            ("primary-key=id option.bucket=1 option.file.format.per.level=0:lance", "file.format.per.level"),
            ("option.file.compression=brotli", "file.compression"),
            ("option.fields.w.stats-mode=none", "fields.w.stats-mode"),
            ("option.data-file.path-directory=../x", "data-file.path-directory"),
        ] {
            let error = defined("id INT, v STRING", settings).unwrap_err();
            assert_eq!(error.place.option.as_deref(), Some(option), "{settings}");
            assert!(error.message.contains(option), "{error}");
        }
    }

    #[test]
    fn names_are_distinct_and_not_reserved() {
        for (columns, column) in
            [("a INT, a INT", "a"), ("r ARRAY<ROW<x INT, x INT>>", "r.x"), ("_KEY_a INT", "_KEY_a")]
        {
            assert_eq!(defined(columns, "").unwrap_err().place.column.as_deref(), Some(column));
        }
    }
}
