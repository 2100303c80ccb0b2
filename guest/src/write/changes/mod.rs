//! Input that is more than rows: change events, and updates that leave some stored values unchanged.

mod stored;
mod unchanged;

#[cfg(test)]
mod tests;

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, StringArray};
use arrow_schema::Schema;
use lakelet_contract::{BACKFILL_PREFIX, RowKind, WriterSettings};

use self::unchanged::Patches;
use super::pipeline::Pipeline;
use super::route::converter;
use super::{RowFormat, Setup, check_size};
use crate::base::error::{Error, Result};
use crate::model::schema::{EngineKind, EngineOptions, Layout, Producer};
use crate::model::types::{Field, arrow_schema};
use crate::rows::convert::{Converted, Names, RowConverter, RowKindSource, RowRules, peek_ipc, read_ipc};
use crate::rows::events::{Decoded, Decoder, Target};

/// Rows by their index, each with the places of the columns whose stored values it keeps.
type Unchanged = [(usize, Vec<usize>)];

/// Converts rows that are yet to be judged.
type Convert<'a> = &'a dyn Fn(&RowConverter) -> Result<Converted>;

/// Refuses a table or other settings under which the changes would not have their meaning.
pub fn check_settings(layout: &Layout, engine: &EngineOptions, settings: &WriterSettings) -> Result<()> {
    let (rows, events) = (&settings.rows, &settings.rows.events);
    if events.format.is_none() && (events.source_table.is_some() || events.decimals.is_some()) {
        let setting = if events.decimals.is_some() { "decimals" } else { "source-table" };
        return Err(Error::invalid(format!("`{setting}` is only for change events")).for_setting(setting));
    }
    if events.format.is_none() && settings.unchanged_column.is_none() {
        return Ok(());
    }
    let has_own_kinds = rows.row_kind == Some(RowKind::Delete) || rows.row_kind_column.is_some();
    let is_statement = settings.merge.unwrap_or(settings.on.is_some()) || settings.filter.r#where.is_some();
    if is_statement || events.format.is_some() && has_own_kinds {
        return Err(Error::invalid("changes say themselves what becomes of each row, so they take a plain write"));
    }
    let options = [
        ("merge-engine", engine.engine != EngineKind::Deduplicate),
        ("sequence.field", !engine.sequence_fields.is_empty()),
        ("rowkind.field", layout.schema.options.text("rowkind.field").is_some()),
    ];
    match options.into_iter().find(|(_, is_set)| *is_set) {
        Some((option, _)) => {
            let message = format!("each change must replace the row before it, which this table's `{option}` prevents");
            Err(Error::unsupported(message).for_option(option))
        }
        None => Ok(()),
    }
}

/// Present if JSON lines are events.
pub fn decoder(setup: &Setup) -> Result<Option<Decoder>> {
    let (Some(format), layout) = (setup.events.format, &setup.layout) else { return Ok(None) };
    let key = stored::key_of(layout)?;
    let is_computed = |name: &str| setup.plan.rules.computed.all.iter().any(|rule| rule.column == name);
    let computed_key = key.iter().copied().filter(|&place| is_computed(&layout.fields()[place].name)).collect();
    let keeps_before = setup.rules.producer == Producer::Input;
    let backfill = |field: &Field| {
        Some((field.name.clone(), layout.schema.options.0.get(&format!("{BACKFILL_PREFIX}{}", field.name))?.clone()))
    };
    let (fields, backfills) = (layout.fields(), layout.fields().iter().filter_map(backfill).collect());
    Ok(Some(Decoder::new(format, &setup.events, Target { fields, key, computed_key, keeps_before, backfills })))
}

/// Fails as a write would, but for stored values that are missing.
pub fn check_events(setup: &Setup, path: &str, mut decoder: Decoder, lines: &[u8]) -> Result<()> {
    let now = setup.table.platform().now();
    for rows in [decoder.decode(lines)?, decoder.flush()] {
        let converter = if rows.unchanged.is_empty() { strict(setup, path, now)? } else { lenient(setup, path)? };
        converter.convert_json_lines(&rows.lines).map_err(|error| rows.locate(error))?;
    }
    Ok(())
}

/// Whether this Arrow stream has the column of `unchanged-column`.
pub fn may_keep_values(setup: &Setup, stream: &[u8]) -> bool {
    let is_in_stream = |name: &str| peek_ipc(stream).is_ok_and(|(schema, _)| schema.index_of(name).is_ok());
    setup.unchanged_column.as_deref().is_some_and(is_in_stream)
}

impl Pipeline {
    pub(super) fn write_events(&mut self, path: &str, format: RowFormat, lines: &[u8]) -> Result<()> {
        check_size(lines)?;
        let (Some(decoder), RowFormat::JsonLines) = (&mut self.decoder, format) else {
            return Err(Error::invalid("change events come as JSON lines").for_setting("format"));
        };
        let rows = decoder.decode(lines)?;
        self.write_decoded(path, &rows)
    }

