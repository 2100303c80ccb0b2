//! Encodes rows as a stripe, and ends a file of stripes.

use std::collections::BTreeMap;

use arrow_array::ArrayRef;
use prost::Message;
use serde::{Deserialize, Serialize};

use super::integers::{self, Kind};
use super::proto::{self, role};
use super::statistics::Tally;
use super::stream::{CHUNK_BYTES, codec_number, compress};
use super::{MAGIC, schema, time};
use crate::base::error::{Error, Result};
use crate::format::tree::{Tree, inner_types};
use crate::format::varint;
use crate::model::datum::Datum;
use crate::model::schema::Codec;
use crate::model::types::{Field, TypeKind};

/// Also the stride of the row index, so that a stripe is one group of rows.
pub const MOST_STRIPE_ROWS: usize = 100_000;

/// What the file's footer needs to know of a stripe.
#[derive(Serialize, Deserialize)]
pub struct Stripe {
    rows: u64,
    /// Of its index, its data and its footer.
    lengths: [u64; 3],
    tallies: Vec<Tally>,
}

#[derive(Default)]
struct Section {
    bytes: Vec<u8>,
    streams: Vec<proto::Stream>,
}

struct Encoder {
    codec: Codec,
    index: Section,
    data: Section,
    encodings: Vec<proto::Encoding>,
    tallies: Vec<Tally>,
    /// How many numbers a reader takes to find the start of the current column's streams. All are 0.
    positions: usize,
}

pub fn encode(fields: &[Field], columns: &[ArrayRef], codec: Codec) -> Result<(Vec<u8>, Stripe)> {
    let (index, data) = Default::default();
    let mut encoder = Encoder { codec, index, data, encodings: Vec::new(), tallies: Vec::new(), positions: 0 };
    let rows: Vec<_> = (0..columns[0].len()).collect();
    encoder.end_column(&TypeKind::Row(Vec::new()), Tally::new(rows.len(), 0, &[]), None)?;
    for (field, tree) in fields.iter().zip(Tree::all(fields, columns)?) {
        encoder.column(&tree, &rows).map_err(|error| error.in_column(&field.name))?;
    }
    let Encoder { index, data, encodings, tallies, .. } = encoder;
    let streams = [index.streams, data.streams].concat();
    let footer = proto::StripeFooter { streams, columns: encodings, writer_timezone: Some("UTC".into()) };
    let mut bytes = [&index.bytes[..], &data.bytes].concat();
    let lengths =
        [index.bytes.len() as u64, data.bytes.len() as u64, compress(&mut bytes, &footer.encode_to_vec(), codec)?];
    Ok((bytes, Stripe { rows: rows.len() as u64, lengths, tallies }))
}

impl Section {
    fn add(&mut self, role: u32, column: usize, plain: &[u8], codec: Codec) -> Result<()> {
        let length = compress(&mut self.bytes, plain, codec)?;
        self.streams.push(proto::Stream { role, column: column as u32, length });
        Ok(())
    }
}

impl Encoder {
    /// A column has values only where its parent has one.
    fn column(&mut self, tree: &Tree, rows: &[usize]) -> Result<()> {
        let present: Vec<_> = rows.iter().copied().filter(|&row| !tree.is_null(row)).collect();
        let nulls = rows.len() - present.len();
        if nulls > 0 {
            self.runs(role::PRESENT, Kind::Bits, rows.iter().map(|&row| (!tree.is_null(row)).into()).collect())?;
        }
        if tree.children.is_empty() {
            let values: Vec<_> = present.iter().map(|&row| tree.get(row)).collect();
            let dictionary = self.scalars(tree.kind(), &values)?;
            return self.end_column(tree.kind(), Tally::new(values.len(), nulls, &values), dictionary);
        }
        if !matches!(tree.kind(), TypeKind::Row(_)) {
            self.runs(role::LENGTH, Kind::Unsigned, present.iter().map(|&row| tree.items(row).len() as i64).collect())?;
        }
        self.end_column(tree.kind(), Tally::new(present.len(), nulls, &[]), None)?;
        let items: Vec<_> = present.iter().flat_map(|&row| tree.items(row)).collect();
        tree.children.iter().try_for_each(|child| self.column(child, &items))
    }

