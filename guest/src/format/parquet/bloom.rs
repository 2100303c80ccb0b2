//! Parquet's own Bloom filters, which hash each value as a plain page spells it.

use arrow_array::ArrayRef;
use parquet::basic::{LogicalType, TimeUnit, Type as Physical};
use parquet::bloom_filter::Sbbf;
use parquet::schema::types::ColumnDescriptor;

use crate::base::error::Result;
use crate::model::datum::{Cells, Datum};
use crate::model::schema::ParquetBloom;

/// The default of Java's `ParquetProperties`.
const MOST_BYTES: f64 = (1 << 20) as f64;

/// For a column of scalars. Readers ask no filter about booleans or INT96.
pub(super) fn filter(wanted: &ParquetBloom, leaf: &ColumnDescriptor, parts: &[ArrayRef]) -> Result<Option<Sbbf>> {
    let physical = leaf.physical_type();
    if matches!(physical, Physical::BOOLEAN | Physical::INT96) {
        return Ok(None);
    }
    let values = wanted.distinct_values.unwrap_or(parts.iter().map(|part| part.len() as u64).sum());
    // By the specification's formula, in which a value sets eight bits.
    let bytes = -(values as f64) / (1.0 - wanted.false_positives.powf(1.0 / 8.0)).ln();
    let mut filter = Sbbf::new_with_num_of_bytes(bytes.min(MOST_BYTES) as usize);
    let unit = match leaf.logical_type_ref() {
        Some(LogicalType::Timestamp(timestamp)) if timestamp.unit == TimeUnit::MILLIS => 1_000_000,
        Some(LogicalType::Timestamp(_)) => 1000,
        _ => 1,
    };
    for part in parts {
        let cells = Cells::new(part)?;
        for row in 0..part.len() {
            match (cells.get(row), physical) {
                (Datum::Null, _) => {}
                (Datum::Int(value), Physical::INT32) => filter.insert(&(value as i32)),
                (Datum::Int(value), Physical::INT64) => filter.insert(&(value.div_euclid(unit) as i64)),
                (Datum::Int(value), _) => filter.insert(&value.to_be_bytes()[16 - leaf.type_length() as usize..]),
                (Datum::Float(value), Physical::FLOAT) => filter.insert(&(value as f32)),
                (Datum::Float(value), _) => filter.insert(&value),
                (Datum::Bytes(bytes), _) => filter.insert(&*bytes),
            }
        }
    }
    if wanted.distinct_values.is_none() {
        filter.fold_to_target_fpp(wanted.false_positives);
    }
    Ok(Some(filter))
}
