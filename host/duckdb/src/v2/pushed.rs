//! The predicates that DuckDB has offered one scan of a statement.
//!
//! DuckDB's optimiser `common_subplan` runs two parts of a plan as one if they look alike. It compares scans by their
//! arguments alone, so the scan that stays may have to serve the filter of the one that goes. A scan that is dropped
//! before it has started therefore takes from its twins every predicate that it lacks itself.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::{self, ThreadId};

use lakelet_plugin::Predicate;

/// The scans that are bound and have not started.
static WAITING: Mutex<Vec<Weak<State>>> = Mutex::new(Vec::new());

pub struct Pushed(Arc<State>);

struct State {
    /// One thread binds all the scans of a statement.
    origin: (ThreadId, String),
    terms: Mutex<Vec<Predicate>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pushed {
    pub fn new(location: &str) -> Self {
        let state = Arc::new(State { origin: (thread::current().id(), location.to_owned()), terms: Mutex::default() });
        lock(&WAITING).push(Arc::downgrade(&state));
        Self(state)
    }

    /// DuckDB may offer a filter several times.
    pub fn add(&self, offered: Vec<Predicate>) {
        let mut terms = lock(&self.0.terms);
        for term in offered {
            if !terms.contains(&term) {
                terms.push(term);
            }
        }
    }

    /// What the scan may skip by.
    pub fn start(&self) -> Vec<Predicate> {
        self.stop_waiting(&mut lock(&WAITING));
        lock(&self.0.terms).clone()
    }

    /// Says whether it was waiting.
    fn stop_waiting(&self, waiting: &mut Vec<Weak<State>>) -> bool {
        waiting.extract_if(.., |state| state.as_ptr() == Arc::as_ptr(&self.0)).count() > 0
    }
}

impl Drop for Pushed {
    fn drop(&mut self) {
        let mut waiting = lock(&WAITING);
        if self.stop_waiting(&mut waiting) {
            let own = lock(&self.0.terms);
            for twin in waiting.iter().filter_map(Weak::upgrade).filter(|other| other.origin == self.0.origin) {
                lock(&twin.terms).retain(|term| own.contains(term));
            }
        }
    }
}
