//! The settings `lakelet_storage` and `lakelet_catalog`.
//!
//! DuckDB shows a setting to anyone who asks, so each credential in it is replaced by a token. Only version 2 of
//! the C API lets us do that.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{LazyLock, Mutex, PoisonError};

use lakelet::Options;
use serde_json::Value as Json;

use crate::error::Result;
use crate::session::Session;

const STORAGE: &str = "lakelet_storage";
const CATALOG: &str = "lakelet_catalog";

/// Each setting with its description. Both are maps of texts.
pub const ALL: [(&str, &str); 2] = [
    (STORAGE, "How lakelet reaches S3, GCS or Azure, such as {aws_region: 'eu-west-1'}"),
    (CATALOG, "The Paimon catalog in which lakelet finds database.table, such as {uri: 'thrift://metastore:9083'}"),
];
/// Parts of the names whose values stay visible.
const PUBLIC: [&str; 4] = ["endpoint", "region", "allow_http", "timeout"];
const PUBLIC_OF_CATALOG: [&str; 3] = ["metastore", "uri", "warehouse"];

/// Each token with the value that it stands for.
static SECRETS: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
/// Keyed at random, so a token tells nothing of its value.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

pub fn add_to(options: Options, location: &str, session: &dyn Session) -> Result<Options> {
    let storage = revealed(session, STORAGE)?;
    let options = options.iceberg_catalogs(session.setting("enable_external_access")? == "true");
    let options = storage.into_iter().fold(options, |options, (name, value)| options.storage_option(name, value));
    Ok(lakelet_plugin::with_catalog(options, location, revealed(session, CATALOG)?)?)
}

pub fn has_catalog(session: &dyn Session) -> Result<bool> {
    Ok(!revealed(session, CATALOG)?.is_empty())
}

fn revealed(session: &dyn Session, setting: &str) -> Result<Vec<(String, String)>> {
    let setting = session.setting(setting)?;
    let secrets = SECRETS.lock().unwrap_or_else(PoisonError::into_inner);
    let reveal = |shown| secrets.get(shown).map_or(shown, String::as_str);
    Ok(entries(&setting).map(|(name, shown)| (name.to_owned(), reveal(shown).to_owned())).collect())
}

pub fn entries(map: &Json) -> impl Iterator<Item = (&str, &str)> {
    map.as_object().into_iter().flatten().filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
}

/// The value itself if it is public, or else a token that stands for it.
pub fn redact(name: &str, value: &str) -> String {
    let mut secrets = SECRETS.lock().unwrap_or_else(PoisonError::into_inner);
    let is_harmless =
        PUBLIC.iter().any(|part| name.to_ascii_lowercase().contains(part)) && !name.starts_with("header.");
    let is_public = (is_harmless || PUBLIC_OF_CATALOG.contains(&name)) && !value.contains(['@', '?']);
    if is_public || secrets.contains_key(value) {
        return value.to_owned();
    }
    let token = format!("redacted-{:016x}", HASHER.hash_one(value));
    secrets.insert(token.clone(), value.to_owned());
    token
}
