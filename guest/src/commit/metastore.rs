//! The partitions that a commit brings and ends, for a Hive metastore that lists them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::publisher::{Draft, Kind};
use crate::base::error::Result;
use crate::format::manifest::Entry;
use crate::format::paths::{partition_folders, partition_name, partition_values};
use crate::model::schema::{IN_METASTORE, Layout};
use crate::table::{Head, Scope, Table};

/// Values by folder. A null and an empty text are two partitions to Paimon, but have one folder and one entry.
type Listed = BTreeMap<String, Vec<String>>;

/// Facts for the `publish` of a snapshot on `head`.
pub fn context(table: &Table, layout: &Layout, head: &Head, draft: &Draft) -> Result<Vec<(String, String)>> {
    if layout.partition.is_empty() || !layout.schema.options.flag(IN_METASTORE, false)? {
        return Ok(Vec::new());
    }
    let touched = |deletes: bool| {
        let entries = draft.entries.iter().filter(|entry| entry.deletes == deletes);
        listed(layout, entries.map(|entry| entry.partition.clone()).collect())
    };
    let written = touched(false)?;
    let mut dropped = if matches!(draft.kind, Kind::Overwrite) { touched(true)? } else { Listed::new() };
    dropped.retain(|folder, _| !written.contains_key(folder));
    keep_if_empty(&mut dropped, table, head, &draft.entries)?;
    // As in Java's `HiveCatalog`, all branches share one list.
    if !dropped.is_empty() {
        for branch in table.all_branches()?.iter().filter(|branch| branch.branch() != table.branch()) {
            keep_if_empty(&mut dropped, branch, &branch.head()?, &[])?;
        }
    }
    let actions = layout.schema.options.text("partition.mark-done-action").unwrap_or_default();
    if actions.to_lowercase().replace('_', "-").contains("done-partition") {
        dropped.extend(dropped.iter().filter_map(done_marker).collect::<Vec<_>>());
    }
    Ok(vec![("partitions-written".to_owned(), to_json(written)), ("partitions-dropped".to_owned(), to_json(dropped))])
}

/// Leaves the partitions that have no file once the deletions among `entries` are made.
fn keep_if_empty(partitions: &mut Listed, table: &Table, head: &Head, entries: &[Entry]) -> Result<()> {
    if partitions.is_empty() {
        return Ok(());
    }
    let layout = table.layout_at(table.schema().id)?;
    let removed: BTreeSet<_> = entries.iter().filter(|entry| entry.deletes).map(Entry::identity).collect();
    let mut remaining = BTreeSet::new();
    table.visit_live(&layout, head, &Scope::Table, |entry| {
        remaining.extend((!removed.contains(&entry.identity())).then(|| entry.partition.clone()));
        Ok(())
    })?;
    let remaining = listed(&layout, remaining)?;
    partitions.retain(|folder, _| !remaining.contains_key(folder));
    Ok(())
}

fn listed(layout: &Layout, partitions: BTreeSet<Vec<u8>>) -> Result<Listed> {
    let describe = |partition: &Vec<u8>| {
        let values = partition_values(layout, partition)?;
        let folder = format!("{}{}", layout.data_folder, partition_folders(layout, &values)?);
        let typed = layout.partition_types.iter().zip(&values);
        Ok((folder, typed.filter_map(|(kind, value)| partition_name(layout, kind, value)).collect()))
    };
    partitions.iter().map(describe).collect()
}

/// The entry by which Java's `AddDonePartitionAction` tells that a partition is complete.
fn done_marker((folder, values): (&String, &Vec<String>)) -> Option<(String, Vec<String>)> {
    let mut values = values.clone();
    values.last_mut()?.push_str(".done");
    Some((format!("{}.done/", folder.strip_suffix('/')?), values))
}

fn to_json(partitions: Listed) -> String {
    let describe = |(folder, values)| json!({"values": values, "folder": folder});
    partitions.into_iter().map(describe).collect::<Value>().to_string()
}
