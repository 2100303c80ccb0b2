//! Picks rows from the parts of a column.

use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::ArrowError;

use crate::column::{Column, Strings, string_array};
use crate::span::SHORT;

/// Each row is a part and a place in it.
pub fn gather(parts: &[&dyn Array], rows: &[(usize, usize)]) -> Result<ArrayRef, ArrowError> {
    if 2 * rows.len() >= parts.iter().map(|part| part.len()).sum() {
        parts.iter().filter_map(|part| Column::of(*part)).for_each(Column::warm);
    }
    let of_one_type = |part: &&dyn Array| part.data_type() == parts[0].data_type();
    let strings: Option<Vec<_>> = parts.iter().map(|part| Strings::of(*part)).collect();
    let Some(strings) = strings.filter(|_| !parts.is_empty() && parts.iter().all(of_one_type)) else {
        return arrow_select::interleave::interleave(parts, rows);
    };
    let (offsets, total) = offsets(&strings, rows);
    let total = i32::try_from(total).map_err(|_| ArrowError::OffsetOverflowError(total as usize))? as usize;
    let mut bytes = vec![0; total + SHORT];
    copy(&strings, rows, &offsets, &mut bytes);
    bytes.truncate(total);
    let nulls = parts.iter().any(|part| part.null_count() > 0).then(|| {
        let nulls: Vec<_> = parts.iter().map(|part| part.nulls()).collect();
        let is_valid = |place: usize| nulls[rows[place].0].is_none_or(|nulls| nulls.is_valid(rows[place].1));
        NullBuffer::new(BooleanBuffer::collect_bool(rows.len(), is_valid))
    });
    // SAFETY: these are whole values of arrays of this type.
    Ok(unsafe { string_array(parts[0].data_type(), offsets, bytes, nulls) })
}

/// The offsets are valid only if the total length fits their type.
#[inline(never)]
fn offsets(parts: &[Strings], rows: &[(usize, usize)]) -> (Vec<i32>, u64) {
    let (mut offsets, mut total) = (vec![0; rows.len() + 1], 0);
    for (end, &(part, row)) in offsets[1..].iter_mut().zip(rows) {
        total += parts[part].extent(row..row + 1).len() as u64;
        *end = total as i32;
    }
    (offsets, total)
}

#[inline(never)]
fn copy(parts: &[Strings], rows: &[(usize, usize)], offsets: &[i32], target: &mut [u8]) {
    for (&start, &(part, row)) in offsets.iter().zip(rows) {
        parts[part].get(row).copy_to(&mut target[start as usize..]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples;

    #[test]
    fn the_rows_are_those_that_arrow_picks() {
        for seed in 0..20 {
            for (first, second) in samples::columns(seed, 90).iter().zip(samples::columns(seed + 1, 7)) {
                let rows: Vec<_> = (0..200).map(|n| if n % 3 == 0 { (1, n % 7) } else { (0, n * 31 % 90) }).collect();
                let parts = [first.as_ref(), second.as_ref()];
                let gathered = gather(&parts, &rows).unwrap();
                gathered.to_data().validate_full().unwrap();
                assert_eq!(&gathered, &arrow_select::interleave::interleave(&parts, &rows).unwrap());
            }
        }
    }
}
