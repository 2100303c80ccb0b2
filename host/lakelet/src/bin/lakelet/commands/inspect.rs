//! `log`, `files` and `verify`.

use indicatif::HumanCount;
use lakelet::contract::{self, FileInfo, FilesSettings, LogSettings, SnapshotInfo, Verification};

use super::Outcome;
use crate::args::{AtSnapshot, Files, Log};
use crate::context::Context;
use crate::failure::Result;
use crate::terminal::grid::Heading::{Number, Text};
use crate::terminal::grid::grid;
use crate::terminal::text::{count, grouped, or_empty, printable, size, time};

const NO_SNAPSHOT: &str = "The table has no snapshot yet.";

pub fn log(args: &Log, context: &Context) -> Result<Outcome> {
    let report = context.open(&args.target.table)?.log(&LogSettings { limit: args.limit }.into())?;
    Ok(Outcome::new(&report, |report| match &report.snapshots[..] {
        [] if args.limit != Some(0) => NO_SNAPSHOT.to_owned(),
        snapshots => snapshot_table(snapshots),
    }))
}

fn snapshot_table(snapshots: &[SnapshotInfo]) -> String {
    let mut table = grid(&[
        Number("snapshot"),
        Text("time"),
        Text("kind"),
        Number("change"),
        Number("stored rows"),
        Text("user"),
        Number("commit id"),
    ]);
    for snapshot in snapshots {
        let sign = if snapshot.delta_rows > Some(0) { "+" } else { "" };
        table.add_row([
            snapshot.id.to_string(),
            time(snapshot.time_millis),
            if snapshot.barrier { "barrier".to_owned() } else { printable(&snapshot.kind).to_lowercase() },
            format!("{sign}{}", or_empty(snapshot.delta_rows.map(grouped))),
            or_empty(snapshot.total_rows.map(grouped)),
            // The user of a batch is a random name that tells people nothing.
            or_empty(snapshot.identifier.map(|_| &snapshot.user)),
            or_empty(snapshot.identifier),
        ]);
    }
    table.to_string()
}

pub fn files(args: &Files, context: &Context) -> Result<Outcome> {
    let (point, partition) = (args.at.point.settings(), args.partitions.settings());
    let settings = FilesSettings { point, partition, filter: args.filter.settings(), limit: args.limit }.into();
    Ok(Outcome::new(&context.open(&args.at.target.table)?.files(&settings)?, file_table))
}

fn file_table(report: &contract::Files) -> String {
    let Some(snapshot) = report.snapshot else { return NO_SNAPSHOT.to_owned() };
    let files = &report.files;
    let headings =
        [Text("partition"), Text("path"), Number("level"), Number("rows"), Number("deletes"), Number("size")];
    // A folder's name may not be readable: Paimon spells a date there as a count of days.
    let skipped = usize::from(files.iter().all(|file| printable(&file.path).starts_with(&partition(file))));
    let mut table = grid(&headings[skipped..]);
    for file in files {
        let cells = [
            partition(file),
            printable(&file.path).into_owned(),
            file.level.to_string(),
            HumanCount(file.rows).to_string(),
            or_empty(file.deleted_rows.map(HumanCount)),
            size(file.bytes),
        ];
        table.add_row(&cells[skipped..]);
    }
    let sum = |member: fn(&FileInfo) -> u64| files.iter().map(member).fold(0, u64::saturating_add);
    let mut totals = format!(
        "Snapshot {snapshot}: {} ({}) with {}.",
        count(files.len() as u64, "file"),
        size(sum(|file| file.bytes)),
        count(sum(|file| file.rows), "stored row")
    );
    if let Some(contract::Skipped { manifests, files, bytes, .. }) = report.skipped {
        let (manifests, files) = (count(manifests, "manifest"), count(files, "file"));
        totals += &format!("\nThe condition skips {manifests} and {files} ({}).", size(bytes));
    }
    if files.is_empty() { totals } else { format!("{table}\n{totals}") }
}

fn partition(file: &FileInfo) -> String {
    let values =
        file.partition.0.iter().map(|(column, value)| format!("{column}={}", value.as_deref().unwrap_or("NULL")));
    printable(&values.collect::<Vec<_>>().join("/")).into_owned()
}

pub fn verify(args: &AtSnapshot, context: &Context) -> Result<Outcome> {
    let table = context.open(&args.target.table)?;
    context.progress.activity("verifying");
    let report = table.verify(&args.point.settings().into())?;
    Ok(Outcome { status: u8::from(!report.ok), ..Outcome::new(&report, verdict) })
}

fn verdict(report: &Verification) -> String {
    let problems = &report.problems;
    // Paths and causes are both long, so they read better as lines than side by side.
    let lines: String = problems
        .iter()
        .map(|problem| format!("{}\n    {}\n", printable(&problem.path), printable(&problem.message)))
        .collect();
    let found = count(problems.len() as u64, "problem");
    let Some(snapshot) = report.snapshot else {
        return if problems.is_empty() { NO_SNAPSHOT.to_owned() } else { format!("{lines}The table has {found}.") };
    };
    let checked = format!(
        "checked {}, {} and {}",
        count(report.manifests, "manifest"),
        count(report.files, "data file"),
        count(report.rows, "stored row")
    );
    let checked = match report.checksums {
        0 => checked,
        files => format!("{checked}, and the backup's {}", count(files, "checksum")),
    };
    if problems.is_empty() {
        return format!("Snapshot {snapshot} is sound: {checked}.");
    }
    format!("{lines}Snapshot {snapshot} has {found}: {checked}.")
}
