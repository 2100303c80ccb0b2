//! Requests to a REST catalog, and what their failures allow us to conclude.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::TryStreamExt;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use object_store::ClientOptions;
use object_store::client::{HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, ReqwestConnector};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tracing::{debug, info};

use super::dlf::Dlf;
use crate::catalog::cancelled;
use crate::catalog::config::Config;
use crate::storage::{block_on, redact};
use crate::{CancelToken, Error, ErrorKind, Result};

const TIMEOUT: Duration = Duration::from_secs(90);
const RETRIES: u32 = 5;
const LARGEST_ANSWER: usize = 64 << 20;
/// Java's `RESTUtil` decodes a `+` as a space, so that is escaped too.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub(super) struct Client {
    pub config: Config,
    http: HttpClient,
    /// Up to `/v1`.
    base: String,
    headers: HeaderMap,
    secrets: Vec<String>,
    /// As in Java, it follows the user's options alone, since they name files and services with credentials.
    dlf: Option<Arc<Dlf>>,
}

/// A request that did not succeed. Its error is an unknown outcome if the catalog may have changed something.
pub(super) struct Fault {
    status: Option<u16>,
    /// What kind of thing is missing or in the way, in upper case.
    pub resource: String,
    error: Error,
}

impl Fault {
    pub fn is(&self, status: u16) -> bool {
        self.status == Some(status)
    }

    pub fn is_in_doubt(&self) -> bool {
        self.error.kind() == ErrorKind::UnknownOutcome
    }

    pub fn or_missing(self, missing: impl FnOnce() -> Error) -> Error {
        if self.is(404) { missing() } else { self.error }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { status: None, resource: String::new(), error }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.error
    }
}

pub(super) type Answer<T> = std::result::Result<T, Fault>;

impl Client {
    pub fn new(config: Config) -> Result<Self> {
        let options = ClientOptions::new()
            .with_allow_http(true)
            .with_timeout(config.duration("timeout", TIMEOUT)?)
            .with_user_agent(HeaderValue::from_static(concat!("lakelet/", env!("CARGO_PKG_VERSION"))));
        let http = ReqwestConnector::default().connect(&options).map_err(|error| {
            Error::new(ErrorKind::Storage, format!("cannot make a client for the catalog: {error}"))
        })?;
        let base = base_url(config.get("uri").unwrap_or_default())?;
        config.only("token.provider", &["bear", "dlf"])?;
        let dlf = Dlf::of(&config, &http)?.map(Arc::new);
        Self::with(config, http, base, dlf)
    }

    fn with(config: Config, http: HttpClient, base: String, dlf: Option<Arc<Dlf>>) -> Result<Self> {
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        let bearer = config.get("token").map(|token| format!("Bearer {token}"));
        for (name, value) in config.prefixed("header.").chain(bearer.as_deref().map(|it| (AUTHORIZATION.as_str(), it)))
        {
            let unfit = || Error::invalid(format!("the catalog's header `{name}` has a character that HTTP forbids"));
            let mut value = HeaderValue::from_str(value).map_err(|_| unfit())?;
            value.set_sensitive(true);
            headers.insert(HeaderName::try_from(name).map_err(|_| unfit())?, value);
        }
        // Any header may hold a key, alone or after a word such as `Basic`. Short ones would blank out ordinary words.
        let keys = config.prefixed("header.").flat_map(|(_, value)| value.split(' ')).filter(|word| word.len() >= 6);
        let secrets = keys.chain(config.get("token")).map(str::to_owned).collect();
        Ok(Self { config, http, base, headers, secrets, dlf })
    }

    /// Trades an Iceberg catalog's option `credential` for a token, by OAuth's grant for client credentials.
    pub fn signed_in(mut self, cancel: &CancelToken) -> Result<Self> {
        let Some(credential) = self.config.get("credential").map(str::to_owned) else { return Ok(self) };
        let (id, secret) = credential.split_once(':').unwrap_or(("", &credential));
        let scope = self.config.get("scope").unwrap_or("catalog");
        let form =
            [("grant_type", "client_credentials"), ("client_id", id), ("client_secret", secret), ("scope", scope)];
        let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let url = self.config.get("oauth2-server-uri").map_or(format!("{}/oauth/tokens", self.base), str::to_owned);
        self.secrets.push(secret.to_owned());
        self.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
        let answer: Value = parse(&self.request(&Method::POST, &url, form.into(), cancel)?)?;
        self.config.0.insert("token".into(), answer["access_token"].as_str().unwrap_or_default().into());
        Self::with(self.config, self.http, self.base, None)
    }

