//! DLF's two signatures, which Paimon makes in `DLFDefaultSigner` and `DLFOpenApiSigner`.

use std::collections::BTreeMap;

use aws_lc_rs::{digest, hmac, rand};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use chrono::{DateTime, Utc};
use md5::{Digest, Md5};
use percent_encoding::percent_decode_str;

use super::keys::Key;
use crate::{Error, ErrorKind, Result};

const JSON: &str = "application/json";

/// By their names, in the order in which they are signed.
type Headers = BTreeMap<&'static str, String>;

pub(super) struct Request<'a> {
    pub method: &'a str,
    pub path: &'a str,
    /// We send one parameter at most, so it needs no sorting.
    pub query: &'a str,
    pub body: &'a [u8],
    pub time: DateTime<Utc>,
}

pub(super) enum Signer {
    /// For the endpoints within a VPC.
    Default { region: String },
    /// For the public endpoints, which take Aliyun's ROA signature.
    OpenApi,
}

impl Signer {
    pub fn headers(&self, request: &Request, key: &Key) -> Result<Headers> {
        let mut headers = Headers::new();
        if !request.body.is_empty() {
            headers.insert("content-type", JSON.into());
            headers.insert("content-md5", BASE64.encode(Md5::digest(request.body)));
        }
        let authorization = match self {
            Self::Default { region } => sign_for_vpc(request, key, region, &mut headers),
            Self::OpenApi => sign_for_open_api(request, key, &mut headers)?,
        };
        headers.insert("authorization", authorization);
        Ok(headers)
    }
}

fn sign_for_vpc(request: &Request, key: &Key, region: &str, headers: &mut Headers) -> String {
    const ALGORITHM: &str = "DLF4-HMAC-SHA256";
    const PAYLOAD: &str = "UNSIGNED-PAYLOAD";
    let Request { method, path, query, time, .. } = request;
    let (day, time) = (time.format("%Y%m%d").to_string(), time.format("%Y%m%dT%H%M%SZ").to_string());
    headers.extend([
        ("x-dlf-date", time.clone()),
        ("x-dlf-content-sha256", PAYLOAD.into()),
        ("x-dlf-version", "v1".into()),
    ]);
    headers.extend(key.security_token.clone().map(|token| ("x-dlf-security-token", token)));
    let canonical = format!("{method}\n{path}\n{query}\n{}{PAYLOAD}", lines(headers, ""));
    let parts = [day.as_str(), region, "DlfNext", "aliyun_v4_request"];
    let scope = parts.join("/");
    let text = format!(
        "{ALGORITHM}\n{time}\n{scope}\n{}",
        hex(digest::digest(&digest::SHA256, canonical.as_bytes()).as_ref())
    );
    let secret = format!("aliyun_v4{}", key.access_key_secret).into_bytes();
    let signature =
        parts.into_iter().chain([text.as_str()]).fold(secret, |key, text| mac(hmac::HMAC_SHA256, &key, text));
    format!("{ALGORITHM} Credential={}/{scope},Signature={}", key.access_key_id, hex(&signature))
}

fn sign_for_open_api(request: &Request, key: &Key, headers: &mut Headers) -> Result<String> {
    let mut nonce = [0; 16];
    rand::fill(&mut nonce).map_err(|_| Error::new(ErrorKind::Internal, "the system gives no random numbers"))?;
    headers.extend([
        ("accept", JSON.into()),
        ("date", request.time.format("%a, %d %b %Y %H:%M:%S GMT").to_string()),
        ("x-acs-signature-method", "HMAC-SHA1".into()),
        ("x-acs-signature-nonce", hex(&nonce)),
        ("x-acs-signature-version", "1.0".into()),
        ("x-acs-version", "2026-01-18".into()),
    ]);
    headers.extend(key.security_token.clone().map(|token| ("x-acs-security-token", token)));
    let standard =
        ["accept", "content-md5", "content-type", "date"].map(|name| headers.get(name).map_or("", String::as_str));
    let Request { method, path, query, .. } = request;
    let resource = format!("{path}{}{query}", if query.is_empty() { "" } else { "?" }).replace('+', " ");
    let resource = percent_decode_str(&resource).decode_utf8_lossy();
    let text = format!("{method}\n{}\n{}{resource}", standard.join("\n"), lines(headers, "x-acs-"));
    let signature = mac(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key.access_key_secret.as_bytes(), &text);
    Ok(format!("acs {}:{}", key.access_key_id, BASE64.encode(signature)))
}

fn lines(headers: &Headers, prefix: &str) -> String {
    headers
        .iter()
        .filter(|(name, _)| name.starts_with(prefix))
        .map(|(name, value)| format!("{name}:{value}\n"))
        .collect()
}

fn mac(algorithm: hmac::Algorithm, key: &[u8], text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(algorithm, key), text.as_bytes()).as_ref().to_vec()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
