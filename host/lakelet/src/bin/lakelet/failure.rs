//! Why a command failed: as text, as JSON and as an exit status.

use std::io::{self, Write};
use std::path::Path;

use lakelet::ErrorKind;
use lakelet::input::InputError;
use serde_json::json;

use crate::terminal::note;
use crate::terminal::text::printable;

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub struct Failure {
    /// Absent for a wrong command line.
    kind: Option<ErrorKind>,
    message: String,
    hint: Option<String>,
    place: Box<Place>,
}

#[derive(Debug, Default)]
struct Place {
    file: Option<String>,
    /// A line of a text file, or a row of any other.
    row: Option<u64>,
    column: Option<String>,
    option: Option<String>,
}

impl Failure {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind: Some(kind), ..Self::usage(message) }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self { kind: None, message: message.into(), hint: None, place: Box::default() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "interrupted; nothing was committed")
    }

    pub fn no_table(location: &str) -> Self {
        Self::new(ErrorKind::NotFound, format!("there is no table at {location}"))
    }

    /// A local file that could not be used. `verb` is such as `read`.
    pub fn file(verb: &str, path: &Path, error: &io::Error) -> Self {
        let kind = if error.kind() == io::ErrorKind::NotFound { ErrorKind::InvalidInput } else { ErrorKind::Storage };
        Self::new(kind, format!("cannot {verb} {}: {error}", path.display())).in_file(path)
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub fn in_file(mut self, file: impl AsRef<Path>) -> Self {
        self.place.file = Some(file.as_ref().display().to_string());
        self
    }

    /// Opens the message with the flag at fault.
    pub fn about(self, flag: &str) -> Self {
        Self { message: format!("{flag}: {}", self.message), ..self }
    }

    pub fn is(&self, kind: ErrorKind) -> bool {
        self.kind == Some(kind)
    }

    pub fn status(&self) -> u8 {
        match self.kind {
            None => 2,
            Some(ErrorKind::Conflict) => 3,
            Some(ErrorKind::UnknownOutcome) => 4,
            Some(_) => 1,
        }
    }

    /// Tells the user, and gives the exit status.
    pub fn report(&self, json: bool) -> u8 {
        note(&format!("error: {}", printable(&self.message)));
        if let Some(hint) = &self.hint {
            note(&format!("hint: {}", printable(hint)));
        }
        if json {
            self.print_json();
        }
        self.status()
    }

    pub fn print_json(&self) {
        let Place { file, row, column, option } = &*self.place;
        let kind = self.kind.map_or("usage", ErrorKind::name);
        let error = json!({
            "kind": kind, "message": self.message, "path": file, "row": row, "column": column, "option": option
        });
        let _ = writeln!(io::stdout(), "{}", printable(&json!({ "error": error }).to_string()));
    }
}

/// The error's text with the setting at fault spelled as the flag that the user typed.
fn with_flag_name(error: &lakelet::Error) -> String {
    // A stored rule is named by its table option, which has no flag.
    match error.setting().filter(|setting| !setting.starts_with("lakelet.")) {
        Some(setting) => error.to_string().replacen(&format!("`{setting}`"), &format!("--{setting}"), 1),
        None => error.to_string(),
    }
}

impl From<lakelet::Error> for Failure {
    fn from(error: lakelet::Error) -> Self {
        if error.kind() == ErrorKind::Cancelled {
            return Self::cancelled();
        }
        let place = Place {
            file: error.input_file().or(error.path()).map(str::to_owned),
            row: error.row(),
            column: error.column().map(str::to_owned),
            option: error.option().map(str::to_owned),
        };
        let hint = error.hint().map(str::to_owned);
        Self { place: Box::new(place), hint, ..Self::new(error.kind(), with_flag_name(&error)) }
    }
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Self {
        lakelet::Error::from(error).into()
    }
}
