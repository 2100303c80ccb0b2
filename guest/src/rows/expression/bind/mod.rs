//! From sqlparser's tree to ours: looks up names, checks types, and computes what is constant.

mod literals;
mod logic;
mod names;
mod slips;

use std::cell::Cell;
use std::rc::Rc;

use arrow_array::new_empty_array;
use sqlparser::ast::{BinaryOperator, CastKind, Expr, TrimWhereField, UnaryOperator};
use sqlparser::tokenizer::Location;

pub use logic::{case, coalesce, connected, negated, truth};
pub use names::Columns;

use super::compare::{Comparison, compare};
use super::evaluate::Rows;
use super::functions::numbers::{self, Operator};
use super::functions::{self, cast, patterns, times};
use super::parse::{operands, start_of, too_deep, unsupported};
use super::source::Source;
use super::tree::{Node, Op, STRING, Tree};
use super::{Expression, Statement};
use crate::base::error::{Error, Result};
use crate::base::limits::{MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_TOKENS};
use crate::model::datum::Datum;
use crate::model::types::{TypeKind, parse_type};
use crate::rows::convert::without_row;

pub struct Binder<'a> {
    statement: &'a Statement,
    columns: &'a Columns<'a>,
    source: &'a Source,
    reads_clock: Cell<bool>,
}

impl<'a> Binder<'a> {
    pub fn new(statement: &'a Statement, columns: &'a Columns<'a>, source: &'a Source) -> Self {
        Self { statement, columns, source, reads_clock: Cell::new(false) }
    }

    pub fn finish(self, expr: &Expr) -> Result<Expression> {
        let tree = self.bind(expr)?;
        let (columns, reads_clock) = (tree.columns().into(), self.reads_clock.get());
        Ok(Expression { tree, source: self.source.clone(), columns, reads_clock })
    }

    fn bind(&self, expr: &Expr) -> Result<Tree> {
        let bound = self.build(expr).and_then(|tree| match tree.depth > 4 * MAX_EXPRESSION_DEPTH {
            true => Err(too_deep()),
            false => check_size(tree.size).map(|()| self.settle(tree, place_of(expr))),
        });
        bound.map_err(|error| self.locate(expr, error))
    }

    fn locate(&self, expr: &Expr, error: Error) -> Error {
        self.source.locate(place_of(expr), without_row(error))
    }

    /// Gives new nodes their place, and computes those that are constant. One that fails is left for the rows that
    /// reach it.
    fn settle(&self, mut tree: Tree, at: Location) -> Tree {
        if tree.at.line > 0 {
            return tree;
        }
        let Node { op, operands, kind, .. } = Rc::unwrap_or_clone(tree);
        tree = Node::tree(op, operands.into_iter().map(|operand| self.settle(operand, at)).collect(), kind);
        let is_constant = |operand: &Tree| matches!(operand.op, Op::Constant(_));
        if !tree.operands.is_empty()
            && tree.operands.iter().all(is_constant)
            && let Ok(values) = Rows::new(self.source, &|_| new_empty_array(&STRING.arrow_type()), 1).values(&tree)
        {
            tree = Node::constant(values.array, tree.kind.clone());
        }
        Rc::make_mut(&mut tree).at = at;
        tree
    }

    fn build(&self, expr: &Expr) -> Result<Tree> {
        match expr {
            Expr::Identifier(name) => self.columns.find(std::slice::from_ref(name)),
            Expr::CompoundIdentifier(names) => self.columns.find(names),
            Expr::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Expr::Value(value) => self.literal(&value.value),
            Expr::TypedString(typed) => {
                let text = typed.value.clone().into_string().ok_or_else(unsupported)?;
                literals::typed(&text, &parse_type(&typed.data_type.to_string())?.kind)
            }
            Expr::In { negated: is_negated, .. } => self.membership(expr).map(|it| negated(it, *is_negated)),
            Expr::BinaryOp { left, op: op @ (BinaryOperator::Plus | BinaryOperator::Minus), right }
                if let Some(shifted) = self.shifted(left, *op == BinaryOperator::Minus, right)? =>
            {
                Ok(shifted)
            }
            Expr::Interval(_) => Err(Error::invalid("an INTERVAL can only be added to a time, or taken from one")),
            _ => {
                let mut bound = Vec::new();
                for operand in operands(expr).ok_or_else(unsupported)? {
                    bound.push(self.bind(operand)?);
                }
                self.combine(expr, bound)
            }
        }
    }

