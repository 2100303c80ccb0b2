//! The file system catalog: the table `shop.orders` is the folder `shop.db/orders`.

use std::sync::Arc;

use super::config::Config;
use super::name::Name;
use super::purge::Purge;
use super::{Backend, Located, exists, no_database, no_table};
use crate::session::Definition;
use crate::storage::{self, FailureKind, Outcome, Store, storage_error};
use crate::{Error, ErrorKind, Options, Result};

/// An object store has no empty folders, so this empty file holds a database open.
const MARKER: &str = ".database";

pub(super) struct Warehouse {
    root: String,
    config: Config,
}

impl Warehouse {
    pub fn new(config: Config) -> Result<Self> {
        config.only("lock.enabled", &["false"])?;
        let root = config.get("warehouse").ok_or_else(|| Error::invalid("the catalog needs an address"))?.to_owned();
        Ok(Self { root, config })
    }

    fn database(&self, database: &str, options: &Options) -> Result<Arc<dyn Store>> {
        storage::open(&join(&self.root, &format!("{database}.db")), options)
    }

    fn check_database(&self, database: &str, options: &Options) -> Result<()> {
        let is_there = self.databases(options)?.iter().any(|name| name == database);
        if is_there { Ok(()) } else { Err(no_database(database)) }
    }
}

impl Backend for Warehouse {
    fn databases(&self, options: &Options) -> Result<Vec<String>> {
        let folders = storage::open(&self.root, options)?.folders().map_err(storage_error)?;
        Ok(folders.iter().filter_map(|folder| folder.strip_suffix(".db")).map(str::to_owned).collect())
    }

    fn create_database(&self, database: &str, options: &Options) -> Result<()> {
        if self.databases(options)?.iter().any(|name| name == database) {
            return Err(exists("database", database));
        }
        self.database(database, options)?.replace(MARKER, Vec::new()).map_err(storage_error)
    }

    fn drop_database(&self, database: &str, cascade: bool, options: &Options) -> Result<()> {
        let tables = if cascade { self.tables(database, options)? } else { Vec::new() };
        let folder = self.database(database, options)?;
        // Only tables are ours to delete: a folder without a schema may be a table that is being made.
        let is_ours = |path: &str| match path.split_once('/') {
            Some((top, _)) => tables.iter().any(|table| table == top),
            None => path == MARKER,
        };
        if let Some(other) = paths(&*folder).map_err(storage_error)?.iter().find(|path| !is_ours(path)) {
            return Err(Error::invalid(format!("the database `{database}` holds {other}, which is in no table")));
        }
        for table in tables {
            self.drop_table(&Name { database: database.to_owned(), table }, options)?;
        }
        folder.delete(&[MARKER.to_owned()]).and_then(|()| folder.remove_empty_folders("")).map_err(storage_error)?;
        if self.databases(options)?.iter().any(|name| name == database) {
            let message = format!("`{database}.db` is still there, since files were added to it meanwhile");
            return Err(Error::new(ErrorKind::Storage, message));
        }
        Ok(())
    }

    fn tables(&self, database: &str, options: &Options) -> Result<Vec<String>> {
        self.check_database(database, options)?;
        let store = self.database(database, options)?;
        let folders = store.folders().map_err(storage_error)?;
        let schemas = store.inspect(folders.iter().map(|folder| format!("{folder}/schema/schema-0")).collect());
        let tables = folders.into_iter().zip(schemas).filter_map(|(folder, schema)| match schema {
            Err(failure) if failure.kind == FailureKind::NotFound => None,
            schema => Some(schema.map(|_| folder).map_err(storage_error)),
        });
        tables.collect()
    }

    fn prepare_drop(&self, name: &Name, options: &Options) -> Result<Option<Purge>> {
        Purge::prepare(name, self.open_table(name, options)?, options)
    }

    fn drop_table(&self, name: &Name, options: &Options) -> Result<()> {
        self.prepare_drop(name, options)?.ok_or_else(|| no_table(name))?.run()
    }

    fn rename_table(&self, name: &Name, new: &Name, options: &Options) -> Result<()> {
        if !self.tables(&name.database, options)?.contains(&name.table) {
            return Err(no_table(name));
        }
        let folder = |name: &Name| format!("{}.db/{}", name.database, name.table);
        // A database may have been there only through this table's folder.
        self.database(&name.database, options)?.replace(MARKER, Vec::new()).map_err(storage_error)?;
        storage::open(&self.root, options)?.rename_folder(&folder(name), &folder(new))
    }

    fn open_table(&self, name: &Name, options: &Options) -> Result<Arc<dyn Store>> {
        storage::open(&join(&join(&self.root, &format!("{}.db", name.database)), &name.table), options)
    }

    fn create_table(&self, name: &Name, definition: Definition, options: &Options) -> Result<Located> {
        self.check_database(&name.database, options)?;
        let definition = self.config.with_table_defaults(definition);
        refuse_own_path(&definition)?;
        Ok((self.open_table(name, options)?, Some(definition)))
    }
}

/// A folder under a location. Only a `file` URL has escapes.
pub(super) fn join(location: &str, folder: &str) -> String {
    let is_escaped = location.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("file:/"));
    let folder = if is_escaped { &folder.replace('%', "%25") } else { folder };
    format!("{}/{folder}", location.strip_suffix('/').unwrap_or(location))
}

pub(super) fn refuse_own_path(definition: &Definition) -> Result<()> {
    match definition.settings.get("option.path") {
        Some(_) => Err(Error::new(ErrorKind::Unsupported, "this catalog places its tables, so leave out `path`")),
        None => Ok(()),
    }
}

fn paths(files: &dyn Store) -> Outcome<Vec<String>> {
    files.list("").map(|object| Ok(object?.path)).collect()
}
