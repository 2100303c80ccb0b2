//! A table's store, with the paths under `_iceberg` led to Iceberg's catalogs.

use std::sync::{Arc, OnceLock};

use super::Registration;
use crate::Options;
use crate::catalog::Branches;
use crate::catalog::credentials::plain_location;
use crate::catalog::name::Name;
use crate::storage::{
    self, Allowance, CatalogAnswer, Context, Failure, Listing, ObjectInfo, Outcome, PublishOutcome, ReadRequest, Store,
    Upload, Writes,
};

const MOUNT: &str = "_iceberg/";
const REGISTRATION: &str = "_iceberg/registration";

pub(super) struct IcebergStore {
    table: Arc<dyn Store>,
    /// In the table's catalog, if it was opened through one.
    name: Option<Name>,
    options: Options,
    /// At `iceberg/<database>/<table>` in the warehouse.
    outside: OnceLock<Outcome<Arc<dyn Store>>>,
}

/// The path in the outside store, of which only `metadata` is lent.
fn outside(path: &str) -> Option<&str> {
    path.strip_prefix(MOUNT).filter(|path| path.split('/').next() == Some("metadata"))
}

fn mounted(object: ObjectInfo) -> ObjectInfo {
    ObjectInfo { path: format!("{MOUNT}{}", object.path), ..object }
}

impl IcebergStore {
    pub fn new(table: Arc<dyn Store>, name: Option<Name>, options: Options) -> Self {
        Self { table, name, options, outside: OnceLock::new() }
    }

    /// The warehouse, and the name that the table's folders give.
    fn folders_above(&self) -> Outcome<(String, Name)> {
        let url = self.table.url().unwrap_or_default();
        match url.trim_end_matches('/').rsplitn(3, '/').collect::<Vec<_>>()[..] {
            [table, database, warehouse] => {
                let database = database.strip_suffix(".db").unwrap_or(database).to_owned();
                Ok((warehouse.to_owned(), Name { database, table: table.to_owned() }))
            }
            _ => Err(Failure::denied("the table is in no warehouse, and so in no Iceberg catalog")),
        }
    }

    fn outside(&self) -> Outcome<&dyn Store> {
        let open = || {
            let (warehouse, Name { database, table }) = self.folders_above()?;
            storage::open(plain_location(&format!("{warehouse}/iceberg/{database}/{table}")), &self.options)
                .map_err(|error| Failure::denied(error.to_string()))
        };
        self.outside.get_or_init(open).as_deref().map_err(Failure::clone)
    }

    fn register(&self, json: &[u8]) -> Outcome<()> {
        let registration: Registration =
            serde_json::from_slice(json).map_err(|_| Failure::denied(format!("{REGISTRATION} is malformed")))?;
        let name = self.name.clone().map_or_else(|| self.folders_above().map(|(_, name)| name), Ok)?;
        registration.send(&name, &self.options).map_err(|error| Failure::failed(format!("{REGISTRATION}: {error}")))
    }
}

impl Store for IcebergStore {
    fn url(&self) -> Option<String> {
        self.table.url()
    }

    fn read(&self, requests: Vec<ReadRequest>, allowance: &Allowance) -> Vec<Outcome<Vec<u8>>> {
        let within = |it: &ReadRequest| Some(ReadRequest { path: outside(&it.path)?.to_owned(), range: it.range });
        // The component asks for Iceberg's files in groups of their own.
        match requests.iter().map(within).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty()) {
            None => self.table.read(requests, allowance),
            Some(all) => match self.outside() {
                Ok(store) => store.read(all, allowance),
                Err(failure) => vec![Err(failure); all.len()],
            },
        }
    }

    fn inspect(&self, paths: Vec<String>) -> Vec<Outcome<ObjectInfo>> {
        self.table.inspect(paths)
    }

    fn list(&self, folder: &str) -> Listing {
        match outside(folder).map(|folder| self.outside().map(|store| store.list(folder))) {
            None => self.table.list(folder),
            Some(Ok(objects)) => Box::new(objects.map(|object| object.map(mounted))),
            Some(Err(failure)) => Box::new(std::iter::once(Err(failure))),
        }
    }

    fn put(&self, path: &str, bytes: Vec<u8>, writes: &Arc<Writes>) -> Outcome<()> {
        let Some(path) = outside(path) else { return self.table.put(path, bytes, writes) };
        // The table's flush knows only its own store.
        let (store, own) = (self.outside()?, Writes::new(None));
        store.put(path, bytes, &own).and_then(|()| own.flush(store))
    }

    fn upload(&self, path: &str) -> Outcome<Box<dyn Upload>> {
        outside(path).map_or_else(|| self.table.upload(path), |_| Err(Failure::denied(format!("{path} must be put"))))
    }

    fn copy(&self, source_url: &str, path: &str) -> Outcome<bool> {
        self.table.copy(source_url, path)
    }

    fn sync(&self, paths: &[String]) -> Outcome<()> {
        self.table.sync(paths)
    }

    fn publish(&self, path: &str, bytes: Vec<u8>) -> Outcome<PublishOutcome> {
        self.publish_in_context(path, bytes, &[])
    }

    fn publish_in_context(&self, path: &str, bytes: Vec<u8>, context: &Context) -> Outcome<PublishOutcome> {
        match outside(path) {
            Some(path) => self.outside()?.publish(path, bytes),
            None => self.table.publish_in_context(path, bytes, context),
        }
    }

    fn replace(&self, path: &str, bytes: Vec<u8>) -> Outcome<()> {
        match outside(path) {
            Some(path) => self.outside()?.replace(path, bytes),
            None if path == REGISTRATION => self.register(&bytes),
            None => self.table.replace(path, bytes),
        }
    }

    fn delete(&self, paths: &[String]) -> Outcome<()> {
        let within = Vec::from_iter(paths.iter().filter_map(|path| outside(path)).map(str::to_owned));
        if within.is_empty() {
            return self.table.delete(paths);
        }
        self.outside()?.delete(&within)?;
        self.table.delete(&Vec::from_iter(paths.iter().filter(|path| outside(path).is_none()).cloned()))
    }

    fn remove_empty_folders(&self, top: &str) -> Outcome<()> {
        self.table.remove_empty_folders(top)
    }

    fn latest_snapshot(&self, branch: &str) -> Outcome<CatalogAnswer> {
        self.table.latest_snapshot(branch)
    }

    fn branches(&self) -> Option<&dyn Branches> {
        self.table.branches()
    }
}
