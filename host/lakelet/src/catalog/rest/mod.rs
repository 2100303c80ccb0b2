//! Paimon's REST catalog, which makes a table's snapshots, schemas and branches itself.

mod client;
mod dlf;
mod iceberg;
mod table;
mod vended;

use std::sync::{Arc, OnceLock};

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use self::client::Client;
pub(super) use self::iceberg::register_iceberg;
use self::table::RestTable;
use super::config::Config;
use super::name::Name;
use super::purge::Purge;
use super::store::{CatalogStore, read_optional};
use super::warehouse::refuse_own_path;
use super::{Backend, Located, exists, no_database, no_table, require};
use crate::session::{Definition, Session};
use crate::storage::{ScratchStore, Store, storage_error};
use crate::{Access, Error, ErrorKind, Options, Result};

pub(super) struct Rest {
    /// With the user's options alone.
    unconfigured: Client,
    configured: OnceLock<Arc<Client>>,
}

/// What the catalog says of a table.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Description {
    id: Option<String>,
    path: String,
    #[serde(default)]
    is_external: bool,
    #[serde(default)]
    schema_id: u64,
    #[serde(default)]
    schema: Value,
}

impl Rest {
    pub fn new(config: Config) -> Result<Self> {
        Ok(Self { unconfigured: Client::new(config)?, configured: OnceLock::new() })
    }

    fn client(&self, options: &Options) -> Result<&Arc<Client>> {
        if let Some(client) = self.configured.get() {
            return Ok(client);
        }
        let client = self.unconfigured.configured(&options.cancel)?;
        Ok(self.configured.get_or_init(|| Arc::new(client)))
    }
}

impl Backend for Rest {
    fn databases(&self, options: &Options) -> Result<Vec<String>> {
        Ok(self.client(options)?.list(&["databases"], &options.cancel)?)
    }

    fn create_database(&self, database: &str, options: &Options) -> Result<()> {
        let request = json!({"name": database, "options": {}});
        match self.client(options)?.send(Method::POST, &["databases"], Some(&request), &options.cancel) {
            Err(fault) if fault.is(409) => Err(exists("database", database)),
            answer => Ok(answer.map(drop)?),
        }
    }

    fn drop_database(&self, database: &str, _cascade: bool, options: &Options) -> Result<()> {
        let answer = self.client(options)?.send(Method::DELETE, &["databases", database], None, &options.cancel);
        answer.map(drop).map_err(|fault| fault.or_missing(|| no_database(database)))
    }

    fn tables(&self, database: &str, options: &Options) -> Result<Vec<String>> {
        let tables = self.client(options)?.list(&["databases", database, "tables"], &options.cancel);
        tables.map_err(|fault| fault.or_missing(|| no_database(database)))
    }

    fn prepare_drop(&self, name: &Name, options: &Options) -> Result<Option<Purge>> {
        let path = ["databases", &name.database, "tables", &name.table];
        let described = self.client(options)?.get::<Description>(&path, &options.cancel);
        if described.map_err(|fault| fault.or_missing(|| no_table(name)))?.is_external {
            return Ok(None);
        }
        Purge::prepare_known(name, self.open_table(name, options)?, options)
    }

    /// The server deletes the table's whole folder.
    fn drop_table(&self, name: &Name, options: &Options) -> Result<()> {
        self.prepare_drop(name, options)?;
        let path = ["databases", &name.database, "tables", &name.table];
        let answer = self.client(options)?.send(Method::DELETE, &path, None, &options.cancel);
        answer.map(drop).map_err(|fault| fault.or_missing(|| no_table(name)))
    }

    fn rename_table(&self, name: &Name, new: &Name, options: &Options) -> Result<()> {
        let identifier = |name: &Name| json!({"database": name.database, "object": name.table});
        let request = json!({"source": identifier(name), "destination": identifier(new)});
        match self.client(options)?.send(Method::POST, &["tables", "rename"], Some(&request), &options.cancel) {
            Err(fault) if fault.is(409) => Err(exists("table", new)),
            answer => answer.map(drop).map_err(|fault| fault.or_missing(|| no_table(name))),
        }
    }

    fn open_table(&self, name: &Name, options: &Options) -> Result<Arc<dyn Store>> {
        Ok(Arc::new(CatalogStore(RestTable::open(self.client(options)?, name, options)?)))
    }

    /// Only the catalog knows where the files will lie, so the table is made at once, `deferred` or not.
    fn create_table(&self, name: &Name, definition: Definition, options: &Options) -> Result<Located> {
        require(options, Access::WRITE, "make a table")?;
        let client = self.client(options)?;
        let definition = client.config.with_table_defaults(definition);
        refuse_own_path(&definition)?;
        let schema = first_schema(definition, options)?;
        let members = ["fields", "partitionKeys", "primaryKeys", "options", "comment"];
        let request = json!({
            "identifier": {"database": name.database, "object": name.table},
            "schema": Value::from_iter(members.map(|member| (member, schema[member].clone()))),
        });
        match client.send(Method::POST, &["databases", &name.database, "tables"], Some(&request), &options.cancel) {
            Ok(_) => Ok((self.open_table(name, options)?, None)),
            Err(fault) if fault.is(409) => Err(exists("table", name)),
            Err(fault) => Err(fault.or_missing(|| no_database(&name.database))),
        }
    }
}

/// Has the component make the table in scratch space, so that it does all parsing and checking.
fn first_schema(mut definition: Definition, options: &Options) -> Result<Value> {
    const MEMORY: u64 = 16 << 20;
    definition.settings.pairs.retain(|(key, _)| key != "deferred");
    let scratch = Arc::new(ScratchStore::new(MEMORY, options.scratch_folder()));
    Session::on(scratch.clone(), Some(definition), options)?;
    let schema = read_optional(&*scratch, "schema/schema-0").map_err(storage_error)?.unwrap_or_default();
    let schema = serde_json::from_slice(&schema).ok().filter(Value::is_object);
    schema.ok_or_else(|| Error::new(ErrorKind::Internal, "the component made no schema"))
}
