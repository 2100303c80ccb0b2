//! A rule's expression, bound to the columns that it reads.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{ArrayRef, Date32Array, new_empty_array};

use super::{Rule, syntax};
use crate::base::error::Result;
use crate::model::datum::{Cells, Datum};
use crate::model::types::{Field, MAX_LENGTH, TypeKind};
use crate::rows::convert::without_row;
use crate::rows::expression::{
    self, Columns, Expression, NANOS_IN_DAY, Statement, converted, ensure_room, nanos_in_unit_of, spelled_time,
};

#[derive(Clone)]
pub enum Formula {
    /// The date of a time, or with a format its text. Most partitions are made so, which spares the parser.
    OfTime {
        nanos_in_unit: i128,
        format: Option<String>,
    },
    Sql(Expression),
}

/// Each column that the rule names, and its place in the text.
pub(super) fn names_in(rule: &Rule) -> Result<Vec<(String, Range<usize>)>> {
    match syntax::of_time(&rule.text) {
        Some(call) => Ok(vec![(call.column, call.span)]),
        None => expression::names_in(&rule.origin(), &rule.text),
    }
}

impl Formula {
    pub fn new(rule: &Rule, inputs: &[Field], now: i64) -> Result<Self> {
        if let (Some(call), [input]) = (syntax::of_time(&rule.text), inputs)
            && matches!(input.data_type.kind, TypeKind::Date | TypeKind::Timestamp { .. })
            && call.format.as_ref().is_none_or(|format| spelled_time(0, format).is_ok())
        {
            return Ok(Self::OfTime { nanos_in_unit: nanos_in_unit_of(&input.data_type.kind), format: call.format });
        }
        let bound =
            Statement::new(rule.parameters.clone(), now).expression(&rule.origin(), &rule.text, &Columns::of(inputs));
        let expression = bound.map_err(|error| rule.blame(error))?;
        if rule.is_stored && expression.reads_clock() {
            return Err(rule.refusal(
                "cannot read the clock, since a stored rule gives a row the same value each time; give it to a write",
            ));
        }
        Ok(Self::Sql(expression))
    }

    /// Absent for a bare NULL.
    pub fn kind(&self) -> Option<TypeKind> {
        match self {
            Self::OfTime { format: None, .. } => Some(TypeKind::Date),
            Self::OfTime { .. } => Some(TypeKind::VarChar(MAX_LENGTH)),
            Self::Sql(expression) => expression.kind().cloned(),
        }
    }

    /// Refuses a type that never fits the column.
    pub(super) fn check_fits(&self, rule: &Rule, target: &Field) -> Result<()> {
        let Some(kind) = self.kind() else { return Ok(()) };
        fit(&new_empty_array(&kind.arrow_type()), rule, target).map(drop).map_err(without_row)
    }

    /// Values of the target's type, which may be null. An error that one row causes has that row.
    pub fn evaluate(&self, rule: &Rule, target: &Field, inputs: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let values = match self {
            Self::OfTime { nanos_in_unit, format } => of_time(&inputs[0], *nanos_in_unit, format.as_deref()),
            Self::Sql(expression) => expression.evaluate(rows, &|place| inputs[place].clone()),
        };
        fit(&values.map_err(|error| rule.blame(error).in_column(&target.name))?, rule, target)
    }
}

fn fit(values: &ArrayRef, rule: &Rule, target: &Field) -> Result<ArrayRef> {
    converted(values, &target.data_type.kind.clone().nullable()).map_err(|mut error| {
        error.message = format!("in the result of `{}`, {}", rule.origin(), error.message);
        rule.blame(error).in_column(&target.name)
    })
}

fn of_time(times: &ArrayRef, nanos_in_unit: i128, format: Option<&str>) -> Result<ArrayRef> {
    let cells = Cells::new(times)?;
    let nanos = |row| if let Datum::Int(count) = cells.get(row) { Some(count * nanos_in_unit) } else { None };
    let Some(format) = format else {
        let days = (0..times.len()).map(|row| nanos(row).unwrap_or(0).div_euclid(NANOS_IN_DAY) as i32);
        return Ok(Arc::new(Date32Array::new(days.collect(), times.nulls().cloned())));
    };
    let mut texts = StringBuilder::new();
    for row in 0..times.len() {
        let text = nanos(row).map(|nanos| spelled_time(nanos, format)).transpose();
        texts.append_option(text.map_err(|error| error.at_index(row))?);
        ensure_room(texts.values_slice().len())?;
    }
    Ok(Arc::new(texts.finish()))
}
