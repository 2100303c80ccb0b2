use std::fmt;

use lakelet::ErrorKind;

pub type Result<T> = std::result::Result<T, Failure>;

/// An error of the library or of a plug-in. It displays like [`lakelet::Error`].
#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: ErrorKind,
    pub message: String,
    pub row: Option<u64>,
    pub column: Option<String>,
    pub option: Option<Box<str>>,
    pub path: Option<Box<str>>,
    /// The setting at fault, or the one that would allow the call.
    pub setting: Option<Box<str>>,
    /// Whether the message names the row and column itself, as that about an input file does.
    pub names_place: bool,
}

impl Failure {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            row: None,
            column: None,
            option: None,
            path: None,
            setting: None,
            names_place: false,
        }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub fn in_column(self, column: &str) -> Self {
        Self { column: Some(column.to_owned()), ..self }
    }

    /// The message for a database. It names the kind, because a database's error codes cannot tell all kinds apart.
    pub fn for_sql(&self) -> String {
        format!("lakelet [{}]: {self}", self.kind.name())
    }

    /// Adds advice to the message, if the failure is of this kind.
    pub fn advise(self, kind: ErrorKind, advice: &str) -> Self {
        if self.kind == kind { Self { message: format!("{}; {advice}", self.message), ..self } } else { self }
    }

    /// The component names the command's flag as the way on, and SQL has other words for it.
    pub fn advise_on_missing_columns(self, advice: &str) -> Self {
        // Without a column, it is the setting's own value that was refused.
        let lacks_columns = self.setting.as_deref() == Some("missing-columns") && self.column.is_some();
        if lacks_columns { self.advise(ErrorKind::InvalidInput, advice) } else { self }
    }
}

impl From<lakelet::Error> for Failure {
    fn from(error: lakelet::Error) -> Self {
        Self {
            row: error.row(),
            column: error.column().map(Into::into),
            option: error.option().map(Into::into),
            path: error.input_file().or(error.path()).map(Into::into),
            names_place: error.input_file().is_some(),
            setting: error.setting().map(Into::into),
            ..Self::new(error.kind(), [error.message()].into_iter().chain(error.hint()).collect::<Vec<_>>().join("; "))
        }
    }
}

impl From<lakelet::arrow_schema::ArrowError> for Failure {
    fn from(error: lakelet::arrow_schema::ArrowError) -> Self {
        Self::invalid(format!("cannot take the Arrow data: {error}"))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.row, &self.column) {
            _ if self.names_place => {}
            (Some(row), Some(column)) => write!(f, "row {row}, column {column}: ")?,
            (Some(row), None) => write!(f, "row {row}: ")?,
            (None, Some(column)) => write!(f, "column {column}: ")?,
            (None, None) => {}
        }
        // Every plug-in hands this on as a C string.
        f.write_str(&self.message.replace('\0', "\\0"))
    }
}

impl std::error::Error for Failure {}
