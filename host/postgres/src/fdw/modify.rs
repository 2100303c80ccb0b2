//! Writes to a foreign table.

use std::collections::HashSet;
use std::ffi::c_int;
use std::rc::Rc;

use arrow_schema::DataType;
use lakelet::CancelToken;
use lakelet::contract::{InsertEffect, RowRules, holds_variant};
use pgrx::pg_guard;
use pgrx::pg_sys::{self, CmdType, EState, ModifyTableState, ResultRelInfo, TupleTableSlot};
use xxhash_rust::xxh3::Xxh3;

use super::point_in_history;
use crate::commit::{Manner, Pending, transaction};
use crate::errors::{OrRaise, refuse};
use crate::options::get;
use crate::pg;
use crate::remote::Remote;
use crate::threads::blocking;
use crate::values::write::{Batch, spelled};
use crate::values::{Column, matched, remote_name};

struct Modify {
    pending: Rc<Pending>,
    /// For an UPDATE or a DELETE.
    old: Option<OldRows>,
}

struct OldRows {
    /// Where the plan's rows have the whole old row.
    number: i16,
    slot: *mut TupleTableSlot,
    key: Vec<Column>,
    /// A join can bring a row twice, and it must change once. These are hashes of keys.
    seen: HashSet<u128>,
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

/// Refuses a statement that the table's merge engine would not obey.
fn check_rules(rules: &RowRules, operation: CmdType::Type, skips_known_keys: bool) {
    let (verb, obstacle) = match operation {
        CmdType::CMD_UPDATE => ("UPDATE", &rules.update_obstacle),
        CmdType::CMD_DELETE => ("DELETE", &rules.delete_obstacle),
        _ if skips_known_keys && !matches!(rules.insert, InsertEffect::Append | InsertEffect::Ignore) => {
            refuse("this Paimon table takes no ON CONFLICT DO NOTHING, since a row replaces the one with its key")
        }
        _ => return,
    };
    let merges = (rules.insert != InsertEffect::Replace).then_some("its merge engine combines the rows of a key");
    if let Some(cause) = obstacle.as_deref().or(merges) {
        refuse(format!("this Paimon table takes no {verb}: {cause}; lakelet.call has `update` and `delete-where`"));
    }
}

/// Whether a value that is read and written again stays the same.
unsafe fn comes_back(Column { attribute, field, .. }: &Column) -> bool {
    match pg::base_type(attribute.atttypid, -1).0 {
        pg_sys::FLOAT4OID => *field.data_type() == DataType::Float32,
        pg_sys::FLOAT8OID => field.data_type().is_floating(),
        _ => !holds_variant(field),
    }
}

impl Modify {
    unsafe fn new(node: *mut ModifyTableState, result: *mut ResultRelInfo, operation: CmdType::Type) -> Self {
        let (relation, state, cancel) = ((*result).ri_RelationDesc, (*node).ps.state, CancelToken::new());
        let (remote, missing_columns) = writable(relation, pg::role_of_result(result, state));
        let described = blocking(&cancel, || {
            let table = remote.open(&cancel, |it| it)?;
            Ok((table.arrow_schema()?, table.describe()?.row_rules.clone()))
        });
        let (schema, rules) = described.or_raise(remote.name());
        let rules = rules.unwrap_or_else(|| refuse("the Paimon table's options of merging are faulty"));
        let plan = (*node).ps.plan.cast::<pg_sys::ModifyTable>().as_ref();
        check_rules(
            &rules,
            operation,
            plan.is_some_and(|it| it.onConflictAction != pg_sys::OnConflictAction::ONCONFLICT_NONE),
        );

        let columns = matched((*relation).rd_att, schema.fields(), remote_name);
        let is_in = |set, column: &Column| pg::has_attribute(set, column.attribute.attnum.into());
        if operation == CmdType::CMD_UPDATE {
            let updated = pg_sys::ExecGetUpdatedCols(result, state);
            if let Some(column) = columns.iter().find(|column| !comes_back(column) && !is_in(updated, column)) {
                refuse(format!(
                    "an UPDATE writes whole rows, which could change the column {}; set it too",
                    column.field.name()
                ));
            }
        }
        // The table fills in, or protects, the columns that an INSERT does not give.
        let is_plain = (*result).ri_RootResultRelInfo.is_null() && (*result).ri_TrigDesc.is_null();
        let named = (operation == CmdType::CMD_INSERT && is_plain).then(|| pg_sys::ExecGetInsertedCols(result, state));
        let is_given = |column: &&Column| {
            let has_default = || !pg_sys::build_column_default(relation, column.attribute.attnum.into()).is_null();
            named.is_none_or(|named| named.is_null() || is_in(named, column) || has_default())
        };
        let batch = Batch::new(columns.iter().filter(is_given));
        let old = (operation != CmdType::CMD_INSERT).then(|| {
            let key: Vec<_> = columns.into_iter().filter(|it| rules.key_columns.contains(it.field.name())).collect();
            if key.len() < rules.key_columns.len() {
                refuse(format!("to change rows, the foreign table needs the columns {}", rules.key_columns.join(", ")));
            }
            let targets = (*(*(*node).ps.lefttree).plan).targetlist;
            let number = pg_sys::ExecFindJunkAttributeInTlist(targets, c"wholerow".as_ptr());
            let slot = pg_sys::ExecInitExtraTupleSlot(state, (*relation).rd_att, &raw const pg_sys::TTSOpsVirtual);
            OldRows { number, slot, key, seen: HashSet::new() }
        });
        let manner = Manner { deletes: operation == CmdType::CMD_DELETE, missing_columns, threads: 1 };
        Self { pending: Pending::begin(remote, state, !rules.key_columns.is_empty(), manner, batch), old }
    }

