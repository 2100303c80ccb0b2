//! What each format's events and values mean.

use lakelet_contract::SourceTable;

use super::survey;
use crate::base::error::Result;
use crate::fixtures::{TestTable, settings};
use crate::write::RowFormat;

const DEBEZIUM: &str = "format=debezium-json";

fn apply(table: &TestTable, pairs: &str, events: &str) -> Result<String> {
    let mut writer = table.writer(pairs);
    writer.write(RowFormat::JsonLines, events.into())?;
    table.commit(&mut writer, "").map(|()| table.rows())
}

fn only_table(pairs: &str, events: &str) -> SourceTable {
    let mut found = survey(events.as_bytes(), settings(pairs)).unwrap();
    assert!(found.faults.is_empty() && found.tables.len() == 1, "{found:?}");
    found.tables.remove(0)
}

/// The type that a column of this schema gets, and what becomes of a value.
fn with_schema(schema: &str, value: &str) -> (String, String) {
    let row = format!(r#"{{"type":"struct","field":"after","fields":[{{"field":"v",{schema}}}]}}"#);
    let event =
        format!(r#"{{"schema":{{"type":"struct","fields":[{row}]}},"payload":{{"op":"c","after":{{"v":{value}}}}}}}"#);
    let mut found = only_table(DEBEZIUM, &event);
    (found.columns.remove(0).r#type, apply(&TestTable::new(&found.sql, ""), DEBEZIUM, &event).unwrap())
}

fn without_schema(kind: &str, value: &str) -> Result<String> {
    apply(&TestTable::new(&format!("v {kind}"), ""), DEBEZIUM, &format!(r#"{{"op":"r","after":{{"v":{value}}}}}"#))
}

#[test]
fn debeziums_logical_types_become_their_values() {
    let decimal = |precision: u8| {
        format!(
            r#""type":"bytes","name":"org.apache.kafka.connect.data.Decimal",
            "parameters":{{"scale":"2","connect.decimal.precision":"{precision}"}}"#
        )
        .replace('\n', "")
    };
    let time = |name: &str| format!(r#""type":"int64","name":"io.debezium.time.{name}""#);
    for (schema, value, kind, expected) in [
        (decimal(5), r#""+y4=""#, "DECIMAL(5, 2)", "-12.34"),
        (decimal(5), "12.5", "DECIMAL(5, 2)", "12.50"),
        (decimal(60), r#""AQAAAAAAAAAAAAAAAAAAAAA=""#, "STRING", r#""3402823669209384634633746074317682114.56""#),
        (time("Date"), "-1", "DATE", r#""1969-12-31""#),
        (time("MicroTime"), "-3020399000001", "STRING", r#""-838:59:59.000001""#),
        (time("MicroTimestamp"), "-1", "TIMESTAMP(6)", r#""1969-12-31T23:59:59.999999""#),
        (time("IsoDate"), r#""2024-02-29Z""#, "DATE", r#""2024-02-29""#),
        (
            r#""type":"struct","name":"io.debezium.data.VariableScaleDecimal""#.into(),
            r#"{"scale":3,"value":"BQ=="}"#,
            "STRING",
            r#""0.005""#,
        ),
        (r#""type":"bytes""#.into(), r#""""#, "BYTES", r#""0x""#),
        (format!(r#""type":"array","items":{{{}}}"#, time("Date")), "[1]", "ARRAY<DATE>", r#"["1970-01-02"]"#),
    ] {
        assert_eq!(with_schema(&schema, value), (kind.to_owned(), expected.to_owned()), "{schema}");
    }
}

#[test]
fn without_a_schema_the_column_says_what_a_value_is_or_the_doubt_is_refused() {
    for (kind, value, expected) in [
        ("DECIMAL(9, 2)", r#""1234""#, Some("-26588.24")),
        ("DECIMAL(9, 2)", r#""12.5""#, Some("12.50")),
        ("DECIMAL(9, 0)", r#""BNI=""#, Some("1234")),
        ("DECIMAL(9, 0)", r#""1234""#, None),
        ("TIMESTAMP(3)", "1700000000123", Some(r#""2023-11-14T22:13:20.123""#)),
        ("TIMESTAMP(6)", "1700000000123456", Some(r#""2023-11-14T22:13:20.123456""#)),
        ("TIMESTAMP(6)", "1700000000123", None),
        ("TIMESTAMP(6)", "1700000000000", None),
        ("TIMESTAMP(6)", "0", Some(r#""1970-01-01T00:00:00""#)),
        ("TIMESTAMP(3)", "1700000000123456", None),
        ("TIME(3)", "3600000000", Some(r#""01:00:00""#)),
        ("TIME(3)", "60000000", None),
        ("BYTES", r#""yv4=""#, Some(r#""cafe""#)),
    ] {
        assert_eq!(without_schema(kind, value).ok().as_deref(), expected, "{kind} {value}");
    }
}

#[test]
fn notices_and_tombstones_change_nothing_and_a_truncation_removes_all_before_it() {
    let table = TestTable::keyed("");
    table.write("1,1; 2,2");
    let events = r#"{"op":"c","after":{"k":3,"v":3}}
        {"op":"t"}
        null
        {"schema":null,"payload":null}
        {"ts_ms":5}
        {"status":"BEGIN","id":"7","event_count":null}
        {"op":"c","after":{"k":4,"v":4}}
        {"op":"u","before":{"k":4,"v":null},"after":{"k":5,"v":5}}"#;
    assert_eq!((apply(&table, DEBEZIUM, events).unwrap().as_str(), table.snapshot()), ("5,5", 2));
    assert_eq!(apply(&table, DEBEZIUM, r#"{"op":"t"}"#).unwrap(), "");
}

#[test]
fn a_fault_is_placed_at_its_event() {
    let start = "null\n{\"op\":\"u\",\"before\":{\"k\":1},\"after\":{\"k\":2,\"v\":1}}\n";
    for (event, cause) in [
        (r#"{"op":"c","after":{"k":1,"v":"x"}}"#, "column v"),
        (r#"{"op":"d","before":null}"#, "`before`"),
        (r#"{"k":1,"v":1}"#, "no change event of Debezium"),
        (r#"{"op":"c","after":{"k":1},"source":{"table":"other"}}"#, "`source-table`"),
        (r#"{"op":"u","after":{"k":9,"v":"__debezium_unavailable_value"}}"#, "no earlier row"),
    ] {
        let error = apply(&TestTable::keyed(""), DEBEZIUM, &format!("{start}{event}")).unwrap_err().to_string();
        assert!(error.starts_with("row 3") && error.contains(cause), "{error}");
    }
}

#[test]
fn canals_messages_make_their_table_and_change_its_rows() {
    let message = |action: &str, rows: &str| {
        let types = r#"{"k":"int(10) unsigned","size":"enum('s','it''s')","tags":"set('a','b','c')","raw":"blob"}"#;
        format!(r#"{{"database":"d","table":"t","type":"{action}","pkNames":["k"],"mysqlType":{types},{rows}}}"#)
    };
    let events = [
        message(
            "INSERT",
            r#""data":[{"k":"1","size":"1","tags":"0","raw":""},{"k":"2","size":"1","tags":"0","raw":""}]"#,
        ),
        message("UPDATE", r#""data":[{"k":"3","size":"2","tags":"4","raw":"Êþ"}],"old":[{"k":"1","size":"1"}]"#),
        message("ALTER", r#""isDdl":true,"data":null"#),
        message("DELETE", r#""data":[{"k":"2","size":"1","tags":"0","raw":""}]"#),
    ];
    let found = only_table("format=canal-json", &events.join("\n"));
    assert_eq!(
        (found.sql.as_str(), &found.primary_key[..]),
        ("`k` BIGINT, `size` STRING, `tags` STRING, `raw` BYTES", &["k".to_owned()][..])
    );
    let rows = apply(&TestTable::new(&found.sql, "primary-key=k"), "format=canal-json", &events.join("\n"));
    assert_eq!(rows.unwrap(), r#"3,"it's","c","cafe""#);
}

#[test]
fn maxwells_updates_reach_an_input_changelog_with_both_halves() {
    let table = TestTable::keyed("changelog-producer=input");
    let events = r#"{"type":"bootstrap-start","data":{}}
        {"type":"bootstrap-insert","data":{"k":1,"v":1}}
        {"type":"update","data":{"k":1,"v":2},"old":{"v":1}}"#;
    assert_eq!(apply(&table, "format=maxwell-json", events).unwrap(), "1,2");
    assert_eq!(table.changes(), r#"1,1,1,"+I"; 1,1,1,"-U"; 1,2,1,"+U""#);
}

#[test]
fn inferred_columns_hold_every_value_and_known_ones_grow_no_further() {
    let sql = |known: Option<&str>, values: &[&str]| {
        let events: String =
            values.iter().map(|it| format!("{{\"type\":\"insert\",\"data\":{{\"v\":{it}}}}}\n")).collect();
        let mut pairs = settings("format=maxwell-json");
        known.into_iter().for_each(|kind| pairs.set("known-columns", format!("v {kind}")));
        survey(events.as_bytes(), pairs).unwrap().tables.remove(0).columns.remove(0).r#type
    };
    assert_eq!(sql(None, &["null", "1"]), "BIGINT");
    assert_eq!(sql(None, &["1", "1.5", "9000000000"]), "DOUBLE");
    assert_eq!(sql(None, &["1.5", "12345678901234567.89"]), "STRING");
    assert_eq!(sql(None, &["true", "2"]), "STRING");
    assert_eq!(sql(Some("INT"), &["70000"]), "INT");
    assert_eq!(sql(Some("INT"), &["9000000000"]), "BIGINT");
    assert_eq!(sql(Some("DECIMAL(5, 2)"), &["1.5"]), "DECIMAL(5, 2)");
}
