//! `xBestIndex`: which columns and rows a scan reads.

use std::ffi::c_int;

use lakelet::ErrorKind;
use lakelet_plugin::{Failure, Result};

use crate::api::{Constraint, IndexInfo, ffi};
use crate::columns::Class;
use crate::decimals::OPERATORS;
use crate::pushdown::{Term, may_take};
use crate::table::VirtualTable;

/// So high that a join scans this table once, in its outer loop.
const FULL_SCAN_COST: f64 = 1e9;
const LOOKUP_COST: f64 = 1e6;
const ESTIMATED_ROWS: i64 = 1_000_000;

/// How to scan a table. SQLite carries it from `xBestIndex` to `xFilter` as text.
/// The arguments of `xFilter` are those of `compared`, `terms`, `lists` and `limits`, in that order.
#[derive(Default)]
pub struct Plan {
    /// One bit for each column. The last stands for all later ones.
    columns_used: u64,
    /// A wide decimal column and an operator. The scan alone tests these.
    pub compared: Vec<(usize, c_int)>,
    /// The scan may skip rows by these. SQLite still tests every row.
    pub terms: Vec<Term>,
    /// The columns that must be in a list. SQLite tests these too.
    pub lists: Vec<usize>,
    /// How many of LIMIT and OFFSET there are. SQLite applies both itself.
    pub limits: usize,
    /// Wide decimal columns that SQLite compares itself, in a join or with IN.
    pub rounded: Vec<usize>,
    /// A wide decimal column by which SQLite sorts.
    pub sorted: Option<usize>,
}

impl Plan {
    pub fn uses(&self, column: usize) -> bool {
        self.columns_used >> column.min(63) & 1 == 1
    }

    /// The place of the first list among the arguments.
    pub fn first_list(&self) -> usize {
        self.compared.len() + self.terms.len()
    }

    pub fn decode(text: &[u8]) -> Result<Self> {
        let (columns_used, compared, terms, lists, limits, rounded, sorted) = serde_json::from_slice(text)
            .map_err(|_| Failure::new(ErrorKind::Internal, "SQLite has lost the scan's plan"))?;
        Ok(Self { columns_used, compared, terms, lists, limits, rounded, sorted })
    }

    fn encode(&self) -> String {
        let Self { columns_used, compared, terms, lists, limits, rounded, sorted } = self;
        serde_json::json!([columns_used, compared, terms, lists, limits, rounded, sorted]).to_string()
    }
}

fn is_limit(constraint: &Constraint) -> bool {
    matches!(constraint.operator, ffi::SQLITE_INDEX_CONSTRAINT_LIMIT | ffi::SQLITE_INDEX_CONSTRAINT_OFFSET)
}

pub fn choose(table: &VirtualTable, info: &mut IndexInfo) -> Result<()> {
    let mut plan = Plan { columns_used: info.columns_used(), ..Plan::default() };
    let constraints = info.constraints();
    let (limits, constraints): (Vec<_>, Vec<_>) = constraints.iter().enumerate().partition(|(_, it)| is_limit(it));
    let is_wide = |column: &usize| table.columns.get(*column).is_some_and(|it| it.class == Class::WideDecimal);
    for (index, constraint) in &constraints {
        if !is_wide(&constraint.column) || !OPERATORS.contains(&constraint.operator) {
            continue;
        }
        if constraint.is_usable {
            plan.compared.push((constraint.column, constraint.operator));
            info.use_constraint(*index, plan.compared.len(), true);
        } else {
            plan.rounded.push(constraint.column);
        }
    }
    let is_taken = |it: &Constraint| it.is_usable && table.columns.get(it.column).is_some_and(|of| may_take(of, it));
    let taken: Vec<_> = constraints.iter().filter(|(_, constraint)| is_taken(constraint)).collect();
    for (index, constraint) in taken.iter().filter(|(_, constraint)| !constraint.is_list) {
        plan.terms.push((constraint.column, constraint.operator, constraint.is_literal));
        info.use_constraint(*index, plan.first_list(), false);
    }
    for (index, constraint) in taken.iter().filter(|(_, constraint)| constraint.is_list) {
        plan.lists.push(constraint.column);
        info.use_constraint(*index, plan.first_list() + plan.lists.len(), false);
        info.use_list(*index);
    }
    if taken.len() == constraints.len() && !info.has_order() && limits.iter().all(|(_, limit)| limit.is_usable) {
        for (index, _) in limits {
            plan.limits += 1;
            info.use_constraint(index, plan.first_list() + plan.lists.len() + plan.limits, false);
        }
    }
    plan.sorted = info.first_sorted_column().filter(is_wide);

    let is_equality = |it: &Constraint| it.operator == ffi::SQLITE_INDEX_CONSTRAINT_EQ;
    let is_fixed = |column: &usize| taken.iter().any(|(_, it)| it.column == *column && is_equality(it));
    // An older SQLite would look the values of an IN up one by one, however many there are.
    if info.knows_lists() && !table.key.is_empty() && table.key.iter().all(is_fixed) {
        return info.answer(&plan.encode(), LOOKUP_COST, if plan.lists.is_empty() { 1 } else { 100 });
    }
    // Another term may save no reading, so it raises the cost. SQLite still takes a plan whose values are at hand, but
    // does not scan once for each row of a join or each value of an IN.
    let partitions = table.partition.iter().filter(|column| is_fixed(column)).count();
    let others = plan.compared.len() + taken.len() - partitions;
    info.answer(&plan.encode(), FULL_SCAN_COST * (1 + others) as f64 / (1 + 10 * partitions) as f64, ESTIMATED_ROWS)
}
