//! Runs a tree on rows. A part that may fail sees only the rows that reach it.

use std::sync::Arc;

use arrow_arith::boolean::{and_kleene, not, or_kleene};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, UInt32Array, new_empty_array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_select::interleave::interleave;
use arrow_select::take::take;

use super::compare::within;
use super::functions::ensure_room;
use super::source::Source;
use super::tree::{Node, Op, Tree};
use crate::base::error::{Error, Result};
use crate::rows::convert::without_row;

/// Gives the column at a place, in the Arrow type of its field.
pub type ColumnAt<'a> = &'a dyn Fn(usize) -> ArrayRef;

#[derive(Clone)]
pub struct Values {
    pub array: ArrayRef,
    /// Whether the array has one value, which stands for every row.
    pub is_scalar: bool,
}

impl arrow_array::Datum for Values {
    fn get(&self) -> (&dyn Array, bool) {
        (&self.array, self.is_scalar)
    }
}

impl Values {
    pub fn index(&self, row: usize) -> usize {
        if self.is_scalar { 0 } else { row }
    }

    /// With a value for each row.
    pub fn spread(&self, rows: usize) -> Result<ArrayRef> {
        if self.array.len() == rows {
            return Ok(self.array.clone());
        }
        ensure_room(self.bytes_in_each()?.saturating_mul(rows))?;
        Ok(take(&self.array, &UInt32Array::from(vec![0; rows]), None)?)
    }

    fn bytes_in_each(&self) -> Result<usize> {
        Ok(if self.is_scalar { self.array.to_data().get_slice_memory_size()? } else { 0 })
    }
}

#[derive(Clone)]
pub struct Rows<'a> {
    source: &'a Source,
    column: ColumnAt<'a>,
    /// Their indexes in the columns, unless they are all.
    picked: Option<UInt32Array>,
    count: usize,
}

impl<'a> Rows<'a> {
    pub fn new(source: &'a Source, column: ColumnAt<'a>, count: usize) -> Self {
        Self { source, column, picked: None, count }
    }

    fn index(&self, row: usize) -> usize {
        self.picked.as_ref().map_or(row, |picked| picked.value(row) as usize)
    }

    fn only(&self, kept: &BooleanBuffer) -> Self {
        if kept.count_set_bits() == self.count {
            return self.clone();
        }
        let picked = UInt32Array::from_iter_values(kept.set_indices().map(|row| self.index(row) as u32));
        Self { count: picked.len(), picked: Some(picked), ..*self }
    }

    /// The rows for which a condition is true. Unlike its value, this needs no later term for a row that one term of
    /// an AND has left unknown.
    pub fn matching(&self, node: &Node) -> Result<BooleanBuffer> {
        let is_and = match node.op {
            Op::And => true,
            Op::Or => false,
            _ => return Ok(being(&self.truths(node)?, true)),
        };
        let mut open = BooleanBuffer::new_set(self.count);
        for term in &node.operands {
            let found = match open.count_set_bits() {
                0 => break,
                _ if term.may_fail => scattered(&self.only(&open).matching(term)?, &open),
                _ => self.matching(term)?,
            };
            open = if is_and { &open & &found } else { &open & &!&found };
        }
        Ok(if is_and { open } else { !&open })
    }

    fn truths(&self, node: &Node) -> Result<BooleanArray> {
        Ok(self.values(node)?.spread(self.count)?.as_boolean().clone())
    }

    pub fn values(&self, node: &Node) -> Result<Values> {
        let array = match &node.op {
            _ if self.count == 0 => new_empty_array(&node.kind.arrow_type()),
            Op::Constant(value) => return Ok(Values { array: value.clone(), is_scalar: true }),
            Op::Column(place) => self.column(*place, node)?,
            Op::And | Op::Or => Arc::new(self.connect(&node.operands, matches!(node.op, Op::And))?),
            Op::Case | Op::Coalesce => self.choose(node).map_err(|error| self.source.locate(node.at, error))?,
            _ => return self.apply(node),
        };
        Ok(Values { array, is_scalar: false })
    }

    fn column(&self, place: usize, node: &Node) -> Result<ArrayRef> {
        let array = (self.column)(place);
        if *array.data_type() != node.kind.arrow_type() || array.len() <= self.index(self.count - 1) {
            return Err(Error::internal(format!("an expression was not given its column of {}", node.kind)));
        }
        Ok(match &self.picked {
            Some(picked) => take(&array, picked, None)?,
            None => array.slice(0, self.count),
        })
    }

