//! Searches sections, here or on a pool, and brings each sought row together with the stored one.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::{Array, ArrayRef, BooleanArray, Int32Array, Int64Array, new_null_array};
use arrow_buffer::BooleanBuffer;
use arrow_select::filter::FilterBuilder;
use arrow_select::take::take_arrays;
use lakelet_contract::Settings;
use serde::{Deserialize, Serialize};

use super::find::{Emit, Finder, found_kinds};
use super::sections::Section;
use super::sought::Sought;
use super::spool::Spool;
use crate::base::env::{Id, Storage};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_INSTANCE_BUDGET;
use crate::base::worker::{JobKind, Ticket};
use crate::model::schema::{EngineOptions, Layout, Schema};
use crate::model::types::Field;
use crate::ops::edit::ClauseText;
use crate::rows::convert::without_row;
use crate::rows::sort_merge::retracts;
use crate::table::read::Filter;
use crate::table::{Deletions, Head, Table};
use crate::write::{Piece, Workspace};

/// A job takes sections until it has so much to read.
const JOB_BYTES: u64 = 4 << 20;
/// What a job's open files take at least.
const JOB_MEMORY: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
struct Job {
    branch: String,
    #[serde(with = "serde_bytes")]
    schema: Vec<u8>,
    /// Present if rows are tested.
    text: Option<ClauseText>,
    wanted: Vec<usize>,
    keys: Id,
    deletions: Deletions,
    memory: u64,
    sections: Vec<Section>,
}

/// Pieces of found rows, each with the batch of sought rows that it matches.
type Pieces = Vec<(Option<u32>, Piece)>;

/// A spool's name, its count of objects, and its pieces.
type Answer = (Id, u32, Pieces);

/// Stored rows, sought rows, or pairs of the two. The side that is absent has no columns.
#[derive(Clone, Default)]
pub struct Pairs {
    /// The table's columns, of which those not wanted are null, and then the row kinds and the buckets.
    stored: Vec<ArrayRef>,
    /// As `Sought::batch` gives them.
    sought: Vec<ArrayRef>,
}

pub struct Search<'a> {
    pub table: &'a Table,
    pub layout: &'a Layout,
    pub head: &'a Head,
    pub workspace: &'a Workspace,
    /// That of the sought rows.
    pub scratch: &'a Storage,
    /// For the clause on rows that are not sought.
    pub text: Option<&'a ClauseText>,
    pub sought: Option<&'a Sought>,
    /// In rising order.
    pub wanted: Vec<usize>,
}

/// A job as a pool's thread runs it.
pub fn work(job: &[u8], storage: Storage, scratch: &Storage) -> Result<Vec<u8>> {
    let job: Job = postcard::from_bytes(job).map_err(Error::internal)?;
    let table = Table::open(storage, Settings::default().with("branch", &job.branch))?;
    let layout = Layout::new(Schema::parse("a job's schema", &job.schema)?)?;
    let (mut spool, mut pieces) = (Spool::new(found_kinds(&layout, &job.wanted), scratch)?, Vec::new());
    job.run(&table, &layout, scratch, &mut |batch, columns| {
        spool.put(&columns).map(|piece| pieces.push((batch, piece)))
    })?;
    spool.seal()?;
    let answer: Answer = (spool.id, std::mem::take(&mut spool.objects), pieces);
    postcard::to_stdvec(&answer).map_err(Error::internal)
}

impl Job {
    fn run(&self, table: &Table, layout: &Layout, scratch: &Storage, emit: Emit) -> Result<()> {
        let clauses = self.text.as_ref().map(|text| text.bind(layout)).transpose()?;
        let condition = clauses.and_then(|clauses| clauses.rest?.condition);
        let finder = Finder {
            table,
            layout,
            filter: condition.map(|condition| Filter::new(table, layout, condition)),
            wanted: &self.wanted,
            keys: &Spool::named(layout.key_types.clone(), scratch, self.keys)?,
            deletions: self.deletions.clone(),
            memory: self.memory,
        };
        self.sections.iter().try_for_each(|section| finder.find(section, emit))
    }
}

