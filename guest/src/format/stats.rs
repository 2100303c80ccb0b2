//! Column statistics. Readers skip files by them, so a bound is true or absent.

use arrow_array::{Array, ArrayRef};
use serde::{Deserialize, Serialize};

use super::binary_row;
use crate::base::error::Result;
use crate::model::datum::{Cells, Datum, Row};
use crate::model::schema::StatsMode;
use crate::model::types::TypeKind;

/// What is known of the values in one column.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnStats {
    /// The least and greatest value; absent for nested types and where all are null.
    pub bounds: Option<(Datum<'static>, Datum<'static>)>,
    pub nulls: u64,
}

impl ColumnStats {
    pub fn of(array: &dyn Array) -> Result<Self> {
        let bounds = if array.data_type().is_nested() { None } else { Cells::new(array)?.bounds() };
        Ok(Self { bounds, nulls: array.null_count() as u64 })
    }

    pub fn of_parts(parts: &[ArrayRef]) -> Result<Self> {
        let mut stats = Self::default();
        for part in parts {
            stats.merge(Self::of(part)?);
        }
        Ok(stats)
    }

    pub fn of_value(value: Datum<'static>) -> Self {
        Self { nulls: value.is_null().into(), bounds: (!value.is_null()).then(|| (value.clone(), value)) }
    }

    pub fn merge(&mut self, other: Self) {
        self.nulls += other.nulls;
        self.bounds = match (self.bounds.take(), other.bounds) {
            (Some((a_least, a_greatest)), Some((least, greatest))) => {
                Some((a_least.min(least), a_greatest.max(greatest)))
            }
            (ours, theirs) => ours.or(theirs),
        };
    }

    pub fn has_nan(&self) -> bool {
        matches!(self.bounds, Some((_, Datum::Float(greatest))) if greatest.is_nan())
    }

    pub(super) fn bounds_to_store(&self, kind: &TypeKind, mode: StatsMode) -> Option<(Datum<'static>, Datum<'static>)> {
        // Readers disagree on where NaN belongs, and Java's `ParquetSimpleStatsExtractor` keeps no bounds finer than
        // microseconds.
        if self.has_nan() || matches!(kind, TypeKind::Timestamp { precision: 7.., .. }) {
            return None;
        }
        match (mode, self.bounds.as_ref()?) {
            (StatsMode::None | StatsMode::Counts, _) => None,
            (StatsMode::Truncate(length), (Datum::Bytes(least), Datum::Bytes(greatest))) => {
                let (least, greatest) = if kind.is_text() {
                    truncate_text(str::from_utf8(least).ok()?, str::from_utf8(greatest).ok()?, length)?
                } else {
                    (
                        least.iter().copied().take(length).collect(),
                        raised_prefix(greatest, length, |b| b.checked_add(1))?,
                    )
                };
                Some((Datum::Bytes(least.into()), Datum::Bytes(greatest.into())))
            }
            (_, bounds) => Some(bounds.clone()),
        }
    }
}

fn truncate_text(least: &str, greatest: &str, length: usize) -> Option<(Vec<u8>, Vec<u8>)> {
    let greatest: Vec<char> = greatest.chars().take(length + 1).collect();
    let greatest: String = raised_prefix(&greatest, length, |c| (c..=char::MAX).nth(1))?.into_iter().collect();
    Some((least.chars().take(length).collect::<String>().into_bytes(), greatest.into_bytes()))
}

/// At most `length` units that are no less than `units`, if there are such.
fn raised_prefix<T: Copy>(units: &[T], length: usize, successor: impl Fn(T) -> Option<T>) -> Option<Vec<T>> {
    if units.len() <= length {
        return Some(units.to_vec());
    }
    let (place, raised) = (0..length).rev().find_map(|place| Some((place, successor(units[place])?)))?;
    Some([&units[..place], &[raised]].concat())
}

/// Statistics of several columns, as a manifest holds them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stats {
    #[serde(with = "serde_bytes")]
    pub min_values: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub max_values: Vec<u8>,
    pub null_counts: Vec<Option<i64>>,
}

