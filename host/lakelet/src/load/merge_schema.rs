//! The table grows to hold the input, but only once the rows are known to be good.

use arrow_schema::{DataType, Field, FieldRef, Fields, Schema};

use super::{LoadEvent, Loaded, Run, Write};
use crate::contract::{MergeSchemaSettings, columns_sql};
use crate::input::{Inputs, check_types};
use crate::{Columns, Error, ErrorKind, Result, Table, backfill};

/// Each is lost to a rival's change of the schema, so that someone always gets on.
const TRIES: usize = 32;

impl Run<'_> {
    pub(super) fn merge_schema_and_write<T>(
        &self,
        table: &Table,
        mut inputs: Inputs,
        write: &Write<'_, T>,
    ) -> Result<Loaded<T>> {
        let deferred = MergeSchemaSettings { deferred: true, ..Default::default() }.into();
        let (mut table, mut tries) = (table.clone(), 1);
        loop {
            self.load.tell(LoadEvent::Inferring);
            let of_events = inputs.are_events().then(|| self.columns_for_events(&table, &mut inputs)).transpose()?;
            let mut merged = table.merge_schema(Columns::Arrow(Schema::empty().into()), &deferred)?.into_inner();
            let untyped: Vec<_> = merged.untyped.iter().flatten().map(Vec::as_slice).collect();
            let columns = Schema::new(with_untyped(table.arrow_schema()?.fields(), &untyped));
            let wanted = match of_events {
                Some(columns) => Vec::from_iter(columns),
                None => inputs.columns_to_merge(&columns, self.load.writer.rows.row_kind_column.as_deref())?,
            };
            for columns in wanted {
                merged = table.merge_schema(columns, &deferred)?.into_inner();
            }
            let write_compute = self.load.writer.rows.compute.clone();
            if !write_compute.is_empty() {
                let computed = MergeSchemaSettings { write_compute, deferred: true, ..Default::default() }.into();
                merged = table.merge_schema(Columns::Arrow(Schema::empty().into()), &computed)?.into_inner();
            }
            match write(self, &table, inputs.clone()) {
                Err(error) if is_lost_race(&error) && tries < TRIES => {
                    let cause = "Another process changed the schema first; writing the rows again.";
                    self.load.tell(LoadEvent::Restarting(cause));
                    (table, tries) = (self.open()?, tries + 1);
                }
                written => return Ok(Loaded { outcome: written?, schema: Some(merged) }),
            }
        }
    }

    /// Those that the source added with a default are added at once, after a trial of the events on another handle.
    fn columns_for_events(&self, table: &Table, inputs: &mut Inputs) -> Result<Option<Columns>> {
        let (known, input) = (table.describe()?.into_inner().columns, &self.load.input);
        let Some(found) = inputs.survey_events(Some(columns_sql(&known)))? else { return Ok(None) };
        check_types(&found, known.len(), input.events().format, input)?;
        if backfill::options(&found).next().is_some() {
            let (trial, deferred) = (self.open()?, MergeSchemaSettings { deferred: true, ..Default::default() });
            trial.merge_schema(Columns::Sql(found.sql.clone()), &deferred.into())?;
            self.transact(&trial, inputs.clone(), |writer| writer.begin_file(""))?;
            backfill::add_columns(table, &found)?;
        }
        Ok(Some(Columns::Sql(found.sql)))
    }
}

/// Whether rows were written for a new schema whose id a rival took.
fn is_lost_race(error: &Error) -> bool {
    error.kind() == ErrorKind::Conflict && error.path().is_some_and(|path| path.starts_with("schema/"))
}

/// Gives the null type to what waits for a first value. `paths` have the names of columns and members.
fn with_untyped(fields: &Fields, paths: &[&[String]]) -> Fields {
    let field = |field: &FieldRef| {
        let within = paths.iter().filter_map(|path| path.split_first().filter(|(name, _)| *name == field.name()));
        opened(field, &within.map(|(_, rest)| rest).collect::<Vec<_>>())
    };
    fields.iter().map(field).collect()
}

fn opened(field: &FieldRef, paths: &[&[String]]) -> FieldRef {
    let data_type = match field.data_type() {
        _ if paths.is_empty() => return field.clone(),
        DataType::List(element) => DataType::List(opened(element, paths)),
        DataType::Map(entries, sorted) => match entries.data_type() {
            DataType::Struct(pair) if pair.len() == 2 => {
                let pair = vec![pair[0].clone(), opened(&pair[1], paths)];
                DataType::Map(Field::new_struct(entries.name(), pair, false).into(), *sorted)
            }
            other => other.clone(),
        },
        DataType::Struct(members) => DataType::Struct(with_untyped(members, paths)),
        _ => DataType::Null,
    };
    Field::new(field.name(), data_type, true).into()
}
