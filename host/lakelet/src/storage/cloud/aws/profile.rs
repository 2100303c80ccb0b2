//! The chosen profile of `~/.aws/config` and `~/.aws/credentials`.

use aws_config::profile::ProfileSet;

use super::source::KEYS;
use super::{ChainKey, Settings};
use crate::storage::network::block_on;
use crate::storage::{redact, storage_error};
use crate::{Error, ErrorKind, Result};

/// A profile with one of these means to give credentials, even if it is too broken to.
const IDENTITY: [&str; 10] = [
    "aws_access_key_id",
    "aws_secret_access_key",
    "credential_process",
    "credential_source",
    "login_session",
    "role_arn",
    "source_profile",
    "sso_session",
    "sso_start_url",
    "web_identity_token_file",
];

pub(super) struct Profile {
    pub name: String,
    /// The user chose it, so the machine's role is no substitute.
    pub is_named: bool,
    all: ProfileSet,
}

impl Profile {
    pub fn read(settings: &Settings) -> Result<Self> {
        let named = settings.chain.get(&ChainKey::PROFILE).filter(|name| !name.is_empty());
        let (name, is_named) = (named.unwrap_or("default").to_owned(), named.is_some());
        let chosen = Some(name.clone().into());
        let loaded = block_on(async {
            let (files, environment, places) = Default::default();
            Ok(aws_config::profile::load(&files, &environment, &places, chosen).await)
        });
        let all = match loaded.map_err(storage_error)? {
            Ok(all) => all,
            // Who gives keys and names no profile may not know of these files at all.
            Err(_) if !is_named && settings.client.has_any(&KEYS) => ProfileSet::default(),
            Err(error) => {
                let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
                return Err(Error::invalid(format!("cannot read the AWS profiles: {}", redact(&cause, &[]))));
            }
        };
        if is_named && all.get_profile(&name).is_none() {
            return Err(Error::invalid(format!(
                "there is no AWS profile `{name}`; correct the name, or define it in AWS_CONFIG_FILE or \
                 AWS_SHARED_CREDENTIALS_FILE, which are by default ~/.aws/config and ~/.aws/credentials"
            )));
        }
        Ok(Self { name, is_named, all })
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all.get(name).filter(|value| !value.is_empty())
    }

    pub fn has_identity(&self) -> bool {
        IDENTITY.iter().any(|name| self.get(name).is_some())
    }

    pub fn endpoint(&self) -> Result<Option<&str>> {
        // aws-config lets only Amazon's own clients look into that section, and the endpoint of S3 may be there.
        if self.get("services").is_some() {
            let name = &self.name;
            let message = format!("`services` in the AWS profile `{name}` is not supported; set AWS_ENDPOINT_URL_S3");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(self.get("endpoint_url"))
    }
}
