//! Iceberg's catalogs, in which a table's options may ask to keep its Iceberg metadata.
//!
//! The component reaches them through the folder `_iceberg` of the table's store.

mod store;

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use self::store::IcebergStore;
use super::name::Name;
use crate::storage::Store;
use crate::{Error, ErrorKind, Options, Result};

const OPTIONS: &str = "metadata.iceberg.";

/// A version of the metadata that a catalog is to name.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(not(all(feature = "hive", feature = "rest")), allow(dead_code))]
pub(super) struct Registration {
    catalog: String,
    pub metadata_location: String,
    pub metadata: Value,
    /// Paimon's.
    pub schema: Value,
}

impl Registration {
    /// By its name after `metadata.iceberg.`.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.schema["options"][format!("{OPTIONS}{name}")].as_str().map(str::trim).filter(|value| !value.is_empty())
    }

    /// Whether a URL is that of the table or of one of its metadata files. Engines spell the scheme in several ways.
    #[cfg(any(feature = "hive", feature = "rest"))]
    pub fn owns(&self, url: &str) -> bool {
        let path = |url: &str| url.split_once(':').map_or(url, |(_, path)| path).trim_matches('/').to_owned();
        let folder = |url: &str| path(url).rsplit_once('/').map(|(folder, _)| folder.to_owned());
        self.metadata["location"].as_str().map(path) == Some(path(url))
            || folder(url) == folder(&self.metadata_location)
    }

    /// `own` is the table's name in Paimon.
    fn send(&self, own: &Name, options: &Options) -> Result<()> {
        let databases = self.option("database").unwrap_or(&own.database).split(';').map(str::trim);
        let table = self.option("table").unwrap_or(&own.table);
        for database in databases.filter(|database| !database.is_empty()) {
            let name = Name { database: database.to_owned(), table: table.to_owned() };
            let sent = match self.catalog.as_str() {
                #[cfg(feature = "hive")]
                "hive" => super::hive::register_iceberg(self, &name),
                #[cfg(feature = "rest")]
                "rest" => super::rest::register_iceberg(self, &name, &options.cancel),
                other => Err(Error::new(ErrorKind::Unsupported, format!("this build lacks the feature `{other}`"))),
            };
            sent.map_err(|error| {
                Error::new(error.kind(), format!("cannot enter `{name}` in Iceberg's catalog: {error}"))
            })?;
            if options.cancel.is_cancelled() {
                return Err(Error::new(ErrorKind::Cancelled, "cancelled"));
            }
        }
        Ok(())
    }
}

#[cfg(any(feature = "hive", feature = "rest"))]
pub(super) fn name_is_taken() -> Error {
    let message = "another table has that name; choose one with the option `metadata.iceberg.table`";
    Error::new(ErrorKind::AlreadyExists, message)
}

/// Adds the folder `_iceberg` to a table's store. `location` is as for `Table::open`.
pub(crate) fn with_iceberg(table: Arc<dyn Store>, location: Option<&str>, options: &Options) -> Arc<dyn Store> {
    if options.withholds_iceberg_catalogs {
        return table;
    }
    let name = location.filter(|_| options.catalog.is_some()).and_then(|name| Name::parse(name).ok());
    let mut options = options.clone();
    if let Some(catalog) = options.catalog.take() {
        options.storage.splice(..0, catalog.options.storage.clone());
    }
    Arc::new(IcebergStore::new(table, name, options))
}
