//! Records that are dealt into slots, and read back one slot at a time in the order in which they came.

use std::ops::Range;

use super::Work;
use crate::base::env::Storage;
use crate::base::error::Result;
use crate::format::paths;
use crate::write::assign::hashes::{self, Run};

pub(super) type Record = [u64; 4];

pub(super) struct Spill {
    storage: Storage,
    /// The start of each object's path.
    stem: String,
    failed_flushes: u64,
    most_bytes: u64,
    held: Vec<Vec<u8>>,
    held_bytes: u64,
    /// With where each slot lies in it.
    objects: Vec<(String, Vec<Range<u64>>)>,
}

impl Spill {
    /// Without a scratch store it uses the table's, under names that `clean` knows.
    pub fn new(work: &Work, slots: u64) -> Self {
        let name = format!("data-{}-{:016x}", work.owner, work.table.platform().random());
        let (storage, stem) = match &work.workspace.scratch {
            Some(scratch) => (scratch.clone(), name),
            None => (work.table.storage.clone(), format!("{}/{name}", paths::STAGED_FOLDER)),
        };
        Self {
            failed_flushes: storage.failed_flushes(),
            storage,
            stem,
            most_bytes: work.workspace.own_memory() / 16,
            held: vec![Vec::new(); slots as usize],
            held_bytes: 0,
            objects: Vec::new(),
        }
    }

    pub fn push(&mut self, slot: u64, record: Record) -> Result<()> {
        self.held[slot as usize].extend_from_slice(record.map(u64::to_le_bytes).as_flattened());
        self.held_bytes += size_of::<Record>() as u64;
        if self.held_bytes > self.most_bytes { self.store() } else { Ok(()) }
    }

    fn store(&mut self) -> Result<()> {
        let (path, mut end) = (format!("{}-{}", self.stem, self.objects.len()), 0);
        let ranges = self.held.iter().map(|bytes| {
            end += bytes.len() as u64;
            end - bytes.len() as u64..end
        });
        let mut object = self.storage.create(&path);
        self.objects.push((path, ranges.collect()));
        self.held_bytes = 0;
        for bytes in self.held.iter_mut().map(std::mem::take) {
            bytes.chunks(hashes::CHUNK_BYTES as usize).try_for_each(|chunk| object.write(chunk))?;
        }
        object.finish()?;
        self.storage.flush_since(self.failed_flushes)
    }

    pub fn visit(&self, slot: u64, visit: &mut dyn FnMut(Record) -> Result<()>) -> Result<()> {
        let stored = self.objects.iter().map(|(path, ranges)| Run::Stored(path.clone(), ranges[slot as usize].clone()));
        let runs: Vec<_> = stored.chain([Run::Held(&self.held[slot as usize])]).collect();
        hashes::visit(&self.storage, &runs, &mut |_, bytes| {
            let records: &[[[u8; 8]; 4]] = bytes.as_chunks().0.as_chunks().0;
            records.iter().try_for_each(|record| visit(record.map(u64::from_le_bytes)))
        })
    }

    pub fn discard(&self) {
        self.storage.discard(&self.objects.iter().map(|(path, _)| path.clone()).collect::<Vec<_>>());
    }
}
