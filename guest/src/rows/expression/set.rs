//! Sets of values, as ranges in the order of `Datum`.

use std::rc::Rc;

use crate::model::datum::Datum;

/// Edges in rising order. The first begins a range, the second is just past its end, and so on. Null as an edge lies
/// below all values, and is no member.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ValueSet(Rc<[Datum<'static>]>);

/// The least member, and the least greater value that is none, if there is one.
pub type Range<'a> = (&'a Datum<'static>, Option<&'a Datum<'static>>);

/// The value just after this one. Nothing follows NaN.
pub fn successor(value: &Datum) -> Option<Datum<'static>> {
    Some(match value {
        Datum::Null => return None,
        Datum::Int(value) => Datum::Int(value.checked_add(1)?),
        Datum::Float(value) if value.is_nan() => return None,
        Datum::Float(f64::INFINITY) => Datum::Float(f64::NAN),
        Datum::Float(value) if *value == 0.0 && value.is_sign_negative() => Datum::Float(0.0),
        Datum::Float(value) => Datum::Float(value.next_up()),
        Datum::Bytes(bytes) => Datum::Bytes([bytes, &[0][..]].concat().into()),
    })
}

impl ValueSet {
    pub fn everything() -> Self {
        Self::range(Some(Datum::Null), None)
    }

    /// From `start` to just before `end`. An absent edge lies above all values.
    pub fn range(start: Option<Datum<'static>>, end: Option<Datum<'static>>) -> Self {
        match start {
            Some(start) if end.as_ref().is_none_or(|end| start < *end) => {
                Self([start].into_iter().chain(end).collect())
            }
            _ => Self::default(),
        }
    }

    pub fn union(sets: &[Self]) -> Self {
        let mut ranges: Vec<_> = sets.iter().flat_map(Self::ranges).collect();
        ranges.sort_by_key(|(start, _)| *start);
        let mut edges = Vec::<Datum>::new();
        for (start, end) in ranges {
            match edges.last() {
                Some(_) if edges.len() % 2 == 1 => break,
                Some(last) if end.is_some_and(|end| end <= last) => continue,
                Some(last) if start <= last => drop(edges.pop()),
                _ => edges.push(start.clone()),
            }
            edges.extend(end.cloned());
        }
        Self(edges.into())
    }

    pub fn intersection(sets: &[Self]) -> Self {
        Self::union(&sets.iter().map(Self::complement).collect::<Vec<_>>()).complement()
    }

    pub fn complement(&self) -> Self {
        match self.0.split_first() {
            Some((Datum::Null, rest)) => Self(rest.into()),
            _ => Self([Datum::Null].into_iter().chain(self.0.iter().cloned()).collect()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn ranges(&self) -> impl ExactSizeIterator<Item = Range<'_>> {
        self.0.chunks(2).map(|edges| (&edges[0], edges.get(1)))
    }

    pub fn contains(&self, value: &Datum) -> bool {
        self.0.partition_point(|edge| edge <= value) % 2 == 1
    }

    /// Whether it has a member from `least` to `greatest`. A null bound is unknown.
    pub fn meets(&self, least: &Datum, greatest: &Datum) -> bool {
        let passed = self.0.partition_point(|edge| edge <= least);
        passed % 2 == 1 || self.0.get(passed).is_some_and(|next| greatest.is_null() || next <= greatest)
    }

    /// All its members, if they are no more than `most`.
    pub fn members(&self, most: usize) -> Option<Vec<Datum<'static>>> {
        let mut members = Vec::new();
        for (start, end) in self.ranges() {
            // Countless texts lie between any two that are not neighbours.
            if start.is_null() || matches!(start, Datum::Bytes(_)) && successor(start).as_ref() != end {
                return None;
            }
            let rising = std::iter::successors(Some(start.clone()), successor);
            members.extend(rising.take_while(|value| Some(value) != end).take(most + 1));
            if members.len() > most {
                return None;
            }
        }
        Some(members)
    }
}
