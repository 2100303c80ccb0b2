//! Where S3's credentials come from.
//!
//! The order is the AWS SDK's. But its chain passes over a profile that is missing or incomplete, and ends at the
//! machine's role. So we choose one source by what is configured, and its failure is final.

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::{self, ProvideCredentials, SharedCredentialsProvider as Shared};
use object_store::aws::AmazonS3ConfigKey as S3Key;

use super::{ChainKey, Configuration, Profile, Settings, is_true};
use crate::{Error, ErrorKind, Result};

pub(super) const KEYS: [S3Key; 3] = [S3Key::AccessKeyId, S3Key::SecretAccessKey, S3Key::Token];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Source {
    Keys,
    Profile,
    WebIdentity,
    Container,
    Instance,
    Anonymous,
}

const SOURCES: [(&str, Source); 6] = [
    ("keys", Source::Keys),
    ("profile", Source::Profile),
    ("web-identity", Source::WebIdentity),
    ("container", Source::Container),
    ("instance", Source::Instance),
    ("anonymous", Source::Anonymous),
];

impl Source {
    pub fn choose(settings: &Settings, profile: &Profile) -> Result<Self> {
        let client = &settings.client;
        if client.get(&S3Key::SkipSignature).is_some_and(is_true) {
            return Ok(Self::Anonymous);
        }
        if client.has_option(&[S3Key::RoleArn]) && !client.has_any(&[S3Key::WebIdentityTokenFile]) {
            return Err(Error::invalid(
                "the option `aws_role_arn` needs a web identity; for other credentials, use `aws_assume_role_arn`",
            ));
        }
        let listed = settings.chain.get(&ChainKey::SOURCES);
        let sources = match listed {
            Some(list) => list.split(',').map(Self::parse).collect::<Result<_>>()?,
            None => {
                let mut sources = vec![Self::Keys, Self::Profile, Self::WebIdentity, Self::Container, Self::Instance];
                // Options beat what is merely found.
                sources[1..].sort_by_key(|source| !client.has_option(source.keys()));
                sources
            }
        };
        let source = sources.into_iter().find(|source| source.is_configured(settings, profile));
        let source = source.ok_or_else(|| match listed {
            Some(list) => Error::invalid(format!("S3's credentials may come only from {list}, and none is there")),
            None => {
                Error::invalid("S3 needs credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE")
            }
        })?;
        let name = &profile.name;
        match source {
            Self::Profile if !profile.has_identity() => Err(Error::invalid(format!(
                "the AWS profile `{name}` has no credentials; to use the machine's or the pod's, unset AWS_PROFILE"
            ))),
            Self::WebIdentity | Self::Container | Self::Instance
                if profile.is_named && !client.has_option(source.keys()) =>
            {
                Err(Error::invalid(format!("the AWS profile `{name}` is named, but the options permit no profile")))
            }
            _ => Ok(source),
        }
    }

    fn parse(name: &str) -> Result<Self> {
        SOURCES.iter().find(|(known, _)| *known == name.trim()).map(|(_, source)| *source).ok_or_else(|| {
            let names = SOURCES.map(|(name, _)| name).join(", ");
            Error::invalid(format!("`aws_credential_sources` must be a list of {names}"))
        })
    }

