//! MySQL and MariaDB as a source, by the rows in their binary log.

mod address;
mod catalog;
mod log;
mod rows;
mod snapshot;
mod statements;
mod stream;
mod values;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use mysql::Conn;
use mysql::prelude::Queryable;
use xxhash_rust::xxh3::xxh3_64;

use self::address::Address;
use self::catalog::{literal, rows};
use self::log::{Numbering, text};
use self::snapshot::Locking;
use self::stream::Stream;
use super::database::{Difference, Followers, Link, Position, Server, Shape, Snapshot};
use super::outage;
use crate::contract::quoted_name as quoted;
use crate::{Error, ErrorKind, Result};

/// After so long without an answer or a heartbeat, the server is gone.
const LONGEST_SILENCE: Option<Duration> = Some(Duration::from_secs(60));

/// Each variable, and the value that it needs if the server has it.
const SETTINGS: [(&str, &str); 5] = [
    ("log_bin", "ON"),
    ("binlog_format", "ROW"),
    ("binlog_row_image", "FULL"),
    ("binlog_row_value_options", ""),
    ("log_bin_compress", "OFF"),
];

#[derive(Clone)]
pub struct Mysql {
    address: Address,
    /// The connection that last held our lock.
    locker: Arc<AtomicU32>,
}

struct MysqlLink {
    server: Mysql,
    control: Conn,
    identity: String,
    numbering: Numbering,
    ignores_case: bool,
    slot: String,
    stream: Option<Stream>,
}

impl Mysql {
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self { address: Address::new(url)?, locker: Arc::default() })
    }

    fn link(&self) -> Result<MysqlLink> {
        let mut control = self.address.open(LONGEST_SILENCE)?;
        // That frees the lock of a process that hangs.
        control.query_drop("SET wait_timeout = 60").map_err(failure)?;
        let variables: HashMap<String, Option<String>> =
            rows(&mut control, "SHOW GLOBAL VARIABLES")?.into_iter().collect();
        let value = |name: &str| variables.get(name).and_then(Option::as_deref);
        let (numbering, identity) = match (value("gtid_binlog_state"), value("gtid_mode")) {
            (Some(_), _) => (Numbering::MariadbGtids, "mariadb"),
            (_, Some("ON")) => (Numbering::MysqlGtids, "mysql"),
            // Offsets mean nothing on another server, even on a replica.
            _ => (Numbering::Offsets, value("server_uuid").unwrap_or_default()),
        };
        let unmet =
            SETTINGS.iter().filter(|(name, needed)| value(name).is_some_and(|it| !it.eq_ignore_ascii_case(needed)));
        self.check(
            &mut control,
            unmet.map(|(name, needed)| format!("set {name} = '{needed}' in its configuration")).collect(),
        )?;
        let (identity, ignores_case) =
            (format!("{identity} {}", self.address.database), value("lower_case_table_names") != Some("0"));
        Ok(MysqlLink {
            server: self.clone(),
            control,
            identity,
            numbering,
            ignores_case,
            slot: String::new(),
            stream: None,
        })
    }

    /// Refuses all at once that needs a change.
    fn check(&self, control: &mut Conn, mut steps: Vec<String>) -> Result<()> {
        let status =
            rows::<mysql::Row>(control, "SHOW MASTER STATUS").or_else(|_| rows(control, "SHOW BINARY LOG STATUS"));
        let mut listed = [2, 3].map(|place| {
            status.iter().flatten().find_map(|row| row.get_opt::<String, _>(place)?.ok()).unwrap_or_default()
        });
        let is_in = |list: &mut String| list.split(',').any(|name| name == self.address.database);
        if !listed[0].is_empty() && !is_in(&mut listed[0]) || is_in(&mut listed[1]) {
            steps.push("let it log this database, which binlog_do_db or binlog_ignore_db leaves out".into());
        }
        let grants = rows::<String>(control, "SHOW GRANTS")?.join("\n");
        // A role's own privileges are not always listed.
        let has_role = grants.lines().any(|grant| !grant.contains(" ON "));
        let may_replicate =
            ["REPLICATION SLAVE", "REPLICATION REPLICA", "ALL PRIVILEGES ON *.*"].iter().any(|it| grants.contains(it));
        let is_denied = status.is_err_and(|error| error.kind() == ErrorKind::InvalidInput);
        if is_denied || !may_replicate && !has_role {
            let (user, host) = text(control, "CURRENT_USER()")?
                .rsplit_once('@')
                .map(|(a, b)| (literal(a), literal(b)))
                .unwrap_or_default();
            steps.push(format!("run GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {user}@{host}"));
        }
        if steps.is_empty() {
            Ok(())
        } else {
            Err(Error::invalid(format!("MySQL is not ready to be mirrored: {}", steps.join("; "))))
        }
    }
}

