//! How far a table has got in its sources.
//!
//! A commit stores a position in the ledger, with its rows. While the source has nothing for the table, a bookmark
//! moves that position on without a snapshot.

use std::collections::BTreeMap;

use lakelet_contract::PositionSettings;
use serde::{Deserialize, Serialize};

use super::records;
use crate::base::env::Storage;
use crate::base::error::{Error, Result};
use crate::base::limits::{MAX_POSITION_BYTES, MAX_USER_BYTES};

const BOOKMARKS: &str = "_lakelet/bookmarks";

/// By name.
pub type Positions = BTreeMap<String, Position>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub value: String,
    /// The one that stored it.
    pub snapshot: u64,
}

/// A step from one position to the next. As a bookmark, it says that nothing between them concerns the table, which
/// stays true whoever commits. So rivals need no arbiter, and a lost bookmark only costs time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    pub to: String,
}

impl Move {
    pub fn all_of(PositionSettings { position, previous_position }: PositionSettings) -> Result<Vec<Self>> {
        let mut previous = BTreeMap::from_iter(previous_position);
        let step = |(name, to)| Self { from: previous.remove(&name), name, to };
        let moves: Vec<_> = BTreeMap::from_iter(position).into_iter().map(step).collect();
        if let Some(name) = previous.keys().next() {
            return Err(Error::invalid(format!("`previous-position.{name}` needs `position.{name}`")));
        }
        // A Kafka topic's name alone may take all that a user's can.
        let longest_name = 2 * MAX_USER_BYTES;
        if moves.iter().any(|it| !(1..=longest_name).contains(&it.name.len()) || it.to.len() > MAX_POSITION_BYTES) {
            return Err(Error::invalid(format!(
                "a position has at most {MAX_POSITION_BYTES} bytes, and its name 1 to {longest_name}"
            )));
        }
        Ok(moves)
    }

    pub fn starts_at(&self, positions: &Positions) -> bool {
        positions.get(&self.name).map(|position| &position.value) == self.from.as_ref()
    }

    pub fn bookmark(&self, storage: &Storage) -> Result<()> {
        records::write(storage, &records::named_path(BOOKMARKS, &self.name), self)
    }
}

/// Those that move these positions on.
pub fn bookmarks(storage: &Storage, positions: &Positions) -> Result<Vec<Move>> {
    let listed = storage.list(BOOKMARKS)?.into_iter().map(|object| object.path);
    let paths: Vec<_> = listed.filter(|path| !path.ends_with(".tmp")).collect();
    let all = records::read::<Move>(storage, &paths)?.into_iter().map(|(_, bookmark)| bookmark);
    Ok(all.filter(|bookmark| bookmark.starts_at(positions)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::check_golden;
    use crate::format::snapshot::Snapshot;
    use crate::table::transaction::note::{Ledger, Note};

    #[test]
    fn bookmarks_and_version_3_of_the_note_stay_readable() {
        let golden: Vec<_> = include_str!("../../../golden/positions-3.jsonl").lines().collect();
        check_golden(golden[0], Move { name: "log".into(), from: Some("4".into()), to: "9".into() });
        let positions = [("log".into(), Position { value: "4".into(), snapshot: 2 })].into();
        let note = Note { ledger: Ledger { positions, ..Ledger::default() }, ..Note::default() };
        let properties = note.properties().unwrap();
        assert!(properties.values().eq([golden[1]]), "{properties:?}");
        assert_eq!(Note::of(&Snapshot { properties: Some(properties), ..Snapshot::default() }).unwrap(), Some(note));
    }
}
