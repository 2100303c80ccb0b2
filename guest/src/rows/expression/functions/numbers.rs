//! Arithmetic, and the functions of numbers. Integers are computed as BIGINT, and decimals with 38 digits.

use std::rc::Rc;

use arrow_arith::numeric;
use arrow_schema::ArrowError;

use super::cast::{adapted, cast, common};
use super::{Computed, Function, disputed, integer_of, mismatch, overflow, strict};
use crate::base::error::{Error, Result};
use crate::model::datum::Datum;
use crate::model::types::TypeKind;
use crate::rows::expression::evaluate::Values;
use crate::rows::expression::exact::{Exact, Parts, Rounding};
use crate::rows::expression::tree::{Family, Nature, Node, Op, Tree, decimal, is_float, is_integer, scale_of};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Plus,
    Minus,
    Times,
    Divided,
    Quotient,
    Remainder,
}

pub const FUNCTIONS: &[Function] = &[
    (&["abs"], 1..=1, |_, operands| signed(operands[0].clone(), i128::abs, f64::abs)),
    (&["sign"], 1..=1, |_, operands| {
        let sign =
            |value: &Datum| value.int().signum() + i128::from(value.float() > 0.0) - i128::from(value.float() < 0.0);
        Ok(strict(vec![number(operands[0].clone())?], TypeKind::BigInt, move |values| Ok(Datum::Int(sign(&values[0])))))
    }),
    (&["mod"], 2..=2, |_, operands| arithmetic(operands[0].clone(), Operator::Remainder, operands[1].clone())),
    (&["round"], 1..=2, |_, operands| rounded(operands, Rounding::Nearest)),
    (&["trunc"], 1..=2, |_, operands| rounded(operands, Rounding::TowardZero)),
    (&["floor"], 1..=1, |_, operands| rounded(operands, Rounding::Down)),
    (&["ceil", "ceiling"], 1..=1, |_, operands| rounded(operands, Rounding::Up)),
    (&["sqrt"], 1..=1, |_, operands| of_doubles(operands, |x, _| x.sqrt())),
    (&["exp"], 1..=1, |_, operands| of_doubles(operands, |x, _| x.exp())),
    (&["ln"], 1..=1, |_, operands| of_doubles(operands, |x, _| x.ln())),
    (&["log10"], 1..=1, |_, operands| of_doubles(operands, |x, _| x.log10())),
    (&["log2"], 1..=1, |_, operands| of_doubles(operands, |x, _| x.log2())),
    (&["power", "pow"], 2..=2, |_, operands| of_doubles(operands, f64::powf)),
    (&["isnan"], 1..=1, |_, operands| float_test(operands, f64::is_nan)),
    (&["isinf"], 1..=1, |_, operands| float_test(operands, f64::is_infinite)),
    (&["isfinite"], 1..=1, |_, operands| float_test(operands, f64::is_finite)),
];

pub fn number(tree: Tree) -> Result<Tree> {
    let tree = if tree.is_untyped() { Node::null(&TypeKind::BigInt) } else { adapted(tree, &TypeKind::BigInt)? };
    if Family::of(&tree.kind) == Family::Number { Ok(tree) } else { Err(mismatch("a number", &tree)) }
}

pub fn negative(tree: Tree) -> Result<Tree> {
    signed(tree, |value| -value, |value| -value)
}

fn signed(tree: Tree, whole: fn(i128) -> i128, float: fn(f64) -> f64) -> Result<Tree> {
    let tree = number(tree)?;
    let kind = if is_integer(&tree.kind) { TypeKind::BigInt } else { tree.kind.clone() };
    Ok(strict(vec![tree], kind, move |values| {
        Ok(if let Datum::Float(value) = values[0] {
            Datum::Float(float(value))
        } else {
            Datum::Int(whole(values[0].int()))
        })
    }))
}

