//! Maxwell's events, which state no types.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Change, Event, TableName, image, members, not_an_event, object, with_old_values};
use crate::base::error::{Error, Result};
use crate::rows::convert::quoted;

#[derive(Deserialize)]
struct Message<'a> {
    database: Option<String>,
    table: Option<String>,
    r#type: Option<String>,
    primary_key_columns: Option<Vec<String>>,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
    old: Option<&'a RawValue>,
}

pub fn parse(json: &str) -> Result<Option<Event<'_>>> {
    let Message { database, table, r#type, primary_key_columns, data, old } = object(json)?;
    let change = match r#type.ok_or_else(|| not_an_event("Maxwell", "type"))?.as_str() {
        "insert" | "bootstrap-insert" => Change::Insert(image(data, "data")?),
        "delete" => Change::Delete(image(data, "data")?),
        "update" => {
            let (after, old) = (image(data, "data")?, old.map(|old| members(old.get())).transpose()?);
            Change::Update(old.map(|old| with_old_values(&after, &old)), after)
        }
        notice if ["bootstrap-", "database-", "table-"].iter().any(|it| notice.starts_with(it)) => return Ok(None),
        other => return Err(Error::invalid(format!("Maxwell has no `type` {}", quoted(other)))),
    };
    let table = TableName { database, schema: None, name: table };
    Ok(Some(Event { table, changes: vec![change], key: primary_key_columns.unwrap_or_default(), ..Event::default() }))
}
