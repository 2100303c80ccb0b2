//! The buckets among which a key must be unique, and what each holds for its keys.

use std::collections::BTreeMap;
use std::rc::Rc;

use arrow_array::ArrayRef;
use arrow_row::{RowConverter, SortField};

use crate::base::error::Result;
use crate::format::bucket;
use crate::format::index::{HASH, IndexFile};
use crate::format::manifest::{BucketId, Entry};
use crate::model::schema::{BucketMode, EngineOptions, Layout};
use crate::rows::sort_merge::{Records, RowAt};
use crate::table::read::{Projection, sort_merge_of};
use crate::table::{Deletions, Head, Scope, Table};

/// For the batches of all files that are merged.
const MERGE_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub struct Bucket {
    pub id: BucketId,
    pub files: Vec<Entry>,
    /// Each file's place among the snapshot's, in the order of the manifests.
    pub places: Vec<usize>,
    pub index: Vec<IndexFile>,
}

/// By a name that stays the same from snapshot to snapshot.
pub type Groups = BTreeMap<BucketId, Vec<Bucket>>;

/// A key as 96 bits: its hash as the hash index has it, and a further one that tells keys of one hash apart.
pub type Key = (i32, u64);

/// Some of a bucket's keys, each merged into one row.
pub struct Merged {
    /// With all columns, if those were asked for.
    pub records: Records,
    /// The columns of the primary key.
    pub key_columns: Vec<ArrayRef>,
    pub keys: Vec<Key>,
    /// The level and the sequence number of each key's last row.
    pub origins: Vec<(i32, i64)>,
    /// How many of the keys are unmasked in two files above level 0, under deletion vectors.
    pub doubled: u64,
}

/// Gives nothing for a table whose keys can be neither in two buckets nor masked.
pub fn groups(table: &Table, layout: &Layout, head: &Head) -> Result<Groups> {
    let (mut buckets, mut groups) = (BTreeMap::<BucketId, Bucket>::new(), Groups::new());
    let is_assigned = matches!(layout.mode, BucketMode::Dynamic | BucketMode::CrossPartition);
    if !(is_assigned || layout.has_key() && EngineOptions::new(&layout.schema)?.deletion_vectors) {
        return Ok(groups);
    }
    for (place, entry) in table.live_files(layout, head, &Scope::Table)?.into_iter().enumerate() {
        let bucket = buckets.entry(entry.bucket_id()).or_default();
        bucket.files.push(entry);
        bucket.places.push(place);
    }
    for file in table.index_files(head)? {
        buckets.entry(file.bucket.clone()).or_default().index.push(file);
    }
    for (id, bucket) in buckets.into_iter().filter(|(id, _)| id.1 >= 0) {
        let name = match layout.mode {
            BucketMode::CrossPartition => BucketId::default(),
            BucketMode::Dynamic => (id.0.clone(), 0),
            _ => id.clone(),
        };
        groups.entry(name).or_default().push(Bucket { id, ..bucket });
    }
    Ok(groups)
}

impl Bucket {
    pub fn hash_index(&self) -> Option<&IndexFile> {
        self.index.iter().rfind(|file| file.kind == HASH)
    }

    pub fn holds_the_same_as(&self, other: &Self) -> bool {
        let identities = |bucket: &Self| crate::write::rebucket::identities(&bucket.files);
        self.id == other.id && self.index == other.index && identities(self) == identities(other)
    }

    /// Deleted keys are visited too.
    pub fn visit(
        &self,
        (table, layout): (&Table, &Layout),
        wants_all_columns: bool,
        visit: &mut dyn FnMut(Merged) -> Result<()>,
    ) -> Result<()> {
        let primary_key = layout.schema.positions(&layout.schema.primary_keys, "the primary key")?;
        let deletions = Deletions::new(layout, &self.index)?;
        let projection = |places: &[usize]| {
            let fields: Vec<_> = places.iter().map(|&place| layout.fields()[place].clone()).collect();
            Projection::new(table, layout, &fields, deletions.clone()).map(Rc::new)
        };
        let reads_all = wants_all_columns || projection(&[])?.merger.folds();
        let read = if reads_all { (0..layout.fields().len()).collect() } else { primary_key.clone() };
        let among_read = |places: &[usize]| -> Vec<usize> {
            places.iter().filter_map(|place| read.iter().position(|other| other == place)).collect()
        };
        let (hashed, whole_key, projection) = (among_read(&layout.key), among_read(&primary_key), projection(&read)?);
        let order = primary_key.iter().map(|&place| SortField::new(layout.fields()[place].data_type.kind.arrow_type()));
        let (spelling, merger) = (RowConverter::new(order.collect())?, &projection.merger);

        let mut merge = sort_merge_of(&projection, self.files.clone(), MERGE_BYTES)?;
        while let Some(merged) = merge.step(usize::MAX, |window| {
            table.platform().check_cancelled()?;
            let (groups, level) = (merger.group(window), |row: &RowAt| window[row.0].0.level);
            let reduced = merger.reduce(window, &groups, &|_| false)?;
            let lasts: Vec<RowAt> = groups.iter().filter_map(|group| group.last().copied()).collect();
            let rows: Vec<_> =
                reduced.winners.iter().zip(&lasts).map(|(winner, last)| winner.unwrap_or(*last)).collect();
            let records = reduced.take(&rows)?;
            let key_columns: Vec<_> = whole_key.iter().map(|&place| records.values[place].clone()).collect();
            let (hashes, spelled) =
                (bucket::hashes(&layout.key_types, &records.values, &hashed)?, spelling.convert_columns(&key_columns)?);
            let fingerprints = spelled.iter().map(|key| mur3::murmurhash3_x64_128(key.data(), 0).0);
            let is_doubled = |versions: &&[RowAt]| versions.iter().filter(|row| level(row) > 0).count() > 1;
            let versions = merger.rules.deletion_vectors.then(|| merger.versions(window));
            Ok(Merged {
                keys: hashes.into_iter().zip(fingerprints).collect(),
                origins: lasts.iter().map(|row| (level(row), window[row.0].0.records.sequences.value(row.1))).collect(),
                doubled: versions.map_or(0, |versions| versions.iter().filter(is_doubled).count() as u64),
                records,
                key_columns,
            })
        })? {
            visit(merged)?;
        }
        Ok(())
    }
}
