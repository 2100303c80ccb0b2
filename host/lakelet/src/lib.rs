//! Writes [Apache Paimon](https://paimon.apache.org) tables without a JVM.
//!
//! All table logic is one WebAssembly component, embedded in this crate. The crate
//! runs it in a sandbox, and lends it local disk, S3, OSS, GCS, Azure or HDFS.
//!
//! ```no_run
//! use lakelet::{Columns, Options, Settings, Table};
//!
//! # fn main() -> lakelet::Result<()> {
//! let columns = Columns::Sql("id BIGINT NOT NULL, status STRING".into());
//! let settings = Settings::new().with("primary-key", "id").with("option.bucket", 4);
//! let table = Table::create("warehouse/shop.db/orders", columns, &settings, &Options::new())?;
//!
//! let mut writer = table.writer(&Settings::new())?;
//! writer.write_json_lines(br#"{"id": 1, "status": "paid"}"#)?;
//! println!("snapshot {:?}", writer.commit()?.snapshot);
//! # Ok(())
//! # }
//! ```
//!
//! Every call blocks, and may be made from any thread, also inside an async runtime.
//! [`contract`] has a struct for each call's [`Settings`], and one for the members of its [`Report`].

#![warn(missing_docs)]
// The optional parts share helpers, which a build without those parts does not call.
#![cfg_attr(
    not(all(
        feature = "hdfs",
        feature = "rest",
        feature = "hive",
        feature = "postgres",
        feature = "mysql",
        feature = "kafka"
    )),
    allow(dead_code, unused_imports, unused_variables)
)]

// Only the command uses these, and Cargo has no dependencies of a binary alone.
#[cfg(feature = "cli")]
use {clap_complete as _, comfy_table as _, ctrlc as _, indicatif as _, shlex as _};

#[cfg(feature = "input")]
mod backfill;
mod batches;
mod bindings;
mod branches;
mod cancel;
mod catalog;
mod committer;
mod error;
mod file_version;
#[cfg(feature = "input")]
mod ingester;
#[cfg(feature = "input")]
#[doc(hidden)]
pub mod input;
mod ipc;
mod limits;
#[cfg(feature = "input")]
mod load;
mod log;
#[cfg(feature = "maintenance")]
mod maintenance;
#[cfg(any(feature = "maintenance", feature = "mirror"))]
mod metrics;
#[cfg(feature = "mirror")]
mod mirror;
#[rustfmt::skip]
mod operations;
mod options;
mod reader;
mod report;
mod sandbox;
mod session;
mod stage;
mod storage;
mod survey;
mod sync;
mod table;
mod writer;

pub use cancel::CancelToken;
pub use catalog::Catalog;
pub use committer::{Committer, Message};
pub use error::{Error, ErrorKind, Reason, Result};
#[cfg(feature = "input")]
pub use ingester::Ingester;
#[cfg(feature = "input")]
pub use input::{DateOrder, Dialect, EmptyRows, EpochUnit, Format, InputOptions, RegistryAddress};
/// The settings and the report of each call.
pub use lakelet_contract as contract;
pub use lakelet_contract::Settings;
pub use limits::{Access, Limits};
#[cfg(feature = "input")]
pub use load::{Converted, Load, LoadEvent, Loaded, NewColumns};
#[doc(hidden)]
pub use log::start_log;
#[cfg(feature = "maintenance")]
pub use maintenance::{Maintenance, MaintenanceEvent, Pass, TableUpkeep};
#[cfg(feature = "mirror")]
pub use mirror::{Mirror, MirrorEvent, MirrorStatus, TableState, TableStatus};
pub use options::Options;
pub use reader::{JsonLines, Reader};
pub use report::Report;
pub use stage::Stage;
pub use survey::Surveyor;
pub use table::{Columns, Table};
pub use writer::{Prepared, Writer};
/// The versions of the crates whose types appear in this one's interface.
pub use {arrow_array, arrow_schema, serde_json};
