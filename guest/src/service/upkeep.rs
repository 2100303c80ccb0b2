//! One bounded step of a table's upkeep. The table itself shows where the next one goes on.

use lakelet_contract::{CleanSettings, CompactSettings, ExpireSettings, Millis, Settings, Size, Spelled};
use serde_json::json;

use super::Response;
use crate::base::error::{Error, Result};
use crate::commit::live_writers::is_refusal;
use crate::ops;
use crate::table::Table;
use crate::table::definition::warnings;

const COMPACTED_BYTES: u64 = 64 << 20;
const MEMORY: u64 = 16 << 20;
/// Each takes about five storage calls, of which an edge function has a limited number.
const MOST_EXPIRED: u64 = 100;

#[derive(Default)]
struct Setbacks {
    warnings: Vec<String>,
    failure: Option<Error>,
}

impl Setbacks {
    /// A failure holds up no other part of the step.
    fn past<T: Default>(&mut self, result: Result<T>) -> T {
        match result {
            Ok(report) => return report,
            // Another engine's streaming job does its own upkeep.
            Err(error) if is_refusal(&error) => self.warnings.push(format!("skipped: {error}")),
            Err(error) => _ = self.failure.get_or_insert(error),
        }
        T::default()
    }
}

pub fn step(table: &Table, query: &Settings) -> Result<Response> {
    let cleans = query.get("clean").map_or(Ok(true), |text| bool::parse_for("clean", text))?;
    let (timeout, mut setbacks) = (Some(Millis(Millis::MINUTE)), Setbacks::default());
    let (max_bytes, memory) = (Some(Size(COMPACTED_BYTES)), Some(Size(MEMORY)));
    let compact = CompactSettings { max_bytes, at_least_a_step: true, memory, timeout, ..Default::default() };
    let compacted = setbacks.past(ops::compact(table, compact.into(), None, None));
    let expire = ExpireSettings { limit: Some(MOST_EXPIRED), timeout, ..Default::default() };
    let expired = setbacks.past(ops::expire(table, expire.into()));
    let is_finished = (compacted.pending == 0 || compacted.snapshot.is_none()) && expired.snapshots < MOST_EXPIRED;
    // It reads every snapshot, so it waits until they are few.
    let clean = CleanSettings { timeout, ..Default::default() };
    let cleaned = (cleans && is_finished).then(|| setbacks.past(ops::clean(table, clean.into())));
    setbacks.failure.map_or(Ok(()), Err)?;
    let report = json!({
        "finished": is_finished,
        "compacted_buckets": compacted.buckets,
        "expired_snapshots": expired.snapshots,
        "cleaned_files": cleaned.map_or(0, |report| report.files),
        "warnings": ([warnings(&table.schema()), setbacks.warnings].concat()),
    });
    Ok(Response::json(200, &report))
}
