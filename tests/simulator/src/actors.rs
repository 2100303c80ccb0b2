//! What lakelet's users do, through the guest's public calls.

mod history;
mod statements;
pub mod traps;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use lakelet_contract::{CommitReport, Settings, Step};
use lakelet_guest::base::error::{ErrorKind, Result};
use lakelet_guest::model::types::{arrow_schema, parse_columns};
use lakelet_guest::ops::{self, Committer, Writer, compact, rescale};
use lakelet_guest::rows::convert::write_ipc;
use lakelet_guest::table::Table;
use lakelet_guest::write::RowFormat;
use serde_json::json;

use crate::altering::{await_copy, with_copy};
use crate::model::{Answer, Batch, Engine, Operation, Replaces, Row, Shape};
use crate::reading::{check_visible, read};
use crate::shapes::COLUMNS;
use crate::store::{Crash, Process};
use crate::world::{HOUR, MINUTE};

pub struct Actor {
    pub process: Process,
    shape: Shape,
    user: String,
    next_identifier: i64,
    branch: Option<String>,
    /// Kept from one operation to the next, until a crash.
    table: Option<Table>,
}

impl Actor {
    pub fn new(process: Process, shape: Shape, user: String) -> Self {
        Self { process, shape, user, next_identifier: 0, branch: None, table: None }
    }

    pub fn think(&self) {
        let mut world = self.process.world();
        let idle = world.faults.idle;
        let period = if world.chance(idle) { world.pick(&[200, MINUTE, HOUR]) } else { 1 };
        drop(world);
        self.process.sleep_until_next(period);
    }

    pub fn write_something(&mut self) {
        let choice = self.process.world().below(20);
        match choice {
            0..4 => drop(self.write_at_once(self.new_write(None))),
            4..8 => self.write_checkpoint(),
            8..12 => self.prepare(),
            12..17 => self.commit_messages(),
            17..19 => self.abort_a_message(),
            _ if self.shape.overwrites => self.truncate(),
            _ => self.compact(),
        }
    }

    pub fn clean(&mut self) {
        let age = self.process.world().pick(&["0", "0", "1min", "1d"]);
        self.perform(Operation::default(), |table, _| {
            ops::clean(table, Settings::default().with("older-than", age)).map(|_| Answer::None)
        });
    }

    pub fn compact(&mut self) {
        let full = self.process.world().chance(0.4);
        self.perform(Operation::default(), |table, _| {
            compact(table, Settings::default().with("full", full), None, None).map(|_| Answer::None)
        });
    }

    /// Does nothing to a table that has no count of buckets.
    pub fn rescale(&mut self) {
        let count = self.process.world().pick(&[1, 2, 3]);
        self.perform(Operation::default(), |table, actor| {
            if table.schema().options.text("bucket").is_some() {
                let report = rescale(table, Settings::default().with("buckets", count), None, None)?;
                actor.process.world().count("rescales", report.snapshot.is_some().into());
            }
            Ok(Answer::None)
        });
    }

    pub fn read(&mut self) {
        self.perform(Operation::default(), |table, _| match table.head()?.id() {
            0 => Ok(Answer::None),
            snapshot => read(table, snapshot),
        });
    }

    fn new_batch(&self, partition: Option<i64>) -> usize {
        let mut world = self.process.world();
        let (number, rows) = (world.batches.len(), world.pick(&[0, 1, 1, 2, 3, 3, 4, 6]));
        let row = |place: usize| {
            let partition = partition.unwrap_or(if self.shape.partitioned { world.below(2) as i64 } else { 0 });
            (
                (partition, world.below(5) as i64, (number * 10 + place) as i64),
                self.shape.engine == Engine::Deduplicate && world.chance(0.2),
            )
        };
        let batch = (0..rows).map(row).collect();
        world.batches.push(batch);
        number
    }

    fn new_write(&self, series: Option<(String, i64)>) -> Operation {
        let replaces = match self.process.world().below(20) {
            _ if !self.shape.overwrites => Replaces::Nothing,
            0 => Replaces::Table,
            1 => Replaces::Touched,
            2 if self.shape.partitioned => Replaces::Partition(1),
            _ => Replaces::Nothing,
        };
        let batch = self.new_batch((replaces == Replaces::Partition(1)).then_some(1));
        Operation { batches: vec![batch], replaces, series, ..Operation::default() }
    }

    fn next_series(&mut self) -> Option<(String, i64)> {
        self.next_identifier += 1;
        Some((self.user.clone(), self.next_identifier))
    }

