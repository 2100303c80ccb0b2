//! Azure Blob Storage: which account is meant, and its connection strings.

use std::collections::BTreeMap;

use object_store::azure::{AzureConfigKey as Key, MicrosoftAzureBuilder as Builder};

use super::configuration::{Configuration, Pairs, is_true, normal_name};
use super::credentials::Secrets;
use super::{Address, Bucket, hadoop};
use crate::{Error, Result};

pub(super) const CONNECTION_STRING: &str = "azure_storage_connection_string";
/// The public cloud, China's and the US government's.
const SUFFIXES: [&str; 3] = ["core.windows.net", "core.chinacloudapi.cn", "core.usgovcloudapi.net"];
const CREDENTIALS: [Key; 5] = [Key::AccessKey, Key::ClientSecret, Key::FederatedTokenFile, Key::SasKey, Key::Token];
const OTHER_IDENTITIES: [Key; 3] = [Key::CredentialType, Key::UseAzureCli, Key::SkipSignature];

pub(super) fn connect(
    address: &Address,
    options: &[(String, String)],
    builder: Builder,
    is_vouched_for: bool,
) -> Result<Bucket> {
    let options = spell_out_connection_strings(address, options)?;
    // Hadoop's options may each be for one account, so that is settled first.
    let named = Configuration::read("AZURE_", &options).get(&Key::AccountName).map(str::to_ascii_lowercase);
    let address = &Address { account: address.account.clone().or(named), ..address.clone() };
    let mut settings = Configuration::read("AZURE_", &hadoop::translate(address, &options)?);
    settings.keep_together(&CREDENTIALS);
    let variable = std::env::var(CONNECTION_STRING.to_ascii_uppercase()).ok().filter(|text| !text.trim().is_empty());
    if let Some(text) = variable.filter(|_| !settings.has_any(&CREDENTIALS) && !settings.has_any(&OTHER_IDENTITIES)) {
        let connection = Connection::parse(&text)?;
        if connection.is_for(address) {
            settings.add_defaults(connection.settings);
        }
    }
    let needs_probe = settings.get(&Key::Endpoint).is_some() && !is_vouched_for;
    if let Some((_, host)) = address.bucket_url.split_once('@').filter(|_| !settings.has_any(&[Key::Endpoint])) {
        settings.add_defaults(vec![(Key::Endpoint, blob_endpoint(host)?)]);
    }
    settings.check_endpoint(settings.get(&Key::Endpoint), "AZURE_ALLOW_HTTP")?;
    // App Service names its source of credentials without the prefix.
    let builder = std::env::var("IDENTITY_ENDPOINT").into_iter().fold(builder, Builder::with_msi_endpoint);
    let build = |builder: Builder| {
        address.account.iter().fold(builder, Builder::with_account).with_container_name(address.bucket()).build()
    };
    let objects = settings.build(builder, Builder::with_config, build, address)?;
    Ok(Bucket::new(objects, address, Secrets::new(settings.secrets().into()), needs_probe))
}

/// Credentials go to no other host merely because a URL names it.
fn blob_endpoint(host: &str) -> Result<String> {
    match host.to_ascii_lowercase().splitn(3, '.').collect::<Vec<_>>()[..] {
        [account, "blob" | "dfs", suffix] if SUFFIXES.contains(&suffix) => {
            Ok(format!("https://{account}.blob.{suffix}"))
        }
        _ => Err(Error::invalid(
            "write the container as name@account.dfs.core.windows.net; any other host needs AZURE_STORAGE_ENDPOINT",
        )),
    }
}

fn spell_out_connection_strings(address: &Address, options: &[(String, String)]) -> Result<Pairs<String>> {
    let mut spelled = Vec::new();
    for option in options {
        if normal_name(&option.0) != CONNECTION_STRING {
            spelled.push(option.clone());
            continue;
        }
        let connection = Connection::parse(&option.1)?;
        if !connection.is_for(address) {
            return Err(Error::invalid(format!(
                "the connection string is for another account than {}",
                address.bucket_url
            )));
        }
        spelled.extend(connection.settings.into_iter().map(|(key, value)| (key.as_ref().to_owned(), value)));
    }
    Ok(spelled)
}

struct Connection {
    account: String,
    settings: Pairs<Key>,
}

