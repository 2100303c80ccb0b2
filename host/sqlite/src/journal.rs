//! A transaction's JSON lines until its commit: the newest in memory, the rest in an anonymous temporary file.

use std::fs::File;
use std::io;

use positioned_io::{ReadAt, WriteAt};

use lakelet::ErrorKind;
use lakelet_plugin::{Failure, Result};

/// Lines stay in memory up to this, and are read back in chunks of about this size.
const CHUNK_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Journal {
    file: Option<File>,
    /// Where each chunk in the file ends. Each holds whole lines.
    ends: Vec<u64>,
    tail: Vec<u8>,
}

impl Journal {
    pub fn len(&self) -> u64 {
        self.spilled() + self.tail.len() as u64
    }

    fn spilled(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    /// Adds all of these whole lines, or none.
    pub fn append(&mut self, lines: &[u8]) -> Result<()> {
        if self.tail.len() >= CHUNK_BYTES {
            self.spill().map_err(unusable)?;
        }
        self.tail.extend_from_slice(lines);
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let start = self.spilled();
        self.file.insert(file).write_all_at(start, &self.tail)?;
        self.ends.push(self.len());
        self.tail.clear();
        Ok(())
    }

    /// Goes back to an earlier length.
    pub fn truncate(&mut self, length: u64) {
        if length < self.spilled() {
            self.ends.retain(|end| *end < length);
            self.ends.push(length);
        }
        self.tail.truncate((length - self.spilled()) as usize);
    }

    /// Gives what was added since an earlier length, in chunks of whole lines.
    pub fn replay(&self, mut from: u64, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut chunk = Vec::new();
        for &end in &self.ends {
            if let Some(file) = self.file.as_ref().filter(|_| from < end) {
                chunk.resize((end - from) as usize, 0);
                file.read_exact_at(from, &mut chunk).map_err(unusable)?;
                take(&chunk)?;
                from = end;
            }
        }
        take(&self.tail[(from - self.spilled()) as usize..])
    }
}

fn unusable(error: io::Error) -> Failure {
    let folder = std::env::temp_dir();
    Failure::new(ErrorKind::Storage, format!("cannot keep the transaction's rows in {}: {error}", folder.display()))
}
