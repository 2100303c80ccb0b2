//! What only a shared commit shows. `tests/conformance` has the rest, over HTTP.

use lakelet_contract::Settings;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{Endpoint, Head, Request};
use crate::fixtures::{TestTable, storage};
use crate::table::Table;

fn post(key: &str, body: impl Into<Vec<u8>>) -> Request {
    let headers = Vec::from_iter((!key.is_empty()).then(|| ("Idempotency-Key".to_owned(), key.to_owned())));
    Request { head: Head { method: "POST".into(), target: "/a/b".into(), headers }, body: body.into() }
}

fn endpoint(table: &TestTable) -> (Endpoint, impl Fn() -> String + use<>) {
    let rejects = storage();
    let endpoint = Endpoint::new(table.0.storage.clone(), rejects.clone(), &Settings::new());
    (endpoint, move || {
        Table::open(rejects.clone(), Settings::new()).map_or(String::new(), |it| TestTable(it).scan("columns=line"))
    })
}

fn answers(endpoint: &mut Endpoint, requests: Vec<Request>) -> Vec<(u16, Value)> {
    endpoint.answer(requests).into_iter().map(|it| (it.status, serde_json::from_slice(&it.body).unwrap())).collect()
}

#[test]
fn requests_that_share_a_commit_get_their_own_answers() {
    let table = TestTable::new("k INT", "");
    let (mut endpoint, _) = endpoint(&table);
    answers(&mut endpoint, vec![post("old", r#"{"k": 0}"#)]);
    let requests =
        [("", "1"), ("old", "0"), ("a", "2"), ("b", "\"x\""), ("a", "2"), ("a", "3"), ("old", "\"x\""), ("", "4")];
    let found = answers(&mut endpoint, requests.map(|(key, value)| post(key, format!(r#"{{"k": {value}}}"#))).into());
    assert_eq!(Vec::from_iter(found.iter().map(|(status, _)| *status)), [200, 200, 200, 400, 200, 422, 422, 200]);
    let receipts = [0, 1, 2, 4, 7].map(|place| json!([found[place].1["snapshot"], found[place].1["duplicate"]]));
    assert_eq!(json!(receipts), json!([[2, false], [1, true], [2, false], [2, true], [2, false]]));
    assert_eq!(table.rows(), "0; 1; 2; 4");
}

#[test]
fn a_refused_request_adds_no_column_beside_one_that_does() {
    let table = TestTable::new("k INT", "option.lakelet.http.unknown-fields=add");
    let (mut endpoint, _) = endpoint(&table);
    let found = answers(&mut endpoint, vec![post("", r#"{"k": "x", "bad": 1}"#), post("", r#"{"k": 1, "good": 2}"#)]);
    assert_eq!([found[0].0, found[1].0], [400, 200]);
    assert_eq!(table.rival().rows(), "1,2");
}

#[test]
fn a_key_of_another_writer_counts_as_a_repeat() {
    let table = TestTable::new("k INT", "");
    table.commit(&mut table.begin("1"), "key=first").unwrap();
    let found = answers(&mut endpoint(&table).0, vec![post("first", r#"{"k": 1}"#)]);
    assert_eq!((&found[0].1["duplicate"], table.rows().as_str()), (&json!(true), "1"));
}

#[test]
fn each_row_lands_once_in_the_table_or_among_its_rejects() {
    for seed in 0..20 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let table = TestTable::new("k INT", "option.lakelet.http.bad-rows=keep");
        let (mut endpoint, rejects) = endpoint(&table);
        let share = [0.0, 0.02, 0.5, 1.0][seed as usize % 4];
        let (bad, good): (Vec<_>, Vec<_>) = (1..=300).partition(|_| random.random_bool(share));
        let spoilt = [r#"{"k": "x"}"#, r#"{"k": 1"#, "words", r#"{"other": 1}"#];
        let line =
            |row| if bad.contains(&row) { format!("{}\n", spoilt[row % 4]) } else { format!("{{\"k\": {row}}}\n") };
        let body: String = (1..=300).map(line).collect();
        let found = answers(&mut endpoint, vec![post("key", body.clone()), post("key", body)]);
        assert_eq!(json!([found[0].1["duplicate"], found[1].1["duplicate"]]), json!([false, true]));
        let spelled = |rows: Vec<usize>| rows.iter().map(usize::to_string).collect::<Vec<_>>().join("; ");
        assert_eq!((table.rows(), rejects()), (spelled(good), spelled(bad)));
    }
}

#[test]
fn no_damaged_body_fails_otherwise_than_as_a_bad_request() {
    let bodies = [
        "[{\"k\": 1, \"r\": {\"at\": 1.5, \"x\": [1]}},\n {\"é\": null}]",
        "{\n  \"k\": 1,\n  \"r\": {\"at\": \"2024-05-14 10:15:00.123456\"}\n}\n{\"k\": 2}{\"k\": 3}",
    ];
    let options =
        ["", "unknown-fields=add", "unknown-fields=gather option.lakelet.http.gather-column=rest", "bad-rows=keep"];
    for (seed, option) in options.into_iter().enumerate() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed as u64);
        let option = if option.is_empty() { String::new() } else { format!("option.lakelet.http.{option}") };
        let table = TestTable::new("k INT, r ROW<at TIMESTAMP(3)>, rest STRING", &option);
        let (mut endpoint, _) = endpoint(&table);
        for round in 0..150 {
            let mut body = bodies[round % 2].as_bytes().to_vec();
            for _ in 0..random.random_range(1..4) {
                let (to, from) = (random.random_range(0..body.len()), random.random_range(0..body.len()));
                if random.random_bool(0.5) { body[to] = body[from] } else { _ = body.remove(to) }
            }
            let mut request = post("", body);
            request.head.target += "?epoch-unit=s&truncate-fractions=true";
            let (status, answer) = answers(&mut endpoint, vec![request]).remove(0);
            assert!([200, 400].contains(&status), "{answer}");
        }
    }
}
