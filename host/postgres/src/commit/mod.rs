//! Makes a Paimon commit atomic with PostgreSQL's.

mod entry;
mod intent;
mod ledger;
mod parts;
mod pending;
pub mod transaction;
mod view;
pub mod worker;

pub use parts::{Effect, Manner};
pub use pending::Pending;
pub use view::View;
