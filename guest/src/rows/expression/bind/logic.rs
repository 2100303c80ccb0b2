//! Conditions that are made of others, and choices between values.

use std::collections::BTreeMap;
use std::rc::Rc;

use sqlparser::ast::{Expr, Value};

use super::Binder;
use crate::base::error::{Error, Result};
use crate::model::datum::Datum;
use crate::model::types::TypeKind;
use crate::rows::expression::compare::{Comparison, compare};
use crate::rows::expression::functions::cast::unified;
use crate::rows::expression::parse::{operands, unsupported};
use crate::rows::expression::set::ValueSet;
use crate::rows::expression::tree::{Node, Op, Tree};

pub fn truth(tree: Tree) -> Result<Tree> {
    match &tree.kind {
        TypeKind::Boolean => Ok(tree),
        _ if tree.is_untyped() => Ok(Node::null(&TypeKind::Boolean)),
        other => Err(Error::invalid(format!("expected a condition but found a value of type {other}"))),
    }
}

pub fn negated(tree: Tree, is_negated: bool) -> Tree {
    match &tree.op {
        _ if !is_negated => tree,
        Op::Within(set) => Node::test(Op::Within(set.complement()), tree.operands.clone()),
        _ => Node::test(Op::Not, vec![tree]),
    }
}

/// AND or OR. Comparisons of one operand with constants become one, in the place of the first.
pub fn connected(terms: Vec<Tree>, is_and: bool) -> Result<Tree> {
    let (mut kept, mut firsts) = (Vec::<(Tree, Vec<ValueSet>)>::new(), BTreeMap::new());
    for term in terms {
        let term = truth(term)?;
        let Op::Within(set) = &term.op else {
            kept.push((term, Vec::new()));
            continue;
        };
        let operand = match &term.operands[0] {
            column if let Op::Column(place) = column.op => Ok(place),
            other => Err(Rc::as_ptr(other)),
        };
        let first = *firsts.entry(operand).or_insert(kept.len());
        kept.extend((first == kept.len()).then(|| (term.clone(), Vec::new())));
        kept[first].1.push(set.clone());
    }
    let merged = kept.into_iter().map(|(term, sets)| {
        let merge = if is_and { ValueSet::intersection } else { ValueSet::union };
        if sets.len() > 1 { Node::test(Op::Within(merge(&sets)), term.operands.clone()) } else { term }
    });
    match <[Tree; 1]>::try_from(merged.collect::<Vec<_>>()) {
        Ok([only]) => Ok(only),
        Err(terms) if terms.is_empty() => Node::of_value(Datum::Int(is_and.into()), TypeKind::Boolean),
        Err(terms) => Ok(Node::test(if is_and { Op::And } else { Op::Or }, terms)),
    }
}

/// IS NOT DISTINCT FROM.
pub fn same(left: Tree, right: Tree) -> Result<Tree> {
    let equal = Node::test(Op::Is(Some(true)), vec![compare(left.clone(), Comparison::Equal, right.clone())?]);
    let is_null = |side| Node::test(Op::Is(None), vec![side]);
    match (left.value(), right.value()) {
        (Some(Datum::Null), _) => Ok(is_null(right)),
        (_, Some(Datum::Null)) => Ok(is_null(left)),
        (None, None) => connected(vec![equal, connected(vec![is_null(left), is_null(right)], true)?], false),
        _ => Ok(equal),
    }
}

/// Conditions and results in turn, and last the result for all other rows.
pub fn case(mut operands: Vec<Tree>) -> Result<Tree> {
    let (kind, results) = unified(operands.chunks(2).map(|branch| branch[branch.len() - 1].clone()).collect())?;
    if results[0].is_untyped() {
        return Ok(Node::untyped());
    }
    for (branch, result) in operands.chunks_mut(2).zip(results) {
        if let [condition, _] = branch {
            *condition = truth(condition.clone())?;
        }
        branch[branch.len() - 1] = result;
    }
    Ok(Node::tree(Op::Case, operands, kind))
}

pub fn coalesce(operands: Vec<Tree>) -> Result<Tree> {
    let (kind, operands) = unified(operands)?;
    Ok(if operands[0].is_untyped() { Node::untyped() } else { Node::tree(Op::Coalesce, operands, kind) })
}

impl Binder<'_> {
    /// IN. A parameter that is a list stands for its members.
    pub(super) fn membership(&self, expr: &Expr) -> Result<Tree> {
        let operands = operands(expr).ok_or_else(unsupported)?;
        let (subject, mut terms) = (self.bind(operands[0])?, Vec::new());
        for member in &operands[1..] {
            let members = match member {
                Expr::Value(value) if let Value::Placeholder(name) = &value.value => self.parameters(name),
                _ => self.bind(member).map(|only| vec![only]),
            };
            let equal = |member| compare(subject.clone(), Comparison::Equal, member);
            let found = members.and_then(|members| members.into_iter().map(equal).collect::<Result<Vec<_>>>());
            terms.extend(found.map_err(|error| self.locate(member, error))?);
            super::check_size(terms.len())?;
        }
        connected(terms, false)
    }
}
