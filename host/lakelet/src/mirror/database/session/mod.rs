//! The loop that reads the log, and starts each copy and commit when it is due.

mod saving;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use super::catalog::{name_in_warehouse, read_stored};
use super::commit::{Committers, Done};
use super::copy::{Copier, Order};
use super::follower::{Follower, Followers, State};
use super::{Link, Position, Server, slot};
use crate::mirror::retry::{Backoff, Timer, may_pass};
use crate::mirror::selection::Patterns;
use crate::mirror::{Run, spawn};
use crate::{Error, ErrorKind, Result};

/// How long the log is read before the rest is seen to. In the middle of a transaction little can be, so it is longer.
const READ_TIME: Duration = Duration::from_millis(20);
const READ_TIME_IN_TRANSACTION: Duration = Duration::from_millis(100);

/// Between looks at the catalog. A large one is looked at less often, but within the lock's lease.
const CATALOG_INTERVAL: Duration = Duration::from_secs(2);
const LONGEST_CATALOG_INTERVAL: Duration = Duration::from_secs(20);

/// While tables are being copied, those that are done wait so long for the rest, since each start rereads some log.
const SEEK_INTERVAL: Duration = Duration::from_secs(20);

pub struct Session {
    pub(super) run: Arc<Run>,
    pub(super) server: Arc<dyn Server>,
    /// The server's identity.
    pub(super) source: String,
    pub(super) slot: String,
    pub(super) tables: Followers,
    pub(super) copy_again: Patterns,
    /// Until the first checkpoints are read.
    pub(super) is_starting: bool,
    /// With `once`, the end of the log at the start.
    target: Option<Position>,
    is_reading: bool,
    committers: Committers,
    copier: Option<JoinHandle<()>>,
    done: (Sender<Done>, Receiver<Done>),
    catalog_interval: Duration,
    timers: Timers,
}

struct Timers {
    catalog: Timer,
    commit: Timer,
    bookmark: Timer,
    seek: Timer,
    status: Timer,
}

pub fn follow(run: &Arc<Run>, server: &Arc<dyn Server>) -> Result<()> {
    let mut link = server.connect()?;
    let mut session = Session::start(run, server, &mut *link)?;
    let (mut link, mut backoff) = (Some(link), Backoff::default());
    loop {
        let started = Instant::now();
        let error = match link.take().map_or_else(|| session.reconnect(), Ok).and_then(|mut it| session.run(&mut *it)) {
            Err(error) if may_pass(&error) && !(run.mirror.once && backoff.is_hopeless()) => error,
            ended => return ended,
        };
        session.lose_log();
        run.wait_out(&error, &mut backoff, started.elapsed())?;
    }
}

impl Session {
    fn start(run: &Arc<Run>, server: &Arc<dyn Server>, link: &mut dyn Link) -> Result<Self> {
        let (mut shapes, copy_again) = (link.tables()?, Patterns::new(&run.mirror.copy_again)?);
        let names: Vec<_> = shapes.iter().map(|shape| &shape.name).collect();
        run.selection.tables.check("--tables", &names).and_then(|()| copy_again.check("--copy-again", &names))?;
        shapes.retain(|shape| run.selection.holds(&shape.name));
        if shapes.is_empty() && run.mirror.share.is_none() {
            let message = format!("the database {} shows this user no table to mirror", server.database());
            if run.mirror.once { return Err(Error::invalid(message)) } else { run.monitor.warn(&message) }
        }
        let names: Vec<_> = shapes.iter().map(|shape| name_in_warehouse(run, &**server, shape)).collect();
        run.warehouse.check(run.mirror.database.as_deref().unwrap_or(server.database()))?;
        let slot = slot::choose(run, &**server, link, &shapes)?;
        slot::lock(run, link, &slot)?;
        // The tables are only asked if the log is missing, which on the first run is no loss.
        if link.keep_log(!run.mirror.copy_again.is_empty()).is_err() {
            let is_ours = |stored: &Result<super::shape::Stored>| {
                let checkpoint = stored.as_ref().ok().and_then(|stored| stored.checkpoint.as_ref());
                checkpoint.is_some_and(|it| it.slot == slot && it.source == link.identity())
            };
            let stored = read_stored(run, &names);
            let is_new = !stored.iter().any(is_ours);
            // A slot that no table can use would only fill the server's disk.
            if let Some(first) = names.first().filter(|_| is_new && run.mirror.copy_again.is_empty())
                && stored.iter().all(|stored| stored.as_ref().is_ok_and(|stored| stored.has_snapshot))
            {
                return Err(Error::invalid(format!(
                    "the rows of {first} did not come from this source and slot; give another --database, or replace \
                    them with --copy-again"
                )));
            }
            link.keep_log(is_new || !run.mirror.copy_again.is_empty())?;
        }
        run.monitor.note(&format!("Mirroring {} as {slot}.", server.database()));
        let done = mpsc::channel();
        let [catalog, commit, bookmark, seek, status] = [(); 5].map(|()| Timer::new());
        Ok(Self {
            run: run.clone(),
            server: server.clone(),
            source: link.identity().to_owned(),
            slot,
            tables: Followers::default(),
            copy_again,
            is_starting: true,
            target: None,
            is_reading: false,
            committers: Committers::start(run, &done.0)?,
            copier: None,
            done,
            catalog_interval: CATALOG_INTERVAL,
            timers: Timers { catalog, commit, bookmark, seek, status },
        })
    }