    /// Writes a batch in two calls, as a long write would.
    fn writer_of(&self, table: &Table, batch: usize, settings: Settings, has_kinds: bool) -> Result<Writer> {
        await_copy(table, batch)?;
        // Only some batches have the columns that repeat their values.
        let settings = settings.with("missing-columns", "null");
        let settings = if has_kinds { settings.with("row-kind-column", "kind") } else { settings };
        let mut writer = Writer::new(table, settings, None, None)?;
        let rows: Batch = self.process.world().batches[batch].clone();
        if rows.is_empty() {
            let columns = parse_columns(&format!("{COLUMNS}{}", if has_kinds { ", kind STRING" } else { "" }))?;
            writer.write(RowFormat::Arrow, write_ipc(&arrow_schema(&columns), &[])?)?;
        }
        for part in rows.chunks(3) {
            let line = |&((p, k, v), deletes): &(Row, bool)| {
                let mut row = json!({"p": p, "k": k, "v": v});
                if has_kinds {
                    row["kind"] = if deletes { "-D" } else { "+I" }.into();
                }
                format!("{}\n", with_copy(row, batch))
            };
            writer.write(RowFormat::JsonLines, part.iter().map(line).collect::<String>().into_bytes())?;
        }
        Ok(writer)
    }

    fn write_at_once(&mut self, operation: Operation) -> Answer {
        let (batch, (committer, commit)) = (operation.batches[0], settings_of(&operation));
        let leased = self.process.world().chance(0.2);
        self.perform(operation, |table, actor| {
            let settings = if leased { Settings::default().with("ttl", "1min") } else { Settings::default() };
            let mut writer = actor.writer_of(table, batch, settings, true)?;
            Ok(actor.committed(&Committer::new(table, committer)?.commit_writer(&mut writer, commit)?))
        })
    }

    /// Repeats the write until it is acknowledged, and sometimes after that.
    fn write_checkpoint(&mut self) {
        let keys = self.process.world().pick(&[0, 0, 1, 40]);
        let series = if keys == 0 { self.next_series() } else { None };
        let mut operation = self.new_write(series);
        operation.keys = (0..keys).map(|key| format!("{:?}/{key}", operation.batches)).collect();
        for _ in 0..4 {
            let answer = self.write_at_once(operation.clone());
            // An empty write records no identifier, so it is not a repeat the second time.
            if matches!(answer, Answer::Committed { snapshot, .. } if snapshot.is_none() || self.process.world().chance(0.7))
            {
                break;
            }
        }
        let (user, log) = (self.user.clone(), self.process.world().log.len());
        self.perform(Operation::default(), |table, _| {
            let identifier = Committer::new(table, Settings::default().with("user", &user))?.last_identifier()?;
            Ok(Answer::LastIdentifier { user, identifier, log })
        });
    }

    fn prepare(&mut self) {
        let batch = self.new_batch(None);
        let (ttl, worker) = {
            let mut world = self.process.world();
            (world.pick(&["1min", "3h", "1d"]), world.below(2))
        };
        self.perform(Operation::default(), |table, actor| {
            let (pieces, _) = actor
                .writer_of(table, batch, Settings::default().with("ttl", ttl).with("worker", worker), true)?
                .prepare()?;
            actor.process.world().mailbox.push((batch, pieces.concat()));
            Ok(Answer::None)
        });
    }

    /// Recent ones, so that actors often hold the same.
    fn some_messages(&self, most: usize) -> (Vec<usize>, Vec<Vec<u8>>) {
        let mut world = self.process.world();
        let waiting = world.mailbox.len();
        let count = if waiting == 0 { 0 } else { 1 + world.below(most) };
        let message = |_| {
            let place = waiting - 1 - world.below(waiting.min(3));
            world.mailbox[place].clone()
        };
        (0..count).map(message).unzip()
    }

    fn commit_messages(&mut self) {
        let (batches, messages) = self.some_messages(3);
        let named = self.process.world().chance(0.3);
        let overwrites = self.shape.overwrites && self.process.world().chance(0.1) && !messages.is_empty();
        let replaces = if overwrites { Replaces::Touched } else { Replaces::Nothing };
        let operation = Operation {
            batches,
            replaces,
            series: if named { self.next_series() } else { None },
            ..Operation::default()
        };
        let (committer, commit) = settings_of(&operation);
        self.perform(operation, |table, actor| {
            Ok(actor.committed(&Committer::new(table, committer)?.commit(&messages, commit)?))
        });
    }

