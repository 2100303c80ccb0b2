//! Commits a writer's rows or prepared messages, truncates, and aborts.

mod after_commit;
mod conditional;
mod statements;

use lakelet_contract::{AbortReport, CommitReport, CommitterSettings, Millis, Settings, Size};

pub use conditional::Part;

use super::Writer;
use super::after_commit::follow;
use super::edit::retracting;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::limits::MAX_USER_BYTES;
use crate::commit::change::{Added, Change, Committed};
use crate::commit::request::Request;
use crate::commit::{Session, barrier};
use crate::table::Table;
use crate::table::transaction::{Transaction, message};
use crate::write::{TableWriter, Workspace, check_memory};

#[derive(Clone)]
pub struct Committer {
    session: Session,
    user: Option<String>,
    expires: bool,
    compacts: bool,
    compact_max_bytes: u64,
    compact_memory: Option<u64>,
}

impl Committer {
    pub fn new(table: &Table, settings: Settings) -> Result<Self> {
        Self::with(table, settings.parse()?)
    }

    pub(super) fn with(table: &Table, CommitterSettings { user, publish }: CommitterSettings) -> Result<Self> {
        let timeout = publish.timeout.map(|Millis(millis)| millis);
        let (expires, compacts) = (publish.expire.unwrap_or(true), publish.compact.unwrap_or(true));
        let compact_max_bytes = publish.compact_max_bytes.map_or(u64::MAX, |Size(bytes)| bytes);
        let compact_memory = publish.compact_memory.map(|Size(bytes)| check_memory(bytes)).transpose()?;
        if user.as_ref().is_some_and(|user| !(1..=MAX_USER_BYTES).contains(&user.len())) {
            return Err(Error::invalid(format!("a commit user's name has 1 to {MAX_USER_BYTES} bytes")));
        }
        let session = Session::new(&table.beside_live_writer(publish.beside_live_writer), timeout);
        Ok(Self { session, user, expires, compacts, compact_max_bytes, compact_memory })
    }

    /// One whose commits fail where they would wait for a turn. `has_yielded` tells that failure.
    pub fn yielding(&self) -> Self {
        let mut committer = self.clone();
        committer.session.yields = true;
        committer
    }

    pub fn commit_writer(&self, writer: &mut Writer, settings: Settings) -> Result<CommitReport> {
        let table = &self.session.table;
        if !writer.rows.table().is_same_handle(table) {
            return Err(Error::invalid("the writer and the committer must come from one table handle"));
        }
        let schema_before = table.schema();
        let committed = match writer.take_merge()? {
            Some(source) => self.commit_merge(&source, &writer.rows.workspace, settings)?,
            None if let Some(filter) = &writer.replaces => self.commit_overwrite(&mut writer.rows, filter, settings)?,
            None => self.commit_rows(&mut writer.rows, settings)?,
        };
        Ok(self.after_commit(committed, &writer.rows.workspace, Some(&schema_before)))
    }

    pub fn commit(&self, messages: &[Vec<u8>], settings: Settings) -> Result<CommitReport> {
        let table = &self.session.table;
        let request = self.request(settings)?;
        let change = self.change(request, message::decode(table.fingerprint(), messages)?);
        let committed = self.commit_change(change, &self.with_own_memory(&Workspace::default()))?;
        Ok(self.after_commit(committed, &Workspace::default(), None))
    }

    pub fn truncate(&self, settings: Settings) -> Result<CommitReport> {
        let request = Request::to_truncate(&self.session.table, self.user.clone(), settings.parse()?)?;
        let committed = Committed { added: Added::Nothing, ..self.change(request, Vec::new()).commit()? };
        Ok(self.after_commit(committed, &Workspace::default(), None))
    }

    pub fn abort(&self, messages: &[Vec<u8>]) -> Result<AbortReport> {
        let Session { table, timeout, .. } = &self.session;
        follow(table, barrier::abort(table, &message::decode(table.fingerprint(), messages)?, *timeout))
    }

    pub fn last_identifier(&self) -> Result<Option<i64>> {
        let user =
            self.user.as_ref().ok_or_else(|| Error::invalid("only a committer with a `user` has identifiers"))?;
        self.session.last_identifier(user)
    }

    pub fn find_keys(&self, keys: &[String]) -> Result<Vec<Option<u64>>> {
        self.session.find_keys(keys)
    }

    fn commit_rows(&self, writer: &mut TableWriter, settings: Settings) -> Result<Committed> {
        let table = &self.session.table;
        let request = self.request(settings).inspect_err(|_| writer.abort())?;
        let mut finished = writer.finish()?;
        let paths = std::mem::take(&mut finished.paths);
        let mut change = Change::of_writer(&self.session, request, finished, writer.workspace.clone());
        // The compaction that follows would lose its race too.
        change.keeps_turn = true;
        let result = change.store_schema(writer.schema()).and_then(|()| self.commit_change(change, &writer.workspace));
        let is_unused = match &result {
            Ok(committed) => committed.is_duplicate(),
            Err(error) => error.kind != ErrorKind::UnknownOutcome,
        };
        if is_unused {
            table.storage.discard(&paths);
        }
        result
    }

    fn commit_change(&self, change: Change, workspace: &Workspace) -> Result<Committed> {
        match change.retracting() {
            Some(owner) => retracting((&self.session, workspace), owner, |it| change.commit_with(Some(it))),
            None => change.commit(),
        }
    }

    fn request(&self, settings: Settings) -> Result<Request> {
        Request::to_write(&self.session.table, self.user.clone(), settings.parse()?)
    }

    /// A commit of prepared transactions.
    fn change(&self, request: Request, transactions: Vec<Transaction>) -> Change<'_> {
        Change::of_messages(&self.session, request, transactions, self.with_own_memory(&Workspace::default()))
    }

    /// Applies the setting `compact.memory`.
    fn with_own_memory(&self, workspace: &Workspace) -> Workspace {
        Workspace { memory: self.compact_memory.unwrap_or(workspace.memory), ..workspace.clone() }
    }
}
