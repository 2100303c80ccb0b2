//! Catalogs, which name tables and arbitrate their commits. `docs/guides/catalogs.md` is the manual.
//!
//! The component knows none of this. It is lent a store whose `publish` goes through the catalog.

mod branches;
mod config;
mod credentials;
#[cfg(feature = "hive")]
mod hive;
mod iceberg;
mod name;
mod purge;
mod register;
#[cfg(feature = "rest")]
mod rest;
#[cfg(any(feature = "rest", feature = "hive"))]
mod store;
mod warehouse;

use std::fmt;
use std::sync::Arc;

pub(crate) use self::branches::Branches;
use self::config::{Config, Kind};
pub(crate) use self::iceberg::with_iceberg;
use self::name::{Name, check_database};
use self::purge::Purge;
pub(crate) use self::register::find_or_register;
use crate::contract::DropDatabaseSettings;
use crate::session::Definition;
use crate::storage::{Failure, Store};
use crate::{Access, Error, ErrorKind, Options, Result, Settings};

/// A Paimon catalog: a warehouse folder, a REST server or a Hive metastore.
///
/// With [`Options::catalog`], tables are opened and made by the name `database.table`.
///
/// ```no_run
/// use lakelet::{Catalog, Options, Settings, Table};
///
/// # fn main() -> lakelet::Result<()> {
/// let settings = Settings::new().with("warehouse", "lake").with("token", "…");
/// let catalog = Catalog::new("https://catalog.example.com", &settings, &Options::new())?;
/// println!("{:?}", catalog.tables("shop")?);
/// let table = Table::open("shop.orders", &Options::new().catalog(catalog))?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Catalog {
    backend: Arc<dyn Backend>,
    options: Arc<Options>,
}

/// A table's store, and the definition that the component has yet to make there.
pub(crate) type Located = (Arc<dyn Store>, Option<Definition>);

/// One kind of catalog. Names arrive checked.
trait Backend: Send + Sync {
    fn databases(&self, options: &Options) -> Result<Vec<String>>;

    fn create_database(&self, database: &str, options: &Options) -> Result<()>;

    /// For a database without tables, or with `cascade`.
    fn drop_database(&self, database: &str, cascade: bool, options: &Options) -> Result<()>;

    fn tables(&self, database: &str, options: &Options) -> Result<Vec<String>>;

    /// Refuses a table whose files would go, unless all in its folder is its own. Gives what would delete them.
    fn prepare_drop(&self, name: &Name, options: &Options) -> Result<Option<Purge>>;

    fn drop_table(&self, name: &Name, options: &Options) -> Result<()>;

    fn rename_table(&self, name: &Name, new: &Name, options: &Options) -> Result<()>;

    fn open_table(&self, name: &Name, options: &Options) -> Result<Arc<dyn Store>>;

    fn create_table(&self, name: &Name, definition: Definition, options: &Options) -> Result<Located>;

    /// Whether its tables are published under a lock that Java's writers take too.
    fn locks(&self) -> bool {
        false
    }
}

impl Catalog {
    /// Names a catalog, and contacts nothing yet.
    ///
    /// `address` is a warehouse's path or URL, a REST server's `https://` or `http://` URL, or a Hive metastore's
    /// `thrift://host:port`. It may be empty if the settings say it. They have Paimon's names, such as `metastore`,
    /// `uri`, `warehouse`, `token` and `s3.endpoint`.
    ///
    /// `options` serve the catalog's own calls, and their storage options also serve its tables.
    pub fn new(address: &str, settings: &Settings, options: &Options) -> Result<Self> {
        crate::start_log(false);
        let (kind, config) = Config::read(address, settings)?;
        tracing::info!(kind = kind.name(), "using a catalog");
        let mut options = options.clone().catalog(None);
        // A REST server may override them, so its tables take them from the configuration that it serves.
        if kind != Kind::Rest {
            options.storage.splice(..0, credentials::storage_options(&config));
        }
        let backend: Arc<dyn Backend> = match kind {
            Kind::Warehouse => Arc::new(warehouse::Warehouse::new(config)?),
            #[cfg(not(feature = "rest"))]
            Kind::Rest => return Err(Error::left_out("REST catalogs", "rest")),
            #[cfg(feature = "rest")]
            Kind::Rest => Arc::new(rest::Rest::new(config)?),
            #[cfg(not(feature = "hive"))]
            Kind::Hive => return Err(Error::left_out("the Hive metastore", "hive")),
            #[cfg(feature = "hive")]
            Kind::Hive => Arc::new(hive::Hive::new(config)?),
        };
        Ok(Self { backend, options: Arc::new(options) })
    }

