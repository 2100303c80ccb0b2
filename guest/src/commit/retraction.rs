//! What a commit needs in order to remove single rows from an append table.

use super::publisher::Attempt;
use crate::base::error::Result;
use crate::format::index::IndexFile;
use crate::format::manifest::Entry;
use crate::table::transaction::Transaction;

/// Finds the rows that transactions retract. It is called on every attempt, with the same ones.
pub trait Retractor {
    /// `added` are the files of the commit's other transactions. With `spares_stored`, only their rows can go.
    fn retract(
        &mut self,
        attempt: &mut Attempt,
        retracting: &[&Transaction],
        added: Vec<Entry>,
        spares_stored: bool,
    ) -> Result<Retracted>;
}

#[derive(Default)]
pub struct Retracted {
    /// The entries that delete stored files.
    pub removed: Vec<Entry>,
    /// What is left of those files, with their places in their buckets.
    pub copies: Vec<Entry>,
    /// What is left of the added files.
    pub added: Vec<Entry>,
    /// All index files, if they change.
    pub index: Option<Vec<IndexFile>>,
    /// How many of the rows to remove were not found.
    pub missing: u64,
}
