//! Makes an earlier state the newest, by an overwrite.
//!
//! Files that have left the table come back as copies. Readers let a DELETE cancel any ADD of the same
//! file, and Java's `SnapshotDeletion` deletes a file for good, so a name must never be added a second time.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use lakelet_contract::{Millis, RollbackReport, RollbackSettings, Settings};

use crate::base::env::{Id, ReadRequest};
use crate::base::error::{Error, ErrorKind, Result};
use crate::commit::publisher::{Attempt, Draft, Kind, Outcome, Publisher, Step};
use crate::commit::{find_ledger, validate};
use crate::format::index::IndexFile;
use crate::format::manifest::Entry;
use crate::format::paths;
use crate::model::schema::{EngineOptions, Layout, Options, Schema};
use crate::model::types::Field;
use crate::table::definition::needs_between;
use crate::table::read::{check_values, unmet_need};
use crate::table::transaction::note::{Note, Tally};
use crate::table::transaction::{Header, Transaction, copies};
use crate::table::{Head, Point, Scope, Table};

/// Bytes read in one round trip.
const PART_BYTES: u64 = 8 << 20;

pub fn rollback(table: &Table, settings: Settings) -> Result<RollbackReport> {
    let RollbackSettings { point, timeout, beside_live_writer } = settings.parse()?;
    let table = &table.beside_live_writer(beside_live_writer);
    let point = Point::from_settings(point)?;
    let timeout = timeout.map(|Millis(millis)| millis);
    if point == Point::Newest {
        return Err(Error::invalid("a rollback needs one of `snapshot`, `tag` and `as-of`"));
    }
    Restoration { source: table, target: table.at(&point)?, check: &|_| Ok(true), series: None, timeout }.run(table)
}

/// Makes a table's state that of a snapshot.
pub(super) struct Restoration<'a> {
    /// The branch that has the snapshot.
    pub source: &'a Table,
    pub target: Head,
    /// Refuses a head that must not be replaced, and says whether there is anything to do.
    pub check: &'a dyn Fn(&Head) -> Result<bool>,
    /// The commit's user and identifier.
    pub series: Option<(String, i64)>,
    pub timeout: Option<i64>,
}

impl Restoration<'_> {
    pub fn run(self, table: &Table) -> Result<RollbackReport> {
        let Self { source, target, check, series, timeout } = self;
        let layout = table.writable_layout()?;
        let header = Header::begin(Id::random(&**table.platform()), &table.head()?);
        let mut rollback = Rollback {
            table,
            source,
            check,
            series,
            header,
            files: table.live_files(&layout, &target, &Scope::Table)?,
            index: table.index_files(&target)?,
            copies: BTreeMap::new(),
            target: target.clone(),
            checked_schema: None,
        };
        let mut publisher = Publisher::new(table, &[Transaction::empty(header)], timeout)?;
        let outcome = publisher.run(|mut attempt| rollback.plan(&mut attempt))?;
        let unused = publisher.take_unused();
        let (mut snapshot, mut result) = (None, Tally::default());
        if let Outcome::Published(published, draft) = outcome {
            (snapshot, result) = (Some(published.id), draft.note.result);
            if draft.changes_ledger() {
                let _ = copies::confirm(table, &published);
            }
        }
        table.storage.discard(&unused);
        super::after_commit::follow_rows(table, ());
        let hides = EngineOptions::new(&layout.schema)?.hides_level_zero;
        Ok(RollbackReport {
            snapshot,
            restored: target.id(),
            rows: result.rows,
            files: result.files,
            bytes: result.bytes,
            files_removed: result.files_removed,
            visible: !rollback.files.iter().any(|entry| entry.bucket < 0 || hides && entry.file.level == 0),
        })
    }
}

fn schema_of(table: &Table, target: &Head, layout: &Layout) -> Result<Rc<Schema>> {
    table.schema_at(target.0.as_ref().map_or(layout.schema.id, |snapshot| snapshot.schema_id))
}

/// The schema stays, and its types and options may have changed since.
fn check_schema(table: &Table, target: &Head, layout: &Layout) -> Result<()> {
    let then = schema_of(table, target, layout)?;
    check_values(table, target, &then, &layout.schema)?;
    if then.options == layout.schema.options {
        return Ok(());
    }
    match unmet_need(table, target, &then, &needs_between(&then, &layout.schema)?)? {
        Some((key, _)) => {
            Err(Options::fault(&key, "has changed since that snapshot, whose rows would now read differently"))
        }
        None => Ok(()),
    }
}

