//! The last commit of each named user. The most recent stand in each note, and the rest in files that it names.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::note::{CommitInfo, Ledger};
use super::{keys, records};
use crate::base::env::Storage;
use crate::base::error::Result;

const MOST_IN_NOTE: usize = 64;
const LEFT_IN_NOTE: usize = 16;

type Users = BTreeMap<String, CommitInfo>;

/// It lies among the key files, and has their lifetime.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserFile {
    pub name: String,
    users: usize,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Contents {
    users: Users,
}

/// The users of these files, of which the later count.
pub fn read(storage: &Storage, files: &[UserFile]) -> Result<Users> {
    let (paths, mut users): (Vec<_>, _) = (files.iter().map(|file| keys::path(&file.name)).collect(), Users::new());
    for (path, bytes) in paths.iter().zip(storage.read_all(&paths)?) {
        users.extend(records::from_json::<Contents>(path, &bytes)?.users);
    }
    Ok(users)
}

impl Ledger {
    pub fn last_commit(&self, storage: &Storage, user: &str) -> Result<Option<CommitInfo>> {
        match self.users.get(user) {
            Some(landed) => Ok(Some(*landed)),
            None => Ok(read(storage, &self.user_files)?.get(user).copied()),
        }
    }

    pub fn all_users(self, storage: &Storage) -> Result<Users> {
        let mut users = read(storage, &self.user_files)?;
        users.extend(self.users);
        Ok(users)
    }

    /// Moves the idle users out of the note, if it has too many. Gives the file to store.
    pub fn spill_users(&mut self, storage: &Storage, name: String) -> Result<Option<(String, Vec<u8>)>> {
        if self.users.len() <= MOST_IN_NOTE {
            return Ok(None);
        }
        let mut snapshots: Vec<_> = self.users.values().map(|landed| landed.snapshot).collect();
        snapshots.sort_unstable();
        let oldest_left = snapshots[snapshots.len() - LEFT_IN_NOTE];
        // Taking in the files that are no larger keeps their number logarithmic.
        let (mut count, mut kept) = (self.users.len() - LEFT_IN_NOTE, self.user_files.len());
        while kept > 0 && self.user_files[kept - 1].users <= count {
            kept -= 1;
            count = count.saturating_add(self.user_files[kept].users);
        }
        let mut users = read(storage, &self.user_files.split_off(kept))?;
        for (user, landed) in std::mem::take(&mut self.users) {
            if landed.snapshot < oldest_left { &mut users } else { &mut self.users }.insert(user, landed);
        }
        let path = keys::path(&name);
        self.user_files.push(UserFile { name, users: users.len() });
        Ok(Some((path, records::to_json(&Contents { users })?.into_bytes())))
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;
    use crate::base::env::MemoryStore;
    use crate::fixtures::{Clock, check_golden};
    use crate::format::snapshot::Snapshot;
    use crate::table::transaction::note::{Note, Tally};

    fn landed(snapshot: u64) -> CommitInfo {
        CommitInfo { identifier: snapshot as i64, snapshot, result: Tally::default() }
    }

    #[test]
    fn every_user_keeps_its_last_commit_in_a_small_note_and_few_files() {
        let storage = Storage::new(Rc::new(MemoryStore::default()), Rc::new(Clock::default()));
        let (mut ledger, mut model, mut stored) = (Ledger::default(), Users::new(), 0);
        for snapshot in 1..3000 {
            let user = format!("job-{}", if snapshot % 3 == 0 { snapshot * snapshot % 211 } else { snapshot });
            if snapshot % 30 == 0 {
                assert_eq!(ledger.last_commit(&storage, &user).unwrap(), model.get(&user).copied());
            }
            model.insert(user.clone(), landed(snapshot));
            ledger.users.insert(user, landed(snapshot));
            if let Some((path, bytes)) = ledger.spill_users(&storage, snapshot.to_string()).unwrap() {
                stored += bytes.len();
                storage.put(&path, bytes).unwrap();
            }
            assert!(ledger.users.len() <= MOST_IN_NOTE && ledger.user_files.len() <= 8);
        }
        assert!(stored < 2 << 20, "{stored}");
        assert_eq!(ledger.all_users(&storage).unwrap(), model);
    }

    #[test]
    fn version_2_of_the_note_stays_readable() {
        let golden: Vec<_> = include_str!("../../../golden/users-2.jsonl").lines().collect();
        check_golden(golden[0], Contents { users: [("etl".into(), landed(5))].into() });
        let ledger = Ledger { user_files: vec![UserFile { name: "f".into(), users: 1 }], ..Ledger::default() };
        let note = Note { ledger, ..Note::default() };
        let properties = note.properties().unwrap();
        assert!(properties.values().eq([golden[1]]));
        assert_eq!(Note::of(&Snapshot { properties: Some(properties), ..Snapshot::default() }).unwrap(), Some(note));
    }
}
