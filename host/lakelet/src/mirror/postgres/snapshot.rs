//! Reads tables as they stood at one place in the log.

use postgres_protocol::escape::{escape_identifier, escape_literal};

use super::catalog::{Catalog, in_sql};
use super::connection::{Connection, malformed};
use super::values::{cell, unescaped};
use super::{Postgres, WAL, parse_lsn};
use crate::mirror::database::{Cell, Part, Position, Reading, Shape, Snapshot};
use crate::mirror::random;
use crate::{Error, ErrorKind, Result};

/// A part is worth a connection of its own from so many pages on.
const PAGES_PER_PART: u64 = 4096;

/// The first version that reads a range of pages without the others.
const SCANS_RANGES: u32 = 14;

pub struct Exported {
    server: Postgres,
    slot: String,
    name: String,
    position: Position,
    /// The snapshot and its temporary slot last as long as this does.
    _exporter: std::sync::Mutex<Connection>,
}

impl Exported {
    /// Only making a slot gives a snapshot with its exact place in the log.
    pub fn new(server: &Postgres, slot: &str) -> Result<Self> {
        let mut exporter = server.open(true)?;
        let command = format!(
            "CREATE_REPLICATION_SLOT lakelet_copy_{:016x} TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT",
            random()
        );
        let row = exporter.query(&command)?.pop().unwrap_or_default();
        let [_, Some(lsn), Some(name), ..] = &row[..] else { return Err(malformed()) };
        let position = Position::before(WAL, parse_lsn(lsn).ok_or_else(malformed)?);
        Ok(Self {
            server: server.clone(),
            slot: slot.to_owned(),
            name: name.clone(),
            position,
            _exporter: exporter.into(),
        })
    }

    fn join(&self, table: &str) -> Result<Connection> {
        let mut connection = self.server.open(false)?;
        connection.query(&format!(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT {}; SET row_security = off;
            SELECT FROM {table} LIMIT 0",
            escape_literal(&self.name)
        ))?;
        Ok(connection)
    }
}

impl Snapshot for Exported {
    fn open(&self, shape: &Shape, most_parts: usize) -> Result<Reading> {
        let marks = shape.marks.as_ref().ok_or_else(malformed)?;
        // Tables that inherit from it are tables of their own, and its partitions are not.
        let is_plain = marks.files.first().is_some_and(|file| file.0 == marks.oid);
        let table = format!("{}{}", if is_plain { "ONLY " } else { "" }, in_sql(&shape.name));
        let mut connections = vec![self.join(&table)?];
        // A table that was truncated or rewritten looks empty to an earlier snapshot. Now that it is locked, none can be.
        let mut catalog = Catalog::new(self.server.open(false)?, &self.server.address.user, &self.slot)?;
        if catalog.tables(Some(marks.oid))?.first() != Some(shape) {
            return Err(Error::new(ErrorKind::Conflict, "the table has changed just before its copy"));
        }
        let pages = connections[0]
            .value(&format!("SELECT pg_relation_size({}) / current_setting('block_size')::int", marks.oid))?;
        let pages =
            pages.and_then(|text| text.parse::<u64>().ok()).filter(|_| catalog.version >= SCANS_RANGES).unwrap_or(0);
        let count = (pages / PAGES_PER_PART).clamp(1, most_parts as u64);
        for _ in 1..count {
            connections.push(self.join(&table)?);
        }
        let columns: Vec<_> = shape.columns.iter().map(|column| escape_identifier(&column.name)).collect();
        let part = |(connection, number): (Connection, u64)| {
            let edge = |number: u64| format!("'({},0)'::tid", pages * number / count);
            let from = if number > 0 { format!(" AND ctid >= {}", edge(number)) } else { String::new() };
            let to = if number + 1 < count { format!(" AND ctid < {}", edge(number + 1)) } else { String::new() };
            let sql = format!("COPY (SELECT {} FROM {table} WHERE true{from}{to}) TO STDOUT", columns.join(", "));
            copy(connection, sql, shape.clone())
        };
        Ok(Reading {
            shape: shape.clone(),
            position: self.position.clone(),
            parts: connections.into_iter().zip(0..).map(part).collect(),
        })
    }
}

fn copy(mut connection: Connection, sql: String, shape: Shape) -> Part {
    Box::new(move |take| {
        connection.start(&sql)?;
        loop {
            match connection.wait()? {
                (b'd', [line @ .., b'\n']) => take(&cells(line, &shape))?,
                (b'd', _) => return Err(malformed()),
                (b'Z', _) => return Ok(()),
                _ => {}
            }
        }
    })
}

fn cells<'a>(line: &'a [u8], shape: &Shape) -> Vec<Cell<'a>> {
    let (mut cells, mut start) = (Vec::with_capacity(shape.columns.len()), 0);
    let is_plain = memchr::memchr(b'\\', line).is_none();
    for (end, column) in memchr::memchr_iter(b'\t', line).chain([line.len()]).zip(&shape.columns) {
        let text = if is_plain { Some(line[start..end].into()) } else { unescaped(&line[start..end]) };
        cells.push(text.map_or(Cell::Null, |text| cell(column, text)));
        start = end + 1;
    }
    cells
}
