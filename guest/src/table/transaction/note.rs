//! What each of our snapshots says of itself, in one of its properties.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::jobs::Job;
use super::keys::Keys;
use super::positions::Positions;
use super::records::{decode, encode};
use super::users::UserFile;
use crate::base::env::Id;
use crate::base::error::{Error, Result};
use crate::format::manifest::Entry;
use crate::format::snapshot::Snapshot;

const PROPERTY: &str = "lakelet.commit";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Note {
    /// The transactions that this snapshot commits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub transactions: Vec<Id>,
    /// Present on a barrier: the transactions that no later snapshot may commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub void: Option<Vec<Id>>,
    /// The digest of a statement, by which a repeat is told from another one under the same identifier.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub statement: Option<u16>,
    /// Whether this is a statement whose changes are read from the snapshot before it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changes_rows: bool,
    /// No snapshot after that one, up to this one, is a barrier.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_void: Option<u64>,
    /// Whether other writers were waiting for their turns, so that a new one had better join them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub queue: bool,
    /// Present if it needs all else that its parent needs, lists aside: the index manifest and the index files that it
    /// replaces, by path and size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<Vec<(String, u64)>>,
    pub result: Tally,
    #[serde(flatten)]
    pub ledger: Ledger,
}

/// What every note carries on from the one before.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// The last commits of the named users that committed most recently.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub users: BTreeMap<String, CommitInfo>,
    /// Those of the other users, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub user_files: Vec<UserFile>,
    #[serde(default, skip_serializing_if = "Keys::is_empty")]
    pub keys: Keys,
    /// Counts the commits that stored a copy of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copies: Option<u64>,
    /// Snapshots whose commits are entered here, though nothing shows whether they landed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubtful: Vec<u64>,
    /// The streaming jobs of other engines that may still be running, the latest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub jobs: Vec<Job>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub positions: Positions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub rows: u64,
    pub files: u64,
    pub bytes: u64,
    pub files_removed: u64,
}

/// A commit that is in the table.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommitInfo {
    pub identifier: i64,
    pub snapshot: u64,
    pub result: Tally,
}

impl Note {
    /// Other engines' snapshots have none.
    pub fn of(snapshot: &Snapshot) -> Result<Option<Self>> {
        let json = snapshot.properties.as_ref().and_then(|properties| properties.get(PROPERTY));
        json.map(|json| decode(&Snapshot::path(snapshot.id), json.as_bytes(), Ledger::NEWEST_VERSION)).transpose()
    }

    pub fn properties(&self) -> Result<BTreeMap<String, String>> {
        Ok([(PROPERTY.to_owned(), encode(self, self.ledger.version())?)].into())
    }
}

impl Ledger {
    pub const NEWEST_VERSION: u32 = 3;

    /// That of a record which holds it. A reader that knows of no user files or positions would forget them.
    pub fn version(&self) -> u32 {
        match (self.positions.is_empty(), self.user_files.is_empty()) {
            (true, true) => 1,
            (true, false) => 2,
            (false, _) => Self::NEWEST_VERSION,
        }
    }

    /// The key files and user files that it needs.
    pub fn file_names(&self) -> impl Iterator<Item = &String> {
        self.keys.file_names().chain(self.user_files.iter().map(|file| &file.name))
    }

    /// Refuses to say that a commit has landed if it may not have.
    pub fn check_certain(&self, snapshot: u64) -> Result<()> {
        if !self.doubtful.contains(&snapshot) {
            return Ok(());
        }
        Err(Error::conflict(format!(
            "cannot tell whether the commit of snapshot {snapshot} landed, since its writer died just then and another \
            engine has expired that snapshot; look for its rows, and go on with a higher identifier or with new keys"
        )))
    }
}

impl Tally {
    /// Of a snapshot that adds these files, and removes so many.
    pub fn of(added: &[Entry], files_removed: usize) -> Self {
        Self {
            rows: added.iter().map(|entry| entry.file.rows).sum(),
            files: added.len() as u64,
            bytes: added.iter().map(|entry| entry.file.size).sum(),
            files_removed: files_removed as u64,
        }
    }
}

impl CommitInfo {
    pub fn new(snapshot: &Snapshot, result: Tally) -> Self {
        Self { identifier: snapshot.commit_identifier, snapshot: snapshot.id, result }
    }
}
