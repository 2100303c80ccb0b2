//! Reads a file stripe by stripe, holding only a piece of each stream.

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use arrow_array::RecordBatch;
use prost::Message;

use super::columns::{Column, Streams};
use super::proto::{self, role};
use super::stream::{Source, Stream};
use super::{Instants, MAGIC, schema};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::data::RowSource;
use crate::format::ranged::RangedFile;
use crate::format::tree::batch_of;
use crate::model::types::{Field, TypeKind};

const MOST_ROWS: u64 = 8192;

pub struct OrcReader {
    source: Rc<Source>,
    types: Vec<proto::Type>,
    stripes: VecDeque<proto::StripeInformation>,
    /// Each with its place among the types.
    wanted: Vec<(Field, u32)>,
    instants: Instants,
    batch_bytes: u64,
    columns: Vec<Column>,
    /// Of the open stripe.
    rows_left: u64,
    /// It starts small, and grows as far as the rows' size allows.
    batch_rows: u64,
    /// The rows so far are no guide to those that repeat a long word, so the stripe's dictionaries bound a batch too.
    most_rows: u64,
}

pub(super) fn read_footer(file: RangedFile) -> Result<(Rc<Source>, proto::PostScript, proto::Footer)> {
    let length = u64::from(file.tail.last().copied().unwrap_or(0));
    let script = proto::PostScript::decode(file.read_before(file.size.saturating_sub(1), length)?).ok();
    let script = script.filter(|script| script.magic == MAGIC);
    let script = script.ok_or_else(|| file.damaged("it does not end as an ORC file does"))?;
    let footer_end = file.size - 1 - length;
    let source = Rc::new(Source::new(file, script.compression, script.compression_block_size)?);
    let footer: proto::Footer = Stream::message(&source, footer_end, script.footer_length)?;
    if footer.encryption.as_ref().is_some_and(|encryption| !encryption.is_empty()) {
        return Err(Error::unsupported(format!("{} is encrypted", source.file.path)).for_option("orc.encrypt"));
    }
    if !schema::is_tree(&footer.types) {
        return Err(source.file.damaged("its types are no tree of columns"));
    }
    Ok((source, script, footer))
}

impl OrcReader {
    /// Reads those of `fields` that the file has.
    pub fn open(file: RangedFile, fields: &[Field], instants: Instants, batch_bytes: u64) -> Result<Self> {
        let (source, _, proto::Footer { stripes, types, .. }) = read_footer(file)?;
        let named = || types[0].field_names.iter().zip(&types[0].subtypes);
        let place = |field: &Field| Some((field.clone(), *named().find(|(name, _)| **name == field.name)?.1));
        // A key column is requested twice, but each stream can be read only once.
        let mut wanted: Vec<_> = fields.iter().filter_map(place).collect();
        wanted.sort_by_key(|(_, place)| *place);
        wanted.dedup_by_key(|(_, place)| *place);
        let (stripes, columns) = (stripes.into(), Vec::new());
        Ok(Self {
            source,
            types,
            stripes,
            wanted,
            instants,
            batch_bytes,
            columns,
            rows_left: 0,
            batch_rows: 16,
            most_rows: 0,
        })
    }

    /// Also gives the columns.
    pub(super) fn open_manifest(file: RangedFile) -> Result<(Self, Vec<Field>)> {
        let Self { types, source, .. } = Self::open(file.clone(), &[], Instants::AsStored, 0)?;
        let Some(TypeKind::Row(fields)) = schema::manifest_type(&types, 0, 0) else {
            return Err(source.file.damaged("its columns are not those of a manifest"));
        };
        Ok((Self::open(file, &fields, Instants::AsStored, 4 << 20)?, fields))
    }

    fn read_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.rows_left == 0 {
            let Some(stripe) = self.stripes.pop_front() else { return Ok(None) };
            (self.columns, self.rows_left) = (self.open_stripe(&stripe)?, stripe.rows);
            let longest: u64 = self.columns.iter().map(Column::longest_words).sum();
            self.most_rows = (4 * self.batch_bytes.max(1 << 20) / longest.max(1)).max(1);
        }
        let rows = self.rows_left.min(self.batch_rows).min(self.most_rows);
        self.rows_left -= rows;
        let read = |((field, _), column): (&(Field, u32), &mut Column)| {
            Ok((field.name.clone(), column.read(rows as usize, None)?))
        };
        let columns = self.wanted.iter().zip(&mut self.columns).map(read).collect::<Result<Vec<_>>>()?;
        let batch = batch_of(columns, rows as usize)?;
        let row_bytes = (batch.get_array_memory_size() as u64 / rows).max(1);
        self.batch_rows = (self.batch_bytes / row_bytes).clamp(1, MOST_ROWS).min(self.batch_rows * 8);
        Ok(Some(batch))
    }

    fn open_stripe(&self, stripe: &proto::StripeInformation) -> Result<Vec<Column>> {
        let sum = |parts: &[u64]| parts.iter().fold(0_u64, |sum, part| sum.saturating_add(*part));
        let end = sum(&[stripe.offset, stripe.index_length, stripe.data_length, stripe.footer_length]);
        let footer: proto::StripeFooter = Stream::message(&self.source, end, stripe.footer_length)?;

        let mut is_wanted = vec![false; self.types.len()];
        self.wanted.iter().for_each(|&(_, place)| is_wanted[place as usize] = true);
        for (place, node) in self.types.iter().enumerate().skip(1) {
            node.subtypes.iter().for_each(|&child| is_wanted[child as usize] = is_wanted[place]);
        }
        let (mut offset, mut chosen) = (stripe.offset, Vec::new());
        for stream in &footer.streams {
            let range = offset..sum(&[offset, stream.length]);
            offset = range.end;
            if stream.role < role::ROW_INDEX && is_wanted.get(stream.column as usize) == Some(&true) {
                chosen.push(((stream.column, stream.role), range));
            }
        }
        let step = (2 * self.batch_bytes / chosen.len().max(1) as u64).clamp(64 << 10, 4 << 20);
        let starts: Vec<_> =
            chosen.iter().map(|(_, range)| range.start..range.end.min(sum(&[range.start, step]))).collect();
        let opened = chosen.into_iter().zip(self.source.file.read(&starts)?);
        let opened: HashMap<_, _> =
            opened.map(|((key, range), start)| (key, Stream::new(&self.source, range, start, step))).collect();
        let mut streams =
            Streams { source: &self.source, types: &self.types, footer: &footer, opened, instants: &self.instants };
        self.wanted.iter().map(|(field, place)| Column::new(&mut streams, *place, &field.data_type.kind)).collect()
    }
}

impl RowSource for OrcReader {
    fn skip(&mut self, most: u64) -> u64 {
        if self.rows_left > most {
            return 0;
        }
        let mut skipped = std::mem::take(&mut self.rows_left);
        while let Some(stripe) = self.stripes.pop_front_if(|stripe| stripe.rows <= most - skipped) {
            skipped += stripe.rows;
        }
        skipped
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.read_batch().map_err(|error| match error.kind {
            ErrorKind::InvalidInput | ErrorKind::Internal => self.source.file.damaged(error.message),
            _ => error,
        })
    }
}
