//! Where a store is, and how its requests are signed.

use rusty_s3::{Bucket, Credentials, UrlStyle};

const ENCRYPTION: &str = "x-amz-server-side-encryption";

pub struct Config {
    /// Names the store in messages.
    pub url: String,
    pub bucket: Bucket,
    /// What its keys begin with.
    pub prefix: String,
    pub credentials: Credentials,
    /// The headers of a request that makes an object. S3 refuses them on any other.
    pub encryption: Vec<(String, String)>,
    /// Whether it has yet to show that a conditional put does not overwrite.
    pub needs_probe: bool,
}

pub fn stays_inside(path: &str) -> bool {
    !path.contains('\0') && path.split('/').all(|part| !["", ".", ".."].contains(&part))
}

impl Config {
    pub fn new(url: &str, settings: &[(String, String)]) -> Result<Self, String> {
        let get =
            |name: &str| settings.iter().rfind(|it| it.0 == name).map(|it| it.1.trim()).filter(|it| !it.is_empty());
        let is_true = |name| get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let url = url.trim_end_matches('/');
        let place = url.strip_prefix("s3://").or(url.strip_prefix("s3a://"));
        let place = place.filter(|place| stays_inside(place)).ok_or("an S3 location is spelled s3://bucket/path")?;
        let (name, prefix) =
            place.split_once('/').map_or((place, String::new()), |(name, path)| (name, format!("{path}/")));

        let (Some(key), Some(secret)) = (get("AWS_ACCESS_KEY_ID"), get("AWS_SECRET_ACCESS_KEY")) else {
            return Err("S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY".into());
        };
        let credentials = Credentials::new_with_token(key, secret, get("AWS_SESSION_TOKEN").unwrap_or_default());
        let region = get("AWS_REGION").or(get("AWS_DEFAULT_REGION")).unwrap_or("us-east-1");
        if !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            return Err("AWS_REGION is not the name of a region".into());
        }
        let endpoint = get("AWS_ENDPOINT_URL_S3").or(get("AWS_ENDPOINT_URL"));
        refuse_unread(settings, endpoint.is_some())?;
        if endpoint.is_some_and(|url| url.to_lowercase().starts_with("http:")) && !is_true("AWS_ALLOW_HTTP") {
            return Err("the S3 endpoint has no TLS; set AWS_ALLOW_HTTP=true to permit that".into());
        }
        // Amazon's certificate does not cover a bucket with dots in its name.
        let style = if endpoint.is_some() || name.contains('.') { UrlStyle::Path } else { UrlStyle::VirtualHost };
        let address = endpoint.map_or_else(|| format!("https://s3.{region}.amazonaws.com"), str::to_owned);
        let address = address.parse().ok().filter(|_| !address.contains(['@', '?', '#']));
        let bucket = address.and_then(|address| Bucket::new(address, style, name.to_owned(), region.to_owned()).ok());
        Ok(Self {
            url: url.to_owned(),
            bucket: bucket.ok_or("AWS_ENDPOINT_URL must be a plain http or https URL, and the bucket a name")?,
            prefix,
            credentials,
            encryption: encryption(
                ["AWS_SERVER_SIDE_ENCRYPTION", "AWS_SSE_KMS_KEY_ID", "AWS_SSE_BUCKET_KEY_ENABLED"].map(get),
            )?,
            needs_probe: endpoint.is_some() && get("AWS_CONDITIONAL_PUT") != Some("etag"),
        })
    }
}

/// An environment has many other names, but these would leave data unencrypted, or elsewhere.
fn refuse_unread(settings: &[(String, String)], has_endpoint: bool) -> Result<(), String> {
    let is_unread = |name: &str| {
        let loose = name.to_lowercase().replace(['.', '-'], "_");
        let is_encryption =
            ["server_side_encryption", "sse_kms_key", "sse_customer_key"].iter().any(|it| loose.contains(it));
        is_encryption && !["AWS_SERVER_SIDE_ENCRYPTION", "AWS_SSE_KMS_KEY_ID"].contains(&name)
            || loose.starts_with("aws_assume_role_")
            || ["s3.", "s3a.", "fs.s3", "hadoop.fs.s3"].iter().any(|prefix| name.starts_with(prefix))
            || loose.starts_with("aws_endpoint") && !has_endpoint
    };
    match settings.iter().find(|(name, value)| !value.is_empty() && is_unread(name)) {
        Some((name, _)) => {
            Err(format!("S3 has no setting {name} here; see AWS_ENDPOINT_URL and AWS_SERVER_SIDE_ENCRYPTION"))
        }
        None => Ok(()),
    }
}

fn encryption([method, key, shares_key]: [Option<&str>; 3]) -> Result<Vec<(String, String)>, String> {
    if !matches!(method, None | Some("AES256" | "aws:kms" | "aws:kms:dsse")) {
        return Err("AWS_SERVER_SIDE_ENCRYPTION must be AES256, aws:kms or aws:kms:dsse".into());
    }
    if key.is_some() && !method.is_some_and(|method| method.starts_with("aws:kms")) {
        return Err("AWS_SSE_KMS_KEY_ID needs AWS_SERVER_SIDE_ENCRYPTION=aws:kms".into());
    }
    let shares_key = shares_key.map(str::to_lowercase);
    if !matches!(shares_key.as_deref(), None | Some("true" | "false")) {
        return Err("AWS_SSE_BUCKET_KEY_ENABLED must be true or false".into());
    }
    let headers = [("", method), ("-aws-kms-key-id", key), ("-bucket-key-enabled", method.and(shares_key.as_deref()))];
    Ok(headers
        .into_iter()
        .filter_map(|(name, value)| Some((format!("{ENCRYPTION}{name}"), value?.to_owned())))
        .collect())
}
