//! Runs the library's calls without the GIL, and stops them on Ctrl-C.

use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use lakelet::{CancelToken, ErrorKind};
use lakelet_plugin::{Failure, Result, guard};
use pyo3::prelude::*;

const SIGNAL_CHECK_INTERVAL: Duration = Duration::from_millis(50);
const STACK_BYTES: usize = 8 << 20;

/// Runs `work` on a new thread. Python handles signals only on its main thread, so the calling thread stays free
/// to check for them, and cancels the work when one arrives.
pub fn run<T: Send>(py: Python<'_>, cancel: &CancelToken, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    check_not_forked().map_err(|failure| raise(py, failure))?;
    let (outcome, signal) = py.detach(|| {
        std::thread::scope(|scope| {
            let (sender, done) = mpsc::channel();
            let thread = std::thread::Builder::new().name("lakelet-call".into()).stack_size(STACK_BYTES);
            if let Err(error) = thread.spawn_scoped(scope, move || drop(sender.send(guard(work)))) {
                return (Err(Failure::new(ErrorKind::Internal, format!("cannot start a thread: {error}"))), None);
            }
            let mut signal = None;
            loop {
                match done.recv_timeout(SIGNAL_CHECK_INTERVAL) {
                    Ok(outcome) => return (outcome, signal),
                    Err(RecvTimeoutError::Disconnected) => {
                        return (Err(Failure::new(ErrorKind::Internal, "the call's thread died")), signal);
                    }
                    Err(RecvTimeoutError::Timeout) if signal.is_none() => {
                        signal = Python::try_attach(|py| py.check_signals().err()).flatten();
                        signal.iter().for_each(|_| cancel.cancel());
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                }
            }
        })
    });
    let Some(signal) = signal else { return outcome.map_err(|failure| raise(py, failure)) };
    let note = match outcome {
        Ok(_) => "lakelet's call ended before it could be stopped".to_owned(),
        Err(failure) => format!("lakelet: {failure}"),
    };
    signal.value(py).call_method1("add_note", (note,))?;
    Err(signal)
}

/// Turns a failure into the exception in `lakelet.errors` for its kind.
pub fn raise(py: Python<'_>, failure: Failure) -> PyErr {
    let place = (failure.row, failure.column.as_deref(), failure.option.as_deref(), failure.path.as_deref());
    let parts = (failure.kind.name(), failure.to_string(), place, failure.setting.as_deref());
    let error = py.import("lakelet.errors").and_then(|errors| errors.call_method1("_of_kind", parts));
    error.map_or_else(|cause| cause, PyErr::from_value)
}

/// A forked child has none of the library's threads, and would wait for them for ever.
pub fn check_not_forked() -> Result<()> {
    static FIRST_PROCESS: OnceLock<u32> = OnceLock::new();
    if *FIRST_PROCESS.get_or_init(std::process::id) == std::process::id() {
        return Ok(());
    }
    let message = "lakelet cannot run in a fork of a process that has used it; \
                   start processes with multiprocessing.get_context(\"spawn\") or \"forkserver\"";
    Err(Failure::new(ErrorKind::Unsupported, message))
}
