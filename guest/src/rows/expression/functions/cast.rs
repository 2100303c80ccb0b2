//! Changes of type: CAST, and those that happen unasked.

use std::rc::Rc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray};

use super::times::{self, NANOS_IN_DAY, nanos_in_unit_of};
use super::{Computed, disputed, overflow, rising, strict};
use crate::base::error::{Error, Result};
use crate::model::datum::Datum;
use crate::model::types::{DataType, MAX_LENGTH, TypeKind};
use crate::rows::convert::{convert_column, quoted, to_text, without_row};
use crate::rows::expression::evaluate::Values;
use crate::rows::expression::exact::{Exact, Parts, Rounding};
use crate::rows::expression::tree::{Family, Nature, Node, Op, STRING, Tree, decimal, is_float, is_integer, scale_of};

/// By the rules for input, except that no text stands for a null.
pub fn converted(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let result = convert_column(values, &to.kind, None)?;
    let given = values.logical_nulls();
    let is_given = |row| given.as_ref().is_none_or(|nulls| nulls.is_valid(row));
    let is_wrong = |row: &usize| result.is_null(*row) && (!to.nullable || is_given(*row));
    let Some(row) = (0..if result.null_count() > 0 { result.len() } else { 0 }).find(is_wrong) else {
        return Ok(result);
    };
    let text = values.as_string_opt::<i32>().filter(|_| is_given(row)).map(|texts| quoted(texts.value(row)));
    Err(Error::invalid(format!("expected {to} but found {}", text.as_deref().unwrap_or("null"))).at_index(row))
}

/// A constant. A time gets the precision that its digits need.
pub fn parsed(text: &str, kind: &TypeKind) -> Result<Tree> {
    let texts: ArrayRef = std::sync::Arc::new(StringArray::from(vec![text]));
    let read =
        |kind: TypeKind| Ok(Node::constant(converted(&texts, &kind.clone().nullable()).map_err(without_row)?, kind));
    match *kind {
        TypeKind::Timestamp { instant, .. } => read(TypeKind::Timestamp { precision: 6, instant })
            .or_else(|error| read(TypeKind::Timestamp { precision: 9, instant }).map_err(|_| error)),
        TypeKind::Time(_) => read(TypeKind::Time(3)),
        _ => read(kind.clone()),
    }
}

/// BIGINT if it fits, else DECIMAL, else DOUBLE. With an exponent it is DOUBLE.
pub fn number_constant(text: &str) -> Result<Tree> {
    let text = text.trim();
    let exact = Exact::parse(text).filter(|_| !text.contains(['e', 'E']));
    match exact.and_then(|exact| Some((exact.digits, u8::try_from(exact.scale).ok().filter(|scale| *scale <= 38)?))) {
        Some((digits, 0)) if !text.contains('.') && i64::try_from(digits).is_ok() => {
            Node::of_value(Datum::Int(digits), TypeKind::BigInt)
        }
        Some((digits, scale)) if let Ok(constant) = Node::of_value(Datum::Int(digits), decimal(scale)) => Ok(constant),
        _ => parsed(text, &TypeKind::Double).map_err(|_| not_a_number(text)),
    }
}

fn not_a_number(text: &str) -> Error {
    Error::invalid(format!("expected a number but found {}", quoted(text)))
}

/// Constant text is read as a value of the kind that stands beside it.
pub fn adapted(tree: Tree, beside: &TypeKind) -> Result<Tree> {
    match Family::of(beside) {
        Family::Text | Family::Bytes | Family::Other => Ok(tree),
        _ if !tree.kind.is_text() => Ok(tree),
        family => match tree.text() {
            None => Ok(tree),
            Some(text) if is_float(beside) => parsed(&text, beside),
            Some(text) if family == Family::Number => number_constant(&text),
            Some(text) => parsed(&text, beside),
        },
    }
}

/// The one type that holds all the values, and the values in it.
pub fn unified(trees: Vec<Tree>) -> Result<(TypeKind, Vec<Tree>)> {
    let guide =
        trees.iter().find(|tree| !tree.is_untyped() && !tree.kind.is_text()).map_or(STRING, |it| it.kind.clone());
    let trees = trees.into_iter().map(|tree| adapted(tree, &guide)).collect::<Result<Vec<_>>>()?;
    let mut kinds = trees.iter().filter(|tree| !tree.is_untyped()).map(|tree| &tree.kind);
    let Some(first) = kinds.next() else { return Ok((trees[0].kind.clone(), trees)) };
    let kind = kinds.try_fold(first.clone(), |one, other| common(&one, other))?;
    let trees = trees.into_iter().map(|tree| cast(tree, &kind)).collect::<Result<_>>()?;
    Ok((kind, trees))
}

