//! Records that hold a row and no event. Each is wrapped as an event, for the component to read.

use std::collections::BTreeMap;

use serde_json::json;
use serde_json::value::RawValue;

use super::record::Record;
use crate::contract::EventFormat;
use crate::{Error, Result};

pub type Members<'a> = BTreeMap<String, &'a RawValue>;

/// What Debezium adds to a row that it has taken out of its event.
const DELETED: &str = "__deleted";
const UNAVAILABLE: &[u8] = b"__debezium_unavailable_value";

/// An object, with Kafka Connect's schema if it came in one.
pub struct Row<'a> {
    json: &'a str,
    pub members: Members<'a>,
    pub schema: Option<&'a RawValue>,
}

impl<'a> Row<'a> {
    pub fn of(bytes: &'a [u8]) -> Option<Self> {
        let (json, members) = (str::from_utf8(bytes).ok()?, serde_json::from_slice::<Members>(bytes).ok()?);
        match (members.get("schema"), members.get("payload"), members.len()) {
            (Some(schema), Some(payload), 2) if schema.get().starts_with('{') && payload.get().starts_with('{') => {
                let members = serde_json::from_str(payload.get()).ok()?;
                Some(Self { json: payload.get(), members, schema: Some(schema) })
            }
            _ => Some(Self { json, members, schema: None }),
        }
    }

    fn is_deleted(&self) -> bool {
        self.members.get(DELETED).is_some_and(|it| it.get().trim_matches('"') == "true")
    }

    fn as_event(&self, format: EventFormat, deletes: bool, has_key: bool) -> Result<String> {
        if format != EventFormat::Debezium {
            return Ok(format!(r#"{{"type":"{}","data":{}}}"#, if deletes { "delete" } else { "insert" }, self.json));
        }
        let (op, image) = if deletes { ("d", "before") } else { (if has_key { "u" } else { "c" }, "after") };
        let event = format!(r#"{{"op":"{op}","{image}":{}}}"#, self.json);
        let Some(schema) = self.schema else { return Ok(event) };
        let mut schema: BTreeMap<&str, &RawValue> =
            serde_json::from_str(schema.get()).map_err(Error::invalid_because)?;
        let name = RawValue::from_string(json!(image).to_string()).map_err(Error::invalid_because)?;
        schema.insert("field", &name);
        let schema = serde_json::to_string(&schema).map_err(Error::invalid_because)?;
        Ok(format!(r#"{{"schema":{{"type":"struct","fields":[{schema}]}},"payload":{event}}}"#))
    }
}

/// Whether Kafka Connect wrote it, so that its values are spelled as in Debezium's events. Others' are as in Maxwell's.
pub fn is_of_connect(record: &Record) -> bool {
    let Some(bytes) = record.filled().or(record.key.as_deref()) else { return false };
    let has = |text| memchr::memmem::find(bytes, text).is_some();
    let is_marked = |row: Row| row.schema.is_some() || row.members.contains_key(DELETED);
    has(UNAVAILABLE) || (has(b"\"payload\"") || has(DELETED.as_bytes())) && Row::of(bytes).is_some_and(is_marked)
}

/// A tombstone deletes its key, and any other record is an upsert.
pub fn as_event(record: &Record, format: EventFormat, primary_key: &[String]) -> Result<String> {
    let has_key = !primary_key.is_empty();
    if let Some(value) = record.filled() {
        let row = Row::of(value).ok_or_else(|| Error::invalid("the value is not a JSON object"))?;
        return row.as_event(format, row.is_deleted(), has_key);
    }
    // Connect prints a key of several fields so, and a number may be in binary.
    let is_plain = |text: &&str| !text.starts_with("Struct{") && !text.contains(char::is_control);
    let (key, made);
    match (record.key.as_deref(), primary_key) {
        (None, _) => return Ok("null".into()),
        (_, []) => return Err(Error::invalid("it is a tombstone, which needs a table made with --primary-key")),
        (Some(bytes), _) if let Some(row) = Row::of(bytes) => key = row,
        (Some(bytes), [column]) if let Some(text) = str::from_utf8(bytes).ok().filter(is_plain) => {
            made = json!({ column: serde_json::from_str::<String>(text).as_deref().unwrap_or(text) }).to_string();
            key = Row { json: &made, members: Members::new(), schema: None };
        }
        _ => {
            return Err(Error::invalid("the tombstone's key is neither a JSON object nor the text of the primary key"));
        }
    }
    key.as_event(format, true, has_key)
}
