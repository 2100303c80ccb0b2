//! A streaming job of another engine, as Java's is: it reads the table once, goes on from what it remembers, and
//! publishes by a rename that overwrites.
//!
//! Its memory is a private copy of the table, to which it writes with lakelet's code. So its sequence numbers, hash
//! index and deletion vectors know nothing of later commits by others. Each snapshot that it makes there is then
//! carried over to the real table, as by `FileStoreCommitImpl`.

use std::collections::BTreeSet;
use std::rc::Rc;

use lakelet_contract::Settings;
use lakelet_guest::base::env::{Id, MemoryStore, Platform, Storage};
use lakelet_guest::base::error::ErrorKind;
use lakelet_guest::format::index::{self, IndexFile};
use lakelet_guest::format::manifest::encode_list;
use lakelet_guest::format::paths;
use lakelet_guest::format::snapshot::{LATEST_HINT, Snapshot};
use lakelet_guest::model::schema::Codec;
use lakelet_guest::ops::{Committer, Writer};
use lakelet_guest::table::{Head, Scope, Table};
use lakelet_guest::write::RowFormat;
use serde_json::json;

use crate::foreign::files_of;
use crate::model::{Answer, Buckets, Engine, Operation, Shape};
use crate::run::Outcome;
use crate::store::Process;
use crate::world::MINUTE;

pub const USER: &str = "streaming-job";

/// The timing that lakelet states for an object store. Past it, the job looks again before it renames.
const WINDOW: i64 = 1000;
const RENAME: i64 = MINUTE;
const LATELY: i64 = 30 * MINUTE;

pub struct Job {
    /// For waiting only: the job meets no fault.
    process: Process,
    observer: Process,
    shape: Shape,
    memory: Option<Table>,
    checkpoint: i64,
    last_commit: Option<i64>,
}

/// The job writes only the first partition, and numbers rows by its memory alone.
pub fn suits(shape: Shape, settings: &Settings) -> bool {
    matches!(shape.buckets, Buckets::Fixed | Buckets::Dynamic)
        && settings.get("option.sequence.snapshot-ordering").is_none()
}

impl Job {
    pub fn new(process: Process, shape: Shape) -> Self {
        Self { observer: process.observer(), process, shape, memory: None, checkpoint: 0, last_commit: None }
    }

    pub fn checkpoint(&mut self) -> Outcome<()> {
        // Nothing shows a job before its first commit, so that one follows its reading at once.
        let is_first = self.memory.is_none();
        let memory = self.memory.take().map_or_else(|| self.restore(), Ok)?;
        let (mut parent, batch) = (memory.head()?, self.new_batch());
        match self.write(&memory, batch) {
            Err(error) if is_first && error.kind == ErrorKind::Conflict => return Ok(()),
            written => written?,
        }
        self.checkpoint += 1;
        let mut batches = vec![batch];
        for own in memory.snapshots(parent.id() + 1..=memory.head()?.id())?.into_iter().flatten() {
            let operation = {
                let mut world = self.observer.world();
                world.operations.push(Operation { batches: std::mem::take(&mut batches), ..Operation::default() });
                world.operations.len() - 1
            };
            while !self.commit(&memory, (&parent, &own), operation, !is_first)? {}
            parent = Head(Some(own));
        }
        self.observer.world().count("checkpoints of the job", 1);
        self.memory = Some(memory);
        Ok(())
    }

    fn restore(&self) -> Outcome<Table> {
        let copy = Storage::new(Rc::new(MemoryStore::default()), Rc::new(self.observer.clone()));
        let objects: Vec<_> =
            self.observer.world().objects.iter().map(|(path, object)| (path.clone(), object.bytes.clone())).collect();
        objects.into_iter().try_for_each(|(path, bytes)| copy.put(&path, bytes))?;
        Ok(Table::open(copy, Settings::default().with("locked", true))?)
    }

    fn new_batch(&self) -> usize {
        let mut world = self.observer.world();
        // Such a batch would need a column that the job may not know.
        if world.batches.len().is_multiple_of(3) {
            world.batches.push(Vec::new());
        }
        let (number, rows) = (world.batches.len(), 1 + world.below(3));
        let row = |place: usize| {
            let deletes = self.shape.engine == Engine::Deduplicate && world.chance(0.2);
            ((0, world.below(5) as i64, (number * 10 + place) as i64), deletes)
        };
        let batch = (0..rows).map(row).collect();
        world.batches.push(batch);
        number
    }

    fn write(&self, memory: &Table, batch: usize) -> lakelet_guest::base::error::Result<()> {
        let settings = Settings::default().with("row-kind-column", "kind").with("missing-columns", "null");
        let mut writer = Writer::new(memory, settings, None, None)?;
        let rows = self.observer.world().batches[batch].clone();
        let lines = rows.into_iter().map(|((p, k, v), deletes)| {
            format!("{}\n", json!({"p": p, "k": k, "v": v, "kind": if deletes { "-D" } else { "+I" }}))
        });
        writer.write(RowFormat::JsonLines, lines.collect::<String>().into_bytes())?;
        let committer = Committer::new(memory, Settings::default().with("expire", false))?;
        committer.commit_writer(&mut writer, Settings::default()).map(drop)
    }