pub fn common(one: &TypeKind, other: &TypeKind) -> Result<TypeKind> {
    use TypeKind::{Date, Double, Float, Time, Timestamp};
    Ok(match (one, other) {
        _ if one == other || one.is_nested() && one.arrow_type() == other.arrow_type() => one.clone(),
        _ if Family::of(one) != Family::of(other) || Family::of(one) == Family::Other => {
            return Err(Error::invalid(format!("no one type holds both {one} and {other}; CAST one of them")));
        }
        (Double, _) | (_, Double) => Double,
        (Float, _) | (_, Float) => Float,
        _ if is_integer(one) && is_integer(other) => TypeKind::BigInt,
        _ if let Some(scale) = scale_of(one).max(scale_of(other)) => decimal(scale),
        (Date, timestamp) | (timestamp, Date) => timestamp.clone(),
        (Timestamp { precision: a, instant: x }, Timestamp { precision: b, instant: y }) => {
            Timestamp { precision: *a.max(b), instant: *x || *y }
        }
        (Time(_), _) => Time(3),
        _ if one.is_text() => STRING,
        _ => TypeKind::VarBinary(MAX_LENGTH),
    })
}

/// CAST, or TRY_CAST if `or_null`.
pub fn explicit(tree: Tree, to: &TypeKind, or_null: bool) -> Result<Tree> {
    let is_text = tree.kind.is_text();
    if or_null && !tree.is_untyped() && tree.kind != *to && !to.is_text() {
        let (change, kind) = (change(&tree.kind, to)?, to.clone());
        return Ok(strict(vec![tree], to.clone(), move |values| match change(&values[0]) {
            Err(Unfit::Disputed(error)) => Err(error),
            Ok(value) if value.repeat(&kind, 1).is_ok() => Ok(value),
            _ => Ok(Datum::Null),
        }));
    }
    let tree = cast(tree, to)?;
    // A misspelled value is a fault of the expression, whichever rows reach it.
    if let (true, Op::Call(kernel, _), [operand]) = (is_text, &tree.op, &tree.operands[..])
        && let Op::Constant(array) = &operand.op
    {
        kernel(&[Values { array: array.clone(), is_scalar: true }], 1)?;
    }
    Ok(tree)
}

pub fn cast(tree: Tree, to: &TypeKind) -> Result<Tree> {
    let from = &tree.kind;
    if from == to || from.is_nested() && from.arrow_type() == to.arrow_type() {
        return Ok(tree);
    }
    if tree.value().is_some_and(|value| value.is_null()) && Family::of(to) != Family::Other || tree.is_untyped() {
        return Ok(Node::null(to));
    }
    let tree = match Family::of(from) {
        Family::Moment | Family::Time if to.is_text() => times::spelled(tree),
        Family::Number if to.is_text() && is_float(from) => spelled_float(tree),
        Family::Text | Family::Number | Family::Boolean if to.is_text() => tree,
        Family::Bytes if Family::of(to) == Family::Bytes => tree,
        _ if is_integer(from) && is_integer(to) => tree,
        _ if *from == TypeKind::Variant && to.is_text() => {
            let spell =
                |operands: &[Values], _| Ok(std::sync::Arc::new(to_text(&operands[0].array, &TypeKind::Variant)?) as _);
            Node::tree(Op::Call(Rc::new(spell), Nature::Any), vec![tree], STRING)
        }
        family => {
            let change = change(from, to)?;
            let compute = move |values: &[Datum]| change(&values[0]).map_err(Unfit::into_error);
            // At once, since a constant is compared by other means than a column.
            if let Some(Ok(constant)) = tree.value().map(|value| Node::of_value(compute(&[value])?, to.clone())) {
                return Ok(constant);
            }
            let rises = family == Family::Moment && Family::of(to) == family;
            return Ok(if rises {
                rising(vec![tree], to.clone(), compute)
            } else {
                strict(vec![tree], to.clone(), compute)
            });
        }
    };
    let target = to.clone().nullable();
    let nature = if *to == TypeKind::BigInt { Nature::Infallible } else { Nature::Any };
    let kernel = move |operands: &[Values], _| converted(&operands[0].array, &target);
    Ok(if tree.kind == *to { tree } else { Node::tree(Op::Call(Rc::new(kernel), nature), vec![tree], to.clone()) })
}

enum Unfit {
    Invalid(Error),
    /// Other engines would give a value, but not the same. So not even TRY_CAST goes on.
    Disputed(Error),
}

impl Unfit {
    fn into_error(self) -> Error {
        let (Self::Invalid(error) | Self::Disputed(error)) = self;
        error
    }
}

type Changed = std::result::Result<Datum<'static>, Unfit>;
type Change = Box<dyn Fn(&Datum) -> Changed>;

