//! A table's store, with the short-lived credentials that its catalog hands out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Deserialize;

use crate::catalog::config::Config;
use crate::catalog::credentials::storage_options;
use crate::storage::{self, Store};
use crate::{Error, ErrorKind, Options, Result};

/// Java's `RESTTokenFileIO` asks again this long before a token expires, so servers have a new one by then.
const LONGEST_MARGIN: Duration = Duration::from_secs(3600);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Token {
    token: BTreeMap<String, String>,
    expires_at_millis: u64,
}

pub(super) struct Lease {
    pub files: Arc<dyn Store>,
    credentials: Vec<(String, String)>,
    /// By the wall clock, which goes on while the machine sleeps.
    renewal: SystemTime,
    end: SystemTime,
}

impl Lease {
    /// Keeps the earlier lease's store if the credentials are the same.
    pub fn new(token: Token, location: &str, options: &Options, earlier: Option<&Self>) -> Result<Self> {
        let config = Config(token.token);
        let credentials = storage_options(&config);
        if credentials.is_empty() && !config.0.is_empty() && storage::is_url(location) {
            let names = config.0.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            let message = format!("this build cannot use the credentials that the catalog gives ({names})");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let files = match earlier.filter(|earlier| earlier.credentials == credentials) {
            Some(earlier) => Arc::clone(&earlier.files),
            None => storage::open(location, &with_credentials(options, &credentials))?,
        };
        let end = SystemTime::UNIX_EPOCH + Duration::from_millis(token.expires_at_millis);
        tracing::info!(expires_millis = token.expires_at_millis, "took credentials from the catalog");
        Ok(Self { files, credentials, renewal: renewal_before(end), end })
    }

    pub fn is_due(&self) -> bool {
        SystemTime::now() >= self.renewal
    }

    /// After a renewal has failed: whether the old credentials still serve until another try.
    pub fn prolong(&mut self) -> bool {
        tracing::info!("the catalog did not renew the credentials");
        self.renewal = renewal_before(self.end);
        SystemTime::now() < self.end
    }
}

/// Half of the time that is left stays for the uploads under way.
fn renewal_before(end: SystemTime) -> SystemTime {
    end - (end.duration_since(SystemTime::now()).unwrap_or_default() / 2).min(LONGEST_MARGIN)
}

/// Later options win, but a session token of the user's would spoil the catalog's keys.
fn with_credentials(options: &Options, credentials: &[(String, String)]) -> Options {
    let mut options = options.clone();
    if credentials.iter().any(|(name, _)| name.contains("key")) {
        options.storage.retain(|(name, _)| !name.to_ascii_lowercase().contains("token"));
    }
    options.storage.extend_from_slice(credentials);
    options
}
