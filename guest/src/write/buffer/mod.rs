//! The write buffer: holds routed rows in scratch space, and has them sorted and encoded within a memory budget.

pub mod batches;
mod curve;
pub mod encode;
pub mod pieces;
pub mod sort;
mod spill;
mod spool;

#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use arrow_array::{ArrayRef, RecordBatch};

use self::encode::{EncodeJob, Encoded, SortMergeJob};
use self::pieces::{Piece, Target, object_path};
use self::spill::{PIECES_PER_RUN, Spill};
use self::spool::{Run, Spool};
use super::files::Files;
use super::jobs::{Job, wait};
use super::lease::LeaseKeeper;
use super::route::Destinations;
use super::{Setup, Start, bytes_of};
use crate::base::env::Id;
use crate::base::error::Result;
use crate::base::limits::MAX_INSTANCE_BUDGET;
use crate::base::worker::Ticket;
use crate::format::manifest::BucketId;
use crate::model::types::arrow_schema;

/// Input up to this size is handled without the pool.
const SMALL_BYTES: u64 = 256 << 10;

/// How the writer's memory is shared out. Only `jobs_bytes` has to do with threads, and the files do not depend on it.
#[derive(Clone, Copy)]
pub struct Budget {
    /// The most that one job sorts and encodes.
    pub run_bytes: u64,
    /// The most in all encoding jobs together.
    pub jobs_bytes: u64,
    pub scratch_bytes: u64,
    /// For sorted runs, beside `scratch_bytes`.
    pub spill_bytes: u64,
    /// A sort must hold all its rows, so this limits it only where memory stands in for a scratch store.
    pub sort_bytes: u64,
    /// How many pieces may wait, since tracking each takes memory.
    pub pieces: u64,
    /// Each open file may have an upload's buffer in the host.
    pub open_files: usize,
}

impl Budget {
    pub fn new(memory: u64, has_scratch_store: bool) -> Self {
        let in_store = memory.saturating_mul(16).max(4 << 30);
        Self {
            run_bytes: (memory / 8).min(64 << 20),
            jobs_bytes: memory / 2,
            scratch_bytes: if has_scratch_store { in_store } else { (memory / 2).min(MAX_INSTANCE_BUDGET) },
            spill_bytes: if has_scratch_store { in_store } else { 0 },
            sort_bytes: if has_scratch_store { u64::MAX } else { (memory / 2).min(MAX_INSTANCE_BUDGET) },
            pieces: (memory / 256).min(4 << 20),
            open_files: (memory >> 24).clamp(2, 64) as usize,
        }
    }
}

struct Encoding {
    ticket: Ticket,
    bucket: BucketId,
    run: Run,
    /// Whether the bucket gets no more rows.
    last: bool,
}

pub struct WriteBuffer {
    pub setup: Rc<Setup>,
    /// It names the scratch objects.
    pub scratch_id: Id,
    pub lease: Option<LeaseKeeper>,
    pub files: Files,
    /// Of the encoding jobs.
    pub nanos: u64,
    objects: u32,
    input_bytes: u64,
    spool: Spool,
    spill: Spill,
    /// The sorted buckets that have had more rows than one run holds.
    overflowed: BTreeSet<BucketId>,
    encoding: VecDeque<Encoding>,
    rows_given: u64,
    rows_encoded: u64,
}

impl WriteBuffer {
    /// The files' names have `stem` in them.
    pub fn new(setup: Rc<Setup>, scratch_id: Id, stem: String, start: Start) -> Self {
        let spool = Spool::new(setup.budget, setup.layout.has_key());
        Self {
            scratch_id,
            lease: None,
            files: Files::new(setup.clone(), stem, start),
            nanos: 0,
            objects: 0,
            input_bytes: 0,
            spill: Spill::new(setup.budget, spool.row_weight()),
            spool,
            overflowed: BTreeSet::new(),
            encoding: VecDeque::new(),
            rows_given: 0,
            rows_encoded: 0,
            setup,
        }
    }

    pub fn keep_alive(&mut self) -> Result<()> {
        self.setup.table.platform().check_cancelled()?;
        self.lease.as_mut().map_or(Ok(()), LeaseKeeper::renew_if_due)
    }

    /// Where the pieces of so many more bytes of rows are to be stored.
    pub fn next_object(&mut self, bytes: u64) -> Target {
        self.objects += 1;
        self.input_bytes += bytes;
        Target {
            transaction: self.scratch_id,
            object: self.objects - 1,
            piece_bytes: self.setup.budget.run_bytes / 4,
            row_weight: self.spool.row_weight(),
        }
    }

    pub fn start(&self, job: &Job, payload: Vec<u8>) -> Result<Ticket> {
        // While the pool is busy, handing it a batch would only copy that twice more.
        let running = || self.encoding.iter().filter(|job| !job.ticket.ready()).count();
        let is_busy = !payload.is_empty() && running() + 1 >= self.setup.runner.threads();
        self.setup.runner.start(&self.setup.plan, job, payload, self.input_bytes <= SMALL_BYTES || is_busy)
    }

    /// Takes the pieces of one object.
    pub fn add(&mut self, pieces: Vec<(BucketId, Piece)>) -> Result<()> {
        for (bucket, piece) in &pieces {
            self.files.expect(bucket);
            self.rows_given += u64::from(piece.rows);
        }
        self.spool.add(pieces).into_iter().try_for_each(|(bucket, run)| self.encode(bucket, run, false))
    }

