//! What a delete, an update, a merge or an overwrite by a condition does to the model's rows.

use crate::model::{Batch, Buckets, Engine, Replaces, Row, Shape, apply};

/// What an update adds to a value. It is odd, and above all that writers give.
pub const STEP: i64 = 100_001;
/// The values of a merge's source begin here.
pub const MERGED: i64 = STEP * 10_000;

/// Of the updated, the inserted and the deleted rows.
pub type Counts = [u64; 3];

#[derive(Clone, Debug)]
pub struct Statement {
    pub action: Action,
    pub condition: Condition,
    /// How many snapshots there were when it began.
    pub began: usize,
    /// Whether the table's options may forbid it.
    pub may_be_refused: bool,
    /// Whether its snapshot holds only its identifier or key, since it found nothing to change.
    pub is_only_recorded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Delete,
    Update,
    /// To the other partition.
    Move,
    Overwrite,
    /// A merge without clauses.
    Upsert,
    /// It deletes the matched rows of key 0, adds to the other matched ones that pass the condition, and inserts the
    /// rows of keys below 4. With `deletes_missing`, it deletes the rows that pass the condition and match none.
    Merge {
        deletes_missing: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Condition {
    pub partition: Option<i64>,
    pub keys: Option<(i64, i64)>,
    /// What is left of the value divided by two.
    pub parity: Option<i64>,
}

/// The value that an ordinary write gave a row, unless a merge gave it another.
pub fn as_written(value: i64) -> Option<i64> {
    (value < MERGED).then_some(value % STEP)
}

pub fn is_same_key(shape: Shape, one: &Row, other: &Row) -> bool {
    one.1 == other.1 && (one.0 == other.0 || shape.buckets == Buckets::CrossPartition)
}

impl Condition {
    pub fn holds(&self, &(p, k, v): &Row) -> bool {
        self.partition.is_none_or(|partition| p == partition)
            && self.keys.is_none_or(|(least, greatest)| (least..=greatest).contains(&k))
            && self.parity.is_none_or(|parity| v % 2 == parity)
    }

    /// `side` goes before each column's name.
    pub fn sql(&self, side: &str) -> String {
        let tests = [
            self.partition.map(|partition| format!("{side}p = {partition}")),
            self.keys.map(|(least, greatest)| format!("{side}k BETWEEN {least} AND {greatest}")),
            self.parity.map(|parity| format!("{side}v % 2 = {parity}")),
        ];
        tests.into_iter().flatten().reduce(|all, test| format!("{all} AND {test}")).unwrap_or("true".into())
    }
}

impl Statement {
    /// Gives the sorted rows, and the counts unless they are up to the table's engine.
    pub fn apply(&self, shape: Shape, before: &[Row], source: &Batch) -> (Vec<Row>, Option<Counts>) {
        if self.action == Action::Upsert && matches!(shape.engine, Engine::Sum | Engine::FirstRow) {
            return (apply(shape, before.to_vec(), Replaces::Nothing, source), None);
        }
        let (mut rows, [mut updated, mut deleted]) = (Vec::new(), [0, 0]);
        for row @ &(p, k, v) in before {
            let given = source.iter().map(|(given, _)| *given).find(|given| is_same_key(shape, given, row));
            let after = match (self.action, given, self.condition.holds(row)) {
                (Action::Delete | Action::Overwrite, _, true) => None,
                (Action::Update, _, true) => Some((p, k, v + STEP)),
                (Action::Move, _, true) => Some((1 - p, k, v)),
                (Action::Upsert, Some(given), _) => Some(given),
                (Action::Merge { .. }, Some(_), _) if k == 0 => None,
                (Action::Merge { .. }, Some(_), true) => Some((p, k, v + STEP)),
                (Action::Merge { deletes_missing: true }, None, true) => None,
                _ => Some(*row),
            };
            deleted += u64::from(after.is_none());
            updated += u64::from(after.is_some_and(|after| after != *row));
            rows.extend(after);
        }
        let mut new = source.clone();
        if self.action != Action::Overwrite {
            new.retain(|(given, _)| !before.iter().any(|row| is_same_key(shape, given, row)));
            new.retain(|(given, _)| self.action == Action::Upsert || given.1 < 4);
        }
        let is_counted = self.action != Action::Overwrite || shape.engine == Engine::Append;
        (apply(shape, rows, Replaces::Nothing, &new), is_counted.then_some([updated, new.len() as u64, deleted]))
    }
}