    fn abort_a_message(&mut self) {
        let (batches, messages) = self.some_messages(1);
        let Some(&batch) = batches.first() else { return };
        self.perform(Operation::default(), |table, actor| {
            let was_committed = Committer::new(table, Settings::default())?.abort(&messages)?.committed == 1;
            Ok(Answer::Aborted { batch, was_committed, log: actor.process.world().log.len() })
        });
    }

    fn truncate(&mut self) {
        let replaces = if self.shape.partitioned { Replaces::Partition(0) } else { Replaces::Table };
        let settings =
            if self.shape.partitioned { Settings::default().with("partition.p", 0) } else { Settings::default() };
        let operation = Operation { replaces, ..Operation::default() };
        self.perform(operation, |table, actor| {
            Ok(actor.committed(&Committer::new(table, Settings::default())?.truncate(settings)?))
        });
    }

    fn committed(&self, report: &CommitReport) -> Answer {
        if let Some(snapshot) = report.snapshot.filter(|_| report.visible && self.branch.is_none()) {
            check_visible(&self.process.observer(), snapshot).unwrap();
        }
        let (mut world, duplicate) = (self.process.world(), report.duplicate);
        world.count(if duplicate { "repeats recognised" } else { "commits acknowledged" }, 1);
        world.count("files rebased", report.profile.files_rebased);
        world.count(
            "snapshots expired",
            report.expiry.as_ref().and_then(Step::done).map_or(0, |expiry| expiry.snapshots),
        );
        world.count("retries", report.profile.retries);
        Answer::Committed { snapshot: report.snapshot, duplicate }
    }

    /// Records an operation and its answer, for the model to judge.
    pub fn perform(&mut self, operation: Operation, work: impl FnOnce(&Table, &Self) -> Result<Answer>) -> Answer {
        let changes_rows = !operation.batches.is_empty() || operation.replaces != Replaces::Nothing;
        let place = {
            let mut world = self.process.world();
            world.operations.push(Operation { branch: self.branch.clone(), ..operation });
            world.operations.len() - 1
        };
        self.process.work_on(place);
        let kept = self.table.take();
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let table = kept.map_or_else(|| self.process.open(self.branch.as_deref().unwrap_or("main")), Ok)?;
            let answer = work(&table, self);
            self.table = Some(table);
            answer
        }));
        let mut world = self.process.world();
        if world.trace {
            println!("{}: operation {place} {:?} gave {:?}", self.user, world.operations[place], outcome.as_ref().ok());
        }
        let answer = match outcome {
            Ok(Ok(answer)) => answer,
            Ok(Err(error)) => {
                let event = match error.kind {
                    ErrorKind::UnknownOutcome => "unknown outcomes",
                    ErrorKind::Conflict => "refusals",
                    ErrorKind::InvalidInput if error.message.contains("outside the overwrite") => "refusals",
                    ErrorKind::InvalidInput if error.message.contains("an overwrite with only deletes") => "refusals",
                    ErrorKind::InvalidInput if error.message.contains("delete the branch first") => "refusals",
                    ErrorKind::InvalidInput | ErrorKind::Unsupported
                        if error.place.option.is_some()
                            && world.operations[place].statement.as_ref().is_some_and(|it| it.may_be_refused) =>
                    {
                        "statements that the table cannot take"
                    }
                    ErrorKind::Storage | ErrorKind::Cancelled => "failed operations",
                    ErrorKind::Corrupt | ErrorKind::NotFound if self.shape.expires => "failed operations",
                    _ => panic!("operation {place} failed with {:?}: {error}", error.kind),
                };
                world.count(event, 1);
                if changes_rows && error.kind != ErrorKind::UnknownOutcome { Answer::Failed } else { Answer::None }
            }
            Err(panic) if panic.is::<Crash>() => Answer::None,
            Err(panic) => resume_unwind(panic),
        };
        world.operations[place].answer = answer.clone();
        answer
    }
}

/// For the committer, and for its commit.
fn settings_of(operation: &Operation) -> (Settings, Settings) {
    let commit = match operation.replaces {
        Replaces::Nothing | Replaces::WithSnapshot(_) => Settings::default(),
        Replaces::Table => Settings::default().with("overwrite", "table"),
        Replaces::Touched => Settings::default().with("overwrite", "dynamic"),
        Replaces::Partition(partition) => Settings::default().with("overwrite", true).with("partition.p", partition),
    };
    let commit = operation.keys.iter().fold(commit, |commit, key| commit.with("key", key));
    match &operation.series {
        Some((user, identifier)) => (Settings::default().with("user", user), commit.with("identifier", identifier)),
        None => (Settings::default(), commit),
    }
}
