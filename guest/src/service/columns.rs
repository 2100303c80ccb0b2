//! Adds columns for a request's unknown fields.

use std::slice::from_ref;

use lakelet_contract::{Settings, columns_sql};

use super::body::Rows;
use super::post::Posted;
use crate::base::error::{ErrorKind, Result};
use crate::model::schema::{Intake, UnknownFields};
use crate::model::types::{Field, TypeKind, fields_from_arrow, parse_columns};
use crate::ops;
use crate::rows::convert::Names;
use crate::rows::events;
use crate::table::Table;
use crate::table::definition::Alteration;

/// A sender that uses values as names would otherwise fill the table with columns.
pub const MOST_COLUMNS: usize = 1000;

impl Posted {
    /// The table stores them only with the commit.
    pub fn add_columns(&mut self, table: &Table, intake: &Intake) -> Result<()> {
        self.schema_changes.clear();
        if intake.unknown_fields != UnknownFields::Add {
            return Ok(());
        }
        let schema = table.schema_for_writers()?;
        let names = Names::of_columns(schema.fields.iter().map(|field| field.name.as_str()));
        let mut wanted = self.wanted_columns(table, intake, &names)?;
        wanted.truncate(MOST_COLUMNS);
        // The rows of a field that cannot become a column are bad rows.
        let mut room = MOST_COLUMNS.saturating_sub(schema.fields.iter().map(count_columns).sum());
        wanted.retain(|field| {
            let needed = count_columns(field) - usize::from(names.knows(&field.name));
            let fits = needed <= room && Alteration::of(&schema).merge_schema(from_ref(&vec![field.clone()])).is_ok();
            room -= if fits { needed } else { 0 };
            fits
        });
        if wanted.is_empty() {
            return Ok(());
        }
        match ops::merge_schema(table, wanted, Settings::new().with("deferred", true)) {
            // So are those for which a column cannot widen.
            Err(error) if error.kind == ErrorKind::InvalidInput && self.widens => {
                self.widens = false;
                self.add_columns(table, intake)
            }
            merged => merged.map(|report| self.schema_changes = report.changes),
        }
    }

    fn wanted_columns(&self, table: &Table, intake: &Intake, names: &Names) -> Result<Vec<Field>> {
        let unknown = |fields: Vec<Field>| fields.into_iter().filter(|field| !names.knows(&field.name)).collect();
        match &self.rows {
            Rows::Arrow(batches) => {
                let fields = batches.iter().take(1).flat_map(|batch| batch.schema_ref().fields());
                fields_from_arrow(&fields.filter(|field| !names.knows(field.name())).cloned().collect())
            }
            Rows::Lines(_) if self.has_plain_rows() => {
                let (mut reshaper, mut line_out) = (self.reshaper(table, intake)?, Vec::new());
                for line in self.good_lines() {
                    line_out.clear();
                    // The search for bad rows finds that again.
                    let _ = reshaper.write(line, &mut line_out);
                }
                Ok(reshaper.wanted(self.widens))
            }
            Rows::Lines(lines) => {
                let mut settings = self.settings.clone();
                settings.pairs.retain(|(key, _)| key != "missing-columns");
                let known = ops::describe(table)?.columns;
                let survey = events::survey(lines, settings.with("known-columns", columns_sql(&known)))?;
                // A guessed type would store dates as numbers, and a default would be missing from the stored rows.
                match &survey.tables[..] {
                    [source] if source.is_typed && source.columns.iter().all(|it| it.default.is_none()) => {
                        parse_columns(&source.sql).map(unknown)
                    }
                    _ => Ok(Vec::new()),
                }
            }
        }
    }
}

/// With its members.
fn count_columns(field: &Field) -> usize {
    1 + count_members(&field.data_type.kind)
}

fn count_members(kind: &TypeKind) -> usize {
    let own = if let TypeKind::Row(members) = kind { members.len() } else { 0 };
    own + kind.children().iter().map(|child| count_members(&child.kind)).sum::<usize>()
}
