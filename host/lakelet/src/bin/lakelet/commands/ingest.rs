//! `stage` and `ingest`.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use lakelet::contract::{BadFile, IngestReport, IngesterSettings, PublishSettings, RowKind, RowSettings, split_list};
use lakelet::input::{InputOptions, Inputs};
use lakelet::{ErrorKind, Ingester, Stage};
use serde_json::json;

use super::{DONE_IN_PART, Outcome, commit, ingest_schema};
use crate::args;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::interrupt;
use crate::terminal::text::{count, printable};

const LONGEST_WAIT_AFTER_FAILURE: Duration = Duration::from_secs(60);

pub fn stage(args: &args::Stage, context: &Context) -> Result<Outcome> {
    let progress = context.progress.clone();
    let inputs =
        Inputs::open(&args.files, &InputOptions::default(), &context.options)?.on_note(move |note| progress.warn(note));
    let extension = args.format.and_then(|format| format.to_possible_value());
    let mut stage = Stage::open(&args.folder, &context.options)?;
    context.progress.activity("staging");
    // A pipe can block for ever, so Ctrl-C must end the process at once until the markers are due.
    let mut staged = Vec::new();
    for (file, contents) in inputs.names().iter().zip(inputs.undecoded()) {
        let name = if file == "-" { "stdin" } else { file };
        let name = extension.as_ref().map_or(name.to_owned(), |format| format!("{name}.{}", format.get_name()));
        staged.push(stage.add(&name, contents?)?);
    }
    interrupt::defer();
    stage.mark()?;
    let text = format!("Staged {} in {}.", count(staged.len() as u64, "file"), printable(&args.folder));
    Ok(Outcome::of_json(json!({"files": staged.len(), "names": staged}), text))
}

pub fn ingest(args: &args::Ingest, context: &Context) -> Result<Outcome> {
    if !args.folder.contains(":/") && !Path::new(&args.folder).exists() {
        context.progress.warn(&format!("there is no folder {} yet", args.folder));
    }
    let settings = settings(args);
    let table = match args.create {
        true => ingest_schema::create(args, &settings.rows, context)?,
        false => Some(context.open(&args.target.table)?),
    };
    let Some(table) = table else {
        return Ok(Outcome::of_json(
            json!(IngestReport::idle()),
            "No file has a marker NAME.success, so no table was made.".into(),
        ));
    };
    let mut ingester = table.ingester(&args.folder, &settings.clone().into())?;
    if args.merge_schema {
        ingest_schema::merge_schema(&mut ingester, args, settings.rows, context);
    }
    let progress = context.progress.clone();
    ingester.reading(args.input.options(), move |note| progress.warn(note))?;
    interrupt::defer();
    let mut run = Run { args, context, told: BTreeSet::new(), totals: None };
    if args.watch { run.watch(&mut ingester) } else { run.once(&mut ingester) }
}

fn settings(args: &args::Ingest) -> IngesterSettings {
    let rows = RowSettings {
        memory: args.resources.memory,
        row_kind: args.delete.then_some(RowKind::Delete),
        row_kind_column: args.row_kind_column.clone(),
        sort_by: args.sort_by.as_deref().map(split_list),
        missing_columns: args.missing_columns.setting(),
        compute: args.compute.clone(),
        events: args.input.options().events(),
    };
    let beside_live_writer = args.live_writer.beside_live_writer;
    let publish =
        PublishSettings { timeout: args.retrying.commit_timeout, beside_live_writer, ..args.compacting.settings() };
    IngesterSettings { max_files: args.max_files, max_bytes: args.max_bytes, rows, publish, ..Default::default() }
}

struct Run<'a> {
    args: &'a args::Ingest,
    context: &'a Context,
    /// The last round's warnings, which a watcher need not hear again.
    told: BTreeSet<String>,
    /// The newest round's report, with the counts of all rounds.
    totals: Option<IngestReport>,
}