struct Rollback<'a> {
    table: &'a Table,
    source: &'a Table,
    check: &'a dyn Fn(&Head) -> Result<bool>,
    series: Option<(String, i64)>,
    header: Header,
    /// As they were at the target.
    files: Vec<Entry>,
    index: Vec<IndexFile>,
    /// From each original's path to that of its copy, for all attempts.
    copies: BTreeMap<String, String>,
    target: Head,
    checked_schema: Option<u64>,
}

/// A file to copy, with its size if that is known.
type Wanted = (String, Option<u64>);

impl Rollback<'_> {
    fn plan(&mut self, attempt: &mut Attempt) -> Result<Step<()>> {
        let (table, layout) = (self.table, attempt.layout);
        if self.checked_schema != Some(layout.schema.id) {
            check_schema(table, &self.target, layout)?;
            self.checked_schema = Some(layout.schema.id);
        }
        if !validate::is_open(table, attempt, &self.header, &self.copies.values().cloned().collect::<Vec<_>>())? {
            return Err(Error::conflict("the rollback took so long that `clean` removed its files"));
        }
        let (live, live_index) =
            (table.live_files(layout, attempt.head, &Scope::Table)?, table.index_files(attempt.head)?);
        let (mut removed, mut restored) = self.difference(layout, &live)?;
        let is_same_index =
            live_index.len() == self.index.len() && live_index.iter().all(|file| self.index.contains(file));
        if removed.is_empty() && restored.is_empty() && is_same_index || !(self.check)(attempt.head)? {
            return Ok(Step::Finish(()));
        }
        let (mut wanted, mut new_names) = (Vec::new(), BTreeMap::new());
        for entry in &mut restored {
            check_fits(layout, entry)?;
            let folder = paths::bucket_folder(layout, &entry.partition, entry.bucket)?;
            let name = self.name_copy((paths::data_file(layout, entry)?, Some(entry.file.size)), &mut wanted);
            new_names.insert(std::mem::replace(&mut entry.file.name, name.clone()), name);
            for extra in &mut entry.file.extra_files {
                *extra = self.name_copy((format!("{folder}/{extra}"), None), &mut wanted);
            }
        }
        let mut index = self.index.clone();
        // A global index holds keys in the type that its column had then.
        let then = schema_of(table, &self.target, layout)?;
        let kind = |fields: &[Field], id| fields.iter().find(|it| it.id == id).map(|it| it.data_type.kind.clone());
        let is_stale = |id| kind(&then.fields, id) != kind(layout.fields(), id);
        index.retain(|file| !file.covered.as_ref().is_some_and(|covered| is_stale(covered.field_id)));
        for file in &mut index {
            for range in file.vectors.iter_mut().flatten() {
                range.data_file = new_names.get(&range.data_file).unwrap_or(&range.data_file).clone();
            }
            if !live_index.contains(file) {
                file.name = self.name_copy((paths::index_file(layout, file)?, Some(file.size)), &mut wanted);
            }
        }
        self.copy(&wanted, attempt.written)
            .inspect_err(|_| wanted.iter().for_each(|(path, _)| drop(self.copies.remove(path))))?;
        let result = Tally::of(&restored, removed.len());
        removed.append(&mut restored);
        let is_other_branch = self.source.branch() != self.table.branch();
        Ok(Step::Publish(Box::new(Draft {
            series: self.series.clone(),
            inherited: is_other_branch.then(|| find_ledger(self.source, &self.target)).transpose()?,
            kind: Kind::Overwrite,
            positions: self.earlier_positions(attempt)?,
            entries: removed,
            index: Some(index),
            restores: true,
            note: Note { transactions: vec![self.header.id], result, ..Note::default() },
            ..Draft::default()
        })))
    }

    /// The rows go back, so whoever follows a source must too.
    fn earlier_positions(&self, attempt: &Attempt) -> Result<Vec<(String, Option<String>)>> {
        let now = &attempt.history.ledger().positions;
        let mut then = if now.is_empty() { BTreeMap::new() } else { find_ledger(self.source, &self.target)?.positions };
        Ok(now.keys().map(|name| (name.clone(), then.remove(name).map(|position| position.value))).collect())
    }

    /// The entries that delete what the target lacks, and the target's entries that the table lacks.
    fn difference(&self, layout: &Layout, live: &[Entry]) -> Result<(Vec<Entry>, Vec<Entry>)> {
        let identities = |files: &[Entry]| files.iter().map(Entry::identity).collect::<BTreeSet<_>>();
        let mut common = &identities(live) & &identities(&self.files);
        // Such a stream merges the removed files and the added ones, which is right only for whole buckets.
        if layout.has_key() && layout.schema.options.flag("streaming-read-overwrite", false)? {
            let differing = live.iter().chain(&self.files).filter(|entry| !common.contains(&entry.identity()));
            let changed: BTreeSet<_> = differing.map(Entry::bucket_id).collect();
            for entry in live.iter().filter(|entry| changed.contains(&entry.bucket_id())) {
                common.remove(&entry.identity());
            }
        }
        let others = |files: &[Entry], deletes: bool| {
            let others = files.iter().filter(|entry| !common.contains(&entry.identity()));
            others.map(|entry| Entry { deletes, ..entry.clone() }).collect()
        };
        Ok((others(live, true), others(&self.files, false)))
    }

    /// Gives the copy's name.
    fn name_copy(&mut self, file: Wanted, wanted: &mut Vec<Wanted>) -> String {
        let copy = self.copies.entry(file.0.clone()).or_insert_with(|| {
            let (folder, name) = file.0.rsplit_once('/').unwrap_or_default();
            let name = renamed(name, &format!("{}-{:016x}", self.header.id, self.table.platform().random()));
            let copy = format!("{folder}/{name}");
            wanted.push(file);
            copy
        });
        paths::file_name(copy).to_owned()
    }

    fn copy(&self, wanted: &[Wanted], written: &mut Vec<String>) -> Result<()> {
        let storage = &self.table.storage;
        let mut parts = Vec::new();
        for (path, size) in wanted {
            let ranges = size.filter(|&size| size > PART_BYTES).map_or(vec![None], |size| {
                (0..size).step_by(PART_BYTES as usize).map(|start| Some(start..size.min(start + PART_BYTES))).collect()
            });
            for range in ranges {
                let bytes = range.as_ref().map_or(size.unwrap_or(PART_BYTES), |range| range.end - range.start);
                let is_last = range.as_ref().is_none_or(|range| Some(range.end) == *size);
                parts.push((ReadRequest { path: path.clone(), range }, bytes, is_last));
            }
        }
        let (total, mut done, mut open) = (parts.iter().map(|part| part.1).sum(), 0, None);
        let mut parts = parts.into_iter().peekable();
        while parts.peek().is_some() {
            self.table.platform().check_cancelled()?;
            let (end, mut requests, mut ends) = (done + PART_BYTES, Vec::new(), Vec::new());
            while let Some((request, bytes, is_last)) = parts.next_if(|_| done < end) {
                done += bytes;
                requests.push(request);
                ends.push(is_last);
            }
            let read = storage.read_parts(&requests).map_err(|error| match error.kind {
                ErrorKind::Corrupt => {
                    Error::conflict(format!("{error}; the snapshot to restore may have expired meanwhile"))
                }
                _ => error,
            })?;
            for ((request, bytes), is_last) in requests.iter().zip(read).zip(ends) {
                let mut writer = open.take().unwrap_or_else(|| {
                    written.push(self.copies[&request.path].clone());
                    storage.create(&self.copies[&request.path])
                });
                writer.write(&bytes)?;
                if is_last { writer.finish()? } else { open = Some(writer) }
            }
            self.table.platform().progress("rollback", done, total);
        }
        Ok(())
    }
}

