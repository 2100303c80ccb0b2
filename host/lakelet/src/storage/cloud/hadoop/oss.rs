//! The options of Hadoop's client for OSS, and of Aliyun's Jindo.

use super::{Given, Meaning};
use crate::Result;

const TUNING: &[&str] = &[
    "attempts.maximum",
    "buffer.dir",
    "connection.",
    "download.",
    "fast.upload.",
    "impl.disable.cache",
    "list.version",
    "max.copy.",
    "max.total.tasks",
    "multipart.",
    "paging.maximum",
    "read.",
    "retry.",
    "show.dir.timestamp",
    "threads.",
    "timeout.",
    "tmp.data.dirs",
    "token.expiration",
    "upload.",
    "user.agent.",
    "write.",
];

pub(super) fn meaning(given: &Given) -> Result<Meaning> {
    match given.name.as_str() {
        "accesskeyid" => given.means("oss_access_key_id"),
        "accesskeysecret" => given.means("oss_access_key_secret"),
        "securitytoken" => given.means("oss_session_token"),
        "endpoint" => given.means_url("oss_endpoint", "https"),
        "region" => given.means("oss_region"),
        "connection.secure.enabled" => given.only(&["true"]),
        "cname.enabled" | "sld.enabled" => given.only(&["false"]),
        "credentials.provider" => {
            given.only(&["AliyunCredentialsProvider", "SimpleCredentialsProvider", "TemporaryCredentialsProvider"])
        }
        "impl" => given.only(&["AliyunOSSFileSystem", "JindoOssFileSystem"]),
        // Aliyun documents the headers for its own interface, and we speak S3's.
        name if name.starts_with("server.side.") => {
            Err(given.refusal("is not supported; give the bucket that encryption as its default, and drop the option"))
        }
        _ => given.tunes(TUNING),
    }
}
