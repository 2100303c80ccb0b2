//! A commit that lands only directly after a given commit of its user, so that of several rivals exactly one does.

use lakelet_contract::{CommitReport, CommitSettings};

use super::Committer;
use crate::base::error::{Error, ErrorKind, Result};
use crate::commit::change::Change;
use crate::commit::request::Request;
use crate::commit::store_schema;
use crate::table::transaction::Transaction;
use crate::write::{Basis, Finished, TableWriter};

pub enum Part {
    /// Written by this committer, so its files are removed unless it is committed.
    Written(Box<Finished>),
    /// From a message, which stays prepared unless it is committed.
    Prepared(Transaction),
}

impl Part {
    /// The files to remove unless these are committed.
    pub fn own_paths(parts: &[Self]) -> Vec<String> {
        let paths = parts.iter().flat_map(|part| match part {
            Self::Written(finished) => &finished.paths[..],
            Self::Prepared(_) => &[],
        });
        paths.cloned().collect()
    }
}

impl Committer {
    /// Gives nothing if the user's last identifier is no longer `last`. Otherwise it makes a snapshot, even of no
    /// rows. Unless a written part is alone, it needs a lease. The compaction uses the workspace of `writer`.
    pub fn commit_if_last(
        &self,
        last: Option<i64>,
        identifier: i64,
        parts: Vec<Part>,
        writer: &TableWriter,
    ) -> Result<Option<CommitReport>> {
        let paths = Part::own_paths(&parts);
        match self.change_of((last, identifier), parts, writer).and_then(Change::commit) {
            Ok(committed) if !committed.is_duplicate() => {
                Ok(Some(self.after_commit(committed, &writer.workspace, None)))
            }
            Err(error) if error.kind == ErrorKind::UnknownOutcome => Err(error),
            unused => {
                self.session.table.storage.discard(&paths);
                unused.map(|_| None)
            }
        }
    }

    fn change_of(
        &self,
        (last, identifier): (Option<i64>, i64),
        parts: Vec<Part>,
        writer: &TableWriter,
    ) -> Result<Change<'_>> {
        let mut settings = CommitSettings::default();
        settings.identity.identifier = Some(identifier);
        let request =
            Request { follows: Some(last), ..Request::to_write(&self.session.table, self.user.clone(), settings)? };
        store_schema(&self.session.table, writer.schema())?;
        let (is_alone, mut transactions) = (parts.len() == 1, Vec::<Transaction>::new());
        for part in parts {
            let transaction = match part {
                Part::Written(only) if is_alone => {
                    return Ok(Change::of_writer(&self.session, request, *only, writer.workspace.clone()));
                }
                Part::Written(finished) if finished.basis != Basis::Any => {
                    return Err(Error::invalid("events that truncate or keep stored values cannot be beside messages"));
                }
                Part::Written(finished) => {
                    self.session.table.storage.flush_since(finished.start.failed_flushes)?;
                    // As for a message, the commit finds the hashes in the data files.
                    self.session.table.storage.discard(&finished.hashes.map(|index| index.written).unwrap_or_default());
                    finished.transaction
                }
                Part::Prepared(transaction) => transaction,
            };
            if transactions.iter().all(|earlier| earlier.header.id != transaction.header.id) {
                transactions.push(transaction);
            }
        }
        Ok(self.change(request, transactions))
    }

    /// Fails as a commit of these would, if they have expired, were aborted or no longer fit the table.
    pub fn check(&self, transactions: Vec<Transaction>) -> Result<()> {
        self.change(Request::to_write(&self.session.table, None, CommitSettings::default())?, transactions).check()
    }
}
