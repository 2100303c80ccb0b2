//! SQL expressions over columns. `docs/reference/expressions.md` states what they mean.
//!
//! A text is parsed (`parse`), bound to columns as a typed tree (`bind`, `tree`), and then run on batches of rows
//! (`evaluate`). To skip rows unread, a condition is boiled down to a `Test` of single columns.

mod bind;
mod compare;
mod evaluate;
mod exact;
mod functions;
mod parse;
mod set;
mod skipping;
mod source;
mod tree;

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use arrow_array::{ArrayRef, new_empty_array};
use arrow_buffer::BooleanBuffer;
use lakelet_contract::Parameters;
use serde::{Deserialize, Serialize};

pub use bind::Columns;
pub use evaluate::ColumnAt;
pub use functions::cast::converted;
pub use functions::ensure_room;
pub use functions::times::{NANOS_IN_DAY, nanos_in_unit_of, spelled_time};
pub use set::ValueSet;
pub use skipping::{Clause, Subject, Test};

use self::bind::Binder;
use self::evaluate::{Rows, Values};
use self::source::Source;
use self::tree::{Nature, Node, Op, Tree};
use crate::base::error::{Error, Result};
use crate::model::datum::Row;
use crate::model::types::{Field, TypeKind};
use crate::rows::convert::{Names, without_row};

/// What all the expressions of one call share.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Statement {
    parameters: Parameters,
    /// Milliseconds since 1970.
    now: i64,
}

impl Statement {
    pub fn new(parameters: Parameters, now: i64) -> Self {
        Self { parameters, now }
    }

    /// `setting` is the one that holds the text, and is named in errors.
    pub fn expression(&self, setting: &str, text: &str, columns: &Columns) -> Result<Expression> {
        let source = Source::new(setting, text)?;
        Binder::new(self, columns, &source).finish(&parse::expression(&source)?)
    }

    pub fn condition(&self, setting: &str, text: &str, columns: &Columns) -> Result<Condition> {
        let mut expression = self.expression(setting, text, columns)?;
        let at = expression.tree.at;
        expression.tree = bind::truth(expression.tree).map_err(|error| expression.source.locate(at, error))?;
        Ok(Condition(expression))
    }

    /// Reads `name = expression, ...`, and leaves the names as they are written.
    pub fn definitions(&self, setting: &str, text: &str, columns: &Columns) -> Result<Vec<(String, Expression)>> {
        let source = Source::new(setting, text)?;
        let bind = |(name, value)| Ok((name, Binder::new(self, columns, &source).finish(&value)?));
        parse::definitions(&source, columns.first_side())?.into_iter().map(bind).collect()
    }

    /// Each text is `column = expression, ...`, where the column is one of `targets`.
    pub fn assignments(
        &self,
        setting: &str,
        texts: &[String],
        targets: &[Field],
        columns: &Columns,
    ) -> Result<Vec<Assignment>> {
        let names = Names::of_columns(targets.iter().map(|field| field.name.as_str()));
        let mut all = Vec::<Assignment>::new();
        for text in texts {
            for (name, expression) in self.definitions(setting, text, columns)? {
                let place = names.find(&name).map_err(|error| expression.locate(error))?;
                if all.iter().any(|earlier| earlier.place == place) {
                    return Err(expression.locate(Error::invalid("it is set twice").in_column(&targets[place].name)));
                }
                all.push(Assignment::new(expression, place, &targets[place])?);
            }
        }
        Ok(all)
    }
}

/// Each name of a column in an expression and its place in the text, in the order of the text.
pub fn names_in(setting: &str, text: &str) -> Result<Vec<(String, Range<usize>)>> {
    let source = Source::new(setting, text)?;
    let expr = parse::expression(&source)?;
    let mut names = parse::names(&expr);
    names.sort_by_key(|name| name.span.start);
    Ok(names.iter().map(|it| (it.value.clone(), source.offset(it.span.start)..source.offset(it.span.end))).collect())
}

#[derive(Clone)]
pub struct Expression {
    tree: Tree,
    source: Source,
    columns: Rc<[usize]>,
    reads_clock: bool,
}

impl Expression {
    /// Absent for a bare NULL.
    pub fn kind(&self) -> Option<&TypeKind> {
        Some(&self.tree.kind).filter(|_| !self.tree.is_untyped())
    }

    /// The places of the columns that it reads, in rising order.
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// Those places with their types, in no order and perhaps repeated.
    pub fn typed_columns(&self) -> Vec<(usize, TypeKind)> {
        let (mut columns, mut unseen) = (Vec::new(), vec![&self.tree]);
        while let Some(node) = unseen.pop() {
            columns.extend(if let Op::Column(place) = node.op { Some((place, node.kind.clone())) } else { None });
            unseen.extend(&node.operands);
        }
        columns
    }

