//! `expire`, `rollback`, `tag` and `branch`.

use lakelet::contract::{
    BranchSettings, Branches, DeleteReport, ExpireReport, ExpireSettings, FastForwardSettings, RollbackSettings,
    TagSettings, TaggingReport, Tags,
};
use lakelet::{ErrorKind, Settings, Table};

use super::Outcome;
use crate::args::LiveWriter;
use crate::args::history::{Branch, Expire, Named, Rollback, Tag};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::interrupt;
use crate::terminal::grid::Heading::{Number, Text};
use crate::terminal::grid::grid;
use crate::terminal::text::{count, files_and_size, grouped, list, or_empty, printable, time};

pub fn expire(args: &Expire, context: &Context) -> Result<Outcome> {
    let Expire { keep, older_than, limit, dry_run, commit_timeout: timeout, .. } = *args;
    let LiveWriter { beside_live_writer } = args.live_writer;
    let settings =
        ExpireSettings { keep, older_than, limit, enforce_retention: false, dry_run, timeout, beside_live_writer }
            .into();
    let report =
        to_change(&args.target.table, "expiring", context)?.expire(&settings).map_err(|error| match error.kind() {
            ErrorKind::Cancelled => Failure::new(error.kind(), "interrupted; run the same command again to finish"),
            _ => error.into(),
        })?;
    Ok(Outcome::new(&report, |report| {
        let done = expiry_summary(report, dry_run).unwrap_or("Nothing to expire.".to_owned());
        match &report.held_by {
            None => done,
            Some(id) => format!("{done} The consumer `{}` holds further snapshots back.", printable(id)),
        }
    }))
}

/// Nothing, if nothing expired.
pub fn expiry_summary(report: &ExpireReport, dry_run: bool) -> Option<String> {
    let lists =
        [(report.partitions.len(), "partition"), (report.tags.len(), "tag"), (report.consumers.len(), "consumer")];
    let counts = [(report.snapshots, "snapshot")].into_iter().chain(lists.map(|(length, noun)| (length as u64, noun)));
    let gone: Vec<_> = counts.filter(|(number, _)| *number > 0).map(|(number, noun)| count(number, noun)).collect();
    let ((expired, removed), files) = (
        if dry_run { ("Would expire", "remove") } else { ("Expired", "removed") },
        files_and_size(report.files, report.bytes),
    );
    (!gone.is_empty()).then(|| format!("{expired} {}, and {removed} {files}.", gone.join(", ")))
}

pub fn tagging_summary(TaggingReport { created, deleted }: &TaggingReport) -> String {
    let deleted = if deleted.is_empty() { String::new() } else { format!(", and deleted {}", list(deleted)) };
    format!("Made the {} {}{deleted}.", if created.len() == 1 { "tag" } else { "tags" }, list(created))
}

pub fn rollback(args: &Rollback, context: &Context) -> Result<Outcome> {
    let LiveWriter { beside_live_writer } = args.live_writer;
    let settings =
        RollbackSettings { point: args.point.settings(), timeout: args.retrying.commit_timeout, beside_live_writer }
            .into();
    let report = to_change(&args.target.table, "rolling back", context)?.rollback(&settings)?;
    Ok(Outcome::new(&report, |report| {
        let restored = report.restored;
        let Some(snapshot) = report.snapshot else {
            return format!("The table is as it was at snapshot {restored}; nothing to commit.");
        };
        let (copied, removed) = (files_and_size(report.files, report.bytes), count(report.files_removed, "file"));
        format!("Rolled back to snapshot {restored}, restoring {copied} and removing {removed}: snapshot {snapshot}.")
    }))
}

