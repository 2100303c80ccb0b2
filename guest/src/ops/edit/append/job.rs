//! Slices of files, and the running of work on them here or on a pool.

use std::collections::VecDeque;
use std::ops::Range;

use lakelet_contract::Settings;
use serde::{Deserialize, Serialize};

use super::Context;
use super::rows::{SpanFiles, vector_of};
use crate::base::env::Storage;
use crate::base::error::{Error, Result};
use crate::base::worker::{JobKind, Ticket};
use crate::format::data::StoredFile;
use crate::format::deletion::Vector;
use crate::model::schema::{Layout, Schema};
use crate::ops::edit::clauses::ClauseText;
use crate::table::{Span, Table};
use crate::write::{Segment, Workspace};

/// Small row groups and small files share a job up to so many stored bytes.
const JOB_BYTES: u64 = 8 << 20;

/// Adjoining rows of a span. Its vectors hold positions in the span.
#[derive(Clone, Serialize, Deserialize)]
pub struct Slice {
    pub span: Span,
    pub rows: Range<u64>,
    pub step: Step,
    #[serde(with = "vector")]
    pub masked: Vector,
    /// The rows that the source matches.
    #[serde(with = "vector")]
    pub joined: Vector,
    #[serde(with = "vector")]
    pub deleted: Vector,
    #[serde(with = "vector")]
    pub updated: Vector,
    /// Batches in scratch space: of the joined positions, each with the number of its source row.
    pub pairs: Vec<String>,
    /// Likewise, of those source rows.
    pub values: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Step {
    Skip,
    /// Finds the rows to delete and to update. With `rest`, also among those that the source does not match.
    Decide {
        rest: bool,
    },
    /// Encodes the rows that stay.
    Copy,
    /// Gives the updated rows, whose originals will be masked.
    Move,
    /// Encodes the changed columns of all rows.
    Overlay,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Done {
    #[serde(with = "vector")]
    pub deleted: Vector,
    #[serde(with = "vector")]
    pub updated: Vector,
    pub segments: Vec<Segment>,
    /// Batches in scratch space, of rows that go to other files.
    pub moved: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Job {
    branch: String,
    /// It may be one that is not yet stored.
    #[serde(with = "serde_bytes")]
    schema: Vec<u8>,
    /// A `ClauseText` as JSON, the only form that its fields' types have.
    text: String,
    memory: u64,
    slices: Vec<Slice>,
}

/// A job as a pool's thread runs it.
pub fn work(job: &[u8], storage: Storage, scratch: &Storage) -> Result<Vec<u8>> {
    let job: Job = postcard::from_bytes(job).map_err(Error::internal)?;
    let table = Table::open(storage, Settings::default().with("branch", &job.branch))?;
    let layout = Layout::new(Schema::parse("a job's schema", &job.schema)?)?;
    let clauses = serde_json::from_str::<ClauseText>(&job.text).map_err(Error::internal)?.bind(&layout)?;
    let context = Context::new(&table, &layout, &clauses, scratch.clone(), job.memory)?;
    let mut all = Vec::<Done>::new();
    for slice in &job.slices {
        all.push(context.perform(slice).inspect_err(|_| all.iter().for_each(|done| scratch.discard(&done.moved)))?);
    }
    postcard::to_stdvec(&all).map_err(Error::internal)
}

impl Slice {
    pub fn part_of(&self, vector: &Vector) -> Vector {
        vector_of(self.rows.clone()) & vector
    }

    pub fn live(&self) -> Vector {
        vector_of(self.rows.clone()) - &self.masked
    }

    /// About how many are stored.
    fn bytes(&self) -> u64 {
        let share = u128::from(self.span.bytes()) * u128::from(self.rows.end - self.rows.start);
        (share / u128::from(self.span.anchor().file.rows.max(1))) as u64
    }
}

impl Context<'_> {
    /// Cuts a span between its row groups where it can. `most_rows` bounds what the source adds to a job's memory.
    pub fn slices(&self, span: &Span, masked: &Vector, most_rows: u64) -> Result<Vec<Slice>> {
        let total = span.anchor().file.rows;
        let rows_in = |bytes: u64| (u128::from(bytes) * u128::from(total) / u128::from(span.bytes().max(1))) as u64;
        let most =
            rows_in((self.memory / 16).clamp(1 << 20, 4 * JOB_BYTES)).min(most_rows).min(self.memory / 64).max(1);
        let (usual, mut ends) = (rows_in(JOB_BYTES).min(most), Vec::new());
        if total > usual
            && !self.layout.evolves()
            && let StoredFile::Parquet(file) = &SpanFiles::new(self.table, self.layout, span).open(span.anchor())?.file
        {
            ends.extend(file.row_groups().iter().map(|group| group.rows.end as u64).filter(|&end| end < total));
        }
        let (mut ranges, mut start) = (Vec::<Range<u64>>::new(), 0);
        for end in ends.into_iter().chain([total]) {
            let step = (end - start).div_ceil((end - start).div_ceil(most).max(1)).max(1);
            match ranges.last_mut() {
                Some(last) if end - last.start <= usual => last.end = end,
                _ => ranges.extend(
                    (0..(end - start).div_ceil(step)).map(|n| start + n * step..end.min(start + (n + 1) * step)),
                ),
            }
            start = end;
        }
        let slice = |rows: Range<u64>| {
            let (joined, deleted, updated, pairs, values) = Default::default();
            let masked = vector_of(rows.clone()) & masked;
            Slice { span: span.clone(), rows, step: Step::Skip, masked, joined, deleted, updated, pairs, values }
        };
        Ok(ranges.into_iter().map(slice).collect())
    }

    fn perform(&self, slice: &Slice) -> Result<Done> {
        self.table.platform().check_cancelled()?;
        match slice.step {
            Step::Skip => Ok(Done::default()),
            Step::Decide { rest } => self.decide(slice, rest),
            Step::Copy | Step::Move | Step::Overlay => self.change(slice),
        }
    }

    /// Gives `take` each slice's place and result, in their order.
    pub fn run(
        &self,
        (workspace, stage): (&Workspace, &str),
        slices: &[&Slice],
        take: &mut dyn FnMut(usize, Done) -> Result<()>,
    ) -> Result<()> {
        let mut jobs = Vec::<(Range<usize>, u64)>::new();
        for (place, slice) in slices.iter().enumerate() {
            // Opening a file costs as much as reading some of it.
            let bytes = slice.bytes() + JOB_BYTES / 64;
            match jobs.last_mut() {
                Some((job, held)) if *held + bytes <= JOB_BYTES => (job.end, *held) = (place + 1, *held + bytes),
                _ => jobs.push((place..place + 1, bytes)),
            }
        }
        let mut taken = |place: usize, done: Done| {
            let moved = done.moved.clone();
            let result = take(place, done);
            self.scratch.discard(&moved);
            self.table.platform().progress(stage, place as u64 + 1, slices.len() as u64);
            result
        };
        let Some(pool) = workspace.pool.as_ref().filter(|_| jobs.len() > 1) else {
            return slices.iter().enumerate().try_for_each(|(place, slice)| taken(place, self.perform(slice)?));
        };
        let (branch, schema) = (self.table.branch().to_owned(), self.layout.schema.to_json()?);
        let text = serde_json::to_string(&self.clauses.text).map_err(Error::internal)?;
        let mut job = Job { branch, schema, text, memory: self.memory, slices: Vec::new() };
        let weight = |bytes: u64| bytes.saturating_mul(8).min(self.memory / 4);
        let (mut waiting, mut running) = (jobs.into_iter().peekable(), VecDeque::<(usize, u64, Ticket)>::new());
        let mut result = Ok(());
        loop {
            let used: u64 = running.iter().map(|(_, weight, _)| weight).sum();
            let has_room = |bytes| used + weight(bytes) <= workspace.memory && running.len() <= pool.threads();
            if let Some((range, bytes)) = waiting.next_if(|(_, bytes)| result.is_ok() && has_room(*bytes)) {
                job.slices = slices[range.clone()].iter().copied().cloned().collect();
                running.push_back((range.start, weight(bytes), Ticket::submit(pool, JobKind::EditFiles, &job, &[])));
                continue;
            }
            // After a failure, the jobs that still run must end, and leave nothing in scratch space.
            let Some((first, _, ticket)) = running.pop_front() else { return result };
            match ticket.wait::<Vec<Done>>() {
                Ok(all) => (first..).zip(all).for_each(|(place, done)| match result {
                    Ok(()) => result = taken(place, done),
                    Err(_) => self.scratch.discard(&done.moved),
                }),
                Err(error) => result = result.and(Err(error)),
            }
        }
    }
}

mod vector {
    use serde::{Deserializer, Serializer, de, ser};

    use crate::format::deletion::Vector;

    pub fn serialize<S: Serializer>(vector: &Vector, serializer: S) -> Result<S::Ok, S::Error> {
        let mut bytes = Vec::new();
        vector.serialize_into(&mut bytes).map_err(ser::Error::custom)?;
        serializer.serialize_bytes(&bytes)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vector, D::Error> {
        let bytes: Vec<u8> = serde_bytes::deserialize(deserializer)?;
        Vector::deserialize_from(&bytes[..]).map_err(de::Error::custom)
    }
}
