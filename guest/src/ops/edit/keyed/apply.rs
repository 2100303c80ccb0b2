//! Decides what becomes of the rows that a search brings, and writes that down.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int8Array, Int64Array};
use arrow_buffer::BooleanBuffer;
use lakelet_contract::MergeCounts;

use super::engine::Engine;
use super::read_set::ReadSet;
use super::search::Pairs;
use super::sought::{Unsorted, whole_key};
use crate::base::error::{Error, Result};
use crate::model::schema::{BucketMode, EngineKind, Layout};
use crate::ops::edit::clauses::{MergeClauses, Rest, When};
use crate::ops::edit::{Edit, MergeSource};
use crate::rows::sort_merge::{DELETE, INSERT, UPDATE_AFTER};
use crate::write::{Rewriter, TableWriter};

/// Among the numbers of moving rows, that of one which leaves its key.
const LEAVES: i64 = -2;
/// That of one which takes a key, if it comes from no input row.
const ARRIVES: i64 = -1;

pub enum Output<'a> {
    /// The rows are only counted.
    Nowhere,
    Writer(&'a mut TableWriter),
    /// For deletes alone, which stay in their buckets.
    Rewriter(&'a mut Rewriter),
    /// Where keys change, each row leaves its key and takes one. `settle` writes them once all are known.
    Moves(&'a mut Unsorted),
}

pub struct Applier<'a> {
    edit: &'a Edit<'a>,
    engine: Engine<'a>,
    read_set: &'a ReadSet,
    output: Output<'a>,
    /// A merge without conditions or assignments hands its rows to the engine, as a write does.
    is_plain: bool,
    pub counts: MergeCounts,
}

/// The places of the columns that a statement's updates give new values.
pub fn changed(edit: &Edit) -> Vec<usize> {
    let merged = edit.clauses.merge.iter().flat_map(|merge| merge.changed.iter().copied());
    merged.chain(edit.clauses.rest.iter().flat_map(|rest| rest.set.iter().flatten()).map(|set| set.place)).collect()
}

pub fn check_schema(writer: &TableWriter, layout: &Layout) -> Result<()> {
    let (theirs, ours) = (writer.schema(), &layout.schema);
    if theirs.id == ours.id && theirs.defines_the_same_as(ours) {
        return Ok(());
    }
    Err(Error::conflict("the table was altered during the statement"))
}

/// For the moving rows of one key.
pub fn check_collision(earlier: i64, later: i64) -> Result<()> {
    match usize::try_from(later) {
        _ if earlier == LEAVES => Ok(()),
        Ok(index) => Err(collision().at_index(index)),
        Err(_) => Err(collision()),
    }
}

fn collision() -> Error {
    Error::invalid("the statement would give two rows the same primary key").for_setting("set")
}

impl<'a> Applier<'a> {
    pub fn new(edit: &'a Edit<'a>, read_set: &'a ReadSet, output: Output<'a>) -> Result<Self> {
        let is_plain = edit.clauses.text.is_plain();
        Ok(Self { edit, engine: Engine::new(edit.layout)?, read_set, output, is_plain, counts: MergeCounts::default() })
    }

    /// The stored columns that `apply` needs.
    pub fn wanted(&self) -> Vec<usize> {
        let (layout, clauses) = (self.edit.layout, self.edit.clauses);
        let (key, mut wanted) = (whole_key(layout), Vec::new());
        let unchanged =
            |changed: &[usize]| (0..layout.fields().len()).filter(|it| !changed.contains(it)).collect::<Vec<_>>();
        if matches!(self.output, Output::Nowhere) {
            return wanted;
        }
        // A delete has the whole row, for the readers of changes.
        if let Some(merge) = &clauses.merge {
            wanted.extend(merge.deciding_columns().into_iter().chain(merge.value_columns()));
            if !matches!(merge.update_if, When::Never) {
                wanted.extend(unchanged(&merge.changed));
            }
            if !matches!(merge.delete_if, When::Never) {
                wanted.extend(unchanged(&[]));
            }
            wanted.extend((0..layout.fields().len()).filter(|&place| self.engine.needs(place)));
            // The source has them.
            wanted.retain(|place| !key.contains(place));
        }
        if let Some(Rest { set, .. }) = &clauses.rest {
            let needed = (0..layout.fields().len()).filter(|&place| self.engine.needs(place));
            wanted.extend(needed.chain(key).chain(layout.partition.iter().copied()));
            wanted.extend(unchanged(&if set.is_none() { Vec::new() } else { changed(self.edit) }));
            wanted.extend(set.iter().flatten().flat_map(|set| set.expression.columns()));
        }
        wanted.sort_unstable();
        wanted.dedup();
        wanted
    }

    /// A fault's row is one of `pairs`.
    pub fn apply(&mut self, pairs: &Pairs) -> Result<()> {
        if pairs.rows() == 0 {
            return self.keep_alive();
        }
        let Edit { clauses, source, .. } = self.edit;
        let (Some(merge), Some(source), false) = (&clauses.merge, source, pairs.sought().is_empty()) else {
            return if pairs.sought().is_empty() { self.unsought(pairs) } else { self.replaced(pairs) };
        };
        let mut pairs = pairs.clone();
        if !pairs.stored().is_empty() {
            (0..source.keys).for_each(|slot| pairs.share(source.places[slot], slot));
        }
        let live = pairs.live();
        with(&pairs, &live, |matched| self.matched(merge, source, matched))?;
        with(&pairs, &!&live, |unmatched| self.unmatched(merge, source, unmatched))
    }

    /// Takes the moving rows with what is stored of their keys.
    pub fn settle(&mut self, pairs: &Pairs) -> Result<()> {
        if pairs.rows() == 0 {
            return self.keep_alive();
        }
        let (live, all) = (pairs.live(), Vec::from_iter(0..self.edit.layout.fields().len()));
        let leaves = BooleanBuffer::collect_bool(pairs.rows(), |row| pairs.numbers().value(row) == LEAVES);
        let arrives = &!&leaves & &live;
        if let Some(row) = (&arrives & &!pairs.repeats()).set_indices().next() {
            return Err(collision().at_index(row));
        }
        with(pairs, &(&leaves & &live), |left| self.delete(left, left.stored()))?;
        with(pairs, &arrives, |taken| self.update(taken, taken.sought(), &all))?;
        with(pairs, &!&(&leaves | &live), |free| self.insert(free, free.sought()))
    }

    /// Stored rows that meet the condition.
    fn unsought(&mut self, pairs: &Pairs) -> Result<()> {
        let Some(set) = self.edit.clauses.rest.as_ref().and_then(|rest| rest.set.as_ref()) else {
            self.counts.deleted += pairs.rows() as u64;
            return self.delete(pairs, pairs.stored());
        };
        let mut wanted = pairs.stored().to_vec();
        for set in set {
            wanted[set.place] = set.evaluate(pairs.rows(), &|place| pairs.stored()[place].clone())?;
        }
        self.counts.updated += pairs.rows() as u64;
        self.update(pairs, &wanted, &changed(self.edit))
    }

    /// The rows of an overwrite, which follow the deletes and must not lose to them.
    fn replaced(&mut self, pairs: &Pairs) -> Result<()> {
        let (live, condition) =
            (pairs.live(), self.edit.clauses.rest.as_ref().and_then(|rest| rest.condition.as_ref()));
        with(pairs, &!&live, |new| self.engine.check_inserts(deleted(new), new.sought()))?;
        with(pairs, &live, |live| {
            let column = |place: usize| live.stored()[place].clone();
            let meets = condition.map(|condition| condition.matches(live.rows(), &column)).transpose()?;
            with(live, &meets.unwrap_or_else(|| BooleanBuffer::new_set(live.rows())), |old| {
                let deletes = self.engine.deletes(old.stored())?;
                self.engine.check_inserts(Some((&deletes, &vec![DELETE; old.rows()])), old.sought())?;
                self.unsought(old)
            })
        })
    }

    fn matched(&mut self, merge: &MergeClauses, source: &MergeSource, pairs: &Pairs) -> Result<()> {
        let as_given = |pairs: &Pairs| {
            let mut row = pairs.stored().to_vec();
            source.places.iter().zip(pairs.sought()).for_each(|(&place, given)| row[place] = given.clone());
            row
        };
        let (stored, given) =
            (&|place: usize| pairs.stored()[place].clone(), &|slot: usize| pairs.sought()[slot].clone());
        let mut decision = merge.decide(pairs.rows(), stored, given)?;
        if self.is_plain {
            let is_first_row = self.engine.rules.engine == EngineKind::FirstRow;
            let late = self.engine.are_late(pairs.stored(), &as_given(pairs), "row")?;
            let counts = BooleanBuffer::collect_bool(late.len(), |row| !late[row] && !is_first_row);
            decision.deletes = &decision.deletes & &counts;
            // An engine that folds rows takes a late one too.
            if !self.engine.folds() {
                decision.updates = &decision.updates & &counts;
            }
        }
        with(pairs, &decision.deletes, |pairs| {
            self.counts.deleted += pairs.rows() as u64;
            if self.is_plain { self.delete(pairs, &as_given(pairs)) } else { self.delete(pairs, pairs.stored()) }
        })?;
        with(pairs, &decision.updates, |pairs| {
            let (mut wanted, given) = (pairs.stored().to_vec(), &|slot: usize| pairs.sought()[slot].clone());
            let values = merge.new_values(pairs.rows(), &|place| pairs.stored()[place].clone(), given)?;
            merge.changed.iter().zip(values).for_each(|(&place, values)| wanted[place] = values);
            self.counts.updated += pairs.rows() as u64;
            self.update(pairs, &wanted, &merge.changed)
        })
    }

    fn unmatched(&mut self, merge: &MergeClauses, source: &MergeSource, pairs: &Pairs) -> Result<()> {
        with(pairs, &merge.inserts(pairs.rows(), &|slot| pairs.sought()[slot].clone())?, |pairs| {
            let new = source.to_insert(pairs.sought().to_vec()).map_err(not_inserted)?;
            if self.is_plain && !pairs.stored().is_empty() {
                let late = self.engine.are_late(pairs.stored(), &new, "delete")?;
                if !self.engine.folds() && late.contains(&true) {
                    let in_time = BooleanBuffer::collect_bool(late.len(), |row| !late[row]);
                    return with(pairs, &in_time, |pairs| self.unmatched(merge, source, pairs));
                }
            }
            self.counts.inserted += pairs.rows() as u64;
            self.insert(pairs, &new)
        })
    }

    fn delete(&mut self, pairs: &Pairs, row: &[ArrayRef]) -> Result<()> {
        if matches!(self.output, Output::Nowhere) {
            return Ok(());
        }
        self.note_changed(pairs, row)?;
        if let Output::Moves(moves) = &mut self.output {
            return moves.add(row.to_vec(), Int64Array::from_value(LEAVES, pairs.rows()));
        }
        self.write(pairs, self.engine.deletes(row)?, DELETE)
    }

    fn update(&mut self, pairs: &Pairs, wanted: &[ArrayRef], changed: &[usize]) -> Result<()> {
        if matches!(self.output, Output::Moves(_)) {
            return self.delete(pairs, pairs.stored()).and_then(|()| self.insert(pairs, wanted));
        }
        self.note_changed(pairs, wanted)?;
        let written = match self.is_plain {
            true => self.engine.parts(wanted, changed, false),
            false => self.engine.updates(pairs.stored(), wanted, changed),
        };
        self.write(pairs, written?, UPDATE_AFTER)
    }

    fn insert(&mut self, pairs: &Pairs, new: &[ArrayRef]) -> Result<()> {
        if let Output::Moves(moves) = &mut self.output {
            let has_input = !pairs.sought().is_empty();
            let numbers =
                if has_input { pairs.numbers().clone() } else { Int64Array::from_value(ARRIVES, pairs.rows()) };
            return moves.add(new.to_vec(), numbers);
        }
        if !self.is_plain {
            self.engine.check_inserts(deleted(pairs), new)?;
        }
        self.engine.check_values(new)?;
        self.write(pairs, new.to_vec(), INSERT)
    }

    /// The read set has the sought keys already.
    fn note_changed(&self, pairs: &Pairs, row: &[ArrayRef]) -> Result<()> {
        if pairs.sought().is_empty() { self.read_set.add_keys(row, &|place| place) } else { Ok(()) }
    }

    fn write(&mut self, pairs: &Pairs, mut columns: Vec<ArrayRef>, kind: i8) -> Result<()> {
        let layout = self.edit.layout;
        columns.push(Arc::new(Int8Array::from_value(kind, pairs.rows())));
        match &mut self.output {
            Output::Writer(writer) => {
                // The writer takes the newest schema when it begins, and these columns fit only ours.
                writer.open()?;
                check_schema(writer, layout)?;
                writer.write_checked(columns)
            }
            Output::Rewriter(rewriter) => {
                let is_free = matches!(layout.mode, BucketMode::Dynamic | BucketMode::CrossPartition);
                rewriter.write(columns, is_free.then(|| pairs.buckets().values().to_vec()))
            }
            Output::Nowhere | Output::Moves(_) => Ok(()),
        }
    }

    fn keep_alive(&mut self) -> Result<()> {
        self.edit.session.table.platform().check_cancelled()?;
        if let Output::Writer(writer) = &mut self.output { writer.keep_alive() } else { Ok(()) }
    }
}

/// Works on some of the rows, unless there are none. A fault's row is then one of `pairs`.
fn with(pairs: &Pairs, chosen: &BooleanBuffer, work: impl FnOnce(&Pairs) -> Result<()>) -> Result<()> {
    let some = pairs.filter(chosen)?;
    if some.rows() == 0 {
        return Ok(());
    }
    work(&some).map_err(|mut error| {
        let index = error.place.row.and_then(|row| chosen.set_indices().nth(row as usize - 1));
        error.place.row = index.map(|index| index as u64 + 1);
        error
    })
}

/// What the table still holds of keys that have no live row.
fn deleted(pairs: &Pairs) -> Option<(&[ArrayRef], &[i8])> {
    (!pairs.stored().is_empty()).then(|| (pairs.stored(), pairs.kinds()))
}

fn not_inserted(mut error: Error) -> Error {
    if error.place.column.is_some() {
        error.message = format!("the row matches none, and cannot be inserted: {}", error.message);
        error.place.row.get_or_insert(1);
    }
    error
}
