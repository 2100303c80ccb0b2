//! `repair`.

use lakelet::ErrorKind;
use lakelet::contract::{RepairReport, RepairSettings};

use super::Outcome;
use crate::args::repair::Repair;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::interrupt;
use crate::terminal::text::{count, printable};

pub fn run(args: &Repair, context: &Context) -> Result<Outcome> {
    let table = context.open(&args.target.table)?;
    let settings = RepairSettings {
        dry_run: args.dry_run,
        memory: args.resources.memory,
        timeout: args.retrying.commit_timeout,
        beside_live_writer: args.live_writer.beside_live_writer,
    };
    context.progress.activity("repairing");
    interrupt::defer();
    let report = table.repair(&settings.into()).map_err(|error| match error.kind() {
        ErrorKind::UnknownOutcome => {
            Failure::from(error).hint("run the same command again; repairing twice does no harm")
        }
        _ => error.into(),
    })?;
    Ok(Outcome::new(&report, tell))
}

fn tell(report: &RepairReport) -> String {
    if report.buckets + report.indexes == 0 {
        return "Nothing needs repair.".to_owned();
    }
    let findings = [
        (report.keys_live_twice, "live twice under deletion vectors"),
        (report.keys_in_two_buckets, "in more than one bucket"),
        (report.hashes_added, "missing from the right bucket's hash index"),
        (report.hashes_removed, "in a wrong bucket's hash index"),
        (report.keys_guessed, "whose newest row cannot be told, so that the higher sequence number decides:"),
    ];
    let found = findings.iter().filter(|(keys, _)| *keys > 0);
    let mut lines: Vec<_> = found.map(|(keys, fault)| format!("{} {fault}", count(*keys, "key"))).collect();
    lines.extend(report.guesses.iter().map(|key| format!("    {}", printable(key))));
    let unnamed = report.keys_guessed.saturating_sub(report.guesses.len() as u64);
    lines.extend((unnamed > 0).then(|| format!("    and {}", count(unnamed, "other"))));
    let work = format!(
        "the rows of {} and the hash index of {}",
        count(report.buckets, "bucket"),
        count(report.indexes, "bucket")
    );
    lines.push(match report.snapshot {
        Some(snapshot) => format!("Rewrote {work}: snapshot {snapshot}."),
        None => format!("A repair would rewrite {work}."),
    });
    lines.join("\n")
}