impl Run<'_> {
    fn once(&mut self, ingester: &mut Ingester) -> Result<Outcome> {
        let is_bounded = self.args.max_files.is_some() || self.args.max_bytes.is_some();
        let mut lines = Vec::new();
        loop {
            self.context.progress.activity("looking for marked files");
            let report = match ingester.round() {
                Ok(report) => report,
                // Status 1 promises an unchanged table.
                Err(error) if !lines.is_empty() => {
                    self.context.progress.warn(&format!("the remaining files were not loaded: {error}"));
                    return Ok(Outcome { status: DONE_IN_PART, ..self.outcome(lines.join("\n")) });
                }
                Err(error) => return Err(advise(error)),
            };
            lines.extend(self.take(&report));
            // Without a bound, files wait only if the round was halved in search of a bad one.
            if is_bounded || report.waiting == 0 {
                lines.extend(left(&report, lines.is_empty()));
                return Ok(self.outcome(lines.join("\n")));
            }
        }
    }

    fn watch(&mut self, ingester: &mut Ingester) -> Result<Outcome> {
        let Context { cancel, progress, json, .. } = self.context;
        let mut after_failure = self.args.interval;
        while !cancel.is_cancelled() {
            progress.activity("watching for marked files");
            let wait = match ingester.round() {
                Ok(report) => {
                    let lines = self.take(&report);
                    if !lines.is_empty() {
                        let text = if *json { printable(&report.to_string()).into_owned() } else { lines.join("\n") };
                        // The rows matter more than the telling of them.
                        progress.hide(|| drop(writeln!(io::stdout(), "{text}")));
                    }
                    after_failure = self.args.interval;
                    if report.waiting > 0 { Duration::ZERO } else { self.args.interval }
                }
                Err(_) if cancel.is_cancelled() => break,
                Err(error) if may_pass(error.kind()) => {
                    progress.warn(&format!("{error}; trying again"));
                    after_failure = (after_failure * 2).clamp(Duration::from_millis(100), LONGEST_WAIT_AFTER_FAILURE);
                    after_failure
                }
                Err(error) if self.totals.as_ref().is_some_and(|totals| totals.commit.snapshot.is_some()) => {
                    progress.warn(&format!("the remaining files were not loaded: {error}"));
                    return Ok(Outcome { status: DONE_IN_PART, ..self.stopped() });
                }
                Err(error) => return Err(advise(error)),
            };
            let end = Instant::now() + wait;
            while let Some(left) = end.checked_duration_since(Instant::now()).filter(|_| !cancel.is_cancelled()) {
                std::thread::sleep(left.min(Duration::from_millis(50)));
            }
        }
        Ok(self.stopped())
    }

    fn stopped(&mut self) -> Outcome {
        let (files, rows) = self.totals.as_ref().map_or((0, 0), |totals| (totals.loaded, totals.commit.rows));
        let (files, rows) = (count(files, "file"), count(rows, "row"));
        self.outcome(format!("Stopped after loading {files} with {rows}."))
    }

    /// Adds a round to the totals and gives its warnings. Gives what it did, if anything.
    fn take(&mut self, round: &IngestReport) -> Vec<String> {
        let warnings = warnings(round, &self.args.folder);
        warnings.iter().filter(|text| !self.told.contains(*text)).for_each(|text| self.context.progress.warn(text));
        self.told = warnings.into_iter().collect();

        let mut lines = Vec::new();
        if round.recovered > 0 {
            lines.push(format!("Removed {} that an earlier run had committed.", count(round.recovered, "file")));
        }
        match (round.loaded, round.commit.rows) {
            (0, _) => {}
            (loaded, 0) => lines.push(format!("Took {} with no new rows.", count(loaded, "staged file"))),
            (loaded, _) => {
                let verb = format!("Loaded {} with", count(loaded, "staged file"));
                lines.push(commit::tell(&round.commit, &verb, self.context));
            }
        }
        if let moved @ 1.. = round.set_aside.iter().filter(|file| file.path != file.name).count() {
            lines.push(format!("Set {} aside.", count(moved as u64, "bad file")));
        }
        self.totals = Some(sum(self.totals.take().unwrap_or_default(), round.clone()));
        lines
    }

    fn outcome(&mut self, text: String) -> Outcome {
        let totals = self.totals.take().unwrap_or_else(IngestReport::idle);
        let status = if totals.set_aside.is_empty() && totals.stray_markers.is_empty() { 0 } else { DONE_IN_PART };
        Outcome { status, ..Outcome::of_json(json!(totals), text) }
    }
}

fn sum(mut earlier: IngestReport, mut round: IngestReport) -> IngestReport {
    round.commit.snapshot = round.commit.snapshot.or(earlier.commit.snapshot);
    round.commit.rows += earlier.commit.rows;
    round.commit.files += earlier.commit.files;
    round.commit.bytes += earlier.commit.bytes;
    round.loaded += earlier.loaded;
    round.recovered += earlier.recovered;
    round.set_aside.retain(|file| !earlier.set_aside.contains(file));
    earlier.set_aside.append(&mut round.set_aside);
    IngestReport { set_aside: earlier.set_aside, ..round }
}

fn may_pass(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::Storage | ErrorKind::Conflict | ErrorKind::UnknownOutcome)
}

fn advise(error: lakelet::Error) -> Failure {
    match error.kind() {
        ErrorKind::UnknownOutcome => Failure::from(error).hint("run the same command again; no file is loaded twice"),
        _ => error.into(),
    }
}

fn warnings(report: &IngestReport, folder: &str) -> Vec<String> {
    let folder = folder.trim_end_matches('/');
    let bad = report.set_aside.iter().map(|BadFile { name, path, error }| match path == name {
        true => format!("{error}; it stays where it is"),
        false => format!("{error}; set aside as {folder}/{path}"),
    });
    let strays = report.stray_markers.iter().map(|path| {
        let remedy = "write the file in full and then the marker again, or remove the marker";
        format!("{path} marks no ordinary file, or one that is newer than itself; {remedy}")
    });
    let removal = report.removal_error.as_ref();
    let removal =
        removal.map(|error| format!("the commit landed, but its files are left for the next run to remove: {error}"));
    bad.chain(strays).chain(removal).collect()
}

/// What stays in the folder.
fn left(report: &IngestReport, was_idle: bool) -> Option<String> {
    let counted = |files: u64, noun: &str| (files > 0).then(|| count(files, noun));
    let waiting = counted(report.waiting, "marked file").map(|files| format!("Left {files} for the next run."));
    let unmarked = counted(report.unmarked, "file").map(|files| format!("Left {files} that no NAME.success marks."));
    let idle = was_idle.then(|| "Nothing to ingest.".to_owned());
    idle.into_iter().chain(waiting).chain(unmarked).reduce(|text, more| format!("{text} {more}"))
}
