//! The engines that build a key's row out of several: partial-update and aggregation.
//!
//! A fold has two passes. The first goes by row, reading only kinds and the sequence
//! columns of groups, and writes a script of steps for each set of columns that move
//! together. The second goes by column, and plays that script with the column's function.

mod choose;
mod collection;
mod function;
mod listagg;
mod number;
mod plan;
mod risk;
mod rules;
mod script;
mod union;

#[cfg(test)]
mod tests;

use arrow_array::{Array, ArrayRef};
use plan::Planner;
use rules::{Column, Rules};

pub use risk::{Extent, Summary};
pub use rules::{Group, ReplacedBy};

use crate::base::error::{Error, Result};
use crate::model::schema::{EngineKind, EngineOptions, Schema};
use crate::rows::convert::to_text;

/// A row, by its batch and its place there.
type RowAt = (usize, usize);

const INSERT: i8 = 0;
const UPDATE_BEFORE: i8 = 1;
const DELETE: i8 = 3;

fn retracts(kind: i8) -> bool {
    kind == UPDATE_BEFORE || kind == DELETE
}

pub struct Input<'a> {
    /// Every column of the table, each of its `TypeKind::arrow_type`.
    pub columns: &'a [ArrayRef],
    pub kinds: &'a [i8],
}

#[derive(Clone, Debug)]
pub struct Aggregator(Rules);

impl Aggregator {
    /// None for the engines that pick a whole row.
    pub fn new(schema: &Schema, merging: &EngineOptions) -> Result<Option<Self>> {
        match merging.engine {
            EngineKind::Deduplicate | EngineKind::FirstRow => Ok(None),
            EngineKind::PartialUpdate | EngineKind::Aggregation => Ok(Some(Self(Rules::new(schema, merging)?))),
        }
    }

    pub fn groups(&self) -> &[Group] {
        &self.0.groups
    }

    pub fn replaced_by(&self, place: usize) -> ReplacedBy {
        self.0.columns[place].replaced_by()
    }

    pub fn delete_removes_row(&self) -> bool {
        self.0.delete_removes_row
    }

    pub fn check_partitions_stay(&self) -> Result<()> {
        self.0.check_partitions_stay()
    }

    /// Fails if the options leave no safe way to merge a row of this kind, which must then never be stored.
    pub fn check_retraction(&self, kind: i8) -> Result<()> {
        if retracts(kind) { self.0.check_retraction(kind) } else { Ok(()) }
    }

    /// Fails for a value of the table's columns that no merge would take, which must then never be stored.
    pub fn check_values(&self, columns: &[ArrayRef]) -> Result<()> {
        let check = |(column, values): (&Column, &ArrayRef)| {
            column.function.check_values(values).map_err(|error| error.in_column(&column.field.name))
        };
        self.0.columns.iter().zip(columns).try_for_each(check)
    }

    /// One row, and its kind, for each group: the rows of one key, in merge order.
    /// A group of one row whose flag is set is copied as it is stored.
    pub fn fold(
        &self,
        batches: &[Input],
        groups: &mut dyn Iterator<Item = (&[RowAt], bool)>,
    ) -> Result<(Vec<ArrayRef>, Vec<i8>)> {
        let mut planner = Planner::new(&self.0, batches)?;
        let (mut kinds, mut keys) = (Vec::new(), Vec::new());
        for (rows, as_stored) in groups {
            let &first = rows.first().ok_or_else(|| Error::internal("a key has no rows to merge"))?;
            let kind = if as_stored { Ok(planner.copy(first)) } else { planner.merge(rows) };
            kinds.push(kind.map_err(|error| self.name_key(error, batches, first))?);
            keys.push(first);
        }
        let fold_column = |(place, column): (usize, &Column)| {
            let parts: Vec<&dyn Array> = batches.iter().map(|batch| batch.columns[place].as_ref()).collect();
            column.fold(&parts, &planner.scripts[column.script]).map_err(|mut error| {
                let key = error.place.row.take().and_then(|number| keys.get(number as usize - 1));
                let error = error.in_column(&column.field.name);
                match key {
                    Some(&key) => self.name_key(error, batches, key),
                    None => error,
                }
            })
        };
        Ok((self.0.columns.iter().enumerate().map(fold_column).collect::<Result<_>>()?, kinds))
    }

    fn name_key(&self, mut error: Error, batches: &[Input], (batch, row): RowAt) -> Error {
        let spell = |&place: &usize| {
            let field = &self.0.columns[place].field;
            let text = to_text(&batches[batch].columns[place].slice(row, 1), &field.data_type.kind).ok()?;
            Some(format!("{}={:.80}", field.name, text.iter().next()?.unwrap_or("null")))
        };
        let key: Vec<_> = self.0.key.iter().filter_map(spell).collect();
        error.message = format!("cannot merge the rows with {}: {}", key.join(", "), error.message);
        error
    }
}
