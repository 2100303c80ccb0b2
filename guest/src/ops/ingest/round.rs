//! One try at loading some staged files as one commit, and at finding the bad ones among them.

use std::rc::Rc;

use lakelet_contract::CommitReport;

use super::contents::unchanged;
use super::folder::Listing;
use super::records::{Binding, Plan, Staged, identifier_after};
use super::{File, Setup};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::limits::MAX_MESSAGE_FILE_BYTES;
use crate::ops::committer::{Committer, Part};
use crate::table::transaction::{message, records};
use crate::write::{RowFormat, TableWriter};

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    /// Writes all files together, assuming that none is bad. Most rounds need no other pass.
    Optimistic,
    /// Checks each file alone, and writes nothing.
    Screening,
    Screened,
}

pub enum Progress {
    Decode(File),
    Committed(Box<CommitReport>),
    /// A rival's plan landed first, or the files changed.
    Overtaken,
}

pub struct Round {
    setup: Rc<Setup>,
    pub binding: Binding,
    committer: Committer,
    /// The commit lands only if this is still the folder's last.
    after: Option<i64>,
    pub identifier: i64,
    pub plan: Plan,
    /// Files that were taken at first, and then left for a later round.
    pub put_off: usize,
    pass: Pass,
    /// The place in the plan of the file at hand.
    next: usize,
    writer: TableWriter,
    has_open_rows: bool,
    parts: Vec<Part>,
    /// Of the file at hand: its rows so far, and what was wrong with them.
    rows: u64,
    fault: Option<Error>,
}

fn blames_input(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::InvalidInput | ErrorKind::Unsupported)
}

impl Round {
    pub fn begin(setup: &Rc<Setup>, binding: Binding, after: Option<i64>, plan: Plan) -> Result<Self> {
        // A file may need a column that was added just before it was marked.
        setup.table.head()?;
        let mut round = Self {
            setup: setup.clone(),
            committer: setup.committer(&binding)?,
            binding,
            after,
            identifier: 0,
            writer: setup.writer(plan.files.iter().any(|file| file.is_message))?,
            plan,
            put_off: 0,
            pass: Pass::Optimistic,
            next: 0,
            has_open_rows: false,
            parts: Vec::new(),
            rows: 0,
            fault: None,
        };
        round.record().map(|()| round)
    }

    /// A plan never changes under its identifier, so that the log alone says what a commit did.
    fn record(&mut self) -> Result<()> {
        self.identifier = identifier_after(self.after, &**self.setup.table.platform());
        records::write(&self.setup.stage, &self.binding.plan_path(self.identifier), &self.plan)
    }

    /// Whether the plan and its files are still as they were.
    pub fn stands(&self) -> Result<bool> {
        let listing = Listing::of(&self.setup.stage)?;
        let racy: Vec<_> = self.plan.files.iter().filter(|file| file.is_racy()).cloned().collect();
        Ok(listing.find(&self.binding.plan_path(self.identifier)).is_some()
            && self.plan.files.iter().all(|file| listing.still_holds(file))
            && unchanged(&self.setup.stage, &racy, |_| true)?.len() == racy.len())
    }

    /// Goes on until the host must decode a file, or the round is over.
    pub fn advance(&mut self) -> Result<Progress> {
        loop {
            let platform = self.setup.table.platform();
            platform.check_cancelled()?;
            platform.progress("ingest", self.next as u64, self.plan.files.len() as u64);
            match self.plan.files.get(self.next) {
                Some(file) if file.error.is_some() => self.next += 1,
                Some(file) if file.is_message => {
                    let fault = self.take_message(&file.clone()).err();
                    self.end_file(fault)?;
                }
                Some(file) => {
                    let file = File { name: file.name.clone(), size: file.size };
                    match self.begin_file(&file.name) {
                        Ok(()) => return Ok(Progress::Decode(file)),
                        Err(error) => self.end_file(Some(error))?,
                    }
                }
                None if self.pass == Pass::Screening => self.start_over(Pass::Screened)?,
                None => match self.commit() {
                    // A message that has expired or was aborted is refused as a conflict.
                    Err(error) if error.kind == ErrorKind::Conflict && self.may_hold_dead_message() => {
                        self.start_over(Pass::Screening)?
                    }
                    Err(error) if blames_input(&error) => self.look_for_cause(error)?,
                    ended => return ended,
                },
            }
        }
    }

    /// Fails if one of its `key=value` folders does not fit its column.
    fn begin_file(&mut self, name: &str) -> Result<()> {
        self.writer.begin_file(&format!("{}/{name}", self.setup.folder)).map_err(|error| {
            self.writer.abort();
            Error::new(error.kind, format!("{name}: {error}"))
        })
    }

