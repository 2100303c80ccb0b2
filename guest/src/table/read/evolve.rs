//! Turns a column as some writer stored it into the type that it has now.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, Int64Array, ListArray, MapArray, StructArray, new_null_array};
use arrow_schema::{DataType as Arrow, TimeUnit};

use super::cast::cast;
use super::untyped::forerunner;
use crate::base::error::{Error, Result};
use crate::format::parquet::from_int96;
use crate::model::datum::{Cells, column, nanos_in, relabel};
use crate::model::types::{Field, TypeKind};
use crate::model::variant::unshredded;

/// Members of a ROW are matched by id between the schemas, and found in the file by the name they had.
pub fn evolve_field(stored: &ArrayRef, written: &Field, wanted: &Field) -> Result<ArrayRef> {
    let (was, is) = (&written.data_type.kind, &wanted.data_type.kind);
    // A column of the same name that was dropped with its text is not carried over.
    if written.id != wanted.id {
        return Ok(evolve(stored, was, is).unwrap_or_else(|_| new_null_array(&is.arrow_type(), stored.len())));
    }
    // As in Java's `FormatReaderMapping`, a value whose members were all dropped is null.
    if wanted.data_type.nullable && was != is && is_hollow(was, is) {
        return Ok(new_null_array(&is.arrow_type(), stored.len()));
    }
    evolve(stored, was, is)
}

/// Whether it is, or is made of, a ROW that has lost all the members that it had.
fn is_hollow(written: &TypeKind, wanted: &TypeKind) -> bool {
    match (written, wanted) {
        (TypeKind::Row(were), TypeKind::Row(are)) => are
            .iter()
            .all(|is| forerunner(is, were, are).is_none_or(|was| is_hollow(&was.data_type.kind, &is.data_type.kind))),
        _ => written.children().into_iter().zip(wanted.children()).any(|(was, is)| is_hollow(&was.kind, &is.kind)),
    }
}

fn evolve(stored: &ArrayRef, written: &TypeKind, wanted: &TypeKind) -> Result<ArrayRef> {
    let target = wanted.arrow_type();
    if written == wanted && *stored.data_type() == target {
        return Ok(stored.clone());
    }
    let mismatch = || Error::invalid(format!("it holds {} where the schema says {written}", stored.data_type()));
    Ok(match (written, wanted, &target) {
        // A STRING column that has held only nulls can take any type.
        _ if written.is_text() && stored.null_count() == stored.len() => new_null_array(&target, stored.len()),
        (TypeKind::Array(was), TypeKind::Array(is), Arrow::List(element)) => {
            let list = stored.as_list_opt::<i32>().ok_or_else(mismatch)?;
            let values = evolve(list.values(), &was.kind, &is.kind)?;
            Arc::new(ListArray::try_new(element.clone(), list.offsets().clone(), values, list.nulls().cloned())?)
        }
        (TypeKind::Map(..) | TypeKind::Multiset(_), _, Arrow::Map(entry, _)) => {
            let (map, Arrow::Struct(pair)) = (stored.as_map_opt().ok_or_else(mismatch)?, entry.data_type()) else {
                return Err(mismatch());
            };
            let parts = map.entries().columns().iter().zip(entry_types(written)).zip(entry_types(wanted));
            let parts = parts.map(|((part, was), is)| evolve(part, was, is)).collect::<Result<_>>()?;
            let entries = StructArray::try_new(pair.clone(), parts, None)?;
            Arc::new(MapArray::try_new(entry.clone(), map.offsets().clone(), entries, map.nulls().cloned(), false)?)
        }
        (TypeKind::Row(were), TypeKind::Row(are), Arrow::Struct(members)) => {
            let row = stored.as_struct_opt().ok_or_else(mismatch)?;
            let member = |is: &Field| match forerunner(is, were, are) {
                Some(was) => evolve_field(row.column_by_name(&was.name).ok_or_else(mismatch)?, was, is),
                None => Ok(new_null_array(&is.data_type.kind.arrow_type(), row.len())),
            };
            Arc::new(StructArray::try_new(
                members.clone(),
                are.iter().map(member).collect::<Result<_>>()?,
                row.nulls().cloned(),
            )?)
        }
        (TypeKind::Variant, TypeKind::Variant, _) => unshredded(stored.as_struct_opt().ok_or_else(mismatch)?)?,
        _ if written.is_nested() || wanted.is_nested() => {
            let message = format!("this build does not read a column that changed from {written} to {wanted}");
            return Err(Error::unsupported(message));
        }
        (TypeKind::Timestamp { .. }, _, Arrow::Timestamp(unit, _)) if written.widening_to(wanted).is_some() => {
            relabel(&timestamps(stored, *unit)?.ok_or_else(mismatch)?, &target)?
        }
        // Some writers store a type as another that has the same values.
        _ if written == wanted => match stored.data_type() {
            Arrow::Decimal128(precision, scale) => {
                cast(stored, &TypeKind::Decimal { precision: *precision, scale: scale.unsigned_abs() }, wanted)?
            }
            _ => {
                let cells = Cells::new(stored)?;
                column(wanted, &(0..stored.len()).map(|row| cells.get(row)).collect::<Vec<_>>())?
            }
        },
        (TypeKind::VarChar(was), TypeKind::VarChar(is), _) if was <= is => evolve(stored, written, written)?,
        _ => cast(&evolve(stored, written, written)?, written, wanted)?,
    })
}

fn entry_types(map: &TypeKind) -> Vec<&TypeKind> {
    map.children().into_iter().map(|child| &child.kind).chain([&TypeKind::Int]).collect()
}

/// Counts of `unit`, whatever unit and zone the file says. Gives nothing for a column of another type.
fn timestamps(stored: &ArrayRef, unit: TimeUnit) -> Result<Option<Int64Array>> {
    let (from, to) = match stored.data_type() {
        Arrow::FixedSizeBinary(_) => return from_int96(stored.as_fixed_size_binary(), unit).map(Some),
        Arrow::Timestamp(stored_unit, _) => (nanos_in(*stored_unit), nanos_in(unit)),
        _ => return Ok(None),
    };
    let beyond = || Error::unsupported("a timestamp lies outside the years that Arrow holds at this precision");
    let rescale = |count: i64| {
        if from < to { Ok(count.div_euclid(to / from)) } else { count.checked_mul(from / to).ok_or_else(beyond) }
    };
    relabel(stored, &Arrow::Int64)?.as_primitive::<Int64Type>().try_unary(rescale).map(Some)
}
