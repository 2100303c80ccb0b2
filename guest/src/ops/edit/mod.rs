//! The statements that change stored rows: delete, update, merge, and an overwrite by a condition.
//!
//! All four are cases of SQL's `MERGE INTO`, whose `clauses` say what becomes of each row. A statement is one commit,
//! and is done again if another commit changes its rows first. `append` changes the files of an append table. For a
//! key table, `keyed` makes the rows of an ordinary write.

mod append;
mod clauses;
mod input;
mod keyed;
mod matching;
mod once;
mod source;
mod statements;

use lakelet_contract::{CommitReport, MergeCounts};

pub use append::{retracting, work as edit_files};
pub use clauses::{ClauseText, Clauses};
pub use input::MergeInput;
pub use keyed::find_rows;
pub use source::MergeSource;
pub use statements::{delete_where, update};

use crate::base::error::{Error, Result};
use crate::commit::change::{Added, Committed};
use crate::commit::request::{Replaces, Request};
use crate::commit::{Session, retry_policy};
use crate::model::schema::Layout;
use crate::table::{Head, Table};
use crate::write::{Finished, Workspace};

#[derive(Clone, Copy)]
pub struct Edit<'a> {
    pub session: &'a Session,
    pub layout: &'a Layout,
    pub clauses: &'a Clauses,
    /// Present exactly if `clauses.merge` is.
    pub source: Option<&'a MergeSource>,
    /// An overwrite's new rows, which follow the deletes. Their files are the caller's to discard.
    pub written: Option<&'a Finished>,
    pub workspace: &'a Workspace,
    /// Only its user, identifier and keys count.
    pub identity: &'a Request,
}

impl Edit<'_> {
    pub fn commit(&self) -> Result<Committed> {
        self.commit_once().map_err(|error| self.session.table.conflict_if_gone(error))
    }

    fn commit_once(&self) -> Result<Committed> {
        let table = &self.session.table;
        let (started, mut retry) = (table.platform().ticks(), retry_policy(table, self.session.timeout)?);
        loop {
            if let Some(repeat) = self.earlier_commit()? {
                return Ok(repeat);
            }
            if let Some(mut committed) = table.at_head(None, |head| self.commit_at(head))? {
                if committed.is_duplicate() && self.has_identity() {
                    return Ok(self.earlier_commit()?.unwrap_or(committed));
                }
                if committed.snapshot.is_none() && self.has_identity() {
                    committed = self.record_identity()?;
                }
                let report = &mut committed.report;
                report.rows = report.merge.map_or(report.rows, |counts| self.rows(counts));
                report.profile.retries += u64::from(retry.retries);
                report.profile.commit_ms = table.platform().nanos_since(started) as f64 / 1e6;
                return Ok(committed);
            }
            if !retry.wait() {
                let message = "other writers changed the rows of this statement in each try; nothing was committed";
                return self.earlier_commit()?.ok_or_else(|| Error::conflict(message));
            }
        }
    }

    /// Gives nothing if the statement must be done again.
    fn commit_at(&self, head: &Head) -> Result<Option<Committed>> {
        if self.layout.has_key() { keyed::commit_at(self, head) } else { append::commit_at(self, head) }
    }

    /// It can read the files of `written`, whose schema may be stored only once nothing refuses the statement.
    fn table_of_written(&self) -> Table {
        self.session.table.knowing(&self.layout.schema)
    }

    pub fn request(&self) -> Request {
        Request {
            series: self.identity.series.clone(),
            keys: self.identity.keys.clone(),
            moves: Vec::new(),
            follows: None,
            replaces: Replaces::Nothing,
            read_snapshot: None,
            truncates: false,
            statement: Some(self.clauses.text.digest),
            precondition: None,
        }
    }

    /// The count that the snapshot records: of the input's rows, or without an input of the changed ones.
    pub fn rows(&self, counts: MergeCounts) -> u64 {
        self.input_rows().unwrap_or(counts.updated + counts.deleted)
    }

    fn input_rows(&self) -> Option<u64> {
        self.source.map(|source| source.rows).or(self.written.map(|written| written.transaction.header.rows))
    }

    /// The result of a statement that changes no row.
    pub fn unchanged(&self) -> Committed {
        let report = CommitReport { visible: true, merge: Some(MergeCounts::default()), ..CommitReport::default() };
        Committed { report, snapshot: None, added: Added::Nothing }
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
