//! An erasure that dies at each of its storage calls, and one that meets a rival at each.

use std::cell::Cell;
use std::rc::Rc;

use lakelet_contract::{EraseReport, Settings};

use super::{RECORDS, Record, erase};
use crate::base::env::{Failure, FailureKind, MemoryStore, ObjectInfo, Published, ReadRequest};
use crate::base::env::{Storage, Store, StoreResult, Upload};
use crate::base::error::Result;
use crate::fixtures::{Clock, KEYED, TestTable, check_golden, settings};
use crate::format::enclosure;
use crate::model::types::parse_columns;
use crate::ops::{delete_where, expire, rollback, verify};
use crate::table::Table;

const PLAIN: &str = "option.file.compression=none option.manifest.compression=null";
const CONDITION: &str = "v = 'old@secret'";

/// Calls `before` with the number of each call, and fails if that says so. Each deletion is a call of its own.
struct Hooked {
    store: MemoryStore,
    calls: Cell<u32>,
    before: Box<dyn Fn(u32) -> bool>,
}

impl Hooked {
    fn call(&self) -> StoreResult<()> {
        let fails = (self.before)(self.calls.replace(self.calls.get() + 1));
        if fails { Err(Failure { kind: FailureKind::Failed, message: "the process died".into() }) } else { Ok(()) }
    }
}

impl Store for Hooked {
    fn read(&self, requests: &[ReadRequest]) -> Vec<StoreResult<Vec<u8>>> {
        self.call().map_or_else(|failure| vec![Err(failure); requests.len()], |()| self.store.read(requests))
    }

    fn inspect(&self, paths: &[String]) -> Vec<StoreResult<ObjectInfo>> {
        self.call().map_or_else(|failure| vec![Err(failure); paths.len()], |()| self.store.inspect(paths))
    }

    fn list(&self, folder: &str, next: Option<&str>) -> StoreResult<(Vec<ObjectInfo>, Option<String>)> {
        self.call().and_then(|()| self.store.list(folder, next))
    }

    fn put(&self, path: &str, bytes: Vec<u8>) -> StoreResult<()> {
        self.call().and_then(|()| self.store.put(path, bytes))
    }

    fn upload(&self, path: &str) -> StoreResult<Box<dyn Upload>> {
        self.call().and_then(|()| self.store.upload(path))
    }

    fn flush(&self) -> StoreResult<()> {
        self.call()
    }

    fn publish(&self, path: &str, bytes: &[u8], context: &[(String, String)]) -> StoreResult<Published> {
        self.call().and_then(|()| self.store.publish(path, bytes, context))
    }

    fn replace(&self, path: &str, bytes: &[u8]) -> StoreResult<()> {
        self.call().and_then(|()| self.store.replace(path, bytes))
    }

    fn delete(&self, paths: &[String]) -> StoreResult<()> {
        paths.chunks(1).try_for_each(|path| self.call().and_then(|()| self.store.delete(path)))
    }
}

fn write_once(table: &TestTable, rows: &str) {
    table.committer("user=job").commit_writer(&mut table.begin(rows), settings("identifier=1")).unwrap();
}

