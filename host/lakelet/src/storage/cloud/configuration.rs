//! A cloud's settings, from the environment and the storage options.

use std::str::FromStr;
use std::sync::Arc;

use object_store::ObjectStore;

use super::Address;
use crate::storage::redact;
use crate::{Error, Result};

/// object_store's 30 seconds are too few for a full throttle of parts on a slow link.
const REQUEST_TIMEOUT: &str = "90s";
/// The option that keeps the variables of `AWS_` and its like from a store which someone else has chosen.
pub(super) const IGNORE_ENVIRONMENT: &str = "ignore_environment";
const SECRET_NAMES: [&str; 5] = ["key", "secret", "token", "password", "sas"];
/// Shorter values would blank out ordinary words.
const SHORTEST_SECRET: usize = 6;

pub(super) type Pairs<K> = Vec<(K, String)>;

pub(super) fn normal_name(name: &str) -> String {
    name.trim().to_ascii_lowercase().replace('-', "_")
}

/// As object_store reads a flag.
pub(super) fn is_true(value: &str) -> bool {
    ["true", "1", "on", "yes", "y"].iter().any(|yes| value.eq_ignore_ascii_case(yes))
}

/// One cloud's settings.
pub(super) struct Configuration<K> {
    environment: Pairs<K>,
    options: Pairs<K>,
}

impl<K: FromStr + AsRef<str> + PartialEq> Configuration<K> {
    pub fn read(prefix: &str, options: &[(String, String)]) -> Self {
        let known = |(name, value): (String, String)| Some((normal_name(&name).parse().ok()?, value.trim().to_owned()));
        let is_alone = options.iter().any(|(name, value)| normal_name(name) == IGNORE_ENVIRONMENT && is_true(value));
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .filter(|(name, value)| name.starts_with(prefix) && !value.is_empty() && !is_alone);
        let default = ("timeout".to_owned(), REQUEST_TIMEOUT.to_owned());
        Self {
            environment: std::iter::once(default).chain(variables).filter_map(known).collect(),
            options: options.iter().cloned().filter_map(known).collect(),
        }
    }

    /// Settings that belong together come from one source, or a stale variable would spoil an option.
    pub fn keep_together(&mut self, group: &[K]) {
        if self.has_option(group) {
            self.environment.retain(|(key, _)| !group.contains(key));
        }
    }

    pub fn remove(&mut self, keys: &[K]) {
        self.environment.retain(|(key, _)| !keys.contains(key));
        self.options.retain(|(key, _)| !keys.contains(key));
    }

    pub fn add_defaults(&mut self, defaults: Pairs<K>) {
        self.environment.splice(..0, defaults);
    }

    pub fn has_option(&self, keys: &[K]) -> bool {
        self.options.iter().any(|(key, _)| keys.contains(key))
    }

    pub fn has_any(&self, keys: &[K]) -> bool {
        self.all().any(|(key, _)| keys.contains(key))
    }

    /// Later ones win.
    fn all(&self) -> impl DoubleEndedIterator<Item = &(K, String)> {
        self.environment.iter().chain(&self.options)
    }

    pub fn get(&self, key: &K) -> Option<&str> {
        self.all().rfind(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }

    pub fn secrets(&self) -> Vec<String> {
        let is_secret = |key: &K| SECRET_NAMES.iter().any(|name| key.as_ref().contains(name));
        let secrets = self.all().filter(|(key, value)| is_secret(key) && value.len() >= SHORTEST_SECRET);
        secrets.map(|(_, value)| value.clone()).collect()
    }

    /// object_store would take a bad endpoint, and panic or fail obscurely at the first request.
    pub fn check_endpoint(&self, endpoint: Option<&str>, allow_http: &str) -> Result<()> {
        let Some(endpoint) = endpoint else { return Ok(()) };
        let url = url::Url::parse(endpoint).ok().filter(|url| url.has_host());
        let url = url.filter(|_| endpoint.bytes().all(|byte| byte.is_ascii_graphic()));
        let allowed = allow_http.to_ascii_lowercase().parse().ok().and_then(|key| self.get(&key));
        match url.as_ref().map(url::Url::scheme) {
            Some("http") if !allowed.is_some_and(is_true) => {
                Err(Error::invalid(format!("the endpoint is not encrypted; set {allow_http}=true to use it")))
            }
            Some("http" | "https") => Ok(()),
            _ => Err(Error::invalid("the endpoint must be a URL that starts with https:// or http://")),
        }
    }

    pub fn build<B, S: ObjectStore>(
        &self,
        builder: B,
        set: impl Fn(B, K, String) -> B,
        build: impl FnOnce(B) -> object_store::Result<S>,
        address: &Address,
    ) -> Result<Arc<dyn ObjectStore>>
    where
        K: Copy,
    {
        let secrets = self.secrets();
        let builder = self.all().fold(builder, |builder, (key, value)| set(builder, *key, value.clone()));
        match build(builder) {
            Ok(objects) => Ok(Arc::new(objects)),
            Err(error) => {
                let cause = redact(&error.to_string(), &secrets);
                Err(Error::invalid(format!("the settings for {} are wrong: {cause}", address.bucket_url)))
            }
        }
    }
}
