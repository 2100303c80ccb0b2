//! Transactions, and the formats of our own that track them. `docs/internals/records.md` lists them.

pub mod claims;
pub mod copies;
mod gaps;
pub mod jobs;
pub mod keys;
pub mod message;
pub mod note;
pub mod positions;
pub mod records;
pub mod references;
pub mod tag_digest;
pub mod upkeep;
pub mod users;

use serde::{Deserialize, Serialize};

pub use gaps::{Gap, Gaps};

use crate::base::env::Id;
use crate::base::error::Result;
use crate::format::manifest::Entry;
use crate::format::paths;
use crate::format::snapshot::Snapshot;
use crate::model::schema::Layout;
use crate::table::Head;

/// Rows that are durable in data files, and not yet visible.
#[derive(Clone, Debug, PartialEq)]
pub struct Transaction {
    pub header: Header,
    /// Within a bucket, later files hold later rows.
    pub entries: Vec<Entry>,
    pub changelog: Vec<Entry>,
    pub gaps: Gaps,
    /// Whether its rows are to be removed from an append table. Its files are then only read, and never committed.
    pub retracts: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub id: Id,
    /// The newest snapshot before the first file was written. Only later ones can commit or void it.
    pub base: Base,
    pub expires_millis: i64,
    pub rows: u64,
    pub profile: Profile,
}

/// A snapshot by its id and by a checksum, since another engine's rollback frees ids for other snapshots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Base {
    pub id: u64,
    pub checksum: u32,
}

impl Header {
    /// Of a transaction that has no rows yet, and does not expire.
    pub fn begin(id: Id, head: &Head) -> Self {
        Self { id, base: Base::of(head.0.as_ref()), expires_millis: i64::MAX, rows: 0, profile: Profile::default() }
    }
}

impl Base {
    pub fn of(snapshot: Option<&Snapshot>) -> Self {
        snapshot.map_or(Self { id: 0, checksum: 0 }, |snapshot| Self { id: snapshot.id, checksum: snapshot.checksum() })
    }
}

/// Nanoseconds of work, summed over threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub convert: u64,
    pub encode: u64,
    pub storage: u64,
}

impl Transaction {
    pub fn empty(header: Header) -> Self {
        Self { header, entries: Vec::new(), changelog: Vec::new(), gaps: Gaps::default(), retracts: false }
    }

    pub fn files(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().chain(&self.changelog)
    }

    pub fn bytes(&self) -> u64 {
        self.entries.iter().map(|entry| entry.file.size).sum()
    }

    /// Its files and their indexes. Callers delete by these, so each must bear the transaction's name.
    pub fn paths(&self, layout: &Layout) -> Result<Vec<String>> {
        let mut all = Vec::new();
        for entry in self.files() {
            let is_own = |name: &String| !name.contains('/') && Id::within(name) == Some(self.header.id);
            let named = paths::entry_files(layout, entry)?.into_iter().zip(entry.file.names());
            all.extend(named.filter(|(_, name)| is_own(name)).map(|(path, _)| path));
        }
        Ok(all)
    }
}

impl Profile {
    pub fn add(&mut self, other: Self) {
        self.convert = self.convert.saturating_add(other.convert);
        self.encode = self.encode.saturating_add(other.encode);
        self.storage = self.storage.saturating_add(other.storage);
    }

    pub fn report(&self, retries: u32, files_rebased: u64, commit_nanos: u64) -> lakelet_contract::Profile {
        let millis = |nanos: u64| (nanos / 1000) as f64 / 1000.0;
        lakelet_contract::Profile {
            retries: retries.into(),
            files_rebased,
            convert_ms: millis(self.convert),
            encode_ms: millis(self.encode),
            storage_ms: millis(self.storage),
            commit_ms: millis(commit_nanos),
        }
    }
}
