//! Where a table's Iceberg metadata lies, and which catalog is told of it.

use super::{FOLDER, STORAGE};
use crate::base::error::{Error, Result};
use crate::format::names::split;
use crate::model::schema::{Options, Schema};

/// The host maps this to `iceberg/<database>/<table>/metadata` in the warehouse.
pub const CATALOG_FOLDER: &str = "_iceberg/metadata";
/// What is written here, the host tells a catalog.
pub const REGISTRATION: &str = "_iceberg/registration";

const LOCATION: &str = "metadata.iceberg.storage-location";

#[derive(Clone, Copy)]
pub struct Place {
    pub folder: &'static str,
    /// `hive` or `rest`.
    pub catalog: Option<&'static str>,
}

impl Place {
    pub fn of(schema: &Schema) -> Result<Self> {
        let options = &schema.options;
        let word = |key: &str| options.text(key).map(|value| value.trim().replace('_', "-").to_lowercase());
        let storage = word(STORAGE).unwrap_or_default();
        let catalog = match storage.as_str() {
            "table-location" | "hadoop-catalog" => None,
            "hive-catalog" => Some(("hive", "metadata.iceberg.uri")),
            "rest-catalog" => Some(("rest", "metadata.iceberg.rest.uri")),
            _ => {
                let kinds = "must be disabled, table-location, hadoop-catalog, hive-catalog or rest-catalog";
                return Err(Options::fault(STORAGE, kinds));
            }
        };
        if let Some((_, key)) = catalog.filter(|(_, key)| options.text(key).is_none()) {
            let message = format!("`{STORAGE}={storage}` needs the catalog's address in `{key}`");
            return Err(Error::unsupported(message).for_option(STORAGE));
        }
        for (key, honoured) in [("rest.sigv4-enabled", &["false"][..]), ("rest.auth.type", &["none", "oauth2"])] {
            let key = format!("metadata.iceberg.rest.{key}");
            if word(&key).is_some_and(|value| !honoured.contains(&value.as_str())) {
                let message = format!("this build supports `{key}` only as {}", honoured.join(" or "));
                return Err(Error::unsupported(message).for_option(&key));
            }
        }
        let folder = match word(LOCATION).unwrap_or(storage).as_str() {
            "table-location" => FOLDER,
            name if name.contains("catalog") => CATALOG_FOLDER,
            _ => return Err(Options::fault(LOCATION, "must be table-location or catalog-location")),
        };
        Ok(Self { folder, catalog: catalog.map(|(kind, _)| kind) })
    }

    pub fn is_outside(self) -> bool {
        self.folder == CATALOG_FOLDER
    }

    /// The folder's URL, given the table's.
    pub fn url(self, location: &str) -> Result<String> {
        if !self.is_outside() {
            return Ok(format!("{location}/{FOLDER}"));
        }
        let (database, table) = split(location);
        let (warehouse, database) = database.strip_suffix(".db").map(split).ok_or_else(|| {
            let message =
                format!("this table is not in a folder `<database>.db`, so it needs `{LOCATION}=table-location`");
            Error::unsupported(message).for_option(LOCATION)
        })?;
        Ok(format!("{warehouse}/iceberg/{database}/{table}/{FOLDER}"))
    }
}
