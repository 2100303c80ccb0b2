//! What the last round of upkeep found, so that the next one need not look again. It is only advice.

use serde::{Deserialize, Serialize};

use super::records;
use crate::base::env::Storage;
use crate::base::error::Result;

pub const PATH: &str = "_lakelet/upkeep";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Upkeep {
    /// A checksum of the newest snapshot, the schema's id, the tags and the table's name, with which nothing was left to do.
    pub settled: Option<u32>,
    /// When time alone may bring more.
    pub due_millis: i64,
    pub cleaned_millis: i64,
    /// When a round began that has not ended.
    pub began_millis: Option<i64>,
}

impl Upkeep {
    /// A damaged one only costs a look.
    pub fn parse(json: Option<&[u8]>) -> Self {
        json.and_then(|json| records::from_json(PATH, json).ok()).unwrap_or_default()
    }

    pub fn write(&self, storage: &Storage) -> Result<()> {
        records::write(storage, PATH, self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::check_golden;

    #[test]
    fn version_1_stays_readable() {
        let record = Upkeep { settled: Some(1), due_millis: 2, cleaned_millis: 3, began_millis: Some(4) };
        check_golden(include_str!("../../../golden/upkeep-1.json").trim(), record);
    }
}
