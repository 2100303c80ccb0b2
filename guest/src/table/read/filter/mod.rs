//! A condition on a table's rows, and what it lets a reader skip.

mod claims;
mod indexes;
mod plan;
mod positions;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use arrow_array::{ArrayRef, BooleanArray};
use arrow_buffer::BooleanBuffer;
use arrow_select::filter::FilterBuilder;

pub use plan::Plan;
pub(super) use positions::overlap;

use crate::base::error::Result;
use crate::format::bucket;
use crate::format::manifest::Entry;
use crate::model::datum::{Datum, column};
use crate::model::schema::{BucketMode, Buckets, Layout};
use crate::rows::convert::without_row;
use crate::rows::expression::{Columns, Condition, Statement, Test};
use crate::table::Table;

/// The most values of a bucket key that are hashed.
const MOST_KEYS: usize = 100_000;

/// Which of some rows match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matches {
    None,
    /// Only reading them can tell.
    Some,
    All,
}

pub struct Filter {
    pub table: Table,
    pub layout: Layout,
    pub condition: Condition,
    /// What the rows pass that match, and what the others pass.
    tests: [Test; 2],
    /// For each count of buckets, those that can hold a match, unless that is any.
    buckets: RefCell<BTreeMap<i32, Option<Vec<i32>>>>,
}

impl Filter {
    /// The condition is bound to the layout's fields.
    pub fn new(table: &Table, layout: &Layout, condition: Condition) -> Rc<Self> {
        let tests = [true, false].map(|matches| condition.test(matches));
        Rc::new(Self { table: table.clone(), layout: layout.clone(), condition, tests, buckets: RefCell::default() })
    }

    /// Gives nothing if the settings have no `where`.
    pub fn from_settings(table: &Table, layout: &Layout, given: lakelet_contract::Filter) -> Result<Option<Rc<Self>>> {
        Self::from_text(
            table,
            layout,
            &Statement::new(given.parameters, table.platform().now()),
            given.r#where.as_deref(),
        )
    }

    pub fn from_text(
        table: &Table,
        layout: &Layout,
        statement: &Statement,
        text: Option<&str>,
    ) -> Result<Option<Rc<Self>>> {
        let Some(text) = text else { return Ok(None) };
        Ok(Some(Self::new(table, layout, statement.condition("where", text, &Columns::of(layout.fields()))?)))
    }

    pub fn of_partition(&self, partition: &[u8]) -> Result<Matches> {
        Ok(self.judge(&claims::of_partition(&self.layout, partition)?))
    }

    /// By the partition, the bucket and the key alone, so it holds for every version of the file's keys.
    pub fn of_keys(&self, entry: &Entry) -> Result<Matches> {
        self.of_entry(entry, false)
    }

    /// Of the rows that the file stores. On a key table, other files may hold newer versions of them.
    pub fn of_file(&self, entry: &Entry) -> Result<Matches> {
        self.of_entry(entry, true)
    }

    fn of_entry(&self, entry: &Entry, by_values: bool) -> Result<Matches> {
        if !self.may_be_in_bucket(entry)? {
            return Ok(Matches::None);
        }
        Ok(self.judge(&claims::of_file(self, entry, by_values)?))
    }

    fn judge(&self, known: &claims::Known) -> Matches {
        match self.tests.each_ref().map(|test| known.may_pass(test, self.layout.fields())) {
            [false, _] => Matches::None,
            [true, false] => Matches::All,
            [true, true] => Matches::Some,
        }
    }

    fn may_be_in_bucket(&self, entry: &Entry) -> Result<bool> {
        let Some(buckets) = self.layout.buckets.as_ref().filter(|_| self.layout.mode == BucketMode::Fixed) else {
            return Ok(true);
        };
        let same = buckets.columns.iter().map(|&place| self.has_same_type(entry, place)).collect::<Result<Vec<_>>>()?;
        if entry.bucket < 0 || entry.total_buckets < 2 || same.contains(&false) {
            return Ok(true);
        }
        let mut known = self.buckets.borrow_mut();
        let wanted =
            known.entry(entry.total_buckets).or_insert_with(|| self.buckets_among(buckets, entry.total_buckets));
        Ok(wanted.as_ref().is_none_or(|wanted| wanted.binary_search(&entry.bucket).is_ok()))
    }

    fn buckets_among(&self, buckets: &Buckets, count: i32) -> Option<Vec<i32>> {
        let keys = self.allowed_values(&buckets.columns)?;
        let buckets = Buckets { count, columns: (0..keys.len()).collect(), ..buckets.clone() };
        let mut found = bucket::assign(&buckets, &keys).ok()?;
        found.sort_unstable();
        found.dedup();
        Some(found)
    }

    /// Every combination of values of these columns that a matching row can have, if there are few.
    fn allowed_values(&self, places: &[usize]) -> Option<Vec<ArrayRef>> {
        let (mut choices, mut keys) = (Vec::new(), 1_usize);
        for &place in places {
            let (values, null) = self.tests[0].values_of(place);
            let mut members = values.members(MOST_KEYS / keys)?;
            members.extend(null.then_some(Datum::Null));
            keys = Some(keys * members.len()).filter(|keys| (1..=MOST_KEYS).contains(keys))?;
            choices.push(members);
        }
        let (mut columns, mut run) = (Vec::new(), 1);
        for (members, &place) in choices.iter().zip(places) {
            let values: Vec<_> = (0..keys).map(|key| members[key / run % members.len()].clone()).collect();
            columns.push(column(&self.layout.fields()[place].data_type.kind, &values).ok()?);
            run *= members.len();
        }
        Some(columns).filter(|columns| !columns.is_empty())
    }

    /// The columns to read: `wanted`, and then those that only the condition needs.
    pub fn with_its_columns(&self, wanted: &[usize]) -> Vec<usize> {
        let others = self.condition.columns().iter().filter(|place| !wanted.contains(place));
        wanted.iter().chain(others).copied().collect()
    }

    /// `places` are those of the first columns, and include the condition's.
    pub fn matches(&self, columns: &[ArrayRef], places: &[usize]) -> Result<BooleanBuffer> {
        let column = |place| columns[places.iter().position(|&read| read == place).unwrap_or(0)].clone();
        self.condition.matches(columns[0].len(), &column).map_err(without_row)
    }
}

pub(super) fn only(columns: &[ArrayRef], rows: BooleanBuffer) -> Result<Vec<ArrayRef>> {
    let rows = FilterBuilder::new(&BooleanArray::new(rows, None)).optimize().build();
    columns.iter().map(|column| Ok(rows.filter(column)?)).collect()
}
