//! Rows that are sorted into numbered bins in scratch space.

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, UInt32Array, UInt64Array};
use arrow_select::concat::concat;
use arrow_select::take::take_arrays;

use crate::base::env::Storage;
use crate::base::error::Result;
use crate::write::{SpilledBatches, bytes_of};

/// What a batch takes beside its values, for each column.
const ARRAY_BYTES: u64 = 256;

/// Dropping it removes them.
pub struct Bins {
    pub batches: SpilledBatches,
    /// For each bin, the numbers of its batches.
    stored: Vec<Vec<usize>>,
    held: Vec<Vec<Vec<ArrayRef>>>,
    held_bytes: u64,
    memory: u64,
}

impl Bins {
    pub fn new(scratch: &Storage, count: usize, memory: u64) -> Self {
        let (stored, held) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        Self { batches: SpilledBatches::new(scratch), stored, held, held_bytes: 0, memory }
    }

    pub fn count(&self) -> usize {
        self.stored.len()
    }

    pub fn add(&mut self, bin: usize, columns: Vec<ArrayRef>) -> Result<()> {
        if !columns[0].is_empty() {
            self.held_bytes += bytes_of(&columns) + ARRAY_BYTES * columns.len() as u64;
            self.held[bin].push(columns);
        }
        if self.held_bytes > self.memory { self.flush() } else { Ok(()) }
    }

    /// Must precede reading.
    pub fn flush(&mut self) -> Result<()> {
        for (held, stored) in self.held.iter_mut().zip(&mut self.stored).filter(|(held, _)| !held.is_empty()) {
            stored.push(self.batches.put(joined(std::mem::take(held))?)?);
        }
        self.held_bytes = 0;
        Ok(())
    }

    pub fn read(&self, bin: usize) -> impl Iterator<Item = Result<Vec<ArrayRef>>> {
        self.stored[bin].iter().map(|&number| self.batches.get(number))
    }

    /// For `read_joined`, in another instance.
    pub fn paths(&self, bin: usize) -> Vec<String> {
        self.stored[bin].iter().map(|&number| self.batches.path(number).to_owned()).collect()
    }
}

pub fn read_joined(scratch: &Storage, paths: &[String]) -> Result<Vec<ArrayRef>> {
    joined(paths.iter().map(|path| SpilledBatches::read(scratch, path)).collect::<Result<_>>()?)
}

/// Gives no columns for no parts.
pub fn joined(parts: Vec<Vec<ArrayRef>>) -> Result<Vec<ArrayRef>> {
    let column = |place: usize| Ok(concat(&parts.iter().map(|part| part[place].as_ref()).collect::<Vec<_>>())?);
    (0..parts.first().map_or(0, Vec::len)).map(column).collect()
}

/// `rows` rise.
pub fn chosen(columns: &[ArrayRef], rows: Vec<u32>) -> Result<Vec<ArrayRef>> {
    if columns.first().is_none_or(|column| column.len() == rows.len()) {
        return Ok(columns.to_vec());
    }
    Ok(take_arrays(columns, &UInt32Array::from(rows), None)?)
}

pub fn number_column(numbers: Vec<u64>) -> ArrayRef {
    std::sync::Arc::new(UInt64Array::from(numbers))
}

pub fn numbers(column: &ArrayRef) -> &[u64] {
    column.as_primitive::<UInt64Type>().values()
}
