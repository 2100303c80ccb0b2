//! Our own small files, under `_lakelet/`. Each is a JSON object with a `version`.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::note::{CommitInfo, Ledger};
use crate::base::env::{Id, Storage};
use crate::base::error::{Error, Result};
use crate::format::snapshot::Snapshot;
use crate::table::{Floor, Table};

pub const FOLDER: &str = "_lakelet";
pub const LEASES: &str = "_lakelet/transactions";
pub const PINS: &str = "_lakelet/pins";
pub const USERS: &str = "_lakelet/users";
/// Only a backup has it.
pub const BACKUP_ORIGIN: &str = "_lakelet/backup/origin";
const VERSION: u32 = 1;

/// Says that a transaction is open, and until when `clean` must leave its files alone.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub expires_millis: i64,
}

/// Says that files of these transactions may be deleted at any moment. It stands from
/// before their barrier until after the deletion, for those who find the barrier expired.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    pub transactions: Vec<Id>,
}

/// A user's place in the ledger, as release 0.1.0 stored it in place of a copy of the whole.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct LastCommit {
    pub user: String,
    pub landed: CommitInfo,
}

/// An empty object that says that a committer may have committed copies of a transaction's files.
#[derive(Serialize)]
pub struct Rebased {}

/// Keeps a snapshot's files while its tag is being made.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub snapshot: Snapshot,
}

/// Claims a branch's name.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub id: Id,
    /// The tag of the main branch that keeps the files with which it began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
}

/// The record of a floor, which stands in for the snapshots below it.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Expiry {
    /// The floor before this one.
    pub first: u64,
    /// Those of the snapshots up to the floor, which is the last.
    pub checksums: Vec<u32>,
    /// As it stood at the floor.
    pub ledger: Ledger,
    /// Paths and sizes of what is yet to be deleted, unless a tag or branch needs it.
    pub files: Vec<(String, u64)>,
}

impl Expiry {
    pub fn read(table: &Table) -> Result<Option<(Floor, Self)>> {
        Self::read_among(table, &mut table.recorded_floors()?)
    }

    /// Lists the records again if they turn out to be stale.
    pub fn read_among(table: &Table, recorded: &mut Vec<Floor>) -> Result<Option<(Floor, Self)>> {
        for _ in 0..8 {
            let Some(floor) = table.floor_among(recorded)? else { return Ok(None) };
            if let Some(bytes) = table.storage.read_one(&floor.path())? {
                return Ok(Some((floor, decode(&floor.path(), &bytes, Ledger::NEWEST_VERSION)?)));
            }
            *recorded = table.recorded_floors()?;
        }
        Err(Error::conflict("snapshots expire faster than they can be read"))
    }

    pub fn write(&self, storage: &Storage, floor: Floor) -> Result<()> {
        storage.replace(&floor.path(), encode(self, self.ledger.version())?.as_bytes())
    }

    /// That of the snapshot which really had this id, unless it lies too far back.
    pub fn checksum_of(&self, floor: Floor, id: u64) -> Option<u32> {
        self.checksums.iter().rev().nth(floor.id.checked_sub(id)?.try_into().ok()?).copied()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Lease(Id),
    Rebased(Id),
    Sweep,
    Pin,
    /// Or a ticket for a turn, which is advice too.
    Claim,
}

pub fn lease_path(transaction: Id) -> String {
    format!("{LEASES}/{transaction}")
}

pub fn pin_path(id: Id) -> String {
    format!("{PINS}/{id}")
}

pub fn rebased_path(transaction: Id, committer: Id) -> String {
    format!("{FOLDER}/rebased/{transaction}_{committer}")
}

pub fn sweep_path(sweeper: Id) -> String {
    format!("{FOLDER}/sweeps/{sweeper}")
}

pub fn user_path(user: &str) -> String {
    named_path(USERS, user)
}

/// With a hash, since the name is any text.
pub fn named_path(folder: &str, name: &str) -> String {
    let (high, low) = mur3::murmurhash3_x64_128(name.as_bytes(), 0);
    format!("{folder}/{high:016x}{low:016x}")
}

pub fn kind_of(path: &str) -> Option<Kind> {
    match path.strip_prefix(FOLDER)?.strip_prefix('/')?.split_once('/')? {
        ("transactions", name) => Id::parse(name).map(Kind::Lease),
        ("rebased", name) => Id::parse(name.split_once('_')?.0).map(Kind::Rebased),
        ("sweeps", name) => Id::parse(name).map(|_| Kind::Sweep),
        ("pins", name) => Id::parse(name).map(|_| Kind::Pin),
        ("turns", name) => Id::parse(name.split_once('_')?.0).map(|_| Kind::Claim),
        ("claims", name) => Id::parse(name).map(|_| Kind::Claim),
        _ => None,
    }
}

pub fn write(storage: &Storage, path: &str, record: &impl Serialize) -> Result<()> {
    storage.replace(path, to_json(record)?.as_bytes())
}

/// The records that still exist, each with its path.
pub fn read<'a, T: DeserializeOwned>(storage: &Storage, paths: &'a [String]) -> Result<Vec<(&'a String, T)>> {
    let found = paths.iter().zip(storage.read_optional(paths)?).filter_map(|(path, bytes)| Some((path, bytes?)));
    found.map(|(path, bytes)| Ok((path, from_json(path, &bytes)?))).collect()
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u32,
    #[serde(flatten)]
    record: &'a T,
}

