//! What an ingester keeps in a stage folder, under `_lakelet/`.

use lakelet_contract::natural_key;
use serde::{Deserialize, Serialize};

use crate::base::env::{Id, ObjectInfo, Platform};
use crate::table::Fingerprint;

pub const BINDING: &str = "_lakelet/stage";
const RECEIPT: &str = ".done";

/// An identifier is a round's number, and then this many random bits that tell its rival plans apart.
const RANDOM_BITS: u32 = 32;

/// Written once. It names the folder, and binds it to one table.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub id: Id,
    pub table: Fingerprint,
}

/// What the commit with one identifier does with the staged files, if it lands.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub files: Vec<Staged>,
    /// The binding's time. If it has another now, the folder was copied, and no file has its old time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bound: Option<i64>,
}

/// Takes a finished plan's place, and so shows that this folder has seen its commit.
#[derive(Serialize)]
pub struct Receipt {}

/// A marked file, known well enough to tell it from a later one of its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Staged {
    pub name: String,
    pub size: u64,
    pub modified: i64,
    pub marked: i64,
    /// A hash of its first and last bytes.
    pub sample: u32,
    /// A hash of all its bytes. The plans of 0.1.0 have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checksum: Option<u64>,
    #[serde(skip)]
    pub is_message: bool,
    /// Why it is set aside. It is loaded if there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Binding {
    /// Whose identifiers the folder's commits have.
    pub fn user(&self) -> String {
        format!("ingest-{}", self.id)
    }

    pub fn plan_path(&self, identifier: i64) -> String {
        format!("_lakelet/plans/{}/{identifier}", self.id)
    }

    pub fn receipt_path(&self, identifier: i64) -> String {
        format!("{}{RECEIPT}", self.plan_path(identifier))
    }

    pub fn is_receipt(&self, path: &str) -> bool {
        self.round_of(path).is_some() && path.ends_with(RECEIPT)
    }

    /// Whether the path is that of a plan which can no longer land once `last` has, or of an earlier receipt.
    pub fn is_outdated(&self, path: &str, last: i64) -> bool {
        self.round_of(path).is_some_and(|round| round <= last >> RANDOM_BITS) && path != self.receipt_path(last)
    }

    fn round_of(&self, path: &str) -> Option<i64> {
        let plan = path.strip_suffix(RECEIPT).unwrap_or(path);
        let identifier = plan.rsplit('/').next()?.parse().ok()?;
        (plan == self.plan_path(identifier)).then_some(identifier >> RANDOM_BITS)
    }
}

pub fn identifier_after(last: Option<i64>, platform: &dyn Platform) -> i64 {
    let round = last.map_or(0, |last| last >> RANDOM_BITS) + 1;
    round << RANDOM_BITS | (platform.random() >> (u64::BITS - RANDOM_BITS)) as i64
}

/// Hosts may round one time differently.
pub fn is_same_time(a: i64, b: i64) -> bool {
    a.abs_diff(b) <= 1
}

impl Staged {
    pub fn looks_like(&self, object: &ObjectInfo) -> bool {
        object.size == self.size && is_same_time(object.modified, self.modified)
    }

    /// Whether it could be written again and keep its time, which has only whole seconds on some stores.
    pub fn is_racy(&self) -> bool {
        is_same_time(self.modified, self.marked)
    }

    /// Oldest first.
    pub fn order(&self) -> (i64, i64, String) {
        (self.marked, self.modified, natural_key(timed_name(&self.name).unwrap_or(&self.name)) + "\0" + &self.name)
    }
}

/// The last part of a path, if `stage` gave it. Such a name begins with a time, and is never used again.
pub fn timed_name(path: &str) -> Option<&str> {
    let name = path.rsplit('/').next()?;
    let mut parts = name.splitn(3, '-');
    let mut next_is =
        |radix| parts.next().is_some_and(|part| part.len() == 16 && u64::from_str_radix(part, radix).is_ok());
    (next_is(10) && next_is(16)).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::transaction::records::{from_json, to_json};

    #[test]
    fn version_1_stays_readable() {
        let golden: Vec<_> = include_str!("../../../golden/ingest-1.jsonl").lines().collect();
        let binding = Binding { id: Id::parse("01234567-89ab-8def-a123-456789abcdef").unwrap(), table: (1, 2) };
        let good = Staged { name: "a".into(), size: 3, modified: 4, marked: 5, sample: 6, ..Staged::default() };
        let bad = Staged { error: Some("bad".into()), ..good.clone() };
        let plan = Plan { files: vec![good.clone(), bad], bound: None };
        let summed = Plan { files: vec![Staged { checksum: Some(7), ..good }], bound: Some(8) };
        let written = [to_json(&binding), to_json(&plan), to_json(&summed), to_json(&Receipt {})];
        assert_eq!(written.map(Result::unwrap), golden[..]);
        assert_eq!(from_json::<Plan>("golden", golden[2].as_bytes()).unwrap(), summed);
        assert_eq!(from_json::<Binding>("golden", golden[0].as_bytes()).unwrap(), binding);
        assert_eq!(from_json::<Plan>("golden", golden[1].as_bytes()).unwrap(), plan);
        assert_eq!(binding.user(), "ingest-01234567-89ab-8def-a123-456789abcdef");
        assert_eq!(binding.plan_path(7), "_lakelet/plans/01234567-89ab-8def-a123-456789abcdef/7");
    }
}