/// Only the first of the key 2's versions matches. The deleted key 7 may be an earlier version of that row.
fn stocked(definition: &str) -> (MemoryStore, TestTable) {
    let (store, columns) = (MemoryStore::default(), parse_columns("k INT, v STRING").unwrap());
    let storage = Storage::new(Rc::new(store.clone()), Rc::new(Clock::default()));
    let table = TestTable(Table::create(storage, columns, settings(&format!("{PLAIN} {definition}"))).unwrap());
    write_once(&table, r#"1,"a"; 2,"old@secret""#);
    table.write(if table.0.schema().has_key() { r#"2,"new@secret"; 3,"c""# } else { r#"3,"c""# });
    table.compact("full=true");
    if table.0.schema().has_key() && !definition.contains("partial-update") {
        table.write(r#"7,"former@secret""#);
        delete_where(&table.0, Settings::default().with("where", "k = 7"), None, None).unwrap();
    }
    (store, table)
}

/// Also gives the count of calls.
fn erase_with(store: &MemoryStore, table: &TestTable, before: Box<dyn Fn(u32) -> bool>) -> (Result<EraseReport>, u32) {
    let hooked = Rc::new(Hooked { store: store.clone(), calls: Cell::new(0), before });
    let opened = Table::open(Storage::new(hooked.clone(), table.0.platform().clone()), Settings::default());
    let result = opened.and_then(|table| erase(&table, Settings::default().with("where", CONDITION), None, None));
    (result, hooked.calls.get())
}

fn assert_erased(table: &TestTable, rows: &[&str], case: &str) {
    let table = table.rival();
    for ObjectInfo { path, .. } in table.0.storage.list("").unwrap() {
        let bytes = table.0.storage.read_one(&path).unwrap().unwrap();
        let copies = enclosure::take(&bytes).into_iter().flatten().map(|(_, copy)| copy);
        let has_it = copies.chain([bytes]).any(|bytes| bytes.windows(7).any(|window| window == b"@secret"));
        assert!(!has_it && !path.starts_with(RECORDS), "{case}: {path}");
    }
    let found = table.rows();
    let mut found: Vec<_> = found.split("; ").collect();
    found.sort_unstable();
    assert_eq!(found, rows, "{case}");
    assert_eq!(verify(&table.0, Settings::default()).unwrap().problems, [], "{case}");
    let newest = table.snapshot();
    write_once(&table, r#"9,"again""#);
    assert_eq!(table.snapshot(), newest, "{case}: the identifier was forgotten");
}

/// Trying every call takes half a minute.
fn stride() -> usize {
    if option_env!("LAKELET_EVERY_CALL").is_some() { 1 } else { 7 }
}

fn definitions() -> [String; 4] {
    [
        String::new(),
        format!("{KEYED} option.changelog-producer=input"),
        format!("{KEYED} option.deletion-vectors.enabled=true"),
        "primary-key=k option.merge-engine=partial-update".to_owned(),
    ]
}

#[test]
fn a_repeat_finishes_after_a_crash_at_any_call() {
    for definition in definitions() {
        for last in (0..).step_by(stride()) {
            let (store, table) = stocked(&definition);
            let (first, calls) = erase_with(&store, &table, Box::new(move |call| call >= last));
            let case = format!("{definition}, dead from call {last}");
            if first.is_err() {
                let rows = table.rival().rows();
                assert!(rows.contains(r#"1,"a""#) && rows.contains(r#"3,"c""#), "{case}: {rows}");
                erase_with(&store, &table, Box::new(|_| false)).0.unwrap_or_else(|error| panic!("{case}: {error}"));
            }
            assert_erased(&table, &[r#"1,"a""#, r#"3,"c""#], &case);
            if calls <= last {
                assert!(last > 50 && first.is_ok());
                break;
            }
        }
    }
}

#[test]
fn a_rival_at_any_call_loses_no_row() {
    for (definition, expires) in definitions().iter().flat_map(|definition| [(definition, false), (definition, true)]) {
        for turn in (0..).step_by(stride()) {
            let (store, table) = stocked(definition);
            let rival = table.rival();
            // Expiry would take the only version that matches.
            if expires && table.0.schema().has_key() {
                table.write(r#"2,"old@secret""#);
            }
            let meddle = move |call| {
                if call == turn {
                    rival.write(r#"4,"d""#);
                    rival.compact("rewrite=true");
                    if expires {
                        expire(&rival.0, settings("keep=1")).unwrap();
                    }
                }
                false
            };
            let (result, calls) = erase_with(&store, &table, Box::new(meddle));
            if calls <= turn {
                break;
            }
            let case = format!("{definition}, a rival at call {turn}, expiry: {expires}");
            result.unwrap_or_else(|error| panic!("{case}: {error}"));
            assert_erased(&table, &[r#"1,"a""#, r#"3,"c""#, r#"4,"d""#], &case);
        }
    }
}

#[test]
fn a_rollback_at_any_call_brings_its_masked_rows_back() {
    for turn in 0.. {
        let (store, table) = stocked("option.deletion-vectors.enabled=true");
        let (whole, rival) = (table.snapshot(), table.rival());
        delete_where(&table.0, Settings::default().with("where", "k = 1"), None, None).unwrap();
        let (to, has_landed) = (Settings::default().with("snapshot", whole), Rc::new(Cell::new(false)));
        let outcome = has_landed.clone();
        let meddle = move |call| {
            if call == turn {
                outcome.set(rollback(&rival.0, to.clone()).is_ok());
            }
            false
        };
        // It may fail as a conflict, but must not lose the row.
        let _ = erase_with(&store, &table, Box::new(meddle));
        if !has_landed.get() {
            assert!(turn > 50, "the rollback failed at call {turn}");
            break;
        }
        let rows = table.rival().rows();
        assert!(rows.contains(r#"1,"a""#) && rows.contains(r#"3,"c""#), "a rollback at call {turn}: {rows}");
    }
}

#[test]
fn version_1_stays_readable() {
    let golden = include_str!("../../../golden/erasures-1.jsonl").trim_end();
    check_golden(golden, Record { files: ["data-1.parquet".to_owned()].into() });
}

#[test]
fn the_request_that_a_dead_instance_left_in_its_ticket_goes_too() {
    let (store, table) = stocked(KEYED);
    let ticket = "_lakelet/turns/01234567-89ab-8def-a123-456789abcdef_0000000000000001";
    table.0.storage.replace(ticket, br#"{"version": 1, "body": "old@secret"}"#).unwrap();
    erase_with(&store, &table, Box::new(|_| false)).0.unwrap();
    assert_erased(&table, &[r#"1,"a""#, r#"3,"c""#], "a ticket");
}
