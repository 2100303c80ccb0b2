//! Reads some rows of files, and knows where each is stored, so that its other columns can be fetched later.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Int64Array};
use arrow_select::filter::filter;

use crate::base::error::Result;
use crate::format::deletion::Vector;
use crate::format::manifest::Entry;
use crate::rows::sort_merge::{Batch, Run};
use crate::table::read::{FileRows, Opened, Projection};

/// A row's origin is its file's number above these bits, and its position in that file.
pub const POSITION_BITS: u32 = 40;

/// Gives the rows of a file that are worth reading, in rising order.
pub type Choose<'a> = &'a dyn Fn(&mut Opened) -> Result<Vec<Range<usize>>>;

/// Over files that are read one after another.
pub struct Cursor<'a> {
    pub projection: &'a Projection,
    pub choose: Choose<'a>,
    /// Each with its number.
    pub files: VecDeque<(usize, Entry)>,
    pub batch_bytes: u64,
    /// Whether a `Batch` has the origins after its values.
    pub keeps_origins: bool,
    pub reading: Option<Reading>,
}

pub struct Reading {
    rows: FileRows,
    first_origin: i64,
    unread: VecDeque<Range<usize>>,
    masked: Vector,
}

impl Cursor<'_> {
    /// At least one unmasked row, with their origins and their file's level.
    pub fn next_rows(&mut self) -> Result<Option<(Vec<ArrayRef>, Int64Array, i32)>> {
        loop {
            self.projection.table.platform().check_cancelled()?;
            if let Some(mut file) = self.reading.take()
                && let Some(columns) = file.rows.next_columns(self.projection)?
            {
                let ((columns, origins), level) = (file.unmasked(columns)?, file.rows.level);
                // A decoder is large, and a merge may hold hundreds of small files.
                self.reading = (!file.unread.is_empty()).then_some(file);
                if origins.is_empty() {
                    continue;
                }
                return Ok(Some((columns, origins, level)));
            }
            let Some((number, entry)) = self.files.pop_front() else { return Ok(None) };
            let mut file = self.projection.open(vec![entry])?.remove(0);
            let mut ranges = (self.choose)(&mut file)?;
            ranges.retain(|range| !range.is_empty());
            if !ranges.is_empty() {
                self.reading = Some(Reading {
                    masked: std::mem::take(&mut file.masked),
                    rows: FileRows::new(self.projection, file, Some(&ranges), self.batch_bytes)?,
                    first_origin: (number as i64) << POSITION_BITS,
                    unread: ranges.into(),
                });
            }
        }
    }
}

impl Reading {
    fn unmasked(&mut self, columns: Vec<ArrayRef>) -> Result<(Vec<ArrayRef>, Int64Array)> {
        let (count, mut origins) = (columns[0].len(), Vec::with_capacity(columns[0].len()));
        while origins.len() < count
            && let Some(range) = self.unread.pop_front()
        {
            let end = range.end.min(range.start + count - origins.len());
            origins.extend(self.first_origin + range.start as i64..self.first_origin + end as i64);
            if end < range.end {
                self.unread.push_front(end..range.end);
            }
        }
        if self.masked.is_empty() {
            return Ok((columns, origins.into()));
        }
        let is_kept = |origin: &i64| !self.masked.contains((origin - self.first_origin) as u64);
        let kept: Vec<_> = origins.iter().map(is_kept).collect();
        let origins = origins.iter().zip(&kept).filter(|row| *row.1).map(|row| *row.0).collect();
        let kept = BooleanArray::from(kept);
        Ok((columns.iter().map(|column| Ok(filter(column, &kept)?)).collect::<Result<_>>()?, origins))
    }
}

impl Run for Cursor<'_> {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let Some((columns, origins, level)) = self.next_rows()? else { return Ok(None) };
        let mut batch = self.projection.batch(columns, level)?;
        batch.records.values.extend(self.keeps_origins.then(|| Arc::new(origins) as ArrayRef));
        Ok(Some(batch))
    }
}
