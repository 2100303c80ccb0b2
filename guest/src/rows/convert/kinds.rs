//! Row kinds: where they come from, and which rows they drop.

use arrow_array::{Int8Array, StringArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use lakelet_contract::Parameters;
use serde::{Deserialize, Serialize};

use super::fault::quoted;
use super::ranks::Previous;
use crate::base::error::{Error, Result};
use crate::rows::compute::Rules;

const INSERT: i8 = 0;
const UPDATE_BEFORE: i8 = 1;
const UPDATE_AFTER: i8 = 2;
const DELETE: i8 = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum RowKindSource {
    #[default]
    Insert,
    Delete,
    /// An input column, which is stored only if the table has one of that name.
    Column(String),
    /// The table column that `rowkind.field` names.
    Field(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowRules {
    pub kinds: RowKindSource,
    /// The key, partition and sequence columns.
    pub needed_to_retract: Vec<String>,
    /// False for append tables.
    pub accepts_retractions: bool,
    pub ignore_delete: bool,
    pub ignore_update_before: bool,
    pub computed: Rules,
    /// The condition of an overwrite, which every row must meet, and its parameters.
    pub within: Option<(String, Parameters)>,
    /// Whether the rows are copies of stored ones, whose nulls must stay.
    pub ignores_defaults: bool,
    pub previous: Option<Previous>,
}

impl RowRules {
    fn ignores(&self, kind: i8) -> bool {
        (self.ignore_delete && is_retraction(kind)) || (self.ignore_update_before && kind == UPDATE_BEFORE)
    }
}

fn is_retraction(kind: i8) -> bool {
    kind == UPDATE_BEFORE || kind == DELETE
}

pub fn no_retractions() -> Error {
    Error::invalid("a table without a primary key takes no -D or -U rows")
}

/// The kinds of a batch's rows. The default is that all are inserts.
#[derive(Default)]
pub struct Kinds {
    kinds: Vec<i8>,
    /// The rows that no rule drops, unless that is all of them.
    pub kept: Option<NullBuffer>,
    /// The +I and +U rows, unless that is all of them.
    pub additions: Option<NullBuffer>,
    /// The indexes of the -U and -D rows that are kept.
    pub retractions: Vec<usize>,
}

impl Kinds {
    pub fn deletes(rows: usize, rules: &RowRules) -> Result<Self> {
        Self::new(vec![DELETE; rows], rules)
    }

    pub fn parse(texts: &StringArray, rules: &RowRules) -> Result<Self> {
        let kinds = texts.iter().enumerate().map(|(index, text)| match text.map(|text| text.trim().as_bytes()) {
            Some([b'+', b'I' | b'i']) => Ok(INSERT),
            Some([b'-', b'U' | b'u']) => Ok(UPDATE_BEFORE),
            Some([b'+', b'U' | b'u']) => Ok(UPDATE_AFTER),
            Some([b'-', b'D' | b'd']) => Ok(DELETE),
            _ => {
                let found = text.map_or_else(|| "null".to_owned(), quoted);
                Err(Error::invalid(format!("expected the row kind +I, -U, +U or -D but found {found}")).at_index(index))
            }
        });
        Self::new(kinds.collect::<Result<_>>()?, rules)
    }

    fn new(mut kinds: Vec<i8>, rules: &RowRules) -> Result<Self> {
        let mask = |test: &dyn Fn(i8) -> bool| {
            let mask = NullBuffer::new(BooleanBuffer::collect_bool(kinds.len(), |index| test(kinds[index])));
            Some(mask).filter(|mask| mask.null_count() > 0)
        };
        let (kept, additions) = (mask(&|kind| !rules.ignores(kind)), mask(&|kind| !is_retraction(kind)));
        let retractions: Vec<usize> =
            (0..kinds.len()).filter(|&index| is_retraction(kinds[index]) && !rules.ignores(kinds[index])).collect();
        if let Some(&index) = retractions.first().filter(|_| !rules.accepts_retractions) {
            return Err(no_retractions().at_index(index));
        }
        kinds.retain(|&kind| !rules.ignores(kind));
        Ok(Self { kinds, kept, additions, retractions })
    }

    /// The kinds of the kept rows, unless all are inserts.
    pub fn into_array(self) -> Option<Int8Array> {
        self.kinds.iter().any(|&kind| kind != INSERT).then(|| self.kinds.into())
    }
}
