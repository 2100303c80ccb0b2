//! Changes a table's count of buckets, while its writers go on for as long as they can.
//!
//! The rows are rewritten first. The new schema then turns away writers of the old count, the partitions
//! that changed meanwhile are rewritten again, and one snapshot swaps all the files.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use arrow_array::Int8Array;
use lakelet_contract::{CompactReport, Millis, RescaleReport, RescaleSettings, Settings};

use super::compact::postponed::{self, Placed};
use super::compact::{Compaction, Resources};
use crate::base::env::{Id, Pool, Storage};
use crate::base::error::{Error, Result};
use crate::commit::live_writers::LiveWriters;
use crate::commit::publisher::{Attempt, Draft, Kind, Outcome, Publisher, Step};
use crate::commit::rebase::Rebase;
use crate::commit::{overwrite, retry_policy, validate};
use crate::format::index::IndexFile;
use crate::format::manifest::Entry;
use crate::model::schema::{BucketMode, EngineOptions, Layout, Producer};
use crate::rows::sort_merge::INSERT;
use crate::table::read::Scan;
use crate::table::transaction::note::{Note, Tally};
use crate::table::transaction::{Header, Transaction};
use crate::table::{Deletions, Head, Scope, Table};
use crate::write::compact::{Policy, Urgency};
use crate::write::rebucket::{Rebucketed, identities, partitions};
use crate::write::{Workspace, rewrite};

struct Rescale<'a> {
    table: &'a Table,
    count: i32,
    scope: Scope,
    resources: Resources,
    header: Header,
    /// By partition, with the deletion vectors that were applied.
    done: BTreeMap<Vec<u8>, (Rebucketed, Vec<IndexFile>)>,
    /// Files to remove at the end.
    unused: Vec<String>,
}

/// A partition's live files and deletion vectors.
type Source = (Vec<Entry>, Vec<IndexFile>);

enum Delay {
    /// Some partition has changed since it was rewritten.
    Stale,
    /// `clean` may have taken the new files.
    Aborted,
}

pub fn rescale(
    table: &Table,
    settings: Settings,
    scratch: Option<Storage>,
    pool: Option<Rc<dyn Pool>>,
) -> Result<RescaleReport> {
    let RescaleSettings { buckets, partition, memory, timeout, beside_live_writer } = settings.parse()?;
    let table = &table.beside_live_writer(beside_live_writer);
    let head = table.head()?;
    let layout = table.writable_layout()?;
    let scope = Scope::from_settings(&layout, partition)?;
    let timeout = timeout.map(|Millis(millis)| millis);
    let resources = Resources::unbounded(Workspace::new(memory, scratch, pool)?, timeout);
    let count = (buckets > 0).then_some(buckets).ok_or_else(|| Error::invalid("`buckets` must be a count from 1"))?;
    let refuse = |message| Err(Error::invalid(message).for_option("bucket"));
    match (layout.mode, &scope) {
        (BucketMode::Fixed, Scope::Table) | (BucketMode::Postponed, _) => {}
        (BucketMode::Fixed, _) => return refuse("with a fixed `bucket`, all partitions are rescaled together"),
        (BucketMode::Unaware, _) => {
            return refuse("the table has no buckets (`bucket=-1`), and Paimon lets none be added");
        }
        _ => return refuse("the table's buckets are dynamic (`bucket=-1`), so their count grows by itself"),
    }
    if count != layout.total_buckets() {
        LiveWriters::at(table, &layout, &head)?.check_definition()?;
    }
    let header = Header::begin(Id::random(&**table.platform()), &head);
    let mut rescale = Rescale { table, count, scope, resources, header, done: BTreeMap::new(), unused: Vec::new() };
    let landed = super::after_commit::follow_rows(table, rescale.run(&layout));
    table.storage.discard(&rescale.unused);
    let (snapshot, Tally { rows, files, bytes, files_removed }) = landed?;
    Ok(RescaleReport { snapshot, buckets: count, rows, files, bytes, files_removed })
}

