//! DLF's access keys: given as options, read from a file, or those of an ECS machine's role.

use std::sync::Mutex;
use std::time::SystemTime;

use bytes::Bytes;
use object_store::client::{HttpClient, HttpRequest};
use serde::Deserialize;

use crate::catalog::config::Config;
use crate::catalog::rest::client::execute;
use crate::catalog::rest::vended::renewal_before;
use crate::sync::lock;
use crate::{Error, ErrorKind, Result};

const ECS_METADATA: &str = "http://100.100.100.200/latest/meta-data/Ram/security-credentials/";

#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Key {
    pub access_key_id: String,
    pub access_key_secret: String,
    pub security_token: Option<String>,
    expiration: Option<String>,
}

enum Source {
    Given(Key),
    File(String),
    Ecs { http: HttpClient, url: String, role: Option<String> },
}

pub(super) struct Keys {
    source: Source,
    held: Mutex<Option<Held>>,
}

struct Held {
    key: Key,
    /// When to renew it and when it ends, unless it lasts.
    times: Option<(SystemTime, SystemTime)>,
}

impl Keys {
    pub fn new(config: &Config, http: &HttpClient) -> Result<Self> {
        config.only("dlf.token-loader", &["ecs", "local_file"])?;
        let get = |name: &str| config.get(&format!("dlf.{name}")).map(str::to_owned);
        let source = match (get("token-loader"), get("token-path"), get("access-key-id").zip(get("access-key-secret")))
        {
            (Some(loader), ..) if loader.eq_ignore_ascii_case("ecs") => Source::Ecs {
                http: http.clone(),
                url: get("token-ecs-metadata-url").unwrap_or_else(|| ECS_METADATA.into()),
                role: get("token-ecs-role-name"),
            },
            (_, Some(path), _) => Source::File(path),
            (None, None, Some((access_key_id, access_key_secret))) => {
                let security_token = get("security-token");
                Source::Given(Key { access_key_id, access_key_secret, security_token, expiration: None })
            }
            _ => {
                return Err(Error::invalid(
                    "DLF needs the catalog options `dlf.access-key-id` and `dlf.access-key-secret`, \
                     or `dlf.token-path`, or `dlf.token-loader=ecs`",
                ));
            }
        };
        Ok(Self { source, held: Mutex::default() })
    }

    /// If a renewal fails, the old key serves until its end.
    pub fn current(&self) -> Result<Key> {
        let mut held = lock(&self.held);
        if let Some(held) = held.as_ref().filter(|held| held.times.is_none_or(|(due, _)| SystemTime::now() < due)) {
            return Ok(held.key.clone());
        }
        match (self.source.load(), held.as_mut()) {
            (Ok(new), _) => Ok(held.insert(new).key.clone()),
            (Err(_), Some(Held { key, times: Some((due, end)) })) if SystemTime::now() < *end => {
                *due = renewal_before(*end);
                Ok(key.clone())
            }
            (Err(error), _) => Err(error),
        }
    }

    pub fn secrets(&self) -> Vec<String> {
        let key = lock(&self.held).as_ref().map(|held| held.key.clone());
        let parts =
            key.into_iter().flat_map(|key| [key.security_token, Some(key.access_key_secret), Some(key.access_key_id)]);
        parts.flatten().filter(|part| !part.is_empty()).collect()
    }
}

impl Source {
    fn load(&self) -> Result<Held> {
        let (json, origin) = match self {
            Self::Given(key) => return Ok(Held { key: key.clone(), times: None }),
            Self::File(path) => {
                let unread = |error| failed(format!("cannot read the file of `dlf.token-path`: {error}"));
                (std::fs::read(path).map_err(unread)?.into(), "the file of `dlf.token-path`")
            }
            Self::Ecs { http, url, role } => {
                let role = match role {
                    Some(role) => role.clone(),
                    None => String::from_utf8_lossy(&ask(http, url)?).trim().to_owned(),
                };
                (ask(http, &format!("{}/{role}", url.trim_end_matches('/')))?, "the answer of ECS's metadata service")
            }
        };
        // serde's own message could quote a credential.
        let malformed =
            || failed(format!("{origin} is not JSON with AccessKeyId, AccessKeySecret and a valid Expiration"));
        let key: Key = serde_json::from_slice(&json).map_err(|_| malformed())?;
        let end = key.expiration.as_deref().map(humantime::parse_rfc3339).transpose().map_err(|_| malformed())?;
        tracing::info!(origin, "took a key for DLF");
        Ok(Held { key, times: end.map(|end| (renewal_before(end), end)) })
    }
}

fn ask(http: &HttpClient, url: &str) -> Result<Bytes> {
    let mut request = HttpRequest::new(Bytes::new().into());
    let uri = url.parse::<http::Uri>().ok().filter(|uri| uri.scheme().is_some() && url::Url::parse(url).is_ok());
    *request.uri_mut() =
        uri.ok_or_else(|| Error::invalid("the URL of ECS's metadata service or its role is invalid"))?;
    match execute(http, request) {
        Ok((200, body)) => Ok(body),
        Ok((status, _)) => Err(failed(format!("ECS's metadata service answered {status}; has the machine that role?"))),
        Err(error) => Err(failed(format!("ECS's metadata service gave no answer ({:?})", error.kind()))),
    }
}

fn failed(message: String) -> Error {
    Error::new(ErrorKind::Storage, message)
}
