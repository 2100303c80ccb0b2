//! Errors, limits, and what the host lends.

pub mod env;
pub mod error;
pub mod limits;
pub mod ranges;
pub mod worker;
