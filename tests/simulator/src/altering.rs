//! Changes of the schema, beside everything else. The columns of the model only move.

use std::collections::BTreeSet;

use lakelet_contract::Settings;
use lakelet_guest::base::error::{ErrorKind, Result};
use lakelet_guest::model::types::parse_columns;
use lakelet_guest::ops::{alter, merge_schema};
use lakelet_guest::table::Table;
use lakelet_guest::table::read::Reader;
use serde_json::Value;

use crate::actors::Actor;
use crate::model::{Answer, Engine, Operation, Shape};
use crate::run::Outcome;
use crate::statement::as_written;
use crate::store::Process;

/// Each change sets an option of its own number, which shows in which schemas it took effect.
fn mark(change: usize) -> String {
    format!("schema.change-{change}")
}

impl Actor {
    pub fn alter(&mut self) {
        let mut world = self.process.world();
        let (number, moved) = (world.alters.len(), world.pick(&["p", "k", "v"]));
        world.alters.push(None);
        let (new, earlier) = (format!("c{number}"), format!("c{}", world.below(number + 1)));
        let mut changes =
            vec![("set", mark(number)), ("to", "true".into()), ("add-column", format!("{new} INT FIRST"))];
        changes.extend(match world.below(4) {
            0 => vec![("drop-column", earlier)],
            1 => vec![("set-type", earlier), ("to", "BIGINT".into())],
            _ => vec![("move-column", moved.into()), ("to", world.pick(&["first", "last"]).into())],
        });
        drop(world);
        let changes: Vec<_> = changes.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        self.perform(Operation::default(), |table, actor| {
            let result = alter(table, &changes);
            let kind = result.as_ref().err().map(|error| error.kind);
            actor.process.world().alters[number] = (kind != Some(ErrorKind::UnknownOutcome)).then_some(kind.is_none());
            // The earlier column may be gone, or never have come.
            if kind == Some(ErrorKind::InvalidInput) { Ok(Answer::None) } else { result.map(|_| Answer::None) }
        });
    }
}

/// The column in which a batch repeats its values, and which its writer merges into the schema.
fn copy_column(batch: usize) -> Option<String> {
    batch.is_multiple_of(3).then(|| format!("copy{}", batch % 2))
}

pub fn await_copy(table: &Table, batch: usize) -> Result<()> {
    let Some(name) = copy_column(batch) else { return Ok(()) };
    merge_schema(table, parse_columns(&format!("{name} BIGINT"))?, Settings::default().with("deferred", true)).map(drop)
}

pub fn with_copy(mut row: Value, batch: usize) -> Value {
    if let Some(name) = copy_column(batch) {
        row[name] = row["v"].clone();
    }
    row
}

/// No schema loses an earlier change, answers are true, and no rewriting lost a value of a newer column.
pub fn judge(observer: &Process, table: &Table, shape: Shape) -> Outcome<()> {
    let answers = observer.world().alters.clone();
    let mut landed = BTreeSet::new();
    for id in 1..=table.schema().id {
        let schema = table.schema_at(id)?;
        let marked: BTreeSet<_> =
            (0..answers.len()).filter(|&change| schema.options.text(&mark(change)).is_some()).collect();
        if !marked.is_superset(&landed) || marked.len() > landed.len() + 1 {
            return Err(format!("schema {id} has the changes {marked:?}, after {landed:?}").into());
        }
        landed = marked;
    }
    if let Some(change) = (0..answers.len()).find(|change| answers[*change] == Some(!landed.contains(change))) {
        return Err(format!("change {change} was answered with {:?}, and {landed:?} landed", answers[change]).into());
    }
    observer.world().count("schema changes", table.schema().id);

    let mut reader = Reader::new(table, Settings::default().with("format", "json-lines"))?;
    while let Some(lines) = reader.next_chunk()?.filter(|_| shape.engine != Engine::Sum) {
        for row in serde_json::Deserializer::from_slice(&lines).into_iter::<Value>() {
            let row = row?;
            let Some(written) = as_written(row["v"].as_i64().unwrap()) else { continue };
            let own = copy_column(written as usize / 10);
            let expected = |name: &str| (own.as_deref() == Some(name)).then_some(written);
            if ["copy0", "copy1"].into_iter().any(|name| row[name].as_i64() != expected(name)) {
                return Err(format!("{row} has lost or gained a copy of its value").into());
            }
        }
    }
    Ok(())
}
