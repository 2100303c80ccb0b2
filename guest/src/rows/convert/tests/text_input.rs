use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float32Type, Float64Type, TimestampMicrosecondType, TimestampNanosecondType};

use super::*;

#[test]
fn every_spelling_of_a_value_is_read() {
    let nines = "9".repeat(38);
    for (sql, given, expected) in [
        ("BOOLEAN", &["TRUE", "f", "Yes", "no", "1", "0", "t"][..], "true|false|true|false|true|false|true"),
        ("INT", &["3.0", "+7", "-0", "007", "1e3", "120e-1", "5.", " 4\t", "\u{a0}4"], "3|7|0|7|1000|12|5|4|4"),
        ("INT", &["0e99999999999999999999", &format!("{}1.{}", "0".repeat(50), "0".repeat(50))], "0|1"),
        ("BIGINT", &["-9223372036854775808", "9223372036854775807"], "-9223372036854775808|9223372036854775807"),
        ("DECIMAL(5,2)", &["1.5", "-.05", "999.990", "1E-2", "0"], "1.50|-0.05|999.99|0.01|0.00"),
        ("DECIMAL(38,0)", &[&nines], &nines),
        ("DECIMAL(20,20)", &["0.5"], "0.50000000000000000000"),
        ("DOUBLE", &["0.1", "1e300", "-0.0", "nan", "-inf", "Infinity"], "0.1|1e300|-0.0|NaN|-Infinity|Infinity"),
        ("FLOAT", &["0.123456789012", "16777217"], "0.12345679|16777216.0"),
        ("BYTES", &["CAfe", "0x00", "\\xff", "0x"], "cafe|00|ff|0x"),
        ("DATE", &["0000-01-01", "9999-12-31", "2024-02-29 00:00:00"], "0000-01-01|9999-12-31|2024-02-29"),
        ("TIME(3)", &["10:15", "23:59:59.999000", "00:00:01,5"], "10:15:00|23:59:59.999|00:00:01.500"),
        ("TIMESTAMP(0)", &["2024-05-14", "2024-05-14 10:15Z"], "2024-05-14T00:00:00|2024-05-14T10:15:00"),
        ("TIMESTAMP(6)", &["1969-12-31T23:59:59.999999+00:00"], "1969-12-31T23:59:59.999999"),
        (
            "TIMESTAMP_LTZ",
            &["2024-05-14 10:15", "2024-05-14 10:15:00 UTC"],
            "2024-05-14T10:15:00Z|2024-05-14T10:15:00Z",
        ),
        (
            "TIMESTAMP_LTZ",
            &["2024-05-14T01:00+05:30", "2024-05-14 23:00 -02"],
            "2024-05-13T19:30:00Z|2024-05-15T01:00:00Z",
        ),
    ] {
        assert_eq!(outcome(sql, texts(given)), expected, "{sql}");
    }
}

#[test]
fn text_that_does_not_fit_is_refused_with_its_cause() {
    for (sql, reason, values) in [
        ("BOOLEAN", "true or false", &["2", "tru"][..]),
        ("INT", "expected INT", &["abc", "1,000", "1 2", "-", ".", "1e", "e1", "--1", "1.2.3", "0x10", "NaN", "１"]),
        ("INT", "out of range", &["2147483648", "-2147483649", "1e10", "1e99999999999999999999", &"9".repeat(39)]),
        ("INT", "fraction", &["3.5", "1e-1", "1e-99999999999999999999"]),
        ("TINYINT", "out of range", &["128", "-129"]),
        ("BIGINT", "out of range", &["9223372036854775808", "-9223372036854775809"]),
        ("DECIMAL(5,2)", "out of range", &["1000", "-1000.00"]),
        ("DECIMAL(5,2)", "fraction", &["1.005"]),
        ("DECIMAL(38,0)", "out of range", &["1e38", "170141183460469231731687303715884105729"]),
        ("FLOAT", "out of range", &["1e39"]),
        ("DOUBLE", "out of range", &["-1e309"]),
        ("BYTES", "hex", &["abc", "zz", "é"]),
        ("DATE", "no date", &["2023-02-29", "1900-02-29", "2024-13-01", "2024-04-31", "0000-00-00"]),
        ("DATE", "like 2024-05-14", &["03/04/2024", "20240514", "2024-5-14", "10000-01-01"]),
        ("DATE", "time of day", &["2024-05-14 00:00:01", "2024-05-14 00:00:00.1"]),
        ("TIME", "no time", &["24:00", "10:60", "23:59:60"]),
        ("TIME(1)", "fraction", &["10:00:00.55"]),
        ("TIME", "millisecond", &["10:00:00.0001"]),
        ("TIME(6)", "millisecond", &["10:00:00.0001"]),
        ("TIME", "like 10:15:00", &["10:00:00Z", "10:00:00.", "10"]),
        ("TIMESTAMP(2)", "fraction", &["2024-05-14 10:15:00.123"]),
        ("TIMESTAMP(9)", "fraction", &["2024-05-14 10:15:00.0000000001"]),
        ("TIMESTAMP(9)", "2262", &["2262-04-11 23:47:16.854775808", "1677-09-21 00:12:43.145224191", "9999-01-01"]),
        ("TIMESTAMP", "not in UTC", &["2024-05-14 10:15:00+02:00"]),
        ("TIMESTAMP_LTZ", "out of range", &["9999-12-31 23:00-02:00", "0000-01-01 00:00+01"]),
        ("TIMESTAMP_LTZ", "write it like", &["2024-05-14 10:15+19:00", "2024-05-14 10:15 CET"]),
    ] {
        for value in values {
            assert_refused(sql, texts(&["NA", value]), "row 2, column c", reason);
        }
    }
}

