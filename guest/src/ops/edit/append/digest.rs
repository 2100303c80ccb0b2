//! Hashes of whole rows, which are equal just if the rows are.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use xxhash_rust::xxh3::xxh3_128;

use crate::base::error::Result;
use crate::model::types::{Field, TypeKind};
use crate::rows::convert::to_text;

fn joined(first: u128, second: u128) -> u128 {
    xxh3_128([first, second].map(u128::to_le_bytes).as_flattened())
}

pub fn of_rows(fields: &[Field], columns: &[ArrayRef]) -> Result<Vec<u128>> {
    let mut rows = vec![1; columns.first().map_or(0, |column| column.len())];
    for (field, column) in fields.iter().zip(columns) {
        let values = of_values(&field.data_type.kind, column)?;
        rows.iter_mut().zip(values).for_each(|(row, value)| *row = joined(*row, value));
    }
    Ok(rows)
}

/// A null gives 0. The order of a map's entries does not count.
fn of_values(kind: &TypeKind, column: &ArrayRef) -> Result<Vec<u128>> {
    let fold = |offsets: &[i32], items: Vec<u128>, add: fn(u128, u128) -> u128| {
        let list = |ends: &[i32]| items[ends[0] as usize..ends[1] as usize].iter().copied().fold(1, add);
        offsets.windows(2).map(list).collect()
    };
    let of_map = |key: &TypeKind, value: &TypeKind| -> Result<Vec<u128>> {
        let map = column.as_map();
        let entries = of_values(key, map.keys())?.into_iter().zip(of_values(value, map.values())?);
        Ok(fold(map.value_offsets(), entries.map(|(key, value)| joined(key, value)).collect(), u128::wrapping_add))
    };
    let mut values = match kind {
        TypeKind::Array(item) => {
            let list = column.as_list::<i32>();
            fold(list.value_offsets(), of_values(&item.kind, list.values())?, joined)
        }
        TypeKind::Map(key, value) => of_map(&key.kind, &value.kind)?,
        TypeKind::Multiset(key) => of_map(&key.kind, &TypeKind::Int)?,
        TypeKind::Row(fields) => of_rows(fields, column.as_struct().columns())?,
        _ => to_text(column, kind)?.iter().map(|text| xxh3_128(text.unwrap_or_default().as_bytes())).collect(),
    };
    values.resize(column.len(), 1);
    (0..column.len()).filter(|&row| column.is_null(row)).for_each(|row| values[row] = 0);
    Ok(values)
}
