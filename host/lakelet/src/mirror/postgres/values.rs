//! PostgreSQL's types, and their values as text.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::Deserialize;

use crate::contract::decimal_type;
use crate::mirror::database::{Cell, Column};

const TEXT: &str = "STRING";

/// A row of `pg_type`.
#[derive(Deserialize)]
pub struct Type {
    pub oid: u32,
    /// Of a domain, with its modifier.
    pub base: Option<(u32, i32)>,
    /// Of an array whose text has commas.
    pub element: Option<u32>,
}

/// The Paimon type that holds a column's values.
pub fn kind_of(types: &HashMap<u32, Type>, oid: u32, modifier: i32) -> String {
    let digits = if modifier < 0 { 6 } else { modifier };
    match (oid, types.get(&oid)) {
        (16, _) => "BOOLEAN".into(),
        (17, _) => "BYTES".into(),
        (20 | 26, _) => "BIGINT".into(),
        (21, _) => "SMALLINT".into(),
        (23, _) => "INT".into(),
        (700, _) => "FLOAT".into(),
        (701, _) => "DOUBLE".into(),
        (1082, _) => "DATE".into(),
        // Paimon keeps a time only to the millisecond.
        (1083, _) if digits <= 3 => format!("TIME({digits})"),
        (1114, _) => format!("TIMESTAMP({digits})"),
        (1184, _) => format!("TIMESTAMP({digits}) WITH LOCAL TIME ZONE"),
        // The scale is the lowest 11 bits, with a sign.
        (1700, _) if modifier >= 4 => decimal_type((modifier - 4) >> 16, ((modifier - 4) << 21) >> 21),
        (_, Some(Type { base: Some((base, modifier)), .. })) => kind_of(types, *base, *modifier),
        (_, Some(Type { element: Some(element), .. })) => match kind_of(types, *element, modifier) {
            nested if is_array(&nested) => TEXT.into(),
            kind => format!("ARRAY<{kind}>"),
        },
        _ => TEXT.into(),
    }
}

pub fn is_array(kind: &str) -> bool {
    kind.starts_with("ARRAY")
}

/// The component reads PostgreSQL's own text, but for that of arrays.
pub fn cell<'a>(column: &Column, text: Cow<'a, [u8]>) -> Cell<'a> {
    let json = is_array(&column.kind).then(|| array_as_json(&text)).flatten();
    Cell::Text(json.map_or(text, Cow::Owned))
}

/// Gives nothing for an array with several dimensions or bounds of its own, which only text can hold.
fn array_as_json(text: &[u8]) -> Option<Vec<u8>> {
    let mut rest = str::from_utf8(text).ok()?.strip_prefix('{')?.strip_suffix('}')?.chars().peekable();
    let mut elements = Vec::new();
    while rest.peek().is_some() {
        let (mut element, is_quoted) = (String::new(), rest.next_if_eq(&'"').is_some());
        while let Some(character) = rest.next_if(|it| *it != if is_quoted { '"' } else { ',' }) {
            match character {
                '\\' => element.push(rest.next()?),
                '{' if !is_quoted => return None,
                other => element.push(other),
            }
        }
        rest.nth(usize::from(is_quoted));
        elements.push(Some(element).filter(|it| is_quoted || it != "NULL"));
    }
    serde_json::to_vec(&elements).ok()
}

/// A field of `COPY`'s text format, unless it is null.
pub fn unescaped(field: &[u8]) -> Option<Cow<'_, [u8]>> {
    if field == b"\\N" {
        return None;
    }
    if !field.contains(&b'\\') {
        return Some(field.into());
    }
    let (mut text, mut bytes) = (Vec::with_capacity(field.len()), field.iter().copied());
    while let Some(byte) = bytes.next() {
        text.push(match (byte == b'\\').then(|| bytes.next()).flatten() {
            Some(b'b') => 8,
            Some(b't') => b'\t',
            Some(b'n') => b'\n',
            Some(b'v') => 11,
            Some(b'f') => 12,
            Some(b'r') => b'\r',
            other => other.unwrap_or(byte),
        });
    }
    Some(text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_of_one_dimension_becomes_json() {
        for (text, json) in [
            ("{}", Some("[]")),
            (r#"{a,NULL,"NULL","","b,\"c\\{"}"#, Some(r#"["a",null,"NULL","","b,\"c\\{"]"#)),
            ("{{1},{2}}", None),
            ("[0:0]={1}", None),
        ] {
            assert_eq!(array_as_json(text.as_bytes()).as_deref(), json.map(str::as_bytes), "{text}");
        }
    }
}
