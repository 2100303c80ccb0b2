//! Changes the rows that matched: by copying their files, by masking them, or by a file of the changed columns.

use std::rc::Rc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, BooleanArray, new_null_array};
use arrow_select::filter::filter;
use arrow_select::interleave::interleave;

use super::join::Matches;
use super::{AppendMerge, FileChanges};
use crate::base::error::{Error, Result};
use crate::format::deletion::Vector;
use crate::format::manifest::SOURCE_APPEND;
use crate::model::schema::{EngineOptions, Layout, lineage_fields};
use crate::model::types::Field;
use crate::table::Span;
use crate::table::read::{Projection, TableRows};
use crate::write::{Destination, RollingWriter, rewrite};

/// Hears a span's rows as they are after the update, with the first one's position, and which of them matched.
type Visit<'a> = dyn FnMut(Vec<ArrayRef>, u64, &[bool]) -> Result<()> + 'a;

fn positions(columns: &[ArrayRef]) -> &[i64] {
    columns[0].as_primitive::<Int64Type>().values()
}

impl AppendMerge<'_> {
    pub(super) fn apply(&self, matches: &Matches, changes: &mut FileChanges) -> Result<()> {
        let (source, layout) = (self.source, &self.source.layout);
        if !source.deletes && source.fields().len() == source.keys {
            changes.counts.updated = 0;
        }
        for &number in matches.by_span.keys() {
            let span = &self.stored.spans[number];
            changes.touched.push((span.clone(), self.stored.masked(self.table, span)?));
        }
        let touched = changes.touched.clone();
        let spans = || touched.iter().zip(matches.by_span.values());
        if changes.counts.updated + changes.counts.deleted == 0 {
            return Ok(());
        }
        if layout.evolves() && !source.deletes {
            return spans().try_for_each(|((span, _), batches)| self.write_columns(span, (matches, batches), changes));
        }
        let masks = EngineOptions::new(&layout.schema)?.deletion_vectors;
        for ((span, masked), batches) in spans() {
            let mut matched = Vector::new();
            for &batch in batches.iter().filter(|_| masks) {
                matched.extend(positions(&matches.batches.get(batch)?).iter().map(|&position| position as u64));
            }
            if masks && (layout.evolves() || matched.len() + masked.len() < span.anchor().file.rows) {
                changes.masked.push((span.anchor().clone(), matched));
            } else {
                changes.removed.push(span.anchor().clone());
            }
        }
        if masks && source.deletes {
            return Ok(());
        }

        let written = if layout.tracks_rows() { layout.with_lineage() } else { layout.clone() };
        let mut copies = rewrite(self.table, &written, (self.owner, self.head), self.workspace, &mut |rewriter| {
            spans().try_for_each(|((span, masked), batches)| {
                self.visit_updated(span, written.fields(), (matches, batches), &mut |columns, first, matched| {
                    let is_kept = |(position, &is_match): (u64, &bool)| {
                        if is_match { !source.deletes } else { !masks && !masked.contains(position) }
                    };
                    let kept = BooleanArray::from((first..).zip(matched).map(is_kept).collect::<Vec<_>>());
                    let columns = columns.iter().map(|column| Ok(filter(column, &kept)?)).collect::<Result<_>>()?;
                    if kept.true_count() == 0 { Ok(()) } else { rewriter.write(columns, None) }
                })
            })
        })?;
        for entry in copies.entries.iter_mut().filter(|_| layout.tracks_rows()) {
            entry.file.name_columns(&written);
            entry.file.min_sequence =
                touched.iter().map(|(span, _)| span.anchor().file.min_sequence).min().unwrap_or(0);
        }
        changes.added.extend(copies.entries);
        changes.paths.extend(copies.paths);
        Ok(())
    }

    /// One file over all of the span's rows, with only the columns that the source gives.
    fn write_columns(&self, span: &Span, matches: (&Matches, &[usize]), changes: &mut FileChanges) -> Result<()> {
        let mut places = self.source.places[self.source.keys..].to_vec();
        places.sort_unstable();
        let layout: Layout = self.source.layout.with_only(&places);
        if let Some(&blob) = layout.blob_places().first() {
            return Err(Error::unsupported("this build cannot update a BLOB").in_column(&layout.fields()[blob].name));
        }
        let destination = Destination {
            stem: format!("{}-{:016x}", self.owner, self.table.platform().random()),
            bucket: span.anchor().bucket_id(),
            total_buckets: span.anchor().total_buckets,
            level: 0,
            source: SOURCE_APPEND,
            memory: self.workspace.own_memory(),
        };
        let mut output =
            RollingWriter::new(&self.table.storage, &layout, layout.file_options(0)?, destination).in_one_file();
        self.visit_updated(span, layout.fields(), matches, &mut |columns, _, _| {
            output.add(columns, &mut changes.paths)
        })?;
        for mut entry in output.finish(&mut changes.paths)? {
            entry.file.name_columns(&layout);
            entry.file.first_row_id = Some(span.ids().start);
            changes.added.push(entry);
        }
        Ok(())
    }

    fn visit_updated(
        &self,
        span: &Span,
        fields: &[Field],
        (matches, batches): (&Matches, &[usize]),
        visit: &mut Visit,
    ) -> Result<()> {
        let (source, [_, sequence]) = (self.source, lineage_fields());
        let projection = Rc::new(Projection::new(self.table, &source.layout, fields, Default::default())?);
        let mut rows = TableRows::new(&projection, span.files.clone())?;
        let (mut batches, mut held, mut first) = (batches.iter(), Vec::<Vec<ArrayRef>>::new(), 0);
        while let Some(mut columns) = rows.next_columns()? {
            self.table.platform().check_cancelled()?;
            let end = first + columns[0].len() as i64;
            held.retain(|batch| positions(batch).last() >= Some(&first));
            while held.last().is_none_or(|batch| positions(batch).last() < Some(&end))
                && let Some(&batch) = batches.next()
            {
                held.push(matches.batches.get(batch)?);
            }
            // For each row, the array that has its values, and its place there. The stored one is first.
            let mut picks: Vec<_> = (0..columns[0].len()).map(|row| (0, row)).collect();
            for (array, batch) in (1..).zip(&held) {
                let [from, to] = [first, end].map(|edge| positions(batch).partition_point(|&position| position < edge));
                (from..to).for_each(|row| picks[(positions(batch)[row] - first) as usize] = (array, row));
            }
            for (column, field) in columns.iter_mut().zip(fields) {
                let given = source.fields()[source.keys..].iter().position(|given| given.id == field.id);
                let values = |batch: &Vec<ArrayRef>| match given {
                    Some(place) => batch[place + 1].clone(),
                    None => new_null_array(column.data_type(), batch[0].len()),
                };
                if given.is_some() || field.id == sequence.id {
                    let arrays: Vec<_> = [column.clone()].into_iter().chain(held.iter().map(values)).collect();
                    *column = interleave(&arrays.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>(), &picks)?;
                }
            }
            visit(columns, first as u64, &picks.iter().map(|(array, _)| *array > 0).collect::<Vec<_>>())?;
            first = end;
        }
        Ok(())
    }
}
