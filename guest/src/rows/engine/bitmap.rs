//! `rbm32`: the union of Roaring bitmaps in their portable form.

use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray};
use roaring::RoaringBitmap;

use super::script::{Manner, Reducer, Script};
use crate::base::error::{Error, Result};

struct Uniter<'a> {
    steps: &'a BinaryArray,
    results: BinaryBuilder,
}

/// A bitmap that is united with no other keeps its stored bytes.
enum Bitmap<'a> {
    Stored(&'a [u8]),
    United(RoaringBitmap),
}

/// `steps` holds the value of each step of the script.
pub fn fold(steps: &ArrayRef, script: &Script, manner: Manner) -> Result<ArrayRef> {
    let mut uniter = Uniter { steps: steps.as_binary(), results: BinaryBuilder::new() };
    script.play(manner, &mut uniter)?;
    Ok(Arc::new(uniter.results.finish()))
}

pub fn check(values: &ArrayRef) -> Result<()> {
    for (row, bytes) in values.as_binary::<i32>().iter().enumerate() {
        bytes.map(|bytes| Bitmap::Stored(bytes).decoded()).transpose().map_err(|error| error.at_index(row))?;
    }
    Ok(())
}

impl Bitmap<'_> {
    fn decoded(self) -> Result<RoaringBitmap> {
        match self {
            Self::United(bitmap) => Ok(bitmap),
            Self::Stored(bytes) => RoaringBitmap::deserialize_from(bytes)
                .map_err(|cause| Error::invalid(format!("a value is not a 32-bit Roaring bitmap: {cause}"))),
        }
    }
}

impl<'a> Reducer for Uniter<'a> {
    type Value = Bitmap<'a>;

    fn load(&self, step: usize) -> Option<Bitmap<'a>> {
        self.steps.is_valid(step).then(|| Bitmap::Stored(self.steps.value(step)))
    }

    fn add(&mut self, earlier: Option<Bitmap<'a>>, later: Option<Bitmap<'a>>) -> Result<Option<Bitmap<'a>>> {
        Ok(match (earlier, later) {
            (Some(a), Some(b)) => Some(Bitmap::United(a.decoded()? | b.decoded()?)),
            (a, b) => a.or(b),
        })
    }

    fn finish(&mut self, value: Option<Bitmap<'a>>) -> Result<()> {
        match value {
            None => self.results.append_null(),
            Some(Bitmap::Stored(bytes)) => self.results.append_value(bytes),
            Some(Bitmap::United(mut bitmap)) => {
                bitmap.optimize();
                let mut bytes = Vec::with_capacity(bitmap.serialized_size());
                bitmap.serialize_into(&mut bytes).map_err(Error::internal)?;
                self.results.append_value(bytes);
            }
        }
        Ok(())
    }
}
