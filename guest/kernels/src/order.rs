//! Stable sorts that spend nothing on the bytes in which all keys agree.

use std::cmp::Ordering;
use std::ops::Range;

use arrow_array::ArrayRef;

use crate::column::{Column, Number, with_slice};
use crate::span::{Span, WORD};

/// With fewer rows, counting takes longer than comparing.
const FEW_ROWS: usize = 256;
/// How many words of each key are searched for bytes that differ.
const REACH: usize = 8;

pub struct Sorted {
    /// The rows' places, by rising key.
    pub rows: Vec<u32>,
    /// Where each key's rows end.
    pub ends: Vec<u32>,
}

impl Sorted {
    pub fn groups(&self) -> impl Iterator<Item = Range<usize>> {
        self.ends.iter().scan(0, |start, &end| Some(std::mem::replace(start, end as usize)..end as usize))
    }
}

/// Whether each row is known to be above the one before. Floats, nulls and types without a kernel are not.
pub fn rises(columns: &[&ArrayRef], count: usize) -> bool {
    // For each row but the first, whether the columns so far leave it equal to the one before.
    let mut tied = vec![true; count.saturating_sub(1)];
    for array in columns {
        let falls = match Column::of(array).filter(|_| array.null_count() == 0 && !array.data_type().is_floating()) {
            Some(Column::Numbers(numbers)) => with_slice!(numbers, values => {
                untie(&mut tied, values.windows(2).map(|pair| pair[0].widened().cmp(&pair[1].widened())))
            }),
            Some(Column::Strings(strings)) => {
                untie(&mut tied, (1..count).map(|row| strings.get(row - 1).compare(strings.get(row))))
            }
            None => true,
        };
        if falls {
            return false;
        }
    }
    !tied.contains(&true)
}

/// Says whether any row that was tied with the one before it is lower in this column.
fn untie(tied: &mut [bool], steps: impl Iterator<Item = Ordering>) -> bool {
    tied.iter_mut()
        .zip(steps)
        .fold(false, |falls, (tied, step)| falls | std::mem::replace(tied, *tied & step.is_eq()) & step.is_gt())
}

pub fn by_numbers(keys: &[u64]) -> Sorted {
    let mut rows: Vec<u32> = (0..keys.len() as u32).collect();
    if keys.is_sorted() {
        return Sorted { rows, ends: ends(keys) };
    }
    if keys.len() < FEW_ROWS {
        rows.sort_by_key(|&row| keys[row as usize]);
        return Sorted { ends: ends(&rows.iter().map(|&row| keys[row as usize]).collect::<Vec<_>>()), rows };
    }
    let differing = keys.iter().fold(0, |bits, key| bits | key ^ keys[0]);
    let (mut from, mut to) = ((keys.to_vec(), rows), (vec![0; keys.len()], vec![0; keys.len()]));
    for shift in (0..u64::BITS).step_by(8).filter(|shift| (differing >> shift) as u8 != 0) {
        let digit = |key: u64| usize::from((key >> shift) as u8);
        let mut places = [0; 256];
        from.0.iter().for_each(|&key| places[digit(key)] += 1);
        places.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for (&key, &row) in from.0.iter().zip(&from.1) {
            let place = &mut places[digit(key)];
            (to.0[*place], to.1[*place]) = (key, row);
            *place += 1;
        }
        std::mem::swap(&mut from, &mut to);
    }
    Sorted { ends: ends(&from.0), rows: from.1 }
}

fn ends(sorted: &[u64]) -> Vec<u32> {
    let changes = sorted.windows(2).zip(1..).filter(|(pair, _)| pair[0] != pair[1]).map(|(_, end)| end);
    changes.chain((!sorted.is_empty()).then_some(sorted.len() as u32)).collect()
}

/// Keys are in the order of their unsigned bytes.
pub fn by_bytes(keys: &[&[u8]]) -> Sorted {
    let (places, is_all) = differing_places(keys);
    let digest = |key: &&[u8]| {
        places.iter().fold(0, |digest, &place| digest << 8 | u64::from(key.get(place).copied().unwrap_or(0)))
    };
    let mut sorted = by_numbers(&keys.iter().map(digest).collect::<Vec<_>>());
    if is_all {
        return sorted;
    }
    let compare = |a: &u32, b: &u32| Span::exactly(keys[*a as usize]).compare(Span::exactly(keys[*b as usize]));
    let (mut ends, mut end) = (Vec::with_capacity(sorted.ends.len()), 0);
    for &last in &sorted.ends {
        let tied = &mut sorted.rows[end as usize..last as usize];
        tied.sort_by(compare);
        for same in tied.chunk_by(|a, b| compare(a, b).is_eq()) {
            end += same.len() as u32;
            ends.push(end);
        }
    }
    Sorted { ends, ..sorted }
}

