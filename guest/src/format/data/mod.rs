//! Data files of any format.
//!
//! Encoding is the slow part, so any instance may encode rows as a *segment*. One instance
//! then joins segments into files, without decoding them.

mod read;
mod write;

pub use super::orc::{Instants, known_zone};
pub use read::{Batches, Request, RowSource, StoredFile, UNKNOWN_ROWS};
pub use write::{Assembler, Payload, SegmentEncoder, check_writable};

use crate::base::error::Result;
use crate::model::schema::Layout;
use crate::model::types::{Field, TypeKind};

pub const SEQUENCE_COLUMN: &str = "_SEQUENCE_NUMBER";
pub const KEY_PREFIX: &str = "_KEY_";
const FIRST_KEY_ID: i32 = i32::MAX / 2;

pub fn sequence_field() -> Field {
    Field::new(i32::MAX - 1, SEQUENCE_COLUMN, TypeKind::BigInt.not_null())
}

pub fn kind_field() -> Field {
    Field::new(i32::MAX - 2, "_VALUE_KIND", TypeKind::TinyInt.not_null())
}

/// The columns of a data file, each with its place among a segment's: the table's, the row kind, the sequence number.
pub fn file_columns(layout: &Layout) -> Result<(Vec<Field>, Vec<usize>)> {
    let (own, mut columns) = (layout.fields(), Vec::new());
    if layout.has_key() {
        if !layout.schema.options.flag("data-file.thin-mode", false)? {
            columns.extend(layout.key.iter().map(|&place| {
                let Field { id, name, data_type, .. } = &own[place];
                (Field::new(FIRST_KEY_ID.wrapping_add(*id), format!("{KEY_PREFIX}{name}"), data_type.clone()), place)
            }));
        }
        columns.extend([(sequence_field(), own.len() + 1), (kind_field(), own.len())]);
    }
    Ok(columns.into_iter().chain(own.iter().cloned().zip(0..)).unzip())
}
