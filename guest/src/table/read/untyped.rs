//! A column that has had only nulls is STRING until its first value shows its type. This checks that it still has none.

use std::rc::Rc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};

use super::widening::Files;
use super::{Chain, Projection};
use crate::base::error::{Error, Result};
use crate::format::manifest::Entry;
use crate::model::schema::{Layout, Schema};
use crate::model::types::{Field, TypeKind};
use crate::rows::convert::Names;
use crate::table::{Deletions, Scope, Table};

/// The names that lead to each untyped column or member.
pub fn untyped_paths(fields: &[Field]) -> Vec<Vec<&str>> {
    let mut paths = Vec::new();
    for field in fields {
        let within = if field.is_untyped() { vec![Vec::new()] } else { untyped_paths(members(&field.data_type.kind)) };
        paths.extend(within.into_iter().map(|rest| [vec![field.name.as_str()], rest].concat()));
    }
    paths
}

/// Columns to merge, but with text for each untyped one in which text was stored meanwhile.
pub fn keep_stored_text(table: &Table, mut input: Vec<Field>) -> Result<Vec<Field>> {
    if untyped_paths(&table.schema().fields).is_empty() {
        return Ok(input);
    }
    let head = table.head()?;
    let layout = Layout::new(Schema::clone(&table.schema()))?;
    let mut files = None;
    keep_text(None, &layout.schema.fields, &mut input, &mut |column, id| {
        let files = match &mut files {
            Some(files) => files,
            unread => unread.insert(table.live_files(&layout, &head, &Scope::Table)?),
        };
        has_values(table, &layout, files, column, id)
    })?;
    Ok(input)
}

type HasValues<'a> = dyn FnMut(&Field, i32) -> Result<bool> + 'a;

fn keep_text(column: Option<&Field>, fields: &[Field], input: &mut [Field], has_values: &mut HasValues) -> Result<()> {
    let names = Names::of_columns(fields.iter().map(|field| field.name.as_str()));
    for given in input.iter_mut().filter(|given| names.knows(&given.name)) {
        let field = &fields[names.find(&given.name)?];
        let (column, kind) = (column.unwrap_or(field), &field.data_type.kind);
        if !field.is_untyped() {
            keep_text(Some(column), members(kind), members_mut(&mut given.data_type.kind), has_values)?;
        } else if given.data_type.kind != *kind && has_values(column, field.id)? {
            (given.data_type.kind, given.description) = (kind.clone(), None);
        }
    }
    Ok(())
}

/// Refuses files that have text in a column which has taken its first type since. `files` is called only then.
pub(super) fn check_no_values(
    table: &Table,
    old: &Schema,
    new: &Schema,
    files: &dyn Fn(&Layout) -> Result<Files>,
) -> Result<()> {
    for column in &old.fields {
        let mut retyped = Vec::new();
        find_retyped(column, &old.fields, &new.fields, &mut retyped);
        for field in retyped {
            let layout = Layout::new(old.clone())?;
            if has_values(table, &layout, &files(&layout)?.0, column, field.id)? {
                let message = "it can take another type only while it has no values, and these rows have text in it";
                return Err(Error::invalid(message).in_column(&column.name));
            }
        }
    }
    Ok(())
}

/// `was` is a field among `were`, the older schema's siblings. `are` is those siblings in the newer schema.
fn find_retyped<'a>(was: &'a Field, were: &[Field], are: &[Field], found: &mut Vec<&'a Field>) {
    let Some(is) = are.iter().find(|is| is.id == was.id).or_else(|| replacement(was, were, are)) else { return };
    let (then, now) = (&was.data_type.kind, &is.data_type.kind);
    if was.is_untyped() {
        found.extend((then != now).then_some(was));
    } else {
        members(then).iter().for_each(|member| find_retyped(member, members(then), members(now), found));
    }
}

/// The field that took over from an untyped one, under a new id.
fn replacement<'a>(was: &Field, were: &[Field], are: &'a [Field]) -> Option<&'a Field> {
    let is_new = |is: &Field| were.iter().all(|other| other.id != is.id);
    are.iter().find(|is| was.is_untyped() && is.name == was.name && is_new(is))
}

/// The field of an older schema that holds the values of `is`. That is an untyped one where its replacement nests
/// deeper: the old lists are empty or hold nulls, and that is not the same as being null.
pub(super) fn forerunner<'a>(is: &Field, were: &'a [Field], are: &[Field]) -> Option<&'a Field> {
    let is_inherited = |was: &&Field| {
        was.is_untyped()
            && was.name == is.name
            && nests_deeper(&was.data_type.kind, &is.data_type.kind)
            && are.iter().all(|other| other.id != was.id)
    };
    were.iter().find(|was| was.id == is.id).or_else(|| were.iter().find(is_inherited))
}

fn nests_deeper(was: &TypeKind, is: &TypeKind) -> bool {
    match (was, is) {
        (TypeKind::Array(was), TypeKind::Array(is)) | (TypeKind::Map(_, was), TypeKind::Map(_, is)) => {
            nests_deeper(&was.kind, &is.kind)
        }
        _ => was.is_text() && is.is_nested(),
    }
}

/// Whether readers that go by ids alone would take some of the older columns' lists or rows for null.
pub fn needs_rewrite(were: &[Field], are: &[Field]) -> bool {
    are.iter().any(|is| {
        forerunner(is, were, are).is_some_and(|was| {
            let (then, now) = (members(&was.data_type.kind), members(&is.data_type.kind));
            let is_hollow = !then.is_empty() && then.iter().all(|was| replacement(was, then, now).is_some());
            was.id != is.id && was.data_type.kind.is_nested() || is_hollow || needs_rewrite(then, now)
        })
    })
}

/// Every stored version of a row counts, since a reader casts them all before it merges or masks them.
fn has_values(table: &Table, layout: &Layout, files: &[Entry], column: &Field, id: i32) -> Result<bool> {
    let projection = Rc::new(Projection::new(table, layout, std::slice::from_ref(column), Deletions::default())?);
    let mut chain = Chain::new(&projection, files.iter().filter(|entry| !entry.file.holds_blobs()).cloned().collect());
    while let Some(columns) = chain.next_columns()? {
        table.platform().check_cancelled()?;
        if holds_value(&columns[0], &column.data_type.kind, (column.id != id).then_some(id)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Below all lists and maps, and only in the member of this id if one is given.
fn holds_value(array: &ArrayRef, kind: &TypeKind, member: Option<i32>) -> bool {
    match kind {
        TypeKind::Array(element) => holds_value(array.as_list::<i32>().values(), &element.kind, member),
        TypeKind::Map(_, value) => holds_value(array.as_map().values(), &value.kind, member),
        TypeKind::Row(fields) => fields
            .iter()
            .zip(array.as_struct().columns())
            .any(|(field, part)| holds_value(part, &field.data_type.kind, member.filter(|id| *id != field.id))),
        _ => member.is_none() && array.null_count() < array.len(),
    }
}

/// Those of a ROW, also within lists and maps.
fn members(kind: &TypeKind) -> &[Field] {
    match kind {
        TypeKind::Row(members) => members,
        TypeKind::Array(inner) | TypeKind::Map(_, inner) => members(&inner.kind),
        _ => &[],
    }
}

fn members_mut(kind: &mut TypeKind) -> &mut [Field] {
    match kind {
        TypeKind::Row(members) => members,
        TypeKind::Array(inner) | TypeKind::Map(_, inner) => members_mut(&mut inner.kind),
        _ => &mut [],
    }
}
