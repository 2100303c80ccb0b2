//! Paimon's bytes: rows, buckets, paths, statistics, manifests, snapshots and data files.

mod avro;
mod avro_blocks;
mod avro_rows;
pub mod binary_row;
pub mod blob;
pub mod btree;
pub mod bucket;
mod container;
pub mod data;
pub mod deletion;
pub mod enclosure;
pub mod file_index;
pub mod floats;
pub mod foreign;
pub mod iceberg;
pub mod index;
pub mod manifest;
pub mod names;
mod orc;
pub mod parquet;
pub mod paths;
pub mod ranged;
mod row_file;
pub mod schema_changes;
pub mod sections;
pub mod snapshot;
pub mod stats;
pub mod tag;
pub mod tree;
mod varint;
#[cfg(feature = "vortex")]
mod vortex;
pub mod wall_clock;
