//! Carries input to a writer, reading on one thread while writing on another.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use lakelet_contract::SPARSE_KEY;

use super::{LoadEvent, Run, blob_files};
use crate::input::{InputError, Inputs, Origins, flag_hint, lines_of};
use crate::{Error, ErrorKind, Reason, Result, Table, Writer};

/// Batches that may wait between the two threads.
const QUEUE: usize = 2;

/// How often a writer with no input looks for a cancellation and shows that it is alive.
const IDLE_CHECK: Duration = Duration::from_millis(100);

impl Run<'_> {
    /// Writes all input as one transaction, and ends it with `finish`. After a failure its files are gone.
    pub(super) fn transact<T>(
        &self,
        table: &Table,
        inputs: Inputs,
        finish: impl FnOnce(&mut Writer) -> Result<T>,
    ) -> Result<T> {
        let schema = inputs.target(table)?;
        blob_files::check_columns(table, &self.load.blob_paths)?;
        self.load.tell(LoadEvent::Writing);
        if inputs.are_events() {
            crate::backfill::finish(table)?;
        }
        let mut settings = self.load.writer.clone();
        settings.rows.events = self.load.input.events();
        // Dropping the writer aborts what is open.
        self.finish(inputs, schema, table.writer(&settings.into())?, finish)
    }

    /// Like `transact`, for a writer that may have rows already.
    pub(super) fn finish<T>(
        &self,
        inputs: Inputs,
        schema: SchemaRef,
        mut writer: Writer,
        finish: impl FnOnce(&mut Writer) -> Result<T>,
    ) -> Result<T> {
        let origins = self.pump(inputs, schema, &mut writer)?;
        self.load.tell(LoadEvent::Finishing);
        finish(&mut writer).map_err(|error| traced(error, &origins, None))
    }

    fn pump(&self, inputs: Inputs, schema: SchemaRef, writer: &mut Writer) -> Result<Origins> {
        let (total, are_events) = (inputs.total_bytes(), inputs.are_events());
        let (sender, batches) = mpsc::sync_channel(QUEUE);
        // After a failure nobody waits for this thread, which may be blocked on a pipe.
        let reader = thread::Builder::new()
            .name("input".into())
            .spawn(move || inputs.batches(schema).try_for_each(|batch| sender.send(batch).ok()))
            .map_err(|error| Error::new(ErrorKind::Internal, format!("cannot start a thread: {error}")))?;
        let mut origins = Origins::default();
        self.load.tell(LoadEvent::Read { bytes: 0, total });
        loop {
            let next = batches.recv_timeout(IDLE_CHECK);
            // Ctrl-C also ends whatever feeds a pipe, so the end of input proves nothing until this is checked.
            if self.options.cancel.is_cancelled() {
                return Err(Error::new(ErrorKind::Cancelled, "cancelled; nothing was committed"));
            }
            match next {
                Ok(batch) => {
                    let batch = batch?;
                    let file = batch.origin.file().to_owned();
                    if batch.is_first {
                        writer.begin_file(&file)?;
                    }
                    origins.push(batch.origin);
                    let rows = blob_files::load(batch.rows, &self.load.blob_paths, writer)?;
                    let written =
                        if are_events { writer.write_json_lines(lines_of(&rows)) } else { writer.write_owned(&rows) };
                    written.map_err(|error| {
                        let row = row_of_unknown_key(&error, &rows).filter(|&row| row > 0 || !batch.is_first);
                        traced(error, &origins, Some((&file, row)))
                    })?;
                    self.load.tell(LoadEvent::Read { bytes: batch.bytes_read, total });
                }
                Err(RecvTimeoutError::Timeout) => writer.keep_alive().map_err(|error| traced(error, &origins, None))?,
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        // A reader that panicked has closed the queue too, but has not read everything.
        reader
            .join()
            .map_err(|_| Error::new(ErrorKind::Internal, "reading the input failed; nothing was committed"))?;
        Ok(origins)
    }
}

/// The writer refuses a column as a whole, but a JSON file may have it in one row of many.
fn row_of_unknown_key(error: &Error, rows: &RecordBatch) -> Option<usize> {
    let is_key = error.reason() == Some(Reason::UnknownColumn) && rows.schema_ref().metadata().contains_key(SPARSE_KEY);
    let column = rows.column_by_name(error.column().filter(|_| is_key)?)?;
    (0..column.len()).find(|&row| column.is_valid(row))
}

/// A writer's error, with its row traced to the input. `latest` is the file that was being written, with the row of
/// its last batch that is to blame if the error names none.
fn traced(error: Error, origins: &Origins, latest: Option<(&str, Option<usize>)>) -> Error {
    let placed = match (error.row(), latest.filter(|_| error.kind() == ErrorKind::InvalidInput)) {
        (Some(_), _) => origins.trace(&error),
        (None, Some((_, Some(row)))) => origins.trace_in_last(&error, row),
        (None, latest) => latest.map(|(file, _)| InputError::refused(file, &error)),
    };
    let Some(placed) = placed else { return error };
    let hint = match error.reason() {
        Some(Reason::UnknownColumn)
            if matches!(error.column(), Some("op" | "before" | "after" | "payload" | "schema")) =>
        {
            Some("for Debezium's events, give --format debezium-json; otherwise --merge-schema adds it".to_owned())
        }
        Some(Reason::UnknownColumn) => Some("--merge-schema adds it to the table".to_owned()),
        _ => flag_hint(&error),
    };
    let placed = Error::from(placed).caused_by(error);
    hint.into_iter().fold(placed, |placed, hint| placed.with_detail("hint", hint))
}