impl Search<'_> {
    /// Gives `visit` the rows that meet the condition, and then every sought row, with its stored one if there is
    /// one. Now and then it gives no rows, to show that it goes on. A fault of a row is restated by its number.
    pub fn run(&self, sections: Vec<Section>, visit: &mut dyn FnMut(&Pairs) -> Result<()>) -> Result<()> {
        let visit = &mut |pairs: Pairs| visit(&pairs).map_err(|error| pairs.in_input(error));
        let (mut running, scratch) = (VecDeque::new(), self.scratch);
        let found = self.find(self.jobs(sections)?, scratch, &mut running, visit);
        // A job that still runs may yet write to scratch space.
        running.into_iter().for_each(|ticket| drop(self.adopt(ticket, scratch)));
        let (found, Some(sought)) = (found?, self.sought) else { return Ok(()) };
        let mut by_batch = BTreeMap::<_, BTreeMap<usize, Vec<Piece>>>::new();
        for (spool, (_, pieces)) in found.iter().enumerate() {
            for (batch, piece) in pieces {
                by_batch.entry(*batch).or_default().entry(spool).or_default().push(*piece);
            }
        }
        for batch in 0..sought.count() {
            let rows = sought.batch(batch)?;
            let mut is_new = vec![true; rows[0].len()];
            for (spool, pieces) in by_batch.remove(&Some(batch as u32)).unwrap_or_default() {
                found[spool].0.visit(&pieces, &mut |columns| {
                    let matched = columns[columns.len() - 1].as_primitive::<Int32Type>().clone();
                    matched.values().iter().for_each(|&row| is_new[row as usize] = false);
                    let is_whole = matched.len() == is_new.len() && matched.values().is_sorted();
                    let sought = if is_whole { rows.clone() } else { take_arrays(&rows, &matched, None)? };
                    visit(Pairs { sought, ..self.stored(columns) })
                })?;
            }
            visit(Pairs { stored: Vec::new(), sought: rows }.filter(&BooleanBuffer::from(is_new))?)?;
        }
        Ok(())
    }

    fn jobs(&self, sections: Vec<Section>) -> Result<Vec<Job>> {
        let mut shares = Vec::<(u64, Vec<Section>)>::new();
        for section in sections {
            let (bytes, mut share) = shares.pop_if(|share| share.0 < JOB_BYTES).unwrap_or_default();
            let bytes = bytes.saturating_add(section.bytes());
            share.push(section);
            shares.push((bytes, share));
        }
        let has_vectors = EngineOptions::new(&self.layout.schema)?.deletion_vectors;
        let index = if has_vectors { self.table.index_files(self.head)? } else { Vec::new() };
        let job = |(_, sections): (u64, Vec<Section>)| {
            let buckets: BTreeSet<_> = sections.iter().map(|section| section.files[0].bucket_id()).collect();
            let index: Vec<_> = index.iter().filter(|file| buckets.contains(&file.bucket)).cloned().collect();
            Ok(Job {
                branch: self.table.branch().to_owned(),
                schema: self.layout.schema.to_json()?,
                text: self.text.cloned(),
                wanted: self.wanted.clone(),
                keys: self.sought.map_or_else(|| Id::random(&**self.table.platform()), |sought| sought.keys.id),
                deletions: Deletions::new(self.layout, &index)?,
                memory: (self.workspace.memory / 8).min(MAX_INSTANCE_BUDGET),
                sections,
            })
        };
        shares.into_iter().map(job).collect()
    }

    /// Visits the rows that meet the condition, and gives those that are sought.
    fn find(
        &self,
        jobs: Vec<Job>,
        scratch: &Storage,
        running: &mut VecDeque<Ticket>,
        visit: &mut dyn FnMut(Pairs) -> Result<()>,
    ) -> Result<Vec<(Spool, Pieces)>> {
        let (platform, count) = (self.table.platform(), jobs.len() as u64);
        let Some(pool) = self.workspace.pool.as_ref().filter(|_| count > 1) else {
            let (mut spool, mut pieces) = (Spool::new(found_kinds(self.layout, &self.wanted), scratch)?, Vec::new());
            for (done, job) in (0..).zip(jobs) {
                platform.progress("match", done, count);
                job.run(self.table, self.layout, scratch, &mut |batch, columns| match batch {
                    Some(_) => spool.put(&columns).map(|piece| pieces.push((batch, piece))),
                    None => visit(self.stored(columns)),
                })?;
                visit(Pairs::default())?;
            }
            return spool.seal().map(|()| vec![(spool, pieces)]);
        };
        let at_once = (pool.threads() as u64 + 1).min(self.workspace.memory / 2 / JOB_MEMORY).max(1) as usize;
        let (mut jobs, mut found) = (jobs.iter(), Vec::new());
        for done in 0..count {
            platform.progress("match", done, count);
            let next = jobs.by_ref().take(at_once - running.len());
            running.extend(next.map(|job| Ticket::submit(pool, JobKind::Find, job, &[])));
            let Some(ticket) = running.pop_front() else { break };
            let (spool, pieces) = self.adopt(ticket, scratch)?;
            let tested: Vec<_> = pieces.iter().filter(|piece| piece.0.is_none()).map(|piece| piece.1).collect();
            spool.visit(&tested, &mut |columns| visit(self.stored(columns)))?;
            let sought: Vec<_> = pieces.into_iter().filter(|piece| piece.0.is_some()).collect();
            found.extend((!sought.is_empty()).then_some((spool, sought)));
            visit(Pairs::default())?;
        }
        Ok(found)
    }

    fn adopt(&self, ticket: Ticket, scratch: &Storage) -> Result<(Spool, Pieces)> {
        let (id, objects, pieces): Answer = ticket.wait()?;
        let mut spool = Spool::named(found_kinds(self.layout, &self.wanted), scratch, id)?;
        spool.objects = objects;
        Ok((spool, pieces))
    }

    fn stored(&self, found: Vec<ArrayRef>) -> Pairs {
        let column = |(place, field): (usize, &Field)| match self.wanted.binary_search(&place) {
            Ok(slot) => found[slot].clone(),
            Err(_) => new_null_array(&field.data_type.kind.arrow_type(), found[0].len()),
        };
        let added = found[self.wanted.len()..][..2].iter().cloned();
        Pairs { stored: self.layout.fields().iter().enumerate().map(column).chain(added).collect(), sought: Vec::new() }
    }
}