pub fn arithmetic(left: Tree, operator: Operator, right: Tree) -> Result<Tree> {
    if [&left, &right].iter().any(|side| matches!(Family::of(&side.kind), Family::Moment | Family::Time)) {
        return of_dates(left, operator, right);
    }
    let (left, right) = (number(left)?, number(right)?);
    let kind = common(&left.kind, &right.kind)?;
    match operator {
        Operator::Divided if is_integer(&kind) => {
            let advice = "write a // b for a whole number, or CAST(a AS DOUBLE) / b for a fraction";
            Err(disputed("what / gives for two integers", advice))
        }
        _ if is_integer(&kind) => of_integers(left, operator, right),
        Operator::Quotient => Err(Error::invalid("// divides integers; write floor(a / b) or trunc(a / b)")),
        _ if is_float(&kind) => of_floats(left, operator, right, kind),
        Operator::Divided => of_floats(left, operator, right, TypeKind::Double),
        _ => of_decimals(left, operator, right),
    }
}

fn by_zero() -> Error {
    Error::invalid("division by zero")
}

fn of_integers(left: Tree, operator: Operator, right: Tree) -> Result<Tree> {
    let kernel = move |operands: &[Values], _| {
        let kernel = [numeric::add, numeric::sub, numeric::mul, numeric::div, numeric::div, numeric::rem];
        kernel[operator as usize](&operands[0], &operands[1]).map_err(|error| match error {
            ArrowError::DivideByZero => by_zero(),
            _ => overflow(&TypeKind::BigInt),
        })
    };
    let operands = vec![cast(left, &TypeKind::BigInt)?, cast(right, &TypeKind::BigInt)?];
    Ok(Node::tree(Op::Call(Rc::new(kernel), Nature::Any), operands, TypeKind::BigInt))
}

fn of_floats(left: Tree, operator: Operator, right: Tree, kind: TypeKind) -> Result<Tree> {
    let (are_exact, result) = (!is_float(&left.kind) && !is_float(&right.kind), kind.clone());
    Ok(strict(vec![cast(left, &kind)?, cast(right, &kind)?], kind, move |values| {
        let (left, right) = (values[0].float(), values[1].float());
        // A FLOAT's sum, product or quotient is the same when it is computed as a DOUBLE and then rounded.
        let value = match operator {
            Operator::Plus => left + right,
            Operator::Minus => left - right,
            Operator::Times => left * right,
            Operator::Remainder => left % right,
            _ if right == 0.0 && are_exact => return Err(by_zero()),
            _ => left / right,
        };
        unless_overflowed(value, values, &result)
    }))
}

/// An infinity may come only of another, or of a zero.
fn unless_overflowed(value: f64, operands: &[Datum], kind: &TypeKind) -> Computed {
    let is_infinite = if *kind == TypeKind::Float { (value as f32).is_infinite() } else { value.is_infinite() };
    let is_plain = |operand: &Datum| operand.float().is_finite() && operand.float() != 0.0;
    if is_infinite && operands.iter().all(is_plain) { Err(overflow(kind)) } else { Ok(Datum::Float(value)) }
}

fn of_decimals(left: Tree, operator: Operator, right: Tree) -> Result<Tree> {
    let scales = [&left, &right].map(|side| scale_of(&side.kind).unwrap_or(0));
    let scale = if operator == Operator::Times { scales[0] + scales[1] } else { scales[0].max(scales[1]) };
    if scale > 38 {
        return Err(Error::invalid("the product would have more than 38 fraction digits; round() or CAST a factor"));
    }
    Ok(strict(vec![left, right], decimal(scale), move |values| {
        let aligned = |side: usize| Exact::new(values[side].int(), scales[side]).at_scale(scale.into(), Rounding::Down);
        let digits = match operator {
            Operator::Times => values[0].int().checked_mul(values[1].int()),
            Operator::Remainder if values[1].int() == 0 => return Err(by_zero()),
            Operator::Remainder => aligned(0).zip(aligned(1)).and_then(|(left, right)| left.checked_rem(right)),
            Operator::Plus => aligned(0).zip(aligned(1)).and_then(|(left, right)| left.checked_add(right)),
            _ => aligned(0).zip(aligned(1)).and_then(|(left, right)| left.checked_sub(right)),
        };
        digits.map(Datum::Int).ok_or_else(|| overflow(&decimal(scale)))
    }))
}

