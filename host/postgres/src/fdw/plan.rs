//! Plans a scan, without a call to the store.

use std::ptr::null_mut;

use pgrx::pg_guard;
use pgrx::pg_sys::{self, Index, List, Oid, PlannerInfo, RelOptInfo};

use crate::errors::refuse;
use crate::pg;

/// A lake's table is large, and each start of a scan takes several requests. So it should seldom be a loop's inner side.
const ASSUMED_ROWS: f64 = 1e6;
const STARTUP_COST: f64 = 1e4;
const CTID: i32 = pg_sys::SelfItemPointerAttributeNumber;

/// What a plan carries to the executor, as a list of integers.
pub struct Plan {
    pub locks: bool,
    pub limit: Option<i32>,
    /// By their numbers, where 0 is the whole row.
    pub columns: Vec<i32>,
}

impl Plan {
    pub unsafe fn of(list: *const List) -> Self {
        let mut numbers = pg::integers(list);
        let columns = numbers.split_off(2);
        Self { locks: numbers[0] != 0, limit: Some(numbers[1]).filter(|limit| *limit > 0), columns }
    }
}

#[pg_guard]
pub unsafe extern "C-unwind" fn estimate(root: *mut PlannerInfo, relation: *mut RelOptInfo, _table: Oid) {
    (*relation).tuples = ASSUMED_ROWS;
    pg_sys::set_baserel_size_estimates(root, relation);
}

#[pg_guard]
pub unsafe extern "C-unwind" fn add_path(root: *mut PlannerInfo, relation: *mut RelOptInfo, _table: Oid) {
    let total = STARTUP_COST + 2.0 * pg_sys::cpu_tuple_cost * (*relation).rows;
    pg_sys::add_path(relation, pg::foreign_path(root, relation, (STARTUP_COST, total)));
}

/// PostgreSQL tests every row again, so a pushed condition need only keep the rows that it wants.
#[pg_guard]
pub unsafe extern "C-unwind" fn make(
    root: *mut PlannerInfo,
    relation: *mut RelOptInfo,
    _table: Oid,
    _path: *mut pg_sys::ForeignPath,
    targets: *mut List,
    clauses: *mut List,
    outer: *mut pg_sys::Plan,
) -> *mut pg_sys::ForeignScan {
    if pg::has_attribute(pg::selected_columns(root, relation), CTID) {
        refuse("a Paimon table's rows have no ctid");
    }
    let (index, conditions, mut used) = ((*relation).relid, pg_sys::extract_actual_clauses(clauses, false), null_mut());
    pg_sys::pull_varattnos((*(*relation).reltarget).exprs.cast(), index, &mut used);
    pg_sys::pull_varattnos(conditions.cast(), index, &mut used);
    let mark = pg::items::<pg_sys::PlanRowMark>((*root).rowMarks).into_iter().find(|mark| (**mark).rti == index);
    let locks = pg_sys::bms_is_member(index as i32, (*root).all_result_relids)
        || mark.is_some_and(|mark| (*mark).strength != pg_sys::LockClauseStrength::LCS_NONE);
    let is_all_taken = conditions.is_null()
        && (*(*root).parse).sortClause.is_null()
        && pg_sys::bms_num_members((*root).all_baserels) == 1
        && (1.0..f64::from(i32::MAX)).contains(&(*root).limit_tuples);
    // A bound of another kind may have been estimated, and the plan may be used again.
    let is_fixed = |bound: *mut pg_sys::Node| bound.is_null() || (*bound).type_ == pg_sys::NodeTag::T_Const;
    let is_fixed = is_fixed((*(*root).parse).limitCount) && is_fixed((*(*root).parse).limitOffset);
    let limit = if is_all_taken && is_fixed { (*root).limit_tuples as i32 } else { 0 };
    let columns = (0..=(*relation).max_attr.into()).filter(|number| pg::has_attribute(used, *number));
    let plan =
        [locks.into(), limit].into_iter().chain(columns).fold(null_mut(), |list, it| pg_sys::lappend_int(list, it));
    pg_sys::make_foreignscan(targets, conditions, index, null_mut(), plan, null_mut(), null_mut(), outer)
}

/// The whole row, and its place in the scan, which tells equal rows apart.
#[pg_guard]
pub unsafe extern "C-unwind" fn add_old_row(
    root: *mut PlannerInfo,
    index: Index,
    _entry: *mut pg_sys::RangeTblEntry,
    _relation: pg_sys::Relation,
) {
    let row = pg_sys::makeVar(index as i32, 0, pg_sys::RECORDOID, -1, pg_sys::InvalidOid, 0);
    pg_sys::add_row_identity_var(root, row, index, c"wholerow".as_ptr());
    let place = pg_sys::makeVar(index as i32, CTID as i16, pg_sys::TIDOID, -1, pg_sys::InvalidOid, 0);
    pg_sys::add_row_identity_var(root, place, index, c"ctid".as_ptr());
}
