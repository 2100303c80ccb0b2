//! The Hive metastore as a catalog. It knows where tables are and lends a lock; their files stay the truth.

mod client;
mod entry;
mod iceberg;
mod lock;
mod partitions;
mod table;
mod thrift;

use std::sync::Arc;

use self::client::{Client, Fault, Servers};
use self::entry::{LOCATION_PROPERTY, Placement, TableEntry};
pub(super) use self::iceberg::register_iceberg;
use self::lock::Locking;
use self::table::HiveTable;
use self::thrift::{Properties, Record};
use super::config::Config;
use super::credentials::plain_location;
use super::name::Name;
use super::purge::Purge;
use super::store::{CatalogStore, read_optional};
use super::{Backend, Located, exists, no_database, no_table};
use crate::session::Definition;
use crate::storage::{self, Store, storage_error};
use crate::{Error, ErrorKind, Options, Result};

const TABLES_AT_ONCE: usize = 300;

#[derive(Clone)]
pub(super) struct Hive {
    config: Arc<Config>,
    servers: Arc<Servers>,
    locking: Arc<Locking>,
    has_locations_in_properties: bool,
    syncs_all_properties: bool,
}

impl Hive {
    pub fn new(config: Config) -> Result<Self> {
        config.only("table.type", &["managed", "external"])?;
        Ok(Self {
            servers: Arc::new(Servers::new(&config)?),
            locking: Arc::new(Locking::new(&config)?),
            has_locations_in_properties: config.flag("location-in-properties", false)?,
            syncs_all_properties: config.flag("sync-all-properties", true)?,
            config: Arc::new(config),
        })
    }

    fn table(&self, name: Name, location: &str, new: Option<Placement>, options: &Options) -> Result<Arc<dyn Store>> {
        let files = storage::open(plain_location(location), options)?;
        Ok(Arc::new(CatalogStore(HiveTable { hive: self.clone(), name, files, new, cancel: options.cancel.clone() })))
    }
}

impl Client {
    fn database(&mut self, database: &str) -> Result<Record> {
        match self.ask("get_database", &Record::default().with(1, database)) {
            Err(Fault::Thrown(1, _)) => Err(no_database(database)),
            answer => Ok(answer?.record(0)),
        }
    }

    /// Paimon's and all others.
    fn entries(&mut self, database: &str) -> Result<Vec<TableEntry>> {
        self.database(database)?;
        let (mut entries, database) = (Vec::new(), Record::default().with(1, database));
        for names in self.ask("get_all_tables", &database)?.texts(0).chunks(TABLES_AT_ONCE) {
            let found = self.ask_either("get_table_objects_by_name", &database.clone().with(2, names))?;
            entries.extend(found.records(1).into_iter().map(TableEntry));
        }
        Ok(entries)
    }

    /// A table of another kind is refused.
    fn entry(&mut self, name: &Name) -> Result<Option<TableEntry>> {
        match self.ask_either("get_table", &arguments(name)).map(|answer| TableEntry(answer.record(1))) {
            Ok(entry) if entry.is_paimon() => Ok(Some(entry)),
            Ok(_) => Err(Error::new(ErrorKind::Unsupported, format!("`{name}` is not a Paimon table"))),
            Err(Fault::Thrown(2, _)) => Ok(None),
            Err(fault) => Err(fault.into()),
        }
    }

    fn alter(&mut self, name: &Name, entry: &TableEntry) -> Result<()> {
        // Hive's statistics would count files that are no part of the table, and take a listing of them all.
        let hints = [("CASCADE", "true"), ("DO_NOT_UPDATE_STATS", "true")].map(|(key, it)| (key.into(), it.into()));
        let context = Record::default().with(1, Properties::from(hints));
        let arguments = arguments(name).with(3, entry.0.clone()).with(4, context);
        Ok(self.ask("alter_table_with_environment_context", &arguments).map(drop)?)
    }

    /// Leaves the files, since the metastore would delete whatever the folder holds.
    fn drop_entry(&mut self, name: &Name) -> Result<()> {
        match self.call("drop_table", &arguments(name).with(3, false)) {
            Err(Fault::Thrown(1, _)) => Err(no_table(name)),
            answer => answer.map(drop).map_err(Fault::of_change),
        }
    }
}

fn arguments(name: &Name) -> Record {
    Record::default().with(1, name.database.as_str()).with(2, name.table.as_str())
}

/// Hive folds names, so one table has one folder and one lock however it is spelled.
fn folded(name: &Name) -> Name {
    Name { database: name.database.to_lowercase(), table: name.table.to_lowercase() }
}

/// The metastore would take a bare path for one on its own default file system.
fn qualified(location: &str) -> Result<String> {
    let location = plain_location(location).trim_end_matches('/');
    if storage::is_url(location) {
        return Ok(location.to_owned());
    }
    let path = std::path::absolute(location).map_err(|error| Error::invalid(format!("{location}: {error}")))?;
    Ok(format!("file:{}", path.display()))
}

fn location_of(entry: &TableEntry, name: &Name) -> Result<String> {
    entry
        .location()
        .ok_or_else(|| Error::new(ErrorKind::Corrupt, format!("the metastore has no location for `{name}`")))
}

impl Backend for Hive {
    fn locks(&self) -> bool {
        self.locking.is_enabled
    }

    fn databases(&self, _: &Options) -> Result<Vec<String>> {
        Ok(self.servers.client().ask("get_all_databases", &Record::default())?.texts(0))
    }

