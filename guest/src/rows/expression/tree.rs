//! An expression whose names are looked up and whose types are known.

use std::rc::Rc;

use arrow_array::{Array, ArrayRef, NullArray};
use sqlparser::tokenizer::Location;

use super::evaluate::Values;
use super::set::ValueSet;
use crate::base::error::Result;
use crate::model::datum::{Cells, Datum};
use crate::model::types::{MAX_LENGTH, TypeKind};

pub const STRING: TypeKind = TypeKind::VarChar(MAX_LENGTH);

/// Forms such as BETWEEN use an operand twice.
pub type Tree = Rc<Node>;

/// Computes `rows` values from those of the operands.
pub type Kernel = Rc<dyn Fn(&[Values], usize) -> Result<ArrayRef>>;

#[derive(Clone)]
pub struct Node {
    pub op: Op,
    pub operands: Vec<Tree>,
    pub kind: TypeKind,
    /// Empty until the binder has seen it.
    pub at: Location,
    /// The nodes that evaluation visits, and the levels that they make.
    pub size: usize,
    pub depth: usize,
    /// Whether some row could raise an error.
    pub may_fail: bool,
}

#[derive(Clone)]
pub enum Op {
    /// An array of one value.
    Constant(ArrayRef),
    Column(usize),
    And,
    Or,
    Not,
    /// IS TRUE, IS FALSE, or IS NULL of any type.
    Is(Option<bool>),
    /// Every comparison with constants. It is null for a null.
    Within(ValueSet),
    /// Conditions and results in turn, and last the result for all other rows.
    Case,
    Coalesce,
    Call(Kernel, Nature),
}

/// What else is known of a function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    Any,
    Infallible,
    /// A later first operand never gives a lower result, and only a null gives a null.
    Rising,
    /// It looks up a key in a MAP.
    Entry,
}

impl Node {
    pub fn tree(op: Op, operands: Vec<Tree>, kind: TypeKind) -> Tree {
        let size = operands.iter().map(|operand| operand.size).fold(1, usize::saturating_add);
        let depth = operands.iter().map(|operand| operand.depth + 1).max().unwrap_or(0);
        let may_fail = matches!(op, Op::Call(_, nature) if nature != Nature::Infallible)
            || operands.iter().any(|operand| operand.may_fail);
        Rc::new(Self { op, operands, kind, at: Location::empty(), size, depth, may_fail })
    }

    pub fn test(op: Op, operands: Vec<Tree>) -> Tree {
        Self::tree(op, operands, TypeKind::Boolean)
    }

    pub fn constant(value: ArrayRef, kind: TypeKind) -> Tree {
        Self::tree(Op::Constant(value), Vec::new(), kind)
    }

    pub fn of_value(value: Datum, kind: TypeKind) -> Result<Tree> {
        Ok(Self::constant(value.repeat(&kind, 1)?, kind))
    }

    pub fn null(kind: &TypeKind) -> Tree {
        Self::constant(arrow_array::new_null_array(&kind.arrow_type(), 1), kind.clone())
    }

    /// A NULL that takes its type from its neighbours.
    pub fn untyped() -> Tree {
        Self::constant(std::sync::Arc::new(NullArray::new(1)), TypeKind::Unsupported("NULL".to_owned()))
    }

    pub fn is_untyped(&self) -> bool {
        matches!(&self.kind, TypeKind::Unsupported(name) if name == "NULL")
    }

    /// That of a constant, unless it is nested.
    pub fn value(&self) -> Option<Datum<'static>> {
        match &self.op {
            Op::Constant(value) if value.logical_null_count() > 0 => Some(Datum::Null),
            Op::Constant(value) => Some(Cells::new(value).ok()?.get(0).into_owned()),
            _ => None,
        }
    }

    pub fn text(&self) -> Option<String> {
        match self.value()? {
            Datum::Bytes(bytes) if self.kind.is_text() => String::from_utf8(bytes.into_owned()).ok(),
            _ => None,
        }
    }

    /// The places of the columns below it, in rising order.
    pub fn columns(&self) -> Vec<usize> {
        let (mut places, mut unseen) = (Vec::new(), vec![self]);
        while let Some(node) = unseen.pop() {
            places.extend(if let Op::Column(place) = node.op { Some(place) } else { None });
            unseen.extend(node.operands.iter().map(|operand| &**operand));
        }
        places.sort_unstable();
        places.dedup();
        places
    }
}

/// Types whose values can be compared with each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Boolean,
    Number,
    Text,
    Bytes,
    /// Dates and timestamps.
    Moment,
    Time,
    Other,
}

impl Family {
    pub fn of(kind: &TypeKind) -> Self {
        match kind {
            TypeKind::Boolean => Self::Boolean,
            _ if scale_of(kind).is_some() || is_float(kind) => Self::Number,
            TypeKind::Char(_) | TypeKind::VarChar(_) => Self::Text,
            TypeKind::Binary(_) | TypeKind::VarBinary(_) => Self::Bytes,
            TypeKind::Date | TypeKind::Timestamp { .. } => Self::Moment,
            TypeKind::Time(_) => Self::Time,
            _ => Self::Other,
        }
    }
}

pub fn is_integer(kind: &TypeKind) -> bool {
    matches!(kind, TypeKind::TinyInt | TypeKind::SmallInt | TypeKind::Int | TypeKind::BigInt)
}

pub fn is_float(kind: &TypeKind) -> bool {
    matches!(kind, TypeKind::Float | TypeKind::Double)
}

/// The fraction digits of an integer or a decimal.
pub fn scale_of(kind: &TypeKind) -> Option<u8> {
    if let TypeKind::Decimal { scale, .. } = kind { Some(*scale) } else { is_integer(kind).then_some(0) }
}

/// Computed decimals have all the digits that there are.
pub fn decimal(scale: u8) -> TypeKind {
    TypeKind::Decimal { precision: 38, scale }
}
