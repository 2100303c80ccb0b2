//! Refuses an update that would lose to the row which it replaces, under `sequence.field`.

use arrow_array::ArrayRef;
use arrow_row::{RowConverter, SortField};
use arrow_schema::SortOptions;
use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};

/// Where the input has the sequence of the row that each of its rows replaces.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Previous {
    /// It comes before each column's name.
    pub prefix: String,
    pub places: Vec<usize>,
    pub descends: bool,
}

impl Previous {
    /// Both have the columns of `places`.
    pub fn check(&self, old: &[ArrayRef], new: &[ArrayRef]) -> Result<()> {
        let options = SortOptions { descending: self.descends, nulls_first: true };
        let field = |column: &ArrayRef| SortField::new_with_options(column.data_type().clone(), options);
        let order = RowConverter::new(new.iter().map(field).collect())?;
        let (old, new) = (order.convert_columns(old)?, order.convert_columns(new)?);
        let Some(row) = old.iter().zip(&new).position(|(old, new)| new < old) else { return Ok(()) };
        let message = "this update puts `sequence.field` back, so the stored row would win over it";
        Err(Error::unsupported(message).for_option("sequence.field").at_index(row))
    }
}
