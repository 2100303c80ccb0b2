//! `compact`, and what a commit says about its own compaction.

use lakelet::ErrorKind;
use lakelet::contract::{CompactReport, CompactSettings, Spelled, split_list};

use super::Outcome;
use crate::args::Compact;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::interrupt;
use crate::terminal::text::{count, files_and_size};

pub fn run(args: &Compact, context: &Context) -> Result<Outcome> {
    let table = context.open(&args.target.table)?;
    let settings = CompactSettings {
        full: args.full,
        rewrite: args.rewrite,
        sort_by: args.sort_by.as_deref().map(split_list),
        sort_strategy: args.sort_strategy.as_ref().and_then(|name| Spelled::parse_for("sort-strategy", name).ok()),
        max_bytes: args.max_bytes,
        at_least_a_step: args.at_least_a_step,
        partition: args.partitions.settings(),
        memory: args.resources.memory,
        timeout: args.retrying.commit_timeout,
        beside_live_writer: args.live_writer.beside_live_writer,
    };
    context.progress.activity("compacting");
    interrupt::defer();
    let report = table.compact(&settings.into()).map_err(|error| match error.kind() {
        ErrorKind::UnknownOutcome => {
            Failure::from(error).hint("run the same command again; compacting twice does no harm")
        }
        ErrorKind::Cancelled => {
            Failure::new(error.kind(), "interrupted; run the same command again to compact the rest")
        }
        _ => error.into(),
    })?;
    Ok(Outcome::new(&report, |report| summary(report).unwrap_or_else(|| "Nothing to compact.".to_owned())))
}

/// Nothing, if the compaction had no work.
pub fn summary(report: &CompactReport) -> Option<String> {
    let done = report.snapshot.map(|snapshot| {
        if report.buckets == 0 {
            return format!("Brought the metadata up to date: snapshot {snapshot}.");
        }
        format!(
            "Compacted {}, replacing {} with {}: snapshot {snapshot}.",
            count(report.buckets, "bucket"),
            count(report.files_removed, "file"),
            files_and_size(report.files, report.bytes)
        )
    });
    let left = Some(report.pending).filter(|buckets| *buckets > 0);
    let left = left.map(|buckets| format!("Left {} to compact later.", count(buckets, "bucket")));
    done.into_iter().chain(left).reduce(|done, left| format!("{done} {left}"))
}