    /// The databases' names, sorted.
    pub fn databases(&self) -> Result<Vec<String>> {
        self.backend.databases(&self.options).map(sorted)
    }

    /// Makes an empty database. It takes no settings yet.
    pub fn create_database(&self, name: &str, settings: &Settings) -> Result<()> {
        settings.clone().parse::<()>()?;
        check_database(name)?;
        require(&self.options, Access::WRITE, "make a database")?;
        self.backend.create_database(name, &self.options)
    }

    /// Drops a database. One that has tables is refused, unless the setting `cascade=true` drops them too.
    pub fn drop_database(&self, name: &str, settings: &Settings) -> Result<()> {
        let DropDatabaseSettings { cascade } = settings.clone().parse()?;
        require(&self.options, Access::DELETE, "drop a database")?;
        // No table goes unless all can.
        for table in self.tables(name)? {
            if !cascade {
                return Err(Error::invalid(format!(
                    "the database `{name}` has tables, such as `{table}`; drop them first, or cascade"
                )));
            }
            self.backend.prepare_drop(&Name { database: name.to_owned(), table }, &self.options)?;
        }
        self.backend.drop_database(name, cascade, &self.options)
    }

    /// The names of a database's tables, sorted.
    pub fn tables(&self, database: &str) -> Result<Vec<String>> {
        check_database(database)?;
        self.backend.tables(database, &self.options).map(sorted)
    }

    /// Drops `database.table` and deletes its files, unless the catalog holds it as an external table.
    ///
    /// If its folder holds anything that is not the table's, nothing is dropped.
    pub fn drop_table(&self, name: &str) -> Result<()> {
        require(&self.options, Access::DELETE, "drop a table")?;
        self.backend.drop_table(&Name::parse(name)?, &self.options)
    }

    /// Gives `database.table` another such name, in one step. A warehouse on an object store cannot do that.
    pub fn rename_table(&self, name: &str, new_name: &str) -> Result<()> {
        require(&self.options, Access::DELETE, "rename a table")?;
        let (name, new) = (Name::parse(name)?, Name::parse(new_name)?);
        let has = |name: &Name| self.tables(&name.database).map(|tables| tables.contains(&name.table));
        if has(&new)? {
            return Err(exists("table", new));
        }
        self.backend.rename_table(&name, &new, &self.options)
    }

    pub(crate) fn locks(&self) -> bool {
        self.backend.locks()
    }

    pub(crate) fn locate(&self, name: &str, definition: Option<Definition>, options: &Options) -> Result<Located> {
        let name = Name::parse(name)?;
        let mut options = options.clone().catalog(None);
        options.storage.splice(..0, self.options.storage.iter().cloned());
        match definition {
            Some(definition) => self.backend.create_table(&name, definition, &options),
            None => Ok((self.backend.open_table(&name, &options)?, None)),
        }
    }
}

/// Leaves out the settings, which hold credentials.
impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Catalog").finish_non_exhaustive()
    }
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort_unstable();
    names.dedup();
    names
}

/// What the host does for itself passes no grant, so it asks here.
fn require(options: &Options, access: Access, action: &str) -> Result<()> {
    if options.cancel.is_cancelled() {
        return Err(cancelled());
    }
    if options.draft || !options.access.contains(access) {
        let cause = if options.draft { "a draft leaves the catalog alone" } else { "the options give no such access" };
        return Err(Error::new(ErrorKind::Storage, format!("cannot {action}: {cause}")));
    }
    Ok(())
}

fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, "cancelled while waiting for the catalog")
}

fn no_database(name: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("the catalog has no database `{name}`"))
}

fn no_table(name: &Name) -> Error {
    Error::new(ErrorKind::NotFound, format!("the catalog has no table `{name}`"))
}

fn exists(what: &str, name: impl fmt::Display) -> Error {
    Error::new(ErrorKind::AlreadyExists, format!("the {what} `{name}` exists already"))
}

/// Never `not-found`, which would tell the component that an object is absent.
fn as_failure(error: Error) -> Failure {
    match error.kind() {
        ErrorKind::Storage | ErrorKind::UnknownOutcome => Failure::failed(error.message()),
        _ => Failure::denied(error.message()),
    }
}
