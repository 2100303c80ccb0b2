//! Streams objects from one store to another, and computes their checksums on the way.

use super::{ObjectWriter, ReadRequest, Storage};
use crate::base::error::{Error, Result};

/// A window is read as this many ranges at once, or as more if its objects are small.
const RANGES: u64 = 8;
const MOST_RANGES: usize = 128;

pub struct Transfer {
    pub from: String,
    /// Absent if only the object's checksum is wanted.
    pub to: Option<String>,
    pub size: u64,
    /// An object with another CRC-32 is damaged, and is not stored.
    pub expected: Option<u32>,
}

/// Gives each object's CRC-32. At most `window` bytes are held, and `progress` hears how many are done.
/// The copies are durable only after a flush.
pub fn transfer(
    source: &Storage,
    target: &Storage,
    objects: &[Transfer],
    window: u64,
    progress: &dyn Fn(u64),
) -> Result<Vec<u32>> {
    let step = (window / RANGES).max(1);
    let ranges = objects.iter().flat_map(|object| {
        let steps = 0..object.size.div_ceil(step).max(1);
        steps.map(move |place| (object, place * step..object.size.min((place + 1).saturating_mul(step))))
    });
    let (mut ranges, mut sums, mut done) = (ranges.peekable(), Vec::new(), 0);
    let (mut sum, mut copy) = (crc32fast::Hasher::new(), None::<ObjectWriter>);
    while ranges.peek().is_some() {
        source.platform().check_cancelled()?;
        let (mut group, mut requests, mut bytes) = (Vec::new(), Vec::new(), 0);
        while let Some((object, range)) = ranges.next_if(|_| bytes < window && group.len() < MOST_RANGES) {
            bytes += range.end - range.start;
            group.push((object, range.end == object.size));
            requests.push(ReadRequest { path: object.from.clone(), range: Some(range) });
        }
        for ((object, is_last), part) in group.into_iter().zip(source.read_parts(&requests)?) {
            sum.update(&part);
            if let Some(to) = &object.to {
                copy.get_or_insert_with(|| target.create(to)).write(&part)?;
            }
            if is_last {
                let sum = std::mem::take(&mut sum).finalize();
                if object.expected.is_some_and(|expected| expected != sum) {
                    return Err(Error::corrupt(&object.from, "its checksum is not the recorded one"));
                }
                copy.take().map_or(Ok(()), ObjectWriter::finish)?;
                sums.push(sum);
            }
        }
        done += bytes;
        progress(done);
    }
    Ok(sums)
}