impl Server for Mysql {
    fn database(&self) -> &str {
        &self.address.database
    }

    fn connect(&self) -> Result<Box<dyn Link>> {
        Ok(Box::new(self.link()?))
    }

    fn snapshot(&self, _: &str) -> Result<Box<dyn Snapshot>> {
        Ok(Box::new(Locking { server: self.clone(), numbering: self.link()?.numbering }))
    }
}

impl Link for MysqlLink {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn try_lock(&mut self, slot: &str) -> Result<bool> {
        self.slot = slot.to_owned();
        let former = self.server.locker.load(Ordering::Relaxed);
        if text(&mut self.control, &format!("IS_USED_LOCK('{slot}')"))? == former.to_string() {
            // The server has not noticed that our earlier connection is gone, or has just done so.
            let _ = self.control.query_drop(format!("KILL {former}"));
        }
        let is_locked = text(&mut self.control, &format!("GET_LOCK('{slot}', 0)"))? == "1";
        if is_locked {
            self.server.locker.store(self.control.connection_id(), Ordering::Relaxed);
        }
        Ok(is_locked)
    }

    /// The server keeps its log for a fixed time, whoever reads it.
    fn keep_log(&mut self, _: bool) -> Result<()> {
        Ok(())
    }

    fn release_log(&mut self) -> Result<bool> {
        Ok(false)
    }

    fn tables(&mut self) -> Result<Vec<Shape>> {
        catalog::tables(&mut self.control, &self.server.address.database, None)
    }

    fn publish(&mut self, _: &[&Shape]) -> Result<bool> {
        Ok(false)
    }

    fn compare(&mut self, then: &Shape, now: &Shape) -> Result<Difference> {
        let unlogged = || Difference::Unexplained("its columns have changed without a word in the log".into());
        Ok(if catalog::are_alike(then, now) { Difference::None } else { unlogged() })
    }

    fn end(&mut self) -> Result<Position> {
        self.numbering.end(&mut self.control)
    }

    /// A position past the end is of a history that the server does not have.
    fn has_log_from(&mut self, position: &Position) -> Result<bool> {
        Ok(position.reaches(&self.numbering.start(&mut self.control)?) && self.end()?.reaches(position))
    }

    fn seek(&mut self, position: &Position) -> Result<()> {
        self.stream = None;
        let (address, server_id) = (&self.server.address, xxh3_64(self.slot.as_bytes()) as u32 | 1 << 31);
        let events = self.numbering.read_from(address.open(LONGEST_SILENCE)?, position, server_id)?;
        self.stream = Some(Stream::new(events, self.numbering, &address.database, self.ignores_case));
        Ok(())
    }

    fn read(&mut self, tables: &mut Followers) -> Result<bool> {
        self.stream.as_mut().map_or(Ok(false), |stream| stream.read(&mut self.control, tables))
    }

    fn confirm(&mut self, _: Option<&Position>) -> Result<Option<u64>> {
        Ok(None)
    }

    fn close(&mut self) -> Result<()> {
        self.stream = None;
        Ok(())
    }
}

fn failure(error: mysql::Error) -> Error {
    use mysql::Error::{CodecError, DriverError, IoError, MySqlError, TlsError};
    let is_refused = |error: &std::io::Error| error.kind() == std::io::ErrorKind::InvalidData;
    match error {
        MySqlError(mysql::MySqlError { code, message, .. }) => {
            let kind = match code {
                // A table or a column went, or was altered, while it was being copied.
                1054 | 1146 | 1412 => ErrorKind::Conflict,
                // Too many connections, a shutdown, a wait for a lock, a killed query, or a log that ends.
                1040 | 1053 | 1152..=1161 | 1203 | 1205 | 1213 | 1236 | 1317 | 1927 | 3024 | 4031 | 4052 => {
                    ErrorKind::Storage
                }
                _ => ErrorKind::InvalidInput,
            };
            Error::new(kind, format!("MySQL says: {message}"))
        }
        IoError(error) if is_refused(&error) => Error::invalid_because(error),
        CodecError(mysql_common::proto::codec::error::PacketCodecError::Io(error)) if is_refused(&error) => {
            Error::invalid_because(error)
        }
        DriverError(error @ mysql::DriverError::TlsNotSupported) => Error::invalid_because(error),
        TlsError(error) => Error::invalid_because(error),
        IoError(error) => outage(format!("the connection to MySQL is lost: {error}")),
        CodecError(error) => outage(format!("the connection to MySQL is lost: {error}")),
        DriverError(error) => outage(error.to_string()),
        _ => outage("MySQL has sent an answer that cannot be read"),
    }
}
