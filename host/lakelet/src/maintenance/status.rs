//! What passes have done: for the caller, and for Prometheus.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::Serialize;

use crate::contract::{MaintainReport, Step};
use crate::metrics::Page;

/// One pass of a [`Maintenance`](super::Maintenance) over the tables.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Pass {
    /// How many tables it looked at.
    pub tables: u64,
    /// How many of the turns failed.
    pub failed: u64,
    /// The work on each table that needed any. One with much to do has several turns.
    pub turns: Vec<TableUpkeep>,
    /// The tables whose work the bounds have left for later.
    pub left: Vec<String>,
    /// How long it took.
    pub seconds: f64,
}

/// One table's turn in a [`Pass`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TableUpkeep {
    /// As `database.table`.
    pub table: String,
    /// Why the table, or some of its steps, failed.
    pub errors: Vec<String>,
    /// What was done, unless the table failed as a whole.
    pub report: Option<MaintainReport>,
}

#[derive(Default)]
pub(super) struct Totals {
    passes: u64,
    failed_passes: u64,
    last: Option<(Pass, f64)>,
    files_compacted: u64,
    bytes_read: u64,
    snapshots_expired: u64,
    bytes_removed: u64,
}

impl Totals {
    /// Takes nothing for a pass that failed.
    pub fn add(&mut self, pass: Option<&Pass>) {
        (self.passes, self.failed_passes) = (self.passes + 1, self.failed_passes + u64::from(pass.is_none()));
        let Some(pass) = pass else { return };
        for report in pass.turns.iter().filter_map(|turn| turn.report.as_ref()) {
            let (expiry, cleaning) =
                (report.expiry.as_ref().and_then(Step::done), report.cleaning.as_ref().and_then(Step::done));
            self.files_compacted += report.compaction.as_ref().and_then(Step::done).map_or(0, |it| it.files_removed);
            self.bytes_read += report.bytes_read;
            self.snapshots_expired += expiry.map_or(0, |it| it.snapshots);
            self.bytes_removed += expiry.map_or(0, |it| it.bytes) + cleaning.map_or(0, |it| it.bytes);
        }
        self.last =
            Some((pass.clone(), SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()));
    }

    pub fn metrics(&self) -> Page {
        let (mut page, last) = (Page::new("lakelet_maintain"), self.last.as_ref().map(|(pass, _)| pass));
        for (name, help, count) in [
            ("passes_total", "Passes over the tables.", self.passes),
            ("failed_passes_total", "Passes that could not list the tables.", self.failed_passes),
            ("files_compacted_total", "Data files that compactions replaced.", self.files_compacted),
            ("read_bytes_total", "Bytes of data files that compactions read.", self.bytes_read),
            ("snapshots_expired_total", "Snapshots that expired.", self.snapshots_expired),
            ("removed_bytes_total", "Bytes that expiry and cleaning removed.", self.bytes_removed),
        ] {
            page.add(name, help, Some(count as f64));
        }
        page.add("last_pass_timestamp_seconds", "When the last pass ended.", self.last.as_ref().map(|(_, time)| *time));
        page.add("last_pass_seconds", "How long it took.", last.map(|pass| pass.seconds));
        page.add("tables", "Tables that it looked at.", last.map(|pass| pass.tables as f64));
        page.add("tables_left", "Tables that its bounds left for later.", last.map(|pass| pass.left.len() as f64));
        let failed = last.into_iter().flat_map(|pass| &pass.turns).filter(|turn| !turn.errors.is_empty());
        let failed = BTreeMap::from_iter(failed.map(|turn| (&turn.table, 1)));
        page.add("tables_failed", "Tables that failed in it.", last.map(|_| failed.len() as f64));
        page.add_by_table("table_failed", "It is 1 for each table that failed in the last pass.", failed.into_iter());
        page
    }
}
