//! Writes to a foreign table.

use std::ffi::c_int;
use std::rc::Rc;

use lakelet::CancelToken;
use lakelet::contract::InsertEffect;
use pgrx::pg_guard;
use pgrx::pg_sys::{self, CmdType, EState, ModifyTableState, ResultRelInfo, TupleTableSlot};

use super::old_rows::OldRows;
use super::point_in_history;
use crate::commit::{Effect, Manner, Pending, transaction};
use crate::errors::{OrRaise, refuse};
use crate::options::get;
use crate::pg;
use crate::remote::Remote;
use crate::threads::blocking;
use crate::values::write::{Batch, Row};
use crate::values::{Column, matched, remote_name};

struct Modify {
    /// For an UPDATE or a DELETE.
    old: Option<OldRows>,
    /// It takes the old rows, unless the new ones replace them by their keys.
    removed: Option<Rc<Pending>>,
    added: Option<Rc<Pending>>,
}

unsafe fn writable(relation: pg_sys::Relation, role: pg_sys::Oid) -> (Remote, Option<String>) {
    transaction::check_can_write();
    let (remote, options) = Remote::of_table((*relation).rd_id, role);
    if point_in_history(&options).is_some() {
        refuse("a foreign table of a point in history is read-only");
    }
    (remote, get(&options, "missing_columns").map(str::to_owned))
}

#[pg_guard]
pub unsafe extern "C-unwind" fn begin(
    node: *mut ModifyTableState,
    result: *mut ResultRelInfo,
    _private: *mut pg_sys::List,
    _index: c_int,
    flags: c_int,
) {
    if flags & pg_sys::EXEC_FLAG_EXPLAIN_ONLY as c_int == 0 {
        (*result).ri_FdwState = pg::keep(Modify::new(node, result, (*node).operation));
    }
}

/// For COPY, and for rows that are routed to a partition.
#[pg_guard]
pub unsafe extern "C-unwind" fn begin_routed(node: *mut ModifyTableState, result: *mut ResultRelInfo) {
    if !(*result).ri_FdwState.is_null() {
        refuse(
            "an UPDATE cannot move rows into a foreign partition that it also scans; limit the partition key in WHERE",
        );
    }
    (*result).ri_FdwState = pg::keep(Modify::new(node, result, CmdType::CMD_INSERT));
}

impl Modify {
    unsafe fn new(node: *mut ModifyTableState, result: *mut ResultRelInfo, operation: CmdType::Type) -> Self {
        let (relation, state, cancel) = ((*result).ri_RelationDesc, (*node).ps.state, CancelToken::new());
        let (remote, missing_columns) = writable(relation, pg::role_of_result(result, state));
        let described = blocking(&cancel, || {
            let table = remote.open(&cancel, |it| it)?;
            Ok((table.arrow_schema()?, table.describe()?))
        });
        let (schema, table) = described.or_raise(remote.name());
        let rules =
            table.row_rules.as_ref().unwrap_or_else(|| refuse("the Paimon table's options of merging are faulty"));
        let (inserts, has_key) = (operation == CmdType::CMD_INSERT, rules.insert != InsertEffect::Append);
        let plan = (*node).ps.plan.cast::<pg_sys::ModifyTable>().as_ref();
        let skips_known_keys = plan.is_some_and(|it| it.onConflictAction != pg_sys::OnConflictAction::ONCONFLICT_NONE);
        if skips_known_keys && has_key && rules.insert != InsertEffect::Ignore {
            refuse("this Paimon table takes no ON CONFLICT DO NOTHING, since a row replaces the one with its key")
        }

        let columns = matched((*relation).rd_att, schema.fields(), remote_name);
        let old = (!inserts).then(|| OldRows::new((node, result), (&table, rules), &columns));
        let begin = |effect, batch| {
            let manner = Manner { effect, missing_columns: missing_columns.clone(), threads: 1 };
            Pending::begin(remote.clone(), state, has_key, manner, batch)
        };
        let is_sequence = |column: &&Column| rules.sequence_columns.contains(column.field.name());
        let removed = (operation == CmdType::CMD_DELETE || !inserts && !has_key).then(|| {
            // With an engine that merges, a later row of the key would start from the values of its delete.
            let is_whole = matches!(rules.insert, InsertEffect::Append | InsertEffect::Replace);
            let is_needed = |it: &&Column| is_whole || is_sequence(it) || rules.key_columns.contains(it.field.name());
            begin(if has_key { Effect::Delete } else { Effect::Retract }, Batch::new(columns.iter().filter(is_needed)))
        });
        let added = (operation != CmdType::CMD_DELETE).then(|| {
            // The table fills in, or protects, the columns that an INSERT does not give.
            let is_plain = (*result).ri_RootResultRelInfo.is_null() && (*result).ri_TrigDesc.is_null();
            let named =
                if inserts && is_plain { pg_sys::ExecGetInsertedCols(result, state) } else { Default::default() };
            let is_given = |column: &&Column| {
                let number = column.attribute.attnum.into();
                named.is_null()
                    || pg::has_attribute(named, number)
                    || !pg_sys::build_column_default(relation, number).is_null()
            };
            let previous = columns.iter().filter(|column| !inserts && is_sequence(column));
            begin(Effect::Add, Batch::new(columns.iter().filter(is_given)).with_previous(previous))
        });
        Self { old, removed, added }
    }

