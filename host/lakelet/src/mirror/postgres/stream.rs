//! Reads the log as the plug-in `pgoutput` sends it: whole transactions, in the order of their commits.

use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use postgres_protocol::message::frontend;

use super::WAL;
use super::catalog::{Catalog, declared};
use super::connection::{Connection, Fields, malformed};
use super::values::cell;
use crate::Result;
use crate::mirror::database::{Cell, Change, Difference, Followers, Shape};
use crate::mirror::outage;

/// PostgreSQL counts time from the year 2000.
const EPOCH: Duration = Duration::from_secs(946_684_800);

/// The server is asked for an answer every second, so after this it is gone.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);

pub struct Stream {
    connection: Connection,
    /// By oid, those that are mirrored.
    relations: HashMap<u32, Relation>,
    confirmed: u64,
    /// Since the first read that got nothing.
    silent_since: Option<Instant>,
}

/// A table as it is in the changes that follow.
struct Relation {
    /// Among the followers.
    place: usize,
    /// Their names and types.
    columns: Vec<(String, String)>,
}

impl Stream {
    pub fn start(mut connection: Connection, slot: &str, from: u64) -> Result<Self> {
        let (high, low) = (from >> 32, from as u32);
        connection.start(&format!(
            "START_REPLICATION SLOT \"{slot}\" LOGICAL {high:X}/{low:X} (proto_version '1', publication_names '\"{slot}\"')"
        ))?;
        while connection.wait()?.0 != b'W' {}
        Ok(Self { connection, relations: HashMap::new(), confirmed: 0, silent_since: None })
    }

    pub fn read(&mut self, catalog: &mut Catalog, tables: &mut Followers) -> Result<bool> {
        let Some((tag, body)) = self.connection.poll()? else {
            let silence = self.silent_since.get_or_insert_with(Instant::now).elapsed();
            return if silence > LONGEST_SILENCE { Err(outage("PostgreSQL does not answer")) } else { Ok(false) };
        };
        self.silent_since = None;
        let mut fields = Fields(body);
        match (tag, fields.u8()) {
            (b'd', Ok(b'w')) => {
                // Two places in the log and the server's clock come first.
                fields.0.split_off(..24).ok_or_else(malformed)?;
                apply(fields, &mut self.relations, catalog, tables)?;
            }
            (b'd', Ok(b'k')) => {
                let (sent, _clock, wants_answer) = (fields.u64()?, fields.u64()?, fields.u8()? == 1);
                if tables.transaction.is_none() {
                    tables.at.add(WAL, 0..sent);
                }
                // A server that is shutting down waits until all that it has sent is confirmed, or we hang up.
                if wants_answer && catalog.connection.query("").is_err() {
                    return Err(outage("PostgreSQL is shutting down"));
                }
                wants_answer.then(|| self.confirm(None)).transpose()?;
            }
            (b'c' | b'C' | b'Z', _) => return Err(outage("PostgreSQL has stopped sending its log")),
            _ => {}
        }
        Ok(true)
    }

    pub fn confirm(&mut self, saved: Option<u64>) -> Result<()> {
        self.confirmed = self.confirmed.max(saved.unwrap_or(0));
        let clock = SystemTime::now().duration_since(UNIX_EPOCH + EPOCH).unwrap_or_default().as_micros() as u64;
        // Received, saved and applied, and then the wish for an answer.
        let numbers = [self.confirmed, self.confirmed, self.confirmed, clock].map(u64::to_be_bytes);
        let update = [b"r", numbers.as_flattened(), &[1]].concat();
        self.connection.send(|out| frontend::CopyData::new(&update[..]).map(|message| message.write(out)))
    }

    /// The server answers this only after it has taken note of all before.
    pub fn close(mut self) -> Result<()> {
        self.connection.send(|out| {
            frontend::copy_done(out);
            Ok(())
        })?;
        let started = Instant::now();
        while started.elapsed() < Duration::from_secs(5) && !matches!(self.connection.poll()?, Some((b'c', _))) {}
        Ok(())
    }
}

