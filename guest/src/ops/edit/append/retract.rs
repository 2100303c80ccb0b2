//! Removes the rows that a commit's transactions retract: from its own new files, and then from the stored ones.

use std::collections::BTreeSet;

use super::Context;
use super::bins::chosen;
use super::commit::{index_after, removed_files};
use super::state::State;
use super::wanted::Wanted;
use crate::base::env::Id;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_RETRACTED_ROWS;
use crate::commit::Session;
use crate::commit::publisher::Attempt;
use crate::commit::request::Request;
use crate::commit::retraction::{Retracted, Retractor};
use crate::format::manifest::Entry;
use crate::ops::edit::{ClauseText, Edit};
use crate::table::read::{Matches, visit_columns};
use crate::table::transaction::Transaction;
use crate::write::{Workspace, rewrite};

struct Retraction<'a> {
    context: &'a Context<'a>,
    workspace: &'a Workspace,
    owner: Id,
    state: State<'a>,
    /// What is left of the commit's own files, once the wanted rows are known.
    added: Option<Vec<Entry>>,
    /// The paths that the publisher has been told of.
    told: BTreeSet<String>,
}

/// Runs `commit` with what it needs for its retractions. New files bear the name of `owner`, one of its transactions.
pub fn retracting<T>(
    (session, workspace): (&Session, &Workspace),
    owner: Id,
    commit: impl FnOnce(&mut dyn Retractor) -> Result<T>,
) -> Result<T> {
    let table = &session.table;
    table.head()?;
    let (layout, identity) = (&table.writable_layout()?, &Request::to_write(table, None, Default::default())?);
    let clauses = &ClauseText::of_nothing().bind(layout)?;
    let edit = &Edit { session, layout, clauses, source: None, written: None, workspace, identity };
    let context = &Context::new(table, layout, clauses, workspace.scratch_or_memory(table), workspace.own_memory())?;
    let state = State::new(context, edit, owner)?;
    commit(&mut Retraction { context, workspace, owner, state, added: None, told: BTreeSet::new() })
}

impl Retractor for Retraction<'_> {
    fn retract(
        &mut self,
        attempt: &mut Attempt,
        retracting: &[&Transaction],
        added: Vec<Entry>,
        spares_stored: bool,
    ) -> Result<Retracted> {
        let Context { table, layout, .. } = self.context;
        if attempt.layout.schema.id != layout.schema.id {
            return Err(Error::conflict("the table was altered during this commit; nothing was committed"));
        }
        if self.added.is_none() {
            let files: Vec<_> = retracting.iter().flat_map(|transaction| transaction.entries.clone()).collect();
            if files.iter().map(|entry| entry.file.rows).fold(0, u64::saturating_add) > MAX_RETRACTED_ROWS {
                return Err(Error::invalid(format!(
                    "one commit removes at most {MAX_RETRACTED_ROWS} single rows of an append table; \
                    `delete-where` and `update` have no such limit"
                )));
            }
            // In one phase, they may still be on their way.
            table.storage.flush()?;
            let mut wanted = Wanted::read(self.context, files)?;
            let left = added.into_iter().map(|entry| self.cancel(attempt, &mut wanted, entry));
            (self.added, self.state.wanted) = (Some(left.collect::<Result<Vec<_>>>()?.concat()), Some(wanted));
        }
        let caught_up = if spares_stored { Ok(()) } else { self.state.catch_up(attempt.head) };
        attempt.written.extend(self.state.paths().into_iter().filter(|path| self.told.insert(path.clone())));
        caught_up?;
        let removed = removed_files(&self.state);
        Ok(Retracted {
            index: index_after(table, attempt, self.owner, &self.state, &removed)?,
            removed,
            copies: self.state.outcomes.iter().flat_map(|outcome| outcome.added.clone()).collect(),
            added: self.added.clone().unwrap_or_default(),
            missing: self.state.wanted.as_ref().map_or(0, Wanted::count) - self.state.taken().len(),
        })
    }
}

impl Retraction<'_> {
    /// Gives what is left of one of the commit's own files.
    fn cancel(&self, attempt: &mut Attempt, wanted: &mut Wanted, entry: Entry) -> Result<Vec<Entry>> {
        let Context { table, layout, .. } = self.context;
        let (fields, all) = (layout.fields(), Vec::from_iter(0..layout.fields().len()));
        let file = || (vec![entry.clone()], Default::default());
        let mut taken = wanted.cancelled.clone();
        if wanted.filter.as_ref().map_or(Ok(Matches::Some), |filter| filter.of_file(&entry))? != Matches::None {
            visit_columns(table, layout, file(), &all, &mut |rows| wanted.take(fields, &rows, &mut taken).map(drop))?;
        }
        if taken.len() == wanted.cancelled.len() {
            return Ok(vec![entry]);
        }
        let mut taken = std::mem::take(&mut wanted.cancelled);
        let left = rewrite(table, layout, (self.owner, attempt.head), self.workspace, &mut |rewriter| {
            visit_columns(table, layout, file(), &all, &mut |columns| {
                let mut gone = wanted.take(fields, &columns, &mut taken)?.into_iter().peekable();
                let stays = |row: &u32| gone.next_if(|(it, _)| *it == *row as usize).is_none();
                let rows: Vec<_> = (0..columns[0].len() as u32).filter(stays).collect();
                if rows.is_empty() { Ok(()) } else { rewriter.write(chosen(&columns[..all.len()], rows)?, None) }
            })
        })?;
        wanted.cancelled = taken;
        attempt.written.extend(left.paths);
        Ok(left.entries)
    }
}
