//! Keeps a warehouse in step with a database or with Kafka. `docs/internals/sync.md` has the protocol.
//!
//! `database` follows the log of a server that `postgres` or `mysql` speaks to, and `kafka` reads topics. They only
//! carry rows and positions. What those do to a table is the component's business.

// The command may be built with no source, and then refuses each by name.
#![cfg_attr(not(any(feature = "postgres", feature = "mysql", feature = "kafka")), allow(unreachable_code, unused))]

#[cfg(any(feature = "postgres", feature = "mysql"))]
mod database;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "postgres")]
mod postgres;
mod retry;
mod selection;
mod status;
mod warehouse;

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use self::selection::Selection;
use self::status::Monitor;
pub use self::status::{MirrorEvent, MirrorStatus, TableState, TableStatus};
use self::warehouse::Warehouse;
use crate::contract::TableOptions;
use crate::{Error, ErrorKind, InputOptions, Options, Result};

type Listener = Arc<dyn Fn(MirrorEvent<'_>) + Send + Sync>;

/// A source on its way into a warehouse: PostgreSQL, MySQL, MariaDB or Kafka.
///
/// ```no_run
/// use lakelet::{Mirror, Options};
///
/// # fn main() -> lakelet::Result<()> {
/// let mut mirror = Mirror::new("postgres://app@db.example.com/shop");
/// (mirror.tables, mirror.once) = (vec!["orders".into()], true);
/// println!("{:?}", mirror.run("warehouse", &Options::new())?.tables);
/// # Ok(())
/// # }
/// ```
///
/// Each table's commits store its position in the source, so a run may be killed at any moment and begun again
/// anywhere. Errors name a field as the command's flag, so `--copy-again` stands for `copy_again`.
#[derive(Clone)]
#[must_use]
pub struct Mirror {
    source: String,
    listener: Option<Listener>,
    /// The tables to take, in whose names `*` stands for any text. With none, it takes all.
    pub tables: Vec<String>,
    /// Those to leave out.
    pub exclude: Vec<String>,
    /// Takes only one of so many shares of the tables, counted from 1.
    pub share: Option<(u32, u32)>,
    /// The warehouse's database for the tables. By default it is named as in the source.
    pub database: Option<String>,
    /// Paimon's options for new tables.
    pub table_options: TableOptions,
    /// Ends when the tables have all that the source had at the start.
    pub once: bool,
    /// The longest that a change waits for its commit.
    pub commit_interval: Duration,
    /// Commits sooner when so many bytes wait.
    pub commit_size: u64,
    /// Bytes of memory for rows, over all tables. The rest waits on disk.
    pub memory: u64,
    /// Where to serve Prometheus metrics, as `host:port`.
    pub metrics: Option<String>,
    /// For a database, the name of the slot, publication and lock. By default one is made up, which tables remember.
    pub slot: Option<String>,
    /// For a database, the tables whose rows are replaced with a new copy.
    pub copy_again: Vec<String>,
    /// For PostgreSQL, leaves out the generated columns that its log lacks. Otherwise their tables are stopped.
    pub skip_generated: bool,
    /// For Kafka, the records' `format`, `decimals`, `infer_types` and `schema_registry`.
    pub input: InputOptions,
    /// For Kafka, the key of new tables whose records name none.
    pub primary_key: Vec<String>,
    /// For Kafka, the table that keeps bad records, as `database.table`. Without one, a bad record ends the run.
    pub rejects: Option<String>,
    /// For Kafka, the consumer group whose processes divide the partitions.
    pub group: Option<String>,
    /// For Kafka, a file of librdkafka's settings.
    pub kafka_config: Option<PathBuf>,
    /// For Kafka, further such settings.
    pub kafka_options: Vec<(String, String)>,
}

/// What all parts of a run share.
struct Run {
    mirror: Mirror,
    options: Options,
    selection: Selection,
    warehouse: Warehouse,
    monitor: Monitor,
}

enum Source {
    #[cfg(any(feature = "postgres", feature = "mysql"))]
    Database(Arc<dyn database::Server>),
    #[cfg(feature = "kafka")]
    Kafka(kafka::Address),
}

impl Mirror {
    /// Takes a URL that begins with `postgres://`, `mysql://` or `kafka://`.
    pub fn new(source: impl Into<String>) -> Self {
        Self {
            source: source.into(),
            listener: None,
            tables: Vec::new(),
            exclude: Vec::new(),
            share: None,
            database: None,
            table_options: Vec::new(),
            once: false,
            commit_interval: Duration::from_secs(10),
            commit_size: 64 << 20,
            memory: 512 << 20,
            metrics: None,
            slot: None,
            copy_again: Vec::new(),
            skip_generated: false,
            input: InputOptions::default(),
            primary_key: Vec::new(),
            rejects: None,
            group: None,
            kafka_config: None,
            kafka_options: Vec::new(),
        }
    }

    /// Is told of warnings, steps and progress, on any thread.
    pub fn on_event(self, listener: impl Fn(MirrorEvent<'_>) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..self }
    }

    /// Runs until [`Options::cancel`] is cancelled, or with `once` until it has caught up. With [`Options::catalog`],
    /// `warehouse` is empty.
    ///
    /// A table that cannot be followed is [stopped](TableState::Stopped), and the others go on.
    pub fn run(&self, warehouse: &str, options: &Options) -> Result<MirrorStatus> {
        let (source, run) = (self.source(options)?, self.begin(warehouse, options)?);
        let _metrics = self.metrics.as_deref().map(|address| run.monitor.serve(address)).transpose()?;
        let ended: Result<()> = match source {
            #[cfg(any(feature = "postgres", feature = "mysql"))]
            Source::Database(server) => database::follow(&run, &server),
            #[cfg(feature = "kafka")]
            Source::Kafka(address) => kafka::follow(&run, &address),
        };
        // A copy that was cut short has committed nothing.
        run.monitor.change(|status| {
            status.tables.values_mut().filter(|it| it.state == TableState::Copying).for_each(|it| it.rows_copied = 0);
        });
        match ended {
            Err(error) if error.kind() != ErrorKind::Cancelled || self.once => Err(error),
            _ => Ok(run.monitor.status()),
        }
    }

    /// Drops this mirror's slot and publication in PostgreSQL, and gives their name if they were there.
    pub fn drop_slot(&self, warehouse: &str, options: &Options) -> Result<Option<String>> {
        match self.source(options)? {
            #[cfg(any(feature = "postgres", feature = "mysql"))]
            Source::Database(server) => database::drop_slot(&*self.begin(warehouse, options)?, &server),
            #[cfg(feature = "kafka")]
            Source::Kafka(_) => Ok(None),
        }
    }

    fn begin(&self, warehouse: &str, options: &Options) -> Result<Arc<Run>> {
        const LEAST_MEMORY: u64 = 32 << 20;
        if self.memory < LEAST_MEMORY {
            return Err(Error::invalid(format!("--memory must be at least {} MiB", LEAST_MEMORY >> 20)));
        }
        Ok(Arc::new(Run {
            selection: Selection::new(self)?,
            warehouse: Warehouse::new(warehouse, options, &self.table_options)?,
            monitor: Monitor::new(self.listener.clone()),
            mirror: self.clone(),
            options: options.clone(),
        }))
    }

    fn source(&self, options: &Options) -> Result<Source> {
        let scheme = self.source.trim().split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
        let source = match scheme.as_deref().unwrap_or_default() {
            #[cfg(feature = "postgres")]
            "postgres" | "postgresql" => Source::Database(Arc::new(postgres::Postgres::new(&self.source, options)?)),
            #[cfg(not(feature = "postgres"))]
            "postgres" | "postgresql" => return Err(Error::left_out("PostgreSQL", "postgres")),
            #[cfg(feature = "mysql")]
            "mysql" | "mariadb" => Source::Database(Arc::new(mysql::Mysql::new(&self.source)?)),
            #[cfg(not(feature = "mysql"))]
            "mysql" | "mariadb" => return Err(Error::left_out("MySQL", "mysql")),
            #[cfg(feature = "kafka")]
            "kafka" => Source::Kafka(kafka::Address::new(self.source.trim())?),
            #[cfg(not(feature = "kafka"))]
            "kafka" => return Err(Error::left_out("Kafka", "kafka")),
            // It is not repeated, since it may hold a password.
            _ => {
                return Err(Error::invalid(
                    "the source comes first, and begins with postgres://, mysql:// or kafka://",
                ));
            }
        };
        self.check_flags(scheme.as_deref() == Some("kafka")).map(|()| source)
    }

    fn check_flags(&self, is_kafka: bool) -> Result<()> {
        let for_databases = [
            ("slot", self.slot.is_some()),
            ("copy-again", !self.copy_again.is_empty()),
            ("skip-generated", self.skip_generated),
        ];
        let for_kafka = [
            ("format", self.input.format.is_some()),
            ("decimals", self.input.decimals.is_some()),
            ("infer-types", self.input.infer_types),
            ("primary-key", !self.primary_key.is_empty()),
            ("rejects", self.rejects.is_some()),
            ("group", self.group.is_some()),
            ("kafka-option", !self.kafka_options.is_empty()),
        ];
        let (flags, whose) = if is_kafka { (&for_databases[..], "a database") } else { (&for_kafka[..], "Kafka") };
        let given = flags.iter().find(|(_, is_given)| *is_given);
        given.map_or(Ok(()), |(flag, _)| Err(Error::invalid(format!("--{flag} is only for {whose} as the source"))))
    }
}

impl Run {
    fn check_cancelled(&self) -> Result<()> {
        retry::check_cancelled(&self.options.cancel)
    }

    /// Waits before the next try. The waits start short again after a try that lasted.
    fn wait_out(&self, error: &Error, backoff: &mut retry::Backoff, lasted: Duration) -> Result<()> {
        if lasted > Duration::from_secs(30) {
            *backoff = retry::Backoff::default();
        }
        let wait = backoff.fail();
        self.monitor.outage(error, wait);
        self.options.cancel.sleep(wait);
        self.check_cancelled()
    }
}

/// Leaves out the source and Kafka's settings, which may hold passwords.
impl fmt::Debug for Mirror {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mirror").field("tables", &self.tables).field("once", &self.once).finish_non_exhaustive()
    }
}

fn random() -> u64 {
    RandomState::new().hash_one(0)
}

/// What the source or the network did, and may not do next time.
fn outage(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Storage, message)
}

fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<std::thread::JoinHandle<T>> {
    let spawned = std::thread::Builder::new().name(name.to_owned()).spawn(work);
    spawned.map_err(|error| Error::new(ErrorKind::Internal, format!("cannot start a thread: {error}")))
}
