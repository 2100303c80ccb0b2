//! Changes to the rules of computed columns.

use super::Alteration;
use super::path::place_of;
use crate::base::error::Result;
use crate::model::schema::Options;
use crate::model::types::Field;
use crate::rows::compute::{OPTION_PREFIX, Rule, add_columns, field_named};

impl Alteration<'_> {
    /// Adds the columns that the table lacks.
    pub(super) fn set_rules(&mut self, text: &str) -> Result<()> {
        let rules = Rule::parse_all(&[text.to_owned()], true)?;
        let mut fields = self.schema.fields.clone();
        add_columns(&mut fields, &rules)?;
        for field in fields.split_off(self.schema.fields.len()) {
            self.add_column(std::slice::from_ref(&field.name.clone()), field, None)?;
        }
        for rule in rules {
            let column = field_named(&self.schema.fields, &rule.column).map_or(&rule.column, |field| &field.name);
            self.set_option(&format!("{OPTION_PREFIX}{column}"), &rule.text)?;
        }
        Ok(())
    }

    pub(super) fn drop_rule(&mut self, column: &str) -> Result<()> {
        // Another engine may have dropped the column, and left its rule.
        let key = format!("{OPTION_PREFIX}{column}");
        if self.schema.options.0.contains_key(&key) {
            return self.unset_option(&key);
        }
        let place = place_of(&self.schema.fields, column)?;
        self.unset_option(&format!("{OPTION_PREFIX}{}", self.schema.fields[place].name))
    }
}

/// `fields` have the old name.
pub(super) fn follow_rename(options: &mut Options, fields: &[Field], from: &str, to: &str) -> Result<()> {
    for (key, text) in &mut options.0 {
        if let Some(column) = key.strip_prefix(OPTION_PREFIX) {
            *text = Rule::new(column.to_owned(), text, true)?.renamed(fields, from, to)?;
        }
    }
    if let Some(text) = options.0.remove(&format!("{OPTION_PREFIX}{from}")) {
        options.0.insert(format!("{OPTION_PREFIX}{to}"), text);
    }
    Ok(())
}
