//! Sorts any number of an append table's rows in bounded memory: sorted runs go to scratch space, and are merged.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;

use arrow_array::{ArrayRef, Int8Array, Int64Array};
use lakelet_contract::Names;

use super::curve;
use super::pieces::{Piece, PieceReader, PieceWriter, object_path};
use crate::base::env::{Id, Storage};
use crate::base::error::{Error, Result};
use crate::model::schema::{Curve, Layout, RowOrder};
use crate::model::types::{MAX_LENGTH, TypeKind, arrow_schema};
use crate::rows::convert::respelled;
use crate::rows::sort_merge::{Batch, INSERT, Merger, Records, Reduced, Run, SortMerge, Window, whole};
use crate::write::bytes_of;

/// The most runs that are merged at once. A piece of each is in memory.
const FAN_IN: usize = 64;
/// What sorting takes for each row, beside the row and its key.
const ROW_WEIGHT: u64 = 64;

/// Takes the setting `sort-by`, and gives its columns' places.
pub fn sort_columns(layout: &Layout, sort_by: Option<Names>) -> Result<Vec<usize>> {
    let Some(names) = sort_by else { return Ok(Vec::new()) };
    if names.is_empty() {
        return Err(Error::invalid("`sort-by` names no column").for_setting("sort-by"));
    }
    if layout.has_key() {
        return Err(Error::invalid("`sort-by` is for append tables; this table's files are sorted by its primary key")
            .for_setting("sort-by"));
    }
    let names = respelled(names, layout.fields().iter().map(|field| field.name.as_str()));
    let places = layout.schema.positions(&names, "`sort-by`").map_err(|error| error.for_setting("sort-by"))?;
    match places.iter().map(|&place| &layout.fields()[place]).find(|field| field.data_type.kind.is_nested()) {
        Some(field) => {
            Err(Error::invalid(format!("`sort-by` names `{}`, and {} has no order", field.name, field.data_type.kind))
                .for_setting("sort-by"))
        }
        None => Ok(places),
    }
}

/// Receives the rows in order. During a long merge that yields none, it is called now and then with no rows.
pub type Sink<'a> = dyn FnMut(Option<Vec<ArrayRef>>) -> Result<()> + 'a;

/// Dropping it removes what it has in scratch space.
pub struct Sorter {
    space: Rc<RunStore>,
    run_bytes: u64,
    held: Vec<Batch>,
    held_bytes: u64,
    /// Oldest first.
    runs: VecDeque<VecDeque<Piece>>,
    /// How much more may be spilled.
    room: u64,
}

struct RunStore {
    layout: Layout,
    /// The partition columns, and then those asked for.
    order: Vec<usize>,
    /// It takes the place of those asked for, whose types it comes with.
    curve: Option<(Curve, Vec<TypeKind>)>,
    merger: Merger,
    scratch: Storage,
    id: Id,
    objects: Cell<u32>,
    piece_bytes: u64,
}

struct Spilled {
    space: Rc<RunStore>,
    pieces: VecDeque<Piece>,
}

impl Sorter {
    /// `room` bounds what is spilled, for a scratch store that is itself in memory.
    pub fn new(layout: &Layout, by: &RowOrder, scratch: &Storage, memory: u64, room: u64) -> Result<Self> {
        let order = [&layout.partition[..], &by.columns].concat();
        let kinds = Vec::from_iter(by.columns.iter().map(|&place| layout.fields()[place].data_type.kind.clone()));
        let of_keys = if by.curve.is_some() { vec![TypeKind::VarBinary(MAX_LENGTH)] } else { kinds.clone() };
        let keys = Layout::plain([layout.partition_types.clone(), of_keys].concat())?;
        let run_bytes = (memory / 4).min(256 << 20);
        let space = RunStore {
            merger: Merger::new(&Layout { key: (0..keys.fields().len()).collect(), ..keys })?,
            curve: by.curve.map(|curve| (curve, kinds)),
            layout: layout.clone(),
            order,
            scratch: scratch.clone(),
            id: Id::random(&**scratch.platform()),
            objects: Cell::new(0),
            piece_bytes: run_bytes / FAN_IN as u64,
        };
        Ok(Self { space: space.into(), run_bytes, held: Vec::new(), held_bytes: 0, runs: VecDeque::new(), room })
    }

    pub fn add(&mut self, columns: Vec<ArrayRef>) -> Result<()> {
        let bytes = self.space.weight(&columns);
        if self.held_bytes + bytes > self.run_bytes {
            self.spill()?;
        }
        self.held_bytes += bytes;
        self.held.push(self.space.batch(columns)?);
        Ok(())
    }

