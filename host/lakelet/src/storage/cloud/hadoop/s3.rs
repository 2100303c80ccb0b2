//! The options of Hadoop's S3A.

use super::{Given, Meaning, class_name, value_of};
use crate::Result;

const TUNING: &[&str] = &[
    "attempts.maximum",
    "block.size",
    "bucket.probe",
    "buffer.dir",
    "bulk.delete.page.size",
    "change.detection.",
    "committer.",
    "connection.",
    "create.performance",
    "directory.marker.retention",
    "downgrade.syncable.exceptions",
    "executor.capacity",
    "experimental.input.fadvise",
    "fast.upload",
    "impl.disable.cache",
    "input.",
    "list.version",
    "max.total.tasks",
    "multiobjectdelete.enable",
    "multipart.",
    "paging.maximum",
    "performance.flags",
    "prefetch.",
    "readahead.range",
    "retry.",
    "session.token.expires.at.ms",
    "socket.",
    "ssl.channel.mode",
    "threads.",
    "user.agent.prefix",
    "vectored.",
    // Of a role's session, which we renew in time whatever its length.
    "assumed.role.session.duration",
];

/// Older names, and those of PyPaimon and of Iceberg's catalogs.
const ALIASES: [(&str, &str); 10] = [
    ("accesskeyid", "access.key"),
    ("access.key.id", "access.key"),
    ("accesskeysecret", "secret.key"),
    ("secret.access.key", "secret.key"),
    ("securitytoken", "session.token"),
    ("security.token", "session.token"),
    ("region", "endpoint.region"),
    ("signer.type", "signing.algorithm"),
    ("server.side.encryption.algorithm", "encryption.algorithm"),
    ("server.side.encryption.key", "encryption.key"),
];

const ALGORITHMS: [(&str, &str); 5] = [
    ("AES256", "AES256"),
    ("SSE-S3", "AES256"),
    ("SSE-KMS", "aws:kms"),
    ("DSSE-KMS", "aws:kms:dsse"),
    ("SSE-C", "sse-c"),
];

/// Hadoop's classes and those of both versions of Amazon's SDK, with our sources of credentials.
const PROVIDERS: [(&str, &str); 16] = [
    ("SimpleAWSCredentialsProvider", "keys"),
    ("TemporaryAWSCredentialsProvider", "keys"),
    ("EnvironmentVariableCredentialsProvider", "keys"),
    ("ProfileCredentialsProvider", "profile"),
    ("ProfileAWSCredentialsProvider", "profile"),
    ("WebIdentityTokenCredentialsProvider", "web-identity"),
    ("WebIdentityTokenFileCredentialsProvider", "web-identity"),
    ("ContainerCredentialsProvider", "container"),
    ("InstanceProfileCredentialsProvider", "instance"),
    ("IAMInstanceCredentialsProvider", "container,instance"),
    ("EC2ContainerCredentialsProviderWrapper", "container,instance"),
    ("AnonymousAWSCredentialsProvider", "anonymous"),
    ("AnonymousCredentialsProvider", "anonymous"),
    ("DefaultAWSCredentialsProviderChain", EVERY_SOURCE),
    ("DefaultCredentialsProvider", EVERY_SOURCE),
    (ASSUMED_ROLE, EVERY_SOURCE),
];
const EVERY_SOURCE: &str = "keys,profile,web-identity,container,instance";
const ASSUMED_ROLE: &str = "AssumedRoleCredentialProvider";
const ROLE_PROVIDERS: &str = "assumed.role.credentials.provider";

pub(super) fn usual_name(name: String) -> String {
    ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, usual)| (*usual).to_owned())
}

pub(super) fn meaning(given: &Given, all: &[Given]) -> Result<Meaning> {
    let is = |name, value: &str| value_of(all, name).is_some_and(|found| found.eq_ignore_ascii_case(value));
    let of_role = |meaning: Result<Meaning>| given.needs(all, "assumed.role.arn").and(meaning);
    match given.name.as_str() {
        "access.key" => given.means("aws_access_key_id"),
        "secret.key" => given.means("aws_secret_access_key"),
        "session.token" => given.means("aws_session_token"),
        "aws.credentials.provider" if value_of(all, ROLE_PROVIDERS).is_some() => given.only(&[ASSUMED_ROLE]),
        "aws.credentials.provider" if given.value.contains(ASSUMED_ROLE) => of_role(sources(given)),
        "aws.credentials.provider" => sources(given),
        ROLE_PROVIDERS => of_role(sources(given)),
        "assumed.role.arn" => given.means("aws_assume_role_arn"),
        "assumed.role.external.id" => of_role(given.means("aws_assume_role_external_id")),
        "assumed.role.session.name" => of_role(given.means("aws_assume_role_session_name")),
        "assumed.role.sts.endpoint" => of_role(given.means_url("aws_endpoint_url_sts", "https")),
        "assumed.role.sts.endpoint.region" => of_role(given.means("aws_assume_role_region")),

        "endpoint" if is("connection.ssl.enabled", "false") => given.means_url("aws_endpoint_url", "http"),
        "endpoint" => given.means_url("aws_endpoint_url", "https"),
        "endpoint.region" => given.means("aws_region"),
        "endpoint.fips" => given.only(&["false"]),
        "path.style.access" => Ok(vec![("aws_virtual_hosted_style_request", (!given.flag()?).to_string())]),
        "connection.ssl.enabled" if given.flag()? => Ok(Vec::new()),
        "connection.ssl.enabled" => Ok(vec![("aws_allow_http", "true".into())]),
        "requester.pays.enabled" => Ok(vec![("aws_request_payer", given.flag()?.to_string())]),

        "encryption.algorithm" => Ok(vec![("aws_server_side_encryption", given.choose(&ALGORITHMS)?.into())]),
        "encryption.key" if is("encryption.algorithm", "SSE-C") => given.means("aws_sse_customer_key_base64"),
        // Without the algorithm, a customer's secret key could go out as the name of a KMS key.
        "encryption.key" => given.needs(all, "encryption.algorithm").and(given.means("aws_sse_kms_key_id")),

        "acl.default" => given.only(&["Private"]),
        "create.storage.class" => given.only(&["standard"]),
        "signing.algorithm" => given.only(&["AWS4SignerType", "AWSS3V4SignerType"]),
        "impl" => given.only(&["S3AFileSystem"]),
        _ => given.tunes(TUNING),
    }
}

fn sources(given: &Given) -> Result<Meaning> {
    let source = |class| PROVIDERS.iter().find(|(known, _)| *known == class_name(class)).map(|(_, source)| *source);
    let classes = given.value.split(',').filter(|class| !class.trim().is_empty());
    let sources = classes.map(source).collect::<Option<Vec<_>>>();
    let sources = sources.ok_or_else(|| given.refusal("names a class that is neither Hadoop's nor Amazon's own"))?;
    Ok(vec![("aws_credential_sources", sources.join(","))])
}
