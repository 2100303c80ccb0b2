//! Whether a merge can fail, judged by the statistics of its files alone.

use super::function::Function;
use super::number::{self, Exactness};
use super::rules::{Column, Rules, UNGROUPED};
use super::{Aggregator, DELETE};

/// What is known of a file.
pub struct Summary {
    /// One for each of the table's columns, unless the engine has no use for statistics.
    pub columns: Vec<Extent>,
    pub retracts: bool,
    /// The most rows that it has for one key.
    pub versions: u64,
}

/// What is known of a column in a file. The default is nothing.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    /// No value lies outside these, which are unscaled for a decimal.
    pub bounds: Option<(i128, i128)>,
    pub is_filled: bool,
}

impl Aggregator {
    pub fn uses_statistics(&self) -> bool {
        self.0.values().any(|(_, column)| column.exactness().is_some() || !column.field.data_type.nullable)
    }

    /// False if every key's rows merge, in any order and grouping. A key is in at most one file of each run.
    /// Values that no merge takes are refused by `check_values`, and so not looked for.
    pub fn may_fail(&self, runs: &[Vec<Summary>]) -> bool {
        let rules = &self.0;
        // Writers store no such retraction, so it is from before an option changed.
        let has_refusal = runs.iter().flatten().any(|file| file.retracts)
            && (rules.ignore_delete || rules.check_retraction(DELETE).is_err());
        has_refusal
            || rules
                .values()
                .any(|(place, column)| column.may_overflow(place, runs) || rules.may_become_null(place, runs))
    }
}

impl Rules {
    fn values(&self) -> impl Iterator<Item = (usize, &Column)> {
        self.columns.iter().enumerate().filter(|(place, _)| !self.key.contains(place))
    }

    fn may_become_null(&self, place: usize, runs: &[Vec<Summary>]) -> bool {
        let (column, files) = (&self.columns[place], || runs.iter().flatten());
        if column.field.data_type.nullable {
            return false;
        }
        let is_filled = |&place: &usize| {
            !self.columns[place].field.data_type.nullable || files().all(|file| file.columns[place].is_filled)
        };
        // A group skips rows without a sequence, and `listagg` skips blank texts.
        let group = column.script.checked_sub(UNGROUPED + 1).map(|group| &self.groups[group]);
        group.is_some_and(|group| !group.sequence.iter().any(is_filled))
            || matches!(column.function, Function::Listagg { .. })
            || files().any(|file| file.retracts && !file.columns[place].is_filled)
    }
}

impl Column {
    fn exactness(&self) -> Option<Exactness> {
        number::exactness(&self.field.data_type.kind)
            .filter(|_| matches!(self.function, Function::Sum | Function::Product))
    }

    fn may_overflow(&self, place: usize, runs: &[Vec<Summary>]) -> bool {
        let Some(Exactness { range, unit }) = self.exactness() else { return false };
        let retracts = |file: &Summary| file.retracts && !self.action_filter.skips_retractions;
        // Each run's least and greatest term, and how many it gives a key.
        let terms = |run: &Vec<Summary>| {
            run.iter().try_fold((0, 0, 0), |(low, high, count): (i128, i128, u64), file| {
                let (least, greatest) = file.columns[place].bounds?;
                let (low, high) = (low.min(least), high.max(greatest));
                let count = count.max(file.versions);
                Some(if retracts(file) {
                    (low.min(-high), high.max(low.checked_neg()?), count)
                } else {
                    (low, high, count)
                })
            })
        };
        let Some(terms) = runs.iter().map(terms).collect::<Option<Vec<_>>>() else { return true };
        let fits = |value: Option<i128>| value.filter(|value| range.contains(value));
        if matches!(self.function, Function::Sum) {
            let add = |sum: i128, term: i128, count: u64| fits(sum.checked_add(term.checked_mul(count.into())?));
            let sums = terms.iter().try_fold((0, 0), |(least, greatest), &(low, high, count)| {
                add(least, low, count).zip(add(greatest, high, count))
            });
            return sums.is_none();
        }
        let unit = unit.unwrap_or(1);
        let factors = terms.iter().map(|&(low, high, count)| (high.max(low.saturating_neg()), count));
        let product = factors.filter(|&(factor, _)| factor > unit).try_fold(unit, |product, (factor, count)| {
            (0..count)
                .try_fold(product, |product, _| fits(Some(product.checked_mul(factor)?.checked_add(unit - 1)? / unit)))
        });
        // A division can fail whatever the sizes.
        product.is_none() || runs.iter().flatten().any(retracts)
    }
}
