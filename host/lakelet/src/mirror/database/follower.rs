//! What becomes of each table while the log is read.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::backlog::Backlog;
use super::rows::{Cell, Rows};
use super::shape::Stored;
use super::{Position, Shape};
use crate::mirror::retry::Backoff;
use crate::mirror::{Run, TableState};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Its checkpoint is yet to be read from the warehouse.
    Unread,
    /// It waits for its copy.
    Due,
    Copying,
    /// It waits for the log to be read from its position.
    Ready,
    Following,
    /// The catalog shows an obstacle, and it goes on if that goes away.
    Blocked,
    Stopped,
    /// The source has dropped it.
    Gone,
}

pub enum Change<'a> {
    Insert(Vec<Cell<'a>>),
    /// The row before may be absent if its key is the same, and may have only the key.
    Update(Option<Vec<Cell<'a>>>, Vec<Cell<'a>>),
    Delete(Vec<Cell<'a>>),
}

pub struct Follower {
    run: Arc<Run>,
    /// In the warehouse.
    pub name: String,
    pub state: State,
    pub stored: Stored,
    /// The server must keep its log from here.
    pub hold: Option<Position>,
    /// As the catalog had it last.
    pub latest: Shape,
    /// As it is at the reader's place in the log.
    pub shape: Shape,
    /// The transactions that it does not take, since it has them.
    pub position: Position,
    /// The shape and position that its last commit was given.
    pub sent: (Shape, Position),
    /// A difference in the catalog, and where the log must be read to before it counts. An error says why to copy.
    pub pending: Option<(Position, std::result::Result<Shape, String>)>,
    /// Present during a commit or a bookmark, with the bytes and the age of its changes.
    pub busy: Option<(u64, Option<SystemTime>)>,
    /// Whether a commit is to begin as soon as it can.
    pub is_late: bool,
    /// Whether the user has asked for a new copy.
    pub is_replaced: bool,
    /// When it may next be read or copied.
    pub not_before: Instant,
    pub last_saved: Instant,
    pub backoff: Backoff,
    backlog: Backlog,
    rows: Rows,
    /// The places of the key's columns.
    key: Vec<usize>,
}

/// All tables, and the reader's place in the log.
#[derive(Default)]
pub struct Followers {
    /// None is ever removed, so a place among them stays true.
    pub all: Vec<Follower>,
    /// The transactions that were read to their ends.
    pub at: Position,
    /// The one that is being read: its series, its number and when it was committed.
    pub transaction: Option<(String, u64, SystemTime)>,
    /// Whether the log has hinted at a change that only the catalog shows.
    pub doubts_catalog: bool,
}

impl Followers {
    /// The table at this place, if the transaction at hand is new to it.
    pub fn taking(&mut self, place: usize) -> Option<&mut Follower> {
        let (series, number, _) = self.transaction.as_ref()?;
        self.all.get_mut(place).filter(|it| it.state == State::Following && !it.position.has(series, *number))
    }

    /// `decode` gives a change, with a cell for each column. It is called only if the table takes the change.
    pub fn change<'a>(&mut self, place: usize, decode: impl FnOnce(&Shape) -> Result<Change<'a>>) -> Result<()> {
        let time = self.transaction.as_ref().map(|transaction| transaction.2);
        let Some(table) = self.taking(place) else { return Ok(()) };
        table.backlog.since = table.backlog.since.or(time);
        let change = decode(&table.shape)?;
        table.add(change).unwrap_or_else(|error| table.stop(&error));
        Ok(())
    }

    pub fn truncate(&mut self, place: usize) {
        let time = self.transaction.as_ref().map(|transaction| transaction.2);
        if let Some(table) = self.taking(place) {
            let since = table.backlog.since.or(time);
            table.restart(table.shape.clone(), table.position.clone());
            (table.backlog.truncates, table.backlog.since) = (true, since);
        }
    }
}

impl Follower {
    pub fn new(run: &Arc<Run>, name: String, shape: &Shape) -> Self {
        Self {
            run: run.clone(),
            name,
            state: State::Unread,
            stored: Stored::default(),
            hold: None,
            latest: shape.clone(),
            shape: shape.clone(),
            position: Position::default(),
            sent: (shape.clone(), Position::default()),
            pending: None,
            busy: None,
            is_late: false,
            is_replaced: false,
            not_before: Instant::now(),
            last_saved: Instant::now(),
            backoff: Backoff::default(),
            backlog: Backlog::default(),
            rows: Rows::new(shape),
            key: Vec::new(),
        }
    }

    pub fn is_active(&self) -> bool {
        matches!(self.state, State::Ready | State::Following)
    }

