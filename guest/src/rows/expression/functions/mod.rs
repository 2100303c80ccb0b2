//! The functions and operators. Each checks its operands' types, and gives a node that holds its kernel.

pub mod cast;
pub mod nested;
pub mod numbers;
pub mod patterns;
pub mod text;
pub mod times;

use std::cmp::Ordering;
use std::ops::RangeInclusive;
use std::rc::Rc;

use self::cast::{cast, unified};
use super::bind::{case, coalesce};
use super::compare::{Comparison, compare, order};
use super::evaluate::Values;
use super::exact::Parts;
use super::tree::{Family, Nature, Node, Op, STRING, Tree, is_integer};
use crate::base::error::{Error, Result, suggestion};
use crate::base::limits::MAX_BATCH_BYTES;
use crate::model::datum::{Cells, Datum, column};
use crate::model::types::TypeKind;
use crate::rows::convert::shortened;

/// Its names, how many arguments it takes, and what makes its node from the name and the arguments.
type Function = (&'static [&'static str], RangeInclusive<usize>, fn(&str, Vec<Tree>) -> Result<Tree>);

const MANY: usize = usize::MAX;

const GENERAL: &[Function] = &[
    (&["coalesce"], 1..=MANY, |_, operands| coalesce(operands)),
    (&["ifnull"], 2..=2, |_, operands| coalesce(operands)),
    (&["if"], 3..=3, |_, operands| case(operands)),
    (&["nullif"], 2..=2, |_, operands| {
        let equal = compare(operands[0].clone(), Comparison::Equal, operands[1].clone())?;
        case(vec![equal, Node::untyped(), operands[0].clone()])
    }),
    (&["greatest", "least"], 1..=MANY, extreme),
    (&["cardinality", "array_length"], 1..=1, |_, operands| nested::count(operands[0].clone())),
];

pub fn call(name: &str, operands: Vec<Tree>) -> Result<Tree> {
    let all = || [GENERAL, numbers::FUNCTIONS, text::FUNCTIONS, times::FUNCTIONS].into_iter().flatten();
    let Some((_, counts, make)) = all().find(|(names, ..)| names.contains(&name)) else {
        let advice = match name {
            "log" => "; engines disagree on its base, so write ln() or log10()".to_owned(),
            "dayofweek" | "dow" => "; engines disagree on its numbers, so write isodow(), where Monday is 1".to_owned(),
            "date_format" => "; write strftime(time, '%Y-%m-%d')".to_owned(),
            "count" | "sum" | "avg" | "min" | "max" => "; an expression sees one row at a time".to_owned(),
            _ => suggestion(name, all().flat_map(|(names, ..)| names.iter().copied())),
        };
        return Err(Error::invalid(format!("there is no function `{}`{advice}", shortened(name))));
    };
    if counts.contains(&operands.len()) {
        return make(name, operands);
    }
    Err(Error::invalid(match (counts.start(), counts.end()) {
        (1, 1) => format!("{name}() takes 1 argument"),
        (least, &MANY) => format!("{name}() takes {least} or more arguments"),
        (least, most) if least == most => format!("{name}() takes {least} arguments"),
        (least, most) => format!("{name}() takes {least} or {most} arguments"),
    }))
}

pub type Computed = Result<Datum<'static>>;

/// A function of single values. A null among them gives a null.
pub fn strict(operands: Vec<Tree>, kind: TypeKind, compute: impl Fn(&[Datum]) -> Computed + 'static) -> Tree {
    per_row(operands, kind, Nature::Any, true, Box::new(compute))
}

/// A strict one whose result never falls as its first operand grows.
pub fn rising(operands: Vec<Tree>, kind: TypeKind, compute: impl Fn(&[Datum]) -> Computed + 'static) -> Tree {
    per_row(operands, kind, Nature::Rising, true, Box::new(compute))
}