    /// Gives the size of the dictionary, if there is one.
    fn scalars(&mut self, kind: &TypeKind, values: &[Datum]) -> Result<Option<u32>> {
        let ints = || values.iter().map(|value| if let Datum::Int(value) = value { *value } else { 0 });
        let floats = values.iter().map(|value| if let Datum::Float(value) = value { *value } else { 0.0 });
        let narrow = || ints().map(|value| value as i64).collect();
        match kind {
            TypeKind::Char(_) | TypeKind::VarChar(_) | TypeKind::Binary(_) | TypeKind::VarBinary(_) => {
                let texts = values.iter().map(|value| if let Datum::Bytes(bytes) = value { &**bytes } else { &[] });
                return self.texts(&texts.collect::<Vec<_>>(), kind.is_text());
            }
            TypeKind::Boolean => self.runs(role::DATA, Kind::Bits, narrow())?,
            TypeKind::TinyInt => self.runs(role::DATA, Kind::Bytes, narrow())?,
            TypeKind::Float => {
                self.bytes(&floats.flat_map(|value| (value as f32).to_le_bytes()).collect::<Vec<_>>())?
            }
            TypeKind::Double => self.bytes(&floats.flat_map(f64::to_le_bytes).collect::<Vec<_>>())?,
            TypeKind::Decimal { scale, .. } => {
                let mut bytes = Vec::new();
                ints().for_each(|value| varint::put_signed(&mut bytes, value));
                self.bytes(&bytes)?;
                self.runs(role::SECONDARY, Kind::Signed, vec![(*scale).into(); values.len()])?;
            }
            TypeKind::Timestamp { .. } => {
                let lost = "ORC cannot hold a time from 1969-12-31 23:59:59.001 to just before midnight";
                let (seconds, nanos) =
                    ints().map(time::encode).collect::<Option<_>>().ok_or_else(|| Error::invalid(lost))?;
                self.runs(role::DATA, Kind::Signed, seconds)?;
                self.runs(role::SECONDARY, Kind::Unsigned, nanos)?;
            }
            _ => self.runs(role::DATA, Kind::Signed, narrow())?,
        }
        Ok(None)
    }

    fn texts(&mut self, texts: &[&[u8]], may_have_dictionary: bool) -> Result<Option<u32>> {
        let lengths = |texts: &[&[u8]]| texts.iter().map(|text| text.len() as i64).collect::<Vec<_>>();
        let Some(numbers) = may_have_dictionary.then(|| dictionary(texts)).flatten() else {
            self.bytes(&texts.concat())?;
            return self.runs(role::LENGTH, Kind::Unsigned, lengths(texts)).map(|()| None);
        };
        self.runs(role::DATA, Kind::Unsigned, texts.iter().map(|text| numbers[text]).collect())?;
        // A dictionary is read whole, so it has no positions.
        let (words, column): (Vec<_>, _) = (numbers.into_keys().collect(), self.tallies.len());
        self.data.add(role::LENGTH, column, &integers::encode(&lengths(&words), Kind::Unsigned), self.codec)?;
        self.data.add(role::DICTIONARY, column, &words.concat(), self.codec)?;
        Ok(Some(words.len() as u32))
    }

    fn runs(&mut self, role: u32, kind: Kind, values: Vec<i64>) -> Result<()> {
        self.positions += if kind == Kind::Bits { 2 } else { 1 };
        self.stream(role, &integers::encode(&values, kind))
    }

    fn bytes(&mut self, plain: &[u8]) -> Result<()> {
        self.stream(role::DATA, plain)
    }

    fn stream(&mut self, role: u32, plain: &[u8]) -> Result<()> {
        self.positions += if self.codec == Codec::None { 1 } else { 2 };
        self.data.add(role, self.tallies.len(), plain, self.codec)
    }

