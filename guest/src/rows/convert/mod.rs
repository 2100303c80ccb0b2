//! Rows from outside become columns of the table's types, or an error.
//!
//! `docs/reference/types.md` states the rules. Within this module an error's row is an
//! index into the array at hand and its column is the path below that array;
//! each enclosing level restates both.

mod column;
mod computed;
mod defaults;
mod fault;
mod floats;
mod folders;
mod ipc;
mod ipc_schema;
pub mod json;
mod kinds;
mod names;
mod nested;
mod numbers;
pub(super) mod parse;
mod presence;
mod ranks;
mod rows;
mod scalars;
mod size;
pub(super) mod spell;
mod spell_variant;
mod strings;
mod text;
mod times;
mod variant;

#[cfg(test)]
mod tests;

pub use column::convert as convert_column;
pub use computed::check_same_values;
pub use defaults::{check_default, default_value, placeholder};
pub use fault::{quoted, shortened, without_row};
pub use ipc::{peek_ipc, read_ipc, unpacked_ipc_bytes, write_ipc};
pub use json::count_json_rows;
pub use kinds::{RowKindSource, RowRules};
pub use names::{Names, respelled};
pub use presence::{Presence, Seen};
pub use ranks::Previous;
pub use rows::{Converted, RowConverter, uneven_rows};
pub use size::bytes_in;
pub use spell::{to_json_lines, to_text};
pub use text::parse_value;
