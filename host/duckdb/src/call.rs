//! What `lakelet_call` does.

use lakelet_plugin::{Arguments, upkeep};

use crate::error::Result;
use crate::location::Location;
use crate::session::Session;
use crate::statement::Execution;

pub struct Plan {
    location: Location,
    call: String,
    arguments: Arguments,
}

impl Plan {
    pub fn new(session: &dyn Session, location: &str, call: String, arguments: Arguments) -> Result<Self> {
        Ok(Self { location: Location::resolve(session, location)?, call, arguments })
    }

    /// Gives the report as JSON.
    pub fn run(&self, session: &dyn Session) -> Result<String> {
        let mut arguments = self.arguments.clone();
        let execution = Execution::start(session, &self.location, &mut arguments)?;
        let (report, warnings) =
            execution.run(session, || upkeep::call_with_warnings(&execution.open()?, &self.call, arguments))?;
        session.warn_afterwards(&warnings);
        Ok(report)
    }
}
