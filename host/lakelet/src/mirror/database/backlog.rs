//! A table's changes that wait for their commit, in memory or else on disk.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::time::SystemTime;

use arrow_array::RecordBatch;

use crate::{Error, ErrorKind, Result, ipc};

#[derive(Default)]
pub struct Backlog {
    /// Whether the table is emptied first.
    pub truncates: bool,
    /// When the source committed the first of them.
    pub since: Option<SystemTime>,
    pub changes: u64,
    /// The earlier batches, and the length of each. The file has no name, so a killed process leaves nothing.
    spilled: Option<(File, Vec<usize>)>,
    held: Vec<RecordBatch>,
    pub spilled_bytes: u64,
    pub held_bytes: u64,
}

impl Backlog {
    pub fn add(&mut self, batch: RecordBatch) {
        self.held_bytes += batch.get_array_memory_size() as u64;
        self.held.push(batch);
    }

    pub fn spill(&mut self, folder: &Path) -> Result<()> {
        let failed = |error| failure(&format!("write changes to a temporary file in {}", folder.display()), &error);
        let (file, lengths) = match &mut self.spilled {
            Some(spilled) => spilled,
            none => none.insert((tempfile::tempfile_in(folder).map_err(failed)?, Vec::new())),
        };
        for batch in self.held.drain(..) {
            let stream = ipc::encode(&batch, Vec::new())?;
            file.write_all(&stream).map_err(failed)?;
            lengths.push(stream.len());
        }
        self.spilled_bytes += std::mem::take(&mut self.held_bytes);
        Ok(())
    }

    /// Hands over the batches in their order.
    pub fn drain(self, mut take: impl FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        let failed = |error| failure("read changes back from their temporary file", &error);
        if let Some((mut file, lengths)) = self.spilled {
            file.rewind().map_err(failed)?;
            for length in lengths {
                let mut stream = vec![0; length];
                file.read_exact(&mut stream).map_err(failed)?;
                ipc::decode(stream)?.1.into_iter().try_for_each(&mut take)?;
            }
        }
        self.held.into_iter().try_for_each(take)
    }
}

fn failure(action: &str, error: &io::Error) -> Error {
    Error::new(ErrorKind::Storage, format!("cannot {action}: {error}"))
}
