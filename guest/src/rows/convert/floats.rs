//! Floats as input, and exact numbers into FLOAT and DOUBLE.
//!
//! A float stands both for its exact value and for its shortest decimal spelling,
//! so 0.1 passes between FLOAT, DOUBLE and DECIMAL while no digit is ever dropped.

use std::fmt::{LowerExp, Write};
use std::ops::Div;
use std::str::FromStr;

use arrow_array::types::{Decimal128Type, Float16Type, Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType};
use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use arrow_schema::DataType as Arrow;

use super::fault::Flaw;
use super::numbers::{Digits, integer_range, largest_decimal};
use super::parse;
use super::scalars::{Scalars, any, cast, from_integers};
use crate::base::error::Result;
use crate::model::types::TypeKind;

pub trait Float: ArrowNativeType + Into<f64> + Div<Output = Self> + FromStr + LowerExp {
    type Arrow: ArrowPrimitiveType<Native = Self>;
    /// Java's `Float.NaN` or `Double.NaN`. Keys are hashed by their bits, so there must be only one.
    const CANONICAL_NAN: Self;
    /// Integers up to here are exact.
    const EXACT_INTEGERS: u64;
    /// Powers of ten up to this exponent are exact.
    const EXACT_POWERS: i32;
    /// Decimals whose digits are below this come back unchanged.
    const SAFE_DIGITS: u64;

    fn nearest(value: f64) -> Self;
    fn is_other_nan(self) -> bool;

    fn canonical(self) -> Self {
        if self.is_other_nan() { Self::CANONICAL_NAN } else { self }
    }
}

macro_rules! float {
    ($native:ty, $arrow:ty, nan: $nan:expr, exact_powers: $powers:expr) => {
        impl Float for $native {
            type Arrow = $arrow;
            const CANONICAL_NAN: Self = Self::from_bits($nan);
            const EXACT_INTEGERS: u64 = 1 << Self::MANTISSA_DIGITS;
            const EXACT_POWERS: i32 = $powers;
            const SAFE_DIGITS: u64 = 10_u64.pow(Self::DIGITS);

            fn nearest(value: f64) -> Self {
                value as Self
            }

            fn is_other_nan(self) -> bool {
                self.is_nan() & (self.to_bits() != $nan)
            }
        }
    };
}

float!(f32, Float32Type, nan: 0x7fc0_0000, exact_powers: 10);
float!(f64, Float64Type, nan: 0x7ff8_0000_0000_0000, exact_powers: 22);

pub fn convert(input: &Scalars) -> Result<ArrayRef> {
    match (input.source.data_type(), input.kind) {
        (Arrow::Float32, TypeKind::Float) => Ok(pass(input, input.values::<Float32Type>())),
        (Arrow::Float64, TypeKind::Double) => Ok(pass(input, input.values::<Float64Type>())),
        (Arrow::Float16, _) => convert_floats(input, &cast(input.values::<Float16Type>(), f32::from)),
        (Arrow::Float32, _) => convert_floats(input, input.values::<Float32Type>()),
        _ => convert_floats(input, input.values::<Float64Type>()),
    }
}

fn pass<F: Float>(input: &Scalars, values: &ScalarBuffer<F>) -> ArrayRef {
    input.finish::<F::Arrow>(if any(values, F::is_other_nan) { cast(values, F::canonical) } else { values.clone() })
}

fn convert_floats<F: Float>(input: &Scalars, values: &[F]) -> Result<ArrayRef> {
    let mut text = String::new();
    match *input.kind {
        TypeKind::Double => Ok(input.finish::<Float64Type>(cast(values, |value| f64::canonical(value.into())))),
        TypeKind::Float => Ok(input.finish::<Float32Type>(input.map(values, |value| narrow(value.into(), &mut text))?)),
        TypeKind::Decimal { precision, scale } => {
            let largest = largest_decimal(precision);
            let values = input.map(values, |value| {
                parse::decimal(spelled(&mut text, format_args!("{value:e}")).as_bytes(), scale, largest)
            })?;
            Ok(input.finish::<Decimal128Type>(values))
        }
        _ => {
            let range = integer_range(input.kind).ok_or_else(|| input.incompatible())?;
            Ok(from_integers(input.map(values, |value| whole(value.into(), range))?, input.nulls.clone(), input.kind))
        }
    }
}

fn spelled<'a>(text: &'a mut String, value: std::fmt::Arguments) -> &'a str {
    text.clear();
    // Writing to a String cannot fail.
    let _ = text.write_fmt(value);
    text
}

fn narrow(value: f64, text: &mut String) -> std::result::Result<f32, Flaw> {
    let narrowed = value as f32;
    if value.is_nan() || f64::from(narrowed) == value {
        Ok(narrowed.canonical())
    } else if narrowed.is_infinite() {
        Err(Flaw::Range)
    } else if spelled(text, format_args!("{narrowed:e}")).parse() == Ok(value) {
        Ok(narrowed)
    } else {
        Err(Flaw::Inexact)
    }
}

fn whole(value: f64, (min, max): (i64, i64)) -> std::result::Result<i64, Flaw> {
    if value.is_nan() {
        Err(Flaw::Spelling)
    } else if value < min as f64 || value >= max as f64 + 1.0 {
        Err(Flaw::Range)
    } else if value.trunc() != value {
        Err(Flaw::Fraction)
    } else {
        Ok(value as i64)
    }
}

pub fn convert_digits(input: &Scalars, digits: &Digits, scale: i32) -> Result<ArrayRef> {
    match input.kind {
        TypeKind::Float => digits_to::<f32>(input, digits, scale),
        _ => digits_to::<f64>(input, digits, scale),
    }
}

fn digits_to<F: Float>(input: &Scalars, digits: &Digits, scale: i32) -> Result<ArrayRef> {
    // One division of two exact floats is rounded correctly.
    let (below, divisor) = match scale {
        0 => (F::EXACT_INTEGERS + 1, 1.0),
        1.. if scale <= F::EXACT_POWERS => (F::SAFE_DIGITS, 10_u128.pow(scale.unsigned_abs()) as f64),
        _ => (0, 1.0),
    };
    let mut texts = [String::new(), String::new()];
    let mut to_float = |small: Option<i64>, digits: &dyn std::fmt::Display| match small {
        Some(small) if small.unsigned_abs() < below => Ok(F::nearest(small as f64) / F::nearest(divisor)),
        _ => {
            let [given, kept] = &mut texts;
            same_number(spelled(given, format_args!("{digits}e{}", -scale)), kept)
        }
    };
    Ok(input.finish::<F::Arrow>(match digits {
        Digits::Narrow(values) => input.map(values, |value| to_float(Some(value), &value))?,
        Digits::Wide(values) => input.map(values, |value| to_float(value.try_into().ok(), &value))?,
        Digits::Huge(values) => input.map(values, |value| to_float(value.to_i64(), &value))?,
    }))
}

/// The float that stands for a number in exponent notation, if one does.
fn same_number<F: Float>(given: &str, kept: &mut String) -> std::result::Result<F, Flaw> {
    fn significant(number: &str) -> impl Iterator<Item = u8> {
        let digits = number.split('e').next().unwrap_or_default();
        digits.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit)
    }
    let float: F = parse::float(given)?;
    // The second spelling has more digits than any Arrow decimal can.
    let same = significant(spelled(kept, format_args!("{float:e}"))).eq(significant(given))
        || significant(spelled(kept, format_args!("{float:.99e}"))).eq(significant(given));
    if same { Ok(float) } else { Err(Flaw::Inexact) }
}
