use std::cell::RefCell;
use std::rc::Rc;

use crate::base::env::{Id, MemoryStore, Platform, Storage};
use crate::base::error::ErrorKind;
use crate::fixtures::{Clock, TestTable, settings};
use crate::format::manifest::encode_list;
use crate::format::paths;
use crate::format::snapshot::{BATCH_IDENTIFIER, LATEST_HINT, Snapshot};
use crate::model::schema::{Codec, Schema};
use crate::model::types::parse_columns;
use crate::ops::create_tag;
use crate::table::{Head, Table};

type Event = (i64, Box<dyn FnOnce()>);

/// Another engine acts while lakelet pauses, once the time has come.
#[derive(Default)]
struct Stage {
    clock: Clock,
    event: RefCell<Option<Event>>,
}

impl Platform for Stage {
    fn now(&self) -> i64 {
        self.clock.now()
    }

    fn ticks(&self) -> u64 {
        self.clock.ticks()
    }

    fn random(&self) -> u64 {
        self.clock.random()
    }

    fn pause(&self, milliseconds: u32) {
        self.clock.pause(milliseconds);
        let due = self.event.borrow_mut().take_if(|(time, _)| *time <= self.now());
        due.into_iter().for_each(|(_, event)| event());
    }

    fn cancelled(&self) -> bool {
        false
    }

    fn progress(&self, _: &str, _: u64, _: u64) {}
}

impl Stage {
    fn after(&self, millis: i64, event: impl FnOnce() + 'static) {
        self.event.replace(Some((self.now() + millis, Box::new(event))));
    }

    fn millis_of(&self, work: impl FnOnce()) -> i64 {
        let began = self.now();
        work();
        self.now() - began
    }
}

/// Snapshot 1 is ours and holds the row 1.
fn ours_alone(opening: &str) -> (TestTable, Rc<Stage>) {
    let stage = Rc::new(Stage::default());
    let storage = Storage::new(Rc::new(MemoryStore::default()), stage.clone());
    let table = TestTable(Table::create(storage, parse_columns("v INT").unwrap(), settings(opening)).unwrap());
    table.write("1");
    (table, stage)
}

/// Snapshot 2 is another engine's.
fn shared(opening: &str) -> (TestTable, Rc<Stage>) {
    let (table, stage) = ours_alone(opening);
    rename(&table.0, &child_of(&table.0, 1));
    (table, stage)
}

/// Another engine's snapshot that changes nothing.
fn child_of(table: &Table, id: u64) -> Snapshot {
    let parent = table.snapshots(id..=id).unwrap().remove(0);
    let inherited = table.manifests(&Head(parent.clone())).unwrap();
    let [base_manifest_list, delta_manifest_list] = [&inherited[..], &[]].map(|manifests| {
        let marker = Id::random(&**table.platform());
        let name = format!("manifest-list-{marker}-0");
        table.storage.put(&paths::manifest(&name), encode_list(manifests, Codec::None, marker).unwrap()).unwrap();
        name
    });
    Snapshot {
        id: id + 1,
        base_manifest_list,
        delta_manifest_list,
        commit_identifier: BATCH_IDENTIFIER,
        commit_kind: "APPEND".into(),
        time_millis: table.platform().now(),
        total_record_count: parent.unwrap().total_record_count,
        ..Snapshot::default()
    }
}

fn rename(table: &Table, snapshot: &Snapshot) {
    table.storage.replace(&Snapshot::path(snapshot.id), &snapshot.to_json().unwrap()).unwrap();
}

/// Gives the snapshot, and whether the commit was a duplicate.
fn checkpoint(table: &TestTable, rows: &str) -> (Option<u64>, bool) {
    let report = table.committer("user=u").commit_writer(&mut table.begin(rows), settings("identifier=1")).unwrap();
    (report.snapshot, report.duplicate)
}

