//! The rows of an event in the log.

use std::io;

use mysql::binlog::events::{RowsEventData, TableMapEvent};
use mysql::binlog::value::BinlogValue;
use mysql::consts::ColumnType;
use mysql_common::io::ParseBuf;
use mysql_common::proto::MyDeserialize;

use super::values::Reader;
use crate::mirror::database::{Cascade, Cell, Change};

/// How each column is stored in the events that follow a table's map.
pub struct Layout<'a>(Vec<(ColumnType, &'a [u8])>);

impl<'a> Layout<'a> {
    /// Refuses an event that lacks columns, as under `binlog_row_image = MINIMAL`, or has only a part of a value.
    pub fn of(map: &'a TableMapEvent, event: &'a RowsEventData<'a>) -> io::Result<Self> {
        let count = map.columns_count() as usize;
        let images = [event.columns_before_image(), event.columns_after_image()].into_iter().flatten();
        if matches!(event, RowsEventData::PartialUpdateRowsEvent(_))
            || images.into_iter().any(|it| it.count_ones() < count)
        {
            return Err(io::Error::other("a session has logged only parts of its rows"));
        }
        let column = |place| Some((map.get_column_type(place).ok()??, map.get_column_metadata(place)?));
        (0..count)
            .map(column)
            .collect::<Option<_>>()
            .map(Self)
            .ok_or_else(|| io::Error::other("a column's type is unknown"))
    }

    /// Takes the next change. Columns past the readers are the server's own, such as those of an index on an expression.
    pub fn change(&self, event: &RowsEventData, readers: &[Reader], data: &mut &[u8]) -> io::Result<Change<'static>> {
        if readers.len() > self.0.len() {
            return Err(io::Error::other("it has fewer columns in the log than in the catalog"));
        }
        let mut row = || {
            let cell = |place: usize, data: &mut &[u8]| match readers.get(place) {
                Some(reader) => reader.of_log(self.0[place], data),
                None => self.raw(place, data),
            };
            let values = self.row(data, cell)?.into_iter().take(readers.len());
            Ok::<_, io::Error>(values.map(|text| text.map_or(Cell::Null, |text| Cell::Text(text.into()))).collect())
        };
        Ok(match (event.columns_before_image().is_some(), event.columns_after_image().is_some()) {
            (true, true) => Change::Update(Some(row()?), row()?),
            (true, false) => Change::Delete(row()?),
            _ => Change::Insert(row()?),
        })
    }

    /// Whether an update changes a value at one of these places.
    fn updates(&self, event: &RowsEventData, places: &[usize]) -> io::Result<bool> {
        let mut data = event.rows_data();
        while !data.is_empty() && !places.is_empty() {
            let mut row = || self.row(&mut data, |place, data| self.raw(place, data));
            let (before, after) = (row()?, row()?);
            if places.iter().any(|&place| before.get(place) != after.get(place)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn row(
        &self,
        data: &mut &[u8],
        read: impl Fn(usize, &mut &[u8]) -> io::Result<Vec<u8>>,
    ) -> io::Result<Vec<Option<Vec<u8>>>> {
        let nulls = data.split_off(..self.0.len().div_ceil(8).max(1)).ok_or(io::ErrorKind::UnexpectedEof)?;
        (0..self.0.len())
            .map(|place| (nulls[place / 8] >> (place % 8) & 1 == 0).then(|| read(place, data)).transpose())
            .collect()
    }

    fn raw(&self, place: usize, data: &mut &[u8]) -> io::Result<Vec<u8>> {
        let (mut buffer, (kind, details)) = (ParseBuf(data), self.0[place]);
        BinlogValue::deserialize((kind, details, false, false), &mut buffer)?;
        let (value, rest) = data.split_at(data.len() - buffer.len());
        *data = rest;
        Ok(value.to_vec())
    }
}

/// Whether the event of the parent table may have set the foreign key's action off.
pub fn sets_off(cascade: &Cascade, map: &TableMapEvent, event: &RowsEventData) -> bool {
    match (event.columns_before_image().is_some(), event.columns_after_image().is_some(), &cascade.on_update) {
        (false, ..) => false,
        (true, false, _) => cascade.on_delete,
        (true, true, None) => true,
        (true, true, Some(places)) => {
            !places.is_empty()
                && Layout::of(map, event).and_then(|layout| layout.updates(event, places)).unwrap_or(true)
        }
    }
}
