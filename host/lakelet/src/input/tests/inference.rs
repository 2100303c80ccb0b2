use arrow_schema::DataType::{Boolean, Date32, Decimal128, Float64, Int64, List, Null, Struct, Timestamp, Utf8};
use arrow_schema::TimeUnit::{Microsecond, Nanosecond};

use super::*;

fn list(element: DataType) -> DataType {
    List(Arc::new(Field::new("element", element, true)))
}

#[test]
fn each_column_gets_a_type_that_loses_nothing() {
    let cases: &[(&[&str], DataType)] = &[
        (&["1", " -2 ", "NA", "N/A", "NULL", "\\N", ""], Int64),
        (&["9223372036854775807", "-9223372036854775808"], Int64),
        (&["9223372036854775808"], Decimal128(38, 0)),
        (&["12345678901234567890123", "1"], Decimal128(38, 0)),
        (&["123456789012345678901234567890123456789"], Utf8),
        (&["1", "001"], Utf8),
        (&["+4930123456"], Utf8),
        (&["555 123 456"], Utf8),
        (&["192.168.100.200"], Utf8),
        (&["12e34", "5"], Utf8),
        (&["1,2", "1,10"], Utf8),
        (&["1", "19.99", "1e5", "0.30000000000000004", "NaN", "2.5e-300"], Float64),
        (&["1.9", "1.10", "2.0"], Utf8),
        (&["2024.1", "2024.10"], Utf8),
        (&["1.10", "41.40"], Float64),
        (&["2.5", "3.50"], Float64),
        (&["1.9", "1.10", "1.05"], Float64),
        (&["1,234.5", "1,200"], Float64),
        (&["1,234,567"], Int64),
        (&["0.5", "9007199254740993"], Decimal128(38, 1)),
        (&["1234567890123456.789"], Decimal128(38, 3)),
        (&["123456789012", "0.123456789012345678901234567"], Utf8),
        (&["2024-03-25", "7"], Utf8),
        (&["1.5e999"], Utf8),
        (&["true", "FALSE", "NA"], Boolean),
        (&["true", "1"], Utf8),
        (&["NA", ""], Null),
        (&["2024-02-29", "25/03/2024"], Date32),
        (&["2023-02-29"], Utf8),
        (&["25/03/2024", "03/25/2024"], Utf8),
        (&["03/04/2024", "soon"], Utf8),
        (&["20240325"], Int64),
        (&["2024-03-25", "2024-03-25 14:30"], Timestamp(Microsecond, None)),
        (&["2013-01-01T10:00:00Z", "2013-01-01 10:00:00+02:00"], Timestamp(Microsecond, Some("UTC".into()))),
        (&["2024-03-25 14:30:00.123456789"], Timestamp(Nanosecond, None)),
        (&["9999-03-25 14:30:00.123456789"], Utf8),
        (&["2013-01-01T10:00:00Z", "2013-01-01T10:00:00"], Utf8),
    ];
    for (values, expected) in cases {
        let rows: String = values.iter().map(|value| format!("x,\"{value}\"\n")).collect();
        assert_eq!(csv(format!("k,v\n{rows}")).types()[1], *expected, "{values:?}");
    }
}

