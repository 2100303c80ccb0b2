//! A merge into an append table, which replaces, masks or overlays the files that hold a matching row.

mod apply;
mod commit;
mod join;

use std::collections::BTreeMap;
use std::rc::Rc;

use lakelet_contract::MergeCounts;

pub use commit::commit_at;

use super::MergeSource;
use crate::base::env::Id;
use crate::base::error::Result;
use crate::format::deletion::Vector;
use crate::format::manifest::Entry;
use crate::model::schema::Layout;
use crate::table::{Deletions, Head, Scope, Span, Table};
use crate::write::{Workspace, check_members};

/// What a snapshot holds.
pub struct Stored {
    spans: Vec<Span>,
    deletions: Deletions,
}

impl Stored {
    pub fn at(table: &Table, layout: &Layout, head: &Head) -> Result<Self> {
        let spans = Span::all(layout, table.live_files(layout, head, &Scope::Table)?)?;
        Ok(Self { spans, deletions: Deletions::new(layout, &table.index_files(head)?)? })
    }

    fn masked(&self, table: &Table, span: &Span) -> Result<Vector> {
        Ok(self.deletions.read(&table.storage, &[&span.anchor().file.name])?.pop().unwrap_or_default())
    }
}

/// What a merge does to one snapshot.
#[derive(Default)]
pub struct FileChanges {
    pub removed: Vec<Entry>,
    pub added: Vec<Entry>,
    /// Files, each with the rows that are newly masked.
    pub masked: Vec<(Entry, Vector)>,
    /// The spans that had a match, each with the rows that were masked then.
    touched: Vec<(Span, Vector)>,
    pub counts: MergeCounts,
    /// The new files.
    pub paths: Vec<String>,
}

pub struct AppendMerge<'a> {
    table: &'a Table,
    source: &'a MergeSource,
    workspace: &'a Workspace,
    owner: Id,
    head: &'a Head,
    stored: Rc<Stored>,
}

impl<'a> AppendMerge<'a> {
    pub fn new(
        table: &'a Table,
        source: &'a MergeSource,
        workspace: &'a Workspace,
        owner: Id,
        head: &'a Head,
    ) -> Result<Self> {
        Ok(Self { table, source, workspace, owner, head, stored: Stored::at(table, &source.layout, head)?.into() })
    }

    /// Leaves the new files durable, or on a failure none.
    pub fn run(&self) -> Result<FileChanges> {
        let (mut changes, failed_flushes) = (FileChanges::default(), self.table.storage.failed_flushes());
        let done = self.join(&mut changes).and_then(|matches| {
            let files: Vec<_> = matches.by_span.keys().flat_map(|&span| &self.stored.spans[span].files).collect();
            check_members(self.table, &self.source.layout, &self.source.gaps.fields, &files)?;
            self.apply(&matches, &mut changes)
        });
        match done.and_then(|()| self.table.storage.flush_since(failed_flushes)) {
            Ok(()) => Ok(changes),
            Err(error) => {
                self.table.storage.discard(&changes.paths);
                Err(error)
            }
        }
    }

    /// Whether a later snapshot would give the same result: what matched is unchanged, and nothing new can match.
    pub fn holds_at(&self, head: &Head, changes: &FileChanges) -> Result<bool> {
        if head.id() == self.head.id() {
            return Ok(true);
        }
        let now = Stored::at(self.table, &self.source.layout, head)?;
        let (were, are) = (by_anchor(&self.stored.spans), by_anchor(&now.spans));
        for (span, masked) in &changes.touched {
            if are.get(&span.anchor().file.name) != Some(&span) || now.masked(self.table, span)? != *masked {
                return Ok(false);
            }
        }
        let mut may_match = false;
        for span in &now.spans {
            let name = &span.anchor().file.name;
            // A rollback can bring masked rows back.
            let is_known = were.get(name) == Some(&span)
                && (!self.stored.deletions.masks(name)
                    || self.stored.masked(self.table, span)?.is_subset(&now.masked(self.table, span)?));
            if !is_known && !may_match {
                self.visit_candidates(span, &now.masked(self.table, span)?, &mut |_, _| {
                    may_match = true;
                    Ok(())
                })?;
            }
        }
        Ok(!may_match)
    }
}

fn by_anchor(spans: &[Span]) -> BTreeMap<&String, &Span> {
    spans.iter().map(|span| (&span.anchor().file.name, span)).collect()
}
