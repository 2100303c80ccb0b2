//! Commits and bookmarks, on threads of their own, so that the log is read meanwhile.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use super::backlog::Backlog;
use super::shape::{Checkpoint, Stored};
use super::{Shape, reconcile, rows};
use crate::mirror::warehouse::COMMITS_AT_ONCE;
use crate::mirror::{Run, spawn};
use crate::sync::lock;
use crate::{Error, ErrorKind, Result, Table};

pub struct Job {
    /// The table's among the followers.
    pub place: usize,
    pub name: String,
    pub stored: Stored,
    /// That of the stored rows.
    pub shape_before: Shape,
    pub checkpoint: Checkpoint,
    /// A bookmark has none.
    pub backlog: Option<Backlog>,
}

/// What the threads report.
pub enum Done {
    /// It has nothing if the table was altered behind our back, and needs a new copy.
    Saved(usize, Result<Option<Stored>>),
    Copied(usize, Result<Stored>, std::time::Duration),
}

pub struct Committers {
    jobs: Option<Sender<Job>>,
    threads: Vec<JoinHandle<()>>,
}

impl Committers {
    pub fn start(run: &Arc<Run>, done: &Sender<Done>) -> Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let queue = Arc::new(Mutex::new(queue));
        let thread = |_| {
            let (run, done, queue) = (run.clone(), done.clone(), queue.clone());
            let next = move || lock(&queue).recv().ok();
            spawn("commit", move || {
                while let Some(job) = next() {
                    let (place, name) = (job.place, job.name.clone());
                    let saved = run.warehouse.with_existing(&name, |table| job.run(&run, table));
                    // Nobody listens once the run has failed.
                    let _ = done.send(Done::Saved(place, saved));
                }
            })
        };
        Ok(Self { threads: (0..COMMITS_AT_ONCE).map(thread).collect::<Result<_>>()?, jobs: Some(jobs) })
    }

    pub fn submit(&self, job: Job) -> Result<()> {
        let sent = self.jobs.as_ref().and_then(|jobs| jobs.send(job).ok());
        sent.ok_or_else(|| Error::new(ErrorKind::Internal, "the threads that commit have ended"))
    }
}

impl Drop for Committers {
    fn drop(&mut self) {
        self.jobs = None;
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl Job {
    fn run(self, run: &Run, table: &Table) -> Result<Option<Stored>> {
        let Self { name, mut stored, shape_before, checkpoint, backlog, .. } = self;
        let (text, shape, commits) = (checkpoint.to_text()?, &checkpoint.shape, backlog.is_some());
        if let Some(backlog) = backlog {
            // A run that has been replaced must not alter the table either.
            if !shape.has_columns_of(&shape_before) && Stored::of(table)?.committed != stored.committed {
                return Err(Error::new(ErrorKind::Conflict, "another process has moved the table's position"));
            }
            if !reconcile::in_place(table, &shape_before, shape)? {
                return Ok(None);
            }
            let (changes, truncates) = (backlog.changes, backlog.truncates);
            let mut writer = table.writer(&rows::writer_settings(run.mirror.memory / 4, true).into())?;
            let written = backlog.drain(|batch| writer.write_owned(&rows::named(&batch, shape)?));
            let report =
                written.and_then(|()| run.warehouse.commit(table, &mut writer, stored.moving_to(&text), truncates));
            run.monitor.committed(&name, changes, &*report.map_err(|error| with_way_on(error, shape))?);
            stored.committed = Some(text);
        } else {
            table.advance(&stored.moving_to(&text).into())?;
        }
        run.warehouse.keep_up(&name, table, commits).into_iter().for_each(|warning| run.monitor.warn(&warning));
        Ok(Some(Stored { checkpoint: Some(checkpoint), ..stored }))
    }
}

/// A row's number within a commit means nothing to the user.
fn with_way_on(error: Error, shape: &Shape) -> Error {
    let Some(column) = error.column().filter(|_| error.kind() == ErrorKind::InvalidInput) else { return error };
    if shape.key.iter().any(|name| name == column) {
        return reconcile::key_too_narrow(column, &error);
    }
    Error::invalid(format!(
        "column {column}: {}; --copy-again {} copies the table anew, with text for a column that needs it",
        error.message(),
        shape.name
    ))
}
