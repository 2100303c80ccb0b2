//! The stored rows that an UPDATE or a DELETE replaces, and what the table would not obey.

use std::collections::HashSet;
use std::rc::Rc;

use arrow_schema::DataType;
use lakelet::contract::{Description, InsertEffect, RowRules, holds_variant};
use pgrx::pg_sys::{self, CmdType, ModifyTableState, ResultRelInfo, TupleTableSlot};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::originals::Originals;
use crate::errors::refuse;
use crate::pg;
use crate::values::Column;
use crate::values::write::{may_respell, spelled};

pub struct OldRows {
    /// Where the plan's rows have the whole old row, and its place in the scan.
    row_number: i16,
    place_number: i16,
    pub slot: *mut TupleTableSlot,
    originals: Option<Rc<Originals>>,
    /// Those of the last row that was taken.
    pub texts: Vec<(usize, String)>,
    columns: Vec<Column>,
    key: Vec<Column>,
    /// A join can bring a row twice, and it must change once. These are hashes of keys, or else places.
    seen: HashSet<u128>,
    /// The columns in which a written null takes a default.
    defaulted: Vec<Column>,
    /// Those in which it leaves the stored value.
    patched: Vec<Column>,
    /// Those that the merge engine needs to stay, beside the key.
    fixed: Vec<Column>,
}

/// Whether a value that is read and written again stays the same.
unsafe fn comes_back(column @ Column { attribute, field, .. }: &Column) -> bool {
    match pg::base_type(attribute.atttypid, -1).0 {
        pg_sys::FLOAT4OID => *field.data_type() == DataType::Float32,
        pg_sys::FLOAT8OID => field.data_type().is_floating(),
        pg_sys::TEXTOID | pg_sys::VARCHAROID | pg_sys::JSONOID => !holds_variant(field),
        // As an integer does not, which was stored as `007`.
        _ => !holds_variant(field) && (*field.data_type() != DataType::Utf8 || may_respell(column)),
    }
}

unsafe fn is_null(row: *mut TupleTableSlot, column: &Column) -> bool {
    *(*row).tts_isnull.add(column.index)
}

unsafe fn hash_of(columns: &[Column], row: *mut TupleTableSlot) -> u128 {
    pg_sys::slot_getallattrs(row);
    let mut hash = Xxh3::new();
    for Column { index, attribute, .. } in columns.iter().filter(|column| !is_null(row, column)) {
        hash.update(format!("{index} {}\0", spelled(attribute.atttypid, *(*row).tts_values.add(*index))).as_bytes());
    }
    hash.digest128()
}

impl OldRows {
    pub unsafe fn new(
        (node, result): (*mut ModifyTableState, *mut ResultRelInfo),
        (table, rules): (&Description, &RowRules),
        columns: &[Column],
    ) -> Self {
        let (state, updates) = ((*node).ps.state, (*node).operation == CmdType::CMD_UPDATE);
        let (verb, obstacle) =
            if updates { ("UPDATE", &rules.update_obstacle) } else { ("DELETE", &rules.delete_obstacle) };
        let is_append = rules.insert == InsertEffect::Append;
        if let Some(cause) = if is_append { &rules.retract_obstacle } else { obstacle } {
            let advice = if is_append { "; lakelet.call has `update` and `delete-where`" } else { "" };
            refuse(format!("this Paimon table takes no {verb}: {cause}{advice}"));
        }
        let named =
            |names: &[String]| Vec::from_iter(columns.iter().filter(|it| names.contains(it.field.name())).cloned());
        let all = Vec::from_iter(table.columns.iter().map(|column| column.name.clone()));
        let needed = if is_append { all.clone() } else { [&rules.key_columns[..], &rules.sequence_columns].concat() };
        if let Some(name) = needed.iter().find(|name| columns.iter().all(|it| it.field.name() != *name)) {
            refuse(format!("to change rows, the foreign table needs the column {name} too"));
        }
        if let Some(column) = named(&rules.key_columns).iter().find(|column| !comes_back(column)) {
            refuse(format!(
                "the declared type of {} could change its key; declare it as IMPORT does",
                column.field.name()
            ));
        }
        let is_set =
            |it: &Column| pg::has_attribute(pg_sys::ExecGetUpdatedCols(result, state), it.attribute.attnum.into());
        if let Some(column) = columns.iter().find(|column| updates && !comes_back(column) && !is_set(column)) {
            let name = column.field.name();
            refuse(format!("an UPDATE writes whole rows, which could change the column {name}; set it too"));
        }
        let (targets, descriptor) = ((*(*(*node).ps.lefttree).plan).targetlist, (*(*result).ri_RelationDesc).rd_att);
        let defaulted = table.columns.iter().filter(|column| column.default.is_some()).map(|it| it.name.clone());
        let patches = rules.insert == InsertEffect::Patch;
        Self {
            row_number: pg_sys::ExecFindJunkAttributeInTlist(targets, c"wholerow".as_ptr()),
            place_number: pg_sys::ExecFindJunkAttributeInTlist(targets, c"ctid".as_ptr()),
            slot: pg_sys::ExecInitExtraTupleSlot(state, descriptor, &raw const pg_sys::TTSOpsVirtual),
            originals: Originals::of((state, (*result).ri_RangeTableIndex)),
            texts: Vec::new(),
            columns: columns.to_vec(),
            key: named(&rules.key_columns),
            seen: HashSet::new(),
            defaulted: named(&Vec::from_iter(defaulted)),
            patched: named(if patches { &all } else { &[] }),
            fixed: named(if patches { &table.partition_by } else { &[] }),
        }
    }

