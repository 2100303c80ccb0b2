//! Merges more sorted runs than can be open at once, in passes through scratch space.
//!
//! An open data file holds a row group and a page of each column. A run in scratch space holds one small piece.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use arrow_array::ArrayRef;
use arrow_select::concat::concat;

use super::chain::{Merge, chains, sort_merge_of_runs, sorted_runs};
use super::file::Projection;
use crate::base::env::{Id, ObjectWriter, Storage};
use crate::base::error::{Error, Result};
use crate::format::manifest::Entry;
use crate::format::tree::batch_of;
use crate::rows::convert::{read_ipc, write_ipc};
use crate::rows::sort_merge::{Batch, Run, SortMerge, stored_form};

/// How many runs in scratch space are merged at once, unless their rows are very wide.
const FAN_IN: u64 = 128;
/// With less of each column, a piece's description would outweigh its values.
const LEAST_COLUMN_BYTES: u64 = 512;
const EXTENSION: &str = ".run";

/// About the memory that reading a sorted run takes.
pub fn open_bytes(run: &[Entry]) -> u64 {
    // A row group, and the pages that its decoders hold.
    let bytes = |Entry { file, .. }: &Entry| {
        file.size.saturating_mul(6).max(file.rows.saturating_mul(1 << 10).min(1 << 20)).min(20 << 20)
    };
    run.iter().map(bytes).max().unwrap_or(0)
}

pub(super) fn total_bytes(runs: &[Vec<Entry>]) -> u64 {
    runs.iter().map(|run| open_bytes(run)).sum()
}

enum Source {
    Files(Vec<Entry>),
    Spilled(Spilled),
}

/// Like `sort_merge_of`, with open runs that take about `room` together. Gives nothing without scratch space that
/// takes the rows.
pub fn sort_merge_within(
    projection: &Rc<Projection>,
    files: &[Entry],
    (bytes, room): (u64, u64),
    scratch: Option<&Storage>,
) -> Result<Option<Merge>> {
    let Some(scratch) = scratch else { return Ok(None) };
    let layout = &projection.layout;
    let runs = sorted_runs(layout, files.to_vec())?;
    if total_bytes(&runs) <= room {
        return sort_merge_of_runs(projection, runs, bytes).map(Some);
    }
    // Runs above level 0 are few, and their level can matter to the merge, so they stay where they are.
    let (fresh, settled): (Vec<_>, Vec<_>) = files.iter().cloned().partition(|entry| entry.file.level == 0);
    let settled = sorted_runs(layout, settled)?;
    let piece_bytes = (room / FAN_IN / 2).max(projection.fields.len() as u64 * LEAST_COLUMN_BYTES);
    let passes = Passes { projection, scratch, bytes: bytes.max(room / 8), room, piece_bytes };
    let mut sources: Vec<_> = sorted_runs(layout, fresh)?.into_iter().map(Source::Files).collect();
    let last_room = room.saturating_sub(total_bytes(&settled)).max(room / 2);
    while sources.len() > 2 && sources.iter().map(|source| passes.cost(source)).sum::<u64>() > last_room {
        sources = match passes.narrow(sources.into(), last_room) {
            Err(error) if error.place.path.as_ref().is_some_and(|path| path.ends_with(EXTENSION)) => return Ok(None),
            narrowed => narrowed?,
        };
    }
    sources.extend(settled.into_iter().map(Source::Files));
    passes.open(sources).map(Some)
}

struct Passes<'a> {
    projection: &'a Rc<Projection>,
    scratch: &'a Storage,
    /// For the batches of all open files.
    bytes: u64,
    room: u64,
    piece_bytes: u64,
}

