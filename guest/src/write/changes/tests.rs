//! Updates that leave stored values unchanged, against a model.

use std::collections::BTreeMap;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::base::error::ErrorKind;
use crate::fixtures::TestTable;
use crate::write::RowFormat;

const UNAVAILABLE: &str = "__debezium_unavailable_value";

/// The events of one random change, as Debezium makes them of PostgreSQL's log.
fn change(random: &mut Xoshiro256PlusPlus, model: &mut BTreeMap<u32, (String, u32)>, lsn: u32) -> Vec<String> {
    let (key, other) = (random.random_range(0..12), random.random_range(0..12));
    let fresh = format!("{lsn}-{}", "x".repeat(random.random_range(0..60_000)));
    let event = |op: &str, side: &str, key: u32, body: &str| {
        format!(r#"{{"op":"{op}","source":{{"lsn":{lsn}}},"{side}":{{"k":{key},"body":"{body}","n":{lsn}}}}}"#)
    };
    let (events, kept) = match (model.remove(&key), random.random_range(0..40)) {
        (_, 0) => {
            model.clear();
            (vec![r#"{"op":"t"}"#.to_owned()], None)
        }
        (None, _) => (vec![event("c", "after", key, &fresh)], Some((key, fresh))),
        (Some(_), 1..6) => (vec![event("d", "before", key, ""), "null".into()], None),
        (Some(_), 6..12) => (vec![event("u", "after", key, &fresh)], Some((key, fresh))),
        (Some((body, _)), 12..22) if !model.contains_key(&other) => {
            let moved = vec![event("d", "before", key, ""), "null".into(), event("c", "after", other, UNAVAILABLE)];
            (moved, Some((other, body)))
        }
        (Some((body, _)), _) => (vec![event("u", "after", key, UNAVAILABLE)], Some((key, body))),
    };
    model.extend(kept.map(|(key, body)| (key, (body, lsn))));
    events
}

#[test]
fn unchanged_values_are_kept_however_the_events_are_cut() {
    let definitions =
        ["option.bucket=1", "", "option.deletion-vectors.enabled=true", "option.changelog-producer=input"];
    for (seed, definition) in (0..12).zip(definitions.iter().cycle()) {
        let table = TestTable::new("k INT, body STRING NOT NULL, n INT", &format!("primary-key=k {definition}"));
        let (mut random, mut model) = (Xoshiro256PlusPlus::seed_from_u64(seed), BTreeMap::new());
        let mut writer = table.writer("format=debezium-json memory=1mb");
        for commit in 0..4 {
            let events: Vec<_> = (0..40).flat_map(|it| change(&mut random, &mut model, commit * 40 + it)).collect();
            for piece in events.chunks(random.random_range(1..50)) {
                writer.write(RowFormat::JsonLines, piece.join("\n").into()).unwrap();
            }
            table.commit(&mut writer, "").unwrap();
            let mut rows: Vec<_> = model.iter().map(|(key, (body, n))| format!("{key},\"{body}\",{n}")).collect();
            let mut found: Vec<_> = table.rows().split_terminator("; ").map(str::to_owned).collect();
            [&mut rows, &mut found].into_iter().for_each(|rows| rows.sort());
            assert!(found == rows, "seed {seed}, commit {commit}");
        }
    }
}

#[test]
fn a_value_that_was_read_is_not_committed_over_a_rivals() {
    let table = TestTable::new("k INT, body STRING", "primary-key=k");
    table.write(r#"1,"old""#);
    let mut writer = table.writer("format=debezium-json");
    let event = format!(r#"{{"op":"u","after":{{"k":1,"body":"{UNAVAILABLE}"}}}}"#);
    writer.write(RowFormat::JsonLines, event.into()).unwrap();
    table.rival().write(r#"1,"new""#);
    assert_eq!(table.commit(&mut writer, "").unwrap_err().kind, ErrorKind::Conflict);
    assert_eq!(table.rows(), r#"1,"new""#);
}
