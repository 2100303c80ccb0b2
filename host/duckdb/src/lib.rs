//! lakelet's DuckDB extension: `COPY … (FORMAT paimon)`, `lakelet_scan` and `lakelet_call`.
//!
//! The library has an entry point for each version of DuckDB's C API, and the footer of a file chooses between them.
//! Version 1 is stable. Version 2 can do more, but ties the file to one release. The other modules serve both.

mod call;
mod copy;
mod error;
mod foreign;
mod location;
mod scan;
mod session;
mod settings;
mod statement;
mod v1;
mod v2;
