//! What a mirror needs of PostgreSQL: settings, a lock, a publication and a slot.

use std::time::{Duration, Instant};

use postgres_protocol::escape::{escape_identifier, escape_literal};
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use super::catalog::{Catalog, LOGS_GENERATED, in_sql};
use super::connection::malformed;
use crate::mirror::database::Shape;
use crate::{Error, ErrorKind, Result};

const OLDEST_VERSION: u32 = 13;
const LOCK_NOT_AVAILABLE: &str = "55P03";
const INSUFFICIENT_PRIVILEGE: &str = "42501";

#[derive(Deserialize)]
pub struct Slot {
    is_ours: bool,
    is_lost: bool,
    reader: Option<u32>,
    reader_name: Option<String>,
}

impl Catalog {
    /// Refuses all at once that needs a change.
    pub fn check_server(&mut self, user: &str) -> Result<()> {
        let may_replicate = "rolsuper OR rolreplication OR EXISTS (SELECT FROM pg_roles WHERE rolname = 'rds_replication' \
            AND pg_has_role(oid, 'MEMBER')) FROM pg_roles WHERE rolname = current_user";
        let at_least_two = |name| {
            (
                format!("current_setting('{name}')::int >= 2"),
                format!("run ALTER SYSTEM SET {name} = 10, and restart it"),
            )
        };
        let needs = [
            (
                format!("{} >= {OLDEST_VERSION}", self.version),
                format!("upgrade it to version {OLDEST_VERSION} or later"),
            ),
            ("NOT pg_is_in_recovery()".into(), "connect to the primary, and not to a standby".into()),
            (
                "current_setting('wal_level') = 'logical'".into(),
                "run ALTER SYSTEM SET wal_level = logical, and restart it".into(),
            ),
            at_least_two("max_replication_slots"),
            at_least_two("max_wal_senders"),
            (may_replicate.into(), format!("run ALTER ROLE {} REPLICATION", escape_identifier(user))),
        ];
        let mut steps = Vec::new();
        for (condition, step) in needs {
            steps.extend((!self.connection.is_true(&condition)?).then_some(step));
        }
        if steps.is_empty() {
            Ok(())
        } else {
            Err(Error::invalid(format!("PostgreSQL is not ready to be mirrored: {}", steps.join("; "))))
        }
    }

    /// `former` is our own earlier session, whose end the server may not have noticed.
    pub fn try_lock(&mut self, former: u32) -> Result<bool> {
        let hash = xxh3_64(self.publication.as_bytes());
        let (high, low) = (hash >> 33, hash as u32 >> 1);
        self.connection.query(&format!(
            "SELECT pg_terminate_backend(pid) FROM pg_locks
            WHERE locktype = 'advisory' AND classid = {high} AND objid = {low} AND pid = {former} AND pid <> pg_backend_pid()"
        ))?;
        self.connection.is_true(&format!("pg_try_advisory_lock({high}, {low})"))
    }

    pub fn keep_log(&mut self, may_begin: bool) -> Result<()> {
        let (name, slot) = (self.publication.clone(), self.free_slot()?);
        if !may_begin && slot.as_ref().is_none_or(|slot| slot.is_lost) {
            return Err(Error::invalid(format!(
                "PostgreSQL has lost the slot {name}, and with it the changes since the last run; \
                --copy-again replaces the tables' rows with a new copy"
            )));
        }
        // The log is decoded with the catalog of its own time, so the publication must be the older.
        self.ensure_publication()?;
        if slot.as_ref().is_some_and(|slot| slot.is_lost) {
            self.connection.query(&format!("SELECT pg_drop_replication_slot('{name}')"))?;
        }
        if slot.is_none_or(|slot| slot.is_lost) {
            // It waits for the transactions that are running.
            let sql =
                format!("SET LOCAL lock_timeout = 0; SELECT pg_create_logical_replication_slot('{name}', 'pgoutput')");
            self.connection.query(&sql)?;
        }
        Ok(())
    }

    pub fn release_log(&mut self) -> Result<bool> {
        let name = self.publication.clone();
        let has_slot = self.free_slot()?.is_some();
        if has_slot {
            self.connection.query(&format!("SELECT pg_drop_replication_slot('{name}')"))?;
        }
        let has_publication = self.owns_publication()?;
        if has_publication {
            self.connection.query(&format!("DROP PUBLICATION \"{name}\""))?;
        }
        Ok(has_slot || has_publication)
    }

