//! What every statement has: a table's location, the connection's settings, and a way to be interrupted.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use lakelet::{CancelToken, ErrorKind, Options, Table};
use lakelet_plugin::{Arguments, Failure, guard};
use serde_json::Value as Json;

use crate::error::Result;
use crate::location::Location;
use crate::session::Session;
use crate::settings;

const CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// One execution of a statement. A prepared statement has many, and each reads the settings anew.
pub struct Execution {
    pub location: Location,
    pub options: Options,
    cancel: CancelToken,
}

impl Execution {
    /// Takes the arguments that say how the table is opened.
    pub fn start(session: &dyn Session, location: &Location, arguments: &mut Arguments) -> Result<Self> {
        location.check_access(session)?;
        if arguments.get("threads").is_none() {
            arguments.add_json("threads", &session.setting("threads")?)?;
        }
        let cancel = CancelToken::new();
        let options = settings::add_to(arguments.take_options()?, &location.resolved, session)?.cancel(cancel.clone());
        Ok(Self { location: location.clone(), options, cancel })
    }

    pub fn open(&self) -> lakelet_plugin::Result<Table> {
        lakelet_plugin::open(&self.location.resolved, &self.options)
    }

    /// Runs calls of the library on another thread, while this one watches for an interrupt.
    pub fn run<T: Send>(
        &self,
        session: &dyn Session,
        work: impl FnOnce() -> lakelet_plugin::Result<T> + Send,
    ) -> Result<T> {
        let check = || self.location.is_interrupted(session).then(|| self.cancel.cancel());
        let lost = |cause: String| Failure::new(ErrorKind::Internal, format!("cannot use a thread: {cause}"));
        let (sender, receiver) = mpsc::channel();
        check();
        let outcome = thread::scope(|scope| {
            let worker = thread::Builder::new().spawn_scoped(scope, move || drop(sender.send(guard(work))));
            worker.map_err(|error| lost(error.to_string()))?;
            loop {
                match receiver.recv_timeout(CHECK_INTERVAL) {
                    Ok(outcome) => return outcome,
                    Err(RecvTimeoutError::Timeout) => check(),
                    Err(error) => return Err(lost(error.to_string())),
                };
            }
        });
        Ok(outcome?)
    }
}

/// DuckDB gives the option `(a, b)` as a struct whose members have no names.
pub fn struct_to_json(members: Vec<(String, Json)>) -> Json {
    if members.first().is_some_and(|(name, _)| name.is_empty()) {
        return members.into_iter().map(|(_, item)| item).collect();
    }
    members.into_iter().collect()
}

/// An argument that has a place, such as a table's location.
pub fn required_text(name: &str, value: &Json) -> Result<String> {
    Ok(value.as_str().ok_or_else(|| Failure::invalid(format!("the {name} is NULL")))?.to_owned())
}
