//! A scan whose pieces are read ahead on a pool. A piece that a job fails at, or that proves too large for one, is read
//! here, so the rows and the errors are those of a scan on one thread.

use std::collections::VecDeque;
use std::rc::Rc;

use lakelet_contract::{Format, Settings};
use serde::{Deserialize, Serialize};

use super::file::Projection;
use super::filter::Filter;
use super::output::{Output, bytes_of};
use super::pieces::{Piece, Pieces};
use super::scan::{Scan, is_crowded};
use crate::base::env::{Pool, Storage};
use crate::base::error::{Error, Result};
use crate::base::worker::{JobKind, Ticket};
use crate::model::schema::Layout;
use crate::rows::expression::Statement;
use crate::table::{Deletions, Table};

/// About how much a job gives.
const PIECE_BYTES: u64 = 12 << 20;
/// Where a job gives up.
const MOST_BYTES: usize = 32 << 20;
const MOST_ROWS: u64 = 500_000;
/// More would only wait for the one thread that hands the rows out.
const MOST_JOBS: usize = 8;
/// The pool begins once this many rows had to be read. So a lookup starts no thread, and nor does a
/// caller who wants only the first rows.
const FIRST_ROWS: u64 = 40_000;

/// What a job needs in order to make the scan again.
#[derive(Serialize, Deserialize)]
pub struct Query {
    pub branch: String,
    pub schema_id: u64,
    pub orc_zone: Option<String>,
    pub columns: Vec<usize>,
    pub statement: Statement,
    pub condition: Option<String>,
    /// A [`Format`] as a number.
    pub format: usize,
}

/// How much of a piece was read, and what it gave.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub rows_read: u64,
    pub rows: u64,
    /// As Arrow arrays.
    pub bytes: u64,
}

pub enum Step {
    Chunk(Vec<u8>, Counts),
    /// A piece for the caller to read.
    Read(Scan),
    End,
}

pub struct Pooled {
    pool: Rc<dyn Pool>,
    query: Query,
    projection: Rc<Projection>,
    pieces: Pieces,
    /// A piece without a ticket is read here, where there is scratch space.
    jobs: VecDeque<(Piece, Option<Ticket>)>,
    has_begun: bool,
    /// Under a condition only those of the last piece, since a lookup may read a few rows in many.
    rows_read: u64,
    /// How many stored rows make a piece.
    rows: u64,
}

impl Pooled {
    /// Takes the files of a scan that has not begun.
    pub fn new(pool: Rc<dyn Pool>, query: Query, scan: &mut Scan) -> Result<Self> {
        let (projection, jobs) = (scan.projection.clone(), VecDeque::new());
        let pieces = Pieces::new(&projection.layout, &scan.groups)?;
        scan.groups.clear();
        let rows = if query.condition.is_some() { MOST_ROWS } else { FIRST_ROWS };
        Ok(Self { pool, query, projection, pieces, jobs, has_begun: false, rows_read: 0, rows })
    }

    /// Learns from a piece that has ended how large the next should be.
    pub fn learn(&mut self, Counts { rows_read, bytes, .. }: Counts) {
        self.rows_read = rows_read + if self.query.condition.is_none() { self.rows_read } else { 0 };
        self.has_begun |= self.rows_read >= FIRST_ROWS || bytes >= PIECE_BYTES;
        if self.has_begun && rows_read > 0 {
            self.rows = (PIECE_BYTES.saturating_mul(rows_read) / bytes.max(1)).clamp(1, MOST_ROWS);
        }
    }

    pub fn next(&mut self) -> Result<Step> {
        if !self.has_begun {
            let piece = self.pieces.next(&self.projection, self.rows, self.query.condition.is_none())?;
            return piece.map_or(Ok(Step::End), |piece| self.here(piece));
        }
        while self.jobs.len() < MOST_JOBS.min(self.pool.threads() + 1)
            && let Some(piece) = self.pieces.next(&self.projection, self.rows, true)?
        {
            let job = (&self.query, &piece, self.projection.deletions.of_only(&piece.files));
            let submit = || Ticket::submit(&self.pool, JobKind::Scan, &job, &[]);
            let ticket = (!is_crowded(&self.projection.layout, &piece.files)?).then(submit);
            self.jobs.push_back((piece, ticket));
        }
        let Some((piece, ticket)) = self.jobs.pop_front() else { return Ok(Step::End) };
        match ticket.and_then(|ticket| unpack(ticket.wait_for_bytes().ok()?)) {
            Some((chunk, counts)) => {
                self.learn(counts);
                Ok(Step::Chunk(chunk, counts))
            }
            None => self.here(piece),
        }
    }

    fn here(&self, piece: Piece) -> Result<Step> {
        let Projection { table, layout, deletions, filter, .. } = &*self.projection;
        let deletions = deletions.of_only(&piece.files);
        Scan::of(table, layout, &self.query.columns, (piece, deletions), filter.clone()).map(Step::Read)
    }
}

/// A job's answer is its chunk and then its counts, so that the chunk is never copied.
fn unpack(mut answer: Vec<u8>) -> Option<(Vec<u8>, Counts)> {
    let trailer = answer.split_off(answer.len().checked_sub(3 * size_of::<u64>())?);
    let [rows_read, rows, bytes] = <[_; 3]>::try_from(trailer.as_chunks().0).ok()?.map(u64::from_le_bytes);
    Some((answer, Counts { rows_read, rows, bytes }))
}

/// A piece as a pool's thread reads it. The answer is empty if it is too large.
pub fn work(job: &[u8], storage: Storage) -> Result<Vec<u8>> {
    let (query, piece, deletions): (Query, Piece, Deletions) = postcard::from_bytes(job).map_err(Error::internal)?;
    let table = Table::open(storage, Settings::default().with("branch", &query.branch))?;
    let layout = Layout { orc_zone: query.orc_zone, ..table.layout_at(query.schema_id)? };
    let layout = if layout.tracks_rows() { layout.with_lineage() } else { layout };
    let filter = Filter::from_text(&table, &layout, &query.statement, query.condition.as_deref())?;
    let mut scan = Scan::of(&table, &layout, &query.columns, (piece, deletions), filter)?;
    let (mut batches, mut rows, mut bytes) = (Vec::new(), 0, 0);
    while let Some(columns) = scan.next_columns()? {
        table.platform().check_cancelled()?;
        if !columns[0].is_empty() {
            (rows, bytes) = (rows + columns[0].len(), bytes + bytes_of(&columns));
            batches.push(columns);
        }
        if bytes > MOST_BYTES {
            return Ok(Vec::new());
        }
    }
    let fields = query.columns.iter().map(|&place| layout.fields()[place].clone()).collect();
    let mut formats = [Format::Arrow, Format::Text, Format::JsonLines].into_iter();
    let format = formats.find(|format| *format as usize == query.format).unwrap_or_default();
    let mut answer = Output { fields, format }.encode(batches)?;
    answer.reserve_exact(3 * size_of::<u64>());
    answer.extend([scan.rows_read, rows as u64, bytes as u64].into_iter().flat_map(u64::to_le_bytes));
    Ok(answer)
}
