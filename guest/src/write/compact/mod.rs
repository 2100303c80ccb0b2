//! Rewrites one bucket's files as fewer. The commit module decides when, and publishes the result.

mod difference;
mod dropped;
mod input_log;
mod keyed;
mod lookup;
mod pick;
mod spans;
mod step;
mod trial;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::rc::Rc;

use lakelet_contract::Settings;
use serde::{Deserialize, Serialize};

pub use dropped::Dropped;
pub use input_log::InputLog;
pub use pick::{Pick, Policy, Urgency};
pub use step::Allowance;
pub use trial::{may_fail, try_merge, unmergeable};

use crate::base::env::{Id, MemoryStore, Storage};
use crate::base::error::{Error, Result};
use crate::format::deletion::Vector;
use crate::format::index::IndexFile;
use crate::format::manifest::{BucketId, Entry, SOURCE_COMPACT};
use crate::model::schema::{EngineOptions, FileOptions, Layout, RowOrder};
use crate::table::read::{Chain, Projection, RowExpiry, open_bytes};
use crate::table::{Deletions, Table};
use crate::write::{Destination, RollingWriter, Sorter};

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub branch: String,
    /// With `number`, it names the new files.
    pub owner: Id,
    pub number: u64,
    pub schema_id: u64,
    pub memory: u64,
    pub bucket: BucketId,
    pub pick: Pick,
    /// The bucket's deletion vectors.
    pub index: Vec<IndexFile>,
    /// The order of an append table's new files.
    pub sort_by: Option<RowOrder>,
}

impl Task {
    /// What its open sorted runs may take. Under a small budget that is more than its share, so fewer tasks run at once.
    fn room(&self) -> u64 {
        (self.memory / 2).max(self.memory.saturating_mul(4).clamp(32 << 20, 64 << 20))
    }

