use encoding_rs::{SHIFT_JIS, WINDOWS_1250, WINDOWS_1251};

use super::*;
use crate::input::{EmptyRows, MAX_RECORD_BYTES};

const CLEAN: &str = "id,name,city\n1,José Núñez,Zürich\n2,Ann,€ Köln\n";
const CLEAN_LINES: [&str; 3] = ["id|name|city", "1|José Núñez|Zürich", "2|Ann|€ Köln"];

#[test]
fn layouts_that_people_save_give_the_clean_rows() {
    let semicolons = CLEAN.replace(',', ";");
    let saved = [
        format!("\u{FEFF}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\r\r\n"),
        CLEAN.trim_end().into(),
        format!("{CLEAN}\x1A"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ", "),
        CLEAN.replace(',', ", ").replace('\n', ",\n"),
        CLEAN.replace('\n', ",,\n"),
        CLEAN.replace('\n', ",\n").replacen(",\n", "\n", 1),
        CLEAN.replace('\n', "\n\n  \n,,\n"),
        CLEAN.replace("id,name", " id ,name "),
        CLEAN.lines().map(|line| format!(",{line}\n")).collect(),
        CLEAN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\", \""))).collect(),
        format!("sep=;\r\n{semicolons}"),
        format!("Orders\n{CLEAN}"),
        format!("Orders,,\n,,\n{CLEAN}"),
        format!("\"Q1\" orders\n{CLEAN}"),
        format!("Orders, March 2024\n\n{semicolons}"),
        format!("# Exported: 2024-01-01\n# By: shop, Berlin\n{CLEAN}"),
        format!("Account,17\nExported,2024-01-01\n\n{CLEAN}"),
        semicolons,
    ];
    for text in saved {
        assert_eq!(csv(&text).lines(), CLEAN_LINES, "{text:?}");
    }
}

#[test]
fn a_byte_order_mark_names_the_encoding() {
    let marked = format!("\u{FEFF}{CLEAN}");
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let utf16 = |text: &str| csv(text.encode_utf16().flat_map(order).collect::<Vec<_>>());
        assert_eq!(utf16(&marked).lines(), CLEAN_LINES);
        utf16(CLEAN).fails_with(&["--encoding"]);
    }
}

#[test]
fn another_encoding_is_noticed_however_late() {
    let text = [format!("a,b\n{}", filler("k,")).as_bytes(), b"k,caf\xE9"].concat();
    csv(text).fails_with(&["line 72", "--encoding"]);
}

#[test]
fn other_encodings_are_never_misread_and_the_flag_settles_them() {
    let cases =
        [(WINDOWS_1251, "Иван Петров"), (SHIFT_JIS, "東京都の山田さん"), (WINDOWS_1250, "Łódź Wrocław Białystok")];
    for (encoding, name) in cases {
        let text = format!("id,name\n1,{name}\n");
        let case = csv(encoding.encode(&text).0);
        case.fails_with(&["a.csv, line 2", "--encoding"]);
        assert_eq!(case.flags(|flags| flags.encoding = Some(encoding.name().into())).lines()[1], format!("1|{name}"));
    }
    csv(b"a\ncaf\xC3\xA9\ncaf\xE9\n").fails_with(&["line 3", "not valid UTF-8"]);
    csv(b"a\ncaf\xE9\ncaf\xC3\xA9\n").fails_with(&["line 2", "not valid UTF-8"]);
    for label in ["latin-1", "cp1252", "ISO_8859_1"] {
        assert_eq!(csv(b"a\n\xE9").flags(|flags| flags.encoding = Some(label.into())).lines()[1], "é");
    }
}

