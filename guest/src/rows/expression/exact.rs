//! Numbers as digits and a power of ten, so that moving between scales loses nothing unseen.

use std::cmp::Ordering;

use crate::model::datum::Datum;

#[derive(Clone, Copy, Debug)]
pub struct Exact {
    pub digits: i128,
    /// How many of the digits are a fraction. It may be negative.
    pub scale: i32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Down,
    Up,
    TowardZero,
    /// A half goes away from zero.
    Nearest,
}

impl Exact {
    pub fn new(digits: i128, scale: u8) -> Self {
        Self { digits, scale: scale.into() }
    }

    /// Such as `-1.50` or `2e3`, if it has no more digits than fit.
    pub fn parse(text: &str) -> Option<Self> {
        let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits = format!("{whole}{fraction}").parse().ok().filter(|_| !fraction.starts_with(['+', '-']))?;
        Some(Self {
            digits,
            scale: i32::from(i16::try_from(fraction.len()).ok()?) - i32::from(exponent.parse::<i16>().ok()?),
        })
    }

    /// A whole float stands for its exact value, and any other for its shortest spelling.
    pub fn of_float(value: f64) -> Option<Self> {
        if value.fract() == 0.0 && value.abs() < i128::MAX as f64 {
            return Some(Self::new(value as i128, 0));
        }
        Self::parse(&format!("{value:e}"))
    }

    /// Its digits at another scale. Gives nothing if they are too many.
    pub fn at_scale(self, scale: i32, rounding: Rounding) -> Option<i128> {
        let factor = 10_i128.checked_pow(scale.abs_diff(self.scale));
        if scale >= self.scale {
            return if self.digits == 0 { Some(0) } else { self.digits.checked_mul(factor?) };
        }
        let (whole, rest) = factor.map_or((0, self.digits), |factor| (self.digits / factor, self.digits % factor));
        let goes_away_from_zero = match rounding {
            Rounding::Down => rest < 0,
            Rounding::Up => rest > 0,
            Rounding::TowardZero => false,
            Rounding::Nearest => factor.is_some_and(|factor| rest.abs() >= factor / 2),
        };
        Some(whole + if goes_away_from_zero { rest.signum() } else { 0 })
    }

    pub fn is_whole(self) -> bool {
        self.at_scale(0, Rounding::Down) == self.at_scale(0, Rounding::Up)
    }

    pub fn compare(self, other: Self) -> Ordering {
        let scale = self.scale.max(other.scale);
        // Only one side grows, so if it overflows it lies beyond the other.
        let widened = |it: Self| it.at_scale(scale, Rounding::Down).unwrap_or(it.digits.signum() * i128::MAX);
        widened(self).cmp(&widened(other))
    }

    pub fn to_float(self) -> f64 {
        match (i64::try_from(self.digits), self.scale) {
            (Ok(digits), 0) => digits as f64,
            // One division of two exact floats is rounded correctly.
            (Ok(digits), 1..=22) if digits.unsigned_abs() < 1 << 53 => {
                digits as f64 / 10_u128.pow(self.scale.unsigned_abs()) as f64
            }
            _ => format!("{}e{}", self.digits, -self.scale).parse().unwrap_or(f64::NAN),
        }
    }
}

/// The parts of a value whose type the binder has checked.
pub trait Parts {
    fn int(&self) -> i128;
    fn float(&self) -> f64;
    fn bytes(&self) -> &[u8];

    fn text(&self) -> &str {
        str::from_utf8(self.bytes()).unwrap_or_default()
    }
}

impl Parts for Datum<'_> {
    fn int(&self) -> i128 {
        if let Self::Int(value) = self { *value } else { 0 }
    }

    fn float(&self) -> f64 {
        if let Self::Float(value) = self { *value } else { 0.0 }
    }

    fn bytes(&self) -> &[u8] {
        if let Self::Bytes(bytes) = self { bytes } else { &[] }
    }
}
