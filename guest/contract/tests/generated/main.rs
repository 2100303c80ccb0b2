//! The other languages' types, the operations' functions and the manual's page of settings follow from the
//! declarations. These tests fail when a file is out of date, and with `LAKELET_RECORD=1`, as under `make contract`,
//! they write it instead.

#![allow(clippy::unwrap_used, clippy::panic, unused_crate_dependencies)]

mod manual;
mod operations;
mod python;
mod types;
mod typescript;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use lakelet_contract::TOPICS;

const NOTICE: &str = "`make contract` writes this file from guest/contract/src/calls. Do not edit it.";

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn expect(path: &str, text: String) {
    // Writing a file that is current would have cargo compile it again.
    if !fs::read_to_string(in_repository(path)).is_ok_and(|stored| stored == text) {
        assert!(env::var_os("LAKELET_RECORD").is_some(), "{path} is out of date: run `make contract` and commit it");
        fs::write(in_repository(path), text).unwrap();
    }
}

#[test]
fn the_typescript_types_are_current() {
    expect("host/js/src/contract/options.ts", typescript::options());
    expect("host/js/src/contract/reports.ts", typescript::reports());
    expect("host/js/src/contract/keys.ts", typescript::keys());
}

#[test]
fn the_python_types_are_current() {
    expect("host/python/lakelet/contract.py", python::module());
}

#[test]
fn the_operations_are_current() {
    expect("guest/src/bindings/operations.rs", operations::rust::guest());
    expect("host/lakelet/src/operations.rs", operations::rust::library());
    expect("host/plugin/src/upkeep/operations.rs", operations::rust::plugins());
    expect("host/python/lakelet/_operations.py", operations::python::module());
    expect("host/js/src/contract/operations.ts", operations::typescript::class());
    expect("tests/rogue-guest/src/operations.rs", operations::rust::test_component());
}

#[test]
fn the_reference_is_current() {
    expect("docs/reference/settings.md", manual::page());
}

#[test]
fn the_declared_calls_are_those_of_the_wit_that_have_settings_or_a_report() {
    let wit = operations::wit::tables(&fs::read_to_string(in_repository("wit/tables.wit")).unwrap());
    expect("wit/tables.wit", wit.clone());
    let (mut resource, mut functions) = ("", BTreeSet::new());
    for line in wit.lines().map(str::trim).filter(|line| !line.starts_with("//")) {
        if let Some(name) = line.strip_prefix("resource ") {
            resource = name.trim_end_matches(" {");
        } else if let Some((name, signature)) = line.split_once(": ")
            && (signature.contains(": settings") || signature.contains("report"))
        {
            functions.insert(format!("{resource}.{name}").trim_start_matches('.').to_owned());
        }
    }
    let declared = TOPICS.iter().flat_map(|topic| topic.calls).map(|call| call.name.to_owned());
    assert_eq!(declared.collect::<BTreeSet<_>>(), functions);
}
