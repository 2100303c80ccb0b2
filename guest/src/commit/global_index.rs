//! Keeps global indexes true. Filtered reads through Java's `DataEvolutionGlobalIndexScanner` skip the rows that an
//! index lacks, so each commit covers its own.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array};

use super::publisher::{Attempt, Draft, Kind};
use crate::base::env::Id;
use crate::base::error::{Error, Result};
use crate::base::ranges::joined;
use crate::format::btree::BTreeWriter;
use crate::format::index::{BTREE, Covered, IndexFile};
use crate::format::manifest::{Entry, SOURCE_COMPACT};
use crate::format::paths;
use crate::model::datum::{Cells, Datum};
use crate::model::schema::{Layout, RowOrder};
use crate::model::types::{Field, TypeKind};
use crate::table::read::{Projection, TableRows};
use crate::table::{Head, Scope, Span, Table, overlap};
use crate::write::{Sorter, Workspace};

/// A file covers no more spans once it has so many rows, since one value's ids are in memory together.
const FILE_ROWS: i64 = 4 << 20;
const ON_UPDATE: &str = "global-index.column-update-action";

#[derive(Default)]
pub struct GlobalIndexes {
    pub workspace: Workspace,
    /// By column and data files. Their ids count from the start of the range, so they serve every attempt.
    built: BTreeMap<(i32, Vec<String>), IndexFile>,
    barriers: u64,
}

/// What a table's BTree indexes lack or have too much.
pub struct Gaps {
    kept: Vec<IndexFile>,
    /// Each a column, and spans whose ids adjoin.
    missing: Vec<(Field, Vec<Span>)>,
    pub are_none: bool,
}

impl GlobalIndexes {
    /// The draft's entries have their row ids.
    pub fn keep_true(&mut self, table: &Table, attempt: &mut Attempt, draft: &mut Draft, owner: Id) -> Result<()> {
        let Gaps { mut kept, missing, are_none } = gaps(table, attempt.layout, attempt.head, draft)?;
        if are_none {
            return Ok(());
        }
        // Past a barrier, `clean` may delete what earlier attempts built.
        if std::mem::replace(&mut self.barriers, attempt.history.barriers) != self.barriers {
            self.built.clear();
        }
        table.storage.flush()?;
        for (field, spans) in missing {
            let key = (field.id, spans.iter().flat_map(|span| &span.files).map(|it| it.file.name.clone()).collect());
            let mut file = match self.built.get(&key) {
                Some(file) => file.clone(),
                None => self.build(table, attempt, &field, &spans, owner)?,
            };
            file.covered.iter_mut().for_each(|covered| covered.ids = ids_of(&spans));
            self.built.insert(key, file.clone());
            kept.push(file);
        }
        draft.index = Some(kept);
        Ok(())
    }

    fn build(
        &self,
        table: &Table,
        attempt: &mut Attempt,
        field: &Field,
        spans: &[Span],
        owner: Id,
    ) -> Result<IndexFile> {
        let kind = &field.data_type.kind;
        let pairs = Layout::plain([kind.clone(), TypeKind::BigInt])?;
        let scratch = self.workspace.scratch_or_memory(table);
        let mut sorter = Sorter::new(&pairs, &RowOrder::by(&[0, 1]), &scratch, self.workspace.own_memory(), u64::MAX)?;
        let projection =
            Rc::new(Projection::new(table, attempt.layout, std::slice::from_ref(field), Default::default())?);
        let (mut rows, mut count) =
            (TableRows::new(&projection, spans.iter().flat_map(|it| it.files.clone()).collect())?, 0);
        while let Some(columns) = rows.next_columns()? {
            let ids = count..count + columns[0].len() as i64;
            count = ids.end;
            sorter.add(vec![with_one_nan(kind, &columns[0])?, Arc::new(Int64Array::from_iter_values(ids))])?;
        }
        let mut file = IndexFile {
            bucket: spans[0].anchor().bucket_id(),
            kind: BTREE.to_owned(),
            name: format!("btree-global-index-{owner}-{:016x}.index", table.platform().random()),
            size: 0,
            rows: count as u64,
            vectors: None,
            external_path: None,
            covered: Some(Covered { field_id: field.id, ..Covered::default() }),
        };
        let path = paths::index_file(attempt.layout, &file)?;
        let mut writer = BTreeWriter::new(table.storage.create(&path), kind.clone());
        attempt.written.push(path);
        sorter.finish(&mut |sorted| {
            let Some(sorted) = sorted else { return Ok(()) };
            let (values, ids) = (Cells::new(&sorted[0])?, sorted[1].as_primitive::<Int64Type>().values());
            ids.iter().enumerate().try_for_each(|(row, &id)| writer.add(&values.get(row), id as u64))
        })?;
        let (size, meta) = writer.finish()?;
        file.size = size;
        file.covered.iter_mut().for_each(|covered| covered.meta = Some(meta.clone()));
        Ok(file)
    }
}

/// Java's `KeySerializer` stores all NaNs as one value, which sorts last.
fn with_one_nan(kind: &TypeKind, column: &ArrayRef) -> Result<ArrayRef> {
    if !matches!(kind, TypeKind::Float | TypeKind::Double) {
        return Ok(column.clone());
    }
    let cells = Cells::new(column)?;
    let value = |row| match cells.get(row) {
        Datum::Float(value) if value.is_nan() => Datum::Float(f64::NAN),
        other => other,
    };
    crate::model::datum::column(kind, &(0..column.len()).map(value).collect::<Vec<_>>())
}

