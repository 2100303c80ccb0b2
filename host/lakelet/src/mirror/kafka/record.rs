//! Kafka's records, and the lines of JSON that the component reads for them.

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::Value;
use serde_json::value::RawValue;

use super::client::Partition;
use crate::input::Registry;
use crate::{Error, Format, Result};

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
        let members: BTreeMap<String, &RawValue> = serde_json::from_slice(value).ok()?;
        let has = |names: &[&str]| names.iter().all(|name| members.contains_key(*name));
        Some(match () {
            () if has(&["schema", "payload"]) || has(&["op", "after"]) || has(&["op", "before"]) => {
                Format::DebeziumJson
            }
            () if has(&["op", "source", "ts_ms"]) || has(&["source", "ddl"]) || has(&["event_count"]) => {
                Format::DebeziumJson
            }
            () if has(&["ts_ms"]) && members.len() == 1 => Format::DebeziumJson,
            () if has(&["isDdl", "type"]) || has(&["mysqlType", "type"]) => Format::CanalJson,
            () if has(&["database", "table", "type", "ts"]) => Format::MaxwellJson,
            () => Format::Json,
        })
    }

    /// Makes a plain row an insert of Maxwell's, whose values are plain too. A tombstone deletes its key.
    pub fn wrap_row(&mut self, primary_key: &[String]) -> Result<()> {
        let object =
            |bytes| serde_json::from_slice::<&RawValue>(bytes).ok().map(RawValue::get).filter(|it| it.starts_with('{'));
        let (action, row) = match (self.filled(), self.key.as_deref(), primary_key) {
            (Some(value), ..) => {
                ("insert", object(value).ok_or_else(|| Error::invalid("the value is not a JSON object"))?.to_owned())
            }
            (None, _, []) => {
                self.line = Some(b"null".into());
                return Ok(());
            }
            (None, Some(key), _) if let Some(row) = object(key) => ("delete", row.to_owned()),
            (None, Some(key), [column]) if let Ok(text) = str::from_utf8(key) => {
                let text = serde_json::from_str::<String>(text).unwrap_or_else(|_| text.to_owned());
                ("delete", serde_json::json!({ column: text }).to_string())
            }
            _ => return Err(Error::invalid("the tombstone's key does not give the table's primary key")),
        };
        self.line = Some(format!(r#"{{"type":"{action}","data":{row}}}"#).into_bytes());
        Ok(())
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
