//! Copies tables, each in one commit that also stores the position at which it was read.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, RecvTimeoutError, Sender, SyncSender};
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;

use super::commit::Done;
use super::rows::{self, Rows};
use super::shape::{Checkpoint, Stored};
use super::{Part, Reading, Server, Shape, Snapshot, reconcile};
use crate::contract::columns_sql;
use crate::mirror::warehouse::side_by_side;
use crate::mirror::{Run, outage, spawn};
use crate::{Error, ErrorKind, Result, Table, Writer};

/// The most connections that read at once, to spare the source.
const MOST_READERS: usize = 8;

pub struct Order {
    pub place: usize,
    pub name: String,
    pub shape: Shape,
    /// Whether the user has asked for it, so that columns may be made anew.
    pub is_replaced: bool,
}

pub struct Copier<'a> {
    pub run: &'a Run,
    pub source: &'a str,
    pub slot: &'a str,
}

/// What one of several copies may use.
#[derive(Clone, Copy)]
struct Share {
    readers: usize,
    memory: u64,
}

impl Copier<'_> {
    pub fn copy_all(&self, server: &dyn Server, mut orders: Vec<Order>, done: &Sender<Done>) {
        orders.sort_by_key(|order| std::cmp::Reverse(order.shape.facts.bytes));
        // The source and the writers need cores too.
        let threads = self.run.options.thread_count().clamp(2, MOST_READERS);
        let at_once = threads.min(orders.len()).clamp(1, MOST_READERS / 2);
        let share = Share { readers: threads.div_ceil(2), memory: self.run.mirror.memory / at_once as u64 };
        let snapshot = server.snapshot(self.slot);
        side_by_side(&orders, at_once, |order| {
            let started = Instant::now();
            let copied = snapshot.as_ref().map_err(Error::clone).and_then(|it| self.copy(&**it, order, share));
            // Nobody listens once the run has failed.
            let _ = done.send(Done::Copied(order.place, copied, started.elapsed()));
        });
    }

    fn copy(&self, snapshot: &dyn Snapshot, order: &Order, share: Share) -> Result<Stored> {
        let (mut as_text, Run { warehouse, monitor, .. }) = (BTreeSet::new(), self.run);
        loop {
            self.run.check_cancelled()?;
            let (reading, mut may_replace) = (snapshot.open(&order.shape, share.readers)?, order.is_replaced);
            let (shape, mut is_stored) = (reading.shape.clone(), false);
            let copied = warehouse.with_table(&order.name, |found| {
                let stored = found.as_ref().map(Stored::of).transpose()?.unwrap_or_default();
                (is_stored, may_replace) = (found.is_some(), may_replace || !stored.has_snapshot);
                let table = match found {
                    Some(table) => reconcile::for_copy(table, &shape, &as_text, may_replace).map(|()| table)?,
                    None => {
                        let columns = columns_sql(&reconcile::columns_of(&shape, &as_text));
                        found.insert(warehouse.create(&order.name, columns, reconcile::definition_of(&shape))?)
                    }
                };
                self.load(table, (&order.name, &stored), reading, share.memory)?;
                Stored::of(table)
            });
            let Some((error, column)) = copied.as_ref().err().and_then(|error| Some((error, misfit(error, &shape)?)))
            else {
                return copied;
            };
            if is_stored && shape.key.contains(&column) {
                return Err(reconcile::key_too_narrow(&column, error));
            }
            let cause = format!("column {column}: {}", error.message());
            if !may_replace || !as_text.insert(column) {
                return Err(Error::invalid(format!("{cause}; --copy-again {} makes that column text", shape.name)));
            }
            monitor.warn(&format!("{}: {cause}; the column will be text, so that it loses nothing", order.name));
        }
    }

    fn load(&self, table: &Table, (name, stored): (&str, &Stored), reading: Reading, memory: u64) -> Result<()> {
        let (Reading { shape, position, parts }, monitor) = (reading, &self.run.monitor);
        let mut writer = table.writer(&rows::writer_settings(memory, false).into())?;
        let (sender, batches) = mpsc::sync_channel(parts.len() + 1);
        let reader = |part| {
            let (shape, sender) = (shape.clone(), sender.clone());
            spawn("copy", move || read(part, &shape, &sender).unwrap_or_else(|error| drop(sender.send(Err(error)))))
        };
        // After a failure nobody waits for them. They end with their next batch.
        let readers = parts.into_iter().map(reader).collect::<Result<Vec<_>>>()?;
        drop(sender);
        monitor.table(name, |status| status.rows_copied = 0);
        while let Some(batch) = next_batch(&batches, &mut writer)? {
            writer.write_owned(&batch)?;
            monitor.table(name, |status| status.rows_copied += batch.num_rows() as u64);
        }
        // A reader that panicked has closed the queue too, but has not read everything.
        if readers.into_iter().any(|reader| reader.join().is_err()) {
            return Err(Error::new(ErrorKind::Internal, "reading the table failed"));
        }
        let positions = stored.moving_to(&Checkpoint::new(self.source, self.slot, position, shape).to_text()?);
        let report = self.run.warehouse.commit(table, &mut writer, positions, stored.has_snapshot)?;
        monitor.committed(name, 0, &report);
        monitor.note(&format!("Copied {name}: {} {}.", report.rows, if report.rows == 1 { "row" } else { "rows" }));
        Ok(())
    }
}

/// While it waits, it keeps the transaction alive and notices a cancellation.
fn next_batch(batches: &mpsc::Receiver<Result<RecordBatch>>, writer: &mut Writer) -> Result<Option<RecordBatch>> {
    loop {
        match batches.recv_timeout(Duration::from_millis(100)) {
            Ok(batch) => return batch.map(Some),
            Err(RecvTimeoutError::Timeout) => writer.keep_alive()?,
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
        }
    }
}

fn read(part: Part, shape: &Shape, batches: &SyncSender<Result<RecordBatch>>) -> Result<()> {
    let mut rows = Rows::new(shape);
    let send = |rows: &mut Rows| match rows.take()? {
        Some(batch) => batches.send(rows::named(&batch, shape)).map_err(|_| outage("the copy was given up")),
        None => Ok(()),
    };
    part(&mut |cells| {
        if cells.len() != shape.columns.len() {
            return Err(outage("the source has sent a row with another count of columns"));
        }
        rows.add(cells);
        if rows.is_full() { send(&mut rows) } else { Ok(()) }
    })?;
    send(&mut rows)
}

/// The column with a value that its type cannot hold, such as an infinite date, if that is what went wrong.
fn misfit(error: &Error, shape: &Shape) -> Option<String> {
    let path = error.column().filter(|_| error.kind() == ErrorKind::InvalidInput && error.row().is_some())?;
    let column = shape.named(path).or_else(|| shape.named(path.rsplit_once('[')?.0))?;
    (column.kind != "STRING").then(|| column.name.clone())
}
