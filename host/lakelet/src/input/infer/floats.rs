//! Floats that only stand for integers, as pandas makes of a column that has a null.

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Schema};

use crate::input::error::Result;
use crate::input::target::Target;

/// Beyond this, a float has lost the digits of the integer that it may have been.
const LARGEST_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// The schema of rows in memory, such that their whole floats do not widen the table's integers.
pub fn with_integers(given: &Schema, table: &Schema, rows: &[RecordBatch]) -> Result<Schema> {
    let target = Target::new(table.fields());
    let mut rows = rows.iter().filter(|batch| batch.num_columns() == given.fields().len()).cloned();
    as_integers(given, |field| target.type_of(field.name()).is_some_and(DataType::is_integer), || Ok(rows.next()))
}

/// The schema, with each of the chosen float columns as the narrowest integer that holds it, if one does.
pub(in crate::input) fn as_integers(
    schema: &Schema,
    is_chosen: impl Fn(&Field) -> bool,
    mut next_batch: impl FnMut() -> Result<Option<RecordBatch>>,
) -> Result<Schema> {
    let fields = schema.fields().iter().enumerate();
    let chosen = fields.filter(|(_, field)| field.data_type().is_floating() && is_chosen(field));
    let mut whole: Vec<_> = chosen.map(|(place, _)| (place, 0.0_f64)).collect();
    while !whole.is_empty()
        && let Some(batch) = next_batch()?
    {
        for (place, largest) in &mut whole {
            for value in cast(batch.column(*place), &DataType::Float64)?.as_primitive::<Float64Type>().iter().flatten()
            {
                // Two's complement reaches one further below zero.
                *largest = if value.fract() == 0.0 { largest.max(value.max(-value - 1.0)) } else { f64::INFINITY };
            }
        }
        whole.retain(|(_, largest)| *largest <= LARGEST_EXACT);
    }
    let mut fields = schema.fields().to_vec();
    for (place, largest) in whole {
        let integer = match (largest as u64).checked_ilog2() {
            None | Some(..7) => DataType::Int8,
            Some(7..15) => DataType::Int16,
            Some(15..31) => DataType::Int32,
            Some(_) => DataType::Int64,
        };
        fields[place] = Field::new(fields[place].name(), integer, true).into();
    }
    Ok(Schema::new(fields))
}
