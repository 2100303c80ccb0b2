//! What may be of the rows, though nothing shows it. It goes too, unless `matching-only` is set.
//!
//! Only a key or a row id links the versions of a row. An update can change a key, and a table may have neither, so any
//! record that is no longer a present row may be an earlier version of one that goes. A *sweep* removes them all.
//! Bounds and hashes that have outlasted their data files cannot be tested either.

use std::collections::BTreeSet;

use lakelet_contract::Millis;

use super::bounds::Evidence;
use super::graph::{Graph, Root};
use super::survey::{Survey, read_each};
use super::{Erasure, Record};
use crate::base::env::Id;
use crate::base::error::{Error, Result};
use crate::commit::live_writers::LiveWriters;
use crate::format::manifest::{BucketId, Entry};
use crate::format::paths::file_name;
use crate::model::schema::{BucketMode, EngineOptions};
use crate::ops::compact::{Compaction, Resources, postponed};
use crate::table::read::{Scan, overlapping};
use crate::table::transaction::records::{self, Lease};
use crate::table::{Deletions, Head, Scope, Table};
use crate::write::compact::Urgency;

/// Each set has the names of the files that held only present rows when the sweep began.
#[derive(Default)]
pub enum Sweep {
    /// No survey has come so far.
    #[default]
    Undecided,
    /// None of the rows was found, or row ids link their versions.
    Needless,
    Due(BTreeSet<String>),
    /// The table's present files are rid of the records. Those that writers supersede from now on are not chased.
    Compacted(BTreeSet<String>),
    Done,
}

