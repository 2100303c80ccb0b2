//! SQL's `MERGE INTO`: the stored rows that match the source are updated or removed, and its other rows inserted.
//!
//! A writer collects the source's rows, and the commit matches them. If another commit changes the matched rows
//! first, they are matched again. `append` changes the files of an append table. For a key table, `keyed` makes the
//! rows of an ordinary write.

mod append;
mod input;
mod keyed;
mod source;

use std::rc::Rc;

use lakelet_contract::{CommitReport, CommitSettings};

pub use input::MergeInput;
pub use source::MergeSource;

use self::keyed::{KeyedMerge, ReadSet};
use crate::base::error::{Error, ErrorKind, Result};
use crate::commit::change::{Added, Change, Committed};
use crate::commit::request::Request;
use crate::commit::{Session, retry_policy};
use crate::table::Head;
use crate::table::transaction::Profile;
use crate::write::Workspace;

pub fn commit(session: &Session, source: &MergeSource, workspace: &Workspace) -> Result<Committed> {
    let table = &session.table;
    let (started, mut retry) = (table.platform().ticks(), retry_policy(table, session.timeout)?);
    loop {
        if source.layout.has_key() {
            if let Some(mut committed) =
                table.at_head(None, |head| commit_keyed_at(session, head, source, workspace))?
            {
                committed.report.profile.retries += u64::from(retry.retries);
                return Ok(committed);
            }
        } else if let Some((snapshot, result, counts)) =
            table.at_head(None, |head| append::commit_at(session, head, source, workspace))?
        {
            let report = CommitReport {
                snapshot,
                rows: source.rows,
                files: result.files,
                bytes: result.bytes,
                files_removed: result.files_removed,
                visible: true,
                merge: Some(counts),
                profile: Profile::default().report(retry.retries, 0, table.platform().nanos_since(started)),
                ..CommitReport::default()
            };
            // No compaction follows a merge into an append table.
            return Ok(Committed { report, snapshot, added: Added::Nothing });
        }
        if !retry.wait() {
            return Err(Error::conflict("other writers changed the rows of this merge in each try"));
        }
    }
}

/// Gives nothing if the merge must be done again. The rows are committed as those of any write are.
fn commit_keyed_at(
    session: &Session,
    head: &Head,
    source: &MergeSource,
    workspace: &Workspace,
) -> Result<Option<Committed>> {
    let table = &session.table;
    let read_set = Rc::new(ReadSet::new(source, head)?);
    let (finished, counts) = KeyedMerge::new(table, source, workspace)?.run(&read_set, head)?;
    let request =
        Request { precondition: Some(read_set.clone()), ..Request::to_write(table, None, CommitSettings::default())? };
    let paths = finished.paths.clone();
    let change = Change::of_writer(session, request, finished, workspace.clone());
    match change.store_schema(&source.layout.schema).and_then(|()| change.commit()) {
        Ok(mut committed) => {
            (committed.report.rows, committed.report.merge) = (source.rows, Some(counts));
            Ok(Some(committed))
        }
        Err(error) if error.kind == ErrorKind::UnknownOutcome => Err(error),
        Err(error) => {
            table.storage.discard(&paths);
            if read_set.is_stale() { Ok(None) } else { Err(error) }
        }
    }
}

/// Restates a fault of rows that were to be inserted. `in_input` gives each one's index in the input.
fn not_inserted(error: Error, in_input: &dyn Fn(usize) -> i64) -> Error {
    if error.place.column.is_none() {
        return error;
    }
    let index = in_input(error.place.row.map_or(0, |row| row as usize - 1));
    Error { message: format!("the row matches none, and cannot be inserted: {}", error.message), ..error }
        .at_index(index as usize)
}
