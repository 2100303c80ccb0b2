//! Deals a round's records out to their tables, and commits each table's.

use std::collections::{BTreeMap, BTreeSet};

use super::record::{Record, in_pieces};
use super::table::{Courier, Delivery};
use super::{Session, plain, rejects};
use crate::contract::{EventFormat, EventSettings, SourceTable, SurveySettings};
use crate::input::Registry;
use crate::mirror::selection::SourceName;
use crate::mirror::warehouse::{COMMITS_AT_ONCE, side_by_side};
use crate::sync::lock;
use crate::{Error, ErrorKind, Format, Result, Table};

/// The database for records that name none.
const USUAL_DATABASE: &str = "default";

/// Where a record goes: the table's name in the warehouse and in the source. It has none if it changes no row.
type Route = Result<Option<(String, SourceName)>>;

impl Session<'_> {
    pub(super) fn commit_round(&mut self, mut records: Vec<Record>) -> Result<()> {
        let Some(format) = self.settle_format(&records)? else { return Ok(()) };
        let of_connect = records.iter().filter(|record| format.events().is_none() && plain::is_of_connect(record));
        let of_connect: BTreeSet<_> = of_connect.map(|record| record.partition.0.clone()).collect();
        let format_of = |record: &Record| {
            let is_of_connect = of_connect.contains(&record.partition.0);
            format.events().unwrap_or(if is_of_connect { EventFormat::Debezium } else { EventFormat::Maxwell })
        };
        let events = EventSettings { format: format.events(), ..self.run.mirror.input.events() };
        let routes = match format.events() {
            Some(_) => self.route_events(&mut records, format, &events)?,
            None => self.route_rows(&mut records, format_of)?,
        };
        let (mut tables, mut bad) = (BTreeMap::<String, Vec<&Record>>::new(), Vec::new());
        for (record, route) in records.iter().zip(routes) {
            let route = route.map(|route| route.filter(|(_, source)| self.run.selection.holds(source)));
            let admit = |(name, source): (String, _)| {
                Ok(self.progress.admit((&name, &source), &record.partition, record.offset)?.then_some(name))
            };
            match route.and_then(|route| route.map_or(Ok(None), admit)) {
                Ok(name) => name.into_iter().for_each(|name| tables.entry(name).or_default().push(record)),
                Err(error) => bad.push((record, error.to_string())),
            }
        }
        rejects::keep(self.run, None, &bad)?;

        let steps: Vec<_> = tables.keys().map(|name| self.progress.steps(name, &self.offsets)).collect();
        let mut deliveries = Vec::new();
        for ((name, records), steps) in tables.iter().zip(&steps) {
            let keyed =
                records.iter().find(|record| record.key.is_some() && events.format == Some(EventFormat::Debezium));
            let primary_key =
                keyed.map(|record| record.key_columns(self.registry.as_mut())).transpose()?.unwrap_or_default();
            let positions = self.progress.settings(name, steps);
            deliveries.push(Delivery { name, records: records.clone(), primary_key, positions });
        }
        let outcomes = side_by_side(&deliveries, COMMITS_AT_ONCE, |delivery| {
            let events = EventSettings { format: delivery.records.first().map(|it| format_of(it)), ..events.clone() };
            Courier { run: self.run, events, surveyor: &self.surveyor }.deliver(delivery)
        });
        for ((name, steps), has_table) in tables.keys().zip(steps).zip(outcomes) {
            if has_table? { self.progress.saved(name, steps, true) } else { self.progress.forget(name) }
        }
        Ok(())
    }

    /// Gives nothing while there have been only tombstones.
    fn settle_format(&mut self, records: &[Record]) -> Result<Option<Format>> {
        if self.format.is_none() && records.iter().any(|record| record.filled().is_some()) {
            let format = records
                .iter()
                .filter_map(Record::format)
                .find(|format| format.events().is_some())
                .unwrap_or(Format::Json);
            let name = format.events().map_or("plain rows of JSON".to_owned(), |_| {
                format!("{format:?}").replace("Json", "'s JSON").replace("Avro", "'s Avro")
            });
            self.run.monitor.note(&format!("Reading the records as {name}."));
            self.format = Some(format);
        }
        if self.format == Some(Format::DebeziumAvro) && self.registry.is_none() {
            self.registry = Some(Registry::new(self.run.mirror.input.schema_registry.as_ref())?);
        }
        // A plain row's tombstone deletes it.
        Ok(self.format.or(self.progress.has_rows().then_some(Format::Json)))
    }

    fn name_for(&self, database: Option<&str>, source: SourceName) -> (String, SourceName) {
        let database = self.run.mirror.database.as_deref().or(database).unwrap_or(USUAL_DATABASE);
        (format!("{database}.{}", source.in_warehouse()), source)
    }

    /// A plain row's table is named after its topic.
    fn route_rows(&self, records: &mut [Record], format_of: impl Fn(&Record) -> EventFormat) -> Result<Vec<Route>> {
        let (mut routes, mut keys) = (Vec::new(), BTreeMap::new());
        for record in records {
            let (name, source) = self.name_for(None, named_after(record));
            if !keys.contains_key(&name) {
                keys.insert(name.clone(), self.key_of(&name)?);
            }
            routes.push(plain::as_event(record, format_of(record), &keys[&name]).map(|event| {
                record.line = Some(event.into_bytes());
                Some((name, source))
            }));
        }
        Ok(routes)
    }

    fn key_of(&self, name: &str) -> Result<Vec<String>> {
        let found = self.run.warehouse.with_table(name, |table| table.as_ref().map(Table::describe).transpose())?;
        match (found.map(|it| it.into_inner().primary_key), &self.run.mirror.primary_key) {
            (Some(own), given) if own.is_empty() && !given.is_empty() => Err(Error::invalid(format!(
                "{name} was made without --primary-key; drop the table, and it is made anew with that key"
            ))),
            (own, given) => Ok(own.unwrap_or_else(|| given.clone())),
        }
    }

    fn route_events(&mut self, records: &mut [Record], format: Format, events: &EventSettings) -> Result<Vec<Route>> {
        let mut faults = BTreeMap::new();
        for (index, record) in records.iter_mut().enumerate().filter(|_| format == Format::DebeziumAvro) {
            faults.extend(self.restate(record)?.map(|error| (index, error)));
        }
        let (records, mut routes): (Vec<_>, _) = (records.iter().collect(), Vec::new());
        self.survey(&records, usize::MAX, events, &mut routes)?;
        faults.into_iter().for_each(|(index, error)| routes[index] = Err(error));
        Ok(routes)
    }

    /// Makes a line of an Avro record, unless it has one. Gives the cause if the record is bad.
    pub(super) fn restate(&mut self, record: &mut Record) -> Result<Option<Error>> {
        let (Some(registry), Some(mut value @ [_, ..]), None) =
            (&mut self.registry, record.value.as_deref(), &record.line)
        else {
            return Ok(None);
        };
        match registry.restate(&mut value) {
            Ok(line) => record.line = Some(line.into_bytes()),
            Err(error) if error.kind() == ErrorKind::InvalidInput => return Ok(Some(error)),
            Err(error) => return Err(error),
        }
        Ok(None)
    }

    /// Adds the route of each record, looking at no more than `most` at once.
    fn survey(&self, records: &[&Record], most: usize, events: &EventSettings, routes: &mut Vec<Route>) -> Result<()> {
        let settings = SurveySettings { events: events.clone(), ..Default::default() }.into();
        in_pieces(records, most, |first, lines| {
            let survey = lock(&self.surveyor).survey(lines, &settings)?.into_inner();
            let (piece, start) = (&records[first..records.len().min(first + survey.events.len())], routes.len());
            let truncates =
                survey.tables.iter().any(|table| table.truncates) && piece.iter().any(|it| self.is_divided(it));
            if truncates && piece.len() > 1 {
                return self.survey(piece, piece.len().div_ceil(16), events, routes);
            }
            for (record, table) in piece.iter().zip(survey.events) {
                let table = table.and_then(|index| survey.tables.get(index as usize));
                let route = table.map(|table| self.name_for(table.database.as_deref(), source_of(table, record)));
                routes.push(match route {
                    Some((_, source)) if truncates && self.run.selection.holds(&source) => Err(Error::invalid(
                        "it truncates its table, and the topic's other partitions do not say which of their rows came before",
                    )),
                    route => Ok(route),
                });
            }
            for fault in survey.faults {
                routes
                    .get_mut(start + fault.row as usize - 1)
                    .into_iter()
                    .for_each(|it| *it = Err(Error::invalid(&fault.error)));
            }
            Ok(())
        })
    }
}

fn named_after(record: &Record) -> SourceName {
    // Other engines take a dot for the end of the database's name.
    SourceName {
        qualifier: record.partition.0.clone(),
        table: record.partition.0.replace('.', "_"),
        ..SourceName::default()
    }
}

fn source_of(table: &SourceTable, record: &Record) -> SourceName {
    let Some(name) = table.name.clone() else { return named_after(record) };
    let is_qualified = table.schema.as_deref().is_some_and(|schema| !["public", "dbo"].contains(&schema));
    SourceName {
        qualifier: table.schema.clone().or(table.database.clone()).unwrap_or_default(),
        table: name,
        is_qualified,
        database: table.database.clone().filter(|_| table.schema.is_some()),
    }
}
