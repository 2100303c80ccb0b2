//! Every file that a snapshot, tag or kept changelog of any branch needs.
//!
//! Tags are made from snapshots by way of pins, and branches from the main branch's tags. They are
//! read in that order, so that what is handed on meanwhile is seen in one place or the next.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::copies;
use super::note::Note;
use super::records::{self, Expiry, Pin};
use super::tag_digest::{self, TagDigest};
use crate::base::env::{Id, ObjectInfo};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::manifest::{Entry, Manifest};
use crate::format::snapshot::{Snapshot, numbered};
use crate::format::tag::{self, Tag};
use crate::format::{index, paths};
use crate::model::schema::Layout;
use crate::table::{Scope, Table, branch_files};

const TRIES: usize = 4;
const SNAPSHOTS_AT_ONCE: usize = 64;

/// Names of files, without their folders.
#[derive(Clone, Default)]
pub struct References {
    names: BTreeSet<String>,
    /// Those of pins, of unfinished branches and of snapshot files below the earliest, which prove no commit.
    spared: BTreeSet<String>,
    /// The hashes of further names, in rising order, which a digest of tags has given.
    digested: Vec<u64>,
    owners: BTreeSet<Id>,
    /// The lists of the snapshots whose live files are in `names`.
    states: BTreeSet<[String; 2]>,
    /// The manifests whose added files are all in `names`.
    manifests: BTreeSet<String>,
    /// If present, data files elsewhere are of no interest.
    only: Option<(Layout, Scope)>,
}

impl References {
    /// Saves reading the manifests of other partitions.
    pub fn within(layout: &Layout, scope: Scope) -> Self {
        Self { only: Some((layout.clone(), scope)), ..Self::default() }
    }

    pub fn contains(&self, path: &str) -> bool {
        let name = paths::file_name(path);
        [&self.names, &self.spared].iter().any(|names| names.contains(name))
            || !self.digested.is_empty() && self.digested.binary_search(&tag_digest::hash(name)).is_ok()
    }

    /// The transactions that have a file in use or in a manifest, and so are committed.
    pub fn owners(&self) -> BTreeSet<Id> {
        self.names.iter().filter_map(|name| Id::within(name)).chain(self.owners.iter().copied()).collect()
    }

    /// Adds what the table needs now. A file that cannot be read is an error, never
    /// an empty file, so a success has missed nothing.
    pub fn gather(&mut self, table: &Table) -> Result<()> {
        self.gather_from(table, true)
    }

    /// Like `gather`, but without the snapshots of this handle's branch. It serves `contains`, and not `owners`.
    pub fn gather_beside_log(&mut self, table: &Table) -> Result<()> {
        self.gather_from(table, false)
    }

    fn gather_from(&mut self, table: &Table, with_own_log: bool) -> Result<()> {
        let mut tries = 1;
        loop {
            let mut more = self.clone();
            match more.gather_once(table, with_own_log) {
                // What expired under us lives on in newer snapshots, and a deleted tag or branch needs nothing.
                Err(error) if matches!(error.kind, ErrorKind::Corrupt | ErrorKind::NotFound) && tries < TRIES => {
                    tries += 1
                }
                result => return result.map(|()| *self = more),
            }
        }
    }

