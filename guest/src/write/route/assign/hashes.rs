//! Runs of big-endian hashes, as Paimon's index files hold them, read a bounded amount at a time.

use std::ops::Range;

use crate::base::env::{ReadRequest, Storage};
use crate::base::error::Result;

pub const HASH_BYTES: u64 = 4;

/// Bytes read in one round trip.
pub const CHUNK_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub enum Run<'a> {
    Held(&'a [u8]),
    Stored(String, Range<u64>),
}

pub fn decode(bytes: &[u8]) -> impl Iterator<Item = i32> {
    bytes.as_chunks().0.iter().map(|bytes| i32::from_be_bytes(*bytes))
}

/// Gives `visit` every run's bytes, with the run's place in the list. The stored runs come first.
pub fn visit(storage: &Storage, runs: &[Run], visit: &mut dyn FnMut(usize, &[u8]) -> Result<()>) -> Result<()> {
    let mut chunks = Vec::new();
    for (place, run) in runs.iter().enumerate() {
        if let Run::Stored(path, range) = run {
            let chunk = |start: u64| (place, path, start..range.end.min(start + CHUNK_BYTES));
            chunks.extend(range.clone().step_by(CHUNK_BYTES as usize).map(chunk));
        }
    }
    let mut chunks = chunks.into_iter().peekable();
    while chunks.peek().is_some() {
        storage.platform().check_cancelled()?;
        let (mut places, mut requests, mut bytes) = (Vec::new(), Vec::new(), 0);
        while let Some((place, path, range)) = chunks.next_if(|_| bytes < CHUNK_BYTES) {
            bytes += range.end - range.start;
            places.push(place);
            requests.push(ReadRequest { path: path.clone(), range: Some(range) });
        }
        places.into_iter().zip(storage.read_parts(&requests)?).try_for_each(|(place, bytes)| visit(place, &bytes))?;
    }
    runs.iter().enumerate().try_for_each(|(place, run)| match run {
        Run::Held(bytes) => visit(place, bytes),
        Run::Stored(..) => Ok(()),
    })
}

/// Whether two objects agree in their first bytes.
pub fn share_start(storage: &Storage, paths: [&String; 2], bytes: u64) -> Result<bool> {
    for start in (0..bytes).step_by(CHUNK_BYTES as usize) {
        let range = Some(start..bytes.min(start + CHUNK_BYTES));
        let parts = storage.read_parts(&paths.map(|path| ReadRequest { path: path.clone(), range: range.clone() }))?;
        if parts[0] != parts[1] {
            return Ok(false);
        }
    }
    Ok(true)
}
