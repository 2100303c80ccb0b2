//! Finds every stored file that holds the rows or something of them, and whatever keeps those files in the table.

use std::collections::{BTreeMap, BTreeSet};

use lakelet_contract::EraseObstacle;

use super::orphans::Suspicion;
use super::{Erasure, RECORDS};
use crate::base::env::ObjectInfo;
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::index::{self, IndexFile};
use crate::format::manifest::{self, BucketId, Entry};
use crate::format::snapshot::{Snapshot, numbered};
use crate::format::{names, paths, tag};
use crate::table::transaction::records::{self, Kind, Pin};
use crate::table::transaction::references::{References, holds_snapshot};
use crate::table::{Head, Scope, Table};

const FILES_AT_ONCE: usize = 16;

/// What keeps a snapshot's files.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    Branch(String),
    Tag(String),
    /// A tag is being made. With the path of its pin.
    Pin(String),
    /// A snapshot's file below the earliest, which expiry passes over.
    Stray(String),
    Changelog(u64),
    Log(u64),
}

#[derive(Default)]
pub struct Survey {
    pub head: Head,
    pub earliest: u64,
    pub objects: BTreeMap<String, ObjectInfo>,
    /// Of the files that snapshots name. Some may be gone, and live on only in a manifest.
    pub traces: BTreeSet<String>,
    pub holders: BTreeSet<Holder>,
    /// Whether the newest snapshot is among the holders, or its Iceberg metadata is.
    pub needs_commit: bool,
    /// The changelogs that Java has kept beyond their snapshots.
    pub changelogs: BTreeSet<u64>,
    /// Files that nothing refers to: all that `clean` knows, those of them that may hold the rows, and those that can
    /// go at once.
    pub orphans: BTreeSet<String>,
    pub suspects: BTreeMap<String, Suspicion>,
    pub leftovers: Vec<String>,
    /// Iceberg's versions, lists and manifests, in the order of deletion.
    pub iceberg: [Vec<String>; 3],
    /// The partitions that had the rows and have no file now.
    pub vacated: BTreeSet<Vec<u8>>,
    pub obstacles: Vec<EraseObstacle>,
}

impl Survey {
    pub fn is_clear(&self) -> bool {
        self.holders.is_empty() && self.doomed_paths().next().is_none()
    }

    pub fn doomed_paths(&self) -> impl Iterator<Item = &String> {
        self.traces.iter().chain(self.suspects.keys()).chain(&self.leftovers).chain(self.iceberg.iter().flatten())
    }

    /// The first snapshot that can stay, if any must go.
    pub fn floor(&self) -> Option<u64> {
        let id =
            |holder: &Holder| if let Holder::Log(id) | Holder::Changelog(id) = holder { Some(id + 1) } else { None };
        self.holders.iter().filter_map(id).max()
    }
}

struct Root {
    holder: Holder,
    branch: Table,
    snapshot: Snapshot,
}

impl Root {
    /// The paths of its manifest lists. A tag keeps no changelog.
    fn lists(&self) -> impl Iterator<Item = String> {
        let changelog =
            self.snapshot.changelog_manifest_list.clone().filter(|_| !matches!(self.holder, Holder::Tag(_)));
        self.snapshot.lists().into_iter().chain(changelog).map(|name| paths::manifest(&name))
    }

    fn index(&self) -> Option<String> {
        self.snapshot.index_manifest.as_deref().map(paths::manifest)
    }

    fn statistics(&self) -> Option<String> {
        self.snapshot.statistics.as_ref().map(|name| format!("statistics/{name}"))
    }
}

/// What the roots name, by path. A file belongs to the first branch that names it.
#[derive(Default)]
struct Graph {
    lists: BTreeMap<String, Vec<String>>,
    /// Those of data files, and those of index files.
    manifests: BTreeMap<String, Vec<String>>,
    files: BTreeMap<String, (Table, Entry)>,
    indexes: BTreeMap<String, (Table, IndexFile)>,
}

/// Gives `visit` those of the files that are still there.
pub fn read_each(table: &Table, paths: &[String], visit: &mut dyn FnMut(&String, &[u8]) -> Result<()>) -> Result<()> {
    for group in paths.chunks(FILES_AT_ONCE) {
        table.platform().check_cancelled()?;
        for (path, bytes) in group.iter().zip(table.storage.read_optional(group)?) {
            bytes.map_or(Ok(()), |bytes| visit(path, &bytes))?;
        }
    }
    Ok(())
}

