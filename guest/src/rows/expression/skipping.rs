//! What a condition demands of single columns, which statistics and indexes can answer.

use std::collections::BTreeMap;
use std::rc::Rc;

use arrow_array::ArrayRef;

use super::evaluate::{ColumnAt, Rows};
use super::exact::Parts;
use super::functions::times::{NANOS_IN_DAY, nanos_in_unit_of};
use super::set::ValueSet;
use super::source::Source;
use super::tree::{Family, Nature, Node, Op, Tree};
use super::{Condition, Expression};
use crate::model::datum::{Cells, Datum};
use crate::model::types::TypeKind;

/// A row may pass a test and yet not be wanted, but a wanted row always passes.
#[derive(Clone)]
pub enum Test {
    All(Vec<Test>),
    Any(Vec<Test>),
    Clause(Clause),
    /// It can be decided only from the values themselves.
    Other(Condition),
}

/// The values that one column may have.
#[derive(Clone, Debug)]
pub struct Clause {
    pub subject: Subject,
    pub values: ValueSet,
    pub null: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    pub place: usize,
    /// The key, if the subject is an entry of a MAP.
    pub map_key: Option<String>,
}

/// The values of a condition that are wanted.
#[derive(Clone, Copy)]
struct Wanted {
    truth: bool,
    null: bool,
}

impl Test {
    pub(super) fn of(source: &Source, tree: &Tree, matches: bool) -> Self {
        Self::build(source, tree, Wanted { truth: matches, null: !matches })
    }

    /// Whether some row may pass, given which clauses may hold. `constant` gives the columns that have one value.
    pub fn may_pass(&self, may_hold: &dyn Fn(&Clause) -> bool, constant: &dyn Fn(usize) -> Option<ArrayRef>) -> bool {
        match self {
            Self::All(tests) => tests.iter().all(|test| test.may_pass(may_hold, constant)),
            Self::Any(tests) => tests.iter().any(|test| test.may_pass(may_hold, constant)),
            Self::Clause(clause) => may_hold(clause),
            Self::Other(condition) => {
                let places = condition.columns();
                let Some(values) = places.iter().map(|&place| constant(place)).collect::<Option<Vec<_>>>() else {
                    return true;
                };
                let column = |place| values[places.partition_point(|&known| known < place)].clone();
                condition.matches(1, &column).map_or(true, |found| found.value(0))
            }
        }
    }

    pub fn visit_clauses(&self, visit: &mut dyn FnMut(&Clause)) {
        match self {
            Self::All(tests) | Self::Any(tests) => tests.iter().for_each(|test| test.visit_clauses(visit)),
            Self::Clause(clause) => visit(clause),
            Self::Other(_) => {}
        }
    }

    /// The values that a column has in the rows that pass, and whether it may be null there.
    pub fn values_of(&self, place: usize) -> (ValueSet, bool) {
        match self {
            Self::All(tests) | Self::Any(tests) => {
                let (sets, nulls): (Vec<_>, Vec<_>) = tests.iter().map(|test| test.values_of(place)).unzip();
                match self {
                    Self::All(_) => (ValueSet::intersection(&sets), !nulls.contains(&false)),
                    _ => (ValueSet::union(&sets), nulls.contains(&true)),
                }
            }
            Self::Clause(clause) if clause.subject == (Subject { place, map_key: None }) => {
                (clause.values.clone(), clause.null)
            }
            _ => (ValueSet::everything(), true),
        }
    }

    fn build(source: &Source, node: &Tree, wanted: Wanted) -> Self {
        let first = node.operands.first();
        let known = match (&node.op, first) {
            (Op::And | Op::Or, _) => {
                let tests = node.operands.iter().map(|term| Self::build(source, term, wanted)).collect();
                return Self::joined(tests, matches!(node.op, Op::And) == wanted.truth);
            }
            (Op::Not, Some(inner)) => return Self::build(source, inner, Wanted { truth: !wanted.truth, ..wanted }),
            (Op::Is(Some(truth)), Some(inner)) => {
                return Self::build(source, inner, Wanted { truth: *truth == wanted.truth, null: !wanted.truth });
            }
            (Op::Is(None), Some(inner)) => {
                let values = if wanted.truth { ValueSet::default() } else { ValueSet::everything() };
                clause(source, inner, values, wanted.truth)
            }
            (Op::Within(set), Some(inner)) => {
                clause(source, inner, if wanted.truth { set.clone() } else { set.complement() }, wanted.null)
            }
            _ => {
                let truth = i128::from(wanted.truth);
                clause(source, node, ValueSet::range(Some(Datum::Int(truth)), Some(Datum::Int(truth + 1))), wanted.null)
            }
        };
        known.map_or_else(|| Self::Other(restated(source, node, wanted)), Self::Clause)
    }

