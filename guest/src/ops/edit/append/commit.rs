//! Runs a merge into an append table on one head, and publishes it unless the rows that it read have changed.

use std::collections::BTreeMap;

use lakelet_contract::MergeCounts;

use super::{AppendMerge, FileChanges};
use crate::base::env::Id;
use crate::base::error::{Error, ErrorKind, Result};
use crate::commit::publisher::{Attempt, Draft, Kind, Outcome, Publisher, Step};
use crate::commit::rebase::Rebase;
use crate::commit::{Session, store_schema, validate};
use crate::format::deletion::Vector;
use crate::format::index::{DELETION_VECTORS, IndexFile};
use crate::format::manifest::{BucketId, Entry};
use crate::ops::edit::MergeSource;
use crate::table::transaction::note::{Note, Tally};
use crate::table::transaction::{Header, Transaction};
use crate::table::{Deletions, Head, Table};
use crate::write::Workspace;

/// Gives the snapshot, if there is a new one, and the counts. Gives nothing if the merge must be done again.
pub fn commit_at(
    session: &Session,
    head: &Head,
    source: &MergeSource,
    workspace: &Workspace,
) -> Result<Option<(Option<u64>, Tally, MergeCounts)>> {
    let table = &session.table;
    let header = Header::begin(Id::random(&**table.platform()), head);
    let merge = AppendMerge::new(table, source, workspace, header.id, head)?;
    let changes = if source.rows == 0 { FileChanges::default() } else { merge.run()? };
    store_schema(table, &source.layout.schema).inspect_err(|_| table.storage.discard(&changes.paths))?;
    if changes.added.len() + changes.removed.len() + changes.masked.len() == 0 {
        return Ok(Some((None, Tally::default(), changes.counts)));
    }
    let transaction = Transaction { entries: changes.added.clone(), ..Transaction::empty(header) };
    let mut publisher = Publisher::new(table, std::slice::from_ref(&transaction), session.timeout)?;
    publisher.indexes.workspace = workspace.clone();
    let outcome = publisher.run(|mut attempt| {
        if attempt.layout.schema.id != source.layout.schema.id {
            return Err(Error::conflict("the table was altered during the merge"));
        }
        if !validate::is_open(table, &attempt, &header, &changes.paths)? || !merge.holds_at(attempt.head, &changes)? {
            return Ok(Step::Finish(()));
        }
        draft(table, &mut attempt, header.id, &changes).map(Step::Publish)
    });
    table.storage.discard(&publisher.take_unused());
    match outcome {
        Ok(Outcome::Published(snapshot, draft)) => Ok(Some((Some(snapshot.id), draft.note.result, changes.counts))),
        Err(error) if error.kind == ErrorKind::UnknownOutcome => Err(error),
        lost => {
            table.storage.discard(&changes.paths);
            lost.map(|_| None)
        }
    }
}

fn draft(table: &Table, attempt: &mut Attempt, owner: Id, changes: &FileChanges) -> Result<Box<Draft>> {
    let added = Rebase::default().place(table, attempt, &changes.added.iter().collect::<Vec<_>>(), None)?;
    let MergeCounts { updated, inserted, deleted } = changes.counts;
    let result = Tally {
        rows: updated + inserted + deleted,
        files: added.len() as u64,
        bytes: added.iter().map(|entry| entry.file.size).sum(),
        files_removed: changes.removed.len() as u64,
    };
    Ok(Box::new(Draft {
        // Streaming readers would take the copies in an append for new rows.
        kind: if updated + deleted > 0 { Kind::Overwrite } else { Kind::Append },
        entries: changes.removed.iter().map(|entry| Entry { deletes: true, ..entry.clone() }).chain(added).collect(),
        index: index_after(table, attempt, owner, changes)?,
        note: Note { transactions: vec![owner], result, ..Note::default() },
        ..Draft::default()
    }))
}

/// All index files, if they change. Other files' vectors are taken from the head, so that merges of those may race.
fn index_after(
    table: &Table,
    attempt: &mut Attempt,
    owner: Id,
    changes: &FileChanges,
) -> Result<Option<Vec<IndexFile>>> {
    let mut buckets = BTreeMap::<BucketId, BTreeMap<String, Vector>>::new();
    for (entry, vector) in &changes.masked {
        buckets.entry(entry.bucket_id()).or_default().insert(entry.file.name.clone(), vector.clone());
    }
    changes.removed.iter().for_each(|entry| _ = buckets.entry(entry.bucket_id()).or_default());
    let (mut all, mut is_changed) = (table.index_files(attempt.head)?, false);
    for (bucket, masked) in buckets {
        let is_its = |file: &IndexFile| file.kind == DELETION_VECTORS && file.bucket == bucket;
        let old = Deletions::new(attempt.layout, &all.iter().filter(|file| is_its(file)).cloned().collect::<Vec<_>>())?;
        let name = format!("index-{owner}-{:016x}", table.platform().random());
        let place = (&table.storage, attempt.layout, &bucket, name);
        if let Some(new) = old.rewrite(place, &changes.removed, masked, attempt.written)? {
            all.retain(|file| !is_its(file));
            all.extend(new);
            is_changed = true;
        }
    }
    Ok(is_changed.then_some(all))
}
