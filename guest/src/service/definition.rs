//! Reads a table's definition, and changes to it, from JSON. They are spelled as in the JavaScript package.

use lakelet_contract::{Settings, Verb};
use serde_json::{Map, Value};

use crate::base::error::{Error, Result, suggestion};
use crate::model::types::{Field, parse_columns};
use crate::rows::convert::quoted;

const MEMBERS: [&str; 6] = ["schema", "primaryKey", "partitionBy", "options", "comment", "compute"];

fn parse(body: &[u8], noun: &str) -> Result<Value> {
    serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body))
        .map_err(|error| Error::invalid(format!("{noun} is not JSON in UTF-8: {error}")))
}

fn spelled(name: &str, value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(Error::invalid(format!("`{name}` must be a string, a number or a boolean"))),
    }
}

fn names(member: &str, value: &Value) -> Result<Vec<String>> {
    let name = |value: &Value| value.as_str().filter(|name| !name.contains(',')).map(str::to_owned);
    let names = value.as_array().and_then(|values| values.iter().map(name).collect());
    names.ok_or_else(|| Error::invalid(format!("`{member}` must be an array of column names, none with a comma")))
}

/// The columns, and the settings of `table.create`.
pub fn definition(body: &[u8]) -> Result<(Vec<Field>, Settings)> {
    let Value::Object(members) = parse(body, "the definition")? else {
        return Err(Error::invalid(r#"the definition must be an object, such as {"schema": "id INT"}"#));
    };
    let mut settings = Settings::new();
    for (member, value) in members.iter().filter(|(_, value)| !value.is_null()) {
        match (member.as_str(), value) {
            ("schema", _) => {}
            ("primaryKey" | "partitionBy", _) if names(member, value)?.is_empty() => {}
            ("primaryKey", _) => settings.set("primary-key", names(member, value)?.join(",")),
            ("partitionBy", _) => settings.set("partition-by", names(member, value)?.join(",")),
            ("options", Value::Object(options)) => {
                for (key, value) in options {
                    let key = format!("option.{key}");
                    settings.set(&key, spelled(&key, value)?);
                }
            }
            ("options", _) => return Err(Error::invalid("`options` must be an object")),
            ("compute", Value::Array(rules)) => {
                rules.iter().try_for_each(|rule| spelled(member, rule).map(|rule| settings.set(member, rule)))?;
            }
            ("comment" | "compute", _) => settings.set(member, spelled(member, value)?),
            _ => {
                let message = format!("a definition has no member {}; it has {}", quoted(member), MEMBERS.join(", "));
                return Err(Error::invalid(message));
            }
        }
    }
    let columns = members.get("schema").and_then(Value::as_str);
    let columns =
        columns.ok_or_else(|| Error::invalid(r#"`schema` must be a list of columns, such as "id INT, v STRING""#))?;
    Ok((parse_columns(columns)?, settings))
}

/// As `table.alter` takes them: each verb, and then its `to`.
pub fn changes(body: &[u8]) -> Result<Vec<(String, String)>> {
    let misshapen = || Error::invalid(r#"a change is an object with one verb, such as {"dropColumn": "note"}"#);
    let changes = match parse(body, "the change")? {
        Value::Array(changes) => changes,
        change => vec![change],
    };
    let (mut pairs, letters) = (Vec::new(), |name: &str| name.replace(['-', '_'], ""));
    for change in changes {
        let mut members: Map<_, _> = serde_json::from_value(change).map_err(|_| misshapen())?;
        let to = members.remove("to");
        let [(given, subject)] = Vec::from_iter(&members)[..] else { return Err(misshapen()) };
        let verb = Verb::names().find(|verb| letters(verb).eq_ignore_ascii_case(&letters(given))).ok_or_else(|| {
            let mut way = suggestion(given, Verb::names());
            if way.is_empty() {
                way = format!("; there are {}", Vec::from_iter(Verb::names()).join(", "));
            }
            Error::invalid(format!("there is no change {}{way}", quoted(given)))
        })?;
        pairs.push((verb.to_owned(), spelled(given, subject)?));
        pairs.extend(to.map(|to| spelled("to", &to)).transpose()?.map(|to| ("to".to_owned(), to)));
    }
    Ok(pairs)
}
