//! Statements on a key table: finds the stored rows, and commits their changes as the rows of an ordinary write.
//!
//! The source's rows are sorted (`sought`). The files are cut into `sections`, in which jobs `find` rows by key or by
//! the condition (`search`). `apply` decides what becomes of each, `engine` what must be written for that, and
//! `read_set` whether a rival has made it wrong.

mod apply;
mod cursor;
mod engine;
mod find;
mod partitions;
mod read_set;
mod search;
mod sections;
mod sought;
mod spool;

use std::rc::Rc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, BooleanArray, Int64Array};
use arrow_select::filter::filter;
use lakelet_contract::{MergeCounts, Size, WriterSettings};

pub use search::work as find_rows;

use self::apply::{Applier, Output, changed, check_collision, check_schema};
use self::engine::Engine;
use self::read_set::ReadSet;
use self::search::{Pairs, Search};
use self::sections::{Others, sections};
use self::sought::{Sought, Spans, Unsorted, whole_key};
use super::{Edit, MergeSource};
use crate::base::env::Storage;
use crate::base::error::{Error, ErrorKind, Result};
use crate::commit::change::{Change, Committed};
use crate::commit::request::{Replaces, Request};
use crate::format::manifest::Entry;
use crate::model::types::{Field, TypeKind};
use crate::ops::compact::{Resources, postponed};
use crate::rows::sort_merge::retracts;
use crate::table::read::visit_columns;
use crate::table::{Deletions, Head, Scope, Table};
use crate::write::{Basis, Finished, Start, TableWriter, Workspace, rewrite};

/// One try of a statement.
struct Run<'a> {
    edit: &'a Edit<'a>,
    table: &'a Table,
    head: &'a Head,
    read_set: Rc<ReadSet>,
    scratch: Storage,
}

/// Gives nothing if the statement must be done again.
pub fn commit_at(edit: &Edit, head: &Head) -> Result<Option<Committed>> {
    let (table, read_set) = (&edit.session.table, Rc::new(ReadSet::new(edit, head)?));
    let run = Run { edit, table, head, read_set: read_set.clone(), scratch: edit.workspace.scratch_or_memory(table) };
    let mut request = edit.request();
    let (mut finished, mut counts) = match run.prepare(&mut request) {
        Err(_) if read_set.is_stale() => return Ok(None),
        prepared => prepared?,
    };
    counts.inserted += edit.written.map_or(0, |written| written.transaction.header.rows);
    finished.transaction.header.rows = edit.rows(counts);
    // A statement that changes nothing is right at the snapshot that it read.
    if !finished.transaction.entries.is_empty() || !matches!(request.replaces, Replaces::Nothing) {
        request.precondition = Some(read_set.clone());
    }
    let paths = std::mem::take(&mut finished.paths);
    let change = Change::of_writer(edit.session, request, finished, edit.workspace.clone());
    match change.store_schema(&edit.layout.schema).and_then(|()| change.commit()) {
        Ok(mut committed) => {
            if committed.is_duplicate() {
                table.storage.discard(&paths);
            } else {
                committed.report.merge = Some(counts);
                let unused = edit.written.and_then(|written| written.hashes.as_ref());
                unused.into_iter().for_each(|hashes| table.storage.discard(&hashes.written));
            }
            Ok(Some(committed))
        }
        Err(error) if error.kind == ErrorKind::UnknownOutcome => Err(error),
        Err(error) => {
            table.storage.discard(&paths);
            if read_set.is_stale() { Ok(None) } else { Err(error) }
        }
    }
}

