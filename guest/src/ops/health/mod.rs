//! Says from metadata why a table is big, slow or stale.

mod files;
mod findings;
mod storage;

use std::collections::BTreeSet;

use lakelet_contract::{Health, OtherWriter, Settings};

use super::compact::Compaction;
use super::consumers::consumers;
use crate::base::error::Result;
use crate::commit::find_ledger;
use crate::format::paths::file_name;
use crate::table::transaction::jobs::Job;
use crate::table::{Scope, Table};

pub fn health(table: &Table, settings: Settings) -> Result<Health> {
    settings.parse::<()>()?;
    table.at_head(None, |head| {
        let layout = table.layout_at(table.schema().id)?;
        let writer = |job: Job| OtherWriter {
            user: job.user,
            snapshot: job.snapshot,
            time_millis: job.millis,
            compacts: job.compacts,
        };
        let mut health = Health {
            snapshot: head.0.as_ref().map(|snapshot| snapshot.id),
            time_millis: head.0.as_ref().map(|snapshot| snapshot.time_millis),
            consumers: consumers(table, Settings::default())?.consumers,
            writers: find_ledger(table, head)?.jobs.into_iter().map(writer).collect(),
            ..Health::default()
        };
        let (live, objects) = (table.live_files(&layout, head, &Scope::Table)?, table.storage.list("")?);
        let stored = BTreeSet::from_iter(objects.iter().map(|object| file_name(&object.path)));
        let missing =
            live.iter().filter(|it| it.file.external_path.is_none() && !stored.contains(&*it.file.name)).count();
        files::describe(&layout, live, &mut health)?;
        storage::split(table, (&layout, head), objects, &mut health)?;
        let due = table.writable_layout().ok().map(|layout| Compaction::due(table, &layout, head)).transpose()?;
        health.findings = findings::of(table, &layout, &health, due.unwrap_or_default(), missing)?;
        health.healthy = health.findings.iter().all(|finding| !finding.warning);
        Ok(health)
    })
}
