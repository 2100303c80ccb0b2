//! The settings and the report of each call, declared once for the component and its hosts.
//!
//! Settings cross the boundary as pairs of texts, and a report crosses as one JSON object. Later versions add
//! members to both, so end a struct literal with `..Default::default()` and a pattern with `..`.
//!
//! `make contract` writes the TypeScript types, the Python types, each operation's functions and
//! `docs/reference/settings.md` from the declarations in `calls/`.

mod arrow;
mod calls;
#[doc(hidden)]
pub mod declare;
mod members;
mod names;
mod pandas;
mod parameters;
mod settings;
mod sql;
mod values;
mod verbs;

pub use arrow::{SPARSE_KEY, VARIANT_KEY, holds_variant, is_variant};
pub use calls::*;
pub use members::*;
pub use names::{NAME_SPELLINGS, find_name, loose_name, natural_key};
pub use pandas::{PANDAS_ADVICE, is_pandas_frame};
pub use parameters::{Parameter, Parameters};
pub use settings::{Refusal, Setting, Settings};
pub use sql::{columns_sql, decimal_type, quoted_name, type_for_mysql};
pub use values::*;
pub use verbs::Verb;
