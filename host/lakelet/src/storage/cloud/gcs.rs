//! Google Cloud Storage. object_store knows keys, users and machines; Google's library adds federation and impersonation.

use std::fmt;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use google_cloud_auth::build_errors::Error as BuildError;
use google_cloud_auth::credentials::{
    AccessTokenCredentials, external_account, external_account_authorized_user, impersonated,
};
use object_store::CredentialProvider;
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder as Builder, GoogleConfigKey as Key};
use serde_json::Value;

use super::configuration::Configuration;
use super::credentials::{NoCredentials, Secrets};
use super::{Address, Bucket};
use crate::sync::lock;
use crate::{Error, Result};

const IDENTITY: [Key; 4] = [Key::ServiceAccount, Key::ServiceAccountKey, Key::ApplicationCredentials, Key::BearerToken];

type Build = fn(Value) -> std::result::Result<AccessTokenCredentials, BuildError>;

pub(super) fn connect(
    address: &Address,
    options: &[(String, String)],
    builder: Builder,
    is_vouched_for: bool,
) -> Result<Bucket> {
    let mut settings = Configuration::read("GOOGLE_", options);
    settings.keep_together(&IDENTITY);
    settings.check_endpoint(settings.get(&Key::BaseUrl), "GOOGLE_ALLOW_HTTP")?;
    let needs_probe = settings.get(&Key::BaseUrl).is_some() && !is_vouched_for;
    let secrets = Secrets::new(settings.secrets().into());
    let mut builder = builder.with_url(&address.bucket_url);
    if let Some(federated) = Federated::find(&settings, &secrets)? {
        builder = builder.with_credentials(Arc::new(federated));
        settings.remove(&IDENTITY);
    }
    let objects = settings.build(builder, Builder::with_config, Builder::build, address)?;
    Ok(Bucket::new(objects, address, secrets, needs_probe))
}

/// The credentials that object_store would take. It reports those that cannot be read.
fn description(settings: &Configuration<Key>) -> Option<Value> {
    if let Some(key) = settings.get(&Key::ServiceAccountKey) {
        return serde_json::from_str(key).ok();
    }
    let named = settings.get(&Key::ServiceAccount).or(settings.get(&Key::ApplicationCredentials));
    let of_gcloud = || {
        let folder = if cfg!(windows) { dirs::config_dir()? } else { dirs::home_dir()?.join(".config") };
        Some(folder.join("gcloud/application_default_credentials.json"))
    };
    serde_json::from_slice(&std::fs::read(named.map(Into::into).or_else(of_gcloud)?).ok()?).ok()
}

struct Federated {
    description: Value,
    build: Build,
    /// It renews its token by itself.
    current: Mutex<AccessTokenCredentials>,
    secrets: Secrets,
}

impl Federated {
    fn find(settings: &Configuration<Key>, secrets: &Secrets) -> Result<Option<Self>> {
        let Some(description) = description(settings).filter(|_| !settings.has_any(&[Key::BearerToken])) else {
            return Ok(None);
        };
        let build: Build = match description["type"].as_str() {
            Some("external_account") => |json| external_account::Builder::new(json).build_access_token_credentials(),
            Some("external_account_authorized_user") => {
                |json| external_account_authorized_user::Builder::new(json).build_access_token_credentials()
            }
            Some("impersonated_service_account") => {
                |json| impersonated::Builder::new(json).build_access_token_credentials()
            }
            _ => return Ok(None),
        };
        let current = build(description.clone()).map_err(|error| {
            // serde's other messages quote the value.
            let cause = error.to_string();
            let cause = cause.find("missing field").map_or("a member is not valid", |at| &cause[at..]);
            Error::invalid(format!("Google's credentials of the type {} are wrong: {cause}", description["type"]))
        })?;
        Ok(Some(Self { description, build, current: current.into(), secrets: Arc::clone(secrets) }))
    }
}

#[async_trait]
impl CredentialProvider for Federated {
    type Credential = GcpCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<GcpCredential>> {
        let current = lock(&self.current).clone();
        match current.access_token().await {
            Ok(fetched) => {
                let mut secrets = lock(&self.secrets);
                if !fetched.token.is_empty() && secrets.last() != Some(&fetched.token) {
                    secrets.push(fetched.token.clone());
                }
                Ok(Arc::new(GcpCredential { bearer: fetched.token }))
            }
            Err(error) => {
                // The library never asks again after a refusal, though the token's file may soon be renewed.
                if let Ok(anew) = (self.build)(self.description.clone()) {
                    *lock(&self.current) = anew;
                }
                Err(NoCredentials::error("Google's token exchange", &error))
            }
        }
    }
}

impl fmt::Debug for Federated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Federated").finish_non_exhaustive()
    }
}
