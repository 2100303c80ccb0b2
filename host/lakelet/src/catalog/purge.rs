//! Deletes a dropped table's files. The component first proves that each is the table's.

use std::sync::Arc;

use super::name::Name;
use crate::session::Session;
use crate::storage::{Store, storage_error};
use crate::{Error, ErrorKind, Options, Result, Settings, Table};

/// A table whose folder held nothing else when it was looked at.
pub(super) struct Purge {
    table: Table,
    files: Arc<dyn Store>,
}

impl Purge {
    /// Gives nothing if the folder holds no table.
    pub fn prepare(name: &Name, files: Arc<dyn Store>, options: &Options) -> Result<Option<Self>> {
        let mut options = options.clone();
        options.branch = None;
        let purge = match Session::on(super::with_iceberg(Arc::clone(&files), None, &options), None, &options) {
            Ok(session) => Self { table: Table { session }, files },
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(refusal(name, &error)),
        };
        purge.call(true).map_err(|error| refusal(name, &error))?;
        Ok(Some(purge))
    }

    /// For a table that a catalog knows, whose folder must hold that table or nothing.
    pub fn prepare_known(name: &Name, files: Arc<dyn Store>, options: &Options) -> Result<Option<Self>> {
        if let Some(purge) = Self::prepare(name, Arc::clone(&files), options)? {
            return Ok(Some(purge));
        }
        let Some(other) = files.list("").next().transpose().map_err(storage_error)? else { return Ok(None) };
        let cause = format!("its folder holds no table, but {}; empty the folder, and drop it again", other.path);
        Err(refusal(name, &Error::invalid(cause)))
    }

    pub fn run(self) -> Result<()> {
        self.call(false)?;
        self.files.remove_empty_folders("").map_err(storage_error)
    }

    fn call(&self, dry_run: bool) -> Result<()> {
        let settings = Settings::new().with("dry-run", dry_run);
        self.table.ask(|store, guest, table| guest.call_purge(store, table, &settings.pairs)).map(drop)
    }
}

fn refusal(name: &Name, cause: &Error) -> Error {
    Error::new(cause.kind(), format!("cannot drop `{name}`: {}", cause.message()))
}
