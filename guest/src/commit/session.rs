//! What the commits of one committer share, and its questions about earlier commits.

use std::cell::RefCell;
use std::rc::Rc;

use super::history::History;
use super::request::check_keys;
use crate::base::error::Result;
use crate::table::transaction::keys::KeyCache;
use crate::table::{Head, Table};

#[derive(Clone)]
pub struct Session {
    pub table: Table,
    pub timeout: Option<i64>,
    /// Whether a commit of rows fails where it would wait for a turn.
    pub yields: bool,
    pub(super) key_cache: Rc<RefCell<KeyCache>>,
}

impl Session {
    pub fn new(table: &Table, timeout: Option<i64>) -> Self {
        Self { table: table.clone(), timeout, yields: false, key_cache: Rc::default() }
    }

    pub fn last_identifier(&self, user: &str) -> Result<Option<i64>> {
        self.table.at_head(None, |head| {
            let history = self.history_at(head)?;
            let last = history.last_commit(&self.table, user)?;
            last.map(|last| history.ledger().check_certain(last.snapshot).map(|()| last.identifier)).transpose()
        })
    }

    /// For each idempotency key, the snapshot that committed it, if one did.
    pub fn find_keys(&self, keys: &[String]) -> Result<Vec<Option<u64>>> {
        check_keys(keys)?;
        self.table.at_head(None, |head| self.find_keys_in(&self.history_at(head)?, keys))
    }

    pub fn find_keys_in(&self, history: &History, keys: &[String]) -> Result<Vec<Option<u64>>> {
        let found = history.ledger().keys.find(&self.table.storage, &mut self.key_cache.borrow_mut(), keys)?;
        found.iter().flatten().try_for_each(|&snapshot| history.ledger().check_certain(snapshot)).map(|()| found)
    }

    fn history_at(&self, head: &Head) -> Result<History> {
        let mut history = History::since([]);
        history.catch_up(&self.table, head).map(|()| history)
    }
}
