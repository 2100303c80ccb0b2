//! The metastore's exclusive lock on a table, which Java's `HiveCatalogLock` takes around a commit.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::client::{Client, Fault, Servers};
use super::thrift::Record;
use crate::catalog::cancelled;
use crate::catalog::config::Config;
use crate::catalog::name::Name;
use crate::{CancelToken, Error, ErrorKind, Result};

const EXCLUSIVE: i32 = 3;
const TABLE_LEVEL: i32 = 2;
const ACQUIRED: i64 = 1;
const WAITING: i64 = 2;
const FIRST_SLEEP: Duration = Duration::from_millis(10);
/// Well under the five minutes after which Hive, by default, takes a silent lock away.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

pub(super) struct Locking {
    pub is_enabled: bool,
    timeout: Duration,
    /// The longest time between two looks at a lock, awaited or held.
    interval: Duration,
}

impl Locking {
    pub fn new(config: &Config) -> Result<Self> {
        config.only("lock.type", &["hive"])?;
        Ok(Self {
            is_enabled: config.flag("lock.enabled", true)?,
            timeout: config.duration("lock-acquire-timeout", Duration::from_secs(8 * 60))?,
            interval: config.duration("lock-check-max-sleep", Duration::from_secs(8))?.min(LONGEST_SILENCE),
        })
    }

    /// `work` does not run unless the lock was had.
    pub fn around<T>(
        &self,
        servers: &Arc<Servers>,
        (name, branch): (&Name, Option<&str>),
        cancel: &CancelToken,
        work: impl FnOnce() -> T,
    ) -> Result<T> {
        if !self.is_enabled {
            return Ok(work());
        }
        let (mut lock, state) = Lock::request(servers.client(), name, branch)?;
        self.wait(&mut lock, state, name, cancel)?;
        let (working, done) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            let (lock, interval) = (&mut lock, self.interval);
            let heartbeat = move || {
                while done.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                    let _ = lock.ask("heartbeat");
                }
            };
            let started = std::thread::Builder::new().name("lakelet-lock".into()).spawn_scoped(scope, heartbeat);
            started.map_err(|error| Error::new(ErrorKind::Storage, format!("cannot start a thread: {error}")))?;
            let _working = working;
            Ok(work())
        })
    }

    fn wait(&self, lock: &mut Lock, mut state: Option<i64>, name: &Name, cancel: &CancelToken) -> Result<()> {
        let start = Instant::now();
        while state == Some(WAITING) && start.elapsed() < self.timeout {
            // Those behind us wait too while we sleep on a lock that is free, so the sleep grows slowly.
            let left = self.timeout.saturating_sub(start.elapsed());
            cancel.sleep((start.elapsed() / 8).max(FIRST_SLEEP).min(self.interval).min(left));
            if cancel.is_cancelled() {
                return Err(cancelled());
            }
            state = lock.ask("check_lock")?.record(0).number(2);
        }
        let (granted, ms) = (state == Some(ACQUIRED), start.elapsed().as_millis());
        tracing::info!(table = name.to_string(), granted, ms, "asked for the metastore's lock");
        let cause = match state {
            Some(ACQUIRED) => return Ok(()),
            Some(WAITING) => "another writer held it for all of `lock-acquire-timeout`",
            _ => "the metastore did not grant it",
        };
        Err(Error::new(ErrorKind::Storage, format!("cannot lock `{name}`: {cause}")))
    }
}

/// Held or awaited, until it is dropped.
struct Lock {
    client: Client,
    id: i64,
}

impl Lock {
    /// Also gives its state.
    fn request(mut client: Client, name: &Name, branch: Option<&str>) -> Result<(Self, Option<i64>)> {
        // Java's `CatalogEnvironment` locks a branch under its own name or the table's, depending on how it was opened.
        let objects = std::iter::once(name.object(None)).chain(branch.map(|_| name.object(branch).to_lowercase()));
        let whole = Record::default().with(1, EXCLUSIVE).with(2, TABLE_LEVEL).with(3, name.database.as_str());
        let agent = format!("lakelet-{:016x}", RandomState::new().hash_one(std::process::id()));
        let request = Record::default()
            .with(1, objects.map(|object| whole.clone().with(4, object.as_str())).collect::<Vec<_>>())
            .with(3, client.servers.user.as_str())
            .with(4, host_name().as_str())
            .with(5, agent.as_str());
        match client.call("lock", &Record::default().with(1, request)).map(|answer| answer.record(0)) {
            Ok(answer) => Ok((Self { client, id: answer.number(1).unwrap_or_default() }, answer.number(2))),
            Err(Fault::Unreached(error)) => Err(error),
            // A lock whose answer was lost would stop every writer until it times out.
            Err(fault) => Self::find(client, name, &agent).ok_or_else(|| {
                let advice = "where all writers' stores refuse to overwrite a file, `lock.enabled=false` does without";
                Error::new(ErrorKind::Storage, format!("cannot lock `{name}`: {}; {advice}", Error::from(fault)))
            }),
        }
    }

    fn find(mut client: Client, name: &Name, agent: &str) -> Option<(Self, Option<i64>)> {
        let request = Record::default().with(1, name.database.as_str()).with(2, name.table.as_str());
        let locks = client.ask("show_locks", &Record::default().with(1, request)).ok()?.record(0).records(1);
        let id = locks.iter().find(|lock| lock.text(13) == Some(agent))?.number(1)?;
        Some((Self { client, id }, Some(WAITING)))
    }

    fn ask(&mut self, method: &str) -> Result<Record> {
        Ok(self.client.ask(method, &Record::default().with(1, Record::default().with(1, self.id)))?)
    }
}

/// If this fails, the metastore's timeout frees the lock.
impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.ask("unlock");
    }
}

/// For whoever looks at `SHOW LOCKS`.
fn host_name() -> String {
    let name = std::env::var("HOSTNAME").or_else(|_| std::fs::read_to_string("/etc/hostname")).unwrap_or_default();
    Some(name.trim()).filter(|name| !name.is_empty()).unwrap_or("unknown").to_owned()
}
