//! Rows whose keys are to be found in the table, sorted as its files are.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{ArrayRef, BooleanArray, Int32Array, Int64Array};
use arrow_select::filter::filter;
use serde::{Deserialize, Serialize};

use super::spool::Spool;
use crate::base::env::Storage;
use crate::base::error::{Error, Result};
use crate::format::bucket;
use crate::format::manifest::Entry;
use crate::format::paths::partition_values;
use crate::model::datum::{Cells, Row};
use crate::model::schema::{Buckets, Layout, RowOrder};
use crate::model::types::TypeKind;
use crate::write::{Piece, Sorter};

/// Some rows of a batch that belong in one bucket.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Span {
    pub batch: u32,
    pub first_row: u32,
    /// The columns of `Layout::key`.
    pub keys: Piece,
}

/// Where in the table the keys can be.
#[derive(Default)]
pub struct Spans {
    /// Among the partition columns, those that tell rows apart.
    partition: Vec<usize>,
    /// By their values, and then by fixed bucket or else 0. Each has its first and last key.
    groups: BTreeMap<Row, ByBucket>,
}

/// Takes the numbers of two rows with the same key, the lower first. Unless it fails, the other row is kept.
pub type OnRepeat<'a> = &'a dyn Fn(i64, i64) -> Result<()>;

/// Collects the rows. It adds a number to each, and its bucket.
pub struct Unsorted {
    layout: Layout,
    kinds: Vec<TypeKind>,
    buckets: Option<Buckets>,
    /// The slots of the partition columns that tell rows apart, of the bucket, and of the key.
    order: Vec<usize>,
    spans: Spans,
    sorter: Sorter,
    scratch: Storage,
}

/// No two have the same key.
pub struct Sought {
    rows: Spool,
    pub keys: Spool,
    batches: Vec<Piece>,
    pub spans: Rc<Spans>,
}

/// The places of the columns that tell rows apart: partition columns, and then `Layout::key`.
pub fn whole_key(layout: &Layout) -> Vec<usize> {
    let names = layout.schema.key_columns();
    let partition = layout.partition.iter().filter(|&&place| names.contains(&layout.fields()[place].name));
    partition.chain(&layout.key).copied().collect()
}

impl Unsorted {
    /// `slot_of` says where among the rows' columns a column of the whole key is.
    pub fn new(
        layout: &Layout,
        mut kinds: Vec<TypeKind>,
        slot_of: &dyn Fn(usize) -> usize,
        (scratch, memory): (&Storage, u64),
    ) -> Result<Self> {
        let key = whole_key(layout);
        let partition: Vec<_> = (0..layout.partition.len()).filter(|&it| key.contains(&layout.partition[it])).collect();
        let mut order: Vec<_> = key.into_iter().map(slot_of).collect();
        kinds.extend([TypeKind::BigInt, TypeKind::Int]);
        order.insert(partition.len(), kinds.len() - 1);
        let in_slots =
            |it: &Buckets| Buckets { columns: it.columns.iter().copied().map(slot_of).collect(), ..it.clone() };
        let by_number = [&order[..], &[kinds.len() - 2]].concat();
        Ok(Self {
            sorter: Sorter::new(&Layout::plain(kinds.clone())?, &RowOrder::by(&by_number), scratch, memory, u64::MAX)?,
            layout: layout.clone(),
            buckets: layout.buckets.as_ref().map(in_slots),
            spans: Spans { partition, groups: BTreeMap::new() },
            scratch: scratch.clone(),
            kinds,
            order,
        })
    }

    pub fn add(&mut self, mut columns: Vec<ArrayRef>, numbers: Int64Array) -> Result<()> {
        if numbers.is_empty() {
            return Ok(());
        }
        let buckets = self.buckets.as_ref().map(|buckets| bucket::assign(buckets, &columns)).transpose()?;
        let buckets = Int32Array::from(buckets.unwrap_or_else(|| vec![0; numbers.len()]));
        columns.extend([Arc::new(numbers) as ArrayRef, Arc::new(buckets)]);
        self.sorter.add(columns)
    }

    pub fn sort(self, on_repeat: OnRepeat) -> Result<Sought> {
        let Self { layout, mut kinds, order, mut spans, sorter, scratch, .. } = self;
        let (bucket_slot, key) = (kinds.len() - 1, &order[spans.partition.len() + 1..]);
        kinds[bucket_slot] = TypeKind::Boolean;
        let (mut rows, mut keys) = (Spool::new(kinds, &scratch)?, Spool::new(layout.key_types.clone(), &scratch)?);
        let (mut batches, mut repeated) = (Vec::new(), None);
        // A batch waits for the next one, whose first row may repeat its last.
        let mut store = |columns: Vec<ArrayRef>, next: Option<&[ArrayRef]>| {
            let (mut columns, repeats) = without_repeats(columns, next, &order, &mut repeated, on_repeat)?;
            let count = repeats.len();
            if count == 0 {
                return Ok(());
            }
            let buckets = std::mem::replace(&mut columns[bucket_slot], Arc::new(repeats));
            let buckets = buckets.as_primitive::<Int32Type>().values();
            let (partition, cells) = (Cells::of(&columns, &order[..spans.partition.len()])?, Cells::of(&columns, key)?);
            let mut start = 0;
            for end in 1..=count {
                if end < count && buckets[end] == buckets[start] && are_equal((&partition, start), (&partition, end)) {
                    continue;
                }
                let part: Vec<_> = key.iter().map(|&slot| columns[slot].slice(start, end - start)).collect();
                let span = Span { batch: batches.len() as u32, first_row: start as u32, keys: keys.put(&part)? };
                let group = spans.groups.entry(Cells::row(&partition, start)).or_default();
                let bounded = (Cells::row(&cells, start), Cells::row(&cells, end - 1), span);
                group.entry(buckets[start]).or_default().push(bounded);
                start = end;
            }
            rows.put(&columns).map(|piece| batches.push(piece))
        };
        let mut held = None;
        sorter.finish(&mut |sorted| {
            let Some(next) = sorted else { return Ok(()) };
            held.replace(next.clone()).map_or(Ok(()), |columns| store(columns, Some(&next)))
        })?;
        held.map_or(Ok(()), |columns| store(columns, None))?;
        rows.seal().and_then(|()| keys.seal())?;
        Ok(Sought { rows, keys, batches, spans: spans.into() })
    }
}

