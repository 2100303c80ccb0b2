//! Gives a table of the warehouse the columns of its source.

use std::collections::BTreeSet;

use super::Shape;
use crate::contract::{Column, DefinitionSettings, Description, columns_sql, quoted_name};
use crate::{Error, ErrorKind, Result, Settings, Table};

const TEXT: &str = "STRING";

/// The columns that hold a shape's rows. Those in `as_text` have values that their own types cannot hold.
pub fn columns_of(shape: &Shape, as_text: &BTreeSet<String>) -> Vec<Column> {
    let column = |source: &super::Column| Column {
        name: source.name.clone(),
        r#type: if as_text.contains(&source.name) { TEXT } else { &source.kind }.to_owned(),
        nullable: true,
        default: None,
        comment: shape.facts.comments.iter().find(|it| it.0 == source.name).map(|it| it.1.clone()),
    };
    shape.columns.iter().map(column).collect()
}

pub fn definition_of(shape: &Shape) -> DefinitionSettings {
    let primary_key = Some(shape.key.clone()).filter(|key| !key.is_empty());
    DefinitionSettings { primary_key, comment: shape.facts.comment.clone(), ..Default::default() }
}

/// For a table whose rows stay. Says whether it could, which it cannot if the table is not as `then` left it.
pub fn in_place(table: &Table, then: &Shape, now: &Shape) -> Result<bool> {
    let description = table.describe()?;
    if now.reuses_a_name_of(then) || then.columns.iter().any(|column| find(&description, &column.name).is_none()) {
        return Ok(false);
    }
    let mut changes = Settings::new();
    for old in &then.columns {
        match now.column(old.id) {
            None => changes.set("drop-column", quoted_name(&old.name)),
            Some(new) if new.name != old.name => rename(&mut changes, &old.name, &new.name),
            Some(_) => {}
        }
    }
    alter(table, &changes)?;
    if then.has_columns_of(now) { Ok(true) } else { grow(table, now, &BTreeSet::new(), false).map(|()| true) }
}

/// For a table whose rows are about to be replaced. With `may_replace`, a column of another type is made anew.
pub fn for_copy(table: &Table, shape: &Shape, as_text: &BTreeSet<String>, may_replace: bool) -> Result<()> {
    let (description, mut changes) = (table.describe()?, Settings::new());
    let mut key = description.primary_key.clone();
    for (ours, theirs) in key.iter_mut().zip(&shape.key).filter(|_| description.primary_key.len() == shape.key.len()) {
        if shape.named(ours).is_none() && find(&description, theirs).is_none() {
            rename(&mut changes, &std::mem::replace(ours, theirs.clone()), theirs);
        }
    }
    if BTreeSet::from_iter(&key) != BTreeSet::from_iter(&shape.key) {
        let (ours, theirs) = (description.primary_key.join(", "), shape.key.join(", "));
        return Err(cannot(format!(
            "its primary key is ({ours}) and the source's is ({theirs}), and a key cannot change"
        )));
    }
    let computed = description.row_rules.iter().flat_map(|rules| &rules.computed_columns);
    let kept: Vec<_> = computed.map(|column| &column.name).chain(&description.primary_key).collect();
    for column in description.columns.iter().filter(|it| shape.named(&it.name).is_none() && !kept.contains(&&it.name)) {
        changes.set("drop-column", quoted_name(&column.name));
    }
    alter(table, &changes).and_then(|()| grow(table, shape, as_text, may_replace))
}

/// Adds and widens columns, and brings their comments up to date.
fn grow(table: &Table, shape: &Shape, as_text: &BTreeSet<String>, may_replace: bool) -> Result<()> {
    let (description, mut changes) = (table.describe()?, Settings::new());
    for wanted in columns_of(shape, as_text) {
        let name = quoted_name(&wanted.name);
        let Some(column) = find(&description, &wanted.name) else {
            changes.set("add-column", columns_sql([&wanted]));
            continue;
        };
        if column.default.is_some() {
            let message =
                format!("the DEFAULT of its column {name} would replace the source's nulls; drop that default");
            return Err(Error::invalid(message));
        }
        if ![TEXT, &wanted.r#type].contains(&column.r#type.as_str()) && !widen(table, column, &wanted)? {
            let cause = format!("its column {name} is {}, and the source's needs {}", column.r#type, wanted.r#type);
            if description.primary_key.contains(&column.name) {
                return Err(cannot(format!("{cause}, and a key's type cannot change")));
            }
            if !may_replace {
                return Err(Error::invalid(format!("{cause}; --copy-again {} makes the column anew", shape.name)));
            }
            changes.pairs.extend([("drop-column".into(), name), ("add-column".into(), columns_sql([&wanted]))]);
        } else if let Some(comment) = wanted.comment.filter(|it| column.comment.as_ref() != Some(it)) {
            changes.pairs.extend([("set-comment".into(), name), ("to".into(), comment)]);
        }
    }
    let comment = shape.facts.comment.iter().filter(|it| description.comment.as_ref() != Some(it));
    comment.for_each(|text| changes.set("set-table-comment", text));
    alter(table, &changes)
}

/// Says whether the column now takes values of the wanted type. One that cannot widen may still hold those that
/// occur, and refuses the others.
fn widen(table: &Table, column: &Column, wanted: &Column) -> Result<bool> {
    match table.alter(&Settings::new().with("set-type", quoted_name(&column.name)).with("to", &wanted.r#type)) {
        Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(sort_of(&column.r#type) == sort_of(&wanted.r#type)
            || (column.r#type.as_str(), wanted.r#type.as_str()) == ("DOUBLE", "FLOAT")),
        altered => altered.map(|_| true),
    }
}

/// The same for types between which a value is either kept exactly or refused.
fn sort_of(kind: &str) -> String {
    let bare = kind.replace(|c: char| c.is_ascii_digit() || "(), ".contains(c), "");
    ["TINYINT", "SMALLINT", "BIGINT", "DECIMAL"]
        .iter()
        .fold(bare.replace("VARCHAR", TEXT), |it, name| it.replace(name, "INT"))
}

fn find<'a>(description: &'a Description, name: &str) -> Option<&'a Column> {
    description.columns.iter().find(|column| column.name == name)
}

fn rename(changes: &mut Settings, from: &str, to: &str) {
    changes.pairs.extend([("rename-column".into(), quoted_name(from)), ("to".into(), quoted_name(to))]);
}

fn alter(table: &Table, changes: &Settings) -> Result<()> {
    if changes.pairs.is_empty() { Ok(()) } else { table.alter(changes).map(drop) }
}

/// For a value that a stored table's key cannot hold.
pub fn key_too_narrow(column: &str, error: &Error) -> Error {
    cannot(format!("column {column}: {}, and a key's type cannot change", error.message()))
}

fn cannot(cause: String) -> Error {
    Error::invalid(format!("{cause}; drop the table from the warehouse, and it is copied anew"))
}
