//! The functions that unite sets which are stored as bytes: Roaring bitmaps, and Apache DataSketches' sketches.

mod hll;
mod roaring64;
mod theta;

use std::collections::LinkedList;
use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray};
use roaring::RoaringBitmap;

use super::script::{ActionFilter, Reducer, Script};
use crate::base::error::{Error, Result};

trait Set: Sized {
    /// As in "a value is not …".
    const NAME: &str;

    fn decode(bytes: Cursor) -> Option<Self>;

    fn unite(self, later: Self) -> Self;

    fn encode(self) -> Vec<u8>;
}

/// The stored values of one key, oldest first.
type Parts<'a> = LinkedList<&'a [u8]>;

/// One kind of set.
#[derive(Clone, Copy, Debug)]
pub struct Union {
    name: &'static str,
    is_valid: fn(&[u8]) -> bool,
    unite: fn(Parts) -> Option<Vec<u8>>,
}

impl Union {
    pub fn named(function: &str) -> Option<Self> {
        match function {
            "rbm32" => Some(Self::of::<RoaringBitmap>()),
            "rbm64" => Some(Self::of::<roaring64::Bitmap>()),
            "hll_sketch" => Some(Self::of::<hll::Sketch>()),
            "theta_sketch" => Some(Self::of::<theta::Sketch>()),
            _ => None,
        }
    }

    fn of<S: Set>() -> Self {
        Self {
            name: S::NAME,
            is_valid: |bytes| S::decode(Cursor(bytes)).is_some(),
            unite: |parts| {
                let mut sets = parts.into_iter().map(|bytes| S::decode(Cursor(bytes)));
                let first = sets.next()??;
                Some(sets.try_fold(first, |held, later| Some(held.unite(later?)))?.encode())
            },
        }
    }

    /// `steps` holds the value of each step of the script.
    pub fn fold(self, steps: &ArrayRef, script: &Script, action_filter: ActionFilter) -> Result<ArrayRef> {
        let mut uniter = Uniter { union: self, steps: steps.as_binary(), results: BinaryBuilder::new() };
        script.play(action_filter, &mut uniter)?;
        Ok(Arc::new(uniter.results.finish()))
    }

    pub fn check(self, values: &ArrayRef) -> Result<()> {
        let is_faulty = |value: Option<&[u8]>| value.is_some_and(|bytes| !(self.is_valid)(bytes));
        values.as_binary::<i32>().iter().position(is_faulty).map_or(Ok(()), |row| Err(self.fault().at_index(row)))
    }

    fn fault(self) -> Error {
        Error::invalid(format!("a value is not {}", self.name))
    }
}

struct Uniter<'a> {
    union: Union,
    steps: &'a BinaryArray,
    results: BinaryBuilder,
}

impl<'a> Reducer for Uniter<'a> {
    type Value = Parts<'a>;

    fn load(&self, step: usize) -> Option<Parts<'a>> {
        self.steps.is_valid(step).then(|| [self.steps.value(step)].into())
    }

    fn add(&mut self, earlier: Option<Parts<'a>>, later: Option<Parts<'a>>) -> Result<Option<Parts<'a>>> {
        let mut parts = earlier.unwrap_or_default();
        parts.append(&mut later.unwrap_or_default());
        Ok(Some(parts).filter(|parts| !parts.is_empty()))
    }

    fn finish(&mut self, value: Option<Parts<'a>>) -> Result<()> {
        match value.unwrap_or_default() {
            // A value that meets no other keeps its bytes.
            parts if parts.len() < 2 => self.results.append_option(parts.front()),
            parts => self.results.append_value((self.union.unite)(parts).ok_or_else(|| self.union.fault())?),
        }
        Ok(())
    }
}

/// In its portable form.
impl Set for RoaringBitmap {
    const NAME: &str = "a 32-bit Roaring bitmap";

    fn decode(bytes: Cursor) -> Option<Self> {
        Self::deserialize_from(bytes.0).ok()
    }

    fn unite(self, later: Self) -> Self {
        self | later
    }

    fn encode(mut self) -> Vec<u8> {
        self.optimize();
        let mut bytes = Vec::with_capacity(self.serialized_size());
        // A vector takes every write.
        let _ = self.serialize_into(&mut bytes);
        bytes
    }
}

/// The bytes that are yet to be read.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(length).ok()?)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N as u64)?.try_into().ok()
    }

    /// Little-endian, of at most 8 bytes.
    fn number(&mut self, width: u64) -> Option<u64> {
        Some(self.take(width)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn numbers(&mut self, count: u64, width: u64) -> Option<Vec<u64>> {
        (0..count).map(|_| self.number(width)).collect()
    }
}

#[cfg(test)]
mod tests;
