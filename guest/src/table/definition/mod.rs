//! Judges a table's definition: whether a new or changed one is sound, and what this build can do with any.

mod agreement;
mod alter;
mod computed;
mod define;
mod option_names;
mod option_rules;
mod option_types;
mod row_rules;
mod support;

pub use agreement::{check_same_columns, check_same_settings};
pub use alter::{Alteration, Need, check_same_engine, check_same_placement, needs_between};
pub use computed::with_computed;
pub use define::define;
pub use row_rules::{retract_obstacle, row_rules};
pub use support::{Obstacle, check_readable, check_writable, obstacles, warnings};
