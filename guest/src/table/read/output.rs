//! Rows in the format that a reader gives.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;
use lakelet_contract::Format;

use crate::base::error::Result;
use crate::model::types::{Field, MAX_LENGTH, TypeKind, arrow_schema};
use crate::rows::convert::{to_json_lines, to_text, write_ipc};

pub struct Output {
    pub fields: Vec<Field>,
    pub format: Format,
}

impl Output {
    pub fn schema(&self) -> SchemaRef {
        let as_text = |field: &Field| Field::new(field.id, &field.name, TypeKind::VarChar(MAX_LENGTH).nullable());
        match self.format {
            Format::Text => arrow_schema(&self.fields.iter().map(as_text).collect::<Vec<_>>()),
            Format::Arrow | Format::JsonLines => arrow_schema(&self.fields),
        }
    }

    /// A whole Arrow IPC stream, or whole lines.
    pub fn encode(&self, batches: Vec<Vec<ArrayRef>>) -> Result<Vec<u8>> {
        if self.format == Format::JsonLines {
            let lines = batches.into_iter().map(|columns| to_json_lines(&self.fields, &columns));
            return Ok(lines.collect::<Result<Vec<_>>>()?.concat());
        }
        let schema = self.schema();
        let batch = |mut columns: Vec<ArrayRef>| {
            if self.format == Format::Text {
                for (column, field) in columns.iter_mut().zip(&self.fields) {
                    *column = Arc::new(to_text(column, &field.data_type.kind)?);
                }
            }
            Ok(RecordBatch::try_new(schema.clone(), columns)?)
        };
        write_ipc(&schema, &batches.into_iter().map(batch).collect::<Result<Vec<_>>>()?)
    }
}

pub fn bytes_of(columns: &[ArrayRef]) -> usize {
    columns.iter().map(|column| column.get_array_memory_size()).sum()
}
