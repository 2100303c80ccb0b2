//! What the C library, the Python package and the database extensions share. It is no public interface.

mod arguments;
mod catalog;
mod definition;
mod failure;
mod function_table;
mod predicate;
mod projection;
mod reported;
mod unwind;
pub mod upkeep;
pub mod warnings;

pub use arguments::Arguments;
pub use catalog::{is_name, with_catalog};
pub use definition::{Definition, open};
pub use failure::{Failure, Result};
pub use function_table::FunctionTable;
pub use predicate::{Operator, Predicate};
pub use projection::Projection;
pub use reported::LatestReport;
pub use unwind::{drop_guarded, guard};

/// For the setting `previous-prefix`.
pub const PREVIOUS_PREFIX: &str = "_lakelet_previous_";
