//! The snapshot file, whose creation is the commit.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};

pub const FOLDER: &str = "snapshot";
pub const LATEST_HINT: &str = "snapshot/LATEST";
pub const EARLIEST_HINT: &str = "snapshot/EARLIEST";

/// The identifier of a commit that is not part of a series.
pub const BATCH_IDENTIFIER: i64 = i64::MAX;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    #[serde(default)]
    pub version: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uuid: Option<String>,
    pub id: u64,
    pub schema_id: u64,
    pub base_manifest_list: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_manifest_list_size: Option<u64>,
    pub delta_manifest_list: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delta_manifest_list_size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changelog_manifest_list: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changelog_manifest_list_size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changelog_record_count: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_manifest: Option<String>,
    pub commit_user: String,
    pub commit_identifier: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer_version: Option<String>,
    pub commit_kind: String,
    pub time_millis: i64,
    pub total_record_count: Option<i64>,
    pub delta_record_count: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watermark: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub statistics: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub properties: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_row_id: Option<i64>,
}

impl Snapshot {
    pub const VERSION: i32 = 3;

    pub fn path(id: u64) -> String {
        format!("{FOLDER}/snapshot-{id}")
    }

    pub fn parse(path: &str, bytes: &[u8]) -> Result<Self> {
        let snapshot: Self = serde_json::from_slice(bytes).map_err(|cause| Error::corrupt(path, cause))?;
        if !(1..i64::MAX as u64).contains(&snapshot.id) {
            return Err(Error::corrupt(path, format!("its id is {}", snapshot.id)));
        }
        Ok(snapshot)
    }

    /// The base and the delta manifest list.
    pub fn lists(&self) -> [String; 2] {
        [self.base_manifest_list.clone(), self.delta_manifest_list.clone()]
    }

    /// Tells apart snapshots that have the same id, since each has a delta list with a random name.
    pub fn checksum(&self) -> u32 {
        crc32fast::hash(self.delta_manifest_list.as_bytes())
    }

    pub fn to_json(&self) -> Result<Vec<u8>> {
        serde_json::to_vec_pretty(self).map_err(Error::internal)
    }
}

pub fn parse_hint(bytes: &[u8]) -> Option<u64> {
    number(str::from_utf8(bytes).ok()?.trim())
}

/// The number that follows the prefix, as in `schema/schema-3`.
pub fn numbered(path: &str, prefix: &str) -> Option<u64> {
    number(path.strip_prefix(prefix)?)
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|&number| number < i64::MAX as u64)
}
