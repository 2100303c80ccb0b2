//! Skipping by what indexes say: a file's own, the hash index of dynamic buckets, and the BTree index.

use std::collections::{BTreeMap, BTreeSet};

use roaring::RoaringBitmap;

use super::Filter;
use crate::base::error::Result;
use crate::format::btree::ids_passing;
use crate::format::file_index::StoredIndexes;
use crate::format::index::{BTREE, HASH, IndexFile};
use crate::format::manifest::{BucketId, Entry};
use crate::format::ranged::RangedFile;
use crate::format::{bucket, paths};
use crate::model::schema::{BucketMode, FILE_INDEXES};
use crate::model::types::TypeKind;
use crate::rows::expression::{Clause, Test};
use crate::table::{Head, Span};

/// About what it costs to open a data file and to read a page of each column.
const BYTES_PER_FILE: u64 = 512 << 10;
const MOST_HASH_BYTES: u64 = 16 << 20;
/// A file's index is read whole up to this size, which holds a Bloom filter of Paimon's default size.
const WHOLE_INDEX_BYTES: u64 = 1 << 20;
/// How many buckets' hash indexes are read side by side.
const HASH_INDEXES_AT_ONCE: usize = 16;

fn may_pass(test: &Test, may_hold: &mut dyn FnMut(&Clause) -> Result<bool>) -> Result<bool> {
    let (tests, is_all) = match test {
        Test::Clause(clause) => return may_hold(clause),
        Test::Other(_) => return Ok(true),
        Test::All(tests) => (tests, true),
        Test::Any(tests) => (tests, false),
    };
    for test in tests {
        if may_pass(test, may_hold)? != is_all {
            return Ok(!is_all);
        }
    }
    Ok(is_all)
}

impl Filter {
    /// Whether the file was written with the column's present type. A value of another type has other bytes.
    pub(super) fn has_same_type(&self, entry: &Entry, place: usize) -> Result<bool> {
        let (field, written) = (&self.layout.fields()[place], self.table.schema_at(entry.file.schema_id)?);
        Ok(written.fields.iter().any(|was| was.id == field.id && was.data_type.kind == field.data_type.kind))
    }

    /// The name and the type under which a file's indexes know a clause's subject.
    fn indexed_as(&self, entry: &Entry, clause: &Clause) -> Result<Option<(String, TypeKind)>> {
        let (field, written) =
            (&self.layout.fields()[clause.subject.place], self.table.schema_at(entry.file.schema_id)?);
        let was = written.fields.iter().find(|was| was.id == field.id && was.data_type.kind == field.data_type.kind);
        let named = was.and_then(|was| match (&was.data_type.kind, &clause.subject.map_key) {
            (TypeKind::Map(_, values), Some(key)) => Some((format!("{}[{key}]", was.name), values.kind.clone())),
            (kind, None) => Some((was.name.clone(), kind.clone())),
            _ => None,
        });
        let lists = FILE_INDEXES.map(|index| written.options.text(&format!("file-index.{index}.columns")));
        Ok(named.filter(|(name, _)| lists.iter().flatten().any(|list| list.contains(name.as_str()))))
    }

    fn may_have_index(&self, entry: &Entry) -> bool {
        let mut may_help = false;
        self.tests[0].visit_clauses(&mut |clause| may_help |= matches!(self.indexed_as(entry, clause), Ok(Some(_))));
        may_help && !self.layout.evolves() && entry.file.external_path.is_none()
    }

    /// For each file, nothing unless some index may speak of the condition. It takes two round trips for all.
    pub(super) fn indexes_of(&self, files: &[&Entry]) -> Result<Vec<Option<StoredIndexes>>> {
        let mut found: Vec<_> = files.iter().map(|_| None).collect();
        let (mut places, mut paths) = (Vec::new(), Vec::new());
        for (place, entry) in files.iter().enumerate().filter(|(_, entry)| self.may_have_index(entry)) {
            let mut beside = paths::entry_files(&self.layout, entry)?.into_iter().skip(1);
            if let Some(bytes) = &entry.file.embedded_index {
                found[place] = Some(StoredIndexes::new(RangedFile::held(&entry.file.name, bytes.clone().into()))?);
            } else if let Some(path) = beside.find(|path| path.ends_with(".index")) {
                places.push(place);
                paths.push(path);
            }
        }
        let infos = self.table.storage.inspect(&paths)?;
        let sized = paths.into_iter().zip(infos).map(|(path, info)| Some((path, info?.size)));
        let (places, sized): (Vec<_>, _) = places.into_iter().zip(sized).filter_map(|(at, it)| Some((at, it?))).unzip();
        for (place, file) in
            places.into_iter().zip(RangedFile::open_whole_within(&self.table.storage, sized, WHOLE_INDEX_BYTES)?)
        {
            found[place] = Some(StoredIndexes::new(file)?);
        }
        Ok(found)
    }

    pub(super) fn rows_by_index(
        &self,
        indexes: &StoredIndexes,
        entry: &Entry,
        clause: &Clause,
    ) -> Result<Option<RoaringBitmap>> {
        self.indexed_as(entry, clause)?.map_or(Ok(None), |(name, kind)| indexes.rows(&name, &kind, clause))
    }

