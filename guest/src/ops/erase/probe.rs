//! The condition, as it applies to the files of one schema.

use arrow_array::{Array, ArrayRef};
use arrow_buffer::BooleanBuffer;

use crate::base::error::Result;
use crate::model::datum::Cells;
use crate::model::schema::Schema;
use crate::model::types::Field;
use crate::rows::convert::without_row;
use crate::rows::expression::{Clause, Columns, Condition, Statement, Test};
use crate::table::Table;

/// The id of a column that no file has.
const ABSENT: i32 = i32::MAX / 2 - 1;

pub struct Probe {
    pub condition: Condition,
    /// What to read for each of the table's columns.
    pub fields: Vec<Field>,
    /// Whether those are just the table's columns, so that a filter can judge the file's statistics.
    pub is_plain: bool,
    /// What the rows pass that match.
    pub passes: Test,
    fails: Test,
}

impl Probe {
    pub fn new(condition: Condition, mut fields: Vec<Field>, is_plain: bool) -> Self {
        fields.iter_mut().for_each(|field| field.data_type.nullable = true);
        Self { passes: condition.test(true), fails: condition.test(false), condition, fields, is_plain }
    }

    /// The table's own columns, and then those of the same names, if the files have such: a column that was dropped and
    /// added again, or one that a branch has added.
    pub fn all(
        (statement, text): &(Statement, String),
        (ours, own): (&Table, &Self),
        branch: &Table,
        written: &Schema,
    ) -> Result<Vec<Self>> {
        let shared = last_shared_id(ours, branch, written)?;
        let mut fields = own.fields.clone();
        for &place in own.condition.columns() {
            if shared.is_some_and(|shared| fields[place].id > shared) {
                fields[place].id = ABSENT;
            }
        }
        let mut probes = vec![Self::new(own.condition.clone(), fields.clone(), shared.is_none())];
        let is_other = |was: &&Field| {
            shared.is_some_and(|shared| was.id > shared) || own.fields.iter().all(|field| field.id != was.id)
        };
        let mut has_namesake = false;
        for &place in own.condition.columns() {
            if let Some(was) = written.fields.iter().filter(is_other).find(|was| was.name == fields[place].name) {
                (fields[place], has_namesake) = (was.clone(), true);
            }
        }
        // A condition that does not fit a namesake's type is not about its values.
        if has_namesake && let Ok(condition) = statement.condition("where", text, &Columns::of(&fields)) {
            probes[0].is_plain = false;
            probes.push(Self::new(condition, fields, false));
        }
        Ok(probes)
    }

    /// `columns` begin with the condition's.
    pub fn matches(&self, columns: &[ArrayRef]) -> Result<BooleanBuffer> {
        let column = |place| columns[self.among_read(place)].clone();
        self.condition.matches(columns[0].len(), &column).map_err(without_row)
    }

    /// For a record that is only part of a row: whether it matches whatever its nulls and its `addends` stand for.
    pub fn is_certain(&self, columns: &[ArrayRef], row: usize, addends: &[usize]) -> bool {
        let known = |place: usize| {
            let column = &columns[self.among_read(place)];
            (column.is_valid(row) && !addends.contains(&place)).then(|| column.slice(row, 1))
        };
        let places = self.condition.columns();
        if places.iter().all(|&place| columns[self.among_read(place)].is_valid(row) && !addends.contains(&place)) {
            return true;
        }
        let may_hold = |Clause { subject, values, .. }: &Clause| {
            let value = known(subject.place).filter(|value| !value.data_type().is_nested());
            value.and_then(|value| Cells::new(&value).ok()).is_none_or(|cells| values.contains(&cells.get(0)))
        };
        !self.fails.may_pass(&may_hold, &known)
    }

    fn among_read(&self, place: usize) -> usize {
        self.condition.columns().partition_point(|&read| read < place)
    }
}

/// If a branch has made this schema by itself, the highest id that names the same column as on the main branch.
fn last_shared_id(ours: &Table, branch: &Table, written: &Schema) -> Result<Option<i32>> {
    if branch.is_same_handle(ours) {
        return Ok(None);
    }
    for id in (0..=written.id.min(ours.schema().id)).rev() {
        let schema = ours.schema_at(id)?;
        if schema.fields == branch.schema_at(id)?.fields {
            return Ok((id < written.id).then_some(schema.highest_field_id));
        }
    }
    Ok(Some(-1))
}
