//! The damage is made by a commit that forgets some index files, as a writer with stale state does.

use lakelet_contract::RepairReport;

use super::repair;
use crate::commit::publisher::{Draft, Kind, Publisher, Step};
use crate::fixtures::{TestTable, settings};
use crate::format::index::{DELETION_VECTORS, HASH};
use crate::format::manifest::Entry;
use crate::format::paths;
use crate::ops::verify;

fn publish(table: &TestTable, draft: &Draft) {
    let mut publisher = Publisher::new(&table.0, &[], None).unwrap();
    publisher.run(|_| Ok(Step::<()>::Publish(draft.clone().into()))).map(drop).unwrap();
}

fn forget(table: &TestTable, kind: &str) {
    let mut index = table.0.index_files(&table.0.head().unwrap()).unwrap();
    index.retain(|file| file.kind != kind);
    publish(table, &Draft { kind: Kind::Compact, index: Some(index), ..Draft::default() });
}

/// Writes rows as if the table were empty, and then brings its earlier files back ahead of theirs.
fn write_blindly(table: &TestTable, rows: &str) {
    let (earlier, index) = (table.files(), table.0.index_files(&table.0.head().unwrap()).unwrap());
    let remove = |files: &[Entry]| {
        let entries = files.iter().map(|entry| Entry { deletes: true, ..entry.clone() }).collect();
        publish(table, &Draft { entries, index: Some(Vec::new()), purges_manifests: true, ..Draft::default() });
        publish(table, &Draft { purges_manifests: true, ..Draft::default() });
    };
    remove(&earlier);
    table.write(rows);
    let later = table.files();
    remove(&later);
    publish(table, &Draft { entries: [earlier, later].concat(), index: Some(index), ..Draft::default() });
}

fn problems(table: &TestTable) -> String {
    verify(&table.0, settings("")).unwrap().problems.into_iter().map(|problem| problem.message + "\n").collect()
}

/// Also checks that a dry run finds the same, and that one repair is enough.
fn repaired(table: &TestTable) -> RepairReport {
    let (before, run) = (table.snapshot(), |pairs| repair(&table.0, settings(pairs), None, None).unwrap());
    let (dry, real) = (run("dry-run=true"), run(""));
    assert_eq!((dry.snapshot, real.snapshot), (None, Some(before + 1)));
    assert_eq!((dry.buckets, dry.indexes, &dry.guesses), (real.buckets, real.indexes, &real.guesses));
    assert_eq!((problems(table).as_str(), run("").snapshot), ("", None));
    real
}

fn sorted(table: &TestTable) -> String {
    let rows = table.rows();
    let mut rows: Vec<_> = rows.split("; ").collect();
    rows.sort_unstable();
    rows.join("; ")
}

/// Each bucket takes one key, in the order of their arrival.
fn dynamic(options: &str) -> TestTable {
    TestTable::new("k INT, v INT", &format!("primary-key=k option.dynamic-bucket.target-row-num=1 {options}"))
}

#[test]
fn a_key_that_lost_its_mask_keeps_the_row_on_the_lowest_level() {
    let table = TestTable::keyed("deletion-vectors.enabled=true");
    table.write(&(1..200).map(|key| format!("{key},0")).collect::<Vec<_>>().join(";"));
    table.write("1,1");
    let rows = table.rows();
    forget(&table, DELETION_VECTORS);
    assert!(problems(&table).contains("1 of its keys are live twice"));
    assert_eq!(repaired(&table).keys_live_twice, 1);
    assert_eq!((table.rows(), table.files().iter().map(|entry| entry.file.rows).sum()), (rows, 199_u64));
}

#[test]
fn a_hash_index_that_is_lost_is_made_from_the_rows_and_no_row_is_written() {
    for is_listed in [false, true] {
        let table = dynamic("");
        table.write("1,1; 2,2");
        if is_listed {
            let (layout, index) = (table.0.writable_layout().unwrap(), table.0.index_files(&table.0.head().unwrap()));
            let paths: Vec<_> = index.unwrap().iter().map(|file| paths::index_file(&layout, file).unwrap()).collect();
            table.0.storage.delete(&paths).unwrap();
        } else {
            forget(&table, HASH);
        }
        let report = repaired(&table);
        assert_eq!((report.hashes_added, report.indexes, report.files), (2, 2, 0));
        table.write("2,3; 1,4");
        assert_eq!(sorted(&table), "1,4; 2,3");
    }
}

#[test]
fn a_key_in_two_buckets_is_merged_by_the_engine_in_the_order_of_the_commits() {
    for (options, later, rows) in [
        ("", "2,20; 1,10", "1,10; 2,20"),
        ("", "-D 2,null; +I 1,10", "1,10"),
        ("option.merge-engine=aggregation option.fields.v.aggregate-function=sum", "2,20; 1,10", "1,11; 2,22"),
        ("option.sequence.field=v", "2,0; 1,10", "1,10; 2,2"),
    ] {
        let table = dynamic(options);
        table.write("1,1; 2,2");
        write_blindly(&table, later);
        assert!(problems(&table).contains("are in another bucket too"), "{options}");
        let report = repaired(&table);
        assert_eq!((report.keys_in_two_buckets, report.keys_guessed, sorted(&table).as_str()), (2, 0, rows));
    }
}

#[test]
fn a_guess_goes_by_the_sequence_numbers_and_is_named() {
    let table = dynamic("");
    (1..=3).for_each(|value| table.write(&format!("1,{value}; 2,{value}")));
    write_blindly(&table, "2,20; 1,10");
    table.compact("full=true");
    forget(&table, HASH);
    let mut report = repaired(&table);
    report.guesses.sort();
    assert_eq!((report.keys_guessed, report.guesses.join(" ")), (2, r#"{"k":1} {"k":2}"#.to_owned()));
    assert_eq!(sorted(&table), "1,3; 2,3");
}

#[test]
fn a_key_in_two_partitions_ends_where_its_engine_would_have_put_it() {
    let sum = "option.merge-engine=aggregation option.fields.v.aggregate-function=sum";
    for (options, rows) in [("", "1,2,10; 2,1,2"), (sum, "1,1,11; 2,1,2")] {
        let table = TestTable::new("k INT, p INT, v INT", &format!("primary-key=k partition-by=p {options}"));
        table.write("1,1,1; 2,1,2");
        write_blindly(&table, "1,2,10");
        assert_eq!((repaired(&table).keys_in_two_buckets, sorted(&table).as_str()), (1, rows));
    }
}

#[test]
fn little_memory_finds_the_same_in_slices() {
    let table = TestTable::new("k INT, v INT", "primary-key=k");
    table.write(&(0..20_000).map(|key| format!("{key},0")).collect::<Vec<_>>().join(";"));
    forget(&table, HASH);
    assert_eq!(repair(&table.0, settings("memory=1MiB"), None, None).unwrap().hashes_added, 20_000);
    assert_eq!(problems(&table), "");
}