impl Erasure<'_> {
    pub(super) fn survey(&mut self) -> Result<Survey> {
        let table = self.table;
        let mut survey = Survey { head: table.head()?, ..Survey::default() };
        self.check_schema(table.schema().id)?;
        let roots = self.roots(&mut survey)?;
        let mut graph = Graph::default();
        for roots in roots.chunk_by(|a, b| a.branch.is_same_handle(&b.branch)) {
            self.walk(roots, &mut graph)?;
        }
        // The listing follows the walk, so a file that it lacks is gone.
        let objects = table.storage.list("")?;
        let names = names::Names::read(&table.storage, self.layout, &objects)?;
        survey.objects = objects.into_iter().map(|object| (object.path.clone(), object)).collect();
        self.trace_files(&graph, &roots, &mut survey)?;
        self.trace_indexes(&graph, &mut survey)?;
        self.trace_roots(&graph, &roots, &mut survey)?;

        let mut references = References::default();
        references.gather(table)?;
        self.judge_orphans(&names, &references, &mut survey)?;
        let verdict = |path: &'_ String| (paths::file_name(path).to_owned(), survey.traces.contains(path));
        self.trace_iceberg(&graph.files.keys().map(verdict).collect(), &references, &mut survey)?;
        // Had it expired meanwhile, its rows could have moved on to files that were not read.
        if survey.head.0.is_some() && table.snapshots(survey.head.id()..=survey.head.id())? == [None] {
            return Err(Error::corrupt(&Snapshot::path(survey.head.id()), "it expired while it was read"));
        }
        Ok(survey)
    }

    pub(super) fn check_schema(&self, id: u64) -> Result<()> {
        if id == self.layout.schema.id { Ok(()) } else { Err(Error::conflict("the table was altered meanwhile")) }
    }

    /// Those of the main branch come first.
    fn roots(&mut self, survey: &mut Survey) -> Result<Vec<Root>> {
        let table = self.table;
        let floor = table.floor()?.map_or(0, |floor| floor.id);
        survey.earliest = table.earliest_snapshot_id()?.unwrap_or(0);
        let mut listed = Vec::new();
        for folder in ["snapshot", "changelog", records::FOLDER, tag::FOLDER, "branch"] {
            let mut paths: Vec<_> = table.storage.list(folder)?.into_iter().map(|object| object.path).collect();
            paths.sort_unstable();
            listed.append(&mut paths);
        }
        let is_record = |path: &&String| names::split(path).0 == RECORDS && !names::is_temporary(path);
        self.adopt_records(&listed.iter().filter(is_record).cloned().collect::<Vec<_>>())?;

        let mut holders = BTreeMap::new();
        listed.retain(|path| {
            let in_branch = path.strip_prefix("branch/branch-").and_then(|rest| rest.split_once('/'));
            let within = in_branch.map_or(path.as_str(), |(_, within)| within);
            let is_pin = records::kind_of(within) == Some(Kind::Pin);
            let holder = match (in_branch, numbered(path, "snapshot/snapshot-")) {
                _ if !is_pin && !holds_snapshot(within) => None,
                (Some((name, _)), _) => Some(Holder::Branch(name.to_owned())),
                // Below the floor it is no part of the table, and a stalled committer may yet use its files.
                (_, Some(id)) if id < floor || id >= survey.head.id() => None,
                (_, Some(id)) if id < survey.earliest => Some(Holder::Stray(path.clone())),
                (_, Some(id)) => Some(Holder::Log(id)),
                _ if is_pin => Some(Holder::Pin(path.clone())),
                _ => numbered(path, "changelog/changelog-")
                    .map(Holder::Changelog)
                    .or(tag::name_of(path).map(|name| Holder::Tag(name.to_owned()))),
            };
            holder.map(|holder| holders.insert(path.clone(), (holder, is_pin))).is_some()
        });
        let newest = |snapshot: Snapshot| Root { holder: Holder::Log(snapshot.id), branch: table.clone(), snapshot };
        let mut roots = Vec::from_iter(survey.head.0.clone().map(newest));
        read_each(table, &listed, &mut |path, bytes| {
            let Some((holder, is_pin)) = holders.remove(path) else { return Ok(()) };
            let snapshot =
                if is_pin { records::from_json::<Pin>(path, bytes)?.snapshot } else { Snapshot::parse(path, bytes)? };
            let branch = match (&holder, roots.last()) {
                (Holder::Branch(_), Some(last)) if last.holder == holder => last.branch.clone(),
                // One that is half made or half deleted has no schemas of its own to go by.
                (Holder::Branch(name), _) => table.open_branch(name)?.unwrap_or_else(|| table.clone()),
                _ => table.clone(),
            };
            survey.changelogs.extend(if let Holder::Changelog(id) = holder { Some(id) } else { None });
            roots.push(Root { holder, branch, snapshot });
            Ok(())
        })?;
        Ok(roots)
    }

    /// The roots are of one branch.
    fn walk(&self, roots: &[Root], graph: &mut Graph) -> Result<()> {
        let (table, branch) = (self.table, &roots[0].branch);
        let unread = |paths: BTreeSet<String>, read: &BTreeMap<String, Vec<String>>| -> Vec<String> {
            paths.into_iter().filter(|path| !read.contains_key(path)).collect()
        };
        let mut manifests = BTreeSet::new();
        read_each(table, &unread(roots.iter().flat_map(Root::lists).collect(), &graph.lists), &mut |path, bytes| {
            let named: Vec<_> =
                manifest::decode_list(path, bytes)?.iter().map(|it| paths::manifest(&it.name)).collect();
            manifests.extend(named.iter().cloned());
            graph.lists.insert(path.clone(), named);
            Ok(())
        })?;
        read_each(table, &unread(manifests, &graph.manifests), &mut |path, bytes| {
            let named = graph.manifests.entry(path.clone()).or_default();
            for entry in manifest::decode_entries(path, bytes)? {
                let path = paths::data_file(self.layout, &entry)?;
                if entry.file.external_path.is_some() {
                    let message = format!("{path} lies outside the table, where this build cannot erase");
                    return Err(Error::unsupported(message).for_option("data-file.external-paths"));
                }
                named.push(path.clone());
                graph.files.entry(path).or_insert((branch.clone(), entry));
            }
            Ok(())
        })?;
        let indexes = unread(roots.iter().filter_map(Root::index).collect(), &graph.manifests);
        read_each(table, &indexes, &mut |path, bytes| {
            let named = graph.manifests.entry(path.clone()).or_default();
            for file in index::decode(path, bytes)? {
                let path = paths::index_file(self.layout, &file)?;
                named.push(path.clone());
                graph.indexes.entry(path).or_insert((branch.clone(), file));
            }
            Ok(())
        })
    }

    fn trace_files(&mut self, graph: &Graph, roots: &[Root], survey: &mut Survey) -> Result<()> {
        let table = self.table;
        // Flink's `ChangelogCompactTask` joins the files of many entries as one, which we cannot read.
        let is_joined = |entry: &Entry| entry.file.name.starts_with("compacted-changelog-");
        for (done, (path, (branch, entry))) in (0..).zip(&graph.files) {
            table.platform().progress("search", done, graph.files.len() as u64);
            if branch.is_same_handle(table) && survey.objects.contains_key(path) && !is_joined(entry) {
                self.search.learn(entry)?;
            }
        }
        for Root { holder, branch, snapshot } in if self.search.needs_merging() { roots } else { &[] } {
            match self.search.learn_merged(branch, &Head(Some(snapshot.clone()))) {
                Ok(true) if matches!(holder, Holder::Branch(_)) => drop(survey.holders.insert(holder.clone())),
                // The others need not have all their files.
                Err(error) if error.kind != ErrorKind::Corrupt || matches!(holder, Holder::Log(_) | Holder::Tag(_)) => {
                    return Err(error);
                }
                _ => {}
            }
        }
        for (path, (branch, entry)) in &graph.files {
            let is_trace = match survey.objects.contains_key(path) {
                _ if self.condemned.contains(&entry.file.name) || is_joined(entry) => true,
                true => self.search.holds(branch, entry)?,
                false => self.search.entry_shows(branch, entry)?,
            };
            if is_trace {
                survey.traces.extend(paths::entry_files(self.layout, entry)?);
                self.partitions.extend((!self.layout.partition.is_empty()).then(|| entry.partition.clone()));
            }
        }
        survey.vacated = self.partitions.clone();
        table.visit_live(self.layout, &survey.head, &Scope::Table, |entry| {
            survey.vacated.remove(&entry.partition);
            Ok(())
        })
    }

    fn trace_indexes(&mut self, graph: &Graph, survey: &mut Survey) -> Result<()> {
        let mut stored = BTreeMap::<BucketId, Vec<_>>::new();
        for (_, (branch, entry)) in graph.files.iter().filter(|(path, _)| survey.objects.contains_key(*path)) {
            stored.entry(entry.bucket_id()).or_default().push((branch, entry));
        }
        let of_head = self.table.index_files(&survey.head)?;
        for (path, (branch, file)) in &graph.indexes {
            let beside = stored.get(&file.bucket).map_or(&[][..], Vec::as_slice);
            let is_trace = survey.vacated.contains(&file.bucket.0) && of_head.contains(file)
                || self.search.is_whole(&file.bucket.0)?
                || survey.objects.contains_key(path) && self.index_holds(branch, file, beside)?;
            survey.traces.extend(is_trace.then(|| path.clone()));
        }
        Ok(())
    }

    fn trace_roots(&mut self, graph: &Graph, roots: &[Root], survey: &mut Survey) -> Result<()> {
        let has_rows =
            survey.traces.iter().any(|path| graph.files.contains_key(path) && survey.objects.contains_key(path));
        for (path, named) in graph.manifests.iter().chain(&graph.lists) {
            if named.iter().any(|path| survey.traces.contains(path)) {
                survey.traces.insert(path.clone());
            }
        }
        let statistics: BTreeSet<_> = roots.iter().filter_map(Root::statistics).collect();
        read_each(self.table, &Vec::from_iter(statistics), &mut |path, json| {
            survey.traces.extend(self.search.statistics_show(json)?.then(|| path.clone()));
            Ok(())
        })?;
        for root in roots {
            // Any column's bounds may be values of the rows.
            let may_show = has_rows && root.snapshot.statistics.is_some() && matches!(root.holder, Holder::Log(_));
            if may_show
                || root.lists().chain(root.index()).chain(root.statistics()).any(|it| survey.traces.contains(&it))
            {
                survey.holders.insert(root.holder.clone());
            }
        }
        survey.needs_commit = survey.holders.contains(&Holder::Log(survey.head.id()));
        Ok(())
    }
}