    fn end_column(&mut self, kind: &TypeKind, tally: Tally, dictionary_size: Option<u32>) -> Result<()> {
        let positions = vec![0; std::mem::take(&mut self.positions)];
        let entries = vec![proto::RowIndexEntry { positions, statistics: Some(tally.message(kind)) }];
        self.index.add(
            role::ROW_INDEX,
            self.tallies.len(),
            &proto::RowIndex { entries }.encode_to_vec(),
            self.codec,
        )?;
        self.encodings.push(proto::Encoding { kind: dictionary_size.is_some().into(), dictionary_size });
        self.tallies.push(tally);
        Ok(())
    }
}

/// Each distinct text with its place in their order, unless they repeat too little.
fn dictionary<'a>(texts: &[&'a [u8]]) -> Option<BTreeMap<&'a [u8], i64>> {
    const SAMPLE: usize = 4096;
    let mut numbers = BTreeMap::new();
    for (seen, text) in texts.iter().enumerate() {
        numbers.insert(*text, 0);
        if (seen >= SAMPLE || seen + 1 == texts.len()) && numbers.len() * 5 > (seen + 1) * 4 {
            return None;
        }
    }
    numbers.values_mut().zip(0..).for_each(|(number, place)| *number = place);
    (!numbers.is_empty()).then_some(numbers)
}

/// What follows the stripes.
pub fn ending(fields: &[Field], stripes: &[Stripe], codec: Codec) -> Result<Vec<u8>> {
    fn flatten(kind: TypeKind) -> Vec<TypeKind> {
        let inner = inner_types(&kind).into_iter().flat_map(|inner| flatten(inner.kind));
        [kind].into_iter().chain(inner).collect()
    }
    let kinds = flatten(TypeKind::Row(fields.to_vec()));
    let messages = |tallies: &[Tally]| tallies.iter().zip(&kinds).map(|(tally, kind)| tally.message(kind)).collect();
    let (mut totals, mut places, mut offset) = (vec![Tally::default(); kinds.len()], Vec::new(), MAGIC.len() as u64);
    for Stripe { rows, lengths: lengths @ [index_length, data_length, footer_length], tallies } in stripes {
        totals.iter_mut().zip(tallies).for_each(|(total, tally)| total.merge(tally));
        let (index_length, data_length, footer_length) = (*index_length, *data_length, *footer_length);
        places.push(proto::StripeInformation { offset, index_length, data_length, footer_length, rows: *rows });
        offset += lengths.iter().sum::<u64>();
    }
    let of_stripes = stripes.iter().map(|stripe| proto::StripeStatistics { columns: messages(&stripe.tallies) });
    let footer = proto::Footer {
        header_length: MAGIC.len() as u64,
        content_length: offset,
        stripes: places,
        types: schema::types_of(fields)?,
        rows: stripes.iter().map(|stripe| stripe.rows).sum(),
        statistics: messages(&totals),
        row_index_stride: MOST_STRIPE_ROWS as u32,
        // The writer's id is none of those that ORC has registered.
        writer: u32::MAX,
        encryption: None,
        // Paimon's own files say Julian and Gregorian, and its readers would shift old dates in any others.
        calendar: 1,
        software_version: concat!("lakelet-", env!("CARGO_PKG_VERSION")).into(),
    };
    let mut out = Vec::new();
    let script = proto::PostScript {
        metadata_length: compress(&mut out, &proto::Metadata { stripes: of_stripes.collect() }.encode_to_vec(), codec)?,
        footer_length: compress(&mut out, &footer.encode_to_vec(), codec)?,
        compression: codec_number(codec),
        compression_block_size: Some(CHUNK_BYTES as u64),
        version: vec![0, 12],
        // Readers distrust the statistics of versions with known faults.
        writer_version: 9,
        magic: MAGIC.into(),
    }
    .encode_to_vec();
    Ok([&out[..], &script, &[script.len() as u8]].concat())
}