    /// object_store's settings for it.
    fn keys(self) -> &'static [S3Key] {
        match self {
            Self::Keys => &KEYS,
            Self::WebIdentity => &[S3Key::WebIdentityTokenFile, S3Key::RoleArn, S3Key::RoleSessionName],
            Self::Container => &[
                S3Key::ContainerCredentialsRelativeUri,
                S3Key::ContainerCredentialsFullUri,
                S3Key::ContainerAuthorizationTokenFile,
            ],
            Self::Instance => &[S3Key::MetadataEndpoint, S3Key::ImdsV1Fallback],
            Self::Profile | Self::Anonymous => &[],
        }
    }

    fn is_configured(self, settings: &Settings, profile: &Profile) -> bool {
        match self {
            Self::Keys | Self::Container => settings.client.has_any(&self.keys()[..2]),
            Self::Profile => profile.is_named || profile.has_identity(),
            Self::WebIdentity => settings.client.has_any(&[S3Key::WebIdentityTokenFile]),
            Self::Instance => !settings.chain.get(&ChainKey::NO_METADATA).is_some_and(is_true),
            Self::Anonymous => true,
        }
    }

    /// The SDK reads only the environment, so what storage options describe is left to object_store.
    pub fn is_object_stores(self, Settings { client, chain }: &Settings) -> bool {
        let has_role = chain.get(&ChainKey::ROLE).is_some();
        match self {
            Self::Keys => !has_role,
            Self::Profile => false,
            Self::WebIdentity if client.has_option(self.keys()) => true,
            // The SDK would also take an `AWS_ENDPOINT_URL` that names Amazon's S3 for the token service.
            Self::WebIdentity => {
                let is_amazons = client.get(&S3Key::Endpoint).is_some_and(|url| url.contains(".amazonaws.com"));
                !has_role && (is_amazons || client.has_option(&[S3Key::StsEndpoint]))
            }
            Self::Container => client.has_option(self.keys()),
            Self::Instance => client.has_any(self.keys()),
            Self::Anonymous => true,
        }
    }

    /// Keeps object_store from preferring another source.
    pub fn hide_others(self, client: &mut Configuration<S3Key>) {
        SOURCES.iter().filter(|(_, other)| *other != self).for_each(|(_, other)| client.remove(other.keys()));
    }

    /// Nothing if object_store has the credentials, or fetches them itself.
    pub fn recipe(self, settings: &Settings, profile: &Profile, region: &str) -> Result<Option<Recipe>> {
        let Settings { client, chain } = settings;
        let own = |key| chain.get(&key).map(str::to_owned);
        let need = |key: S3Key| {
            client.get(&key).ok_or_else(|| Error::invalid(format!("S3's credentials lack `{}`", key.as_ref())))
        };
        let unsupported = |message| Err(Error::new(ErrorKind::Unsupported, message));
        // With half of these settings, object_store would go on to the machine's role.
        match self {
            Self::WebIdentity => drop(need(S3Key::RoleArn)?),
            Self::Container if self.is_object_stores(settings) && !client.has_any(&self.keys()[..1]) => {
                need(S3Key::ContainerAuthorizationTokenFile)?;
            }
            Self::Profile if profile.get("role_arn").is_some() && client.has_option(&[S3Key::StsEndpoint]) => {
                return unsupported("a profile's role takes AWS_ENDPOINT_URL_STS only from the environment");
            }
            _ => {}
        }
        let role = own(ChainKey::ROLE).map(|arn| Role {
            arn,
            external_id: own(ChainKey::EXTERNAL_ID),
            session_name: own(ChainKey::SESSION_NAME),
            region: own(ChainKey::ROLE_REGION),
            endpoint: client.get(&S3Key::StsEndpoint).map(str::to_owned),
        });
        if self.is_object_stores(settings) {
            return match role {
                Some(_) => unsupported("a role is assumed only with keys, a profile or the environment's credentials"),
                None => Ok(None),
            };
        }
        client.check_endpoint(role.as_ref().and_then(|role| role.endpoint.as_deref()), "AWS_ALLOW_HTTP")?;
        let keys = if self == Self::Keys {
            let token = client.get(&S3Key::Token).map(str::to_owned);
            Some(Credentials::new(need(S3Key::AccessKeyId)?, need(S3Key::SecretAccessKey)?, token, None, "lakelet"))
        } else {
            None
        };
        Ok(Some(Recipe { source: self, keys, profile: profile.name.clone(), region: region.to_owned(), role }))
    }
}

/// How the SDK gets credentials.
pub(super) struct Recipe {
    source: Source,
    keys: Option<Credentials>,
    profile: String,
    region: String,
    role: Option<Role>,
}

struct Role {
    arn: String,
    external_id: Option<String>,
    session_name: Option<String>,
    region: Option<String>,
    endpoint: Option<String>,
}

impl Recipe {
    /// For messages.
    pub fn name(&self) -> String {
        let source = match self.source {
            Source::Profile => &format!("the AWS profile `{}`", self.profile),
            Source::WebIdentity => "the web identity",
            Source::Container => "the container's credential service",
            Source::Instance => "the machine's metadata service, the last resort,",
            Source::Keys | Source::Anonymous => "the access key",
        };
        match &self.role {
            Some(role) => format!("{source} with the role {}", role.arn),
            None => source.to_owned(),
        }
    }

    /// The providers are made anew each time, so that they read their files again.
    pub async fn fetch(&self) -> provider::Result {
        let config = ProviderConfig::without_region()
            .with_behavior_version(Some(BehaviorVersion::latest()))
            .with_region(Some(Region::new(self.region.clone())));
        let base = match (self.source, &self.keys) {
            (_, Some(keys)) => Shared::new(keys.clone()),
            (Source::WebIdentity, _) => {
                Shared::new(WebIdentityTokenCredentialsProvider::builder().configure(&config).build())
            }
            (Source::Container, _) => Shared::new(EcsCredentialsProvider::builder().configure(&config).build()),
            (Source::Instance, _) => Shared::new(ImdsCredentialsProvider::builder().configure(&config).build()),
            _ => Shared::new(
                ProfileFileCredentialsProvider::builder().configure(&config).profile_name(&self.profile).build(),
            ),
        };
        let Some(role) = &self.role else { return base.provide_credentials().await };
        let base = base.provide_credentials().await?;
        let region = Region::new(role.region.clone().unwrap_or_else(|| self.region.clone()));
        let loader = aws_config::defaults(BehaviorVersion::latest()).profile_name(&self.profile).region(region);
        let loader = role.endpoint.iter().fold(loader, |loader, url| loader.endpoint_url(url));
        let builder = AssumeRoleProvider::builder(&role.arn).configure(&loader.credentials_provider(base).load().await);
        let builder = role.external_id.iter().fold(builder, |builder, id| builder.external_id(id));
        let builder = role.session_name.iter().fold(builder, |builder, name| builder.session_name(name));
        builder.build().await.provide_credentials().await
    }
}
