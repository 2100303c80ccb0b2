//! Follows a database: copies each table, and then applies the log to it.
//!
//! Every table has its own `Checkpoint`, and takes only the transactions that lie past that. So the log can be read
//! again from any earlier point, and a table can be copied anew while the others go on. That one move serves a first
//! copy, a change of the schema that rewrites rows, and every kind of recovery.

mod backlog;
mod catalog;
mod commit;
mod copy;
mod follower;
mod position;
mod reconcile;
mod rows;
mod session;
mod shape;
mod slot;
mod url;

pub(super) use self::follower::{Change, Followers};
pub(super) use self::position::Position;
pub(super) use self::rows::Cell;
pub(super) use self::session::follow;
pub(super) use self::shape::{Cascade, Column, Facts, Marks, Shape};
pub(super) use self::slot::drop_slot;
pub(super) use self::url::ServerUrl;
use crate::Result;

/// Where a database is, and how to log in.
pub(super) trait Server: Send + Sync {
    fn database(&self) -> &str;

    /// Connects, and refuses settings and grants with which no table could be followed.
    fn connect(&self) -> Result<Box<dyn Link>>;

    /// Begins to copy tables of the mirror that has this slot.
    fn snapshot(&self, slot: &str) -> Result<Box<dyn Snapshot>>;
}

/// The connections over which the catalog and the log are read. After any error it is dropped.
pub(super) trait Link {
    /// Tells the database from others, whose positions mean nothing here.
    fn identity(&self) -> &str;

    /// Takes the lock that keeps a second copy of this mirror out, and says whether it was free. The server lets go of
    /// it after a minute's silence.
    fn try_lock(&mut self, slot: &str) -> Result<bool>;

    /// Has the server keep its log for us. Unless `may_begin`, it must have done so before.
    fn keep_log(&mut self, may_begin: bool) -> Result<()>;

    /// Undoes `keep_log`, and says whether there was anything to undo.
    fn release_log(&mut self) -> Result<bool>;

    /// All tables as they are now.
    fn tables(&mut self) -> Result<Vec<Shape>>;

    /// Has the log carry exactly these tables, and says whether that has changed any.
    fn publish(&mut self, tables: &[&Shape]) -> Result<bool>;

    /// What to do about a table that was `then` at our place in the log, and is `now` in the catalog.
    fn compare(&mut self, then: &Shape, now: &Shape) -> Result<Difference>;

    /// The end of the log.
    fn end(&mut self) -> Result<Position>;

    /// Whether the log can be read from here.
    fn has_log_from(&mut self, position: &Position) -> Result<bool>;

    /// Reads the log from here on.
    fn seek(&mut self, position: &Position) -> Result<()>;

    /// Hands the next message to the tables, and says whether one came within a moment.
    fn read(&mut self, tables: &mut Followers) -> Result<bool>;

    /// Shows that we are alive, and lets the server forget the log before a position. Gives the bytes that it keeps.
    fn confirm(&mut self, position: Option<&Position>) -> Result<Option<u64>>;

    /// Stops reading, once the server has taken note of what was confirmed.
    fn close(&mut self) -> Result<()>;
}

pub(super) enum Difference {
    None,
    /// The rows are as they were. This becomes the shape once the log is read up to now.
    Harmless(Box<Shape>),
    /// Rows may have changed without a word in the log, as the text says.
    NeedsCopy(String),
    /// The same, unless the log explains it by the time that it is read up to now.
    Unexplained(String),
}

/// Reads tables as they stood at some position.
pub(super) trait Snapshot: Sync {
    /// A table that is no longer like `shape` may be a conflict.
    fn open(&self, shape: &Shape, most_parts: usize) -> Result<Reading>;
}

pub(super) struct Reading {
    pub shape: Shape,
    pub position: Position,
    /// They can run side by side.
    pub parts: Vec<Part>,
}

/// Hands each of some rows to a function.
pub(super) type Part = Box<dyn FnOnce(&mut dyn FnMut(&[Cell]) -> Result<()>) -> Result<()> + Send>;
