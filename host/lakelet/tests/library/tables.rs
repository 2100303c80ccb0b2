//! Making, writing and reading tables.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use lakelet::{
    Access, CancelToken, Columns, Committer, ErrorKind, JsonLines, Options, Reader, Settings, Table, Writer,
};
use serde_json::json;

use crate::shop::{COLUMNS, Shop, batch, settings, writer_with};

fn ids_only(name: &str, id: Option<i64>) -> RecordBatch {
    let ids: ArrayRef = Arc::new(Int64Array::from(vec![id]));
    RecordBatch::try_from_iter_with_nullable([(name, ids, true)]).unwrap()
}

#[test]
fn handles_move_between_threads() {
    fn assert_send<T: Send>() {}
    assert_send::<(Table, Writer, Committer, Reader, JsonLines)>();
    let shop = Shop::keyed();
    std::thread::scope(|scope| {
        for id in 0..4 {
            let mut writer = writer_with(&shop.table, &[], &[(id, "new")]);
            scope.spawn(move || writer.commit().unwrap());
        }
    });
    shop.expect(&[(0, "new"), (1, "new"), (2, "new"), (3, "new")]);
}

#[test]
fn a_table_from_an_arrow_schema_is_written_and_read_in_every_format() {
    let folder = tempfile::tempdir().unwrap();
    let (url, rows) = (format!("file://{}/my%20shop.db/t", folder.path().display()), batch(&[(1, "new")]));
    let table = Table::create(&url, Columns::Arrow(rows.schema()), &Settings::new(), &Options::new()).unwrap();
    assert!(folder.path().join("my shop.db/t/schema/schema-0").is_file());
    let report = writer_with(&table, &[], &[(1, "new")]).commit().unwrap();
    assert_eq!((report.snapshot(), report.rows()), (Some(1), 1));

    let mut reader = table.scan(&Settings::new()).unwrap();
    assert_eq!(reader.schema(), table.arrow_schema().unwrap());
    assert_eq!(reader.next().unwrap().unwrap().columns(), rows.columns());
    assert!(reader.next().is_none());
    let text = table.scan(&settings(&[("format", "text")])).unwrap().schema();
    assert_eq!(text.field(0).data_type(), &arrow_schema::DataType::Utf8);
    let lines: Vec<_> = table.scan_as_json_lines(&Settings::new()).unwrap().flat_map(Result::unwrap).collect();
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&lines).unwrap(), json!({"id": 1, "status": "new"}));
}

#[test]
fn creating_twice_and_opening_nothing_are_told_apart() {
    let shop = Shop::keyed();
    let (path, before) = (shop.path().to_str().unwrap().to_owned(), shop.contents());
    let again = Table::create(&path, Columns::Sql(COLUMNS.into()), &Settings::new(), &Options::new());
    assert_eq!(again.unwrap_err().kind(), ErrorKind::AlreadyExists);
    assert_eq!(Table::open(&format!("{path}2"), &Options::new()).unwrap_err().kind(), ErrorKind::NotFound);
    assert!(shop.contents() == before);
}

#[test]
fn support_names_the_option_that_stands_in_the_way() {
    let shop = Shop::keyed();
    let support = shop.table.support().unwrap();
    let features = [
        "orc",
        "avro",
        "row-format",
        "file-index",
        "global-index",
        "row-tracking",
        "merge",
        "blob",
        "iceberg",
        "sketches",
        "expressions",
    ];
    assert_eq!(*support.json(), json!({"read": true, "write": true, "obstacles": [], "features": features}));

    let schema_file = shop.path().join("schema/schema-0");
    let mut schema: serde_json::Value = serde_json::from_slice(&std::fs::read(&schema_file).unwrap()).unwrap();
    schema["options"]["file.format"] = "lance".into();
    std::fs::write(schema_file, schema.to_string()).unwrap();
    let table = shop.open(&Options::new());
    let support = table.support().unwrap();
    assert_eq!(support.json()["write"], false);
    assert_eq!(support.json()["obstacles"][0]["option"], "file.format");
    let error = table.writer(&Settings::new()).unwrap_err();
    assert_eq!((error.kind(), error.option()), (ErrorKind::Unsupported, Some("file.format")));
}

#[test]
fn threads_and_memory_do_not_change_the_rows() {
    // About 18 MB, so it is split, and with 32 MiB of memory it spills. Each id comes three times.
    let rows: Vec<_> = (0..18_000).map(|n| (n % 6000, format!("{n:0>1000}"))).collect();
    for (threads, memory) in [(1, "512MiB"), (4, "512MiB"), (4, "32MiB")] {
        let shop = Shop::new(&[("primary-key", "id"), ("option.bucket", "3")], &Options::new().threads(threads));
        let mut writer = shop.table.writer(&settings(&[("memory", memory)])).unwrap();
        writer.write(&batch(&rows)).unwrap();
        assert_eq!(writer.commit().unwrap().rows(), 18_000);
        assert!(shop.rows() == rows[12_000..], "{threads} threads, {memory}");
    }
}

#[test]
fn tiny_batches_keep_their_order_among_other_rows() {
    let shop = Shop::keyed();
    let mut writer = shop.table.writer(&Settings::new()).unwrap();
    (0..500).for_each(|n| writer.write(&batch(&[(n % 3, n.to_string())])).unwrap());
    writer.write_json_lines(b"{\"id\": 1, \"status\": \"json\"}\n{\"id\": 2, \"status\": \"json\"}").unwrap();
    writer.write(&batch(&[(2, "last")])).unwrap();
    assert_eq!(writer.commit().unwrap().rows(), 503);
    shop.expect(&[(0, "498"), (1, "json"), (2, "last")]);
}

