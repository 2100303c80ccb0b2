//! A stored file that is read by ranges, and whose end is read at once.

use std::ops::Range;

use bytes::Bytes;

use crate::base::env::{ReadRequest, Storage};
use crate::base::error::{Error, Result};

/// The end of a file that is read first: most footers, and all of a small file.
const TAIL_BYTES: u64 = 256 << 10;
/// Pages and column chunks that lie this close are one request.
const GAP_BYTES: u64 = 32 << 10;

#[derive(Clone)]
pub struct RangedFile {
    pub path: String,
    pub size: u64,
    pub tail: Bytes,
    /// Absent if the tail is the whole.
    storage: Option<Storage>,
}

impl RangedFile {
    /// Opens several files, given by path and size, in one round trip.
    pub fn open_all(storage: &Storage, files: Vec<(String, u64)>) -> Result<Vec<Self>> {
        Self::open_whole_within(storage, files, TAIL_BYTES)
    }

    /// Reads all of each file that has at most `whole` bytes, which is no less than the usual tail.
    pub fn open_whole_within(storage: &Storage, files: Vec<(String, u64)>, whole: u64) -> Result<Vec<Self>> {
        let tail = |(path, size): &(String, u64)| ReadRequest {
            path: path.clone(),
            range: (*size > whole).then(|| size - TAIL_BYTES..*size),
        };
        let tails = storage.read_parts(&files.iter().map(tail).collect::<Vec<_>>())?;
        let open = |((path, size), tail): ((String, u64), Vec<u8>)| {
            if size <= whole && tail.len() as u64 != size {
                return Err(Error::corrupt(&path, format!("it has {} bytes, and the table says {size}", tail.len())));
            }
            Ok(Self { path, size, tail: tail.into(), storage: Some(storage.clone()) })
        };
        files.into_iter().zip(tails).map(open).collect()
    }

    /// One that is all in memory.
    pub fn held(path: &str, bytes: Bytes) -> Self {
        Self { path: path.to_owned(), size: bytes.len() as u64, tail: bytes, storage: None }
    }

    pub fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        Error::corrupt(&self.path, cause)
    }

    pub fn read_one(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read(&[range])?.pop().unwrap_or_default())
    }

    /// The `length` bytes that end at `end`.
    pub fn read_before(&self, end: u64, length: u64) -> Result<Bytes> {
        self.read_one(end.checked_sub(length).ok_or_else(|| self.damaged("its footer is longer than the file"))?..end)
    }

    pub fn read(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        if ranges.iter().any(|range| range.start > range.end || range.end > self.size) {
            return Err(self.damaged("its footer points past its end"));
        }
        let tail_start = self.size - self.tail.len() as u64;
        let Some(storage) = self.storage.as_ref().filter(|_| ranges.iter().any(|range| range.start < tail_start))
        else {
            let within = |offset: u64| (offset - tail_start) as usize;
            return Ok(ranges.iter().map(|range| self.tail.slice(within(range.start)..within(range.end))).collect());
        };
        let adjoining = || ranges.chunk_by(|a, b| b.start.checked_sub(a.end).is_some_and(|gap| gap <= GAP_BYTES));
        let joined: Vec<_> = adjoining().map(|run| run[0].start..run[run.len() - 1].end).collect();
        let parts = adjoining().zip(storage.read_ranges(&self.path, &joined)?).flat_map(|(run, bytes)| {
            let (bytes, within) = (Bytes::from(bytes), |offset: u64| (offset - run[0].start) as usize);
            run.iter().map(move |range| bytes.slice(within(range.start)..within(range.end)))
        });
        Ok(parts.collect())
    }
}
