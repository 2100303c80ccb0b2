//! A transaction's change to one table, and how it lands once. All of this runs apart from the backend's thread.

use lakelet::{Message, Report, Settings, Table};
use lakelet_plugin::Result;

use crate::remote::Target;

#[derive(Clone, Default)]
pub struct Change {
    /// Whether the rows take the place of all others.
    pub truncates: bool,
    /// Joined end to end.
    pub messages: Vec<u8>,
}

/// The newest change that PostgreSQL has committed to a table.
#[derive(Clone)]
pub struct Entry {
    pub target: Target,
    /// With `number`, the commit's identifier.
    pub user: String,
    pub number: i64,
    /// Absent once it is known to have landed.
    pub change: Option<Change>,
}

impl Change {
    pub fn commit(&self, table: &Table, committer: &Settings, settings: Settings) -> Result<Report> {
        let (mut committer, message) = (table.committer(committer)?, Message::from_bytes(self.messages.clone()));
        Ok(match self.truncates {
            true if self.messages.is_empty() => committer.truncate(&settings)?,
            true => committer.commit(&[message], &settings.with("overwrite", "table"))?,
            false => committer.commit(&[message], &settings)?,
        })
    }
}

/// For a commit to a draft.
pub fn without_upkeep() -> Settings {
    Settings::new().with("compact", false).with("expire", false)
}

/// Tables with deletion vectors show rows only after a compaction.
pub fn make_visible(draft: &Table, report: &Report) -> Result<()> {
    if !report.visible {
        draft.compact(&Settings::new().with("beside-live-writer", true))?;
    }
    Ok(())
}

impl Entry {
    pub fn last_landed(&self, table: &Table) -> Result<i64> {
        Ok(table.committer(&Settings::new().with("user", &self.user))?.last_identifier()?.unwrap_or(0))
    }

    /// Gives nothing if it has landed before.
    pub fn publish_if_due(&self, table: &Table, committer: Settings) -> Result<Option<Report>> {
        match &self.change {
            Some(change) if self.last_landed(table)? < self.number => self.publish(change, table, committer).map(Some),
            _ => Ok(None),
        }
    }

    /// PostgreSQL has committed it, so it is too late for any refusal that can be waived.
    pub fn publish(&self, change: &Change, table: &Table, committer: Settings) -> Result<Report> {
        let committer = committer.with("user", &self.user).with("beside-live-writer", true);
        change.commit(table, &committer, Settings::new().with("identifier", self.number))
    }
}