    pub fn finish(mut self, sink: &mut Sink) -> Result<()> {
        if self.runs.is_empty() {
            return self.space.emit(&whole(&self.held), &mut |columns| sink(Some(columns)));
        }
        self.spill()?;
        while self.runs.len() > FAN_IN {
            let (count, mut merged) = (FAN_IN.min(self.runs.len() + 1 - FAN_IN), VecDeque::new());
            self.merge(count, &mut |space, columns| {
                merged.push_back(space.store(columns)?);
                sink(None)
            })?;
            self.runs.push_back(merged);
        }
        self.merge(self.runs.len(), &mut |_, columns| sink(Some(columns)))
    }

    fn spill(&mut self) -> Result<()> {
        let (held, mut run) = (std::mem::take(&mut self.held), VecDeque::new());
        self.held_bytes = 0;
        self.space.emit(&whole(&held), &mut |columns| self.space.store(columns).map(|piece| run.push_back(piece)))?;
        let too_much = || {
            Error::invalid("`sort-by` needs a scratch store for so many rows, or more `memory`").for_setting("sort-by")
        };
        self.room = self.room.checked_sub(run.iter().map(|piece| u64::from(piece.bytes)).sum()).ok_or_else(too_much)?;
        self.runs.push_back(run);
        Ok(())
    }

    fn merge(&mut self, count: usize, sink: &mut dyn FnMut(&RunStore, Vec<ArrayRef>) -> Result<()>) -> Result<()> {
        let space = &self.space;
        let mut merge =
            SortMerge::new(self.runs.drain(..count).map(|pieces| Spilled { space: space.clone(), pieces }).collect())?;
        while merge.step(usize::MAX, |window| space.emit(window, &mut |columns| sink(space, columns)))?.is_some() {}
        Ok(())
    }
}

impl RunStore {
    fn weight(&self, columns: &[ArrayRef]) -> u64 {
        let keys: u64 = self.order.iter().map(|&place| bytes_of(&columns[place..=place])).sum();
        bytes_of(columns) + 2 * keys + columns[0].len() as u64 * ROW_WEIGHT
    }

    fn batch(&self, values: Vec<ArrayRef>) -> Result<Batch> {
        let (mut key, rows) = (Vec::from_iter(self.order.iter().map(|&place| values[place].clone())), values[0].len());
        if let Some((curve, kinds)) = &self.curve {
            let columns = key.split_off(self.layout.partition.len());
            key.push(curve::places(*curve, kinds, &columns)?);
        }
        let records =
            Records { values, sequences: Int64Array::from_value(0, rows), kinds: Int8Array::from_value(INSERT, rows) };
        self.merger.batch(records, &key, &[], 0)
    }

    /// Gives the window's rows in order, about a piece at a time.
    fn emit(&self, window: &Window, sink: &mut dyn FnMut(Vec<ArrayRef>) -> Result<()>) -> Result<()> {
        let row_weight = |batch: &Batch| self.weight(&batch.records.values) / batch.keys.num_rows().max(1) as u64;
        let weights: Vec<_> = window.iter().map(|(batch, _)| row_weight(batch)).collect();
        let (sorted, parts) = (self.merger.group(window).rows, Reduced::unmerged(window));
        let mut rest = &sorted[..];
        while !rest.is_empty() {
            self.scratch.platform().check_cancelled()?;
            let mut bytes = 0;
            let count = rest.iter().position(|&(batch, _)| {
                bytes += weights[batch];
                bytes >= self.piece_bytes
            });
            let piece;
            (piece, rest) = rest.split_at(count.map_or(rest.len(), |last| last + 1));
            sink(parts.take(piece)?.values)?;
        }
        Ok(())
    }

    /// Each piece is an object, so that a merge frees space as it goes.
    fn store(&self, columns: Vec<ArrayRef>) -> Result<Piece> {
        let object = self.objects.replace(self.objects.get() + 1);
        let mut writer = PieceWriter::new(&arrow_schema(self.layout.fields()), object)?;
        let piece = writer.add(&columns, &[&Vec::from_iter(0..columns[0].len() as u32)])?[0];
        writer.store(&self.scratch, self.id).map(|()| piece)
    }
}

impl Drop for RunStore {
    fn drop(&mut self) {
        self.scratch.discard(&(0..self.objects.get()).map(|object| object_path(self.id, object)).collect::<Vec<_>>());
    }
}

impl Run for Spilled {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let Some(piece) = self.pieces.pop_front() else { return Ok(None) };
        let RunStore { layout, scratch, id, .. } = &*self.space;
        let columns = PieceReader::new(layout, scratch, *id).joined(&[piece])?;
        scratch.delete(&[object_path(*id, piece.object)])?;
        self.space.batch(columns).map(Some)
    }
}
