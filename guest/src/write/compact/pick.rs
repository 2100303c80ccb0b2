//! Which of a bucket's files to compact, by Paimon's options.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use lakelet_contract::Size;
use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::format::iceberg::schema::needs_full_compaction;
use crate::format::manifest::Entry;
use crate::model::schema::{EngineOptions, Layout, Producer};
use crate::table::{Deletions, Span, Table};

/// Rewriting an append file of this size costs little, whatever it is joined with.
const TINY_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Urgency {
    AfterWrite,
    Asked,
    Full,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Pick {
    /// A key table's sorted runs, or the sets of an append table's files that are joined.
    pub groups: Vec<Vec<Entry>>,
    /// The files on the levels above `level`.
    pub older: Vec<Entry>,
    pub level: i32,
    /// Whether it takes every run to the top level.
    pub is_full: bool,
    pub drops_deletes: bool,
    /// A file under this size is not worth keeping apart.
    pub small_bytes: u64,
    /// Whether the rows are for another table, so that every file is rewritten and no change is logged.
    pub is_copy: bool,
    /// The names of the files that are rewritten even if their rows stay the same.
    pub due: BTreeSet<String>,
    /// The most rows of a new file, if the aim is smaller files.
    pub most_rows: Option<u64>,
    /// The time by which rows expire, if they do.
    pub expiring_at: Option<i64>,
}

pub struct Policy {
    rules: EngineOptions,
    urgency: Urgency,
    has_key: bool,
    is_ordered: bool,
    /// Whether an append table's files are sorted runs on levels.
    pub is_clustered: bool,
    small_bytes: u64,
    fewest_files: usize,
    trigger: usize,
    pub top_level: i32,
    amplification_percent: u64,
    ratio_percent: u64,
    /// Whether Iceberg's readers wait for each row to reach the top level.
    is_mirrored: bool,
    full_after_commits: Option<i64>,
    full_after_millis: Option<i64>,
    full_under_bytes: u64,
    full_over_new_bytes: u64,
    now: i64,
}

impl Pick {
    /// Takes all of a key table's bucket, or any of an append table's.
    pub fn to_copy(files: Vec<Entry>, top_level: i32) -> Self {
        let level = files.iter().map(|entry| entry.file.level).fold(top_level, i32::max);
        Self { groups: vec![files], level, is_full: true, drops_deletes: true, is_copy: true, ..Self::default() }
    }

    pub fn bytes(&self) -> u64 {
        self.groups.iter().map(|files| size(files)).sum()
    }
}

pub(super) fn size(files: &[Entry]) -> u64 {
    files.iter().map(|entry| entry.file.size).fold(0, u64::saturating_add)
}

impl Policy {
    pub fn new(layout: &Layout, urgency: Urgency, now: i64) -> Result<Self> {
        let (options, rules) = (&layout.schema.options, EngineOptions::new(&layout.schema)?);
        let count = |key, default: u32| Ok::<_, Error>(options.get(key)?.unwrap_or(default));
        let bytes = |key, default| Ok::<_, Error>(options.get(key)?.map_or(default, |Size(bytes)| bytes));
        let trigger = count("num-sorted-run.compaction-trigger", 5)?.max(1);
        let small_ratio = options.get::<f64>("compaction.small-file-ratio")?.unwrap_or(0.7);
        let each_commit = (rules.producer == Producer::FullCompaction).then_some(1);
        let is_mirrored = needs_full_compaction(&layout.schema);
        Ok(Self {
            urgency,
            has_key: layout.has_key(),
            is_ordered: layout.buckets.is_some(),
            is_clustered: layout.clusters_incrementally()?,
            small_bytes: (layout.file_options(0)?.target_bytes as f64 * small_ratio) as u64,
            fewest_files: match urgency {
                Urgency::AfterWrite => count("compaction.min.file-num", 5)?,
                Urgency::Asked => count("compaction.min.file-num", 2)?,
                Urgency::Full => 2,
            }
            .max(2) as usize,
            trigger: trigger as usize,
            top_level: count("num-levels", trigger.saturating_add(1))?.clamp(2, i32::MAX as u32) as i32 - 1,
            amplification_percent: count("compaction.max-size-amplification-percent", 200)?.into(),
            ratio_percent: count("compaction.size-ratio", 1)?.into(),
            is_mirrored,
            full_after_commits: is_mirrored
                .then_some(1)
                .or(options.get("full-compaction.delta-commits")?)
                .or(each_commit),
            full_after_millis: options.duration("compaction.optimization-interval")?,
            full_under_bytes: bytes("compaction.total-size-threshold", 0)?,
            full_over_new_bytes: bytes("compaction.incremental-size-threshold", u64::MAX)?,
            now,
            rules,
        })
    }

    /// Whether readers or a changelog wait for each write to leave level 0.
    pub fn compacts_every_write(&self) -> bool {
        self.is_mirrored
            || self.rules.needs_lookup
            || self.rules.producer == Producer::FullCompaction && self.full_after_commits <= Some(1)
    }

    pub(super) fn masks_rows(&self) -> bool {
        self.rules.deletion_vectors
    }

    /// `files` are all of one bucket, in the manifests' order. A full compaction rewrites those named in `due`.
    pub fn pick(&self, files: &[Entry], deletions: &Deletions, due: BTreeSet<String>) -> Option<Pick> {
        let is_due = |entry: &Entry| self.is_due(entry, deletions, &due);
        let pick = if self.has_key {
            self.pick_runs(files, &is_due)?
        } else if self.is_clustered {
            let Pick { groups, level, .. } = self.pick_runs(files, &is_due)?;
            Pick { groups: vec![groups.concat()], level, ..Pick::default() }
        } else {
            self.pick_small_files(files, &is_due)
        };
        (!pick.groups.is_empty()).then_some(Pick { small_bytes: self.small_bytes, due, ..pick })
    }

    pub(super) fn is_due(&self, entry: &Entry, deletions: &Deletions, due: &BTreeSet<String>) -> bool {
        self.urgency == Urgency::Full && (deletions.masks(&entry.file.name) || due.contains(&entry.file.name))
    }

    /// Under data evolution, a group is the files of spans that adjoin, up to about a file's size.
    pub fn pick_spans(
        &self,
        table: &Table,
        layout: &Layout,
        spans: &[Span],
        due: &BTreeSet<String>,
    ) -> Result<Option<Pick>> {
        let (mut groups, mut last, mut bytes) = (Vec::<Vec<Entry>>::new(), None, 0_u64);
        for span in spans {
            // Blob files stay, and a column's must cover all of a span or none. Those of dropped columns go.
            let (mut files, mut with_blobs) = (span.files.clone(), BTreeSet::new());
            for blob in &span.blobs {
                let mut columns = Vec::new();
                for place in layout.blob_places() {
                    columns.extend(table.has_column(&blob.file, layout.fields()[place].id)?.then_some(place));
                }
                files.extend(columns.is_empty().then(|| blob.clone()));
                with_blobs.extend(columns);
            }
            let goes_on = last == Some((span.ids().start, with_blobs.clone()));
            match groups.last_mut() {
                Some(group) if goes_on && bytes.max(span.bytes()) < self.small_bytes => {
                    group.extend(files);
                    bytes += span.bytes();
                }
                _ => {
                    groups.push(files);
                    bytes = span.bytes();
                }
            }
            last = Some((span.ids().end, with_blobs));
        }
        let is_due = |entry: &Entry| due.contains(&entry.file.name);
        groups.retain(|files| files.len() >= self.fewest_files.max(2) || files.iter().any(is_due));
        Ok((!groups.is_empty()).then_some(Pick { groups, ..Pick::default() }))
    }

    /// Universal compaction, as in Java's `UniversalCompaction`: a pick is always some of the newest runs, with all of
    /// level 0.
    fn pick_runs(&self, files: &[Entry], is_due: &dyn Fn(&Entry) -> bool) -> Option<Pick> {
        let mut files = files.to_vec();
        files.sort_by_key(|entry| (entry.file.level, Reverse(entry.file.max_sequence)));
        let top_level = self.top_level.max(files.last()?.file.level);
        let mut runs: Vec<_> =
            files.chunk_by(|a, b| a.file.level == b.file.level && a.file.level > 0).map(<[Entry]>::to_vec).collect();
        let level = |run: &[Entry]| run[0].file.level;
        let fresh = runs.iter().take_while(|run| level(run) == 0).count();
        let is_settled = runs.len() == 1 && level(&runs[0]) == top_level;

        let mut count = if is_settled {
            usize::from(files.iter().any(is_due))
        } else if self.urgency == Urgency::Full || self.is_full_due(&runs, top_level) {
            runs.len()
        } else {
            let by_size =
                (runs.len() >= self.trigger).then(|| self.with_similar(&runs, 1, false)).filter(|&count| count > 1);
            let by_count =
                || (runs.len() > self.trigger).then(|| self.with_similar(&runs, runs.len() - self.trigger + 1, true));
            let forced = || (self.rules.needs_lookup && fresh > 0).then(|| self.with_similar(&runs, fresh, true));
            by_size.or_else(by_count).or_else(forced)?
        };
        if count == 0 {
            return None;
        }
        // The output needs a level of its own, above 0.
        count += runs[count..].iter().take_while(|run| level(run) <= 1).count();
        let older = runs.split_off(count).concat();
        Some(Pick {
            level: older.first().map_or(top_level, |next| next.file.level - 1),
            is_full: older.is_empty(),
            drops_deletes: older.is_empty() || self.rules.deletion_vectors,
            groups: runs,
            older,
            ..Pick::default()
        })
    }

    /// Extends the newest `count` runs by those that are no larger than all before them.
    fn with_similar(&self, runs: &[Vec<Entry>], mut count: usize, has_begun: bool) -> usize {
        let mut total: u64 = runs[..count].iter().map(|run| size(run)).sum();
        for run in &runs[count..] {
            let is_similar = u128::from(size(run)) * 100 <= u128::from(total) * u128::from(100 + self.ratio_percent);
            if !is_similar && !((has_begun || count > 1) && run[0].file.level <= 1) {
                break;
            }
            total = total.saturating_add(size(run));
            count += 1;
        }
        count
    }

    fn is_full_due(&self, runs: &[Vec<Entry>], top_level: i32) -> bool {
        let (top, newer): (Vec<_>, Vec<_>) =
            runs.iter().flatten().cloned().partition(|entry| entry.file.level == top_level);
        let (total, oldest) = (size(&top) + size(&newer), runs.last().map_or(0, |run| size(run)));
        let is_amplified =
            u128::from(total - oldest) * 100 > u128::from(oldest) * u128::from(self.amplification_percent);
        // Each file takes one sequence number, so those count a bucket's commits.
        let highest = |files: &[Entry]| files.iter().map(|entry| entry.file.max_sequence).max().unwrap_or(-1);
        let commits = highest(&newer).saturating_sub(highest(&top)).max(1);
        let last_full = top.iter().filter_map(|entry| entry.file.creation_time).max();
        let is_stale = |interval| last_full.is_none_or(|time| self.now.saturating_sub(time) > interval);
        let is_early = total < self.full_under_bytes
            || size(&newer) > self.full_over_new_bytes
            || self.full_after_millis.is_some_and(is_stale);
        // Steps have brought only the lower keys to the top, which makes it look fresh.
        let is_half_done = (self.full_after_commits.is_some() || self.full_after_millis.is_some())
            && newer.iter().any(|entry| entry.file.level > 0 && entry.file.min_sequence <= highest(&top));
        self.full_after_commits.is_some_and(|most| commits >= most)
            || is_half_done
            || runs.len() > 1 && is_early
            || runs.len() >= self.trigger && is_amplified
    }

    fn pick_small_files(&self, files: &[Entry], is_due: &dyn Fn(&Entry) -> bool) -> Pick {
        let mut files = files.to_vec();
        let is_small = |entry: &Entry| entry.file.size < self.small_bytes || is_due(entry);
        if self.is_ordered {
            files.sort_by_key(|entry| entry.file.min_sequence);
        } else {
            files.retain(is_small);
        }
        // Only neighbours are joined, which keeps the rows' order.
        let groups = files.split(|entry| !is_small(entry)).map(|mut group| {
            // A file is left until the newer ones add up to its size, which bounds write amplification.
            while let [oldest, newer @ ..] = group
                && self.urgency == Urgency::AfterWrite
                && oldest.file.size > size(newer).max(TINY_BYTES)
            {
                group = newer;
            }
            group
        });
        let due = groups.filter(|group| group.len() >= self.fewest_files || group.iter().any(is_due));
        Pick { groups: due.map(<[Entry]>::to_vec).collect(), ..Pick::default() }
    }
}
