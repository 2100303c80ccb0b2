//! Which names are options, and which are slips for one. A table may hold any other name, as a property of its user's.

use lakelet_contract::{BACKFILL_DUE, BACKFILL_PREFIX};

use super::option_types::known_names;
use crate::base::error::{Error, Result, nearest};
use crate::model::schema::{BAD_ROWS, BTREE_COLUMNS, GATHER_COLUMN, UNKNOWN_FIELDS};
use crate::rows::compute::OPTION_PREFIX;
use crate::table::transaction::jobs::STOPPED_WRITERS;

/// Families of options with free names.
const OPEN_PREFIXES: &[&str] = &[
    "parquet.",
    "orc.",
    "avro.",
    "file-index.",
    "commit.callback.",
    "tag.callback.",
    "schema.",
    "hive.",
    "metadata.iceberg.",
    OPTION_PREFIX,
    BACKFILL_PREFIX,
];

/// Those that Paimon's own list lacks.
const FURTHER_OPTIONS: [&str; 11] = [
    "table.merge-engine",
    "table.merge-engine.versioned.ver-column",
    "table.delete.behavior",
    "table.changelog.image",
    "fields.default-aggregate-function",
    BTREE_COLUMNS,
    STOPPED_WRITERS,
    BACKFILL_DUE,
    UNKNOWN_FIELDS,
    GATHER_COLUMN,
    BAD_ROWS,
];

/// What follows `fields.<column>.`.
const OF_A_COLUMN: [&str; 12] = [
    "aggregate-function",
    "count-limit",
    "default-value",
    "distinct",
    "ignore-retract",
    "list-agg-delimiter",
    "nested-key",
    "nested-key-null-strategy",
    "nested-sequence-field",
    "sequence-group",
    "stats-mode",
    "ts-field",
];

/// They only describe a table, so a name like one of them does no harm.
const DESCRIPTIVE: [&str; 5] = ["comment", "owner", "path", "provider", "type"];

/// Other tools' words for an option, as `letters` gives them.
const SYNONYMS: [(&str, &str); 4] = [
    ("partitionby", "partition"),
    ("partitionedby", "partition"),
    ("partitionkeys", "partition"),
    ("numbuckets", "bucket"),
];

fn names() -> impl Iterator<Item = &'static str> + Clone {
    known_names().chain(FURTHER_OPTIONS)
}

fn is_listed(key: &str) -> bool {
    names().any(|name| name == key)
        || of_a_column(key).is_some_and(|(_, option)| key.starts_with("fields.") && OF_A_COLUMN.contains(&option))
}

pub(super) fn is_known(key: &str) -> bool {
    is_listed(key) || OPEN_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// The column and the rest, of a name that begins like `fields.`.
fn of_a_column(key: &str) -> Option<(&str, &str)> {
    let (prefix, rest) = key.split_once('.')?;
    rest.rsplit_once('.').filter(|_| slips(prefix, "fields").is_some())
}

/// Without case and punctuation, in which `merge_engine` and `mergeEngine` differ from `merge-engine`.
fn letters(name: &str) -> String {
    name.chars().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// How many slips of the hand turn `option` into `given`, if few enough for one of its length.
fn slips(given: &str, option: &str) -> Option<usize> {
    let (given, option) = (letters(given), letters(option));
    let most = if option.len() < 10 { 1 } else { 2 };
    let is_close = given.len().abs_diff(option.len()) <= most;
    is_close.then(|| strsim::osa_distance(&given, &option)).filter(|&count| count <= most)
}

fn closest<'a>(given: &str, options: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    options.into_iter().filter_map(|option| Some((slips(given, option)?, option))).min().map(|(_, option)| option)
}

fn meant(key: &str) -> Option<String> {
    if let Some((column, option)) = of_a_column(key) {
        return closest(option, OF_A_COLUMN).map(|option| format!("fields.{column}.{option}"));
    }
    let synonym = SYNONYMS.iter().find(|(word, _)| *word == letters(key)).map(|(_, option)| *option);
    // A library has more options than Paimon lists, and some of them differ by little.
    let is_a_librarys = ["parquet.", "orc.", "avro."].iter().any(|prefix| key.starts_with(prefix));
    let options = names().filter(|name| !is_a_librarys && !DESCRIPTIVE.contains(name));
    synonym.or_else(|| closest(key, options)).map(str::to_owned)
}

fn is_credential(key: &str) -> bool {
    let is_a_stores = ["fs.", "s3.", "s3a.", "gs.", "azure.", "hadoop.", "aws_"].iter().any(|it| key.starts_with(it));
    let name = letters(key);
    is_a_stores
        && (name.ends_with("token") || ["secret", "accountkey", "privatekey"].iter().any(|it| name.contains(it)))
}

/// Paimon would keep a misspelt option and act on the default, so the table would not be the one that was meant.
pub(super) fn check_spelling(key: &str) -> Result<()> {
    if is_credential(key) {
        let message = format!("all who read a table see its options, so give `{key}` as a storage option instead");
        return Err(Error::invalid(message).for_option(key));
    }
    match if is_listed(key) { None } else { meant(key) } {
        Some(option) => Err(Error::invalid(no_such_option(key, Some(&option))).for_option(key)),
        None => Ok(()),
    }
}

pub(super) fn unknown_warning(key: &str) -> Option<String> {
    (!is_known(key)).then(|| no_such_option(key, meant(key).as_deref().or_else(|| nearest(key, names()))))
}

fn no_such_option(key: &str, near: Option<&str>) -> String {
    let near = near.map(|near| format!("; did you mean `{near}`?"));
    format!("Paimon has no table option `{key}`{}", near.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_option_passes_and_none_with_a_letter_lost() {
        for name in names() {
            assert!(check_spelling(name).is_ok(), "{name}");
            let cut = &name[1..];
            assert!(DESCRIPTIVE.contains(&name) || check_spelling(cut).is_err(), "{cut}");
        }
    }
}
