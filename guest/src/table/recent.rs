//! Lets calls that follow each other closely share one look at the table, under the setting `max-age`.

use std::cell::{Cell, RefCell};

use lakelet_contract::Millis;

use super::head::Look;
use super::{Head, Table};
use crate::base::error::Result;

#[derive(Default)]
pub(super) struct Recent {
    max_nanos: Cell<u64>,
    trusts_hint: Cell<bool>,
    /// When the table was opened, if it had a `LATEST` hint, and until the first look at its head.
    opened: Cell<Option<u64>>,
    /// The last such look, with its time.
    look: RefCell<Option<(Head, u64)>>,
}

impl Recent {
    pub fn allow(&self, max_age: Option<Millis>, trusts_hint: bool, opened: Option<u64>) {
        self.trusts_hint.set(trusts_hint);
        self.max_nanos.set(max_age.map_or(0, |Millis(millis)| (millis.max(0) as u64).saturating_mul(1_000_000)));
        self.opened.set(opened);
    }

    /// For when something newer may be known.
    pub fn forget(&self) {
        self.opened.take();
        self.look.take();
    }
}

impl Table {
    /// The setting `trust-hint`.
    pub fn trusts_hint(&self) -> bool {
        self.recent.trusts_hint.get()
    }

    /// Takes a look that the calls within `max-age` from now on share.
    pub fn look_again(&self) -> Result<()> {
        self.recent.forget();
        self.recent_head().map(drop)
    }

    /// A head that is no older than `max-age`, and the tick at which the table was last seen to stand.
    pub fn recent_head(&self) -> Result<(Head, u64)> {
        let is_recent = |tick: &u64| self.platform().nanos_since(*tick) < self.recent.max_nanos.get();
        let known = self.recent.look.take().filter(|(head, tick)| is_recent(tick) && head.id() == self.newest_seen());
        let look = match known {
            Some(look) => look,
            None => {
                let opened = self.recent.opened.take().filter(is_recent);
                let look = match opened {
                    Some(_) if self.trusts_hint() => Look::Hinted,
                    Some(_) => Look::Opened,
                    None => Look::Usual,
                };
                (self.find_head(look)?, opened.unwrap_or_else(|| self.platform().ticks()))
            }
        };
        if self.recent.max_nanos.get() > 0 && self.stored.get() {
            self.recent.look.replace(Some(look.clone()));
        }
        Ok(look)
    }
}
