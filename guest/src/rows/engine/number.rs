//! `sum` and `product`.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::builder::{Decimal128Builder, Float64Builder};
use arrow_array::{Array, ArrayRef};
use arrow_buffer::i256;

use super::script::{ActionFilter, Reducer, Script};
use crate::base::error::{Error, Result};
use crate::model::datum::{Cells, Datum, column};
use crate::model::types::TypeKind;

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Sum,
    Product,
}

/// The values of an integer type, or the unscaled ones of a decimal.
pub struct Exactness {
    pub range: RangeInclusive<i128>,
    /// The unscaled value of 1, for a decimal.
    pub unit: Option<i128>,
}

pub fn exactness(kind: &TypeKind) -> Option<Exactness> {
    let (greatest, unit) = match kind {
        TypeKind::TinyInt => (i8::MAX.into(), None),
        TypeKind::SmallInt => (i16::MAX.into(), None),
        TypeKind::Int => (i32::MAX.into(), None),
        TypeKind::BigInt => (i64::MAX.into(), None),
        TypeKind::Decimal { precision, scale } => {
            (10_i128.pow((*precision).into()) - 1, Some(10_i128.pow((*scale).into())))
        }
        _ => return None,
    };
    Some(Exactness { range: -greatest - i128::from(unit.is_none())..=greatest, unit })
}

/// `steps` holds the value of each step of the script.
pub fn fold(
    operator: Operator,
    kind: &TypeKind,
    steps: &ArrayRef,
    script: &Script,
    action_filter: ActionFilter,
) -> Result<ArrayRef> {
    let cells = Cells::new(steps)?;
    let Some(Exactness { range, unit }) = exactness(kind) else {
        let results = Float64Builder::with_capacity(script.keys());
        let mut floats = Floats { operator, single: *kind == TypeKind::Float, cells, results };
        script.play(action_filter, &mut floats)?;
        return narrowed(&floats.results.finish(), kind);
    };
    let results = Decimal128Builder::with_capacity(script.keys());
    let mut exact = Exact { operator, kind, range, unit, cells, results };
    script.play(action_filter, &mut exact)?;
    let results = exact.results.finish();
    Ok(match unit {
        Some(_) => Arc::new(results.with_data_type(steps.data_type().clone())),
        None => narrowed(&results, kind)?,
    })
}

fn narrowed(results: &dyn Array, kind: &TypeKind) -> Result<ArrayRef> {
    let cells = Cells::new(results)?;
    column(kind, &(0..results.len()).map(|row| cells.get(row)).collect::<Vec<_>>())
}

/// Integers and unscaled decimals.
struct Exact<'a> {
    operator: Operator,
    kind: &'a TypeKind,
    range: RangeInclusive<i128>,
    /// The unscaled value of 1, for a decimal.
    unit: Option<i128>,
    cells: Cells,
    results: Decimal128Builder,
}

impl Exact<'_> {
    fn fitted(&self, value: Option<i128>) -> Result<Option<i128>> {
        if value.is_some_and(|value| self.range.contains(&value)) {
            return Ok(value);
        }
        let result = if self.operator == Operator::Sum { "sum" } else { "product" };
        Err(Error::invalid(format!(
            "the {result} overflows {}; `lakelet alter` with `set-type` widens a column",
            self.kind
        )))
    }
}

impl Reducer for Exact<'_> {
    type Value = i128;

    fn load(&self, step: usize) -> Option<i128> {
        if let Datum::Int(value) = self.cells.get(step) { Some(value) } else { None }
    }

    fn add(&mut self, earlier: Option<i128>, later: Option<i128>) -> Result<Option<i128>> {
        let (Some(a), Some(b)) = (earlier, later) else { return Ok(earlier.or(later)) };
        self.fitted(match (self.operator, self.unit) {
            (Operator::Sum, _) => a.checked_add(b),
            (Operator::Product, None) => a.checked_mul(b),
            (Operator::Product, Some(unit)) => scaled(a, b, unit),
        })
    }

    fn retract(&self, held: Option<i128>, gone: Option<i128>) -> Result<Option<i128>> {
        let Some(gone) = gone else { return Ok(held) };
        self.fitted(match (self.operator, held, self.unit) {
            (Operator::Sum, ..) => held.unwrap_or(0).checked_sub(gone),
            (_, None, _) => return Ok(None),
            _ if gone == 0 => return Err(Error::invalid("retracting 0 from a product divides by zero")),
            (_, Some(held), None) => held.checked_div(gone),
            (_, Some(held), Some(_)) if !has_finite_digits(held, gone) => {
                return Err(Error::invalid("the retraction leaves a product whose digits never end"));
            }
            (_, Some(held), Some(unit)) => scaled(held, unit, gone),
        })
    }

    fn finish(&mut self, value: Option<i128>) -> Result<()> {
        self.results.append_option(value);
        Ok(())
    }
}

/// `value * factor / divisor`, with halves rounded away from zero.
fn scaled(value: i128, factor: i128, divisor: i128) -> Option<i128> {
    let [a, b, c] = [value, factor, divisor].map(|number| i256::from_parts(number.unsigned_abs(), 0));
    let half = i256::from_parts(divisor.unsigned_abs() / 2, 0);
    let size = a.checked_mul(b)?.checked_add(half)?.checked_div(c)?.to_i128()?;
    Some(size * value.signum() * factor.signum() * divisor.signum())
}

/// Java's `FieldProductAgg` divides decimals exactly before it rounds, and fails on a quotient such as 1/3. The divisor
/// is not 0.
fn has_finite_digits(dividend: i128, mut divisor: i128) -> bool {
    for factor in [2, 5] {
        while divisor % factor == 0 {
            divisor /= factor;
        }
    }
    dividend.unsigned_abs().is_multiple_of(divisor.unsigned_abs())
}

struct Floats {
    operator: Operator,
    single: bool,
    cells: Cells,
    results: Float64Builder,
}

impl Floats {
    /// One operation on two FLOATs, done in 64 bits and then rounded, gives what 32 bits give.
    fn rounded(&self, value: f64) -> f64 {
        if self.single { f64::from(value as f32) } else { value }
    }
}

impl Reducer for Floats {
    type Value = f64;

    fn load(&self, step: usize) -> Option<f64> {
        if let Datum::Float(value) = self.cells.get(step) { Some(value) } else { None }
    }

    fn add(&mut self, earlier: Option<f64>, later: Option<f64>) -> Result<Option<f64>> {
        let (Some(a), Some(b)) = (earlier, later) else { return Ok(earlier.or(later)) };
        Ok(Some(self.rounded(if self.operator == Operator::Sum { a + b } else { a * b })))
    }

    fn retract(&self, held: Option<f64>, gone: Option<f64>) -> Result<Option<f64>> {
        let Some(gone) = gone else { return Ok(held) };
        let value = match self.operator {
            Operator::Sum => Some(held.map_or(-gone, |held| held - gone)),
            Operator::Product => held.map(|held| held / gone),
        };
        Ok(value.map(|value| self.rounded(value)))
    }

    fn finish(&mut self, value: Option<f64>) -> Result<()> {
        // The sign of a computed NaN depends on the processor.
        self.results.append_option(value.map(|value| if value.is_nan() { f64::NAN } else { value }));
        Ok(())
    }
}
