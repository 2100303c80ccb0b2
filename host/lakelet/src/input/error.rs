//! Why an input could not be loaded, and where in it the fault is.

use std::fmt::{self, Display};
use std::io;

use arrow_schema::ArrowError;

use super::origin::Position;
use crate::{Error, ErrorKind};

pub(super) type Result<T, E = InputError> = std::result::Result<T, E>;

/// A fault of an input. It displays like `orders.csv, line 12, column total: cause`, with the parts that apply.
#[derive(Clone, Debug)]
pub struct InputError(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    file: Option<String>,
    position: Position,
    column: Option<String>,
    cause: String,
    wording: Wording,
}

/// How the file and the cause make a sentence.
#[derive(Clone, Copy, Debug)]
enum Wording {
    /// `a.csv, line 2: cause`
    Label,
    /// `a.csv is empty`
    Subject,
    /// `cannot read a.orc as ORC: cause`
    Unreadable { format: Option<&'static str> },
}

impl InputError {
    /// A fault of no one file, such as a bad flag.
    pub(super) fn new(cause: impl Display) -> Self {
        let (kind, cause, position) = (ErrorKind::InvalidInput, cause.to_string(), Position::default());
        Self(Box::new(Details { kind, file: None, position, column: None, cause, wording: Wording::Label }))
    }

    pub(super) fn at(file: &str, position: Position, cause: impl Display) -> Self {
        let mut error = Self::new(cause);
        (error.0.file, error.0.position) = (Some(file.to_owned()), position);
        error
    }

    pub(super) fn in_file(file: &str, cause: impl Display) -> Self {
        Self::at(file, Position::default(), cause)
    }

    /// `predicate` continues a sentence that begins with the file's name, as "is empty" does.
    pub(super) fn about(file: &str, predicate: impl Display) -> Self {
        Self::in_file(file, predicate).worded(Wording::Subject)
    }

    pub(super) fn unreadable(file: &str, format: Option<&'static str>, cause: impl Display) -> Self {
        Self::in_file(file, cause).worded(Wording::Unreadable { format })
    }

    /// A writer's refusal of rows from this file. [`Origins::trace`](super::Origins::trace) also finds their line.
    pub fn refused(file: &str, error: &Error) -> Self {
        Self::refused_at(file, Position::default(), error)
    }

    pub(super) fn refused_at(file: &str, position: Position, error: &Error) -> Self {
        let mut refused = Self::at(file, position, error.message()).of_kind(error.kind());
        refused.0.column = error.column().map(str::to_owned);
        refused
    }

    pub(super) fn in_column(mut self, column: &str) -> Self {
        self.0.column = Some(column.to_owned());
        self
    }

    pub(super) fn of_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    fn worded(mut self, wording: Wording) -> Self {
        self.0.wording = wording;
        self
    }

    /// What the caller does next.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The file's path or URL, or "standard input".
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The line of a text file or the row of a sheet, counted from 1.
    pub fn line(&self) -> Option<u64> {
        self.0.position.line.map(|(_, line)| line)
    }

    /// The row of the file, counted from 1, in formats that have no lines or may have many rows on one.
    pub fn row(&self) -> Option<u64> {
        self.0.position.row
    }

    /// The column, as a path such as `address.zip`.
    pub fn column(&self) -> Option<&str> {
        self.0.column.as_deref()
    }

    /// What is wrong, without the place.
    pub fn cause(&self) -> &str {
        &self.0.cause
    }
}

impl Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { file, position, column, cause, wording, .. } = &*self.0;
        let Some(file) = file else { return f.write_str(cause) };
        match wording {
            Wording::Subject => write!(f, "{file} {cause}"),
            Wording::Unreadable { format: None } => write!(f, "cannot read {file}: {cause}"),
            Wording::Unreadable { format: Some(format) } => write!(f, "cannot read {file} as {format}: {cause}"),
            Wording::Label => {
                f.write_str(file)?;
                if *position != Position::default() {
                    write!(f, ", {position}")?;
                }
                if let Some(column) = column {
                    write!(f, ", column {column}")?;
                }
                write!(f, ": {cause}")
            }
        }
    }
}

impl std::error::Error for InputError {}

impl From<Error> for InputError {
    fn from(error: Error) -> Self {
        Self::new(&error).of_kind(error.kind())
    }
}

impl From<InputError> for Error {
    fn from(input: InputError) -> Self {
        let row = input.row().or(input.line()).map(|row| row.to_string());
        let details = [("input-file", input.file()), ("row", row.as_deref()), ("column", input.column())];
        let known = details.into_iter().filter_map(|(name, value)| Some((name, value?)));
        known.fold(Self::new(input.kind(), input.to_string()), |error, (name, value)| error.with_detail(name, value))
    }
}

impl From<ArrowError> for InputError {
    fn from(error: ArrowError) -> Self {
        Self::new(error)
    }
}

impl From<io::Error> for InputError {
    fn from(error: io::Error) -> Self {
        Self::new(error)
    }
}

impl From<fmt::Error> for InputError {
    fn from(error: fmt::Error) -> Self {
        Self::new(error)
    }
}
