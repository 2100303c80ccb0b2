//! A file of Paimon's BTree global index: sorted blocks from values to row ids, the ids of nulls, and a footer.

mod read;

use roaring::RoaringTreemap;

pub use read::ids_passing;

use super::tree::shortest_big_endian;
use super::varint;
use crate::base::env::ObjectWriter;
use crate::base::error::{Error, Result};
use crate::model::datum::Datum;
use crate::model::types::TypeKind;

const MAGIC: u32 = 0x5042_5449;
const VERSION: u8 = 1;
const BLOCK_BYTES: usize = 64 << 10;
const NANOS_IN_MILLI: i128 = 1_000_000;

pub struct BTreeWriter {
    object: ObjectWriter,
    size: u64,
    kind: TypeKind,
    data: Block,
    index: Block,
    first_key: Option<Vec<u8>>,
    key: Vec<u8>,
    /// The row ids of `key`, and their count.
    ids: (Vec<u8>, u64),
    nulls: RoaringTreemap,
}

#[derive(Default)]
struct Block {
    bytes: Vec<u8>,
    starts: Vec<u32>,
}

impl Block {
    fn add(&mut self, key: &[u8], value: &[u8]) {
        self.starts.push(self.bytes.len() as u32);
        varint::put_with_length(&mut self.bytes, key);
        varint::put_with_length(&mut self.bytes, value);
    }
}

impl BTreeWriter {
    pub fn new(object: ObjectWriter, kind: TypeKind) -> Self {
        let (data, index, key, ids, nulls) = Default::default();
        Self { object, size: 0, kind, data, index, first_key: None, key, ids, nulls }
    }

    /// Values come in order. An id counts from the start of the file's range.
    pub fn add(&mut self, value: &Datum, id: u64) -> Result<()> {
        let Some(key) = key_of(&self.kind, value) else {
            self.nulls.insert(id);
            return Ok(());
        };
        if self.first_key.is_none() || key != self.key {
            self.end_key(BLOCK_BYTES)?;
            self.first_key.get_or_insert_with(|| key.clone());
            self.key = key;
        }
        varint::put(&mut self.ids.0, id.into());
        self.ids.1 += 1;
        Ok(())
    }

    /// Gives the file's size, and what its manifest entry says of its keys.
    pub fn finish(mut self) -> Result<(u64, Vec<u8>)> {
        self.end_key(1)?;
        let mut nulls = (0, 0);
        if !self.nulls.is_empty() {
            let mut bytes = Vec::new();
            self.nulls.serialize_into(&mut bytes).map_err(Error::internal)?;
            nulls = (self.size, bytes.len() as u32);
            self.write_checked(&bytes)?;
        }
        let index = std::mem::take(&mut self.index);
        let (bloom_filter, index) = ((0, 0), self.write_block(index)?);
        let mut footer = Vec::new();
        // The place of a Bloom filter also has a count of its keys.
        for (place, (offset, size)) in [bloom_filter, index, nulls].into_iter().enumerate() {
            footer.extend(
                [&u64::to_le_bytes(offset)[..], &u32::to_le_bytes(size), &[0; 8][..if place == 0 { 8 } else { 0 }]]
                    .concat(),
            );
        }
        footer.extend([VERSION.into(), MAGIC].into_iter().flat_map(u32::to_le_bytes));
        self.object.write(&footer)?;
        self.object.finish()?;

        let mut meta = Vec::new();
        for key in [self.first_key.as_deref().unwrap_or_default(), &self.key] {
            meta.extend([&(key.len() as u32).to_le_bytes()[..], key].concat());
        }
        let keys_are_null = if self.first_key.is_none() { 0b11 } else { 0 };
        meta.extend([u8::from(!self.nulls.is_empty()), VERSION, keys_are_null]);
        Ok((self.size + footer.len() as u64, meta))
    }

    /// Also ends the block, if it has `full_bytes`.
    fn end_key(&mut self, full_bytes: usize) -> Result<()> {
        let (ids, count) = std::mem::take(&mut self.ids);
        if count > 0 {
            let mut value = Vec::new();
            varint::put(&mut value, count.into());
            self.data.add(&self.key, &[value, ids].concat());
        }
        if self.data.bytes.len() >= full_bytes {
            let (data, mut place) = (std::mem::take(&mut self.data), Vec::new());
            let (offset, size) = self.write_block(data)?;
            [offset, size.into()].into_iter().for_each(|number| varint::put(&mut place, number.into()));
            self.index.add(&self.key, &place);
        }
        Ok(())
    }

    fn write_block(&mut self, Block { mut bytes, starts }: Block) -> Result<(u64, u32)> {
        const UNEVEN_ENTRIES: u8 = 1;
        const UNCOMPRESSED: u8 = 0;
        bytes.extend(starts.iter().chain([&(starts.len() as u32)]).flat_map(|number| number.to_le_bytes()));
        bytes.extend([UNEVEN_ENTRIES, UNCOMPRESSED]);
        let place = (self.size, bytes.len() as u32 - 1);
        self.write_checked(&bytes).map(|()| place)
    }

    fn write_checked(&mut self, bytes: &[u8]) -> Result<()> {
        self.size += bytes.len() as u64 + 4;
        self.object.write(bytes)?;
        self.object.write(&crc32fast::hash(bytes).to_le_bytes())
    }
}

fn key_of(kind: &TypeKind, value: &Datum) -> Option<Vec<u8>> {
    Some(match (kind, value) {
        (_, Datum::Null) => return None,
        (_, Datum::Bytes(bytes)) => bytes.to_vec(),
        (TypeKind::Float, Datum::Float(value)) => super::binary_row::float_bits(*value).to_le_bytes().into(),
        (_, Datum::Float(value)) => super::binary_row::double_bits(*value).to_le_bytes().into(),
        (TypeKind::Decimal { precision: 19.., .. }, Datum::Int(value)) => shortest_big_endian(*value),
        (TypeKind::Timestamp { precision, .. }, Datum::Int(nanos)) => {
            let mut key = (nanos.div_euclid(NANOS_IN_MILLI) as i64).to_le_bytes().to_vec();
            if *precision > 3 {
                varint::put(&mut key, nanos.rem_euclid(NANOS_IN_MILLI) as u128);
            }
            key
        }
        (_, Datum::Int(value)) => value.to_le_bytes()[..super::row_file::width(kind)].into(),
    })
}
