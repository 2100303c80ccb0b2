//! Functions over arrays and maps. They shuffle the indices of elements, which are copied once at the end.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, MapArray, StructArray};
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};
use arrow_row::{RowConverter, Rows, SortField};
use arrow_schema::DataType as Arrow;
use arrow_select::interleave::interleave;

use super::RowAt;
use super::script::{ActionFilter, Reducer, Script};
use crate::base::error::{Error, Result};

#[derive(Clone, Debug)]
pub enum Collection {
    /// `collect`.
    List,
    /// `collect` with `distinct`.
    Set,
    /// `merge_map`.
    Map,
    /// `merge_map_with_keytime`, with the place of the time among the value's members.
    TimedMap(usize),
    /// `nested_update` without a key.
    Rows { limit: usize },
    /// `nested_update` or `nested_partial_update`.
    Keyed(Nested),
}

#[derive(Clone, Debug)]
pub struct Nested {
    pub key: Vec<usize>,
    pub sequence: Vec<usize>,
    pub null_keys: NullKeys,
    pub limit: usize,
    pub partial: bool,
}

/// What becomes of a nested row with a null in its key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NullKeys {
    Merge,
    Ignore,
    Refuse,
}

/// An array's element or a map's entry.
struct Item {
    element: usize,
    /// The element that gives each member, if the row was put together from several.
    members: Vec<usize>,
}

impl Item {
    fn source_of(&self, member: usize) -> usize {
        self.members.get(member).copied().unwrap_or(self.element)
    }
}

/// An array or a map. The index lasts from row to row, so a key with many rows costs no more for each.
#[derive(Default)]
struct Bag<'a> {
    /// `None` where an item was removed.
    slots: Vec<Option<Item>>,
    /// The slot of each identity, once the stored items have been put in order.
    index: Option<BTreeMap<&'a [u8], usize>>,
}

/// Why items are put into an indexed bag.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Add,
    IndexToAdd,
    IndexToRetract,
}

struct Collector<'a> {
    collection: &'a Collection,
    steps: &'a dyn Array,
    offsets: &'a [i32],
    elements: &'a dyn Array,
    /// The members of each element, if it is a ROW or a map's entry.
    members: &'a [ArrayRef],
    /// For each element, bytes that are equal if it is the same item.
    identities: Option<&'a Rows>,
    sequences: Option<Rows>,
    items: Vec<Item>,
    ends: Vec<i32>,
    nulls: NullBufferBuilder,
}

/// `steps` holds the value of each step of the script.
pub fn fold(
    collection: &Collection,
    steps: &ArrayRef,
    script: &Script,
    action_filter: ActionFilter,
) -> Result<ArrayRef> {
    let (offsets, elements): (_, ArrayRef) = match steps.as_map_opt() {
        Some(maps) => (maps.value_offsets(), Arc::new(maps.entries().clone())),
        None => (steps.as_list::<i32>().value_offsets(), steps.as_list::<i32>().values().clone()),
    };
    let members = elements.as_struct_opt().map_or(&[][..], StructArray::columns);
    let pick = |places: &[usize]| places.iter().map(|&place| members[place].clone()).collect();
    let (identity, sequence) = match collection {
        Collection::List | Collection::Rows { .. } if script.first_retraction().is_none() => (vec![], vec![]),
        Collection::List | Collection::Rows { .. } | Collection::Set => (vec![elements.clone()], vec![]),
        Collection::Map | Collection::TimedMap(_) => (pick(&[0]), vec![]),
        Collection::Keyed(nested) => (pick(&nested.key), pick(&nested.sequence)),
    };
    let identities = comparable(&identity)?;
    let mut collector = Collector {
        collection,
        steps,
        offsets,
        elements: &elements,
        members,
        identities: identities.as_ref(),
        sequences: comparable(&sequence)?,
        items: Vec::new(),
        ends: vec![0],
        nulls: NullBufferBuilder::new(script.keys()),
    };
    script.play(action_filter, &mut collector)?;
    collector.build()
}

impl Nested {
    pub fn check_keys(&self, values: &ArrayRef) -> Result<()> {
        if self.null_keys != NullKeys::Refuse {
            return Ok(());
        }
        let lists = values.as_list::<i32>();
        let (offsets, rows) = (lists.value_offsets(), lists.values().as_struct());
        let lacks_key = |at: usize| rows.is_valid(at) && self.key.iter().any(|&member| rows.column(member).is_null(at));
        let is_faulty =
            |&row: &usize| lists.is_valid(row) && (offsets[row] as usize..offsets[row + 1] as usize).any(lacks_key);
        (0..lists.len()).find(is_faulty).map_or(Ok(()), |row| Err(null_key().at_index(row)))
    }
}

