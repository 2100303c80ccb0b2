//! From rows to data files, in three stages.
//!
//! `route` checks rows and splits them by bucket into scratch space. `buffer` holds them there until a bucket has
//! enough, and then sorts and encodes them. `files` joins the encoded segments into data files.
//!
//! The writer only coordinates. Jobs, which any instance can run, do the work, and their results are taken in the
//! order of the input. So the count of threads changes nothing about the files.

mod adopt;
mod buffer;
mod changes;
pub mod compact;
mod files;
mod gaps;
mod input;
mod jobs;
mod lease;
mod pipeline;
pub mod rebucket;
mod rewrite;
mod route;
mod setup;
mod state;
mod workspace;
mod writer;

#[cfg(test)]
mod tests;

pub use adopt::Adoption;
pub use buffer::batches::SpilledBatches;
pub use buffer::pieces::{Piece, PieceReader, PieceWriter, object_path};
pub use buffer::sort::{Sorter, sort_columns};
pub use files::data_file::DataFileWriter;
pub use files::indexes::index_room;
pub use files::rolling::{Destination, RollingWriter};
pub use files::segments::{Rows, Segment, Spliced, bytes_of};
pub use gaps::{GapFinder, check_gaps, check_members};
pub use input::{Input, Spooled};
pub use jobs::{RowFormat, work};
pub use rewrite::{Rewriter, Rewritten, rewrite};
pub use route::assign;
pub use route::partitions::Partitions;
pub use state::State;
pub use workspace::{Workspace, check_memory};
pub use writer::{TableWriter, check_size};

use self::assign::HashIndex;
use self::setup::Setup;
use crate::table::transaction::Transaction;
use crate::table::{Head, Table};

/// A transaction that was never handed out, so that its owner may remove it freely. Its files are not yet flushed.
pub struct Finished {
    pub transaction: Transaction,
    /// Its data files, and its lease if it has one.
    pub paths: Vec<String>,
    pub start: Start,
    /// For dynamic buckets, what its files add to the index.
    pub hashes: Option<HashIndex>,
    pub basis: Basis,
}

/// The stored rows on which a transaction's own make sense.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    Any,
    /// It has taken values from this one.
    Snapshot(u64),
    /// Its input has truncated the table.
    Empty,
}

/// How things stood when a transaction began.
#[derive(Clone)]
pub struct Start {
    pub head: Head,
    pub tick: u64,
    pub failed_flushes: u64,
    /// Whether it has had a lease since.
    pub leased: bool,
}

impl Start {
    fn at(table: &Table, head: Head) -> Self {
        Self { head, tick: table.platform().ticks(), failed_flushes: table.storage.failed_flushes(), leased: false }
    }

    /// If there is a newer snapshot all the same, the commit's publish fails and it retries.
    pub fn head_if_fresh(&self, table: &Table) -> Option<Head> {
        const FRESH_NANOS: u64 = 1_000_000_000;
        (table.platform().nanos_since(self.tick) < FRESH_NANOS).then(|| self.head.clone())
    }
}
