//! Keeps the AWS SDK's credentials, and fetches new ones before they end.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_credential_types::provider::error::CredentialsError;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use tokio::sync::Mutex;
use tracing::info;

use super::source::Recipe;
use crate::storage::cloud::credentials::{NoCredentials, Secrets};
use crate::sync::lock;

/// Amazon's services have new credentials by this long before the end of the old.
const LONGEST_MARGIN: Duration = Duration::from_secs(300);
/// Keys in a file name no end, but another program may replace them.
const ASSUMED_LIFE: Duration = Duration::from_secs(900);
/// A `credential_process` may wait for a person.
const TIMEOUT: Duration = Duration::from_secs(180);

pub(super) struct Renewing {
    recipe: Recipe,
    secrets: Secrets,
    held: Mutex<Option<Held>>,
}

struct Held {
    credential: Arc<AwsCredential>,
    /// By the wall clock, which goes on while the machine sleeps.
    renewal: SystemTime,
    end: SystemTime,
}

impl Renewing {
    pub fn new(recipe: Recipe, secrets: &Secrets) -> Self {
        Self { recipe, secrets: Arc::clone(secrets), held: Mutex::default() }
    }

    async fn fetch(&self) -> Result<Held, CredentialsError> {
        let fetched = tokio::time::timeout(TIMEOUT, Box::pin(self.recipe.fetch())).await;
        let fetched = fetched.map_err(|_| CredentialsError::provider_timed_out(TIMEOUT))??;
        let (key_id, secret_key) = (fetched.access_key_id().to_owned(), fetched.secret_access_key().to_owned());
        let token = fetched.session_token().map(str::to_owned);
        // object_store would panic at putting them in a header.
        if !token.iter().chain([&key_id]).all(|text| text.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(CredentialsError::provider_error("the key or its token has a character that HTTP forbids"));
        }
        let mut secrets = lock(&self.secrets);
        for secret in token.iter().chain([&key_id, &secret_key]) {
            if !secret.is_empty() && !secrets.contains(secret) {
                secrets.push(secret.clone());
            }
        }
        let end = fetched.expiry().unwrap_or_else(|| SystemTime::now() + ASSUMED_LIFE);
        Ok(Held {
            credential: Arc::new(AwsCredential { key_id, secret_key, token }),
            renewal: renewal_before(end),
            end,
        })
    }
}

#[async_trait]
impl CredentialProvider for Renewing {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut held = self.held.lock().await;
        if let Some(held) = held.as_ref().filter(|held| SystemTime::now() < held.renewal) {
            return Ok(Arc::clone(&held.credential));
        }
        let source = self.recipe.name();
        let fetched = self.fetch().await;
        info!(source, succeeded = fetched.is_ok(), "asked for credentials");
        match (fetched, held.as_mut()) {
            (Ok(new), _) => Ok(Arc::clone(&held.insert(new).credential)),
            (Err(_), Some(old)) if SystemTime::now() < old.end => {
                old.renewal = renewal_before(old.end);
                Ok(Arc::clone(&old.credential))
            }
            (Err(error), _) => Err(NoCredentials::error(&source, &error)),
        }
    }
}

impl fmt::Debug for Renewing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Renewing").finish_non_exhaustive()
    }
}

/// Half of the time that is left stays for the requests under way.
fn renewal_before(end: SystemTime) -> SystemTime {
    end - (end.duration_since(SystemTime::now()).unwrap_or_default() / 2).min(LONGEST_MARGIN)
}