impl Passes<'_> {
    fn cost(&self, source: &Source) -> u64 {
        match source {
            Source::Files(run) => open_bytes(run),
            // A piece, and its rows again once they are merged.
            Source::Spilled(_) => 2 * self.piece_bytes,
        }
    }

    /// One pass, which leaves fewer runs in the same order. It spills no more once they fit `goal`.
    fn narrow(&self, mut rest: VecDeque<Source>, goal: u64) -> Result<Vec<Source>> {
        let (mut done, mut total) = (Vec::new(), rest.iter().map(|source| self.cost(source)).sum::<u64>());
        while rest.len() > 1 && total > goal {
            let (mut group, mut spent) = (Vec::new(), 0);
            total += 2 * self.piece_bytes;
            while let Some(source) =
                rest.pop_front_if(|next| group.len() < 2 || total > goal && spent + self.cost(next) <= self.room)
            {
                (spent, total) = (spent + self.cost(&source), total - self.cost(&source));
                group.push(source);
            }
            done.push(Source::Spilled(self.spill(group)?));
        }
        done.extend(rest);
        Ok(done)
    }

    fn open(&self, mut sources: Vec<Source>) -> Result<Merge> {
        let files = sources.iter_mut().filter_map(|source| match source {
            Source::Files(run) => Some(std::mem::take(run)),
            Source::Spilled(_) => None,
        });
        let mut chains = chains(self.projection, files.collect(), self.bytes)?.into_iter();
        let runs = sources.into_iter().filter_map(|source| match source {
            Source::Files(_) => chains.next(),
            Source::Spilled(run) => Some(Box::new(run) as Box<dyn Run>),
        });
        SortMerge::new(runs.collect())
    }

    /// Keeps every version, since merging some of a key's rows without the others can change the result.
    fn spill(&self, sources: Vec<Source>) -> Result<Spilled> {
        let (platform, mut merge) = (self.scratch.platform(), self.open(sources)?);
        let path = format!("{}{EXTENSION}", Id::random(&**platform));
        let mut object = self.scratch.create(&path);
        let (projection, scratch) = (self.projection.clone(), self.scratch.clone());
        let mut run = Spilled { projection, scratch, path, pieces: VecDeque::new() };
        let (mut waiting, mut waiting_bytes) = (Vec::new(), 0);
        while let Some((columns, groups)) = merge.step(usize::MAX, |window| {
            let groups = self.projection.merger.versions(window);
            Ok((stored_form(window, &groups.rows)?, groups))
        })? {
            platform.check_cancelled()?;
            let row_bytes = columns.iter().map(slice_bytes).sum::<u64>() / groups.rows.len() as u64;
            let (mut start, mut end) = (0, 0);
            for versions in groups.iter() {
                end += versions.len();
                waiting_bytes += versions.len() as u64 * row_bytes;
                if waiting_bytes >= self.piece_bytes || end == groups.rows.len() {
                    waiting.push(columns.iter().map(|column| column.slice(start, end - start)).collect());
                    start = end;
                }
                if waiting_bytes >= self.piece_bytes {
                    run.add_piece(&mut object, std::mem::take(&mut waiting))?;
                    waiting_bytes = 0;
                }
            }
        }
        run.add_piece(&mut object, waiting)?;
        object.finish()?;
        self.scratch.flush().map_err(|error| error.at_path(&run.path))?;
        Ok(run)
    }
}

fn slice_bytes(column: &ArrayRef) -> u64 {
    column.to_data().get_slice_memory_size().unwrap_or(0) as u64
}

/// A sorted run in scratch space. Dropping it removes it.
struct Spilled {
    projection: Rc<Projection>,
    scratch: Storage,
    path: String,
    /// Those that are yet to be read. All versions of a key are in one.
    pieces: VecDeque<Range<u64>>,
}

impl Spilled {
    fn add_piece(&mut self, object: &mut ObjectWriter, parts: Vec<Vec<ArrayRef>>) -> Result<()> {
        let Some(first) = parts.first() else { return Ok(()) };
        let column = |place: usize| {
            Ok((String::new(), concat(&parts.iter().map(|part| part[place].as_ref()).collect::<Vec<_>>())?))
        };
        let rows = parts.iter().map(|part| part[0].len()).sum();
        let batch = batch_of((0..first.len()).map(column).collect::<Result<_>>()?, rows)?;
        let (bytes, start) = (write_ipc(&batch.schema(), &[batch])?, self.pieces.back().map_or(0, |last| last.end));
        self.pieces.push_back(start..start + bytes.len() as u64);
        object.write(&bytes)
    }
}

impl Run for Spilled {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let Some(piece) = self.pieces.pop_front() else { return Ok(None) };
        let bytes = self.scratch.read_ranges(&self.path, &[piece])?.pop().unwrap_or_default();
        let batch = read_ipc(bytes.into())?.pop().ok_or_else(|| Error::internal("a batch left scratch space"))?;
        Ok(Some(self.projection.merger.restored(batch.columns().to_vec())))
    }
}

impl Drop for Spilled {
    fn drop(&mut self) {
        self.scratch.discard(std::slice::from_ref(&self.path));
    }
}
