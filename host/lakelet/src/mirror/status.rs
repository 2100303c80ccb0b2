//! How a run is getting on: for its caller, and for Prometheus.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::Serialize;

use super::Listener;
use crate::contract::CommitReport;
use crate::metrics::{Page, Serving};
use crate::sync::lock;
use crate::{Error, Result};

/// Something that a [`Mirror`](super::Mirror) has to say.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum MirrorEvent<'a> {
    /// A step, such as a table that was copied.
    Note(&'a str),
    /// Something that the user should look into, such as a table that was stopped.
    Warning(&'a str),
    /// It comes about once a second.
    Progress(&'a MirrorStatus),
}

/// What a run has done so far.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct MirrorStatus {
    /// By their names in the warehouse, as `database.table`.
    pub tables: BTreeMap<String, TableStatus>,
    /// Whether the source answers.
    pub connected: bool,
    /// How often it has not.
    pub outages: u64,
    /// The age of the oldest change that was read and is not committed, by the source's clock against ours.
    pub lag_seconds: f64,
    /// How many of Kafka's records are yet to be read.
    pub lag_records: Option<u64>,
    /// How much log PostgreSQL keeps for this mirror.
    pub log_bytes_kept: Option<u64>,
    /// How many records went to the table of rejects.
    pub rejected: u64,
}

/// What a run has done for one table.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct TableStatus {
    /// What is happening to it.
    pub state: TableState,
    /// How many rows its copies have read.
    pub rows_copied: u64,
    /// How many changed rows its commits took.
    pub changes: u64,
    /// How many commits it got.
    pub commits: u64,
    /// Why it is stopped.
    pub error: Option<String>,
}

/// What is happening to a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TableState {
    /// It is being copied, or waits for that.
    Copying,
    /// It gets the source's changes.
    #[default]
    Following,
    /// It stays as it is, until the cause is mended.
    Stopped,
}

pub struct Monitor {
    status: Arc<Mutex<MirrorStatus>>,
    listener: Option<Listener>,
}

impl Monitor {
    pub fn new(listener: Option<Listener>) -> Self {
        Self { status: Arc::default(), listener }
    }

    pub fn status(&self) -> MirrorStatus {
        lock(&self.status).clone()
    }

    pub fn change(&self, change: impl FnOnce(&mut MirrorStatus)) {
        change(&mut lock(&self.status));
    }

    pub fn table(&self, name: &str, change: impl FnOnce(&mut TableStatus)) {
        change(lock(&self.status).tables.entry(name.to_owned()).or_default());
    }

    pub fn committed(&self, name: &str, changes: u64, report: &CommitReport) {
        self.table(name, |table| (table.changes, table.commits) = (table.changes + changes, table.commits + 1));
        report.warnings().iter().for_each(|warning| self.warn(&format!("{name}: {warning}")));
    }

    pub fn outage(&self, error: &Error, wait: std::time::Duration) {
        self.change(|status| (status.connected, status.outages) = (false, status.outages + 1));
        self.warn(&format!("{error}; trying again in {:.1} s", wait.as_secs_f64()));
    }

    pub fn note(&self, text: &str) {
        self.tell(MirrorEvent::Note(text));
    }

    pub fn warn(&self, text: &str) {
        self.tell(MirrorEvent::Warning(text));
    }

    pub fn show_progress(&self) {
        self.tell(MirrorEvent::Progress(&self.status()));
    }

    fn tell(&self, event: MirrorEvent<'_>) {
        self.listener.iter().for_each(|listener| listener(event));
    }

    pub(super) fn serve(&self, address: &str) -> Result<Serving> {
        let status = self.status.clone();
        Serving::start(address, move || lock(&status).metrics()).inspect(|serving| self.note(&serving.announcement()))
    }
}

impl MirrorStatus {
    fn metrics(&self) -> Page {
        let mut page = Page::new("lakelet_sync");
        let mut add = |name, help, value: Option<u64>| page.add(name, help, value.map(|value| value as f64));
        add("connected", "Whether the source answers.", Some(self.connected.into()));
        add("outages_total", "Times that the source did not answer.", Some(self.outages));
        add("lag_records", "Kafka records that are yet to be read.", self.lag_records);
        add("log_kept_bytes", "Log that PostgreSQL keeps for this mirror.", self.log_bytes_kept);
        add("rejected_total", "Records that went to the table of rejects.", Some(self.rejected));
        page.add("lag_seconds", "Age of the oldest uncommitted change.", Some(self.lag_seconds));
        let mut add = |name, help, value: fn(&TableStatus) -> u64| {
            page.add_by_table(name, help, self.tables.iter().map(|(table, it)| (table, value(it))));
        };
        add("copying", "Whether the table is being copied.", |it| (it.state == TableState::Copying).into());
        add("stopped", "Whether the table is stopped.", |it| (it.state == TableState::Stopped).into());
        add("rows_copied_total", "Rows that copies have read.", |it| it.rows_copied);
        add("changes_total", "Changed rows that commits took.", |it| it.changes);
        add("commits_total", "Commits.", |it| it.commits);
        page
    }
}
