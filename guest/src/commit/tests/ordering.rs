use crate::base::error::ErrorKind;
use crate::fixtures::TestTable;

#[test]
fn the_later_commit_wins_though_its_rows_were_written_first() {
    let table = TestTable::keyed("");
    let early = table.prepare("1,10; 2,10");
    table.rival().write("1,20");
    table.rival().write("1,30");
    table.commit_messages(&early).unwrap();
    assert_eq!(table.rows(), "1,10; 2,10");
    // The original of the renumbered copy is gone.
    assert_eq!(table.stored_files(), 3);
}

#[test]
fn a_file_whose_keys_meet_no_rival_is_not_copied() {
    let table = TestTable::keyed("");
    let early = table.prepare("1,10");
    let written = table.0.storage.list("bucket-0").unwrap().remove(0).path;
    table.rival().write("2,20");
    table.commit_messages(&early).unwrap();
    assert!(table.files().iter().any(|entry| written.ends_with(&entry.file.name)));
}

#[test]
fn racing_writers_put_a_key_in_one_dynamic_bucket() {
    let table = TestTable::new("k INT, v INT", "primary-key=k option.bucket=-1 option.dynamic-bucket.target-row-num=1");
    let early = table.prepare("1,10; 2,10");
    table.rival().write("2,20; 1,20");
    table.commit_messages(&early).unwrap();
    assert_eq!(table.rows(), "2,10; 1,10");
}

#[test]
fn a_key_that_changes_its_partition_leaves_the_old_one() {
    let table = TestTable::new("k INT, p INT", "primary-key=k partition-by=p option.bucket=-1");
    table.write("1,1; 2,1");
    table.write("1,2");
    assert_eq!(table.rows(), "2,1; 1,2");
}

#[test]
fn postponed_rows_are_placed_in_the_order_of_their_commits() {
    let table =
        TestTable::new("k INT, v INT", "primary-key=k option.bucket=-2 option.postpone.batch-write-fixed-bucket=false");
    let early = table.prepare("1,10");
    table.0.platform().pause(1000);
    table.write("1,20");
    table.commit_messages(&early).unwrap();
    assert_eq!(table.rows(), "");
    table.compact("");
    assert_eq!(table.rows(), "1,10");
}

#[test]
fn rows_made_from_a_snapshot_conflict_only_with_changes_to_their_keys() {
    let table = TestTable::keyed("");
    table.write("1,10; 2,10");
    table.write("2,20");
    table.commit(&mut table.begin("1,11"), "read-snapshot=1").unwrap();
    assert_eq!(table.commit(&mut table.begin("2,11"), "read-snapshot=1").unwrap_err().kind, ErrorKind::Conflict);
    assert_eq!(table.rows(), "1,11; 2,20");
}

#[test]
fn an_overwrite_replaces_only_the_partitions_that_get_rows() {
    let table = TestTable::new("p INT, v INT", "partition-by=p");
    table.write("1,10; 2,10");
    table.commit(&mut table.begin("2,20"), "overwrite=true").unwrap();
    assert_eq!(table.rows(), "1,10; 2,20");
    table.commit(&mut table.begin("2,30"), "overwrite=table").unwrap();
    assert_eq!(table.rows(), "2,30");
}

#[test]
fn an_overwrite_refuses_rows_outside_the_partition_that_it_names() {
    let table = TestTable::new("p INT, v INT", "partition-by=p");
    table.write("1,10");
    let error = table.commit(&mut table.begin("2,20"), "overwrite=true partition.p=1").unwrap_err();
    assert_eq!((error.kind, table.rows().as_str(), table.stored_files()), (ErrorKind::InvalidInput, "1,10", 1));
}

#[test]
fn a_sum_that_would_overflow_on_reading_is_not_committed() {
    let table = TestTable::keyed("merge-engine=aggregation fields.v.aggregate-function=sum");
    table.write("1,2147483647");
    assert_eq!(table.commit(&mut table.begin("1,1"), "").unwrap_err().kind, ErrorKind::InvalidInput);
    assert_eq!(table.rows(), "1,2147483647");
}

#[test]
fn an_input_changelog_retracts_the_row_of_a_rival_that_came_first() {
    let table = TestTable::keyed("changelog-producer=input");
    table.write("1,10; 3,10");
    let mut writer = table.begin("1,11; 3,11");
    table.rival().write("3,20");
    table.commit(&mut writer, "").unwrap();
    let changes = table.changes();
    assert!(changes.ends_with(r#"1,10,3,"-U"; 1,11,3,"+U"; 3,20,3,"-U"; 3,11,3,"+U""#), "{changes}");
}
