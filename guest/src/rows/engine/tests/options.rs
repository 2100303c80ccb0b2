use super::*;
use crate::base::error::ErrorKind;

const COLUMNS: &str = "a INT, s INT, t VARCHAR(9), n ARRAY<ROW<i INT>>, m MAP<INT, ROW<x STRING, y INT>>";

#[test]
fn the_last_option_of_a_bad_combination_is_named() {
    let aggregations = [
        "fields.t.aggregate-function=sum",
        "fields.t.aggregate-function=listagg",
        "fields.n.aggregate-function=max",
        "fields.n.aggregate-function=merge_map",
        "fields.m.aggregate-function=nested_update",
        "fields.default-aggregate-function=sum",
        "fields.k.aggregate-function=count",
        "fields.m.aggregate-function=merge_map_with_keytime fields.m.ts-field=y",
        "fields.n.aggregate-function=nested_update fields.n.nested-key=j",
        "fields.n.aggregate-function=nested_update fields.n.nested-sequence-field=i",
        "fields.n.aggregate-function=nested_update fields.n.count-limit=many",
        "aggregation.remove-record-on-delete=true fields.a.ignore-retract=true",
    ];
    let updates = [
        "fields.a.aggregate-function=sum",
        "fields.s.sequence-group=k",
        "fields.s.sequence-group=a,a",
        "fields.s.sequence-group=z",
        "fields.n.sequence-group=a",
        "fields.s.sequence-group=a fields.t.sequence-group=a",
        "ignore-delete=true partial-update.remove-record-on-delete=true",
        "fields.s.sequence-group=a partial-update.remove-record-on-delete=true",
        "fields.s.sequence-group=a partial-update.remove-record-on-sequence-group=a",
        "fields.s.sequence-group=a ignore-delete=true partial-update.remove-record-on-sequence-group=s",
    ];
    for (engine, cases) in [("aggregation", &aggregations[..]), ("partial-update", &updates)] {
        for options in cases {
            let error = Table::new(engine, COLUMNS, options).err().expect(options);
            assert_eq!(error.place.option.as_deref(), options.rsplit(['=', ' ']).nth(1), "{error}");
        }
    }
}

#[test]
fn sketches_need_bytes() {
    for name in ["rbm64", "hll_sketch", "theta_sketch"] {
        let error =
            Table::new("aggregation", "v STRING", &format!("fields.v.aggregate-function={name}")).err().unwrap();
        assert!(error.kind == ErrorKind::InvalidInput && error.message.contains(name), "{error}");
    }
}

#[test]
fn retractions_that_could_fail_a_merge_are_refused() {
    let (max, group) = ("fields.v.aggregate-function=max", "fields.s.sequence-group=v");
    for (engine, sql, options, takes) in [
        ("aggregation", "INT", String::new(), "-U -D"),
        ("aggregation", "INT", max.to_owned(), ""),
        ("aggregation", "INT", format!("{max} fields.v.ignore-retract=true"), "-U -D"),
        ("aggregation", "INT", format!("{max} ignore-delete=true"), "-U -D"),
        ("aggregation", "INT", format!("{max} aggregation.remove-record-on-delete=true"), "-D"),
        ("aggregation", "INT NOT NULL", String::new(), ""),
        ("aggregation", "INT NOT NULL", "fields.v.aggregate-function=sum".to_owned(), "-U -D"),
        ("partial-update", "INT", String::new(), ""),
        ("partial-update", "INT NOT NULL", "partial-update.remove-record-on-delete=true".to_owned(), "-U -D"),
        ("partial-update", "INT", group.to_owned(), "-U -D"),
        ("partial-update", "INT", format!("{group} {max}"), ""),
        ("partial-update", "INT NOT NULL", group.to_owned(), ""),
    ] {
        let table = Table::new(engine, &format!("v {sql}, s INT"), &options).unwrap();
        for (kind, name) in (0..).zip(KINDS) {
            let expected = name.starts_with('+') || takes.contains(name);
            assert_eq!(table.aggregator.check_retraction(kind).is_ok(), expected, "{name} {engine} {sql} {options}");
        }
    }
}