    fn gather_once(&mut self, table: &Table, with_own_log: bool) -> Result<()> {
        let with_log = |branch: &Table| with_own_log || !branch.is_same_handle(table);
        let main = table.main()?;
        self.add_branch(&main, with_log(&main))?;
        for (name, files) in branch_files(&table.storage)? {
            match table.open_branch(&name)? {
                Some(branch) => self.add_branch(&branch, with_log(&branch))?,
                None => {
                    let roots: Vec<_> = files.into_iter().filter(|path| holds_snapshot(path)).collect();
                    for (path, bytes) in roots.iter().zip(table.storage.on_branch(Some(&name)).read_all(&roots)?) {
                        self.spare(table, &Snapshot::parse(path, &bytes)?, false)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Its pins and tags, and `with_log` its snapshots.
    pub fn add_branch(&mut self, table: &Table, with_log: bool) -> Result<()> {
        if with_log {
            self.add_log(table)?;
            self.add_kept_changelogs(table)?;
        }
        for (_, pin) in records::read::<Pin>(&table.storage, &listed(table, records::PINS)?)? {
            self.spare(table, &pin.snapshot, false)?;
        }
        let mut tags = table.storage.list(tag::FOLDER)?;
        tags.retain(|file| tag::name_of(&file.path).is_some());
        if !with_log && let Some(mut digest) = TagDigest::read(table, &tags)? {
            tags.retain(|file| !digest.knows(file));
            let latest = if tags.is_empty() { i64::MIN } else { TagDigest::settled_millis(table)? };
            let settled: Vec<_> = tags.extract_if(.., |file| file.modified <= latest).collect();
            if !settled.is_empty() {
                // Later expiries ask about other partitions.
                let mut whole = Self::default();
                whole.add_tags(table, &settled, &mut |file, tag| {
                    digest.add_tag(file, tag.expires_millis(file.modified))
                })?;
                digest.store(table, &mut whole.names.iter());
            }
            self.digested = digest.files;
        }
        self.add_tags(table, &tags, &mut |_, _| {})
    }

    fn add_tags(
        &mut self,
        table: &Table,
        files: &[ObjectInfo],
        visit: &mut dyn FnMut(&ObjectInfo, &Tag),
    ) -> Result<()> {
        for group in files.chunks(SNAPSHOTS_AT_ONCE) {
            let paths: Vec<_> = group.iter().map(|file| file.path.clone()).collect();
            for (file, bytes) in group.iter().zip(table.storage.read_all(&paths)?) {
                let tag = Tag::parse(&file.path, &bytes)?;
                self.add_state(table, &tag.snapshot).map_err(|error| of_tag(error, table, &file.path))?;
                visit(file, &tag);
            }
        }
        Ok(())
    }

    /// The live files of the oldest snapshot, and all that later ones add.
    fn add_log(&mut self, table: &Table) -> Result<()> {
        table.floor()?;
        let Some(newest) = table.head()?.0 else { return Ok(()) };
        let (mut group, mut manifests, mut oldest) = (Vec::new(), BTreeMap::new(), newest.clone());
        let expired = table.walk_back(1..=newest.id - 1, |snapshot| {
            group.push(std::mem::replace(&mut oldest, snapshot));
            if group.len() == SNAPSHOTS_AT_ONCE {
                self.add_lists(table, &std::mem::take(&mut group), &mut manifests)?;
            }
            table.platform().check_cancelled().map(|()| true)
        })?;
        let expiry = Expiry::read(table)?;
        let floor = expiry.as_ref().map_or(0, |(floor, _)| floor.id);
        if oldest.id < floor {
            return Err(Error::corrupt(&Snapshot::path(oldest.id), "it expired while it was read"));
        }
        let of_oldest = self.add_state(table, &oldest)?;
        match self.with_changelog(table, &oldest) {
            // Java's `FileSystemBranchManager` begins a branch with a snapshot whose changelog no tag has kept.
            Err(error) if error.kind == ErrorKind::Corrupt && table.storage.branch().is_some() => {}
            result => result?,
        }
        self.add_lists(table, &group, &mut manifests)?;
        of_oldest.iter().for_each(|manifest| drop(manifests.remove(&manifest.name)));
        self.add_entries(table, manifests.into_values().collect())?;
        self.add_state(table, &newest)?;
        self.names.extend(expiry.iter().flat_map(|(_, expiry)| expiry.ledger.file_names()).cloned());
        if expiry.is_none() && oldest.id > 1 {
            for (.., copy) in copies::current(table, oldest.id - 1)? {
                self.spared.extend(copy.ledger.file_names().cloned());
            }
        }
        if let Some(expired) = expired.filter(|&expired| expired >= floor) {
            for id in table.snapshot_ids()?.into_iter().filter(|id| (floor..=expired).contains(id)) {
                let path = Snapshot::path(id);
                if let Some(Ok(stray)) = table.storage.read_one(&path)?.map(|bytes| Snapshot::parse(&path, &bytes)) {
                    self.spare(table, &stray, true)?;
                }
            }
        }
        Ok(())
    }

    /// Java's `SnapshotDeletion` leaves a kept changelog either its changelog files or, where the table produces none,
    /// its manifests.
    fn add_kept_changelogs(&mut self, table: &Table) -> Result<()> {
        let mut files = listed(table, "changelog")?;
        files.retain(|path| holds_snapshot(path));
        for group in files.chunks(SNAPSHOTS_AT_ONCE) {
            table.platform().check_cancelled()?;
            for (path, bytes) in group.iter().zip(table.storage.read_all(group)?) {
                let kept = Snapshot::parse(path, &bytes)?;
                self.with_changelog(table, &kept)?;
                let lists = kept.lists();
                let found = table.storage.inspect(&lists.clone().map(|list| paths::manifest(&list)))?;
                for (list, _) in lists.iter().zip(found).filter(|(_, found)| found.is_some()) {
                    let manifests = self.add_list(table, list)?;
                    if *list == kept.delta_manifest_list {
                        self.add_entries(table, manifests)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Of a snapshot that may have lost files already, so that nobody can read it.
    fn spare(&mut self, table: &Table, snapshot: &Snapshot, with_changelog: bool) -> Result<()> {
        let mut doubtful = Self { only: self.only.clone(), ..Self::default() };
        let mut result = doubtful.add_state(table, snapshot).map(drop);
        if with_changelog {
            result = result.and_then(|()| doubtful.with_changelog(table, snapshot));
        }
        self.spared.append(&mut doubtful.names);
        result.or_else(|error| if error.kind == ErrorKind::Corrupt { Ok(()) } else { Err(error) })
    }

    /// Adds what a reader of this one snapshot needs, and gives its manifests.
    pub fn add_state(&mut self, table: &Table, snapshot: &Snapshot) -> Result<Vec<Manifest>> {
        table.platform().check_cancelled()?;
        self.add_small_files(table, std::slice::from_ref(snapshot))?;
        let manifests = table.read_lists(&snapshot.lists())?.concat();
        self.names.extend(snapshot.lists().into_iter().chain(manifests.iter().map(|manifest| manifest.name.clone())));
        if !self.states.insert(snapshot.lists()) {
            return Ok(manifests);
        }
        let wanted: Vec<_> = manifests.iter().filter(|manifest| self.wants(manifest)).collect();
        // A file that is added again after its deletion counts as live, though readers may differ.
        let mut deletions = BTreeMap::<_, u32>::new();
        table.visit_entries(wanted.iter().copied().filter(|manifest| manifest.deleted > 0), |_, entries| {
            entries
                .iter()
                .filter(|entry| entry.deletes)
                .for_each(|entry| *deletions.entry(entry.identity()).or_default() += 1);
            Ok(())
        })?;
        table.visit_entries(wanted, |_, entries| {
            for entry in entries.iter().filter(|entry| !entry.deletes) {
                match deletions.get_mut(&entry.identity()) {
                    Some(left @ 1..) => {
                        *left -= 1;
                        self.owners.extend(Id::within(&entry.file.name));
                    }
                    _ => self.add_file(entry),
                }
            }
            Ok(())
        })?;
        Ok(manifests)
    }

    /// Adds what readers of any of these snapshots need.
    pub fn add_snapshots(&mut self, table: &Table, ids: RangeInclusive<u64>) -> Result<()> {
        let (first, last) = ids.into_inner();
        for from in (first..=last).step_by(SNAPSHOTS_AT_ONCE) {
            let found = table.snapshots(from..=last.min(from + SNAPSHOTS_AT_ONCE as u64 - 1))?;
            for snapshot in found.into_iter().flatten() {
                if snapshot.id == first {
                    self.add_state(table, &snapshot)?;
                } else {
                    self.add_small_files(table, std::slice::from_ref(&snapshot))?;
                    self.add_list(table, &snapshot.base_manifest_list)?;
                    let delta = self.add_list(table, &snapshot.delta_manifest_list)?;
                    self.add_entries(table, delta)?;
                }
                self.with_changelog(table, &snapshot)?;
            }
        }
        Ok(())
    }

    /// Leaves the entries of the manifests unread.
    fn add_lists(&mut self, table: &Table, snapshots: &[Snapshot], all: &mut BTreeMap<String, Manifest>) -> Result<()> {
        self.add_small_files(table, snapshots)?;
        let lists = snapshots.iter().flat_map(|one| one.lists().into_iter().chain(one.changelog_manifest_list.clone()));
        let lists: Vec<_> = lists.filter(|list| !self.manifests.contains(list)).collect();
        all.extend(table.read_lists(&lists)?.into_iter().flatten().map(|manifest| (manifest.name.clone(), manifest)));
        self.manifests.extend(lists.iter().cloned());
        self.names.extend(lists);
        Ok(())
    }

    fn with_changelog(&mut self, table: &Table, snapshot: &Snapshot) -> Result<()> {
        let Some(list) = &snapshot.changelog_manifest_list else { return Ok(()) };
        let manifests = self.add_list(table, list)?;
        self.add_entries(table, manifests)
    }

    fn add_list(&mut self, table: &Table, list: &String) -> Result<Vec<Manifest>> {
        let manifests = table.read_lists(std::slice::from_ref(list))?.concat();
        self.names.extend(manifests.iter().map(|manifest| &manifest.name).chain([list]).cloned());
        Ok(manifests)
    }

    /// Adds the manifests, and every file that they add.
    fn add_entries(&mut self, table: &Table, mut manifests: Vec<Manifest>) -> Result<()> {
        self.names.extend(manifests.iter().map(|manifest| manifest.name.clone()));
        manifests.retain(|manifest| self.wants(manifest) && self.manifests.insert(manifest.name.clone()));
        table.visit_entries(&manifests, |_, entries| {
            entries.iter().filter(|entry| !entry.deletes).for_each(|entry| self.add_file(entry));
            Ok(())
        })
    }

    fn add_small_files(&mut self, table: &Table, snapshots: &[Snapshot]) -> Result<()> {
        let mut indexes = Vec::new();
        for snapshot in snapshots {
            let unseen = snapshot.index_manifest.iter().filter(|name| self.names.insert((*name).clone()));
            indexes.extend(unseen.map(|name| paths::manifest(name)));
            self.names.extend(snapshot.statistics.clone());
            self.names.extend(Note::of(snapshot)?.unwrap_or_default().ledger.file_names().cloned());
        }
        for (path, bytes) in indexes.iter().zip(table.read_manifests(&indexes)?) {
            self.names.extend(index::decode(path, &bytes)?.into_iter().map(|file| file.name));
        }
        Ok(())
    }

    fn add_file(&mut self, entry: &Entry) {
        self.names.extend(entry.file.names().cloned());
    }

    fn wants(&self, manifest: &Manifest) -> bool {
        self.only.as_ref().is_none_or(|(layout, scope)| scope.may_be_in(layout, manifest))
    }
}

fn listed(table: &Table, folder: &str) -> Result<Vec<String>> {
    let paths = table.storage.list(folder)?.into_iter().map(|object| object.path);
    Ok(paths.filter(|path| !paths::file_name(path).starts_with('.')).collect())
}

fn of_tag(mut error: Error, table: &Table, path: &str) -> Error {
    if error.kind == ErrorKind::Corrupt {
        let (name, branch) = (tag::name_of(path).unwrap_or(path), table.branch());
        error.message += &format!("; the tag `{name}` of the branch `{branch}` needs it");
    }
    error
}

/// Whether a file, named as within its branch, holds a snapshot's JSON.
pub fn holds_snapshot(path: &str) -> bool {
    let is_numbered = |prefix| numbered(path, prefix).is_some();
    is_numbered("snapshot/snapshot-") || is_numbered("changelog/changelog-") || tag::name_of(path).is_some()
}
