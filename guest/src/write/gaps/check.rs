//! Refuses rows that lack a column in which the table has values. Schemas and statistics usually settle that without
//! reading data.

use std::collections::{BTreeMap, BTreeSet};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_select::filter::filter;

use super::keys::UpsertedKeys;
use super::{Effect, GapRules, Part, parts_of};
use crate::base::error::{Error, Result};
use crate::format::manifest::Entry;
use crate::model::datum::Cells;
use crate::model::schema::{BucketMode, Layout};
use crate::model::types::{Field, TypeKind};
use crate::rows::convert::{default_value, to_text};
use crate::table::read::visit_columns;
use crate::table::transaction::{Gap, Transaction};
use crate::table::{Head, Scope, Table};

/// For transactions that land on `head` in this order. `replaced` is what they overwrite.
pub fn check_gaps(
    table: &Table,
    (layout, head): (&Layout, &Head),
    transactions: &[&Transaction],
    replaced: Option<&Scope>,
) -> Result<()> {
    let keys_move = layout.mode == BucketMode::CrossPartition;
    let is_suspect = |it: &Transaction| !it.gaps.fields.is_empty() || older_schema(layout, it).is_some();
    if !layout.has_key() || replaced.is_some() && !keys_move || !transactions.iter().any(|it| is_suspect(it)) {
        return Ok(());
    }
    let gap_rules = GapRules::new(layout)?;
    // Each gap, with the last transaction that has it.
    let (mut gaps, mut partitions) = (BTreeMap::<i32, (Gap, usize)>::new(), BTreeSet::new());
    for (place, transaction) in transactions.iter().enumerate() {
        for gap in [transaction.gaps.fields.clone(), added_since(table, layout, &gap_rules, transaction)?].concat() {
            if gap.hits_own_rows && replaced.is_none() {
                refuse(layout, &gap_rules, gap)?;
            }
            let (known, last) = gaps.entry(gap.field_id).or_insert((gap, place));
            (known.is_sparse, *last) = (known.is_sparse && gap.is_sparse, place);
            partitions.extend(transaction.entries.iter().map(|entry| &entry.partition));
        }
    }
    if gaps.is_empty() {
        return Ok(());
    }
    let scope = if keys_move { Scope::Table } else { Scope::partitions(layout, partitions)? };
    let mut stored = Vec::new();
    table.visit_live(layout, head, &scope, |entry| {
        let goes = replaced.map_or(Ok(false), |scope| scope.holds(layout, &entry.partition, entry.bucket))?;
        stored.extend((!goes).then(|| entry.clone()));
        Ok(())
    })?;
    for (gap, last) in gaps.into_values() {
        let mut files: Vec<_> = stored.iter().collect();
        for entry in transactions[..last].iter().filter(|_| replaced.is_none()).flat_map(|it| &it.entries) {
            files.extend(scope.holds(layout, &entry.partition, entry.bucket)?.then_some(entry));
        }
        let lacking = transactions.iter().filter(|it| {
            older_schema(layout, it).is_some() || it.gaps.fields.iter().any(|its| its.field_id == gap.field_id)
        });
        let keys = match gap.is_sparse {
            true => UpsertedKeys::of(table, layout, lacking.flat_map(|it| it.entries.clone()).collect())?,
            false => None,
        };
        check_files(table, layout, &gap_rules, gap, &files, keys)?;
    }
    Ok(())
}

/// For a merge into an append table, which replaces the ROWs that it gives.
pub fn check_members(table: &Table, layout: &Layout, gaps: &[Gap], files: &[&Entry]) -> Result<()> {
    gaps.iter().try_for_each(|&gap| check_files(table, layout, &GapRules::new(layout)?, gap, files, None))
}

/// That of its files, if it adds rows and may have missed a column that was added meanwhile.
fn older_schema(layout: &Layout, transaction: &Transaction) -> Option<u64> {
    let adding = transaction.entries.iter().find(|entry| entry.file.deleted_rows != Some(entry.file.rows))?;
    Some(adding.file.schema_id).filter(|&id| id < layout.schema.id && !transaction.gaps.are_meant)
}

fn added_since(table: &Table, layout: &Layout, gap_rules: &GapRules, transaction: &Transaction) -> Result<Vec<Gap>> {
    let Some(id) = older_schema(layout, transaction) else { return Ok(Vec::new()) };
    let known = parts_of(&table.schema_at(id)?.fields);
    let is_known = |place: usize| known.contains_key(&layout.fields()[place].id);
    let added =
        gap_rules.parts.iter().filter(|(id, part)| !known.contains_key(id) && part.is_member == is_known(part.place));
    let harmful = added.filter(|(_, part)| gap_rules.effect(part, &is_known) != Effect::None);
    Ok(harmful.map(|(&field_id, _)| Gap { field_id, row: None, hits_own_rows: false, is_sparse: true }).collect())
}

