//! From a foreign table to its Paimon table.

use lakelet::{CancelToken, Catalog, Options, Settings, Table};
use lakelet_plugin::{Arguments, Result};
use pgrx::pg_sys::{self, Oid};
use serde::{Deserialize, Serialize};

use crate::errors::refuse;
use crate::options::{self, MACHINE_CREDENTIALS, Pairs, get};
use crate::{pg, settings};

/// It is stored with prepared rows, so it has no credentials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub server: u32,
    pub role: u32,
    /// As `database.table`.
    pub name: String,
    pub branch: Option<String>,
}

#[derive(Clone)]
pub struct Remote {
    pub target: Target,
    /// The same for all foreign tables that spell one Paimon table alike.
    pub location: String,
    pub memory: u64,
    /// The server's and then the mapping's.
    options: Pairs,
}

impl Remote {
    /// Also gives the foreign table's options.
    pub unsafe fn of_table(relation: Oid, role: Oid) -> (Self, Pairs) {
        let table = pg_sys::GetForeignTable(relation);
        let options = pg::pairs((*table).options);
        let name = get(&options, "table").map(str::to_owned).unwrap_or_else(|| {
            let schema = pg_sys::get_namespace_name(pg_sys::get_rel_namespace(relation));
            format!("{}.{}", pg::text(schema), pg::text(pg_sys::get_rel_name(relation)))
        });
        let branch = get(&options, "branch").filter(|name| *name != "main").map(str::to_owned);
        (Self::new(Target { server: (*table).serverid.to_u32(), role: role.to_u32(), name, branch }), options)
    }

    pub unsafe fn new(target: Target) -> Self {
        if pg_sys::GetDatabaseEncoding() != pg_sys::pg_enc::PG_UTF8 as i32 {
            refuse("lakelet needs a database whose encoding is UTF8");
        }
        let (server, role) = (pg_sys::GetForeignServer(target.server.into()), Oid::from(target.role));
        let has_mapping = |role: Oid| {
            let (cache, none) = (pg_sys::SysCacheIdentifier::USERMAPPINGUSERSERVER as i32, 0.into());
            pg_sys::SearchSysCacheExists(cache, role.into(), (*server).serverid.into(), none, none)
        };
        let mapping = match has_mapping(role) || has_mapping(pg_sys::InvalidOid) {
            true => pg::pairs((*pg_sys::GetUserMapping(role, (*server).serverid)).options),
            false => Vec::new(),
        };
        let mut options = pg::pairs((*server).options);
        options::check_use((&options, (*server).owner), &mapping, role);
        let place =
            ["uri", "warehouse"].into_iter().filter_map(|name| Some(get(&options, name)?.trim_end_matches('/')));
        let mut location = place.chain([target.name.as_str()]).collect::<Vec<_>>().join("/");
        location.extend(target.branch.iter().flat_map(|branch| ["$branch_", branch]));
        options.extend(mapping.into_iter().filter(|(name, _)| name != MACHINE_CREDENTIALS));
        // Its owner chooses where requests go, so nothing of the server's environment may go with them.
        if !options::is_privileged((*server).owner) {
            options.extend(["ignore_environment", "aws_ec2_metadata_disabled"].map(|it| (it.into(), "true".into())));
        }
        Self { target, location, memory: settings::memory(), options }
    }

    pub fn name(&self) -> &str {
        &self.target.name
    }

    /// Like all that follow, it must run [apart](crate::threads).
    pub fn catalog(&self, cancel: &CancelToken) -> Result<(Catalog, Options)> {
        let (mut settings, mut options) =
            (Settings::new(), Arguments::default().take_options()?.cancel(cancel.clone()));
        for (name, value) in &self.options {
            match options::is_of_catalog(name) {
                true => settings.set(name, value),
                false => options = options.storage_option(name, value),
            }
        }
        Ok((Catalog::new("", &settings, &options)?, options))
    }

    pub fn options(&self, cancel: &CancelToken) -> Result<Options> {
        let (catalog, options) = self.catalog(cancel)?;
        Ok(self.target.branch.iter().fold(options.catalog(catalog).threads(1), Options::branch))
    }

    pub fn open(&self, cancel: &CancelToken, adjust: impl FnOnce(Options) -> Options) -> Result<Table> {
        Ok(Table::open(self.name(), &adjust(self.options(cancel)?))?)
    }
}
