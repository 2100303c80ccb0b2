//! Tells whether a commit's idempotency keys or transactions have landed before, or can no longer land.

use std::collections::BTreeSet;

use super::{Change, Progress, Skipped};
use crate::base::env::Id;
use crate::base::error::{Error, Result};
use crate::commit::history::Status;
use crate::commit::publisher::Attempt;
use crate::commit::request::Replaces;
use crate::commit::validate::{self, Markers, check_fits, check_schemas};
use crate::format::manifest::Entry;
use crate::format::snapshot::BATCH_IDENTIFIER;
use crate::table::Scope;
use crate::table::transaction::Transaction;
use crate::table::transaction::note::{CommitInfo, Note};
use crate::table::transaction::records::{self, Rebased};

impl Change<'_> {
    /// Whether the commit that this one repeats had another count of rows, and not these very transactions.
    pub(super) fn differs_from(&self, attempt: &Attempt, first: &CommitInfo) -> bool {
        let has_landed = |one: &Transaction| matches!(attempt.history.status(&one.header), Status::Committed(_));
        first.result.rows != self.rows() && (self.transactions.is_empty() || !self.transactions.iter().all(has_landed))
    }

    pub(super) fn check_positions(&self, attempt: &Attempt) -> Result<()> {
        let positions = &attempt.history.ledger().positions;
        let Some(step) = self.request.moves.iter().find(|step| !step.starts_at(positions)) else { return Ok(()) };
        let message = format!("the table's position `{}` is not the one that this commit follows", step.name);
        Err(Error::conflict(message).for_setting("previous-position"))
    }

    /// Whoever else replaces all rows makes the positions untrue, so they are forgotten.
    pub(super) fn next_positions(&self, attempt: &Attempt) -> Vec<(String, Option<String>)> {
        match (&self.request.moves[..], &self.request.replaces) {
            ([], Replaces::Fixed(Scope::Table)) => {
                attempt.history.ledger().positions.keys().map(|name| (name.clone(), None)).collect()
            }
            (moves, _) => moves.iter().map(|step| (step.name.clone(), Some(step.to.clone()))).collect(),
        }
    }

    pub(super) fn duplicate_by_keys(&self, attempt: &Attempt, progress: &mut Progress) -> Result<Option<Skipped>> {
        let found = self.session.find_keys_in(attempt.history, &self.request.keys)?;
        let Some(&newest) = found.iter().flatten().max() else { return Ok(None) };
        if found.contains(&None) {
            return Err(Error::conflict("some of the idempotency keys are committed already, and others are not"));
        }
        let snapshot = self.table.snapshots(newest..=newest)?.pop().flatten();
        let result = snapshot.as_ref().map(Note::of).transpose()?.flatten().map(|note| note.result);
        let first = CommitInfo { identifier: BATCH_IDENTIFIER, snapshot: newest, result: result.unwrap_or_default() };
        // Rows are counted by commit, so the count tells only if that commit had these keys and no others.
        if result.is_some() && found.iter().all(|&id| id == Some(newest)) && self.differs_from(attempt, &first) {
            let cache = &mut self.session.key_cache.borrow_mut();
            progress.is_mismatch =
                attempt.history.ledger().keys.count(&self.table.storage, cache, newest)? == found.len();
        }
        Ok(Some(Skipped::Duplicate(Some(first))))
    }

    /// The transactions that can be committed on this head, and the latest duplicate among the others.
    pub(super) fn open_transactions(
        &self,
        attempt: &Attempt,
        progress: &mut Progress,
    ) -> Result<(Vec<&Transaction>, Option<Skipped>)> {
        let status = |transaction: &Transaction| attempt.history.status(&transaction.header);
        let any_unknown = self.transactions.iter().any(|transaction| status(transaction) == Status::Unknown);
        let in_use = if any_unknown && self.prepared { validate::in_use(self.table)? } else { BTreeSet::new() };
        let markers = any_unknown.then(|| Markers::read(self.table, progress.committer)).transpose()?;
        let (mut open, mut repeats) = (Vec::new(), Vec::new());
        for transaction in &self.transactions {
            let id = transaction.header.id;
            let refuse =
                |cause: &str| Err(Error::conflict(format!("transaction {id} {cause}; this call committed nothing")));
            let markers = markers.as_ref().filter(|_| status(transaction) == Status::Unknown);
            if let Status::Committed(landed) = status(transaction) {
                repeats.push(Some(landed));
            } else if in_use.contains(&id) {
                repeats.push(None);
            } else if self.prepared && markers.is_some_and(|markers| markers.may_be_settled(id)) {
                return refuse("may have been committed or aborted in a snapshot that has expired or was rolled back");
            } else if attempt.history.is_named_void(id) || markers.is_some_and(|markers| markers.is_swept(id)) {
                return refuse("was aborted, or expired and was cleaned");
            } else if self.table.platform().now() > transaction.header.expires_millis {
                return refuse("has expired");
            } else {
                check_schemas(self.table, attempt.layout, transaction)?;
                check_fits(attempt.layout, transaction)?;
                open.push(transaction);
            }
        }
        if any_unknown || self.prepared && !progress.files_checked {
            validate::check_files(self.table, attempt.layout, &open)?;
            progress.files_checked = true;
        }
        let latest = repeats.into_iter().max_by_key(|landed| landed.map(|landed| landed.snapshot));
        Ok((open, latest.map(Skipped::Duplicate)))
    }

    /// Leaves a marker for each prepared transaction whose files were copied. After a crash the originals are still
    /// there though the copies are committed, and without the marker they could be committed a second time.
    pub(super) fn mark_rebased(
        &self,
        attempt: &mut Attempt,
        progress: &mut Progress,
        ours: &[&Entry],
        added: &[Entry],
    ) -> Result<()> {
        let kept: BTreeSet<_> = added.iter().map(|entry| &entry.file.name).collect();
        let copied = ours.iter().filter(|original| self.prepared && !kept.contains(&original.file.name));
        for id in copied.filter_map(|original| Id::within(&original.file.name)) {
            if progress.marked.insert(id) {
                let path = records::rebased_path(id, progress.committer);
                attempt.written.push(path.clone());
                self.table.storage.put(&path, records::to_json(&Rebased {})?.into_bytes())?;
            }
        }
        Ok(())
    }
}
