//! What manifests tell of a column's values, as far as it can be trusted.

use std::collections::BTreeMap;

use super::Filter;
use crate::base::error::Result;
use crate::format::manifest::{Entry, Manifest};
use crate::format::paths::partition_values;
use crate::format::stats::{Claim, Stats};
use crate::model::datum::Datum;
use crate::model::schema::{Layout, row_id_field};
use crate::model::types::{Field, TypeKind};
use crate::rows::expression::{Clause, Test};

/// By the columns' places.
#[derive(Default)]
pub struct Known(BTreeMap<usize, Values>);

enum Values {
    One(Datum<'static>),
    Within(Claim),
}

impl Known {
    pub fn may_pass(&self, test: &Test, fields: &[Field]) -> bool {
        let kind = |place: usize| &fields[place].data_type.kind;
        let may_hold = |Clause { subject, values, null }: &Clause| match self.0.get(&subject.place) {
            _ if subject.map_key.is_some() => true,
            None => true,
            Some(Values::One(Datum::Null)) => *null,
            Some(Values::One(value)) => values.contains(value),
            Some(Values::Within(claim)) if *null && claim.nulls != Some(0) => true,
            // Some writers leave NaN out of the bounds, or take the zeros for one.
            Some(Values::Within(claim)) if matches!(kind(subject.place), TypeKind::Float | TypeKind::Double) => {
                match (&claim.least, &claim.greatest) {
                    (&Datum::Float(least), &Datum::Float(greatest)) if least <= greatest => {
                        values.contains(&Datum::Float(f64::NAN))
                            || values.meets(&Datum::Float(-(0.0 - least)), &Datum::Float(greatest + 0.0))
                    }
                    _ => true,
                }
            }
            Some(Values::Within(claim)) => values.meets(&claim.least, &claim.greatest),
        };
        let constant = |place| match self.0.get(&place) {
            Some(Values::One(value)) => value.repeat(kind(place), 1).ok(),
            _ => None,
        };
        test.may_pass(&may_hold, &constant)
    }

    /// `stats` are those of the columns `written`.
    fn add(&mut self, filter: &Filter, entry: &Entry, stats: &Stats, written: &[&Field]) {
        let kinds: Vec<_> = written.iter().map(|field| field.data_type.kind.clone()).collect();
        let Some(claims) = stats.claims(&kinds).filter(|_| stats.null_counts.len() == kinds.len()) else { return };
        for &place in filter.condition.columns() {
            let field = &filter.layout.fields()[place];
            let Some(at) = written.iter().position(|was| was.id == field.id) else { continue };
            if !reads_alike(&kinds[at], &field.data_type.kind) {
                continue;
            }
            let mut claim = claims[at].clone();
            // Java's `OrcSimpleStatsExtractor` takes these through the JVM's time zone.
            let is_moment = matches!(kinds[at], TypeKind::Date | TypeKind::Timestamp { .. });
            if is_moment && entry.file.name.ends_with(".orc")
                || matches!(kinds[at], TypeKind::Timestamp { precision: 7.., .. })
            {
                (claim.least, claim.greatest) = (Datum::Null, Datum::Null);
            }
            let are_null = claim.nulls == Some(entry.file.rows as i64);
            self.0.entry(place).or_insert(if are_null { Values::One(Datum::Null) } else { Values::Within(claim) });
        }
    }
}

/// Whether a stored value of one type is the same `Datum` when it is read as the other.
pub fn reads_alike(was: &TypeKind, is: &TypeKind) -> bool {
    let integers = [TypeKind::TinyInt, TypeKind::SmallInt, TypeKind::Int, TypeKind::BigInt];
    let [from, to] = [was, is].map(|kind| integers.iter().position(|integer| integer == kind));
    !is.is_nested() && (was == is || from.is_some() && from < to)
}

pub fn of_manifest(layout: &Layout, manifest: &Manifest) -> Known {
    let claims = manifest.partition_stats.claims(&layout.partition_types).unwrap_or_default();
    Known(layout.partition.iter().copied().zip(claims.into_iter().map(Values::Within)).collect())
}

pub fn of_partition(layout: &Layout, partition: &[u8]) -> Result<Known> {
    let values = partition_values(layout, partition)?.into_iter().map(Values::One);
    Ok(Known(layout.partition.iter().copied().zip(values).collect()))
}

pub fn of_file(filter: &Filter, entry: &Entry, by_values: bool) -> Result<Known> {
    let (layout, file) = (&filter.layout, &entry.file);
    let mut known = of_partition(layout, &entry.partition)?;
    // Under data evolution, another file may hold newer values of the same rows.
    if layout.evolves() {
        return Ok(known);
    }
    let schema = filter.table.schema_at(file.schema_id)?;
    let as_written = |place: usize| schema.fields.iter().find(|was| was.id == layout.fields()[place].id);
    if let Some(key) = layout.key.iter().map(|&place| as_written(place)).collect::<Option<Vec<_>>>() {
        known.add(filter, entry, &file.key_stats, &key);
    }
    if !by_values {
        return Ok(known);
    }
    let counted = match file.value_stats_columns.as_ref().or(file.write_columns.as_ref()) {
        Some(names) => names.iter().map(|name| schema.fields.iter().find(|field| field.name == *name)).collect(),
        None => Some(schema.fields.iter().collect::<Vec<_>>()),
    };
    known.add(filter, entry, &file.value_stats, &counted.unwrap_or_default());
    for &place in filter.condition.columns() {
        let field = &layout.fields()[place];
        if as_written(place).is_none() && field.id < row_id_field().id && !field.data_type.kind.is_nested() {
            known.0.entry(place).or_insert(Values::One(Datum::Null));
        }
    }
    Ok(known)
}
