//! S3, with the credentials and the region that Amazon's own tools would use.

mod profile;
mod renewal;
mod source;

use std::str::FromStr;
use std::sync::Arc;

use aws_config::imds::region::ImdsRegionProvider;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as S3Key};

use self::profile::Profile;
use self::renewal::Renewing;
use self::source::{KEYS, Source};
use super::configuration::{Configuration, is_true, normal_name};
use super::credentials::Secrets;
use super::{Address, Bucket};
use crate::storage::network::block_on;
use crate::storage::storage_error;
use crate::{Error, Result};

/// A setting that object_store does not have.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct ChainKey(&'static str);

impl ChainKey {
    const PROFILE: Self = Self("aws_profile");
    const SOURCES: Self = Self("aws_credential_sources");
    const NO_METADATA: Self = Self("aws_ec2_metadata_disabled");
    const ROLE: Self = Self("aws_assume_role_arn");
    const EXTERNAL_ID: Self = Self("aws_assume_role_external_id");
    const SESSION_NAME: Self = Self("aws_assume_role_session_name");
    const ROLE_REGION: Self = Self("aws_assume_role_region");
}

impl FromStr for ChainKey {
    type Err = ();

    fn from_str(name: &str) -> std::result::Result<Self, ()> {
        let of_role = [Self::ROLE, Self::EXTERNAL_ID, Self::SESSION_NAME, Self::ROLE_REGION];
        [Self::PROFILE, Self::SOURCES, Self::NO_METADATA].into_iter().chain(of_role).find(|key| key.0 == name).ok_or(())
    }
}

impl AsRef<str> for ChainKey {
    fn as_ref(&self) -> &str {
        self.0
    }
}

struct Settings {
    client: Configuration<S3Key>,
    chain: Configuration<ChainKey>,
}

impl Settings {
    fn read(options: &[(String, String)]) -> Self {
        let mut client = Configuration::read("AWS_", options);
        client.keep_together(&KEYS);
        client.keep_together(&[S3Key::Endpoint, S3Key::S3Endpoint]);
        client.keep_together(&[S3Key::Region, S3Key::DefaultRegion]);
        // Like `aws --profile`, the option beats the environment's keys. So it does those of earlier options.
        let names = options.iter().rev().map(|(name, _)| normal_name(name));
        let mut identities =
            names.filter(|name| matches!(name.parse(), Ok(S3Key::AccessKeyId)) || name == "aws_profile");
        if identities.next().is_some_and(|name| name == "aws_profile") {
            client.remove(&KEYS);
        }
        Self { client, chain: Configuration::read("AWS_", options) }
    }

    /// object_store would drop a key that does not fit the method, and perhaps encrypt nothing.
    fn check_encryption(&self) -> Result<()> {
        let get = |name: &str| name.parse().ok().and_then(|key| self.client.get(&key));
        let method = get("aws_server_side_encryption").unwrap_or_default();
        for (key, needed) in [("aws_sse_kms_key_id", "aws:kms"), ("aws_sse_customer_key_base64", "sse-c")] {
            if get(key).is_some() && !method.starts_with(needed) {
                return Err(Error::invalid(format!(
                    "the encryption key (`{key}`) does not fit the method; set aws_server_side_encryption={needed}"
                )));
            }
        }
        Ok(())
    }
}

pub(super) fn connect(address: &Address, options: &[(String, String)], builder: AmazonS3Builder) -> Result<Bucket> {
    let mut settings = Settings::read(options);
    settings.check_encryption()?;
    let profile = Profile::read(&settings)?;
    let source = Source::choose(&settings, &profile)?;

    let client = &settings.client;
    let endpoint = client.get(&S3Key::S3Endpoint).or(client.get(&S3Key::Endpoint));
    let endpoint = if endpoint.is_some() { endpoint } else { profile.endpoint()? }.map(str::to_owned);
    client.check_endpoint(endpoint.as_deref(), "AWS_ALLOW_HTTP")?;
    let region = region(&settings, endpoint.as_deref(), &profile, source)?;
    let needs_probe = endpoint.is_some() && client.get(&S3Key::ConditionalPut).is_none();
    let names_bucket = client.get(&S3Key::VirtualHostedStyleRequest).is_some_and(is_true);
    let secrets = Secrets::new(client.secrets().into());

    let mut builder = builder.with_url(&address.bucket_url);
    if let Some(recipe) = source.recipe(&settings, &profile, &region)? {
        builder = builder.with_credentials(Arc::new(Renewing::new(recipe, &secrets)));
    }
    source.hide_others(&mut settings.client);
    let build = |mut builder: AmazonS3Builder| {
        if let Some(endpoint) = endpoint {
            let endpoint = if names_bucket { with_bucket(&endpoint, &address.bucket_url) } else { endpoint };
            builder = builder.with_config(S3Key::S3Endpoint, endpoint);
        }
        builder.with_region(region).with_skip_signature(source == Source::Anonymous).build()
    };
    let objects = settings.client.build(builder, AmazonS3Builder::with_config, build, address)?;
    Ok(Bucket::new(objects, address, secrets, needs_probe))
}

fn region(settings: &Settings, endpoint: Option<&str>, profile: &Profile, source: Source) -> Result<String> {
    let given = settings.client.get(&S3Key::Region).or(settings.client.get(&S3Key::DefaultRegion));
    let mut region = given.or(endpoint.and_then(region_in)).or(profile.get("region")).map(str::to_owned);
    // Off Amazon's machines the question would only wait, so it is asked only where the credentials come from there.
    if region.is_none() && endpoint.is_none() && source == Source::Instance && !source.is_object_stores(settings) {
        let asked = block_on(async { Ok(ImdsRegionProvider::builder().build().region().await) });
        region = asked.map_err(storage_error)?.map(|region| region.to_string());
    }
    let region = region.unwrap_or_else(|| "us-east-1".into());
    // It becomes part of a host's name and of a header.
    if !region.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
        return Err(Error::invalid("AWS_REGION is not the name of a region, such as eu-west-1"));
    }
    Ok(region)
}

/// Amazon's own endpoints name their region, for which requests must be signed.
pub(super) fn region_in(endpoint: &str) -> Option<&str> {
    let (host, _) = endpoint.split_once(".amazonaws.com")?;
    let label = host.rsplit(['.', '/']).next()?.trim_start_matches("s3-");
    label.ends_with(|last: char| last.is_ascii_digit()).then_some(label).filter(|label| label.matches('-').count() >= 2)
}

/// For virtual hosts, object_store expects an endpoint to have the bucket's name already.
pub(super) fn with_bucket(endpoint: &str, bucket_url: &str) -> String {
    let bucket = bucket_url.rsplit('/').next().unwrap_or_default();
    match endpoint.split_once("://") {
        Some((scheme, host)) if !host.starts_with(&format!("{bucket}.")) => format!("{scheme}://{bucket}.{host}"),
        _ => endpoint.to_owned(),
    }
}
