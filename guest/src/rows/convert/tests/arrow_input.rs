use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type, Float64Type, Int8Type, Int16Type, Int64Type};
use arrow_array::*;
use arrow_buffer::{NullBuffer, i256};

use super::*;

fn decimals(values: &[i128], precision: u8, scale: i8) -> ArrayRef {
    array(Decimal128Array::from(values.to_vec()).with_precision_and_scale(precision, scale).unwrap())
}

fn doubles(values: &[f64]) -> ArrayRef {
    array(Float64Array::from(values.to_vec()))
}

fn longs(values: &[i64]) -> ArrayRef {
    array(Int64Array::from(values.to_vec()))
}

fn huge(value: &str, scale: i8) -> ArrayRef {
    array(Decimal256Array::from(vec![i256::from_string(value).unwrap()]).with_precision_and_scale(76, scale).unwrap())
}

fn nanos(value: i64) -> ArrayRef {
    array(TimestampNanosecondArray::from(vec![value]))
}

fn zoned(seconds: i64, zone: &str) -> ArrayRef {
    array(TimestampSecondArray::from(vec![seconds]).with_timezone(zone))
}

#[test]
fn numbers_convert_when_nothing_is_lost() {
    let half = <Float16Type as ArrowPrimitiveType>::Native::from_f32(1.5);
    for (sql, input, expected) in [
        ("TINYINT", longs(&[-128, 127]), "-128|127"),
        ("BIGINT", array(UInt64Array::from(vec![i64::MAX as u64])), "9223372036854775807"),
        ("DECIMAL(20,0)", array(UInt64Array::from(vec![u64::MAX])), "18446744073709551615"),
        ("INT", array(UInt8Array::from(vec![Some(255), None])), "255|null"),
        ("INT", array(BooleanArray::from(vec![true, false])), "1|0"),
        ("BOOLEAN", array(Int8Array::from(vec![1, 0])), "true|false"),
        ("INT", doubles(&[3.0, -0.0, -2147483648.0]), "3|0|-2147483648"),
        ("BIGINT", doubles(&[i64::MIN as f64]), "-9223372036854775808"),
        ("INT", decimals(&[300, -100], 5, 2), "3|-1"),
        ("DECIMAL(5,2)", longs(&[999, -999]), "999.00|-999.00"),
        ("DECIMAL(5,2)", decimals(&[12_3400], 38, 4), "12.34"),
        ("DECIMAL(7,1)", decimals(&[12], 2, -3), "12000.0"),
        ("DECIMAL(38,38)", decimals(&[0], 2, -100), "0.00000000000000000000000000000000000000"),
        ("DECIMAL(5,2)", array(Decimal32Array::from(vec![15]).with_precision_and_scale(3, 1).unwrap()), "1.50"),
        ("DECIMAL(5,2)", array(Decimal64Array::from(vec![-15]).with_precision_and_scale(18, 2).unwrap()), "-0.15"),
        ("DECIMAL(5,2)", huge(&format!("125{}", "0".repeat(58)), 60), "1.25"),
        ("DECIMAL(5,2)", doubles(&[0.1, 19.99, -0.0]), "0.10|19.99|0.00"),
        ("DECIMAL(5,2)", array(Float32Array::from(vec![19.99])), "19.99"),
        ("FLOAT", doubles(&[0.1, f64::from(0.1_f32), f64::NEG_INFINITY, f64::NAN]), "0.1|0.1|-Infinity|NaN"),
        ("DOUBLE", array(Float32Array::from(vec![0.1])), "0.10000000149011612"),
        ("DOUBLE", array(Float16Array::from(vec![half])), "1.5"),
        ("DOUBLE", longs(&[1 << 53, 1 << 62, -7]), "9007199254740992.0|4.611686018427388e18|-7.0"),
        ("DOUBLE", decimals(&[1999, 0, 10_i128.pow(30)], 38, 2), "19.99|0.0|1e28"),
        ("DOUBLE", huge("-1", 60), "-1e-60"),
        ("FLOAT", decimals(&[1999, 0], 38, 30), "1.999e-27|0.0"),
        ("STRING", longs(&[-5]), "-5"),
        ("STRING", doubles(&[0.1, 3.0]), "0.1|3.0"),
        ("STRING", decimals(&[-5, 0], 5, -2), "-500|0"),
        ("CHAR(5)", array(BooleanArray::from(vec![true])), "true "),
    ] {
        assert_eq!(outcome(sql, input), expected, "{sql}");
    }
}

