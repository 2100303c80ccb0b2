//! The one error type, shaped as it crosses the boundary.

use std::cell::RefCell;
use std::fmt;

use lakelet_contract::Refusal;
use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Error>;

/// Sorted by what the caller does next; `wit/world.wit` says what that is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    InvalidInput,
    Unsupported,
    NotFound,
    AlreadyExists,
    Conflict,
    UnknownOutcome,
    Storage,
    Corrupt,
    Cancelled,
    Internal,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    /// The cause. It repeats neither the row nor the column.
    pub message: String,
    pub place: Box<Place>,
}

/// Where an error arose, and what else a host needs in order to explain it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// Counted from 1.
    pub row: Option<u64>,
    /// A path such as `address.zip` or `tags[2]`.
    pub column: Option<String>,
    pub option: Option<String>,
    pub path: Option<String>,
    /// The further details that `wit/world.wit` lists. Only hosts read them.
    pub others: Vec<(String, String)>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), place: Box::default() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, cause.to_string())
    }

    pub fn corrupt(path: &str, cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Corrupt, format!("{path} is damaged: {cause}")).at_path(path)
    }

    /// Names the row by its index, counted from 0.
    pub fn at_index(mut self, index: usize) -> Self {
        self.place.row = Some(index as u64 + 1);
        self
    }

    /// Moves the row, if there is one, past the rows that came before its batch.
    pub fn after_rows(mut self, earlier: u64) -> Self {
        self.place.row = self.place.row.map(|row| row + earlier);
        self
    }

    pub fn in_column(mut self, column: impl Into<String>) -> Self {
        self.place.column = Some(column.into());
        self
    }

    pub fn for_option(mut self, option: impl Into<String>) -> Self {
        self.place.option = Some(option.into());
        self
    }

    pub fn at_path(mut self, path: impl Into<String>) -> Self {
        self.place.path = Some(path.into());
        self
    }

    /// Names the setting at fault, or the one that would allow the call.
    pub fn for_setting(self, setting: &str) -> Self {
        self.with_detail("setting", setting)
    }

    pub fn with_detail(mut self, key: &str, value: &str) -> Self {
        self.place.others.push((key.to_owned(), value.to_owned()));
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.place.row, &self.place.column) {
            (Some(row), Some(column)) => write!(f, "row {row}, column {column}: ")?,
            (Some(row), None) => write!(f, "row {row}: ")?,
            (None, Some(column)) => write!(f, "column {column}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let near = match &refusal {
            Refusal::Unknown { key, known } => suggestion(key, known.iter().copied()),
            Refusal::Misspelled { .. } => String::new(),
        };
        Self::invalid(format!("{refusal}{near}")).for_setting(refusal.key())
    }
}

/// Arrow's kernels fail only on arrays that we built wrongly. Code that decodes
/// outside bytes maps their errors itself.
impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        Self::internal(error)
    }
}

/// The candidate that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_COMPARED: usize = 200;
    let name: String = name.to_lowercase().chars().take(LONGEST_COMPARED).collect();
    candidates
        .into_iter()
        .map(|candidate| (strsim::normalized_damerau_levenshtein(&name, &candidate.to_lowercase()), candidate))
        .filter(|(likeness, _)| *likeness >= 0.5)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// "; did you mean `x`?", or nothing when no candidate is near.
pub fn suggestion<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, candidates).map_or_else(String::new, |near| format!("; did you mean `{near}`?"))
}

thread_local! {
    static DECODING: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// A library may panic on a damaged file, which the component cannot survive. The panic's message can still name the file.
pub fn while_decoding<T>(path: &str, decode: impl FnOnce() -> T) -> T {
    let outer = DECODING.replace(Some(path.to_owned()));
    let result = decode();
    DECODING.set(outer);
    result
}

pub fn file_being_decoded() -> Option<String> {
    DECODING.take()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_setting_is_refused_with_the_nearest_known_one() {
        let settings = lakelet_contract::Settings::new().with("memroy", "1mb");
        let error = Error::from(settings.parse::<lakelet_contract::WriterSettings>().unwrap_err());
        assert_eq!(error.message, "there is no setting `memroy`; did you mean `memory`?");
        assert_eq!(error.place.others, [("setting".to_owned(), "memroy".to_owned())]);
    }
}
