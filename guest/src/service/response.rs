//! Answers, and the statuses of errors.

use serde::Serialize;
use serde_json::json;

use super::Headers;
use crate::base::error::{Error, ErrorKind};

pub type Outcome<T> = Result<T, Failure>;

#[derive(Clone, Debug, Default)]
pub struct Response {
    pub status: u16,
    pub headers: Headers,
    pub body: Vec<u8>,
    /// For the operator's log.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Failure {
    status: u16,
    kind: &'static str,
    error: Error,
    header: Option<(&'static str, &'static str)>,
}

impl Response {
    pub fn new(status: u16, content_type: &str, body: Vec<u8>) -> Self {
        Self::begun(status, content_type, body.len() as u64, body)
    }

    /// `body` is the start of one of `length` bytes.
    pub fn begun(status: u16, content_type: &str, length: u64, body: Vec<u8>) -> Self {
        let response = Self { status, body, ..Self::default() };
        response.with("content-type", content_type).with("content-length", &length.to_string())
    }

    pub fn json(status: u16, body: &impl Serialize) -> Self {
        match serde_json::to_vec(body) {
            Ok(body) => Self::new(status, "application/json", body),
            Err(error) => Failure::from(Error::internal(error)).into(),
        }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }
}

impl Failure {
    pub fn new(status: u16, kind: &'static str, message: impl Into<String>) -> Self {
        Self { status, kind, error: Error::invalid(message), header: None }
    }

    pub fn invalid(status: u16, message: impl Into<String>) -> Self {
        Self::new(status, "invalid-input", message)
    }

    /// The message is sent to anyone, so it must not repeat the setting's value.
    pub fn of_setting(name: &str, reason: &str) -> Self {
        Self::new(500, "internal", format!("the service's setting {name} {reason}"))
    }

    /// Whether it says that nothing was written, and that another try may succeed.
    pub fn is_passing(&self) -> bool {
        self.status == 503
    }

    pub fn cause(&self) -> &str {
        &self.error.message
    }

    pub fn with(self, name: &'static str, value: &'static str) -> Self {
        Self { header: Some((name, value)), ..self }
    }
}

impl From<Error> for Failure {
    fn from(mut error: Error) -> Self {
        let (status, kind) = match error.kind {
            ErrorKind::InvalidInput => (400, "invalid-input"),
            ErrorKind::NotFound => (404, "not-found"),
            ErrorKind::AlreadyExists => (409, "already-exists"),
            ErrorKind::Unsupported => (422, "unsupported"),
            ErrorKind::Corrupt => (500, "corrupt"),
            ErrorKind::Internal => (500, "internal"),
            ErrorKind::Cancelled => (503, "cancelled"),
            ErrorKind::Conflict => (503, "conflict"),
            ErrorKind::Storage => (503, "storage"),
            ErrorKind::UnknownOutcome => (504, "unknown-outcome"),
        };
        if error.kind == ErrorKind::UnknownOutcome {
            error.message += "; repeat the request with the same Idempotency-Key";
        }
        Self { status, kind, error, header: (status > 500).then_some(("retry-after", "1")) }
    }
}

impl From<Failure> for Response {
    fn from(Failure { status, kind, error, header }: Failure) -> Self {
        let (message, place) = (error.to_string(), error.place);
        let mut body = json!({
            "kind": kind, "message": message,
            "row": place.row, "column": place.column, "option": place.option, "path": place.path,
        });
        body.as_object_mut().into_iter().for_each(|members| members.retain(|_, value| !value.is_null()));
        let notes = Vec::from_iter((status >= 500).then_some(message));
        let response = Self { notes, ..Self::json(status, &json!({"error": body})) };
        header.into_iter().fold(response, |response, (name, value)| response.with(name, value))
    }
}
