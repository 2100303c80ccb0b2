//! What a branch's tags need, in one record, so that expiry need not read every tag and its manifests each time.
//!
//! A tag is known by its file's name, size and time. The digest counts only while all of its tags are listed so.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::records;
use crate::base::env::ObjectInfo;
use crate::base::error::Result;
use crate::table::{FLOORS, Table};

const PATH: &str = "_lakelet/tags";

/// Fewer tags are simply read.
const FEWEST_TAGS: usize = 8;

/// A file that is younger could be replaced by one with the same time, in a store that counts whole seconds.
const SETTLED_MILLIS: i64 = 2000;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TagDigest {
    /// By the path of each tag: its file's size and time, and when it expires.
    tags: BTreeMap<String, (u64, i64, Option<i64>)>,
    /// The hashes of the names of their files, in rising order. A collision only leaves a file for `clean`.
    pub files: Vec<u64>,
}

pub fn hash(file_name: &str) -> u64 {
    mur3::murmurhash3_x64_128(file_name.as_bytes(), 0).0
}

impl TagDigest {
    /// `listed` are the tags' files. Gives nothing where no digest is kept, and an empty one if the stored is untrue.
    pub fn read(table: &Table, listed: &[ObjectInfo]) -> Result<Option<Self>> {
        if listed.len() < FEWEST_TAGS {
            return Ok(None);
        }
        let stored = table.storage.read_one(PATH)?.and_then(|bytes| records::from_json::<Self>(PATH, &bytes).ok());
        let is_true = |digest: &Self| listed.iter().filter(|tag| digest.knows(tag)).count() == digest.tags.len();
        Ok(Some(stored.filter(is_true).unwrap_or_default()))
    }

    pub fn knows(&self, tag: &ObjectInfo) -> bool {
        self.tags.get(&tag.path).is_some_and(|&(size, modified, _)| (size, modified) == (tag.size, tag.modified))
    }

    /// Whether the tag is known not to have expired.
    pub fn is_alive(&self, tag: &ObjectInfo, now: i64) -> bool {
        self.tags.get(&tag.path).is_some_and(|(.., expires)| expires.is_none_or(|end| end >= now))
    }

    /// The latest time of a tag that may be added, if it is read after this call. It goes by the store's own clock.
    pub fn settled_millis(table: &Table) -> Result<i64> {
        let newest = table.storage.list(FLOORS)?.iter().map(|floor| floor.modified).max();
        Ok(newest.unwrap_or(i64::MIN).saturating_sub(SETTLED_MILLIS))
    }

    pub fn add_tag(&mut self, tag: &ObjectInfo, expires_millis: Option<i64>) {
        self.tags.insert(tag.path.clone(), (tag.size, tag.modified, expires_millis));
    }

    /// With the files of the tags that were added. It only saves work, so a failure is none of the expiry's.
    pub fn store(&mut self, table: &Table, file_names: &mut dyn Iterator<Item = &String>) {
        self.files.extend(file_names.map(|name| hash(name)));
        self.files.sort_unstable();
        self.files.dedup();
        let _ = records::write(&table.storage, PATH, self);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::check_golden;

    #[test]
    fn version_1_stays_readable() {
        let digest = TagDigest { tags: [("tag/tag-a".into(), (1, 2, Some(3)))].into(), files: vec![hash("hello")] };
        check_golden(include_str!("../../../golden/tags-1.json").trim(), digest);
    }
}
