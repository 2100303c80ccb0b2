//! When a table gets a commit or a bookmark, and what follows from each.

use std::time::{Duration, Instant};

use super::Session;
use crate::mirror::database::Link;
use crate::mirror::database::commit::{Done, Job};
use crate::mirror::database::follower::{Follower, State};
use crate::mirror::database::shape::Checkpoint;
use crate::mirror::retry::{Backoff, may_pass};
use crate::{Error, ErrorKind, Result};

/// One table gets a bookmark so often, which bounds the requests that an idle mirror makes.
const BOOKMARK_INTERVAL: Duration = Duration::from_secs(1);
const LEAST_BETWEEN_BOOKMARKS: Duration = Duration::from_secs(3);

/// A table that keeps needing a copy rests so many times as long as its last one took, to spare the source.
const REST_AFTER_COPY: u32 = 3;

impl Session {
    /// Between two transactions of the source.
    pub(super) fn save_what_is_due(&mut self, link: &mut dyn Link) -> Result<()> {
        let (has_arrived, mirror) = (self.has_arrived(), &self.run.mirror);
        let free = self.tables.all.iter().filter(|table| table.busy.is_none());
        let is_full = free.map(Follower::waiting_bytes).sum::<u64>() >= mirror.commit_size;
        let is_time = has_arrived || is_full || self.timers.commit.is_due(mirror.commit_interval);
        self.settle_pending();
        self.tables.all.iter_mut().for_each(|table| table.is_late |= is_time && table.is_dirty());
        let is_free = |table: &Follower| table.state == State::Following && table.busy.is_none();
        let is_behind = |table: &Follower| !table.is_dirty() && !table.sent.1.reaches(&self.tables.at);
        let idle =
            (0..self.tables.all.len()).filter(|&it| is_free(&self.tables.all[it]) && is_behind(&self.tables.all[it]));
        let mut idle: Vec<_> = idle.collect();
        if !has_arrived {
            let oldest = idle.iter().copied().min_by_key(|&place| self.tables.all[place].last_saved);
            let oldest = oldest.filter(|&place| self.tables.all[place].last_saved.elapsed() > LEAST_BETWEEN_BOOKMARKS);
            idle = Vec::from_iter(oldest.filter(|_| self.timers.bookmark.is_due(BOOKMARK_INTERVAL)));
        }
        if self.tables.doubts_catalog && self.tables.all.iter().any(|table| is_free(table) && table.is_late) {
            self.look_at_catalog(link)?;
        }
        for place in 0..self.tables.all.len() {
            let table = &mut self.tables.all[place];
            if is_free(table) && (std::mem::take(&mut table.is_late) && table.is_dirty() || idle.contains(&place)) {
                self.save(place)?;
            }
        }
        Ok(())
    }

    /// Acts on the differences in the catalog that the log has now been read up to.
    fn settle_pending(&mut self) {
        for table in self.tables.all.iter_mut().filter(|table| table.state == State::Following) {
            match table.pending.take_if(|(position, _)| self.tables.at.reaches(position)) {
                Some((_, Ok(shape))) => table.reshape(shape),
                Some((_, Err(reason))) => table.copy_again(&reason),
                None => {}
            }
        }
    }

    fn save(&mut self, place: usize) -> Result<()> {
        let table = &mut self.tables.all[place];
        let (bytes, since) = (table.waiting_bytes(), table.waits_since());
        let backlog = match table.is_dirty().then(|| table.take_backlog()).transpose() {
            Ok(backlog) => backlog,
            Err(error) => return self.after_failure(place, error),
        };
        (table.position, table.busy) = (table.position.join(&self.tables.at), Some((bytes, since)));
        let (shape_before, _) = std::mem::replace(&mut table.sent, (table.shape.clone(), table.position.clone()));
        let checkpoint = Checkpoint::new(&self.source, &self.slot, table.position.clone(), table.shape.clone());
        let (name, stored) = (table.name.clone(), table.stored.clone());
        self.committers.submit(Job { place, name, stored, shape_before, checkpoint, backlog })
    }

    /// Whether reading on would only pile up changes.
    pub(super) fn is_ahead_of_commits(&self) -> bool {
        let waiting = self.tables.all.iter().filter_map(|table| Some(table.busy?.0 + table.waiting_bytes()));
        waiting.sum::<u64>() > self.run.mirror.commit_size.saturating_mul(2)
    }

    /// Moves changes to disk while they take too much memory, as those of a large transaction do.
    pub(super) fn spill(&mut self) -> Result<()> {
        while self.tables.all.iter().map(Follower::held_bytes).sum::<u64>() > self.run.mirror.memory / 4 {
            self.tables.all.iter_mut().max_by_key(|table| table.held_bytes()).map_or(Ok(()), Follower::spill)?;
        }
        Ok(())
    }

    pub(super) fn take(&mut self, done: Done) -> Result<()> {
        let (Done::Saved(place, _) | Done::Copied(place, ..)) = done;
        let table = &mut self.tables.all[place];
        (table.busy, table.last_saved) = (None, Instant::now());
        match done {
            Done::Saved(_, Ok(Some(stored))) => {
                let position = stored.checkpoint.as_ref().map(|checkpoint| checkpoint.position.clone());
                (table.hold, table.stored) = (table.hold.as_ref().and(position), stored);
                table.backoff = Backoff::default();
            }
            Done::Copied(_, Ok(stored), took) if table.state == State::Copying => {
                (table.is_replaced, table.backoff) = (false, Backoff::default());
                table.not_before = Instant::now() + took * if self.run.mirror.once { 0 } else { REST_AFTER_COPY };
                table.resume(stored);
                table.set_state(State::Ready);
            }
            Done::Saved(_, Ok(None)) if table.is_active() => {
                table.copy_again("its columns have changed in the warehouse")
            }
            Done::Saved(_, Err(error)) if table.is_active() => return self.after_failure(place, error),
            Done::Copied(_, Err(error), _) if table.state == State::Copying => return self.after_failure(place, error),
            // Something else has become of the table meanwhile.
            Done::Saved(..) | Done::Copied(..) => {}
        }
        Ok(())
    }

    /// Only the warehouse knows what has landed, so the table starts again from there.
    pub(in crate::mirror::database) fn after_failure(&mut self, place: usize, error: Error) -> Result<()> {
        let table = &mut self.tables.all[place];
        let is_race = matches!(error.kind(), ErrorKind::Conflict | ErrorKind::AlreadyExists | ErrorKind::NotFound);
        if error.kind() == ErrorKind::Cancelled {
            return Err(error);
        }
        if !may_pass(&error) && !is_race || self.run.mirror.once && table.backoff.is_hopeless() {
            table.stop(&error);
            return Ok(());
        }
        let wait = table.backoff.fail();
        self.run.monitor.warn(&format!("{}: {error}; trying again in {:.1} s", table.name, wait.as_secs_f64()));
        (table.not_before, self.catalog_interval) = (Instant::now() + wait, Duration::ZERO);
        table.set_state(State::Unread);
        Ok(())
    }
}
