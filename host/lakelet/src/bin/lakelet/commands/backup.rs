//! `backup` and `restore`.

use lakelet::ErrorKind;
use lakelet::contract::{BackupSettings, Copied, RestoreSettings};

use super::{Outcome, create};
use crate::args::{Backup, Restore};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::interrupt;
use crate::terminal::text::{files_and_size, printable, time};

pub fn backup(args: &Backup, context: &Context) -> Result<Outcome> {
    let table = context.open(&args.target.table)?;
    let settings = BackupSettings { point: args.point.settings(), rewrite: args.rewrite, memory: args.memory };
    context.progress.activity("backing up");
    interrupt::defer();
    let report = table.backup(&args.destination, &settings.into()).map_err(advise)?;
    if let Some(cause) = &report.pin_error {
        context
            .progress
            .warn(&format!("the snapshot was not pinned, so expiry could have failed this backup: {cause}"));
    }
    Ok(Outcome::new(&report, |report| {
        let source = report.source_snapshot.map_or("the empty table".to_owned(), |id| format!("snapshot {id}"));
        let verb = if report.duplicate { "Already backed up" } else { "Backed up" };
        format!(
            "{verb} {source} as restore point {}, tagged {}. {}",
            report.snapshot,
            printable(&report.tag),
            copied(&report.copied)
        )
    }))
}

pub fn restore(args: &Restore, context: &Context) -> Result<Outcome> {
    if context.catalog.is_some() {
        return Err(Failure::usage("`restore` takes two paths or URLs; leave out --catalog"));
    }
    let backup = context.find(&args.backup)?.ok_or_else(|| {
        Failure::new(ErrorKind::NotFound, format!("there is no backup at {}", args.backup))
            .hint("name the backup first, then the table to make")
    })?;
    let settings = RestoreSettings { point: args.point.settings(), memory: args.memory };
    context.progress.activity("restoring");
    interrupt::defer();
    let report = backup.restore(&args.table, &settings.into()).map_err(|error| match error.kind() {
        ErrorKind::Corrupt => Failure::from(error)
            .hint("`lakelet verify` on the backup lists all damage; another restore point may be whole"),
        _ => advise(error),
    })?;
    create::warning_about_place(&args.table, context).iter().for_each(|warning| context.progress.warn(warning));
    Ok(Outcome::new(&report, |report| {
        let (point, time) = (report.point, time(report.copied.time_millis));
        format!("Restored point {point}, of {time}, as snapshot {}. {}", report.snapshot, copied(&report.copied))
    }))
}

fn copied(copied: &Copied) -> String {
    let all = files_and_size(copied.files, copied.bytes);
    if copied.files_copied == copied.files {
        return format!("Copied {all}.");
    }
    format!("Copied {} of its {all}.", files_and_size(copied.files_copied, copied.bytes_copied))
}

fn advise(error: lakelet::Error) -> Failure {
    const RESUME: &str = "run the same command again to resume";
    match error.kind() {
        ErrorKind::Cancelled => Failure::new(error.kind(), format!("interrupted; {RESUME}")),
        ErrorKind::Storage | ErrorKind::UnknownOutcome => Failure::from(error).hint(RESUME),
        _ => error.into(),
    }
}
