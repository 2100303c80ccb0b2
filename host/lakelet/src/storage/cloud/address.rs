//! Cloud URLs. As in Hadoop and the vendors' tools, the path is literal: nothing in it is decoded.

use object_store::path::Path;

use crate::storage::paimon_names::Cloud;
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Debug)]
pub(in crate::storage) struct Address {
    pub(super) cloud: Cloud,
    /// The scheme and the bucket, as in `s3://lake`.
    pub(super) bucket_url: String,
    /// On Azure, in lower case.
    pub(super) account: Option<String>,
    pub(super) prefix: Path,
}

impl Address {
    /// `rest` is what follows `://`.
    pub fn parse(scheme: &str, rest: &str) -> Result<Self> {
        let cloud = match scheme {
            "s3" | "s3a" => Cloud::S3,
            "oss" => Cloud::Oss,
            "gs" => Cloud::Gcs,
            "az" | "azure" | "abfs" | "abfss" | "wasb" | "wasbs" => Cloud::Azure,
            _ => {
                let message = format!(
                    "`{scheme}` URLs are not supported; use a path, or file, s3, oss, gs, az, abfss, wasbs or hdfs"
                );
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        };
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        // Azure spells a container `name@account.dfs.core.windows.net`.
        let fits = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c) || (c == '@' && cloud == Cloud::Azure);
        if !bucket.starts_with(|c: char| c.is_ascii_alphanumeric()) || !bucket.chars().all(fits) {
            // The URL is not repeated, since what is wrong with it may be a password.
            return Err(Error::invalid(format!(
                "the URL has no valid bucket name; write {scheme}://bucket/path, \
                 and give the endpoint and credentials as storage options or environment variables"
            )));
        }
        if bucket.ends_with(".fabric.microsoft.com") {
            return Err(Error::new(ErrorKind::Unsupported, "OneLake is not supported: it refuses deletes in batches"));
        }
        let prefix = Path::parse(prefix).map_err(|error| Error::invalid(format!("invalid URL: {error}")))?;
        let account = bucket.split_once('@').and_then(|(_, host)| host.split('.').next()).map(str::to_ascii_lowercase);
        Ok(Self { cloud, bucket_url: format!("{scheme}://{bucket}"), account, prefix })
    }

    /// The bucket's name, or on Azure the container's.
    pub(super) fn bucket(&self) -> &str {
        self.bucket_url.split(['/', '@']).nth(2).unwrap_or_default()
    }

    /// The folder, and the last part of the path.
    pub fn split_last(self) -> Option<(Self, String)> {
        let name = self.prefix.filename()?.to_owned();
        let prefix = Path::parse(self.prefix.as_ref().strip_suffix(&name)?).ok()?;
        Some((Self { prefix, ..self }, name))
    }
}
