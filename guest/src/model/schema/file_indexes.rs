//! The file indexes that a table's options ask for.

use std::collections::BTreeSet;
use std::f64::consts::LN_2;

use lakelet_contract::{Size, split_list};

use super::Options;
use crate::base::error::Result;
use crate::base::limits::MAX_BLOOM_FILTER_BYTES;
use crate::model::types::{Field, TypeKind};

pub const FILE_INDEXES: [&str; 4] = ["bloom-filter", "bitmap", "bsi", "range-bitmap"];

#[derive(Clone, Debug)]
pub struct FileIndex {
    /// As the option spells it: a column, or a map's entry as `column[key]`.
    pub name: String,
    pub place: usize,
    pub map_key: Option<String>,
    pub values: TypeKind,
    pub kind: FileIndexKind,
}

#[derive(Clone, Copy, Debug)]
pub enum FileIndexKind {
    Bloom {
        bytes: u32,
        probes: u32,
    },
    /// The first version of the layout has no blocks.
    Bitmap {
        block_bytes: Option<u64>,
    },
    BitSliced,
    RangeBitmap {
        chunk_bytes: u64,
    },
}

/// Parquet's own Bloom filter of a column, one in each row group.
#[derive(Clone, Debug)]
pub struct ParquetBloom {
    pub column: String,
    pub distinct_values: Option<u64>,
    pub false_positives: f64,
}

pub fn can_index(index: &str, kind: &TypeKind) -> bool {
    match kind {
        _ if kind.is_nested() => false,
        _ if kind.is_text() => index != "bsi",
        TypeKind::Binary(_) | TypeKind::VarBinary(_) => index == "bloom-filter" && *kind != TypeKind::BLOB,
        TypeKind::Boolean => matches!(index, "bitmap" | "range-bitmap"),
        TypeKind::Float | TypeKind::Double => index != "bsi",
        TypeKind::Decimal { precision, .. } => index == "bsi" || index == "range-bitmap" && *precision <= 18,
        TypeKind::Timestamp { precision, .. } => index != "range-bitmap" || *precision <= 6,
        _ => true,
    }
}

/// The column, and the key if the name is that of a map's entry.
pub fn split_indexed_name(name: &str) -> (&str, Option<&str>) {
    name.strip_suffix(']').and_then(|name| name.split_once('[')).map_or((name, None), |(map, key)| (map, Some(key)))
}

impl Options {
    /// Those of the columns that a file holds, in the columns' order.
    pub(super) fn file_indexes(&self, fields: &[Field]) -> Result<Vec<FileIndex>> {
        let mut all = Vec::new();
        for index in FILE_INDEXES {
            let list = format!("file-index.{index}.columns");
            for name in BTreeSet::from_iter(self.text(&list).map(split_list).unwrap_or_default()) {
                let (column, map_key) = split_indexed_name(&name);
                let Some(place) = fields.iter().position(|field| field.name == column) else { continue };
                let whole = &fields[place].data_type.kind;
                let values = match (whole, map_key) {
                    (TypeKind::Map(keys, values), Some(_)) if keys.kind.is_text() => Some(&values.kind),
                    _ => map_key.is_none().then_some(whole),
                };
                let Some(values) = values.filter(|values| can_index(index, values)).cloned() else {
                    return Err(Self::fault(&list, &format!("cannot index `{name}`, since `{column}` is {whole}")));
                };
                // A map's own options serve each of its entries.
                let key = |option: &str| {
                    let own = format!("file-index.{index}.{name}.{option}");
                    if self.text(&own).is_some() { own } else { format!("file-index.{index}.{column}.{option}") }
                };
                let kind = match index {
                    "bitmap" => self.bitmap(&key)?,
                    "bsi" => FileIndexKind::BitSliced,
                    "range-bitmap" => {
                        let chunk_bytes = self.get(&key("chunk-size"))?.map_or(16 << 10, |Size(bytes)| bytes);
                        FileIndexKind::RangeBitmap { chunk_bytes }
                    }
                    _ => self.bloom(&key)?,
                };
                all.push(FileIndex { map_key: map_key.map(str::to_owned), name, place, values, kind });
            }
        }
        all.sort_by(|a, b| (a.place, &a.name).cmp(&(b.place, &b.name)));
        Ok(all)
    }

    pub(super) fn parquet_blooms(&self, fields: &[Field]) -> Result<Vec<ParquetBloom>> {
        const ENABLED: &str = "parquet.bloom.filter.enabled";
        let (has_all, mut all) = (self.flag(ENABLED, false)?, Vec::new());
        if !self.0.keys().any(|key| key.starts_with(ENABLED)) {
            return Ok(all);
        }
        for Field { name, .. } in fields {
            let key = |option: &str| format!("parquet.bloom.filter.{option}#{name}");
            if self.flag(&key("enabled"), has_all)? {
                let false_positives = self.get::<f64>(&key("fpp"))?.unwrap_or(0.01);
                if !(false_positives > 0.0 && false_positives < 1.0) {
                    return Err(Self::fault(&key("fpp"), "must be between 0 and 1"));
                }
                let distinct_values = self.get(&key("expected.ndv"))?;
                all.push(ParquetBloom { column: name.clone(), distinct_values, false_positives });
            }
        }
        Ok(all)
    }

    fn bitmap(&self, key: &dyn Fn(&str) -> String) -> Result<FileIndexKind> {
        let block_bytes = self.get(&key("index-block-size"))?.map_or(16 << 10, |Size(bytes)| bytes);
        match self.get(&key("version"))?.unwrap_or(2) {
            1 => Ok(FileIndexKind::Bitmap { block_bytes: None }),
            2 => Ok(FileIndexKind::Bitmap { block_bytes: Some(block_bytes) }),
            _ => Err(Self::fault(&key("version"), "must be 1 or 2")),
        }
    }

    /// The optimal filter for the count of items, sized to the byte as in Java's `BloomFilter64`.
    fn bloom(&self, key: &dyn Fn(&str) -> String) -> Result<FileIndexKind> {
        let items = f64::from(self.get::<u32>(&key("items"))?.unwrap_or(1_000_000).max(1));
        let chance = self.get::<f64>(&key("fpp"))?.unwrap_or(0.1);
        if !(chance > 0.0 && chance <= 1.0) {
            return Err(Self::fault(&key("fpp"), "must be between 0 and 1"));
        }
        let bytes = (-items * chance.ln() / (LN_2 * LN_2)) as u32 / 8 + 1;
        if bytes > MAX_BLOOM_FILTER_BYTES {
            let limit = MAX_BLOOM_FILTER_BYTES >> 20;
            return Err(Self::fault(&key("items"), &format!("and `fpp` make a filter larger than {limit} MiB")));
        }
        let probes = ((f64::from(bytes * 8) / items * LN_2).round() as u32).max(1);
        Ok(FileIndexKind::Bloom { bytes, probes })
    }
}
