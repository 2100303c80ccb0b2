//! Files of change events. The component reads the events, so here they only become lines of JSON.

mod avro;
mod connect;
mod json;
mod registry;

use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};

pub(super) use self::avro::{Container, Messages};
pub(super) use self::json::Values;
#[cfg(feature = "kafka")]
pub(crate) use self::registry::Registry;
pub use self::registry::RegistryAddress;
use super::error::{InputError, Result};
use super::{BATCH_BYTES, InputOptions, Inputs, Origin, Origins, Rows};
use crate::contract::{EventFormat, SourceTable, SurveySettings};
use crate::{Error, Surveyor, backfill};

/// Refuses to make columns, past the `known` ones, for Debezium's events without a schema. A date would pass for a number.
pub(crate) fn check_types(
    found: &SourceTable,
    known: usize,
    format: Option<EventFormat>,
    input: &InputOptions,
) -> crate::Result<()> {
    let is_guess = !found.is_typed && format == Some(EventFormat::Debezium) && !input.infer_types;
    let Some(column) = found.columns.get(known).filter(|_| is_guess) else { return Ok(()) };
    let message = format!(
        "the events have no schema, so nothing says whether a new column such as `{}` holds dates, times or decimals",
        column.name
    );
    let hint = "make the table or the column first, or have Debezium write schemas; --infer-types keeps such values as \
        numbers and base64";
    Err(Error::invalid(message).with_detail("hint", hint))
}

/// The events of one file.
pub(super) trait Events: Send {
    /// The next one as a line without its end, and its line in the file or else its number.
    fn next_event(&mut self) -> Result<Option<(String, u64)>>;
}

/// Gives batches of one column, which holds the lines.
pub(super) struct Lines {
    pub file: Arc<str>,
    /// What the file has for each event.
    pub noun: &'static str,
    pub events: Box<dyn Events>,
}

impl Rows for Lines {
    fn next_rows(&mut self) -> Result<Option<(RecordBatch, Origin)>> {
        let (mut lines, mut origin) = (StringBuilder::new(), Origin::of_lines(self.file.clone(), self.noun));
        while lines.values_slice().len() < BATCH_BYTES
            && let Some((event, place)) = self.events.next_event()?
        {
            lines.append_value(event + "\n");
            origin.push_line(place);
        }
        if lines.is_empty() {
            return Ok(None);
        }
        Ok(Some((RecordBatch::try_from_iter([("event", Arc::new(lines.finish()) as ArrayRef)])?, origin)))
    }
}

/// The JSON lines in a batch of change events.
pub(crate) fn lines_of(batch: &RecordBatch) -> &[u8] {
    batch.column(0).as_string::<i32>().value_data()
}

impl Inputs {
    /// Whether the files hold change events.
    pub(crate) fn are_events(&self) -> bool {
        self.flags.events().format.is_some()
    }

    /// The table that the events are about, if there are any. Its columns begin as `known_columns`, and grow to hold
    /// every value. A pipe is copied to the scratch folder, to be read again.
    pub(crate) fn survey_events(&mut self, mut known_columns: Option<String>) -> crate::Result<Option<SourceTable>> {
        self.files.iter_mut().try_for_each(|file| file.source.make_repeatable())?;
        let (mut surveyor, total, mut found) = (Surveyor::new(&self.options)?, self.total_bytes(), None::<SourceTable>);
        for batch in self.clone().batches(arrow_schema::Schema::empty().into()) {
            let (batch, mut origins) = (batch?, Origins::default());
            self.options.report_progress("infer", batch.bytes_read, total.unwrap_or_default());
            let settings = SurveySettings { events: self.flags.events(), known_columns: known_columns.clone() };
            let survey = surveyor.survey(lines_of(&batch.rows), &settings.into())?.into_inner();
            origins.push(batch.origin);
            if let Some(fault) = survey.faults.first() {
                let error = Error::invalid(&fault.error).with_detail("row", fault.row);
                return Err(origins.trace(&error).map_or(error, InputError::into));
            }
            // The write refuses events of a second table, and says where they are.
            if let Some(table) = survey.tables.into_iter().next().filter(|table| !table.columns.is_empty()) {
                (known_columns, found) = (Some(table.sql.clone()), Some(backfill::continued(found, table)));
            }
        }
        Ok(found)
    }
}
