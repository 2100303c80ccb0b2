//! Keeps out a partition whose folder some release of Java would look for under another name.

use std::collections::BTreeSet;

use super::publisher::Attempt;
use crate::base::error::{Error, Result};
use crate::format::manifest::Entry;
use crate::format::{floats, paths};
use crate::model::datum::Datum;
use crate::model::types::TypeKind;
use crate::table::{Scope, Table};

/// A partition that has files under our spelling already takes more.
pub fn check_spellings(table: &Table, Attempt { layout, head, .. }: &Attempt, added: &[Entry]) -> Result<()> {
    if !layout.partition_types.iter().any(|kind| matches!(kind, TypeKind::Float | TypeKind::Double)) {
        return Ok(());
    }
    for partition in added.iter().map(|entry| &entry.partition).collect::<BTreeSet<_>>() {
        for (place, value) in paths::partition_values(layout, partition)?.iter().enumerate() {
            let kind = &layout.partition_types[place];
            if !matches!(value, Datum::Float(value) if !floats::has_one_spelling(*value, *kind == TypeKind::Float)) {
                continue;
            }
            let stored = table.live_files(layout, head, &Scope::partitions(layout, [partition].into())?)?;
            let sample = stored.first().map(|entry| paths::data_file(layout, entry)).transpose()?;
            if !table.storage.inspect(sample.as_slice())?.iter().any(Option::is_some) {
                let text = paths::partition_name(layout, kind, value).unwrap_or_default();
                let message = format!(
                    "{text} cannot be a partition, since Java's releases may spell its folder in different ways and \
                    then cannot read the table; partition by a DECIMAL or STRING column instead"
                );
                return Err(Error::invalid(message).in_column(&layout.schema.partition_keys[place]));
            }
        }
    }
    Ok(())
}
