//! Reads a table back: its rows, its changelog, and whether a commit's rows show.

use std::collections::BTreeMap;

use lakelet_contract::Settings;
use lakelet_guest::base::error::Result;
use lakelet_guest::model::schema::{EngineOptions, Producer};
use lakelet_guest::table::read::Reader;
use lakelet_guest::table::{Head, Point, Scope, Table};
use serde_json::Value;

use crate::model::{Answer, Engine, Row};
use crate::store::Process;

fn records(mut reader: Reader) -> Result<Vec<(Row, Value)>> {
    let mut rows = Vec::new();
    while let Some(lines) = reader.next_chunk()? {
        for row in serde_json::Deserializer::from_slice(&lines).into_iter::<Value>().map(|row| row.unwrap()) {
            // A delete may have no value, and no row of the model has this one.
            rows.push((["p", "k", "v"].map(|name| row[name].as_i64().unwrap_or(-1)).into(), row["_kind"].clone()));
        }
    }
    Ok(rows)
}

fn as_json() -> Settings {
    Settings::default().with("format", "json-lines")
}

/// The files whose rows batch readers skip.
fn hidden(table: &Table, head: &Head) -> Result<Vec<String>> {
    if !may_hide(table)? {
        return Ok(Vec::new());
    }
    let hides_level_zero = EngineOptions::new(&table.schema())?.hides_level_zero;
    let mut live = table.live_files(&table.writable_layout()?, head, &Scope::Table)?;
    live.retain(|entry| entry.bucket < 0 || hides_level_zero && entry.file.level == 0);
    Ok(live.into_iter().map(|entry| entry.file.name).collect())
}

fn may_hide(table: &Table) -> Result<bool> {
    Ok(EngineOptions::new(&table.schema())?.hides_level_zero || table.schema().options.text("bucket") == Some("-2"))
}

/// Says nothing of a snapshot whose rows are not all visible yet.
pub fn read(table: &Table, snapshot: u64) -> Result<Answer> {
    read_at(table, ("snapshot", &snapshot.to_string()))
}

pub fn read_at(table: &Table, (setting, value): (&str, &str)) -> Result<Answer> {
    let head = table.at(&Point::from_settings(Settings::default().with(setting, value).parse()?)?)?;
    let snapshot = head.id();
    if !hidden(table, &head)?.is_empty() {
        return Ok(Answer::None);
    }
    let mut rows: Vec<_> =
        records(Reader::new(table, as_json().with(setting, value))?)?.into_iter().map(|(row, _)| row).collect();
    rows.sort_unstable();
    Ok(Answer::Read { snapshot, rows })
}

pub fn check_visible(observer: &Process, snapshot: u64) -> Result<()> {
    let table = observer.open("main")?;
    if may_hide(&table)?
        && let Some(made) = table.snapshots(snapshot..=snapshot)?.pop().flatten()
    {
        let hidden = hidden(&table, &table.head()?)?;
        table.visit_entries(&table.read_lists(&[made.delta_manifest_list])?.concat(), |_, entries| {
            let is_hidden = entries.iter().any(|entry| hidden.contains(&entry.file.name));
            assert!(!is_hidden, "snapshot {snapshot} was reported visible, and is not");
            Ok(())
        })?;
    }
    Ok(())
}

/// The rows that a consumer of all changes ends with. A full changelog must also be exact on the way.
pub fn replay_changes(table: &Table, engine: Engine) -> Result<std::result::Result<Vec<Row>, String>> {
    let rules = EngineOptions::new(&table.schema())?;
    let is_merged = matches!(rules.producer, Producer::Lookup | Producer::FullCompaction)
        || rules.producer == Producer::Input && engine == Engine::Deduplicate;
    let (mut keyed, mut appended) = (BTreeMap::new(), Vec::new());
    for (row @ (p, k, v), kind) in records(Reader::changes(table, as_json())?)? {
        let (old, retracts) = (keyed.remove(&(p, k)), kind == "-U" || kind == "-D");
        if is_merged && (retracts || !rules.wal_image) && old != retracts.then_some(v) {
            return Ok(Err(format!("the changelog has {kind} {row:?} where the row is {old:?}")));
        }
        match engine {
            Engine::Append if retracts => {
                let Some(place) = appended.iter().position(|held| *held == row) else {
                    return Ok(Err(format!("the changes have {kind} {row:?}, which is not there")));
                };
                appended.swap_remove(place);
                None
            }
            _ if retracts => None,
            Engine::Append => {
                appended.push(row);
                None
            }
            Engine::Sum if !is_merged => keyed.insert((p, k), old.unwrap_or(0) + v),
            Engine::FirstRow => keyed.insert((p, k), old.unwrap_or(v)),
            _ => keyed.insert((p, k), v),
        };
    }
    appended.extend(keyed.into_iter().map(|((p, k), v)| (p, k, v)));
    appended.sort_unstable();
    Ok(Ok(appended))
}