fn check_fits(layout: &Layout, entry: &Entry) -> Result<()> {
    let (then, now) = (entry.total_buckets, layout.total_buckets());
    if now > 0 && then > 0 && then != now {
        let message =
            format!("that snapshot has `bucket={then}`, and the table now has {now}; rescale it to {then} first");
        return Err(Error::conflict(message).for_option("bucket"));
    }
    if entry.file.external_path.is_some() {
        let message = format!("{} lies outside the table, so this build cannot restore it", entry.file.name);
        return Err(Error::unsupported(message).for_option("data-file.external-paths"));
    }
    Ok(())
}

/// Keeps the ending, which tells the format, and the start, where Java's `PostponeBucketFileStoreWrite` finds the
/// writer of postponed rows.
fn renamed(name: &str, unique: &str) -> String {
    let last_part = name.rfind('-').unwrap_or(0);
    let ending = name[last_part..].find('.').map_or("", |dot| &name[last_part + dot..]);
    let start = match name.find("-w-").map(|end| &name[..end + 3]) {
        Some(writer) if Id::within(writer).is_none() => writer,
        _ if name.starts_with("index-") => "index-",
        _ if name.contains("global-index-") => "btree-global-index-",
        _ => "data-",
    };
    format!("{start}{unique}{ending}")
}

#[cfg(test)]
mod tests {
    use super::renamed;

    #[test]
    fn a_copy_is_named_like_its_original() {
        for (name, copy) in [
            ("data-a-0.zstd.parquet", "data-X.zstd.parquet"),
            ("data-a-0.parquet.index", "data-X.parquet.index"),
            ("data--u-job-s-7-w-a-0.avro", "data--u-job-s-7-w-X.avro"),
            ("index-a-0", "index-X"),
        ] {
            assert_eq!(renamed(name, "X"), copy);
        }
    }
}