#[test]
fn a_bad_row_is_counted_over_the_transaction_and_stays_an_error_until_abort() {
    let shop = Shop::keyed();
    let before = shop.contents();
    let mut writer = shop.table.writer(&Settings::new()).unwrap();
    let written = [Some(1), Some(2), None, Some(4)].into_iter().try_for_each(|id| writer.write(&ids_only("id", id)));
    let error = written.and_then(|()| writer.commit()).unwrap_err();
    assert_eq!((error.kind(), error.row(), error.column()), (ErrorKind::InvalidInput, Some(3), Some("id")));
    assert_eq!(error.to_string(), format!("row 3, column id: {}", error.message()));
    assert_eq!(writer.write(&batch(&[(5, "late")])).unwrap_err().row(), Some(3));
    assert!(shop.contents() == before);

    writer.abort().and_then(|()| writer.write(&batch(&[(6, "fresh")]))).and_then(|()| writer.commit()).unwrap();
    shop.expect(&[(6, "fresh")]);
}

#[test]
fn an_unknown_column_fails_the_very_write_that_has_it() {
    let shop = Shop::keyed();
    let mut writer = writer_with(&shop.table, &[], &[(1, "new")]);
    writer.write(&batch(&[(2, "gathered")])).unwrap();
    let error = writer.write(&ids_only("colour", Some(1))).unwrap_err();
    assert_eq!((error.kind(), error.row(), error.column().is_some()), (ErrorKind::InvalidInput, None, true));
}

#[test]
fn a_failed_first_write_to_a_deferred_table_leaves_nothing() {
    let shop = Shop::new(&[("deferred", "true")], &Options::new());
    let mut writer = writer_with(&shop.table, &[], &[(1, "new")]);
    let error = writer.write(&ids_only("id", None)).and_then(|()| writer.commit()).unwrap_err();
    assert_eq!(error.row(), Some(2));
    assert_eq!(shop.contents().into_keys().collect::<Vec<_>>(), [""; 0].map(std::path::PathBuf::from));
}

#[test]
fn a_dropped_or_cancelled_writer_leaves_nothing() {
    let token = CancelToken::new();
    let shop = Shop::new(&[], &Options::new().cancel(token.clone()));
    let before = shop.contents();
    drop(writer_with(&shop.table, &[("ttl", "1h")], &[(1, "dropped")]));
    assert!(shop.contents() == before);

    let mut writer = writer_with(&shop.table, &[], &[(1, "cancelled")]);
    token.cancel();
    assert_eq!(writer.commit().unwrap_err().kind(), ErrorKind::Cancelled);
    assert!(shop.contents() == before);
}

#[test]
fn writing_needs_no_grant_to_delete_and_reading_none_to_write() {
    let shop = Shop::keyed();
    let table = shop.open(&Options::new().access(Access::READ | Access::WRITE));
    writer_with(&table, &[], &[(1, "kept")]).commit().unwrap();
    writer_with(&table, &[("ttl", "1h")], &[(2, "aborted")]).abort().unwrap();

    let table = shop.open(&Options::new().access(Access::READ));
    assert_eq!(table.verify(&Settings::new()).unwrap().rows(), 1);
    let mut writer = table.writer(&Settings::new()).unwrap();
    let error = writer.write(&batch(&[(3, "refused")])).and_then(|()| writer.commit()).unwrap_err();
    assert!(error.kind() == ErrorKind::Storage && error.message().contains("without write access"), "{error}");
    shop.expect(&[(1, "kept")]);
}

#[test]
fn settings_and_reports_are_structs() {
    use lakelet::contract::{CompactSettings, DefinitionSettings, FilesSettings};

    let folder = tempfile::tempdir().unwrap();
    let definition = DefinitionSettings { partition_by: Some(vec!["z".into(), "a".into()]), ..Default::default() };
    let (location, columns) = (folder.path().to_str().unwrap(), Columns::Sql("a INT, z STRING, n INT".into()));
    let table = Table::create(location, columns, &definition.into(), &Options::new()).unwrap();
    let mut writer = table.writer(&Settings::new()).unwrap();
    for line in [r#"{"z": null, "a": 1, "n": 2}"#, r#"{"z": null, "a": 1, "n": 1}"#, r#"{"z": null, "a": 2, "n": 3}"#] {
        writer.write_json_lines(line.as_bytes()).unwrap();
        let commit = writer.commit().unwrap();
        assert_eq!((commit.rows, commit.duplicate, commit.warnings()), (1, false, Vec::new()));
    }

    let partition = vec![("a".to_owned(), "1".to_owned())];
    let sorted =
        CompactSettings { sort_by: Some(vec!["n".into()]), partition: partition.clone(), ..Default::default() };
    let compaction = table.compact(&sorted.into()).unwrap();
    assert_eq!((compaction.snapshot, compaction.files_removed, compaction.files), (Some(4), 2, 1));
    let listed = table.files(&FilesSettings { partition, ..Default::default() }.into()).unwrap();
    let [file] = &listed.files[..] else { panic!("{listed}") };
    assert_eq!((file.rows, &file.partition.0), (2, &vec![("z".into(), None), ("a".into(), Some("1".into()))]));
}
