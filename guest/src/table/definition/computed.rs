//! Computed columns in a table's definition.

use lakelet_contract::DefinitionSettings;

use crate::base::error::Result;
use crate::model::schema::{EngineOptions, Schema};
use crate::model::types::Field;
use crate::rows::compute::{OPTION_PREFIX, Rule, Rules, add_columns, field_named};
use crate::rows::engine::Aggregator;

/// Makes options of the rules in `stored`, and adds the columns that any rule computes and `fields` lack.
pub fn with_computed(
    fields: &mut Vec<Field>,
    definition: &mut DefinitionSettings,
    stored: &[String],
    of_write: &[String],
) -> Result<()> {
    for rule in Rule::parse_all(stored, true)? {
        let column = field_named(fields, &rule.column).map_or(&rule.column, |field| &field.name);
        let key = format!("{OPTION_PREFIX}{column}");
        if definition.options.iter().any(|(other, _)| *other == key) {
            return Err(rule.refusal("is given twice"));
        }
        definition.options.push((key, rule.text));
    }
    let mut rules = Rule::parse_all(of_write, false)?;
    for (key, text) in &definition.options {
        if let Some(column) = key.trim().strip_prefix(OPTION_PREFIX) {
            rules.push(Rule::new(column.to_owned(), text, true)?);
        }
    }
    add_columns(fields, &rules)
}

/// Refuses stored rules that this build cannot apply, or that merging would undo.
pub(super) fn check_stored_rules(schema: &Schema) -> Result<()> {
    let Rules { all, patch_keys: Some(keys), .. } = Rules::stored(schema)? else { return Ok(()) };
    let aggregator = Aggregator::new(schema, &EngineOptions::new(schema)?)?;
    let group_of = |name: &String| {
        let is_it = |place: &usize| schema.fields[*place].name == *name;
        let mut groups = aggregator.iter().flat_map(Aggregator::groups);
        groups.position(|group| group.sequence.iter().chain(&group.members).any(is_it))
    };
    for rule in all.iter().filter(|rule| !keys.contains(&rule.column)) {
        if let Some(apart) = rule.reads.iter().find(|it| !keys.contains(it) && group_of(it) != group_of(&rule.column)) {
            return Err(rule.refusal(&format!("needs `{}` and `{apart}` in the same sequence group", rule.column)));
        }
    }
    Ok(())
}
