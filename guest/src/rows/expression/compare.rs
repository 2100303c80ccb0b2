//! Comparisons. Values of different types are compared as they are, and neither is rounded to the other's type,
//! except that a decimal beside a float is read as such a float.

use std::cmp::Ordering;
use std::rc::Rc;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow_ord::cmp;
use arrow_schema::DataType as Arrow;

use super::evaluate::Values;
use super::exact::{Exact, Parts, Rounding};
use super::functions::cast::{adapted, cast};
use super::functions::times::{NANOS_IN_DAY, nanos_in_unit_of};
use super::set::{ValueSet, successor};
use super::tree::{Family, Nature, Node, Op, Tree, is_float, is_integer, scale_of};
use crate::base::error::{Error, Result};
use crate::model::datum::{Cells, Datum, nanos_in};
use crate::model::types::TypeKind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
        }
    }

    fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            same => same,
        }
    }
}

pub fn compare(left: Tree, comparison: Comparison, right: Tree) -> Result<Tree> {
    let (left, right) = (adapted(left.clone(), &right.kind)?, adapted(right, &left.kind)?);
    if left.is_untyped() || right.is_untyped() {
        return Ok(Node::null(&TypeKind::Boolean));
    }
    check_comparable(&left, &right)?;
    let (left, comparison, right) = match left.value() {
        Some(_) if right.value().is_none() => (right, comparison.mirrored(), left),
        _ => (left, comparison, right),
    };
    let is_decimal = |side: &Tree| matches!(side.kind, TypeKind::Decimal { .. });
    let (left, right) = match (&left.kind, &right.kind) {
        // `edges` reads a DOUBLE constant as a decimal, so that the column's statistics stay of use.
        (_, TypeKind::Double) if right.value().is_some() => (left, right),
        (float, _) if is_float(float) && is_decimal(&right) => (left.clone(), cast(right, float)?),
        (_, float) if is_float(float) && is_decimal(&left) => (cast(left, float)?, right),
        _ => (left, right),
    };
    let Some(value) = right.value() else { return Ok(row_by_row(left, comparison, right)) };
    if value.is_null() {
        return Ok(Node::null(&TypeKind::Boolean));
    }
    let (from, past) = edges(&left.kind, &value, &right.kind);
    let set = match comparison {
        Comparison::Equal => ValueSet::range(from, past),
        Comparison::Unequal => ValueSet::range(from, past).complement(),
        Comparison::Less => ValueSet::range(Some(Datum::Null), from),
        Comparison::AtMost => ValueSet::range(Some(Datum::Null), past),
        Comparison::Greater => ValueSet::range(past, None),
        Comparison::AtLeast => ValueSet::range(from, None),
    };
    Ok(Node::test(Op::Within(set), vec![left]))
}

fn check_comparable(left: &Node, right: &Node) -> Result<()> {
    let families = [&left.kind, &right.kind].map(Family::of);
    let advice = match families {
        [Family::Other, _] | [_, Family::Other] => "",
        [Family::Text, Family::Text] => return check_padding(left, right).and_then(|()| check_padding(right, left)),
        [one, other] if one == other => return Ok(()),
        [Family::Text, Family::Bytes] | [Family::Bytes, Family::Text] => "; write bytes like X'cafe'",
        // In quotes, numbers would be ordered as text, so that '10' < '9'.
        [Family::Text, Family::Number] | [Family::Number, Family::Text] => {
            "; to compare numbers, CAST the text, and to compare texts, put the value in single quotes"
        }
        [Family::Text, _] | [_, Family::Text] => "; put the value in single quotes, or CAST one side",
        _ => "; CAST one side",
    };
    Err(Error::invalid(format!("{} cannot be compared with {}{advice}", left.kind, right.kind)))
}

/// Engines disagree on whether the spaces that fill a CHAR count.
fn check_padding(padded: &Node, constant: &Node) -> Result<()> {
    match (&padded.kind, constant.text()) {
        (TypeKind::Char(length), Some(text)) if text.chars().count() < *length as usize => {
            Err(Error::invalid(format!(
                "spaces fill a {} to its length, and this text is shorter; compare rtrim() of the column",
                padded.kind
            )))
        }
        _ => Ok(()),
    }
}

/// Among the values of `kind`, the least that is no less than a constant, and the least that is greater.
fn edges(kind: &TypeKind, value: &Datum, of: &TypeKind) -> (Option<Datum<'static>>, Option<Datum<'static>>) {
    let whole = |up: i128, down: i128| (Some(Datum::Int(up)), down.checked_add(1).map(Datum::Int));
    if let Some(scale) = scale_of(kind) {
        let exact = match value {
            Datum::Float(value) => Exact::of_float(*value),
            _ => Some(Exact::new(value.int(), scale_of(of).unwrap_or(0))),
        };
        let rounded = |rounding| exact?.at_scale(scale.into(), rounding);
        return match rounded(Rounding::Up).zip(rounded(Rounding::Down)) {
            Some((up, down)) => whole(up, down),
            None if value.int() < 0 || value.float() < 0.0 => (Some(Datum::Null), Some(Datum::Null)),
            None => (None, None),
        };
    }
    if is_float(kind) {
        let near = if let Datum::Int(value) = value { *value as f64 } else { value.float() };
        let at = Datum::Float(near);
        return match order(&at, value) {
            Ordering::Less => (successor(&at), successor(&at)),
            Ordering::Greater => (Some(at.clone()), Some(at)),
            Ordering::Equal if near == 0.0 => (Some(Datum::Float(-0.0)), successor(&Datum::Float(0.0))),
            Ordering::Equal => (Some(at.clone()), successor(&at)),
        };
    }
    if Family::of(kind) == Family::Moment {
        let (nanos, unit) = (value.int() * nanos_in_unit_of(of), nanos_in_unit_of(kind));
        return whole(-(-nanos).div_euclid(unit), nanos.div_euclid(unit));
    }
    (Some(value.clone().into_owned()), successor(value))
}

