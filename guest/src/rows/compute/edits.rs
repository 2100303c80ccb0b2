//! Rules under the statements that change some columns of stored rows.

use std::rc::Rc;

use arrow_array::ArrayRef;

use super::{Formula, Rule, Rules};
use crate::base::error::Result;
use crate::model::schema::Schema;
use crate::model::types::Field;
use crate::rows::convert::check_same_values;
use crate::rows::expression::{Assignment, ColumnAt};

/// Adds an assignment for each stored rule that reads a column which is set. One that sets a computed column is
/// checked against its rule. All of them read the row as it was, whose columns must have the first places.
pub fn with_stored_rules(schema: &Schema, mut sets: Vec<Assignment>) -> Result<Vec<Assignment>> {
    for rule in Rules::stored(schema)?.all {
        let (place, places) = (schema.position(&rule.column, "a rule")?, schema.positions(&rule.reads, "a rule")?);
        let set_at = |place: usize| sets.iter().find(|set| set.place == place).cloned();
        let (given, inputs): (_, Vec<_>) = (set_at(place), places.iter().map(|&it| (it, set_at(it))).collect());
        if given.is_none() && inputs.iter().all(|(_, set)| set.is_none()) {
            continue;
        }
        let unchanged = inputs.iter().filter(|(_, set)| set.is_none());
        let mut reads: Vec<_> = unchanged.map(|&(it, _)| (it, schema.fields[it].data_type.kind.clone())).collect();
        let used = inputs.iter().filter_map(|(_, set)| set.as_ref()).chain(&given);
        reads.extend(used.flat_map(|set| set.expression.typed_columns()));
        let (formula, target) = (Formula::new(&rule, &rule.inputs(&schema.fields), 0)?, schema.fields[place].clone());
        let (origin, text) = (rule.origin(), rule.text.clone());
        let compute = move |rows: usize, column: ColumnAt| {
            let new_value = |(place, set): &(usize, Option<Assignment>)| match set {
                Some(set) => set.evaluate(rows, column),
                None => Ok(column(*place)),
            };
            let values: Vec<ArrayRef> = inputs.iter().map(new_value).collect::<Result<_>>()?;
            let computed = formula.evaluate(&rule, &target, &values, rows)?;
            if let Some(given) = &given {
                check_same_values(&given.evaluate(rows, column)?, &computed, &rule, &target)?;
            }
            Ok(computed)
        };
        sets.retain(|set| set.place != place);
        sets.push(Assignment::computed((&origin, &text), reads, Rc::new(compute), place, &schema.fields[place])?);
    }
    Ok(sets)
}

impl Rules {
    /// For rows that have passed the rules of their write.
    pub fn only_stored(&self) -> Self {
        Self { all: self.all.iter().filter(|rule| rule.is_stored).cloned().collect(), ..self.clone() }
    }

    /// The rules for a merge's source, which has the columns at `given`. Those that they compute join these.
    pub fn for_merge(
        &self,
        fields: &[Field],
        given: &mut Vec<usize>,
        on: &[usize],
        (deletes, sets): (bool, bool),
    ) -> Result<Self> {
        let place_of = |name: &String| fields.iter().position(|field| field.name == *name);
        let mut all = Vec::<Rule>::new();
        for rule in &self.all {
            let Some(target) = place_of(&rule.column) else { continue };
            let reads = || rule.reads.iter().filter_map(place_of);
            let is_changed = |place: usize| given.contains(&place) && !on.contains(&place);
            match reads().find(|place| !given.contains(place)) {
                _ if deletes && (given.contains(&target) || !on.contains(&target)) => {}
                None => {
                    given.extend(Some(target).filter(|target| !given.contains(target)));
                    all.push(rule.clone());
                }
                // With `set`, an update takes no column from the input, and computes the stored rules itself.
                Some(absent) if !rule.is_stored || !sets && reads().chain([target]).any(is_changed) => {
                    let reason = format!("computes `{}` from this column, which the input lacks", rule.column);
                    return Err(rule.refusal(&reason).in_column(&fields[absent].name));
                }
                Some(_) => {}
            }
        }
        given.sort_unstable();
        Ok(Self { all, patch_keys: None, now: self.now })
    }
}
