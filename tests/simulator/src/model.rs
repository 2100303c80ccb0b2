//! What each snapshot must hold, and what each answer must mean. It shares no code with the guest.

use std::collections::{BTreeMap, BTreeSet};

use crate::statement::{Counts, Statement};

/// A partition, a key and a value.
pub type Row = (i64, i64, i64);

/// The rows of one transaction, each with whether it is a delete.
pub type Batch = Vec<(Row, bool)>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Append,
    Deduplicate,
    FirstRow,
    Sum,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Buckets {
    /// For an append table, perhaps none.
    Fixed,
    Dynamic,
    CrossPartition,
    Postponed,
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub engine: Engine,
    pub buckets: Buckets,
    pub partitioned: bool,
    /// Whether anyone overwrites or truncates, which no changelog shows.
    pub overwrites: bool,
    /// Whether snapshots expire, after which less can be known.
    pub expires: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Replaces {
    #[default]
    Nothing,
    Table,
    Touched,
    Partition(i64),
    /// A rollback.
    WithSnapshot(u64),
}

/// One call, and what it would do to the table. Barriers and compactions do nothing.
#[derive(Clone, Debug, Default)]
pub struct Operation {
    pub batches: Vec<usize>,
    pub replaces: Replaces,
    pub series: Option<(String, i64)>,
    /// Idempotency keys, which only repeats of this operation share.
    pub keys: Vec<String>,
    /// It takes the place of an ordinary write of the batch.
    pub statement: Option<Statement>,
    pub branch: Option<String>,
    pub answer: Answer,
}

#[derive(Clone, Debug, Default)]
pub enum Answer {
    /// It crashed, said that it does not know, or promises nothing about rows.
    #[default]
    None,
    Committed {
        snapshot: Option<u64>,
        duplicate: bool,
    },
    /// Of a statement that is no repeat, when the log had this many snapshots.
    Changed {
        snapshot: Option<u64>,
        counts: Counts,
        log: usize,
    },
    Failed,
    /// Of one batch, when the log had this many snapshots.
    Aborted {
        batch: usize,
        was_committed: bool,
        log: usize,
    },
    /// A user's last identifier, asked when the log had at least this many snapshots.
    LastIdentifier {
        user: String,
        identifier: Option<i64>,
        log: usize,
    },
    Read {
        snapshot: u64,
        rows: Vec<Row>,
    },
}

pub struct Model {
    /// The sorted rows of each snapshot, from the empty table at 0.
    pub states: Vec<Vec<Row>>,
    batch_landed: BTreeMap<usize, u64>,
    series_landed: BTreeMap<(String, i64), u64>,
}

impl Model {
    pub fn replay(shape: Shape, batches: &[Batch], operations: &[Operation], log: &[usize]) -> Result<Self, String> {
        let mut model =
            Self { states: vec![Vec::new()], batch_landed: BTreeMap::new(), series_landed: BTreeMap::new() };
        for (snapshot, operation) in (1..).zip(log.iter().map(|&operation| &operations[operation])) {
            if let Some(series @ (user, identifier)) = &operation.series {
                if model.series_landed.keys().any(|(other, earlier)| other == user && earlier >= identifier) {
                    return Err(format!("snapshot {snapshot} repeats or lowers the identifier of {series:?}"));
                }
                model.series_landed.insert(series.clone(), snapshot);
            }
            let mut fresh = operation.batches.clone();
            fresh.retain(|&batch| {
                !model.batch_landed.contains_key(&batch) && model.batch_landed.insert(batch, snapshot).is_none()
            });
            if fresh.is_empty() && !operation.batches.is_empty() {
                return Err(format!("snapshot {snapshot} commits {:?} again", operation.batches));
            }
            let changes: Batch = fresh.into_iter().flat_map(|batch| batches[batch].clone()).collect();
            let before = if let Replaces::WithSnapshot(earlier) = operation.replaces { earlier } else { snapshot - 1 };
            let rows = model.states[before as usize].clone();
            model.states.push(match &operation.statement {
                Some(statement) if !statement.is_only_recorded => statement.apply(shape, &rows, &changes).0,
                Some(statement) if !model.was_idle(shape, statement, &changes, before as usize) => {
                    return Err(format!("snapshot {snapshot} changes no row, though {statement:?} matched some"));
                }
                Some(_) => rows,
                None => apply(shape, rows, operation.replaces, &changes),
            });
        }
        Ok(model)
    }

    /// Whether the statement would have changed nothing at some snapshot from its start until `last`.
    fn was_idle(&self, shape: Shape, statement: &Statement, source: &Batch, last: usize) -> bool {
        self.states[statement.began..=last].iter().any(|rows| statement.apply(shape, rows, source).0 == *rows)
    }

    pub fn check_answers(
        &self,
        shape: Shape,
        batches: &[Batch],
        operations: &[Operation],
        log: &[usize],
    ) -> Result<(), String> {
        for (place, operation) in operations.iter().enumerate() {
            let made = log.iter().position(|&maker| maker == place).map(|place| place as u64 + 1);
            let landed = |batch: &usize| self.batch_landed.get(batch).copied();
            let in_series = operation.series.as_ref().and_then(|series| self.series_landed.get(series)).copied();
            let holds = match &operation.answer {
                Answer::None => true,
                Answer::Changed { snapshot, counts, log } => {
                    let (statement, source) = (operation.statement.as_ref().unwrap(), &batches[operation.batches[0]]);
                    made == *snapshot
                        && match made.filter(|_| !statement.is_only_recorded) {
                            Some(made) => {
                                let expected = statement.apply(shape, &self.states[made as usize - 1], source).1;
                                expected.is_none_or(|expected| expected == *counts)
                            }
                            None => self.was_idle(shape, statement, source, *log),
                        }
                }
                Answer::Failed => made.is_none(),
                Answer::Committed { snapshot, duplicate: true } if in_series.is_some() && *snapshot == in_series => {
                    made.is_none()
                }
                Answer::Committed { snapshot, duplicate } => {
                    let rows_landed =
                        operation.batches.iter().all(|batch| batches[*batch].is_empty() || landed(batch).is_some());
                    let is_of_a_batch = operation.batches.iter().any(|batch| landed(batch) == *snapshot);
                    let repeats = made.is_none() && (is_of_a_batch || shape.expires && snapshot.is_none());
                    rows_landed && if *duplicate { repeats } else { made == *snapshot }
                }
                Answer::Aborted { batch, was_committed: true, .. } => landed(batch).is_some(),
                Answer::Aborted { batch, log, .. } => landed(batch).is_none_or(|at| shape.expires && at <= *log as u64),
                Answer::LastIdentifier { user, identifier, log } => {
                    let own = || self.series_landed.iter().filter(|((other, _), _)| other == user);
                    let at_least =
                        own().filter(|(_, at)| **at <= *log as u64).map(|((_, identifier), _)| *identifier).max();
                    *identifier >= at_least
                        && identifier.is_none_or(|said| own().any(|((_, landed), _)| *landed == said))
                }
                Answer::Read { snapshot, rows } => self.states.get(*snapshot as usize) == Some(rows),
            };
            if !holds {
                return Err(format!(
                    "operation {place} made snapshot {made:?}, which belies its answer: {operation:?}"
                ));
            }
        }
        Ok(())
    }
}

pub fn apply(shape: Shape, mut rows: Vec<Row>, replaces: Replaces, changes: &Batch) -> Vec<Row> {
    let partition = |row: &Row| if shape.partitioned { row.0 } else { 0 };
    let touched: BTreeSet<_> = changes.iter().map(|(row, _)| partition(row)).collect();
    rows.retain(|row| match replaces {
        Replaces::Nothing | Replaces::WithSnapshot(_) => true,
        Replaces::Table => false,
        Replaces::Touched => !touched.contains(&partition(row)),
        Replaces::Partition(replaced) => row.0 != replaced,
    });
    for &(row, deletes) in changes {
        let is_same_key = |old: &Row| old.1 == row.1 && (old.0 == row.0 || shape.buckets == Buckets::CrossPartition);
        let place = rows.iter().position(|old| shape.engine != Engine::Append && is_same_key(old));
        let merged = match (place.map(|place| rows.swap_remove(place)), shape.engine) {
            _ if deletes => None,
            (Some(old), Engine::FirstRow) => Some(old),
            (Some(old), Engine::Sum) => Some((old.0, old.1, old.2 + row.2)),
            _ => Some(row),
        };
        rows.extend(merged);
    }
    rows.sort_unstable();
    rows
}
