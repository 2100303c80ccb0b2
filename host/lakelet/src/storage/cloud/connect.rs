//! Makes a cloud's client.

use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as S3Key};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::{BackoffConfig, RetryConfig};

use super::attempts::WatchingConnector;
use super::aws::{self, ChainKey};
use super::configuration::normal_name;
use super::oss::{self, OssKey};
use super::{Address, CloudStore, azure, gcs, hadoop};
use crate::storage::paimon_names::Cloud;
use crate::{Options, Result};

pub(in crate::storage) fn is_option(name: &str) -> bool {
    let name = normal_name(name);
    name.parse::<S3Key>().is_ok()
        || name.parse::<GoogleConfigKey>().is_ok()
        || name.parse::<AzureConfigKey>().is_ok()
        || name.parse::<OssKey>().is_ok()
        || name.parse::<ChainKey>().is_ok()
        || name == azure::CONNECTION_STRING
        || name == super::configuration::IGNORE_ENVIRONMENT
}

pub(in crate::storage) fn connect(address: &Address, options: &Options) -> Result<CloudStore> {
    let backoff =
        BackoffConfig { init_backoff: Duration::from_millis(100), max_backoff: Duration::from_secs(10), base: 3. };
    connect_retrying(address, options, RetryConfig { backoff, max_retries: 7, retry_timeout: Duration::from_secs(180) })
}

pub(super) fn connect_retrying(address: &Address, options: &Options, retry: RetryConfig) -> Result<CloudStore> {
    let (options, watching) = (&options.storage, WatchingConnector::of(address));
    // A cloud's own service needs no test of its conditional puts, nor a store that the user vouches for.
    let is_vouched_for = options.iter().any(|(name, _)| normal_name(name) == "conditional_put");
    let bucket = match address.cloud {
        Cloud::S3 | Cloud::Oss => {
            let builder = AmazonS3Builder::new().with_retry(retry).with_http_connector(watching);
            let connect = if address.cloud == Cloud::S3 { aws::connect } else { oss::connect };
            connect(address, &hadoop::translate(address, options)?, builder)?
        }
        Cloud::Gcs => {
            let builder = GoogleCloudStorageBuilder::new().with_retry(retry).with_http_connector(watching);
            gcs::connect(address, &hadoop::translate(address, options)?, builder, is_vouched_for)?
        }
        Cloud::Azure => {
            let builder = MicrosoftAzureBuilder::new().with_retry(retry).with_http_connector(watching);
            azure::connect(address, options, builder, is_vouched_for)?
        }
    };
    Ok(CloudStore { url: Some(format!("{}/{}", address.bucket_url, address.prefix)), ..CloudStore::new(bucket) })
}
