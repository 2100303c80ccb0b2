//! Waiting between tries, and things that are due now and then.

use std::time::{Duration, Instant};

use crate::{CancelToken, Error, ErrorKind, Result};

const SHORTEST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(30);

/// How long a run that is to end by itself goes on trying.
const PATIENCE: Duration = Duration::from_secs(60);

/// Waits that double for as long as something keeps failing.
#[derive(Default)]
pub struct Backoff {
    failures: u32,
    since: Option<Instant>,
}

impl Backoff {
    /// Counts a failure, and gives the time to wait.
    pub fn fail(&mut self) -> Duration {
        self.since.get_or_insert_with(Instant::now);
        self.failures += 1;
        let ceiling = SHORTEST.saturating_mul(1 << self.failures.min(16)).min(LONGEST);
        ceiling.mul_f64(0.5 + (super::random() % 500) as f64 / 1000.0)
    }

    pub fn is_hopeless(&self) -> bool {
        self.since.is_some_and(|since| since.elapsed() > PATIENCE)
    }
}

/// Whether the same step may succeed later.
pub fn may_pass(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Storage | ErrorKind::UnknownOutcome)
}

pub fn check_cancelled(cancel: &CancelToken) -> Result<()> {
    if cancel.is_cancelled() { Err(Error::new(ErrorKind::Cancelled, "cancelled")) } else { Ok(()) }
}

/// When something was last done.
pub struct Timer(Instant);

impl Timer {
    pub fn new() -> Self {
        Self(Instant::now())
    }

    /// Whether so much time has passed, in which case it starts again.
    pub fn is_due(&mut self, interval: Duration) -> bool {
        let is_due = self.0.elapsed() >= interval;
        if is_due {
            self.0 = Instant::now();
        }
        is_due
    }
}