#[test]
fn times_convert_between_units_and_zones() {
    for (sql, input, expected) in [
        ("DATE", array(Date64Array::from(vec![-86_400_000])), "1969-12-31"),
        ("DATE", nanos(86_400_000_000_000), "1970-01-02"),
        ("TIMESTAMP(9)", array(Date32Array::from(vec![1])), "1970-01-02T00:00:00"),
        ("TIME", array(Time32SecondArray::from(vec![86_399])), "23:59:59"),
        ("TIME", array(Time32MillisecondArray::from(vec![1])), "00:00:00.001"),
        ("TIME(9)", array(Time64NanosecondArray::from(vec![1_000_000])), "00:00:00.001"),
        ("TIME(3)", array(Time64MicrosecondArray::from(vec![1_000])), "00:00:00.001"),
        ("TIMESTAMP(3)", nanos(-1_000_000), "1969-12-31T23:59:59.999"),
        ("TIMESTAMP_LTZ(9)", nanos(1), "1970-01-01T00:00:00.000000001Z"),
        ("TIMESTAMP_LTZ", zoned(60, "Europe/Paris"), "1970-01-01T00:01:00Z"),
        ("TIMESTAMP", zoned(60, "+00:00"), "1970-01-01T00:01:00"),
        ("TIMESTAMP", zoned(60, "Etc/UTC"), "1970-01-01T00:01:00"),
        ("STRING", zoned(60, "+02:00"), "1970-01-01T00:01:00Z"),
    ] {
        assert_eq!(outcome(sql, input), expected, "{sql}");
    }
}

#[test]
fn a_loss_is_refused_with_the_value() {
    for (sql, input, reason) in [
        ("INT", longs(&[3_000_000_000]), "expected INT but found 3000000000, which is out of range"),
        ("BIGINT", array(UInt64Array::from(vec![1 << 63])), "out of range"),
        ("BOOLEAN", longs(&[2]), "out of range"),
        ("INT", doubles(&[1.5]), "1.5, which would lose fraction"),
        ("INT", doubles(&[f64::NAN]), "NaN"),
        ("BIGINT", doubles(&[i64::MAX as f64]), "out of range"),
        ("INT", decimals(&[-150], 5, 2), "-1.50, which would lose fraction"),
        ("INT", decimals(&[1], 5, -100), "out of range"),
        ("DECIMAL(5,2)", decimals(&[12_345_678_901_234], 5, 2), "123456789012.34, which has more digits than its own"),
        ("DECIMAL(38,2)", decimals(&[-100_000], 5, 2), "its own"),
        ("STRING", decimals(&[i128::MIN], 5, 2), "its own"),
        ("DECIMAL(5,2)", decimals(&[100_000], 6, 2), "out of range"),
        ("DECIMAL(38,30)", longs(&[i64::MAX]), "out of range"),
        ("DECIMAL(38,0)", huge(&"9".repeat(39), 0), "out of range"),
        ("DECIMAL(5,2)", doubles(&[0.1 + 0.2]), "0.30000000000000004, which would lose fraction"),
        ("DECIMAL(5,2)", doubles(&[f64::INFINITY]), "Infinity"),
        ("FLOAT", doubles(&[0.123456789012]), "lose digits"),
        ("FLOAT", doubles(&[1e-60]), "lose digits"),
        ("FLOAT", doubles(&[1e39]), "out of range"),
        ("FLOAT", longs(&[(1 << 24) + 1]), "lose digits"),
        ("DOUBLE", longs(&[(1 << 53) + 1]), "lose digits"),
        ("DOUBLE", decimals(&[12_345_678_901_234_567_890_123], 38, 2), "lose digits"),
        ("DATE", array(Date32Array::from(vec![2_932_897])), "10000-01-01, which is out of range"),
        ("DATE", array(Date32Array::from(vec![i32::MIN])), "out of range"),
        ("DATE", array(Date64Array::from(vec![1])), "time of day"),
        ("TIME(3)", array(Time32MillisecondArray::from(vec![86_400_000])), "out of range"),
        ("TIME(3)", array(Time32SecondArray::from(vec![-1])), "-00:00:01, which is out of range"),
        ("TIME(2)", array(Time32MillisecondArray::from(vec![1])), "fraction"),
        ("TIMESTAMP(6)", nanos(-1), "1969-12-31T23:59:59.999999999, which would lose fraction"),
        ("TIMESTAMP(8)", nanos(1), "fraction"),
        ("TIMESTAMP(9)", zoned(10_000_000_000, "UTC"), "2262"),
        ("TIMESTAMP(3)", array(TimestampMillisecondArray::from(vec![i64::MAX])), "out of range"),
        ("VARCHAR(2)", longs(&[100]), "too long"),
        ("STRING", array(BinaryArray::from_vec(vec![b"\xff"])), "ff, which is not UTF-8"),
    ] {
        assert_refused(sql, input, "row 1, column c", reason);
    }
}