fn null_key() -> Error {
    Error::invalid("a nested key holds a null, and `nested-key-null-strategy` is error")
}

fn comparable(columns: &[ArrayRef]) -> Result<Option<Rows>> {
    if columns.is_empty() {
        return Ok(None);
    }
    let fields = columns.iter().map(|column| SortField::new(column.data_type().clone())).collect();
    Ok(Some(RowConverter::new(fields)?.convert_columns(columns)?))
}

impl<'a> Collector<'a> {
    fn identity(&self, item: &Item) -> &'a [u8] {
        self.identities.map_or(&[], |identities| identities.row(item.element).data())
    }

    fn is_row(&self, slot: &Option<Item>) -> bool {
        slot.as_ref().is_some_and(|item| self.elements.is_valid(item.element))
    }

    /// Whether an item takes part at all.
    fn admits(&self, item: &Item) -> Result<bool> {
        let Collection::Keyed(nested) = self.collection else { return Ok(true) };
        if self.elements.is_null(item.element) {
            return Ok(false);
        }
        let whole = nested.key.iter().all(|&member| self.members[member].is_valid(item.element));
        if !whole && nested.null_keys == NullKeys::Refuse {
            return Err(null_key());
        }
        Ok(whole || nested.null_keys == NullKeys::Merge)
    }

    fn indexed(&self, bag: Bag<'a>, purpose: Purpose) -> Result<Bag<'a>> {
        if bag.index.is_some() { Ok(bag) } else { self.put_all(Bag::default(), bag, purpose) }
    }

    fn put_all(&self, Bag { mut slots, index }: Bag<'a>, from: Bag<'a>, purpose: Purpose) -> Result<Bag<'a>> {
        let mut index = index.unwrap_or_default();
        for item in from.slots.into_iter().flatten() {
            if !self.admits(&item)? {
                continue;
            }
            let identity = self.identity(&item);
            let held = index.get(identity).and_then(|&slot| slots[slot].as_mut());
            match (self.collection, held) {
                (Collection::TimedMap(_), _) if purpose == Purpose::Add && self.members[1].is_null(item.element) => {
                    if let Some(slot) = index.remove(identity) {
                        slots[slot] = None;
                    }
                }
                (Collection::TimedMap(time), _) if purpose == Purpose::Add && self.time(&item, *time).is_none() => {}
                (Collection::Set, Some(_)) if purpose != Purpose::Add && self.keeps_stored_repeats() => {
                    slots.push(Some(item));
                }
                (_, Some(held)) => self.update(held, item, purpose),
                (Collection::Keyed(nested), None) if purpose == Purpose::Add && index.len() >= nested.limit => {}
                (_, None) => {
                    index.insert(identity, slots.len());
                    slots.push(Some(item));
                }
            }
        }
        Ok(Bag { slots, index: Some(index) })
    }

    /// For these types, Java's `FieldCollectAgg` assumes that a stored array is distinct.
    fn keeps_stored_repeats(&self) -> bool {
        self.elements.data_type().is_nested() || *self.elements.data_type() == Arrow::Binary
    }

    fn update(&self, held: &mut Item, item: Item, purpose: Purpose) {
        let replaces = match (self.collection, &self.sequences) {
            (Collection::Keyed(nested), _) if nested.partial => {
                let source = |member: usize| match self.members[member].is_valid(item.source_of(member)) {
                    true => item.source_of(member),
                    false => held.source_of(member),
                };
                held.members = (0..self.members.len()).map(source).collect();
                false
            }
            (Collection::TimedMap(time), _) if purpose == Purpose::Add => {
                match (self.time(&item, *time), self.time(held, *time)) {
                    (Some(new), Some(old)) => new.encode_utf16().gt(old.encode_utf16()),
                    _ => true,
                }
            }
            (_, Some(sequences)) if purpose != Purpose::IndexToRetract => {
                sequences.row(item.element) >= sequences.row(held.element)
            }
            _ => true,
        };
        if replaces {
            *held = item;
        }
    }

    fn time(&self, entry: &Item, member: usize) -> Option<&'a str> {
        let values = self.members[1].as_struct();
        let times = values.column(member).as_string::<i32>();
        (values.is_valid(entry.element) && times.is_valid(entry.element)).then(|| times.value(entry.element))
    }

    fn append_rows(&self, mut held: Bag<'a>, added: Bag<'a>, limit: usize) -> Bag<'a> {
        let room = limit.saturating_sub(held.slots.len());
        if room > 0 {
            // Rows without a key need no index; an empty one records that the nulls are gone.
            if held.index.replace(BTreeMap::new()).is_none() {
                held.slots.retain(|slot| self.is_row(slot));
            }
            held.slots.extend(added.slots.into_iter().filter(|slot| self.is_row(slot)).take(room));
        }
        held
    }

    /// Removes items by their whole value: all that match for nested rows, otherwise one for each.
    fn remove_equal(&self, held: Bag<'a>, gone: Bag<'a>) -> Bag<'a> {
        let rows = matches!(self.collection, Collection::Rows { .. });
        let mut counts = BTreeMap::<_, usize>::new();
        for item in gone.slots.iter().flatten() {
            *counts.entry(self.identity(item)).or_default() += 1;
        }
        let mut slots = held.slots;
        slots.retain(|slot| match slot.as_ref().and_then(|item| counts.get_mut(self.identity(item))) {
            Some(count @ 1..) => {
                *count -= usize::from(!rows);
                false
            }
            _ => !rows || self.is_row(slot),
        });
        Bag { slots, index: None }
    }

    fn build(mut self) -> Result<ArrayRef> {
        let copy = |array: &dyn Array, source: &dyn Fn(&Item) -> usize| {
            interleave(&[array], &self.items.iter().map(|item| (0, source(item))).collect::<Vec<RowAt>>())
        };
        let mut elements = copy(self.elements, &|item| item.element)?;
        if self.items.iter().any(|item| !item.members.is_empty()) {
            let members = self.members.iter().enumerate();
            let members = members.map(|(member, array)| Ok(copy(array, &|item| item.source_of(member))?));
            let (fields, _, nulls) = elements.as_struct().clone().into_parts();
            elements = Arc::new(StructArray::try_new(fields, members.collect::<Result<_>>()?, nulls)?);
        }
        let (offsets, nulls) = (OffsetBuffer::new(self.ends.into()), self.nulls.finish());
        Ok(match self.steps.data_type() {
            Arrow::Map(entry, sorted) => {
                Arc::new(MapArray::try_new(entry.clone(), offsets, elements.as_struct().clone(), nulls, *sorted)?)
            }
            Arrow::List(element) => Arc::new(ListArray::try_new(element.clone(), offsets, elements, nulls)?),
            other => return Err(Error::internal(format!("{other} is not a collection"))),
        })
    }
}

