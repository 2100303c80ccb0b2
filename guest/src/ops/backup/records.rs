//! What a backup knows of itself, under `_lakelet/backup/` and in a property of its snapshots.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::env::Id;
use crate::table::Fingerprint;
use crate::table::transaction::note::CommitInfo;
use crate::table::transaction::positions::Positions;

pub const ORIGIN: &str = crate::table::transaction::records::BACKUP_ORIGIN;
/// Followed by a snapshot of the source, whose files may be here although it is no restore point yet.
pub const BEGUN: &str = "_lakelet/backup/begun/";
pub const CONTENTS: &str = "_lakelet/backup/points/";
pub const RESTORING: &str = "_lakelet/restoring";
pub const PROPERTY: &str = "lakelet.backup";
/// Followed by a restore point's snapshot.
pub const TAG: &str = "backup-";

/// Written before all else. It binds the place to one table.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub id: Id,
    pub table: Fingerprint,
    pub rewritten: bool,
}

/// What makes a snapshot a restore point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// 0 if the source had none.
    pub source_snapshot: u64,
    /// The file of its `Contents`.
    pub contents: FileChecksum,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    /// Schemas, manifests and their lists.
    pub metadata: Vec<FileChecksum>,
    /// Data and index files, and the index manifest.
    pub files: Vec<FileChecksum>,
    /// The source's ledger, so that a restored table still knows a repeated commit.
    pub users: BTreeMap<String, CommitInfo>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub positions: Positions,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileChecksum {
    pub path: String,
    pub size: u64,
    pub crc32: u32,
}

/// Stands in a restore's target until that is a table.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Restoring {
    pub point: u64,
    /// Its name tells this point from those of other backups.
    pub contents: String,
}

impl FileChecksum {
    pub fn of(path: &str, bytes: &[u8]) -> Self {
        Self { path: path.to_owned(), size: bytes.len() as u64, crc32: crc32fast::hash(bytes) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::check_golden;
    use crate::table::transaction::note::Tally;

    #[test]
    fn version_1_stays_readable() {
        let golden: Vec<_> = include_str!("../../../golden/backup-1.jsonl").lines().collect();
        let (id, file) =
            (Id::parse("01234567-89ab-8def-a123-456789abcdef").unwrap(), FileChecksum::of("a", b"123456789"));
        let users = [("etl".into(), CommitInfo { identifier: 4, snapshot: 5, result: Tally::default() })].into();
        check_golden(golden[0], Origin { id, table: (1, 2), rewritten: false });
        check_golden(golden[1], Mark { source_snapshot: 3, contents: file.clone() });
        check_golden(
            golden[2],
            Contents { metadata: vec![file.clone()], files: vec![file], users, ..Contents::default() },
        );
        check_golden(golden[3], Restoring { point: 6, contents: "b".into() });
    }
}
