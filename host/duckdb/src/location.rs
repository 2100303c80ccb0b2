//! Where a table is. lakelet does its own I/O, so it asks DuckDB first whether that place is allowed.

use lakelet_plugin::{Failure, is_name};

use crate::error::{Error, Result};
use crate::session::Session;
use crate::settings;

/// With this prefix, DuckDB does not recognise a COPY's target as a folder, so its own OVERWRITE cannot empty it.
pub const PREFIX: &str = "paimon:";

#[derive(Clone)]
pub struct Location {
    /// The location as given, after DuckDB's expansion. A plain COPY gets this as its file path.
    pub expanded: String,
    /// A URL, a name in the catalog, or an absolute path, so that the library opens just what DuckDB was asked about.
    pub resolved: String,
}

impl Location {
    pub fn resolve(session: &dyn Session, given: &str) -> Result<Self> {
        let expand = |path| session.expand_path(path);
        let (expanded, target) = (expand(given)?, expand(given.strip_prefix(PREFIX).unwrap_or(given))?);
        if is_url(&target) || target.is_empty() || is_name(&target) && settings::has_catalog(session)? {
            return Ok(Self { resolved: target, expanded });
        }
        let path = std::path::absolute(&target).map_err(|error| Failure::invalid(format!("{target}: {error}")))?;
        Ok(Self { resolved: path.to_string_lossy().into_owned(), expanded })
    }

    fn is_in_catalog(&self) -> bool {
        is_name(&self.resolved) && !self.resolved.is_empty()
    }

    /// Applies `enable_external_access`, `allowed_directories` and `disabled_filesystems`.
    pub fn check_access(&self, session: &dyn Session) -> Result<()> {
        if self.is_in_catalog() {
            return check_catalog_access(session);
        }
        // Asking about a URL makes DuckDB download an extension, so it is asked only if external access is restricted.
        if is_url(&self.resolved) && session.setting("enable_external_access")? == "true" {
            return Ok(());
        }
        // DuckDB's message has the whole URL, which may hold a credential.
        let shown = |text| {
            if is_url(&self.resolved) { "access to this location is disabled by configuration".into() } else { text }
        };
        let refusal = session.refusal(&format!("{}/schema", self.resolved))?;
        refusal.map_or(Ok(()), |text| Err(Error { code: Error::PERMISSION, text: shown(text) }))
    }

    pub fn is_interrupted(&self, session: &dyn Session) -> bool {
        session.is_interrupted(if is_url(&self.resolved) || self.is_in_catalog() {
            "/dev/null"
        } else {
            &self.resolved
        })
    }
}

/// A catalog may place a table anywhere, also on local disk.
fn check_catalog_access(session: &dyn Session) -> Result<()> {
    if session.setting("enable_external_access")? != "true" || session.refusal("/dev/null")?.is_some() {
        return Err(Error { code: Error::PERMISSION, text: "access to catalogs is disabled by configuration".into() });
    }
    // A prepared statement may outlive the setting, and its name must not become a path.
    if settings::has_catalog(session)? {
        Ok(())
    } else {
        Err(Failure::invalid("lakelet_catalog is no longer set").into())
    }
}

fn is_url(location: &str) -> bool {
    let scheme = location.split_once("://").map(|(scheme, _)| scheme);
    scheme.is_some_and(|scheme| !scheme.contains('/') && !scheme.eq_ignore_ascii_case("file"))
}
