//! Floats as Java's `Double.toString` and `Float.toString` spell them, which changed in Java 19.

use std::fmt::LowerExp;

/// As from Java 19 on.
pub fn spell<T: Copy + Into<f64> + LowerExp + ToString>(value: T) -> String {
    let with_point = |digits: &str| if digits.contains('.') { digits.to_owned() } else { format!("{digits}.0") };
    let size = value.into().abs();
    if !size.is_finite() {
        return value.to_string().replace("inf", "Infinity");
    }
    match scientific(value).split_once('e') {
        Some((digits, power)) if size != 0.0 && !(1e-3..1e7).contains(&size) => format!("{digits}E{power}"),
        _ => with_point(&value.to_string()),
    }
}

/// Java takes the closest spelling of at least two digits.
fn scientific(value: impl LowerExp) -> String {
    Some(format!("{value:e}")).filter(|text| text.contains('.')).unwrap_or_else(|| format!("{value:.1e}"))
}

/// Whether earlier releases of Java are sure to spell it the same. Theirs is often a longer spelling, as
/// `1.9999999999999998E23` is of 2e23.
pub fn has_one_spelling(value: f64, is_single: bool) -> bool {
    let size = value.abs();
    if !size.is_finite() {
        return true;
    }
    let (text, least, least_normal, gaps_from) = match is_single {
        true => (scientific(size as f32), f32::from_bits(1).into(), f32::MIN_POSITIVE.into(), (1_u64 << 25) as f64),
        false => (scientific(size), f64::from_bits(1), f64::MIN_POSITIVE, (1_u64 << 54) as f64),
    };
    let (digits, power) = text.split_once('e').unwrap_or_default();
    let decimals = digits.len().saturating_sub(2);
    // No double has more digits.
    let exact = format!("{size:.767e}");
    let rest = exact.strip_prefix(digits);
    if rest.is_some_and(|rest| rest.trim_start_matches('0').starts_with('e')) {
        return true;
    }
    if size < least_normal {
        return size == least;
    }
    // Of a large number they give needless digits, miscount the last, or avoid a spelling halfway between two floats.
    let last_place = power.parse::<i32>().unwrap_or(0) - decimals as i32;
    let is_large = size >= gaps_from && (size < 1e26 || last_place <= 23);
    // Above a power of two they allow only the narrower margin that lies below it.
    let is_above_power = size.to_bits() << 12 == 0 && rest.is_none();
    // Of two spellings that are as close, Java takes the even one.
    !is_large && !is_above_power && text == format!("{size:.decimals$e}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_values_that_java_17_spells_otherwise_are_known() {
        for value in [0.0, -0.1, 1.0 / 3.0, 1e7, 1e22, 1e30, 5e-324, f64::MAX, f64::NAN] {
            assert!(has_one_spelling(value, false), "{value}");
        }
        for value in [2e23, -1e23, 7.168e25, 1.802480951020749e16, 2.848094538889218e-306] {
            assert!(!has_one_spelling(value, false), "{value}");
        }
        for (value, expected) in [(0.1, true), (1e10, true), (f32::MAX, true), (1e15, false), (2147483648.0, false)] {
            assert_eq!(has_one_spelling(value.into(), true), expected, "{value}");
        }
    }
}
