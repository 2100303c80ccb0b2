//! Reads the files that no snapshot names: those of writes that failed, are prepared or are under way.

use std::collections::BTreeSet;

use super::Erasure;
use super::bounds::Evidence;
use super::search::Origin;
use super::survey::Survey;
use crate::base::env::{Id, ObjectInfo};
use crate::base::error::{ErrorKind, Result};
use crate::format::data::{StoredFile, UNKNOWN_ROWS};
use crate::format::manifest::{self, DataFile, Entry};
use crate::format::names::{self, Kind, Names};
use crate::format::paths::{self, file_name};
use crate::format::stats::Stats;
use crate::format::{binary_row, blob, enclosure, index};
use crate::model::datum::Datum;
use crate::model::schema::STAGED;
use crate::table::holds_work;
use crate::table::read::Opened;
use crate::table::transaction::records::Expiry;
use crate::table::transaction::references::References;

#[derive(Clone, Copy, PartialEq)]
pub enum Suspicion {
    Holds,
    /// It may hold earlier versions that nothing links to the rows.
    Doubtful,
    /// It is unfinished, or cannot be read by itself.
    Unreadable,
    /// Its name is not one of Paimon's, so it is not ours to delete.
    Foreign,
}

/// Stands for a folder in a record, which must not hold a partition's values.
fn mark(folder: &str) -> String {
    format!("{:08x}", crc32fast::hash(folder.as_bytes()))
}

/// The folders above a path that are named for a partition's value, each with its closing slash.
fn partition_folders(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..=end]).filter(|folder| folder.contains('='))
}

