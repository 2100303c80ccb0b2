//! What the clouds' credential libraries say, made fit for a message.

use std::fmt;
use std::sync::{Arc, Mutex};

use crate::storage::redact;

/// What no message may contain. Credentials that are fetched later join it.
pub(super) type Secrets = Arc<Mutex<Vec<String>>>;

/// After these, the libraries quote a server or a program, which may repeat a credential.
const QUOTATIONS: [&str; 5] = [", message:", ". Stderr:", ", stderr=<", ", body=<", ", could not parse response"];

/// Why a request has no credentials.
#[derive(Debug)]
pub(super) struct NoCredentials(String);

impl NoCredentials {
    /// `source` says where they should have come from.
    pub fn error(source: &str, error: &(dyn std::error::Error + 'static)) -> object_store::Error {
        let mut causes = Vec::new();
        for cause in std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string) {
            let after_code = cause.find("Exception: ").map(|at| at + "Exception".len());
            let end = QUOTATIONS.iter().filter_map(|mark| cause.find(mark)).chain(after_code).min();
            let shown = &cause[..end.unwrap_or(cause.len())];
            // Amazon's library wraps a cause in these words at every level.
            if !["an error occurred while loading credentials", "service error"].contains(&shown) {
                causes.push(shown.to_owned());
            }
            if end.is_some() || shown.starts_with("unhandled error (") {
                break;
            }
        }
        let message = format!("{source} gave no credentials: {}", redact(&causes.join(": "), &[]));
        object_store::Error::Generic { store: "credentials", source: Box::new(Self(message)) }
    }
}

impl fmt::Display for NoCredentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for NoCredentials {}