#[derive(Deserialize)]
struct Version {
    version: u32,
}

pub fn to_json(record: &impl Serialize) -> Result<String> {
    encode(record, VERSION)
}

pub fn encode(record: &impl Serialize, version: u32) -> Result<String> {
    serde_json::to_string(&Versioned { version, record }).map_err(Error::internal)
}

pub fn from_json<T: DeserializeOwned>(path: &str, json: &[u8]) -> Result<T> {
    decode(path, json, VERSION)
}

pub fn decode<T: DeserializeOwned>(path: &str, json: &[u8], newest_version: u32) -> Result<T> {
    let damaged = |cause| Error::corrupt(path, cause);
    match serde_json::from_slice::<Version>(json).map_err(damaged)?.version {
        version if (1..=newest_version).contains(&version) => serde_json::from_slice(json).map_err(damaged),
        newer => {
            Err(Error::unsupported(format!("{path} has version {newer}, which needs a newer lakelet")).at_path(path))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::check_golden;
    use crate::table::transaction::copies::LedgerCopy;
    use crate::table::transaction::note::{Note, Tally};

    #[test]
    fn version_1_stays_readable() {
        let golden: Vec<_> = include_str!("../../../golden/records-1.jsonl").lines().collect();
        let id = Id::parse("01234567-89ab-8def-a123-456789abcdef").unwrap();
        let result = Tally { rows: 1, files: 2, bytes: 3, files_removed: 4 };
        let landed = CommitInfo { identifier: 5, snapshot: 6, result };
        check_golden(golden[0], Lease { expires_millis: 7 });
        check_golden(golden[1], Sweep { transactions: vec![id] });
        check_golden(golden[2], LastCommit { user: "etl".into(), landed });
        check_golden(
            golden[3],
            Note {
                transactions: vec![id],
                void: Some(vec![id]),
                result,
                ledger: Ledger { users: [("etl".into(), landed)].into(), ..Ledger::default() },
                ..Note::default()
            },
        );
        let replaces = Some(vec![("index/a".into(), 4)]);
        let note = Note { last_void: Some(1), queue: true, replaces, ..Note::default() };
        check_golden(include_str!("../../../golden/note-1.json").trim(), note);
        assert_eq!(to_json(&Rebased {}).unwrap(), golden[4]);
        let golden: Vec<_> = include_str!("../../../golden/history-1.jsonl").lines().collect();
        let ledger = Ledger { users: [("etl".into(), landed)].into(), ..Ledger::default() };
        check_golden(
            golden[0],
            Expiry { first: 1, checksums: vec![2, 3], ledger, files: vec![("manifest/a".into(), 4)] },
        );
        check_golden(golden[1], Origin { id, tag: None });
        check_golden(golden[2], Pin { snapshot: Snapshot { id: 1, ..Snapshot::default() } });
        let golden: Vec<_> = include_str!("../../../golden/copies-1.jsonl").lines().collect();
        let ledger =
            Ledger { users: [("etl".into(), landed)].into(), copies: Some(1), doubtful: vec![6], ..Ledger::default() };
        check_golden(golden[0], LedgerCopy { ledger, pending: Some("list".into()) });
        check_golden(golden[1], Origin { id, tag: Some("t".into()) });
        assert_eq!(user_path(""), "_lakelet/users/00000000000000000000000000000000");
        assert_eq!(user_path("hello"), "_lakelet/users/cbd8a7b341bd9b025b1e906a48ae1d19");
    }

    #[test]
    fn a_newer_version_is_refused() {
        assert!(from_json::<Lease>("lease", br#"{"version": 2}"#).unwrap_err().message.contains("newer lakelet"));
    }
}