    fn create_database(&self, name: &str, options: &Options) -> Result<()> {
        let (name, mut properties) = (name.to_lowercase(), Properties::new());
        let mut database = Record::default().with(1, name.as_str());
        // Without a warehouse, the metastore chooses the place.
        if let Some(warehouse) = self.config.get("warehouse") {
            let location = format!("{}/{name}.db", qualified(warehouse)?);
            // This refuses a URL with a password, before it is stored for all to read.
            storage::open(plain_location(&location), options)?;
            if self.has_locations_in_properties {
                properties.insert(LOCATION_PROPERTY.into(), location);
            } else {
                database = database.with(3, location.as_str());
            }
        }
        match self.servers.client().call("create_database", &Record::default().with(1, database.with(4, properties))) {
            Err(Fault::Thrown(1, _)) => Err(exists("database", name)),
            answer => answer.map(drop).map_err(Fault::of_change),
        }
    }

    fn drop_database(&self, database: &str, cascade: bool, options: &Options) -> Result<()> {
        let mut client = self.servers.client();
        let entries = client.entries(database)?;
        if let Some(other) = entries.iter().find(|entry| !entry.is_paimon()) {
            let other = other.name();
            return Err(Error::invalid(format!("the database `{database}` holds `{other}`, which is no Paimon table")));
        }
        for entry in entries.iter().filter(|_| cascade) {
            self.drop_table(&Name { database: database.to_owned(), table: entry.name().to_owned() }, options)?;
        }
        // The folder stays, since it may hold the files of external tables.
        match client.call("drop_database", &Record::default().with(1, database).with(2, false).with(3, false)) {
            Err(Fault::Thrown(1, _)) => Err(no_database(database)),
            answer => answer.map(drop).map_err(Fault::of_change),
        }
    }

    fn tables(&self, database: &str, _: &Options) -> Result<Vec<String>> {
        let entries = self.servers.client().entries(database)?;
        Ok(entries.iter().filter(|entry| entry.is_paimon()).map(|entry| entry.name().to_owned()).collect())
    }

    fn prepare_drop(&self, name: &Name, options: &Options) -> Result<Option<Purge>> {
        let name = folded(name);
        let entry = self.servers.client().entry(&name)?.ok_or_else(|| no_table(&name))?;
        if !entry.owns_files() {
            return Ok(None);
        }
        Purge::prepare_known(&name, storage::open(plain_location(&location_of(&entry, &name)?), options)?, options)
    }

    fn drop_table(&self, name: &Name, options: &Options) -> Result<()> {
        let (purge, name) = (self.prepare_drop(name, options)?, folded(name));
        self.servers.client().drop_entry(&name)?;
        purge.map_or(Ok(()), Purge::run).map_err(|error| {
            Error::new(
                ErrorKind::UnknownOutcome,
                format!("`{name}` was dropped, but some of its files remain: {error}"),
            )
        })
    }

    /// The metastore moves the folder of a managed table itself.
    fn rename_table(&self, name: &Name, new: &Name, _: &Options) -> Result<()> {
        let (name, mut client) = (folded(name), self.servers.client());
        let entry = client.entry(&name)?.ok_or_else(|| no_table(&name))?.named(&folded(new));
        client.call("alter_table", &arguments(&name).with(3, entry.0)).map(drop).map_err(Fault::of_change)
    }

    fn open_table(&self, name: &Name, options: &Options) -> Result<Arc<dyn Store>> {
        let name = folded(name);
        let entry = self.servers.client().entry(&name)?.ok_or_else(|| no_table(&name))?;
        self.table(name.clone(), &location_of(&entry, &name)?, None, options)
    }

    fn create_table(&self, name: &Name, definition: Definition, options: &Options) -> Result<Located> {
        let (name, mut client) = (folded(name), self.servers.client());
        let definition = self.config.with_table_defaults(definition);
        // An entry without files is what a maker leaves that died half way. The component tells the two apart.
        if let Some(entry) = client.entry(&name)? {
            return Ok((self.table(name.clone(), &location_of(&entry, &name)?, None, options)?, Some(definition)));
        }
        let database = client.database(&name.database)?;
        let folder = database.properties(4).remove(LOCATION_PROPERTY).or(database.text(3).map(str::to_owned));
        let option = |key: &str| definition.settings.get(&format!("option.{key}"));
        let location = match (option("path"), folder) {
            (Some(path), _) => qualified(path)?,
            (None, Some(folder)) => format!("{}/{}", folder.trim_end_matches('/'), name.table),
            (None, None) => return Err(Error::invalid(format!("the database `{}` has no location", name.database))),
        };
        let is_external = option("path").is_some()
            || option("external").or(option("EXTERNAL")).is_some_and(|flag| flag.eq_ignore_ascii_case("true"))
            || self.config.get("table.type").is_some_and(|kind| kind.eq_ignore_ascii_case("external"));
        let placement =
            Placement { location: location.clone(), is_in_properties: self.has_locations_in_properties, is_external };
        let table = self.table(name.clone(), &location, Some(placement), options)?;
        if read_optional(&*table, "schema/schema-0").map_err(storage_error)?.is_some() && client.entry(&name)?.is_none()
        {
            let message = format!("{location} holds a table that the metastore does not know; move or delete it");
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        Ok((table, Some(definition)))
    }
}