#[test]
fn types_that_never_convert_are_refused_without_a_row() {
    for (sql, input, reason) in [
        ("DATE", longs(&[1]), "expected DATE but found Arrow's Int64"),
        ("BIGINT", nanos(1), "Timestamp"),
        ("TIME", nanos(1), "Timestamp"),
        ("TIMESTAMP", zoned(0, "Europe/Paris"), "the zone Europe/Paris, which is not in UTC"),
        ("BYTES", longs(&[1]), "Int64"),
        ("ARRAY<INT>", longs(&[1]), "Int64"),
        ("INT", array(BinaryArray::from_vec(vec![b"1"])), "Binary"),
        ("TIMESTAMP", array(DurationSecondArray::from(vec![1])), "Duration"),
        ("BIGINT", array(DurationSecondArray::from(vec![1])), "use a STRING column"),
    ] {
        assert_refused(sql, input, "column c", reason);
    }
}

#[test]
fn every_layout_of_text_and_bytes_is_read() {
    let values = vec![Some("x"), Some("12"), None, Some("0000000000000034")];
    let runs = RunArray::<Int16Type>::try_new(&vec![1, 2, 3, 4].into(), &StringArray::from(values.clone())).unwrap();
    for input in [
        array(StringArray::from(values.clone())),
        array(LargeStringArray::from(values.clone())),
        array(StringViewArray::from(values.clone())),
        array(values.iter().copied().collect::<DictionaryArray<Int8Type>>()),
        array(runs),
    ] {
        assert_eq!(outcome("STRING", input.clone()), "x|12|null|0000000000000034");
        assert_eq!(outcome("INT", input.slice(1, 3)), "12|null|34");
    }
    let bytes = vec![Some(&b"ab"[..]), None];
    for input in [
        array(LargeBinaryArray::from(bytes.clone())),
        array(BinaryViewArray::from(bytes.clone())),
        array(FixedSizeBinaryArray::try_from_sparse_iter_with_size(bytes.iter().copied(), 2).unwrap()),
    ] {
        assert_eq!(outcome("BYTES", input.clone()), "6162|null");
        assert_eq!(outcome("STRING", input), "ab|null");
    }
    assert_eq!(outcome("ROW<a INT NOT NULL>", array(NullArray::new(2))), "null|null");
}