    /// Makes one clause of all those on one subject.
    fn joined(mut tests: Vec<Self>, is_all: bool) -> Self {
        let (mut others, mut clauses) = (Vec::new(), BTreeMap::<_, (Vec<_>, Vec<_>)>::new());
        while let Some(test) = tests.pop() {
            match test {
                Self::All(inner) if is_all => tests.extend(inner),
                Self::Any(inner) if !is_all => tests.extend(inner),
                Self::Clause(Clause { subject, values, null }) => {
                    clauses.entry(subject).or_default().extend([(values, null)])
                }
                other => others.push(other),
            }
        }
        let merged = clauses.into_iter().map(|(subject, (sets, nulls))| {
            Self::Clause(match is_all {
                true => Clause { subject, values: ValueSet::intersection(&sets), null: !nulls.contains(&false) },
                false => Clause { subject, values: ValueSet::union(&sets), null: nulls.contains(&true) },
            })
        });
        match <[Self; 1]>::try_from(merged.chain(others).collect::<Vec<_>>()) {
            Ok([only]) => only,
            Err(tests) if is_all => Self::All(tests),
            Err(tests) => Self::Any(tests),
        }
    }
}

/// A condition that is true where `node` is as wanted.
fn restated(source: &Source, node: &Tree, wanted: Wanted) -> Condition {
    let tree = match wanted.null {
        true => Node::test(Op::Not, vec![Node::test(Op::Is(Some(!wanted.truth)), vec![node.clone()])]),
        false => Node::test(Op::Is(Some(wanted.truth)), vec![node.clone()]),
    };
    Condition(Expression { columns: Rc::from(tree.columns()), tree, source: source.clone(), reads_clock: false })
}

fn clause(source: &Source, node: &Tree, values: ValueSet, null: bool) -> Option<Clause> {
    let (subject, values) = match (&node.op, &node.operands[..]) {
        (Op::Column(place), _) => (Subject { place: *place, map_key: None }, values),
        (Op::Call(_, Nature::Entry), [map, key]) if let Op::Column(place) = map.op => {
            (Subject { place, map_key: Some(key.text()?) }, values)
        }
        (Op::Call(_, Nature::Rising), _) => {
            let mut column = node;
            while let (Op::Call(_, Nature::Rising), [inner, rest @ ..]) = (&column.op, &column.operands[..]) {
                column = rest.iter().all(|other| other.value().is_some_and(|it| !it.is_null())).then_some(inner)?;
            }
            let Op::Column(place) = column.op else { return None };
            (Subject { place, map_key: None }, moments_giving(source, node, &column.kind, &values)?)
        }
        _ => return None,
    };
    Some(Clause { subject, values, null })
}

/// The dates or timestamps for which a rising function gives one of `results`, found by bisection.
fn moments_giving(source: &Source, function: &Node, kind: &TypeKind, results: &ValueSet) -> Option<ValueSet> {
    /// Within the years that every precision holds.
    const DAYS_SEARCHED: i128 = 100_000;
    if Family::of(kind) != Family::Moment || results.ranges().len() > 32 {
        return None;
    }
    let result_at = |moment: i128| {
        let array = Datum::Int(moment).repeat(kind, 1).ok()?;
        let column: ColumnAt = &|_| array.clone();
        let values = Rows::new(source, column, 1).values(function).ok()?;
        Some(Cells::new(&values.array).ok()?.get(0).int())
    };
    let first_reaching = |edge: &Datum| {
        if edge.is_null() {
            return Some(Datum::Null);
        }
        let reach = DAYS_SEARCHED * NANOS_IN_DAY / nanos_in_unit_of(kind);
        let (mut below, mut reaching) = (-reach, reach);
        if result_at(below)? >= edge.int() || result_at(reaching)? < edge.int() {
            return None;
        }
        while reaching - below > 1 {
            let middle = below.midpoint(reaching);
            *(if result_at(middle)? < edge.int() { &mut below } else { &mut reaching }) = middle;
        }
        Some(Datum::Int(reaching))
    };
    let ranges = results.ranges().map(|(start, end)| {
        let end = if let Some(end) = end { Some(first_reaching(end)?) } else { None };
        Some(ValueSet::range(Some(first_reaching(start)?), end))
    });
    Some(ValueSet::union(&ranges.collect::<Option<Vec<_>>>()?))
}
