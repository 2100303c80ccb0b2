//! Signing in to Aliyun's Data Lake Formation (DLF), with the options of Paimon's `DLFAuthProviderFactory`.

mod keys;
mod signature;

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Method};
use object_store::client::HttpClient;

use self::keys::Keys;
use self::signature::{Request, Signer};
use crate::catalog::config::Config;
use crate::{Error, ErrorKind, Result};

/// What follows `dlf.`.
const OPTIONS: [&str; 10] = [
    "access-key-id",
    "access-key-secret",
    "security-token",
    "token-path",
    "token-loader",
    "token-ecs-metadata-url",
    "token-ecs-role-name",
    "region",
    "signing-algorithm",
    "oss-endpoint",
];

pub(super) struct Dlf {
    signer: Signer,
    keys: Keys,
}

impl Dlf {
    /// Nothing unless `token.provider` asks for it.
    pub fn of(config: &Config, http: &HttpClient) -> Result<Option<Self>> {
        let is_wanted = config.get("token.provider").is_some_and(|name| name.eq_ignore_ascii_case("dlf"));
        for (name, _) in config.prefixed("dlf.") {
            if !OPTIONS.contains(&name) {
                let message = format!("there is no catalog option `dlf.{name}`; DLF's are {}", OPTIONS.join(", "));
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            if !is_wanted && name != "oss-endpoint" {
                return Err(Error::invalid(format!("the catalog option `dlf.{name}` needs token.provider=dlf")));
            }
        }
        if !is_wanted {
            return Ok(None);
        }
        config.only("dlf.signing-algorithm", &["default", "openapi"])?;
        let url = config.get("uri").and_then(|uri| url::Url::parse(uri).ok());
        let host = url.as_ref().and_then(url::Url::host_str).unwrap_or_default();
        let stated = config.get("dlf.signing-algorithm").map(|name| name.eq_ignore_ascii_case("openapi"));
        let signer = if stated.unwrap_or(host.contains("dlfnext")) {
            Signer::OpenApi
        } else {
            let region = config.get("dlf.region").map(str::to_owned).or_else(|| region_in(host));
            let missing = || Error::invalid("the catalog's URL names no region; set the catalog option `dlf.region`");
            Signer::Default { region: region.ok_or_else(missing)? }
        };
        Ok(Some(Self { signer, keys: Keys::new(config, http)? }))
    }

    /// `resource` is the path and the query, escaped.
    pub fn sign(&self, method: &Method, resource: &str, body: &[u8], headers: &mut HeaderMap) -> Result<()> {
        let (path, query) = resource.split_once('?').unwrap_or((resource, ""));
        let request = Request { method: method.as_str(), path, query, body, time: std::time::SystemTime::now().into() };
        // It is signed, and so sent, only with a body.
        headers.remove(CONTENT_TYPE);
        for (name, value) in self.signer.headers(&request, &self.keys.current()?)? {
            let unfit = |_| Error::invalid("DLF's key, token or region has a character that HTTP forbids");
            let mut value = HeaderValue::from_str(&value).map_err(unfit)?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(())
    }

    pub fn secrets(&self) -> Vec<String> {
        self.keys.secrets()
    }
}

/// As in `cn-hangzhou-vpc.dlf.aliyuncs.com` and `dlfnext.ap-southeast-1.aliyuncs.com`.
fn region_in(host: &str) -> Option<String> {
    let is = |word: &str, class: fn(&u8) -> bool| !word.is_empty() && word.bytes().all(|byte| class(&byte));
    host.split('.').find_map(|label| {
        let words: Vec<_> = label.strip_prefix("pre-").unwrap_or(label).split('-').collect();
        let is_region = words.get(..2)?.iter().all(|word| is(word, u8::is_ascii_lowercase));
        let is_numbered = words.get(2).is_some_and(|word| is(word, u8::is_ascii_digit));
        is_region.then(|| words[..2 + usize::from(is_numbered)].join("-"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_gives_the_region() {
        for (host, region) in [
            ("cn-hangzhou-vpc.dlf.aliyuncs.com", Some("cn-hangzhou")),
            ("pre-ap-southeast-1-vpc.dlf.aliyuncs.com", Some("ap-southeast-1")),
            ("dlfnext.us-east-1.aliyuncs.com", Some("us-east-1")),
            ("127.0.0.1", None),
        ] {
            assert_eq!(region_in(host).as_deref(), region);
        }
    }
}
