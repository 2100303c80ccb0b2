//! A queue for writers that would otherwise race for each snapshot, and mostly lose.
//!
//! It is only advice. Who commits is still decided by publishing, so no fault of the queue can harm the table.

use std::cell::RefCell;

use lakelet_contract::Millis;

use super::Table;
use crate::base::env::{Id, ObjectInfo, Retry};
use crate::base::error::Result;

const FOLDER: &str = "_lakelet/turns";

/// A listing asks the store about each empty object, which could stand for a folder.
const CONTENTS: &[u8] = br#"{"version":1}"#;

/// If the queue stands still for so long, those ahead are dead or busy with something large.
const PATIENCE_MILLIS: u64 = 3000;

/// A ticket that is so much older than the newest holds up nobody.
const LAPSED_MILLIS: i64 = Millis::MINUTE;

/// The first guess at the length of a turn. It is short, since a writer that oversleeps holds up all behind it.
const FIRST_PACE_MILLIS: u64 = 20;

/// The pause between the looks of a writer whose work the next turn may do.
const WATCH_MILLIS: u32 = 100;

/// The turn that a handle has, if any.
#[derive(Default)]
pub(super) struct Turns(RefCell<Option<Turn>>);

struct Turn {
    /// Its ticket, and other files to remove with that.
    paths: Vec<String>,
    /// Whether others waited behind it when it began.
    is_awaited: bool,
    is_held: bool,
}

/// As it is when a turn begins.
#[derive(Default)]
struct Queue {
    is_awaited: bool,
    /// In their order.
    tickets: Vec<ObjectInfo>,
}

/// Whether it is a ticket that holds more than a place, and so perhaps rows.
pub fn holds_work(object: &ObjectInfo) -> bool {
    place(&object.path).is_some() && object.size > CONTENTS.len() as u64
}

impl Table {
    pub fn has_turn(&self) -> bool {
        self.turns.0.borrow().is_some()
    }

    pub fn is_turn_awaited(&self) -> bool {
        self.turns.0.borrow().as_ref().is_some_and(|turn| turn.is_awaited)
    }

    /// Takes a ticket, and waits until no earlier one is left or the time is up. False if the store refuses the ticket.
    /// Otherwise `end_turn` must follow.
    pub fn wait_for_turn(&self, retry: &Retry) -> bool {
        let Some(ticket) = self.take_ticket(CONTENTS) else { return false };
        let mut paths = vec![ticket];
        let is_awaited = matches!(self.wait_behind(&mut paths, retry, false), Ok(Some(Queue { is_awaited: true, .. })));
        self.turns.0.replace(Some(Turn { paths, is_awaited, is_held: false }));
        true
    }

    /// Waits with a ticket that holds some work, which those ahead may do for it.
    ///
    /// If its turn comes first, `work` gets its ticket's path and all tickets that hold work, in their order.
    /// It gives the paths of those that it has seen to. No commit within it ends the turn.
    pub fn hand_over(&self, contents: &[u8], retry: &Retry, work: impl FnOnce(&str, Vec<ObjectInfo>) -> Vec<String>) {
        let Some(ticket) = self.take_ticket(contents) else { return };
        let mut paths = vec![ticket.clone()];
        let Some(Queue { is_awaited, tickets }) =
            self.wait_behind(&mut paths, retry, true).unwrap_or(Some(Queue::default()))
        else {
            return;
        };
        self.turns.0.replace(Some(Turn { paths, is_awaited, is_held: true }));
        let done = work(&ticket, tickets.into_iter().filter(holds_work).collect());
        if let Some(turn) = self.turns.0.borrow_mut().as_mut() {
            turn.paths.extend(done);
            turn.is_held = false;
        }
        self.end_turn();
    }

    fn take_ticket(&self, contents: &[u8]) -> Option<String> {
        // The names give the order. A wrong clock only changes a writer's place.
        let ticket = format!("{FOLDER}/{}_{:016x}", Id::random(&**self.platform()), self.platform().now());
        self.storage.replace(&ticket, contents).ok().map(|()| ticket)
    }

