//! One scan of a virtual table.

use std::collections::HashMap;
use std::rc::Rc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch, StringArray};
use lakelet::ErrorKind;
use lakelet_plugin::{Failure, Predicate, Projection, Result};

use crate::api::Value;
use crate::columns::{Class, Column};
use crate::connection::Connection;
use crate::decimals::{self, Comparison, SortCheck};
use crate::edits::{close_object, refusal};
use crate::planner::Plan;
use crate::pushdown;
use crate::statements::keeps_digits;
use crate::table::{View, VirtualTable};

#[derive(Default)]
pub struct Cursor {
    /// Kept when SQLite starts the scan again, as the inner loop of a join does.
    view: Option<Rc<View>>,
    columns: Rc<[Column]>,
    /// The indices of the columns that are read, in rising order.
    indices: Vec<usize>,
    terms: Vec<Predicate>,
    /// Where the reader stops.
    limit: Option<usize>,
    /// How many rows the readers have given.
    given: usize,
    rows: Option<Projection>,
    batch: Vec<StringArray>,
    row: usize,
    /// Whether the columns that are read tell all rows apart.
    is_unique: bool,
    /// Otherwise, for how many of each set of equal rows SQLite has asked the identity.
    counts: HashMap<Vec<u8>, u64>,
    /// This row's number among those, once it has one.
    number: Option<u64>,
    comparisons: Vec<(usize, Comparison)>,
    /// The wide decimal columns that SQLite is known to compare as floats.
    rounded: Vec<usize>,
    sorting: Option<(usize, SortCheck)>,
    /// The wide decimal columns whose value in this row SQLite has read as text, and may have rounded in an expression.
    computed: Vec<usize>,
    /// The columns that this statement is known to use without rounding.
    exact: Vec<usize>,
}

impl Cursor {
    /// `lists` has the members of each IN that is short enough.
    pub fn start(
        &mut self,
        table: &mut VirtualTable,
        plan: &Plan,
        arguments: &[Value],
        lists: &[Option<Vec<Value>>],
    ) -> Result<()> {
        let view = self.view.take().map_or_else(|| table.view(), Ok)?;
        // SQLite does not tell a DELETE's scan from others, and a delete may need any column.
        let is_read = |index: &usize| table.is_writing() || plan.uses(*index);
        let mut indices: Vec<_> = (0..table.columns.len()).filter(is_read).collect();
        indices.extend(indices.is_empty().then_some(0));

        let (columns, connection) = (Rc::clone(&table.columns), &table.connection);
        let terms = plan.terms.iter().zip(arguments.iter().skip(plan.compared.len()));
        let terms = terms.filter_map(|(term, value)| pushdown::of_term(&columns[term.0], *term, value, connection));
        let lists = plan.lists.iter().zip(lists);
        let lists = lists.filter_map(|(at, members)| pushdown::of_list(&columns[*at], members.as_ref()?, connection));
        let terms = terms.chain(lists).collect();
        let compared = plan.compared.iter().zip(arguments);
        *self = Self {
            // To go on past the limit takes a second reader, which must find the same rows.
            limit: limit_of(plan, arguments).filter(|_| view.settings.get("snapshot").is_some()),
            view: Some(view),
            is_unique: !table.key.is_empty() && table.key.iter().chain(&table.partition).all(|it| indices.contains(it)),
            columns,
            indices,
            terms,
            comparisons: compared
                .map(|(&(index, operator), value)| (index, Comparison::new(operator, value)))
                .collect(),
            rounded: plan.rounded.clone(),
            // One sort may take the rows of several starts.
            sorting: self.sorting.take().or_else(|| plan.sorted.map(|index| (index, SortCheck::default()))),
            ..Self::default()
        };
        self.open()?;
        self.advance()
    }

    fn open(&mut self) -> Result<()> {
        let Some(view) = &self.view else { return Ok(()) };
        let names: Vec<_> = self.indices.iter().map(|index| self.columns[*index].name.as_str()).collect();
        let settings = self.limit.iter().fold(view.settings.clone(), |settings, limit| settings.with("limit", limit));
        self.rows = Some(Projection::open(&view.table, &settings, &names, &self.terms)?);
        Ok(())
    }

    pub fn advance(&mut self) -> Result<()> {
        self.computed.clear();
        loop {
            self.next_row()?;
            if self.has_ended() || self.passes()? {
                return Ok(());
            }
        }
    }

