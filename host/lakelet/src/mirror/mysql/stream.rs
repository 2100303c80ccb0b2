//! Reads the binary log: whole transactions, in the order of their commits.

use std::collections::HashMap;
use std::io;
use std::time::{Duration, UNIX_EPOCH};

use mysql::binlog::events::{Event, EventData, QueryEvent, RowsEventData, TableMapEvent};
use mysql::binlog::{BinlogVersion, EventType};
use mysql::{BinlogStream, Conn};
use mysql_common::binlog::EventStreamReader;

use super::log::{FILES, Numbering, file_number};
use super::rows::{Layout, sets_off};
use super::statements::{Effect, Name, effect, tokens};
use super::values::Reader;
use super::{catalog, failure};
use crate::mirror::database::Followers;
use crate::mirror::outage;
use crate::{Error, Result};

/// MariaDB's own kinds of events, which the library does not know.
const MARIADB_GTID: u8 = 162;
const MARIADB_COMPRESSED: std::ops::RangeInclusive<u8> = 165..=171;

pub struct Stream {
    events: BinlogStream,
    place: Place,
}

/// What earlier events say of the next.
struct Place {
    numbering: Numbering,
    database: String,
    /// Whether the server takes the names of tables in any case.
    ignores_case: bool,
    file: u64,
    /// Whether the transaction has more than one statement, and so an event that ends it.
    has_begun: bool,
    /// Whether it is only prepared, and may yet be rolled back.
    is_prepared: bool,
    /// Those of this transaction, by id.
    maps: HashMap<u64, TableMapEvent<'static>>,
    /// The places of the tables that it has changed.
    changed: Vec<usize>,
}

impl Stream {
    pub fn new(events: BinlogStream, numbering: Numbering, database: &str, ignores_case: bool) -> Self {
        let (database, (maps, changed)) = (database.to_owned(), Default::default());
        Self {
            events,
            place: Place {
                numbering,
                database,
                ignores_case,
                file: 0,
                has_begun: false,
                is_prepared: false,
                maps,
                changed,
            },
        }
    }

    pub fn read(&mut self, control: &mut Conn, tables: &mut Followers) -> Result<bool> {
        let event = self.events.next().ok_or_else(|| outage("MySQL has stopped sending its log"))?.map_err(failure)?;
        if event.header().event_type_raw() == EventType::HEARTBEAT_EVENT as u8 {
            return Ok(false);
        }
        self.place.take(&event, control, tables)?;
        let end = u64::from(event.header().log_pos());
        let is_rotation = event.header().event_type_raw() == EventType::ROTATE_EVENT as u8;
        if self.place.numbering == Numbering::Offsets && tables.transaction.is_none() && !is_rotation {
            tables.at.add(FILES, 0..self.place.file << 32 | end);
        }
        Ok(true)
    }
}

