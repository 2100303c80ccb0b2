//! When a commit waits for its turn, and when for a random time.

use super::Publisher;
use crate::base::error::{Error, Result};
use crate::format::snapshot::Snapshot;
use crate::table::transaction::note::Note;
use crate::table::{Head, other_engine_millis};

/// After so many tries, a commit leaves the queue for random waits.
const QUEUED_TRIES: u32 = 4;

const YIELDED: &str = "other writers are waiting for their turns";

pub fn has_yielded(error: &Error) -> bool {
    error.message == YIELDED
}

pub fn tells_of_queue(head: &Head) -> bool {
    let is_ours_alone = |snapshot: &&Snapshot| other_engine_millis(snapshot).is_none();
    head.0.as_ref().filter(is_ours_alone).is_some_and(|it| matches!(Note::of(it), Ok(Some(Note { queue: true, .. }))))
}

impl Publisher {
    /// The head for an attempt, after a wait in the queue if there is one. Also says whether it is unproven.
    pub(super) fn next_head(&mut self) -> Result<(Head, bool)> {
        self.table.platform().check_cancelled()?;
        let (earlier, looks) = (self.first_head.take(), (self.first_look.take(), self.schema_look.take()));
        let may_queue = !self.table.has_turn() && self.retry.retries < QUEUED_TRIES;
        if !(may_queue && std::mem::take(&mut self.must_queue)) {
            let is_unproven = earlier.is_some();
            let head = earlier.map_or_else(|| self.table.head(), Ok)?;
            if !(may_queue && tells_of_queue(&head)) {
                (self.first_look, self.schema_look) = looks;
                return Ok((head, is_unproven));
            }
        }
        if self.yields {
            return Err(Error::conflict(YIELDED));
        }
        if self.table.wait_for_turn(&self.retry) {
            self.retry.begin_try();
        }
        self.table.platform().check_cancelled()?;
        self.schema_look = Some(self.table.platform().ticks());
        Ok((self.table.later_head()?, true))
    }

    /// After a loss. False if there is to be no other try.
    pub(super) fn prepare_next_try(&mut self) -> bool {
        // Other engines and earlier releases take no turns.
        if self.must_queue && self.retry.retries + 1 < QUEUED_TRIES {
            return self.retry.go_on();
        }
        self.table.end_turn();
        self.must_queue = false;
        self.retry.wait()
    }
}
