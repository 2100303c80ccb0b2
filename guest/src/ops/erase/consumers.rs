//! Consumers hold the snapshots that they have yet to read.

use lakelet_contract::Millis;

use super::Erasure;
use crate::base::error::Result;
use crate::format::snapshot::Snapshot;
use crate::table::consumers::{self, consumer};
use crate::table::transaction::note::Note;

pub struct Consumer {
    pub id: String,
    /// Whether it has stored its place within the hour, and so is worth waiting for.
    pub is_active: bool,
    /// Whether there are changes for it in the snapshots that must go.
    pub is_behind: bool,
}

impl Erasure<'_> {
    /// Those that hold a snapshot before this one.
    pub(super) fn consumers_before(&self, floor: u64) -> Result<Vec<Consumer>> {
        let (table, streams_overwrites, mut found) = (self.table, self.streams_overwrites()?, Vec::new());
        for consumers::Consumer { id, next, modified } in consumers::list(table)? {
            let next = next?;
            // A statement's changes are read from the snapshot before it.
            let at_floor = table.snapshots(floor..=floor)?.pop().flatten().filter(|_| next <= floor);
            let mut is_behind = at_floor.map_or(Ok(false), |snapshot| is_statement(&snapshot))?;
            if next < floor || is_behind {
                let expired = table.walk_back(next..=floor - 1, |snapshot| {
                    is_behind |= is_statement(&snapshot)? || has_changes(&snapshot, streams_overwrites);
                    Ok(!is_behind)
                })?;
                let is_active = modified > table.platform().now().saturating_sub(Millis::HOUR);
                found.push(Consumer { id, is_active, is_behind: is_behind || expired.is_some() });
            }
        }
        Ok(found)
    }

    /// A running reader keeps its place in memory too, so it gets time to move by itself.
    pub(super) fn move_consumers(&mut self, floor: u64) -> Result<()> {
        let mut waiting = Vec::new();
        self.wait_until(&mut || {
            waiting = self.consumers_before(floor)?;
            Ok(!waiting.iter().any(|consumer| consumer.is_active))
        })?;
        for Consumer { id, .. } in waiting.into_iter().filter(|consumer| !consumer.is_behind) {
            consumer(self.table, &id, Some(floor))?;
            self.report.consumers.push(id);
        }
        Ok(())
    }

    pub(super) fn streams_overwrites(&self) -> Result<bool> {
        let option = if self.layout.has_key() { "streaming-read-overwrite" } else { "streaming-read-append-overwrite" };
        self.layout.schema.options.flag(option, false)
    }
}

fn is_statement(snapshot: &Snapshot) -> Result<bool> {
    Ok(Note::of(snapshot)?.is_some_and(|note| note.changes_rows))
}

fn has_changes(snapshot: &Snapshot, streams_overwrites: bool) -> bool {
    snapshot.changelog_manifest_list.is_some()
        || snapshot.commit_kind == "APPEND" && snapshot.delta_record_count != Some(0)
        || snapshot.commit_kind == "OVERWRITE" && streams_overwrites
}
