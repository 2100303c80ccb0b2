//! Gives keys their buckets where no function does.

mod hash_index;
pub mod hashes;
mod keys;
mod sizes;

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

pub use hash_index::HashIndex;
pub use keys::{Keys, in_groups};
pub use sizes::BucketSizes;

/// A map whose keys are hashes already.
pub type ByHash<K, V> = HashMap<K, V, BuildHasherDefault<MixingHasher>>;

#[derive(Default)]
pub struct MixingHasher(u64);

impl Hasher for MixingHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_i32(&mut self, hash: i32) {
        self.write_u64(hash as u64);
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = (self.0 ^ hash).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