    /// Puts the old row in `slot`. False if the statement has changed it already.
    pub unsafe fn take(&mut self, planned: *mut TupleTableSlot, slot: *mut TupleTableSlot) -> bool {
        pg_sys::ExecStoreHeapTupleDatum(pg_sys::ExecGetJunkAttribute(planned, self.row_number, &mut false), slot);
        let address = pg_sys::ExecGetJunkAttribute(planned, self.place_number, &mut false).cast_mut_ptr();
        let (block, offset) = pgrx::itemptr::item_pointer_get_both(*address);
        let place = u64::from(block) << 16 | u64::from(offset);
        let (place, texts) = self.originals.as_ref().map_or((place, Vec::new()), |originals| originals.get(place));
        let key_texts = texts.iter().filter(|(index, _)| self.key.iter().any(|column| column.index == *index));
        let spelling = key_texts.fold(0, |all: u128, (_, text)| all.rotate_left(1) ^ xxh3_128(text.as_bytes()));
        self.texts = texts;
        self.seen.insert(if self.key.is_empty() { place.into() } else { hash_of(&self.key, slot) ^ spelling })
    }

    /// The stored texts of the values that an UPDATE leaves as they are.
    pub unsafe fn unchanged_texts(&self, row: *mut TupleTableSlot) -> Vec<(usize, String)> {
        let is_same = |column: &[Column]| hash_of(column, self.slot) == hash_of(column, row);
        let stays = |index: usize| self.columns.chunks(1).any(|column| column[0].index == index && is_same(column));
        self.texts.iter().filter(|(index, _)| stays(*index)).cloned().collect()
    }

    /// Refuses a new row that would not be stored as it is.
    pub unsafe fn check_update(&self, row: *mut TupleTableSlot) {
        if hash_of(&self.key, self.slot) != hash_of(&self.key, row) {
            refuse(
                "an UPDATE cannot change a Paimon table's key; delete the row, and insert it with another statement",
            );
        }
        if hash_of(&self.fixed, self.slot) != hash_of(&self.fixed, row) {
            refuse("this Paimon table's merge engine moves no row to another partition");
        }
        let cleared = self.patched.iter().find(|column| is_null(row, column) && !is_null(self.slot, column));
        if let Some(Column { field, .. }) = cleared {
            refuse(format!("this Paimon table's merge engine takes a null in {} as no change", field.name()));
        }
        if let Some(Column { field, .. }) = self.defaulted.iter().find(|column| is_null(row, column)) {
            refuse(format!("a null in {} would become that column's Paimon default; set another value", field.name()));
        }
    }
}
