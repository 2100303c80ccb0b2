use std::fmt;

use crate::bindings::types as wit;

/// The result of every call in this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// The `reason` of a job's trap. A job can fail only as `internal`, and the component passes its error on.
const TRAP: &str = "trap";

/// What went wrong, sorted by what the caller does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Fix the rows, the definition, the settings or the message.
    InvalidInput,
    /// The table or its location needs a feature that this build lacks.
    Unsupported,
    /// The table or snapshot does not exist.
    NotFound,
    /// The table exists already.
    AlreadyExists,
    /// Other work came first. Nothing was committed; start again.
    Conflict,
    /// The commit may or may not have landed, and nothing was deleted. Repeat
    /// it with the same user and identifier, or the same messages.
    UnknownOutcome,
    /// A store failed or refused. Nothing was committed.
    Storage,
    /// A file of the table is damaged or missing.
    Corrupt,
    /// The [`CancelToken`](crate::CancelToken) was cancelled. Nothing was committed.
    Cancelled,
    /// A bug. Nothing was committed.
    Internal,
    /// The component trapped or passed one of its [`Limits`](crate::Limits). Nothing was committed.
    Sandbox,
}

impl ErrorKind {
    /// As the command and the database extensions spell it, such as `invalid-input`.
    pub fn name(self) -> &'static str {
        match self {
            Self::InvalidInput => "invalid-input",
            Self::Unsupported => "unsupported",
            Self::NotFound => "not-found",
            Self::AlreadyExists => "already-exists",
            Self::Conflict => "conflict",
            Self::UnknownOutcome => "unknown-outcome",
            Self::Storage => "storage",
            Self::Corrupt => "corrupt",
            Self::Cancelled => "cancelled",
            Self::Sandbox => "sandbox",
            Self::Internal => "internal",
        }
    }
}

/// Why a row was refused, for the causes that a caller may have a remedy for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// The table has no column or ROW member of this name.
    UnknownColumn,
    /// A time or timestamp has more digits of a second than its column keeps.
    FractionDigits,
    /// A number was given for a timestamp.
    NumberForTimestamp,
    /// A date is MySQL's `0000-00-00`. [`Error::value`] has its spelling.
    ZeroDate,
    /// An update keeps a stored value, and the table has no row of that key.
    NoStoredRow,
}

/// A failed call. It displays as `row N, column C: message`, with the parts that apply.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    details: wit::Settings,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), details: Vec::new() }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    /// Words another library's error as one of invalid input.
    pub(crate) fn invalid_because(cause: impl fmt::Display) -> Self {
        Self::invalid(cause.to_string())
    }

    /// For a part of this crate whose Cargo feature is off.
    #[cfg(not(all(
        feature = "hdfs",
        feature = "rest",
        feature = "hive",
        feature = "postgres",
        feature = "mysql",
        feature = "kafka"
    )))]
    pub(crate) fn left_out(part: &str, feature: &str) -> Self {
        Self::new(ErrorKind::Unsupported, format!("this build leaves out {part}; add the Cargo feature `{feature}`"))
    }

    pub(crate) fn stopped(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Sandbox, format!("the component was stopped: {cause}"))
    }

    pub(crate) fn with_detail(mut self, name: &str, value: impl ToString) -> Self {
        self.details.push((name.to_owned(), value.to_string()));
        self
    }

    /// Takes over the details of the error that this one rewords, but for its row.
    pub(crate) fn caused_by(mut self, cause: Self) -> Self {
        self.details.extend(cause.details.into_iter().filter(|(name, _)| name != "row"));
        self
    }

    /// What the caller does next.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The cause. It names the row and column only if there is an [`input_file`](Self::input_file).
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The row at fault, counted from 1 over all rows given to the transaction. In an
    /// [`input_file`](Self::input_file), it is the line of text, or else the row of that file.
    pub fn row(&self) -> Option<u64> {
        self.detail("row")?.parse().ok()
    }

    /// The column at fault, as a path such as `address.zip` or `tags[2]`.
    pub fn column(&self) -> Option<&str> {
        self.detail("column")
    }

    /// The table option at fault.
    pub fn option(&self) -> Option<&str> {
        self.detail("option")
    }

    /// The file at fault, relative to the table.
    pub fn path(&self) -> Option<&str> {
        self.detail("path")
    }

    /// The file at fault among those of a `Load`, as its path or URL, or "standard input".
    pub fn input_file(&self) -> Option<&str> {
        self.detail("input-file")
    }

    /// What would let a `Load` succeed. It spells an option as the command's flag.
    pub fn hint(&self) -> Option<&str> {
        self.detail("hint")
    }

    /// The setting at fault, or the one that would allow the call.
    pub fn setting(&self) -> Option<&str> {
        self.detail("setting")
    }

    /// The commit message at fault, counted from 1 over those given to the call.
    pub fn message_number(&self) -> Option<usize> {
        self.detail("message-number")?.parse().ok()
    }

    /// Why a row was refused.
    pub fn reason(&self) -> Option<Reason> {
        match self.detail("reason")? {
            "unknown-column" => Some(Reason::UnknownColumn),
            "fraction-digits" => Some(Reason::FractionDigits),
            "number-for-timestamp" => Some(Reason::NumberForTimestamp),
            "zero-date" => Some(Reason::ZeroDate),
            "no-stored-row" => Some(Reason::NoStoredRow),
            _ => None,
        }
    }

    /// The refused text, where the [`Reason`] says so.
    pub fn value(&self) -> Option<&str> {
        self.detail("value")
    }

    fn detail(&self, name: &str) -> Option<&str> {
        self.details.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = self.row().map(|row| format!("row {row}"));
        let place: Vec<_> = row.into_iter().chain(self.column().map(|column| format!("column {column}"))).collect();
        if !place.is_empty() && self.input_file().is_none() {
            write!(f, "{}: ", place.join(", "))?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<crate::contract::Refusal> for Error {
    fn from(refusal: crate::contract::Refusal) -> Self {
        Self { details: vec![("setting".to_owned(), refusal.key().to_owned())], ..Self::invalid(refusal.to_string()) }
    }
}

/// How a job that the host lost fails.
pub(crate) fn for_guest(error: &Error) -> wit::Error {
    let reason = (error.kind == ErrorKind::Sandbox).then(|| ("reason".to_owned(), TRAP.to_owned()));
    wit::Error { kind: wit::ErrorKind::Internal, message: error.to_string(), details: Vec::from_iter(reason) }
}

pub(crate) fn from_guest(error: wit::Error) -> Error {
    let is_trap = error.details.iter().any(|(key, value)| key == "reason" && value == TRAP);
    let kind = match error.kind {
        wit::ErrorKind::InvalidInput => ErrorKind::InvalidInput,
        wit::ErrorKind::Unsupported => ErrorKind::Unsupported,
        wit::ErrorKind::NotFound => ErrorKind::NotFound,
        wit::ErrorKind::AlreadyExists => ErrorKind::AlreadyExists,
        wit::ErrorKind::Conflict => ErrorKind::Conflict,
        wit::ErrorKind::UnknownOutcome => ErrorKind::UnknownOutcome,
        wit::ErrorKind::Storage => ErrorKind::Storage,
        wit::ErrorKind::Corrupt => ErrorKind::Corrupt,
        wit::ErrorKind::Cancelled => ErrorKind::Cancelled,
        wit::ErrorKind::Internal if is_trap => ErrorKind::Sandbox,
        wit::ErrorKind::Internal => ErrorKind::Internal,
    };
    Error { kind, message: error.message, details: error.details }
}