    pub fn set_state(&mut self, state: State) {
        self.state = state;
        if !self.is_active() {
            self.restart(self.shape.clone(), self.position.clone());
        }
        let shown = match state {
            State::Due | State::Copying => TableState::Copying,
            State::Blocked | State::Stopped => TableState::Stopped,
            State::Unread | State::Ready | State::Following => TableState::Following,
            State::Gone => return self.run.monitor.change(|status| drop(status.tables.remove(&self.name))),
        };
        self.run.monitor.table(&self.name, |table| (table.state, table.error) = (shown, None));
    }

    /// Goes on from the stored checkpoint.
    pub fn resume(&mut self, stored: Stored) {
        if let Some(checkpoint) = &stored.checkpoint {
            self.sent = (checkpoint.shape.clone(), checkpoint.position.clone());
            self.hold = Some(checkpoint.position.clone());
        }
        self.stored = stored;
        self.forget_unsent();
    }

    /// Drops the changes that no commit has taken, so that they can be read again.
    pub fn forget_unsent(&mut self) {
        self.pending = None;
        self.restart(self.sent.0.clone(), self.sent.1.clone());
    }

    /// Stops taking changes until a new copy is made.
    pub fn copy_again(&mut self, reason: &str) {
        self.run.monitor.note(&format!("{} will be copied again, since {reason}.", self.name));
        self.set_state(State::Due);
    }

    pub fn stop(&mut self, error: &Error) {
        self.halt(State::Stopped, error.to_string());
    }

    pub fn halt(&mut self, state: State, cause: String) {
        self.set_state(state);
        self.run.monitor.warn(&format!("{} is stopped: {cause}", self.name));
        self.run.monitor.table(&self.name, |table| table.error = Some(cause));
    }

    /// The changes from here on have this shape.
    pub fn reshape(&mut self, shape: Shape) {
        match self.seal() {
            Ok(()) => self.set_shape(shape),
            Err(error) => self.stop(&error),
        }
    }

    /// Whether a commit would change the table.
    pub fn is_dirty(&self) -> bool {
        self.backlog.since.is_some() || !self.shape.has_columns_of(&self.sent.0)
    }

    pub fn waits_since(&self) -> Option<SystemTime> {
        self.busy.and_then(|(_, since)| since).or(self.backlog.since)
    }

    pub fn held_bytes(&self) -> u64 {
        self.backlog.held_bytes + self.rows.bytes() as u64
    }

    pub fn waiting_bytes(&self) -> u64 {
        self.held_bytes() + self.backlog.spilled_bytes
    }

    pub fn spill(&mut self) -> Result<()> {
        self.seal().and_then(|()| self.backlog.spill(&self.run.options.scratch_folder()))
    }

    pub fn take_backlog(&mut self) -> Result<Backlog> {
        self.seal().map(|()| std::mem::take(&mut self.backlog))
    }

    fn restart(&mut self, shape: Shape, position: Position) {
        (self.backlog, self.position) = (Backlog::default(), position);
        self.set_shape(shape);
    }

    fn set_shape(&mut self, shape: Shape) {
        self.key = (0..shape.columns.len()).filter(|&place| shape.key.contains(&shape.columns[place].name)).collect();
        (self.rows, self.shape, self.pending) = (Rows::new(&shape), shape, None);
    }

    fn seal(&mut self) -> Result<()> {
        self.rows.take().map(|batch| batch.into_iter().for_each(|batch| self.backlog.add(batch)))
    }

    fn add(&mut self, change: Change) -> Result<()> {
        match change {
            Change::Insert(row) => self.rows.add_change("+I", &row),
            _ if self.key.is_empty() => {
                return Err(Error::invalid(format!(
                    "the source has updated or deleted a row, and the table has no key to find that by; give it a \
                    primary key, and drop {} so that it is copied again",
                    self.name
                )));
            }
            Change::Delete(row) => self.rows.add_change("-D", &row),
            Change::Update(before, mut after) => {
                for (new, old) in after.iter_mut().zip(before.iter().flatten()) {
                    if matches!((&new, old), (Cell::Unchanged, Cell::Text(_))) {
                        new.clone_from(old);
                    }
                }
                let kind = match &before {
                    Some(before) if self.key.iter().any(|&place| before[place] != after[place]) => Some("-D"),
                    Some(_) if self.stored.keeps_before => Some("-U"),
                    _ => None,
                };
                // Only a +U takes its unchanged values from the key of the row before it.
                let is_after_other = kind.is_none() && self.rows.ends_in_delete();
                kind.zip(before).into_iter().for_each(|(kind, before)| self.rows.add_change(kind, &before));
                self.rows.add_change(if is_after_other { "+I" } else { "+U" }, &after);
            }
        }
        self.backlog.changes += 1;
        if self.rows.is_full() { self.seal() } else { Ok(()) }
    }
}
