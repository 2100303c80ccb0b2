//! The tables that a run writes, by their names as `database.table`.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use crate::contract::{CommitSettings, CreateSettings, DefinitionSettings, Overwrite, PositionSettings, TableOptions};
use crate::session::{Definition, Session};
use crate::storage::ScratchStore;
use crate::sync::lock;
use crate::{Catalog, Columns, Error, ErrorKind, Options, Report, Result, Settings, Table, Writer};

/// How many tables stay open between their commits. Each has an instance of the component.
const MOST_OPEN: usize = 16;

/// An instance never gives memory back, so one that has taken more than this is closed.
const MOST_BYTES_IN_OPEN: u64 = 24 << 20;

/// How many tables are committed at once. They mostly wait for the store.
pub const COMMITS_AT_ONCE: usize = 4;

/// After so many commits, the small files of an append table are joined. Its commits do not compact it.
const COMMITS_PER_COMPACTION: u32 = 16;

/// Between two rounds of expiry and cleaning, which a table that gets no commits has no other way.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(3600);

/// The version of the positions that a run stores.
pub const VERSION: u32 = 1;

pub struct Warehouse {
    catalog: Catalog,
    options: Options,
    /// Tells it from other warehouses.
    pub address: String,
    table_options: TableOptions,
    /// The one that was used last comes last.
    open: Mutex<VecDeque<(String, Table)>>,
    upkeep: Mutex<BTreeMap<String, Upkeep>>,
}

struct Upkeep {
    commits: u32,
    last: Instant,
}

impl Warehouse {
    pub fn new(address: &str, options: &Options, table_options: &TableOptions) -> Result<Self> {
        if options.draft || options.branch.as_ref().is_some_and(|name| name != "main") {
            return Err(Error::invalid("a mirror writes to its tables themselves, and to no branch or draft"));
        }
        if options.catalog.is_none() && Table::open(address, options).is_ok() {
            return Err(Error::invalid(format!("{address} is a table; give the warehouse, which holds the databases")));
        }
        let catalog = options.catalog.clone().map_or_else(|| Catalog::new(address, &Settings::new(), options), Ok)?;
        let is_path = !address.is_empty() && !crate::storage::is_url(address);
        let absolute = std::path::absolute(address).ok().filter(|_| is_path);
        Ok(Self {
            options: options.clone().catalog(catalog.clone()),
            catalog,
            address: absolute
                .map_or(address.to_owned(), |path| path.display().to_string())
                .trim_end_matches('/')
                .into(),
            table_options: table_options.clone(),
            open: Mutex::default(),
            upkeep: Mutex::default(),
        })
    }

    /// Fails if no table could be made in this database, so that nothing is set up at the source in vain.
    pub fn check(&self, database: &str) -> Result<()> {
        self.check_options().and_then(|()| self.ensure_database(database))
    }

    pub fn check_options(&self) -> Result<()> {
        let (columns, settings) = (Columns::Sql("k INT, v INT".into()), self.settings(DefinitionSettings::default()));
        let nowhere = Arc::new(ScratchStore::new(0, self.options.scratch_folder()));
        Session::on(nowhere, Some(Definition { columns: columns.encoded()?, settings }), &self.options).map(drop)
    }