/// Dates count days.
fn of_dates(left: Tree, operator: Operator, right: Tree) -> Result<Tree> {
    let right = if operator == Operator::Minus { adapted(right, &left.kind)? } else { right };
    let is_count = |side: &Tree| is_integer(&side.kind) || side.is_untyped();
    let (operands, kind) = match (&left.kind, operator, &right.kind) {
        (TypeKind::Date, Operator::Minus, TypeKind::Date) => (vec![left, right], TypeKind::BigInt),
        (TypeKind::Date, Operator::Plus | Operator::Minus, _) if is_count(&right) => {
            (vec![left, integer_of(&right)?], TypeKind::Date)
        }
        (_, Operator::Plus, TypeKind::Date) if is_count(&left) => (vec![right, integer_of(&left)?], TypeKind::Date),
        (left, _, right) => {
            let advice = "add an INTERVAL, or use date_diff()";
            return Err(Error::invalid(format!("there is no such arithmetic on {left} and {right}; {advice}")));
        }
    };
    let sign = if operator == Operator::Plus { 1 } else { -1 };
    Ok(super::rising(operands, kind, move |values| Ok(Datum::Int(values[0].int() + sign * values[1].int()))))
}

fn rounded(operands: Vec<Tree>, rounding: Rounding) -> Result<Tree> {
    let tree = number(operands[0].clone())?;
    let places = match operands.get(1).map(|places| (places.value(), is_integer(&places.kind))) {
        None => 0,
        Some((Some(Datum::Int(places @ -38..=38)), true)) => places as i32,
        Some(_) => return Err(Error::invalid("the count of digits must be a constant from -38 to 38")),
    };
    let Some(scale) = scale_of(&tree.kind) else {
        let (kind, factor) = (tree.kind.clone(), 10_u128.pow(places.unsigned_abs()) as f64);
        let round = [f64::floor, f64::ceil, f64::trunc, f64::round][rounding as usize];
        return Ok(strict(vec![tree], kind, move |values| {
            let value = values[0].float();
            let near = if places < 0 { round(value / factor) * factor } else { round(value * factor) / factor };
            Ok(Datum::Float(if near.is_finite() { near } else { value }))
        }));
    };
    let kept = places.min(scale.into());
    let kind = if is_integer(&tree.kind) { TypeKind::BigInt } else { decimal(kept.max(0) as u8) };
    Ok(strict(vec![tree], kind.clone(), move |values| {
        let digits = Exact::new(values[0].int(), scale).at_scale(kept, rounding);
        let digits = digits.and_then(|digits| Exact { digits, scale: kept }.at_scale(kept.max(0), rounding));
        digits.map(Datum::Int).ok_or_else(|| overflow(&kind))
    }))
}

fn doubles(operands: Vec<Tree>) -> Result<Vec<Tree>> {
    operands.into_iter().map(|operand| cast(number(operand)?, &TypeKind::Double)).collect()
}

fn of_doubles(operands: Vec<Tree>, compute: fn(f64, f64) -> f64) -> Result<Tree> {
    Ok(strict(doubles(operands)?, TypeKind::Double, move |values| {
        unless_overflowed(compute(values[0].float(), values[values.len() - 1].float()), values, &TypeKind::Double)
    }))
}

fn float_test(operands: Vec<Tree>, test: fn(f64) -> bool) -> Result<Tree> {
    Ok(strict(doubles(operands)?, TypeKind::Boolean, move |values| Ok(Datum::Int(test(values[0].float()).into()))))
}