    /// One that is locked just now is left for the next time.
    pub fn publish(&mut self, tables: &[&Shape]) -> Result<bool> {
        let name = self.publication.clone();
        let members: Vec<(u32, String)> = self.objects(&format!(
            "SELECT json_build_array(prrelid::int8, prrelid::regclass::text) FROM pg_publication_rel r
            JOIN pg_publication p ON p.oid = r.prpubid WHERE pubname = '{name}' AND pg_has_role(pubowner, 'USAGE')"
        ))?;
        let marks = || tables.iter().filter_map(|shape| Some((shape, shape.marks.as_ref()?)));
        let dropped = members.into_iter().filter(|(oid, _)| marks().all(|(_, marks)| marks.oid != *oid));
        let added = marks().filter(|(_, marks)| marks.membership == 0).map(|(shape, _)| ("ADD", in_sql(&shape.name)));
        let mut has_changed = false;
        for (verb, table) in dropped.map(|(_, table)| ("DROP", table)).chain(added) {
            match self.connection.query(&format!("ALTER PUBLICATION \"{name}\" {verb} TABLE ONLY {table}")) {
                Err(error) if error.value() == Some(LOCK_NOT_AVAILABLE) || error.kind() == ErrorKind::Conflict => {}
                altered => has_changed = altered.map(|_| true)?,
            }
        }
        Ok(has_changed)
    }

    /// The end of the log, with every transaction that has been acknowledged.
    pub fn end_of_log(&mut self) -> Result<u64> {
        /// Under `synchronous_commit = off`, a commit reaches the disk within three times `wal_writer_delay`.
        const LONGEST_DELAY: Duration = Duration::from_millis(600);
        let (written, started) = (self.number("pg_current_wal_insert_lsn() - '0/0'")?, Instant::now());
        loop {
            let flushed = self.number("pg_current_wal_flush_lsn() - '0/0'")?;
            if flushed >= written || started.elapsed() > LONGEST_DELAY {
                return Ok(flushed);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// A column of the slot, which is a place in the log.
    pub fn of_slot(&mut self, column: &str) -> Result<Option<u64>> {
        let sql = format!("SELECT {column} - '0/0' FROM pg_replication_slots WHERE slot_name = '{}'", self.publication);
        Ok(self.connection.value(&sql)?.and_then(|text| text.parse().ok()))
    }

    pub fn number(&mut self, expression: &str) -> Result<u64> {
        self.connection.value(&format!("SELECT {expression}"))?.and_then(|text| text.parse().ok()).ok_or_else(malformed)
    }

    /// The slot, if there is one, once no earlier reader of this mirror is left on it. We must hold the lock.
    pub fn free_slot(&mut self) -> Result<Option<Slot>> {
        let (name, started) = (self.publication.clone(), Instant::now());
        loop {
            let sql = format!(
                "SELECT json_build_object('is_ours', coalesce(plugin = 'pgoutput' AND database = current_database(), false),
                    'is_lost', coalesce(wal_status = 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL, false),
                    'reader', active_pid, 'reader_name', application_name)
                FROM pg_replication_slots s LEFT JOIN pg_stat_activity ON pid = active_pid WHERE slot_name = {}",
                escape_literal(&name)
            );
            let Some(slot) = self.objects::<Slot>(&sql)?.pop() else { return Ok(None) };
            match (slot.reader, slot.reader_name.as_deref()) {
                (None, _) if slot.is_ours => return Ok(Some(slot)),
                (Some(pid), Some("lakelet") | None) if slot.is_ours && started.elapsed() < Duration::from_secs(10) => {
                    // One that was told to end gets a moment to do so by itself.
                    if started.elapsed() > Duration::from_secs(1) {
                        self.connection.query(&format!("SELECT pg_terminate_backend({pid})"))?;
                    }
                    std::thread::sleep(Duration::from_millis(5));
                }
                _ => {
                    return Err(Error::new(
                        ErrorKind::Conflict,
                        format!("something else uses the slot {name}; give another --slot"),
                    ));
                }
            }
        }
    }

    fn ensure_publication(&mut self) -> Result<()> {
        let name = self.publication.clone();
        let (generated, has_generated) = match self.version {
            LOGS_GENERATED.. => (", publish_generated_columns = stored", "pubgencols = 's'"),
            _ => ("", "true"),
        };
        let options =
            format!("(publish = 'insert, update, delete, truncate', publish_via_partition_root = true{generated})");
        let sql = format!(
            "SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot AND {has_generated}
            FROM pg_publication WHERE pubname = '{name}'"
        );
        let create = format!("CREATE PUBLICATION \"{name}\" WITH {options}");
        match self.connection.value(&sql)?.as_deref() {
            Some("t") => Ok(()),
            Some(_) => Err(Error::invalid(format!("the publication leaves changes out; run ALTER PUBLICATION {name} SET {options}"))),
            None => self.connection.query(&create).map(drop).map_err(|error| match error.value() {
                Some(INSUFFICIENT_PRIVILEGE) => Error::invalid(format!(
                    "this user may not make a publication; grant it CREATE on the database, or have the tables' owner run \
                    CREATE PUBLICATION {name} FOR TABLE … WITH {options}"
                )),
                _ => error,
            }),
        }
    }

    fn owns_publication(&mut self) -> Result<bool> {
        self.connection.is_true(&format!(
            "pg_has_role(pubowner, 'USAGE') FROM pg_publication WHERE pubname = '{}'",
            self.publication
        ))
    }
}
