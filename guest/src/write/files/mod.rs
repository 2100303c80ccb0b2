//! Decides which of a transaction's files each segment goes to, and numbers those.

mod blobs;
pub mod data_file;
pub mod indexes;
pub mod rolling;
pub mod segments;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use self::blobs::{BlobFiles, StagedBlobs};
use self::data_file::{DataFileWriter, describe, stamp};
use self::segments::Segment;
use super::adopt::{Adopted, Adoption};
use super::buffer::encode::Encoded;
use super::{Setup, Start, index_room};
use crate::base::error::Result;
use crate::format::foreign::ADOPTED;
use crate::format::manifest::{BucketId, Entry};
use crate::format::paths;
use crate::model::schema::{FileOptions, Layout, POSTPONED};
use crate::table::Scope;

/// How many sequence numbers each worker has to itself in a bucket. Each file takes one.
const NUMBERS_PER_WORKER: i64 = 1 << 12;

/// Java replays each writer's postponed files in order, and `PostponeBucketFileStoreWrite` finds the writer in their
/// names. All our files name the same one, so that their times alone order them.
const POSTPONING_WRITER: &str = "-u-lakelet-s-0-w-";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Data,
    Changelog,
}

pub struct Files {
    setup: Rc<Setup>,
    stem: String,
    start: Start,
    /// The one used last comes last.
    open: Vec<(Kind, DataFileWriter)>,
    next_sequence: BTreeMap<BucketId, i64>,
    /// Buckets that will get files and have no sequence number yet.
    expected: BTreeSet<BucketId>,
    pub entries: Vec<Entry>,
    pub changelog: Vec<Entry>,
    /// Every file that was begun.
    pub paths: Vec<String>,
    pub staged: StagedBlobs,
}

impl Setup {
    fn file_layout(&self) -> &Layout {
        self.without_blobs.as_ref().unwrap_or(&self.layout)
    }

    fn options_for(&self, kind: Kind) -> &FileOptions {
        if kind == Kind::Data { &self.options } else { &self.changelog_options }
    }
}

impl Files {
    pub fn new(setup: Rc<Setup>, stem: String, start: Start) -> Self {
        let (open, next_sequence, expected, entries, changelog, paths) = Default::default();
        let staged = StagedBlobs::new(&setup.runner.scratch);
        Self { staged, setup, stem, start, open, next_sequence, expected, entries, changelog, paths }
    }

    /// So that one look at the manifests serves many buckets.
    pub fn expect(&mut self, bucket: &BucketId) {
        if self.is_sorted(bucket) && !self.next_sequence.contains_key(bucket) && !self.expected.contains(bucket) {
            self.expected.insert(bucket.clone());
        }
    }

    pub fn is_sorted(&self, bucket: &BucketId) -> bool {
        self.setup.layout.has_key() && bucket.1 >= 0
    }

    pub fn add(&mut self, bucket: &BucketId, Encoded { data, changelog, .. }: Encoded) -> Result<()> {
        data.into_iter().try_for_each(|segment| self.add_segment(Kind::Data, bucket, segment))?;
        changelog.into_iter().try_for_each(|segment| self.add_segment(Kind::Changelog, bucket, segment))
    }

    pub(super) fn adopt(&mut self, adopted: Adopted, size: u64) -> Result<Adoption> {
        let (Setup { table, layout, options, .. }, Adopted { parquet, lacking, partition, rows, stats }) =
            (&*self.setup, adopted);
        let extension = if parquet.is_some() { "parquet" } else { "orc" };
        let name = format!("{}{}-{}{ADOPTED}.{extension}", options.prefix, self.stem, self.paths.len());
        let path = format!("{}/{name}", paths::bucket_folder(layout, &partition, 0)?);
        self.paths.push(path.clone());
        let (size, adoption) = match parquet.filter(|_| !lacking.is_empty()) {
            Some(file) => (file.extend(&lacking, table.storage.create(&path))?, Adoption::Taken),
            None => (size, Adoption::Copy(path.clone())),
        };
        let mut file =
            describe(layout, options, (&path, size), rows, &Vec::from_iter(stats.iter().map(Option::as_ref)));
        file.creation_time = Some(stamp(layout, 0, table.platform().now()));
        self.entries.push(Entry { deletes: false, partition, bucket: 0, total_buckets: layout.total_buckets(), file });
        Ok(adoption)
    }

    fn add_segment(&mut self, kind: Kind, bucket: &BucketId, mut segment: Segment) -> Result<()> {
        let setup = self.setup.clone();
        let options = setup.options_for(kind);
        // A key table's file can go on only while its keys rise.
        let is_sorted = self.is_sorted(bucket);
        let keys_rise = |file: &DataFileWriter| !is_sorted || file.summary.last_key < segment.summary.first_key;
        let mut file = match self.take_open(kind, bucket) {
            Some(file) if file.has_room_for(&segment, options) && keys_rise(&file) => file,
            ended => {
                ended.map_or(Ok(()), |file| self.close(kind, file))?;
                self.begin(kind, bucket)?
            }
        };
        if let Some(blobs) = &mut file.blobs {
            blobs.add(std::mem::take(&mut segment.blobs), &self.staged)?;
        }
        file.add(segment)?;
        if file.is_full(options) {
            return self.close(kind, file);
        }
        self.open.push((kind, file));
        if self.open.len() > setup.budget.open_files {
            let (kind, idlest) = self.open.remove(0);
            self.close(kind, idlest)?;
        }
        if options.indexes.is_empty() { Ok(()) } else { self.bound_indexes() }
    }