    /// Whether the file's own indexes show that none of its stored rows matches.
    pub(super) fn is_ruled_out_by(&self, indexes: &StoredIndexes, entry: &Entry) -> Result<bool> {
        let mut may_hold = |clause: &Clause| {
            let Some((name, kind)) = self.indexed_as(entry, clause)? else { return Ok(true) };
            Ok(!indexes.lacks(&name, &kind, clause)?
                && indexes.rows(&name, &kind, clause)?.is_none_or(|rows| !rows.is_empty()))
        };
        may_pass(&self.tests[0], &mut may_hold).map(|may| !may)
    }

    /// The dynamic buckets whose index has none of the keys that are sought. It is read only where it is the cheaper way.
    pub(super) fn buckets_without_keys(&self, head: &Head, files: &[Entry]) -> Result<BTreeSet<BucketId>> {
        let (layout, mut costs, mut absent) = (&self.layout, BTreeMap::<_, u64>::new(), BTreeSet::new());
        let is_worth_it = layout.mode == BucketMode::Dynamic && files.len() > 1;
        let Some(keys) = is_worth_it.then(|| self.allowed_values(&layout.key)).flatten() else { return Ok(absent) };
        for entry in files {
            if layout
                .key
                .iter()
                .map(|&place| self.has_same_type(entry, place))
                .collect::<Result<Vec<_>>>()?
                .contains(&false)
            {
                return Ok(absent);
            }
            *costs.entry(entry.bucket_id()).or_default() += entry.file.size.min(BYTES_PER_FILE);
        }
        let sought = BTreeSet::from_iter(bucket::hashes(&layout.key_types, &keys, &Vec::from_iter(0..keys.len()))?);
        let index = if costs.len() > 1 { self.table.index_files(head)? } else { Vec::new() };
        let is_cheap =
            |file: &&IndexFile| costs.get(&file.bucket).is_some_and(|&cost| file.size <= cost.min(MOST_HASH_BYTES));
        let cheap: Vec<_> =
            index.iter().filter(|file| file.kind == HASH && file.external_path.is_none()).filter(is_cheap).collect();
        let largest = cheap.iter().map(|file| file.size).max().unwrap_or(0).max(1);
        for files in cheap.chunks(((MOST_HASH_BYTES / largest) as usize).clamp(1, HASH_INDEXES_AT_ONCE)) {
            let paths = files.iter().map(|file| paths::index_file(layout, file)).collect::<Result<Vec<_>>>()?;
            for (file, hashes) in files.iter().zip(self.table.storage.read_all(&paths)?) {
                let has_one = hashes.as_chunks().0.iter().any(|hash| sought.contains(&i32::from_be_bytes(*hash)));
                absent.extend((!has_one && hashes.len() as u64 == file.size).then(|| file.bucket.clone()));
            }
        }
        Ok(absent)
    }

    /// The names of the files in whose rows the BTree index has no match.
    pub(super) fn files_without_ids(&self, head: &Head, files: &[Entry]) -> Result<BTreeSet<String>> {
        let action = self.layout.schema.options.text("global-index.column-update-action").unwrap_or_default();
        // Under `IGNORE`, an index outlives the values that it was made of.
        if !self.layout.evolves() || action.eq_ignore_ascii_case("ignore") {
            return Ok(BTreeSet::new());
        }
        let mut index = self.table.index_files(head)?;
        index.retain(|file| file.kind == BTREE && file.external_path.is_none());
        let (mut answers, mut absent) = (BTreeMap::new(), BTreeSet::new());
        for span in Span::all(&self.layout, files.to_vec())? {
            let ids = span.ids();
            let mut may_hold = |clause: &Clause| {
                let field = &self.layout.fields()[clause.subject.place];
                let mut covering = index
                    .iter()
                    .filter_map(|file| {
                        let covered = file
                            .covered
                            .as_ref()
                            .filter(|it| it.field_id == field.id && it.other_field_ids.is_none())?;
                        (covered.ids.start <= ids.start && ids.end <= covered.ids.end)
                            .then_some((file, covered.ids.start))
                    })
                    .peekable();
                if covering.peek().is_none() || !self.has_same_type(span.anchor(), clause.subject.place)? {
                    return Ok(true);
                }
                // Java may share out the values of one range of rows among several files.
                for (file, first) in covering {
                    let key = (file.name.clone(), std::ptr::from_ref(clause));
                    if !answers.contains_key(&key) {
                        let place = vec![(paths::index_file(&self.layout, file)?, file.size)];
                        let opened = RangedFile::open_all(&self.table.storage, place)?;
                        answers.insert(key.clone(), ids_passing(&opened[0], &field.data_type.kind, clause)?);
                    }
                    let Some(found) = &answers[&key] else { return Ok(true) };
                    let before = |id: i64| id.abs_diff(first).checked_sub(1).map_or(0, |last| found.rank(last));
                    if before(ids.end) > before(ids.start) {
                        return Ok(true);
                    }
                }
                Ok(false)
            };
            if !may_pass(&self.tests[0], &mut may_hold)? {
                absent.extend(span.files.iter().chain(&span.blobs).map(|entry| entry.file.name.clone()));
            }
        }
        Ok(absent)
    }
}