#[test]
fn only_a_commit_that_a_rename_could_replace_waits() {
    let (table, stage) = ours_alone("");
    assert_eq!(stage.millis_of(|| table.rival().write("2")), 0);
    for (opening, least, most) in [
        ("location=/lake/t", 100, 151),
        ("location=/lake/t locked=true", 100, 151),
        ("location=s3://lake/t", 1000, 1501),
        ("", 1000, 1501),
        ("location=s3://lake/t locked=true", 0, 0),
        ("location=hdfs://lake/t", 0, 0),
    ] {
        let (table, stage) = shared(opening);
        for rows in ["2", "3"] {
            assert!((least..=most).contains(&stage.millis_of(|| table.write(rows))), "{opening}");
        }
        assert_eq!(stage.millis_of(|| drop(table.rival().rows())), 0, "{opening}");
        stage.pause(3_600_000);
        assert_eq!(stage.millis_of(|| table.write("4")), 0, "{opening}");
    }
}

#[test]
fn a_commit_that_was_replaced_is_made_again_once() {
    let (table, stage) = shared("");
    let (handle, theirs) = (table.rival().0, child_of(&table.0, 2));
    stage.after(900, move || rename(&handle, &theirs));
    assert_eq!(checkpoint(&table, "2"), (Some(5), false));
    assert_eq!(checkpoint(&table.rival(), "2"), (Some(5), true));
    assert_eq!(table.rival().rows(), "1; 2");
}

#[test]
fn the_wait_lasts_while_a_temporary_file_of_the_snapshot_is_there() {
    let (table, stage) = shared("");
    let (handle, theirs, temporary) =
        (table.rival().0, child_of(&table.0, 2), ["snapshot/.snapshot-3.a.tmp".to_owned()]);
    handle.storage.put(&temporary[0], Vec::new()).unwrap();
    stage.after(30_000, move || {
        rename(&handle, &theirs);
        handle.storage.delete(&temporary).unwrap();
    });
    table.write("2");
    assert_eq!((table.snapshot(), table.rival().rows().as_str()), (5, "1; 2"));

    // One that a dead writer left holds up one commit, and only for so long.
    table.0.storage.put("snapshot/.snapshot-6.a.tmp", Vec::new()).unwrap();
    assert!((61_000..62_000).contains(&stage.millis_of(|| table.write("3"))));
    assert!(stage.millis_of(|| table.write("4")) < 2000);
}

#[test]
fn rows_that_a_second_java_committer_built_on_are_not_committed_again() {
    let (table, stage) = shared("");
    let (handle, theirs) = (table.rival().0, child_of(&table.0, 2));
    stage.after(900, move || {
        rename(&handle, &child_of(&handle, 3));
        rename(&handle, &theirs);
    });
    assert_eq!(checkpoint(&table, "2"), (Some(5), false));
    assert_eq!(checkpoint(&table.rival(), "2"), (Some(5), true));
    assert_eq!(table.rival().rows(), "1; 2");
}

#[test]
fn nobody_builds_on_a_snapshot_whose_maker_died_before_it_was_final() {
    let (table, stage) = shared("");
    let (handle, theirs) = (table.rival().0, child_of(&table.0, 2));
    checkpoint(&table, "2");
    handle.storage.replace(LATEST_HINT, b"2").unwrap();
    stage.after(900, move || rename(&handle, &theirs));
    assert_eq!(checkpoint(&table.rival(), "2"), (Some(4), false));
    assert_eq!(table.rival().rows(), "1; 2");
}

#[test]
fn a_schema_that_was_replaced_is_made_again_from_the_other() {
    let (table, stage) = shared("");
    let (handle, mut theirs) = (table.rival().0, Schema { id: 1, ..Schema::clone(&table.0.schema()) });
    theirs.options.0.insert("file.compression".into(), "snappy".into());
    stage.after(900, move || handle.storage.replace(&Schema::path(1), &theirs.to_json().unwrap()).unwrap());
    table.alter(&[("add-column", "w INT")]).unwrap();
    let schema = table.rival().0.schema();
    assert_eq!((schema.id, schema.fields.len(), schema.options.text("file.compression")), (2, 2, Some("snappy")));
}

#[test]
fn a_tag_that_was_overwritten_is_not_acknowledged() {
    let (table, stage) = shared("");
    let (handle, theirs) = (table.rival().0, table.0.storage.read_one(&Snapshot::path(1)).unwrap().unwrap());
    stage.after(900, move || handle.storage.replace("tag/tag-t", &theirs).unwrap());
    assert_eq!(create_tag(&table.0, "t", settings("")).err().map(|error| error.kind), Some(ErrorKind::AlreadyExists));
}