#[test]
fn values_have_the_numbers_that_paimon_stores() {
    let date = convert_column("DATE", texts(&["2024-05-14", "0000-01-01", "9999-12-31"])).unwrap();
    assert_eq!(date.as_primitive::<Date32Type>().values(), &[19857, -719_528, 2_932_896]);
    let micros = convert_column("TIMESTAMP_LTZ", texts(&["1970-01-01 00:59:59.999999+01:00"])).unwrap();
    assert_eq!(micros.as_primitive::<TimestampMicrosecondType>().value(0), -1);
    let ends = texts(&["1677-09-21 00:12:43.145224192", "2262-04-11 23:47:16.854775807"]);
    let nanos = convert_column("TIMESTAMP(9)", ends).unwrap();
    assert_eq!(nanos.as_primitive::<TimestampNanosecondType>().values(), &[i64::MIN, i64::MAX]);
    let double = convert_column("DOUBLE", texts(&["-NaN"])).unwrap();
    assert_eq!(double.as_primitive::<Float64Type>().value(0).to_bits(), 0x7ff8 << 48);
    let float = convert_column("FLOAT", texts(&["-NaN"])).unwrap();
    assert_eq!(float.as_primitive::<Float32Type>().value(0).to_bits(), 0x7fc0 << 16);
}

#[test]
fn null_markers_are_null_except_in_text_columns() {
    let markers = ["NA", "n/a", "Null", "\\N", "", " NA "];
    for sql in ["BOOLEAN", "INT", "DOUBLE", "DECIMAL", "DATE", "TIME", "TIMESTAMP", "BYTES", "ARRAY<INT>", "ROW<a INT>"]
    {
        assert_eq!(convert_column(sql, texts(&markers)).unwrap().null_count(), markers.len(), "{sql}");
    }
    assert_eq!(outcome("STRING", texts(&markers)), markers.join("|"));
    assert_refused("INT NOT NULL", texts(&["1", "NA"]), "row 2, column c", "expected INT NOT NULL but found null");
}

#[test]
fn lengths_count_code_points_and_fixed_types_are_padded() {
    assert_eq!(outcome("VARCHAR(2)", texts(&["", "é😀", "a "])), "|é😀|a ");
    assert_eq!(outcome("CHAR(3)", texts(&["", "é", "abc", "é      "])), "   |é  |abc|é  ");
    assert_eq!(outcome("CHAR(2)", texts(&["é", "é"])), "é |é ");
    assert_eq!(outcome("CHAR(2)", array(StringArray::from(vec![None, Some("a")]))), "null|a ");
    assert_eq!(outcome("BINARY(3)", texts(&["ab", "0x", "010203"])), "ab0000|000000|010203");
    assert_eq!(
        outcome("VARCHAR(3)", texts(&["abc", "abcdéfgh"])),
        "row 2, column c: expected VARCHAR(3) but found \"abcdéfgh\" (8 characters), which is too long"
    );
    assert_refused("VARCHAR(3)", texts(&["abc "]), "row 1, column c", "too long");
    assert_refused("CHAR(2)", texts(&["a", "a b"]), "row 2, column c", "too long");
    assert_refused("BINARY(1)", texts(&["0100"]), "row 1, column c", "(2 bytes)");
    assert_refused("VARBINARY(1)", texts(&["2020"]), "row 1, column c", "too long");
    assert_refused("CHAR(2000000000)", texts(&["a"]), "column c", "once converted");
}

#[test]
fn a_long_value_is_shortened_in_the_message() {
    let message = outcome("INT", texts(&[&format!("a\n{}", "é".repeat(10_000))]));
    assert_eq!(message, format!("row 1, column c: expected INT but found \"a\\n{}...\"", "é".repeat(58)));
}

#[test]
fn one_value_is_parsed_like_a_cell() {
    let parsed = |text, sql| parse_value(text, &parse_type(sql).unwrap());
    assert_eq!(parsed("1970-01-02", "DATE").unwrap().as_primitive::<Date32Type>().values(), &[1]);
    assert_eq!(parsed("a", "CHAR(2)").unwrap().as_string::<i32>().value(0), "a ");
    assert_eq!(parsed("x", "INT").unwrap_err().to_string(), "expected INT but found \"x\"");
}
