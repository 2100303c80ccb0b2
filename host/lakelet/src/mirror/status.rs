//! How a run is getting on: for its caller, and for Prometheus.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::Serialize;
use tiny_http::{Header, Response, Server};

use super::{Listener, spawn};
use crate::contract::CommitReport;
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

/// Serves metrics until it is dropped.
pub struct Serving(Arc<Server>);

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

    pub fn serve(&self, address: &str) -> Result<Serving> {
        let failed = |error| Error::invalid(format!("--metrics: cannot listen at {address}, as HOST:PORT: {error}"));
        let server = Arc::new(Server::http(address).map_err(failed)?);
        self.note(&format!("Serving metrics at http://{}/metrics", server.server_addr()));
        let (serving, status) = (Serving(server.clone()), self.status.clone());
        spawn("metrics", move || {
            for request in server.incoming_requests() {
                let mut response = Response::from_string(lock(&status).metrics());
                let kind = Header::from_bytes("Content-Type", "text/plain; version=0.0.4; charset=utf-8");
                kind.into_iter().for_each(|header| response.add_header(header));
                // A scraper that has hung up will ask again.
                let _ = request.respond(response);
            }
        })?;
        Ok(serving)
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        self.0.unblock();
    }
}

impl MirrorStatus {
    /// In Prometheus's text format.
    fn metrics(&self) -> String {
        let mut text = String::new();
        let mut add = |name: &str, help: &str, samples: Vec<(String, f64)>| {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            text += &format!("# HELP lakelet_sync_{name} {help}\n# TYPE lakelet_sync_{name} {kind}\n");
            text.extend(samples.iter().map(|(labels, value)| format!("lakelet_sync_{name}{labels} {value}\n")));
        };
        let one = |value: Option<u64>| Vec::from_iter(value.map(|value| (String::new(), value as f64)));
        add("connected", "Whether the source answers.", one(Some(self.connected.into())));
        add("outages_total", "Times that the source did not answer.", one(Some(self.outages)));
        add("lag_seconds", "Age of the oldest uncommitted change.", vec![(String::new(), self.lag_seconds)]);
        add("lag_records", "Kafka records that are yet to be read.", one(self.lag_records));
        add("log_kept_bytes", "Log that PostgreSQL keeps for this mirror.", one(self.log_bytes_kept));
        add("rejected_total", "Records that went to the table of rejects.", one(Some(self.rejected)));
        let each = |value: fn(&TableStatus) -> u64| {
            let label = |name: &str| name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            self.tables.iter().map(|(name, it)| (format!("{{table=\"{}\"}}", label(name)), value(it) as f64)).collect()
        };
        add("copying", "Whether the table is being copied.", each(|it| (it.state == TableState::Copying).into()));
        add("stopped", "Whether the table is stopped.", each(|it| (it.state == TableState::Stopped).into()));
        add("rows_copied_total", "Rows that copies have read.", each(|it| it.rows_copied));
        add("changes_total", "Changed rows that commits took.", each(|it| it.changes));
        add("commits_total", "Commits.", each(|it| it.commits));
        text
    }
}