impl Erasure<'_> {
    pub(super) fn judge_orphans(&mut self, names: &Names, references: &References, survey: &mut Survey) -> Result<()> {
        let mut expiring = BTreeSet::new();
        for branch in self.table.all_branches()? {
            expiring.extend(Expiry::read(&branch)?.into_iter().flat_map(|(_, it)| it.files).map(|(path, _)| path));
        }
        let found = || survey.objects.values().filter(|it| holds_work(it)).map(|it| it.path.clone()).collect();
        let tickets = self.tickets.get_or_insert_with(found);
        survey.leftovers.extend(tickets.iter().filter(|path| survey.objects.contains_key(*path)).cloned());
        for path in survey.objects.keys().filter(|path| !references.contains(path) && !expiring.contains(*path)) {
            match names.kind_of(path) {
                Kind::Record => survey.leftovers.extend(self.is_spent(names, survey, path).then(|| path.clone())),
                _ if self.condemned.contains(file_name(path)) => survey.leftovers.push(path.clone()),
                Kind::Content => drop(survey.orphans.insert(path.clone())),
                // It was the table's when the survey began.
                _ if survey.traces.contains(path) => {}
                Kind::Unproven | Kind::Foreign => drop(survey.suspects.insert(path.clone(), Suspicion::Foreign)),
            }
        }
        // The verdict on the others follows from that on data files.
        let is_data = |path: &&String| {
            let name = file_name(path);
            (paths::is_in_bucket(self.layout, path) || path.contains("bucket-"))
                && !name.starts_with("index-")
                && !name.ends_with(".index")
                && !name.ends_with(blob::EXTENSION)
        };
        let (data, others): (Vec<_>, Vec<_>) = survey.orphans.iter().partition(is_data);
        if self.is_sweep_due() {
            self.doubt_orphans(&data, survey)?;
        }
        for (path, is_data) in data.into_iter().map(|it| (it, true)).chain(others.into_iter().map(|it| (it, false))) {
            let Some(object) = survey.objects.get(path) else { continue };
            let verdict = match is_data {
                _ if names::is_temporary(file_name(path)) => {
                    Ok(self.may_hold_values(path).then_some(Suspicion::Unreadable))
                }
                true => self.data_holds(object).map(|holds| holds.then_some(Suspicion::Holds)),
                false => self.judge_other((path, object.size), None, survey),
            };
            let suspicion = match verdict {
                Err(error) if matches!(error.kind, ErrorKind::Cancelled | ErrorKind::Storage) => return Err(error),
                verdict => verdict.unwrap_or(Some(Suspicion::Unreadable)),
            };
            let suspicion = suspicion.or(self.doubted_orphans.contains(path).then_some(Suspicion::Doubtful));
            survey.suspects.extend(suspicion.map(|suspicion| (path.clone(), suspicion)));
        }
        Ok(())
    }

    /// Whether it is the checksum of an erased file, or a marker that alone keeps an erased partition's folder.
    fn is_spent(&self, names: &Names, survey: &Survey, path: &str) -> bool {
        let (folder, name) = names::split(path);
        if let Some(summed) = name.strip_prefix('.').and_then(|rest| rest.strip_suffix(".crc"))
            && self.condemned.contains(summed)
        {
            return !survey.objects.contains_key(&format!("{folder}/{summed}"));
        }
        let path = path.strip_suffix("_$folder$").map_or(path.to_owned(), |folder| format!("{folder}/"));
        partition_folders(&path).filter(|folder| self.condemned.contains(&mark(folder))).any(|folder| {
            let mut within = survey.objects.range(folder.to_owned()..).take_while(|(path, _)| path.starts_with(folder));
            within.all(|(path, _)| names.kind_of(path) == Kind::Record)
        })
    }

    pub(super) fn partition_marks(&self) -> Result<Vec<String>> {
        let mut marks = Vec::new();
        for partition in &self.partitions {
            marks.extend(partition_folders(&paths::bucket_folder(self.layout, partition, 0)?).map(mark));
        }
        Ok(marks)
    }

    /// By the folder of a temporary file. The record of a floor has paths, and so partitions.
    fn may_hold_values(&self, path: &str) -> bool {
        let folder = names::split(path).0;
        matches!(folder, "manifest" | "index" | "statistics" | "metadata")
            || paths::is_staged(path)
            || file_name(folder).starts_with("bucket-")
            || folder.ends_with("_lakelet/floors") && !self.layout.partition.is_empty()
    }

    /// Nothing says which schema wrote the file, so it is read as each one's.
    fn data_holds(&mut self, ObjectInfo { path, size, .. }: &ObjectInfo) -> Result<bool> {
        let (name, generation) = (format!("{path} {size}"), self.search.generation());
        if self.search.cleared.get(&name) == Some(&generation) {
            return Ok(false);
        }
        let (table, newest) = (self.table, self.layout.schema.id);
        let Some(file) = StoredFile::open_all(&table.storage, vec![(path.clone(), *size)])?.pop() else {
            return Ok(false);
        };
        let mut seen = Vec::new();
        for schema_id in (if self.layout.evolves() { newest } else { 0 }..=newest).rev() {
            let schema = table.schema_at(schema_id)?;
            if !seen.contains(&schema.fields) {
                seen.push(schema.fields.clone());
                let opened =
                    Opened { entry: self.stand_in(path, schema_id), file: file.clone(), masked: Default::default() };
                if !self.search.read(table, &opened, Origin::Uncommitted)?.is_empty() {
                    return Ok(true);
                }
            }
        }
        self.search.cleared.insert(name, generation);
        Ok(false)
    }

    /// Under its own name a file must have every column. So one that only updates other columns counts as unreadable.
    fn stand_in(&self, path: &str, schema_id: u64) -> Entry {
        let file = DataFile {
            name: if self.layout.evolves() { file_name(path).to_owned() } else { String::new() },
            size: 0,
            rows: UNKNOWN_ROWS,
            min_key: Vec::new(),
            max_key: Vec::new(),
            key_stats: Stats::new([]),
            value_stats: Stats::new([]),
            min_sequence: 0,
            max_sequence: 0,
            schema_id,
            level: 0,
            extra_files: Vec::new(),
            creation_time: None,
            deleted_rows: None,
            embedded_index: None,
            source: None,
            value_stats_columns: None,
            external_path: None,
            first_row_id: None,
            write_columns: None,
            write_column_sequences: None,
        };
        let types = &self.layout.partition_types;
        let partition = binary_row::encode(types, &vec![Datum::Null; types.len()]);
        Entry { deletes: false, partition, bucket: STAGED, total_buckets: -1, file }
    }

    /// `copy` is present for a file that a manifest list encloses.
    fn judge_other(
        &mut self,
        (path, size): (&String, u64),
        copy: Option<&[u8]>,
        survey: &Survey,
    ) -> Result<Option<Suspicion>> {
        let table = self.table;
        let read = || table.storage.read_all(std::slice::from_ref(path)).map(|files| files.concat());
        let bytes = || copy.map_or_else(read, |copy| Ok(copy.to_vec()));
        let is_trace = |path: &String| survey.traces.contains(path) || survey.suspects.contains_key(path);
        let is_gone = |partition: &Vec<u8>| {
            !self.layout.partition.is_empty()
                && (survey.vacated.contains(partition) || self.search.is_whole(partition) == Ok(true))
        };
        let enough = if self.matching_only { Evidence::Certain } else { Evidence::Possible };
        let holds = match names::split(path) {
            ("_lakelet/keys", _) => false,
            ("statistics", _) => self.search.statistics_show(&bytes()?)?.0 >= enough,
            ("manifest", _) if names::is_manifest_list(path) => {
                let list = bytes()?;
                let mut bounds = manifest::decode_list(path, &list)?.into_iter().map(|it| it.partition_stats);
                let mut holds = bounds.any(|stats| is_gone(&stats.min_values) || is_gone(&stats.max_values));
                for (path, bytes) in enclosure::take(&list).filter(|_| copy.is_none()).unwrap_or_default() {
                    holds = holds || self.judge_other((&path, bytes.len() as u64), Some(&bytes), survey)?.is_some();
                }
                holds
            }
            ("manifest", name) if name.starts_with("index-") => {
                let files = index::decode(path, &bytes()?)?;
                let shows = |file: &index::IndexFile| {
                    file.covered.as_ref().is_some_and(|it| self.search.ids_within(it.ids.clone()).next().is_some())
                };
                files.iter().any(|file| is_gone(&file.bucket.0) || shows(file))
            }
            ("manifest", _) => {
                let mut holds = false;
                for entry in manifest::decode_entries(path, &bytes()?)? {
                    let path = paths::data_file(self.layout, &entry)?;
                    holds = holds
                        || is_trace(&path)
                        || self.condemned.contains(&entry.file.name)
                        || !survey.objects.contains_key(&path) && self.search.entry_shows(table, &entry)? >= enough;
                }
                holds
            }
            // A file of deletion vectors has only positions.
            (_, name) if name.starts_with("index-") => match copy {
                Some(copy) => self.search.hashes.are_in(copy),
                None => !self.search.hashes.stored_in(table, path.clone(), size)?.is_empty(),
            },
            // A file index is named for its data file, and so is one of our blob files.
            _ => {
                let of_blob = path.strip_suffix(blob::EXTENSION).and_then(|stem| stem.rsplit_once('-'));
                let start = of_blob.map_or(path.trim_end_matches(".index").to_owned(), |(stem, _)| format!("{stem}."));
                let mut found = survey.objects.range(start.clone()..).map(|(path, _)| path);
                match found.next().filter(|data| *data != path && data.starts_with(&start)) {
                    Some(data) => is_trace(data),
                    None => return Ok(Some(Suspicion::Unreadable)),
                }
            }
        };
        Ok(holds.then_some(Suspicion::Holds))
    }

    /// The files that `clean` is to take for old: those of the suspects' writers, if they are old enough or an erasure's.
    pub(super) fn stale(&self, survey: &Survey) -> BTreeSet<String> {
        let cutoff = self.table.platform().now().saturating_sub(self.older_than);
        let writers: BTreeSet<_> = survey.suspects.keys().filter_map(|path| Id::within(file_name(path))).collect();
        let is_stale = |path: &&String| {
            let id = Id::within(file_name(path));
            (survey.suspects.contains_key(*path) || id.is_some_and(|id| writers.contains(&id)))
                && (id.is_some_and(|id| self.owners.contains(&id))
                    || survey.objects.get(*path).is_some_and(|object| object.modified <= cutoff))
        };
        survey.orphans.iter().filter(is_stale).cloned().collect()
    }
}
