//! Turns INSERT, UPDATE and DELETE into lines for a writer, and refuses those that the table would not obey.

use std::collections::BTreeMap;
use std::rc::Rc;

use lakelet::contract::{ComputedColumn, Description, InsertEffect, RowRules};
use lakelet::{ErrorKind, Settings};
use lakelet_plugin::{Failure, PREVIOUS_PREFIX, Result};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::api::Value;
use crate::columns::Column;

const KIND_COLUMN: &str = "_lakelet_kind";

/// The values that SQLite saw, each as JSON. They stay unparsed, which could change a float's last digit.
type Row<'a> = BTreeMap<String, &'a str>;

pub struct Edits {
    columns: Rc<[Column]>,
    key: Vec<String>,
    partition: Vec<String>,
    /// The columns in which a written NULL becomes a default.
    defaulted: Vec<String>,
    rules: RowRules,
}

/// An UPDATE of one row.
pub struct Update {
    /// Removes the old key, if the row has moved to another.
    pub removal: Option<Vec<u8>>,
    pub row: Vec<u8>,
}

impl Edits {
    pub fn new(columns: &Rc<[Column]>, description: &Description, rules: RowRules) -> Self {
        let (key, partition) = (rules.key_columns.clone(), description.partition_by.clone());
        let defaulted = description.columns.iter().filter(|column| column.default.is_some());
        let defaulted = defaulted.map(|column| column.name.clone()).collect();
        Self { columns: Rc::clone(columns), key, partition, defaulted, rules }
    }

    pub fn writer_settings(&self, settings: &Settings) -> Settings {
        let settings = settings.clone().with("previous-prefix", PREVIOUS_PREFIX);
        if self.adds_kind() { settings.with("row-kind-column", KIND_COLUMN) } else { settings }
    }

    pub fn has_key(&self) -> bool {
        !self.key.is_empty()
    }

    /// The line lacks the columns at the places `left_out`, so that the component can tell them from NULL.
    pub fn insert(&self, values: &[Value], left_out: &[usize], or_ignore: bool) -> Result<Vec<u8>> {
        if or_ignore && !matches!(self.rules.insert, InsertEffect::Append | InsertEffect::Ignore) {
            return Err(refusal("INSERT OR IGNORE", "a row with a known key would be merged, not ignored"));
        }
        self.line(values, left_out, "+I")
    }

    pub fn delete(&self, old: &str) -> Result<Vec<u8>> {
        check("DELETE", self.rules.delete_obstacle.as_deref())?;
        Ok(self.removal(parse(old)?))
    }

    pub fn update(&self, old: &str, values: &[Value], or_ignore: bool) -> Result<Update> {
        check("UPDATE", self.rules.update_obstacle.as_deref())?;
        let text = String::from_utf8_lossy(&self.line(values, &[], "+U")?).into_owned();
        let (old, mut new) = (parse(old)?, parse(&text)?);
        // SQLite repeats the old value of a computed column. Without it, the rule gives the new one.
        for ComputedColumn { name, reads } in &self.rules.computed_columns {
            if old.get(name) == new.get(name) && reads.iter().any(|read| old.get(read) != new.get(read)) {
                new.remove(name);
            }
        }
        let previous = |name: &String| Some((format!("{PREVIOUS_PREFIX}{name}"), *old.get(name)?));
        new.extend(self.rules.sequence_columns.iter().filter_map(previous));
        let row = line_of(&new);
        let differs = |name: &&String| old.get(*name) != new.get(*name);
        let stays_null = |name: &&String| new.get(*name) == Some(&"null") && !differs(name);
        if let Some(name) = self.defaulted.iter().find(stays_null) {
            return Err(
                refusal("this UPDATE", "the column's NULL would become its default; set it too").in_column(name)
            );
        }
        if let Some(name) = self.partition.iter().find(differs).filter(|_| !self.replaces_rows()) {
            return Err(refusal("an UPDATE of the partition", "its merge engine moves no rows").in_column(name));
        }
        if self.key.iter().any(|name| differs(&name)) {
            check("an UPDATE of the key", self.rules.delete_obstacle.as_deref())?;
            if or_ignore {
                return Err(refusal("UPDATE OR IGNORE of the key", "a row with the new key would be replaced"));
            }
            if !self.replaces_rows() || !self.rules.sequence_columns.is_empty() {
                return Err(refusal(
                    "an UPDATE of the key",
                    "the row would be merged with an earlier one of its new key",
                ));
            }
            return Ok(Update { removal: Some(self.removal(old)), row });
        }
        let is_cleared = |name: &&String| new.get(*name) == Some(&"null") && differs(name);
        match old.keys().find(is_cleared).filter(|_| self.rules.insert == InsertEffect::Patch) {
            Some(name) => Err(refusal("setting NULL", "its merge engine takes it as no change").in_column(name)),
            None => Ok(Update { removal: None, row }),
        }
    }

    /// Whether a row takes nothing from the earlier ones of its key.
    pub fn replaces_rows(&self) -> bool {
        self.rules.insert == InsertEffect::Replace
    }

    /// Whether a row can undo what another writer did to its key.
    pub fn replaces_values(&self) -> bool {
        matches!(self.rules.insert, InsertEffect::Replace | InsertEffect::Patch)
    }

    fn line(&self, values: &[Value], left_out: &[usize], kind: &str) -> Result<Vec<u8>> {
        let mut line = b"{".to_vec();
        for (place, (column, value)) in self.columns.iter().zip(values).enumerate() {
            if !matches!(value, Value::Null) || left_out.binary_search(&place).is_err() {
                column.write(value, &mut line)?;
            }
        }
        if self.adds_kind() {
            line.extend_from_slice(format!("\"{KIND_COLUMN}\":\"{kind}\",").as_bytes());
        }
        close_object(&mut line);
        line.push(b'\n');
        Ok(line)
    }

    fn removal(&self, mut old: Row) -> Vec<u8> {
        // With the other engines, a later row of this key would start from the values of its delete.
        if !self.replaces_rows() {
            old.retain(|name, _| self.key.contains(name) || self.rules.sequence_columns.contains(name));
        }
        old.insert(self.rules.row_kind_column.as_deref().unwrap_or(KIND_COLUMN).to_owned(), "\"-D\"");
        line_of(&old)
    }

    fn adds_kind(&self) -> bool {
        self.has_key() && self.rules.row_kind_column.is_none()
    }
}

fn line_of(row: &Row) -> Vec<u8> {
    let members: Vec<_> = row.iter().map(|(name, value)| format!("{}:{value}", Json::from(name.as_str()))).collect();
    format!("{{{}}}\n", members.join(",")).into_bytes()
}

fn check(statement: &str, obstacle: Option<&str>) -> Result<()> {
    obstacle.map_or(Ok(()), |cause| Err(refusal(statement, cause)))
}

/// Ends a JSON object whose members [`Column::write`] wrote.
pub fn close_object(line: &mut Vec<u8>) {
    line.pop_if(|last| *last == b',');
    line.push(b'}');
}

fn parse(row: &str) -> Result<Row<'_>> {
    let object: Option<BTreeMap<String, &RawValue>> =
        row.find('{').and_then(|start| serde_json::from_str(&row[start..]).ok());
    let object = object.map(|members| members.into_iter().map(|(name, value)| (name, value.get())).collect());
    object.ok_or_else(|| Failure::new(ErrorKind::Internal, "SQLite has named a row that no scan gave it"))
}

pub fn refusal(what: &str, cause: &str) -> Failure {
    Failure::new(ErrorKind::Unsupported, format!("this table does not take {what}: {cause}"))
}