    /// The names of a database's tables, or of all.
    pub fn tables(&self, database: Option<&str>) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for found in self.catalog.databases()?.into_iter().filter(|it| database.is_none_or(|wanted| it == wanted)) {
            names.extend(self.catalog.tables(&found)?.iter().map(|table| format!("{found}.{table}")));
        }
        Ok(names)
    }

    /// Works on a table, which is absent if there is none. After a failure it is opened anew.
    pub fn with_table<T>(&self, name: &str, work: impl FnOnce(&mut Option<Table>) -> Result<T>) -> Result<T> {
        let kept = {
            let mut open = lock(&self.open);
            open.iter().position(|(kept, _)| kept == name).and_then(|place| open.remove(place))
        };
        let mut table = match kept.map_or_else(|| Table::open(name, &self.options), |(_, table)| Ok(table)) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            opened => Some(opened?),
        };
        let result = work(&mut table)?;
        let small = table.filter(|table| table.session.current().memory() <= MOST_BYTES_IN_OPEN);
        let mut open = lock(&self.open);
        open.extend(small.map(|table| (name.to_owned(), table)));
        let closed = (open.len() > MOST_OPEN).then(|| open.pop_front());
        drop((open, closed));
        Ok(result)
    }

    /// Like `with_table`, for a table that must be there.
    pub fn with_existing<T>(&self, name: &str, work: impl FnOnce(&Table) -> Result<T>) -> Result<T> {
        let gone = || Error::new(ErrorKind::Conflict, format!("the table {name} is gone from the warehouse"));
        self.with_table(name, |table| work(table.as_ref().ok_or_else(gone)?))
    }

    /// Makes a table, which a warehouse stores only with its first commit.
    pub fn create(&self, name: &str, columns: String, definition: DefinitionSettings) -> Result<Table> {
        self.ensure_database(name.split('.').next().unwrap_or_default())?;
        Table::create(name, Columns::Sql(columns), &self.settings(definition), &self.options)
    }

    fn settings(&self, mut definition: DefinitionSettings) -> Settings {
        definition.options.splice(..0, self.table_options.iter().cloned());
        CreateSettings { definition, deferred: true, ..Default::default() }.into()
    }

    fn ensure_database(&self, database: &str) -> Result<()> {
        if self.catalog.databases()?.iter().any(|known| known == database) {
            return Ok(());
        }
        let made = self.catalog.create_database(database, &Settings::new());
        made.or_else(|error| if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
    }

    /// Commits a writer's rows with the positions that they reach.
    pub fn commit(
        &self,
        table: &Table,
        writer: &mut Writer,
        positions: PositionSettings,
        replaces: bool,
    ) -> Result<Report> {
        let settings =
            CommitSettings { positions, overwrite: replaces.then_some(Overwrite::Table), ..Default::default() };
        table.committer(&Settings::new())?.commit_writer(writer, &settings.into())
    }

    /// Does what is due after a commit or a bookmark. Gives a warning if that fails, since it can wait.
    pub fn keep_up(&self, name: &str, table: &Table, has_committed: bool) -> Option<String> {
        let (compacts, expires) = {
            let mut all = lock(&self.upkeep);
            let upkeep = all.entry(name.to_owned()).or_insert(Upkeep { commits: 0, last: Instant::now() });
            upkeep.commits += u32::from(has_committed);
            let expires = upkeep.last.elapsed() > UPKEEP_INTERVAL;
            upkeep.last = if expires { Instant::now() } else { upkeep.last };
            (has_committed && upkeep.commits.is_multiple_of(COMMITS_PER_COMPACTION), expires)
        };
        let run = || {
            let (description, none) = (table.describe()?, Settings::new());
            if description.options.get("write-only").is_some_and(|it| it.eq_ignore_ascii_case("true")) {
                return Ok(());
            }
            if compacts && description.primary_key.is_empty() {
                table.compact(&none)?;
            }
            if expires { table.expire(&none).and_then(|_| table.clean(&none).map(drop)) } else { Ok(()) }
        };
        (compacts || expires).then(run)?.err().map(|error| format!("the upkeep of {name} failed: {error}"))
    }
}

/// Reads a position that a run has stored.
pub fn parse_position<T: DeserializeOwned>(text: &str) -> Result<T> {
    let damaged =
        |error| Error::new(ErrorKind::Corrupt, format!("the table's position in its source is damaged: {error}"));
    let json: serde_json::Value = serde_json::from_str(text).map_err(damaged)?;
    if json["version"] != VERSION {
        return Err(Error::new(ErrorKind::Unsupported, "the table's position in its source needs a newer lakelet"));
    }
    T::deserialize(json).map_err(damaged)
}

/// Works on several items at once, and gives the results in their order.
pub fn side_by_side<T: Sync, R: Send>(items: &[T], threads: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let (next, results) = (AtomicUsize::new(0), Mutex::new(BTreeMap::new()));
    let work_on = || {
        while let place = next.fetch_add(1, Ordering::Relaxed)
            && let Some(item) = items.get(place)
        {
            let result = work(item);
            lock(&results).insert(place, result);
        }
    };
    std::thread::scope(|scope| {
        // This thread does all the work if no other starts.
        (1..threads.min(items.len())).for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, work_on)));
        work_on();
    });
    std::mem::take(&mut *lock(&results)).into_values().collect()
}
