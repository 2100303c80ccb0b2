//! `maintain`.

use std::time::Duration;

use lakelet::contract::{MaintainReport, MaintainSettings, Millis, Step};
use lakelet::{Catalog, ErrorKind, Maintenance, MaintenanceEvent, Pass, Settings};
use serde_json::json;

use super::print::Output;
use super::{DONE_IN_PART, Outcome, compact, history};
use crate::args::maintain::Maintain;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::interrupt;
use crate::terminal::text::{count, files_and_size, list, printable};

pub fn run(args: &Maintain, context: &Context) -> Result<Outcome> {
    if context.on_branch {
        return Err(Failure::usage("this command looks after the main branches; leave out --branch"));
    }
    let catalog = match (&args.warehouse, &context.catalog) {
        (Some(address), None) => Catalog::new(address, &Settings::new(), &context.options)?,
        (None, Some(catalog)) => catalog.clone(),
        _ => return Err(Failure::usage("name either a warehouse or --catalog")),
    };
    let Maintain { dry_run, max_bytes, .. } = *args;
    let duration = |Millis(millis): Millis| Duration::from_millis(millis.unsigned_abs());
    let mut maintenance = Maintenance::new(catalog, context.options.clone());
    (maintenance.tables, maintenance.exclude) = (args.tables.clone(), args.exclude.clone());
    (maintenance.max_time, maintenance.metrics) = (args.max_time.map(duration), args.metrics.clone());
    maintenance.watch = args.watch.then(|| duration(args.interval));
    maintenance.settings =
        MaintainSettings { max_bytes, dry_run, memory: args.resources.memory, timeout: args.retrying.commit_timeout };
    context.progress.activity("looking at the tables");
    interrupt::defer();
    let say = |line: &str| {
        context.progress.hide(|| drop(Output::default().finish_with(format!("{}\n", printable(line)).as_bytes())))
    };
    let pass = maintenance.run(&mut |event| match event {
        MaintenanceEvent::Note(text) => context.progress.note(text),
        MaintenanceEvent::Failed(error) => context.progress.warn(&error.to_string()),
        MaintenanceEvent::Begins(table) => context.progress.activity(&printable(table)),
        MaintenanceEvent::Table(turn) => {
            turn.errors.iter().for_each(|error| context.progress.warn(&format!("{}: {error}", turn.table)));
            let done = turn.report.as_ref().map(|report| tell(report, dry_run)).unwrap_or_default();
            if !done.is_empty() && !context.json {
                say(&format!("{}: {}", turn.table, done.join(" ")));
            }
        }
        MaintenanceEvent::Pass(pass) if context.json && !pass.turns.is_empty() => say(&json!(pass).to_string()),
        _ => context.progress.activity("watching"),
    })?;
    if context.cancel.is_cancelled() && !args.watch {
        return Err(Failure::new(ErrorKind::Cancelled, "interrupted; run the same command again to finish"));
    }
    let status = if pass.failed > 0 { DONE_IN_PART } else { 0 };
    Ok(Outcome { status, ..Outcome::of_json(json!(pass), summary(&pass, dry_run)) })
}

/// A sentence for each step that had work.
fn tell(report: &MaintainReport, dry_run: bool) -> Vec<String> {
    let (mut said, needs) = (Vec::new(), &report.needs);
    said.extend(report.busy.then(|| "Another run is at work on it.".to_owned()));
    said.extend(
        (dry_run && needs.files > 0).then(|| format!("Would compact {}.", files_and_size(needs.files, needs.bytes))),
    );
    said.extend(report.compaction.as_ref().and_then(Step::done).and_then(compact::summary));
    said.extend(report.tagging.as_ref().and_then(Step::done).map(history::tagging_summary));
    said.extend(report.expiry.as_ref().and_then(Step::done).and_then(|it| history::expiry_summary(it, dry_run)));
    said.extend(report.cleaning.as_ref().and_then(Step::done).map(|cleaned| {
        let verb = if dry_run { "Would remove" } else { "Removed" };
        format!("{verb} {} that nothing refers to.", files_and_size(cleaned.files, cleaned.bytes))
    }));
    said
}

fn summary(pass: &Pass, dry_run: bool) -> String {
    let has_work = |report: &MaintainReport| !report.busy && !tell(report, dry_run).is_empty();
    let worked = pass.turns.iter().filter(|turn| turn.report.as_ref().is_some_and(has_work)).map(|turn| &turn.table);
    let worked = std::collections::BTreeSet::from_iter(worked).len();
    let mut text = format!("Looked at {} in {:.1} s; {worked} needed work.", count(pass.tables, "table"), pass.seconds);
    let failed =
        Vec::from_iter(pass.turns.iter().filter(|turn| !turn.errors.is_empty()).map(|turn| turn.table.clone()));
    if !failed.is_empty() {
        text += &format!(" These failed: {}.", list(&failed));
    }
    if !pass.left.is_empty() {
        text += &format!(" The bounds left {} for later.", count(pass.left.len() as u64, "table"));
    }
    text
}