    /// Whether it calls `now()` or the like.
    pub fn reads_clock(&self) -> bool {
        self.reads_clock
    }

    /// An error that one row causes has that row.
    pub fn evaluate(&self, rows: usize, column: ColumnAt) -> Result<ArrayRef> {
        Rows::new(&self.source, column, rows).values(&self.tree)?.spread(rows).map_err(|error| self.locate(error))
    }

    fn locate(&self, error: Error) -> Error {
        self.source.locate(self.tree.at, error)
    }
}

/// An expression that is true, false or null.
#[derive(Clone)]
pub struct Condition(Expression);

impl Condition {
    /// True if each of the columns at `places` has a value that one of the rows has there.
    pub fn among(fields: &[Field], places: &[usize], rows: &BTreeSet<Row>) -> Result<Self> {
        let term = |(slot, &place): (usize, &usize)| {
            let only = |row: &Row| ValueSet::range(Some(row[slot].clone()), set::successor(&row[slot]));
            let column = Node::tree(Op::Column(place), Vec::new(), fields[place].data_type.kind.clone());
            Node::test(Op::Within(ValueSet::union(&rows.iter().map(only).collect::<Vec<_>>())), vec![column])
        };
        let tree = Node::test(Op::And, places.iter().enumerate().map(term).collect());
        let columns = BTreeSet::from_iter(places.iter().copied()).into_iter().collect();
        Ok(Self(Expression { tree, source: Source::new("primary-key", "the key")?, columns, reads_clock: false }))
    }

    /// The places of the columns that it reads, in rising order.
    pub fn columns(&self) -> &[usize] {
        self.0.columns()
    }

    pub fn reads_clock(&self) -> bool {
        self.0.reads_clock
    }

    /// The rows for which it is true.
    pub fn matches(&self, rows: usize, column: ColumnAt) -> Result<BooleanBuffer> {
        Rows::new(&self.0.source, column, rows).matching(&self.0.tree)
    }

    /// What every row passes that matches, or else every row that does not.
    pub fn test(&self, matches: bool) -> Test {
        Test::of(&self.0.source, &self.0.tree, matches)
    }
}

/// Computes so many rows from columns.
pub type Computation = Rc<dyn Fn(usize, ColumnAt) -> Result<ArrayRef>>;

/// A column's new value.
#[derive(Clone)]
pub struct Assignment {
    pub place: usize,
    pub expression: Expression,
    field: Field,
}

impl Assignment {
    /// Refuses a type that never fits the column, and a constant that does not.
    pub fn new(expression: Expression, place: usize, field: &Field) -> Result<Self> {
        let assignment = Self { place, expression, field: field.clone() };
        let sample = match &assignment.expression.tree.op {
            Op::Constant(value) => value.clone(),
            _ => new_empty_array(&assignment.expression.tree.kind.arrow_type()),
        };
        assignment.fit(&sample).map_err(without_row)?;
        Ok(assignment)
    }

    /// One that is computed by other means from the columns `reads`. Errors name the setting and its text.
    pub fn computed(
        (setting, text): (&str, &str),
        mut reads: Vec<(usize, TypeKind)>,
        compute: Computation,
        place: usize,
        field: &Field,
    ) -> Result<Self> {
        reads.sort_unstable_by_key(|(place, _)| *place);
        reads.dedup();
        let (columns, kind): (Rc<[usize]>, _) =
            (reads.iter().map(|(place, _)| *place).collect(), &field.data_type.kind);
        let operands = reads.into_iter().map(|(place, kind)| Node::tree(Op::Column(place), Vec::new(), kind)).collect();
        let places = columns.clone();
        let kernel = move |operands: &[Values], rows| {
            compute(rows, &|place| operands[places.partition_point(|&it| it < place)].array.clone())
        };
        let mut tree = Node::tree(Op::Call(Rc::new(kernel), Nature::Any), operands, kind.clone());
        Rc::make_mut(&mut tree).at = sqlparser::tokenizer::Location::new(1, 1);
        Self::new(Expression { tree, source: Source::new(setting, text)?, columns, reads_clock: false }, place, field)
    }

    /// Values of the column's own type.
    pub fn evaluate(&self, rows: usize, column: ColumnAt) -> Result<ArrayRef> {
        self.fit(&self.expression.evaluate(rows, column).map_err(|error| error.in_column(&self.field.name))?)
    }

    fn fit(&self, values: &ArrayRef) -> Result<ArrayRef> {
        converted(values, &self.field.data_type).map_err(|mut error| {
            let below = error.place.column.take().unwrap_or_default();
            self.expression.locate(error.in_column(format!("{}{below}", self.field.name)))
        })
    }
}
