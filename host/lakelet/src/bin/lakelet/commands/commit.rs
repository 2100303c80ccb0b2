//! What the commands that commit have in common.

use lakelet::contract::{CommitReport, MergeCounts, Mismatch, Step};
use lakelet::{ErrorKind, Report};

use super::{Outcome, compact, history};
use crate::args::Committing;
use crate::context::Context;
use crate::failure::Failure;
use crate::terminal::text::{count, files_and_size};

/// `verb` says what became of the rows, such as `Wrote`.
pub fn outcome(report: &Report<CommitReport>, verb: &str, context: &Context) -> Outcome {
    Outcome::new(report, |report| tell(report, verb, context))
}

/// Prints a commit's warnings, and sums it up.
pub fn tell(report: &CommitReport, verb: &str, context: &Context) -> String {
    report.warnings().iter().for_each(|warning| context.progress.warn(warning));
    let mut lines = vec![summary(report, verb)];
    lines.extend(report.mismatch.as_ref().map(mismatch));
    lines.extend(report.compaction.as_ref().and_then(Step::done).and_then(compact::summary));
    lines.extend(report.tagging.as_ref().and_then(Step::done).map(history::tagging_summary));
    lines.extend(report.expiry.as_ref().and_then(Step::done).and_then(|it| history::expiry_summary(it, false)));
    if !report.visible {
        lines.push(
            "Batch readers will not see these rows until the table is compacted; run `lakelet compact`.".to_owned(),
        );
    }
    lines.join("\n")
}

fn mismatch(counts: &Mismatch) -> String {
    if counts.other_statement.is_some() {
        return "That commit was not this statement, which did not run. A new statement needs a new --commit-id."
            .into();
    }
    format!(
        "That commit had {}, but this one has {}, which it did not write. New rows need a new --commit-id.",
        count(counts.rows_committed, "row"),
        count(counts.rows_offered, "row")
    )
}

fn summary(report: &CommitReport, verb: &str) -> String {
    let Some(snapshot) = report.snapshot else {
        let cause = match report.merge {
            _ if report.duplicate => "Already committed",
            Some(_) => "No row to change",
            None => "Nothing to commit",
        };
        return format!("{cause}; the table is unchanged.");
    };
    if report.duplicate {
        let compacted = report.compaction.as_ref().and_then(Step::done).and_then(|compaction| compaction.snapshot);
        let effect = if compacted.is_none() { "the table is unchanged" } else { "no row was written again" };
        return format!("Already committed as snapshot {snapshot}; {effect}.");
    }
    if let Some(counts) = report.merge {
        return format!("{}: snapshot {snapshot}.", changes(counts));
    }
    let added = files_and_size(report.files, report.bytes);
    let text = match (report.rows, report.files_removed) {
        (0, removed) => format!("Removed the rows of {}", count(removed, "file")),
        (rows, 0) => format!("{verb} {} in {added}", count(rows, "row")),
        (rows, removed) => format!("{verb} {} in {added}, replacing {}", count(rows, "row"), count(removed, "file")),
    };
    format!("{text}: snapshot {snapshot}.")
}

/// Such as `Updated 2 rows and inserted 1 row`.
fn changes(MergeCounts { updated, inserted, deleted }: MergeCounts) -> String {
    let done = [(updated, "updated"), (inserted, "inserted"), (deleted, "deleted")].into_iter();
    let done: Vec<_> =
        done.filter(|it| it.0 > 0).map(|(rows, what)| format!("{what} {}", count(rows, "row"))).collect();
    let mut text = match &done[..] {
        [] => "changed no row".to_owned(),
        [first, second, third] => format!("{first}, {second} and {third}"),
        _ => done.join(" and "),
    };
    text[..1].make_ascii_uppercase();
    text
}

/// Says what to do about a commit that may or may not have landed.
pub fn advise(failure: Failure, committing: &Committing) -> Failure {
    if !failure.is(ErrorKind::UnknownOutcome) {
        failure
    } else if committing.commit_user.is_some() {
        failure.hint("run the same command again; it takes effect only once")
    } else {
        failure.hint("look at `lakelet log` before you try again; --commit-user and --commit-id make repeating safe")
    }
}
