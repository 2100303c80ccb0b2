//! What a table does with rows that come over HTTP and do not fit it.

use super::{Options, Schema};
use crate::base::error::Result;
use crate::model::types::{MAX_LENGTH, TypeKind};

pub const UNKNOWN_FIELDS: &str = "lakelet.http.unknown-fields";
pub const GATHER_COLUMN: &str = "lakelet.http.gather-column";
pub const BAD_ROWS: &str = "lakelet.http.bad-rows";

#[derive(Clone, Debug, PartialEq)]
pub enum UnknownFields {
    Refuse,
    Add,
    /// In the column of this name.
    Gather(String),
}

pub struct Intake {
    pub unknown_fields: UnknownFields,
    pub keeps_bad_rows: bool,
}

impl Intake {
    pub fn of(schema: &Schema) -> Result<Self> {
        let choices = [("refuse", Some(false)), ("add", Some(true)), ("gather", None)];
        let adds = schema.options.choice(UNKNOWN_FIELDS, &choices)?.unwrap_or(Some(false));
        let unknown_fields = match (adds, schema.options.text(GATHER_COLUMN)) {
            (Some(false), None) => UnknownFields::Refuse,
            (Some(true), None) => UnknownFields::Add,
            (None, Some(name)) => UnknownFields::Gather(gather_column(schema, name)?),
            (None, None) => return Err(Options::fault(UNKNOWN_FIELDS, &format!("needs `{GATHER_COLUMN}` to gather"))),
            (Some(_), Some(_)) => {
                return Err(Options::fault(GATHER_COLUMN, &format!("needs `{UNKNOWN_FIELDS}=gather`")));
            }
        };
        let keeps_bad_rows = schema.options.choice(BAD_ROWS, &[("refuse", false), ("keep", true)])?.unwrap_or(false);
        Ok(Self { unknown_fields, keeps_bad_rows })
    }
}

fn gather_column(schema: &Schema, name: &str) -> Result<String> {
    let place = schema.position(name, &format!("`{GATHER_COLUMN}`")).map_err(|it| it.for_option(GATHER_COLUMN))?;
    let holds_anything = |kind: &TypeKind| matches!(kind, TypeKind::VarChar(MAX_LENGTH) | TypeKind::Variant);
    let column = &schema.fields[place];
    let fits = match &column.data_type.kind {
        TypeKind::Map(keys, values) => keys.kind.is_text() && values.nullable && holds_anything(&values.kind),
        kind => holds_anything(kind),
    };
    if fits && column.data_type.nullable && !schema.key_columns().contains(&column.name) {
        return Ok(column.name.clone());
    }
    Err(Options::fault(
        GATHER_COLUMN,
        "must name a STRING, a VARIANT or a MAP<STRING, STRING> that can be null and is no key",
    ))
}