    /// Ends the files with the largest indexes, until the others' fit.
    fn bound_indexes(&mut self) -> Result<()> {
        loop {
            let sizes = self.open.iter().map(|(_, file)| file.summary.indexes.memory());
            let is_over = sizes.clone().sum::<u64>() > index_room(self.setup.memory);
            let Some((_, place)) = sizes.zip(0..).max().filter(|_| is_over) else { return Ok(()) };
            let (kind, largest) = self.open.remove(place);
            self.close(kind, largest)?;
        }
    }

    /// Ends the bucket's open files.
    pub fn end(&mut self, bucket: &BucketId) -> Result<()> {
        [Kind::Data, Kind::Changelog]
            .into_iter()
            .try_for_each(|kind| self.take_open(kind, bucket).map_or(Ok(()), |file| self.close(kind, file)))
    }

    pub fn end_all(&mut self) -> Result<()> {
        std::mem::take(&mut self.open).into_iter().try_for_each(|(kind, file)| self.close(kind, file))
    }

    /// Gives the paths, after dropping the unfinished uploads.
    pub fn abandon(self) -> Vec<String> {
        self.paths
    }

    fn take_open(&mut self, kind: Kind, bucket: &BucketId) -> Option<DataFileWriter> {
        self.open
            .iter()
            .position(|open| open.0 == kind && open.1.bucket == *bucket)
            .map(|place| self.open.remove(place).1)
    }

    fn begin(&mut self, kind: Kind, bucket: &BucketId) -> Result<DataFileWriter> {
        let sequence = self.take_sequence(kind, bucket)?;
        let writer = if bucket.1 == POSTPONED { POSTPONING_WRITER } else { "" };
        let (setup, stem) = (&self.setup, format!("{writer}{}-{}", self.stem, self.paths.len()));
        let mut file = DataFileWriter::new(
            &setup.table.storage,
            setup.file_layout(),
            setup.options_for(kind),
            bucket,
            &stem,
            Some(sequence),
        )?;
        self.paths.push(file.path.clone());
        if setup.without_blobs.is_some() {
            let stem = file.path.strip_suffix(&setup.options.extension).unwrap_or(&file.path).trim_end_matches('.');
            let blobs = BlobFiles::new(&setup.table.storage, &setup.layout, stem, setup.options.target_bytes)?;
            self.paths.extend(blobs.paths());
            file.blobs = Some(blobs);
        }
        Ok(file)
    }

    fn close(&mut self, kind: Kind, mut file: DataFileWriter) -> Result<()> {
        let (blobs, layout) = (file.blobs.take(), self.setup.file_layout());
        let mut entry = file.finish(layout, self.setup.options_for(kind), &mut self.paths)?;
        let mut beside = Vec::new();
        if let Some(blobs) = blobs {
            entry.file.name_columns(layout);
            beside = blobs.finish(&entry)?;
        }
        if kind == Kind::Data { &mut self.entries } else { &mut self.changelog }
            .extend([entry].into_iter().chain(beside));
        Ok(())
    }

    /// A first guess, above all that the bucket holds. The commit corrects it if need be.
    /// An append table's numbers stand only in the manifest, so the commit alone gives those.
    fn take_sequence(&mut self, kind: Kind, bucket: &BucketId) -> Result<i64> {
        self.expect(bucket);
        if self.expected.contains(bucket) {
            self.number_expected()?;
        }
        let step = i64::from(kind == Kind::Data && !self.setup.rules.snapshot_ordering);
        Ok(self.next_sequence.get_mut(bucket).map_or(0, |next| std::mem::replace(next, next.saturating_add(step))))
    }

    fn number_expected(&mut self) -> Result<()> {
        let Setup { table, layout, worker, rules, .. } = &*self.setup;
        let buckets = std::mem::take(&mut self.expected);
        let scope = Scope::buckets(layout, buckets.iter().cloned())?;
        let mut next: BTreeMap<_, _> = buckets.into_iter().map(|bucket| (bucket, 0_i64)).collect();
        table.at_head(self.start.head_if_fresh(table), |head| {
            table.read_enclosed(head.0.as_slice())?;
            table.visit_live(layout, head, &scope, |entry| {
                next.entry(entry.bucket_id())
                    .and_modify(|next| *next = entry.file.max_sequence.saturating_add(1).max(*next));
                Ok(())
            })
        })?;
        // Where snapshot ids are the numbers, a guess must not pass the next of them.
        let offset = if rules.snapshot_ordering { 0 } else { i64::from(*worker) * NUMBERS_PER_WORKER };
        self.next_sequence.extend(next.into_iter().map(|(bucket, next)| (bucket, next.saturating_add(offset))));
        Ok(())
    }
}
