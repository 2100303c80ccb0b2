//! A blob file: one column's values, each framed and checksummed, and then their lengths.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{ArrayRef, RecordBatch};

use super::data::RowSource;
use super::ranged::RangedFile;
use super::tree::batch_of;
use super::varint;
use crate::base::env::ObjectWriter;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_BATCH_BYTES;

pub const EXTENSION: &str = ".blob";
const MAGIC: [u8; 4] = 1_481_511_375_u32.to_le_bytes();
/// The magic before a value, and its length and checksum after it.
const FRAME_BYTES: u64 = 16;
const VERSION: u8 = 1;
const NULL: i64 = -1;
/// In a newer file, it stands for the value of an older one.
const UNCHANGED: i64 = -2;

pub struct BlobWriter {
    object: ObjectWriter,
    lengths: Vec<i64>,
    pub size: u64,
}

impl BlobWriter {
    pub fn new(object: ObjectWriter) -> Self {
        Self { object, lengths: Vec::new(), size: 0 }
    }

    pub fn add_null(&mut self) {
        self.lengths.push(NULL);
    }

    pub fn add<T: AsRef<[u8]>>(&mut self, parts: impl Iterator<Item = Result<T>>) -> Result<()> {
        let (mut checksum, mut length) = (crc32fast::Hasher::new(), FRAME_BYTES);
        let mut put = |bytes: &[u8]| {
            checksum.update(bytes);
            self.object.write(bytes)
        };
        put(&MAGIC)?;
        for part in parts {
            let part = part?;
            length += part.as_ref().len() as u64;
            put(part.as_ref())?;
        }
        put(&length.to_le_bytes())?;
        self.size += length;
        self.lengths.push(length as i64);
        self.object.write(&checksum.finalize().to_le_bytes())
    }

    /// Gives the file's size.
    pub fn finish(mut self) -> Result<u64> {
        let index = varint::of_steps(self.lengths);
        let ending = [&index[..], &(index.len() as u32).to_le_bytes(), &[VERSION]].concat();
        self.object.write(&ending)?;
        self.object.finish().map(|()| self.size + ending.len() as u64)
    }
}

pub struct BlobReader {
    file: RangedFile,
    column: String,
    /// Each value with its frame. That of a null is empty.
    values: VecDeque<Range<u64>>,
    pub has_unchanged: bool,
    batch_bytes: u64,
}

impl BlobReader {
    pub fn open(file: RangedFile, column: &str, batch_bytes: u64) -> Result<Self> {
        let [a, b, c, d, VERSION] = file.read_before(file.size, 5)?[..] else {
            return Err(file.damaged("it does not end as a blob file of version 1 does"));
        };
        let index = file.read_before(file.size - 5, u32::from_le_bytes([a, b, c, d]).into())?;
        let (lengths, mut offset) = (varint::from_steps(&index).unwrap_or_default(), 0_u64);
        let mut values = VecDeque::new();
        for &length in &lengths {
            let length = if matches!(length, NULL | UNCHANGED) { 0 } else { (length as u64).max(FRAME_BYTES) };
            values.push_back(offset..offset.saturating_add(length));
            offset = offset.saturating_add(length);
        }
        if offset != file.size - 5 - index.len() as u64 {
            return Err(file.damaged("its index does not fit its values"));
        }
        Ok(Self { file, column: column.to_owned(), values, has_unchanged: lengths.contains(&UNCHANGED), batch_bytes })
    }

    /// Checks every value in little memory, and counts them.
    pub fn check(&self) -> Result<u64> {
        for value in self.values.iter().filter(|value| !value.is_empty()) {
            let (mut checksum, end) = (crc32fast::Hasher::new(), value.end - 4);
            for start in (value.start..end).step_by(self.batch_bytes as usize) {
                checksum.update(&self.file.read_one(start..end.min(start + self.batch_bytes))?);
            }
            self.compare(checksum.finalize(), &self.file.read_one(end..value.end)?)?;
        }
        Ok(self.values.len() as u64)
    }

    fn compare(&self, checksum: u32, stored: &[u8]) -> Result<()> {
        if checksum.to_le_bytes() == stored { Ok(()) } else { Err(self.file.damaged("a value fails its checksum")) }
    }
}

impl RowSource for BlobReader {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(start) = self.values.front().map(|value| value.start) else { return Ok(None) };
        let count = self.values.iter().take_while(|value| value.end - start <= self.batch_bytes).count().max(1);
        let values: Vec<_> = self.values.drain(..count).collect();
        let (end, path) = (values[count - 1].end, &self.file.path);
        if self.has_unchanged {
            return Err(Error::unsupported(format!("{path} updates only some blobs, which this build does not read")));
        }
        if end - start > MAX_BATCH_BYTES as u64 {
            let message =
                format!("{path} has a blob of more than {} MiB; read the other columns", MAX_BATCH_BYTES >> 20);
            return Err(Error::unsupported(message).in_column(&self.column));
        }
        let (bytes, mut column) = (self.file.read_one(start..end)?, BinaryBuilder::new());
        for value in values {
            let framed = &bytes[(value.start - start) as usize..(value.end - start) as usize];
            let Some((checked, stored)) = framed.split_last_chunk::<4>() else {
                column.append_null();
                continue;
            };
            self.compare(crc32fast::hash(checked), stored)?;
            column.append_value(&checked[MAGIC.len()..checked.len() - 8]);
        }
        batch_of(vec![(self.column.clone(), Arc::new(column.finish()) as ArrayRef)], count).map(Some)
    }
}