fn apply(
    mut fields: Fields,
    relations: &mut HashMap<u32, Relation>,
    catalog: &mut Catalog,
    tables: &mut Followers,
) -> Result<()> {
    match fields.u8()? {
        b'B' => {
            let (commit, time) = (fields.u64()?, Duration::from_micros(fields.u64()?));
            tables.transaction = Some((WAL.to_owned(), commit, UNIX_EPOCH + EPOCH + time));
        }
        b'C' => {
            let (_flags, _commit, end) = (fields.u8()?, fields.u64()?, fields.u64()?);
            tables.transaction = None;
            tables.at.add(WAL, 0..end);
        }
        b'R' => {
            let (oid, _schema, _name, _identity) = (fields.u32()?, fields.text()?, fields.text()?, fields.u8()?);
            let mut columns = Vec::new();
            for _ in 0..fields.u16()? {
                let (_flags, name, oid, modifier) = (fields.u8()?, fields.text()?, fields.u32()?, fields.u32()?);
                columns.push((name, declared(oid, modifier.cast_signed())));
            }
            let has_oid = |shape: &Shape| shape.marks.as_ref().is_some_and(|marks| marks.oid == oid);
            let place = tables.all.iter().position(|table| table.is_active() && has_oid(&table.shape));
            relations.extend(place.map(|place| (oid, Relation { place, columns })));
            // It comes again after any change of the table's definition.
            tables.doubts_catalog = true;
        }
        b'T' => {
            let (count, _options) = (fields.u32()?, fields.u8()?);
            for _ in 0..count {
                relations.get(&fields.u32()?).into_iter().for_each(|relation| tables.truncate(relation.place));
            }
        }
        action @ (b'I' | b'U' | b'D') => {
            let oid = fields.u32()?;
            let Some(relation) = relations.get(&oid) else { return Ok(()) };
            if let Some(table) = tables.taking(relation.place).filter(|table| !relation.is_like(&table.shape)) {
                let now = catalog.tables(Some(oid))?.pop();
                match now.as_ref().map(|now| catalog.compare(&table.shape, now)).transpose()? {
                    Some(Difference::Harmless(shape)) if relation.is_like(&shape) => table.reshape(*shape),
                    Some(Difference::NeedsCopy(reason)) => table.copy_again(&reason),
                    _ => table.copy_again("its columns have changed more than once"),
                }
                table.latest = now.filter(|now| now.name == table.latest.name).unwrap_or(table.latest.clone());
            }
            tables.change(relation.place, |shape| change(action, fields, shape))?;
        }
        _ => {}
    }
    Ok(())
}

impl Relation {
    fn is_like(&self, shape: &Shape) -> bool {
        self.columns
            .iter()
            .map(|(name, declared)| (name, declared))
            .eq(shape.columns.iter().map(|it| (&it.name, &it.declared)))
    }
}

fn change<'a>(action: u8, mut fields: Fields<'a>, shape: &Shape) -> Result<Change<'a>> {
    let (is_old, first) = (fields.u8()? != b'N', row(&mut fields, shape)?);
    Ok(match action {
        b'I' => Change::Insert(first),
        b'D' => Change::Delete(first),
        _ if is_old => Change::Update(Some(first), fields.u8().and_then(|_| row(&mut fields, shape))?),
        _ => Change::Update(None, first),
    })
}

fn row<'a>(fields: &mut Fields<'a>, shape: &Shape) -> Result<Vec<Cell<'a>>> {
    if usize::from(fields.u16()?) != shape.columns.len() {
        return Err(malformed());
    }
    let mut cells = Vec::with_capacity(shape.columns.len());
    for column in &shape.columns {
        cells.push(match fields.u8()? {
            b'n' => Cell::Null,
            b'u' => Cell::Unchanged,
            b't' => cell(column, fields.value()?.ok_or_else(malformed)?.into()),
            _ => return Err(malformed()),
        });
    }
    Ok(cells)
}