    /// Apart from `build`, so that the frames of the recursion stay small.
    #[inline(never)]
    fn combine(&self, expr: &Expr, mut operands: Vec<Tree>) -> Result<Tree> {
        let is = |truth, operands: Vec<Tree>| match truth {
            None => Ok(Node::test(Op::Is(None), operands)),
            Some(_) => Ok(Node::test(Op::Is(truth), vec![logic::truth(operands[0].clone())?])),
        };
        let nth = |place: usize| operands[place].clone();
        match expr {
            Expr::Nested(_) => Ok(nth(0)),
            Expr::IsNull(_) | Expr::IsUnknown(_) => is(None, operands),
            Expr::IsTrue(_) => is(Some(true), operands),
            Expr::IsFalse(_) => is(Some(false), operands),
            Expr::IsNotNull(_) | Expr::IsNotUnknown(_) => Ok(negated(is(None, operands)?, true)),
            Expr::IsNotTrue(_) => Ok(negated(is(Some(true), operands)?, true)),
            Expr::IsNotFalse(_) => Ok(negated(is(Some(false), operands)?, true)),
            Expr::IsDistinctFrom(..) => Ok(negated(logic::same(nth(0), nth(1))?, true)),
            Expr::IsNotDistinctFrom(..) => logic::same(nth(0), nth(1)),
            Expr::Between { negated: is_negated, .. } => {
                let ends =
                    [compare(nth(0), Comparison::AtLeast, nth(1))?, compare(nth(0), Comparison::AtMost, nth(2))?];
                Ok(negated(connected(ends.into(), true)?, *is_negated))
            }
            Expr::Like { negated: is_negated, .. } => Ok(negated(patterns::like(operands, false)?, *is_negated)),
            Expr::ILike { negated: is_negated, .. } => Ok(negated(patterns::like(operands, true)?, *is_negated)),
            Expr::UnaryOp { op: UnaryOperator::Not, .. } => Ok(negated(truth(nth(0))?, true)),
            Expr::UnaryOp { op: UnaryOperator::Minus, .. } => numbers::negative(nth(0)),
            Expr::UnaryOp { op: UnaryOperator::Plus, .. } => numbers::number(nth(0)),
            Expr::BinaryOp { left, op, right } => slips::check(left, op, right).and_then(|()| binary(op, operands)),
            Expr::Cast { kind, data_type, .. } => {
                cast::explicit(nth(0), &parse_type(&data_type.to_string())?.kind, *kind == CastKind::TryCast)
            }
            Expr::Case { operand, else_result, .. } => {
                operands.extend(else_result.is_none().then(Node::untyped));
                if operand.is_some() {
                    let subject = operands.remove(0);
                    for branch in operands.chunks_exact_mut(2) {
                        branch[0] = compare(subject.clone(), Comparison::Equal, branch[0].clone())?;
                    }
                }
                case(operands)
            }
            Expr::Extract { field, .. } => times::part(&field.to_string(), nth(0)),
            Expr::AtTimeZone { .. } => times::at_zone(nth(0), &nth(1)),
            Expr::Position { .. } => functions::call("strpos", operands),
            Expr::Substring { .. } => functions::call("substring", operands),
            Expr::Trim { trim_where: Some(TrimWhereField::Leading), .. } => functions::call("ltrim", operands),
            Expr::Trim { trim_where: Some(TrimWhereField::Trailing), .. } => functions::call("rtrim", operands),
            Expr::Trim { .. } => functions::call("trim", operands),
            Expr::Function(function) => self.call(&function.name.to_string().to_lowercase(), operands),
            _ => Err(unsupported()),
        }
    }

