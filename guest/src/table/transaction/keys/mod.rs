//! Idempotency keys of the last day. The newest stand in each note, and the rest in files that it names.

mod cache;
mod file;

use lakelet_contract::Millis;
use serde::{Deserialize, Serialize};

pub use self::cache::KeyCache;
use super::records::FOLDER;
use crate::base::env::Storage;
use crate::base::error::Result;

const MOST_IN_NOTE: usize = 64;
const MOST_IN_FILE: u64 = 1 << 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Keys {
    recent: Vec<Record>,
    /// Oldest first.
    files: Vec<KeyFile>,
}

type Hash = (u64, u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Record(Hash, u64, i64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct KeyFile {
    name: String,
    keys: u64,
    newest_millis: i64,
    /// Whether it has version 2, whose blocks can be read on their own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    in_blocks: bool,
}

pub fn path(name: &str) -> String {
    format!("{FOLDER}/keys/{name}")
}

fn hash(key: &str) -> Hash {
    mur3::murmurhash3_x64_128(key.as_bytes(), 0)
}

fn is_current(millis: i64, now: i64) -> bool {
    millis >= now.saturating_sub(Millis::DAY)
}

impl Keys {
    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.files.is_empty()
    }

    pub fn file_names(&self) -> impl Iterator<Item = &String> {
        self.files.iter().map(|file| &file.name)
    }

    /// The snapshot that committed each key.
    pub fn find(&self, storage: &Storage, cache: &mut KeyCache, keys: &[String]) -> Result<Vec<Option<u64>>> {
        let now = storage.platform().now();
        let hashes: Vec<_> = keys.iter().map(|key| hash(key)).collect();
        let mut found = vec![None; keys.len()];
        let mut search = |sorted: &[Record]| {
            for (hash, found) in hashes.iter().zip(&mut found) {
                let from = sorted[sorted.partition_point(|record| record.0 < *hash)..].iter();
                let current = from.take_while(|record| record.0 == *hash).find(|record| is_current(record.2, now));
                *found = found.or(current.map(|record| record.1));
            }
        };
        search(&self.recent);
        cache.search(storage, &self.files, &hashes, &mut search)?;
        Ok(found)
    }

    /// How many keys a snapshot committed.
    pub fn count(&self, storage: &Storage, cache: &mut KeyCache, snapshot: u64) -> Result<usize> {
        let within = |records: &[Record]| records.iter().filter(|record| record.1 == snapshot).count();
        let mut count = within(&self.recent);
        cache.visit(storage, &self.files, &mut |records| count += within(records)).map(|()| count)
    }

    /// Adds a commit's keys and forgets the old ones. Gives the file to store, if one is due.
    pub fn add(
        &mut self,
        storage: &Storage,
        cache: &mut KeyCache,
        (keys, snapshot): (&[String], u64),
        file_name: String,
    ) -> Result<Option<(String, Vec<u8>)>> {
        // Only the clocks of those who rely on keys may end them.
        if keys.is_empty() {
            return Ok(None);
        }
        let now = storage.platform().now();
        self.files.retain(|file| is_current(file.newest_millis, now));
        self.recent.retain(|record| is_current(record.2, now));
        self.recent.extend(keys.iter().map(|key| Record(hash(key), snapshot, now)));
        self.recent.sort_unstable();
        if self.recent.len() <= MOST_IN_NOTE {
            return Ok(None);
        }
        // Taking in the files that are no larger keeps their number logarithmic.
        let (mut records, mut merged) = (std::mem::take(&mut self.recent), Vec::new());
        let mut count = records.len() as u64;
        while let Some(file) = self.files.pop_if(|file| file.keys <= count && file.keys + count <= MOST_IN_FILE) {
            count += file.keys;
            merged.push(file);
        }
        cache.visit(storage, &merged, &mut |older| {
            records.extend(older.iter().filter(|record| is_current(record.2, now)))
        })?;
        records.sort_unstable();
        let newest_millis = records.iter().map(|record| record.2).max().unwrap_or(now);
        let (keys, in_blocks) = (records.len() as u64, records.len() > file::MOST_SMALL);
        let stored = (path(&file_name), file::encode(&records, in_blocks));
        cache.keep(&file_name, records);
        self.files.push(KeyFile { name: file_name, keys, newest_millis, in_blocks });
        Ok(Some(stored))
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;
    use crate::base::env::MemoryStore;
    use crate::fixtures::Clock;

    #[test]
    fn a_key_is_known_for_a_day_and_in_few_files() {
        let clock = Rc::new(Clock::default());
        let storage = Storage::new(Rc::new(MemoryStore::default()), clock.clone());
        let keys_of = |minute: u64| (0..7).map(|place| format!("{minute}/{place}")).collect::<Vec<_>>();
        let (mut keys, mut cache) = (Keys::default(), KeyCache::default());
        for minute in 0..3000 {
            clock.millis.set(minute as i64 * Millis::MINUTE);
            let file = keys.add(&storage, &mut cache, (&keys_of(minute), minute), minute.to_string()).unwrap();
            file.into_iter().for_each(|(path, bytes)| storage.put(&path, bytes).unwrap());
            assert!(keys.files.len() <= 10 && keys.recent.len() <= MOST_IN_NOTE);
        }
        for minute in [0, 1558, 1559, 2000, 2990, 2999, 3000] {
            let expected = (1559..3000).contains(&minute).then_some(minute);
            assert_eq!(keys.find(&storage, &mut KeyCache::default(), &keys_of(minute)).unwrap(), [expected; 7]);
        }
    }

    #[test]
    fn large_files_give_the_same_answers_in_parts_and_from_memory() {
        let storage = Storage::new(Rc::new(MemoryStore::default()), Rc::new(Clock::default()));
        let key = |number: u64| format!("key-{number}");
        let (mut keys, mut cache) = (Keys::default(), KeyCache::default());
        for snapshot in 0..5 {
            let batch: Vec<_> = (snapshot * 10_000..(snapshot + 1) * 10_000).map(key).collect();
            let file = keys.add(&storage, &mut cache, (&batch, snapshot), snapshot.to_string()).unwrap();
            file.into_iter().for_each(|(path, bytes)| storage.put(&path, bytes).unwrap());
        }
        assert!(keys.files.iter().all(|file| file.in_blocks));
        let mut warming = KeyCache::default();
        for number in (0..60_000).step_by(97) {
            for cache in [&mut cache, &mut warming, &mut KeyCache::default()] {
                let found = keys.find(&storage, cache, &[key(number)]).unwrap();
                assert_eq!(found, [(number < 50_000).then_some(number / 10_000)]);
            }
        }
    }

    #[test]
    fn a_key_far_from_its_likely_place_is_found() {
        let storage = Storage::new(Rc::new(MemoryStore::default()), Rc::new(Clock::default()));
        let (sought, count) = (hash("hello"), 20_000);
        let records: Vec<_> = (0..count).map(|step| Record((sought.0 + step, sought.1), step + 7, 0)).collect();
        storage.put(&path("f"), file::encode(&records, true)).unwrap();
        let files = vec![KeyFile { name: "f".into(), keys: count, newest_millis: 0, in_blocks: true }];
        let found = Keys { recent: Vec::new(), files }.find(&storage, &mut KeyCache::default(), &["hello".into()]);
        assert_eq!(found.unwrap(), [Some(7)]);
    }

    #[test]
    fn version_2_stays_readable() {
        let golden = include_bytes!("../../../../golden/keys-2.bin");
        let records: Vec<_> = (0..130).map(|step| Record((step, 2), 3, 4)).collect();
        let named = KeyFile { name: "f".into(), keys: 130, newest_millis: 4, in_blocks: true };
        assert_eq!(file::encode(&records, true), golden);
        assert_eq!(file::decode(&named, golden).unwrap(), records);
        // It ends with a whole block.
        assert!(file::decode(&named, &golden[..golden.len() - 68]).is_err());
    }

    #[test]
    fn version_1_stays_readable() {
        let (golden, records) = (include_bytes!("../../../../golden/keys-1.bin"), [Record(hash("hello"), 3, 4)]);
        let named = KeyFile { name: "f".into(), keys: 1, newest_millis: 6, in_blocks: false };
        assert_eq!(file::encode(&records, false), golden);
        assert_eq!(file::decode(&named, golden).unwrap(), records);
        assert!(file::decode(&named, &golden[1..]).is_err());

        let golden = include_str!("../../../../golden/keys-1.json").trim();
        let keys = Keys { recent: records.into(), files: vec![KeyFile { keys: 5, ..named }] };
        assert_eq!(serde_json::to_string(&keys).unwrap(), golden);
        assert_eq!(serde_json::from_str::<Keys>(golden).unwrap(), keys);
    }
}
