//! The three ways in which a server names places in its binary log.

use std::str::FromStr;

use mysql::prelude::Queryable;
use mysql::{BinlogDumpFlags, BinlogRequest, BinlogStream, Conn, Row};
use mysql_common::packets::Sid;

use super::catalog::{literal, rows};
use super::failure;
use crate::mirror::database::Position;
use crate::mirror::outage;
use crate::{Error, Result};

/// The one series without GTIDs. A number is the file's, above the 32 bits of an offset in it.
pub const FILES: &str = "binlog";

/// The server sends a heartbeat after so many idle nanoseconds, which ends a blocked read.
const HEARTBEAT: u64 = 100_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Numbering {
    Offsets,
    /// A series is a server's UUID, perhaps with a tag.
    MysqlGtids,
    /// A series is a domain and a server, such as `0-1`.
    MariadbGtids,
}

impl Numbering {
    pub fn end(self, connection: &mut Conn) -> Result<Position> {
        match self {
            Self::Offsets => {
                let last = files(connection)?.pop().ok_or_else(no_log)?;
                Ok(Position::before(FILES, file_number(&last.0)? << 32 | last.1.min(u32::MAX.into())))
            }
            Self::MysqlGtids => mysql_gtids(&text(connection, "@@global.gtid_executed")?),
            Self::MariadbGtids => mariadb_gtids(&text(connection, "@@global.gtid_binlog_state")?),
        }
    }

    /// What the server has purged.
    pub fn start(self, connection: &mut Conn) -> Result<Position> {
        if self == Self::MysqlGtids {
            return mysql_gtids(&text(connection, "@@global.gtid_purged")?);
        }
        let (first, _) = files(connection)?.into_iter().next().ok_or_else(no_log)?;
        match self {
            Self::Offsets => Ok(Position::before(FILES, file_number(&first)? << 32)),
            _ => mariadb_gtids(&text(connection, &format!("BINLOG_GTID_POS({}, 4)", literal(&first)))?),
        }
    }

    /// Two readers with one `server_id` push each other out.
    pub fn read_from(self, mut connection: Conn, position: &Position, server_id: u32) -> Result<BinlogStream> {
        let mut variables = format!(
            "SET @master_heartbeat_period = {HEARTBEAT}, @source_heartbeat_period = {HEARTBEAT}, \
            @source_binlog_checksum = 'ALL', @mariadb_slave_capability = 4"
        );
        let request = BinlogRequest::new(server_id);
        let request = match self {
            Self::Offsets => {
                let (number, offset) = (position.end(FILES) >> 32, position.end(FILES) as u32);
                let mut names = files(&mut connection)?.into_iter().map(|(name, _)| name);
                let name = names.find(|name| file_number(name).is_ok_and(|it| it == number)).ok_or_else(no_log)?;
                request.with_filename(name.into_bytes()).with_pos(offset.max(4))
            }
            Self::MysqlGtids => {
                let mut sets = std::collections::BTreeMap::<_, String>::new();
                for (series, range) in position.ranges() {
                    *sets.entry(series).or_insert(series.to_owned()) += &format!(":{}-{}", range.start, range.end - 1);
                }
                let sids = sets.values().map(|text| Sid::from_str(text).map_err(|_| unreadable(text)));
                let request = request.with_use_gtid(true).with_flags(BinlogDumpFlags::BINLOG_THROUGH_GTID);
                request.with_sids(sids.collect::<Result<Vec<_>>>()?)
            }
            Self::MariadbGtids => {
                let mut gtids: Vec<_> = position.ranges().map(|(series, range)| (range.end - 1, series)).collect();
                gtids.sort_unstable();
                let of_domain = |(number, series): (u64, &str)| {
                    (series.split('-').next().map(str::to_owned), format!("{series}-{number}"))
                };
                let last: std::collections::BTreeMap<_, _> = gtids.into_iter().map(of_domain).collect();
                variables +=
                    &format!(", @slave_connect_state = {}", literal(&Vec::from_iter(last.into_values()).join(",")));
                request
            }
        };
        connection.query_drop(variables).and_then(|()| connection.get_binlog_stream(request)).map_err(failure)
    }
}

/// That of `binlog.000012`.
pub fn file_number(name: &str) -> Result<u64> {
    name.rsplit('.').next().and_then(|digits| digits.parse::<u32>().ok()).map(u64::from).ok_or_else(|| unreadable(name))
}

pub fn text(connection: &mut Conn, expression: &str) -> Result<String> {
    Ok(rows::<Option<String>>(connection, &format!("SELECT {expression}"))?.pop().flatten().unwrap_or_default())
}

/// Their names and sizes, the oldest first.
pub fn files(connection: &mut Conn) -> Result<Vec<(String, u64)>> {
    let file = |row: Row| row.get_opt(0).and_then(|name| name.ok()).zip(row.get_opt(1).and_then(|size| size.ok()));
    rows(connection, "SHOW BINARY LOGS")?.into_iter().map(|row| file(row).ok_or_else(no_log)).collect()
}

/// Such as `uuid:1-5:7:tag:1-2,uuid:1`.
fn mysql_gtids(text: &str) -> Result<Position> {
    let mut position = Position::default();
    for set in text.split(',').map(str::trim).filter(|set| !set.is_empty()) {
        let (uuid, parts) = set.split_once(':').ok_or_else(|| unreadable(set))?;
        let mut series = uuid.to_owned();
        for part in parts.split(':') {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            match (first.parse::<u64>(), last.parse::<u64>()) {
                (Ok(first), Ok(last)) => position.add(&series, first..last.saturating_add(1)),
                _ => series = format!("{uuid}:{part}"),
            }
        }
    }
    Ok(position)
}

/// Such as `0-1-57,0-2-60`.
fn mariadb_gtids(text: &str) -> Result<Position> {
    let mut position = Position::default();
    for gtid in text.split(',').map(str::trim).filter(|gtid| !gtid.is_empty()) {
        let parts = gtid.rsplit_once('-').and_then(|(series, number)| Some((series, number.parse::<u64>().ok()?)));
        let (series, number) = parts.ok_or_else(|| unreadable(gtid))?;
        position.add(series, 0..number.saturating_add(1));
    }
    Ok(position)
}

fn no_log() -> Error {
    outage("MySQL does not list the file of its log")
}

fn unreadable(text: &str) -> Error {
    Error::invalid(format!("`{text}` is no place in MySQL's log"))
}