impl Erasure<'_> {
    /// Gives the paths of the doubtful files. The survey has those that are certain.
    pub(super) fn doubts(&mut self, graph: &Graph, roots: &[Root], survey: &Survey) -> Result<BTreeSet<String>> {
        let is_new = |(path, (branch, entry)): (&String, &(Table, Entry))| {
            branch.is_same_handle(self.table)
                && survey.traces.contains(path)
                && !self.condemned.contains(&entry.file.name)
        };
        let is_found = match self.sweep {
            // An unfinished call may have removed all that matched.
            Sweep::Undecided => survey.floor().is_some() || !self.owners.is_empty(),
            Sweep::Needless => survey.floor().is_some() && graph.files.iter().any(is_new),
            _ => false,
        };
        if is_found || matches!(self.sweep, Sweep::Undecided) {
            self.doubt_leftovers(graph, roots, survey, is_found)?;
            self.sweep = Sweep::Needless;
        }
        if is_found && !self.layout.tracks_rows() {
            let mut present = self.present_names(&survey.head)?;
            self.superseding(&survey.head)?.iter().for_each(|entry| _ = present.remove(&entry.file.name));
            self.sweep = Sweep::Due(present);
        }
        let others = |names: &BTreeSet<String>| -> BTreeSet<String> {
            let files = graph.files.iter().filter(|(_, (_, entry))| !names.contains(&entry.file.name));
            files.map(|(path, _)| path.clone()).collect()
        };
        match &self.sweep {
            Sweep::Due(clear) => return Ok(&others(clear) | &self.doubted),
            Sweep::Compacted(clear) => {
                self.doubted.extend(others(&(clear | &self.present_names(&survey.head)?)));
                self.sweep = Sweep::Done;
            }
            _ => {}
        }
        Ok(self.doubted.clone())
    }

    /// What describes data that has expired. If any of the rows `is_found`, that may have been another version of it.
    fn doubt_leftovers(&mut self, graph: &Graph, roots: &[Root], survey: &Survey, is_found: bool) -> Result<()> {
        let mut stored = Vec::new();
        for (path, (branch, entry)) in &graph.files {
            if survey.objects.contains_key(path) {
                stored.push((branch, entry));
            } else if is_found || self.search.entry_shows(branch, entry)? != Evidence::None {
                self.doubted.insert(path.clone());
            }
        }
        let statistics: BTreeSet<_> = roots.iter().filter_map(Root::statistics).collect();
        read_each(self.table, &Vec::from_iter(statistics), &mut |path, json| {
            let (evidence, snapshot) = self.search.statistics_show(json)?;
            let is_doubtful = is_found || evidence != Evidence::None && snapshot < survey.earliest;
            self.doubted.extend(is_doubtful.then(|| path.clone()));
            Ok(())
        })?;
        if is_found || !self.search.hashes.are_named {
            let index: Vec<_> = graph.indexes.iter().filter(|(path, _)| survey.objects.contains_key(*path)).collect();
            self.search.learn_unused_hashes(index.into_iter().map(|(_, (_, file))| file), &stored, is_found)?;
        }
        Ok(())
    }

    /// Takes uncommitted data files. The rows of a write that is alive are no earlier versions, and no barrier would
    /// keep a streaming job from committing a file that is gone.
    pub(super) fn doubt_orphans(&mut self, paths: &[&String], survey: &Survey) -> Result<()> {
        let (leases, now) = (Vec::from_iter(survey.leases().cloned()), self.table.platform().now());
        let leases = records::read::<Lease>(&self.table.storage, &leases)?.into_iter();
        let open = leases.filter(|(_, lease)| lease.expires_millis >= now);
        let alive: BTreeSet<_> = open.filter_map(|(path, _)| Id::within(file_name(path))).collect();
        let has_jobs = LiveWriters::exist(self.table, &survey.head)?;
        let is_left = |path: &&&String| match Id::within(file_name(path)) {
            Some(id) => !alive.contains(&id),
            None => !has_jobs || survey.objects.get(**path).is_some_and(|it| it.modified <= now - Millis::DAY),
        };
        self.doubted_orphans.extend(paths.iter().filter(is_left).map(|&path| path.clone()));
        Ok(())
    }

    fn present_names(&self, head: &Head) -> Result<BTreeSet<String>> {
        Ok(self.table.live_files(self.layout, head, &Scope::Table)?.into_iter().map(|entry| entry.file.name).collect())
    }

    pub(super) fn is_sweep_due(&self) -> bool {
        matches!(self.sweep, Sweep::Due(_))
    }

    /// The files of a snapshot that may have more than its rows: masked records, older ones of a key, and deletes.
    pub(super) fn superseding(&self, head: &Head) -> Result<Vec<Entry>> {
        let (table, layout) = (self.table, self.layout);
        let (mut live, deletions) =
            (table.live_files(layout, head, &Scope::Table)?, Deletions::new(layout, &table.index_files(head)?)?);
        if !layout.has_key() {
            live.retain(|entry| deletions.masks(&entry.file.name));
            return Ok(live);
        }
        // A postponed record may supersede any other of its partition.
        let waiting: BTreeSet<_> = live.iter().filter(|it| it.bucket < 0).map(|it| it.partition.clone()).collect();
        let (mut found, placed): (Vec<_>, _) = live.into_iter().partition(|entry| waiting.contains(&entry.partition));
        let has_vectors = EngineOptions::new(&layout.schema)?.deletion_vectors;
        for (_, group) in overlapping(layout, placed)? {
            let is_superseding = match &group[..] {
                _ if group.iter().any(|it| deletions.masks(&it.file.name) || it.file.deleted_rows > Some(0)) => true,
                [only] if only.file.deleted_rows.is_some() => false,
                _ => has_vectors || self.merged_rows(&group)? != group.iter().map(|it| u128::from(it.file.rows)).sum(),
            };
            found.extend(group.into_iter().filter(|_| is_superseding));
        }
        Ok(found)
    }

    fn merged_rows(&self, files: &[Entry]) -> Result<u128> {
        let mut scan = Scan::new(self.table, self.layout, &self.layout.key[..1], files.to_vec(), Deletions::default())?;
        let mut rows = 0;
        while let Some(columns) = scan.next_columns()? {
            self.table.platform().check_cancelled()?;
            rows += columns[0].len() as u128;
        }
        Ok(rows)
    }

    /// Compacts the buckets of a key table that have superseded records, if a sweep is due. Says whether it did.
    /// An append table has lost its masked rows with the erased ones.
    pub(super) fn compact(&mut self) -> Result<bool> {
        if !self.is_sweep_due() || !self.layout.has_key() {
            return Ok(false);
        }
        let (table, layout) = (self.table, self.layout);
        let mut resources = Resources::unbounded(self.workspace.clone(), self.timeout);
        if layout.mode == BucketMode::Postponed
            && postponed::place(table, (&Scope::Table, None), &mut resources)?.lost > 0
        {
            return Err(Error::conflict("other commits came first in each try to give postponed rows their buckets"));
        }
        let files = table.at_head(None, |head| self.superseding(head))?;
        let buckets: BTreeSet<BucketId> = files.iter().map(Entry::bucket_id).collect();
        if !buckets.is_empty() {
            let mut new_owner = || self.begin(&Record::default());
            let compaction = Compaction::new(table, Scope::buckets(layout, buckets)?, Urgency::Full, resources);
            compaction.rewriting(&mut new_owner).run(None)?;
        }
        table.at_head(None, |head| {
            let live = table.live_files(layout, head, &Scope::Table)?;
            let stored: Vec<_> = live.iter().map(|entry| (table, entry)).collect();
            self.search.learn_unused_hashes(table.index_files(head)?.iter(), &stored, true)
        })?;
        Ok(!files.is_empty())
    }

    /// After a round that has done all that a sweep asks of the newest snapshot.
    pub(super) fn end_sweep(&mut self) {
        self.sweep = match std::mem::take(&mut self.sweep) {
            Sweep::Due(clear) => Sweep::Compacted(clear),
            other => other,
        };
    }
}
