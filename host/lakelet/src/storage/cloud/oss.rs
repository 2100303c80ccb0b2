//! Aliyun OSS, through its S3 interface. That refuses `If-None-Match`, and has a header of its own instead.

use std::str::FromStr;

use http::{HeaderMap, HeaderName, HeaderValue};
use object_store::ClientOptions;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as S3Key};

use super::Address;
use super::bucket::{Bucket, Condition};
use super::configuration::Configuration;
use super::credentials::Secrets;
use crate::{Error, Result};

/// One of OSS's settings, as the S3 client knows it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct OssKey(S3Key);

impl FromStr for OssKey {
    type Err = object_store::Error;

    fn from_str(name: &str) -> object_store::Result<Self> {
        Ok(Self(match name {
            "oss_endpoint" => S3Key::Endpoint,
            "oss_region" => S3Key::Region,
            "oss_access_key_id" => S3Key::AccessKeyId,
            "oss_access_key_secret" => S3Key::SecretAccessKey,
            "oss_session_token" => S3Key::Token,
            _ => S3Key::Client(name.strip_prefix("oss_").unwrap_or(name).parse()?),
        }))
    }
}

impl AsRef<str> for OssKey {
    fn as_ref(&self) -> &str {
        self.0.as_ref()
    }
}

pub(super) fn connect(address: &Address, options: &[(String, String)], builder: AmazonS3Builder) -> Result<Bucket> {
    let mut settings = Configuration::<OssKey>::read("OSS_", options);
    settings.keep_together(&[S3Key::AccessKeyId, S3Key::SecretAccessKey, S3Key::Token].map(OssKey));
    let get = |key| settings.get(&OssKey(key));
    // Without keys, the client would ask Amazon's metadata service for some.
    let (Some(endpoint), Some(_), Some(_)) =
        (get(S3Key::Endpoint), get(S3Key::AccessKeyId), get(S3Key::SecretAccessKey))
    else {
        return Err(Error::invalid("an oss URL needs OSS_ENDPOINT, OSS_ACCESS_KEY_ID and OSS_ACCESS_KEY_SECRET"));
    };
    let bucket = address.bucket_url.trim_start_matches("oss://");
    let place = Place::of(endpoint, bucket);
    settings.check_endpoint(Some(&place.url), "OSS_ALLOW_HTTP")?;

    let builder = builder.with_bucket_name(bucket).with_region(&place.region);
    let client = |headers| {
        let builder = builder.clone().with_client_options(ClientOptions::new().with_default_headers(headers));
        let set = |builder: AmazonS3Builder, OssKey(key), value| builder.with_config(key, value);
        let build = |builder: AmazonS3Builder| {
            builder.with_endpoint(&place.url).with_virtual_hosted_style_request(place.names_bucket).build()
        };
        settings.build(builder, set, build, address)
    };
    let forbid = (HeaderName::from_static("x-oss-forbid-overwrite"), HeaderValue::from_static("true"));
    let condition = Condition::ForbidOverwrite(client(HeaderMap::from_iter([forbid]))?);
    // Versioning can be switched on at any time, so nobody can vouch for a bucket.
    let secrets = Secrets::new(settings.secrets().into());
    Ok(Bucket::new(client(HeaderMap::new())?, address, secrets, true).with_condition(condition))
}

/// Where a bucket's requests go.
#[derive(Debug, PartialEq)]
struct Place {
    url: String,
    names_bucket: bool,
    region: String,
}

impl Place {
    /// Aliyun's own endpoints take the bucket only as a part of the host's name.
    fn of(endpoint: &str, bucket: &str) -> Self {
        let (scheme, host) = endpoint.trim_end_matches('/').split_once("://").unwrap_or(("https", endpoint));
        let host = host.trim_end_matches('/');
        let Some(service) = host.strip_suffix(".aliyuncs.com") else {
            return Self { url: format!("{scheme}://{host}"), names_bucket: false, region: "us-east-1".into() };
        };
        let service = service.strip_prefix(bucket).and_then(|rest| rest.strip_prefix('.')).unwrap_or(service);
        let region = service.trim_start_matches("s3.").trim_start_matches("oss-").trim_end_matches("-internal");
        Self { url: format!("{scheme}://{bucket}.{service}.aliyuncs.com"), names_bucket: true, region: region.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bucket_joins_an_aliyun_host_once() {
        for (endpoint, url) in [
            ("oss-cn-hangzhou.aliyuncs.com", "https://lake.oss-cn-hangzhou.aliyuncs.com"),
            ("https://lake.oss-cn-hangzhou.aliyuncs.com/", "https://lake.oss-cn-hangzhou.aliyuncs.com"),
            ("http://oss-cn-hangzhou-internal.aliyuncs.com", "http://lake.oss-cn-hangzhou-internal.aliyuncs.com"),
        ] {
            assert_eq!(
                Place::of(endpoint, "lake"),
                Place { url: url.into(), names_bucket: true, region: "cn-hangzhou".into() }
            );
        }
        assert!(!Place::of("http://127.0.0.1:9000", "lake").names_bucket);
    }
}
