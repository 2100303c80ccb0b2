//! Copies of the ledger, for when another engine has expired all of our snapshots.
//!
//! A commit with an identifier or keys stores its ledger before its snapshot, and confirms the copy afterwards. So a
//! crash leaves at least a sign of a commit that may have landed.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::note::{Ledger, Note};
use super::records;
use super::references::References;
use crate::base::env::{Id, ObjectInfo};
use crate::base::error::{ErrorKind, Result};
use crate::format::paths;
use crate::format::snapshot::Snapshot;
use crate::table::Table;

const FOLDER: &str = "_lakelet/ledgers";

/// One in so many copies removes the older ones.
const PRUNE_INTERVAL: u64 = 16;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct LedgerCopy {
    pub ledger: Ledger,
    /// Until the copy is confirmed, its snapshot's delta list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<String>,
}

impl LedgerCopy {
    fn encode(&self) -> Result<Vec<u8>> {
        records::encode(self, self.ledger.version()).map(String::into_bytes)
    }
}

pub fn path(snapshot: &Snapshot) -> String {
    format!("{FOLDER}/{}-{:08x}", snapshot.id, snapshot.checksum())
}

/// Begins to store the copy for a snapshot that is yet to be published. Its path joins `written`, and is given.
pub fn announce(table: &Table, snapshot: &Snapshot, ledger: &mut Ledger, written: &mut Vec<String>) -> Result<String> {
    ledger.copies = Some(ledger.copies.unwrap_or(0).wrapping_add(1));
    let copy = LedgerCopy { ledger: ledger.clone(), pending: Some(snapshot.delta_manifest_list.clone()) };
    let path = path(snapshot);
    written.push(path.clone());
    table.storage.put(&path, copy.encode()?).map(|()| path)
}

/// For a snapshot that has landed.
pub fn confirm(table: &Table, snapshot: &Snapshot) -> Result<()> {
    let ledger = Note::of(snapshot)?.unwrap_or_default().ledger;
    let prunes = ledger.copies.is_some_and(|count| count.is_multiple_of(PRUNE_INTERVAL));
    table.storage.replace(&path(snapshot), &LedgerCopy { ledger, pending: None }.encode()?)?;
    if prunes { remove_before(table, snapshot.id) } else { Ok(()) }
}

fn remove_before(table: &Table, snapshot: u64) -> Result<()> {
    let older = listed(table)?.into_iter().filter(|(Reverse(id), _)| *id < snapshot);
    table.storage.delete(&older.map(|(_, path)| path).collect::<Vec<_>>())
}

/// Snapshot ids and paths, the newest first.
fn listed(table: &Table) -> Result<BTreeSet<(Reverse<u64>, String)>> {
    let numbered = |ObjectInfo { path, .. }| {
        let (id, checksum) = paths::file_name(&path).split_once('-')?;
        u32::from_str_radix(checksum, 16).ok()?;
        Some((Reverse(id.parse().ok()?), path))
    };
    Ok(table.storage.list(FOLDER)?.into_iter().filter_map(numbered).collect())
}

/// Of the snapshots up to `last`: the newest confirmed copy and the pending ones after it, the oldest first.
pub fn current(table: &Table, last: u64) -> Result<Vec<(u64, String, LedgerCopy)>> {
    let mut found = Vec::new();
    for (Reverse(id), path) in listed(table)?.into_iter().filter(|(Reverse(id), _)| *id <= last) {
        let Some(bytes) = table.storage.read_one(&path)? else { continue };
        match records::decode::<LedgerCopy>(&path, &bytes, Ledger::NEWEST_VERSION) {
            // Its committer died while writing it, and so before the snapshot.
            Err(error) if error.kind == ErrorKind::Corrupt => {}
            Err(error) => return Err(error),
            Ok(copy) if copy.pending.is_some() => found.insert(0, (id, path, copy)),
            Ok(copy) => {
                found.retain(|(pending, ..)| *pending > id);
                found.insert(0, (id, path, copy));
                break;
            }
        }
    }
    Ok(found)
}

/// The ledger as of this snapshot, which another engine has expired with all before it.
pub fn recover(table: &Table, expired: u64) -> Result<Ledger> {
    let (mut ledger, mut landed) = (Ledger::default(), 0);
    for (id, _, copy) in current(table, expired)? {
        match copy.pending {
            Some(list) if !is_in_use(table, &list)? => {
                // Expiry would have taken the list of a snapshot that landed. But so would a removal of orphan files.
                if id > landed && table.storage.inspect(&[paths::manifest(&list)])?[0].is_none() {
                    ledger = copy.ledger;
                    ledger.doubtful.push(id);
                }
            }
            _ => (ledger, landed) = (copy.ledger, id),
        }
    }
    Ok(ledger)
}

/// Whether the table has a file of the transaction that this one is named after.
fn is_in_use(table: &Table, name: &str) -> Result<bool> {
    let mut references = References::default();
    references.gather(table)?;
    Ok(Id::within(name).is_some_and(|id| references.owners().contains(&id)))
}

/// Removes the outdated copies, and the pending ones whose lists `clean` is about to take and which would cast doubt.
pub fn clean(table: &Table, orphans: &[ObjectInfo]) -> Result<()> {
    let is_orphan = |list: &String| orphans.iter().any(|orphan| paths::file_name(&orphan.path) == list);
    let current = current(table, table.head()?.id() + 1)?;
    let confirmed = current.first().filter(|(.., copy)| copy.pending.is_none()).map_or(0, |(id, ..)| *id);
    let lost = current.into_iter().filter(|(.., copy)| copy.pending.as_ref().is_some_and(is_orphan));
    table.storage.delete(&lost.map(|(_, path, _)| path).collect::<Vec<_>>())?;
    remove_before(table, confirmed)
}
