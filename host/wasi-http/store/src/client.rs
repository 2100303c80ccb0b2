//! Signs S3's requests, judges their answers, and tries them again.

use jiff::Timestamp;
use rusty_s3::Method;
use rusty_s3::signing::sign;
use wasip2::clocks::wall_clock;
use wasip2::http::types::ErrorCode;
use wasip2::random::random::get_random_u64;

use crate::config::{Config, stays_inside};
use crate::http::{self, Answer};
use crate::{Failure, FailureKind, denied, failed, tasks};

/// With the pauses between them, these take three to six seconds.
const TRIES: u32 = 8;
/// It allows for as wrong a clock as S3 does.
const SIGNATURE_SECONDS: u64 = 900;

pub struct Call<'a> {
    pub method: Method,
    /// Within the store, or empty for the bucket.
    pub path: &'a str,
    /// In the order of their names.
    pub query: &'a [(&'a str, &'a str)],
    pub header: Option<(&'a str, &'a str)>,
    pub body: &'a [u8],
}

impl<'a> Call<'a> {
    pub fn new(method: Method, path: &'a str) -> Self {
        Self { method, path, query: &[], header: None, body: &[] }
    }
}

/// Why one try failed.
pub enum Setback {
    /// It had no effect, and another try would not either.
    Final(Failure),
    /// It had no effect.
    Busy(String),
    /// It may have had its effect.
    Doubt(String),
}

pub struct Client(pub Config);

/// The text of the first element of this name in a small document.
fn element<'a>(answer: &'a Answer, name: &str) -> Option<&'a str> {
    str::from_utf8(&answer.body).ok()?.split_once(&format!("<{name}>"))?.1.split('<').next()
}

impl Client {
    /// One try, whose answer may have any status.
    pub async fn send(&self, call: &Call<'_>) -> Result<Answer, Setback> {
        let Config { bucket, prefix, credentials, encryption, .. } = &self.0;
        let is_listing = call.path.is_empty() && call.query.iter().any(|(name, _)| *name == "list-type");
        if !is_listing && !stays_inside(call.path.strip_suffix('/').unwrap_or(call.path)) {
            return Err(Setback::Final(denied("that is not a path inside the store")));
        }
        let url =
            if is_listing { bucket.base_url().clone() } else { bucket.object_url(&format!("{prefix}{}", call.path)) };
        let makes_object = matches!((call.method, call.query), (Method::Put, []) | (Method::Post, [("uploads", _)]));
        let encryption = encryption.iter().filter(|_| makes_object).map(|(name, value)| (&**name, &**value));
        let headers: Vec<_> = call.header.into_iter().chain(encryption).collect();
        let now = Timestamp::from_second(wall_clock::now().seconds as i64).unwrap_or_default();
        let (key, secret, token) = (credentials.key(), credentials.secret(), credentials.token());
        let (query, signed) = (call.query.iter().copied(), headers.iter().copied());
        let url = sign(&now, call.method, url, key, secret, token, bucket.region(), SIGNATURE_SECONDS, query, signed);
        http::send(call.method, url.as_str(), &headers, call.body).await.map_err(|code| {
            let cause = format!("the request failed: {}", format!("{code:?}").trim_start_matches("ErrorCode::"));
            match code {
                ErrorCode::HttpRequestDenied => {
                    Setback::Final(denied("the runtime does not allow requests to the store"))
                }
                ErrorCode::HttpRequestUriInvalid | ErrorCode::TlsCertificateError => Setback::Final(failed(cause)),
                ErrorCode::DnsTimeout | ErrorCode::DnsError(_) | ErrorCode::ConnectionRefused => Setback::Busy(cause),
                _ => Setback::Doubt(cause),
            }
        })
    }

    /// One try, which must succeed.
    pub async fn succeed(&self, call: &Call<'_>) -> Result<Answer, Setback> {
        let answer = self.send(call).await?;
        if answer.status < 300 { Ok(answer) } else { Err(self.setback(call, &answer)) }
    }

    pub fn setback(&self, call: &Call, answer: &Answer) -> Setback {
        let (status, code) = (answer.status, element(answer, "Code"));
        let parts = [code, element(answer, "Message")].into_iter().flatten();
        let mut message = parts.fold(format!("the store answered {status}"), |all, part| format!("{all}: {part}"));
        let credentials = &self.0.credentials;
        for secret in [credentials.token().unwrap_or_default(), credentials.secret(), credentials.key()] {
            message = if secret.is_empty() { message } else { message.replace(secret, "***") };
        }
        match (status, code) {
            // A missing bucket, or a gateway's own 404, says nothing about the object.
            (404, _) if code == Some("NoSuchKey") || matches!(call.method, Method::Head) => {
                Setback::Final(Failure { kind: FailureKind::NotFound, message: "it does not exist".into() })
            }
            (501, _) => Setback::Final(denied(format!("{message} (it must support If-None-Match on puts)"))),
            // 408 and 499 are timeouts, and S3 can report an error in the body of a 200.
            (..300 | 408 | 499.., _) => Setback::Doubt(message),
            (429, _) | (_, Some("RequestTimeout")) => Setback::Busy(message),
            (401 | 403, _) => Setback::Final(denied(message)),
            _ => Setback::Final(failed(message)),
        }
    }

    /// For work that is safe to repeat.
    pub async fn retrying<T>(
        &self,
        (verb, path): (&str, &str),
        mut work: impl AsyncFnMut() -> Result<T, Setback>,
    ) -> Result<T, Failure> {
        let mut tries = 1;
        let Failure { kind, message } = loop {
            match work().await {
                Ok(done) => return Ok(done),
                Err(Setback::Final(failure)) => break failure,
                Err(Setback::Busy(cause) | Setback::Doubt(cause)) if tries == TRIES => break failed(cause),
                // Random, so that rivals part ways.
                Err(_) => tasks::sleep((12 << tries) + get_random_u64() % (12 << tries)).await,
            }
            tries += 1;
        };
        Err(Failure { kind, message: format!("cannot {verb} {}/{path}: {message}", self.0.url) })
    }

    pub async fn run(&self, verb: &str, call: Call<'_>) -> Result<Answer, Failure> {
        self.retrying((verb, call.path), async || self.succeed(&call).await).await
    }

    /// One try. False if an object or a rival request is there.
    pub async fn create(&self, path: &str, body: &[u8]) -> Result<bool, Setback> {
        let call = Call { header: Some(("if-none-match", "*")), body, ..Call::new(Method::Put, path) };
        match self.send(&call).await? {
            Answer { status: ..300, .. } => Ok(true),
            Answer { status: 409 | 412, .. } => Ok(false),
            answer => Err(self.setback(&call, &answer)),
        }
    }

    /// Creates an object under a new name, and settles every doubt by itself.
    pub async fn put(&self, path: &str, bytes: &[u8]) -> Result<(), Failure> {
        self.retrying(("write", path), async || {
            if self.create(path, bytes).await? {
                return Ok(());
            }
            match self.succeed(&Call::new(Method::Get, path)).await {
                Ok(found) if found.body == bytes => Ok(()),
                Ok(_) => Err(Setback::Final(failed("it exists already"))),
                // S3 can answer 409 and keep nothing.
                Err(_) => Err(Setback::Busy("the store keeps reporting a conflict".into())),
            }
        })
        .await
    }

    pub async fn delete(&self, path: &str) -> Result<(), Failure> {
        match self.run("delete", Call::new(Method::Delete, path)).await {
            Err(failure) if failure.kind != FailureKind::NotFound => Err(failure),
            _ => Ok(()),
        }
    }
}
