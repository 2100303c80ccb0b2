//! One table's records of a round, on their way into one commit.

use std::collections::BTreeSet;
use std::sync::Mutex;

use super::record::{Record, in_pieces};
use super::rejects::{self, Bad};
use crate::contract::{
    DefinitionSettings, EventSettings, MergeSchemaSettings, MissingColumns, PositionSettings, RowSettings, Size,
    SourceTable, SurveySettings, WriterSettings, columns_sql,
};
use crate::input::check_types;
use crate::mirror::Run;
use crate::sync::lock;
use crate::{Columns, Error, ErrorKind, Reason, Result, Surveyor, Table, Writer, backfill};

/// How many records are tried at once in the search for bad ones.
const SCREENED_AT_ONCE: usize = 256;

pub struct Delivery<'a> {
    pub name: &'a str,
    pub records: Vec<&'a Record>,
    /// For a new table.
    pub primary_key: Vec<String>,
    pub positions: PositionSettings,
}

pub struct Courier<'a> {
    pub run: &'a Run,
    pub events: EventSettings,
    pub surveyor: &'a Mutex<Surveyor>,
}

fn blames_records(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported)
}

impl Courier<'_> {
    /// Says whether there is a table now, which there is not if the records cannot make one.
    pub fn deliver(&self, delivery: &Delivery) -> Result<bool> {
        let (name, Run { warehouse, monitor, .. }) = (delivery.name, self.run);
        let mut has_table = false;
        let delivered = warehouse.with_table(name, |found| {
            let table = match found.take() {
                Some(table) => self.grow(&table, &delivery.records).map(|()| table)?,
                None if let Some(table) = self.create(delivery)? => table,
                None => return Ok(()),
            };
            has_table = true;
            let (table, mut records, mut bad) = (found.insert(table), delivery.records.clone(), Vec::new());
            let mut writer = table.writer(&self.writer_settings().into())?;
            self.write_good(&mut writer, &mut records, &mut bad)?;
            rejects::keep(self.run, Some(name), &bad)?;
            let report = warehouse.commit(table, &mut writer, delivery.positions.clone(), false)?;
            monitor.committed(name, report.rows, &report);
            warehouse.keep_up(name, table, true).into_iter().for_each(|warning| monitor.warn(&warning));
            Ok(())
        });
        match delivered {
            Err(error) if !has_table && error.hint().is_none() && blames_records(&error) && self.is_missing(name) => {
                let cause = format!("the table {name} cannot be made: {error}");
                let bad: Vec<_> = delivery.records.iter().map(|record| (*record, cause.clone())).collect();
                rejects::keep(self.run, Some(name), &bad).map(|()| false)
            }
            Err(error) if blames_records(&error) && error.hint().is_none() => {
                Err(Error::new(error.kind(), format!("{name}: {error}")))
            }
            delivered => delivered.map(|()| has_table),
        }
    }

    fn is_missing(&self, name: &str) -> bool {
        self.run.warehouse.with_table(name, |table| Ok(table.is_none())).unwrap_or_else(|error| blames_records(&error))
    }

    fn writer_settings(&self) -> WriterSettings {
        // An event has its whole row, so a column that it lacks is one that the source has dropped.
        let (memory, missing_columns) = (Some(Size(self.run.mirror.memory / 4)), Some(MissingColumns::Null));
        WriterSettings {
            rows: RowSettings { memory, missing_columns, events: self.events.clone(), ..Default::default() },
            ..Default::default()
        }
    }

    /// Columns that hold the records, and begin as those that are known. Added ones keep their defaults.
    fn survey(&self, records: &[&Record], mut known_columns: Option<String>) -> Result<Option<SourceTable>> {
        // A tombstone's key is mere text, whatever the column's type.
        let (mut found, records) = (None, Vec::from_iter(records.iter().copied().filter(|it| it.filled().is_some())));
        in_pieces(&records, usize::MAX, |_, lines| {
            let settings = SurveySettings { events: self.events.clone(), known_columns: known_columns.clone() };
            let mut tables = lock(self.surveyor).survey(lines, &settings.into())?.into_inner().tables;
            if let Some(table) = tables.pop().filter(|table| !table.columns.is_empty()) {
                (known_columns, found) = (Some(table.sql.clone()), Some(backfill::continued(found.take(), table)));
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// Gives nothing if no record has a row, as when all are truncations.
    fn create(&self, Delivery { name, records, primary_key, .. }: &Delivery) -> Result<Option<Table>> {
        let Some(found) = self.survey(records, None)? else { return Ok(None) };
        check_types(&found, 0, self.events.format, &self.run.mirror.input)?;
        let options = backfill::options(&found);
        let keys = [primary_key, &found.primary_key, &self.run.mirror.primary_key];
        let primary_key = keys.into_iter().find(|key| !key.is_empty()).cloned();
        let definition = DefinitionSettings { primary_key, options: options.collect(), ..Default::default() };
        self.run.warehouse.create(name, found.sql, definition).map(Some)
    }

    fn grow(&self, table: &Table, records: &[&Record]) -> Result<()> {
        backfill::finish(table)?;
        let columns = table.describe()?.into_inner().columns;
        let known = columns_sql(&columns);
        let Some(found) = self.survey(records, Some(known.clone()))?.filter(|found| found.sql != known) else {
            return Ok(());
        };
        check_types(&found, columns.len(), self.events.format, &self.run.mirror.input)?;
        backfill::add_columns(table, &found)?;
        table.merge_schema(Columns::Sql(found.sql), &MergeSchemaSettings::default().into()).map(drop)
    }

    /// Moves records to `bad` until the writer has taken the rest.
    fn write_good<'a>(&self, writer: &mut Writer, records: &mut Vec<&'a Record>, bad: &mut Vec<Bad<'a>>) -> Result<()> {
        while let Some((index, error)) = first_bad(writer, records)? {
            bad.push((records.remove(index), cause_of(&error)));
            if self.run.mirror.rejects.is_none() {
                break;
            }
            // Starting over for each bad record would take quadratic time, so the first has the rest screened.
            let mut next = if bad.len() == 1 { index } else { records.len() };
            let mut screened = BTreeSet::new();
            while next < records.len() {
                let piece = &records[next..records.len().min(next + SCREENED_AT_ONCE)];
                let found = first_bad(writer, piece)?;
                writer.abort()?;
                next += found.as_ref().map_or(piece.len(), |(index, _)| index + 1);
                // The stored row may be in an earlier piece.
                if let Some((_, error)) = found.filter(|(_, error)| error.reason() != Some(Reason::NoStoredRow)) {
                    bad.push((records[next - 1], cause_of(&error)));
                    screened.insert(next - 1);
                }
            }
            let mut places = 0..;
            records.retain(|_| places.next().is_some_and(|place| !screened.contains(&place)));
        }
        Ok(())
    }
}

/// Writes the records. If one is bad, the writer is emptied again, and its index is given.
fn first_bad(writer: &mut Writer, records: &[&Record]) -> Result<Option<(usize, Error)>> {
    // Beginning another file ends this one, so that no event is left waiting for the next.
    let written =
        in_pieces(records, usize::MAX, |_, lines| writer.write_json_lines(lines)).and_then(|()| writer.begin_file(""));
    let Err(error) = written else { return Ok(None) };
    match error.row().map(|row| row as usize - 1).filter(|index| *index < records.len() && blames_records(&error)) {
        Some(index) => writer.abort().map(|()| Some((index, error))),
        None => Err(error),
    }
}

fn cause_of(error: &Error) -> String {
    error.column().map_or(error.message().to_owned(), |column| format!("column {column}: {}", error.message()))
}
