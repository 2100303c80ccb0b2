//! Flink's computed and metadata columns and its watermark, which it keeps in the options `schema.*`.
//!
//! `schema.2.name` numbers a column among all of Flink's, stored or not. If the numbers leave a gap, or an expression
//! names a missing column, `FlinkCatalog` cannot load the table, not even to drop it.

use std::collections::BTreeMap;

use super::Alteration;
use crate::base::error::{Error, Result};
use crate::model::schema::Options;
use crate::model::types::Field;

const PREFIX: &str = "schema.";
const WATERMARK: &str = "schema.watermark.";
const ROWTIME: &str = "schema.watermark.0.rowtime";
const STRATEGY: &str = "schema.watermark.0.strategy.expr";

/// A column's number, and the rest of the key.
fn numbered(key: &str) -> Option<(usize, &str)> {
    let (number, property) = key.strip_prefix(PREFIX)?.split_once('.')?;
    Some((number.parse().ok()?, property))
}

fn key_of(number: usize, property: &str) -> String {
    format!("{PREFIX}{number}.{property}")
}

fn has(fields: &[Field], name: &str) -> bool {
    fields.iter().any(|field| field.name == name)
}

fn is_derived(options: &Options, number: usize) -> bool {
    ["expr", "metadata"].iter().any(|property| options.text(&key_of(number, property)).is_some())
}

/// Whether a SQL expression names the column, in backticks or bare.
fn names(mut sql: &str, column: &str) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    while let Some(first) = sql.chars().next() {
        let mut end = sql.find(|c| !is_in_word(c)).unwrap_or(sql.len()).max(first.len_utf8());
        if matches!(first, '`' | '\'') {
            // A doubled quote stands for itself.
            end = 0;
            while sql[end..].starts_with(first) {
                end = sql[end + 1..].find(first).map_or(sql.len(), |length| end + length + 2);
            }
        }
        if sql[..end] == format!("`{}`", column.replace('`', "``")) || is_in_word(first) && sql[..end] == *column {
            return true;
        }
        sql = &sql[end..];
    }
    false
}

/// The key of an option by which Flink uses the column.
pub fn user_of<'a>(options: &'a Options, column: &str) -> Option<&'a String> {
    let uses = |key: &str, value: &str| match key {
        ROWTIME => value == column,
        _ => (key == STRATEGY || matches!(numbered(key), Some((_, "expr")))) && names(value, column),
    };
    options.0.iter().find(|(key, value)| uses(key, value)).map(|(key, _)| key)
}

impl Alteration<'_> {
    /// The columns that only Flink has, by their numbers. Its early releases also listed stored ones, which it ignores.
    fn flink_columns(&self) -> BTreeMap<usize, String> {
        let (options, mut columns) = (&self.schema.options, BTreeMap::new());
        for (key, name) in &options.0 {
            if let Some((number, "name")) = numbered(key)
                && is_derived(options, number)
                && !(has(&self.old.fields, name) && has(&self.schema.fields, name))
            {
                columns.insert(number, name.clone());
            }
        }
        columns
    }

    /// Follows a change of the stored columns. `moved` maps the count of those before one of Flink's to the new count.
    fn renumber(&mut self, moved: &dyn Fn(usize) -> usize) {
        let columns = self.flink_columns();
        for (key, value) in std::mem::take(&mut self.schema.options.0) {
            let key = match numbered(&key) {
                Some((number, _)) if !columns.contains_key(&number) => continue,
                Some((number, property)) => {
                    let earlier = columns.range(..number).count();
                    key_of(moved(number - earlier).min(self.schema.fields.len()) + earlier, property)
                }
                None => key,
            };
            self.schema.options.0.insert(key, value);
        }
    }

    pub(super) fn follow_insertion(&mut self, place: usize, count: usize) {
        self.renumber(&|before| if place < before { before.saturating_add(count) } else { before });
    }

    pub(super) fn follow_removal(&mut self, place: usize) {
        self.renumber(&|before| before - usize::from(place < before));
    }

    pub(super) fn follow_move(&mut self, from: usize, to: usize) {
        self.renumber(&|before| {
            let without = before - usize::from(from < before);
            without.saturating_add(usize::from(to < without || to == from && from < before))
        });
    }

    /// Refuses a definition that Flink could not load, and mends numbers that lie past the last column.
    pub(super) fn check_for_flink(&mut self) -> Result<()> {
        let (options, columns) = (&self.schema.options, self.flink_columns());
        for was in &self.old.fields {
            let is_same =
                |is: &Field| is.id == was.id && is.name == was.name && is.data_type.kind == was.data_type.kind;
            if let Some(key) = user_of(options, &was.name).filter(|_| !self.schema.fields.iter().any(is_same)) {
                // The user knows it by its stored number.
                let key = user_of(&self.old.options, &was.name).unwrap_or(key);
                let message = format!(
                    "Flink uses this column in `{key}`, so it keeps its name and type; \
                    first drop that computed column or watermark, in Flink or with `unset`"
                );
                return Err(Error::invalid(message).for_option(key).in_column(&was.name));
            }
        }
        if let Some((&number, name)) = columns.iter().find(|(_, name)| has(&self.schema.fields, name)) {
            let key = key_of(number, "name");
            return Err(Options::fault(&key, "gives this name to a column that Flink derives").in_column(name));
        }
        if self.changes.iter().any(|change| change.contains(&format!("set {PREFIX}"))) {
            self.check_flink_options(&columns)?;
        }
        self.renumber(&|before| before);
        Ok(())
    }

    /// For options that were set or unset by hand.
    fn check_flink_options(&self, columns: &BTreeMap<usize, String>) -> Result<()> {
        let (options, fields) = (&self.schema.options, &self.schema.fields);
        let is_column = |name: &str| has(fields, name) || columns.values().any(|derived| derived == name);
        for (key, value) in &options.0 {
            let is_whole = match numbered(key) {
                Some((_, "name")) => is_column(value),
                Some((number, "expr")) => options.text(&key_of(number, "name")).is_some(),
                Some((number, "metadata")) => {
                    ["name", "data-type"].iter().all(|property| options.text(&key_of(number, property)).is_some())
                }
                _ if key.starts_with(WATERMARK) => {
                    options.text(STRATEGY).is_some() && options.text(ROWTIME).is_some_and(is_column)
                }
                _ => true,
            };
            if !is_whole {
                let reason = "would be left without the column or the options that Flink needs with it; \
                    set or unset them in one change";
                return Err(Options::fault(key, reason));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::names;

    #[test]
    fn only_whole_names_outside_of_strings_count() {
        for (sql, column, expected) in [
            ("`price` * 2", "price", true),
            ("UPPER(é)", "é", true),
            ("`a``b`.`x`", "a`b", true),
            ("`a``b`", "a", false),
            ("`unit price` + prices", "price", false),
            ("'it''s `b` or b'", "b", false),
            ("'' || `b`", "b", true),
            ("`b", "b", false),
        ] {
            assert_eq!(names(sql, column), expected, "{sql}");
        }
    }
}
