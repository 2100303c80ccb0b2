//! Writes another program's file again with further columns of one value each. Its own pages pass undecoded.

use std::io::Write;
use std::slice;
use std::sync::{Arc, Mutex, PoisonError};

use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{Type, TypePtr};

use super::assemble::{Chunk, constant_chunk, declare_type_defined_orders};
use super::{ParquetFile, schema};
use crate::base::env::ObjectWriter;
use crate::base::error::{Error, Result};
use crate::model::datum::Datum;
use crate::model::schema::Codec;
use crate::model::types::Field;

/// The library holds its writer through a row group, which may be too large to keep until its end.
#[derive(Clone, Default)]
struct Outbox(Arc<Mutex<Vec<u8>>>);

impl Outbox {
    fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Write for Outbox {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl ParquetFile {
    /// The added columns are scalars. Gives the new file's size.
    pub fn extend(&self, added: &[(Field, Datum)], mut object: ObjectWriter) -> Result<u64> {
        let own = self.metadata.file_metadata().schema();
        let has_ids = own.get_fields().iter().all(|column| column.get_basic_info().has_id());
        let leaves = added.iter().map(|(field, _)| schema::lone_leaf(field, has_ids)).collect::<Result<Vec<_>>>()?;
        let message = |columns: Vec<TypePtr>| Type::group_type_builder(own.name()).with_fields(columns).build();
        let (outbox, whole) = (Outbox::default(), message([own.get_fields(), &leaves].concat())?);
        let mut file = SerializedFileWriter::new(outbox.clone(), whole.into(), Arc::default())?;
        for group in self.metadata.row_groups().iter().filter(|group| group.num_rows() > 0) {
            let (mut target, rows) = (file.next_row_group()?, group.num_rows() as usize);
            for column in group.columns() {
                for chunk in Chunk::read_all(self, slice::from_ref(column))?.values() {
                    let described = chunk.described_as(&column.column_descr_ptr(), rows as u64);
                    target.append_column(chunk, described.map_err(|cause| Error::corrupt(self.path(), cause))?)?;
                }
                object.write(&outbox.take())?;
            }
            for ((field, value), leaf) in added.iter().zip(&leaves) {
                let repeat = |rows| value.repeat(&field.data_type.kind, rows);
                let chunk = constant_chunk(Codec::Snappy, message(vec![leaf.clone()])?.into(), &repeat, rows)?;
                target.append_column(&chunk.pages, chunk.description)?;
            }
            target.close()?;
        }
        file.finish()?;
        let mut end = outbox.take();
        declare_type_defined_orders(&mut end, file.schema_descr().num_columns())?;
        object.write(&end)?;
        object.finish().map(|()| file.bytes_written() as u64)
    }
}