impl<'a> Reducer for Collector<'a> {
    type Value = Bag<'a>;

    fn load(&self, step: usize) -> Option<Bag<'a>> {
        let elements = self.offsets[step] as usize..self.offsets[step + 1] as usize;
        let slots = elements.map(|element| Some(Item { element, members: Vec::new() }));
        self.steps.is_valid(step).then(|| Bag { slots: slots.collect(), index: None })
    }

    fn add(&mut self, earlier: Option<Bag<'a>>, later: Option<Bag<'a>>) -> Result<Option<Bag<'a>>> {
        Ok(match (self.collection, earlier, later) {
            (Collection::Set, Some(held), None) => Some(self.indexed(held, Purpose::IndexToAdd)?),
            (_, held, None) => held,
            (Collection::List | Collection::Map | Collection::TimedMap(_), None, added) => added,
            (Collection::List, Some(mut held), Some(added)) => {
                held.slots.extend(added.slots);
                Some(held)
            }
            (Collection::Rows { limit }, held, Some(added)) => {
                Some(self.append_rows(held.unwrap_or_default(), added, *limit))
            }
            (_, held, Some(added)) => {
                let held = self.indexed(held.unwrap_or_default(), Purpose::IndexToAdd)?;
                Some(self.put_all(held, added, Purpose::Add)?)
            }
        })
    }

    fn retract(&self, held: Option<Bag<'a>>, gone: Option<Bag<'a>>) -> Result<Option<Bag<'a>>> {
        let (held, gone) = match (held, gone) {
            (Some(held), Some(gone)) => (held, gone),
            (held, _) => return Ok(held),
        };
        if matches!(self.collection, Collection::List | Collection::Set | Collection::Rows { .. }) {
            return Ok(Some(self.remove_equal(held, gone)));
        }
        let mut held = self.indexed(held, Purpose::IndexToRetract)?;
        for item in gone.slots.iter().flatten() {
            if self.admits(item)?
                && let Some(slot) = held.index.as_mut().and_then(|index| index.remove(self.identity(item)))
            {
                held.slots[slot] = None;
            }
        }
        Ok(Some(held))
    }

    fn finish(&mut self, value: Option<Bag<'a>>) -> Result<()> {
        self.nulls.append(value.is_some());
        self.items.extend(value.unwrap_or_default().slots.into_iter().flatten());
        self.ends.push(i32::try_from(self.items.len()).map_err(Error::internal)?);
        Ok(())
    }
}
