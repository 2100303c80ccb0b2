//! A key file's bytes: `LKLK`, a version, and records in the order of their hashes.
//!
//! A record is a key's hash, its snapshot and its time, as four numbers of 64 bits. Each block of records ends with a
//! CRC-32 of the bytes since the last. Version 1 has one block. All numbers are little-endian.

use std::ops::Range;

use super::{Hash, KeyFile, Record, path};
use crate::base::env::ReadRequest;
use crate::base::error::{Error, Result};

/// A file of so many records is best read whole.
pub const MOST_SMALL: usize = 1 << 12;

const HEAD_BYTES: usize = 8;
const RECORD_BYTES: usize = 32;
const SUM_BYTES: usize = 4;
const BLOCK_RECORDS: usize = 128;
pub const BLOCK_BYTES: usize = BLOCK_RECORDS * RECORD_BYTES + SUM_BYTES;

fn head(in_blocks: bool) -> &'static [u8; HEAD_BYTES] {
    if in_blocks { b"LKLK\x02\0\0\0" } else { b"LKLK\x01\0\0\0" }
}

pub(super) fn encode(records: &[Record], in_blocks: bool) -> Vec<u8> {
    let (mut bytes, mut start) = (head(in_blocks).to_vec(), 0);
    for block in records.chunks(if in_blocks { BLOCK_RECORDS } else { usize::MAX }) {
        for &Record(hash, snapshot, millis) in block {
            bytes.extend([hash.0, hash.1, snapshot, millis as u64].map(u64::to_le_bytes).as_flattened());
        }
        bytes.extend(crc32fast::hash(&bytes[start..]).to_le_bytes());
        start = bytes.len();
    }
    bytes
}

pub(super) fn decode(file: &KeyFile, bytes: &[u8]) -> Result<Vec<Record>> {
    let records = decode_from(file, 0, bytes)?;
    if records.len() as u64 != file.keys {
        return Err(Error::corrupt(&path(&file.name), "it has another count of keys than the table says"));
    }
    Ok(records)
}

/// `bytes` are whole blocks, from the one of this number on.
pub(super) fn decode_from(file: &KeyFile, first_block: u64, mut bytes: &[u8]) -> Result<Vec<Record>> {
    let (path, mut records) = (path(&file.name), Vec::with_capacity(bytes.len() / RECORD_BYTES));
    let mut expected_head: &[u8] = if first_block == 0 { head(file.in_blocks) } else { &[] };
    while !bytes.is_empty() {
        let block;
        let length = if file.in_blocks { expected_head.len() + BLOCK_BYTES } else { usize::MAX };
        (block, bytes) = bytes.split_at(length.min(bytes.len()));
        let checked = block.split_last_chunk().filter(|(body, sum)| crc32fast::hash(body) == u32::from_le_bytes(**sum));
        let body = checked.ok_or_else(|| Error::corrupt(&path, "its checksum is wrong"))?.0;
        let newer = || Error::unsupported(format!("{path} has a version that needs a newer lakelet")).at_path(&path);
        let body = body.strip_prefix(std::mem::take(&mut expected_head)).ok_or_else(newer)?;
        records.extend(body.as_chunks().0.iter().map(|bytes: &[u8; RECORD_BYTES]| {
            let number = |place: usize| u64::from_le_bytes(bytes.as_chunks().0[place]);
            Record((number(0), number(1)), number(2), number(3) as i64)
        }));
    }
    Ok(records)
}

impl KeyFile {
    pub(super) fn blocks(&self) -> u64 {
        self.keys.div_ceil(BLOCK_RECORDS as u64)
    }

    /// Hashes are spread evenly, so one lies within four standard deviations of its share of the file, nearly always.
    pub(super) fn likely_blocks(&self, hash: Hash) -> Range<u64> {
        let (place, margin) = ((hash.0 >> 32).saturating_mul(self.keys) >> 32, 2 * self.keys.isqrt());
        let block = |place: u64| place / BLOCK_RECORDS as u64;
        block(place.saturating_sub(margin))..self.blocks().min(block(place + margin) + 1)
    }

    pub(super) fn request(&self, blocks: &Range<u64>) -> ReadRequest {
        let offset = |block: u64| {
            let records = (block * BLOCK_RECORDS as u64).min(self.keys);
            u64::from(block > 0) * HEAD_BYTES as u64 + records * RECORD_BYTES as u64 + block * SUM_BYTES as u64
        };
        ReadRequest { path: path(&self.name), range: Some(offset(blocks.start)..offset(blocks.end)) }
    }
}
