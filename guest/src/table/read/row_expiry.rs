//! The rows of a key table that `record-level.expire-time` has outdated.

use std::rc::Rc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_buffer::BooleanBuffer;
use chrono::DateTime;
use lakelet_contract::Parameter;

use super::filter::{Filter, only};
use crate::base::error::Result;
use crate::model::schema::{Layout, Options};
use crate::model::types::TypeKind;
use crate::rows::expression::Statement;
use crate::rows::sort_merge::retracts;
use crate::table::Table;

const TIME_FIELD: &str = "record-level.time-field";
/// Java's `RecordLevelExpire` takes a BIGINT from here on for milliseconds, and a smaller one for seconds.
const LEAST_MILLIS: i64 = 1_000_000_000_000;

pub struct RowExpiry {
    /// How long a row lives.
    pub millis: i64,
    place: usize,
}

impl RowExpiry {
    /// Gives nothing for a table whose rows never expire.
    pub fn of(layout: &Layout) -> Result<Option<Self>> {
        let options = &layout.schema.options;
        let Some(millis) = options.duration("record-level.expire-time")?.filter(|_| layout.has_key()) else {
            return Ok(None);
        };
        let is_time = |kind: &TypeKind| matches!(kind, TypeKind::Int | TypeKind::BigInt | TypeKind::Timestamp { .. });
        let name = options.text(TIME_FIELD).unwrap_or_default().trim();
        let place = layout.fields().iter().position(|field| field.name == name && is_time(&field.data_type.kind));
        let unfit = || Options::fault(TIME_FIELD, "must name a column of type INT, BIGINT or TIMESTAMP");
        Ok(Some(Self { millis, place: place.ok_or_else(unfit)? }))
    }

    /// True of the rows that have expired by this time.
    pub fn at(&self, table: &Table, layout: &Layout, now: i64) -> Result<Option<Rc<Filter>>> {
        let (field, seconds) = (&layout.fields()[self.place], now / 1000 - self.millis / 1000);
        let Some(time) = DateTime::from_timestamp(seconds, 0).filter(|_| seconds > 0) else { return Ok(None) };
        let (name, mut parameters) = (format!("\"{}\"", field.name.replace('"', "\"\"")), Vec::new());
        let text = match field.data_type.kind {
            TypeKind::Timestamp { instant, .. } => {
                let (kind, zone) = if instant { ("instant", "Z") } else { ("timestamp", "") };
                parameters.push(("time".to_owned(), Parameter::typed(kind, format!("{:?}{zone}", time.naive_utc()))));
                format!("{name} < $time")
            }
            _ => format!("{name} < {seconds} OR {name} >= {LEAST_MILLIS} AND {name} < {}", seconds * 1000),
        };
        Filter::from_text(table, layout, &Statement::new(parameters, now), Some(&text))
    }
}

/// Of all columns of a key table's file. A delete stays, or the row that it removes could come back.
pub(super) fn unexpired(expired: &Filter, columns: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
    let kinds = columns[columns.len() - 1].as_primitive::<Int8Type>().values();
    let is_old = expired.matches(columns, &Vec::from_iter(0..expired.layout.fields().len()))?;
    only(columns, BooleanBuffer::collect_bool(kinds.len(), |row| !is_old.value(row) || retracts(kinds[row])))
}
