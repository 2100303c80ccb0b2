//! A full compaction's request that writers leave some buckets uncompacted for a while.
//!
//! A claim is only advice. Whether a compaction may land is still decided on the snapshot that it builds on.

use serde::{Deserialize, Serialize};

use super::records;
use crate::base::env::{Id, Storage};
use crate::base::error::{ErrorKind, Result};
use crate::format::manifest::BucketId;

const FOLDER: &str = "_lakelet/claims";

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    /// It holds for `millis` on either side of this time. So a clock that is far ahead cannot make it last.
    made_millis: i64,
    millis: u64,
    /// Their hashes, in rising order.
    buckets: Vec<u32>,
}

pub fn path(compaction: Id) -> String {
    format!("{FOLDER}/{compaction}")
}

fn hash((partition, bucket): &BucketId) -> u32 {
    crc32fast::hash(&[&partition[..], &bucket.to_le_bytes()].concat())
}

impl Claim {
    pub fn new<'a>(buckets: impl Iterator<Item = &'a BucketId>, made_millis: i64, millis: u64) -> Self {
        let mut buckets: Vec<_> = buckets.map(hash).collect();
        buckets.sort_unstable();
        Self { made_millis, millis, buckets }
    }

    /// Those that hold now.
    pub fn read_all(storage: &Storage) -> Result<Vec<Self>> {
        let mut paths: Vec<_> = storage.list(FOLDER)?.into_iter().map(|object| object.path).collect();
        paths.retain(|path| records::kind_of(path).is_some());
        let claims = match records::read::<Self>(storage, &paths) {
            Err(error) if error.kind == ErrorKind::Corrupt => Vec::new(),
            claims => claims?,
        };
        let now = storage.platform().now();
        Ok(claims.into_iter().map(|(_, claim)| claim).filter(|it| now.abs_diff(it.made_millis) < it.millis).collect())
    }

    pub fn covers(&self, bucket: &BucketId) -> bool {
        self.buckets.binary_search(&hash(bucket)).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::check_golden;

    #[test]
    fn version_1_stays_readable() {
        let claim = Claim::new([(vec![0; 12], 0)].iter(), 1, 2);
        check_golden(include_str!("../../../golden/claim-1.json").trim(), claim);
    }
}
