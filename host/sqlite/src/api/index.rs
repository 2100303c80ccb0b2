//! The question that SQLite asks in `xBestIndex`, and the answer.

use std::ffi::{CStr, c_int};
use std::ptr;

use lakelet::ErrorKind;
use lakelet_plugin::{Failure, Result};

use super::message::copy_for_sqlite;
use super::{FUNCTIONS, ffi, slice};

/// It stays a raw pointer, because SQLite's functions read private data that lies past the struct.
pub struct IndexInfo(*mut ffi::sqlite3_index_info);

/// A term of the form `column operator value`.
pub struct Constraint {
    pub column: usize,
    pub operator: c_int,
    /// Whether this plan can be given the value.
    pub is_usable: bool,
    /// Whether it compares under the collation BINARY.
    pub is_binary: bool,
    /// Whether the value is written in the statement, which SQLite tells from 3.38 on.
    pub is_literal: bool,
    /// Whether it is an IN whose values can come all at once, which they can from SQLite 3.38 on.
    pub is_list: bool,
}

impl IndexInfo {
    /// # Safety
    /// `raw` is the argument of the running `xBestIndex`, which the result does not outlive.
    pub unsafe fn new(raw: *mut ffi::sqlite3_index_info) -> Self {
        Self(raw)
    }

    fn fields(&self) -> &ffi::sqlite3_index_info {
        // SAFETY: the struct is valid, and changes only through `&mut self`.
        unsafe { &*self.0 }
    }

    /// One bit for each column. The last stands for all later ones.
    pub fn columns_used(&self) -> u64 {
        self.fields().colUsed
    }

    /// A constraint on the rowid, or a LIMIT, may have any number as its column.
    pub fn constraints(&self) -> Vec<Constraint> {
        // SAFETY: `aConstraint` has `nConstraint` elements.
        let constraints = unsafe { slice(self.fields().aConstraint, self.fields().nConstraint) };
        let read = |(index, constraint): (c_int, &ffi::sqlite3_index_constraint)| {
            let operator = constraint.op.into();
            let is_comparison =
                operator != ffi::SQLITE_INDEX_CONSTRAINT_LIMIT && operator != ffi::SQLITE_INDEX_CONSTRAINT_OFFSET;
            let (value_of, is_in) = (FUNCTIONS.find(|it| it.vtab_rhs_value), FUNCTIONS.find(|it| it.vtab_in));
            let mut value = ptr::null_mut();
            // SAFETY: this runs within `xBestIndex`, and the index is that of a constraint. With -1, `vtab_in` only asks.
            let (is_literal, is_list) = unsafe {
                (
                    value_of.is_some_and(|value_of| value_of(self.0, index, &raw mut value) == ffi::SQLITE_OK),
                    is_in.is_some_and(|is_in| is_in(self.0, index, -1) != 0),
                )
            };
            // SAFETY: the index is that of a constraint, for which SQLite returns a C string.
            let collation = || unsafe { CStr::from_ptr(call!(vtab_collation(self.0, index))) };
            Constraint {
                column: constraint.iColumn as usize,
                operator,
                is_usable: constraint.usable != 0,
                is_binary: is_comparison && collation().to_bytes().eq_ignore_ascii_case(b"binary"),
                is_literal,
                is_list,
            }
        };
        (0..).zip(constraints).map(read).collect()
    }

    pub fn has_order(&self) -> bool {
        self.fields().nOrderBy > 0
    }

    /// Whether this version of SQLite tells an IN from `=`.
    pub fn knows_lists(&self) -> bool {
        FUNCTIONS.find(|functions| functions.vtab_in).is_some()
    }

    /// Asks for all the values of an IN as one argument.
    pub fn use_list(&mut self, index: usize) {
        assert!(index < self.fields().nConstraint as usize);
        if let Some(vtab_in) = FUNCTIONS.find(|functions| functions.vtab_in) {
            // SAFETY: this runs within `xBestIndex`, and the index is in range.
            unsafe { vtab_in(self.0, index as c_int, 1) };
        }
    }

    /// The first column of an ORDER BY. From SQLite 3.38 on, an order that serves only GROUP BY or DISTINCT has none.
    pub fn first_sorted_column(&self) -> Option<usize> {
        // SAFETY: `aOrderBy` has `nOrderBy` elements.
        let first = unsafe { slice(self.fields().aOrderBy, self.fields().nOrderBy) }.first()?.iColumn;
        let distinct = FUNCTIONS.find(|functions| functions.vtab_distinct);
        // SAFETY: this runs within `xBestIndex`, on its argument.
        let only_groups = distinct.is_some_and(|distinct| matches!(unsafe { distinct(self.0) }, 1 | 2));
        (!only_groups).then_some(first as usize)
    }

    /// Asks for a constraint's value as an argument of `xFilter`, counted from 1. With `omit`, SQLite skips its test.
    pub fn use_constraint(&mut self, index: usize, argument: usize, omit: bool) {
        assert!(index < self.fields().nConstraint as usize);
        let usage = ffi::sqlite3_index_constraint_usage { argvIndex: argument as c_int, omit: omit.into() };
        // SAFETY: `aConstraintUsage` has an element for each constraint, and the index is in range.
        unsafe { self.fields().aConstraintUsage.add(index).write(usage) };
    }

    /// `plan` is the text that `xFilter` gets.
    pub fn answer(&mut self, plan: &str, cost: f64, rows: i64) -> Result<()> {
        let plan = copy_for_sqlite(plan);
        if plan.is_null() {
            return Err(Failure::new(ErrorKind::Internal, "SQLite is out of memory"));
        }
        // SAFETY: the struct is valid, and `&mut self` rules out any other borrow of it.
        let fields = unsafe { &mut *self.0 };
        (fields.idxStr, fields.needToFreeIdxStr, fields.estimatedCost, fields.estimatedRows) = (plan, 1, cost, rows);
        Ok(())
    }
}
