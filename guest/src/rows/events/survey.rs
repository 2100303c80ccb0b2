//! Finds the tables that events are about, and columns that hold their values.

use std::collections::BTreeMap;

use lakelet_contract::{Column, EventFault, Settings, SourceTable, Survey, SurveySettings, columns_sql};

use super::debezium::is_unavailable;
use super::{Change, Declared, Event, Parser, TableName};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_FIELDS;
use crate::model::types::{Field, MAX_LENGTH, TypeKind, UNTYPED, parse_columns};
use crate::rows::convert::Names;
use crate::rows::convert::json::{filled_lines, unquoted};

const TEXT: TypeKind = TypeKind::VarChar(MAX_LENGTH);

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
                    None => column.see(json),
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

    fn see(&mut self, json: &str) {
        let seen = kind_of(json);
        self.kind = Some(match self.kind.take() {
            None if seen.is_integer() => TypeKind::BigInt,
            None => seen,
            Some(TypeKind::Double) if fits_double(json) => TypeKind::Double,
            Some(TypeKind::Double) => TEXT,
            Some(was) if was.is_integer() && seen.is_integer() && seen.digits() > was.digits() => TypeKind::BigInt,
            Some(was) if was.is_integer() || was == TypeKind::Boolean => holding_both(&was, &seen),
            // Such a type was declared, and the write judges the value.
            Some(was) => was,
        });
    }
}

fn holding_both(was: &TypeKind, other: &TypeKind) -> TypeKind {
    match (was, other) {
        (TypeKind::Array(was), TypeKind::Array(other)) => {
            TypeKind::Array(holding_both(&was.kind, &other.kind).nullable().into())
        }
        _ if let Some(wider) = was.widened_for(other) => wider,
        _ if other.widening_to(was).is_some() => was.clone(),
        _ if other.is_nested() && was.is_nested() => other.clone(),
        _ => TEXT,
    }
}

/// The narrowest type for a JSON value. Arrays and objects stay JSON, as text.
fn kind_of(json: &str) -> TypeKind {
    match json.parse::<i128>() {
        Ok(number) if i8::try_from(number).is_ok() => TypeKind::TinyInt,
        Ok(number) if i16::try_from(number).is_ok() => TypeKind::SmallInt,
        Ok(number) if i32::try_from(number).is_ok() => TypeKind::Int,
        Ok(number) if i64::try_from(number).is_ok() => TypeKind::BigInt,
        Ok(number) if u64::try_from(number).is_ok() => TypeKind::Decimal { precision: 20, scale: 0 },
        _ if matches!(json, "true" | "false") => TypeKind::Boolean,
        _ if fits_double(json) => TypeKind::Double,
        _ => TEXT,
    }
}

/// Whether it is a number of which a double gives back every digit.
fn fits_double(json: &str) -> bool {
    let digits = |text: &str| {
        let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    };
    let Some(number) = json.parse::<f64>().ok().filter(|number| number.is_finite()) else { return false };
    let given = digits(json);
    given.len() <= 17 && digits(&format!("{number:.*e}", given.len().saturating_sub(1))) == given
}
