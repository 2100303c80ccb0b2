//! Makes a bucket's `input` changelog say how its rows really change.
//!
//! Flink takes that changelog for a whole one (`BaseDataTableSource`), and subtracts only what it retracts. So a row that
//! replaces another needs a `-U` before it, and a retraction needs the stored values. Input that is whole stays the same.

use std::rc::Rc;

use arrow_array::{ArrayRef, Int64Array};

use super::lookup::Lookup;
use crate::base::env::Id;
use crate::base::error::Result;
use crate::format::manifest::{Entry, SOURCE_APPEND, SOURCE_COMPACT};
use crate::model::schema::FileOptions;
use crate::rows::sort_merge::{Merger, Records, Reduced, RowAt, UPDATE_AFTER, UPDATE_BEFORE, Window, whole};
use crate::table::read::{Projection, sort_merge_of, sort_merge_of_runs, sorted_runs};
use crate::write::{Destination, RollingWriter};

/// The most runs of the changelog that are open at once.
const FAN_IN: usize = 8;

/// Above the sequence number of any stored row.
const LATEST: i64 = i64::MAX / 2;

pub struct InputLog<'a> {
    /// With all columns, and the deletion vectors of the stored files.
    pub projection: &'a Rc<Projection>,
    /// Whose name the new files bear.
    pub owner: Id,
    pub memory: u64,
}

impl InputLog<'_> {
    /// Takes a bucket's changelog files in their order, and gives those to commit. Every new file joins `paths`.
    pub fn complete(&self, logged: &[Entry], mut stored: Vec<Entry>, paths: &mut Vec<String>) -> Result<Vec<Entry>> {
        let Projection { table, layout, merger, .. } = &**self.projection;
        let mut runs = Vec::<Vec<Entry>>::new();
        for entry in logged {
            let mut entry = entry.clone();
            // Like a compaction's temporary files, it may hold a key many times.
            entry.file.source = Some(SOURCE_COMPACT);
            match runs.last_mut() {
                Some(run) if run[run.len() - 1].key_range(layout)?.1 < entry.key_range(layout)?.0 => run.push(entry),
                _ => runs.push(vec![entry]),
            }
        }
        let mut changelog = self.output(&logged[0], layout.changelog_options()?);
        let rounds = runs.len().div_ceil(FAN_IN);
        for (round, runs) in runs.chunks(FAN_IN).enumerate() {
            // The next round finds each key's last row here, as if it were stored.
            let mut state = self.output(&logged[0], layout.file_options(0)?.unindexed());
            let (mut lookups, mut most) = (self.lookups(stored.clone())?, 128_usize);
            let mut merge = sort_merge_of_runs(self.projection, runs.to_vec(), self.memory / 8)?;
            while let Some((changes, lasts)) = merge.step(most, |window| changes(merger, &mut lookups, window))? {
                changelog.add(changes, paths)?;
                if round + 1 < rounds {
                    let sequences = Int64Array::from_value(LATEST + round as i64, lasts.kinds.len());
                    state.add(Records { sequences, ..lasts }.with_kinds_and_sequences(), paths)?;
                }
                // The stored rows can be far wider, so steps start short.
                let share = self.memory / 8 / lookups.len().max(1) as u64;
                most = lookups.iter().map(|lookup| lookup.keys_within(share)).fold(most.saturating_mul(8), usize::min);
            }
            stored.extend(state.finish(paths)?);
            table.storage.flush()?;
        }
        changelog.finish(paths)
    }

    /// Whether a key of the data files `few` is in `others` too.
    pub fn share_a_key(&self, few: Vec<Entry>, others: Vec<Entry>) -> Result<bool> {
        let (mut lookups, mut merge) = (self.lookups(others)?, sort_merge_of(self.projection, few, self.memory / 8)?);
        let mut is_shared = false;
        let mut seek = |window: &Window| {
            let keys = keys(&self.projection.merger, window, false);
            for lookup in &mut lookups {
                is_shared |= lookup.find(window, &keys, false)?.0.contains(&true);
            }
            Ok(is_shared)
        };
        while merge.step(usize::MAX, &mut seek)? == Some(false) {}
        Ok(is_shared)
    }

    fn lookups(&self, files: Vec<Entry>) -> Result<Vec<Lookup>> {
        let runs = sorted_runs(&self.projection.layout, files)?;
        runs.iter().map(|run| Lookup::among(self.projection, run)).collect()
    }

    fn output(&self, like: &Entry, options: FileOptions) -> RollingWriter<'_> {
        let Projection { table, layout, .. } = &**self.projection;
        let to = Destination {
            stem: format!("{}-{:016x}", self.owner, table.platform().random()),
            bucket: like.bucket_id(),
            total_buckets: like.total_buckets,
            level: 0,
            source: SOURCE_APPEND,
            memory: self.memory / 2,
        };
        RollingWriter::new(&table.storage, layout, options, to)
    }
}

fn keys(merger: &Merger, window: &Window, needs_rows: bool) -> Vec<(RowAt, bool)> {
    merger.group(window).iter().map(|group| (group[0], needs_rows)).collect()
}

/// The changelog's rows for a window of input, and the last row of each key that the input changed.
fn changes(merger: &Merger, lookups: &mut [Lookup], input: &Window) -> Result<(Vec<ArrayRef>, Records)> {
    let (keys, mut stored) = (keys(merger, input, true), Vec::new());
    for lookup in lookups {
        stored.extend(lookup.find(input, &keys, false)?.1);
    }
    let window: Vec<_> = input.iter().cloned().chain(whole(&stored)).collect();
    let all = Reduced::unmerged(&window);
    let (is_input, kind) = (|row: &RowAt| row.0 < input.len(), |row: RowAt| all.parts()[row.0].kinds.value(row.1));
    let (mut records, mut lasts) = (Vec::new(), Vec::new());
    for group in merger.group(&window).iter() {
        let counts = |row: &RowAt| !merger.rules.ignore_delete || all.is_live(*row);
        let mut last = group.iter().copied().rfind(|row| !is_input(row) && counts(row));
        let mut given: Vec<_> = group.iter().copied().filter(|row| is_input(row) && counts(row)).collect();
        given.sort_unstable();
        for row in given {
            // By `sequence.field` a late row changes nothing.
            if last.is_some_and(|last| window[row.0].0.rank(row.1) < window[last.0].0.rank(last.1)) {
                continue;
            }
            match (last.replace(row).filter(|&old| all.is_live(old)), all.is_live(row)) {
                (Some(old), true) => records.extend([(old, UPDATE_BEFORE), (row, UPDATE_AFTER)]),
                (Some(old), false) => records.push((old, kind(row))),
                (None, true) => records.push((row, kind(row))),
                (None, false) => {}
            }
        }
        lasts.extend(last.filter(is_input));
    }
    let (rows, kinds): (Vec<_>, Vec<_>) = records.into_iter().unzip();
    Ok((Records { kinds: kinds.into(), ..all.take(&rows)? }.with_kinds_and_sequences(), all.take(&lasts)?))
}
