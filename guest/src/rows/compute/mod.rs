//! Columns that are computed from others. `docs/guides/computed-columns.md` states what that means.
//!
//! A rule belongs to one write, or is stored as a table option. `convert::computed` applies rules to input.

mod edits;
mod formula;
mod syntax;

use lakelet_contract::{Parameters, find_name};
use serde::{Deserialize, Serialize};

pub use self::edits::with_stored_rules;
pub use self::formula::Formula;
use crate::base::error::{Error, Result};
use crate::model::schema::{EngineKind, EngineOptions, Schema};
use crate::model::types::{Field, MAX_LENGTH, TypeKind};
use crate::rows::convert::Names;

/// A stored rule's option is this, and then the column's name.
pub const OPTION_PREFIX: &str = "lakelet.compute.";
const SETTING: &str = "compute";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    pub column: String,
    /// The expression.
    pub text: String,
    /// The columns that it reads, each once. Those of the table are spelled as there.
    pub reads: Vec<String>,
    pub is_stored: bool,
    /// Those of its write.
    parameters: Parameters,
}

/// Each rule comes after those whose columns it reads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rules {
    pub all: Vec<Rule>,
    /// Present if the table's engine takes a null for no change. They are the columns that every row has.
    pub patch_keys: Option<Vec<String>>,
    /// For `now()`, in milliseconds since 1970.
    pub now: i64,
}

impl Rule {
    /// Each text is `column = expression, ...`. The columns need not exist.
    pub fn parse_all(texts: &[String], is_stored: bool) -> Result<Vec<Self>> {
        let mut rules = Vec::new();
        for text in texts {
            for (column, text) in syntax::definitions(text).map_err(|error| error.for_setting(SETTING))? {
                rules.push(Self::new(column, text, is_stored)?);
            }
        }
        Ok(rules)
    }

    pub fn new(column: String, text: &str, is_stored: bool) -> Result<Self> {
        let mut rule =
            Self { column, text: text.trim().to_owned(), reads: Vec::new(), is_stored, parameters: Vec::new() };
        for (name, _) in formula::names_in(&rule).map_err(|error| rule.blame(error))? {
            if !rule.reads.contains(&name) {
                rule.reads.push(name);
            }
        }
        Ok(rule)
    }

    /// The setting or the option that holds it.
    pub fn origin(&self) -> String {
        if self.is_stored { format!("{OPTION_PREFIX}{}", self.column) } else { SETTING.to_owned() }
    }

    fn blame(&self, mut error: Error) -> Error {
        error.place.others.clear();
        if self.is_stored { error.for_option(self.origin()) } else { error.for_setting(SETTING) }
    }

    pub fn refusal(&self, reason: &str) -> Error {
        self.blame(Error::invalid(format!("`{}` {reason}", self.origin())))
    }

    /// The expression, with a column under its new name.
    pub fn renamed(&self, fields: &[Field], from: &str, to: &str) -> Result<String> {
        let mut text = self.text.clone();
        for (name, span) in formula::names_in(self)?.into_iter().rev() {
            if field_named(fields, &name).is_some_and(|field| field.name == from) {
                text.replace_range(span, &format!("\"{}\"", to.replace('"', "\"\"")));
            }
        }
        Ok(text)
    }

    /// The columns that it reads. One that is not among `fields` is text, as it is in a CSV file.
    pub fn inputs(&self, fields: &[Field]) -> Vec<Field> {
        let mut inputs = Vec::<Field>::new();
        for name in &self.reads {
            let text = || Field::new(-1, name, TypeKind::VarChar(MAX_LENGTH).nullable());
            let field = field_named(fields, name).cloned().unwrap_or_else(text);
            if inputs.iter().all(|earlier| earlier.name != field.name) {
                inputs.push(field);
            }
        }
        inputs
    }