fn change(from: &TypeKind, to: &TypeKind) -> Result<Change> {
    let (kind, unit) = (to.clone(), nanos_in_unit_of(from));
    Ok(match (Family::of(from), Family::of(to)) {
        (Family::Number, Family::Boolean) => {
            Box::new(|value| Ok(Datum::Int((value.int() != 0 || value.float() != 0.0).into())))
        }
        (Family::Number, Family::Number) if is_float(from) => Box::new(move |value| from_float(value.float(), &kind)),
        (Family::Number | Family::Boolean, Family::Number) => {
            let scale = scale_of(from).unwrap_or(0);
            Box::new(move |value| from_exact(Exact::new(value.int(), scale), &kind))
        }
        (Family::Text, Family::Number) if !is_float(to) => Box::new(move |value| {
            from_exact(
                Exact::parse(value.text().trim()).ok_or_else(|| Unfit::Invalid(not_a_number(value.text())))?,
                &kind,
            )
        }),
        (Family::Text, Family::Number | Family::Boolean | Family::Time | Family::Moment) => {
            Box::new(move |value| from_text(value.text(), &kind))
        }
        (Family::Moment, Family::Moment) => Box::new(move |value| from_nanos(value.int() * unit, &kind)),
        (Family::Moment, Family::Time) => {
            Box::new(move |value| from_nanos((value.int() * unit).rem_euclid(NANOS_IN_DAY), &kind))
        }
        (Family::Time, Family::Time) => Box::new(move |value| from_nanos(value.int() * unit, &kind)),
        _ => return Err(Error::invalid(format!("there is no CAST from {from} to {to}"))),
    })
}

fn from_text(text: &str, to: &TypeKind) -> Changed {
    let read = |kind: &TypeKind| -> Changed {
        let constant = parsed(text, kind).map_err(Unfit::Invalid)?;
        Ok(constant.value().unwrap_or(Datum::Null))
    };
    let instant = TypeKind::Timestamp { precision: 6, instant: true };
    match Family::of(to) {
        Family::Moment => {
            let nanos = read(to).map(|it| it.int() * nanos_in_unit_of(to)).or_else(|unfit| {
                match (read(&TypeKind::Timestamp { precision: 6, instant: false }), read(&instant)) {
                    (Ok(local), _) => Ok(local.int()),
                    (_, Ok(_)) => Err(Unfit::Disputed(unfit.into_error())),
                    _ => Err(unfit),
                }
            });
            from_nanos(nanos?, to)
        }
        Family::Time => from_nanos(read(to)?.int() * nanos_in_unit_of(to), to),
        _ => read(to),
    }
}

fn from_nanos(nanos: i128, to: &TypeKind) -> Changed {
    if let TypeKind::Timestamp { precision, .. } | TypeKind::Time(precision) = *to {
        let step = 10_i128.pow(9 - u32::from(precision.min(9))).max(nanos_in_unit_of(to));
        if nanos % step != 0 {
            let what = format!("whether a CAST to {to} rounds or cuts a time");
            return Err(Unfit::Disputed(disputed(&what, "use date_trunc() first")));
        }
    }
    Ok(Datum::Int(nanos.div_euclid(nanos_in_unit_of(to))))
}

fn from_exact(value: Exact, to: &TypeKind) -> Changed {
    let Some(scale) = scale_of(to) else { return from_float(value.to_float(), to) };
    if is_integer(to) && !value.is_whole() {
        let what = format!("whether a CAST to {to} rounds or cuts {}", value.to_float());
        return Err(Unfit::Disputed(disputed(&what, "use round(), floor() or trunc() first")));
    }
    value.at_scale(scale.into(), Rounding::Nearest).map(Datum::Int).ok_or_else(|| Unfit::Invalid(overflow(to)))
}

fn from_float(value: f64, to: &TypeKind) -> Changed {
    let beyond = || Unfit::Invalid(overflow(to));
    match to {
        TypeKind::Float if value.is_finite() && (value as f32).is_infinite() => Err(beyond()),
        TypeKind::Float | TypeKind::Double => Ok(Datum::Float(value)),
        TypeKind::Decimal { scale, .. } => {
            let digits = (value * 10_u128.pow((*scale).into()) as f64).round();
            if digits.abs() < i128::MAX as f64 { Ok(Datum::Int(digits as i128)) } else { Err(beyond()) }
        }
        _ => from_exact(Exact::of_float(value).ok_or_else(beyond)?, to),
    }
}

/// As DuckDB spells it.
fn spelled_float(tree: Tree) -> Tree {
    let is_single = tree.kind == TypeKind::Float;
    strict(vec![tree], STRING, move |values| -> Computed {
        let value = values[0].float();
        let text = if is_single { format!("{:?}", value as f32) } else { format!("{value:?}") };
        let text = match text.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
            Some((digits, power)) => format!("{digits}e{power:+03}"),
            None => text.to_lowercase(),
        };
        Ok(Datum::Bytes(text.into_bytes().into()))
    })
}
