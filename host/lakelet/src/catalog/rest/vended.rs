//! A table's store, with the options and the short-lived credentials that its catalog hands out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde_json::Value;

use crate::catalog::config::Config;
use crate::catalog::credentials::storage_options;
use crate::storage::{self, Store, is_paimon_option};
use crate::{Error, ErrorKind, Options, Result};

/// Java's `RESTTokenFileIO` asks again this long before a token expires, so servers have a new one by then.
const LONGEST_MARGIN: Duration = Duration::from_secs(3600);

/// Parts of the names, ours and Paimon's, that say as whom a store is used.
const IDENTITIES: [&str; 14] = [
    "accesskey",
    "accountkey",
    "assumedrole",
    "assumerole",
    "authtype",
    "clientsecret",
    "connectionstring",
    "credential",
    "oauth",
    "profile",
    "sas",
    "secretkey",
    "serviceaccount",
    "token",
];
/// And of those that say where requests go.
const ADDRESSES: [&str; 5] = ["endpoint", "url", "authority", "proxy", "sslenabled"];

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
    pub fn new(
        token: Token,
        catalog: &Config,
        location: &str,
        options: &Options,
        earlier: Option<&Self>,
    ) -> Result<Self> {
        let config = Config(token.token);
        let mut credentials = storage_options(&config);
        let is_understood =
            credentials.len() == config.0.len() || credentials.iter().any(|(name, _)| has_any(name, &IDENTITIES));
        // DLF's tokens name the endpoint within Aliyun's network, which this option of `RESTTokenFileIO` replaces.
        credentials.extend(catalog.get("dlf.oss-endpoint").map(|url| ("fs.oss.endpoint".into(), url.into())));
        if !is_understood && storage::is_url(location) {
            let names = config.0.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            let message = format!("this build cannot use the credentials that the catalog gives ({names})");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let files = match earlier.filter(|earlier| earlier.credentials == credentials) {
            Some(earlier) => Arc::clone(&earlier.files),
            None => storage::open(location, &with_credentials(options, &credentials, location))?,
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
pub(super) fn renewal_before(end: SystemTime) -> SystemTime {
    end - (end.duration_since(SystemTime::now()).unwrap_or_default() / 2).min(LONGEST_MARGIN)
}

/// The options for a table's store. The user's beat the catalog's configuration, and that the table's own.
pub(super) fn served_options(options: &Options, config: &Config, of_table: &Value) -> Result<Options> {
    let mut options = options.clone();
    options.storage.splice(..0, storage_options(config));
    for (name, value) in of_table.as_object().into_iter().flatten().filter(|(name, _)| is_paimon_option(name)) {
        if options.storage.iter().any(|(given, _)| given == name) {
            continue;
        }
        // Whoever may alter a table could else send the user's credentials to a server of their own.
        if has_any(name, &ADDRESSES) && !name.ends_with("region") {
            let message = format!("a table cannot choose its store's `{name}`; give that option to the catalog");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        options.storage.insert(0, (name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned)));
    }
    Ok(options)
}

/// Later options win, but the user's session token, profile or role would spoil the catalog's credentials.
fn with_credentials(options: &Options, credentials: &[(String, String)], location: &str) -> Options {
    // An option may have the bucket's or the account's name in its own, and a bucket may be called `profiles`.
    let authority = location.split('/').nth(2).unwrap_or_default().to_ascii_lowercase();
    let owner = authority.split_once('@').and_then(|(_, host)| host.split('.').next()).unwrap_or(&authority);
    let is_identity =
        |name: &str| has_any(&name.to_ascii_lowercase().replacen(&format!(".{owner}."), ".", 1), &IDENTITIES);
    let mut options = options.clone();
    if credentials.iter().any(|(name, _)| is_identity(name)) {
        options.storage.retain(|(name, _)| !is_identity(name));
    }
    options.storage.extend_from_slice(credentials);
    options
}

fn has_any(name: &str, words: &[&str]) -> bool {
    let name = name.to_ascii_lowercase().replace(['.', '-', '_'], "");
    words.iter().any(|word| name.contains(word))
}