    fn passes(&self) -> Result<bool> {
        for (index, comparison) in &self.comparisons {
            if !comparison.holds(self.text(*index)?).map_err(|error| error.in_column(&self.columns[*index].name))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn next_row(&mut self) -> Result<()> {
        (self.row, self.number) = (self.row + 1, None);
        if self.batch.first().is_none_or(|column| self.row >= column.len()) {
            self.batch.clear();
            let Some(batch) = self.next_batch()? else { return Ok(()) };
            self.given += batch.num_rows();
            (self.batch, self.row) = (batch.columns().iter().map(|column| column.as_string().clone()).collect(), 0);
        }
        Ok(())
    }

    /// SQLite asks for more rows than its limit if its own tests have dropped some.
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let mut repeated = 0;
        if self.limit.take_if(|limit| *limit == self.given).is_some() {
            self.open()?;
            repeated = self.given;
        }
        while let Some(batch) = self.rows.as_mut().map(Projection::next_batch).transpose()?.flatten() {
            if repeated < batch.num_rows() {
                return Ok(Some(batch.slice(repeated, batch.num_rows() - repeated)));
            }
            repeated -= batch.num_rows();
        }
        Ok(None)
    }

    pub fn has_ended(&self) -> bool {
        self.batch.is_empty()
    }

    /// Refuses to return a value that SQLite would corrupt. An UPDATE also reads the columns that it leaves unchanged.
    pub fn check_use(&mut self, index: usize, is_unchanged: bool, connection: &Connection) -> Result<()> {
        let Some(column) = self.columns.get(index) else { return self.check_change(connection) };
        if is_unchanged && column.holds_variant && self.text(index)?.is_some() {
            let cause = "it would store the VARIANT anew from its JSON, in which dates and bytes are strings; \
                         set the column to itself to allow that";
            return Err(refusal("this UPDATE", cause).in_column(&column.name));
        }
        if is_unchanged || column.class != Class::WideDecimal {
            return Ok(());
        }
        let Some(text) = self.text(index)?.map(str::to_owned) else { return Ok(()) };
        let is_text = matches!(column.read(Some(&text)), Value::Text(_));
        if is_text && self.rounded.contains(&index) {
            return Err(decimals::refusal("look for", &text).in_column(&column.name));
        }
        if is_text && !self.computed.contains(&index) {
            self.computed.push(index);
        }
        match &mut self.sorting {
            Some((sorted, sorting)) if *sorted == index => {
                sorting.add(&text, is_text).map_err(|error| error.in_column(&column.name))
            }
            _ => Ok(()),
        }
    }

    /// SQLite reads a row's identity once it has decided to change the row. This refuses if a rounded value may have decided.
    fn check_change(&mut self, connection: &Connection) -> Result<()> {
        for &index in &self.computed {
            if !self.exact.contains(&index) {
                let name = &self.columns[index].name;
                if !keeps_digits(connection, name) {
                    return Err(
                        decimals::refusal("compute with", self.text(index)?.unwrap_or_default()).in_column(name)
                    );
                }
                self.exact.push(index);
            }
        }
        Ok(())
    }

    pub fn value(&mut self, index: usize) -> Result<Value<'_>> {
        if index >= self.columns.len() {
            return self.identity();
        }
        Ok(self.columns[index].read(self.text(index)?))
    }

    fn text(&self, index: usize) -> Result<Option<&str>> {
        let name = &self.columns[index].name;
        let unread = |_| Failure::new(ErrorKind::Internal, "SQLite had not asked for this").in_column(name);
        let texts = &self.batch[self.indices.binary_search(&index).map_err(unread)?];
        Ok(texts.is_valid(self.row).then(|| texts.value(self.row)))
    }

    /// The row as JSON, after a number that tells equal rows apart when SQLite joins the scans of an OR.
    /// Equal rows pass or fail any condition together, so each of those scans gives them the same numbers.
    fn identity(&mut self) -> Result<Value<'_>> {
        let mut object = b"{".to_vec();
        for &index in &self.indices {
            self.columns[index].write(&self.columns[index].read(self.text(index)?), &mut object)?;
        }
        close_object(&mut object);
        let count = || *self.counts.entry(object.clone()).and_modify(|count| *count += 1).or_insert(1);
        let number = if self.is_unique { 1 } else { *self.number.get_or_insert_with(count) };
        Ok(Value::Text([number.to_string().into_bytes(), object].concat().into()))
    }
}

/// LIMIT and OFFSET together.
fn limit_of(plan: &Plan, arguments: &[Value]) -> Option<usize> {
    let mut limits = arguments.iter().skip(plan.first_list() + plan.lists.len());
    let sum = limits.try_fold(0_usize, |sum, value| match value {
        Value::Integer(count) => sum.checked_add(usize::try_from(*count).ok()?),
        _ => None,
    });
    sum.filter(|sum| *sum > 0)
}