    fn call(&self, name: &str, operands: Vec<Tree>) -> Result<Tree> {
        let kind = match name {
            "now" | "current_timestamp" => TypeKind::Timestamp { precision: 6, instant: true },
            "localtimestamp" => TypeKind::Timestamp { precision: 6, instant: false },
            "today" | "current_date" => TypeKind::Date,
            _ => return functions::call(name, operands),
        };
        if !operands.is_empty() {
            return Err(Error::invalid(format!("{name}() takes no arguments")));
        }
        self.reads_clock.set(true);
        let nanos = i128::from(self.statement.now) * 1_000_000;
        Node::of_value(Datum::Int(nanos.div_euclid(times::nanos_in_unit_of(&kind))), kind)
    }

    /// A sum or a difference, if one side is an interval.
    fn shifted(&self, left: &Expr, is_minus: bool, right: &Expr) -> Result<Option<Tree>> {
        let (time, steps) = match self.interval(right)? {
            Some(steps) => (left, steps),
            None if !is_minus && let Some(steps) = self.interval(left)? => (right, steps),
            None => return Ok(None),
        };
        let shift = |time, (unit, count): (_, Tree)| {
            let count = if is_minus { numbers::negative(count)? } else { count };
            times::shifted(time, unit, count)
        };
        steps.into_iter().try_fold(self.bind(time)?, shift).map(Some)
    }

    /// Counts of units, the longest first.
    fn interval(&self, expr: &Expr) -> Result<Option<Vec<(times::Unit, Tree)>>> {
        let interval = match expr {
            Expr::Nested(inner) => return self.interval(inner),
            Expr::BinaryOp { left, op: BinaryOperator::Multiply, right } => {
                let (steps, factor) = match (&**left, &**right) {
                    (steps @ Expr::Interval(_), factor) | (factor, steps @ Expr::Interval(_)) => (steps, factor),
                    _ => return Ok(None),
                };
                let factor = self.bind(factor)?;
                let times = |(unit, count)| Ok((unit, numbers::arithmetic(count, Operator::Times, factor.clone())?));
                return self.interval(steps)?.into_iter().flatten().map(times).collect::<Result<_>>().map(Some);
            }
            Expr::Interval(interval) if interval.last_field.is_none() => interval,
            Expr::Interval(_) => return Err(literals::bad_interval()),
            _ => return Ok(None),
        };
        let count = self.bind(&interval.value)?;
        Ok(Some(match &interval.leading_field {
            Some(unit) => vec![(times::Unit::named(&unit.to_string())?, numbers::number(count)?)],
            None => literals::interval(&count.text().ok_or_else(literals::bad_interval)?)?,
        }))
    }
}

fn place_of(expr: &Expr) -> Location {
    start_of(expr).unwrap_or(Location::new(1, 1))
}

/// Forms that use an operand twice can make a short text into a vast tree.
fn check_size(nodes: usize) -> Result<()> {
    if nodes > 4 * MAX_EXPRESSION_TOKENS { Err(Error::invalid("the expression is too complex")) } else { Ok(()) }
}

fn binary(op: &BinaryOperator, operands: Vec<Tree>) -> Result<Tree> {
    let (left, right) = (operands[0].clone(), operands[1].clone());
    match op {
        BinaryOperator::And => connected(operands, true),
        BinaryOperator::Or => connected(operands, false),
        BinaryOperator::Eq => compare(left, Comparison::Equal, right),
        BinaryOperator::NotEq => compare(left, Comparison::Unequal, right),
        BinaryOperator::Lt => compare(left, Comparison::Less, right),
        BinaryOperator::LtEq => compare(left, Comparison::AtMost, right),
        BinaryOperator::Gt => compare(left, Comparison::Greater, right),
        BinaryOperator::GtEq => compare(left, Comparison::AtLeast, right),
        BinaryOperator::Plus => numbers::arithmetic(left, Operator::Plus, right),
        BinaryOperator::Minus => numbers::arithmetic(left, Operator::Minus, right),
        BinaryOperator::Multiply => numbers::arithmetic(left, Operator::Times, right),
        BinaryOperator::Divide => numbers::arithmetic(left, Operator::Divided, right),
        BinaryOperator::DuckIntegerDivide => numbers::arithmetic(left, Operator::Quotient, right),
        BinaryOperator::Modulo => numbers::arithmetic(left, Operator::Remainder, right),
        BinaryOperator::StringConcat => functions::text::joined(operands),
        _ => Err(unsupported()),
    }
}
