//! Turns object_store's errors into short causes that hold no credential.
//!
//! It keeps the status and body of a response private, so they are read from its message.

use object_store::Error;

use super::credentials::NoCredentials;
use crate::storage::{FailureKind, redact};

const STATUS: &str = "status code: ";
const MISSING_BUCKET: [&str; 2] = ["NoSuchBucket", "ContainerNotFound"];
/// Parts of the addresses where a cloud machine is asked for credentials, as the last resort.
const CREDENTIAL_SERVICES: [&str; 4] =
    ["/latest/api/token", "/latest/meta-data/iam/", "/computeMetadata/", "/metadata/identity/"];

/// Whether the store said that the object is absent, and not its whole bucket.
pub(super) fn is_missing_object(error: &Error) -> bool {
    matches!(error, Error::NotFound { .. }) && !is_missing_bucket(&error.to_string())
}

fn is_missing_bucket(text: &str) -> bool {
    element(text, "Code").is_some_and(|code| MISSING_BUCKET.contains(&code))
}

/// Never `not-found`, which only a read may conclude.
pub(super) fn cause(error: &Error, secrets: &[String]) -> (FailureKind, String) {
    if let Some(missing) = causes(error).find(|cause| cause.is::<NoCredentials>()) {
        return (FailureKind::Failed, redact(&missing.to_string(), secrets));
    }
    let text = error.to_string();
    let status = text.split_once(STATUS).map(|(_, rest)| rest.split(':').next().unwrap_or(rest));
    let detail = match (status, element(&text, "Code")) {
        // The rest of such a body may repeat the request, with its key and token.
        (Some(status), Some(code)) => {
            let message = element(&text, "Message").and_then(|message| message.lines().next());
            format!("{status}, {code}: {}", message.unwrap_or_default())
        }
        (Some(status), None) => status.to_owned(),
        (None, _) => with_root_cause(&text, error),
    };
    let detail = redact(&detail, secrets);
    let code: u16 = status.and_then(|status| status.get(..3)?.parse().ok()).unwrap_or(0);

    let denied = |advice: &str| (FailureKind::Denied, format!("{advice} ({detail})"));
    if is_missing_bucket(&text) {
        denied("the bucket does not exist")
    } else if matches!(error, Error::Generic { .. }) && CREDENTIAL_SERVICES.iter().any(|part| text.contains(part)) {
        let advice = "no credentials were given, and the machine's own could not be had";
        (FailureKind::Failed, format!("{advice} ({detail})"))
    } else if matches!(code, 401 | 403) || matches!(error, Error::PermissionDenied { .. }) {
        denied("access was denied; check the credentials and what they permit")
    } else if text.contains("redirect without LOCATION") {
        denied("the bucket is in another region; set AWS_REGION")
    } else {
        (FailureKind::Failed, detail)
    }
}

fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0)
}

fn causes(error: &Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error as &(dyn std::error::Error + 'static)), |error| error.source())
}

/// The message of a failed connection leaves out why it failed.
fn with_root_cause(text: &str, error: &Error) -> String {
    let text = text.split_once(" error: ").filter(|_| text.starts_with("Generic ")).map_or(text, |(_, rest)| rest);
    match causes(error).last().map(ToString::to_string) {
        Some(root) if !text.contains(&root) => format!("{text}: {root}"),
        _ => text.to_owned(),
    }
}
