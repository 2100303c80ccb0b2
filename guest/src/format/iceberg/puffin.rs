//! A Puffin file of deletion vectors, which Iceberg's version 3 takes in place of files of deleted positions.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::json;

use crate::base::error::Result;
use crate::format::deletion::{self, Vector};

const MAGIC: &[u8] = b"PFA1";
/// DuckDB 1.5 joins reads that adjoin in its cache, and then masks rows by a neighbour's vector.
const GAP: [u8; 8] = [0; 8];
/// The id that Iceberg keeps for a row's position.
const POSITION_ID: i32 = i32::MAX - 2;

/// Where a vector is in the file.
pub struct Blob {
    pub bytes: Range<u64>,
    pub rows: u64,
}

/// The vectors are given by their data file's URL, and so are their blobs.
pub fn encode(vectors: &BTreeMap<String, Vector>) -> Result<(Vec<u8>, BTreeMap<String, Blob>)> {
    // Paimon's wide vectors are laid out as Iceberg's.
    let (framed, ranges) = deletion::encode(vectors, true)?;
    let (mut file, mut blobs, mut listed) = (MAGIC.to_vec(), BTreeMap::new(), Vec::new());
    for range in ranges {
        let (offset, rows) = (file.len() as u64, range.cardinality.unwrap_or(0));
        file.extend(framed[range.offset as usize..][..range.length as usize].iter().chain(&GAP));
        let properties = json!({"referenced-data-file": range.data_file, "cardinality": rows.to_string()});
        listed.push(json!({
            "type": "deletion-vector-v1", "fields": [POSITION_ID], "snapshot-id": -1, "sequence-number": -1,
            "offset": offset, "length": range.length, "properties": properties,
        }));
        blobs.insert(range.data_file, Blob { bytes: offset..offset + range.length as u64, rows });
    }
    let footer = json!({"blobs": listed}).to_string();
    let (length, flags) = ((footer.len() as u32).to_le_bytes(), [0; 4]);
    Ok(([&file, MAGIC, footer.as_bytes(), &length, &flags, MAGIC].concat(), blobs))
}