    /// Gives the row back.
    unsafe fn add(&mut self, row: *mut TupleTableSlot) -> *mut TupleTableSlot {
        self.pending.add(row);
        row
    }
}

impl OldRows {
    unsafe fn key_of(&self, row: *mut TupleTableSlot) -> u128 {
        pg_sys::slot_getallattrs(row);
        let mut hash = Xxh3::new();
        for Column { index, attribute, .. } in self.key.iter().filter(|column| !*(*row).tts_isnull.add(column.index)) {
            hash.update(
                format!("{index} {}\0", spelled(attribute.atttypid, *(*row).tts_values.add(*index))).as_bytes(),
            );
        }
        hash.digest128()
    }

    /// Puts the old row in `slot`, and gives its key unless the statement has changed it already.
    unsafe fn take(&mut self, planned: *mut TupleTableSlot, slot: *mut TupleTableSlot) -> Option<u128> {
        pg_sys::ExecStoreHeapTupleDatum(pg_sys::ExecGetJunkAttribute(planned, self.number, &mut false), slot);
        Some(self.key_of(slot)).filter(|key| self.seen.insert(*key))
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
    for_row((state, result), |modify| Some(modify.add(row)))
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
        if old.take(planned, old.slot)? != old.key_of(row) {
            refuse(
                "an UPDATE cannot change a Paimon table's key; delete the row, and insert it with another statement",
            );
        }
        Some(modify.add(row))
    })
}

#[pg_guard]
pub unsafe extern "C-unwind" fn delete(
    state: *mut EState,
    result: *mut ResultRelInfo,
    row: *mut TupleTableSlot,
    planned: *mut TupleTableSlot,
) -> *mut TupleTableSlot {
    for_row((state, result), |modify| modify.old.as_mut()?.take(planned, row).map(|_| modify.add(row)))
}

#[pg_guard]
pub unsafe extern "C-unwind" fn end(_state: *mut EState, result: *mut ResultRelInfo) {
    if let Some(modify) = (*result).ri_FdwState.cast::<Modify>().as_mut() {
        modify.pending.end();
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
