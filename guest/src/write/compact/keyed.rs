//! Merges a key table's picked files into one sorted run.

use std::collections::VecDeque;
use std::ops::Range;

use arrow_array::ArrayRef;

use super::Work;
use super::difference::{self, Mode};
use super::lookup::Lookup;
use crate::base::env::Storage;
use crate::base::error::Result;
use crate::format::manifest::Entry;
use crate::format::paths;
use crate::model::datum::Row;
use crate::model::schema::{EngineKind, FileOptions, Producer};
use crate::rows::sort_merge::Reduced;
use crate::table::read::{by_keys, open_bytes, sort_merge_of, sort_merge_within, sorted_runs};
use crate::write::RollingWriter;

/// Files whose keys overlap, directly or through each other.
struct Section {
    keys: Range<Row>,
    files: Vec<Entry>,
}

impl Work<'_> {
    pub(super) fn merge_keys(&mut self, scratch: Option<&Storage>) -> Result<()> {
        let pick = &self.task.pick;
        let mode = Mode::new(self.rules(), pick);
        let mut lookup = Lookup::new(self)?;
        let mut options = self.layout.file_options(pick.level)?;
        options.target_rows = options.target_rows.min(pick.most_rows.unwrap_or(u64::MAX));
        let mut data = self.output(self.layout, options, pick.level);
        let mut changelog = self.output(self.layout, self.layout.changelog_options()?, pick.level);
        let sections = self.sections()?;
        let is_alone = sections.len() == 1;
        let mut temporary = Vec::new();
        for Section { keys, files } in sections {
            let moves = match &files[..] {
                [file] => {
                    (is_alone || file.file.size >= pick.small_bytes)
                        && self.can_move(file, mode, lookup.overlaps(&keys))
                }
                _ => false,
            };
            if moves {
                data.cut(&mut self.result.paths)?;
                let mut moved = files[0].clone();
                if std::mem::replace(&mut moved.file.level, pick.level) == pick.level {
                    continue;
                }
                self.result.added.push(moved);
            }
            self.result.removed.extend_from_slice(&files);
            let is_new = files.iter().any(|entry| mode.is_new(entry.file.level));
            if moves && !(is_new && (mode.logs || mode.masks && lookup.overlaps(&keys))) {
                continue;
            }
            let memory = self.task.memory / 8;
            let mut merge = match sort_merge_within(&self.projection, &files, (memory, self.task.room()), scratch)? {
                Some(merge) => merge,
                None => {
                    let files = self.narrowed(files, &mut temporary)?;
                    sort_merge_of(&self.projection, files, memory)?
                }
            };
            // Older rows can be far wider than the new ones, so steps start short.
            let mut most = if lookup.overlaps(&keys) { 128 } else { usize::MAX };
            while let Some(merged) =
                merge.step(most, |window| difference::merge(&self.projection, mode, &mut lookup, window, !moves))?
            {
                most = most.saturating_mul(8).min(lookup.keys_within(memory));
                add(&mut data, merged.data, &mut self.result.paths)?;
                add(&mut changelog, merged.changelog, &mut self.result.paths)?;
            }
        }
        self.result.added.extend(data.finish(&mut self.result.paths)?);
        self.result.changelog = changelog.finish(&mut self.result.paths)?;
        self.masked = lookup.into_masked();
        self.projection.table.storage.discard(&temporary);
        self.result.paths.retain(|path| !temporary.contains(path));
        Ok(())
    }

    fn sections(&self) -> Result<Vec<Section>> {
        let mut sections = Vec::<Section>::new();
        for ((first, last), entry) in by_keys(self.layout, self.task.pick.groups.concat())? {
            match sections.last_mut().filter(|section| section.keys.end >= first) {
                Some(section) => {
                    section.keys.end = std::mem::take(&mut section.keys.end).max(last);
                    section.files.push(entry);
                }
                None => sections.push(Section { keys: first..last, files: vec![entry] }),
            }
        }
        Ok(sections)
    }

    /// Whether a rewrite would give the very rows that the file holds.
    fn can_move(&self, entry: &Entry, mode: Mode, has_older_rows: bool) -> bool {
        let (rules, folds) = (self.rules(), self.projection.merger.folds());
        let newest_wins = rules.engine == EngineKind::Deduplicate && rules.sequence_fields.is_empty();
        let is_reshaped = mode.looks_up
            && entry.file.level == 0
            && (has_older_rows && !newest_wins
                || folds && (rules.producer == Producer::Lookup || !self.task.pick.is_full));
        let drops_rows = self.task.pick.drops_deletes && entry.file.deleted_rows != Some(0)
            || self.deletions.masks(&entry.file.name);
        !is_reshaped && !drops_rows && !self.task.pick.is_copy && !self.task.pick.due.contains(&entry.file.name)
    }

    /// Without scratch space, sorts files of level 0 into fewer temporary ones, until all can be open at once.
    fn narrowed(&mut self, files: Vec<Entry>, temporary: &mut Vec<String>) -> Result<Vec<Entry>> {
        let run_cost = |run: &Vec<Entry>| open_bytes(run);
        let (fresh, settled): (Vec<_>, Vec<_>) = files.into_iter().partition(|entry| entry.file.level == 0);
        let budget = self.task.memory / 2;
        let mut runs = VecDeque::from(sorted_runs(self.layout, fresh)?);
        while runs.len() > 2 && runs.iter().map(run_cost).sum::<u64>() > budget {
            let mut spent = 0;
            let fitting = runs.iter().take_while(|run| {
                spent += run_cost(run);
                spent <= budget
            });
            let count = fitting.count().clamp(2, runs.len() - 1);
            let sorted = self.sort_together(runs.drain(..count).flatten().collect())?;
            temporary
                .extend(sorted.iter().map(|entry| paths::data_file(self.layout, entry)).collect::<Result<Vec<_>>>()?);
            runs.push_back(sorted);
        }
        Ok(runs.into_iter().flatten().chain(settled).collect())
    }

    /// Into one file with every version, since merging some of a key's rows without the others can change the result.
    fn sort_together(&mut self, files: Vec<Entry>) -> Result<Vec<Entry>> {
        let options = FileOptions { target_bytes: u64::MAX, target_rows: u64::MAX, ..self.layout.file_options(0)? };
        let mut output = self.output(self.layout, options.unindexed(), 0);
        let mut merge = sort_merge_of(&self.projection, files, self.task.memory / 8)?;
        let merger = &self.projection.merger;
        while let Some(records) =
            merge.step(usize::MAX, |window| Reduced::unmerged(window).take(&merger.group(window).rows))?
        {
            output.add(records.with_kinds_and_sequences(), &mut self.result.paths)?;
        }
        let sorted = output.finish(&mut self.result.paths)?;
        self.projection.table.storage.flush().map(|()| sorted)
    }
}

fn add(output: &mut RollingWriter, part: Option<Vec<ArrayRef>>, paths: &mut Vec<String>) -> Result<()> {
    part.map_or(Ok(()), |part| output.add(part, paths))
}
