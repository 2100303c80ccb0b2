//! The settings and locations of stores, as a catalog spells them.

use super::config::Config;
use crate::storage::is_paimon_option;

/// The store honours or refuses each of them when it is opened.
pub(super) fn storage_options(config: &Config) -> Vec<(String, String)> {
    config.0.clone().into_iter().filter(|(name, _)| is_paimon_option(name)).collect()
}

/// A catalog spells a local path as Hadoop does: `file:` and the path, with nothing escaped.
pub(super) fn plain_location(location: &str) -> &str {
    let path = location.strip_prefix("file:").map(|rest| rest.strip_prefix("//").unwrap_or(rest));
    path.filter(|path| path.starts_with('/')).unwrap_or(location)
}
