//! Reads a foreign table.

use std::ffi::c_int;
use std::ptr::null;
use std::rc::Rc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, StringArray};
use lakelet::contract::ReadReport;
use lakelet_plugin::Projection;
use pgrx::pg_guard;
use pgrx::pg_sys::{self, ForeignScanState, TupleTableSlot};

use super::originals::Originals;
use super::plan::Plan;
use super::point_in_history;
use super::pushdown::Pushdown;
use crate::commit::View;
use crate::errors::OrRaise;
use crate::pg;
use crate::remote::Remote;
use crate::threads::{Apart, blocking};
use crate::values::read::Input;
use crate::values::write::may_respell;
use crate::values::{Column, matched, remote_name};

struct Scan {
    name: String,
    limit: Option<i32>,
    columns: Vec<Column>,
    inputs: Vec<Input>,
    /// Those of `columns`, or any one if only the rows are counted.
    names: Vec<String>,
    reader: Option<Apart<Projection>>,
    batch: Vec<StringArray>,
    row: usize,
    /// How many rows it has given since its start.
    count: u64,
    /// If its rows are to be changed, with the places of the columns whose texts are kept.
    originals: Option<(Rc<Originals>, Vec<usize>)>,
    view: View,
}

unsafe fn scan_of<'a>(node: *mut ForeignScanState) -> &'a mut Scan {
    &mut *(*node).fdw_state.cast()
}

/// The view is fixed here, before the statement has written anything.
#[pg_guard]
pub unsafe extern "C-unwind" fn begin(node: *mut ForeignScanState, flags: c_int) {
    let (relation, plan) = ((*node).ss.ss_currentRelation, (*node).ss.ps.plan.cast::<pg_sys::ForeignScan>());
    let (remote, options) = Remote::of_table((*relation).rd_id, pg::role_of_scan(node));
    let Plan { locks, limit, columns: numbers } = Plan::of((*plan).fdw_private);
    let view = point_in_history(&options).map(|point| View::of_history(&remote, point)).unwrap_or_else(|| {
        let is_run = flags & pg_sys::EXEC_FLAG_EXPLAIN_ONLY as c_int == 0;
        View::new(&remote, (*(*node).ss.ps.state).es_snapshot, locks && is_run)
    });
    let schema = blocking(&view.cancel, || Ok(view.table.arrow_schema()?)).or_raise(remote.name());
    let mut columns = matched((*relation).rd_att, schema.fields(), remote_name);
    columns.retain(|column| numbers.contains(&0) || numbers.contains(&column.attribute.attnum.into()));
    let mut names: Vec<_> = columns.iter().map(|column| column.field.name().clone()).collect();
    names.extend(columns.is_empty().then(|| schema.field(0).name().clone()));
    let inputs = columns.iter().map(|column| Input::of(column, "")).collect();
    let respelled = Vec::from_iter((0..columns.len()).filter(|&place| locks && may_respell(&columns[place])));
    let owner = ((*node).ss.ps.state, (*plan).scan.scanrelid);
    let originals = (!respelled.is_empty()).then(|| (Originals::begin(owner), respelled));
    let (name, batch) = (remote.target.name, Vec::new());
    (*node).fdw_state =
        pg::keep(Scan { name, limit, columns, inputs, names, reader: None, batch, row: 0, count: 0, originals, view });
}

impl Scan {
    /// Gives nothing for an empty table.
    unsafe fn reader(&mut self, node: *mut ForeignScanState, is_running: bool) -> Option<&mut Projection> {
        if self.reader.is_none() {
            let mut settings = self.view.scan.clone()?.with("format", "text");
            self.limit.into_iter().for_each(|limit| settings.set("limit", limit));
            let pushdown = Pushdown { columns: &self.columns, scan: node.cast(), is_running };
            let (terms, table) = (pushdown.terms((*(*node).ss.ps.plan).qual), &*self.view.table);
            let names: Vec<_> = self.names.iter().map(String::as_str).collect();
            let reader = blocking(&self.view.cancel, || Projection::open(table, &settings, &names, &terms));
            self.reader = Some(Apart::new(reader.or_raise(&self.name)));
        }
        self.reader.as_deref_mut()
    }

    unsafe fn has_row(&mut self, node: *mut ForeignScanState) -> bool {
        if self.batch.first().is_none_or(|column| self.row >= column.len()) {
            let cancel = self.view.cancel.clone();
            let Some(reader) = self.reader(node, true) else { return false };
            let Some(batch) = blocking(&cancel, || reader.next_batch()).or_raise(&self.name) else { return false };
            (self.batch, self.row) = (batch.columns().iter().map(|column| column.as_string().clone()).collect(), 0);
        }
        true
    }
}

#[pg_guard]
pub unsafe extern "C-unwind" fn next(node: *mut ForeignScanState) -> *mut TupleTableSlot {
    let (scan, slot) = (scan_of(node), pg_sys::ExecClearTuple((*node).ss.ss_ScanTupleSlot));
    if !scan.has_row(node) {
        return slot;
    }
    std::slice::from_raw_parts_mut((*slot).tts_isnull, (*(*slot).tts_tupleDescriptor).natts as usize).fill(true);
    for ((column, input), texts) in scan.columns.iter().zip(&mut scan.inputs).zip(&scan.batch) {
        if let Some(value) = input.value(texts.is_valid(scan.row).then(|| texts.value(scan.row))) {
            (*(*slot).tts_values.add(column.index), *(*slot).tts_isnull.add(column.index)) = (value, false);
        }
    }
    let address = scan.originals.as_ref().map_or(scan.count, |(originals, places)| {
        let given = places.iter().filter(|&&place| scan.batch[place].is_valid(scan.row));
        originals
            .add(scan.count, &Vec::from_iter(given.map(|&it| (scan.columns[it].index, scan.batch[it].value(scan.row)))))
    });
    pgrx::itemptr::item_pointer_set_all(&mut (*slot).tts_tid, (address >> 16) as u32, address as u16);
    (scan.row, scan.count) = (scan.row + 1, scan.count + 1);
    pg_sys::ExecStoreVirtualTuple(slot)
}

#[pg_guard]
pub unsafe extern "C-unwind" fn restart(node: *mut ForeignScanState) {
    let scan = scan_of(node);
    (scan.reader, scan.batch, scan.count) = (None, Vec::new(), 0);
}

#[pg_guard]
pub unsafe extern "C-unwind" fn explain(node: *mut ForeignScanState, state: *mut pg_sys::ExplainState) {
    let scan = scan_of(node);
    let (name, limit, cancel) = (scan.name.clone(), scan.limit, scan.view.cancel.clone());
    let count = |label: &std::ffi::CStr, count: u64| {
        pg_sys::ExplainPropertyInteger(label.as_ptr(), null(), count as i64, state)
    };
    pg_sys::ExplainPropertyText(c"Paimon Table".as_ptr(), pg::c_text(&name), state);
    pg_sys::ExplainPropertyText(c"Columns Read".as_ptr(), pg::c_text(&scan.names.join(", ")), state);
    limit.into_iter().for_each(|limit| count(c"Row Limit", limit as u64));
    let Some(reader) = scan.reader(node, false) else { return };
    let reader = &mut *reader;
    let report = blocking(&cancel, move || reader.report()).or_raise(&name);
    let ReadReport { files, skipped, .. } = &*report;
    count(c"Files Read", *files);
    count(c"Files Skipped", skipped.files);
    count(c"Manifests Skipped", skipped.manifests);
}