    /// The ticket is the one path, and those that it passes over are added. Gives nothing if it holds work and is gone.
    fn wait_behind(&self, paths: &mut Vec<String>, retry: &Retry, has_work: bool) -> Result<Option<Queue>> {
        let (platform, own) = (self.platform(), paths[0].clone());
        let millis_since = |tick| platform.nanos_since(tick) / 1_000_000;
        let (mut pace, mut before, mut moved_at) = (FIRST_PACE_MILLIS, Vec::<String>::new(), platform.ticks());
        let (began, mut all_gone) = (moved_at, 0);
        loop {
            let mut tickets = self.storage.list(FOLDER)?;
            if has_work && tickets.iter().all(|ticket| ticket.path != own) {
                return Ok(None);
            }
            tickets.retain(|ticket| place(&ticket.path).is_some());
            let newest = tickets.iter().map(|ticket| ticket.modified).max().unwrap_or(0);
            tickets.retain(|ticket| ticket.modified >= newest.saturating_sub(LAPSED_MILLIS));
            let is_ahead = |path: &&String| place(path) < place(&own);
            let mut ahead: Vec<_> = tickets.iter().map(|ticket| &ticket.path).filter(is_ahead).cloned().collect();
            let gone = before.iter().filter(|path| ahead.binary_search(path).is_err()).count() as u64;
            if gone > 0 {
                all_gone += gone;
                (pace, moved_at) = ((millis_since(began) / all_gone).clamp(1, 2 * pace), platform.ticks());
            }
            let (still, count) = (millis_since(moved_at), ahead.len() as u64);
            // The first to go ahead does the work of all, so the others give it time.
            let is_stuck = still >= if has_work { PATIENCE_MILLIS * (count + 1) / 2 } else { PATIENCE_MILLIS };
            let is_over = ahead.is_empty() || retry.millis_left() <= 0 || platform.cancelled();
            if is_over || is_stuck {
                paths.extend(ahead.drain(..).filter(|_| !is_over));
                let is_awaited = tickets.iter().any(|ticket| place(&ticket.path) > place(&own));
                tickets.sort_by(|a, b| place(&a.path).cmp(&place(&b.path)));
                return Ok(Some(Queue { is_awaited, tickets }));
            }
            // Half of the wait that is to be expected, so that a long queue takes few looks.
            let pause = (pace * (2 * count - 1) / 4).max(still / 2);
            let longest = retry.longest_millis.min(retry.millis_left()).max(0) as u64;
            match ahead.iter().max_by_key(|path| place(path)).filter(|_| has_work) {
                Some(next) => self.watch(next, longest.min(PATIENCE_MILLIS / 2))?,
                None => platform.pause(pause.min(PATIENCE_MILLIS / 2).min(longest).max(1) as u32),
            }
            before = ahead;
        }
    }

    /// Waits until a ticket is gone, or for so long. Many wait like this at once, and listings would slow the store.
    fn watch(&self, ticket: &String, millis: u64) -> Result<()> {
        let (platform, began) = (self.platform(), self.platform().ticks());
        loop {
            platform.pause(WATCH_MILLIS);
            let is_time_up = platform.nanos_since(began) / 1_000_000 >= millis || platform.cancelled();
            if is_time_up || self.storage.inspect(std::slice::from_ref(ticket))?[0].is_none() {
                return Ok(());
            }
        }
    }

    /// Removes files as `Storage::discard` does, but during a turn only with its ticket.
    pub fn discard_after_turn(&self, mut paths: Vec<String>) {
        if let Some(turn) = self.turns.0.borrow_mut().as_mut() {
            turn.paths.append(&mut paths);
        }
        self.storage.discard(&paths);
    }

    pub fn end_turn(&self) {
        let Some(Turn { paths, .. }) = self.turns.0.borrow_mut().take_if(|turn| !turn.is_held) else { return };
        let _ = self.storage.flush();
        // A handle that may delete only its own files is refused the tickets of others.
        if self.storage.delete(&paths).is_err() && paths.len() > 1 {
            let is_own = |path: &&String| **path == paths[0] || !path.starts_with(FOLDER);
            let _ = self.storage.delete(&paths.iter().filter(is_own).cloned().collect::<Vec<_>>());
        }
    }
}

/// A ticket's time and id.
fn place(path: &str) -> Option<(&str, Id)> {
    let (id, time) = path.strip_prefix(FOLDER)?.strip_prefix('/')?.split_once('_')?;
    Some((time, Id::parse(id)?)).filter(|_| time.len() == 16)
}
