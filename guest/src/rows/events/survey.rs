//! Finds the tables that events are about, and columns that hold their values.

use std::collections::BTreeMap;

use lakelet_contract::{Column, EventFault, Settings, SourceTable, Survey, SurveySettings, columns_sql};

use super::debezium::is_unavailable;
use super::{Change, Declared, Event, Parser, TableName};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_FIELDS;
use crate::model::types::{Field, TypeKind, UNTYPED, parse_columns};
use crate::rows::convert::Names;
use crate::rows::convert::json::{filled_lines, unquoted};
use crate::rows::infer::{TEXT, holding_both, holding_value};

#[derive(Clone, Default)]
struct Found {
    report: SourceTable,
    columns: Vec<Seen>,
    /// By each spelling of a name that has occurred.
    places: BTreeMap<String, usize>,
}

#[derive(Clone)]
struct Seen {
    name: String,
    /// Absent while all values are null.
    kind: Option<TypeKind>,
    /// Whether earlier rows were there without it.
    is_added: bool,
    default: Option<String>,
}

pub fn survey(lines: &[u8], settings: Settings) -> Result<Survey> {
    let SurveySettings { events, known_columns } = settings.parse()?;
    let format = events.format.ok_or_else(|| Error::invalid("a survey needs `format`").for_setting("format"))?;
    let known = known_columns.as_deref().map(parse_columns).transpose()?.unwrap_or_default();
    let names = Names::of_columns(known.iter().map(|field| field.name.as_str()));
    let start = Found { columns: known.into_iter().map(Seen::from).collect(), ..Found::default() };
    let (mut parser, mut survey) = (Parser::new(format), Survey::default());
    let (mut numbers, mut tables) = (BTreeMap::<TableName, usize>::new(), Vec::<Found>::new());
    for line in filled_lines(lines) {
        let number = parser.parse(line).and_then(|event| {
            let is_wanted = |event: &Event| events.source_table.as_ref().is_none_or(|name| event.table.is(name));
            let Some(event) = event.filter(is_wanted) else { return Ok(None) };
            let number = *numbers.entry(event.table.clone()).or_insert(tables.len());
            tables.extend((number == tables.len()).then(|| start.named(&event.table)));
            tables[number].add(&event, &names).map(|()| Some(number as u64))
        });
        let row = survey.events.len() as u64 + 1;
        survey.events.push(number.unwrap_or_else(|error| {
            survey.faults.push(EventFault { row, error: error.to_string() });
            None
        }));
    }
    Ok(Survey { tables: tables.into_iter().map(Found::finish).collect(), ..survey })
}

impl Found {
    fn named(&self, table: &TableName) -> Self {
        let TableName { database, schema, name } = table.clone();
        Self { report: SourceTable { database, schema, name, ..SourceTable::default() }, ..self.clone() }
    }

    fn add(&mut self, event: &Event, known: &Names) -> Result<()> {
        self.report.truncates |= event.truncates;
        if !event.key.is_empty() {
            self.report.primary_key.clone_from(&event.key);
        }
        self.report.is_typed |= event.columns.is_some();
        for change in &event.changes {
            let (Change::Insert(image) | Change::Update(_, image) | Change::Delete(image)) = change;
            let has_rows = !self.columns.is_empty();
            for (position, (name, json)) in image.iter().enumerate() {
                let column = self.column(&name.0, known, has_rows)?;
                match event.declared(position, &name.0) {
                    Some(declared) => column.declare(declared),
                    None if *json == "null" || is_unavailable(json) => {}
                    None => column.kind = Some(holding_value(column.kind.take(), json)),
                }
            }
        }
        Ok(())
    }

    fn column(&mut self, name: &str, known: &Names, is_added: bool) -> Result<&mut Seen> {
        if let Some(&place) = self.places.get(name) {
            return Ok(&mut self.columns[place]);
        }
        if self.columns.len() >= MAX_FIELDS {
            return Err(Error::invalid(format!("a table has at most {MAX_FIELDS} columns")));
        }
        let place = if known.knows(name) { known.find(name)? } else { self.columns.len() };
        self.columns.extend((place == self.columns.len()).then(|| Seen {
            name: name.into(),
            kind: None,
            is_added,
            default: None,
        }));
        self.places.insert(name.to_owned(), place);
        Ok(&mut self.columns[place])
    }

    fn finish(self) -> SourceTable {
        let column = |Seen { name, kind, default, .. }| Column {
            name,
            comment: kind.is_none().then(|| UNTYPED.to_owned()),
            r#type: kind.unwrap_or(TEXT).to_string(),
            nullable: true,
            default,
        };
        let columns: Vec<_> = self.columns.into_iter().map(column).collect();
        SourceTable { sql: columns_sql(&columns), columns, ..self.report }
    }
}

impl From<Field> for Seen {
    fn from(field: Field) -> Self {
        Self {
            kind: (!field.is_untyped()).then_some(field.data_type.kind),
            name: field.name,
            is_added: false,
            default: None,
        }
    }
}

impl Seen {
    fn declare(&mut self, Declared { kind, encoding, default, .. }: &Declared) {
        if let (true, Some(default)) = (std::mem::take(&mut self.is_added), default) {
            let mut json = Vec::new();
            let text =
                encoding.write(default, &mut json).ok().and_then(|()| unquoted(str::from_utf8(&json).ok()?).ok());
            self.default = text.map(Into::into);
        }
        if self.kind.as_ref() != Some(kind) {
            self.kind = Some(self.kind.as_ref().map_or_else(|| kind.clone(), |was| holding_both(was, kind)));
        }
    }
}
