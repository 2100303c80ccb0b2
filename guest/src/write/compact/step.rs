//! Cuts a pick that is too large down to a step towards it.
//!
//! Each step leaves a sound bucket, and the next is found from the files alone, so nothing else is kept between calls.

use std::collections::BTreeMap;

use super::pick::{Pick, Policy, size};
use crate::base::error::Result;
use crate::format::manifest::Entry;
use crate::model::datum::Row;
use crate::model::schema::Layout;
use crate::table::Deletions;
use crate::table::read::by_keys;

/// A file that overlaps more files of the next level is split before it is merged with them.
const MOST_OVERLAPPED: usize = 3;

#[derive(Clone, Copy)]
pub struct Allowance {
    pub bytes: u64,
    /// Whether the smallest step will do, if none fits.
    pub may_exceed: bool,
}

/// A level's files in the order of their keys, each with its first and last.
type Run = Vec<((Row, Row), Entry)>;

fn files_of(run: &[((Row, Row), Entry)]) -> Vec<Entry> {
    run.iter().map(|(_, entry)| entry.clone()).collect()
}

/// The files of `older` within the keys that `newer` spans.
fn under<'a>(newer: &[((Row, Row), Entry)], older: &'a [((Row, Row), Entry)]) -> &'a [((Row, Row), Entry)] {
    let (Some(((first, _), _)), Some(((_, last), _))) = (newer.first(), newer.last()) else { return &[] };
    let older = &older[older.partition_point(|((_, end), _)| end < first)..];
    &older[..older.partition_point(|((start, _), _)| start <= last)]
}

/// How many of the first files fit.
fn fitting<'a>(files: impl IntoIterator<Item = &'a Entry>, mut bytes: u64) -> usize {
    files.into_iter().take_while(|entry| bytes.checked_sub(entry.file.size).map(|left| bytes = left).is_some()).count()
}

impl Policy {
    pub fn step(&self, layout: &Layout, deletions: &Deletions, pick: Pick, allowed: Allowance) -> Result<Option<Pick>> {
        let is_due = |entry: &Entry| self.is_due(entry, deletions, &pick.due);
        let step = if layout.has_key() {
            Bucket::new(layout, &pick, allowed.bytes, self.top_level)?.step(&is_due)
        } else if self.is_clustered {
            // A run is made in one piece, so short of that only new small files can be joined.
            let is_small = |entry: &&Entry| entry.file.level == 0 && entry.file.size < pick.small_bytes;
            let mut small = Vec::from_iter(pick.groups.iter().flatten().filter(is_small).cloned());
            small.truncate(fitting(&small, allowed.bytes));
            match allowed.may_exceed {
                true => Some(Pick { groups: pick.groups.clone(), level: pick.level, ..Pick::default() }),
                false => (small.len() > 1).then(|| Pick { groups: vec![small], ..Pick::default() }),
            }
        } else {
            let groups = pick.groups.iter();
            let parts = match layout.evolves() {
                true => groups.cloned().collect(),
                false => groups.flat_map(|files| neighbours(files, allowed.bytes, &is_due)).collect(),
            };
            Some(Pick { groups: some_of(parts, allowed.bytes), ..Pick::default() })
        };
        let step = step.filter(|step| !step.groups.is_empty() && (allowed.may_exceed || step.bytes() <= allowed.bytes));
        Ok(step.map(|mut step| {
            step.drops_deletes |= step.is_full || layout.has_key() && self.masks_rows();
            step.due.extend(pick.due.iter().cloned());
            Pick { small_bytes: pick.small_bytes, ..step }
        }))
    }
}

/// The series of an append table's files that are worth joining and fit, or else the least that can be joined.
fn neighbours(files: &[Entry], bytes: u64, is_due: &dyn Fn(&Entry) -> bool) -> Vec<Vec<Entry>> {
    let (mut parts, mut rest) = (Vec::new(), files);
    while !rest.is_empty() {
        let part;
        (part, rest) = rest.split_at(fitting(rest, bytes).max(1));
        parts.extend((part.len() > 1 || is_due(&part[0])).then(|| part.to_vec()));
    }
    if parts.is_empty() {
        parts.extend(files.windows(2).min_by_key(|pair| size(pair)).map(<[Entry]>::to_vec));
    }
    parts
}

/// As many as fit, or else the smallest.
fn some_of(groups: Vec<Vec<Entry>>, mut bytes: u64) -> Vec<Vec<Entry>> {
    let (fit, others): (Vec<_>, Vec<_>) =
        groups.into_iter().partition(|files| bytes.checked_sub(size(files)).map(|left| bytes = left).is_some());
    if fit.is_empty() { others.into_iter().min_by_key(|files| size(files)).into_iter().collect() } else { fit }
}

