//! The options of Hadoop's ABFS and WASB.

use super::{Address, Given, Meaning, Scope};
use crate::Result;

const TUNING: &[&str] = &[
    "account.expect.header.",
    "account.hns.enabled",
    "account.throttling.",
    "block.size",
    "block.upload.",
    "buffer.dir",
    "concurrentrequestcount.",
    "data.blocks.buffer",
    "enable.autothrottling",
    "enable.flush",
    "enable.readahead",
    "io.",
    "list.max.results",
    "oauth.token.fetch.retry.",
    "read.",
    "readahead",
    "ssl.channel.mode",
    "user.agent.prefix",
    "write.",
];

const CREDENTIAL_TYPE: &str = "azure_credential_type";
const PROVIDER: &str = "account.oauth.provider.type";
const PROVIDERS: [(&str, &str); 3] = [
    ("ClientCredsTokenProvider", "client_secret"),
    ("MsiTokenProvider", "managed_identity"),
    ("WorkloadIdentityTokenProvider", "workload_identity"),
];

/// `<option>.<account>.dfs.core.windows.net` is for that account alone, and WASB's `sas.<container>.<account>.…` for
/// that container.
pub(super) fn scope<'a>(name: &'a str, address: &Address) -> Scope<'a> {
    let scoped = [".dfs.core.", ".blob.core."].iter().find_map(|service| name.split_once(service)?.0.rsplit_once('.'));
    match scoped {
        None => Scope::All(name),
        Some((_, account)) if Some(account) != address.account.as_deref() => Scope::Others,
        Some((name, _)) => match name.strip_prefix("sas.").filter(|container| !container.contains('.')) {
            Some(container) if container == address.bucket() => Scope::Ours("sas.fixed.token"),
            Some(_) => Scope::Others,
            None => Scope::Ours(name),
        },
    }
}

pub(super) fn meaning(given: &Given, all: &[Given]) -> Result<Meaning> {
    let by_oauth = super::value_of(all, "account.auth.type").is_none_or(|kind| kind.eq_ignore_ascii_case("OAuth"));
    match given.name.as_str() {
        "account.key" => given.means("azure_storage_account_key"),
        "sas.fixed.token" => given.means("azure_storage_sas_token"),
        "account.auth.type" => {
            match given.choose(&[("SharedKey", Some("access_key")), ("SAS", Some("sas_token")), ("OAuth", None)])? {
                Some(kind) => Ok(vec![(CREDENTIAL_TYPE, kind.into())]),
                None => given.needs(all, PROVIDER).map(|()| Vec::new()),
            }
        }
        PROVIDER if by_oauth => Ok(vec![(CREDENTIAL_TYPE, given.choose(&PROVIDERS)?.into())]),
        PROVIDER => Ok(Vec::new()),
        "account.oauth2.client.id" => given.means("azure_client_id"),
        "account.oauth2.client.secret" => given.means("azure_client_secret"),
        "account.oauth2.client.endpoint" => {
            let parts = given.value.split_once("/oauth2/").and_then(|(start, _)| start.rsplit_once('/'));
            let (host, tenant) = parts
                .filter(|(host, _)| host.contains("://"))
                .ok_or_else(|| given.refusal("is supported only as https://<host>/<tenant>/oauth2/token"))?;
            Ok(vec![("azure_authority_host", host.into()), ("azure_tenant_id", tenant.into())])
        }
        "account.oauth2.msi.tenant" => given.means("azure_tenant_id"),
        "account.oauth2.msi.endpoint" => given.means("azure_msi_endpoint"),
        "account.oauth2.msi.authority" => Ok(vec![("azure_authority_host", given.value.trim_end_matches('/').into())]),
        "account.oauth2.token.file" => given.means("azure_federated_token_file"),
        "account.keyprovider" => given.only(&["SimpleKeyProvider"]),
        "always.use.https" => given.only(&["true"]),
        _ => given.tunes(TUNING),
    }
}
