//! Whether stored values survive a change of their column's type.

use std::rc::Rc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;

use super::untyped::check_no_values;
use super::{Projection, TableRows};
use crate::base::error::{Error, Result};
use crate::format::manifest::Entry;
use crate::model::datum::{Cells, Datum};
use crate::model::schema::{Layout, Schema};
use crate::model::types::{DataType, Field, TypeKind, Widening};
use crate::table::{Deletions, Head, Scope, Table};

/// Reads the columns whose new type lacks some extreme values of the old.
pub fn check_values(table: &Table, head: &Head, old: &Schema, new: &Schema) -> Result<()> {
    check_values_in(table, old, new, &|layout| {
        Ok((table.live_files(layout, head, &Scope::Table)?, Deletions::new(layout, &table.index_files(head)?)?))
    })
}

pub(super) type Files = (Vec<Entry>, Deletions);

/// The same for some files, which are asked for only if a column needs reading.
pub fn check_values_in(
    table: &Table,
    old: &Schema,
    new: &Schema,
    files: &dyn Fn(&Layout) -> Result<Files>,
) -> Result<()> {
    check_no_values(table, old, new, files)?;
    for (was, is) in
        pairs(&old.fields, &new.fields).filter(|(was, is)| may_lose(&was.data_type.kind, &is.data_type.kind))
    {
        let layout = Layout::new(old.clone())?;
        let (files, deletions) = files(&layout)?;
        let projection = Rc::new(Projection::new(table, &layout, std::slice::from_ref(was), deletions)?);
        let mut chain = TableRows::new(&projection, files)?;
        while let Some(columns) = chain.next_columns()? {
            table.platform().check_cancelled()?;
            check_array(&columns[0], &was.data_type.kind, &is.data_type.kind)
                .map_err(|error| error.in_column(&is.name))?;
        }
    }
    Ok(())
}

fn pairs<'a>(were: &'a [Field], are: &'a [Field]) -> impl Iterator<Item = (&'a Field, &'a Field)> {
    are.iter().filter_map(|is| Some((were.iter().find(|was| was.id == is.id)?, is)))
}

/// The types within two versions of a type, each pair with its place in the older.
fn parts<'a>(was: &'a TypeKind, is: &'a TypeKind) -> Vec<(usize, &'a TypeKind, &'a TypeKind)> {
    let is_of = |place: usize| match (was, is) {
        (TypeKind::Row(were), TypeKind::Row(are)) => {
            are.iter().find(|member| member.id == were[place].id).map(|member| &member.data_type)
        }
        _ => is.children().get(place).copied(),
    };
    let part = |(place, child): (usize, &'a DataType)| Some((place, &child.kind, &is_of(place)?.kind));
    was.children().into_iter().enumerate().filter_map(part).collect()
}

/// Two changes that each widen a type may together make a cast that does not.
fn may_lose(was: &TypeKind, is: &TypeKind) -> bool {
    match was.is_nested() {
        true => was != is && parts(was, is).into_iter().any(|(_, was, is)| may_lose(was, is)),
        false => matches!(was.widening_to(is), None | Some(Widening::Mostly)),
    }
}

fn check_array(array: &ArrayRef, was: &TypeKind, is: &TypeKind) -> Result<()> {
    for (place, old, new) in parts(was, is).into_iter().filter(|(_, was, is)| may_lose(was, is)) {
        let part = match was {
            TypeKind::Array(_) => array.as_list::<i32>().values(),
            TypeKind::Row(_) => array.as_struct().column(place),
            _ => array.as_map().entries().column(place),
        };
        check_array(part, old, new)?;
    }
    if was.is_nested() {
        return Ok(());
    }
    let (nanos_in_unit, cells) = (if *was == TypeKind::Date { 86_400_000_000_000 } else { 1 }, Cells::new(array)?);
    let reason = (0..array.len()).find_map(|row| match (cells.get(row), is) {
        (Datum::Int(value), TypeKind::Double) if value as f64 as i128 != value => {
            Some(format!("the stored value {value} would be rounded; a DECIMAL holds it"))
        }
        (Datum::Int(value), TypeKind::Timestamp { .. }) if i64::try_from(value * nanos_in_unit).is_err() => Some(
            "a stored value is outside the years 1678 to 2261, which this build holds at that precision".to_owned(),
        ),
        _ => None,
    });
    reason.map_or(Ok(()), |reason| Err(Error::invalid(format!("{was} cannot become {is}: {reason}"))))
}
