//! Types for JSON values that state none.

use crate::model::types::{MAX_LENGTH, TypeKind};

pub const TEXT: TypeKind = TypeKind::VarChar(MAX_LENGTH);

/// The type of a column after one more value, which is not null.
pub fn holding_value(was: Option<TypeKind>, json: &str) -> TypeKind {
    let seen = kind_of(json);
    match was {
        None if seen.is_integer() => TypeKind::BigInt,
        None => seen,
        Some(TypeKind::Double) if fits_double(json) => TypeKind::Double,
        Some(TypeKind::Double) => TEXT,
        Some(was) if was.is_integer() && seen.is_integer() && seen.digits() > was.digits() => TypeKind::BigInt,
        Some(was) if was.is_integer() || was == TypeKind::Boolean => holding_both(&was, &seen),
        // Such a type was declared, and the write judges the value.
        Some(was) => was,
    }
}

pub fn holding_both(was: &TypeKind, other: &TypeKind) -> TypeKind {
    match (was, other) {
        (TypeKind::Array(was), TypeKind::Array(other)) => {
            TypeKind::Array(holding_both(&was.kind, &other.kind).nullable().into())
        }
        _ if let Some(wider) = was.widened_for(other) => wider,
        _ if other.widening_to(was).is_some() => was.clone(),
        _ if other.is_nested() && was.is_nested() => other.clone(),
        _ => TEXT,
    }
}

/// The narrowest type for a JSON value. Arrays and objects stay JSON, as text.
fn kind_of(json: &str) -> TypeKind {
    match json.parse::<i128>() {
        Ok(number) if i8::try_from(number).is_ok() => TypeKind::TinyInt,
        Ok(number) if i16::try_from(number).is_ok() => TypeKind::SmallInt,
        Ok(number) if i32::try_from(number).is_ok() => TypeKind::Int,
        Ok(number) if i64::try_from(number).is_ok() => TypeKind::BigInt,
        Ok(number) if u64::try_from(number).is_ok() => TypeKind::Decimal { precision: 20, scale: 0 },
        _ if matches!(json, "true" | "false") => TypeKind::Boolean,
        _ if fits_double(json) => TypeKind::Double,
        _ => TEXT,
    }
}

/// Whether it is a number of which a double gives back every digit.
fn fits_double(json: &str) -> bool {
    let digits = |text: &str| {
        let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    };
    let Some(number) = json.parse::<f64>().ok().filter(|number| number.is_finite()) else { return false };
    let given = digits(json);
    given.len() <= 17 && digits(&format!("{number:.*e}", given.len().saturating_sub(1))) == given
}
