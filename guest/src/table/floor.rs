//! The floor: the oldest snapshot that lakelet's expiry has left. Snapshots below it are no part of the table.
//!
//! A stalled writer can put an old value back into the `EARLIEST` hint, so each floor has a record of its own, and the
//! highest counts. Its name holds the snapshot's checksum, since another engine's rollback makes a floor untrue.

use super::Table;
use crate::base::error::{Error, Result};
use crate::format::snapshot::Snapshot;

pub const FOLDER: &str = "_lakelet/floors";
const UNFINISHED: &str = ".unfinished";
const TRIES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Floor {
    pub id: u64,
    checksum: u32,
    /// Whether all that lay below it is deleted.
    pub is_finished: bool,
}

impl Floor {
    pub fn at(snapshot: &Snapshot) -> Self {
        Self { id: snapshot.id, checksum: snapshot.checksum(), is_finished: false }
    }

    pub fn finished(self) -> Self {
        Self { is_finished: true, ..self }
    }

    pub fn path(&self) -> String {
        format!("{FOLDER}/{}-{:08x}{}", self.id, self.checksum, if self.is_finished { "" } else { UNFINISHED })
    }

    fn parse(path: &str) -> Option<Self> {
        let name = path.strip_prefix(FOLDER)?.strip_prefix('/')?;
        let (id, checksum) = name.trim_end_matches(UNFINISHED).split_once('-')?;
        let (id, checksum) = (id.parse().ok()?, u32::from_str_radix(checksum, 16).ok()?);
        Some(Self { id, checksum, is_finished: !name.ends_with(UNFINISHED) }).filter(|floor| floor.path() == path)
    }
}

impl Table {
    /// All records, true or not, from the lowest.
    pub fn recorded_floors(&self) -> Result<Vec<Floor>> {
        let mut floors: Vec<_> =
            self.storage.list(FOLDER)?.iter().filter_map(|file| Floor::parse(&file.path)).collect();
        floors.sort_unstable();
        Ok(floors)
    }

    /// From here on, this handle sees no snapshot below it.
    pub fn floor(&self) -> Result<Option<Floor>> {
        self.floor_among(&mut self.recorded_floors()?)
    }

    /// Lists the records again if they turn out to be stale.
    pub fn floor_among(&self, recorded: &mut Vec<Floor>) -> Result<Option<Floor>> {
        for _ in 0..TRIES {
            let paths: Vec<_> = recorded.iter().map(|floor| Snapshot::path(floor.id)).collect();
            let mut highest = None;
            for ((floor, path), bytes) in recorded.iter().zip(&paths).zip(self.storage.read_optional(&paths)?) {
                if bytes.map(|bytes| Snapshot::parse(path, &bytes)).transpose()?.map(|found| found.checksum())
                    == Some(floor.checksum)
                {
                    highest = Some(*floor);
                }
            }
            if highest == recorded.last().copied() || std::mem::replace(recorded, self.recorded_floors()?) == *recorded
            {
                self.known_floor.set(highest.map_or(0, |floor| floor.id));
                return Ok(highest);
            }
        }
        Err(Error::conflict("snapshots expire faster than they can be read"))
    }

    /// Whether lakelet's expiry has taken this snapshot, or is about to.
    pub fn is_below_floor(&self, id: u64) -> Result<bool> {
        let mut recorded = self.recorded_floors()?;
        Ok(recorded.last().is_some_and(|highest| highest.id > id)
            && self.floor_among(&mut recorded)?.is_some_and(|floor| floor.id > id))
    }

    /// The `EARLIEST` hint as last read, or the floor if that is higher. Expiry writes the hint
    /// before it deletes, so no id has been freed while this is 1.
    pub fn earliest_seen(&self) -> u64 {
        self.earliest_hint.get().max(self.known_floor.get()).max(1)
    }

    pub fn saw_floor(&self, floor: Floor) {
        self.known_floor.update(|known| known.max(floor.id));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_its_floor() {
        let floor = Floor { id: 12, checksum: 0xab, is_finished: false };
        assert_eq!(Floor::parse("_lakelet/floors/12-000000ab.unfinished"), Some(floor));
        assert_eq!(Floor::parse("_lakelet/floors/12-000000ab"), Some(floor.finished()));
        assert_eq!(Floor::parse("_lakelet/floors/.12-000000ab.1.tmp"), None);
    }
}
