//! Apache Paimon's table logic, in layers. Each layer uses only those that are declared before it.

pub mod base;

pub mod model;

pub mod rows;

pub mod format;

pub mod table;

pub mod write;

pub mod commit;

pub mod ops;

pub mod service;

#[cfg(target_family = "wasm")]
mod bindings;

#[cfg(test)]
mod fixtures;
