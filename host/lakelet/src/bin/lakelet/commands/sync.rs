//! `sync`: a source in, a warehouse kept in step.

use std::io::{self, IsTerminal};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use lakelet::{InputOptions, Mirror, MirrorEvent, MirrorStatus, TableState};
use serde_json::json;

use super::{DONE_IN_PART, Outcome};
use crate::args::{self, Sync};
use crate::context::{Context, split};
use crate::failure::{Failure, Result};
use crate::interrupt;
use crate::terminal::text::{count, printable, size};

/// Between the lines of progress in a log, which has no bar.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

pub fn run(args: &Sync, context: &Context) -> Result<Outcome> {
    if args.warehouse.is_some() && context.catalog.is_some() {
        return Err(Failure::usage("give either a warehouse or --catalog"));
    }
    let (mirror, warehouse) = (mirror(args, context)?, args.warehouse.as_deref().unwrap_or_default());
    // Many tables are at work, so one stage of one of them would mislead.
    let options = context.options.clone().on_progress(|_, _, _| {});
    if args.databases.drop_slot {
        let dropped = mirror.drop_slot(warehouse, &options)?;
        let text = dropped.as_ref().map_or("There was no slot to drop.".to_owned(), |it| format!("Dropped {it}."));
        return Ok(Outcome::of_json(json!({ "dropped": dropped }), text));
    }
    interrupt::defer();
    let status = mirror.run(warehouse, &options)?;
    let stopped: Vec<_> = status.tables.iter().filter(|(_, table)| table.state == TableState::Stopped).collect();
    let lines =
        stopped.iter().map(|(name, table)| format!("{name} is stopped: {}", table.error.as_deref().unwrap_or("")));
    let lines = [format!("{}.", summary(&status))].into_iter().chain(lines).map(|line| printable(&line).into_owned());
    let outcome = Outcome::of_json(json!(status), lines.collect::<Vec<_>>().join("\n"));
    Ok(Outcome { status: if stopped.is_empty() { 0 } else { DONE_IN_PART }, ..outcome })
}

fn mirror(args: &Sync, context: &Context) -> Result<Mirror> {
    let (args::Sync { databases, kafka, .. }, progress) = (args, context.progress.clone());
    let logged = Mutex::new(Instant::now());
    let mut mirror = Mirror::new(&args.source).on_event(move |event| match event {
        MirrorEvent::Note(text) => progress.note(&printable(text)),
        MirrorEvent::Warning(text) => progress.warn(text),
        MirrorEvent::Progress(status) if io::stderr().is_terminal() => progress.activity(&with_lag(status)),
        MirrorEvent::Progress(status) => {
            let mut logged = logged.lock().unwrap_or_else(PoisonError::into_inner);
            if logged.elapsed() > LOG_INTERVAL {
                *logged = Instant::now();
                progress.note(&with_lag(status));
            }
        }
        _ => {}
    });
    (mirror.tables, mirror.exclude) = (args.tables.clone(), args.exclude.clone());
    (mirror.database, mirror.table_options) = (args.database.clone(), args.option.clone());
    (mirror.once, mirror.share, mirror.metrics) = (args.once, args.share, args.metrics.clone());
    mirror.commit_interval = args.commit_interval.unwrap_or(mirror.commit_interval);
    mirror.commit_size = args.commit_size.map_or(mirror.commit_size, |size| size.0);
    mirror.memory = args.resources.memory.map_or(mirror.memory, |size| size.0);
    (mirror.slot, mirror.copy_again) = (databases.slot.clone(), databases.copy_again.clone());
    mirror.skip_generated = databases.skip_generated;
    mirror.input = InputOptions { format: kafka.format, ..kafka.events.options() };
    (mirror.primary_key, mirror.rejects) = (kafka.primary_key.clone(), kafka.rejects.clone());
    (mirror.group, mirror.kafka_config) = (kafka.group.clone(), kafka.kafka_config.clone());
    mirror.kafka_options = split("--kafka-option", &kafka.kafka_option)?;
    Ok(mirror)
}

fn summary(status: &MirrorStatus) -> String {
    let total = |of: fn(&lakelet::TableStatus) -> u64| status.tables.values().map(of).sum::<u64>();
    let (rows, changes) = (count(total(|it| it.rows_copied), "row"), count(total(|it| it.changes), "change"));
    let rejected = (status.rejected > 0).then(|| format!(", {} rejected", count(status.rejected, "record")));
    format!(
        "{}: {rows} copied, {changes} committed{}",
        count(status.tables.len() as u64, "table"),
        rejected.unwrap_or_default()
    )
}

fn with_lag(status: &MirrorStatus) -> String {
    let among = |state, word| {
        let tables = status.tables.values().filter(|table| table.state == state).count();
        (tables > 0).then(|| format!("{tables} {word}"))
    };
    let parts = [
        Some(summary(status)),
        among(TableState::Copying, "being copied"),
        among(TableState::Stopped, "stopped"),
        Some(if status.connected { format!("{:.0} s behind", status.lag_seconds) } else { "not connected".into() }),
        status.lag_records.map(|records| format!("{} to read", count(records, "record"))),
        status.log_bytes_kept.map(|bytes| format!("{} of log kept", size(bytes))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
