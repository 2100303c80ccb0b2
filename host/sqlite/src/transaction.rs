//! A transaction's rows. They wait in a journal, because `ROLLBACK TO` discards some rows and a writer can only abort all.

use std::time::Instant;

use lakelet::contract::Description;
use lakelet::{Committer, Options, Report, Settings, Table, Writer};
use lakelet_plugin::{Failure, Result};

use crate::connection::Connection;
use crate::edits::{Edits, Update, refusal};
use crate::journal::Journal;

/// The checker is aborted after this many bytes, before it would write files.
const CHECKED_BYTES: usize = 256 << 10;
/// A draft compacts after this many commits, or its reads would grow ever slower.
const DRAFT_COMMITS: u32 = 32;
/// In the journal, it separates lines that have different columns. JSON never holds this byte.
const NEW_INPUT: u8 = 0x1e;

/// How to reach the table and write to it.
pub struct Target {
    pub location: String,
    pub options: Options,
    pub writer: Settings,
}

impl Target {
    /// Opens the table as a draft, whose commits nobody else sees. With one thread, a bad row fails the call that gives it.
    fn open_draft(&self) -> Result<Table> {
        Ok(Table::open(&self.location, &self.options.clone().draft(true).threads(1))?)
    }
}

pub struct Transaction {
    pub edits: Edits,
    target: Target,
    journal: Journal,
    /// The new rows of the running UPDATE. They follow all its deletes, or `SET id = id + 1` would delete its own rows.
    updated: Journal,
    /// The journal's length at each savepoint.
    savepoints: Vec<u64>,
    /// Where the journal's first delete starts.
    first_delete: Option<u64>,
    /// A writer that only checks rows, and the bytes that it holds.
    checker: Option<(Writer, usize)>,
    draft: Option<Draft>,
    /// The columns that the journal's last lines leave out, if that is known.
    left_out: Option<Vec<usize>>,
    /// The oldest snapshot that the transaction has read, where 0 is an empty table.
    read_snapshot: Option<u64>,
    /// Whether its rows may derive from what it read, and so could undo a concurrent writer's change.
    depends_on_read: bool,
    began: Instant,
}

/// Rows that a writer has taken. Dropping them aborts it.
pub struct Staged {
    writer: Writer,
    committer: Committer,
    /// Present if a change to their keys since this snapshot is a conflict.
    pub read_snapshot: Option<u64>,
    pub began: Instant,
}

impl Staged {
    pub fn commit(mut self) -> Result<Report> {
        let settings = self.read_snapshot.iter().fold(Settings::new(), |all, id| all.with("read-snapshot", id));
        Ok(self.committer.commit_writer(&mut self.writer, &settings)?)
    }
}

/// A private copy of the table with the journal's first `journal_length` bytes committed,
/// from which the transaction reads its own writes.
struct Draft {
    table: Table,
    journal_length: u64,
    commits: u32,
}

impl Transaction {
    pub fn new(edits: Edits, mut target: Target) -> Self {
        target.writer = edits.writer_settings(&target.writer);
        let (journal, updated) = Default::default();
        Self {
            edits,
            target,
            journal,
            updated,
            savepoints: Vec::new(),
            first_delete: None,
            checker: None,
            draft: None,
            left_out: None,
            read_snapshot: None,
            depends_on_read: false,
            began: Instant::now(),
        }
    }

    pub fn has_changes(&self) -> bool {
        self.journal.len() + self.updated.len() > 0
    }

    /// Takes the description of the table that a scan is about to read.
    pub fn note_read(&mut self, description: &Description) {
        self.read_snapshot.get_or_insert(description.snapshot.as_ref().map_or(0, |snapshot| snapshot.id));
    }

    pub fn add_insert(&mut self, line: &[u8], left_out: &[usize], connection: &Connection) -> Result<()> {
        self.check_merges()?;
        self.add(line, left_out, connection)?;
        self.depends_on_read = self.depends_on_read || self.read_snapshot.is_some() && self.edits.replaces_values();
        Ok(())
    }

    pub fn add_delete(&mut self, line: &[u8], connection: &Connection) -> Result<()> {
        let start = self.add(line, &[], connection)?;
        self.first_delete.get_or_insert(start);
        self.depends_on_read = true;
        Ok(())
    }

    /// Gives where the line starts.
    fn add(&mut self, line: &[u8], left_out: &[usize], connection: &Connection) -> Result<u64> {
        self.end_update()?;
        self.check(line, connection)?;
        let start = self.journal.len();
        self.separate_inputs(left_out)?;
        self.journal.append(line).map(|()| start)
    }

    /// Starts a new input when the omitted columns change. The component checks for missing columns
    /// once for each input, so complete rows would hide the incomplete ones.
    fn separate_inputs(&mut self, left_out: &[usize]) -> Result<()> {
        if self.left_out.as_deref() != Some(left_out) {
            if self.journal.len() > 0 && self.edits.has_key() {
                self.journal.append(&[NEW_INPUT])?;
            }
            self.left_out = Some(left_out.to_vec());
        }
        Ok(())
    }

