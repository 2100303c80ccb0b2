//! `changes`: what a streaming reader sees, once or for ever.

use std::thread;
use std::time::Duration;

use arrow_schema::SchemaRef;
use lakelet::contract::LogSettings;
use lakelet::{CancelToken, ErrorKind, Table};

use super::print::{self, Output, Printer, Query, Subject};
use crate::args::{Changes, ScanFormat};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::interrupt;

/// A follower looks for a new snapshot after one tick, and then ever less often.
const TICK: Duration = Duration::from_millis(50);
const MOST_TICKS: u32 = 20;

pub fn run(args: &Changes, context: &Context) -> Result<()> {
    let format = print::format(&args.printing, context);
    if args.follow && format == ScanFormat::Parquet {
        return Err(Failure::usage("a Parquet file cannot be read before its end, so it cannot --follow")
            .hint("use --format jsonl, csv or arrow"));
    }
    if let Some((from, to)) = args.from.zip(args.to).filter(|(from, to)| from > to) {
        return Err(Failure::usage(format!("--from {from} is after --to {to}")));
    }
    print::conclude(print_rows(args, format, context), &args.printing, context)?.map_or(Ok(()), Err)
}

/// Gives the failure, if any, that came after output which is whole as far as it goes.
fn print_rows(args: &Changes, format: ScanFormat, context: &Context) -> Result<Option<Failure>> {
    let query = Query::open(&args.target.table, Subject::Changes, &args.printing, context)?;
    let mut printer = print::printer(Subject::Changes, false, &args.printing, context);
    if !args.follow && args.consumer.is_none() {
        printer.print(&query.clone().range(args.from, args.to).limit(args.limit), context)?;
        printer.finish(context)?;
        query.report(context);
        return Ok(None);
    }
    let mut stream = Stream::open(query, format, args, context)?;
    let start = stream.next;
    match stream.print(&mut *printer) {
        Ok(()) => {}
        // That is how a follower ends.
        Err(failure) if args.follow && failure.is(ErrorKind::Cancelled) && !Output::is_midway() => {}
        Err(failure) if args.follow || stream.stored == Some(start) => return Err(failure),
        // The consumer is past what was printed, so a reader that refused those rows would never see them again.
        Err(failure) if !Output::is_midway() => return printer.finish(context).map(|()| Some(failure)),
        Err(failure) => return Err(stream.go_back(start, failure)),
    }
    printer.finish(context)?;
    stream.query.report(context);
    Ok(stream.store_place().err())
}

struct Stream<'a> {
    query: Query,
    format: ScanFormat,
    args: &'a Changes,
    context: &'a Context,
    columns: SchemaRef,
    /// The first snapshot that is not printed yet.
    next: u64,
    /// The same, as the table has it for the consumer.
    stored: Option<u64>,
}

impl<'a> Stream<'a> {
    fn open(query: Query, format: ScanFormat, args: &'a Changes, context: &'a Context) -> Result<Self> {
        let table = &query.table;
        let stored = args.consumer.as_ref().map(|id| table.consumer(id)).transpose()?.flatten();
        let next = match stored.or(args.from) {
            Some(next) => next,
            None => oldest_of(table, None)?.unwrap_or(1),
        };
        // A wrong flag or an expired start must fail before it leaves a consumer that holds back expiry.
        let newest = newest(table)?;
        let first = if args.follow {
            range(&query, next.min(newest + 1), next.min(newest))
        } else if stored.is_some() && args.to.is_some_and(|to| to < next) {
            range(&query, 1, 0)
        } else {
            range(&query, next, args.to.unwrap_or(newest))
        };
        let mut reader = first.limit(Some(1)).reader()?;
        reader.next().transpose()?;
        let mut stream = Self { columns: reader.schema(), query, format, args, context, next, stored };
        interrupt::defer();
        stream.store_place()?;
        Ok(stream)
    }

    fn print(&mut self, printer: &mut dyn Printer) -> Result<()> {
        // No snapshots, so that there is a header even if none follow.
        printer.print(&range(&self.query, 1, 0), self.context)?;
        let mut ticks = 1;
        loop {
            let end = match (self.args.to, self.args.follow) {
                (Some(to), false) => to,
                (to, _) => newest(&self.query.table)?.min(to.unwrap_or(u64::MAX)),
            };
            while self.next <= end {
                self.print_some(printer, end)?;
                ticks = 1;
            }
            if !self.args.follow || self.args.to.is_some_and(|to| self.next > to) {
                return Ok(());
            }
            for _ in 0..ticks {
                thread::sleep(TICK);
                self.check_cancelled()?;
            }
            ticks = MOST_TICKS.min(ticks * 2);
        }
    }

    fn print_some(&mut self, printer: &mut dyn Printer, end: u64) -> Result<()> {
        self.check_cancelled()?;
        // A consumer goes a snapshot at a time, so that a crash repeats at most one.
        let in_steps = self.args.consumer.is_some() && !matches!(self.format, ScanFormat::Table | ScanFormat::Parquet);
        let last = if in_steps { self.next } else { end };
        let query = range(&self.query, self.next, last);
        if self.format != ScanFormat::Jsonl && query.reader()?.schema() != self.columns {
            return Err(Failure::new(ErrorKind::Conflict, "the table's columns have changed")
                .hint(format!("start again from snapshot {}; --format jsonl can follow such a change", self.next)));
        }
        printer.print(&query, self.context)?;
        self.next = last + 1;
        // Parquet's rows are not out until the file ends.
        if self.format == ScanFormat::Parquet { Ok(()) } else { self.store_place() }
    }

    fn store_place(&mut self) -> Result<()> {
        if let Some(id) = self.args.consumer.as_ref().filter(|_| self.stored != Some(self.next)) {
            self.query.table.set_consumer(id, self.next)?;
            self.stored = Some(self.next);
        }
        Ok(())
    }

    /// Lets the next run print again what this one has cut short.
    fn go_back(&self, start: u64, failure: Failure) -> Failure {
        let options = self.context.options.clone().cancel(CancelToken::new());
        let table = Table::open(&self.args.target.table, &options);
        match self.args.consumer.as_ref().map(|id| table?.set_consumer(id, start)) {
            Some(Err(_)) => failure.hint(format!("the output is cut short; read again from snapshot {start}")),
            _ => failure,
        }
    }

    fn check_cancelled(&self) -> Result<()> {
        if self.context.cancel.is_cancelled() { Err(Failure::cancelled()) } else { Ok(()) }
    }
}

fn range(query: &Query, from: u64, to: u64) -> Query {
    query.clone().range(Some(from), Some(to))
}

/// 0 if there is no snapshot.
fn newest(table: &Table) -> Result<u64> {
    Ok(oldest_of(table, Some(1))?.unwrap_or(0))
}

/// The oldest of the newest `limit` snapshots.
fn oldest_of(table: &Table, limit: Option<u64>) -> Result<Option<u64>> {
    let log = table.log(&LogSettings { limit }.into())?;
    Ok(log.snapshots.last().map(|snapshot| snapshot.id))
}
