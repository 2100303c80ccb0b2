//! Tells a staged file from another of its name, size and time, by its bytes.

use xxhash_rust::xxh64::Xxh64;

use super::records::Staged;
use crate::base::env::{FailureKind, ReadRequest, Storage, StoreResult};
use crate::base::error::Result;
use crate::table::transaction::message;

/// From each end of a file.
const SAMPLE_BYTES: u64 = 32 << 10;
pub const FILES_AT_ONCE: usize = 64;
const PART_BYTES: u64 = 2 << 20;
const PARTS_AT_ONCE: usize = 4;

fn request(file: &Staged, start: u64, length: u64) -> ReadRequest {
    ReadRequest { path: file.name.clone(), range: Some(start..file.size.min(start + length)) }
}

/// Hashes the first and last bytes of each file. A small file is read whole, and so gets its checksum too.
fn sampled(stage: &Storage, files: &[Staged]) -> Vec<StoreResult<Staged>> {
    let ends = |file: &Staged| match file.size <= 2 * SAMPLE_BYTES {
        true => vec![request(file, 0, file.size)],
        false => vec![request(file, 0, SAMPLE_BYTES), request(file, file.size - SAMPLE_BYTES, SAMPLE_BYTES)],
    };
    let mut all = Vec::new();
    for group in files.chunks(FILES_AT_ONCE) {
        let requests: Vec<_> = group.iter().map(ends).collect();
        let mut answers = stage.try_read(&requests.concat()).into_iter();
        for (file, requests) in group.iter().zip(&requests) {
            // All of this file's answers are taken first, or an early failure would leave one for the next file.
            let parts: Vec<_> = answers.by_ref().take(requests.len()).collect();
            all.push(parts.into_iter().collect::<StoreResult<Vec<_>>>().map(|parts| {
                let bytes = parts.concat();
                // A commit message ends with its own CRC, so a CRC of the whole would be the same for every message.
                let sample = mur3::murmurhash3_x64_128(&bytes, 0).0 as u32;
                let checksum = (parts.len() == 1).then(|| xxhash_rust::xxh64::xxh64(&bytes, 0));
                Staged { sample, checksum, is_message: message::begins(&bytes), ..file.clone() }
            }));
        }
    }
    all
}

fn with_checksum(stage: &Storage, file: Staged) -> StoreResult<Staged> {
    if file.checksum.is_some() {
        return Ok(file);
    }
    let parts: Vec<_> =
        (0..file.size.div_ceil(PART_BYTES)).map(|n| request(&file, n * PART_BYTES, PART_BYTES)).collect();
    let mut hash = Xxh64::new(0);
    for part in parts.chunks(PARTS_AT_ONCE).flat_map(|parts| stage.try_read(parts)) {
        hash.update(&part?);
    }
    Ok(Staged { checksum: Some(hash.digest()), ..file })
}

/// Each file with its sample and its checksum.
pub fn described(stage: &Storage, files: &[Staged]) -> Vec<StoreResult<Staged>> {
    sampled(stage, files).into_iter().map(|file| with_checksum(stage, file?)).collect()
}

/// Those of the files that still have their bytes. Only the ends are compared where `is_in_doubt` says no.
pub fn unchanged(stage: &Storage, files: &[Staged], is_in_doubt: impl Fn(&Staged) -> bool) -> Result<Vec<Staged>> {
    let mut same = Vec::new();
    for (file, now) in files.iter().zip(sampled(stage, files)) {
        let wants_all = file.checksum.is_some() && is_in_doubt(file);
        match now
            .and_then(|now| if wants_all && now.sample == file.sample { with_checksum(stage, now) } else { Ok(now) })
        {
            Ok(now) if now.sample == file.sample && now.checksum.zip(file.checksum).is_none_or(|(a, b)| a == b) => {
                same.push(file.clone());
            }
            Err(failure) if failure.kind != FailureKind::NotFound && has_its_size(stage, file)? => {
                return Err(failure.into_error("read", &file.name));
            }
            _ => {}
        }
    }
    Ok(same)
}

/// Tells a store's failure from a read past the end of a file that was replaced by a shorter one.
fn has_its_size(stage: &Storage, file: &Staged) -> Result<bool> {
    Ok(stage.inspect(std::slice::from_ref(&file.name))?.pop().flatten().is_some_and(|found| found.size == file.size))
}