    /// One try to put the change from `before` to `own` on top of the real table. It builds on any head at once.
    fn commit(
        &mut self,
        memory: &Table,
        (before, own): (&Head, &Snapshot),
        operation: usize,
        may_wait: bool,
    ) -> Outcome<bool> {
        let (table, id) = (self.observer.open("main")?, self.observer.world().log.len() as u64);
        let head = Head(table.snapshots(id..=id)?.pop().flatten());
        let live = table.live_files(&table.writable_layout()?, &head, &Scope::Table)?;
        let live: BTreeSet<_> = live.iter().map(|entry| entry.identity()).collect();
        let mut is_gone = false;
        memory.visit_entries(&memory.read_lists(&own.lists()[1..])?.concat(), |_, entries| {
            is_gone |= entries.iter().any(|entry| entry.deletes && !live.contains(&entry.identity()));
            Ok(())
        })?;
        if is_gone {
            return Err("the job fails over, since a file that it has compacted is gone".into());
        }

        let old = before.0.clone().map(|snapshot| files_of(memory, snapshot)).transpose()?.unwrap_or_default();
        let new = &files_of(memory, own.clone())? - &old;
        let new: Vec<_> = new.into_iter().filter(|path| !path.starts_with("snapshot/")).collect();
        let mut files: Vec<_> = new.iter().cloned().zip(memory.storage.read_all(&new)?).collect();
        let marker = Id::random(&self.observer);
        let base_manifest_list = format!("manifest-list-00000000-0000-4000-8000-{operation:012x}-0");
        files.push((paths::manifest(&base_manifest_list), encode_list(&table.manifests(&head)?, Codec::None, marker)?));
        let changed = (memory.index_files(before)?, memory.index_files(&Head(Some(own.clone())))?);
        let index = with_changes(table.index_files(&head)?, changed);
        let index_manifest = format!("index-manifest-00000000-0000-4000-8000-{operation:012x}-0");
        files.push((paths::manifest(&index_manifest), index::encode(&index, Codec::None, marker)?));
        let parent = head.0.unwrap_or_default();
        let snapshot = Snapshot {
            id: id + 1,
            schema_id: table.schema().id,
            base_manifest_list,
            base_manifest_list_size: None,
            index_manifest: Some(index_manifest),
            commit_user: USER.into(),
            commit_identifier: self.checkpoint,
            time_millis: self.observer.now(),
            total_record_count: Some(parent.total_record_count.unwrap_or(0) + own.delta_record_count.unwrap_or(0)),
            writer_version: None,
            properties: None,
            ..own.clone()
        };

        let path = Snapshot::path(snapshot.id);
        if may_wait && !self.takes_for_free(&path, snapshot.id) {
            return Ok(false);
        }
        let mut world = self.observer.world();
        files.into_iter().for_each(|(path, bytes)| world.put(&path, bytes));
        world.rename(snapshot.id, snapshot.to_json()?, operation);
        world.put(LATEST_HINT, snapshot.id.to_string().into_bytes());
        if own.commit_kind != "COMPACT" {
            world.operations[operation].answer = Answer::Committed { snapshot: Some(snapshot.id), duplicate: false };
        }
        self.last_commit = Some(world.now);
        Ok(true)
    }

    /// The name is free now. Lets time pass until the rename, and says whether that goes ahead.
    fn takes_for_free(&self, path: &str, id: u64) -> bool {
        let mut world = self.observer.world();
        let (checked, is_slow) = (world.now, world.chance(0.3));
        let temporary = format!("snapshot/.snapshot-{id}.00000000-0000-4000-8000-000000000000.tmp");
        let (millis, limit) = if is_slow { (world.below(5000), RENAME) } else { (world.below(900), WINDOW) };
        if is_slow {
            world.put(&temporary, path.into());
        }
        drop(world);
        self.process.pause(millis as u32);
        let mut world = self.observer.world();
        // `clean` may have taken it, and then there is nothing to rename.
        if is_slow && world.objects.remove(&temporary).is_none() {
            return false;
        }
        let is_timely = world.now - checked < limit && self.last_commit.is_some_and(|last| checked - last < LATELY);
        is_timely || world.log.len() as u64 + 1 == id
    }
}

/// As in Java's `IndexManifestFileHandler`, a bucket's new file replaces whichever of its kind the table has.
fn with_changes(mut index: Vec<IndexFile>, (before, after): (Vec<IndexFile>, Vec<IndexFile>)) -> Vec<IndexFile> {
    let added: Vec<_> = after.iter().filter(|file| !before.contains(file)).cloned().collect();
    let changed: Vec<_> = before.iter().filter(|file| !after.contains(file)).chain(&added).collect();
    index.retain(|file| !changed.iter().any(|other| other.bucket == file.bucket && other.kind == file.kind));
    [index, added].concat()
}
