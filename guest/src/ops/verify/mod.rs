//! Checks what a snapshot and its manifests claim, since a full scan hides most wrong metadata.

mod data_file;
mod keys;

use std::collections::BTreeMap;

use lakelet_contract::{Problem, Settings, Verification};

use self::data_file::check_file;
use self::keys::{check_hashes, check_uniqueness};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::manifest::{Entry, Identity, Manifest};
use crate::format::paths;
use crate::format::snapshot::Snapshot;
use crate::model::datum::Row;
use crate::model::schema::{BucketMode, Layout};
use crate::ops::backup::check_sums;
use crate::table::definition::check_readable;
use crate::table::read::View;
use crate::table::{Deletions, Head, Point, Table, check_lists_are_explained};
use crate::write::compact::unmergeable;

#[derive(Default)]
pub(super) struct Problems(Vec<Problem>);

impl Problems {
    pub fn add(&mut self, path: &str, message: impl ToString) {
        self.0.push(Problem { path: path.to_owned(), message: message.to_string() });
    }

    pub fn compare<T: PartialEq + std::fmt::Display>(&mut self, path: &str, what: &str, claimed: Option<T>, actual: T) {
        if let Some(claimed) = claimed.filter(|claimed| *claimed != actual) {
            self.add(path, format!("its {what} is {actual}, but is recorded as {claimed}"));
        }
    }

    fn add_once(&mut self, error: &Error) {
        let path = error.place.path.as_deref().unwrap_or_default();
        if !self.0.iter().any(|known| known.path == path) {
            self.add(path, error);
        }
    }

    /// Damage is a finding. Other errors say nothing about the table.
    pub fn unless_damaged<T>(&mut self, path: &str, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if error.kind == ErrorKind::Corrupt => {
                self.add(error.place.path.as_deref().unwrap_or(path), &error);
                Ok(None)
            }
            result => result.map(Some),
        }
    }
}

pub fn verify(table: &Table, settings: Settings) -> Result<Verification> {
    check_readable(&table.schema())?;
    let point = Point::from_settings(settings.parse()?)?;
    let is_chosen = point != Point::Newest;
    let mut problems = Problems::default();
    let View { head, layout } = match problems.unless_damaged("snapshot", View::chosen(table, &point))? {
        Some(view) => view,
        None => View { head: Head(None), layout: table.layout_at(table.schema().id)? },
    };
    table.forget_manifests();
    let (mut manifests, mut live) = (0, Vec::new());
    if let Some(snapshot) = &head.0 {
        let checked = check_snapshot(table, &layout, snapshot, &mut problems);
        (manifests, live) = problems.unless_damaged(&Snapshot::path(snapshot.id), checked)?.unwrap_or_default();
    }
    let placed = check_placement(&layout, &live, &mut problems);
    problems.unless_damaged("manifest", placed)?;
    let masked = check_vectors(table, &layout, &head, &live, &mut problems);
    problems.unless_damaged("index", masked)?;
    for (done, entry) in live.iter().enumerate() {
        table.platform().check_cancelled()?;
        table.platform().progress("verify", done as u64, live.len() as u64);
        let checked = check_file(table, entry, &mut problems);
        problems.unless_damaged(&entry.file.name, checked)?;
    }
    if problems.0.is_empty() && layout.has_key() {
        let faults = problems.unless_damaged("manifest", unmergeable(table, &layout, &head, &live))?;
        faults.iter().flatten().for_each(|(path, error)| problems.add(path, error));
    }
    if problems.0.is_empty() {
        let unique = check_uniqueness(table, &layout, &head, &mut problems);
        problems.unless_damaged("manifest", unique)?;
    }
    if layout.mode == BucketMode::Dynamic {
        let indexed = check_hashes(table, &layout, &head, &live, &mut problems);
        problems.unless_damaged("index", indexed)?;
    }
    if !problems.0.is_empty() {
        let cause = table.unless_overtaken(head.id(), point.tag(), Error::new(ErrorKind::Corrupt, ""));
        if cause.kind != ErrorKind::Corrupt {
            return Err(cause);
        }
    }
    let (checksums, mut damage) = check_sums(&table.storage, is_chosen.then(|| head.id()))?;
    if !is_chosen {
        damage.extend(lost_snapshots(table)?);
    }
    damage.iter().for_each(|error| problems.add_once(error));
    Ok(Verification {
        checksums: checksums as u64,
        ok: problems.0.is_empty(),
        snapshot: head.0.map(|snapshot| snapshot.id),
        manifests: manifests as u64,
        files: live.len() as u64,
        rows: live.iter().map(|entry| entry.file.rows).fold(0, u64::saturating_add),
        problems: problems.0,
    })
}

fn lost_snapshots(table: &Table) -> Result<Option<Error>> {
    match table.check_no_snapshot_is_lost().and_then(|()| check_lists_are_explained(table)) {
        Err(error) if matches!(error.kind, ErrorKind::Corrupt | ErrorKind::Conflict) && error.place.path.is_some() => {
            Ok(Some(error))
        }
        result => result.map(|()| None),
    }
}