/// One that also sees nulls.
pub fn lenient(operands: Vec<Tree>, kind: TypeKind, compute: impl Fn(&[Datum]) -> Computed + 'static) -> Tree {
    per_row(operands, kind, Nature::Any, false, Box::new(compute))
}

type Compute = Box<dyn Fn(&[Datum]) -> Computed>;

fn per_row(operands: Vec<Tree>, kind: TypeKind, nature: Nature, is_strict: bool, compute: Compute) -> Tree {
    let result_kind = kind.clone();
    let kernel = move |operands: &[Values], rows: usize| {
        let cells = operands.iter().map(|values| Cells::new(&values.array)).collect::<Result<Vec<_>>>()?;
        let (mut results, mut arguments, mut bytes) = (Vec::with_capacity(rows), Vec::new(), 0);
        for row in 0..rows {
            arguments.clear();
            arguments.extend(cells.iter().zip(operands).map(|(cells, values)| cells.get(values.index(row))));
            let is_null = is_strict && arguments.iter().any(Datum::is_null);
            let result =
                if is_null { Datum::Null } else { compute(&arguments).map_err(|error| error.at_index(row))? };
            bytes += result.bytes().len();
            ensure_room(bytes)?;
            results.push(result);
        }
        column(&result_kind, &results).map_err(|_| {
            let first = results.iter().position(|result| result.repeat(&result_kind, 1).is_err());
            overflow(&result_kind).at_index(first.unwrap_or(0))
        })
    };
    Node::tree(Op::Call(Rc::new(kernel), nature), operands, kind)
}

pub fn overflow(kind: &TypeKind) -> Error {
    Error::invalid(format!("the result does not fit {kind}"))
}

/// A few characters of an expression can ask for any amount of text.
pub fn ensure_room(bytes: usize) -> Result<()> {
    if bytes <= MAX_BATCH_BYTES {
        return Ok(());
    }
    Err(Error::invalid(format!("the values for one batch of rows take more than {} MiB", MAX_BATCH_BYTES >> 20)))
}

/// For a value on which the engines that use a table would disagree.
pub fn disputed(what: &str, advice: &str) -> Error {
    Error::invalid(format!("SQL engines disagree on {what}; {advice}"))
}

pub fn mismatch(wanted: &str, found: &Node) -> Error {
    Error::invalid(format!("expected {wanted} but found a value of type {}", found.kind))
}

pub fn text_of(tree: &Tree) -> Result<Tree> {
    match tree {
        _ if tree.kind.is_text() => Ok(tree.clone()),
        _ if tree.is_untyped() => Ok(Node::null(&STRING)),
        _ => Err(mismatch("text", tree)),
    }
}

pub fn integer_of(tree: &Tree) -> Result<Tree> {
    let tree = numbers::number(tree.clone())?;
    if is_integer(&tree.kind) { cast(tree, &TypeKind::BigInt) } else { Err(mismatch("an integer", &tree)) }
}

/// For an argument that decides what the function does.
pub fn constant_text(tree: &Node, what: &str) -> Result<String> {
    tree.text().ok_or_else(|| Error::invalid(format!("{what} must be constant text")))
}

fn extreme(name: &str, operands: Vec<Tree>) -> Result<Tree> {
    let (kind, operands) = unified(operands)?;
    if Family::of(&kind) == Family::Other {
        return Err(mismatch("values that can be compared", &operands[0]));
    }
    let (name, wanted) = if name == "least" { ("least", Ordering::Less) } else { ("greatest", Ordering::Greater) };
    Ok(lenient(operands, kind, move |values| {
        if values.iter().any(Datum::is_null) && !values.iter().all(Datum::is_null) {
            return Err(disputed(&format!("{name}() of a null"), "wrap the argument in coalesce()"));
        }
        let best = values.iter().fold(&values[0], |best, next| if order(next, best) == wanted { next } else { best });
        Ok(best.clone().into_owned())
    }))
}
