//! A catalog's options, under Paimon's names.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::session::Definition;
use crate::storage::{check_name_form, is_paimon_option};
use crate::{Error, ErrorKind, Result, Settings};

/// In these lists, a name that ends in a dot stands for all that begin with it.
const COMMON: &[&str] = &["metastore", "warehouse", "table-default.", "lock.enabled"];
const REST: &[&str] = &["uri", "prefix", "token", "token.provider", "dlf.", "header.", "data-token.enabled", "timeout"];
const HIVE: &[&str] = &[
    "uri",
    "lock.type",
    "lock-acquire-timeout",
    "lock-check-max-sleep",
    "location-in-properties",
    "sync-all-properties",
    "table.type",
    "timeout",
];
/// These tune Java's `CachingCatalog` and `ClientPool` and change nothing that is stored, so they are accepted and
/// ignored.
const FOR_JAVA: &[&str] =
    &["cache-enabled", "cache.", "client-pool-size", "client-pool-cache.", "local-cache.", "io-cache."];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Warehouse,
    Rest,
    Hive,
}

impl Kind {
    fn of_address(address: &str) -> Self {
        match address.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase()).as_deref() {
            Some("http" | "https") => Self::Rest,
            Some("thrift") => Self::Hive,
            _ => Self::Warehouse,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Warehouse => "filesystem",
            Self::Rest => "rest",
            Self::Hive => "hive",
        }
    }

    fn options(self) -> &'static [&'static str] {
        match self {
            Self::Warehouse => &[],
            Self::Rest => REST,
            Self::Hive => HIVE,
        }
    }
}

/// No error repeats a value, which may be a credential.
#[derive(Clone, Default)]
pub(super) struct Config(pub BTreeMap<String, String>);

impl Config {
    pub fn read(address: &str, settings: &Settings) -> Result<(Kind, Self)> {
        let mut config = Self(settings.pairs.iter().map(|(key, value)| (key.trim().into(), value.clone())).collect());
        config.0.keys().try_for_each(|key| check_name_form(key))?;
        if !address.is_empty() {
            let key = if Kind::of_address(address) == Kind::Warehouse { "warehouse" } else { "uri" };
            if config.0.insert(key.into(), address.into()).is_some_and(|other| other != address) {
                return Err(Error::invalid(format!("the catalog option `{key}` differs from the catalog's address")));
            }
        }
        let kind = config.get("uri").map_or(Kind::Warehouse, Kind::of_address);
        config.only("metastore", &["filesystem", "rest", "hive"])?;
        if config.get("metastore").is_some_and(|stated| !stated.eq_ignore_ascii_case(kind.name())) {
            return Err(Error::invalid(
                "the catalog option `metastore` does not fit the address: \
                 `rest` needs https:// or http://, `hive` needs thrift://, and `filesystem` a warehouse",
            ));
        }
        let known = [COMMON, kind.options()].concat();
        let is_known = |key: &str| {
            known.iter().chain(FOR_JAVA).any(|name| key == *name || name.ends_with('.') && key.starts_with(name))
                || is_paimon_option(key)
        };
        match config.0.keys().find(|key| !is_known(key)) {
            Some(key) => Err(Error::new(
                ErrorKind::Unsupported,
                format!(
                    "this build has no option `{key}` for a {} catalog; it takes {}, and those of the object stores",
                    kind.name(),
                    known.join(", ").replace(".,", ".<name>,")
                ),
            )),
            None => Ok((kind, config)),
        }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn prefixed<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?, value.as_str())))
    }

    pub fn flag(&self, key: &str, default: bool) -> Result<bool> {
        let parse = |text: &str| text.to_ascii_lowercase().parse();
        self.get(key).map_or(Ok(default), parse).map_err(|_| unfit(key, "true or false"))
    }

    /// As in Paimon, a bare number counts milliseconds.
    pub fn duration(&self, key: &str, default: Duration) -> Result<Duration> {
        const YEAR: Duration = Duration::from_secs(366 * 24 * 3600);
        let Some(text) = self.get(key).map(|text| text.to_ascii_lowercase().replace(' ', "")) else {
            return Ok(default);
        };
        let parsed = text.parse().map(Duration::from_millis).ok().or_else(|| humantime::parse_duration(&text).ok());
        parsed.filter(|time| !time.is_zero() && *time <= YEAR).ok_or_else(|| unfit(key, "a duration such as 30s"))
    }

    /// Refuses any other value than these.
    pub fn only(&self, key: &str, honoured: &[&str]) -> Result<()> {
        match self.get(key) {
            Some(value) if !honoured.iter().any(|known| value.eq_ignore_ascii_case(known)) => Err(Error::new(
                ErrorKind::Unsupported,
                format!("this build supports the catalog option `{key}` only as {}", honoured.join(" or ")),
            )),
            _ => Ok(()),
        }
    }

    /// Adds the `table-default.` options that a new table does not set itself.
    pub fn with_table_defaults(&self, mut definition: Definition) -> Definition {
        for (name, value) in self.prefixed("table-default.") {
            let key = format!("option.{name}");
            if definition.settings.get(&key).is_none() {
                definition.settings.set(key, value);
            }
        }
        definition
    }
}

fn unfit(key: &str, expected: &str) -> Error {
    Error::invalid(format!("the catalog option `{key}` must be {expected}"))
}
