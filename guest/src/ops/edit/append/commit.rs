//! Publishes a statement on an append table, which catches up with each head on which it is tried.

use std::collections::{BTreeMap, BTreeSet};

use lakelet_contract::{CommitReport, MergeCounts};

use super::Context;
use super::state::State;
use crate::base::env::Id;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::ranges::joined;
use crate::commit::change::{Added, Committed};
use crate::commit::folders::check_spellings;
use crate::commit::publisher::{Attempt, Draft, Kind, Outcome, Publisher, Step};
use crate::commit::rebase::Rebase;
use crate::commit::{rehearse, store_schema, validate};
use crate::format::deletion::Vector;
use crate::format::index::{DELETION_VECTORS, IndexFile};
use crate::format::manifest::{BucketId, Entry};
use crate::ops::edit::Edit;
use crate::table::transaction::note::{Note, Tally};
use crate::table::transaction::{Header, Profile, Transaction, copies, records};
use crate::table::{Deletions, Head, Scope, Table};

/// Why no snapshot is made.
enum Skipped {
    Unchanged,
    /// It is a repeat, or `clean` has voided its files.
    Again,
}

/// Gives nothing if the statement must be done again.
pub fn commit_at(edit: &Edit, head: &Head) -> Result<Option<Committed>> {
    let (table, workspace) = (&edit.session.table, edit.workspace);
    let (started, header) = (table.platform().ticks(), Header::begin(Id::random(&**table.platform()), head));
    if let Some(written) = edit.written {
        edit.request().check(table, (edit.layout, head), &[&written.transaction], Some(&Scope::Table))?;
        table.storage.flush_since(written.start.failed_flushes)?;
    }
    let scratch = workspace.scratch_or_memory(table);
    let context = Context::new(table, edit.layout, edit.clauses, scratch, workspace.own_memory())?;
    let mut state = State::new(&context, edit, header.id)?;
    let mut retries = 0;
    let outcome = (state.catch_up(head).and_then(|()| check_before_schema(edit, head, &state)))
        .and_then(|()| publish(edit, header, &mut state, &mut retries));
    let mut committed = match outcome {
        Ok(Outcome::Published(snapshot, draft)) => {
            if draft.changes_ledger() {
                let _ = copies::confirm(table, &snapshot);
            }
            let leased = edit.written.filter(|written| written.start.leased);
            table.storage.discard(leased.map(|it| records::lease_path(it.transaction.header.id)).as_slice());
            let (id, Tally { files, bytes, files_removed, .. }) = (Some(snapshot.id), draft.note.result);
            let report =
                CommitReport { snapshot: id, files, bytes, files_removed, visible: true, ..Default::default() };
            let buckets: BTreeSet<_> = appended(edit, &state).into_iter().map(Entry::bucket_id).collect();
            let added =
                if buckets.is_empty() { Added::Nothing } else { Added::To(Head(Some(*snapshot)).into(), buckets) };
            Committed { report, snapshot: id, added }
        }
        Ok(Outcome::Finished(Skipped::Unchanged)) => edit.unchanged(),
        Err(error) if error.kind == ErrorKind::UnknownOutcome => return Err(error),
        lost => {
            table.storage.discard(&state.paths());
            return lost.map(|_| None);
        }
    };
    let profile = edit.written.map_or(Profile::default(), |written| written.transaction.header.profile);
    committed.report.profile = profile.report(retries, 0, table.platform().nanos_since(started));
    committed.report.merge = Some(counts(edit, &state));
    Ok(Some(committed))
}

fn check_before_schema(edit: &Edit, head: &Head, state: &State) -> Result<()> {
    if edit.layout.schema.id <= edit.session.table.schema().id {
        return Ok(());
    }
    let losing = state.outcomes.iter().filter(|outcome| outcome.is_removed || !outcome.masks.is_empty());
    let removed = losing.map(|outcome| Entry { deletes: true, ..outcome.span.anchor().clone() });
    let added = state.outcomes.iter().flat_map(|outcome| &outcome.added).chain(appended(edit, state));
    let entries: Vec<_> = removed.chain(added.cloned()).collect();
    rehearse(&edit.table_of_written(), (edit.layout, head), (&entries, None), edit.workspace)
}

fn publish(edit: &Edit, header: Header, state: &mut State, retries: &mut u32) -> Result<Outcome<Skipped>> {
    let table = &edit.session.table;
    table.store()?;
    store_schema(table, &edit.layout.schema)?;
    let headers: Vec<_> = [header].into_iter().chain(edit.written.map(|written| written.transaction.header)).collect();
    let transactions: Vec<_> = headers.iter().copied().map(Transaction::empty).collect();
    let mut publisher = Publisher::new(table, &transactions, edit.session.timeout)?;
    publisher.indexes.workspace = edit.workspace.clone();
    let outcome = publisher.run(|mut attempt| {
        if edit.is_repeat(&attempt)? || !validate::is_open(table, &attempt, &header, &state.paths())? {
            return Ok(Step::Finish(Skipped::Again));
        }
        if attempt.layout.schema.id != edit.layout.schema.id {
            return Err(Error::conflict("the table was altered during this statement; nothing was committed"));
        }
        if let Some(written) = edit.written
            && !validate::is_open(table, &attempt, &written.transaction.header, &written.paths)?
        {
            return Err(Error::conflict("the written rows were cleaned away meanwhile; nothing was committed"));
        }
        state.catch_up(attempt.head)?;
        let mut draft = draft(edit, &mut attempt, header.id, state)?;
        draft.note.transactions = headers.iter().map(|header| header.id).collect();
        let is_empty = draft.entries.is_empty() && draft.index.is_none();
        Ok(if is_empty { Step::Finish(Skipped::Unchanged) } else { Step::Publish(draft.into()) })
    });
    table.storage.discard(&publisher.take_unused());
    *retries = publisher.retry.retries;
    outcome
}

