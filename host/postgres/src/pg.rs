//! PostgreSQL's lists, texts and descriptors, and what differs between its releases.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use pgrx::PgMemoryContexts;
use pgrx::pg_sys::{self, FormData_pg_attribute, List, Oid, TupleDesc};

use crate::errors::{Code, raise};

unsafe fn cells<'a>(list: *const List) -> &'a [pg_sys::ListCell] {
    list.as_ref().map_or(&[], |list| std::slice::from_raw_parts(list.elements, list.length as usize))
}

pub unsafe fn items<T>(list: *const List) -> Vec<*mut T> {
    cells(list).iter().map(|cell| cell.ptr_value.cast()).collect()
}

pub unsafe fn integers(list: *const List) -> Vec<i32> {
    cells(list).iter().map(|cell| cell.int_value).collect()
}

pub unsafe fn text(text: *const c_char) -> String {
    CStr::from_ptr(text).to_string_lossy().into_owned()
}

/// In the current memory context.
pub unsafe fn c_text(text: &str) -> *mut c_char {
    if text.contains('\0') {
        raise(Code::ERRCODE_UNTRANSLATABLE_CHARACTER, "PostgreSQL's text cannot hold the character NUL");
    }
    pg_sys::pnstrdup(text.as_ptr().cast(), text.len())
}

pub unsafe fn quoted_name(name: &str) -> String {
    text(pg_sys::quote_identifier(c_text(name)))
}

pub unsafe fn quoted_text(value: &str) -> String {
    text(pg_sys::quote_literal_cstr(c_text(value)))
}

/// A list of options, as names and values.
pub unsafe fn pairs(list: *const List) -> Vec<(String, String)> {
    let pair = |option: *mut pg_sys::DefElem| (text((*option).defname), text(pg_sys::defGetString(option)));
    items(list).into_iter().map(pair).collect()
}

/// Those that are not dropped, each with its index.
pub unsafe fn attributes(descriptor: TupleDesc) -> Vec<(usize, FormData_pg_attribute)> {
    #[cfg(feature = "pg18")]
    let at = |index: usize| *pg_sys::TupleDescAttr(descriptor, index as i32);
    #[cfg(not(feature = "pg18"))]
    let at = |index: usize| *(*descriptor).attrs.as_ptr().add(index);
    (0..(*descriptor).natts as usize).map(|index| (index, at(index))).filter(|(_, it)| !it.attisdropped).collect()
}

pub unsafe fn name_of(attribute: &FormData_pg_attribute) -> String {
    text(attribute.attname.data.as_ptr())
}

/// The type under any domains, with its modifier.
pub unsafe fn base_type(declared: Oid, mut modifier: i32) -> (Oid, i32) {
    let base = pg_sys::getBaseTypeAndTypmod(declared, &mut modifier);
    (base, modifier)
}

/// It is dropped with the current memory context, and so also after an error.
pub unsafe fn keep<T>(state: T) -> *mut c_void {
    PgMemoryContexts::CurrentMemoryContext.leak_and_drop_on_delete(state).cast()
}

pub unsafe fn has_attribute(set: *const pg_sys::Bitmapset, number: i32) -> bool {
    pg_sys::bms_is_member(number - pg_sys::FirstLowInvalidHeapAttributeNumber, set)
}

/// Those that the query's text names.
pub unsafe fn selected_columns(
    root: *mut pg_sys::PlannerInfo,
    relation: *mut pg_sys::RelOptInfo,
) -> *mut pg_sys::Bitmapset {
    let entry = |relation: *mut pg_sys::RelOptInfo| *(*root).simple_rte_array.add((*relation).relid as usize);
    #[cfg(feature = "pg15")]
    return (*entry(relation)).selectedCols;
    #[cfg(not(feature = "pg15"))]
    {
        // A partition has no entry of its own.
        let parents = std::iter::successors(Some(relation), |it| Some((**it).parent).filter(|it| !it.is_null()));
        let named = parents.map(entry).find(|it| (**it).perminfoindex != 0);
        named.map_or(null_mut(), |it| (*pg_sys::getRTEPermissionInfo((*(*root).parse).rteperminfos, it)).selectedCols)
    }
}

fn or_current(role: Oid) -> Oid {
    // SAFETY: it only reads a global.
    if role == pg_sys::InvalidOid { unsafe { pg_sys::GetUserId() } } else { role }
}

/// Whose mapping counts. Through a view, that is the view's owner.
pub unsafe fn role_of_scan(scan: *mut pg_sys::ForeignScanState) -> Oid {
    let plan = (*scan).ss.ps.plan.cast::<pg_sys::ForeignScan>();
    #[cfg(feature = "pg15")]
    return or_current((*pg_sys::exec_rt_fetch((*plan).scan.scanrelid, (*scan).ss.ps.state)).checkAsUser);
    #[cfg(not(feature = "pg15"))]
    or_current((*plan).checkAsUser)
}

pub unsafe fn role_of_result(result: *mut pg_sys::ResultRelInfo, state: *mut pg_sys::EState) -> Oid {
    #[cfg(feature = "pg15")]
    {
        let named = if (*result).ri_RangeTableIndex == 0 { (*result).ri_RootResultRelInfo } else { result };
        or_current((*pg_sys::exec_rt_fetch((*named).ri_RangeTableIndex, state)).checkAsUser)
    }
    #[cfg(not(feature = "pg15"))]
    or_current(pg_sys::ExecGetResultRelCheckAsUser(result, state))
}

pub unsafe fn owns(relation: Oid) -> bool {
    #[cfg(feature = "pg15")]
    return pg_sys::pg_class_ownercheck(relation, pg_sys::GetUserId());
    #[cfg(not(feature = "pg15"))]
    pg_sys::object_ownercheck(pg_sys::RelationRelationId, relation, pg_sys::GetUserId())
}

pub unsafe fn foreign_path(
    root: *mut pg_sys::PlannerInfo,
    relation: *mut pg_sys::RelOptInfo,
    (startup, total): (f64, f64),
) -> *mut pg_sys::Path {
    let (rows, outer, nil) = ((*relation).rows, (*relation).lateral_relids, null_mut());
    #[cfg(feature = "pg15")]
    let path =
        pg_sys::create_foreignscan_path(root, relation, null_mut(), rows, startup, total, nil, outer, null_mut(), nil);
    #[cfg(feature = "pg18")]
    let path = pg_sys::create_foreignscan_path(
        root,
        relation,
        null_mut(),
        rows,
        0,
        startup,
        total,
        nil,
        outer,
        null_mut(),
        nil,
        nil,
    );
    path.cast()
}