impl Rescale<'_> {
    fn run(&mut self, layout: &Layout) -> Result<(Option<u64>, Tally)> {
        let table = self.table;
        let changes_schema = layout.mode == BucketMode::Fixed && layout.total_buckets() != self.count;
        let Placed { report, rows, .. } = match layout.mode {
            BucketMode::Postponed => postponed::place(table, (&self.scope, Some(self.count)), &mut self.resources)?,
            _ => Placed::default(),
        };
        self.catch_up()?;
        if changes_schema {
            // A job may have begun while the rows were rewritten.
            LiveWriters::at(table, layout, &table.head()?)?.check_definition()?;
            table.set_bucket_count(self.count)?;
        } else if self.done.is_empty() {
            let CompactReport { snapshot, files, bytes, files_removed, .. } = report;
            return Ok((snapshot, Tally { rows, files, bytes, files_removed }));
        }
        self.land().map_err(|mut error| {
            if layout.mode == BucketMode::Fixed {
                error.message += "; rescale again, since partitions of the old count take no writes until then";
            }
            error
        })
    }

    fn land(&mut self) -> Result<(Option<u64>, Tally)> {
        let (table, mut retry) = (self.table, retry_policy(self.table, self.resources.timeout)?);
        loop {
            let mut publisher = Publisher::new(table, &[Transaction::empty(self.header)], self.resources.timeout)?;
            let mut rebase = Rebase::default();
            let outcome = publisher.run(|mut attempt| {
                if let Some(delay) = self.delay(&attempt)? {
                    return Ok(Step::Finish(delay));
                }
                attempt.written.append(&mut self.unused);
                self.draft(&mut attempt, &mut rebase).map(Step::Publish)
            })?;
            self.unused.extend(publisher.take_unused());
            match outcome {
                Outcome::Published(snapshot, draft) => return Ok((Some(snapshot.id), draft.note.result)),
                Outcome::Finished(Delay::Stale) => {}
                Outcome::Finished(Delay::Aborted) => {
                    self.done.clear();
                    self.header = Header::begin(Id::random(&**table.platform()), &table.head()?);
                }
            }
            if !retry.wait() {
                return Err(Error::conflict("other writers kept changing the table, and the time limit is reached"));
            }
            self.catch_up()?;
        }
    }

    /// Rewrites the partitions that are new, or have changed since.
    fn catch_up(&mut self) -> Result<()> {
        let table = self.table;
        let layout = table.writable_layout()?;
        let urgency = match EngineOptions::new(&layout.schema)?.producer {
            Producer::Lookup => Some(Urgency::Asked),
            Producer::FullCompaction => Some(Urgency::Full),
            Producer::None | Producer::Input => None,
        };
        if let Some(urgency) = urgency {
            Compaction::new(table, self.scope.clone(), urgency, self.resources.clone()).run(None)?;
        }
        table.at_head(None, |head| {
            let layout = table.writable_layout()?;
            let sources = self.sources(&layout, head)?;
            self.done.retain(|partition, done| sources.get(partition).is_some_and(|source| is_of(done, source)));
            let total = sources.len() as u64;
            for (partition, source) in sources {
                table.platform().progress("rescale", self.done.len() as u64, total);
                if !self.done.contains_key(&partition) && !awaits_changelog(&layout, &source.0)? {
                    let rebucketed = self.rebucket(&layout, head, &source)?;
                    self.unused.extend_from_slice(&rebucketed.files.paths);
                    self.done.insert(partition, (rebucketed, source.1));
                }
            }
            Ok(())
        })
    }

    /// The partitions that have another count.
    fn sources(&self, layout: &Layout, head: &Head) -> Result<BTreeMap<Vec<u8>, Source>> {
        let all = partitions(self.table, layout, head, &self.scope)?.into_iter();
        let due = all.filter(|(_, files)| files.placed.iter().any(|entry| entry.total_buckets != self.count));
        let mut sources: BTreeMap<_, Source> =
            due.map(|(partition, files)| (partition, (files.placed, vec![]))).collect();
        for file in self.table.index_files(head)? {
            sources.entry(file.bucket.0.clone()).and_modify(|source| source.1.push(file));
        }
        Ok(sources)
    }

    fn rebucket(&self, layout: &Layout, head: &Head, (files, index): &Source) -> Result<Rebucketed> {
        let mut wanted = layout.with_bucket_count(self.count)?;
        let rules = EngineOptions::new(&layout.schema)?;
        if rules.producer == Producer::Input {
            wanted.schema.options.0.remove("changelog-producer");
        }
        let deletions = Deletions::new(layout, if rules.deletion_vectors { index } else { &[] })?;
        let all: Vec<_> = (0..layout.fields().len()).collect();
        let mut scan = Scan::new(self.table, layout, &all, files.clone(), deletions)?;
        scan.scratch = self.resources.workspace.scratch.clone();
        let rewritten =
            rewrite(self.table, &wanted, (self.header.id, head), &self.resources.workspace, &mut |rewriter| {
                while let Some(mut columns) = scan.next_columns()? {
                    if layout.has_key() {
                        columns.push(Arc::new(Int8Array::from_value(INSERT, columns[0].len())));
                    }
                    rewriter.write(columns, None)?;
                }
                Ok(())
            })?;
        Ok(Rebucketed { removed: files.clone(), files: rewritten })
    }

    fn delay(&self, attempt: &Attempt) -> Result<Option<Delay>> {
        let layout = attempt.layout;
        if layout.mode == BucketMode::Fixed && layout.total_buckets() != self.count {
            let message = format!("`bucket` was set to {} meanwhile", layout.total_buckets());
            return Err(Error::conflict(message).for_option("bucket"));
        }
        let paths: Vec<_> = self.done.values().flat_map(|(one, _)| one.files.paths.clone()).collect();
        if !validate::is_open(self.table, attempt, &self.header, &paths)? {
            return Ok(Some(Delay::Aborted));
        }
        let sources = self.sources(layout, attempt.head)?;
        let is_current = sources.keys().eq(self.done.keys())
            && self.done.values().zip(sources.values()).all(|(done, source)| is_of(done, source));
        Ok((!is_current).then_some(Delay::Stale))
    }

    /// Even with no file, the snapshot makes a paused writer of the old count lose its race and look again.
    fn draft(&self, attempt: &mut Attempt, rebase: &mut Rebase) -> Result<Box<Draft>> {
        let (table, all) = (self.table, || self.done.values().map(|(rebucketed, _)| rebucketed));
        let ours: Vec<_> = all().flat_map(|one| &one.files.entries).collect();
        let added = rebase.place(table, attempt, &ours, Some(&Scope::Table))?;
        let added = overwrite::upgrade_to_top_level(table, attempt, &mut rebase.precompaction, added, &Scope::Table)?;
        let mut index = table.index_files(attempt.head)?;
        index.retain(|file| !self.done.contains_key(&file.bucket.0));
        let mut entries: Vec<_> = all().flat_map(Rebucketed::removals).collect();
        let result = Tally::of(&added, entries.len());
        entries.extend(added);
        Ok(Box::new(Draft {
            kind: Kind::Overwrite,
            entries,
            index: Some(index),
            note: Note { transactions: vec![self.header.id], result, ..Note::default() },
            ..Draft::default()
        }))
    }
}

fn is_of((rebucketed, applied): &(Rebucketed, Vec<IndexFile>), (files, index): &Source) -> bool {
    identities(&rebucketed.removed) == identities(files) && applied == index
}

/// An overwrite writes no changelog, so a compaction must log these files' rows first.
pub(super) fn awaits_changelog(layout: &Layout, files: &[Entry]) -> Result<bool> {
    let logged_from = match EngineOptions::new(&layout.schema)?.producer {
        Producer::Lookup => 1,
        Producer::FullCompaction => Policy::new(layout, Urgency::Full, 0)?.top_level,
        Producer::None | Producer::Input => 0,
    };
    Ok(files.iter().any(|entry| entry.file.level < logged_from))
}
