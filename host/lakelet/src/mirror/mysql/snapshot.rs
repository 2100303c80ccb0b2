//! Reads a table as it stood at one place in the log.
//!
//! Only a lock shows where a consistent read is in the log. It holds up the table's writers for a few milliseconds.

use mysql::prelude::Queryable;
use mysql::{Conn, Value};

use super::catalog::{self, rows};
use super::log::Numbering;
use super::values::Reader;
use super::{Mysql, failure, quoted};
use crate::mirror::database::{Cell, Part, Reading, Shape, Snapshot};
use crate::{Error, ErrorKind, Result};

/// A part is worth a connection of its own from so many bytes on.
const BYTES_PER_PART: u64 = 32 << 20;

pub struct Locking {
    pub server: Mysql,
    pub numbering: Numbering,
}

impl Snapshot for Locking {
    fn open(&self, known: &Shape, most_parts: usize) -> Result<Reading> {
        let (address, table) = (&self.server.address, quoted(&known.name.table));
        let is_divisible =
            known.key.first().and_then(|name| known.named(name)).is_some_and(|it| it.kind.ends_with("INT"));
        let count = if is_divisible { (known.facts.bytes / BYTES_PER_PART).clamp(1, most_parts as u64) } else { 1 };
        let (mut locker, mut readers) =
            (address.open(None)?, (0..count).map(|_| address.open(None)).collect::<Result<Vec<_>>>()?);
        lock(&mut locker, &table)?;
        for reader in &mut readers {
            // The query keeps the table from being altered, and fails unless all columns may be read.
            let steps = [
                "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
                "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
                &format!("SELECT * FROM {table} LIMIT 0"),
            ];
            steps.iter().try_for_each(|sql| reader.query_drop(sql)).map_err(failure)?;
        }
        let position = self.numbering.end(&mut locker)?;
        locker.query_drop("UNLOCK TABLES").map_err(failure)?;

        let found = catalog::tables(&mut readers[0], &address.database, Some(&known.name.table))?;
        let shape = found.into_iter().find(|shape| shape.name == known.name && catalog::are_alike(shape, known));
        let shape =
            shape.ok_or_else(|| Error::new(ErrorKind::Conflict, "the table has changed just before its copy"))?;
        let conditions = divide(&mut readers[0], &table, &shape, count)?;
        let part = |(connection, condition)| {
            copy(self.server.clone(), connection, &shape, format!("{table} WHERE {condition}"))
        };
        Ok(Reading { parts: readers.into_iter().zip(conditions).map(part).collect::<Result<_>>()?, shape, position })
    }
}

fn lock(connection: &mut Conn, table: &str) -> Result<()> {
    let mut locked = Ok(());
    for sql in [&format!("LOCK TABLES {table} READ"), "FLUSH TABLES WITH READ LOCK"] {
        locked = connection.query_drop(sql).map_err(failure);
        if !locked.as_ref().is_err_and(|error| error.kind() == ErrorKind::InvalidInput) {
            return locked;
        }
    }
    locked.map_err(|_| {
        Error::invalid("a consistent copy needs a short lock; grant this user LOCK TABLES on the database")
    })
}

/// Conditions that share the rows out, by the first column of the key.
fn divide(connection: &mut Conn, table: &str, shape: &Shape, count: u64) -> Result<Vec<String>> {
    let Some(key) = shape.key.first().filter(|_| count > 1).map(|name| quoted(name)) else {
        return Ok(vec!["TRUE".into()]);
    };
    let ends = rows::<(Option<i64>, Option<i64>)>(connection, &format!("SELECT MIN({key}), MAX({key}) FROM {table}"))?;
    let [least, most] = ends.first().map_or([0; 2], |ends| [ends.0, ends.1].map(|end| i128::from(end.unwrap_or(0))));
    let edge = |number: u64| least + (most + 1 - least) * i128::from(number) / i128::from(count);
    Ok((0..count).map(|number| format!("{key} >= {} AND {key} < {}", edge(number), edge(number + 1))).collect())
}

fn copy(server: Mysql, mut connection: Conn, shape: &Shape, from: String) -> Result<Part> {
    let readers =
        shape.columns.iter().map(Reader::of).collect::<std::result::Result<Vec<_>, _>>().map_err(Error::invalid)?;
    let selected: Vec<_> =
        readers.iter().zip(&shape.columns).map(|(reader, it)| reader.selected(&quoted(&it.name))).collect();
    let (sql, id) = (format!("SELECT {} FROM {from}", selected.join(", ")), connection.connection_id());
    Ok(Box::new(move |take| {
        let cell = |(value, reader): (Value, &Reader)| match value {
            Value::Bytes(text) => Cell::Text(reader.of_query(text).into()),
            _ => Cell::Null,
        };
        let mut rows = connection.query_iter(sql).map_err(failure)?;
        let read = rows.try_for_each(|row| {
            take(&row.map_err(failure)?.unwrap().into_iter().zip(&readers).map(cell).collect::<Vec<_>>())
        });
        if read.is_err() {
            // The library would otherwise read the rest before it lets go.
            let _ = server.address.open(None).map(|mut other| other.query_drop(format!("KILL {id}")));
        }
        read
    }))
}
