use arrow_schema::DataType::{Date32, Float64, Int32, Time32, Timestamp, Utf8};
use arrow_schema::TimeUnit::{Microsecond, Millisecond};

use super::*;

/// A column `v` of this type, beside a column of text.
fn column(data_type: DataType, delimiter: char, values: &[&str]) -> Case {
    let rows: String = values.iter().map(|value| format!("\"{value}\"{delimiter}x\n")).collect();
    csv(format!("V {delimiter}t\n{rows}")).table(&[("v", data_type), ("t", Utf8)])
}

fn values(case: &Case) -> Vec<String> {
    case.lines()[1..].iter().map(|line| line.split('|').next().unwrap().to_owned()).collect()
}

#[test]
fn numbers_become_plain() {
    let commas = column(Float64, ';', &["1.200", "1.234,50", " -0,5 ", "1\u{A0}234,5", "−3", "1,5E+03", "NA"]);
    assert_eq!(values(&commas), ["1200", "1234.50", "-0.5", "1234.5", "-3", "1.5e+03", "NA"]);
    let points = column(Float64, ',', &["1,200", "1,234.5", "12,34,567", "1'234.5", "1.250"]);
    assert_eq!(values(&points), ["1200", "1234.5", "1234567", "1234.5", "1.250"]);
    assert_eq!(values(&column(Float64, ';', &["1.250", "0.5"])), ["1.250", "0.5"]);
    assert_eq!(values(&column(Float64, ',', &["1,250", "0,5"])), ["1.250", "0.5"]);
}

#[test]
fn a_lone_mark_is_decimal_only_where_the_delimiter_makes_it_usual() {
    assert_eq!(values(&column(Float64, ',', &["1.250"])), ["1.250"]);
    assert_eq!(values(&column(Float64, ';', &["1,250"])), ["1.250"]);
    column(Int32, ',', &["7", "1,250"])
        .fails_with(&["a.csv, line 3, column V: \"1,250\" is ambiguous", "--decimal-mark"]);
    column(Int32, ';', &["1.250"]).fails_with(&["ambiguous"]);
    assert_eq!(values(&column(Int32, ';', &["1.250"]).flags(|flags| flags.decimal_mark = Some(','))), ["1250"]);
}

#[test]
fn contradictions_are_refused() {
    column(Float64, ';', &["1,5", "2.5"]).fails_with(&["line 3", "\"2.5\" has a decimal point", "\"1,5\" on line 2"]);
    column(Date32, ',', &["25/03/2024", "03/25/2024"]).fails_with(&["line 3", "month first", "line 2"]);
    column(Date32, ',', &["03/25/2024"])
        .flags(|flags| flags.date_order = Some(DateOrder::Dmy))
        .fails_with(&["month first"]);
    let late = csv(format!("v\tt\n{}0,5\tx\n", filler("1.250\t"))).table(&[("v", Float64)]);
    late.fails_with(&["line 72", "\"1.250\" on line 2 was read with a decimal point", "--decimal-mark"]);
}

#[test]
fn text_columns_are_left_alone() {
    assert_eq!(values(&column(Utf8, ';', &[" 1,5 ", "03/04/2024"])), [" 1,5 ", "03/04/2024"]);
}

#[test]
fn usual_date_spellings_become_iso() {
    let spellings = [
        "2024-03-05",
        " 2024-3-5 ",
        "2024/03/05",
        "20240305",
        "5.3.2024",
        "05. 03. 2024",
        "5 Mar 2024",
        "05-MAR-2024",
        "March 5, 2024",
        "Mar. 5th 2024",
        "Tuesday, 5 March 2024",
    ];
    assert_eq!(values(&column(Date32, ',', &spellings)), ["2024-03-05"; 11]);
}

#[test]
fn usual_time_spellings_become_iso() {
    let pairs = [
        ("3/25/2024 2:30 PM", "2024-03-25 14:30:00"),
        ("3/4/2024, 12:05:09\u{202F}am", "2024-03-04 00:05:09"),
        ("25.03.2024 14:30:00,250", "2024-03-25 14:30:00.25"),
        ("2024-03-25 14:30:00 UTC", "2024-03-25 14:30:00+00:00"),
        ("2024-03-25 14:30:00-03", "2024-03-25 14:30:00-03:00"),
        ("Mon, 25 Mar 2024 14:30:00 +0530", "2024-03-25 14:30:00+05:30"),
        ("2024-03-25 14:30:00 EST", "2024-03-25 14:30:00 EST"),
    ];
    assert_eq!(values(&column(Timestamp(Microsecond, None), ',', &pairs.map(|pair| pair.0))), pairs.map(|pair| pair.1));
    assert_eq!(values(&column(Time32(Millisecond), ',', &["9:05", "12:00 PM"])), ["09:05:00", "12:00:00"]);
}

#[test]
fn an_ambiguous_date_needs_the_flag() {
    let case = || column(Date32, ',', &["04/04/2024", "03/04/2024"]);
    case().fails_with(&["a.csv, line 3, column V: \"03/04/2024\" is ambiguous", "--date-order dmy"]);
    assert_eq!(values(&case().flags(|flags| flags.date_order = Some(DateOrder::Mdy)))[1], "2024-03-04");
    assert_eq!(values(&case().flags(|flags| flags.date_order = Some(DateOrder::Dmy)))[1], "2024-04-03");
}

#[test]
fn any_value_in_the_file_settles_the_order() {
    let dates = [("v", Date32), ("w", Date32)];
    assert_eq!(csv("v,w\n03/04/2024,12/31/2024\n").table(&dates).lines()[1], "2024-03-04|2024-12-31");
    let json = file("a.jsonl", r#"{"v":"03/04/2024"} {"w":"31/12/2024"}"#).table(&dates);
    assert_eq!(json.lines()[1..], ["2024-04-03|∅", "∅|2024-12-31"]);
    let late = csv(format!("v,t\n{0}{0}25/03/2024,x\n{0}", filler("03/04/2024,"))).table(&dates);
    assert_eq!(values(&late), [&["2024-04-03"; 140][..], &["2024-03-25"], &["2024-04-03"; 70]].concat());
}

#[test]
fn dates_that_cannot_be_known_name_the_cause() {
    column(Date32, ',', &["3/25/24"]).fails_with(&["line 2", "two-digit year"]);
    column(Date32, ',', &["45376"]).fails_with(&["line 2", "serial number"]);
}

#[test]
fn dates_that_were_parsed_reach_the_component_in_their_own_type() {
    let instant = Timestamp(Millisecond, Some("+00:00".into()));
    let cases = [
        (Date32, "25.03.1969 00:00", "1969-03-25"),
        (Time32(Millisecond), "2:30:05.25 PM", "14:30:05.250"),
        (Timestamp(Microsecond, None), "25.03.1969 14:30:00,000001", "1969-03-25T14:30:00.000001"),
        (instant, "25 Mar 2024 00:30 +0530", "2024-03-24T19:00:00Z"),
    ];
    for (data_type, text, expected) in cases {
        let case = column(data_type.clone(), ',', &[text, " NA "]);
        assert_eq!(case.batches().unwrap()[0].rows.column(0).data_type(), &data_type);
        assert_eq!(values(&case), [expected, "∅"]);
    }
}