    fn reconnect(&self) -> Result<Box<dyn Link>> {
        let mut link = self.server.connect()?;
        if link.identity() != self.source {
            return Err(Error::invalid("the source is now another server or database; --copy-again copies its tables"));
        }
        slot::lock(&self.run, &mut *link, &self.slot)?;
        link.keep_log(false).map(|()| link)
    }

    /// The connection is gone, perhaps in the middle of a transaction.
    fn lose_log(&mut self) {
        (self.is_reading, self.tables.transaction) = (false, None);
        for table in self.tables.all.iter_mut().filter(|table| table.is_active()) {
            table.forget_unsent();
            table.set_state(State::Ready);
        }
    }

    fn run(&mut self, link: &mut dyn Link) -> Result<()> {
        self.look_at_catalog(link)?;
        self.read_checkpoints(link)?;
        if std::mem::take(&mut self.is_starting) {
            self.look_for_gone()?;
        }
        if self.run.mirror.once && self.target.is_none() {
            self.target = Some(link.end()?);
        }
        self.run.monitor.change(|status| status.connected = true);
        loop {
            self.run.check_cancelled()?;
            self.tend(link)?;
            if self.is_finished() {
                self.confirm(link)?;
                return link.close();
            }
            let may_read = self.tables.transaction.is_some() || !self.has_arrived() && !self.is_ahead_of_commits();
            if self.is_reading && may_read {
                self.read(link)?;
            } else if let Ok(done) = self.done.1.recv_timeout(READ_TIME) {
                self.take(done)?;
            }
        }
    }

    fn read(&mut self, link: &mut dyn Link) -> Result<()> {
        let (started, was_interrupted) = (Instant::now(), self.tables.transaction.is_some());
        while link.read(&mut self.tables)? {
            let limit = match self.tables.transaction {
                Some(_) => READ_TIME_IN_TRANSACTION,
                None if was_interrupted => break,
                None => READ_TIME,
            };
            if started.elapsed() > limit {
                break;
            }
        }
        Ok(())
    }

    fn tend(&mut self, link: &mut dyn Link) -> Result<()> {
        while let Ok(done) = self.done.1.try_recv() {
            self.take(done)?;
        }
        if self.timers.catalog.is_due(self.catalog_interval) {
            let started = Instant::now();
            self.look_at_catalog(link)?;
            self.catalog_interval = (started.elapsed() * 20).clamp(CATALOG_INTERVAL, LONGEST_CATALOG_INTERVAL);
        }
        self.read_checkpoints(link)?;
        self.start_copies()?;
        self.spill()?;
        if self.tables.transaction.is_none() {
            self.seek_if_due(link)?;
            self.save_what_is_due(link)?;
        }
        if self.timers.status.is_due(Duration::from_secs(1)) {
            self.confirm(link)?;
            self.run.monitor.show_progress();
        }
        Ok(())
    }