    /// A client with the server's defaults under the user's options, and its overrides above them.
    pub fn configured(&self, cancel: &CancelToken) -> Result<Self> {
        #[derive(Deserialize)]
        struct Served {
            defaults: Option<BTreeMap<String, Option<String>>>,
            overrides: Option<BTreeMap<String, Option<String>>>,
        }
        let query =
            self.config.get("warehouse").map(|name| format!("?warehouse={}", self.escape(name))).unwrap_or_default();
        let answer = self.request(&Method::GET, &format!("{}/config{query}", self.base), Bytes::new(), cancel);
        let Served { defaults, overrides } = parse(&answer.map_err(|fault| {
            let message = format!("{} is no REST catalog, or has no such `warehouse`", self.base);
            fault.or_missing(|| Error::invalid(message))
        })?)?;
        let own = self.config.0.iter().map(|(key, value)| (key.clone(), Some(value.clone())));
        let all: BTreeMap<_, _> =
            defaults.into_iter().flatten().chain(own).chain(overrides.into_iter().flatten()).collect();
        let config = Config(all.into_iter().filter_map(|(key, value)| Some((key, value?))).collect());
        Self::with(config, self.http.clone(), self.base.clone(), self.dlf.clone())
    }

    /// DLF signs the escaped text, so it gets Java's own spelling.
    fn escape(&self, text: &str) -> String {
        match self.dlf {
            Some(_) => url::form_urlencoded::byte_serialize(text.as_bytes()).collect(),
            None => utf8_percent_encode(text, ESCAPED).collect(),
        }
    }

    fn redact(&self, text: &str) -> String {
        redact(text, &[self.secrets.clone(), self.dlf.as_ref().map(|dlf| dlf.secrets()).unwrap_or_default()].concat())
    }

    fn url(&self, path: &[&str]) -> String {
        let parts = self.config.get("prefix").into_iter().chain(path.iter().copied());
        parts.fold(self.base.clone(), |url, part| format!("{url}/{}", self.escape(part)))
    }

    pub fn get<T: DeserializeOwned>(&self, path: &[&str], cancel: &CancelToken) -> Answer<T> {
        Ok(parse(&self.send(Method::GET, path, None, cancel)?)?)
    }

    /// The names on all pages. The answer's member is called like the path's last part.
    pub fn list(&self, path: &[&str], cancel: &CancelToken) -> Answer<Vec<String>> {
        let (mut names, mut seen, mut query) = (Vec::new(), HashSet::new(), String::new());
        loop {
            let page: Value = parse(&self.request(&Method::GET, &(self.url(path) + &query), Bytes::new(), cancel)?)?;
            let listed = page[path.last().copied().unwrap_or_default()].as_array().into_iter().flatten();
            names.extend(listed.filter_map(Value::as_str).map(str::to_owned));
            let Some(token) = page["nextPageToken"].as_str().filter(|token| !token.is_empty()) else {
                return Ok(names);
            };
            if !seen.insert(token.to_owned()) {
                return Err(Error::new(ErrorKind::Storage, "the catalog's pages go round in a circle").into());
            }
            if cancel.is_cancelled() {
                return Err(cancelled().into());
            }
            query = format!("?pageToken={}", self.escape(token));
        }
    }

    pub fn send(&self, method: Method, path: &[&str], body: Option<&Value>, cancel: &CancelToken) -> Answer<Bytes> {
        self.request(&method, &self.url(path), body.map(Value::to_string).unwrap_or_default().into(), cancel)
    }

    /// A change is sent again only if it surely had no effect.
    fn request(&self, method: &Method, url: &str, body: Bytes, cancel: &CancelToken) -> Answer<Bytes> {
        let mut retries = 0;
        // `base_url` has refused a URL with a user or a password.
        let shown = url.split('?').next();
        loop {
            let began = Instant::now();
            let answer = self.exchange(method, url, body.clone())?;
            let status = answer.as_ref().ok().map(|(status, _)| *status);
            debug!(%method, url = shown, status, ms = began.elapsed().as_millis(), "catalog request");
            let (mut fault, may_have_arrived, may_pass) = match answer {
                Ok((200..=299, body)) => return Ok(body),
                Ok((status, body)) => {
                    // 408 and 499 are timeouts. A proxy may answer 429 after passing a commit on.
                    let is_unclear =
                        matches!(status, 408 | 499 | 500 | 502..) || status == 429 && url.ends_with("/commit");
                    (self.refusal(status, &body), is_unclear, is_unclear || status == 429)
                }
                Err(error) => {
                    let kind = error.kind();
                    (self.no_answer(&error).into(), kind != HttpErrorKind::Connect, kind != HttpErrorKind::Timeout)
                }
            };
            if may_have_arrived && method != Method::GET {
                let message = format!("cannot tell whether the catalog made the change: {}", fault.error);
                fault.error = Error::new(ErrorKind::UnknownOutcome, message);
                return Err(fault);
            }
            if !may_pass || retries == RETRIES {
                return Err(fault);
            }
            let pause_ms: u64 = 100 << retries;
            info!(%method, url = shown, status, pause_ms, "retrying a catalog request");
            cancel.sleep(Duration::from_millis(pause_ms));
            if cancel.is_cancelled() {
                return Err(cancelled().into());
            }
            retries += 1;
        }
    }

