//! Another engine on the same table. It knows nothing of lakelet's notes, and expires snapshots as Java does.

use std::collections::BTreeSet;

use lakelet_guest::base::env::{Id, Platform};
use lakelet_guest::base::error::Result;
use lakelet_guest::format::manifest::encode_list;
use lakelet_guest::format::paths;
use lakelet_guest::format::snapshot::{BATCH_IDENTIFIER, EARLIEST_HINT, LATEST_HINT, Snapshot, parse_hint};
use lakelet_guest::model::schema::Codec;
use lakelet_guest::table::{Head, Scope, Table};

use crate::model::Operation;
use crate::reading::read;
use crate::store::Process;

/// Commits a snapshot that changes no row, like a compaction.
pub fn commit(observer: &Process) -> Result<()> {
    let table = observer.open("main")?;
    let id = observer.world().log.len() as u64;
    let head = table.snapshots(id..=id).map(|mut found| Head(found.pop().flatten()))?;
    let Some(parent) = head.0.clone() else { return Ok(()) };
    let [base_manifest_list, delta_manifest_list] =
        [0, 1].map(|list| format!("manifest-list-00000000-0000-4000-8000-{id:012x}-{list}"));
    for (name, manifests) in
        [(&base_manifest_list, table.manifests(&head)?), (&delta_manifest_list, Default::default())]
    {
        table.storage.put(&paths::manifest(name), encode_list(&manifests, Codec::None, Id::random(observer))?)?;
    }
    let snapshot = Snapshot {
        version: Snapshot::VERSION,
        id: id + 1,
        schema_id: parent.schema_id,
        base_manifest_list,
        delta_manifest_list,
        commit_user: "foreign".into(),
        commit_identifier: BATCH_IDENTIFIER,
        commit_kind: "COMPACT".into(),
        time_millis: observer.now(),
        total_record_count: parent.total_record_count,
        delta_record_count: Some(0),
        index_manifest: parent.index_manifest,
        next_row_id: parent.next_row_id,
        ..Snapshot::default()
    };
    let mut world = observer.world();
    world.operations.push(Operation::default());
    let operation = world.operations.len() - 1;
    world.publish(&Snapshot::path(snapshot.id), snapshot.to_json()?, operation);
    world.put(LATEST_HINT, snapshot.id.to_string().into_bytes());
    Ok(())
}

/// Expires all before lakelet's newest snapshot, which holds the ledger. The model gets to judge each first.
pub fn expire(observer: &Process) -> Result<()> {
    let table = observer.open("main")?;
    let (earliest, newest) = (earliest(observer), observer.world().log.len() as u64);
    let mut snapshots: Vec<_> = table.snapshots(earliest..=newest)?.into_iter().flatten().collect();
    let Some(place) = snapshots.iter().rposition(|snapshot| snapshot.properties.is_some()) else { return Ok(()) };
    let kept = snapshots.split_off(place).remove(0);
    let mut files = BTreeSet::new();
    for snapshot in snapshots {
        let answer = read(&table, snapshot.id)?;
        observer.world().operations.push(Operation { answer, ..Operation::default() });
        files.extend(files_of(&table, snapshot)?);
    }
    let (id, needed) = (kept.id, files_of(&table, kept)?);
    let mut world = observer.world();
    world.objects.retain(|path, _| !files.contains(path) || needed.contains(path));
    world.put(EARLIEST_HINT, id.to_string().into_bytes());
    world.count("expiries", 1);
    if world.trace {
        println!("expired all before {id}");
    }
    Ok(())
}

pub fn earliest(observer: &Process) -> u64 {
    observer.world().objects.get(EARLIEST_HINT).and_then(|hint| parse_hint(&hint.bytes)).unwrap_or(1)
}

/// The paths of all that a snapshot needs, itself included.
pub fn files_of(table: &Table, snapshot: Snapshot) -> Result<BTreeSet<String>> {
    let changelog = table.read_lists(snapshot.changelog_manifest_list.as_slice())?.concat();
    let lists = snapshot
        .lists()
        .into_iter()
        .chain(snapshot.changelog_manifest_list.clone())
        .chain(snapshot.index_manifest.clone());
    let mut files: BTreeSet<_> =
        lists.map(|name| paths::manifest(&name)).chain([Snapshot::path(snapshot.id)]).collect();
    let (layout, head) = (table.writable_layout()?, Head(Some(snapshot)));
    files.extend(table.manifests(&head)?.iter().chain(&changelog).map(|manifest| paths::manifest(&manifest.name)));
    for file in table.index_files(&head)? {
        files.insert(paths::index_file(&layout, &file)?);
    }
    let mut entries = table.live_files(&layout, &head, &Scope::Table)?;
    table.visit_entries(&changelog, |_, logged| {
        entries.extend_from_slice(logged);
        Ok(())
    })?;
    for entry in entries {
        files.insert(paths::data_file(&layout, &entry)?);
    }
    Ok(files)
}