impl Connection {
    /// No error repeats a part of the text, since a slip can put the key anywhere in it.
    fn parse(text: &str) -> Result<Self> {
        let wrong = |cause: &str| Error::invalid(format!("Azure's connection string {cause}"));
        let parts = text.split(';').filter(|part| !part.trim().is_empty()).map(|part| part.split_once('='));
        let parts = parts.map(|part| part.map(|(name, value)| (name.trim().to_ascii_lowercase(), value.trim())));
        let mut parts: BTreeMap<_, _> =
            parts.collect::<Option<_>>().ok_or_else(|| wrong("must be pairs of name=value, separated by `;`"))?;
        // Those of queues, tables, files and the read-only copy.
        parts.retain(|name, _| name == "blobendpoint" || !name.ends_with("endpoint"));
        let mut take = |name: &str| parts.remove(name).filter(|value| !value.is_empty()).map(str::to_owned);
        let is_emulator = take("usedevelopmentstorage").is_some_and(|value| is_true(&value));
        let (key, signature, endpoint) = (take("accountkey"), take("sharedaccesssignature"), take("blobendpoint"));
        let (protocol, suffix) = (take("defaultendpointsprotocol"), take("endpointsuffix"));
        let account = take("accountname").or_else(|| account_in(endpoint.as_deref()?));
        if !parts.is_empty() {
            return Err(wrong(
                "may have only AccountName, AccountKey, SharedAccessSignature, DefaultEndpointsProtocol, \
                 EndpointSuffix, UseDevelopmentStorage and the services' endpoints",
            ));
        }
        if is_emulator {
            return Ok(Self { account: "devstoreaccount1".into(), settings: vec![(Key::UseEmulator, "true".into())] });
        }
        let account = account.ok_or_else(|| wrong("needs AccountName or BlobEndpoint"))?.to_ascii_lowercase();
        let credential = key.map(|key| (Key::AccessKey, key)).or(signature.map(|signature| (Key::SasKey, signature)));
        let credential = credential.ok_or_else(|| wrong("needs AccountKey or SharedAccessSignature"))?;
        let (protocol, suffix) = (protocol.as_deref().unwrap_or("https"), suffix.as_deref().unwrap_or(SUFFIXES[0]));
        let is_usual = protocol == "https" && suffix == SUFFIXES[0];
        let endpoint = endpoint.or_else(|| (!is_usual).then(|| format!("{protocol}://{account}.blob.{suffix}")));
        let mut settings = vec![(Key::AccountName, account.clone()), credential];
        settings.extend(endpoint.map(|url| (Key::Endpoint, url.trim_end_matches('/').to_owned())));
        Ok(Self { account, settings })
    }

    fn is_for(&self, address: &Address) -> bool {
        address.account.as_ref().is_none_or(|account| *account == self.account)
    }
}

/// An emulator has the account in its path, and Azure at the start of its host's name.
fn account_in(endpoint: &str) -> Option<String> {
    let url = url::Url::parse(endpoint).ok()?;
    let in_path = url.path_segments()?.find(|part| !part.is_empty());
    in_path.or_else(|| url.domain()?.split('.').next()).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_string_gives_the_account_its_credential_and_an_unusual_endpoint() {
        for (text, values) in [
            ("DefaultEndpointsProtocol=https;AccountName=a;AccountKey=k==;EndpointSuffix=core.windows.net", "a k=="),
            ("accountname=a; accountkey=k; EndpointSuffix=example.cn;", "a k https://a.blob.example.cn"),
            ("BlobEndpoint=https://a.example/;QueueEndpoint=q;SharedAccessSignature=x=1", "a x=1 https://a.example"),
            ("BlobEndpoint=http://127.0.0.1:1/a;SharedAccessSignature=x=1", "a x=1 http://127.0.0.1:1/a"),
        ] {
            let settings = Connection::parse(text).unwrap().settings;
            assert_eq!(settings.into_iter().map(|(_, value)| value).collect::<Vec<_>>().join(" "), values);
        }
    }

    #[test]
    fn a_url_leads_only_to_azures_own_hosts() {
        assert_eq!(blob_endpoint("a.dfs.core.chinacloudapi.cn").unwrap(), "https://a.blob.core.chinacloudapi.cn");
        assert!(blob_endpoint("a.blob.core.windows.net.example").is_err());
    }
}
