//! Finds a request's bad rows, and says what to do about them.

use std::collections::VecDeque;
use std::slice::from_ref;

use super::body::{Rows, SLICE_BYTES};
use super::columns::MOST_COLUMNS;
use super::post::Posted;
use super::response::Outcome;
use crate::base::error::{Error, ErrorKind, Result};
use crate::model::schema::{Intake, UNKNOWN_FIELDS, UnknownFields};
use crate::rows::convert::write_ipc;
use crate::rows::reshape::Times;
use crate::table::Table;
use crate::write::RowFormat;

/// Each is found by a conversion of its own, and held with its error.
const MOST_REJECTS: usize = 20_000;

/// Whether the row is at fault, and not the request's query.
fn is_of_a_row(error: &Error) -> bool {
    let names_setting = error.place.others.iter().any(|(key, _)| key == "setting");
    error.kind == ErrorKind::InvalidInput && error.place.row.is_some() && !names_setting
}

impl Posted {
    /// Has the table await the columns to add, and with `checks` finds the bad rows. A failure leaves it no columns.
    pub fn sift(&mut self, table: &Table, intake: &Intake, checks: bool) -> Outcome<()> {
        let before = table.awaited_columns();
        let mut sift = || {
            self.rejects.clear();
            self.add_columns(table, intake)?;
            self.check_arrow(table, intake, checks)?;
            if checks {
                self.rejects = self.bad_rows(table, intake)?;
            }
            // Only good rows may add columns.
            if !self.rejects.is_empty() && table.awaited_columns() != before {
                table.await_columns(before.clone());
                self.add_columns(table, intake)?;
            }
            Ok(())
        };
        sift().inspect_err(|_| table.await_columns(before))
    }

    /// Arrow that does not fit as it is becomes JSON lines, if anything can be done about that.
    fn check_arrow(&mut self, table: &Table, intake: &Intake, checks: bool) -> Outcome<()> {
        let changes_rows = self.times != Times::default() || matches!(intake.unknown_fields, UnknownFields::Gather(_));
        let (Rows::Arrow(batches), true) = (&self.rows, checks || changes_rows) else { return Ok(()) };
        let (writer, mut earlier) = (self.writer(table)?, 0);
        for batch in batches {
            match writer.check(RowFormat::Arrow, write_ipc(batch.schema_ref(), from_ref(batch))?) {
                Ok(()) => earlier += batch.num_rows() as u64,
                Err(_) if self.has_plain_rows() && (changes_rows || intake.keeps_bad_rows) => {
                    return Rows::spelled_out(batches).map(|lines| self.rows = lines);
                }
                Err(error) => return Err(self.explained(error.after_rows(earlier), intake).into()),
            }
        }
        Ok(())
    }

    /// Unless the table keeps bad rows, it fails for the first.
    fn bad_rows(&self, table: &Table, intake: &Intake) -> Result<Vec<(usize, Error)>> {
        let (writer, mut reshaper) = (self.writer(table)?, self.reshaper(table, intake)?);
        let (mut lines, mut bad) = (self.rows.lines(), Vec::new());
        // Rows are checked again from each bad one on, so they are few at a time while bad ones are many.
        let (mut waiting, mut first, mut most_bytes) = (VecDeque::new(), 0, SLICE_BYTES);
        loop {
            let (mut slice, mut count, mut reshaped) = (Vec::new(), 0, Ok(()));
            while slice.len() < most_bytes && reshaped.is_ok() {
                waiting.extend(if count == waiting.len() { lines.next() } else { None });
                let Some(line) = waiting.get(count) else { break };
                reshaped = reshaper.write(line, &mut slice).map_err(|error| error.at_index(count));
                count += 1;
            }
            if count == 0 {
                return Ok(bad);
            }
            most_bytes = (4 * most_bytes).min(SLICE_BYTES);
            if let Err(error) = writer.check(RowFormat::JsonLines, slice).and(reshaped) {
                let error = self.explained(error, intake);
                if !intake.keeps_bad_rows || !is_of_a_row(&error) {
                    return Err(error.after_rows(first as u64));
                }
                if bad.len() == MOST_REJECTS {
                    let message = format!("{}; one request may have at most {MOST_REJECTS} bad rows", error.message);
                    return Err(Error { message, ..error }.after_rows(first as u64));
                }
                (count, most_bytes) = (error.place.row.map_or(1, |row| row as usize).clamp(1, count), 1);
                bad.push((first + count - 1, error.after_rows(first as u64)));
            }
            waiting.drain(..count);
            first += count;
        }
    }

    /// Adds the way on, in the service's terms.
    pub fn explained(&self, mut error: Error, intake: &Intake) -> Error {
        let has = |key: &str, value: &str| error.place.others.iter().any(|it| it.0 == key && it.1 == value);
        if has("setting", "missing-columns") {
            // What follows is advice for the command.
            let cause = error.message.split(';').next().unwrap_or_default();
            error.message = format!("{cause}; send whole rows, or add `?missing-columns=null` to the URL");
            return error;
        }
        let advice = match &intake.unknown_fields {
            _ if has("reason", "number-for-timestamp") && self.has_plain_rows() => match self.times.epoch_scale {
                Some(_) => "in the unit of `epoch-unit`, it is no time from the year 0 to 9999".into(),
                None => "for a time since 1970, add `?epoch-unit=s` to the URL, or ms, us or ns".into(),
            },
            _ if has("reason", "fraction-digits") && self.has_plain_rows() => {
                "`?truncate-fractions=true` in the URL cuts them off".into()
            }
            _ if !has("reason", "unknown-column") => return error,
            _ if error.place.column.as_deref().is_some_and(|name| name.starts_with("__index_level_")) => {
                "that is a pandas index, which `preserve_index=False` leaves out".into()
            }
            UnknownFields::Refuse => format!("the table option `{UNKNOWN_FIELDS}` can add or gather such fields"),
            _ if !self.has_plain_rows() => {
                format!("of change events, `{UNKNOWN_FIELDS}` only adds columns that have a stated type and no default")
            }
            _ => format!("it cannot be added under this name, or past {MOST_COLUMNS} columns"),
        };
        error.message = format!("{}; {advice}", error.message);
        error
    }
}
