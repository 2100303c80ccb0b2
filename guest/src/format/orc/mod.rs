//! ORC files. The `orc-rust` crate writes no decimals, nested types or statistics, and brings a second Arrow.
//!
//! As with Parquet, any instance may encode a stripe, and one joins stripes into a file.

mod columns;
mod foreign;
mod integers;
mod manifests;
mod proto;
mod reader;
mod schema;
mod statistics;
mod stream;
mod stripe;
mod time;

pub(super) use foreign::as_foreign;
pub use manifests::read_records;
pub use reader::OrcReader;
pub use schema::check_fields;
pub use stripe::{MOST_STRIPE_ROWS, Stripe, encode, ending};
pub use time::{Instants, known_zone};

pub const MAGIC: &[u8] = b"ORC";