    fn may_hold_dead_message(&self) -> bool {
        self.pass == Pass::Optimistic && self.plan.files.iter().any(|file| file.is_message)
    }

    /// While a file is screened, an error's row is counted within it.
    pub fn write(&mut self, format: RowFormat, rows: Vec<u8>) -> Result<()> {
        self.fault = self.fault.take().or(self.setup.table.platform().check_cancelled().err());
        self.fault.clone().map_or(Ok(()), Err)?;
        let written = if self.pass == Pass::Screening {
            self.writer.check(format, rows).map_err(|error| error.after_rows(self.rows)).map(|rows| self.rows += rows)
        } else {
            self.has_open_rows = true;
            // The bad row may be of an earlier file.
            self.writer.write(format, rows).map_err(|mut error| {
                error.place.row = None;
                error
            })
        };
        written.inspect_err(|error| self.fault = Some(error.clone()))
    }

    /// `told` is the host's own failure, or our error from `write` with the host's place in the file added.
    pub fn end_file(&mut self, told: Option<Error>) -> Result<()> {
        let fault = match self.fault.take() {
            Some(own) if told.is_none() || !blames_input(&own) => Some(own),
            _ => told,
        };
        self.rows = 0;
        match fault {
            Some(error) if !blames_input(&error) => return Err(error),
            Some(error) if self.pass != Pass::Screening => return self.look_for_cause(error),
            fault => self.plan.files[self.next].error = fault.map(|error| error.to_string()),
        }
        self.next += 1;
        Ok(())
    }

    fn take_message(&mut self, file: &Staged) -> Result<()> {
        let in_file = |error: Error| Error::invalid(format!("{}: {}", file.name, error.message));
        if file.size > MAX_MESSAGE_FILE_BYTES {
            let limit = MAX_MESSAGE_FILE_BYTES >> 20;
            return Err(in_file(Error::invalid(format!("a commit message has at most {limit} MiB"))));
        }
        let bytes = self.setup.stage.read_ranges(&file.name, std::slice::from_ref(&(0..file.size)))?;
        let transactions = message::decode_file(self.setup.table.fingerprint(), &file.name, &bytes.concat())?;
        if self.pass == Pass::Screening {
            let blames_message = |error: &Error| blames_input(error) || error.kind == ErrorKind::Conflict;
            return self
                .committer
                .check(transactions)
                .map_err(|error| if blames_message(&error) { in_file(error) } else { error });
        }
        self.end_rows()?;
        self.parts.extend(transactions.into_iter().map(Part::Prepared));
        Ok(())
    }

    /// Rows before a message must lose to it, and rows after it win, so each stretch is a transaction.
    fn end_rows(&mut self) -> Result<()> {
        if std::mem::take(&mut self.has_open_rows) {
            self.parts.push(Part::Written(self.writer.finish()?.into()));
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<Progress> {
        self.end_rows()?;
        if !self.stands()? {
            return Ok(Progress::Overtaken);
        }
        let parts = std::mem::take(&mut self.parts);
        let report = self.committer.commit_if_last(self.after, self.identifier, parts, &self.writer)?;
        Ok(report.map(Box::new).map_or(Progress::Overtaken, Progress::Committed))
    }

    /// Screening finds nearly every fault. One that shows only when rows are merged is found by halving the round.
    fn look_for_cause(&mut self, error: Error) -> Result<()> {
        if self.pass == Pass::Optimistic {
            return self.start_over(Pass::Screening);
        }
        let files = &mut self.plan.files;
        let suspects: Vec<_> = (0..files.len()).filter(|&place| files[place].error.is_none()).collect();
        match suspects[..] {
            [] => return Err(error),
            [only] => files[only].error = Some(format!("{}: {error}", files[only].name)),
            _ => self.put_off += files.drain(suspects[suspects.len() / 2]..).count(),
        }
        self.start_over(Pass::Screened)
    }

    fn start_over(&mut self, pass: Pass) -> Result<()> {
        self.discard();
        (self.pass, self.next) = (pass, 0);
        if pass == Pass::Screened { self.record() } else { Ok(()) }
    }

    fn discard(&mut self) {
        self.writer.abort();
        self.has_open_rows = false;
        self.setup.table.storage.discard(&Part::own_paths(&std::mem::take(&mut self.parts)));
    }

    /// Removes what was written for a commit that will not be made.
    pub fn abandon(mut self) {
        self.discard();
    }
}