impl Place {
    fn take(&mut self, event: &Event, control: &mut Conn, tables: &mut Followers) -> Result<()> {
        let header = event.header();
        match (header.event_type_raw(), event.data().split_first_chunk()) {
            (MARIADB_GTID, Some((number, [a, b, c, d, flags, ..]))) => {
                let series = format!("{}-{}", u32::from_le_bytes([*a, *b, *c, *d]), header.server_id());
                self.begin(event, (series, u64::from_le_bytes(*number)), tables);
                (self.has_begun, self.is_prepared) = (flags & 1 == 0, flags & 64 != 0);
                return Ok(());
            }
            (kind, _) if MARIADB_COMPRESSED.contains(&kind) => {
                return Err(Error::invalid(
                    "the log has compressed events; turn log_bin_compress off, and give --copy-again",
                ));
            }
            _ => {}
        }
        match event.read_data().map_err(damaged)? {
            Some(EventData::RotateEvent(next)) if self.numbering == Numbering::Offsets => {
                // The first one comes before the server has said whether events end in a checksum.
                let name = next.name();
                let digits = name.rsplit('.').next().unwrap_or_default().split(|c: char| !c.is_ascii_digit()).next();
                self.file =
                    if self.file == 0 { tables.at.end(FILES) >> 32 } else { file_number(digits.unwrap_or_default())? };
                tables.at.add(FILES, 0..self.file << 32 | 4);
            }
            Some(EventData::GtidEvent(gtid)) if self.numbering == Numbering::MysqlGtids => {
                let uuid = super::values::uuid(u128::from_be_bytes(gtid.sid()));
                let series = gtid.tag().map_or(uuid.clone(), |tag| format!("{uuid}:{tag}"));
                self.begin(event, (series, gtid.gno()), tables);
            }
            Some(EventData::AnonymousGtidEvent(_)) if self.numbering == Numbering::MysqlGtids => {
                return Err(Error::invalid(
                    "the log has a transaction without a GTID, so gtid_mode has changed; give --copy-again",
                ));
            }
            Some(EventData::GtidEvent(_) | EventData::AnonymousGtidEvent(_)) => {
                let start = header.log_pos().saturating_sub(header.event_size());
                self.begin(event, (FILES.to_owned(), self.file << 32 | u64::from(start)), tables);
            }
            Some(EventData::TableMapEvent(map)) => drop(self.maps.insert(map.table_id(), map.into_owned())),
            Some(EventData::RowsEvent(rows)) => self.rows(&rows, tables)?,
            Some(EventData::QueryEvent(query)) => self.query(event, &query, control, tables)?,
            Some(EventData::XidEvent(_) | EventData::XaPrepareLogEvent(_)) => self.end(event, tables),
            Some(EventData::IncidentEvent(_) | EventData::ExecuteLoadQueryEvent(_)) => {
                let all = tables.all.iter_mut().filter(|table| table.is_active());
                all.for_each(|table| table.copy_again("the log says that it lacks some rows"));
            }
            Some(EventData::TransactionPayloadEvent(payload)) => {
                let (mut bytes, mut reader) =
                    (payload.decompressed().map_err(damaged)?, EventStreamReader::new(BinlogVersion::Version4));
                while let Some(inner) = reader.read_decompressed(&mut bytes).map_err(damaged)? {
                    self.take(&inner, control, tables)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn begin(&mut self, event: &Event, (series, number): (String, u64), tables: &mut Followers) {
        tables.transaction =
            Some((series, number, UNIX_EPOCH + Duration::from_secs(event.header().timestamp().into())));
        (self.has_begun, self.is_prepared) = (false, false);
        self.maps.clear();
        self.changed.clear();
    }

    fn end(&mut self, event: &Event, tables: &mut Followers) {
        let Some((series, number, _)) = tables.transaction.take() else { return };
        match self.numbering {
            Numbering::MysqlGtids => tables.at.add(&series, number..number.saturating_add(1)),
            Numbering::MariadbGtids => tables.at.add(&series, 0..number.saturating_add(1)),
            // An offset wraps round at 4 GiB, and a file ends after such a transaction.
            Numbering::Offsets if (1..number as u32).contains(&event.header().log_pos()) => {
                tables.at.add(FILES, 0..(self.file + 1) << 32 | 4);
            }
            Numbering::Offsets => {}
        }
    }

    fn is_same(&self, one: &str, other: &str) -> bool {
        one == other || self.ignores_case && one.to_lowercase() == other.to_lowercase()
    }

    fn find(&self, database: &str, table: &str, tables: &Followers) -> Option<usize> {
        let place = tables.all.iter().position(|it| it.is_active() && self.is_same(&it.shape.name.table, table));
        place.filter(|_| self.is_same(database, &self.database))
    }

    fn rows(&mut self, event: &RowsEventData, tables: &mut Followers) -> Result<()> {
        let Some(map) = self.maps.get(&event.table_id()) else { return Ok(()) };
        let (database, name) = (map.database_name(), map.table_name());
        for place in (0..tables.all.len()).filter(|_| event.columns_before_image().is_some()) {
            let mut cascades = tables.all[place].latest.facts.cascades.iter();
            let is_reached = cascades.any(|it| {
                self.is_same(&it.table, &name) && self.is_same(&it.database, &database) && sets_off(it, map, event)
            });
            if let Some(table) = tables.taking(place).filter(|_| is_reached) {
                table.copy_again(&format!(
                    "MySQL does not log what a change in {name} does to it through a foreign key"
                ));
            }
        }
        let Some((place, table)) =
            self.find(&database, &name, tables).and_then(|place| Some((place, tables.taking(place)?)))
        else {
            return Ok(());
        };
        if self.is_prepared {
            table.stop(&Error::invalid(
                "an XA transaction has changed it, and the log has such rows before their outcome",
            ));
            return Ok(());
        }
        self.changed.extend(Some(place).filter(|place| self.changed.last() != Some(place)));
        let readers = table.shape.columns.iter().map(|column| Reader::of(column).map_err(io::Error::other));
        let changes = readers.collect::<io::Result<Vec<_>>>().and_then(|readers| {
            let (layout, mut data) = (Layout::of(map, event)?, event.rows_data());
            std::iter::from_fn(|| (!data.is_empty()).then(|| layout.change(event, &readers, &mut data)))
                .collect::<io::Result<Vec<_>>>()
        });
        match changes {
            Ok(changes) => changes.into_iter().try_for_each(|change| tables.change(place, |_| Ok(change))),
            Err(cause) => {
                table.copy_again(&cause.to_string());
                Ok(())
            }
        }
    }

    fn query(&mut self, event: &Event, query: &QueryEvent, control: &mut Conn, tables: &mut Followers) -> Result<()> {
        let tokens = tokens(&query.query());
        let says = |words: &[&str]| {
            tokens.len() >= words.len() && tokens.iter().zip(words).all(|(token, word)| token.is(word))
        };
        if says(&["BEGIN"]) || says(&["XA", "START"]) {
            (self.has_begun, self.is_prepared) = (true, says(&["XA"]));
        } else if says(&["ROLLBACK"]) {
            // It is logged only where some table could not take its changes back.
            let changed = self
                .changed
                .iter()
                .filter_map(|&place| tables.taking(place).map(|it| it.copy_again("a transaction was undone in part")));
            changed.for_each(drop);
            self.has_begun &= says(&["ROLLBACK", "TO"]);
        } else if says(&["COMMIT"]) {
            self.has_begun = false;
        } else if !says(&["XA"]) {
            self.follow(effect(&tokens), &query.schema(), control, tables)?;
        }
        if !self.has_begun {
            self.end(event, tables);
        }
        Ok(())
    }

    fn follow(&self, effect: Effect, current: &str, control: &mut Conn, tables: &mut Followers) -> Result<()> {
        let find = |(database, table): &Name| self.find(database.as_deref().unwrap_or(current), table, tables);
        let doubted: Vec<_> = match effect {
            Effect::None => return Ok(()),
            Effect::Truncate(name) => {
                find(&name).into_iter().for_each(|place| tables.truncate(place));
                return Ok(());
            }
            Effect::Edit(name, edits) => {
                let Some(table) = find(&name).and_then(|place| tables.taking(place)) else { return Ok(()) };
                if !edits.is_empty() {
                    let now = catalog::tables(control, &self.database, Some(&table.shape.name.table))?;
                    match now.iter().find_map(|now| catalog::edited(&table.shape, &edits, now)) {
                        Some(shape) => table.reshape(shape),
                        None => table.copy_again("its columns have changed more than once"),
                    }
                }
                Vec::new()
            }
            Effect::Unknown(names) => names.iter().filter_map(find).collect(),
            Effect::DropDatabase(name) => {
                (0..tables.all.len()).filter(|_| self.is_same(&name, &self.database)).collect()
            }
        };
        for place in doubted {
            tables
                .taking(place)
                .into_iter()
                .for_each(|it| it.copy_again("a statement has changed it without logging its rows"));
        }
        tables.doubts_catalog = true;
        Ok(())
    }
}

fn damaged(error: io::Error) -> Error {
    outage(format!("an event of MySQL's log cannot be read: {error}"))
}