    /// One commit folds a delete and a later row of its key into that row, which then merges with the stored one.
    fn check_merges(&self) -> Result<()> {
        if self.first_delete.is_none() || self.edits.replaces_rows() {
            return Ok(());
        }
        let cause = "its merge engine could bring deleted values back; commit first";
        Err(refusal("INSERT after DELETE in one transaction", cause))
    }

    pub fn add_update(&mut self, update: &Update, connection: &Connection) -> Result<()> {
        let removal = update.removal.as_deref().unwrap_or_default();
        self.check(&[removal, &update.row].concat(), connection)?;
        self.separate_inputs(&[])?;
        self.depends_on_read = true;
        self.journal.append(removal)?;
        self.updated.append(&update.row)
    }

    /// SQLite does not say when a statement ends. But it reads all rows before it updates one,
    /// so whatever it asks for next shows that the UPDATE is over.
    fn end_update(&mut self) -> Result<()> {
        let length = self.journal.len();
        self.updated.replay(0, |lines| self.journal.append(lines)).inspect_err(|_| self.journal.truncate(length))?;
        self.updated.truncate(0);
        Ok(())
    }

    /// Makes a bad value fail its own statement. A statement that commits at once needs no such help.
    fn check(&mut self, lines: &[u8], connection: &Connection) -> Result<()> {
        if connection.database.is_autocommit() {
            return Ok(());
        }
        let (mut writer, mut bytes) = match self.checker.take() {
            Some(checker) => checker,
            None => (self.target.open_draft()?.writer(&self.target.writer)?, 0),
        };
        let checked = writer.write_json_lines(lines);
        bytes += lines.len();
        if checked.is_err() || bytes > CHECKED_BYTES {
            writer.abort()?;
            bytes = 0;
        }
        self.checker = Some((writer, bytes));
        // The checker's count of rows is not the statement's.
        checked.map_err(|error| Failure { row: None, ..error.into() })
    }

    pub fn savepoint(&mut self, level: usize) -> Result<()> {
        self.end_update()?;
        // Lower levels that are unknown were opened before this table joined the transaction.
        self.savepoints.resize(level, 0);
        self.savepoints.push(self.journal.len());
        Ok(())
    }

    /// `None` rolls back to the transaction's start.
    pub fn roll_back_to(&mut self, level: Option<usize>) {
        let length = level.and_then(|level| self.savepoints.get(level)).copied().unwrap_or(0);
        self.savepoints.truncate(level.map_or(0, |level| level + 1));
        self.updated.truncate(0);
        self.journal.truncate(length);
        self.left_out = None;
        self.first_delete.take_if(|start| *start >= length);
        self.draft.take_if(|draft| draft.journal_length > length);
    }

    /// The table with the transaction's rows, if it has any.
    pub fn draft(&mut self, connection: &Connection) -> Result<Option<Table>> {
        self.end_update()?;
        if self.journal.len() == 0 {
            return Ok(None);
        }
        // Taken out, so that a failure discards it.
        let mut draft = match self.draft.take() {
            Some(draft) => draft,
            None => Draft { table: self.target.open_draft()?, journal_length: 0, commits: 0 },
        };
        if self.read_snapshot.is_none() {
            self.note_read(&*draft.table.describe()?);
        }
        if draft.journal_length < self.journal.len() {
            // No other engine sees a draft. The real commit is where a live writer is refused.
            let unseen = Settings::new().with("beside-live-writer", true);
            let no_upkeep = unseen.clone().with("compact", false).with("expire", false);
            // Missing columns are allowed here, so that they fail the commit and not a read.
            let writer = draft.table.writer(&self.target.writer.clone().with("missing-columns", "null"))?;
            let mut writer = self.fill(writer, draft.journal_length, connection)?;
            let report = draft.table.committer(&no_upkeep)?.commit_writer(&mut writer, &Settings::new())?;
            (draft.journal_length, draft.commits) = (self.journal.len(), draft.commits + 1);
            if !report.visible || draft.commits % DRAFT_COMMITS == 0 {
                draft.table.compact(&unseen)?;
            }
        }
        Ok(Some(self.draft.insert(draft).table.clone()))
    }

    pub fn stage(&mut self, table: &Table, committer: &Settings, connection: &Connection) -> Result<Staged> {
        self.end_update()?;
        // The draft stays: if SQLite's file is busy, the transaction goes on.
        self.checker = None;
        let read_snapshot = self.read_snapshot.filter(|_| self.depends_on_read);
        let committer = table.committer(committer)?;
        let writer = self.fill(table.writer(&self.target.writer)?, 0, connection)?;
        Ok(Staged { writer, committer, read_snapshot, began: self.began })
    }

    pub fn forget_rows(&mut self) {
        self.roll_back_to(None);
        (self.read_snapshot, self.depends_on_read) = (None, false);
    }

    /// Gives a writer the journal's rows from an earlier length on.
    fn fill(&self, mut writer: Writer, from: u64, connection: &Connection) -> Result<Writer> {
        self.journal.replay(from, |piece| {
            for (number, lines) in piece.split(|byte| *byte == NEW_INPUT).enumerate() {
                if number > 0 {
                    writer.begin_file("")?;
                }
                writer.write_json_lines(lines)?;
            }
            connection.database.check_interrupt()
        })?;
        Ok(writer)
    }
}