pub fn tag(command: &Tag, context: &Context) -> Result<Outcome> {
    Ok(match command {
        Tag::Create { named: Named { target, name }, point, retain } => {
            let settings = TagSettings { point: point.settings(), retain: *retain }.into();
            Outcome::new(&to_change(&target.table, "tagging", context)?.create_tag(name, &settings)?, |tag| {
                let until = tag.expires_millis.map(|end| format!(", until {}", time(end))).unwrap_or_default();
                format!("Tagged snapshot {} as `{}`{until}.", tag.snapshot, printable(&tag.name))
            })
        }
        Tag::Delete(Named { target, name }) => {
            let report = to_change(&target.table, "deleting", context)?.delete_tag(name, &Settings::new())?;
            Outcome::new(&report, |report| tell_deleted(&report.deleted, "tag", context))
        }
        Tag::List(target) => Outcome::new(&context.open(&target.table)?.tags(&Settings::new())?, tag_table),
    })
}

fn tag_table(report: &Tags) -> String {
    let mut table = grid(&[Text("tag"), Number("snapshot"), Text("time"), Number("stored rows"), Text("expires")]);
    for tag in &report.tags {
        let (name, rows) = (printable(&tag.name).into_owned(), or_empty(tag.total_rows.map(grouped)));
        table.add_row([
            name,
            tag.snapshot.to_string(),
            time(tag.time_millis),
            rows,
            or_empty(tag.expires_millis.map(time)),
        ]);
    }
    if table.is_empty() { "The table has no tags.".to_owned() } else { table.to_string() }
}

pub fn branch(command: &Branch, context: &Context) -> Result<Outcome> {
    Ok(match command {
        Branch::Create { named: Named { target, name }, tag } => {
            let settings = BranchSettings { tag: tag.clone() }.into();
            Outcome::new(&to_change(&target.table, "branching", context)?.create_branch(name, &settings)?, |branch| {
                let name = printable(&branch.name);
                match branch.snapshot {
                    Some(snapshot) => format!("Made the branch `{name}` at snapshot {snapshot}."),
                    None => format!("Made the branch `{name}`, which is empty; --tag begins one with rows."),
                }
            })
        }
        Branch::Delete(Named { target, name }) => {
            let report = to_change(&target.table, "deleting", context)?.delete_branch(name, &Settings::new())?;
            Outcome::new(&report, |report| tell_deleted(report, "branch", context))
        }
        Branch::FastForward { named: Named { target, name }, force, retrying, live_writer } => {
            let (timeout, beside_live_writer) = (retrying.commit_timeout, live_writer.beside_live_writer);
            let settings = FastForwardSettings { force: *force, timeout, beside_live_writer }.into();
            let report = to_change(&target.table, "fast-forwarding", context)?.fast_forward(name, &settings)?;
            Outcome::new(&report, |report| match (report.snapshot, printable(name)) {
                (Some(snapshot), name) => format!("The main branch now has the rows of `{name}`: snapshot {snapshot}."),
                (None, name) => format!("The main branch has the rows of `{name}` already; nothing to commit."),
            })
        }
        Branch::List(target) => Outcome::new(&context.open(&target.table)?.branches(&Settings::new())?, branch_table),
    })
}

fn branch_table(report: &Branches) -> String {
    let mut table = grid(&[Text("branch"), Number("snapshot"), Text("time")]);
    for branch in &report.branches {
        let when = if branch.whole { or_empty(branch.time_millis.map(time)) } else { "incomplete".to_owned() };
        table.add_row([printable(&branch.name).into_owned(), or_empty(branch.snapshot), when]);
    }
    if table.is_empty() { "The table has no branch but `main`.".to_owned() } else { table.to_string() }
}

fn to_change(location: &str, activity: &str, context: &Context) -> Result<Table> {
    let table = context.open(location)?;
    context.progress.activity(activity);
    interrupt::defer();
    Ok(table)
}

fn tell_deleted(report: &DeleteReport, what: &str, context: &Context) -> String {
    if let Some(error) = &report.error {
        context.progress.warn(&format!("the {what}'s files are left for `lakelet clean`: {error}"));
    }
    format!(
        "Deleted the {what} `{}`, and removed {}.",
        printable(&report.name),
        files_and_size(report.files, report.bytes)
    )
}
