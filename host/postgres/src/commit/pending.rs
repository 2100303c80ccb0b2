//! The rows that running statements have gathered. A trigger's statement must come after them.

use std::cell::RefCell;
use std::rc::Rc;

use pgrx::pg_sys::{self, SubTransactionId};

use super::parts::{Effect, Manner};
use super::transaction;
use crate::errors::{OrRaise, refuse};
use crate::remote::Remote;
use crate::settings;
use crate::values::write::{Batch, Row};

const BATCH_BYTES: usize = 4 << 20;

pub struct Pending {
    remote: Remote,
    statement: *mut pg_sys::EState,
    level: SubTransactionId,
    effect: Effect,
    rows: RefCell<Rows>,
}

struct Rows {
    manner: Manner,
    batch: Batch,
    /// How many came before the batch.
    earlier: u64,
}

thread_local! {
    static RUNNING: RefCell<Vec<Rc<Pending>>> = const { RefCell::new(Vec::new()) };
}

fn running_on(remote: &Remote) -> Vec<Rc<Pending>> {
    RUNNING.with_borrow(|all| all.iter().filter(|it| it.remote.location == remote.location).cloned().collect())
}

pub fn flush_all(remote: &Remote) {
    running_on(remote).iter().for_each(|pending| pending.flush());
}

pub fn roll_back(level: SubTransactionId) {
    RUNNING.with_borrow_mut(|all| all.retain(|it| it.level < level));
}

impl Pending {
    pub unsafe fn begin(
        remote: Remote,
        statement: *mut pg_sys::EState,
        has_key: bool,
        manner: Manner,
        batch: Batch,
    ) -> Rc<Self> {
        // Their rows have no order, so one's delete could take the other's new row, or both could retract one row.
        let clashes = |other: &Pending| has_key || [manner.effect, other.effect] == [Effect::Retract; 2];
        if running_on(&remote).iter().any(|other| other.statement == statement && clashes(other)) {
            refuse(format!("one statement cannot write {} twice; use two statements in a transaction", remote.name()));
        }
        flush_all(&remote);
        transaction::follow();
        let (level, effect) = (pg_sys::GetCurrentSubTransactionId(), manner.effect);
        let pending =
            Rc::new(Self { remote, statement, level, effect, rows: Rows { manner, batch, earlier: 0 }.into() });
        RUNNING.with_borrow_mut(|all| all.push(pending.clone()));
        pending
    }

    pub unsafe fn add(&self, row: Row) {
        let mut rows = self.rows.borrow_mut();
        rows.batch.add(row);
        if rows.batch.bytes >= BATCH_BYTES {
            rows.manner.threads = settings::threads();
            drop(rows);
            self.flush();
        }
    }

    fn flush(&self) {
        let Rows { manner, batch, earlier } = &mut *self.rows.borrow_mut();
        if batch.rows > 0 {
            let batch = batch.take().map_err(Into::into).or_raise(self.remote.name());
            transaction::write(&self.remote, (&batch, *earlier), manner, self.level);
            *earlier += batch.num_rows() as u64;
        }
    }

    /// A bad row fails its own statement.
    pub fn end(self: &Rc<Self>) {
        self.flush();
        if self.rows.borrow().manner.threads > 1 {
            transaction::prepare(&self.remote);
        }
        RUNNING.with_borrow_mut(|all| all.retain(|it| !Rc::ptr_eq(it, self)));
    }
}