fn ids_of(spans: &[Span]) -> Range<i64> {
    spans[0].ids().start..spans[spans.len() - 1].ids().end
}

/// As the table will be once the draft is published on the head.
pub fn gaps(table: &Table, layout: &Layout, head: &Head, draft: &Draft) -> Result<Gaps> {
    let before = table.index_files(head)?;
    let field_of = |file: &IndexFile| file.covered.as_ref().filter(|_| file.kind == BTREE).map(|it| it.field_id);
    let columns: Vec<_> = match layout.schema.btree_columns()? {
        Some(places) => places.into_iter().map(|place| &layout.fields()[place]).collect(),
        None => layout.fields().iter().filter(|field| before.iter().any(|it| field_of(it) == Some(field.id))).collect(),
    };
    let all = draft.index.clone().unwrap_or(before.clone());
    let mut kept = Vec::new();
    for file in &all {
        let is_wanted = field_of(file).is_none_or(|id| columns.iter().any(|field| field.id == id));
        kept.extend((is_wanted && !is_outdated(table, layout, head, file, draft)?).then(|| file.clone()));
    }
    let mut missing = Vec::<(Field, Vec<Span>)>::new();
    let spans = if columns.is_empty() { Vec::new() } else { spans_after(table, layout, head, draft)? };
    for field in columns {
        let files = kept.iter().filter(|file| field_of(file) == Some(field.id));
        let covered = joined(files.filter_map(|file| Some(file.covered.as_ref()?.ids.clone())).collect());
        let is_covered = |ids: &Range<i64>| {
            covered.get(covered.partition_point(|it| it.end < ids.end)).is_some_and(|it| it.start <= ids.start)
        };
        for span in spans.iter().filter(|span| !is_covered(&span.ids())) {
            let goes_on = |(column, run): &&mut (Field, Vec<Span>)| {
                let (ids, is_beside) = (ids_of(run), run[0].anchor().partition == span.anchor().partition);
                column.id == field.id && is_beside && ids.end == span.ids().start && ids.end - ids.start < FILE_ROWS
            };
            match missing.last_mut().filter(goes_on) {
                Some((_, run)) => run.push(span.clone()),
                None => missing.push((field.clone(), vec![span.clone()])),
            }
        }
    }
    // Java's `IndexManifestFileHandler` refuses overlapping ranges of one column, so a file that covers part of a span
    // goes too.
    let is_rebuilt = |file: &IndexFile| {
        let ids = file.covered.as_ref().map(|covered| covered.ids.clone()).unwrap_or_default();
        missing.iter().any(|(field, run)| field_of(file) == Some(field.id) && overlap(&ids, &ids_of(run)))
    };
    if kept.iter().any(is_rebuilt) {
        kept.retain(|file| !is_rebuilt(file));
        let rest = Draft { entries: draft.entries.clone(), kind: draft.kind, index: Some(kept), ..Draft::default() };
        return gaps(table, layout, head, &rest).map(|gaps| Gaps { are_none: false, ..gaps });
    }
    Ok(Gaps { are_none: missing.is_empty() && kept.len() == all.len(), kept, missing })
}

fn spans_after(table: &Table, layout: &Layout, head: &Head, draft: &Draft) -> Result<Vec<Span>> {
    let (removed, added): (Vec<_>, Vec<_>) = draft.entries.iter().partition(|entry| entry.deletes);
    let removed: BTreeSet<_> = removed.into_iter().map(Entry::identity).collect();
    let mut live = table.live_files(layout, head, &Scope::Table)?;
    live.retain(|entry| !removed.contains(&entry.identity()));
    Span::all(layout, live.into_iter().chain(added.into_iter().cloned()).collect())
}

/// Whether the draft changes values that the file holds, or is a compaction that can join it with others.
fn is_outdated(table: &Table, layout: &Layout, head: &Head, file: &IndexFile, draft: &Draft) -> Result<bool> {
    let Some(covered) = file.covered.as_ref().filter(|_| !draft.restores) else { return Ok(false) };
    let action = layout.schema.options.text(ON_UPDATE).unwrap_or_default();
    let drops_partitions = file.kind != BTREE && action.eq_ignore_ascii_case("drop_partition_index");
    let first_new = head.0.as_ref().and_then(|parent| parent.next_row_id).unwrap_or(0);
    for Entry { file: data, partition, .. } in draft.entries.iter().filter(|entry| !entry.deletes) {
        // What is left of a partition's index would hide the rows that it lacks.
        let is_beside = |ids: &Range<i64>| drops_partitions && *partition == file.bucket.0 && ids.start < first_new;
        let Some(ids) = data.row_ids().filter(|ids| overlap(ids, &covered.ids) || is_beside(ids)) else { continue };
        if matches!(draft.kind, Kind::Compact) || data.source == Some(SOURCE_COMPACT) {
            if file.kind == BTREE && ids != covered.ids && ids.start <= covered.ids.start && covered.ids.end <= ids.end
            {
                return Ok(true);
            }
            continue;
        }
        for &id in covered.other_field_ids.iter().flatten().chain([&covered.field_id]) {
            if !table.has_column(data, id)? {
                continue;
            }
            if file.kind == BTREE || drops_partitions {
                return Ok(true);
            }
            let message = format!(
                "a changed column has a `{}` global index, which this build cannot make again; \
                `{ON_UPDATE}=DROP_PARTITION_INDEX` drops the index of their partition",
                file.kind
            );
            return Err(Error::unsupported(message).for_option(ON_UPDATE));
        }
    }
    Ok(false)
}
