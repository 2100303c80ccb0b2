//! The options that name columns, in their keys or their values.

use crate::model::schema::{GATHER_COLUMN, Options};

/// Options whose value is a list of columns.
const LISTS: &[&str] = &[
    "bucket-key",
    "changelog-producer.row-deduplicate-ignore-fields",
    "clustering.columns",
    "global-index.btree.columns",
    GATHER_COLUMN,
    "record-level.time-field",
    "rowkind.field",
    "sequence.field",
    "sink.clustering.by-columns",
    "table.merge-engine.versioned.ver-column",
];

pub const GROUP: &str = ".sequence-group";

/// The part of an option's key that lists columns, between the parts before and after it.
pub fn in_key(key: &str) -> Option<(&str, &str, &str)> {
    let start = match key.split('.').collect::<Vec<_>>()[..] {
        ["fields", _, _, ..] => "fields.".len(),
        ["file-index", index, _, _] => "file-index..".len() + index.len(),
        ["parquet", ..] => key.find('#')? + 1,
        _ => return None,
    };
    let (before, rest) = key.split_at(start);
    let (names, after) = rest.split_at(rest.find('.').unwrap_or(rest.len()));
    Some((before, names, after))
}

fn is_list(key: &str) -> bool {
    LISTS.contains(&key)
        || key.starts_with("file-index.") && key.ends_with(".columns")
        || key.starts_with("fields.") && key.ends_with(GROUP)
        || key == "partial-update.remove-record-on-sequence-group"
}

/// A file index names a map's entry as `column[key]`.
fn is_of(item: &str, name: &str) -> bool {
    item.trim().strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
}

pub fn lists(list: &str, name: &str) -> bool {
    list.split(',').any(|item| is_of(item, name))
}

/// Whether the option says something of this column alone, and so means nothing without it.
pub fn is_own(key: &str, name: &str) -> bool {
    in_key(key).is_some_and(|(_, names, after)| names == name && after != GROUP)
}

/// The keys of the options that name the column.
pub fn of<'a>(options: &'a Options, name: &'a str) -> impl Iterator<Item = &'a String> {
    let names_it = move |key: &str, value: &str| {
        in_key(key).is_some_and(|(_, names, _)| lists(names, name)) || is_list(key) && lists(value, name)
    };
    options.0.iter().filter(move |(key, value)| names_it(key, value)).map(|(key, _)| key)
}

pub fn rename(options: &mut Options, from: &str, to: &str) {
    let renamed = |list: &str| {
        let item = |item: &str| if is_of(item, from) { item.trim().replacen(from, to, 1) } else { item.to_owned() };
        list.split(',').map(item).collect::<Vec<_>>().join(",")
    };
    let option = |(key, value): (String, String)| {
        let value = if is_list(&key) { renamed(&value) } else { value };
        (in_key(&key).map_or(key.clone(), |(before, names, after)| [before, &renamed(names), after].concat()), value)
    };
    options.0 = std::mem::take(&mut options.0).into_iter().map(option).collect();
}

/// Follows a member's new name in the options of a column that `nested_update` or its like merges.
pub fn rename_member(options: &mut Options, column: &str, from: &str, to: &str) {
    for option in ["nested-key", "nested-sequence-field"] {
        if let Some(list) = options.0.get_mut(&format!("fields.{column}.{option}")) {
            *list =
                list.split(',').map(|name| if name.trim() == from { to } else { name }).collect::<Vec<_>>().join(",");
        }
    }
}
