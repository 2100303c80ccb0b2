//! Iceberg's metadata, in its format version 2 or 3, for Paimon's data files.

pub mod manifests;
pub mod place;
pub mod puffin;
pub mod schema;

pub const STORAGE: &str = "metadata.iceberg.storage";
pub const FOLDER: &str = "metadata";
