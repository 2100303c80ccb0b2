//! Reads some columns and rows of a data file, as the file has them.

use std::collections::VecDeque;
use std::ops::Range;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;

use crate::base::env::Storage;
use crate::base::error::{Error, Result, while_decoding};
use crate::format::avro_rows::AvroRows;
use crate::format::blob::{self, BlobReader};
use crate::format::orc::{Instants, OrcReader};
use crate::format::parquet::{self, ParquetFile};
use crate::format::ranged::RangedFile;
use crate::format::row_file::RowReader;
use crate::model::schema::FileFormat;
use crate::model::types::Field;

#[derive(Clone)]
pub enum StoredFile {
    Parquet(ParquetFile),
    Other(FileFormat, RangedFile),
    Blob(RangedFile),
}

/// The count of rows of a file that no manifest describes. It is read to its end.
pub const UNKNOWN_ROWS: u64 = u64::MAX;

/// What a reader is told of a file, and asked for.
pub struct Request<'a> {
    /// As the file's schema had them. Those that the file lacks are left out.
    pub wanted: &'a [Field],
    /// All of the file's columns, for a format that does not name them.
    pub stored: &'a dyn Fn() -> Result<Vec<Field>>,
    pub rows: u64,
    pub selection: Option<&'a [Range<usize>]>,
    pub orc_instants: Instants,
    pub batch_bytes: u64,
}

impl StoredFile {
    /// Opens several files, given by path and size, in one round trip. A name's end says its format.
    pub fn open_all(storage: &Storage, files: Vec<(String, u64)>) -> Result<Vec<Self>> {
        let format_of = |(path, _): &(String, u64)| {
            let refuse = |why: &str| {
                Error::unsupported(format!("cannot read {path}: {why}")).for_option("file.format").at_path(path)
            };
            match path.rsplit('.').next().and_then(FileFormat::named) {
                Some(format) => format.require().map(|()| Some(format)).map_err(|error| refuse(&error.message)),
                None if path.ends_with(blob::EXTENSION) => Ok(None),
                None => Err(refuse("its `file.format` is not Parquet, ORC, Avro, row or Vortex")),
            }
        };
        let formats = files.iter().map(format_of).collect::<Result<Vec<_>>>()?;
        let open = |(format, file)| match format {
            None => Ok(Self::Blob(file)),
            Some(FileFormat::Parquet) => ParquetFile::new(file).map(Self::Parquet),
            Some(other) => Ok(Self::Other(other, file)),
        };
        formats.into_iter().zip(RangedFile::open_all(storage, files)?).map(open).collect()
    }

    pub fn batches(self, request: &Request) -> Result<Batches> {
        let Request { wanted, batch_bytes, .. } = *request;
        let (format, file) = match self {
            Self::Parquet(file) => {
                let names: Vec<_> = wanted.iter().map(|field| field.name.as_str()).collect();
                return Ok(Batches::Parquet(file.batches(&names, request.selection, batch_bytes)?.into()));
            }
            Self::Other(format, file) => (Some(format), file),
            Self::Blob(file) => (None, file),
        };
        let path = file.path.clone();
        let reader: Box<dyn RowSource> = match format {
            Some(FileFormat::Orc) => {
                Box::new(OrcReader::open(file, wanted, request.orc_instants.clone(), batch_bytes)?)
            }
            None => Box::new(BlobReader::open(file, wanted.first().map_or("", |field| &field.name), batch_bytes)?),
            Some(FileFormat::Row) => Box::new(RowReader::open(file, (request.stored)()?, batch_bytes)?),
            #[cfg(feature = "vortex")]
            Some(FileFormat::Vortex) => Box::new(while_decoding(&path, || {
                crate::format::vortex::VortexReader::open(file, wanted, batch_bytes)
            })?),
            _ => Box::new(AvroRows::open(file, wanted, batch_bytes)?),
        };
        let widen = |ranges: &[Range<usize>]| ranges.iter().map(|range| range.start as u64..range.end as u64).collect();
        let chosen = request.selection.map_or_else(|| std::iter::once(0..request.rows).collect(), widen);
        Ok(Batches::Other(Selected { reader, path, next_row: 0, chosen }))
    }
}

/// A format that is read from front to back.
pub trait RowSource {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>>;

    /// Passes over as many of the next `most` rows as it can without decoding them, and says how many.
    fn skip(&mut self, _most: u64) -> u64 {
        0
    }
}

pub enum Batches {
    Parquet(Box<parquet::Batches>),
    Other(Selected),
}

pub struct Selected {
    reader: Box<dyn RowSource>,
    path: String,
    next_row: u64,
    chosen: VecDeque<Range<u64>>,
}

impl Batches {
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        match self {
            Self::Parquet(batches) => batches.next_batch(),
            Self::Other(selected) => selected.next_batch(),
        }
    }
}

impl Selected {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.chosen.pop_front_if(|range| range.is_empty() || range.end <= self.next_row).is_some() {}
        let Some(first) = self.chosen.front() else { return Ok(None) };
        self.next_row += self.reader.skip(first.start.saturating_sub(self.next_row));
        let batch = while_decoding(&self.path, || self.reader.next_batch())?;
        if batch.is_none() && first.end == UNKNOWN_ROWS {
            return Ok(None);
        }
        let batch = batch.ok_or_else(|| Error::corrupt(&self.path, "it has fewer rows than the table says"))?;
        let rows = self.next_row..self.next_row + batch.num_rows() as u64;
        self.next_row = rows.end;
        if first.start <= rows.start && rows.end <= first.end {
            return Ok(Some(batch));
        }
        let mut kept = vec![false; batch.num_rows()];
        for range in self.chosen.iter().take_while(|range| range.start < rows.end) {
            let within = |row: u64| (row.clamp(rows.start, rows.end) - rows.start) as usize;
            kept[within(range.start)..within(range.end)].fill(true);
        }
        Ok(Some(filter_record_batch(&batch, &BooleanArray::from(kept))?))
    }
}
