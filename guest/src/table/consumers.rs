//! The places that streaming readers keep in a table.

use serde::{Deserialize, Serialize};

use super::Table;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_FOLDER_NAME_BYTES;

const PREFIX: &str = "consumer/consumer-";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    next_snapshot: u64,
}

pub struct Consumer {
    pub id: String,
    /// The next snapshot that it will read.
    pub next: Result<u64>,
    pub modified: i64,
}

pub fn path(id: &str) -> String {
    format!("{PREFIX}{id}")
}

pub fn parse(path: &str, json: &[u8]) -> Result<u64> {
    Ok(serde_json::from_slice::<Stored>(json).map_err(|cause| Error::corrupt(path, cause))?.next_snapshot)
}

/// Gives the next snapshot that it will read, after storing `next`.
pub fn consumer(table: &Table, id: &str, next: Option<u64>) -> Result<Option<u64>> {
    const LONGEST: usize = MAX_FOLDER_NAME_BYTES - 55;
    if !(1..=LONGEST).contains(&id.len()) || id.contains(|c: char| c.is_control() || "/\\:".contains(c)) {
        return Err(Error::invalid(format!(
            "a consumer's id names a file: 1 to {LONGEST} bytes, with no slash, backslash or colon"
        )));
    }
    let path = path(id);
    if let Some(next_snapshot) = next {
        if !(1..i64::MAX as u64).contains(&next_snapshot) {
            return Err(Error::invalid(format!("there can be no snapshot {next_snapshot}")));
        }
        table.storage.replace(&path, &serde_json::to_vec(&Stored { next_snapshot }).map_err(Error::internal)?)?;
        return Ok(next);
    }
    table.storage.read_one(&path)?.map(|json| parse(&path, &json)).transpose()
}

pub fn list(table: &Table) -> Result<Vec<Consumer>> {
    let mut files = table.storage.list("consumer")?;
    files.retain(|file| file.path.strip_prefix(PREFIX).is_some_and(|id| !id.contains('/')));
    let found = table.storage.read_optional(&Vec::from_iter(files.iter().map(|file| file.path.clone())))?;
    let all = files.iter().zip(found).filter_map(|(file, json)| {
        let (id, next) = (file.path[PREFIX.len()..].to_owned(), parse(&file.path, &json?));
        Some(Consumer { id, next, modified: file.modified })
    });
    Ok(all.collect())
}