#[test]
fn a_late_value_or_a_later_file_widens_a_column() {
    assert_eq!(csv(format!("a,b,c\n{}1.5,007,x\n", filler("1,2,"))).types(), [Float64, Utf8, Utf8]);
    let files = csv("Order Id,n,day,e\n1,1,2024-01-01,\n")
        .and("b.jsonl", r#"{"order_id":2,"n":1.5,"day":"2024-01-01T10:00:00","e":true,"new":1}"#);
    assert_eq!(files.types(), [Int64, Float64, Timestamp(Microsecond, None), Boolean, Int64]);
}

#[test]
fn the_files_conventions_are_inferred_and_then_used() {
    let case = csv("n;m;version;day\n1.200;1,5;1.5;03/04/2024\n7;2;2.10;25/03/2024\n");
    assert_eq!(case.types(), [Int64, Float64, Utf8, Date32]);
    assert_eq!(csv("k\tv\nx\t1,10\n").types()[1], Float64);
    assert_eq!(csv("k|v\nx|1,10\n").types()[1], Utf8);
    let rows = case.run(|mut inputs| {
        let table = inputs.infer_schema(&[])?;
        Ok(spell(&inputs.batches(table).next().unwrap()?.rows))
    });
    assert_eq!(rows.unwrap(), ["1200|1.5|1.5|2024-04-03", "7|2|2.10|2024-03-25"]);
}

#[test]
fn ambiguity_is_refused_rather_than_kept_as_text() {
    assert_mentions(&csv("a,day\n1,03/04/2024\n").infer().unwrap_err(), &["line 2, column day", "--date-order"]);
    assert_mentions(&csv("a,n\n1,\"1,200\"\n").infer().unwrap_err(), &["line 2, column n", "--decimal-mark"]);
    assert_eq!(csv("a,n\n1,\"1,2\"\n").flags(|flags| flags.decimal_mark = Some(',')).types()[1], Float64);
}

#[test]
fn json_keeps_its_kinds_and_nests() {
    let member = |name, data_type| Field::new(name, data_type, true);
    let cases = [
        (r#"1, "NA", null"#, Int64),
        (r#""001", "2""#, Utf8),
        (r#""12""#, Utf8),
        ("12345678901234567890123", Decimal128(38, 0)),
        ("1, 1e5", Float64),
        (r#"1, "x""#, Utf8),
        ("true, 1", Utf8),
        (r#""2024-03-25""#, Date32),
        ("[], [1], [2.5, null]", list(Float64)),
        ("[]", list(Null)),
        (r#"["2024-03-25"]"#, list(Date32)),
        (r#"["25/03/2024"]"#, list(Utf8)),
        (r#"{"a":1}, {"b":[[true]]}"#, Struct(vec![member("a", Int64), member("b", list(list(Boolean)))].into())),
        ("{}", Utf8),
        ("[1], 1", Utf8),
        (r#"[1], {"a":1}"#, Utf8),
    ];
    for (values, expected) in cases {
        let parsed: Vec<Box<serde_json::value::RawValue>> = serde_json::from_str(&format!("[{values}]")).unwrap();
        let lines: String = parsed.iter().map(|value| format!("{{\"v\":{value}}}\n")).collect();
        assert_eq!(file("a.jsonl", lines).types(), [expected], "{values}");
    }
}

#[test]
fn json_nested_past_the_limit_is_kept_as_text() {
    let text = format!("{{\"v\":{}{}}}", "[".repeat(20_000), "]".repeat(20_000));
    assert_eq!(file("a.json", text).types(), [(0..30).fold(Utf8, |inner, _| list(inner))]);
}

#[test]
fn distinct_spellings_of_a_key_stay_distinct() {
    let key_type = |case: Case| {
        let schema = case.run(|mut inputs| inputs.infer_schema(&["K".to_owned()])).unwrap();
        assert_eq!(schema.field(1).data_type(), &Float64);
        schema.field(0).data_type().clone()
    };
    let rows = |keys: &[&str]| keys.iter().fold("k,price\n".to_owned(), |rows, key| format!("{rows}\"{key}\",41.40\n"));
    let cases: &[([&str; 2], DataType)] = &[
        (["0", "-12"], Int64),
        (["true", "false"], Boolean),
        (["2024-03-25", "2024-03-26"], Date32),
        (["25.03.2024", "26.03.2024"], Date32),
        (["2024-03-25 14:30:00", "2024-03-26 01:00:00"], Timestamp(Microsecond, None)),
        (["1.1", "1.10"], Utf8),
        (["1", "1.0"], Utf8),
        (["0", "-0"], Utf8),
        (["1", " 1"], Utf8),
        (["1234567", "1,234,567"], Utf8),
        (["1", "NA"], Utf8),
        (["true", "TRUE"], Utf8),
        (["2024-03-25", "2024/03/25"], Utf8),
        (["2024-03-25", "2024-03-25 00:00:00"], Utf8),
        (["2024-03-25 14:00:00+01:00", "2024-03-25 15:00:00+02:00"], Utf8),
    ];
    for (keys, expected) in cases {
        assert_eq!(&key_type(csv(rows(keys))), expected, "{keys:?}");
        assert_eq!(&key_type(csv(rows(&keys[..1])).and("b.csv", rows(&keys[1..]))), expected, "{keys:?} in two files");
    }
    assert_eq!(key_type(csv(rows(&["3/4/2024", "03/04/2024"]))), Utf8);
    assert_eq!(key_type(file("a.jsonl", r#"{"k":1.1,"price":1.5} {"k":1.10}"#)), Utf8);
}