fn appended<'a>(edit: &Edit<'a>, state: &'a State) -> Vec<&'a Entry> {
    state.appended().chain(edit.written.iter().flat_map(|written| &written.transaction.entries)).collect()
}

fn counts(edit: &Edit, state: &State) -> MergeCounts {
    let (counts, written) = (state.counts(), edit.written.map_or(0, |written| written.transaction.header.rows));
    MergeCounts { inserted: counts.inserted + written, ..counts }
}

fn draft(edit: &Edit, attempt: &mut Attempt, owner: Id, state: &State) -> Result<Draft> {
    let (table, request, counts) = (&edit.session.table, edit.request(), counts(edit, state));
    let appended = Rebase::default().place(table, attempt, &appended(edit, state), None)?;
    check_spellings(table, attempt, &appended)?;
    let added: Vec<_> = state.outcomes.iter().flat_map(|outcome| outcome.added.clone()).chain(appended).collect();
    let removed = removed_files(state);
    let changes_rows = counts.updated + counts.deleted > 0;
    let result = Tally {
        rows: edit.rows(counts),
        files: added.len() as u64,
        bytes: added.iter().map(|entry| entry.file.size).sum(),
        files_removed: removed.len() as u64,
    };
    Ok(Draft {
        series: request.series,
        keys: request.keys,
        // As in Java's `ConflictDetection.shouldBeOverwriteCommit`, so new columns under data evolution are an append.
        kind: if state.outcomes.iter().any(|it| it.is_removed || !it.masks.is_empty()) {
            Kind::Overwrite
        } else {
            Kind::Append
        },
        index: index_after(table, attempt, owner, state, &removed)?,
        entries: [removed, added].concat(),
        note: Note { result, changes_rows, statement: request.statement, ..Note::default() },
        ..Draft::default()
    })
}

pub(super) fn removed_files(state: &State) -> Vec<Entry> {
    let spans = state.outcomes.iter().filter(|outcome| outcome.is_removed).map(|outcome| &outcome.span);
    let files = spans.flat_map(|span| span.files.iter().chain(&span.blobs));
    files.map(|entry| Entry { deletes: true, ..entry.clone() }).collect()
}

/// All index files, if they change. The vectors are added to those of the head, so that statements on other rows of
/// the same files may race.
pub(super) fn index_after(
    table: &Table,
    attempt: &mut Attempt,
    owner: Id,
    state: &State,
    removed: &[Entry],
) -> Result<Option<Vec<IndexFile>>> {
    let mut buckets = BTreeMap::<BucketId, BTreeMap<String, Vector>>::new();
    for outcome in state.outcomes.iter().filter(|outcome| outcome.is_removed || !outcome.masks.is_empty()) {
        let (anchor, masks) = (outcome.span.anchor(), Some(outcome.masks.clone()).filter(|masks| !masks.is_empty()));
        buckets.entry(anchor.bucket_id()).or_default().extend(masks.map(|masks| (anchor.file.name.clone(), masks)));
    }
    let mut all = table.index_files(attempt.head)?;
    let (count, gone) = (all.len(), joined(removed.iter().filter_map(|entry| entry.file.row_ids()).collect()));
    let has_no_rows = |file: &IndexFile| {
        file.covered.iter().any(|it| gone.iter().any(|gone| gone.start <= it.ids.start && it.ids.end <= gone.end))
    };
    all.retain(|file| !attempt.layout.evolves() || !has_no_rows(file));
    let mut is_changed = all.len() < count;
    for (bucket, masked) in buckets {
        let is_its = |file: &IndexFile| file.kind == DELETION_VECTORS && file.bucket == bucket;
        let old = Deletions::new(attempt.layout, &all.iter().filter(|file| is_its(file)).cloned().collect::<Vec<_>>())?;
        if old.masked_files().next().is_none() && masked.is_empty() {
            continue;
        }
        let name = format!("index-{owner}-{:016x}", table.platform().random());
        let place = (&table.storage, attempt.layout, &bucket, name);
        if let Some(new) = old.rewrite(place, removed, masked, attempt.written)? {
            all.retain(|file| !is_its(file));
            all.extend(new);
            is_changed = true;
        }
    }
    Ok(is_changed.then_some(all))
}
