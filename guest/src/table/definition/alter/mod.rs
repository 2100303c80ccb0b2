//! Changes to a table's definition. `docs/guides/schemas.md` states the rules.

mod columns;
mod computed;
mod flink;
mod mentions;
mod merge_schema;
mod options;
mod path;
#[cfg(test)]
mod tests;

pub use options::{Need, check_same_engine, check_same_placement, needs_between};

use lakelet_contract::Verb;

use super::define::{check_columns, check_whole, normal_option};
use crate::base::error::{Error, Result, suggestion};
use crate::model::schema::{Options, Schema, translate_fluss_options};
use crate::rows::convert::check_default;

/// A schema on its way from one version to the next.
pub struct Alteration<'a> {
    old: &'a Schema,
    pub schema: Schema,
    /// What was done, in words.
    pub changes: Vec<String>,
    /// The old options, with columns under their new names. What differs from these was asked for.
    inherited: Options,
}

impl<'a> Alteration<'a> {
    pub fn of(old: &'a Schema) -> Self {
        Self { old, schema: old.clone(), changes: Vec::new(), inherited: old.options.clone() }
    }

    /// Takes the changes of `table.alter`.
    pub fn apply(&mut self, changes: &[(String, String)]) -> Result<()> {
        let mut changes = changes.iter();
        while let Some((verb, subject)) = changes.next() {
            let mut to = || match changes.next() {
                Some((key, value)) if key == "to" => Ok(value.as_str()),
                _ => Err(Error::invalid(format!("`{verb}` must be followed by `to`"))),
            };
            let unknown = || Error::invalid(format!("there is no change `{verb}`{}", suggestion(verb, Verb::names())));
            match Verb::named(verb).ok_or_else(unknown)? {
                Verb::AddColumn => self.add_columns(subject),
                Verb::DropColumn => self.drop_column(subject),
                Verb::RenameColumn => self.rename_column(subject, to()?),
                Verb::MoveColumn => self.move_column(subject, to()?),
                Verb::SetType => self.set_type(subject, to()?),
                Verb::DropNotNull => self.drop_not_null(subject),
                Verb::SetDefault => self.set_default(subject, to()?),
                Verb::DropDefault => self.set_default(subject, "NULL"),
                Verb::SetCompute => self.set_rules(subject),
                Verb::DropCompute => self.drop_rule(subject),
                Verb::SetComment => self.set_comment(subject, to()?),
                Verb::SetTableComment => {
                    self.set_table_comment(subject);
                    Ok(())
                }
                Verb::Set => self.set_option(subject, to()?),
                Verb::Unset => self.unset_option(subject),
            }?;
        }
        translate_fluss_options(&mut self.schema.options)?;
        self.check()
    }

    /// Holds the result to the rules for a new table.
    fn check(&mut self) -> Result<()> {
        if self.schema == *self.old {
            self.changes.clear();
            return Ok(());
        }
        check_columns(&self.schema.fields)?;
        self.check_for_flink()?;
        self.schema.fields.iter().filter(|field| !self.old.fields.contains(field)).try_for_each(check_default)?;
        check_whole(&self.schema)
    }

    fn set_table_comment(&mut self, text: &str) {
        let comment = Some(text.to_owned()).filter(|text| !text.is_empty());
        if std::mem::replace(&mut self.schema.comment, comment) != self.schema.comment {
            self.changes.push("changed the table's comment".to_owned());
        }
    }

    fn set_option(&mut self, key: &str, value: &str) -> Result<()> {
        let (key, value) = normal_option((key.to_owned(), value.to_owned()))?;
        options::check_settable(&key)?;
        if self.schema.options.0.insert(key.clone(), value.clone()).as_ref() != Some(&value) {
            self.changes.push(format!("set {key}={value}"));
        }
        Ok(())
    }

    fn unset_option(&mut self, key: &str) -> Result<()> {
        let key = key.trim();
        options::check_settable(key)?;
        if self.schema.options.0.remove(key).is_some() {
            self.changes.push(format!("unset {key}"));
        } else if !super::option_names::is_known(key) {
            let near = suggestion(key, self.schema.options.0.keys().map(String::as_str));
            return Err(Options::fault(key, &format!("is not set, and Paimon has no such option{near}")));
        }
        Ok(())
    }
}
