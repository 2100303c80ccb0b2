//! PostgreSQL as a source, by logical replication.

mod address;
mod catalog;
mod connection;
mod login;
mod publication;
mod snapshot;
mod stream;
mod tls;
mod values;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use self::address::Address;
use self::catalog::Catalog;
use self::connection::Connection;
use self::snapshot::Exported;
use self::stream::Stream;
use super::database::{Difference, Followers, Link, Position, Server, Shape, Snapshot};
use crate::{CancelToken, Options, Result};

/// The one series of a position. A transaction's number is the offset of its commit in the log.
const WAL: &str = "wal";

/// The first version that can end an idle session, and so free the lock of a process that hangs.
const ENDS_IDLE_SESSIONS: u32 = 14;

#[derive(Clone)]
pub struct Postgres {
    address: Address,
    cancel: CancelToken,
    /// The server's process that last held our lock.
    locker: Arc<AtomicU32>,
}

struct PostgresLink {
    server: Postgres,
    identity: String,
    catalog: Catalog,
    stream: Option<Stream>,
}

impl Postgres {
    pub fn new(url: &str, options: &Options) -> Result<Self> {
        Ok(Self { address: Address::new(url)?, cancel: options.cancel.clone(), locker: Arc::default() })
    }

    fn open(&self, replicates: bool) -> Result<Connection> {
        Connection::open(&self.address, replicates, &self.cancel)
    }
}

impl Server for Postgres {
    fn database(&self) -> &str {
        &self.address.database
    }

    fn connect(&self) -> Result<Box<dyn Link>> {
        let mut catalog = Catalog::new(self.open(false)?, &self.address.user, "")?;
        catalog.check_server(&self.address.user)?;
        // Compiling the catalog's query would take far longer than running it.
        catalog.connection.query("SET lock_timeout = '1s'; SET jit = off; SET tcp_keepalives_idle = 30")?;
        if catalog.version >= ENDS_IDLE_SESSIONS {
            catalog.connection.query("SET idle_session_timeout = '60s'")?;
        }
        let system = self.open(true)?.value("IDENTIFY_SYSTEM")?.unwrap_or_default();
        let database = catalog.number("oid FROM pg_database WHERE datname = current_database()")?;
        Ok(Box::new(PostgresLink {
            server: self.clone(),
            identity: format!("postgres {system} {database}"),
            catalog,
            stream: None,
        }))
    }

    fn snapshot(&self, slot: &str) -> Result<Box<dyn Snapshot>> {
        Ok(Box::new(Exported::new(self, slot)?))
    }
}

impl Link for PostgresLink {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn try_lock(&mut self, slot: &str) -> Result<bool> {
        self.catalog.publication = slot.to_owned();
        let is_locked = self.catalog.try_lock(self.server.locker.load(Ordering::Relaxed))?;
        if is_locked {
            self.server.locker.store(self.catalog.number("pg_backend_pid()")? as u32, Ordering::Relaxed);
        }
        Ok(is_locked)
    }

    fn keep_log(&mut self, may_begin: bool) -> Result<()> {
        self.catalog.keep_log(may_begin)
    }

    fn release_log(&mut self) -> Result<bool> {
        self.catalog.release_log()
    }

    fn tables(&mut self) -> Result<Vec<Shape>> {
        self.catalog.tables(None)
    }

    fn publish(&mut self, tables: &[&Shape]) -> Result<bool> {
        self.catalog.publish(tables)
    }

    fn compare(&mut self, then: &Shape, now: &Shape) -> Result<Difference> {
        self.catalog.compare(then, now)
    }

    fn end(&mut self) -> Result<Position> {
        Ok(Position::before(WAL, self.catalog.end_of_log()?))
    }

    /// A position past the end is of a history that the server no longer has, as after a restore.
    fn has_log_from(&mut self, position: &Position) -> Result<bool> {
        let (start, end) =
            (self.catalog.of_slot("confirmed_flush_lsn")?, self.catalog.number("pg_current_wal_insert_lsn() - '0/0'")?);
        Ok(start.is_some_and(|start| (start..=end).contains(&position.end(WAL))))
    }

    fn seek(&mut self, position: &Position) -> Result<()> {
        self.stream = None;
        self.catalog.free_slot()?;
        self.stream = Some(Stream::start(self.server.open(true)?, &self.catalog.publication, position.end(WAL))?);
        Ok(())
    }

    fn read(&mut self, tables: &mut Followers) -> Result<bool> {
        self.stream.as_mut().map_or(Ok(false), |stream| stream.read(&mut self.catalog, tables))
    }

    fn confirm(&mut self, position: Option<&Position>) -> Result<Option<u64>> {
        self.stream.iter_mut().try_for_each(|stream| stream.confirm(position.map(|it| it.end(WAL))))?;
        let (start, end) = (self.catalog.of_slot("restart_lsn")?, self.catalog.number("pg_current_wal_lsn() - '0/0'")?);
        Ok(start.map(|start| end.saturating_sub(start)))
    }

    fn close(&mut self) -> Result<()> {
        self.stream.take().map_or(Ok(()), Stream::close)
    }
}

/// Such as `16/B374D848`.
fn parse_lsn(text: &str) -> Option<u64> {
    let (high, low) = text.split_once('/')?;
    Some(u64::from_str_radix(high, 16).ok()? << 32 | u64::from_str_radix(low, 16).ok()?)
}
