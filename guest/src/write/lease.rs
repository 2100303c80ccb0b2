//! Tells `clean` that a transaction is still being written.

use lakelet_contract::Millis;

use crate::base::env::{Id, Storage};
use crate::base::error::Result;
use crate::table::transaction::records::{self, Lease};

const DEFAULT_TTL: i64 = Millis::HOUR;

/// For a writer without `ttl`, how long it goes before it takes a lease. It is also the longest time between renewals.
const LONGEST_SILENCE: i64 = Millis::MINUTE;

pub struct LeaseKeeper {
    storage: Storage,
    path: String,
    ttl: i64,
    due_tick: u64,
    written: bool,
}

impl LeaseKeeper {
    pub fn new(storage: &Storage, transaction: Id, ttl: Option<i64>) -> Self {
        // A write that soon commits needs no lease.
        let due_tick = if ttl.is_some() { 0 } else { tick_after(storage, LONGEST_SILENCE) };
        let path = records::lease_path(transaction);
        Self { storage: storage.clone(), path, ttl: ttl.unwrap_or(DEFAULT_TTL), due_tick, written: false }
    }

    pub fn renew_if_due(&mut self) -> Result<()> {
        if self.storage.platform().ticks() >= self.due_tick {
            self.renew(None)?;
        }
        Ok(())
    }

    /// For so long, or else for the writer's `ttl`. Gives the new time of expiry.
    pub fn renew(&mut self, millis: Option<i64>) -> Result<i64> {
        let expires_millis = self.storage.platform().now().saturating_add(millis.unwrap_or(self.ttl));
        self.written = true;
        self.due_tick = tick_after(&self.storage, LONGEST_SILENCE.min(self.ttl / 4));
        records::write(&self.storage, &self.path, &Lease { expires_millis }).map(|()| expires_millis)
    }

    /// Present once the lease may exist.
    pub fn path(&self) -> Option<String> {
        self.written.then(|| self.path.clone())
    }
}

fn tick_after(storage: &Storage, millis: i64) -> u64 {
    storage.platform().ticks().saturating_add(millis as u64 * 1_000_000)
}
