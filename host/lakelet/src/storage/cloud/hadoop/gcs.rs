//! The options of Google's connector for Hadoop.

use super::{Given, Meaning};
use crate::Result;

const TUNING: &[&str] = &[
    "application.name.suffix",
    "batch.threads",
    "block.size",
    "copy.with.rewrite.",
    "create.items.conflict.check.",
    "glob.",
    "http.connect.timeout",
    "http.max.retry",
    "http.read.timeout",
    "impl.disable.cache",
    "implicit.dir.",
    "inputstream.",
    "lazy.init.",
    "list.max.items.",
    "max.requests.per.batch",
    "max.wait.for.empty.object.",
    "outputstream.",
    "performance.cache.",
    "rewrite.max.",
    "status.parallel.",
    // It serves only to list and make buckets.
    "project.id",
];

const KEY_FILE: &str = "auth.service.account.json.keyfile";
const FEDERATION_FILE: &str = "auth.workload.identity.federation.credential.config.file";

#[derive(Clone, Copy)]
enum Identity {
    InFile(&'static str),
    Default,
    Nobody,
}

const IDENTITIES: [(&str, Identity); 4] = [
    ("SERVICE_ACCOUNT_JSON_KEYFILE", Identity::InFile(KEY_FILE)),
    ("WORKLOAD_IDENTITY_FEDERATION_CREDENTIAL_CONFIG_FILE", Identity::InFile(FEDERATION_FILE)),
    ("APPLICATION_DEFAULT", Identity::Default),
    ("UNAUTHENTICATED", Identity::Nobody),
];

pub(super) fn meaning(given: &Given, all: &[Given]) -> Result<Meaning> {
    match given.name.as_str() {
        KEY_FILE => given.means("google_service_account"),
        FEDERATION_FILE => given.means("google_application_credentials"),
        "auth.type" => match given.choose(&IDENTITIES)? {
            Identity::InFile(option) => given.needs(all, option).map(|()| Vec::new()),
            Identity::Default => Ok(Vec::new()),
            Identity::Nobody => Ok(vec![("google_skip_signature", "true".into())]),
        },
        "auth.service.account.enable" => given.only(&["true"]),
        "storage.root.url" => Ok(vec![("google_base_url", given.value.trim_end_matches('/').into())]),
        "requester.pays.mode" => given.only(&["DISABLED"]),
        "impl" => given.only(&["GoogleHadoopFileSystem"]),
        _ => given.tunes(TUNING),
    }
}