fn are_equal((ones, one): (&[Cells], usize), (others, other): (&[Cells], usize)) -> bool {
    ones.iter().zip(others).rev().all(|(ones, others)| ones.get(one) == others.get(other))
}

/// Keeps the last row of each key. While a key goes on, `repeated` is the number of its row before.
fn without_repeats(
    columns: Vec<ArrayRef>,
    next: Option<&[ArrayRef]>,
    order: &[usize],
    repeated: &mut Option<i64>,
    on_repeat: OnRepeat,
) -> Result<(Vec<ArrayRef>, BooleanArray)> {
    let (cells, next) = (Cells::of(&columns, order)?, next.map(|next| Cells::of(next, order)).transpose()?);
    let numbers = columns[columns.len() - 2].as_primitive::<Int64Type>().values();
    let (mut kept, mut repeats) = (Vec::with_capacity(numbers.len()), Vec::with_capacity(numbers.len()));
    for (row, &number) in numbers.iter().enumerate() {
        let earlier = repeated.take();
        earlier.map_or(Ok(()), |earlier| on_repeat(earlier, number))?;
        let following =
            if row + 1 < numbers.len() { Some((&cells[..], row + 1)) } else { next.as_deref().zip(Some(0)) };
        let goes_on = following.is_some_and(|following| are_equal((&cells, row), following));
        kept.push(!goes_on);
        if goes_on { *repeated = Some(number) } else { repeats.push(earlier.is_some()) }
    }
    if repeats.len() == kept.len() {
        return Ok((columns, repeats.into()));
    }
    let kept = BooleanArray::from(kept);
    Ok((columns.iter().map(|column| Ok(filter(column, &kept)?)).collect::<Result<_>>()?, repeats.into()))
}

impl Sought {
    pub fn count(&self) -> usize {
        self.batches.len()
    }

    /// The columns as given, the rows' numbers, and whether a row with a lower number had the same key.
    pub fn batch(&self, number: usize) -> Result<Vec<ArrayRef>> {
        self.rows.get(self.batches[number])
    }
}

impl Spans {
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// Each partition's values, if they are all known.
    pub fn partitions(&self, layout: &Layout) -> Option<impl Iterator<Item = &Row>> {
        (self.partition.len() == layout.partition.len()).then(|| self.groups.keys())
    }

    /// Whether a key may be in this file.
    pub fn meet(&self, layout: &Layout, entry: &Entry) -> Result<bool> {
        let Some(buckets) = self.of_partition(layout, entry)? else { return Ok(false) };
        // Postponed rows are in no order.
        Ok(entry.bucket < 0
            || has_other_count(layout, entry)
            || !within(buckets, layout, entry, &entry.key_range(layout)?).is_empty())
    }

    /// Those that may have keys within the bounds, in the bucket of this file.
    pub fn between(&self, layout: &Layout, entry: &Entry, bounds: &(Row, Row)) -> Result<Vec<Span>> {
        let Some(buckets) = self.of_partition(layout, entry)? else { return Ok(Vec::new()) };
        if has_other_count(layout, entry) {
            let (ours, theirs) = (layout.total_buckets(), entry.total_buckets);
            let message = format!(
                "`bucket` is {ours}, but a partition that gets rows holds files of {theirs} buckets; \
                a rescale to {ours} must finish first"
            );
            return Err(Error::conflict(message).for_option("bucket"));
        }
        Ok(within(buckets, layout, entry, bounds).iter().map(|bounded| bounded.2).collect())
    }

    fn of_partition(&self, layout: &Layout, entry: &Entry) -> Result<Option<&ByBucket>> {
        if self.is_empty() {
            return Ok(None);
        }
        let values = partition_values(layout, &entry.partition)?;
        Ok(self.groups.get(&self.partition.iter().map(|&place| values[place].clone()).collect::<Row>()))
    }
}

type ByBucket = BTreeMap<i32, Vec<(Row, Row, Span)>>;

fn has_other_count(layout: &Layout, entry: &Entry) -> bool {
    layout.buckets.is_some() && entry.total_buckets > 0 && entry.total_buckets != layout.total_buckets()
}

fn within<'a>(buckets: &'a ByBucket, layout: &Layout, entry: &Entry, bounds: &(Row, Row)) -> &'a [(Row, Row, Span)] {
    let spans = buckets.get(&if layout.buckets.is_some() { entry.bucket } else { 0 }).map_or(&[][..], Vec::as_slice);
    let rest = &spans[spans.partition_point(|span| span.1 < bounds.0)..];
    &rest[..rest.partition_point(|span| span.0 <= bounds.1)]
}
