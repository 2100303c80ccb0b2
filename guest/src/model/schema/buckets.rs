//! How a table's options say that rows get their buckets.

use lakelet_contract::{Size, Spelled};

use super::layout::types_at;
use super::{Options, Schema};
use crate::base::error::{Error, Result};
use crate::model::types::TypeKind;

/// Paimon's bucket for rows that a compaction has yet to place.
pub const POSTPONED: i32 = -2;

/// Our bucket for rows that their commit has yet to place. No manifest ever names it.
pub const STAGED: i32 = -3;

/// Java's `PartitionIndex` keeps a dynamic bucket's number in 16 bits.
const MOST_DYNAMIC_BUCKETS: i32 = i16::MAX as i32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BucketMode {
    /// An append table, all in bucket 0.
    Unaware,
    Fixed,
    /// An index of hashes says where each key is.
    Dynamic,
    /// The key lacks a partition column, so only the data files say where it is.
    CrossPartition,
    Postponed,
}

#[derive(Clone, Debug)]
pub struct Buckets {
    pub count: i32,
    pub columns: Vec<usize>,
    pub types: Vec<TypeKind>,
    pub function: BucketFunction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BucketFunction {
    Default,
    Mod,
    Hive,
}

/// How new keys fill dynamic buckets.
#[derive(Clone, Copy, Debug)]
pub struct Growth {
    pub target_rows: u64,
    /// How many buckets fill at the same time.
    pub lanes: i32,
    pub most_buckets: i32,
    /// Whether a small write may open a new bucket before the others are full.
    pub opens_early: bool,
}

impl Options {
    pub fn growth(&self) -> Result<Growth> {
        let count = |key, default| match self.get(key)?.unwrap_or(default) {
            count @ 1..=MOST_DYNAMIC_BUCKETS => Ok(count),
            -1 if default == MOST_DYNAMIC_BUCKETS => Ok(default),
            _ => Err(Self::fault(key, &format!("must be from 1 to {MOST_DYNAMIC_BUCKETS}"))),
        };
        let most_buckets = count("dynamic-bucket.max-buckets", MOST_DYNAMIC_BUCKETS)?;
        let target_rows = self.positive_count("dynamic-bucket.target-row-num")?;
        Ok(Growth {
            target_rows: target_rows.unwrap_or(2_000_000),
            opens_early: target_rows.is_none() && most_buckets == MOST_DYNAMIC_BUCKETS,
            lanes: count("dynamic-bucket.initial-buckets", 1)?.min(most_buckets),
            most_buckets,
        })
    }

    /// The buckets that a partition starts with, when so many of its rows and bytes are postponed.
    pub fn first_bucket_count(&self, rows: u64, bytes: u64) -> Result<i32> {
        const SIZE: &str = "postpone.target-size-per-bucket";
        let by_rows = self.positive_count("postpone.target-row-num-per-bucket")?.map(|target| rows.div_ceil(target));
        let by_size = match self.get(SIZE)?.unwrap_or(Size(1 << 30)) {
            Size(0) => return Err(Self::fault(SIZE, "must be more than 0")),
            Size(target) => bytes.div_ceil(target),
        };
        let count = self.positive_count("postpone.default-bucket-num")?.or(by_rows).unwrap_or(by_size);
        Ok(count.clamp(1, i32::MAX as u64) as i32)
    }

    fn positive_count(&self, key: &str) -> Result<Option<u64>> {
        match self.get(key)? {
            Some(0) => Err(Self::fault(key, "must be more than 0")),
            count => Ok(count),
        }
    }
}

/// The mode, and the buckets if their count is fixed.
pub(super) fn buckets(schema: &Schema, partition: &[usize], key: &[usize]) -> Result<(BucketMode, Option<Buckets>)> {
    let refuse = |option: &str, message: &str| Err(Error::invalid(message).for_option(option));
    let count: i32 = schema.options.get("bucket")?.unwrap_or(-1);
    let function = schema.options.get("bucket-function.type")?.unwrap_or(BucketFunction::Default);
    let named = schema.options.text("bucket-key").filter(|names| !names.trim().is_empty());
    match count {
        1.. => {}
        -1 if named.is_some() => return refuse("bucket-key", "`bucket-key` needs a fixed count, such as `bucket=4`"),
        -1 if !schema.has_key() => return Ok((BucketMode::Unaware, None)),
        -1 if schema.key_spans_partitions() => return Ok((BucketMode::CrossPartition, None)),
        -1 => return Ok((BucketMode::Dynamic, None)),
        POSTPONED if schema.has_key() => {}
        _ => return refuse("bucket", "`bucket` must be a count from 1, or -1, or -2 on a table with a primary key"),
    }
    let columns = match named {
        // Java's `TableSchema` does not trim these names either.
        Some(names) => schema
            .positions(&names.split(',').map(str::to_owned).collect::<Vec<_>>(), "`bucket-key`")
            .map_err(|error| error.for_option("bucket-key"))?,
        // The oldest schemas have one bucket and no key for it.
        None if key.is_empty() && (count > 1 || schema.version == Schema::VERSION) => {
            return refuse("bucket-key", "`bucket` needs a `bucket-key` on a table without a primary key");
        }
        None => key.to_vec(),
    };
    let types = types_at(schema, &columns);
    if columns.iter().any(|place| partition.contains(place)) {
        return refuse("bucket-key", "`bucket-key` cannot name a partition column");
    }
    if schema.has_key() && !columns.iter().all(|place| key.contains(place)) {
        return refuse("bucket-key", "`bucket-key` must lie within the primary key");
    }
    if types.iter().any(TypeKind::is_nested) {
        return refuse("bucket-key", "`bucket-key` cannot name an ARRAY, MAP or ROW column");
    }
    match function {
        BucketFunction::Mod if !matches!(types[..], [TypeKind::Int | TypeKind::BigInt]) => {
            refuse("bucket-function.type", "`bucket-function.type=mod` needs a bucket key of one INT or BIGINT column")
        }
        BucketFunction::Hive if types.iter().any(|kind| matches!(kind, TypeKind::Timestamp { .. })) => {
            refuse("bucket-function.type", "`bucket-function.type=hive` cannot hash a timestamp")
        }
        _ if count == POSTPONED => Ok((BucketMode::Postponed, None)),
        _ => Ok((BucketMode::Fixed, Some(Buckets { count, columns, types, function }))),
    }
}

impl Spelled for BucketFunction {
    const EXPECTED: &'static str = "default, mod or hive";

    fn parse(text: &str) -> Option<Self> {
        match text {
            "default" => Some(Self::Default),
            "mod" => Some(Self::Mod),
            "hive" => Some(Self::Hive),
            _ => None,
        }
    }
}
