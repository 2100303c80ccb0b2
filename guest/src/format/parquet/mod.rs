//! Parquet data files. A segment is a small Parquet file of its own, whose column chunks are spliced into the whole.

mod assemble;
mod batches;
mod bloom;
mod extend;
mod file;
mod foreign;
mod group;
mod int96;
mod keys;
mod prune;
mod schema;
mod segment;
mod windows;
mod words;

use parquet::basic::{Compression, GzipLevel, ZstdLevel};
use parquet::errors::ParquetError;

pub use assemble::Assembler;
pub use batches::Batches;
pub use file::ParquetFile;
pub use group::RowGroup;
pub use int96::from_int96;
pub use schema::unnamed_child_ids;
pub use segment::SegmentWriter;

use crate::base::error::{Error, Result};
use crate::model::schema::Codec;

fn compression(codec: Codec) -> Result<Compression> {
    Ok(match codec {
        Codec::None => Compression::UNCOMPRESSED,
        Codec::Zstd(level) => Compression::ZSTD(ZstdLevel::try_new(level)?),
        Codec::Snappy => Compression::SNAPPY,
        // Parquet's older LZ4 has a framing on which readers disagree.
        Codec::Lz4 => Compression::LZ4_RAW,
        Codec::Gzip => Compression::GZIP(GzipLevel::default()),
    })
}

/// Writing fails only on what we built wrongly. Reading maps its errors itself.
impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        Self::internal(error)
    }
}
