//! A place in a database's log.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The transactions before a place. Each has a number within a named series: its offset in the log, or its GTID.
///
/// The numbers stand as ranges in rising order, whose ends are left out. Only MySQL's GTIDs can have gaps.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position(BTreeMap<String, Vec<(u64, u64)>>);

impl Position {
    pub fn before(series: &str, end: u64) -> Self {
        let mut position = Self::default();
        position.add(series, 0..end);
        position
    }

    pub fn add(&mut self, series: &str, Range { start, end }: Range<u64>) {
        match self.0.get_mut(series) {
            _ if start >= end => {}
            None => drop(self.0.insert(series.to_owned(), vec![(start, end)])),
            Some(ranges) => {
                let touched = ranges.partition_point(|it| it.1 < start)..ranges.partition_point(|it| it.0 <= end);
                let joined = ranges[touched.clone()].iter().fold((start, end), |a, b| (a.0.min(b.0), a.1.max(b.1)));
                ranges.splice(touched, [joined]);
            }
        }
    }

    pub fn has(&self, series: &str, number: u64) -> bool {
        self.of(series).iter().any(|&(start, end)| (start..end).contains(&number))
    }

    /// Just past the highest number.
    pub fn end(&self, series: &str) -> u64 {
        self.of(series).last().map_or(0, |range| range.1)
    }

    pub fn ranges(&self) -> impl Iterator<Item = (&str, Range<u64>)> {
        self.0.iter().flat_map(|(series, ranges)| ranges.iter().map(|&(start, end)| (series.as_str(), start..end)))
    }

    /// Whether it has all that the other has.
    pub fn reaches(&self, other: &Self) -> bool {
        other.ranges().all(|(series, range)| self.of(series).iter().any(|it| it.0 <= range.start && range.end <= it.1))
    }

    /// What either has.
    pub fn join(&self, other: &Self) -> Self {
        let mut joined = self.clone();
        other.ranges().for_each(|(series, range)| joined.add(series, range));
        joined
    }

    /// What all have, if there are any.
    pub fn common<'a>(mut positions: impl Iterator<Item = &'a Self>) -> Option<Self> {
        let first = positions.next()?.clone();
        Some(positions.fold(first, |so_far, other| {
            let mut common = Self::default();
            for (series, range) in so_far.ranges() {
                other.of(series).iter().for_each(|it| common.add(series, range.start.max(it.0)..range.end.min(it.1)));
            }
            common
        }))
    }

    fn of(&self, series: &str) -> &[(u64, u64)] {
        self.0.get(series).map_or(&[], Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn positions_combine_as_sets_of_transactions_do() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let bits = |position: &Position| (0..32).filter(|&it| position.has("a", it)).map(|it| 1 << it).sum::<u64>();
        for _ in 0..2000 {
            let [(one, ones), (other, others)] = [(); 2].map(|()| {
                let (mut position, mut model) = (Position::default(), 0_u64);
                for _ in 0..random.random_range(0..5) {
                    let range = random.random_range(0..24)..random.random_range(0..24);
                    model |= range.clone().map(|it| 1 << it).sum::<u64>();
                    position.add("a", range);
                }
                (position, model)
            });
            assert_eq!(bits(&one.join(&other)), ones | others);
            assert_eq!(bits(&Position::common([&one, &other].into_iter()).unwrap()), ones & others);
            assert_eq!(one.reaches(&other), ones & others == others);
        }
    }
}
