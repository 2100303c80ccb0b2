//! Changes a table's definition, after checking that its stored files allow the change.

use lakelet_contract::{AlterReport, AlterSettings, MergeSchemaSettings, Settings};

use super::after_commit::follow;
use super::compact::rewrite_retyped;
use crate::base::error::{Error, Result};
use crate::commit::{change_schema, iceberg, live_writers};
use crate::model::schema::{BTREE_COLUMNS, DATA_EVOLUTION, EngineOptions, Options, Producer, Schema};
use crate::model::types::Field;
use crate::rows::compute::{Rule, add_columns};
use crate::table::definition::{Alteration, Need, warnings};
use crate::table::read::{check_values, keep_stored_text, unmet_need, untyped_paths};
use crate::table::{Head, Table};
use crate::write::Workspace;

pub fn alter(table: &Table, changes: &[(String, String)]) -> Result<AlterReport> {
    let (settings, changes): (Vec<_>, Vec<_>) =
        changes.iter().cloned().partition(|(key, _)| key == live_writers::OVERRIDE);
    let AlterSettings { beside_live_writer } = Settings::from(settings).parse()?;
    let table = &table.beside_live_writer(beside_live_writer);
    follow(table, publish(table, |alteration| alteration.apply(&changes)))
}

pub fn merge_schema(table: &Table, mut columns: Vec<Field>, settings: Settings) -> Result<AlterReport> {
    let MergeSchemaSettings { deferred, beside_live_writer, write_compute } = settings.parse()?;
    if !write_compute.is_empty() {
        let mut all = [&table.schema_for_writers()?.fields[..], &columns].concat();
        let known = all.len();
        add_columns(&mut all, &Rule::parse_all(&write_compute, false)?)?;
        columns.extend(all.split_off(known));
    }
    let table = &table.beside_live_writer(beside_live_writer);
    if !deferred {
        let before = table.schema();
        let report =
            publish(table, |alteration| alteration.merge_schema(&[keep_stored_text(table, columns.clone())?]))?;
        let compaction = rewrite_retyped(table, &before, &Workspace::default());
        return follow(table, Ok(AlterReport { compaction, ..report }));
    }
    let columns = keep_stored_text(table, columns)?;
    let (head, old, checked) = (table.head()?, table.schema(), table.schema_for_writers()?);
    let inputs = [table.awaited_columns(), vec![columns]].concat();
    let mut alteration = Alteration::of(&old);
    alteration.merge_schema(&inputs)?;
    check_values(table, &head, &checked, &alteration.schema)?;
    table.await_columns(if alteration.changes.is_empty() { Vec::new() } else { inputs });
    let awaited = table.schema_for_writers()?;
    let untyped = untyped_paths(&awaited.fields).into_iter().map(|path| path.into_iter().map(str::to_owned).collect());
    Ok(AlterReport { untyped: Some(untyped.collect()), ..report(&awaited, &alteration.changes) })
}

fn publish(table: &Table, change: impl Fn(&mut Alteration) -> Result<()>) -> Result<AlterReport> {
    let mut changes = Vec::new();
    change_schema(table, |head, old| {
        let mut alteration = Alteration::of(old);
        change(&mut alteration)?;
        if head.0.is_some() {
            if let Some((key, need)) = unmet_need(table, head, old, &alteration.needs()?)? {
                let reason = match need {
                    Need::Unwritten(_) => {
                        "would erase the stored values of rows whose sequence is null; \
                        a column that has values can join only a group with a NOT NULL sequence column"
                    }
                    _ => "would change what stored rows mean until they are merged; run `lakelet compact --full` first",
                };
                return Err(Options::fault(&key, reason));
            }
            iceberg::check_alteration(table, head, old, &alteration.schema)?;
            check_indexed_types(table, head, old, &alteration.schema)?;
        }
        let rests = rests_on_files(old, &alteration);
        changes = alteration.changes;
        Ok((alteration.schema, rests))
    })?;
    Ok(report(&table.schema(), &changes))
}

/// Whether a commit that is under way could make the change wrong, or be made wrong by it.
fn rests_on_files(old: &Schema, alteration: &Alteration) -> bool {
    // What a table with snapshots forbids is allowed only while it has none.
    let Ok(needs) = alteration.needs() else { return true };
    let can_be_unmet = |(_, need): &(String, Need)| match need {
        Need::Merged(Some(id)) | Need::Unwritten(id) => old.has_key() && old.fields.iter().any(|field| field.id == *id),
        Need::Merged(None) => old.has_key(),
        Need::Compacted => true,
    };
    let logs_input = |schema| EngineOptions::new(schema).is_ok_and(|rules| rules.producer == Producer::Input);
    needs.iter().any(can_be_unmet) || logs_input(old) != logs_input(&alteration.schema)
}

/// A global index holds keys in its column's type, which Java's `BTreeIndexReader` would misread as the new one.
fn check_indexed_types(table: &Table, head: &Head, old: &Schema, new: &Schema) -> Result<()> {
    let index = if old.options.flag(DATA_EVOLUTION, false)? { table.index_files(head)? } else { Vec::new() };
    let indexed: Vec<_> = index.iter().filter_map(|file| Some(file.covered.as_ref()?.field_id)).collect();
    let stays = |was: &Field| new.fields.iter().any(|is| is.id == was.id && is.data_type.kind == was.data_type.kind);
    match old.fields.iter().find(|field| indexed.contains(&field.id) && !stays(field)) {
        Some(field) => {
            let message = format!("it has a global index; leave it out of `{BTREE_COLUMNS}` and compact first");
            Err(Error::invalid(message).in_column(&field.name))
        }
        None => Ok(()),
    }
}

fn report(schema: &Schema, changes: &[String]) -> AlterReport {
    AlterReport { schema_id: schema.id, changes: changes.to_vec(), warnings: warnings(schema), ..Default::default() }
}
