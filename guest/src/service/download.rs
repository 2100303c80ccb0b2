//! Sends a table's rows.
//!
//! Some runtimes end a response that failed half-way like a whole one. Only a length lets every client tell, so the
//! rows are measured before they are sent.

use lakelet_contract::{Selection, Settings};

use super::Response;
use crate::base::error::Result;
use crate::table::definition::check_readable;
use crate::table::read::{Reader, View};
use crate::table::{Point, Table};

/// A body up to this size is kept while it is measured. A longer one is read again.
const KEPT_BYTES: u64 = 2 << 20;

pub struct Download {
    /// Absent after a failure.
    reader: Option<Reader>,
    left: u64,
}

impl Download {
    pub fn begin(table: &Table, query: Settings) -> Result<(Response, Option<Self>)> {
        let selection: Selection = query.with("format", "json-lines").parse()?;
        check_readable(&table.schema())?;
        let (view, now) = (View::chosen(table, &Point::Newest)?, table.platform().now());
        let read = || Reader::of_view(table, (view.clone(), &Point::Newest), selection.clone(), now);
        let (mut reader, mut length, mut kept) = (read()?, 0, Vec::new());
        while let Some(chunk) = reader.next_chunk()? {
            length += chunk.len() as u64;
            if length <= KEPT_BYTES { kept.extend(chunk) } else { kept = Vec::new() }
        }
        drop(reader);
        let rest = if length > KEPT_BYTES { Some(Self { reader: Some(read()?), left: length }) } else { None };
        // A proxy that compressed the body would drop its length.
        Ok((Response::begun(200, "application/x-ndjson", length, kept).with("cache-control", "no-transform"), rest))
    }

    pub fn more(&mut self) -> Option<Vec<u8>> {
        let chunk = self.reader.as_mut()?.next_chunk().unwrap_or_else(|error| {
            self.reader = None;
            // The cause, for people. The body must still fall short of its length.
            let line = format!("ERROR: the scan ended early: {}\n", error.to_string().replace('\n', " "));
            Some(line.bytes().take(self.left.saturating_sub(1).try_into().unwrap_or(usize::MAX)).collect())
        })?;
        self.left = self.left.saturating_sub(chunk.len() as u64);
        Some(chunk)
    }
}
