//! Tells the names that Paimon and Hadoop give to the clouds' settings. `cloud/hadoop` says what each means.

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cloud {
    S3,
    Oss,
    Gcs,
    Azure,
}

/// Those of Paimon's `S3FileIO`, `OSSFileIO`, `GSFileIO` and `AzureFileIO`, and PyPaimon's `fs.s3.`.
const PREFIXES: [(&str, Cloud); 10] = [
    ("s3.", Cloud::S3),
    ("s3a.", Cloud::S3),
    ("fs.s3.", Cloud::S3),
    ("fs.s3a.", Cloud::S3),
    ("fs.oss.", Cloud::Oss),
    ("gs.", Cloud::Gcs),
    ("fs.gs.", Cloud::Gcs),
    ("azure.", Cloud::Azure),
    ("fs.azure.", Cloud::Azure),
    ("fs.wasb.", Cloud::Azure),
];

/// The cloud, and what follows its prefix in lower case. Paimon hands Hadoop whatever comes after `hadoop.`.
pub(super) fn split(name: &str) -> Option<(Cloud, String)> {
    let name = name.trim().to_ascii_lowercase();
    let name = name.strip_prefix("hadoop.").unwrap_or(&name);
    PREFIXES.iter().find_map(|(prefix, cloud)| Some((*cloud, name.strip_prefix(prefix)?.to_owned())))
}

pub(crate) fn is_paimon_option(name: &str) -> bool {
    split(name).is_some()
}

/// A line of Flink's or Spark's configuration, cut at the `=` that pads its secret, has that secret in its name.
pub(crate) fn check_name_form(name: &str) -> Result<()> {
    let name = name.trim();
    let word = name.split([' ', '\t', ':']).next().unwrap_or_default();
    let fault = match word.strip_prefix("spark.hadoop.") {
        Some(plain) => format!("write the option `{word}` as {plain}=VALUE"),
        None if word != name => format!("write the option `{word}` as {word}=VALUE"),
        None => return Ok(()),
    };
    Err(Error::invalid(fault))
}
