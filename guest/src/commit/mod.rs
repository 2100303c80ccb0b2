//! Makes transactions visible, exactly once and in order. `docs/internals/commits.md` has the protocol.
//!
//! `publisher` has the loop that tries to publish the next snapshot. Each kind of commit gives it a plan, which is
//! called again on every attempt. `change` is the plan for new rows, and the other plans are in `ops`.

pub mod barrier;
pub mod change;
mod confirm;
mod engine_check;
pub mod folders;
pub mod global_index;
mod history;
pub mod iceberg;
pub mod input_log;
mod isolation;
pub mod live_writers;
mod manifests;
mod metastore;
pub mod overwrite;
mod placement;
mod precompact;
pub mod publisher;
pub mod rebase;
mod rehearsal;
mod replaced;
pub mod request;
pub mod retraction;
mod row_ids;
mod schema_change;
mod session;
mod shortcuts;
mod statistics;
pub mod validate;

#[cfg(test)]
mod tests;

use lakelet_contract::Millis;

pub use history::{find_ledger, last_commits, ledger_after};
pub use rehearsal::rehearse;
pub use schema_change::{change_schema, store_schema};
pub use session::Session;

use crate::base::env::Retry;
use crate::base::error::Result;
use crate::table::Table;

const DEFAULT_TIMEOUT: i64 = 10 * Millis::MINUTE;

/// How long and how often a commit is tried again. `timeout` replaces the option `commit.timeout`.
pub fn retry_policy(table: &Table, timeout: Option<i64>) -> Result<Retry> {
    let options = &table.schema().options;
    let timeout = timeout.or(options.duration("commit.timeout")?).unwrap_or(DEFAULT_TIMEOUT);
    let mut retry = Retry::new(table.platform().clone(), timeout);
    retry.shortest_millis = options.duration("commit.min-retry-wait")?.unwrap_or(retry.shortest_millis);
    retry.longest_millis = options.duration("commit.max-retry-wait")?.unwrap_or(retry.longest_millis);
    retry.most_tries =
        options.get("commit.max-retries")?.map_or(retry.most_tries, |count: u32| count.saturating_add(1));
    Ok(retry)
}