    /// Takes checked rows: the table's columns, and then for a key table the row kinds.
    /// Without `buckets`, the layout gives them.
    pub fn write(&mut self, columns: Vec<ArrayRef>, buckets: Option<Vec<i32>>) -> Result<()> {
        self.keep_alive()?;
        let (target, mut destinations) = (self.next_object(bytes_of(&columns)), Destinations::default());
        let Setup { layout, runner, .. } = &*self.setup;
        destinations.add(layout, &columns, buckets)?;
        let batch = RecordBatch::try_new(arrow_schema(&pieces::fields(layout)), columns)?;
        let (pieces, _) = destinations.store(layout, batch.columns(), target, &runner.scratch)?;
        self.add(pieces)?;
        self.take_ready_segments()
    }

    /// Puts all rows so far in whole files.
    pub fn drain(&mut self) -> Result<()> {
        for (bucket, run) in self.spool.take_all(|_| true) {
            self.encode(bucket, run, true)?;
        }
        while !self.encoding.is_empty() {
            self.take_segments()?;
        }
        while let Some(bucket) = self.spill.any() {
            self.merge(&bucket)?;
        }
        self.overflowed.clear();
        self.files.end_all()
    }

    /// Removes all that was written, once no other job runs.
    pub fn discard(self) {
        self.encoding.into_iter().for_each(|job| drop(job.ticket.wait::<()>()));
        let objects: Vec<_> = (0..self.objects).map(|object| object_path(self.scratch_id, object)).collect();
        self.setup.runner.scratch.discard(&objects);
        let mut paths = self.files.abandon();
        paths.extend(self.lease.and_then(|lease| lease.path()));
        self.setup.table.storage.discard(&paths);
    }

    pub fn take_ready_segments(&mut self) -> Result<()> {
        while self.encoding.front().is_some_and(|job| job.ticket.ready()) {
            self.take_segments()?;
        }
        Ok(())
    }

    fn encode(&mut self, bucket: BucketId, run: Run, last: bool) -> Result<()> {
        while !self.encoding.is_empty() && !self.has_room_for(&run) {
            self.take_segments()?;
        }
        let Budget { run_bytes, spill_bytes, .. } = self.setup.budget;
        if !last && run.weight > run_bytes / 2 && spill_bytes > 0 && self.files.is_sorted(&bucket) {
            self.overflowed.insert(bucket.clone());
        }
        let spill = self.overflowed.contains(&bucket);
        let spill = spill.then(|| Target { piece_bytes: run_bytes / PIECES_PER_RUN, ..self.next_object(0) });
        let job =
            EncodeJob { transaction: self.scratch_id, pieces: run.pieces.clone(), is_placed: bucket.1 >= 0, spill };
        self.encoding.push_back(Encoding { ticket: self.start(&Job::Encode(job), Vec::new())?, bucket, run, last });
        self.take_ready_segments()
    }

    fn has_room_for(&self, run: &Run) -> bool {
        let weight: u64 = self.encoding.iter().map(|job| job.run.weight).sum();
        weight + run.weight <= self.setup.budget.jobs_bytes && self.encoding.len() < 4 * self.setup.runner.threads()
    }

    fn take_segments(&mut self) -> Result<()> {
        self.keep_alive()?;
        let Some(Encoding { ticket, bucket, run, last }) = self.encoding.pop_front() else { return Ok(()) };
        let mut encoded: Encoded = wait(ticket, &mut self.nanos)?;
        let freed = self.spool.release(&run.pieces);
        self.delete(freed)?;
        match encoded.spilled.take() {
            Some(sorted) => self.spill.add(&bucket, sorted),
            // Later rows must get the later file.
            None => self.merge(&bucket)?,
        }
        self.files.add(&bucket, encoded)?;
        while let Some(due) = self.spill.due() {
            self.merge(&due)?;
        }
        self.rows_encoded += run.pieces.iter().map(|piece| u64::from(piece.rows)).sum::<u64>();
        if last {
            self.merge(&bucket)?;
            self.setup.table.platform().progress("encode", self.rows_encoded, self.rows_given);
            self.files.end(&bucket)?;
        }
        Ok(())
    }

    /// Encodes the bucket's sorted runs, if it has any.
    fn merge(&mut self, bucket: &BucketId) -> Result<()> {
        let (ranges, objects) = self.spill.take(bucket);
        let Budget { jobs_bytes, run_bytes, .. } = self.setup.budget;
        let room = jobs_bytes.saturating_sub(self.encoding.iter().map(|job| job.run.weight).sum());
        let at_once = (2 * self.setup.runner.threads()).min((room / run_bytes) as usize).max(2);
        let (mut ranges, mut running) = (ranges.into_iter(), VecDeque::new());
        let mut take_all = || loop {
            for range in ranges.by_ref().take(at_once - running.len()) {
                running.push_back(
                    self.start(&Job::SortMerge(SortMergeJob { transaction: self.scratch_id, range }), Vec::new())?,
                );
            }
            let Some(ticket) = running.pop_front() else { return Ok(()) };
            let encoded = wait(ticket, &mut self.nanos)?;
            self.files.add(bucket, encoded).and_then(|()| self.keep_alive())?;
        };
        let merged: Result<()> = take_all();
        running.into_iter().for_each(|ticket| drop(ticket.wait::<()>()));
        merged.and_then(|()| self.delete(objects))
    }

    fn delete(&self, objects: Vec<u32>) -> Result<()> {
        let paths: Vec<_> = objects.into_iter().map(|object| object_path(self.scratch_id, object)).collect();
        self.setup.runner.scratch.delete(&paths)
    }
}