    /// Spells its names as the table does, and finds what is wrong whatever the input.
    fn settle(&mut self, fields: &[Field]) -> Result<()> {
        let lacking = |name: &str| self.refusal(&format!("needs the column `{name}` in the table")).in_column(name);
        let target = field_named(fields, &self.column).ok_or_else(|| lacking(&self.column))?;
        let inputs = self.inputs(fields);
        match inputs.iter().find(|input| field_named(fields, &input.name).is_none()) {
            Some(unkept) if self.is_stored => return Err(lacking(&unkept.name)),
            // Its type comes with the rows.
            Some(_) => {}
            None => Formula::new(self, &inputs, 0)?.check_fits(self, target)?,
        }
        if self.is_stored && target.name != self.column {
            return Err(self.refusal(&format!("must spell the column as `{}`", target.name)));
        }
        if self.is_stored && target.default_value.is_some() {
            return Err(self.refusal("cannot compute a column that has a default").in_column(&target.name));
        }
        (self.column, self.reads) = (target.name.clone(), inputs.into_iter().map(|input| input.name).collect());
        Ok(())
    }
}

impl Rules {
    pub fn stored(schema: &Schema) -> Result<Self> {
        Self::new(schema, &[], &Vec::new())
    }

    /// The table's rules, and those of a write's setting.
    pub fn new(schema: &Schema, compute: &[String], parameters: &Parameters) -> Result<Self> {
        let mut rules = Rule::parse_all(compute, false)?;
        rules.iter_mut().for_each(|rule| rule.parameters.clone_from(parameters));
        for (key, text) in &schema.options.0 {
            if let Some(column) = key.strip_prefix(OPTION_PREFIX) {
                rules.push(Rule::new(column.to_owned(), text, true)?);
            }
        }
        if rules.is_empty() {
            return Ok(Self::default());
        }
        rules.iter_mut().try_for_each(|rule| rule.settle(&schema.fields))?;
        let patches = matches!(EngineOptions::new(schema)?.engine, EngineKind::PartialUpdate | EngineKind::Aggregation);
        let patch_keys =
            (patches && schema.has_key()).then(|| [&schema.primary_keys[..], &schema.partition_keys].concat());
        Ok(Self { all: in_order(rules)?, patch_keys, now: 0 })
    }
}

/// Adds the columns of these rules that `fields` lack, each with the type of its expression.
pub fn add_columns(fields: &mut Vec<Field>, rules: &[Rule]) -> Result<()> {
    let mut waiting: Vec<_> =
        rules.iter().filter(|rule| field_named(fields, &rule.column).is_none()).cloned().collect();
    let new_names: Vec<_> = waiting.iter().map(|rule| rule.column.clone()).collect();
    for name in waiting.iter_mut().flat_map(|rule| &mut rule.reads) {
        if let Some(place) = find_name(name, new_names.iter().map(String::as_str)) {
            name.clone_from(&new_names[place]);
        }
    }
    for rule in in_order(waiting)? {
        if field_named(fields, &rule.column).is_none() {
            let kind = Formula::new(&rule, &rule.inputs(fields), 0)?.kind();
            let kind = kind.ok_or_else(|| rule.refusal("gives no type; CAST the NULL").in_column(&rule.column))?;
            fields.push(Field::new(0, &rule.column, kind.nullable()));
        }
    }
    Ok(())
}

/// Names match as they do in input.
pub fn field_named<'a>(fields: &'a [Field], name: &str) -> Option<&'a Field> {
    let loosely = || Names::of_columns(fields.iter().map(|field| field.name.as_str())).find(name).ok();
    fields.iter().position(|field| field.name == name).or_else(loosely).map(|place| &fields[place])
}

/// A write's rule stays before the stored one for its column, which then checks it.
fn in_order(mut waiting: Vec<Rule>) -> Result<Vec<Rule>> {
    let mut ordered = Vec::<Rule>::new();
    while let Some(first) = waiting.first() {
        let is_ready = |place: &usize| {
            let rule = &waiting[*place];
            waiting.iter().all(|other| !rule.reads.contains(&other.column))
                && waiting[..*place].iter().all(|earlier| earlier.column != rule.column)
        };
        let Some(place) = (0..waiting.len()).find(is_ready) else {
            let reason = "cannot compute a column from itself, directly or through other rules";
            return Err(first.refusal(reason).in_column(&first.column));
        };
        let rule = waiting.remove(place);
        if ordered.iter().any(|earlier| (&earlier.column, earlier.is_stored) == (&rule.column, rule.is_stored)) {
            return Err(rule.refusal("has two rules for this column").in_column(&rule.column));
        }
        ordered.push(rule);
    }
    Ok(ordered)
}