    fn start_copies(&mut self) -> Result<()> {
        if self.copier.take_if(|copier| copier.is_finished()).is_some_and(|copier| copier.join().is_err()) {
            return Err(Error::new(ErrorKind::Internal, "copying failed"));
        }
        let mut orders = Vec::new();
        for (place, table) in self.tables.all.iter_mut().enumerate().filter(|_| self.copier.is_none()) {
            // Changes that the log does not carry yet would be lost.
            let is_published = table.latest.marks.as_ref().is_none_or(|marks| marks.membership != 0);
            if table.state == State::Due && table.busy.is_none() && table.not_before <= Instant::now() && is_published {
                table.set_state(State::Copying);
                let Follower { name, latest, is_replaced, .. } = table;
                orders.push(Order { place, name: name.clone(), shape: latest.clone(), is_replaced: *is_replaced });
            }
        }
        if !orders.is_empty() {
            let (run, server, done) = (self.run.clone(), self.server.clone(), self.done.0.clone());
            let (source, slot) = (self.source.clone(), self.slot.clone());
            let copy = move || Copier { run: &run, source: &source, slot: &slot }.copy_all(&*server, orders, &done);
            self.copier = Some(spawn("copies", copy)?);
        }
        Ok(())
    }

    /// Reads the log anew if a table has joined, from where the hindmost needs it.
    fn seek_if_due(&mut self, link: &mut dyn Link) -> Result<()> {
        let any = |state| self.tables.all.iter().any(|table| table.state == state);
        // With no table to hold it back, the log is still read so that the server may forget it.
        let is_idle =
            !self.is_reading && !any(State::Unread) && self.tables.all.iter().all(|table| table.hold.is_none());
        let may_wait = any(State::Copying) && !self.timers.seek.is_due(SEEK_INTERVAL);
        if !is_idle && (!any(State::Ready) || may_wait) {
            return Ok(());
        }
        let Followers { all, at, .. } = &mut self.tables;
        for table in all.iter_mut().filter(|table| table.is_active()) {
            if table.state == State::Following {
                table.position = table.position.join(at);
            } else if link.has_log_from(&table.position)? {
                table.set_state(State::Following);
            } else {
                table.set_state(State::Unread);
            }
        }
        let common = Position::common(all.iter().filter(|table| table.is_active()).map(|table| &table.position));
        *at = common.map_or_else(|| link.end(), Ok)?;
        (self.is_reading, self.timers.seek) = (true, Timer::new());
        link.seek(at)
    }

    fn confirm(&mut self, link: &mut dyn Link) -> Result<()> {
        let Followers { all, at, transaction, .. } = &self.tables;
        let is_known = all.iter().all(|table| table.state != State::Unread || table.hold.is_some());
        let saved = Position::common(all.iter().filter_map(|table| table.hold.as_ref()).chain([at]));
        let kept = link.confirm(saved.as_ref().filter(|_| is_known))?;
        let times = all.iter().filter_map(Follower::waits_since).chain(transaction.as_ref().map(|it| it.2));
        let lag = times.min().and_then(|oldest| SystemTime::now().duration_since(oldest).ok()).unwrap_or_default();
        self.run.monitor.change(|status| (status.lag_seconds, status.log_bytes_kept) = (lag.as_secs_f64(), kept));
        Ok(())
    }

    /// Whether a run that is to end by itself has read enough.
    fn has_arrived(&self) -> bool {
        self.tables.transaction.is_none() && self.target.as_ref().is_some_and(|target| self.tables.at.reaches(target))
    }

    fn is_finished(&self) -> bool {
        let is_done = |table: &Follower| match table.state {
            _ if table.busy.is_some() => false,
            State::Following => self.has_arrived() && !table.is_dirty() && table.sent.1.reaches(&self.tables.at),
            State::Blocked | State::Stopped | State::Gone => true,
            State::Unread | State::Due | State::Copying | State::Ready => false,
        };
        self.target.is_some() && self.tables.all.iter().all(is_done)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // A cancelled copy removes its files first. After a failure, it is left to end or to go with the process.
        self.copier.take().filter(|_| self.run.options.cancel.is_cancelled()).map(JoinHandle::join);
    }
}