/// Gives the count of manifests, and the live files.
fn check_snapshot(
    table: &Table,
    layout: &Layout,
    snapshot: &Snapshot,
    problems: &mut Problems,
) -> Result<(usize, Vec<Entry>)> {
    let names = snapshot.lists();
    let lists = table.read_lists(&names)?;
    let list_sizes = names.iter().zip([snapshot.base_manifest_list_size, snapshot.delta_manifest_list_size]);
    let sizes = list_sizes.chain(lists.iter().flatten().map(|manifest| (&manifest.name, Some(manifest.size))));
    let (paths, sizes): (Vec<_>, Vec<_>) = sizes.map(|(name, size)| (paths::manifest(name), size)).unzip();
    for ((path, claimed), found) in paths.iter().zip(sizes).zip(table.storage.inspect(&paths)?) {
        found.into_iter().for_each(|object| problems.compare(path, "size", claimed, object.size));
    }

    let mut live = BTreeMap::<Identity, Entry>::new();
    let mut row_changes = [0_i64; 2];
    for (list, change) in lists.iter().zip(&mut row_changes) {
        table.visit_entries(list, |manifest, entries| {
            let path = paths::manifest(&manifest.name);
            check_manifest(layout, manifest, entries, problems)?;
            for entry in entries {
                *change = change.saturating_add(entry.row_change());
                let name = &entry.file.name;
                if entry.deletes && live.remove(&entry.identity()).is_none() {
                    problems.add(&path, format!("it deletes {name}, which is not live"));
                } else if !entry.deletes && live.insert(entry.identity(), entry.clone()).is_some() {
                    problems.add(&path, format!("it adds {name}, which is live already"));
                }
            }
            Ok(())
        })?;
    }
    let path = Snapshot::path(snapshot.id);
    let total = live.values().map(Entry::row_change).fold(0, i64::saturating_add);
    problems.compare(&path, "total record count", snapshot.total_record_count, total);
    problems.compare(&path, "delta record count", snapshot.delta_record_count, row_changes[1]);
    Ok((lists.iter().map(Vec::len).sum(), live.into_values().collect()))
}

fn check_manifest(layout: &Layout, claimed: &Manifest, entries: &[Entry], problems: &mut Problems) -> Result<()> {
    let path = &paths::manifest(&claimed.name);
    let actual = Manifest::describe(layout, claimed.name.clone(), claimed.size, entries)?;
    problems.compare(path, "count of added files", Some(claimed.added), actual.added);
    problems.compare(path, "count of deleted files", Some(claimed.deleted), actual.deleted);
    for (what, claimed, actual) in
        [("bucket", claimed.buckets, actual.buckets), ("level", claimed.levels, actual.levels)]
    {
        if claimed.0.zip(actual.0).is_some_and(|(c, a)| c > a) || claimed.1.zip(actual.1).is_some_and(|(c, a)| c < a) {
            problems.add(path, format!("it has entries outside its recorded {what} range"));
        }
    }
    let Some(claims) = claimed.partition_stats.claims(&layout.partition_types) else {
        problems.add(path, "its partition statistics do not fit the schema");
        return Ok(());
    };
    let partitions =
        entries.iter().map(|entry| paths::partition_values(layout, &entry.partition)).collect::<Result<Vec<_>>>()?;
    for (place, (claim, name)) in claims.iter().zip(&layout.schema.partition_keys).enumerate() {
        if !partitions.iter().all(|values| claim.allows(&values[place])) {
            problems.add(path, format!("it has entries outside its partition statistics of `{name}`"));
        }
        let nulls = partitions.iter().filter(|values| values[place].is_null()).count();
        problems.compare(path, &format!("count of null partitions of `{name}`"), claim.nulls, nulls as i64);
    }
    Ok(())
}

/// A partition has one count of buckets, and each level above 0 is one sorted run.
fn check_placement(layout: &Layout, live: &[Entry], problems: &mut Problems) -> Result<()> {
    let mut counts = BTreeMap::new();
    let mut levels = BTreeMap::<_, Vec<((Row, Row), &Entry)>>::new();
    for entry in live {
        let count = *counts.entry(&entry.partition).or_insert(entry.total_buckets);
        if count != entry.total_buckets && count.min(entry.total_buckets) > 0 {
            let message = format!("it is recorded as one of {} buckets, beside files of {count}", entry.total_buckets);
            problems.add(&paths::data_file(layout, entry)?, message);
        }
        if layout.has_key() && entry.file.level > 0 {
            levels.entry((entry.bucket_id(), entry.file.level)).or_default().push((entry.key_range(layout)?, entry));
        }
    }
    for files in levels.values_mut() {
        files.sort_by(|a, b| a.0.cmp(&b.0));
        for ((earlier, other), (keys, entry)) in files.iter().zip(&files[1..]) {
            if earlier.1 >= keys.0 {
                problems.add(
                    &paths::data_file(layout, entry)?,
                    format!("its keys overlap those of {} on its level", other.file.name),
                );
            }
        }
    }
    Ok(())
}

fn check_vectors(table: &Table, layout: &Layout, head: &Head, live: &[Entry], problems: &mut Problems) -> Result<()> {
    let rows: BTreeMap<_, _> = live.iter().map(|entry| (entry.file.name.as_str(), entry.file.rows)).collect();
    for file in table.index_files(head)? {
        let Some(ranges) = &file.vectors else { continue };
        let path = &paths::index_file(layout, &file)?;
        let names: Vec<_> = ranges.iter().map(|range| range.data_file.as_str()).collect();
        let vectors = Deletions::new(layout, std::slice::from_ref(&file))?.read(&table.storage, &names)?;
        for ((range, name), vector) in ranges.iter().zip(names).zip(vectors) {
            problems.compare(path, &format!("count of masked rows of {name}"), range.cardinality, vector.len());
            if rows.get(name).is_some_and(|&rows| vector.max() >= Some(rows)) {
                problems.add(path, format!("it masks rows past the end of {name}"));
            }
        }
    }
    Ok(())
}