    fn exchange(
        &self,
        method: &Method,
        url: &str,
        body: Bytes,
    ) -> Result<std::result::Result<(u16, Bytes), HttpError>> {
        let mut request = HttpRequest::new(body.clone().into());
        *request.uri_mut() = url.parse().map_err(|_| Error::invalid("the catalog's URL is invalid or too long"))?;
        (*request.method_mut(), *request.headers_mut()) = (method.clone(), self.headers.clone());
        if let Some(dlf) = &self.dlf {
            // Java signs the path from `/v1` on, without that of the catalog's URL.
            dlf.sign(method, &url[self.base.len() - "/v1".len()..], &body, request.headers_mut())?;
        }
        Ok(execute(&self.http, request))
    }

    fn no_answer(&self, error: &HttpError) -> Error {
        let chain = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
        let cause = self.redact(&chain.last().map(ToString::to_string).unwrap_or_default());
        Error::new(ErrorKind::Storage, format!("the catalog at {} gave no answer: {cause}", self.base))
    }

    /// Of the body only `message` is shown, since a gateway's page may repeat the request.
    fn refusal(&self, status: u16, body: &[u8]) -> Fault {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let said = body["message"].as_str().or(body["error"]["message"].as_str()).filter(|text| !text.is_empty());
        let said = said.map(|text| format!(": {}", self.redact(text))).unwrap_or_default();
        let (kind, advice) = match status {
            400 => (ErrorKind::InvalidInput, ""),
            401 | 403 if self.dlf.is_some() => {
                (ErrorKind::Storage, "; check the `dlf.` options, what the key permits, and this machine's clock")
            }
            401 => (ErrorKind::Storage, "; check the catalog option `token`"),
            403 => (ErrorKind::Storage, "; check what the token permits"),
            501 => (ErrorKind::Unsupported, ""),
            _ => (ErrorKind::Storage, ""),
        };
        Fault {
            status: Some(status),
            resource: body["resourceType"].as_str().unwrap_or_default().to_ascii_uppercase(),
            error: Error::new(kind, format!("the catalog answered {status}{said}{advice}")),
        }
    }
}

fn base_url(uri: &str) -> Result<String> {
    let is_plain = |url: &url::Url| {
        url.username().is_empty() && url.password().is_none() && url.query().is_none() && url.fragment().is_none()
    };
    match url::Url::parse(uri).ok().filter(is_plain) {
        Some(url) => Ok(format!("{}/v1", url.as_str().trim_end_matches('/'))),
        // The URL is not repeated, since what is wrong with it may be a password.
        None => Err(Error::invalid(
            "write the catalog's URL as https://host/path, and give credentials as the catalog option `token`",
        )),
    }
}

/// The status and the whole body.
pub(super) fn execute(http: &HttpClient, request: HttpRequest) -> std::result::Result<(u16, Bytes), HttpError> {
    let http = http.clone();
    let exchange = async move {
        let response = http.execute(request).await?;
        let (status, mut chunks) = (response.status().as_u16(), response.into_body().bytes_stream());
        let mut body = Vec::new();
        while let Some(chunk) = chunks.try_next().await? {
            body.extend_from_slice(&chunk);
            if body.len() > LARGEST_ANSWER {
                return Err(HttpError::new_boxed(HttpErrorKind::Decode, "the answer is too large".into()));
            }
        }
        Ok((status, body.into()))
    };
    let died = |message: String| Err(HttpError::new_boxed(HttpErrorKind::Unknown, message.into()));
    block_on(async { Ok(exchange.await) }).unwrap_or_else(|failure| died(failure.message))
}

/// serde's own message would quote the value, which may be a credential.
pub(super) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|error| {
        let place = format!("line {}, column {}", error.line(), error.column());
        Error::new(ErrorKind::Storage, format!("the catalog's answer does not follow Paimon's REST API, at {place}"))
    })
}
