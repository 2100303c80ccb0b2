//! One module for each thing that a user asks for.

mod after_commit;
mod alter;
pub mod backup;
mod branches;
mod clean;
mod committer;
mod compact;
mod create;
mod edit;
mod expire;
pub mod ingest;
mod inspect;
mod purge;
mod repair;
mod rescale;
mod rollback;
mod tags;
mod verify;
mod writer;

pub use alter::{alter, merge_schema};
pub use branches::{branches, create_branch, delete_branch};
pub use clean::clean;
pub use committer::Committer;
pub use compact::compact;
pub use create::{check_definition, create};
pub use edit::{delete_where, edit_files, find_rows, update};
pub use expire::expire;
pub use inspect::{describe, files, log, support};
pub use purge::purge;
pub use repair::repair;
pub use rescale::rescale;
pub use rollback::rollback;
pub use tags::{create_tag, delete_tag, tags};
pub use verify::verify;
pub use writer::Writer;
