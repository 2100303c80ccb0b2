//! `theta_sketch`: the hashes of a set's items that lie below a bound, theta. Serial versions 3 and 4 are read.

use std::collections::BTreeSet;

use super::{Cursor, Set};

/// Paimon's `ThetaSketch` unites with the library's default size and seed, and fails at any other seed.
const MOST_HASHES: usize = 4096;
const SEED_HASH: [u8; 2] = [0xcc, 0x93];
const NO_BOUND: u64 = i64::MAX as u64;
const COMPACT_FAMILY: u8 = 3;

const READ_ONLY: u8 = 2;
const EMPTY: u8 = 4;
const COMPACT: u8 = 8;
const ORDERED: u8 = 16;
const SINGLE_ITEM: u8 = 32;

pub(super) struct Sketch {
    theta: u64,
    hashes: BTreeSet<u64>,
}

impl Set for Sketch {
    const NAME: &str = "a theta sketch with the default seed";

    fn decode(mut bytes: Cursor) -> Option<Self> {
        let [preamble, version, 1..=COMPACT_FAMILY, bits, size, flags, seed_hash @ ..] = bytes.array::<8>()? else {
            return None;
        };
        // The preamble's length is in words of 8 bytes.
        let (theta, hashes) = match (version, preamble & 63) {
            (3, 1) if flags & EMPTY != 0 || bytes.0.is_empty() => return Some(Self::new(NO_BOUND, Vec::new())),
            _ if seed_hash != SEED_HASH => return None,
            (3, 1) => (NO_BOUND, bytes.numbers(1, 8)?),
            (3, words @ (2 | 3)) => {
                let (count, _sampling) = (bytes.number(4)?, bytes.take(4)?);
                let theta = if words == 3 { bytes.number(8)? } else { NO_BOUND };
                // A sketch that still takes items is a hash table.
                let slots = if flags & (COMPACT | ORDERED) == 0 { 1_u64.checked_shl(size.into())? } else { count };
                (theta, bytes.numbers(slots, 8)?)
            }
            (4, words @ (1 | 2)) if (1..64).contains(&bits) && size <= 4 => {
                let theta = if words == 2 { bytes.number(8)? } else { NO_BOUND };
                let count = bytes.number(size.into())?;
                (theta, unpack(bytes.take((count * u64::from(bits)).div_ceil(8))?, count, bits.into())?)
            }
            _ => return None,
        };
        (1..=NO_BOUND).contains(&theta).then(|| Self::new(theta, hashes))
    }

    fn unite(mut self, later: Self) -> Self {
        self.theta = self.theta.min(later.theta);
        self.hashes.extend(later.hashes);
        self.hashes.split_off(&self.theta);
        while self.hashes.len() > MOST_HASHES {
            self.theta = self.hashes.pop_last().unwrap_or(self.theta);
        }
        self
    }

    fn encode(self) -> Vec<u8> {
        let (words, flag, seed_hash) = match (self.theta, self.hashes.len()) {
            (NO_BOUND, 0) => (1, EMPTY, [0; 2]),
            (NO_BOUND, 1) => (1, SINGLE_ITEM, SEED_HASH),
            (NO_BOUND, _) => (2, 0, SEED_HASH),
            _ => (3, 0, SEED_HASH),
        };
        let mut bytes = vec![words, 3, COMPACT_FAMILY, 0, 0, READ_ONLY | COMPACT | ORDERED | flag];
        bytes.extend(seed_hash);
        bytes.extend((self.hashes.len() as u32).to_le_bytes());
        bytes.extend(1_f32.to_le_bytes());
        bytes.extend(self.theta.to_le_bytes());
        bytes.truncate(8 * usize::from(words));
        bytes.extend(self.hashes.into_iter().flat_map(u64::to_le_bytes));
        bytes
    }
}

impl Sketch {
    fn new(theta: u64, hashes: Vec<u64>) -> Self {
        Self { theta, hashes: hashes.into_iter().filter(|hash| (1..theta).contains(hash)).collect() }
    }
}

/// Version 4 stores the distance of each hash from the last, in so many bits, the highest first.
fn unpack(packed: &[u8], count: u64, bits: u64) -> Option<Vec<u64>> {
    let bit = |place: u64| u64::from(packed[(place / 8) as usize] >> (7 - place % 8) & 1);
    let mut hash = 0_u64;
    let next = |index: u64| {
        hash =
            hash.checked_add((index * bits..(index + 1) * bits).fold(0, |number, place| number << 1 | bit(place)))?;
        Some(hash)
    };
    (0..count).map(next).collect()
}
