//! `truncate` and `clean`.

use lakelet::contract::{CleanSettings, TruncateSettings};

use super::{Outcome, commit};
use crate::args::{Clean, Truncate};
use crate::context::Context;
use crate::failure::Result;
use crate::interrupt;
use crate::terminal::text::{count, files_and_size, printable};

pub fn truncate(args: &Truncate, context: &Context) -> Result<Outcome> {
    let mut committer =
        context.open(&args.target.table)?.committer(&args.committing.settings(Default::default()).into())?;
    let settings = TruncateSettings { identity: args.committing.identity(), partition: args.partitions.settings() };
    context.progress.activity("truncating");
    interrupt::defer();
    let report =
        committer.truncate(&settings.into()).map_err(|error| commit::advise(error.into(), &args.committing))?;
    Ok(commit::outcome(&report, "Removed", context))
}

pub fn clean(args: &Clean, context: &Context) -> Result<Outcome> {
    let table = context.open(&args.target.table)?;
    let settings = CleanSettings { older_than: args.older_than, dry_run: args.dry_run, timeout: args.commit_timeout };
    context.progress.activity("cleaning");
    if !args.dry_run {
        interrupt::defer();
    }
    Ok(Outcome::new(&table.clean(&settings.into())?, |report| {
        let expired = report.transactions;
        if expired == 0 && report.files == 0 {
            return "Nothing to clean.".to_owned();
        }
        let found =
            format!("{} and {}", count(expired, "expired transaction"), files_and_size(report.files, report.bytes));
        if !args.dry_run {
            return format!("Removed {found}.");
        }
        let paths: String = report.paths.iter().map(|path| printable(path).into_owned() + "\n").collect();
        format!("{paths}Would remove {found}.")
    }))
}
