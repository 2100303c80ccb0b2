//! `prepare`, `commit` and `abort`.

use lakelet::contract::{PublishSettings, WriterSettings};
use lakelet::{CancelToken, ErrorKind, Message, Settings, Table};

use super::message_file::{self, Destination};
use super::{Outcome, load};
use crate::args::{Commit, Messages, Prepare};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::interrupt;
use crate::terminal::text::{count, files_and_size, printable, time};

pub fn prepare(args: &Prepare, context: &Context) -> Result<Outcome> {
    let destination = Destination::new(&args.out, args.force)?;
    let location = &args.target.table;
    let prepared = load::of_rows(&args.rows, location, context)
        .writer_settings(WriterSettings { ttl: Some(args.ttl), worker: args.worker, ..args.rows.settings() })
        .prepare(location, &context.options)
        .map_err(|error| load::explain(error, location, context))?;
    if let Err(failure) = destination.save(&prepared.messages) {
        // Without its message, nobody could ever commit or abort the transaction. An interrupt must not stop this.
        let table = Table::open(location, &context.options.clone().cancel(CancelToken::new()));
        let aborted = table.and_then(|table| table.committer(&Settings::new())?.abort(&prepared.messages));
        if let Err(error) = aborted {
            context.progress.warn(&format!("the rows' files stay until `lakelet clean` finds them expired: {error}"));
        }
        return Err(failure);
    }
    let outcome = Outcome::new(&prepared.report, |report| {
        format!(
            "Prepared {} in {}. The commit message is in {}, and expires at {}.",
            count(report.rows, "row"),
            files_and_size(report.files, report.bytes),
            printable(&args.out.to_string_lossy()),
            time(report.expires_millis)
        )
    });
    Ok(load::with_schema_changes(outcome, prepared.schema.as_ref()))
}

pub fn commit(args: &Commit, context: &Context) -> Result<Outcome> {
    let messages = read(&args.messages)?;
    let table = context.open(&args.messages.target.table)?;
    let publish = PublishSettings { compact_memory: args.memory, ..args.compacting.settings() };
    let mut committer = table.committer(&args.committing.settings(publish).into())?;
    context.progress.activity("committing");
    interrupt::defer();
    let settings = args.overwrite.settings(&args.committing).into();
    let report = committer.commit(&messages, &settings).map_err(|error| explain(error, &args.messages))?;
    Ok(super::commit::outcome(&report, "Committed", context))
}

pub fn abort(args: &Messages, context: &Context) -> Result<Outcome> {
    let messages = read(args)?;
    let mut committer = context.open(&args.target.table)?.committer(&Settings::new())?;
    context.progress.activity("aborting");
    interrupt::defer();
    let report = committer.abort(&messages).map_err(|error| explain(error, args))?;
    Ok(Outcome::new(&report, |report| {
        let aborted = count(report.aborted, "transaction");
        let text = format!("Aborted {aborted} and removed {}.", files_and_size(report.files, report.bytes));
        match report.committed {
            0 => text,
            committed => format!("{text} Left alone: {}.", count(committed, "committed transaction")),
        }
    }))
}

fn read(args: &Messages) -> Result<Vec<Message>> {
    args.files.iter().map(|path| message_file::read(path)).collect()
}

fn explain(error: lakelet::Error, args: &Messages) -> Failure {
    // The component knows a message only by its place in the list.
    if let Some((number, path)) = (1..).zip(&args.files).find(|(number, _)| error.message_number() == Some(*number)) {
        let message = error.message().replacen(&format!("message {number}"), &path.display().to_string(), 1);
        return Failure::new(error.kind(), message).in_file(path);
    }
    match error.kind() {
        ErrorKind::UnknownOutcome => {
            Failure::from(error).hint("run the same command again; a message counts only once")
        }
        _ => error.into(),
    }
}
