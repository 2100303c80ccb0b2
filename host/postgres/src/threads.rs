//! Runs the library apart from the backend's thread, which alone may call PostgreSQL and take its signals.

use std::ops::{Deref, DerefMut};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;
use std::{mem, ptr, thread};

use lakelet::{CancelToken, ErrorKind};
use lakelet_plugin::{Failure, Result, guard};
use pgrx::pg_sys;

const POLL: Duration = Duration::from_millis(20);
const STACK_BYTES: usize = 8 << 20;

/// Waits for `work`, and passes a cancel or a timeout of the statement on to the token.
pub fn blocking<T: Send>(cancel: &CancelToken, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let broken = |cause: &str| Failure::new(ErrorKind::Internal, format!("a thread failed: {cause}"));
    thread::scope(|scope| {
        let (running, ended) = channel::<()>();
        let run = move || (guard(work), running).0;
        let thread = without_signals(|| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run));
        let thread = thread.map_err(|error| broken(&error.to_string()))?;
        while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
            if is_interrupted() {
                cancel.cancel();
            }
        }
        thread.join().map_err(|_| broken("it panicked"))?
    })
}

fn is_interrupted() -> bool {
    // SAFETY: only this thread and its signal handlers write the flags.
    unsafe {
        (&raw const pg_sys::QueryCancelPending).read_volatile() != 0
            || (&raw const pg_sys::ProcDiePending).read_volatile() != 0
    }
}

/// A thread inherits the mask, and hands it on to those that the library starts.
fn without_signals<T>(spawn: impl FnOnce() -> T) -> T {
    // SAFETY: the sets are plain data, and outlive the calls.
    unsafe {
        let (mut blocked, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut blocked);
        // The sandbox's traps are these.
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE] {
            libc::sigdelset(&mut blocked, signal);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &blocked, &mut before);
        let spawned = spawn();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        spawned
    }
}

/// A handle of the library, whose drop is a call like any other.
pub struct Apart<T: Send>(mem::ManuallyDrop<T>);

impl<T: Send> Apart<T> {
    pub fn new(handle: T) -> Self {
        Self(mem::ManuallyDrop::new(handle))
    }
}

impl<T: Send> Deref for Apart<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Send> DerefMut for Apart<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T: Send> Drop for Apart<T> {
    fn drop(&mut self) {
        // SAFETY: nothing uses the field after this.
        let handle = unsafe { mem::ManuallyDrop::take(&mut self.0) };
        let _ = blocking(&CancelToken::new(), move || {
            drop(handle);
            Ok(())
        });
    }
}
