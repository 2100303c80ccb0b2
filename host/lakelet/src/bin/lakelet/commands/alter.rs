//! `alter`.

use lakelet::contract::{AlterReport, Verb};
use lakelet::{ErrorKind, Settings};

use super::Outcome;
use crate::args::Alter;
use crate::args::alter::usage;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::interrupt;
use crate::terminal::text::list;

pub fn run(args: &Alter, context: &Context) -> Result<Outcome> {
    let mut changes = parse(&args.changes)?;
    if args.live_writer.beside_live_writer {
        changes = changes.with("beside-live-writer", true);
    }
    let table = context.open(&args.target.table)?;
    context.progress.activity("changing the schema");
    interrupt::defer();
    let report = table.alter(&changes).map_err(|error| match error.kind() {
        ErrorKind::UnknownOutcome => Failure::from(error).hint("look at `lakelet show` before you try again"),
        _ => error.into(),
    })?;
    report.warnings.iter().for_each(|warning| context.progress.warn(warning));
    Ok(Outcome::new(&report, |report| {
        summary(report).unwrap_or_else(|| "Nothing to change; the table is so already.".to_owned())
    }))
}

/// Nothing, if the schema stayed as it was.
pub fn summary(report: &AlterReport) -> Option<String> {
    (!report.changes.is_empty()).then(|| format!("Schema {}: {}.", report.schema_id, list(&report.changes)))
}

fn parse(mut words: &[String]) -> Result<Settings> {
    let mut changes = Settings::new();
    let mut last = None;
    while let Some((word, rest)) = words.split_first() {
        let (verb, rest) = match (Verb::named(word), last) {
            (Some(verb), _) => (verb, rest),
            // These go on until the next change.
            (None, Some(verb @ (Verb::Set | Verb::Unset))) => (verb, words),
            (None, _) => {
                let verbs = Vec::from_iter(Verb::names()).join(", ");
                let failure = Failure::usage(format!("`{word}` is not a change; those are {verbs}"));
                return Err(failure.hint("quote what has spaces, as in add-column 'note STRING'"));
            }
        };
        let (subject, to, rest) = match (verb, verb.to(), rest) {
            (Verb::Set, _, [pair, rest @ ..]) => pair.split_once('=').map(|(key, value)| (key, Some(value), rest)),
            (_, Some(_), [subject, to, rest @ ..]) => Some((subject.as_str(), Some(to.as_str()), rest)),
            (_, None, [subject, rest @ ..]) => Some((subject.as_str(), None, rest)),
            _ => None,
        }
        .ok_or_else(|| Failure::usage(format!("write this change as: {}", usage(verb))))?;
        changes.set(verb.name(), subject);
        to.into_iter().for_each(|to| changes.set("to", to));
        (words, last) = (rest, Some(verb));
    }
    Ok(changes)
}
