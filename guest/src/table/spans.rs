//! Under data evolution, the files that hold the same rows.

use std::cmp::Reverse;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Table;
use crate::base::error::{Error, Result};
use crate::format::manifest::{DataFile, Entry};
use crate::model::schema::Layout;

/// Without data evolution, each file is a span of its own.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Span {
    /// Newest first.
    pub files: Vec<Entry>,
    /// Each holds one column of some of the rows. By their first row, and then newest first.
    pub blobs: Vec<Entry>,
}

impl Span {
    /// In the order of their row ids.
    pub fn all(layout: &Layout, mut files: Vec<Entry>) -> Result<Vec<Self>> {
        if !layout.evolves() {
            return Ok(files.into_iter().map(Self::of).collect());
        }
        files.sort_by_cached_key(|Entry { file, .. }| {
            (file.first_row_id, Reverse((file.max_sequence, file.name.clone())))
        });
        let blobs: Vec<_> = files.extract_if(.., |entry| entry.file.holds_blobs()).collect();
        let mut spans = Vec::<Self>::new();
        for entry in files {
            let name = &entry.file.name;
            let ids = entry.file.row_ids().ok_or_else(|| Error::corrupt(name, "its manifest entry has no row id"))?;
            match spans.last_mut().filter(|span| span.ids().end > ids.start) {
                Some(span) if span.ids() == ids => span.files.push(entry),
                Some(span) => {
                    let other = &span.anchor().file.name;
                    return Err(Error::corrupt(name, format!("it has some rows of {other}, but not the same")));
                }
                None if ids.is_empty() => {}
                None => spans.push(Self::of(entry)),
            }
        }
        for entry in blobs {
            let ids = entry.file.row_ids().unwrap_or_default();
            let place = spans.partition_point(|span| span.ids().end < ids.end);
            match spans.get_mut(place).filter(|span| span.ids().start <= ids.start) {
                Some(span) => span.blobs.push(entry),
                None => return Err(Error::corrupt(&entry.file.name, "no one data file has all of its rows")),
            }
        }
        Ok(spans)
    }

    fn of(file: Entry) -> Self {
        Self { files: vec![file], blobs: Vec::new() }
    }

    /// The oldest file, under whose name the span's deletion vector is kept.
    pub fn anchor(&self) -> &Entry {
        &self.files[self.files.len() - 1]
    }

    pub fn ids(&self) -> Range<i64> {
        self.anchor().file.row_ids().unwrap_or_default()
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|entry| entry.file.size).fold(0, u64::saturating_add)
    }
}

pub fn overlap(one: &Range<i64>, other: &Range<i64>) -> bool {
    one.start < other.end && other.start < one.end
}

impl Table {
    pub fn has_column(&self, file: &DataFile, field_id: i32) -> Result<bool> {
        let schema = self.schema_at(file.schema_id)?;
        let field = schema.fields.iter().find(|field| field.id == field_id);
        Ok(field.is_some_and(|field| file.has_column(&field.name)))
    }
}