    /// About the memory that it takes. A task on a small bucket takes little of its share.
    pub fn weight(&self, layout: &Layout) -> u64 {
        let files = self.pick.groups.iter().flatten().filter(|_| layout.has_key());
        let open: u64 = files.map(|entry| open_bytes(std::slice::from_ref(entry))).sum();
        self.memory.min(self.pick.bytes().saturating_mul(8) + (1 << 20)).max(open.min(self.room()))
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Compacted {
    pub removed: Vec<Entry>,
    /// A file that only moved to another level is here and in `removed`.
    pub added: Vec<Entry>,
    pub changelog: Vec<Entry>,
    /// What replaces the bucket's index files, if they change.
    pub index: Option<Vec<IndexFile>>,
    /// The new files.
    pub paths: Vec<String>,
}

/// A task as a pool's thread runs it.
pub fn work(task: &[u8], storage: Storage, scratch: &Storage) -> Result<Vec<u8>> {
    let task: Task = postcard::from_bytes(task).map_err(Error::internal)?;
    let table = Table::open(storage, Settings::default().with("branch", &task.branch))?;
    postcard::to_stdvec(&run(&table, &task, Some(scratch))?).map_err(Error::internal)
}

/// Leaves the new files durable, or on a failure none.
pub fn run(table: &Table, task: &Task, scratch: Option<&Storage>) -> Result<Compacted> {
    let layout = table.layout_at(task.schema_id)?;
    let failed_flushes = table.storage.failed_flushes();
    let deletions = Deletions::new(&layout, &task.index)?;
    let written = if layout.tracks_rows() && !layout.evolves() { layout.with_lineage() } else { layout.clone() };
    let mut projection = Projection::new(table, &layout, written.fields(), deletions.clone())?;
    if let Some((now, expiry)) = task.pick.expiring_at.zip(RowExpiry::of(&layout)?) {
        projection.expired = expiry.at(table, &layout, now)?;
    }
    let projection = Rc::new(projection);
    let mut work =
        Work { task, layout: &written, projection, deletions, masked: BTreeMap::new(), result: Compacted::default() };
    let done = if layout.has_key() {
        work.merge_keys(scratch)
    } else if layout.evolves() {
        work.join_spans()
    } else {
        work.join_files(scratch)
    };
    match done.and_then(|()| work.write_vectors()).and_then(|()| table.storage.flush_since(failed_flushes)) {
        Ok(()) => Ok(work.result),
        Err(error) => {
            table.storage.discard(&work.result.paths);
            Err(error)
        }
    }
}

struct Work<'a> {
    task: &'a Task,
    layout: &'a Layout,
    projection: Rc<Projection>,
    deletions: Deletions,
    /// Rows of the files outside the pick that are newly masked.
    masked: BTreeMap<String, Vector>,
    result: Compacted,
}

impl Work<'_> {
    fn output<'l>(&self, layout: &'l Layout, options: FileOptions, level: i32) -> RollingWriter<'l> {
        let Task { owner, number, bucket, memory, pick, .. } = self.task;
        // The table may have a new count that this partition has yet to take.
        let total_buckets = pick.groups[0][0].total_buckets;
        let (stem, bucket) = (format!("{owner}-{number}"), bucket.clone());
        let to = Destination { stem, bucket, total_buckets, level, source: SOURCE_COMPACT, memory: *memory };
        RollingWriter::new(&self.projection.table.storage, layout, options, to)
    }

    fn rules(&self) -> &EngineOptions {
        &self.projection.merger.rules
    }

    fn join_files(&mut self, scratch: Option<&Storage>) -> Result<()> {
        for files in &self.task.pick.groups {
            let mut output = self.output(self.layout, self.layout.file_options(0)?, self.task.pick.level);
            let mut chain = Chain::new(&self.projection, files.clone());
            let mut sorter = self.sorter(scratch)?;
            while let Some(columns) = chain.next_columns()? {
                match &mut sorter {
                    Some(sorter) => sorter.add(columns)?,
                    None => output.add(columns, &mut self.result.paths)?,
                }
            }
            if let Some(sorter) = sorter {
                sorter
                    .finish(&mut |rows| rows.map_or(Ok(()), |columns| output.add(columns, &mut self.result.paths)))?;
            }
            // The rows keep their place in the bucket's order.
            let mut next = files.iter().map(|entry| entry.file.min_sequence).min().unwrap_or(0);
            for mut entry in output.finish(&mut self.result.paths)? {
                entry.file.min_sequence = next;
                next = next.saturating_add_unsigned(entry.file.rows);
                entry.file.max_sequence = next - 1;
                if self.layout.tracks_rows() {
                    entry.file.name_columns(self.layout);
                    (entry.file.min_sequence, entry.file.max_sequence) = sequences_of(files);
                }
                self.result.added.push(entry);
            }
            self.result.removed.extend_from_slice(files);
        }
        Ok(())
    }

    fn sorter(&self, scratch: Option<&Storage>) -> Result<Option<Sorter>> {
        let Task { sort_by: Some(sort_by), memory, .. } = self.task else { return Ok(None) };
        let in_memory = Storage::new(Rc::new(MemoryStore::default()), self.projection.table.platform().clone());
        // Without a scratch store there is no pool, so the other tasks' shares are free.
        let (scratch, room) = scratch.map_or((&in_memory, 2 * memory), |scratch| (scratch, u64::MAX));
        Sorter::new(self.layout, sort_by, scratch, *memory, room).map(Some)
    }

    /// A bucket has one file of vectors, so a new one holds all that are still needed.
    fn write_vectors(&mut self) -> Result<()> {
        let Task { owner, number, bucket, .. } = self.task;
        let place = (&self.projection.table.storage, self.layout, bucket, format!("index-{owner}-{number}"));
        let Compacted { removed, paths, index, .. } = &mut self.result;
        *index = self.deletions.rewrite(place, removed, std::mem::take(&mut self.masked), paths)?;
        Ok(())
    }
}

/// The first and the last snapshot that wrote any of these tracked rows.
fn sequences_of(files: &[Entry]) -> (i64, i64) {
    let (least, greatest) = (files.iter().map(|it| it.file.min_sequence), files.iter().map(|it| it.file.max_sequence));
    (least.min().unwrap_or(0), greatest.max().unwrap_or(0))
}
