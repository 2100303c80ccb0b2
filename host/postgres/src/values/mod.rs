//! PostgreSQL's values and types, to and from Paimon's.

mod numeric;
pub mod read;
pub mod types;
pub mod write;

use arrow_schema::{Field, Fields};
use pgrx::pg_sys::{self, FormData_pg_attribute};

use crate::errors::{Code, raise};
use crate::options::get;
use crate::pg;

/// A column of a foreign table, or a member of a composite, with Paimon's.
#[derive(Clone)]
pub struct Column {
    pub index: usize,
    pub attribute: FormData_pg_attribute,
    pub field: Field,
}

/// Paimon's name for a column of a foreign table.
pub unsafe fn remote_name(attribute: &FormData_pg_attribute) -> String {
    let options = pg::pairs(pg_sys::GetForeignColumnOptions(attribute.attrelid, attribute.attnum));
    get(&options, "column_name").map_or_else(|| pg::name_of(attribute), str::to_owned)
}

/// SQL folds names to lower case, so a name also finds the only one that differs in case.
pub unsafe fn matched(
    descriptor: pg_sys::TupleDesc,
    fields: &Fields,
    name_of: unsafe fn(&FormData_pg_attribute) -> String,
) -> Vec<Column> {
    let column = |(index, attribute): (usize, FormData_pg_attribute)| {
        let name = name_of(&attribute);
        let alike: Vec<_> = fields.iter().filter(|field| field.name().to_lowercase() == name.to_lowercase()).collect();
        let exact = alike.iter().find(|field| *field.name() == name);
        let Some(field) = exact.or(alike.first().filter(|_| alike.len() == 1)) else {
            let names = Vec::from_iter(fields.iter().map(|field| field.name().as_str())).join(", ");
            raise(
                Code::ERRCODE_FDW_COLUMN_NAME_NOT_FOUND,
                format!("the Paimon table has no \"{name}\"; it has {names}"),
            )
        };
        Column { index, attribute, field: field.as_ref().clone() }
    };
    pg::attributes(descriptor).into_iter().map(column).collect()
}

/// The precision and the scale in a modifier of `numeric`.
pub fn numeric_shape(modifier: i32) -> Option<(i32, i32)> {
    let packed = modifier.checked_sub(4).filter(|packed| *packed >= 0)?;
    Some((packed >> 16, ((packed & 0x7ff) ^ 1024) - 1024))
}

/// How the elements of an array lie in memory.
#[derive(Clone, Copy)]
pub struct Element {
    pub kind: pg_sys::Oid,
    pub length: i16,
    pub is_by_value: bool,
    pub alignment: std::ffi::c_char,
}

impl Element {
    pub unsafe fn of(array: pg_sys::Oid) -> Option<Self> {
        let kind = Some(pg_sys::get_element_type(array)).filter(|kind| *kind != pg_sys::InvalidOid)?;
        let mut it = Self { kind, length: 0, is_by_value: false, alignment: 0 };
        pg_sys::get_typlenbyvalalign(kind, &mut it.length, &mut it.is_by_value, &mut it.alignment);
        Some(it)
    }

    /// Nothing for an array that has more dimensions than one, or that does not begin at 1.
    pub unsafe fn values(self, array: pg_sys::Datum) -> Option<Vec<Option<pg_sys::Datum>>> {
        let array = pg_sys::pg_detoast_datum(array.cast_mut_ptr()).cast::<pg_sys::ArrayType>();
        let (mut values, mut nulls, mut count) = (std::ptr::null_mut(), std::ptr::null_mut(), 0);
        // The lengths and then the lower bounds follow the header.
        if (*array).ndim > 1 || (*array).ndim == 1 && *array.add(1).cast::<i32>().add(1) != 1 {
            return None;
        }
        let Self { kind, length, is_by_value, alignment } = self;
        pg_sys::deconstruct_array(
            array,
            kind,
            length.into(),
            is_by_value,
            alignment,
            &mut values,
            &mut nulls,
            &mut count,
        );
        Some((0..count as usize).map(|index| (!*nulls.add(index)).then(|| *values.add(index))).collect())
    }
}