/// NaN equals itself and is greatest, and the two zeros are equal. An integer may stand beside a float.
pub fn order(left: &Datum, right: &Datum) -> Ordering {
    match (left, right) {
        (Datum::Float(left), Datum::Float(right)) if left == right => Ordering::Equal,
        (Datum::Float(_), Datum::Int(_)) => order(right, left).reverse(),
        (Datum::Int(whole), Datum::Float(float)) => match (*whole as f64).partial_cmp(float) {
            Some(Ordering::Equal) => whole.cmp(&(*float as i128)),
            unequal => unequal.unwrap_or(Ordering::Less),
        },
        _ => left.cmp(right),
    }
}

fn row_by_row(left: Tree, comparison: Comparison, right: Tree) -> Tree {
    let kinds = [left.kind.clone(), right.kind.clone()];
    let kernel = move |operands: &[Values], rows: usize| {
        let (left, right) = (&operands[0], &operands[1]);
        // Arrow's kernels tell the zeros apart, and the NaNs.
        if left.array.data_type() == right.array.data_type() && !is_float(&kinds[0]) {
            let kernel = [cmp::eq, cmp::neq, cmp::lt, cmp::lt_eq, cmp::gt, cmp::gt_eq][comparison as usize];
            return Ok(Arc::new(kernel(left, right)?) as ArrayRef);
        }
        let arrays = [left.spread(rows)?, right.spread(rows)?];
        let cells = Cells::of(&arrays, &[0, 1])?;
        let scales = scale_of(&kinds[0]).zip(scale_of(&kinds[1])).filter(|_| !kinds.iter().all(is_integer));
        let dates = kinds.each_ref().map(|kind| *kind == TypeKind::Date);
        let holds = BooleanBuffer::collect_bool(rows, |row| {
            let (left, right) = (cells[0].get(row), cells[1].get(row));
            comparison.holds(match (scales, dates) {
                (Some(scales), _) => Exact::new(left.int(), scales.0).compare(Exact::new(right.int(), scales.1)),
                (_, [true, false]) => (left.int() * NANOS_IN_DAY).cmp(&right.int()),
                (_, [false, true]) => left.int().cmp(&(right.int() * NANOS_IN_DAY)),
                _ => order(&left, &right),
            })
        });
        Ok(Arc::new(BooleanArray::new(holds, NullBuffer::union(arrays[0].nulls(), arrays[1].nulls()))))
    };
    Node::test(Op::Call(Rc::new(kernel), Nature::Infallible), vec![left, right])
}

/// The bits of nulls are unspecified.
pub fn within(array: &ArrayRef, set: &ValueSet) -> Result<BooleanBuffer> {
    match array.data_type() {
        Arrow::Int32 | Arrow::Date32 if set.ranges().len() <= 4 => return Ok(counts_within::<i32>(array, 1, set)),
        Arrow::Int64 if set.ranges().len() <= 4 => return Ok(counts_within::<i64>(array, 1, set)),
        Arrow::Timestamp(unit, _) if set.ranges().len() <= 4 => {
            return Ok(counts_within::<i64>(array, nanos_in(*unit).into(), set));
        }
        _ => {}
    }
    let cells = Cells::new(array)?;
    Ok(BooleanBuffer::collect_bool(array.len(), |row| set.contains(&cells.get(row))))
}

/// The usual case, without a search. Each stored count stands for `unit` of the set's.
fn counts_within<T: ArrowNativeType + Into<i64>>(array: &ArrayRef, unit: i128, set: &ValueSet) -> BooleanBuffer {
    let data = array.to_data();
    let counts = ScalarBuffer::<T>::new(data.buffers()[0].clone(), data.offset(), data.len());
    let count_from = |edge: &Datum| edge.int().div_euclid(unit) + i128::from(edge.int().rem_euclid(unit) > 0);
    set.ranges().fold(BooleanBuffer::new_unset(counts.len()), |found, (start, end)| {
        let least = if start.is_null() { i128::MIN } else { count_from(start) }.max(i64::MIN.into());
        let greatest = end.map_or(i128::MAX, |end| count_from(end).saturating_sub(1)).min(i64::MAX.into());
        if least > greatest {
            return found;
        }
        let range = least as i64..=greatest as i64;
        &found | &BooleanBuffer::collect_bool(counts.len(), |row| range.contains(&counts[row].into()))
    })
}
