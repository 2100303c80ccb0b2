//! A Bloom filter of a column's values.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh64::xxh64;

use super::float_bits;
use crate::model::datum::Datum;
use crate::model::types::TypeKind;

#[derive(Serialize, Deserialize)]
pub(super) struct Bloom {
    bytes: u32,
    probes: u32,
    /// Hashes wait here while they take less room than the filter, which is sized for a full file.
    waiting: Vec<u64>,
    /// Empty until then.
    #[serde(with = "serde_bytes")]
    filter: Vec<u8>,
}

impl Bloom {
    pub fn new(bytes: u32, probes: u32) -> Self {
        Self { bytes, probes, waiting: Vec::new(), filter: Vec::new() }
    }

    pub fn add(&mut self, kind: &TypeKind, value: &Datum) {
        hash_of(kind, value).into_iter().for_each(|hash| self.add_hash(hash));
    }

    pub fn append(&mut self, later: Self) {
        if !later.filter.is_empty() {
            self.fill();
            self.filter.iter_mut().zip(later.filter).for_each(|(ours, theirs)| *ours |= theirs);
        }
        later.waiting.into_iter().for_each(|hash| self.add_hash(hash));
    }

    pub fn memory(&self) -> usize {
        self.filter.len() + self.waiting.capacity() * size_of::<u64>()
    }

    pub fn encode(mut self) -> Vec<Vec<u8>> {
        self.fill();
        vec![self.probes.to_be_bytes().into(), self.filter]
    }

    fn add_hash(&mut self, hash: u64) {
        if !self.filter.is_empty() {
            return self.set_bits(hash);
        }
        self.waiting.push(hash);
        if self.memory() >= self.bytes as usize {
            self.fill();
        }
    }

    fn fill(&mut self) {
        self.filter.resize(self.bytes as usize, 0);
        std::mem::take(&mut self.waiting).into_iter().for_each(|hash| self.set_bits(hash));
    }

    fn set_bits(&mut self, hash: u64) {
        bits_of(hash, self.probes, self.bytes).for_each(|bit| self.filter[bit as usize / 8] |= 1 << (bit % 8));
    }
}

/// `stored` is the count of probes, and then the filter.
pub(super) fn may_contain(stored: &[u8], kind: &TypeKind, value: &Datum) -> bool {
    let (Some(([0, 0, 0, probes], filter @ [_, ..])), Some(hash)) = (stored.split_first_chunk(), hash_of(kind, value))
    else {
        return true;
    };
    bits_of(hash, (*probes).into(), filter.len() as u32).all(|bit| filter[bit as usize / 8] & 1 << (bit % 8) != 0)
}

fn hash_of(kind: &TypeKind, value: &Datum) -> Option<u64> {
    match value {
        Datum::Null => None,
        Datum::Int(value) => Some(wang_hash(*value as i64)),
        Datum::Float(value) => Some(wang_hash(float_bits(kind, *value))),
        Datum::Bytes(bytes) => Some(xxh64(bytes, 0)),
    }
}

/// Double hashing with the two halves, in the signed arithmetic of Java's `BloomFilter64`.
fn bits_of(hash: u64, probes: u32, bytes: u32) -> impl Iterator<Item = u32> {
    let (mut probe, step) = (hash as i32, (hash >> 32) as i32);
    (0..probes).map(move |_| {
        probe = probe.wrapping_add(step);
        probe.max(!probe) as u32 % (bytes * 8)
    })
}

/// Thomas Wang's 64-bit mix, but with shifts that keep the sign, as Paimon has it.
fn wang_hash(value: i64) -> u64 {
    let folded = |value: i64, shift: u32| value ^ (value >> shift);
    let mixed = folded(value.wrapping_mul((1 << 21) - 1).wrapping_sub(1), 24);
    let mixed = folded(mixed.wrapping_mul(265), 14);
    folded(mixed.wrapping_mul(21), 28).wrapping_mul((1 << 31) + 1) as u64
}