impl Pairs {
    pub fn rows(&self) -> usize {
        self.stored.iter().chain(&self.sought).next().map_or(0, Array::len)
    }

    /// The table's columns, or none.
    pub fn stored(&self) -> &[ArrayRef] {
        &self.stored[..self.stored.len().saturating_sub(2)]
    }

    /// The columns that were given to be sought, or none.
    pub fn sought(&self) -> &[ArrayRef] {
        &self.sought[..self.sought.len().saturating_sub(2)]
    }

    pub fn kinds(&self) -> &[i8] {
        self.stored[self.stored.len() - 2].as_primitive::<Int8Type>().values()
    }

    pub fn buckets(&self) -> &Int32Array {
        self.stored[self.stored.len() - 1].as_primitive()
    }

    pub fn numbers(&self) -> &Int64Array {
        self.sought[self.sought.len() - 2].as_primitive()
    }

    /// Whether a sought row with a lower number had the same key.
    pub fn repeats(&self) -> &BooleanBuffer {
        self.sought[self.sought.len() - 1].as_boolean().values()
    }

    /// The rows whose stored one is there and no delete.
    pub fn live(&self) -> BooleanBuffer {
        BooleanBuffer::collect_bool(self.rows(), |row| !self.stored.is_empty() && !retracts(self.kinds()[row]))
    }

    /// Fills a stored column that is known to equal a sought one.
    pub fn share(&mut self, place: usize, slot: usize) {
        self.stored[place] = Arc::clone(&self.sought[slot]);
    }

    pub fn filter(&self, kept: &BooleanBuffer) -> Result<Self> {
        match kept.count_set_bits() {
            0 => return Ok(Self::default()),
            count if count == kept.len() => return Ok(self.clone()),
            _ => {}
        }
        let kept = FilterBuilder::new(&BooleanArray::new(kept.clone(), None)).optimize().build();
        let filter =
            |columns: &[ArrayRef]| columns.iter().map(|column| Ok(kept.filter(column)?)).collect::<Result<_>>();
        Ok(Self { stored: filter(&self.stored)?, sought: filter(&self.sought)? })
    }

    /// Restates a fault of one of these rows by its place in the input, if it has one.
    fn in_input(&self, error: Error) -> Error {
        let number = error.place.row.filter(|_| !self.sought.is_empty()).map(|row| row as usize - 1);
        match number.and_then(|row| usize::try_from(*self.numbers().values().get(row)?).ok()) {
            Some(index) => error.at_index(index),
            None => without_row(error),
        }
    }
}