#[test]
fn quotes_keep_text_as_it_is_and_tell_empty_from_null() {
    let text = "a,b,c\n\"x,\"\"y\"\"\r\nz\",\"\",\n 5\" nail ,NA,\"\"\"\"\"\"\n";
    assert_eq!(csv(text).lines(), ["a|b|c", "x,\"y\"\r\nz||∅", " 5\" nail |NA|\"\""]);
    let gap = csv("a\nx\n\"\"\n\ny\n").flags(|flags| flags.empty_rows = Some(EmptyRows::Skip));
    assert_eq!(gap.lines(), ["a", "x", "", "y"]);
    assert_eq!(csv("a,b\n\"\",\n\" \",\"\"\n,\n").lines(), ["a|b", "|∅", " |"]);
    assert_eq!(csv("\"a\",\"b\"\n\"1\",\"\"\n\"\",\"\"\n").lines(), ["a|b", "1|∅"]);
    assert_eq!(csv("\"a\",\"b\"\n1,\"\"\n").lines(), ["a|b", "1|"]);
    assert_eq!(file("a.tsv", "a\tb\n\"Weird Al\" Y\t1\n").lines()[1], "\"Weird Al\" Y|1");
}

#[test]
fn random_fields_come_back_across_window_ends() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let pieces = ["a", "é", "😀", "\"", ",", "\n", "\r\n", " ", "long enough to fill a word"];
    let (mut text, mut expected) = ("n,a,b\r\n".to_owned(), vec!["n|a|b".to_owned()]);
    for row in 0..30_000 {
        let mut value =
            || (0..random.random_range(1..5)).map(|_| pieces[random.random_range(0..9)]).collect::<String>();
        let quote = |it: &str| {
            if it.contains(['"', ',', '\n']) { format!("\"{}\"", it.replace('"', "\"\"")) } else { it.into() }
        };
        let (a, b) = (value(), value());
        text += &format!("{row},{},{}\r\n", quote(&a), quote(&b));
        expected.push(format!("{row}|{a}|{b}"));
    }
    let case = csv(text.clone() + "30000,a,b");
    assert!(case.lines()[..30_001] == expected);
    assert_eq!(case.locate(30_001).unwrap(), format!("a.csv, line {}", text.lines().count() + 1));
}

#[test]
fn the_delimiter_is_not_taken_from_values() {
    assert_eq!(csv("a;b\n1,5;2,5\n3,5;4,5\n").lines()[1], "1,5|2,5");
    assert_eq!(csv("id,tags\n1,a;b;c\n2,d;e;f\n").lines()[1], "1|a;b;c");
    assert_eq!(csv("tags\na;b\nc;d\n").lines(), ["tags", "a;b", "c;d"]);
    assert_eq!(csv("a:b\n1:2\n").flags(|flags| flags.delimiter = Some(b':')).lines(), ["a|b", "1|2"]);
}

#[test]
fn malformed_rows_are_refused_with_their_line() {
    csv("a,b\n1,2\n3\n").fails_with(&["a.csv, line 3", "expected 2 fields", "found 1"]);
    csv("a,b\n1,2\n3,4,5\n").fails_with(&["line 3", "found 3", "needs quotes"]);
    csv("a,b,c\n1,x,y\n2,Smith, John,\n").fails_with(&["line 3", "found 4"]);
    csv("a,b\nx,y,z\nu,v,w\n").fails_with(&["line 2", "found 3", "--skip-rows"]);
    csv("price\n1,5\n2,5\n").fails_with(&["line 2", "--delimiter"]);
    csv("a,b\n1,2\n3,\"open\n5,6\n").fails_with(&["line 3", "never closed"]);
    csv("a,b\n1,\"open\n2,\"closed\"\n").fails_with(&["line 2", "not closed"]);
    csv("\na,b, a\n1,2,3\n").fails_with(&["line 2", "\"a\" twice"]);
    csv(format!("a,b,\n{}1,2,3\n", "1,2,\n".repeat(200))).fails_with(&["line 202", "field 3", "no name"]);
}

