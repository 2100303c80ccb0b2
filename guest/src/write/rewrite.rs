//! Writes rows that were read from the table's files as new files, in other buckets.

use std::rc::Rc;

use arrow_array::ArrayRef;
use lakelet_contract::WriterSettings;

use super::buffer::WriteBuffer;
use super::{Setup, Start, Workspace};
use crate::base::env::Id;
use crate::base::error::Result;
use crate::format::manifest::Entry;
use crate::model::schema::Layout;
use crate::table::{Head, Table};

pub struct Rewriter(WriteBuffer);

/// Durable files on level 0, numbered after those of their buckets.
#[derive(Clone, Default)]
pub struct Rewritten {
    pub entries: Vec<Entry>,
    pub changelog: Vec<Entry>,
    pub paths: Vec<String>,
}

/// Writes what `feed` gives, under the owner's name. A failure leaves no file.
pub fn rewrite(
    table: &Table,
    layout: &Layout,
    (owner, head): (Id, &Head),
    workspace: &Workspace,
    feed: &mut dyn FnMut(&mut Rewriter) -> Result<()>,
) -> Result<Rewritten> {
    let setup = Rc::new(Setup::new(table, layout.clone(), workspace.clone(), &WriterSettings::default())?);
    // Two committers may hold the same message, so the owner alone is not unique.
    let stem = format!("{owner}-{:016x}", table.platform().random());
    let start = Start::at(table, head.clone());
    let failed_flushes = start.failed_flushes;
    let mut rewriter = Rewriter(WriteBuffer::new(setup, Id::random(&**table.platform()), stem, start));
    let done = feed(&mut rewriter).and_then(|()| rewriter.0.drain());
    if let Err(error) = done.and_then(|()| table.storage.flush_since(failed_flushes)) {
        rewriter.0.discard();
        return Err(error);
    }
    let files = rewriter.0.files;
    Ok(Rewritten { entries: files.entries, changelog: files.changelog, paths: files.paths })
}

impl Rewriter {
    /// Takes the table's columns, and then for a key table the row kinds. Without `buckets`, the layout gives them.
    pub fn write(&mut self, columns: Vec<ArrayRef>, buckets: Option<Vec<i32>>) -> Result<()> {
        self.0.write(columns, buckets)
    }
}
