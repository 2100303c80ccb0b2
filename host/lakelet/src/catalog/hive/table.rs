//! One table of a Hive metastore: its snapshots and schemas are published under its lock.

use std::sync::Arc;

use serde_json::Value;

use super::Hive;
use super::client::{Client, Fault};
use super::entry::{Placement, TableEntry};
use super::partitions::Partition;
use super::thrift::Record;
use crate::catalog::name::Name;
use crate::catalog::store::{CatalogTable, Entry, json_object, read_optional};
use crate::catalog::{as_failure, exists, no_table};
use crate::storage::{Context, Outcome, PublishOutcome, Store};
use crate::{CancelToken, Result};

/// How often a publish in doubt is sent again before the lock is given back.
const RESENDS: usize = 2;

pub(super) struct HiveTable {
    pub hive: Hive,
    pub name: Name,
    pub files: Arc<dyn Store>,
    /// Present if the first schema is to enter the table in the metastore.
    pub new: Option<Placement>,
    pub cancel: CancelToken,
}

impl HiveTable {
    fn locked(&self, entry: &Entry, work: impl FnOnce() -> Outcome<PublishOutcome>) -> Outcome<PublishOutcome> {
        let Hive { locking, servers, .. } = &self.hive;
        locking.around(servers, (&self.name, entry.branch), &self.cancel, work).map_err(as_failure)?
    }

    /// Java's `RenamingSnapshotCommit` checks that a file is absent and then overwrites it, so a request that lands
    /// after we free the lock could be lost.
    fn publish_file(&self, path: &str, bytes: &[u8]) -> Outcome<PublishOutcome> {
        let mut outcome = self.files.publish(path, bytes.to_vec())?;
        for _ in 0..RESENDS {
            if outcome == PublishOutcome::Unknown {
                outcome = self.files.publish(path, bytes.to_vec()).unwrap_or(outcome);
            }
        }
        Ok(outcome)
    }

    /// The list changes first, since a failure after the snapshot could neither be reported nor mended by a repeat.
    fn publish_with_partitions(
        &self,
        path: &str,
        bytes: &[u8],
        written: &[Partition],
        dropped: &[Partition],
    ) -> Outcome<PublishOutcome> {
        let mut client = self.hive.servers.client();
        let standing = client.entry(&self.name).and_then(|it| it.ok_or_else(|| no_table(&self.name)));
        let standing = standing.map_err(as_failure)?;
        // The option was set outside this catalog, and a metastore gives no partitions to a table that it has.
        if standing.partition_keys().is_empty() {
            return self.publish_file(path, bytes);
        }
        if read_optional(&*self.files, path)?.is_some() {
            return Ok(PublishOutcome::Exists);
        }
        let mut gone = Vec::new();
        let outcome = (client.add_partitions(&self.name, &standing, written))
            .and_then(|()| client.drop_partitions(&self.name, dropped, &mut gone))
            .map_err(as_failure)
            .and_then(|()| self.publish_file(path, bytes));
        let is_ours = || matches!(read_optional(&*self.files, path), Ok(Some(found)) if found == bytes);
        if !gone.is_empty() && !matches!(outcome, Ok(PublishOutcome::Created)) && !is_ours() {
            let _ = client.add_partitions(&self.name, &standing, &gone);
        }
        outcome
    }

    /// The metastore goes first. It may refuse a schema, and unlike a schema's file its entry can be taken back.
    fn enter_and_publish(&self, entry: &Entry, bytes: &[u8]) -> Outcome<PublishOutcome> {
        if read_optional(&*self.files, entry.path)?.is_some() {
            return Ok(PublishOutcome::Exists);
        }
        let schema = json_object(entry.path, bytes)?;
        let before = entry.previous().map(|path| read_optional(&*self.files, &path)).transpose()?.flatten();
        let before = before.map_or(Ok(Value::Null), |bytes| json_object("the last schema", &bytes))?;
        let mut client = self.hive.servers.client();
        let standing = client.entry(&self.name).map_err(as_failure)?;
        let entered = self.enter(&mut client, standing.as_ref(), &before, &schema);
        let is_entered = entered.is_ok();
        let outcome = entered.map_err(as_failure).and_then(|()| self.publish_file(entry.path, bytes));
        if outcome.is_err() {
            let _ = match &standing {
                Some(standing) => client.alter(&self.name, standing),
                None if is_entered => client.drop_entry(&self.name),
                None => Ok(()),
            };
        }
        outcome
    }

    fn enter(&self, client: &mut Client, standing: Option<&TableEntry>, before: &Value, schema: &Value) -> Result<()> {
        let with_schema = |entry: &TableEntry| entry.with_schema(before, schema, self.hive.syncs_all_properties);
        match (standing, self.new.as_ref().filter(|_| before.is_null())) {
            (Some(standing), Some(placement)) if !standing.is_at(placement) => Err(exists("table", &self.name)),
            (Some(standing), _) => client.alter(&self.name, &with_schema(standing)?),
            (None, Some(placement)) => {
                let entry = TableEntry::new(&self.name, &self.hive.servers.user, placement);
                let entry = with_schema(&entry.with_partition_keys(schema)?)?;
                match client.call("create_table", &Record::default().with(1, entry.0)) {
                    Err(Fault::Unclear(_)) if client.entry(&self.name)?.is_some_and(|it| it.is_at(placement)) => Ok(()),
                    answer => answer.map(drop).map_err(Fault::of_change),
                }
            }
            (None, None) => Err(no_table(&self.name)),
        }
    }
}

impl CatalogTable for HiveTable {
    fn files(&self) -> Outcome<Arc<dyn Store>> {
        Ok(Arc::clone(&self.files))
    }

    fn publish_snapshot(&self, entry: &Entry, bytes: Vec<u8>, context: &Context) -> Outcome<PublishOutcome> {
        let [written, dropped] =
            ["partitions-written", "partitions-dropped"].map(|name| Partition::list(context, name));
        let (written, dropped) = (written?, dropped?);
        self.locked(entry, || match written.is_empty() && dropped.is_empty() {
            true => self.publish_file(entry.path, &bytes),
            false => self.publish_with_partitions(entry.path, &bytes, &written, &dropped),
        })
    }

    fn publish_schema(&self, entry: &Entry, bytes: Vec<u8>, _: &Context) -> Outcome<PublishOutcome> {
        self.locked(entry, || match entry.branch {
            Some(_) => self.publish_file(entry.path, &bytes),
            None => self.enter_and_publish(entry, &bytes),
        })
    }
}
