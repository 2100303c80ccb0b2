//! Positions in a source, which commits store and bookmarks move on.

use crate::base::error::ErrorKind;
use crate::fixtures::{TestTable, settings};
use crate::ops;

fn positions(table: &TestTable) -> String {
    let all = ops::positions(&table.0, settings("")).unwrap().positions.into_iter();
    all.map(|it| format!("{}={}", it.name, it.advanced.or(it.committed).unwrap())).collect::<Vec<_>>().join(" ")
}

#[test]
fn of_two_commits_that_follow_one_position_only_the_first_lands() {
    let table = TestTable::new("v INT", "");
    let (rival, mut writer) = (table.rival(), table.begin("1"));
    rival.commit(&mut rival.begin("2"), "position.a=10").unwrap();
    assert_eq!(table.commit(&mut writer, "position.a=11").unwrap_err().kind, ErrorKind::Conflict);
    table.commit(&mut table.begin("3"), "position.b=1").unwrap();
    table.commit(&mut table.writer(""), "position.a=12 previous-position.a=10").unwrap();
    assert_eq!((table.rows().as_str(), positions(&table).as_str(), table.stored_files()), ("2; 3", "a=12 b=1", 2));
}

#[test]
fn a_bookmark_counts_only_after_the_position_that_it_follows() {
    let table = TestTable::keyed("");
    table.commit(&mut table.begin("1,1"), "position.a=1").unwrap();
    ops::advance(&table.0, settings("position.a=5 previous-position.a=1 position.b=0")).unwrap();
    assert_eq!((positions(&table).as_str(), table.snapshot()), ("a=5 b=0", 1));
    table.commit(&mut table.begin("1,2"), "position.a=6 previous-position.a=1").unwrap();
    ops::advance(&table.0, settings("position.a=9 previous-position.a=1")).unwrap();
    assert_eq!(positions(&table), "a=6 b=0");
}

#[test]
fn positions_outlast_expiry_and_go_back_with_a_rollback() {
    let table = TestTable::keyed("");
    table.commit(&mut table.begin("1,1"), "position.a=1").unwrap();
    table.commit(&mut table.begin("1,2"), "position.a=2 previous-position.a=1 position.b=1").unwrap();
    ops::rollback(&table.0, settings("snapshot=1")).unwrap();
    table.write("2,2");
    ops::expire(&table.0, settings("keep=1 older-than=0")).unwrap();
    assert_eq!(positions(&table.rival()), "a=1");
}

#[test]
fn an_overwrite_forgets_the_positions_unless_it_moves_one() {
    let table = TestTable::keyed("");
    table.commit(&mut table.begin("1,1"), "position.a=1").unwrap();
    table.commit(&mut table.begin("1,2"), "overwrite=true position.b=1").unwrap();
    assert_eq!(positions(&table), "a=1 b=1");
    table.commit(&mut table.begin("1,3"), "overwrite=true").unwrap();
    assert_eq!(positions(&table), "");
}