impl Run<'_> {
    /// Gives a transaction that is right while the read set is unchanged. Its paths are those that this try wrote.
    /// A failure leaves no file.
    fn prepare(&self, request: &mut Request) -> Result<(Finished, MergeCounts)> {
        let Edit { layout, source, written, workspace, .. } = *self.edit;
        if written.is_some() {
            // In one phase, its files may still be on their way.
            self.table.storage.flush()?;
        }
        if partitions::removes_partitions(self.edit)? {
            let counts = self.remove_partitions(request)?;
            return Ok((
                written.map_or_else(|| self.write(&mut |_| Ok(())), |written| Ok(self.lent(written)))?,
                counts,
            ));
        }
        if let Some(written) = written {
            let is_safe = Engine::new(layout)?.forgets_deletes();
            let sought = (!is_safe).then(|| self.sort_written(&written.transaction.entries)).transpose()?;
            let (mut counts, mut finished) = (MergeCounts::default(), self.lent(written));
            let deletes =
                rewrite(self.table, layout, (written.transaction.header.id, self.head), workspace, &mut |rewriter| {
                    self.apply(sought.as_ref(), Output::Rewriter(rewriter)).map(|applied| counts = applied)
                })?;
            finished.transaction.entries.splice(..0, deletes.entries);
            finished.transaction.changelog.splice(..0, deletes.changelog);
            return Ok((Finished { paths: deletes.paths, ..finished }, counts));
        }

        let sought = source.map(|source| self.sort_source(source)).transpose()?;
        let (key, mut counts) = (whole_key(layout), MergeCounts::default());
        let mut finished = if changed(self.edit).iter().any(|place| key.contains(place)) {
            let mut moves = self.unsorted(layout.fields(), &|place| place)?;
            counts = self.apply(sought.as_ref(), Output::Moves(&mut moves))?;
            self.settle(&moves.sort(&check_collision)?)?
        } else {
            self.write(&mut |writer| {
                self.apply(sought.as_ref(), Output::Writer(writer)).map(|applied| counts = applied)
            })?
        };
        let takes_source = self.edit.clauses.merge.as_ref().is_some_and(|merge| merge.set.is_none());
        let source = source.filter(|_| takes_source && counts.updated > 0);
        finished.transaction.gaps.fields = source.map(|source| source.gaps.fields.clone()).unwrap_or_default();
        Ok((finished, counts))
    }

    /// An overwrite's transaction for one try. Its files stay the caller's, and the commit finds their hashes in them.
    fn lent(&self, written: &Finished) -> Finished {
        let start = Start { head: self.head.clone(), ..written.start.clone() };
        Finished { transaction: written.transaction.clone(), paths: Vec::new(), start, hashes: None, basis: Basis::Any }
    }

    fn remove_partitions(&self, request: &mut Request) -> Result<MergeCounts> {
        let (edit, spans) = (self.edit, Spans::default());
        self.read_set.forget_keys();
        let mut files = self.files(&spans, self.read_set.others())?;
        let scope = partitions::choose(edit, &mut files)?;
        if !files.is_empty() || edit.written.is_some() {
            (request.replaces, request.truncates) = (Replaces::Fixed(scope), edit.written.is_none());
        }
        let known = partitions::count(edit, self.head, &mut files)?;
        let mut applier = Applier::new(edit, &self.read_set, Output::Nowhere)?;
        let search = Search { text: None, ..self.search(None, Vec::new()) };
        search.run(sections(edit.layout, files, &spans, Others::All)?, &mut |pairs| applier.apply(pairs))?;
        Ok(MergeCounts { deleted: known.saturating_add(applier.counts.deleted), ..applier.counts })
    }

    fn apply(&self, sought: Option<&Sought>, output: Output) -> Result<MergeCounts> {
        let mut applier = Applier::new(self.edit, &self.read_set, output)?;
        let search = self.search(sought, applier.wanted());
        self.run(&search, self.read_set.others(), &mut |pairs| applier.apply(pairs)).map(|()| applier.counts)
    }

    /// Writes the rows that change their keys.
    fn settle(&self, moves: &Sought) -> Result<Finished> {
        let all = (0..self.edit.layout.fields().len()).collect();
        let search = Search { text: None, ..self.search(Some(moves), all) };
        for batch in 0..moves.count() {
            self.read_set.add_keys(&moves.batch(batch)?, &|place| place)?;
        }
        self.write(&mut |writer| {
            let mut applier = Applier::new(self.edit, &self.read_set, Output::Writer(writer))?;
            self.run(&search, Others::None, &mut |pairs| applier.settle(pairs))
        })
    }

    fn search<'s>(&'s self, sought: Option<&'s Sought>, wanted: Vec<usize>) -> Search<'s> {
        let Edit { layout, workspace, clauses, .. } = *self.edit;
        let text = clauses.rest.as_ref().map(|_| &clauses.text);
        Search { table: self.table, layout, head: self.head, workspace, scratch: &self.scratch, text, sought, wanted }
    }

    fn run(&self, search: &Search, others: Others, visit: &mut dyn FnMut(&Pairs) -> Result<()>) -> Result<()> {
        let spans = search.sought.map(|sought| sought.spans.clone()).unwrap_or_default();
        self.read_set.add_spans(&spans);
        search.run(sections(self.edit.layout, self.files(&spans, others)?, &spans, others)?, visit)
    }

    /// Those that may hold the statement's rows, which must all have their buckets.
    fn files(&self, spans: &Spans, others: Others) -> Result<Vec<Entry>> {
        let Edit { layout, workspace, session, .. } = *self.edit;
        let files = sections::files(self.table, (layout, self.head), spans, others)?;
        let waiting: Vec<_> = files.iter().filter(|entry| entry.bucket < 0).collect();
        if waiting.is_empty() {
            return Ok(files);
        }
        // Their writer is about to do this too, unless it has died.
        if layout.schema.options.flag("postpone.batch-write-fixed-bucket", true)? {
            let mut resources = Resources::unbounded(workspace.clone(), session.timeout);
            postponed::place(self.table, (&Scope::partitions_of(layout, waiting)?, None), &mut resources)?;
            self.read_set.make_stale();
        }
        let message = "some rows that this statement may match still wait for their buckets; run `compact` first";
        Err(Error::invalid(message).for_option("bucket"))
    }

    fn write(&self, feed: &mut dyn FnMut(&mut TableWriter) -> Result<()>) -> Result<Finished> {
        let (layout, workspace) = (self.edit.layout, self.edit.workspace);
        let mut settings = WriterSettings::default();
        settings.rows.memory = Some(Size((workspace.own_memory() / 2).max(1 << 20)));
        let Workspace { scratch, pool, .. } = workspace.clone();
        let mut writer = TableWriter::new(self.table, settings, scratch, pool)?;
        let finished = feed(&mut writer).and_then(|()| writer.finish()).inspect_err(|_| writer.abort())?;
        check_schema(&writer, layout).inspect_err(|_| self.table.storage.discard(&finished.paths))?;
        Ok(finished)
    }

    fn unsorted(&self, fields: &[Field], slot_of: &dyn Fn(usize) -> usize) -> Result<Unsorted> {
        let kinds: Vec<TypeKind> = fields.iter().map(|field| field.data_type.kind.clone()).collect();
        Unsorted::new(self.edit.layout, kinds, slot_of, (&self.scratch, self.edit.workspace.own_memory()))
    }

    /// Each row's number is its index in the input.
    fn sort_source(&self, source: &MergeSource) -> Result<Sought> {
        let slot_of = |place| source.places.iter().position(|&kept| kept == place).unwrap_or(0);
        let (mut unsorted, mut next) = (self.unsorted(source.fields(), &slot_of)?, 0);
        for batch in 0..source.batches.count() {
            let columns = source.batches.get(batch)?;
            let numbers = next..next + columns[0].len() as i64;
            next = numbers.end;
            self.read_set.add_keys(&columns, &slot_of)?;
            unsorted.add(columns, Int64Array::from_iter_values(numbers))?;
        }
        unsorted.sort(&|earlier, later| match source.deletes && source.fields().len() == source.keys {
            true => Ok(()),
            false => {
                let message = format!("input row {} has the same key as this one", earlier + 1);
                Err(Error::invalid(message).at_index(later as usize))
            }
        })
    }

    /// The rows that an overwrite adds. Their numbers are below 0, since their places in the input are lost.
    fn sort_written(&self, files: &[Entry]) -> Result<Sought> {
        let (layout, table) = (self.edit.layout, &self.edit.table_of_written());
        let (mut unsorted, mut next) = (self.unsorted(layout.fields(), &|place| place)?, i64::MIN);
        let all = Vec::from_iter(0..layout.fields().len());
        visit_columns(table, layout, (files.to_vec(), Deletions::default()), &all, &mut |columns| {
            let kinds = columns[all.len()].as_primitive::<Int8Type>().values();
            let adds = BooleanArray::from(kinds.iter().map(|&kind| !retracts(kind)).collect::<Vec<_>>());
            let added = |column: &ArrayRef| Ok(filter(column, &adds)?);
            let columns = columns[..all.len()].iter().map(added).collect::<Result<Vec<_>>>()?;
            let numbers = next..next + columns[0].len() as i64;
            next = numbers.end;
            self.read_set.add_keys(&columns, &|place| place)?;
            unsorted.add(columns, Int64Array::from_iter_values(numbers))
        })?;
        unsorted.sort(&|_, _| Ok(()))
    }
}
