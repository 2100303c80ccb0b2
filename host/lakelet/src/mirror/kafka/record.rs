//! Kafka's records, and the lines of JSON that the component reads for them.

use std::time::Instant;

use serde_json::Value;

use super::client::Partition;
use super::plain::Row;
use crate::input::Registry;
use crate::{Format, Result};

pub struct Record {
    pub partition: Partition,
    pub offset: i64,
    pub millis: Option<i64>,
    pub key: Option<Vec<u8>>,
    /// A tombstone has none.
    pub value: Option<Vec<u8>>,
    /// The value as one event, if it is not that already.
    pub line: Option<Vec<u8>>,
    /// When it was read, if it is the delete or the tombstone with which Debezium begins a change of key.
    pub begins_move: Option<Instant>,
}

impl Record {
    pub fn bytes(&self) -> u64 {
        [&self.key, &self.value, &self.line].into_iter().flatten().map(Vec::len).sum::<usize>() as u64
            + size_of::<Self>() as u64
    }

    pub fn place(&self) -> String {
        format!("topic {}, partition {}, offset {}", self.partition.0, self.partition.1, self.offset)
    }

    /// Unless it is a tombstone.
    pub fn filled(&self) -> Option<&[u8]> {
        self.value.as_deref().filter(|value| !matches!(value.trim_ascii(), b"" | b"null" | b"\xEF\xBB\xBF"))
    }

    /// The format that its value has, unless that may be any.
    pub fn format(&self) -> Option<Format> {
        let value = self.filled()?;
        if value.len() > 5 && value[0] == 0 {
            return Some(Format::DebeziumAvro);
        }
        let Row { members, schema, .. } = Row::of(value)?;
        let has = |names: &[&str]| names.iter().all(|name| members.contains_key(*name));
        Some(match () {
            () if schema.is_none() && members.get("payload").is_some_and(|it| it.get() == "null") => return None,
            () if has(&["op", "after"]) || has(&["op", "before"]) => Format::DebeziumJson,
            () if has(&["op", "source", "ts_ms"]) || has(&["source", "ddl"]) || has(&["event_count"]) => {
                Format::DebeziumJson
            }
            () if has(&["ts_ms"]) && members.len() == 1 => Format::DebeziumJson,
            () if has(&["isDdl", "type"]) || has(&["mysqlType", "type"]) => Format::CanalJson,
            () if has(&["database", "table", "type", "ts"]) => Format::MaxwellJson,
            () => Format::Json,
        })
    }

    /// The columns in the key of one of Debezium's records.
    pub fn key_columns(&self, registry: Option<&mut Registry>) -> Result<Vec<String>> {
        let restated = match (self.key.as_deref(), registry) {
            (Some(mut key @ [0, ..]), Some(registry)) => Some(registry.restate(&mut key)?.into_bytes()),
            _ => None,
        };
        let key: Value =
            restated.as_ref().or(self.key.as_ref()).and_then(|it| serde_json::from_slice(it).ok()).unwrap_or_default();
        let row = if key.get("schema").is_some() && key["payload"].is_object() { &key["payload"] } else { &key };
        let names = row.as_object().into_iter().flat_map(|members| members.keys());
        // Debezium adds one of its own where it sends several tables to one topic.
        Ok(names.filter(|name| !name.starts_with("__dbz__")).cloned().collect())
    }
}

/// Hands over the records as JSON lines, a few megabytes at a time, each time with the index of the first.
pub fn in_pieces(records: &[&Record], most: usize, mut take: impl FnMut(usize, &[u8]) -> Result<()>) -> Result<()> {
    const PIECE_BYTES: usize = 4 << 20;
    let (mut lines, mut first) = (Vec::new(), 0_usize);
    for (index, record) in records.iter().enumerate() {
        let event = record.line.as_deref().or(record.filled()).unwrap_or(b"null");
        lines.extend(event.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }));
        lines.push(b'\n');
        if lines.len() >= PIECE_BYTES || index + 1 == records.len().min(first.saturating_add(most)) {
            take(first, &lines)?;
            first = index + 1;
            lines.clear();
        }
    }
    Ok(())
}