/// With `keys`, only the stored rows of those count.
fn check_files(
    table: &Table,
    layout: &Layout,
    gap_rules: &GapRules,
    gap: Gap,
    files: &[&Entry],
    mut keys: Option<UpsertedKeys>,
) -> Result<()> {
    let Some(part) = gap_rules.parts.get(&gap.field_id) else { return Ok(()) };
    let column = &layout.fields()[part.place];
    // Absent values become the default, so that stored ones which equal it are safe.
    let default = default_value(column).filter(|_| !part.is_member && gap.row.is_some()).transpose()?;
    let mut unclear = Vec::new();
    for &entry in files {
        match claims_values(table, entry, column, gap.field_id, default.as_ref())? {
            Some(false) => {}
            Some(true) if keys.is_none() => return refuse(layout, gap_rules, gap),
            _ if keys.as_ref().map_or(Ok(true), |keys| keys.may_be_in(layout, entry))? => unclear.push(entry.clone()),
            _ => {}
        }
    }
    if unclear.is_empty() {
        return Ok(());
    }
    // Those of this commit may still be on their way.
    table.storage.flush()?;
    let kind = &column.data_type.kind;
    let default = default.map(|default| to_text(&default, kind)).transpose()?;
    keys.iter_mut().try_for_each(|keys| keys.read(table, layout))?;
    let places: Vec<_> = keys.iter().flat_map(|keys| keys.places.clone()).chain([part.place]).collect();
    visit_columns(table, layout, (unclear, Default::default()), &places, &mut |columns| {
        let values = &columns[places.len() - 1];
        let values = match &keys {
            Some(keys) => filter(values, &keys.contains(&columns)?)?,
            None => values.clone(),
        };
        let has_values = match &default {
            Some(default) => to_text(&values, kind)?.iter().flatten().any(|text| text != default.value(0)),
            None => has_values(&values, kind, part.is_member.then_some(gap.field_id)),
        };
        if has_values { refuse(layout, gap_rules, gap) } else { Ok(()) }
    })
}

/// Whether a file has values other than the default in the column, or in its member `id`, if its entry tells.
fn claims_values(
    table: &Table,
    Entry { file, .. }: &Entry,
    column: &Field,
    id: i32,
    default: Option<&ArrayRef>,
) -> Result<Option<bool>> {
    let schema = table.schema_at(file.schema_id)?;
    let Some(written) = schema.fields.iter().find(|field| field.id == column.id && file.has_column(&field.name)) else {
        return Ok(Some(false));
    };
    let has_member = |kind: &TypeKind| matches!(kind, TypeKind::Row(members) if members.iter().any(|it| it.id == id));
    if file.deleted_rows == Some(file.rows) || id != column.id && written.data_type.kind.find(&has_member).is_none() {
        return Ok(Some(false));
    }
    let described: Vec<_> = match &file.value_stats_columns {
        Some(names) => names.iter().map(|name| schema.fields.iter().find(|field| field.name == *name)).collect(),
        None => schema.fields.iter().map(Some).collect(),
    };
    let Some(place) = described.iter().position(|field| *field == Some(written)) else { return Ok(None) };
    let nulls = file.value_stats.null_counts.get(place).copied().flatten();
    if nulls == Some(file.rows as i64) {
        return Ok(Some(false));
    }
    let Some(default) = default else { return Ok((nulls.is_some() && id == column.id).then_some(true)) };
    if written.data_type.kind != column.data_type.kind || column.data_type.kind.is_nested() {
        return Ok(None);
    }
    let types: Option<Vec<_>> = described.iter().map(|field| Some(field.as_ref()?.data_type.kind.clone())).collect();
    let Some(claims) = types.and_then(|types| file.value_stats.claims(&types)) else { return Ok(None) };
    let default = Cells::new(default)?;
    Ok((claims[place].least == default.get(0) && claims[place].greatest == default.get(0)).then_some(false))
}

/// In the column itself, or else in the ROW member of this id.
fn has_values(array: &ArrayRef, kind: &TypeKind, member: Option<i32>) -> bool {
    match kind {
        _ if array.null_count() == array.len() => false,
        _ if member.is_none() => true,
        TypeKind::Row(members) => members
            .iter()
            .zip(array.as_struct().columns())
            .any(|(field, values)| has_values(values, &field.data_type.kind, member.filter(|&id| id != field.id))),
        TypeKind::Array(element) => has_values(array.as_list::<i32>().values(), &element.kind, member),
        TypeKind::Map(_, value) => has_values(array.as_map().values(), &value.kind, member),
        _ => false,
    }
}

/// A column that has been dropped is no longer at stake.
fn refuse(layout: &Layout, gap_rules: &GapRules, gap: Gap) -> Result<()> {
    const ALLOW: &str = "`--missing-columns null` (the setting `missing-columns=null`)";
    let Some(Part { place, path, is_member }) = gap_rules.parts.get(&gap.field_id) else { return Ok(()) };
    let whose = if gap.hits_own_rows { "earlier rows of this write have" } else { "the table has" };
    let has_default = layout.fields()[*place].default_value.is_some() && gap.row.is_some();
    let message = if *is_member {
        format!(
            "the input lacks this member, and could erase the values that {whose}; add it, or allow that with {ALLOW}"
        )
    } else if gap_rules.orders_group(*place) {
        format!(
            "the input lacks this column, which orders a sequence group, so the group's values could be ignored; \
            add it, or allow that with {ALLOW}"
        )
    } else if gap_rules.rules.sequence_fields.contains(place) {
        format!(
            "the input lacks this column of `sequence.field`, so its rows could lose to those that {whose}; \
            add it, keep the stored value with `merge`, or allow that with {ALLOW}"
        )
    } else {
        let outcome = if has_default { "the default" } else { "null" };
        format!(
            "the input lacks this column, and could erase the values that {whose}; \
            keep them with `merge`, or set them to {outcome} with {ALLOW}"
        )
    };
    let mut error = Error::invalid(message).in_column(path).for_setting("missing-columns");
    error.place.row = gap.row;
    Err(error)
}
