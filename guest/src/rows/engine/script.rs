//! What each row does to a column, and the loop that has a function do it.

use super::RowAt;
use crate::base::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// The row's value takes the place of all before it, with no function applied.
    Restart,
    Add,
    Retract,
    /// The row's sequence is below that of its group.
    AddLate,
    RetractLate,
}

/// Steps for columns that move together, key after key.
#[derive(Default)]
pub struct Script {
    pub rows: Vec<RowAt>,
    actions: Vec<Action>,
    /// Where the steps of each key end.
    ends: Vec<usize>,
}

/// Which actions reach a column's function.
#[derive(Clone, Copy, Debug, Default)]
pub struct ActionFilter {
    pub skips_late_rows: bool,
    pub skips_retractions: bool,
    /// A late value goes after the stored one, not before it.
    pub appends_late_rows: bool,
}

/// A function at work on one column. `None` is null.
pub trait Reducer {
    type Value;

    /// The value of a step's row.
    fn load(&self, step: usize) -> Option<Self::Value>;

    fn add(&mut self, earlier: Option<Self::Value>, later: Option<Self::Value>) -> Result<Option<Self::Value>>;

    /// Called only if the function says that it retracts.
    fn retract(&self, _held: Option<Self::Value>, _gone: Option<Self::Value>) -> Result<Option<Self::Value>> {
        Err(Error::internal("this function has no retraction"))
    }

    /// Takes the result for one key.
    fn finish(&mut self, value: Option<Self::Value>) -> Result<()>;
}

impl Script {
    pub fn push(&mut self, action: Action, row: RowAt) {
        self.actions.push(action);
        self.rows.push(row);
    }

    pub fn end_key(&mut self) {
        self.ends.push(self.rows.len());
    }

    pub fn keys(&self) -> usize {
        self.ends.len()
    }

    /// The index of the first key that has a retraction.
    pub fn first_retraction(&self) -> Option<usize> {
        let step = self.actions.iter().position(|action| matches!(action, Action::Retract | Action::RetractLate))?;
        Some(self.ends.partition_point(|&end| end <= step))
    }

    /// An error's row is the index of its key.
    pub fn play<R: Reducer>(&self, action_filter: ActionFilter, reducer: &mut R) -> Result<()> {
        let mut start = 0;
        for (key, &end) in self.ends.iter().enumerate() {
            let value = (start..end).try_fold(None, |held, step| match self.actions[step] {
                Action::Restart => Ok(reducer.load(step)),
                Action::AddLate | Action::RetractLate if action_filter.skips_late_rows => Ok(held),
                Action::Retract | Action::RetractLate if action_filter.skips_retractions => Ok(held),
                Action::Retract | Action::RetractLate => reducer.retract(held, reducer.load(step)),
                Action::AddLate if !action_filter.appends_late_rows => reducer.add(reducer.load(step), held),
                Action::Add | Action::AddLate => reducer.add(held, reducer.load(step)),
            });
            value.and_then(|value| reducer.finish(value)).map_err(|error| error.at_index(key))?;
            start = end;
        }
        Ok(())
    }
}
