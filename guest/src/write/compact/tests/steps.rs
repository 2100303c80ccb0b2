use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::fixtures::{TestTable, settings};
use crate::ops;
use crate::table::read::by_keys;

const KINDS: [&str; 7] = [
    "",
    "deletion-vectors.enabled=true",
    "changelog-producer=lookup",
    "changelog-producer=full-compaction",
    "merge-engine=aggregation fields.v.aggregate-function=sum",
    "merge-engine=first-row",
    "num-levels=2",
];

/// Whether any is left to do. It also checks that no level's files overlap.
fn step(table: &TestTable, pairs: &str) -> bool {
    let report = ops::compact(&table.0, settings(&format!("at-least-a-step=true {pairs}")), None, None).unwrap();
    assert!(report.pending == 0 || report.buckets > 0, "a step made no progress");
    let layout = table.0.writable_layout().unwrap();
    for level in (1..6).filter(|_| layout.has_key()) {
        let files = table.files().into_iter().filter(|entry| entry.file.level == level).collect();
        assert!(by_keys(&layout, files).unwrap().windows(2).all(|pair| pair[0].0.1 < pair[1].0.0));
    }
    report.pending > 0
}

fn finish(table: &TestTable, pairs: &str) -> usize {
    (0..2000).position(|_| !step(table, pairs)).unwrap()
}

/// The rows that a streaming reader ends up with.
fn replayed(table: &TestTable) -> String {
    let mut rows = std::collections::BTreeMap::new();
    for change in table.changes().split("; ") {
        let [key, value, _, kind] = change.split(',').collect::<Vec<_>>()[..] else { panic!("{change}") };
        let (key, row) = (key.parse::<i32>().unwrap(), format!("{key},{value}"));
        match kind.contains('-') {
            true => assert_eq!(rows.remove(&key), Some(row)),
            false => assert_eq!(rows.insert(key, row), None),
        }
    }
    rows.into_values().collect::<Vec<_>>().join("; ")
}

fn sorted(table: &TestTable) -> Vec<String> {
    let mut rows: Vec<_> = table.rows().split("; ").map(str::to_owned).collect();
    rows.sort();
    rows
}

#[test]
fn steps_between_writes_give_the_rows_and_changes_of_whole_compactions() {
    for seed in 0..2 * KINDS.len() {
        let (kind, mut random) = (KINDS[seed % KINDS.len()], Xoshiro256PlusPlus::seed_from_u64(seed as u64));
        let options = format!("write-only=true target-file-row-num=20 {kind}");
        let (stepped, whole) = (TestTable::keyed(&options), TestTable::keyed(&options));
        let bound = if seed < KINDS.len() { "max-bytes=1" } else { "max-bytes=6kb" };
        for _ in 0..25 {
            let deletes = !kind.contains("merge-engine") && random.random_bool(0.2);
            let count = [2, 5, 60][random.random_range(0..3)];
            let row = |_| {
                format!(
                    "{}{},{}",
                    if deletes { "-D " } else { "" },
                    random.random_range(0..300),
                    random.random_range(0..9)
                )
            };
            let rows = (0..count).map(row).collect::<Vec<_>>().join(";");
            [&stepped, &whole].into_iter().for_each(|table| table.write(&rows));
            for _ in 0..random.random_range(0..5) {
                step(&stepped, &format!("{bound} full={}", random.random_bool(0.3)));
            }
        }
        assert!(finish(&stepped, &format!("{bound} full=true")) > 0);
        whole.compact("full=true");
        assert_eq!(sorted(&stepped), sorted(&whole), "{options}");
        assert_eq!(stepped.files().iter().map(|entry| entry.file.rows).sum::<u64>(), sorted(&whole).len() as u64);
        if kind.starts_with("changelog") {
            assert_eq!(replayed(&stepped), whole.rows(), "{options}");
        }
    }
}

#[test]
fn a_file_across_many_others_is_split_so_that_no_step_reads_them_all() {
    let table = TestTable::keyed("write-only=true target-file-row-num=20");
    let rows = |step: usize, value| (0..400).step_by(step).map(|key| format!("{key},{value}")).collect::<Vec<_>>();
    table.write(&rows(1, 1).join(";"));
    table.compact("full=true");
    table.write(&rows(20, 2).join(";"));
    loop {
        let before = table.files();
        let goes_on = step(&table, "max-bytes=1 full=true");
        let after = table.files();
        assert!(before.iter().filter(|entry| !after.contains(entry)).count() <= 4);
        if !goes_on {
            break;
        }
    }
    assert_eq!(table.rows().matches(",2").count(), 20);
}

#[test]
fn an_append_table_is_joined_in_order_and_within_the_bound() {
    let table = TestTable::new("k INT", "option.bucket=1 option.bucket-key=k option.write-only=true");
    (0..12).for_each(|row| table.write(&row.to_string()));
    let (rows, three) = (table.rows(), 3 * table.files()[0].file.size);
    table.compact("max-bytes=1");
    assert_eq!(table.files().len(), 12);
    table.compact(&format!("max-bytes={three}"));
    assert_eq!(table.files().len(), 10);
    finish(&table, "max-bytes=1");
    assert_eq!((table.files().len(), table.rows()), (1, rows));
}
