//! `rescale`.

use lakelet::ErrorKind;
use lakelet::contract::RescaleSettings;

use super::Outcome;
use crate::args::Rescale;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::interrupt;
use crate::terminal::text::{count, files_and_size};

pub fn run(args: &Rescale, context: &Context) -> Result<Outcome> {
    let table = context.open(&args.target.table)?;
    let settings = RescaleSettings {
        buckets: args.buckets,
        partition: args.partitions.settings(),
        memory: args.resources.memory,
        timeout: args.retrying.commit_timeout,
        beside_live_writer: args.live_writer.beside_live_writer,
    };
    context.progress.activity("rescaling");
    interrupt::defer();
    let report = table.rescale(&settings.into()).map_err(|error| match error.kind() {
        ErrorKind::UnknownOutcome | ErrorKind::Conflict if error.setting().is_none() => {
            Failure::from(error).hint("run the same command again; rescaling twice does no harm")
        }
        ErrorKind::Cancelled => Failure::new(error.kind(), "interrupted; run the same command again to finish"),
        _ => error.into(),
    })?;
    let buckets = count(args.buckets.unsigned_abs().into(), "bucket");
    Ok(Outcome::new(&report, |report| match report.snapshot {
        Some(snapshot) => format!(
            "Rescaled {} to {buckets}, replacing {} with {}: snapshot {snapshot}.",
            count(report.rows, "row"),
            count(report.files_removed, "file"),
            files_and_size(report.files, report.bytes)
        ),
        None => format!("No row had to move for {buckets}."),
    }))
}