    /// At the end of a file.
    pub(super) fn flush_events(&mut self, path: &str) -> Result<()> {
        self.decoder.as_mut().map(Decoder::flush).map_or(Ok(()), |rows| self.write_decoded(path, &rows))
    }

    fn write_decoded(&mut self, path: &str, rows: &Decoded) -> Result<()> {
        if rows.truncates {
            self.truncate()?;
        }
        if rows.events.is_empty() {
            return Ok(());
        }
        let convert = |converter: &RowConverter| converter.convert_json_lines(&rows.lines);
        self.write_changes(path, &convert, &rows.unchanged).map_err(|error| rows.locate(error))
    }

    /// For Arrow whose `unchanged-column` lists names as JSON.
    pub(super) fn write_keeping_values(&mut self, path: &str, stream: Vec<u8>) -> Result<()> {
        let setup = self.setup.clone();
        let names = Names::of_columns(setup.layout.fields().iter().map(|field| field.name.as_str()));
        let column = setup.unchanged_column.as_deref().unwrap_or_default();
        let misshapen = || Error::invalid(r#"expected text such as ["body", "tags"], or null"#).in_column(column);
        check_size(&stream)?;
        for mut batch in read_ipc(stream.into())? {
            let (earlier, lists) = (self.rows(), batch.remove_column(batch.schema().index_of(column)?));
            let lists = lists.as_string_opt::<i32>().ok_or_else(misshapen)?.iter().enumerate();
            let places = |(row, json): (usize, &str)| {
                let listed: Vec<String> = serde_json::from_str(json).map_err(|_| misshapen().at_index(row))?;
                let places = listed.iter().map(|name| names.find(name).map_err(|error| error.at_index(row)));
                Ok((row, places.collect::<Result<_>>()?))
            };
            let unchanged = lists.filter_map(|(row, json)| Some((row, json?))).map(places).collect::<Result<Vec<_>>>();
            let written =
                unchanged.and_then(|it| self.write_changes(path, &|converter| converter.convert(&batch), &it));
            written.map_err(|error| error.after_rows(earlier))?;
        }
        Ok(())
    }

    /// An error's row is counted within these.
    fn write_changes(&mut self, path: &str, convert: Convert, unchanged: &Unchanged) -> Result<()> {
        let setup = self.setup.clone();
        let strict = strict(&setup, path, self.began)?;
        if unchanged.is_empty() {
            let converted = convert(&strict)?;
            return self.write_converted(converted.input_rows, converted);
        }
        let given = convert(&lenient(&setup, path)?)?;
        let mut patches = Patches::new(&setup, &given, unchanged)?;
        while let Some(filled) = patches.next(&mut |keys, places, room| self.stored_values(keys, places, room))? {
            let in_input = |error: Error| match error.place.row {
                Some(row) => error.at_index(filled.rows[row as usize - 1]),
                None => error,
            };
            let converted =
                strict.convert(&as_input(&setup, filled.columns, &given, &filled.rows)?).map_err(in_input)?;
            self.write_converted(filled.covers, Converted { presence: given.presence.clone(), ..converted })?;
        }
        Ok(())
    }
}

fn strict(setup: &Setup, path: &str, now: i64) -> Result<RowConverter> {
    let mut rules = setup.plan.rules.clone();
    rules.computed.now = now;
    Ok(converter(&setup.layout, rules, path)?.noting_presence(setup.layout.has_key()))
}

/// Only reads the values as their columns' types. No row is dropped, and no null is refused or replaced.
fn lenient(setup: &Setup, path: &str) -> Result<RowConverter> {
    let rules = RowRules { kinds: setup.plan.rules.kinds.clone(), accepts_retractions: true, ..RowRules::default() };
    RowConverter::new(&nullable(setup.layout.fields()), rules)?.noting_presence(true).in_file(path)
}

fn nullable(fields: &[Field]) -> Vec<Field> {
    fields.iter().map(|field| Field::new(field.id, &field.name, field.data_type.kind.clone().nullable())).collect()
}

/// The filled columns of these given rows, as the strict converter takes them.
fn as_input(setup: &Setup, columns: Vec<ArrayRef>, given: &Converted, rows: &[usize]) -> Result<RecordBatch> {
    let schema = arrow_schema(&nullable(setup.layout.fields()));
    let is_computed = |name: &str| setup.plan.rules.computed.all.iter().any(|rule| rule.column == name);
    let all = schema.fields().iter().cloned().zip(columns);
    let (mut fields, mut columns): (Vec<_>, Vec<_>) =
        all.filter(|(field, column)| !is_computed(field.name()) || column.null_count() < column.len()).unzip();
    if let RowKindSource::Column(name) = &setup.plan.rules.kinds {
        let kind = |&row: &usize| ["+I", "-U", "+U", "-D"][given.kinds.as_ref().map_or(0, |it| it.value(row)) as usize];
        let kinds = StringArray::from_iter_values(rows.iter().map(kind));
        fields.push(arrow_schema::Field::new(name, kinds.data_type().clone(), false).into());
        columns.push(Arc::new(kinds));
    }
    Ok(RecordBatch::try_new(Schema::new(fields).into(), columns)?)
}