/// All files of a key table's bucket.
struct Bucket {
    /// Level 0, with the oldest first.
    fresh: Vec<Entry>,
    runs: BTreeMap<i32, Run>,
    /// Where the pick would put its rows.
    goal: i32,
    top: i32,
    bytes: u64,
}

impl Bucket {
    fn new(layout: &Layout, pick: &Pick, bytes: u64, top_level: i32) -> Result<Self> {
        let mut levels = BTreeMap::<_, Vec<_>>::new();
        for entry in pick.groups.iter().flatten().chain(&pick.older) {
            levels.entry(entry.file.level).or_default().push(entry.clone());
        }
        let mut fresh = levels.remove(&0).unwrap_or_default();
        fresh.sort_by_key(|entry| entry.file.min_sequence);
        let top = levels.keys().copied().fold(top_level, i32::max);
        let runs = levels.into_iter().map(|(level, files)| Ok((level, by_keys(layout, files)?)));
        Ok(Self { fresh, runs: runs.collect::<Result<_>>()?, goal: pick.level, top, bytes })
    }

    fn step(&self, is_due: &dyn Fn(&Entry) -> bool) -> Option<Pick> {
        if !self.fresh.is_empty() {
            return self.newest_runs().or_else(|| self.oldest_fresh()).or_else(|| self.push_down(self.top));
        }
        self.push_down(self.goal).or_else(|| {
            let due = files_of(self.runs.get(&self.goal)?).into_iter().filter(is_due).min_by_key(|it| it.file.size);
            Some(self.to_level(vec![vec![due?]], self.goal))
        })
    }

    /// All of level 0, and as many of the picked runs as fit.
    fn newest_runs(&self) -> Option<Pick> {
        let (mut groups, mut left) = (vec![self.fresh.clone()], self.bytes.checked_sub(size(&self.fresh))?);
        for (&level, run) in &self.runs {
            let files = files_of(run);
            match left.checked_sub(size(&files)).filter(|_| level <= self.goal) {
                Some(less) => left = less,
                None => return (level > 1).then(|| self.to_level(groups, level - 1)),
            }
            groups.push(files);
        }
        None
    }

    /// Does what a compaction would have done before the newer files came.
    fn oldest_fresh(&self) -> Option<Pick> {
        let mut count = fitting(&self.fresh, self.bytes).max(1);
        let newest = |files: &[Entry]| files.iter().map(|entry| entry.file.max_sequence).max();
        while self.fresh.get(count).is_some_and(|next| Some(next.file.min_sequence) <= newest(&self.fresh[..count])) {
            count += 1;
        }
        let oldest = self.fresh[..count].to_vec();
        match self.runs.first_key_value() {
            None => Some(self.to_level(vec![oldest], self.top)),
            Some((&first @ 2.., _)) => Some(self.to_level(vec![oldest], first - 1)),
            // A table of two levels has none to make room on.
            Some((_, only)) => (self.top == 1).then(|| self.to_level(vec![oldest, files_of(only)], 1)),
        }
    }

    /// Brings the lowest keys of some run one level nearer to `goal`. It takes the run that has the least to merge
    /// there, which stays so until it is done.
    fn push_down(&self, goal: i32) -> Option<Pick> {
        let none = Run::new();
        let below = |level: i32| self.runs.get(&(level + 1)).unwrap_or(&none);
        let bytes = |newer: &[_], older: &[_]| size(&files_of(newer)) + size(&files_of(older));
        let cost = |&(&level, run): &(&i32, &Run)| match under(run, below(level)) {
            [] => 0,
            older => bytes(run, older),
        };
        let (&level, run) = self.runs.range(..goal).min_by_key(cost)?;
        let older = |count: usize| under(&run[..count], below(level));
        let count = (1..=run.len()).take_while(|&count| bytes(&run[..count], older(count)) <= self.bytes).count();
        if count == 0 && older(1).len() > MOST_OVERLAPPED && run[0].1.file.rows > 1 {
            let (entry, parts) = (&run[0].1, older(1).len().div_ceil(2) as u64);
            let (due, most_rows) = ([entry.file.name.clone()].into(), Some(entry.file.rows.div_ceil(parts)));
            return Some(Pick { due, most_rows, ..self.to_level(vec![vec![entry.clone()]], level) });
        }
        let count = count.max(1);
        Some(self.to_level(vec![files_of(&run[..count]), files_of(older(count))], level + 1))
    }

    fn to_level(&self, groups: Vec<Vec<Entry>>, level: i32) -> Pick {
        let older = self.runs.range(level.saturating_add(1)..).flat_map(|(_, run)| files_of(run)).collect();
        Pick { groups, older, level, is_full: level == self.top, ..Pick::default() }
    }
}