#[test]
fn rows_that_are_not_data_are_refused() {
    csv("id,n\n1,2\nid,n\n3,4\n").fails_with(&["line 3", "repeats the header"]);
    csv("\u{FEFF}\"id\",n\n1,2\n".repeat(2)).fails_with(&["line 3", "repeats the header"]);
    csv("id,n\n,kg\n1,2\n").fails_with(&["line 2", "units"]);
    csv("id,n\n,-\n1,2\n").fails_with(&["line 2", "units"]);
    csv("id,name,n\n1,a,2\n2,b,3\nTotal,,5\n\n").fails_with(&["line 4", "totals"]);
    assert_eq!(csv("id,name,n\n1,a,2\n\"Total\",,2\n").lines()[2], "Total|∅|2");
    assert_eq!(csv("firm,n\nShell,2\nTotal,2\n").lines()[2], "Total|2");
}

#[test]
fn a_missing_header_is_noticed_and_flags_settle_it() {
    let case = || csv("1,Ann\n2,Bob\n");
    case().fails_with(&["line 1", "--no-header", "--skip-rows 0"]);
    assert_eq!(case().flags(|flags| flags.skip_rows = Some(0)).lines(), ["1|Ann", "2|Bob"]);
    let headless = || case().flags(|flags| flags.no_header = true);
    assert_eq!(headless().lines(), ["column1|column2", "1|Ann", "2|Bob"]);
    assert_eq!(headless().table(&[("id", DataType::Int32), ("name", DataType::Utf8)]).lines()[0], "id|name");
    headless().table(&[("id", DataType::Int32)]).fails_with(&["line 1", "1 columns, not 2"]);
    assert_eq!(csv("x,y\nz,w\na,b\n1,2\n").flags(|flags| flags.skip_rows = Some(2)).lines(), ["a|b", "1|2"]);
}

#[test]
fn unusual_headers_are_kept() {
    assert_eq!(csv(",a\nx,y\nz,w\n").lines(), ["column1|a", "x|y", "z|w"]);
    assert_eq!(csv("#id,name\nx,y\nz,w\n").lines()[0], "#id|name");
    assert_eq!(csv("Population\ncountry,2020,2021\nFrance,67,68\n").lines()[0], "country|2020|2021");
    assert_eq!(csv("a,b\n").lines(), ["a|b"]);
}

#[test]
fn rows_past_the_limits_are_refused() {
    let endless = format!("a,b\n1,2\n3,\"{}", "x".repeat(MAX_RECORD_BYTES + (1 << 20)));
    csv(endless).fails_with(&["line 3", "limit of 1 MiB", "quote"]);
    let names = |count| (0..count).map(|index| format!("c{index}")).collect::<Vec<_>>().join(",");
    csv(names(10_001)).fails_with(&["line 1", "limit of 10000"]);
    csv(names(70_000)).fails_with(&["line 1", "limit of 10000"]);
    assert_eq!(csv(names(10_000)).batches().unwrap()[0].rows.num_columns(), 10_000);
}

#[test]
fn damaged_text_never_panics() {
    let text = "Title\nid;\"na\"\"me\";day;n\n1;é😀;25/03/2024 2:30 PM;1.234,5e3\n2;\"x\ny\";3 Apr 2024;−1\u{A0}000\n";
    survives_damage("a.csv", text.as_bytes(), b"\"\n\r,;\t .-:/0e9\0\xC3\xFF");
}

#[test]
fn a_title_that_may_be_the_header_is_refused() {
    let case = || csv("name,,\nAnn,Rome,red\nBob,Oslo,blue\n");
    case().fails_with(&["a.csv, line 1", "--skip-rows 1 if it is a title", "--skip-rows 0 if it is the header"]);
    csv("Orders to cancel\nid\n7\n8\n").fails_with(&["may be a title", "--skip-rows 1 if it is a title"]);
    csv("name,,\nAnn,Rome,NA\nBob,Oslo,3\n").fails_with(&["may be a title"]);
    assert_eq!(case().flags(|flags| flags.skip_rows = Some(0)).lines()[..2], ["name|column2|column3", "Ann|Rome|red"]);
    let named = csv("Staff,\nName,City\nBob,Oslo\n").table(&[("name", DataType::Utf8), ("city", DataType::Utf8)]);
    assert_eq!(named.lines(), ["Name|City", "Bob|Oslo"]);
}