/// The first places at which keys differ, up to a word of them, and whether keys differ in nothing else.
fn differing_places(keys: &[&[u8]]) -> (Vec<usize>, bool) {
    let (mut shortest, mut longest) = (usize::MAX, 0);
    let (mut in_any, mut in_all) = ([0; REACH], [u64::MAX; REACH]);
    for key in keys {
        (shortest, longest) = (shortest.min(key.len()), longest.max(key.len()));
        let (words, tail) = key.as_chunks::<WORD>();
        let mut note =
            |place: usize, word: u64| (in_any[place], in_all[place]) = (in_any[place] | word, in_all[place] & word);
        words.iter().take(REACH).enumerate().for_each(|(place, word)| note(place, u64::from_le_bytes(*word)));
        if words.len() < REACH && !tail.is_empty() {
            let last = key.last_chunk().map(|last| u64::from_le_bytes(*last) >> (8 * (WORD - tail.len())));
            note(words.len(), last.unwrap_or_else(|| Span::exactly(tail).word(0)));
        }
    }
    let differs = |&place: &usize| {
        place >= shortest || (in_any[place / WORD] ^ in_all[place / WORD]).to_le_bytes()[place % WORD] != 0
    };
    let mut places = (0..longest.min(REACH * WORD)).filter(differs);
    let first = places.by_ref().take(WORD).collect();
    (first, places.next().is_none() && shortest == longest && longest <= REACH * WORD)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{Int32Array, StringArray};
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn rows_rise_only_if_each_is_above_the_last() {
        let rises_for = |numbers: &[Option<i32>], texts: &[&str]| {
            let numbers: ArrayRef = Arc::new(Int32Array::from(numbers.to_vec()));
            rises(&[&numbers, &(Arc::new(StringArray::from(texts.to_vec())) as ArrayRef)], texts.len())
        };
        assert!(rises_for(&[Some(-1), Some(-1), Some(2)], &["b", "é", "a"]));
        assert!(!rises_for(&[Some(1), Some(1), Some(2)], &["b", "b", "c"]));
        assert!(!rises_for(&[Some(1), Some(1), Some(2)], &["b", "a", "c"]));
        assert!(!rises_for(&[Some(1), Some(2), Some(0)], &["a", "b", "c"]));
        assert!(!rises_for(&[Some(-1), None], &["a", "b"]));
    }

    #[test]
    fn keys_of_any_shape_sort_as_a_stable_comparison_does() {
        for seed in 0..400 {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
            let (length, slack) = (random.random_range(0..80), [0, 0, 3, 20][seed as usize % 4]);
            let changes = [0, 2, 8, 9, 40][seed as usize % 5];
            let changing: Vec<usize> = (0..changes).map(|_| random.random_range(0..=length)).collect();
            let mut keys: Vec<Vec<u8>> = Vec::new();
            for _ in 0..[0, 1, 30, 900][random.random_range(0..4)] {
                let mut key = vec![(seed % 3) as u8; length + slack + 1];
                changing.iter().for_each(|&place| key[place] = [0, 1, 255][random.random_range(0..3)]);
                key.truncate(length + random.random_range(0..=slack));
                keys.push(key);
            }
            if seed % 7 == 0 {
                keys.sort();
            }
            let sorted = by_bytes(&keys.iter().map(Vec::as_slice).collect::<Vec<_>>());
            let mut expected: Vec<u32> = (0..keys.len() as u32).collect();
            expected.sort_by_key(|&row| &keys[row as usize]);
            let groups: Vec<_> = expected.chunk_by(|&a, &b| keys[a as usize] == keys[b as usize]).collect();
            assert_eq!(sorted.groups().map(|group| &sorted.rows[group]).collect::<Vec<_>>(), groups, "seed {seed}");
        }
    }
}
