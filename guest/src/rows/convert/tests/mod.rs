mod arrow_input;
mod defaults;
mod ipc;
mod json_lines;
mod nested;
mod random;
mod round_trip;
mod rows;
mod text_input;

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, StringArray};

use super::*;
use crate::base::error::Result;
use crate::model::types::{parse_columns, parse_type};

fn inserts() -> RowRules {
    RowRules {
        kinds: RowKindSource::Insert,
        needed_to_retract: vec!["id".into()],
        accepts_retractions: true,
        ..RowRules::default()
    }
}

fn converter(columns: &str) -> RowConverter {
    RowConverter::new(&parse_columns(columns).unwrap(), inserts()).unwrap()
}

fn array(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

fn texts(values: &[&str]) -> ArrayRef {
    array(StringArray::from(values.to_vec()))
}

fn batch(columns: &[(&str, ArrayRef)]) -> RecordBatch {
    RecordBatch::try_from_iter(columns.iter().cloned()).unwrap()
}

/// Converts the only column, `c`, of a table.
fn convert_column(sql: &str, input: ArrayRef) -> Result<ArrayRef> {
    let (converter, input) = (converter(&format!("c {sql}")), batch(&[("c", input)]));
    converter.check_columns(&input.schema())?;
    let column = converter.convert(&input)?.columns.remove(0);
    assert_eq!(*column.data_type(), parse_type(sql).unwrap().kind.arrow_type());
    column.to_data().validate_full().unwrap();
    Ok(column)
}

/// The converted values with `|` between them, or the error.
fn outcome(sql: &str, input: ArrayRef) -> String {
    match convert_column(sql, input) {
        Ok(column) => {
            let spelled = to_text(&column, &parse_type(sql).unwrap().kind).unwrap();
            spelled.iter().map(|text| text.unwrap_or("null")).collect::<Vec<_>>().join("|")
        }
        Err(error) => error.to_string(),
    }
}

#[track_caller]
fn assert_refused(sql: &str, input: ArrayRef, place: &str, reason: &str) {
    let error = convert_column(sql, input).unwrap_err();
    assert_eq!(error.kind, crate::base::error::ErrorKind::InvalidInput, "{error}");
    let message = error.to_string();
    assert!(message.starts_with(&format!("{place}: ")) && message.contains(reason), "{sql}: {message}");
}

/// The converted rows as JSON with spaces between them, or the error.
fn rows_outcome(columns: &str, converted: Result<Converted>) -> String {
    match converted {
        Ok(converted) => {
            let lines = to_json_lines(&parse_columns(columns).unwrap(), &converted.columns).unwrap();
            String::from_utf8(lines).unwrap().trim_end().replace('\n', " ")
        }
        Err(error) => error.to_string(),
    }
}

fn json_outcome(columns: &str, lines: &str) -> String {
    rows_outcome(columns, converter(columns).convert_json_lines(lines.as_bytes()))
}