    fn apply(&self, node: &Node) -> Result<Values> {
        let (mut operands, mut bytes) = (Vec::new(), 0);
        for operand in &node.operands {
            let values = self.values(operand)?;
            if !matches!(operand.op, Op::Column(_)) || self.picked.is_some() {
                bytes += values.array.get_buffer_memory_size();
                ensure_room(bytes / 2).map_err(|error| self.source.locate(node.at, error))?;
            }
            operands.push(values);
        }
        let is_scalar = operands.iter().all(|values| values.is_scalar);
        let array = compute(&node.op, &operands, if is_scalar { 1 } else { self.count }).map_err(|error| {
            let error = match error.place.row.filter(|_| !is_scalar) {
                Some(row) => error.at_index(self.index(row as usize - 1)),
                None => without_row(error),
            };
            self.source.locate(node.at, error)
        })?;
        Ok(Values { array, is_scalar })
    }

    fn connect(&self, terms: &[Tree], is_and: bool) -> Result<BooleanArray> {
        let mut so_far = BooleanArray::from(vec![is_and; self.count]);
        for term in terms {
            let open = !&being(&so_far, !is_and);
            let next = if term.may_fail {
                let found = self.only(&open).truths(term)?;
                let nulls = found.nulls().map(|nulls| scattered(nulls.inner(), &open).into());
                BooleanArray::new(scattered(found.values(), &open), nulls)
            } else {
                self.truths(term)?
            };
            so_far = if is_and { and_kleene(&so_far, &next) } else { or_kleene(&so_far, &next) }?;
        }
        Ok(so_far)
    }

    /// CASE and COALESCE.
    fn choose(&self, node: &Node) -> Result<ArrayRef> {
        let (mut parts, mut picks, mut bytes) = (Vec::<Values>::new(), vec![(0, 0); self.count], 0_usize);
        let mut open = BooleanBuffer::new_set(self.count);
        let mut branches = node.operands.chunks(if matches!(node.op, Op::Case) { 2 } else { 1 }).peekable();
        while let Some(branch) = branches.next().filter(|_| open.count_set_bits() > 0) {
            let reached = match branch {
                [condition, _] => scattered(&self.only(&open).matching(condition)?, &open),
                _ => open.clone(),
            };
            let mut values = self.only(&reached).values(&branch[branch.len() - 1])?;
            let mut taken = reached;
            if matches!(node.op, Op::Coalesce) && branches.peek().is_some() && values.array.null_count() > 0 {
                let valid =
                    BooleanBuffer::collect_bool(taken.count_set_bits(), |row| values.array.is_valid(values.index(row)));
                taken = scattered(&valid, &taken);
                if !values.is_scalar {
                    values.array = arrow_select::filter::filter(&values.array, &BooleanArray::new(valid, None))?;
                }
            }
            for (row, place) in taken.set_indices().enumerate() {
                picks[place] = (parts.len(), values.index(row));
            }
            let copies = if values.is_scalar { taken.count_set_bits() } else { 1 };
            bytes = bytes.saturating_add(values.array.to_data().get_slice_memory_size()?.saturating_mul(copies));
            ensure_room(bytes / 2)?;
            open = &open & &!&taken;
            parts.push(values);
        }
        Ok(interleave(&parts.iter().map(|values| &*values.array).collect::<Vec<_>>(), &picks)?)
    }
}

fn compute(op: &Op, operands: &[Values], rows: usize) -> Result<ArrayRef> {
    Ok(Arc::new(match (op, operands) {
        (Op::Call(kernel, _), _) => return kernel(operands, rows),
        (Op::Not, [only]) => not(only.array.as_boolean())?,
        (Op::Is(None), [only]) => arrow_arith::boolean::is_null(&only.array)?,
        (Op::Is(Some(truth)), [only]) => BooleanArray::new(being(only.array.as_boolean(), *truth), None),
        (Op::Within(set), [only]) => BooleanArray::new(within(&only.array, set)?, only.array.nulls().cloned()),
        _ => return Err(Error::internal("an operator has the wrong operands")),
    }))
}

fn being(values: &BooleanArray, truth: bool) -> BooleanBuffer {
    let bits = if truth { values.values().clone() } else { !values.values() };
    values.nulls().map_or_else(|| bits.clone(), |nulls| &bits & nulls.inner())
}

/// Puts one bit at each place that is set in `places`.
fn scattered(bits: &BooleanBuffer, places: &BooleanBuffer) -> BooleanBuffer {
    if bits.len() == places.len() {
        return bits.clone();
    }
    let mut all = BooleanBufferBuilder::new(places.len());
    all.append_n(places.len(), false);
    places.set_indices().zip(bits).for_each(|(place, bit)| all.set_bit(place, bit));
    all.finish()
}