#[test]
fn shared_values_are_judged_by_the_rows_that_use_them() {
    let dictionary =
        |keys: Vec<Option<i8>>| array(DictionaryArray::new(Int8Array::from(keys), texts(&["x", "y", "7"])));
    assert_eq!(outcome("INT", dictionary(vec![Some(2), None])), "7|null");
    assert_refused("INT", dictionary(vec![Some(2), Some(2), Some(1), Some(0)]), "row 3, column c", "\"y\"");
    assert_eq!(outcome("INT", array(DictionaryArray::new(Int8Array::from(vec![None]), texts(&[])))), "null");
    let runs = array(RunArray::<Int64Type>::try_new(&vec![3, 5].into(), &longs(&[1, 300])).unwrap());
    assert_eq!(outcome("TINYINT", runs.slice(1, 2)), "1|1");
    assert_refused("TINYINT", runs.slice(1, 4), "row 3, column c", "300");
}

#[test]
fn the_bits_under_a_null_are_not_judged() {
    let nulls = Some(NullBuffer::from(vec![false, true]));
    assert_eq!(outcome("INT", array(Int64Array::new(vec![i64::MAX, 1].into(), nulls.clone()))), "null|1");
    assert_eq!(outcome("INT", array(Float64Array::new(vec![f64::NAN, 1.0].into(), nulls.clone()))), "null|1");
    assert_eq!(outcome("DATE", array(Date32Array::new(vec![i32::MAX, 0].into(), nulls))), "null|1970-01-01");
}

#[test]
fn every_nan_becomes_the_canonical_one() {
    let odd = f64::from_bits(0xfff8_0000_0000_0001);
    let double = convert_column("DOUBLE", doubles(&[odd])).unwrap();
    assert_eq!(double.as_primitive::<Float64Type>().value(0).to_bits(), 0x7ff8 << 48);
    for input in [doubles(&[odd]), array(Float32Array::from(vec![f32::from_bits(0xffc0_0001)]))] {
        let float = convert_column("FLOAT", input).unwrap();
        assert_eq!(float.as_primitive::<Float32Type>().value(0).to_bits(), 0x7fc0 << 16);
    }
}

#[test]
fn columns_of_the_right_type_are_not_copied() {
    fn addresses(array: &dyn Array) -> Vec<*const u8> {
        let data = array.to_data();
        let below = data.child_data().iter().flat_map(|child| addresses(&make_array(child.clone())));
        data.buffers().iter().map(|buffer| buffer.as_ptr()).chain(below).collect()
    }
    for (sql, text) in [
        ("BOOLEAN", "true"),
        ("INT", "1"),
        ("DOUBLE", "NaN"),
        ("DECIMAL(15,2)", "1.5"),
        ("DATE", "2024-05-14"),
        ("TIME", "10:15"),
        ("TIMESTAMP_LTZ(0)", "2024-05-14"),
        ("CHAR(2)", "é"),
        ("VARCHAR(2)", "éé"),
        ("BINARY(2)", "cafe"),
        ("ARRAY<ROW<a MAP<STRING, INT>>>", r#"[{"a": {"k": 1, "l": 2}}]"#),
    ] {
        let column = convert_column(sql, array(StringArray::from(vec![Some(text), None]))).unwrap();
        assert_eq!(addresses(&convert_column(sql, column.clone()).unwrap()), addresses(&column), "{sql}");
    }
}

#[test]
fn a_few_bytes_cannot_stand_for_gigabytes() {
    let long = texts(&[&"x".repeat(1 << 20)]);
    let dictionary = DictionaryArray::new(Int8Array::from(vec![0; 1000]), long.clone());
    let runs = RunArray::<Int64Type>::try_new(&vec![1000].into(), &long).unwrap();
    for input in [array(dictionary), array(runs)] {
        assert_refused("STRING", input, "column c", "once converted");
    }
    assert_refused("DECIMAL", array(NullArray::new(50_000_000)), "column c", "once converted");
}