    /// Gives back the row that the statement returns.
    unsafe fn write(&mut self, old: *mut TupleTableSlot, new: *mut TupleTableSlot) -> Option<*mut TupleTableSlot> {
        let texts = self.old.as_ref().map_or(&[][..], |old| &old.texts);
        self.removed.iter().for_each(|removed| removed.add(Row { slot: old, previous: old, texts }));
        if let Some(added) = &self.added {
            let texts = &self.old.as_ref().map(|old| old.unchanged_texts(new)).unwrap_or_default();
            added.add(Row { slot: new, previous: old, texts });
        }
        Some(new)
    }
}

/// Runs `work` in memory that is freed before the next row.
unsafe fn for_row(
    (state, result): (*mut EState, *mut ResultRelInfo),
    work: impl FnOnce(&mut Modify) -> Option<*mut TupleTableSlot>,
) -> *mut TupleTableSlot {
    let context = match (*state).es_per_tuple_exprcontext {
        none if none.is_null() => pg_sys::MakePerTupleExprContext(state),
        context => context,
    };
    let outer = pg_sys::MemoryContextSwitchTo((*context).ecxt_per_tuple_memory);
    let row = work(&mut *(*result).ri_FdwState.cast());
    pg_sys::MemoryContextSwitchTo(outer);
    row.unwrap_or_default()
}

/// PostgreSQL leaves that to a foreign table, and would then prune the row away.
unsafe fn check_partition(state: *mut EState, result: *mut ResultRelInfo, row: *mut TupleTableSlot) {
    if (*(*(*result).ri_RelationDesc).rd_rel).relispartition {
        pg_sys::ExecPartitionCheck(result, row, state, true);
    }
}

#[pg_guard]
pub unsafe extern "C-unwind" fn insert(
    state: *mut EState,
    result: *mut ResultRelInfo,
    row: *mut TupleTableSlot,
    _planned: *mut TupleTableSlot,
) -> *mut TupleTableSlot {
    check_partition(state, result, row);
    for_row((state, result), |modify| modify.write(row, row))
}

#[pg_guard]
pub unsafe extern "C-unwind" fn update(
    state: *mut EState,
    result: *mut ResultRelInfo,
    row: *mut TupleTableSlot,
    planned: *mut TupleTableSlot,
) -> *mut TupleTableSlot {
    check_partition(state, result, row);
    for_row((state, result), |modify| {
        let old = modify.old.as_mut()?;
        let slot = old.take(planned, old.slot).then_some(old.slot)?;
        old.check_update(row);
        modify.write(slot, row)
    })
}

#[pg_guard]
pub unsafe extern "C-unwind" fn delete(
    state: *mut EState,
    result: *mut ResultRelInfo,
    row: *mut TupleTableSlot,
    planned: *mut TupleTableSlot,
) -> *mut TupleTableSlot {
    for_row((state, result), |modify| modify.old.as_mut()?.take(planned, row).then(|| modify.write(row, row))?)
}

#[pg_guard]
pub unsafe extern "C-unwind" fn end(_state: *mut EState, result: *mut ResultRelInfo) {
    if let Some(modify) = (*result).ri_FdwState.cast::<Modify>().as_mut() {
        modify.removed.iter().chain(&modify.added).for_each(Pending::end);
    }
}

#[pg_guard]
pub unsafe extern "C-unwind" fn truncate(
    relations: *mut pg_sys::List,
    _behavior: pg_sys::DropBehavior::Type,
    _restarts: bool,
) {
    for relation in pg::items(relations) {
        transaction::truncate(&writable(relation, pg_sys::GetUserId()).0);
    }
}
