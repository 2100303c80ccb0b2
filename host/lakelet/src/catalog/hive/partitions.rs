//! The metastore's list of a table's partitions, under `metastore.partitioned-table`. The component says what changes.

use serde::Deserialize;

use super::arguments;
use super::client::{Client, Fault};
use super::entry::{TableEntry, now};
use super::thrift::Record;
use crate::catalog::name::Name;
use crate::catalog::store::fact;
use crate::storage::{Context, Failure, Outcome};
use crate::{Error, Result};

const PARTITIONS_AT_ONCE: usize = 300;

#[derive(Clone, Deserialize)]
pub(super) struct Partition {
    values: Vec<String>,
    folder: String,
}

impl Partition {
    pub fn list(context: &Context, name: &str) -> Outcome<Vec<Self>> {
        let list = fact(context, name).map_or(Ok(Vec::new()), serde_json::from_str::<Vec<Self>>).ok();
        list.filter(|list| list.iter().all(Self::lies_within_table))
            .ok_or_else(|| Failure::denied(format!("`{name}` is no list of this table's partitions")))
    }

    /// The metastore makes the folder, and Hive's readers go there.
    fn lies_within_table(&self) -> bool {
        self.folder.strip_suffix('/').is_some_and(|path| path.split('/').all(|part| !["", ".", ".."].contains(&part)))
    }
}

impl Client {
    /// Those that the metastore has stay as they are.
    pub(super) fn add_partitions(&mut self, name: &Name, table: &TableEntry, partitions: &[Partition]) -> Result<()> {
        let describe = |partition: &Partition| {
            let (storage, properties) = table.place_partition(&partition.folder)?;
            let record = Record::default().with(1, &partition.values[..]);
            let record = record.with(2, name.database.as_str()).with(3, name.table.as_str());
            Some(record.with(4, now()).with(5, now()).with(6, storage).with(7, properties))
        };
        for some in partitions.chunks(PARTITIONS_AT_ONCE) {
            let records: Option<Vec<_>> = some.iter().map(describe).collect();
            let records =
                records.ok_or_else(|| Error::invalid(format!("the metastore has no location for `{name}`")))?;
            let (if_absent, needs_result) = (true, false);
            let request = arguments(name).with(3, records).with(4, if_absent).with(5, needs_result);
            self.ask("add_partitions_req", &Record::default().with(1, request))?;
        }
        Ok(())
    }

    /// Leaves the files, which older snapshots need. `gone` gets those that were listed, also after a failure.
    pub(super) fn drop_partitions(
        &mut self,
        name: &Name,
        partitions: &[Partition],
        gone: &mut Vec<Partition>,
    ) -> Result<()> {
        for partition in partitions {
            match self.ask("drop_partition", &arguments(name).with(3, &partition.values[..]).with(4, false)) {
                Ok(_) => gone.push(partition.clone()),
                Err(Fault::Thrown(1, _)) => {}
                Err(fault) => return Err(fault.into()),
            }
        }
        Ok(())
    }
}
