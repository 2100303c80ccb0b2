//! Reports on a table's definition, snapshots and files.

use lakelet_contract::{
    Blocks, Column, Description, FileInfo, Files, FilesSettings, Log, LogSettings, Settings, SnapshotInfo, Support,
};

use crate::base::error::Result;
use crate::format::manifest::Entry;
use crate::format::paths;
use crate::format::snapshot::{BATCH_IDENTIFIER, Snapshot};
use crate::model::schema::Layout;
use crate::model::types::Field;
use crate::table::definition::{Obstacle, obstacles, row_rules, warnings};
use crate::table::read::{Filter, View};
use crate::table::transaction::note::Note;
use crate::table::{Point, Scope, Table};

const FEATURES: [&str; 12] = [
    "orc",
    "avro",
    "row-format",
    "vortex",
    "file-index",
    "global-index",
    "row-tracking",
    "merge",
    "blob",
    "iceberg",
    "sketches",
    "expressions",
];

pub fn describe(table: &Table) -> Result<Description> {
    let (head, _) = table.recent_head()?;
    let schema = table.schema();
    let column = |field: &Field| Column {
        name: field.name.clone(),
        r#type: field.data_type.kind.to_string(),
        nullable: field.data_type.nullable,
        default: field.default_value.clone(),
        comment: field.description.clone(),
    };
    Ok(Description {
        schema_id: schema.id,
        columns: schema.fields.iter().map(column).collect(),
        primary_key: schema.primary_keys.clone(),
        partition_by: schema.partition_keys.clone(),
        options: schema.options.0.clone(),
        comment: schema.comment.clone(),
        snapshot: head.0.as_ref().map(summary),
        warnings: warnings(&schema),
        row_rules: row_rules(&schema),
    })
}

pub fn support(table: &Table) -> Result<Support> {
    table.head()?;
    let found = obstacles(&table.schema());
    let obstacle = |Obstacle { error, blocks_reading }: &Obstacle| {
        let blocks = if *blocks_reading { Blocks::ReadAndWrite } else { Blocks::Write };
        lakelet_contract::Obstacle { option: error.place.option.clone(), message: error.to_string(), blocks }
    };
    Ok(Support {
        read: !found.iter().any(|obstacle| obstacle.blocks_reading),
        write: found.is_empty(),
        features: FEATURES
            .iter()
            .filter(|&&it| it != "vortex" || cfg!(feature = "vortex"))
            .map(|&it| it.into())
            .collect(),
        obstacles: found.iter().map(obstacle).collect(),
    })
}

pub fn log(table: &Table, settings: Settings) -> Result<Log> {
    let LogSettings { limit } = settings.parse()?;
    let limit = limit.unwrap_or(u64::MAX);
    let newest = table.head()?.id();
    let mut snapshots = Vec::new();
    table.walk_back(newest.saturating_sub(limit) + 1..=newest, |snapshot| {
        snapshots.push(summary(&snapshot));
        table.platform().check_cancelled().map(|()| true)
    })?;
    Ok(Log { snapshots })
}

fn summary(snapshot: &Snapshot) -> SnapshotInfo {
    SnapshotInfo {
        id: snapshot.id,
        kind: snapshot.commit_kind.clone(),
        time_millis: snapshot.time_millis,
        user: snapshot.commit_user.clone(),
        identifier: (snapshot.commit_identifier != BATCH_IDENTIFIER).then_some(snapshot.commit_identifier),
        schema_id: snapshot.schema_id,
        delta_rows: snapshot.delta_record_count,
        total_rows: snapshot.total_record_count,
        barrier: matches!(Note::of(snapshot), Ok(Some(Note { void: Some(_), .. }))),
    }
}

pub fn files(table: &Table, settings: Settings) -> Result<Files> {
    let FilesSettings { point, partition, filter, limit } = settings.parse()?;
    let point = Point::from_settings(point)?;
    let View { head, layout } = View::chosen(table, &point)?;
    let scope = Scope::from_settings(&layout, partition)?;
    let live = match Filter::from_settings(table, &layout, filter)? {
        Some(filter) => filter.plan(&head, &scope).map(|plan| (plan.files, Some(plan.skipped))),
        None => table.live_files(&layout, &head, &scope).map(|files| (files, None)),
    };
    let (mut entries, skipped) = live.map_err(|error| table.unless_overtaken(head.id(), point.tag(), error))?;
    entries.sort_by_cached_key(|entry| (paths::partition_values(&layout, &entry.partition).ok(), entry.bucket));
    entries.truncate(limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX));
    let files = entries.iter().map(|entry| file(&layout, entry)).collect::<Result<Vec<_>>>()?;
    Ok(Files { snapshot: head.0.map(|snapshot| snapshot.id), files, skipped })
}

fn file(layout: &Layout, entry: &Entry) -> Result<FileInfo> {
    let partition = paths::partition_texts(layout, &entry.partition)?.into_iter().collect();
    Ok(FileInfo {
        path: entry.file.external_path.clone().map_or_else(|| paths::data_file(layout, entry), Ok)?,
        partition,
        bucket: entry.bucket,
        level: entry.file.level,
        rows: entry.file.rows,
        bytes: entry.file.size,
        deleted_rows: entry.file.deleted_rows,
        min_sequence: entry.file.min_sequence,
        max_sequence: entry.file.max_sequence,
        schema_id: entry.file.schema_id,
    })
}