/// What `Stats` says of one column. A null bound is unknown.
#[derive(Clone, Debug)]
pub struct Claim {
    pub least: Datum<'static>,
    pub greatest: Datum<'static>,
    pub nulls: Option<i64>,
}

impl Stats {
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a TypeKind, &'a ColumnStats, StatsMode)>) -> Self {
        let (mut types, mut least, mut greatest, mut null_counts) = (Vec::new(), Row::new(), Row::new(), Vec::new());
        for (kind, stats, mode) in columns {
            let bounds = stats.bounds_to_store(kind, mode).unwrap_or((Datum::Null, Datum::Null));
            types.push(kind.clone());
            least.push(bounds.0);
            greatest.push(bounds.1);
            null_counts.push((mode != StatsMode::None).then_some(stats.nulls as i64));
        }
        Self::from_rows(&types, &least, &greatest, null_counts)
    }

    /// With every bound kept, as partitions need them.
    pub fn exact(types: &[TypeKind], columns: Vec<ColumnStats>) -> Self {
        let null_counts = columns.iter().map(|column| Some(column.nulls as i64)).collect();
        let bounds = columns.into_iter().map(|column| column.bounds.unwrap_or((Datum::Null, Datum::Null)));
        let (least, greatest): (Row, Row) = bounds.unzip();
        Self::from_rows(types, &least, &greatest, null_counts)
    }

    fn from_rows(types: &[TypeKind], least: &[Datum], greatest: &[Datum], null_counts: Vec<Option<i64>>) -> Self {
        Self {
            min_values: binary_row::encode(types, least),
            max_values: binary_row::encode(types, greatest),
            null_counts,
        }
    }

    /// Gives nothing if these are not statistics of such columns.
    pub fn claims(&self, types: &[TypeKind]) -> Option<Vec<Claim>> {
        let bounds =
            binary_row::decode(types, &self.min_values)?.into_iter().zip(binary_row::decode(types, &self.max_values)?);
        let nulls = |place: usize| self.null_counts.get(place).copied().flatten();
        Some(
            bounds
                .enumerate()
                .map(|(place, (least, greatest))| Claim { least, greatest, nulls: nulls(place) })
                .collect(),
        )
    }
}

impl Claim {
    pub fn allows(&self, value: &Datum) -> bool {
        if value.is_null() {
            return self.nulls != Some(0);
        }
        self.least <= *value && (self.greatest.is_null() || *value <= self.greatest)
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{Float64Array, StringArray};

    use super::*;

    fn stored(kind: TypeKind, array: &dyn Array, mode: StatsMode) -> Claim {
        let stats = Stats::new([(&kind, &ColumnStats::of(array).unwrap(), mode)]);
        stats.claims(&[kind]).unwrap().remove(0)
    }

    #[test]
    fn a_truncated_maximum_is_raised() {
        for (value, least, greatest) in [
            ("ab", "ab", Some("ab")),
            ("abc", "ab", Some("ac")),
            ("a\u{d7ff}c", "a\u{d7ff}", Some("a\u{e000}")),
            ("a\u{10ffff}c", "a\u{10ffff}", Some("b")),
            ("\u{10ffff}\u{10ffff}c", "", None),
        ] {
            let claim = stored(TypeKind::VarChar(9), &StringArray::from(vec![value]), StatsMode::Truncate(2));
            let text = |text: &'static str| Datum::Bytes(text.as_bytes().into());
            let expected = greatest.map_or((Datum::Null, Datum::Null), |greatest| (text(least), text(greatest)));
            assert!(claim.allows(&text(value)));
            assert_eq!((claim.least, claim.greatest), expected);
        }
    }

    #[test]
    fn a_column_with_nan_has_no_bounds() {
        let claim =
            stored(TypeKind::Double, &Float64Array::from(vec![Some(1.0), Some(f64::NAN), None]), StatsMode::Full);
        assert_eq!((claim.least, claim.greatest, claim.nulls), (Datum::Null, Datum::Null, Some(1)));
    }
}
